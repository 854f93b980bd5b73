//! A lead hands out work, and nobody touches a keyboard after that.

use serde_json::{Value, json};

use crate::begin;
use crate::fixture::each;
use crate::rig::{Rig, Window};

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
    for tool in ["claude", "codex", "gemini", "copilot", "qwen"] {
        let rig = Rig::with("connect --allow", json!({}));
        rig.tala(&format!("send --to {tool}@api --ask well?")).ok();
        let window = rig.open(tool, &rig.api, tool);
        if tool != "claude" {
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
fn a_reminder_does_not_undo_an_escape_in_opencode() {
    let rig = Rig::new();
    let window = begin(&rig, "opencode", "opencode@api", "now");
    rig.tala("send --to opencode@api --ask HANG_NOW").ok();
    rig.hear("| HANG_NOW");
    rig.until("it is idle", || {
        window.press("Escape");
        rig.row("opencode@api")["state"] == "idle"
    });
    rig.until("the reminder has been dropped", || {
        let record = rig.api.sh("cat .git/tala/agents/*.json").json();
        let connection = &record["connection"];
        connection["reminded_of"] != json!([]) && connection["turn"]["is_notified"] == false
    });
    assert_eq!(rig.model.request_with("You have not answered"), None);
    rig.wait_for_state("opencode@api", "idle", "now");
}
