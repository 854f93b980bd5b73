//! The ways in which a turn or a call can end, and what the user sees.

use serde_json::json;

use crate::rig::{Rig, Window};
use crate::{begin, is_woken};

/// Has the agent run a step that lasts until the file `go` is there, and then `end`.
fn begin_step(rig: &Rig, window: &Window, end: &str) {
    let step = format!("touch began; until [ -e go ]; do sleep 0.1; done; {end}");
    rig.api.write("step", step);
    window.say("RUN(sh step)END");
    rig.until("the step begins", || rig.api.path.join("began").exists());
}

fn shows_no_error(window: &Window) {
    let screen = window.screen().to_lowercase();
    for word in [
        "hook error",
        "hook reported",
        "blocking error",
        "hook failed",
    ] {
        assert!(!screen.contains(word), "{screen}");
    }
}

#[test]
fn claude_is_woken_after_an_escape_a_no_and_a_failed_request() {
    let rig = Rig::with("connect", json!({}));
    let window = begin(&rig, "claude", "claude@api", "now");
    rig.send("claude@api", "HANG_NOW");
    rig.hear("| HANG_NOW");
    window.press("Escape");
    is_woken(&rig, "claude@api", "GO ON after an escape");

    rig.send("claude@api", "RUN(touch it)END");
    window.wait_for(" from web: RUN(touch it)END");
    rig.wait_for_state("claude@api", "waiting", "turn");
    window.answer("1. Yes", "Escape");
    is_woken(&rig, "claude@api", "RUN( after a no");

    rig.send("claude@api", "FAIL_NOW");
    rig.hear("| FAIL_NOW");
    rig.wait_for_state("claude@api", "waiting", "now");
    rig.send("claude@api", "GO ON after a failure");
    rig.hear("| GO ON after a failure");
    rig.wait_for_state("claude@api", "idle", "now");
    shows_no_error(&window);
}

/// It is woken before its first prompt, after an Escape, after an error, and in a new conversation,
/// which `restart` begins. What its user has typed meanwhile stays.
fn is_woken_at_every_moment(tool: &str, restart: &str) {
    let (rig, address) = (Rig::new(), format!("{tool}@api"));
    let window = rig.open(tool, &rig.api, tool);
    is_woken(&rig, &address, "before a prompt");
    assert!(
        rig.model
            .remembers(&format!("You are {address},"), "| before a prompt")
    );
    window.wait_for(" from web.");

    window.say("HANG_NOW");
    rig.hear("HANG_NOW");
    rig.wait_for_state(&address, "working", "now");
    window.press("Escape");
    is_woken(&rig, &address, "GO ON after an escape");

    window.press("C-u");
    window.say("FAIL_NOW");
    rig.hear("FAIL_NOW");
    rig.wait_for_state(&address, "waiting", "now");
    rig.send(&address, "GO ON after a failure");
    rig.hear("| GO ON after a failure");
    rig.wait_for_state(&address, "idle", "now");

    let has_forgotten = || !window.screen().contains(" from web.");
    window.say(restart);
    rig.until("it has a new conversation", has_forgotten);
    window.press("half-typed");
    is_woken(&rig, &address, "after a restart");
    assert!(!rig.model.remembers("after a failure", "after a restart"));
    window.wait_for("half-typed");
    assert_eq!(rig.model.request_with("may be a repeat"), None);
    shows_no_error(&window);
}

#[test]
fn pi_is_woken_at_every_moment() {
    is_woken_at_every_moment("pi", "/new");
}

#[test]
fn pi_is_woken_once_for_what_comes_during_a_compaction() {
    let rig = Rig::new();
    let settings = json!({"compaction": {"keepRecentTokens": 1}, "defaultProvider": "mock", "defaultModel": "pi-model"});
    rig.api
        .home()
        .write(".pi/agent/settings.json", settings.to_string());
    let window = begin(&rig, "pi", "pi@api", "now");
    is_woken(&rig, "pi@api", "a second turn");
    window.say("/compact HANG_NOW");
    rig.hear("HANG_NOW");
    rig.send("pi@api", "meanwhile");
    rig.until("its wake has been dropped", || {
        rig.processes()
            .iter()
            .all(|(_, line)| !line.contains("--wake"))
    });
    rig.model.resume();
    assert!(rig.hear("| meanwhile").contains("You are pi@api,"));
    rig.wait_for_state("pi@api", "idle", "now");
    assert_eq!(rig.row("pi@api")["unread"], 0);
    assert_eq!(window.screen().matches("| meanwhile").count(), 1);
}

