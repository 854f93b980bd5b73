//! However a turn or a call ends, a message arrives, or its sender and the log are told.

use serde_json::{Value, json};

use crate::fixture::tools::now_millis;
use crate::fixture::*;
use crate::hooks::started_claude;
use crate::waking::{codex_with_a_queue, go_idle, wait_for_reach};

const LOG: &str = ".tala/state/log";

#[test]
fn a_wake_that_never_arrives_loses_nothing() {
    let world = World::new();
    let api = world.project("api");
    let mut claude = started_claude(&api, "claude");
    go_idle(&world, &mut claude, "Stop");
    api.tala("send --to claude@. hello").clean();
    claude.stand_in.finish().fails(2, "| hello");

    let waiter = claude.command("Stop --wake", json!({}));
    claude.stand_in.sh(&waiter).fails(2, "| hello");
    // Its user's prompt may only have overtaken it.
    assert_eq!(claude.hook("UserPromptSubmit"), "");
    claude.hook("Stop");
    let again = claude.stand_in.sh(&waiter).fails(2, "| hello");
    assert!(again.err.contains("It may be a repeat"));
    claude.told("UserPromptSubmit", json!({"prompt": again.err}));
    assert_eq!(world.row_of(&claude.stand_in)["unread"], 0);
}

#[test]
fn a_wake_has_arrived_only_with_a_prompt_that_has_its_message() {
    for event in ["PostToolUse", "Stop", "UserPromptSubmit"] {
        let world = World::new();
        let api = world.project("api");
        let mut claude = started_claude(&api, "claude");
        go_idle(&world, &mut claude, "Stop");
        api.tala("send --to claude@. hello").clean();
        // The tool drops this text if the waiter is killed before it exits.
        claude.stand_in.finish().fails(2, "| hello");

        let earlier_wake = json!({"prompt": "[tala] Message #9 from web."});
        assert!(claude.told(event, earlier_wake).contains("| hello"));
    }
}

#[test]
fn a_woken_turn_has_a_waiter_from_its_prompt_on() {
    let world = World::new();
    let api = world.project("api");
    let mut claude = started_claude(&api, "claude");
    go_idle(&world, &mut claude, "Stop");
    api.tala("send --to claude@. first").clean();
    let prompt = json!({"prompt": claude.stand_in.finish().fails(2, "| first").err});

    api.write(
        "waiter",
        claude.command("UserPromptSubmit --wake", prompt.clone()),
    );
    api.write("hook", claude.command("UserPromptSubmit", prompt));
    claude.stand_in.start("sh waiter & sh hook; wait $!");
    until("it works", || {
        world.row_of(&claude.stand_in)["state"] == "working"
    });
    claude.stand_in.write_claude_state("idle", now_millis() + 1);
    wait_for_reach(&world, &claude, "now");
    api.tala("send --to claude@. second").clean();
    let wake = claude.stand_in.finish().fails(2, "| second");
    assert!(!wake.err.contains("first"));
}

#[test]
fn the_sender_is_warned_by_the_state_that_ps_shows() {
    let world = World::new();
    let api = world.project("api");
    let mut claude = started_claude(&api, "claude");
    claude.hook("UserPromptSubmit");
    api.tala("send --to claude@. hello").clean();
    for (status, warning) in [
        ("waiting", "waits for its user"),
        ("idle", "cannot be woken"),
    ] {
        claude.stand_in.write_claude_state(status, now_millis());
        assert_eq!(world.row_of(&claude.stand_in)["reach"], "turn");
        api.tala("send --to claude@. hello").warns(warning);
    }
}

#[test]
fn a_failed_turn_is_over_and_an_escaped_call_takes_no_message() {
    let world = World::new();
    let api = world.project("api");
    let cancelled = json!({"tool_response": {"llmContent": "Command was cancelled by user before it could complete."}});
    let ends = [
        ("claude", "UserPromptSubmit", "StopFailure", json!({})),
        (
            "claude",
            "UserPromptSubmit",
            "PostToolUseFailure",
            json!({"is_interrupt": true}),
        ),
        ("gemini", "BeforeAgent", "AfterTool", cancelled),
    ];
    for (tool, prompt, end, more) in ends {
        let mut agent = api.hooked(tool);
        agent.hook(prompt);
        api.tala(&format!("send --to {tool}@. hello")).clean();
        assert_eq!(agent.hook_with(end, more), Value::Null);
        let state = if end == "StopFailure" {
            "waiting"
        } else {
            "idle"
        };
        assert_eq!(world.row_of(&agent.stand_in)["state"], state);
        assert!(agent.hook(prompt).contains("| hello"));
    }
}

