//! An agent is waiting whenever its window asks for permission, whoever in it has asked.

use serde_json::{Value, json};

use crate::fixture::hooks::Hooked;
use crate::fixture::tools::now;
use crate::fixture::*;

fn standing(world: &World, agent: &Hooked) -> Value {
    let rows = world.folder("api").json("ps --long");
    assert_eq!(rows[0]["pid"], agent.stand_in.pid());
    json!([rows[0]["state"], rows[0]["waiting_for"]])
}

#[test]
fn a_subagents_dialog_lasts_until_that_subagent_goes_on() {
    let qwen_asks = json!({"notification_type": "permission_prompt", "title": "Permission needed"});
    for (tool, [prompt, step, stop, asks], mut request, reason) in [
        (
            "codex",
            [
                "UserPromptSubmit",
                "PostToolUse",
                "Stop",
                "PermissionRequest",
            ],
            json!({"tool_name": "Bash"}),
            "PermissionRequest: Bash",
        ),
        (
            "qwen",
            ["SessionStart", "PostToolUse", "Stop", "Notification"],
            qwen_asks,
            "Permission needed",
        ),
        (
            "opencode",
            [
                "chat.message",
                "tool.execute.after",
                "session.idle",
                "permission.asked",
            ],
            json!({"tool_name": "edit"}),
            "permission.asked: edit",
        ),
    ] {
        let world = World::new();
        let mut agent = world.project("api").hooked(tool);
        agent.hook(prompt);
        request["agent_id"] = "asker".into();
        agent.hook_with(asks, request);
        let waiting = json!(["waiting", reason]);
        assert_eq!(standing(&world, &agent), waiting, "{tool}");
        agent.hook_with(step, json!({"agent_id": "another"}));
        agent.hook(step);
        agent.hook(stop);
        assert_eq!(standing(&world, &agent), waiting, "{tool}");
        agent.hook_with(step, json!({"agent_id": "asker"}));
        assert_eq!(standing(&world, &agent), json!(["idle", null]), "{tool}");
    }
}

#[test]
fn only_its_transcript_shows_that_a_subagent_of_codex_was_refused() {
    let world = World::new();
    let api = world.project("api");
    let mut codex = api.hooked("codex");
    codex.hook("UserPromptSubmit");
    let transcript = world.home.join("rollout");
    codex.hook_with(
        "PermissionRequest",
        json!({"agent_id": "a", "transcript_path": transcript}),
    );
    until("it works again", || {
        let end =
            json!({"timestamp": now(), "type": "event_msg", "payload": {"type": "turn_aborted"}});
        api.home().write("rollout", format!("{end}\n"));
        standing(&world, &codex) == json!(["working", null])
    });
}

#[test]
fn a_request_of_copilot_is_open_until_its_own_answer() {
    let world = World::new();
    let api = world.project("api");
    let (copilot, home) = (api.hooked("copilot"), api.home());
    let open = json!({"s": {"working": true, "refreshedAt": now()}});
    home.write(".copilot/open-sessions-state.json", open.to_string());
    home.write(
        &format!(
            ".copilot/session-state/s/inuse.{}.lock",
            copilot.stand_in.pid()
        ),
        "",
    );
    let mut events = String::new();
    for (kind, request, state) in [
        ("permission.requested", "a", "waiting"),
        ("assistant.message", "", "waiting"),
        ("permission.requested", "b", "waiting"),
        ("permission.completed", "a", "waiting"),
        ("tool.execution_complete", "", "waiting"),
        ("permission.completed", "b", "working"),
    ] {
        let event = json!({"type": kind, "agentId": "sub", "timestamp": now(), "data": {"requestId": request}});
        events += &format!("{event}\n");
        home.write(".copilot/session-state/s/events.jsonl", &events);
        assert_eq!(standing(&world, &copilot)[0], state, "{events}");
    }
}
