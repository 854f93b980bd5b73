//! What is for an agent is kept with that agent, whatever becomes of the checkout that sent it.

use serde_json::{Value, json};

use crate::addresses::unread;
use crate::fixture::*;
use crate::hooks::started_claude;
use crate::questions::statuses;

fn clone_of(world: &World, origin: &Folder, name: &str) -> Folder {
    let clone = world.folder(name);
    clone.git(&format!("clone -q {} .", origin.path.display()));
    clone
}

fn delete(checkout: &Folder) {
    checkout.tala("stop").ok();
    std::fs::remove_dir_all(&checkout.path).unwrap();
}

/// The folders of the projects in which the agents of `project` still look for messages.
fn contacts(project: &Folder) -> Value {
    let file: Value = serde_json::from_str(&project.read(".tala/state/contacts.json")).unwrap();
    each(&file["contacts"], "project")
}

#[test]
fn an_answer_outlives_the_clone_that_gave_it() {
    for reader in ["wait --replies", "wait", "hook"] {
        let world = World::new();
        let api = world.checkout("api");
        let clone = clone_of(&world, &api, "clone");
        api.configure(json!({}));
        let mut lead = api.working_claude();
        let asked = lead.stand_in.sh("tala send --to clone --ask why --json");
        let question = asked.ok().json()["ref"].take();
        clone.answer_next("because");
        delete(&clone);

        let shown = match reader {
            "hook" => lead.hook("PostToolUse"),
            _ => lead.stand_in.sh(&format!("tala {reader}")).clean(),
        };
        assert!(shown.contains("because"), "{reader}: {shown}");
        assert_eq!(lead.hook("PostToolUse"), "");
        let all = api.json("history --all");
        assert_eq!(each(&all, "content"), json!(["why", "because"]));
        assert_eq!(
            [&all[0]["ref"], &all[0]["status"]],
            [&question, &json!("answered")]
        );
    }
}

#[test]
fn a_question_in_a_deleted_clone_ends_and_its_asker_is_told() {
    let world = World::new();
    let api = world.checkout("api");
    let clone = clone_of(&world, &api, "clone");
    api.tala("send --to clone --ask why").ok();
    delete(&clone);
    api.tala("wait --replies").fails(3, "its checkout is gone");
    assert_eq!(api.json("wait --replies"), json!([]));
}

/// Removing a large worktree takes seconds, and its files go in any order.
#[test]
fn a_question_in_a_worktree_that_is_half_removed_is_not_taken_for_deleted() {
    for gone in [".git", ".git .tala/state"] {
        let world = World::new();
        let (api, web) = (world.repository("api", true), world.project("web"));
        let fix = world.worktree(&api, "../fix", "b");
        web.tala("send --to dba@api:fix --ask why").ok();
        fix.sh(&format!("rm {gone}")).ok();
        web.tala("wait --replies").fails(3, "its checkout is gone");
    }
}

#[test]
fn a_question_that_is_pruned_leaves_no_text_and_its_asker_is_told() {
    for (to, words) in [
        ("api", "-s hunter2"),
        ("web", "-s hunter2"),
        ("api", "--message 1 --message 2"),
        ("web", "--message 1 --message 2"),
    ] {
        let world = World::new();
        let (_api, web) = (world.project("api"), world.project("web"));
        let mut lead = started_claude(&web, "claude");
        let ask = format!("tala send --to dba@{to} -s hunter2 --ask hunter2-text");
        web.sh(&ask).ok();
        lead.stand_in.sh(&ask).ok();
        let asked = world.folder(to);
        let reference = asked.reference(1);
        assert_eq!(asked.json(&format!("prune {words}"))["messages"], 2);
        let secret = if words.starts_with("-s") {
            "hunter2"
        } else {
            "hunter2-text"
        };
        assert_eq!(web.sh(&format!("grep -rl {secret} ..")).out, "");
        assert_eq!(
            [web.json("history --all"), web.json("history")],
            [json!([]), json!([])]
        );
        for command in ["history", "prune"] {
            web.tala(&format!("{command} --message {reference}"))
                .fails(1, "no such message");
        }
        assert_eq!(
            each(&web.json("questions"), "status"),
            json!(["ended", "ended"])
        );
        web.tala("wait --replies").fails(2, "so no reply can come");
        assert!(lead.hook("PostToolUse").contains("has been deleted there"));
        assert_eq!(lead.hook("PostToolUse"), "");
        assert_eq!(web.json("questions"), json!([]));
    }
}