#[test]
fn an_escape_in_gemini_is_read_from_its_transcript() {
    let world = World::new();
    let api = world.project("api");
    let mut gemini = api.hooked("gemini");
    gemini.hook_with(
        "BeforeAgent",
        json!({"transcript_path": api.path.join("chat.jsonl")}),
    );
    let prompt = "{\"type\":\"user\",\"content\":[{\"text\":\"Request cancelled.\"}]}\n";
    api.write("chat.jsonl", prompt);
    api.tala("send --to gemini@. hello").clean();
    let end = "{\"type\":\"info\",\"content\":\"Request cancelled.\"}\n{\"$set\":{}}\n";
    api.write("chat.jsonl", [prompt, end].concat());
    assert_eq!(world.row_of(&gemini.stand_in)["state"], "idle");
    api.tala("send --to gemini@. hello")
        .warns("at its next turn");
}

#[test]
fn codex_is_left_alone_from_an_escape_until_its_next_prompt() {
    let world = World::new();
    let api = world.project("api");
    let mut codex = codex_with_a_queue(&api);
    codex.hook("UserPromptSubmit");
    wait_for_reach(&world, &codex, "now");
    codex.hook("Interrupt");
    let row = world.row_of(&codex.stand_in);
    assert_eq!([&row["state"], &row["reach"]], ["idle", "turn"]);
    api.tala("send --to codex@. hello")
        .warns("interrupted by its user");
    assert!(codex.hook("UserPromptSubmit").contains("| hello"));
    assert_eq!(world.row_of(&codex.stand_in)["reach"], "now");
    assert!(!api.path.join("queued").exists());

    // Where no hook has reported the Escape, the notice is queued and never arrives.
    codex.hook("Stop");
    api.tala("send --to codex@. again").clean();
    wait_for_reach(&world, &codex, "turn");
    api.tala("send --to codex@. more").warns("cannot be woken");
}

#[test]
fn copilot_is_prolonged_with_the_notice_alone_and_shows_a_line_of_progress() {
    let world = World::new();
    let api = world.project("api");
    let mut copilot = api.hooked("copilot");
    copilot.hook("userPromptSubmitted");
    api.tala("send --to copilot@. secret").clean();
    let notice = copilot.hook("agentStop");
    assert!(notice.starts_with("[tala] Another agent") && !notice.contains("secret"));
    let prompt = copilot.command("userPromptSubmitted", json!({"prompt": notice}));
    let prompt = format!("export COPILOT_CLI_BINARY_VERSION=1.0.102; {prompt}");
    let lines = copilot.stand_in.sh(&prompt).json_lines();
    assert_eq!(
        lines[0],
        json!({"type": "progress", "message": format!("tala: message {} from api: secret", api.reference(1))})
    );
    assert!(
        lines[1]["additionalContext"]
            .to_string()
            .contains("| secret")
    );
    // A turn is prolonged only once.
    api.tala("send --to copilot@. more")
        .warns("at its next turn");
}

#[test]
fn the_user_is_shown_one_short_and_harmless_line() {
    let world = World::new();
    let api = world.project("api");
    let mut claude = started_claude(&api, "claude");
    let text = format!("drop\n\u{1b}[2J the table {}", "é".repeat(500));
    api.command("send --to claude@.").arg(text).run().ok();
    let output = claude.hook_with("PostToolUse", json!({}));
    let line = output["systemMessage"].as_str().unwrap();
    let start = format!("tala: message {} from api: drop ", api.reference(1));
    assert!(line.starts_with(&start) && line.ends_with("é..."));
    assert!(!line.contains(char::is_control) && line.chars().count() < start.len() + 200);
}

#[test]
fn the_sender_hears_of_an_agent_that_is_not_connected() {
    let world = World::new();
    let api = world.project("api");
    let web = world.project("web");
    let mut dba = api.stand_in("claude --agent dba");
    assert_eq!(world.row_of(&dba)["reach"], "poll");
    for address in ["api", "dba@api"] {
        web.tala(&format!("send --to {address} hello"))
            .warns("dba@api: not connected, so it gets the message when it runs `tala wait`");
    }
    dba.sh("tala send question").clean();
    api.tala("send --reply-to 3 answer").clean();
}

#[test]
fn a_program_that_borrows_the_hooks_of_claude_gets_nothing() {
    let world = World::new();
    let api = world.project("api");
    api.tala("send --to claude@. hello").ok();
    let mut borrower = api.hooked_by("claude", api.stand_in("grok"));
    for words in ["SessionStart", "UserPromptSubmit", "Stop", "Stop --wake"] {
        assert_eq!(borrower.hook(words), "");
    }
    assert_eq!(api.agent_records().len(), 0);

    let mut claude = started_claude(&api, "claude");
    let own = std::mem::replace(&mut claude.session, "a borrower in its shell".into());
    let prompt = claude.command("UserPromptSubmit", json!({}));
    let inherited = format!("export CLAUDE_CODE_SESSION_ID={own}; {prompt}");
    assert_eq!(claude.stand_in.sh(&inherited).clean(), "");
    claude.session = own;
    assert!(claude.hook("UserPromptSubmit").contains("| hello"));
}

