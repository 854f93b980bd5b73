//! A message is handed over once, by whichever reader has its turn, and a repeat says so.

use serde_json::json;

use crate::addresses::unread;
use crate::fixture::hooks::Hooked;
use crate::fixture::*;
use crate::hooks::started_claude;
use crate::questions::statuses;
use crate::waking::{codex_with_a_queue, go_idle, has_waiter, wait_for_reach};

const REPEAT: &str = "may be a repeat";

/// Runs `command` in the background of `agent`, for `output` to read.
fn leave_running(agent: &mut Hooked, command: &str) {
    let script = format!("{{ {command}; }} >~/shown 2>&1; : >~/status");
    agent.stand_in.leave_running(&script);
}

fn has_ended(folder: &Folder) -> bool {
    folder.home().path.join("status").exists()
}

/// What the command of `leave_running` has printed, once it has ended.
fn output(folder: &Folder) -> String {
    let home = folder.home();
    until("the command has ended", || has_ended(folder));
    home.remove("status");
    home.read("shown")
}

#[test]
fn a_wait_in_the_background_and_the_wake_do_not_both_get_a_message() {
    let world = World::new();
    let api = world.project("api");
    let mut claude = started_claude(&api, "claude");
    for round in 0..8 {
        leave_running(&mut claude, "tala wait");
        go_idle(&world, &mut claude, "Stop");
        api.tala(&format!("send --to claude@. m{round}")).ok();
        until("one of them has it", || {
            has_ended(&api) || !has_waiter(&api)
        });
        let is_woken = !has_waiter(&api);
        // The other gets the next message, and only that.
        if !is_woken {
            api.tala("send --to claude@. next").ok();
        }
        let prompt = claude.stand_in.finish().fails(2, "[tala]").err;
        assert_eq!(
            claude.told("UserPromptSubmit", json!({"prompt": prompt})),
            ""
        );
        if is_woken {
            api.tala("send --to claude@. next").ok();
        }
        let shown = prompt + &output(&api);
        for text in [&format!("m{round}\n"), "next\n"] {
            assert_eq!(shown.matches(text).count(), 1, "{shown}");
        }
        assert!(!shown.contains(REPEAT), "{shown}");
    }
}

#[test]
fn the_answer_to_a_waiting_command_wakes_nobody() {
    for command in [
        "tala send --to web --wait question",
        "tala send --to web --ask question && tala wait --replies",
    ] {
        let world = World::new();
        let (api, web) = (world.project("api"), world.project("web"));
        let mut claude = started_claude(&api, "claude");
        leave_running(&mut claude, command);
        go_idle(&world, &mut claude, "Stop");
        until("it waits", || {
            statuses(&web) == json!(["unread"])
                && !api.sh("ls .tala/state/readers/*.claim").out.is_empty()
        });
        web.answer_next("because");
        assert!(output(&api).contains("because"));
        web.tala("send --to claude@api next").ok();
        let wake = claude.stand_in.finish().fails(2, "| next");
        assert!(!wake.err.contains("because"), "{}", wake.err);
    }
}

#[test]
fn the_answer_to_a_killed_command_comes_by_itself() {
    let world = World::new();
    let (api, web) = (world.project("api"), world.project("web"));
    let mut claude = started_claude(&api, "claude");
    leave_running(
        &mut claude,
        "echo $$ >~/pid; exec tala send --to web --wait question",
    );
    until("it has asked", || statuses(&web) == json!(["unread"]));
    let pid = api.home().read("pid").trim().parse().unwrap();
    signal(pid, "STOP");
    web.answer_next("because");
    assert_eq!(claude.hook("PostToolUse"), "");
    go_idle(&world, &mut claude, "Stop");
    signal(pid, "KILL");
    let wake = claude.stand_in.finish().fails(2, "| because");
    assert!(!wake.err.contains(REPEAT));
}

