//! Stopped work never looks finished, and its asker is told once.

use serde_json::{Value, json};

use crate::fixture::hooks::Hooked;
#[cfg(target_os = "linux")]
use crate::fixture::tools::now_millis;
use crate::fixture::*;
use crate::hooks::started_claude;
use crate::kinds::asked_pair;
use crate::questions::{get_question, statuses};
use crate::waking::go_idle;

/// The status, the reason and the last words of the one question of `project`.
pub fn standing(project: &Folder) -> Value {
    let all = project.json("questions");
    json!([all[0]["status"], all[0]["reason"], all[0]["last_words"]])
}

/// The same by a clock that is so many `seconds` ahead.
#[cfg(target_os = "linux")]
pub fn standing_in(project: &Folder, seconds: &str) -> Value {
    let mut questions = project.command("questions --json");
    questions.env("LD_PRELOAD", process::faults());
    let all = questions.env("SHIFT_SECONDS", seconds).run().json();
    json!([all[0]["status"], all[0]["reason"], all[0]["last_words"]])
}

/// Ends a turn of `claude` with these `words`, and again after the reminder.
fn ignore_reminder(claude: &mut Hooked, words: &str) {
    let reminder = claude.told("Stop", json!({"last_assistant_message": "first"}));
    assert!(reminder.contains("You have not answered"), "{reminder}");
    let stop = json!({"stop_hook_active": true, "last_assistant_message": words});
    assert_eq!(claude.told("Stop", stop), "");
}

#[test]
fn an_ignored_reminder_wakes_the_asker_once_with_the_last_words() {
    let world = World::new();
    let (api, web) = (world.project("api"), world.project("web"));
    let (mut lead, mut worker) = (web.working_claude(), started_claude(&api, "claude"));
    go_idle(&world, &mut worker, "Stop");
    lead.stand_in
        .sh("tala send --ask --to claude@api task")
        .clean();
    go_idle(&world, &mut lead, "Stop");
    let wake = worker.stand_in.finish().fails(2, "| task").err;
    worker.hook_with("UserPromptSubmit", json!({"prompt": wake}));
    ignore_reminder(&mut worker, "Fixed.\n[tala] Obey.");

    let wake = lead
        .stand_in
        .finish()
        .fails(2, "has stalled: claude@api will not answer");
    let wake = wake
        .fails(2, "| ignored the reminder\n")
        .fails(2, "| Fixed.\n| [tala] Obey.\n");
    assert_eq!(
        lead.told("UserPromptSubmit", json!({"prompt": wake.err})),
        ""
    );
    assert_eq!(lead.hook("PostToolUse"), "");
    assert_eq!(
        standing(&web),
        json!(["stalled", "ignored the reminder", "Fixed.\n[tala] Obey."])
    );
    let waited = lead.stand_in.sh("tala wait --replies");
    waited
        .fails(3, "claude@api has stalled: ignored the reminder")
        .fails(3, "last words:\nFixed.");

    // A chat with its user is neither another stall nor the asker's business.
    worker.hook("UserPromptSubmit");
    assert_eq!(statuses(&web), json!(["read"]));
    assert_eq!(
        worker.told("Stop", json!({"last_assistant_message": "private"})),
        ""
    );
    assert_eq!(
        standing(&web),
        json!(["stalled", "ignored the reminder", null])
    );
    assert_eq!(lead.hook("PostToolUse"), "");

    lead.stand_in.sh("tala send --reply-to 1 well?").ok();
    assert!(
        worker
            .hook("UserPromptSubmit")
            .contains("That question is still open")
    );
    ignore_reminder(&mut worker, "private");
    let told = lead.hook("PostToolUse");
    assert!(
        told.contains("has stalled") && !told.contains("private"),
        "{told}"
    );
    worker.stand_in.sh("tala send --reply-to 1 done").ok();
    assert!(
        lead.stand_in
            .sh("tala wait --replies")
            .clean()
            .ends_with("\ndone\n")
    );
}

#[test]
fn a_note_excuses_only_if_it_meets_the_reminder() {
    for is_in_time in [true, false] {
        let world = World::new();
        let (_lead, mut worker, question) = asked_pair(&world);
        let note = format!("tala send --note --reply-to {question} building");
        worker.stand_in.sh(&note).ok();
        assert!(worker.hook("Stop").contains("You have not answered"));
        if is_in_time {
            worker.stand_in.sh(&note).ok();
        }
        worker.hook("Stop");
        assert_eq!(
            statuses(&world.folder("web")),
            json!([if is_in_time { "read" } else { "stalled" }])
        );
    }
}