#[test]
fn a_server_of_opencode_has_no_agent_before_it_has_a_session() {
    let world = World::new();
    let api = world.project("api");
    let mut server = api.hooked("opencode serve");
    server.session.clear();
    assert_eq!(server.hook("init"), "");
    server.session = "first".into();
    assert!(
        server
            .hook("chat.message")
            .contains("You are opencode@api,")
    );
}

#[test]
fn a_subagent_may_not_wait_for_the_messages_of_its_parent() {
    let world = World::new();
    let api = world.project("api");
    let mut claude = started_claude(&api, "claude");
    for (agent, command, decision) in [
        (json!("a1"), "tala wait --timeout 0", json!("deny")),
        (
            json!("a1"),
            "cd x && tala wait|cat; tala send --ask x",
            json!("deny"),
        ),
        (json!("a1"), &format!("{TALA} wait"), json!("deny")),
        (json!("a1"), "tala wait --as helper", Value::Null),
        (json!("a1"), "tala send --wait hello", Value::Null),
        (Value::Null, "tala wait", Value::Null),
    ] {
        let call =
            json!({"agent_id": agent, "tool_name": "Bash", "tool_input": {"command": command}});
        let output = claude.hook_with("PreToolUse", call);
        assert_eq!(output["hookSpecificOutput"]["permissionDecision"], decision);
    }
}

#[test]
fn a_claude_with_a_folder_of_its_own_shows_its_state() {
    let world = World::new();
    let api = world.project("api");
    let script = format!(
        "CLAUDE_CONFIG_DIR=~/other exec {}",
        api.stand_in_words("claude")
    );
    let mut claude = api.hooked_by("claude", api.stand_in_by(&script));
    claude.hook("UserPromptSubmit");
    claude.stand_in.write_claude_state("waiting", now_millis());
    api.sh("mv ~/.claude ~/other").ok();
    assert_eq!(world.row_of(&claude.stand_in)["state"], "waiting");
}

#[test]
fn a_message_comes_once_where_nothing_can_be_written() {
    let world = World::new();
    let api = world.project("api");
    let mut claude = started_claude(&api, "claude");
    api.command("send --to claude@.")
        .arg("hello ".repeat(500))
        .run()
        .ok();
    api.tala("stop").ok();
    // The journal is already longer than the daemon may make a file, and a hook may write none.
    api.sh("ulimit -f 2; tala start").ok();
    let step = claude.command("PostToolUse", json!({}));
    api.write("step", step);
    let mut step = || {
        claude
            .stand_in
            .sh("trap '' XFSZ; (ulimit -f 0; sh step) | cat")
            .clean()
    };
    assert!(step().contains("| hello"));
    assert_eq!([step(), step()], ["", ""]);
}

#[test]
fn a_hook_starts_the_daemon_sooner_than_replay_a_long_journal() {
    let world = World::new();
    let api = world.project("api");
    let mut claude = started_claude(&api, "claude");
    api.command("send --to other@.")
        .feed("x".repeat(500_000))
        .ok();
    api.kill();
    assert_eq!(claude.hook("PostToolUse"), "");
    until("the daemon runs", || api.is_running());
}

#[test]
fn failures_and_skipped_deliveries_are_logged_and_the_check_names_the_latest() {
    let world = World::new();
    let api = world.project("api");
    api.configure(json!({"wake_limit": 1}));
    api.tala("connect claude").ok();
    let mut claude = started_claude(&api, "claude");
    let check = || {
        world
            .folder("elsewhere")
            .tala("connect --check claude")
            .clean()
    };
    assert!(!check().contains("problem"));

    claude.stand_in.sh("echo '{' | tala hook claude Stop").ok();
    assert!(check().contains("hook claude Stop: hook: standard input: EOF"));

    api.tala("send --to claude@. first").ok();
    signal(api.pid(), "STOP");
    claude.hook("PostToolUse");
    signal(api.pid(), "CONT");
    assert!(
        api.read(LOG)
            .contains("hook claude PostToolUse: out of time")
    );

    assert!(claude.hook("Stop").contains("| first"));
    api.tala("send --to claude@. second").ok();
    assert_eq!(claude.hook("PostToolUse"), "");
    assert!(
        check().contains("claude: a message was not handed over: it has reached its wake_limit")
    );
}