#[test]
fn a_prompt_that_overtakes_a_wake_does_not_get_its_message() {
    let world = World::new();
    let api = world.project("api");
    let mut claude = started_claude(&api, "claude");
    go_idle(&world, &mut claude, "Stop");
    api.tala("send --to claude@. first").clean();
    let wake = claude.stand_in.finish().fails(2, "| first").err;

    assert_eq!(
        claude.told("UserPromptSubmit", json!({"prompt": "my own"})),
        ""
    );
    api.tala("send --to claude@. second").ok();
    let told = claude.hook("PostToolUse");
    assert!(
        told.contains("| second") && !told.contains("first"),
        "{told}"
    );
    claude
        .stand_in
        .sh("tala wait --timeout 0")
        .fails(3, "no message");
    assert_eq!(claude.hook("Stop"), "");
    assert_eq!(claude.told("UserPromptSubmit", json!({"prompt": wake})), "");
    assert_eq!(world.row_of(&claude.stand_in)["unread"], 0);
}

#[test]
fn many_waits_for_one_agent_share_its_messages() {
    let world = World::new();
    let api = world.project("api");
    let followers = [(); 4].map(|()| api.command("wait --as dba --follow --json").begin());
    for number in 0..30 {
        api.tala(&format!("send -q --to dba@. m{number}")).ok();
    }
    until("all are read", || {
        api.json("list --as dba")[0]["unread_count"] == 0
    });
    let mut ids = Vec::new();
    for follower in followers {
        signal(follower.child.id(), "TERM");
        let messages = follower.finish().json_lines();
        ids.extend(
            messages
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it["id"].as_u64().unwrap()),
        );
    }
    ids.sort_unstable();
    assert_eq!(ids, Vec::from_iter(1..=30));
}

