//! What `ps --long` shows of each real tool, and the notice of a shared file.

use serde_json::{Value, json};

use crate::begin;
use crate::rig::Rig;

/// Starts `command`, which must ask before it edits a file. `prompt` is on its screen then, and
/// `key` lets it go on.
fn story(command: &str, reach: &str, title: Value, reason: &str, [prompt, key]: [&str; 2]) {
    let rig = Rig::with("connect", json!({}));
    let fix = rig.world.worktree(&rig.api, "../fix", "fix");
    let other = rig.open("other", &fix, "claude --allowedTools Write");
    other.say(&format!("EDIT({}/shared.txt)END", fix.path.display()));
    rig.until("the other has edited", || {
        rig.row("claude@api:fix")["files"] == json!(["shared.txt"])
    });

    let tool = command.split(' ').find(|word| !word.contains('=')).unwrap();
    let address = format!("{tool}@api");
    let window = begin(&rig, command, &address, reach);
    window.say(&format!("EDIT({}/shared.txt)END", rig.api.path.display()));
    rig.until("it waits", || rig.row(&address)["state"] == "waiting");
    let row = rig.row(&address);
    assert_eq!(
        [&row["title"], &row["waiting_for"]],
        [&title, &json!(reason)]
    );
    assert_eq!(row["pane"], window.describe("#{pane_id}"));
    assert_eq!(row["tty"], window.describe("#{pane_tty}"));
    assert_eq!(row["files"], json!([]));

    window.answer(prompt, key);
    let told = rig.hear("claude@api:fix has also edited 1 file");
    assert!(told.contains("another checkout") && told.contains("| shared.txt"));
    rig.tala(&format!("ps --until idle --timeout 60 {address}"))
        .ok();
    let row = rig.row(&address);
    assert_eq!(
        row["overlaps"],
        json!([{"address": "claude@api:fix", "files": ["shared.txt"]}])
    );
    assert_eq!(row["waiting_for"], json!(null));
    other.say("go on");
    rig.hear(&format!("{address} has also edited 1 file"));
}

#[test]
fn claude_is_shown_at_length() {
    story(
        "claude --name login-bug",
        "now",
        json!("login-bug"),
        "permission prompt",
        ["1. Yes", "Enter"],
    );
}

#[test]
fn codex_is_shown_at_length() {
    // It offers `apply_patch` only to a model that it knows.
    let command = "codex -m gpt-5.5 -s read-only -a on-request";
    story(
        command,
        "now",
        json!("hello from codex."),
        "PermissionRequest: apply_patch",
        ["1. Yes", "Enter"],
    );
}

#[test]
fn copilot_is_shown_at_length() {
    story(
        "copilot",
        "turn",
        json!("hello from copilot."),
        "permission.requested: write",
        ["1. Yes", "Enter"],
    );
}

#[test]
fn opencode_is_shown_at_length() {
    let command = r#"OPENCODE_PERMISSION='{"edit":"ask"}' opencode"#;
    story(
        command,
        "now",
        json!("done"),
        "permission.asked: edit",
        ["Allow once", "Enter"],
    );
}

#[test]
fn gemini_is_shown_at_length() {
    story(
        "gemini",
        "turn",
        json!(null),
        "Confirm Write: shared.txt",
        ["Allow once", "Enter"],
    );
}

#[test]
fn qwen_is_shown_at_length() {
    story(
        "qwen --approval-mode default",
        "now",
        json!(null),
        "Permission needed",
        ["allow once", "Enter"],
    );
}

/// Pi asks nothing by itself, so an extension does.
#[test]
fn pi_is_shown_at_length() {
    let gate = r#"export default (pi) => pi.on("tool_call", async (_, it) => void (await it.ui.confirm("Go?", "It writes.")))"#;
    std::fs::write("/tmp/gate.js", gate).unwrap();
    story(
        "pi --name login-bug -e /tmp/gate.js",
        "now",
        json!("login-bug"),
        "ui_prompt_start",
        ["It writes.", "Enter"],
    );
}

#[test]
fn a_task_is_done_when_its_agent_is_idle_again() {
    let rig = Rig::new();
    for (command, address) in [
        ("claude", "claude@api"),
        ("codex", "codex@api"),
        ("opencode", "opencode@api"),
        ("qwen", "qwen@api"),
        ("pi", "pi@api"),
    ] {
        let _window = begin(
            &rig,
            &command.replace("qwen", "qwen --yolo"),
            address,
            "now",
        );
        for round in 0..3 {
            let done = format!("{command}-{round}");
            rig.send(address, &format!("RUN(sleep 1; touch {done})END"));
            rig.tala(&format!("ps --until idle --timeout 60 {address}"))
                .ok();
            assert!(rig.api.path.join(&done).exists(), "{done}");
        }
    }
}
