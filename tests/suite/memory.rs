//! What an agent is told of the time before its turn, and the runs that have no such time.

use serde_json::{Value, json};

use crate::fixture::*;
use crate::kinds::asked_pair;
use crate::questions::{backdate, statuses};
use crate::waking::go_idle;

#[test]
fn after_a_compaction_or_a_resume_it_is_told_what_it_owes_and_awaits() {
    for source in ["compact", "resume"] {
        let world = World::new();
        let (mut lead, mut worker, question) = asked_pair(&world);
        let owes = worker.told("SessionStart", json!({"source": source}));
        assert!(
            owes.contains(&format!(
                "You owe claude@web an answer to question {question}."
            )),
            "{owes}"
        );
        assert!(
            owes.contains("\n| task\n")
                && owes.contains(&format!("--reply-to {question} 'RESULT'"))
        );
        let awaits = lead.told("SessionStart", json!({"source": source}));
        assert!(awaits.contains(&format!(
            "await an answer from claude@api to question {question}, which is read"
        )));
    }
}

#[test]
fn after_a_clear_it_is_told_in_a_line_of_each_answer() {
    let world = World::new();
    let (mut lead, mut worker, question) = asked_pair(&world);
    lead.session = "cleared".into();
    assert!(
        !lead
            .told("SessionStart", json!({"source": "clear"}))
            .contains(&question)
    );
    go_idle(&world, &mut lead, "Stop");
    worker
        .stand_in
        .sh(&format!("tala send --reply-to {question} result"))
        .ok();
    let line = lead
        .stand_in
        .finish()
        .fails(2, "before the clear, answer 2-")
        .err;
    assert!(
        line.lines().count() == 1 && !line.contains("result"),
        "{line}"
    );
    assert_eq!(lead.told("UserPromptSubmit", json!({"prompt": line})), "");
    assert_eq!(lead.hook("PostToolUse"), "");
    let (_, command) = line.split_once("To see it: ").unwrap();
    let shown = lead
        .stand_in
        .sh(&format!("CLAUDE_CODE_CHILD_SESSION=1 {command}"));
    assert!(shown.clean().ends_with("\n| result\n"));
    assert_eq!(world.folder("web").json("questions"), json!([]));
}

#[test]
fn the_question_of_an_agent_that_clears_has_ended() {
    let world = World::new();
    let (mut lead, mut worker, _) = asked_pair(&world);
    assert_eq!(lead.hook("PostToolUse"), "");
    worker.session = "cleared".into();
    worker.hook_with("SessionStart", json!({"source": "clear"}));
    assert!(
        lead.hook("PostToolUse")
            .contains("claude@api has cleared its conversation")
    );
}

#[test]
fn an_old_message_shows_its_age_and_a_stale_one_is_only_counted() {
    let world = World::new();
    let api = world.project("api");
    for (words, age) in [("--ask stale", 86_400_000), ("old", 720_000), ("new", 0)] {
        api.tala(&format!("send --to claude@. {words}")).ok();
        api.tala("stop").ok();
        backdate(&api, age);
    }
    let mut claude = api.hooked("claude");
    let told = claude.hook("UserPromptSubmit");
    assert!(
        told.contains("You have 1 unread message from more than a day before"),
        "{told}"
    );
    assert!(
        told.contains("from api, sent 12m ago. It") && told.contains("from api. It"),
        "{told}"
    );
    assert!(!told.contains("stale") && claude.hook("Stop").is_empty());
    let (_, rest) = told.split_once("To read them: ").unwrap();
    assert!(
        claude
            .stand_in
            .sh(rest.lines().next().unwrap())
            .clean()
            .contains("\nstale\n")
    );
}