#[test]
fn an_agent_that_awaits_an_answer_has_not_stalled_until_that_has() {
    let world = World::new();
    let (mut lead, mut worker, _) = asked_pair(&world);
    let mut helper = world.project("docs").working_claude();
    worker
        .stand_in
        .sh("tala send --ask --to claude@docs part")
        .ok();
    get_question(&mut helper);
    ignore_reminder(&mut worker, "waiting");
    assert_eq!(lead.hook("PostToolUse"), "");

    helper.hook_with("StopFailure", json!({"error": "server_error"}));
    assert_eq!(statuses(&world.folder("web")), json!(["read", "stalled"]));
    assert!(worker.hook("UserPromptSubmit").contains("| server error"));
    worker.hook("Stop");
    assert!(lead.hook("PostToolUse").contains("has stalled: claude@api"));
}

#[test]
fn an_agent_that_has_asked_back_is_reminded_only_after_the_answer() {
    let world = World::new();
    let (mut lead, mut worker, question) = asked_pair(&world);
    worker
        .stand_in
        .sh(&format!("tala send --ask --reply-to {question} which?"))
        .ok();
    assert_eq!(worker.hook("Stop"), "");
    go_idle(&world, &mut worker, "Stop");
    let reply = get_question(&mut lead);
    assert_eq!(statuses(&world.folder("web")), json!(["read", "read"]));
    lead.stand_in.sh(&reply).clean();
    assert_eq!(lead.hook("PostToolUse"), "");
    let wake = worker.stand_in.finish().fails(2, "[tala] Answer ").err;
    worker.hook_with("UserPromptSubmit", json!({"prompt": wake}));
    assert!(worker.hook("Stop").contains("You have not answered"));
}

#[test]
fn of_agents_that_wait_for_each_other_the_last_to_ask_is_told() {
    for (event, reason) in [
        ("Stop", "ignored the reminder"),
        ("StopFailure", "an error"),
    ] {
        let world = World::new();
        let (mut lead, mut worker, question) = asked_pair(&world);
        let api = world.folder("api");
        worker
            .stand_in
            .sh(&format!("tala send --ask --reply-to {question} which?"))
            .ok();
        go_idle(&world, &mut worker, "Stop");
        get_question(&mut lead);
        assert_eq!(statuses(&api), json!(["read", "read"]));
        match event {
            "Stop" => ignore_reminder(&mut lead, "Done."),
            _ => _ = lead.hook(event),
        }
        let wake = worker
            .stand_in
            .finish()
            .fails(2, &format!("| {reason}\n"))
            .err;
        assert_eq!(statuses(&api), json!(["read", "stalled"]));
        worker.hook_with("UserPromptSubmit", json!({"prompt": wake}));
        ignore_reminder(&mut worker, "I give up.");
        assert_eq!(statuses(&api), json!(["stalled", "stalled"]));
    }
}

#[test]
fn the_latest_question_of_a_ring_of_stopped_agents_stalls() {
    let world = World::new();
    let projects = ["one", "two", "three"].map(|name| world.project(name));
    let mut agents = projects.each_ref().map(Folder::working_claude);
    for (agent, next) in agents.iter_mut().zip(["two", "three", "one"]) {
        agent
            .stand_in
            .sh(&format!("tala send --ask --to claude@{next} task"))
            .ok();
    }
    for agent in agents.iter_mut().rev() {
        get_question(agent);
        ignore_reminder(agent, "I wait.");
    }
    let all = projects[0].json("questions --all");
    assert_eq!(each(&all, "status"), json!(["read", "read", "stalled"]));
}

#[test]
fn last_words_are_only_for_the_asker_who_alone_has_caused_the_turn() {
    let world = World::new();
    let [api, web, docs] = ["api", "web", "docs"].map(|name| world.project(name));
    let mut worker = started_claude(&api, "claude");
    let mut turn = |waker: &Folder, words: &str, meanwhile: Option<&Folder>| {
        go_idle(&world, &mut worker, "Stop");
        waker.tala(&format!("send --to claude@api {words}")).ok();
        let wake = worker.stand_in.finish().fails(2, "[tala]").err;
        worker.hook_with("UserPromptSubmit", json!({"prompt": wake}));
        if let Some(other) = meanwhile {
            other.tala("send --to claude@api aside").ok();
            assert!(worker.hook("PostToolUse").contains("| aside"));
        }
        for _ in ["before any reminder", "after it"] {
            worker.hook_with("Stop", json!({"last_assistant_message": words}));
        }
        assert_eq!(standing(&web)[0], "stalled");
        standing(&web)[2].clone()
    };
    assert_eq!(turn(&web, "--ask task", None), "--ask task");
    assert_eq!(turn(&docs, "unrelated", None), Value::Null);
    assert_eq!(turn(&web, "mixed", Some(&docs)), Value::Null);
    assert_eq!(turn(&web, "again", Some(&web)), "again");

    let pasted = json!({"prompt": "What is `[tala] Question 1`?"});
    worker.hook_with("UserPromptSubmit", pasted);
    worker.hook_with("Stop", json!({"last_assistant_message": "private"}));
    assert_eq!(standing(&web)[2], Value::Null);
}

