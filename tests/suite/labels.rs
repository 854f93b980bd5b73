//! Titles, reasons and panes in `tala ps --long`.

use serde_json::json;

use crate::fixture::tools::{now, now_millis};
use crate::fixture::*;

#[test]
fn only_long_shows_what_a_claude_says_of_itself_and_as_text() {
    let world = World::new();
    let here = world.project("here");
    let claude = here.stand_in("claude");
    let mut file = json!({
        "status": "waiting", "statusUpdatedAt": now_millis(), "waitingFor": "permission prompt",
        "name": "Fix the\nlogin \u{1b}[2J", "tmux": "main:@1.%1",
    });
    claude.write_claude_file(file.clone());
    let row = &here.json("ps --long")[0];
    assert_eq!(
        [&row["title"], &row["waiting_for"], &row["pane"]],
        [&file["name"], &file["waitingFor"], &file["tmux"]]
    );
    let table = here.tala("ps -l").clean();
    assert!(
        table.lines().count() == 2
            && table.ends_with("permission prompt  Fix the login \\x1b[2J\n"),
        "{table}"
    );
    for words in ["ps --json", "ps .", "discover --all --long --json"] {
        assert!(!here.tala(words).ok().out.contains("Fix the"), "{words}");
    }
    file["status"] = "idle".into();
    file["name"] = "x".repeat(5000).into();
    claude.write_claude_file(file.clone());
    let row = &here.json("ps --long")[0];
    assert_eq!(
        [&row["title"], &row["waiting_for"]],
        [&json!("x".repeat(200)), &json!(null)]
    );
    file["name"] = json!({"new": "shape"});
    claude.write_claude_file(file);
    let row = &here.json("ps --long")[0];
    assert_eq!(
        [&row["title"], &row["state"]],
        [&json!(null), &json!("idle")]
    );
}

#[test]
fn a_reason_is_never_the_command() {
    let world = World::new();
    let here = world.project("here");
    let command = json!({"command": "rm secret"});
    let cases = [
        (
            "codex",
            "PermissionRequest",
            json!({"tool_name": "Bash", "tool_input": command}),
            "PermissionRequest: Bash",
        ),
        ("opencode", "question.asked", json!({}), "question.asked"),
        (
            "gemini",
            "Notification",
            json!({
                "notification_type": "ToolPermission", "message": "rm secret",
                "details": {"title": "Confirm Shell Command", "command": "rm secret"},
            }),
            "Confirm Shell Command",
        ),
        (
            "qwen",
            "Notification",
            json!({"notification_type": "permission_prompt", "message": "rm secret"}),
            "permission_prompt",
        ),
    ];
    for (tool, event, input, reason) in cases {
        let mut agent = here.hooked(tool);
        agent.hook_with(event, input);
        assert_eq!(here.json("ps --long")[0]["waiting_for"], reason);
        assert!(
            !here
                .sh("cat .tala/state/agents/*.json")
                .ok()
                .out
                .contains("secret")
        );
    }
}

#[test]
fn codex_copilot_and_opencode_have_titles() {
    let world = World::new();
    let here = world.project("here");
    let title = || here.json("ps --long")[0]["title"].clone();
    let mut codex = here.hooked("codex");
    codex.hook("SessionStart");
    assert_eq!(title(), json!(null));
    let line = |id: &str, name: &str| format!("{}\n", json!({"id": id, "thread_name": name}));
    let index = [
        line(&codex.session, "old"),
        line(&codex.session, "new"),
        line("other", "no"),
    ];
    here.home()
        .write(".codex/session_index.jsonl", index.concat());
    assert_eq!(title(), "new");
    drop(codex);

    let mut opencode = here.hooked("opencode");
    opencode.hook("chat.message");
    opencode.hook_with("session.updated", json!({"info": {"title": "Tidy up"}}));
    opencode.hook("session.idle");
    assert_eq!(title(), "Tidy up");
    drop(opencode);

    let copilot = here.stand_in("copilot");
    let write = |name: &str, text: &str| here.home().write(&format!(".copilot/{name}"), text);
    write(
        "open-sessions-state.json",
        &json!({"s": {"working": true, "refreshedAt": now()}}).to_string(),
    );
    write(&format!("session-state/s/inuse.{}.lock", copilot.pid()), "");
    write(
        "session-state/s/workspace.yaml",
        "id: s\nbranch: name\nname: 'it''s: a bug'\n",
    );
    let asks =
        json!({"type": "permission.requested", "data": {"permissionRequest": {"kind": "shell"}}});
    write("session-state/s/events.jsonl", &format!("{asks}\n"));
    assert_eq!(title(), "it's: a bug");
    assert_eq!(
        here.json("ps --long")[0]["waiting_for"],
        "permission.requested: shell"
    );
}

#[test]
fn a_pane_is_the_one_that_tmux_has_for_its_terminal() {
    let world = World::new();
    let here = world.project("here");
    let words = here.stand_in_words("aider");
    let terminal = here.stand_in_by(&format!("exec script -qc 'exec {words}' /dev/null"));
    let row = &here.json("ps --long")[0];
    let tty = row["tty"].as_str().unwrap();
    assert!(
        tty.starts_with("/dev/pts/") && row["pane"].is_null(),
        "{row}"
    );
    let pane = |script: &str| {
        here.home().script("path/tmux", script);
        here.json("ps --long")[0]["pane"].clone()
    };
    assert_eq!(pane(&format!("echo /dev/other %1; echo {tty} %7")), "%7");
    assert_eq!(pane("sleep 600"), json!(null));

    drop(terminal);
    let mut claude = world.project("other").hooked("claude");
    let hook = claude.command("SessionStart", json!({}));
    claude
        .stand_in
        .sh(&format!("export TMUX_PANE=%1; {hook}"))
        .ok();
    for (listed, pane) in [("%2", json!("%1")), ("%1", json!(null))] {
        here.home()
            .script("path/tmux", &format!("echo /dev/other {listed}"));
        assert_eq!(here.json("ps --long ../other")[0]["pane"], pane);
    }
}

#[test]
fn a_reason_ends_with_its_wait() {
    let world = World::new();
    let here = world.project("here");
    let mut claude = here.working_claude();
    claude.hook("PermissionRequest");
    claude.hook("PostToolUse");
    claude.stand_in.write_claude_state("waiting", now_millis());
    assert_eq!(here.json("ps --long")[0]["waiting_for"], json!(null));
}
