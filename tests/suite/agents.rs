//! `tala ps --all`: every agent once, where it works, in its true state.

#![cfg(target_os = "linux")]

use serde_json::{Value, json};

use crate::fixture::tools::*;
use crate::fixture::*;

/// Writes today's rollout of a codex thread in `folder` that began `at`, with these events.
pub fn rollout(folder: &Folder, id: &str, at: &str, events: &[&str]) -> String {
    let meta = json!({"id": id, "timestamp": at, "cwd": folder.path, "originator": "codex-tui"});
    let mut lines = vec![json!({"timestamp": at, "type": "session_meta", "payload": meta})];
    for kind in events {
        let payload =
            json!({"type": kind, "arguments": r#"{"sandbox_permissions":"require_escalated"}"#});
        lines.push(json!({"timestamp": now(), "type": "event_msg", "payload": payload}));
    }
    let path = format!(
        ".codex/sessions/{}/rollout-x-{id}.jsonl",
        now()[..10].replace('-', "/")
    );
    let text: String = lines.iter().map(|line| format!("{line}\n")).collect();
    folder.home().write(&path, text);
    path
}

#[test]
fn agents_are_listed_with_no_project_and_nothing_is_written() {
    let world = World::new();
    let api = world.repository("api", true);
    let blog = world.folder("blog");
    blog.git("init -q -b drafts");
    let dba = world
        .folder("api/src")
        .stand_in("claude --agent dba -p SECRET");
    dba.write_claude_state("waiting", 1_000);
    let codex = world.folder("blog/posts").stand_in("codex");
    let aider = world.folder("plain").stand_in("aider");

    let mut row = world.row_of(&dba);
    row.as_object_mut().unwrap().remove("started_at");
    let expected = json!({
        "pid": dba.pid(), "agent": "dba", "tool": "claude", "directory": api.path,
        "project": api.path, "branch": "main", "address": "dba@api", "unread": 0,
        "state": "waiting", "since": "1970-01-01T00:00:01.000Z", "reach": "poll",
        "owes": 0, "awaits": 0, "waiting_for": null,
    });
    assert_eq!(row, expected);
    let row = world.row_of(&codex);
    assert_eq!(
        [&row["directory"], &row["branch"]],
        [&json!(blog.path), &json!("drafts")]
    );
    assert_eq!([&row["address"], &row["reach"]], ["blog", "poll"]);
    assert_eq!(row["project"], json!(blog.path));
    let row = world.row_of(&aider);
    assert_eq!(row["directory"], json!(world.root.join("plain")));
    for key in ["project", "address", "unread", "reach", "since"] {
        assert_eq!(row[key], Value::Null, "{key}");
    }
    let table = blog.tala("ps --all").clean();
    assert!(
        table.starts_with("ADDRESS") && table.contains("\ndba@api ") && !table.contains("SECRET"),
        "{table}"
    );
    let plain = api.tala("ps").clean();
    assert!(plain.starts_with("ADDRESS  TOOL    STATE "), "{plain}");
    assert!(!api.path.join(".tala/state").exists());
    assert!(!api.path.join(".git/tala").exists() && !blog.path.join(".git/tala").exists());
}

#[test]
fn helpers_are_not_listed_and_launchers_are_one_with_their_tool() {
    let world = World::new();
    let api = world.project("api");
    let other = world.project("other");
    let helpers = [
        "claude mcp serve",
        "claude agents",
        "claude attach 8cfafd7a",
        "claude.exe daemon run",
        "claude bg-pty-host --bg-pty-host x -- claude --bg-spare y",
        "claude bg-spare --bg-spare y",
        "claude --chrome-native-host",
        "codex app-server --listen unix://",
        "codex mcp-server",
        "codex exec-server",
        "codex agents",
        "codex sandbox -- sleep 9",
        "opencode serve",
        "opencode web",
    ];
    let _helpers = helpers.map(|line| api.stand_in(line));
    assert_eq!(world.agents(&api), json!([]));

    let claimed = api.stand_in("claude bg-spare --bg-spare z");
    claimed.write_claude_state("busy", 0);
    assert_eq!(world.row_of(&claimed)["state"], "working");
    let mut with_hook = api.stand_in("claude.exe");
    let inner = api.stand_in_words("claude --print title");
    with_hook.start(&format!(
        "mkfifo in; {inner} <>in >started & echo $! >inner; wait"
    ));
    until("the hook has started it", || {
        api.sh("test -s started && test -s inner").code == 0
    });
    // The launcher stays where it was started, and the tool moves.
    let native = api.stand_in_words("native/copilot -C ../other");
    api.home().write(
        "bin/copilot",
        format!("(cd ../other && exec {native}); exit"),
    );
    let moved = api.stand_in("copilot -C ../other");
    let staying = api.stand_in("codex -C ../other");
    let listed = world.agents(&api);
    signal(api.read("inner").trim().parse().unwrap(), "KILL");
    assert_eq!(listed.as_array().unwrap().len(), 4, "{listed}");
    assert_eq!(world.row_of(&with_hook)["project"], json!(api.path));
    for agent in [&moved, &staying] {
        assert_eq!(world.row_of(agent)["project"], json!(other.path));
    }
    assert_eq!(other.json("ps").as_array().unwrap().len(), 2);
}

#[test]
fn a_tool_that_moves_to_a_worktree_keeps_the_name_that_run_gave_it() {
    let world = World::new();
    let api = world.repository("api", true);
    let fix = world.worktree(&api, ".claude/worktrees/fix", "fix-login");
    let claude = api.stand_in_words("claude -w fix");
    let agent = api.stand_in_by(&format!(
        "exec tala run dba -- sh -c 'cd .claude/worktrees/fix && exec {claude}'"
    ));
    let row = world.row_of(&agent);
    assert_eq!(
        [&row["address"], &row["branch"]],
        ["dba@api:fix", "fix-login"]
    );
    assert_eq!(
        (api.json("ps"), each(&fix.json("ps"), "agent")),
        (json!([]), json!(["dba"]))
    );
}

#[test]
fn claude_has_the_state_in_its_file_or_else_unknown() {
    let world = World::new();
    let api = world.project("api");
    let claude = api.stand_in("claude");
    let state = || world.row_of(&claude)["state"].clone();
    assert_eq!(state(), "unknown");
    for (status, expected) in [
        ("idle", "idle"),
        ("shell", "idle"),
        ("waiting", "waiting"),
        ("novel", "unknown"),
        ("busy", "working"),
    ] {
        claude.write_claude_state(status, now_millis());
        assert_eq!(state(), expected, "{status}");
    }
    signal(claude.pid(), "STOP");
    until("it is suspended", || state() == "suspended");
    signal(claude.pid(), "CONT");

    let path = claude.claude_state_path();
    let sound = api.home().read(&path);
    let reused_pid = sound.replace(r#""procStart":""#, r#""procStart":"1"#);
    let huge = format!("{sound}{}", " ".repeat(2 << 20));
    for bad in [&reused_pid, &sound[..sound.len() - 1], &huge, "[]", ""] {
        api.home().write(&path, bad);
        assert_eq!(state(), "unknown", "{bad:.80}");
    }
    api.write(&format!("moved/sessions/{}.json", claude.pid()), &sound);
    let moved = api
        .command("ps --json")
        .env("CLAUDE_CONFIG_DIR", api.path.join("moved"))
        .run();
    assert_eq!(moved.json()[0]["state"], "working");
}

#[test]
fn codex_has_the_state_of_its_thread() {
    let world = World::new();
    let api = world.repository("api", true);
    let codex = api.stand_in("codex");
    let state = || world.row_of(&codex)["state"].clone();
    let old = rollout(&api, "old", "2020-01-01T00:00:00.000Z", &[]);
    api.home().write(&old, api.home().read(&old) + r#"{"timestamp":"2020-01-01T00:00:01Z","type":"event_msg","payload":{"type":"task_started"}}"#);
    assert_eq!(state(), "unknown");
    for (events, expected) in [
        (&["task_started", "token_count"][..], "working"),
        (&["task_started", "task_complete"], "idle"),
        (&["task_started", "turn_aborted"], "idle"),
        (&["task_started", "function_call"], "unknown"),
        (
            &["task_started", "function_call", "function_call_output"],
            "working",
        ),
        (&["novel"], "unknown"),
    ] {
        rollout(&api, "a", &now(), events);
        assert_eq!(state(), expected, "{events:?}");
    }
    let long = [
        vec!["token_count"; 20_000],
        vec!["task_started"],
        vec!["token_count"; 500],
    ]
    .concat();
    let path = rollout(&api, "a", &now(), &long);
    assert_eq!(state(), "working");
    api.home().write(
        &path,
        api.home().read(&path) + r#"{"type":"event_msg","payload":{"type":"task_comp"#,
    );
    assert_eq!(state(), "unknown");

    let far = world.worktree(&api, "../../home/.codex/worktrees/ab12/api", "far");
    let moved = api.stand_in("codex --worktree");
    rollout(&far, "b", &now(), &["task_started"]);
    let row = world.row_of(&moved);
    assert_eq!(
        (&row["project"], &row["state"]),
        (&json!(far.path), &json!("working"))
    );
}

#[test]
fn two_codex_windows_that_cannot_be_told_apart_are_unknown() {
    let world = World::new();
    let api = world.project("api");
    let _windows = [api.stand_in("codex"), api.stand_in("codex")];
    rollout(&api, "a", &now(), &["task_started"]);
    assert_eq!(
        each(&api.json("ps"), "state"),
        json!(["unknown", "unknown"])
    );
    rollout(&api, "b", &now(), &["task_started", "task_complete"]);
    assert_eq!(
        each(&api.json("ps"), "state"),
        json!(["unknown", "unknown"])
    );
}

#[test]
fn copilot_has_the_state_of_the_session_that_it_has_locked() {
    let world = World::new();
    let api = world.project("api");
    let home = api.home();
    let copilot = api.stand_in("copilot");
    let state = |working: bool, events: &[&str]| {
        let open = json!({"s": {"working": working, "refreshedAt": now()}, "killed": {"working": true, "refreshedAt": now()}});
        home.write(".copilot/open-sessions-state.json", open.to_string());
        let lines = events
            .iter()
            .map(|kind| format!("{}\n", json!({"type": kind, "timestamp": now()})));
        home.write(
            ".copilot/session-state/s/events.jsonl",
            lines.collect::<String>(),
        );
        world.row_of(&copilot)["state"].clone()
    };
    assert_eq!(state(true, &["assistant.turn_start"]), "unknown");
    let lock = format!(".copilot/session-state/s/inuse.{}.lock", copilot.pid());
    home.write(&lock, "");
    assert_eq!(state(false, &["assistant.turn_end"]), "idle");
    assert_eq!(state(true, &["assistant.turn_start"]), "working");
    assert_eq!(
        state(true, &["assistant.turn_end", "session.usage_checkpoint"]),
        "idle"
    );
    assert_eq!(
        state(
            true,
            &["tool.execution_start", "permission.requested", "hook.end"]
        ),
        "waiting"
    );
    assert_eq!(
        state(true, &["permission.requested", "permission.completed"]),
        "working"
    );
    home.sh(&format!("touch -t 202001010000 {lock}")).ok();
    assert_eq!(state(false, &[]), "unknown");
}

#[test]
fn filters_and_the_short_line() {
    let world = World::new();
    let api = world.project("api");
    assert_eq!(api.tala("ps --short").clean(), "");
    let agents =
        ["claude --agent a", "claude --agent b", "claude --agent c"].map(|line| api.stand_in(line));
    agents[0].write_claude_state("busy", now_millis());
    agents[1].write_claude_state("waiting", now_millis() - 700_000);
    agents[2].write_claude_state("idle", now_millis());
    assert_eq!(
        each(&api.json("ps --state waiting --for 10m"), "agent"),
        json!(["b"])
    );
    assert_eq!(
        api.json("ps --state idle --state working")
            .as_array()
            .unwrap()
            .len(),
        2
    );
    assert_eq!(
        api.tala("ps --state working --for 10m").fails(1, "").out,
        ""
    );
    api.tala("ps --state busy")
        .fails(2, "is not one of working, idle");
    assert_eq!(api.tala("ps --short").clean(), "1 working, 1 waiting\n");
    api.tala("send hello --as a").ok();
    api.tala("stop").ok();
    assert_eq!(
        api.tala("ps --short").clean(),
        "1 working, 1 waiting, 2 unread\n"
    );
    assert_eq!(api.tala("status --json").fails(1, "").json()["unread"], 1);
    assert!(!api.is_running());
}

#[test]
fn an_unlocked_record_from_another_pid_namespace_and_a_copied_one_are_ignored() {
    let world = World::new();
    let api = world.project("api");
    let agent = api.stand_in_by(&format!(
        "exec tala run dba -- {}",
        api.stand_in_words("script")
    ));
    let (_, mut foreign) = api.agent_records().remove(0);
    foreign["owner"]["pid"] = 4_194_304.into();
    foreign["owner"]["namespace"] = "pid:[1]".into();
    api.write(".tala/state/agents/foreign.json", foreign.to_string());
    assert_eq!(api.json("ps")[0]["pid"], agent.pid());
    api.tala("run other -- true").ok();
    assert!(!api.path.join(".tala/state/agents/foreign.json").exists());
    assert_eq!(each(&api.json("ps"), "agent"), json!(["dba"]));

    api.sh("cp -a . ../copy").ok();
    assert_eq!(world.folder("copy").json("ps"), json!([]));
    assert_eq!(each(&world.agents(&api), "project"), json!([api.path]));
}

#[test]
fn a_short_name_is_a_tools_only_where_that_has_been_used() {
    let world = World::new();
    let api = world.project("api");
    let tools = [
        ("agy", ".gemini/antigravity-cli"),
        ("amp", ".local/share/amp"),
        ("crush", ".local/share/crush"),
        ("droid", ".factory"),
        ("goose", ".config/goose"),
        ("grok", ".grok"),
        ("kilo", ".local/share/kilo"),
        ("omp", ".omp"),
        ("pi", ".pi/agent"),
    ];
    let _namesakes = [
        "goose postgres up",
        "amp notes.txt",
        "pi 1000000",
        "kilo main.c",
        "grok -f conf",
        "omp -u admin",
        "droid -a x",
        "agy .",
        "crush build.crush",
    ]
    .map(|it| api.stand_in(it));
    api.home().script("path/pi", "echo 3.14");
    api.tala("connect").fails(1, "found no coding tool");
    let running = tools.map(|(name, _)| api.stand_in(name));
    assert_eq!(api.json("ps"), json!([]));
    for (count, ((name, folder), agent)) in (1..).zip(tools.iter().zip(&running)) {
        api.home().write(&format!("{folder}/state"), "");
        assert_eq!(world.row_of(agent)["tool"], *name);
        assert_eq!(api.json("ps").as_array().unwrap().len(), count);
    }
}

#[test]
fn a_launcher_and_its_renamed_program_are_one_agent() {
    let world = World::new();
    let api = world.project("api");
    for (launcher, program, tool) in [
        ("kiro-cli", "kiro-cli-chat chat", "kiro-cli"),
        ("cline", ".cline", "cline"),
        ("claude", ".claude-wrapped", "claude"),
    ] {
        api.home().write(
            &format!("outer/{launcher}"),
            api.stand_in_words(program) + "; exit",
        );
        let agent = api.stand_in_by(&format!("exec sh ~/outer/{launcher}"));
        assert_eq!(each(&api.json("ps"), "pid"), json!([agent.pid()]));
        assert_eq!(world.row_of(&agent)["tool"], tool);
        drop(agent);
        until("it has ended", || api.json("ps") == json!([]));
    }
}