#[test]
fn qwen_is_woken_at_every_moment() {
    is_woken_at_every_moment("qwen", "/clear");
}

#[test]
fn a_subagent_that_asks_makes_its_window_wait_in_every_tool() {
    for (command, reach, question) in [
        ("claude", "now", "1. Yes"),
        ("codex -s read-only -a on-request", "now", "1. Yes"),
        ("copilot", "turn", "1. Yes"),
        (
            r#"OPENCODE_PERMISSION='{"bash":"ask"}' opencode"#,
            "now",
            "Allow once",
        ),
        ("gemini", "turn", "Allow once"),
        (
            "qwen --approval-mode default --allowed-tools agent",
            "now",
            "allow once",
        ),
    ] {
        let rig = Rig::with("connect", json!({}));
        let tool = command.split(' ').find(|word| !word.contains('=')).unwrap();
        let address = format!("{tool}@api");
        let window = begin(&rig, command, &address, reach);
        window.say("DELEGATE_NOW");
        window.wait_for("touch delegated");
        window.wait_for(question);
        rig.until("it waits", || rig.row(&address)["state"] == "waiting");
        window.answer(question, "Enter");
        rig.until("it has gone on", || {
            rig.api.path.join("delegated").exists() && rig.row(&address)["state"] == "idle"
        });
    }
}

#[test]
fn codex_gets_a_message_with_the_prompt_that_follows_an_escape() {
    let rig = Rig::new();
    let window = begin(&rig, "codex", "codex@api", "now");
    window.say("HANG_NOW");
    rig.hear("HANG_NOW");
    window.press("Escape");
    rig.wait_for_state("codex@api", "idle", "turn");
    assert!(
        rig.send("codex@api", "meanwhile")
            .err
            .contains("interrupted")
    );
    window.say("GO ON");
    assert!(rig.hear("GO ON").contains("| meanwhile"));
    window.wait_for(" from web: meanwhile");
    rig.wait_for_state("codex@api", "idle", "now");
    assert_eq!(rig.model.request_with("Another agent has sent"), None);

    window.say("FAIL_NOW");
    rig.hear("FAIL_NOW");
    rig.wait_for_state("codex@api", "waiting", "now");
    rig.send("codex@api", "GO ON after a failure");
    rig.hear("| GO ON after a failure");
}

#[test]
fn opencode_remembers_a_message_and_shows_it() {
    let rig = Rig::new();
    let window = begin(&rig, "opencode", "opencode@api", "now");
    is_woken(&rig, "opencode@api", "the port is 5432");
    window.wait_for(" from web: the port is 5432");

    begin_step(&rig, &window, "true");
    rig.send("opencode@api", "between two prompts");
    window.say("first in the queue");
    window.say("second in the queue");
    rig.api.write("go", "");
    rig.hear("second in the queue");
    for earlier in [
        "| the port is 5432",
        "| between two prompts",
        "You are opencode@api",
    ] {
        assert!(rig.model.remembers(earlier, "second in the queue"));
    }
}

/// A message that comes during a call which the user then escapes still reaches the model.
fn loses_nothing_to_an_escape(command: &str, address: &str, reach: &str, escapes: usize) {
    let rig = Rig::new();
    let window = begin(&rig, command, address, reach);
    begin_step(&rig, &window, "true");
    rig.send(address, "during the call");
    for _ in 0..escapes {
        window.press("Escape");
        std::thread::sleep(std::time::Duration::from_millis(300));
    }
    rig.until("it is idle", || rig.row(address)["state"] == "idle");
    window.say("RUN( GO ON");
    rig.hear("GO ON");
    rig.until("it is idle", || rig.row(address)["state"] == "idle");
    assert!(rig.model.remembers("| during the call", "GO ON"));
}

