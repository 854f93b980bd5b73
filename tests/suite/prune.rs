//! `tala prune`, and the rewriting of a journal.

use std::os::unix::fs::FileExt;

use serde_json::{Value, json};

use crate::addresses::unread;
use crate::fixture::*;
use crate::hooks::started_claude;

const JOURNAL: &str = ".tala/state/journal";

fn contents(project: &Folder) -> Value {
    each(&project.json("history -s general"), "content")
}

#[test]
fn a_secret_is_gone_from_every_file_and_its_id_is_not_used_again() {
    let world = World::new();
    let web = world.project("web");
    web.tala("send keep").ok();
    web.tala("send hunter2").ok();
    web.tala("send hunter2 -s hunter2").ok();
    let waiter = web.command("wait --as bob -s later --json").begin();
    assert_eq!(
        web.tala("prune --message 2 --dry-run").clean(),
        "would delete 1 message\n"
    );
    assert_eq!(contents(&web), json!(["keep", "hunter2"]));
    assert_eq!(web.tala("prune --message 2").clean(), "deleted 1 message\n");
    assert_eq!(
        web.json("prune -s hunter2"),
        json!({"messages": 1, "sessions": 1, "damaged_lines": 0, "copies": 0, "stores": 0, "dry_run": false})
    );
    assert_eq!(web.sh("grep -rl hunter2 .tala").out, "");
    web.kill();
    let next = web.json("send next -s later");
    assert_eq!(
        (&next["id"], &next["session_id"]),
        (&json!(4), &json!("sess_3"))
    );
    assert_eq!(waiter.finish().ok().json()[0]["id"], 4);
    web.tala("prune --message 2").fails(1, "message 2");
    web.tala("prune -s nope").fails(1, "no such session");
    web.tala("prune").fails(2, "say what to delete");
}

#[test]
fn old_messages_go_once_they_are_read_and_replies_still_arrive() {
    let world = World::new();
    let api = world.project("api");
    let web = world.project("web");
    web.tala("send --to api question").ok();
    web.tala("send --to dba@api private").ok();
    assert_eq!(api.json("prune --older-than 0")["messages"], 0);
    assert_eq!(unread(&api, ""), json!(["question"]));
    assert_eq!(api.json("prune --older-than 1h")["messages"], 0);
    assert_eq!(api.json("prune --older-than 0")["messages"], 1);
    api.tala("prune --message 2").ok();
    api.tala("send -s web answer").ok();
    assert_eq!(unread(&web, ""), json!(["answer"]));
}