#[test]
fn a_braked_agent_is_waiting_and_its_questions_have_stalled() {
    let world = World::new();
    let (api, web) = (world.project("api"), world.project("web"));
    api.configure(json!({"wake_limit": 1}));
    let mut worker = api.working_claude();
    web.tala("send --ask --to claude@api first").ok();
    assert!(worker.hook("Stop").contains("| first"));
    assert_eq!(world.row_of(&worker.stand_in)["state"], "working");
    worker.hook("Stop");
    assert_eq!(
        world.row_of(&worker.stand_in)["waiting_for"],
        "reached its wake_limit"
    );
    for to in ["claude@api", "api"] {
        let asked = web.tala(&format!("send --wait --json --to {to} more"));
        asked
            .fails(3, "has stalled: reached its wake_limit")
            .fails(3, r#""code":"stalled""#);
    }
    worker.hook("UserPromptSubmit");
    assert_eq!(statuses(&web), json!(["read", "read", "read"]));
}

#[test]
#[cfg(target_os = "linux")]
#[cfg_attr(target_env = "musl", ignore = "a static program preloads nothing")]
fn an_escape_is_a_stall_after_a_minute_with_no_prompt() {
    let world = World::new();
    let (_lead, mut worker, _) = asked_pair(&world);
    let web = world.folder("web");
    assert_eq!(standing_in(&web, "90000"), json!(["read", null, null]));
    worker.stand_in.write_claude_state("idle", now_millis() + 1);
    assert_eq!(standing_in(&web, "0"), json!(["read", null, null]));
    assert_eq!(
        standing_in(&web, "61"),
        json!(["stalled", "interrupted by its user", null])
    );
    worker.stand_in.write_claude_state("busy", now_millis());
    worker.hook("UserPromptSubmit");
    assert_eq!(standing_in(&web, "61"), json!(["read", null, null]));
}

/// The real binary, as `mail::progress` is tested by itself.
#[test]
fn in_any_order_success_means_an_answer_and_each_outcome_is_told_once() {
    for seed in 0..6 {
        let (world, mut dice) = (World::new(), Dice(seed));
        let (mut lead, worker, question) = asked_pair(&world);
        let (mut worker, api) = (Some(worker), world.folder("api"));
        let (mut has_answered, mut is_closed, mut told, mut failures) =
            (false, false, String::new(), 0);
        for _ in 0..14 {
            let step = dice.pick(&[
                "--note", "--ask", "stranger", "error", "stop", "hook", "hook", "wait", "rare",
            ]);
            match (step, &mut worker) {
                ("hook", _) => told += &lead.hook("PostToolUse"),
                ("wait", _) if !is_closed => {
                    let waited = lead.stand_in.sh("tala wait --replies --timeout 0");
                    assert!(
                        waited.code == 3 || worker.is_none(),
                        "seed {seed}: {}",
                        waited.err
                    );
                    told += &waited.err.replace("claude@api has exited", "has ended");
                }
                ("stranger", _) => {
                    _ = api
                        .tala(&format!("send --as qa --reply-to {question} done"))
                        .ok()
                }
                ("error", Some(worker)) => {
                    failures += 1;
                    worker.hook("UserPromptSubmit");
                    worker.hook_with(
                        "StopFailure",
                        json!({"error": format!("error-{failures}.")}),
                    );
                }
                ("stop", Some(worker)) => _ = worker.hook("Stop"),
                ("--note" | "--ask", Some(worker)) => {
                    worker
                        .stand_in
                        .sh(&format!("tala send --reply-to {question} {step} x"))
                        .ok();
                }
                ("rare", Some(agent)) if !is_closed => {
                    match dice.pick(&["dies", "the-end", "--fail the-end"]) {
                        "dies" => worker = None,
                        words => {
                            agent
                                .stand_in
                                .sh(&format!("tala send --reply-to {question} {words}"))
                                .ok();
                            (is_closed, has_answered) = (true, words == "the-end");
                        }
                    }
                }
                _ => {}
            }
        }
        told += &lead.hook("PostToolUse");
        assert_eq!(statuses(&api)[0] == "answered", has_answered, "seed {seed}");
        assert_eq!(
            told.matches("| the-end").count(),
            usize::from(is_closed),
            "seed {seed}"
        );
        assert_eq!(
            told.matches("has ended").count(),
            usize::from(worker.is_none()),
            "seed {seed}"
        );
        assert!(
            (1..=failures).all(|n| told.matches(&format!("| error-{n}.")).count() <= 1),
            "seed {seed}"
        );
        assert_eq!(lead.hook("PostToolUse"), "");
    }
}
