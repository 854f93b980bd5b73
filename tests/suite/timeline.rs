//! `tala history --all` tells the whole story, and changes nothing.

use serde_json::json;

use crate::addresses::unread;
use crate::fixture::*;

#[test]
fn it_merges_every_session_of_every_project_and_starts_no_daemon() {
    let world = World::new();
    let api = world.project("api");
    let web = world.checkout("far/away/and/further/web");
    for (folder, words) in [
        (&api, "first"),
        (&web, "-s review second"),
        (&api, "--as dba --ask third"),
    ] {
        folder.tala(&format!("send {words}")).ok();
    }
    api.tala("stop --all").ok();
    let all = api.json("history --all");
    assert_eq!(each(&all, "content"), json!(["first", "second", "third"]));
    assert_eq!(each(&all, "project"), json!([api.path, web.path, api.path]));
    assert_eq!(each(&all, "status"), json!([null, null, "unread"]));
    for (flags, contents) in [
        ("-n 2", json!(["second", "third"])),
        ("-n 0", json!([])),
        ("--from api -n 1", json!(["first"])),
        ("--from dba@api", json!(["third"])),
        ("-s review", json!(["second"])),
        ("--to . -s sess_1 -n 1", json!(["third"])),
        ("--to . --unanswered", json!(["third"])),
    ] {
        assert_eq!(
            each(&api.json(&format!("history --all {flags}")), "content"),
            contents
        );
    }
    api.tala("history --all --from nobody").fails(1, "");
    api.tala("history --all -s nothing").fails(1, "");
    api.tala("history --unanswered").fails(2, "need --all");
    let text = api.tala("history --all -n 1").clean();
    assert!(
        text.starts_with("2-") && text.contains(" from dba@api to api in general at 20"),
        "{text}"
    );
    assert!(text.ends_with("Z (question, unread)\nthird\n"), "{text}");
    api.sh("rm -r ~/.local/state/tala").ok();
    assert_eq!(
        each(&api.json("history --all"), "content"),
        json!(["first", "third"])
    );
    assert!(!api.is_running());
    assert_eq!(unread(&api, ""), json!(["third"]));
}

#[test]
fn the_end_of_a_long_journal_reads_as_it_does_in_the_whole() {
    let world = World::new();
    let api = world.project("api");
    let web = world.project("web");
    web.tala("send --to api -s early first").ok();
    for round in 0..12 {
        api.command("send").arg("x".repeat(5_000)).run().ok();
        let asked = web.json("send --to dba@api -s early --ask question")["id"].clone();
        if round % 2 == 0 {
            api.tala("wait --as dba").ok();
            api.tala(&format!("send --as dba --reply-to {asked} answer"))
                .ok();
        }
    }
    let whole = api.json("history --all");
    let whole = whole.as_array().unwrap();
    for count in [1, 4, 9, 20, whole.len()] {
        let end = api.json(&format!("history --all -n {count}"));
        assert_eq!(end, json!(whole[whole.len() - count..]));
    }
}

#[test]
fn it_follows_stores_that_are_new() {
    let world = World::new();
    let api = world.repository("api", true);
    api.tala("send old").ok();
    api.tala("send last").ok();
    let follower = api.command("history --all --follow -n 1 --json").begin();
    assert_eq!(follower.next()["content"], "last");
    world.worktree(&api, "../fix", "fix").tala("send new").ok();
    assert_eq!(follower.next()["from"], "api:fix");
    api.tala("send newer").ok();
    assert_eq!(follower.next()["content"], "newer");
}

#[test]
fn a_damaged_store_is_named_and_the_others_are_shown() {
    let world = World::new();
    let [api, web] = ["api", "web"].map(|name| world.project(name));
    for project in [&api, &web] {
        project.tala("send hello").ok();
    }
    api.tala("stop").ok();
    api.write(
        ".tala/state/journal",
        api.read(".tala/state/journal").replace("hello", "jello"),
    );
    let shown = web.tala("history --all").fails(2, "damaged at line 3");
    assert!(shown.out.contains("from web"));
}

#[test]
fn a_heading_is_the_same_on_a_terminal_and_in_a_pipe() {
    let world = World::new();
    let api = world.project("api");
    api.tala("send --as lead --to dba@. --ask hello").ok();
    let piped = api.tala("history").clean();
    assert!(
        piped.starts_with(&format!(
            "{} from lead@api to dba@api in general at 20",
            api.reference(1)
        )) && piped.ends_with("Z (question, unread)\nhello\n"),
        "{piped}"
    );
    let shown = api.sh("NO_COLOR=1 script -qec 'tala history' /dev/null");
    assert_eq!(shown.clean().replace('\r', ""), piped);
}

#[test]
#[cfg(target_os = "linux")]
fn an_answer_follows_its_question_after_the_clock_is_set_back() {
    let world = World::new();
    let (api, web) = (world.project("api"), world.project("web"));
    web.tala("send --to api --ask question").ok();
    web.tala("stop --all").ok();
    let mut reply = api.command("send --reply-to 1 answer");
    reply.env("LD_PRELOAD", process::faults());
    reply.env("SHIFT_SECONDS", "-3600").run().ok();
    let both = json!(["question", "answer"]);
    assert_eq!(each(&web.json("history --all"), "content"), both);

    api.sh("tala stop && cd .. && rm -r api").ok();
    assert_eq!(each(&web.json("history --all"), "content"), both);
}