#[test]
fn damage_in_a_long_history_is_named_and_set_aside() {
    let world = World::new();
    let web = world.project("web");
    for letter in ["a", "b", "c"] {
        web.command("send").feed(letter.repeat(400_000)).ok();
    }
    // Rot leaves the file's time as it was.
    let journal = std::fs::File::options()
        .write(true)
        .open(web.path.join(JOURNAL))
        .unwrap();
    let metadata = journal.metadata().unwrap();
    journal.write_at(b"~", metadata.len() - 100).unwrap();
    journal.set_modified(metadata.modified().unwrap()).unwrap();
    web.tala("history -s general --json")
        .fails(2, r#""code":"corrupt""#)
        .fails(2, "damaged at message 3 (byte ")
        .fails(2, "prune --damaged");
    assert!(web.read(".tala/state/log").contains("damaged at message 3"));
    let damaged = web.read(JOURNAL);
    for is_running in [true, false] {
        assert_eq!(
            web.json("prune --damaged --dry-run")["damaged_lines"],
            1,
            "{is_running}"
        );
        assert_eq!(web.json("prune --damaged")["damaged_lines"], 1);
        assert_eq!(web.json("history").as_array().unwrap().len(), 2);
        assert!(web.read(".tala/state/journal.damaged").contains("ccc~ccc"));
        assert!(web.json("send next")["id"].as_u64().unwrap() > 3);
        web.tala("stop").ok();
        web.write(JOURNAL, &damaged);
    }
}

#[test]
fn a_rewrite_that_finds_the_disk_full_leaves_the_old_journal() {
    let world = World::new();
    let web = world.project("web");
    web.tala("send small").ok();
    web.command("send").feed("x".repeat(100_000)).ok();
    web.tala("stop").ok();
    let before = web.read(JOURNAL);
    web.sh("ulimit -f 64 && tala prune --message 1")
        .fails(2, "could not be rewritten, and is as it was");
    assert_eq!(web.read(JOURNAL), before);
    assert!(!web.sh("ls .tala/state").clean().contains("tala-new"));
    assert_eq!(contents(&web)[0], "small");
}

#[test]
fn what_would_prune_more_or_less_than_it_says_is_refused() {
    let world = World::new();
    let api = world.project("api");
    api.tala("send hello").ok();
    api.tala("prune --to dba@. --message 1")
        .fails(2, "not an agent");
    api.tala("prune --to ../web --to . --message 1")
        .fails(2, "once at most");
    api.tala("prune -s other -s general")
        .fails(2, "once at most");
    assert!(api.tala("history").ok().out.contains("hello"));
}

#[test]
fn a_question_stays_until_its_answer_has_been_read() {
    let world = World::new();
    let api = world.project("api");
    let pruned = || api.json("prune --older-than 0")["messages"].clone();
    let asking = api
        .command("send --as lead --to dba@. --wait ready?")
        .begin();
    api.tala("wait --as dba").ok();
    assert_eq!(pruned(), 0);
    api.tala("send --as bystander all-green").ok();
    signal(asking.child.id(), "STOP");
    api.tala("send --as dba --reply-to 1 no").ok();
    assert_eq!(pruned(), 0);
    signal(asking.child.id(), "CONT");
    assert!(asking.finish().ok().out.ends_with("\nno\n"));
    assert_eq!(pruned(), 2);
}

#[test]
fn an_answer_stays_as_long_as_its_question() {
    let world = World::new();
    let api = world.project("api");
    api.tala("send --as lead --to dba@. --ask drop-it?").ok();
    api.tala("send --as dba --reply-to 1 no").ok();
    api.tala("wait --as lead --replies").ok();
    assert_eq!(api.json("prune --older-than 0")["messages"], 0);
    api.tala("wait --as dba").ok();
    assert_eq!(api.json("prune --older-than 0")["messages"], 2);
}

#[test]
fn a_question_that_is_deleted_ends_its_wait_with_an_error() {
    let world = World::new();
    let api = world.project("api");
    for words in ["--message 1", "--session general"] {
        let asking = api
            .command("send --as lead --to dba@. --wait ready?")
            .begin();
        api.tala("wait --as dba").ok();
        api.tala(&format!("prune {words}")).ok();
        assert_eq!(asking.finish().fails(2, "deleted, by `tala prune`").out, "");
    }
}

#[test]
fn a_message_for_everyone_stays_until_each_named_agent_has_read_it() {
    let world = World::new();
    let api = world.project("api");
    world
        .project("web")
        .tala("send --to api --to dba@api --to qa@api hello")
        .ok();
    for (reader, count) in [("other", 0), ("dba", 0), ("qa", 1)] {
        api.tala(&format!("wait --as {reader}")).ok();
        api.tala("stop").ok();
        assert_eq!(api.json("prune --older-than 0")["messages"], count);
    }
}

#[test]
fn a_prune_that_is_repeated_after_a_crash_gives_its_first_counts() {
    let world = World::new();
    let api = world.project("api");
    api.tala("send first").ok();
    api.tala("send second").ok();
    for _ in 0..2 {
        let pruned = api
            .call(
                "POST /api/prune",
                json!({"session": "general", "key": "k,1"}),
            )
            .json();
        assert_eq!(
            pruned,
            json!({"messages": 2, "sessions": 1, "damaged_lines": 0})
        );
        api.kill();
        api.tala("start").ok();
    }
}

#[cfg(target_os = "linux")]
#[test]
fn damage_is_set_aside_without_being_held_in_memory() {
    let world = World::new();
    let api = world.project("api");
    api.tala("send hello").ok();
    api.tala("stop").ok();
    api.sh("truncate -s 96M .tala/state/journal && echo >>.tala/state/journal")
        .ok();
    api.sh("ulimit -d 64000; tala prune --damaged").clean();
    let aside = api.path.join(".tala/state/journal.damaged");
    assert!(aside.metadata().unwrap().len() > 95 << 20);
    assert_eq!(each(&api.json("history"), "content"), json!(["hello"]));
}

#[test]
fn a_message_for_everyone_stays_while_a_running_agent_has_yet_to_read_it() {
    let world = World::new();
    let (api, web) = (world.project("api"), world.project("web"));
    let mut connected = started_claude(&api, "claude");
    let mut unconnected = api.stand_in("claude --agent dba");
    let mut visitor = started_claude(&web, "claude");
    visitor
        .stand_in
        .sh("tala send --to api -s general joining")
        .ok();
    let prune = || {
        let counted = api.json("prune --older-than 0 --dry-run")["messages"].take();
        let pruned = api.call("POST /api/prune", json!({"older_than": 0})).json();
        assert_eq!(pruned["messages"], counted);
        counted
    };
    api.tala("send --as ann news").ok();
    assert_eq!(unread(&api, "--as bob"), json!(["joining", "news"]));
    assert_eq!(prune(), 0);
    assert!(connected.hook("PostToolUse").contains("| news"));
    assert_eq!(prune(), 0);
    assert!(unconnected.sh("tala wait").clean().contains("news"));
    // The visitor has its copy.
    assert_eq!(prune(), 2);
    assert!(visitor.hook("PostToolUse").contains("| news"));

    api.tala("send --as ann more").ok();
    assert_eq!(unread(&api, "--as bob"), json!(["more"]));
    drop((connected, unconnected, visitor));
    assert_eq!(prune(), 1);
}
