//! How each tool shows that a turn has ended, and with which words.

use serde_json::{Value, json};

use crate::fixture::tools::now_millis;
use crate::fixture::*;
use crate::stalls::standing;
#[cfg(target_os = "linux")]
use crate::stalls::standing_in;
use crate::waking::{codex_with_a_queue, go_idle};

#[test]
fn an_error_that_a_hook_reports_is_a_stall_and_the_agent_is_waiting() {
    let failed = |error| json!({"error": error, "last_assistant_message": "API Error: 400 nope"});
    let no_text = json!({"prompt_response": "[no response text]"});
    for (tool, prompt, end, input, reason) in [
        (
            "claude",
            "UserPromptSubmit",
            "StopFailure",
            failed("rate_limit"),
            "rate limit",
        ),
        (
            "claude",
            "UserPromptSubmit",
            "StopFailure",
            failed("unknown"),
            "API Error: 400 nope",
        ),
        (
            "qwen",
            "UserPromptSubmit",
            "StopFailure",
            failed("invalid_request"),
            "invalid request",
        ),
        ("gemini", "BeforeAgent", "AfterAgent", no_text, "an error"),
        (
            "opencode",
            "chat.message",
            "session.idle",
            json!({"error": "it broke"}),
            "it broke",
        ),
    ] {
        let world = World::new();
        let (api, web) = (world.project("api"), world.project("web"));
        let (mut lead, mut worker) = (web.working_claude(), api.hooked(tool));
        let submitted = json!({"submitted_prompt": "hello"});
        worker.hook_with(prompt, submitted.clone());
        lead.stand_in
            .sh(&format!("tala send --ask --to {tool}@api task"))
            .ok();
        assert!(worker.told(prompt, submitted.clone()).contains("| task"));
        for _ in 0..2 {
            assert_eq!(worker.hook_with(end, input.clone()), Value::Null);
        }
        assert_eq!(standing(&web), json!(["stalled", reason, null]));
        let row = world.row_of(&worker.stand_in);
        assert_eq!(
            json!([row["state"], row["waiting_for"], row["owes"]]),
            json!(["waiting", reason, 1])
        );
        api.tala("ps --until idle --timeout 0")
            .fails(3, "is waiting");
        assert!(lead.hook("PostToolUse").contains(&format!("| {reason}\n")));
        assert_eq!(lead.hook("PostToolUse"), "");

        worker.hook_with(prompt, submitted);
        assert_eq!(standing(&web), json!(["read", null, null]));
        worker.hook_with(end, input);
        assert!(lead.hook("PostToolUse").contains("has stalled"), "{tool}");
    }
}

fn time_in(millis: u64) -> String {
    let time = std::time::UNIX_EPOCH + std::time::Duration::from_millis(now_millis() + millis);
    humantime::format_rfc3339_millis(time).to_string()
}

#[test]
fn an_error_that_only_a_file_shows_wakes_the_asker() {
    for tool in ["codex", "copilot"] {
        let world = World::new();
        let (api, web) = (world.project("api"), world.project("web"));
        let mut lead = web.working_claude();
        let (mut worker, prompt) = match tool {
            "codex" => (codex_with_a_queue(&api), "UserPromptSubmit"),
            _ => (api.hooked(tool), "userPromptSubmitted"),
        };
        let (path, mut end) = match tool {
            "codex" => (
                "rollout.jsonl".into(),
                json!({"type": "event_msg", "payload": {"type": "task_complete", "error": {"message": "quota"}}}),
            ),
            _ => (
                format!(".copilot/session-state/{}/events.jsonl", worker.session),
                json!({"type": "session.error", "data": {"message": "quota"}}),
            ),
        };
        lead.stand_in.sh("tala send --ask --to api task").ok();
        worker.hook_with(prompt, json!({"transcript_path": world.home.join(&path)}));
        go_idle(&world, &mut lead, "Stop");
        end["timestamp"] = time_in(1).into();
        api.home().write(&path, format!("{end}\n"));
        lead.stand_in.finish().fails(2, "| quota\n");
        assert_eq!(world.row_of(&worker.stand_in)["waiting_for"], "quota");
    }
}