#[test]
fn an_escaped_call_loses_nothing_in_claude() {
    loses_nothing_to_an_escape("claude", "claude@api", "now", 1);
}

#[test]
fn an_escaped_call_loses_nothing_in_codex() {
    loses_nothing_to_an_escape("codex", "codex@api", "now", 1);
}

#[test]
fn an_escaped_call_loses_nothing_in_opencode() {
    loses_nothing_to_an_escape("opencode", "opencode@api", "now", 2);
}

#[test]
fn an_escaped_call_loses_nothing_in_gemini() {
    loses_nothing_to_an_escape("gemini --yolo", "gemini@api", "turn", 1);
}

#[test]
fn an_escaped_call_loses_nothing_in_copilot() {
    loses_nothing_to_an_escape("copilot --allow-all-tools", "copilot@api", "turn", 2);
}

#[test]
fn an_escaped_call_loses_nothing_in_qwen() {
    loses_nothing_to_an_escape("qwen --yolo", "qwen@api", "now", 1);
}

#[test]
fn an_escaped_call_loses_nothing_in_pi() {
    loses_nothing_to_an_escape("pi", "pi@api", "now", 1);
}

#[test]
fn a_failed_call_brings_its_messages_in_every_tool() {
    let tools = [
        ("claude", "now"),
        ("codex", "now"),
        ("opencode", "now"),
        ("gemini --yolo", "turn"),
        ("copilot --allow-all-tools", "turn"),
        ("qwen --yolo", "now"),
        ("pi", "now"),
    ];
    for (command, reach) in tools {
        let rig = Rig::new();
        let address = format!("{}@api", command.split(' ').next().unwrap());
        let window = begin(&rig, command, &address, reach);
        begin_step(&rig, &window, "echo the test is red; exit 1");
        rig.send(&address, "while it fails");
        rig.api.write("go", "");
        assert!(
            rig.hear("the test is red").contains("| while it fails"),
            "{command}"
        );
        // Qwen shows a hook's words only at the end of a turn.
        if !command.starts_with("qwen") {
            window.wait_for(" from web: while it fails");
        }
        shows_no_error(&window);
    }
}

/// A message that comes during the model's last words keeps the turn going. Returns the screen.
fn is_prolonged(command: &str, address: &str, reach: &str) -> String {
    let rig = Rig::new();
    let window = begin(&rig, command, address, reach);
    window.say("HANG_NOW");
    rig.hear("HANG_NOW");
    rig.send(address, "one more thing");
    rig.model.resume();
    rig.hear("| one more thing");
    window.wait_for("one more thing");
    rig.wait_for_state(address, "idle", reach);
    assert_eq!(rig.row(address)["unread"], 0);
    window.screen()
}

#[test]
fn a_turn_is_prolonged_in_claude_with_no_banner() {
    let screen = is_prolonged("claude", "claude@api", "now");
    assert!(
        !screen.contains("error") && !screen.contains("problem"),
        "{screen}"
    );
}

#[test]
fn a_turn_is_prolonged_in_copilot_by_the_notice_alone() {
    let screen = is_prolonged("copilot", "copilot@api", "turn");
    assert!(!screen.contains("| one more thing"), "{screen}");
}

#[test]
fn a_turn_is_prolonged_in_the_other_tools_with_the_sender_in_view() {
    for (tool, reach) in [("codex", "now"), ("gemini", "turn"), ("qwen", "now")] {
        let screen = is_prolonged(tool, &format!("{tool}@api"), reach);
        assert!(screen.contains(" from web"), "{screen}");
    }
}

#[test]
fn copilot_runs_the_hooks_of_claude_and_is_not_taken_for_it() {
    let rig = Rig::new();
    rig.api
        .sh("mkdir .claude && cp ~/.claude/settings.json .claude")
        .ok();
    rig.send("claude@api", "for claude");
    let _window = begin(&rig, "copilot", "copilot@api", "turn");
    assert_eq!(rig.model.request_with("for claude"), None);
}
