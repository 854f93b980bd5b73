//! A lead hands out work, and nobody touches a keyboard after that.

use serde_json::{Value, json};

use crate::begin;
use crate::fixture::{Runs, each};
use crate::rig::{Rig, TALA, Window};

fn statuses(rig: &Rig) -> Vec<Value> {
    let all = each(&rig.tala("history --all --json").json(), "status");
    all.as_array()
        .unwrap()
        .iter()
        .filter(|it| !it.is_null())
        .cloned()
        .collect()
}

#[test]
fn every_question_of_a_lead_ends() {
    let rig = Rig::with("connect --allow", json!({}));
    // One answers, one is slow and forgets, one stands at a permission prompt, and one is killed.
    let tools = ["codex", "opencode", "claude", "codex --no-daemon"];
    let mut windows = Vec::new();
    for (name, command) in ["w1", "w2", "w3", "w4"].into_iter().zip(tools) {
        let folder = rig.world.worktree(&rig.api, &format!("../{name}"), name);
        let window = rig.open(name, &folder, command);
        window.say("hello");
        let tool = command.split(' ').next().unwrap();
        rig.wait_for_state(&format!("{tool}@api:{name}"), "idle", "now");
        windows.push(window);
    }
    let tasks = [
        "ANSWER one",
        "RUN(until [ -e ~/go ]; do sleep 0.1; done)END",
        "RUN(touch it)END",
        "RUN(sleep 600)END",
    ];
    let mut script = String::new();
    for (number, task) in (1..).zip(tasks) {
        script += &format!("tala send --ask --to api:w{number} '{task}'\n");
    }
    rig.api
        .write("hand-out", script + "tala wait --replies --timeout 15");
    let lead = begin(&rig, "claude --allowedTools Bash", "claude@api", "now");
    lead.say("RUN(sh hand-out)END");

    let told = rig.hear("no reply from");
    assert!(told.contains("re: one"), "{told}");
    for reason in [
        "opencode@api:w2 has got it, and is working",
        "claude@api:w3 has got it, and is waiting",
    ] {
        assert!(told.contains(reason), "{told}");
    }
    rig.wait_for_state("claude@api", "idle", "now");
    let killed = rig.row("codex@api:w4")["pid"].to_string();
    rig.api
        .sh(&format!("kill -KILL -{killed} || kill -KILL {killed}"))
        .ok();
    rig.hear("has ended: api:w4 has exited without answering");
    rig.api.home().write("go", "");
    rig.hear("| sorry, here it is");

    windows.into_iter().take(3).for_each(Window::close);
    for number in 1..=4 {
        rig.api
            .git(&format!("worktree remove --force ../w{number}"));
    }
    rig.hear("has ended: api:w3");
    rig.wait_for_state("claude@api", "idle", "now");
    rig.tala("stop --all").ok();
    assert_eq!(statuses(&rig), ["answered", "answered", "ended", "ended"]);
    let story = rig.tala("history --all --json").json();
    assert_eq!(
        each(&story, "from").as_array().unwrap()[4..],
        ["codex@api:w1", "opencode@api:w2"]
    );
}

#[test]
fn each_tool_is_reminded_of_a_question_and_answers() {
    for tool in ["claude", "codex", "gemini", "copilot", "qwen", "pi"] {
        let rig = Rig::with("connect --allow", json!({}));
        rig.tala(&format!("send --to {tool}@api --ask well?")).ok();
        let window = rig.open(tool, &rig.api, tool);
        if !["claude", "qwen", "pi"].contains(&tool) {
            window.say("hello");
        }
        rig.until("it has answered", || statuses(&rig) == ["answered"]);
        let answers = rig.tala("wait --replies --json").json();
        assert_eq!(
            answers[0]["reply"]["content"], "sorry, here it is",
            "{tool}"
        );
    }
}

#[test]
fn a_lead_learns_each_outcome_from_workers_of_four_makers() {
    let rig = Rig::new();
    let mut windows = Vec::new();
    for command in ["codex", "opencode", "claude", "gemini --yolo"] {
        let tool = command.split(' ').next().unwrap();
        let folder = rig.world.worktree(&rig.api, &format!("../{tool}"), tool);
        let window = rig.open(["w1", "w2", "w3", "w4"][windows.len()], &folder, command);
        // Gemini cannot be woken, so it is asked while it works.
        folder.write(
            "step",
            "touch ~/$1.began; until [ -e ~/$1 ]; do sleep 0.1; done",
        );
        if tool == "gemini" {
            window.say("RUN(sh step asked)END");
            rig.until("it works", || rig.world.home.join("asked.began").exists());
        } else {
            window.say("hello");
            rig.wait_for_state(&format!("{tool}@api:{tool}"), "idle", "now");
        }
        windows.push(window);
    }
    let script = r#"tala send --ask --to codex@api:codex 'REPLY --note begun'
        tala send --ask --to opencode@api:opencode "REPLY --ask 'ANSWER which port'"
        tala send --ask --to claude@api:claude FAIL_NOW
        ref=$(tala send --ask --to gemini@api:gemini 'RUN(sh step cancelled)END' | cut -d ' ' -f 2)
        touch ~/asked
        until [ -e ~/cancelled.began ]; do sleep 0.1; done
        tala send --cancel --reply-to "$ref" 'not needed'
        touch ~/cancelled"#;
    rig.api.write("hand-out", script);
    let lead = begin(&rig, "claude", "claude@api", "now");
    lead.say("RUN(sh hand-out)END");

    rig.hear(", which cancels ");
    assert!(rig.hear("| not needed").contains("who withdraws question"));
    assert!(rig.hear("| begun").contains("[tala] Note "));
    rig.hear("| re: which port");
    assert!(
        rig.hear("has stalled: claude@api:claude")
            .contains("| API Error: 400")
    );
    for worker in ["codex@api:codex", "opencode@api:opencode"] {
        rig.hear(&format!("from {worker}, to your question"));
    }
    rig.wait_for_state("claude@api", "idle", "now");
    assert_eq!(
        statuses(&rig),
        ["answered", "answered", "stalled", "cancelled", "answered"]
    );
    let left = rig.tala("questions --all --json").json();
    assert_eq!(each(&left, "to"), json!(["claude@api:claude"]));
}