#[test]
fn a_question_back_to_a_deleted_clone_ends() {
    let world = World::new();
    let api = world.checkout("api");
    let clone = clone_of(&world, &api, "clone");
    clone.tala("send --to ../api --ask why").ok();
    delete(&clone);
    api.tala("send --reply-to 1 --wait which")
        .fails(3, "its checkout is gone");
}

#[test]
fn a_prune_by_age_takes_the_copies_of_what_it_names_once_they_are_read() {
    for filter in ["--message 2", "-s web"] {
        let world = World::new();
        let (api, web) = (world.project("api"), world.project("web"));
        web.tala("send --to api question").ok();
        api.answer_next("hunter2");
        api.tala("send --reply-to 1 unread").ok();
        web.call("POST /api/read", json!({"reader": "web", "ids": [2]}));
        api.tala(&format!("prune {filter} --older-than 0")).clean();
        assert_eq!(web.sh("grep -rl hunter2 ..").out, "");
        assert_eq!(unread(&web, ""), json!(["unread"]));
    }
}

#[test]
fn what_is_said_in_a_session_is_copied_to_those_who_wrote_in_it() {
    let world = World::new();
    let [api, web, docs] = ["api", "web", "docs"].map(|name| world.project(name));
    api.tala("send -s plan before").ok();
    web.tala("send --to api -s plan joining").ok();
    docs.tala("send --to api -s plan also").ok();
    api.tala("send -s plan welcome").ok();
    api.tala("send -s other elsewhere").ok();
    delete(&api);
    assert_eq!(unread(&web, ""), json!(["also", "welcome"]));
    assert_eq!(unread(&docs, ""), json!(["welcome"]));
}

#[test]
fn a_copy_has_the_ref_of_its_original_and_is_counted_nowhere() {
    let world = World::new();
    let [api, web, desk] = ["api", "web", "desk"].map(|name| world.project(name));
    web.tala("send first").ok();
    let question = web.json("send --to api --ask question");
    let answer = api.json("send --as dba --reply-to 1 answer");
    let received = &web.json("wait")[0];
    for key in [
        "ref",
        "id",
        "reply_to",
        "session_id",
        "session_name",
        "timestamp",
    ] {
        assert_eq!(received[key], answer[key], "{key}");
    }
    assert_eq!(received["project"], json!(api.path));
    let all = desk.json("history --all");
    assert_eq!(
        each(&all, "content"),
        json!(["first", "question", "answer"])
    );
    assert_eq!(
        [&all[1]["ref"], &all[2]["ref"]],
        [&question["ref"], &answer["ref"]]
    );

    let agents = web.get("/api/agents");
    assert_eq!(each(&agents, "sender"), json!(["web"]));
    assert_eq!(each(&agents, "message_count"), json!([1]));
    let projects = desk.json("discover");
    let mut projects = projects.as_array().unwrap().iter();
    let found = projects.find(|it| it["agent_name"] == "web").unwrap();
    assert_eq!(found["agents"], agents);
    assert_eq!(each(&web.json("list"), "name"), json!(["general"]));
    assert_eq!(
        each(&web.json("history -s general"), "content"),
        json!(["first"])
    );
}

#[test]
fn a_pruned_message_is_gone_from_every_store() {
    for is_original_gone in [false, true] {
        let world = World::new();
        let [api, web, docs] = ["api", "web", "docs"].map(|name| world.project(name));
        for visitor in [&web, &docs] {
            visitor.tala("send --to api -s plan joining").ok();
        }
        let secret = api.json("send -s plan hunter2")["ref"].take();
        if is_original_gone {
            delete(&api);
        }
        let prune = format!("prune --message {}", secret.as_str().unwrap());
        assert_eq!(web.json(&format!("{prune} --dry-run -q"))["copies"], 2);
        let pruned = web.tala(&format!("{prune} --json")).ok();
        assert_eq!(pruned.err.contains("only its copies"), is_original_gone);
        assert_eq!(pruned.json()["copies"], 2);
        assert_eq!(web.sh("grep -rl hunter2 .. $HOME").out, "");
        assert_eq!(unread(&web, ""), json!(["joining"]));
        web.tala(&prune).fails(1, "message");
    }
}

#[test]
fn a_message_for_everyone_is_not_pruned_for_having_been_copied() {
    let world = World::new();
    let (api, web) = (world.project("api"), world.project("web"));
    web.tala("send --to api -s plan joining").ok();
    api.tala("send --as ann -s plan news").ok();
    assert_eq!(api.json("prune --older-than 0")["messages"], 0);
    assert_eq!(unread(&api, "--as bob"), json!(["joining", "news"]));
}