#[test]
fn a_tool_that_cannot_be_woken_has_last_words_from_where_a_question_kept_it_going() {
    let world = World::new();
    let (api, web) = (world.project("api"), world.project("web"));
    let mut gemini = api.hooked("gemini");
    gemini.hook("BeforeAgent");
    web.tala("send --ask --to gemini@api task").ok();
    let (mut response, transcript) = (String::new(), world.home.join("chat.jsonl"));
    let mut end_turn = |kind: &str, words: &str| {
        api.home().write(
            "chat.jsonl",
            json!({"type": kind, "content": words}).to_string(),
        );
        let is_prolonged = !response.is_empty();
        response += words;
        let input = json!({"prompt_response": response, "transcript_path": transcript, "stop_hook_active": is_prolonged});
        gemini.hook_with("AfterAgent", input);
    };
    for words in ["private", "first", "last"] {
        end_turn("gemini", words);
    }
    assert_eq!(
        standing(&web),
        json!(["stalled", "ignored the reminder", "last"])
    );
    assert_eq!(api.sh("grep -rl private .tala/state/").out, "");
    end_turn("error", "[API Error: 429]");
    assert_eq!(standing(&web)[1], "[API Error: 429]");
}

#[test]
#[cfg(target_os = "linux")]
#[cfg_attr(target_env = "musl", ignore = "a static program preloads nothing")]
fn copilot_has_its_last_words_and_an_early_escape_in_its_files() {
    let world = World::new();
    let (api, web) = (world.project("api"), world.project("web"));
    let mut copilot = api.hooked("copilot");
    let events = format!(".copilot/session-state/{}/events.jsonl", copilot.session);
    let log = |kind: &str, words: &str| {
        let at = time_in(1);
        let event = json!({"type": kind, "timestamp": at, "data": {"content": words}});
        api.home().write(&events, format!("{event}\n"));
    };
    copilot.hook("userPromptSubmitted");
    web.tala("send --ask --to copilot@api task").ok();
    let stop = json!({"transcriptPath": world.home.join(&events), "timestamp": now_millis()});
    log("assistant.message", "private");
    let notice = copilot.hook_with("agentStop", stop.clone());
    let handed = copilot.told("userPromptSubmitted", json!({"prompt": notice["reason"]}));
    assert!(handed.contains("| task"), "{handed}");
    log("assistant.message", "first");
    let reminder = copilot.hook_with("agentStop", stop.clone());
    copilot.hook_with("userPromptSubmitted", json!({"prompt": reminder["reason"]}));
    log("assistant.message", "last");
    assert_eq!(copilot.hook_with("agentStop", stop), Value::Null);
    assert_eq!(
        standing(&web),
        json!(["stalled", "ignored the reminder", "last"])
    );

    copilot.hook("userPromptSubmitted");
    log("session.usage_checkpoint", "");
    let later = standing_in(&web, "61");
    assert_eq!(later, json!(["stalled", "interrupted by its user", null]));
}

#[test]
fn a_message_is_named_again_if_its_prompt_got_no_answer() {
    let world = World::new();
    let (api, web) = (world.project("api"), world.project("web"));
    let mut copilot = api.hooked("copilot");
    copilot.hook("sessionStart");
    let sent = web.json("send --to copilot@api hello");
    let reference = sent["ref"].as_str().unwrap();
    assert!(copilot.hook("userPromptSubmitted").contains("| hello"));
    for _ in 0..2 {
        let again = copilot.hook("userPromptSubmitted");
        assert!(again.contains(&format!("answer: {reference}.")), "{again}");
    }
    assert_eq!(copilot.hook("postToolUse"), "");
    assert_eq!(copilot.hook("userPromptSubmitted"), "");
}