const TOOLS: [&str; 7] = [
    "claude", "codex", "opencode", "qwen", "pi", "gemini", "copilot",
];

/// Has tala begin a turn of `tool` with a question of this `text`.
fn ask<'a>(rig: &'a Rig, tool: &'a str, text: &str) -> Window<'a> {
    let window = rig.open(tool, &rig.api, tool);
    window.say("HANG_NOW");
    rig.hear("HANG_NOW");
    let is_woken = TOOLS[..5].contains(&tool);
    if is_woken {
        rig.model.resume();
        rig.wait_for_state(&format!("{tool}@api"), "idle", "now");
    }
    rig.tala(&format!("send --to {tool}@api --ask {text}")).ok();
    rig.model.resume();
    window
}

/// The one question, once it has stalled.
fn stalled(rig: &Rig) -> Value {
    let question = || rig.tala("questions --json").json()[0].take();
    rig.until("it has stalled", || question()["status"] == "stalled");
    question()
}

#[test]
fn an_ignored_reminder_brings_the_last_words_of_every_tool() {
    for tool in TOOLS {
        let rig = Rig::new();
        let _window = ask(&rig, tool, "SULK");
        let question = stalled(&rig);
        assert_eq!(
            [&question["reason"], &question["last_words"]],
            ["ignored the reminder", "done"],
            "{tool}"
        );
    }
}

#[test]
fn an_error_is_a_stall_in_every_tool() {
    let reasons = [
        "400",
        "refused",
        "refused",
        "invalid request",
        "refused",
        "refused",
        "refused",
    ];
    for (tool, reason) in TOOLS.into_iter().zip(reasons) {
        let rig = Rig::new();
        let _window = ask(&rig, tool, "FAIL_NOW");
        let question = stalled(&rig);
        let found = question["reason"].clone();
        assert!(
            found.as_str().is_some_and(|it| it.contains(reason)),
            "{tool}: {question}"
        );
        let address = format!("{tool}@api");
        rig.until("ps says why it waits", || {
            rig.row(&address)["waiting_for"] == found
        });
    }
}

/// They run side by side, since each takes a minute.
#[test]
fn an_escape_is_a_stall_after_a_minute_in_every_tool() {
    let rigs = TOOLS.map(|_| Rig::new());
    for (tool, rig) in TOOLS.into_iter().zip(&rigs) {
        let window = rig.open(tool, &rig.api, tool);
        rig.tala(&format!("send --to {tool}@api --ask HANG_NOW"))
            .ok();
        if !["claude", "qwen", "pi"].contains(&tool) {
            window.say("hello");
        }
        rig.hear("| HANG_NOW");
        rig.until("it is idle", || {
            window.press("Escape");
            std::thread::sleep(std::time::Duration::from_millis(300));
            rig.row(&format!("{tool}@api"))["state"] == "idle"
        });
        assert_eq!(statuses(rig), ["read"], "{tool}");
    }
    for (tool, rig) in TOOLS.into_iter().zip(&rigs) {
        rig.tala("wait --replies --timeout 30").fails(3, "no reply");
        assert_eq!(stalled(rig)["reason"], "interrupted by its user", "{tool}");
        assert_eq!(rig.model.request_with("You have not answered"), None);
    }
}

#[test]
fn a_one_shot_run_of_any_tool_takes_no_task_and_prints_its_own_answer() {
    for (tool, script) in [
        ("claude", "claude -p hello"),
        ("claude", "echo hello | claude"),
        ("codex", "codex exec hello"),
        ("opencode", "opencode run hello"),
        ("gemini", "gemini -p hello"),
        ("gemini", "echo hello | gemini"),
        ("copilot", "copilot -p hello"),
        ("copilot", "echo hello | copilot"),
        ("qwen", "qwen hello"),
        ("pi", "pi -p hello"),
        ("pi", "echo hello | pi"),
    ] {
        let rig = Rig::new();
        if tool == "codex" {
            rig.open(tool, &rig.api, tool).close();
        }
        rig.tala(&format!("send --to {tool}@api --ask task")).ok();
        let printed = rig
            .program(&rig.api, "sh")
            .args(["-c", script])
            .run()
            .ok()
            .out;
        assert_eq!(printed.trim(), "done", "{script}");
        assert_eq!(rig.model.request_with("[tala]"), None, "{script}");
        assert_eq!(statuses(&rig), ["unread"], "{script}");
        let records = rig
            .api
            .sh("cat .git/tala/agents/*.json .git/tala/agents/ended/*")
            .out;
        assert!(records.contains(r#""name":"""#), "{script}: {records}");
    }
}

#[test]
fn codex_sends_a_diff_out_of_its_sandbox() {
    let rig = Rig::new();
    let window = begin(&rig, "codex", "codex@api", "now");
    let diff = "--- a\n+++ b\n# it's `$(x)` \"y\"\n";
    std::fs::write("/tmp/change.diff", diff).unwrap();
    window.say(&format!(
        "RUN({TALA} send --to web --file /tmp/change.diff)END"
    ));
    assert_eq!(
        rig.tala("wait --timeout 60 --json").json()[0]["content"],
        diff
    );
}