#[test]
fn a_deleted_checkout_is_looked_for_once() {
    let world = World::new();
    let (api, web) = (world.project("api"), world.project("web"));
    let mut lead = started_claude(&api, "claude");
    lead.stand_in.sh("tala send --to web hello").ok();
    for number in 0..3 {
        let clone = world.checkout(format!("clone{number}"));
        let send = format!("tala send --to clone{number} hello");
        lead.stand_in.sh(&send).ok();
        delete(&clone);
    }
    assert_eq!(lead.hook("PostToolUse"), "");
    assert_eq!(contacts(&api), json!([web.path]));
}

#[test]
#[cfg(target_os = "linux")]
#[cfg_attr(target_env = "musl", ignore = "a static program preloads nothing")]
fn a_contact_expires_after_a_day_and_a_later_reply_still_arrives() {
    let world = World::new();
    let (api, web) = (world.project("api"), world.project("web"));
    api.tala("send --to web hello").ok();
    let mut tomorrow = api.command("wait --timeout 0");
    tomorrow.env("LD_PRELOAD", process::faults());
    tomorrow
        .env("SHIFT_SECONDS", "90000")
        .run()
        .fails(3, "no message");
    assert_eq!(contacts(&api), json!([]));
    web.answer_next("late");
    assert_eq!(unread(&api, ""), json!(["late"]));
}

#[test]
fn a_copy_that_could_not_be_made_is_fetched() {
    let world = World::new();
    let (api, web) = (world.project("api"), world.project("web"));
    web.tala("send --to api --ask question").ok();
    web.tala("stop").ok();
    // Only a daemon on a damaged journal stays down.
    let journal = web.read(".tala/state/journal");
    web.write(
        ".tala/state/journal",
        journal.replace("question", "damaged!") + &journal,
    );
    api.tala("send --reply-to 1 answer")
        .warns("web gets the message when it next looks here");
    web.write(".tala/state/journal", journal);
    assert_eq!(
        each(&web.json("wait --replies"), "reply/content"),
        json!(["answer"])
    );
    assert_eq!(unread(&web, ""), json!([]));
}

#[test]
fn a_person_outside_any_project_keeps_the_answer_too() {
    let world = World::new();
    let (api, desk) = (world.checkout("api"), world.folder("desk"));
    desk.tala("send --to ../api --ask question").ok();
    api.answer_next("answer");
    delete(&api);
    assert_eq!(
        each(&desk.json("wait --replies"), "reply/content"),
        json!(["answer"])
    );
}

#[test]
fn a_wait_goes_on_while_either_repository_is_renamed() {
    for (renamed, verb) in [
        ("api", "wait --replies"),
        ("web", "wait --replies"),
        ("api", "send --to api --wait again"),
        ("web", "send --to api --wait again"),
        ("web", "wait"),
    ] {
        let world = World::new();
        let (api, web) = (world.checkout("api"), world.checkout("web"));
        if verb.starts_with("wait") {
            web.sh("tala send --to api --ask question && tala stop")
                .ok();
        }
        let waiting = web.command(verb).begin();
        until("it has asked", || statuses(&api) == json!(["unread"]));
        let sign = match verb {
            "wait" => "tala status",
            _ => "grep -q . .git/tala/stores/*/readers/*.claim",
        };
        until("it waits", || web.sh(sign).code == 0);
        world.folder("").sh(&format!("mv {renamed} renamed")).ok();
        let moved = world.folder("renamed");
        let api = if renamed == "api" { moved } else { api };
        api.answer_next("answer");
        let shown = waiting.finish().ok().out;
        assert!(
            shown.ends_with("answer\n") || shown.contains("\nanswer\n"),
            "{shown}"
        );
    }
}

#[test]
fn hundreds_of_open_questions_are_gathered_in_one_look() {
    const COUNT: usize = 450;
    let world = World::new();
    let (api, web) = (world.project("api"), world.project("web"));
    let mut send = web.command("send -q --ask question");
    for number in 0..COUNT {
        send.args(["--to", &format!("w{number}@api")]);
    }
    send.run().ok();
    api.tala(&format!(
        "send --as w{} --reply-to {COUNT} answer",
        COUNT - 1
    ))
    .ok();
    let gathered = web
        .tala("wait --replies --timeout 0 --json")
        .fails(3, "timeout");
    let mut expected = vec!["unread"; COUNT];
    expected[COUNT - 1] = "answered";
    assert_eq!(each(&gathered.json(), "status"), json!(expected));
}