#[test]
#[cfg(target_os = "linux")]
fn a_message_whose_write_has_failed_comes_again_as_a_repeat() {
    for reader in ["wait", "wait --json", "hook"] {
        let world = World::new();
        let api = world.project("api");
        let mut claude = started_claude(&api, "claude");
        api.tala("send --to claude@. hello").ok();
        claude
            .stand_in
            .sh("tala wait >/dev/full")
            .fails(2, "standard output");
        api.tala("send --to claude@. new").ok();
        let (shown, mark) = match reader {
            "hook" => (claude.hook("PostToolUse"), REPEAT),
            "wait" => (claude.stand_in.sh("tala wait").clean(), REPEAT),
            _ => (
                claude.stand_in.sh("tala wait --json").clean(),
                r#""repeat":true"#,
            ),
        };
        assert!(shown.contains("hello") && shown.contains("new"), "{shown}");
        assert_eq!(shown.matches(mark).count(), 1, "{shown}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_repeat_is_marked_although_a_reader_of_other_messages_was_killed() {
    for step in 1.. {
        let world = World::new();
        let api = world.project("api");
        api.tala("send --as ann -s plans first").ok();
        api.sh("tala wait >/dev/full").fails(2, "standard output");
        api.tala("send --as ann -s other second").ok();
        let mut wait = api.command("wait -s other");
        wait.env("LD_PRELOAD", process::faults());
        let has_survived = wait.env("KILL_AT", step.to_string()).run().code == 0;
        let unread = api.json("wait");
        assert_eq!(each(&unread, "content"), json!(["first"]), "step {step}");
        assert_eq!(unread[0]["repeat"], true, "step {step}");
        if has_survived {
            return assert!(step > 1, "nothing was killed");
        }
    }
}

#[test]
fn a_reader_that_is_stuck_is_named_by_the_others() {
    let world = World::new();
    let api = world.project("api");
    api.tala("send --as ann --ask question").ok();
    api.answer_next("answer");
    api.command("send --to ann@.")
        .feed("x".repeat(300_000))
        .ok();
    let script = "exec 3<&0; tala wait --as ann | { read -r line; echo 0; read -r go <&3; }";
    let pager = api.program("sh").args(["-c", script]).begin();
    pager.next();
    for wait in ["wait", "wait --replies"] {
        let waited = api.tala(&format!("{wait} --as ann --timeout 0"));
        waited.fails(3, "ann: another command is still printing");
    }
    pager.finish();
}

#[test]
fn a_message_that_was_shown_and_not_marked_read_does_not_come_again() {
    let world = World::new();
    let api = world.project("api");
    api.tala("send --as ann hello").ok();
    let unread_journal = api.read(".tala/state/journal");
    let reference = api.json("wait")[0]["ref"].take();
    api.tala("stop").ok();
    // As a reader leaves it that is killed between the two.
    api.write(".tala/state/journal", unread_journal);
    let note = format!("shown {} 0000000000000000", reference.as_str().unwrap());
    api.sh(&format!(
        "for file in .tala/state/readers/*; do echo {note} >$file; done"
    ))
    .ok();
    assert_eq!(unread(&api, ""), json!([]));
    assert_eq!(api.json("status")["unread"], 0);
}

#[test]
fn a_command_that_outlives_a_turn_of_codex_leaves_what_comes_unread() {
    for command in ["tala wait", "tala send --to web --wait question"] {
        let world = World::new();
        let (api, web) = (world.project("api"), world.project("web"));
        let mut codex = codex_with_a_queue(&api);
        codex.hook("UserPromptSubmit");
        let line = format!("CODEX_THREAD_ID={} {command}", codex.session);
        leave_running(&mut codex, &line);
        until("it waits", || api.is_running());
        codex.hook("Stop");
        assert!(output(&api).contains("the turn that began it has ended"));
        wait_for_reach(&world, &codex, "now");
        match command {
            "tala wait" => drop(web.tala("send --to codex@api because").ok()),
            _ => web.answer_next("because"),
        }
        let told = codex.hook("UserPromptSubmit");
        assert!(
            told.contains("| because") && !told.contains(REPEAT),
            "{told}"
        );
    }
}

#[test]
fn a_command_that_outlives_its_agent_leaves_the_answer_for_a_resume() {
    let world = World::new();
    let (api, web) = (world.project("api"), world.project("web"));
    let mut first = api.working_claude();
    leave_running(&mut first, "tala send --to web --wait question");
    let question = web.json("wait")[0]["ref"].take();
    let session = first.session.clone();
    drop(first);
    web.tala(&format!(
        "send --reply-to {} because",
        question.as_str().unwrap()
    ))
    .ok();
    assert!(output(&api).contains("its agent has exited"));

    let mut resumed = api.hooked("claude");
    resumed.session = session;
    resumed.told("SessionStart", json!({"source": "resume"}));
    let told = resumed.hook("UserPromptSubmit");
    assert!(
        told.contains("| because") && !told.contains(REPEAT),
        "{told}"
    );
}

/// A hook that is killed as it replaces a record leaves the old one beside the new.
#[test]
fn a_resume_gets_the_answers_of_every_seat_despite_a_leftover_record() {
    for successors_in in [&["b"][..], &["b", "a"]] {
        let world = World::new();
        let (api, web) = (world.repository("api", true), world.project("web"));
        let [a, b, c] = ["a", "b", "c"].map(|it| world.worktree(&api, &format!("../{it}"), it));
        let resume = |checkout: &Folder| {
            let mut claude = checkout.hooked("claude");
            claude.session = "travelling".into();
            claude.hook("SessionStart");
            claude
        };
        drop(resume(&a));
        api.sh("mkdir ~/old && cp .git/tala/agents/*.json ~/old")
            .ok();
        resume(&b).stand_in.sh("tala send --to web --ask why").ok();
        api.sh("cp ~/old/* .git/tala/agents").ok();
        // Each puts away the record that had its seat.
        for checkout in successors_in {
            world.folder(checkout).working_claude();
        }
        web.answer_next("because");
        assert!(resume(&c).hook("UserPromptSubmit").contains("| because"));
    }
}