#[test]
fn a_one_shot_run_takes_no_name_and_no_task_and_is_never_prolonged() {
    for (line, variables, prompt, stop) in [
        ("claude -p hello", "", "UserPromptSubmit", "Stop"),
        (
            "claude",
            "CLAUDE_CODE_SESSION_ATTENDED=0",
            "UserPromptSubmit",
            "Stop",
        ),
        ("codex exec hello", "", "UserPromptSubmit", "Stop"),
        ("gemini -p hello", "", "BeforeAgent", "AfterAgent"),
        ("copilot -p hello", "", "userPromptSubmitted", "agentStop"),
        ("qwen hello", "", "UserPromptSubmit", "Stop"),
        ("opencode run hello", "", "chat.message", "session.idle"),
    ] {
        let world = World::new();
        let (api, web) = (world.project("api"), world.project("web"));
        let tool = line.split(' ').next().unwrap();
        web.tala(&format!("send --ask --to {tool}@api by-name"))
            .ok();
        web.tala("send --ask --to api for-all").ok();
        api.tala("send --ask --to gone@web persons").ok();
        let script = format!("{variables} exec {}", api.stand_in_words(line));
        let mut run = api.hooked_by(tool, api.stand_in_by(&script));
        assert_eq!(
            run.hook_with(prompt, json!({"submitted_prompt": "x"})),
            Value::Null,
            "{line}"
        );
        let row = world.row_of(&run.stand_in);
        assert_eq!(
            json!([row["agent"], row["tool"], row["unread"], row["reach"]]),
            json!([null, tool, 0, null])
        );
        web.tala("send --to api:* hello")
            .fails(2, "no such agent runs");
        run.stand_in
            .sh("tala wait --timeout 0")
            .fails(3, "no message");

        for answer in ["first", "second"] {
            let asked = run
                .stand_in
                .sh("tala send --json --ask --to dba@web own")
                .json();
            web.tala(&format!(
                "send --as dba --reply-to {} {answer}",
                asked["ref"].as_str().unwrap()
            ))
            .ok();
            if answer == "first" {
                assert!(run.hook(prompt).contains("| first"), "{line}");
            }
        }
        assert_eq!(run.hook_with(stop, json!({})), Value::Null, "{line}");
        assert_eq!(
            each(
                &run.stand_in.sh("tala wait --replies --json").json(),
                "reply/content"
            ),
            json!(["second"])
        );
        assert_eq!(
            statuses(&web).as_array().unwrap()[..2],
            ["unread", "unread"]
        );
        assert!(
            api.hooked(tool).hook(prompt).contains("| by-name"),
            "{line}"
        );
    }
}

#[test]
fn a_run_that_is_named_or_lives_on_is_an_agent() {
    for (before, line, name) in [
        ("exec tala run dba --", "claude -p hello", "dba"),
        ("exec", "claude --agent dba -p hello", "dba"),
        ("exec", "claude -p --input-format stream-json", "claude"),
        (
            "CLAUDE_CODE_SESSION_ATTENDED=0 CLAUDE_JOB_DIR=/x exec",
            "claude",
            "claude",
        ),
        (
            "QWEN_CODE_MESSAGING_SOCKET=/x exec",
            "qwen --new-flag value",
            "qwen",
        ),
    ] {
        let world = World::new();
        let api = world.project("api");
        let script = format!("{before} {}", api.stand_in_words(line));
        let mut run = api.hooked_by(line.split(' ').next().unwrap(), api.stand_in_by(&script));
        assert!(
            run.hook("SessionStart")
                .contains(&format!("You are {name}@api,")),
            "{line}"
        );
    }
}

#[test]
fn a_tool_whose_input_has_ended_is_a_one_shot_run() {
    if !HAS_PROC {
        return;
    }
    let world = World::new();
    let api = world.project("api");
    let script = r#"cat >/dev/null; echo '{"session_id": "s"}' | tala hook gemini BeforeAgent; tala ps --json"#;
    api.home().write("bin/gemini", script);
    let rows = api.sh("echo prompt | sh ~/bin/gemini").json();
    assert_eq!(
        json!([rows[0]["tool"], rows[0]["agent"], rows[0]["state"]]),
        json!(["gemini", null, "working"])
    );
}

#[test]
fn after_a_clear_it_owes_nothing_but_may_close_what_the_earlier_conversation_left() {
    let world = World::new();
    let (mut lead, mut worker, question) = asked_pair(&world);
    lead.session = "cleared".into();
    lead.hook_with("SessionStart", json!({"source": "clear"}));
    let asked = worker.stand_in.sh(&format!(
        "tala send --json --ask --reply-to {question} which?"
    ));
    let back = asked.json()["ref"].as_str().unwrap().to_owned();
    assert!(
        lead.hook("UserPromptSubmit")
            .contains("before the clear, question")
    );
    assert_eq!(lead.hook("Stop"), "");
    let api = world.folder("api");
    assert_eq!(
        each(&api.json("questions"), "status"),
        json!(["read", "ended"])
    );
    for (words, kind) in [
        (format!("{back} this"), "answer"),
        (format!("{question} --cancel"), "cancel"),
    ] {
        let sent = lead
            .stand_in
            .sh(&format!("tala send --json --reply-to {words}"));
        assert_eq!(sent.json()["kind"], kind);
    }
    let told = worker.hook("PostToolUse");
    assert!(
        told.contains("| this") && told.contains("who withdraws"),
        "{told}"
    );
    assert_eq!(api.json("questions"), json!([]));
}
