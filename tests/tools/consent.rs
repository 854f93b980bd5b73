//! What a user allows and refuses, and what a sandbox hides.

use serde_json::json;

use crate::begin;
use crate::fixture::each;
use crate::rig::Rig;

/// With `--allow`, the agent sends with no prompt, and is still asked about anything else.
fn may_send_and_no_more(rig: &Rig, command: &str, address: &str, reach: &str) {
    let window = begin(rig, command, address, reach);
    window.say("RUN(tala send --to web 'a; b')END");
    let sent = rig.tala("wait --timeout 60 --json").json();
    assert_eq!(each(&sent, "from"), json!([address]));
    rig.wait_for_state(address, "idle", reach);
    window.say("RUN(tala send --to web x; touch y)END");
    rig.wait_for_state(address, "waiting", "turn");
    assert!(!rig.api.path.join("y").exists());
}

fn allowing() -> Rig {
    Rig::with("connect --allow", json!({}))
}

#[test]
fn claude_may_send_from_its_sandbox_and_no_more() {
    let sandbox = json!({"sandbox": {"enabled": true, "autoAllowBashIfSandboxed": false}});
    let rig = Rig::with("connect --allow", sandbox);
    may_send_and_no_more(&rig, "claude", "claude@api", "now");
}

#[test]
fn gemini_may_send_and_no_more() {
    may_send_and_no_more(&allowing(), "gemini", "gemini@api", "turn");
}

#[test]
fn copilot_may_send_and_no_more() {
    may_send_and_no_more(&allowing(), "copilot", "copilot@api", "turn");
}

#[test]
fn qwen_may_send_and_no_more() {
    may_send_and_no_more(
        &allowing(),
        "qwen --approval-mode default",
        "qwen@api",
        "turn",
    );
}

#[test]
fn opencode_may_send_and_no_more() {
    let rig = allowing();
    rig.api
        .write("opencode.json", r#"{"permission": {"bash": "ask"}}"#);
    may_send_and_no_more(&rig, "opencode", "opencode@api", "now");
}

#[test]
fn a_sandbox_is_named_with_its_remedy() {
    let settings = json!({"sandbox": {"enabled": true}, "permissions": {"allow": ["Bash"]}});
    for (tool, remedy) in [
        ("claude", "connect --allow claude"),
        ("codex", "connect codex"),
    ] {
        let rig = Rig::with("connect", settings.clone());
        let window = begin(
            &rig,
            tool,
            if tool == "claude" {
                "claude@api"
            } else {
                "codex@api"
            },
            "now",
        );
        window.say("RUN(tala ps --all 2>&1 | cat; tala send --to web x 2>&1 | cat)END");
        let said = rig.hear("cannot see the agents outside");
        assert!(
            said.contains("out of reach") && said.matches(remedy).count() >= 2,
            "{said}"
        );
    }
}

#[test]
fn a_claude_that_refuses_is_not_woken() {
    let rig = Rig::with("connect", json!({"crossSessionInbound": "refuse"}));
    let window = begin(&rig, "claude", "claude@api", "poll");
    assert!(
        rig.send("claude@api", "unwanted")
            .err
            .contains("`crossSessionInbound` is refuse")
    );
    window.say("anything new?");
    assert!(!rig.hear("anything new?").contains("unwanted"));
    assert_eq!(rig.row("claude@api")["unread"], 1);
}
