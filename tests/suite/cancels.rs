//! A question that is withdrawn.

use serde_json::json;

use crate::fixture::*;
use crate::kinds::asked_pair;
use crate::questions::statuses;
use crate::waking::go_idle;

#[test]
fn a_cancelled_question_is_never_handed_over_or_else_its_agent_is_told() {
    let world = World::new();
    let (mut lead, mut worker, question) = asked_pair(&world);
    let unread = lead
        .stand_in
        .sh("tala send --json --ask --to claude@api secret")
        .json();
    let cancel = format!(
        "tala send --cancel --reply-to {}",
        unread["ref"].as_str().unwrap()
    );
    lead.stand_in.sh(&cancel).clean();
    assert_eq!(worker.hook("PostToolUse"), "");
    assert_eq!(world.row_of(&worker.stand_in)["unread"], 0);

    lead.stand_in
        .sh(&format!(
            "tala send --cancel --reply-to {question} 'not needed'"
        ))
        .clean();
    let told = worker.hook("Stop");
    assert!(
        told.contains(&format!("withdraws question {question}.")) && told.contains("| not needed"),
        "{told}"
    );
    assert_eq!(worker.hook("Stop"), "");
    assert_eq!(
        lead.stand_in.sh("tala wait --replies --json").json(),
        json!([])
    );
    worker
        .stand_in
        .sh(&format!("tala send --reply-to {question} late"))
        .warns("already cancelled");
    assert_eq!(
        statuses(&world.folder("web")),
        json!(["cancelled", "cancelled"])
    );
}

#[test]
fn an_agent_is_told_once_that_its_user_has_withdrawn_its_question() {
    for look in ["hook", "wait"] {
        let world = World::new();
        let (mut lead, mut worker, question) = asked_pair(&world);
        let (web, cancel) = (
            world.folder("web"),
            format!("send --cancel --reply-to {question}"),
        );
        web.tala(&cancel).fails(2, "except its user with --as");
        web.tala(&format!("{cancel} --as claude")).clean();
        assert!(
            worker
                .hook("PostToolUse")
                .contains("Stop work on that question.")
        );
        assert_eq!(each(&web.json("questions"), "status"), json!(["cancelled"]));
        match look {
            "hook" => assert!(lead.hook("PostToolUse").contains("Your user has withdrawn")),
            _ => {
                _ = lead
                    .stand_in
                    .sh("tala wait --replies")
                    .fails(3, "cancelled")
            }
        }
        assert_eq!(lead.hook("PostToolUse"), "");
        assert_eq!(web.json("questions"), json!([]));
    }
}

#[test]
fn what_was_added_to_an_unread_question_is_cancelled_with_it() {
    let world = World::new();
    let (api, web) = (world.project("api"), world.project("web"));
    let mut worker = api.working_claude();
    web.tala("send --ask --to claude@api task").ok();
    for words in ["details", "--cancel"] {
        web.tala(&format!("send --reply-to {} {words}", api.reference(1)))
            .ok();
    }
    assert_eq!(worker.hook("PostToolUse"), "");
    assert_eq!(api.json("questions --all"), json!([]));
}

#[test]
fn an_agent_is_told_of_a_cancel_that_has_overtaken_its_wake() {
    let world = World::new();
    let (api, web) = (world.project("api"), world.project("web"));
    let mut worker = api.working_claude();
    go_idle(&world, &mut worker, "Stop");
    let question = web.json("send --ask --to claude@api task")["ref"].take();
    let question = question.as_str().unwrap();
    let wake = worker.stand_in.finish().fails(2, "| task").err;
    web.tala(&format!("send --cancel --reply-to {question}"))
        .clean();
    let told = worker.told("UserPromptSubmit", json!({"prompt": wake}));
    assert!(
        told.contains(&format!("withdraws question {question}.")),
        "{told}"
    );
    assert_eq!(worker.hook("PostToolUse"), "");
}

#[test]
fn a_cancel_follows_the_conversation_that_has_got_a_question_for_a_free_name() {
    let world = World::new();
    let (api, web) = (world.project("api"), world.project("web"));
    let question = web.json("send --ask --to claude@api task")["ref"].take();
    let mut first = api.hooked("claude");
    assert!(first.hook("UserPromptSubmit").contains("| task"));
    let session = first.session.clone();
    drop(first);
    let mut successor = api.working_claude();
    let mut resumed = api.hooked("claude");
    resumed.session = session;
    assert!(
        resumed
            .hook("UserPromptSubmit")
            .contains("You are claude-2@")
    );
    web.tala(&format!(
        "send --cancel --reply-to {}",
        question.as_str().unwrap()
    ))
    .ok();
    assert_eq!(successor.hook("PostToolUse"), "");
    assert!(resumed.hook("PostToolUse").contains("withdraws question"));
}

#[test]
fn a_cancel_that_has_overtaken_a_wake_is_told_once_under_another_name() {
    for is_name_free in [false, true] {
        let world = World::new();
        let (api, web) = (world.project("api"), world.project("web"));
        let ask = || web.json("send --ask --to claude@api task")["ref"].take();
        let early = is_name_free.then(ask);
        let mut first = api.hooked("claude");
        first.hook("SessionStart");
        first.hook_with("Stop", json!({"stop_hook_active": true}));
        let question = early.unwrap_or_else(ask);
        first
            .stand_in
            .start(&first.command("Stop --wake", json!({})));
        first.stand_in.finish().fails(2, "| task");
        let session = first.session.clone();
        drop(first);
        web.tala(&format!(
            "send --cancel --reply-to {}",
            question.as_str().unwrap()
        ))
        .ok();

        let mut successor = api.working_claude();
        assert_eq!(successor.hook("PostToolUse"), "");
        let mut resumed = api.hooked("claude");
        resumed.session = session;
        assert!(
            resumed
                .hook("UserPromptSubmit")
                .contains("withdraws question")
        );
        let journal = api.read(".tala/state/journal");
        assert_eq!(resumed.hook("PostToolUse"), "");
        assert_eq!(api.read(".tala/state/journal"), journal);
    }
}
