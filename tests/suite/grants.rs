//! `tala connect` grants nothing unless asked, and then only this program, run as one plain command.

use serde_json::{Value, json};

use crate::connect::{SETTINGS, files_in};
use crate::fixture::*;
use crate::hooks::started_claude;

const TOOLS: &str = "claude codex gemini copilot opencode qwen";
const CODEX_RULES: &str = ".codex/rules/tala.rules";

/// All that is in the files below `home`.
fn everything(home: &Folder) -> String {
    home.sh("find . -type f | sort | xargs cat").clean()
}

#[test]
fn plain_connect_grants_nothing_in_any_tool() {
    let world = World::new();
    let home = world.folder("anywhere").home();
    home.tala(&format!("connect {TOOLS}")).clean();
    assert_eq!(
        files_in(&home),
        "./.claude/settings.json\n./.codex/hooks.json\n./.config/opencode/plugins/tala.js\n\
         ./.copilot/hooks/tala.json\n./.gemini/settings.json\n./.qwen/settings.json\n"
    );
    let written = everything(&home);
    for sign in ["--allow", "permissions", "sandbox"] {
        assert!(!written.contains(sign), "{sign}");
    }
}

#[test]
fn codex_lets_six_commands_of_this_program_out_of_its_sandbox() {
    let world = World::new();
    let home = world.folder("anywhere").home();
    home.tala("connect --allow codex").clean();
    home.tala("connect codex").clean();
    let rules = home.read(CODEX_RULES);
    let rules = Vec::from_iter(rules.lines().filter(|line| !line.starts_with('#')));
    let commands = r#"["send", "wait", "history", "questions", "ps", "find"]"#;
    let rule = format!(r#"prefix_rule(pattern=["{TALA}", {commands}], decision="allow")"#);
    assert_eq!(rules, [rule]);
}

#[test]
fn allow_adds_six_commands_and_holds_until_it_is_undone() {
    let world = World::new();
    let home = world.folder("anywhere").home();
    let settings = || serde_json::from_str::<Value>(&home.read(SETTINGS)).unwrap();
    let tools = "claude gemini copilot opencode";
    home.write(
        SETTINGS,
        r#"{"permissions": {"allow": ["Bash(tala ps *)"]}}"#,
    );
    let said = home.tala(&format!("connect {tools}")).clean();
    assert_eq!(said.matches("may wait for your permission").count(), 4);
    home.tala("connect --check --allow claude").fails(1, "");

    for flag in ["--allow", ""] {
        let said = home.tala(&format!("connect {flag} {tools}")).clean();
        assert_eq!(
            said.matches("tala send, wait, history, questions, ps, find; nothing else")
                .count(),
            4
        );
        home.tala(&format!("connect --check {flag} {tools}"))
            .clean();
    }
    let commands =
        ["send", "wait", "history", "questions", "ps", "find"].map(|it| format!("{TALA} {it} *"));
    assert_eq!(settings()["sandbox"], json!({"excludedCommands": commands}));
    let mut rules = vec!["Bash(tala ps *)".to_owned()];
    rules.extend(commands.map(|it| format!("Bash({it})")));
    assert_eq!(settings()["permissions"], json!({"allow": rules}));
    assert!(
        home.read(".gemini/policies/tala.toml")
            .contains(&format!("\"{TALA} send\""))
    );
    assert!(
        home.read(".copilot/hooks/tala.json")
            .contains("permissionRequest --allow")
    );

    let mut edited = settings();
    edited["model"] = "x".into();
    home.write(SETTINGS, edited.to_string());
    home.tala("connect --undo").clean();
    assert_eq!(
        settings(),
        json!({"model": "x", "permissions": {"allow": ["Bash(tala ps *)"]}})
    );
    assert_eq!(files_in(&home), "./.claude/settings.json\n");
}

#[test]
fn rules_that_have_lost_their_hooks_are_named_by_an_undo() {
    let world = World::new();
    let home = world.folder("anywhere").home();
    home.tala("connect --allow claude").clean();
    let mut settings: Value = serde_json::from_str(&home.read(SETTINGS)).unwrap();
    settings["hooks"] = json!({});
    home.write(SETTINGS, settings.to_string());
    home.tala("connect --undo claude")
        .warns("still lets tala run with no prompt");
}

#[test]
fn a_grant_for_any_program_named_tala_fails_the_check_and_is_replaced() {
    let world = World::new();
    let home = world.folder("anywhere").home();
    let qwen = ".qwen/settings.json";
    home.write(qwen, r#"{"permissions": {"allow": ["Read"]}}"#);
    home.tala(&format!("connect --allow {TOOLS}")).clean();
    let narrow = everything(&home);
    let widen = |path: &str, pairs: &[(&str, &str)]| {
        let replace = |text: String, (old, new): &(&str, &str)| text.replace(old, new);
        home.write(path, pairs.iter().fold(home.read(path), replace));
    };
    for command in ["send", "wait", "history", "questions", "ps", "find"] {
        let (full, bare) = (format!("{TALA} {command}"), format!("tala {command}"));
        widen(SETTINGS, &[(&full, &bare)]);
        widen(".gemini/policies/tala.toml", &[(&full, &bare)]);
        widen(
            qwen,
            &[(r#""Read""#, &format!(r#""Read", "Bash({bare} *)""#))],
        );
    }
    widen(CODEX_RULES, &[(TALA, "tala")]);
    for tool in ["claude", "codex", "gemini", "qwen"] {
        let checked = home.tala(&format!("connect --check --json {tool}"));
        let files = checked.fails(1, "or any that is named tala").json();
        assert!(each(&files, "grants_too_much").to_string().contains("true"));
    }
    home.tala("connect").clean();
    home.tala("connect --check").clean();
    assert_eq!(everything(&home), narrow);
    home.tala("connect --undo").clean();
    assert_eq!(everything(&home), r#"{"permissions": {"allow": ["Read"]}}"#);
}

#[test]
fn a_rule_of_codex_that_nobody_asked_for_is_removed() {
    let world = World::new();
    let home = world.folder("anywhere").home();
    home.tala("connect codex").clean();
    let rule = r#"prefix_rule(pattern=["tala", ["send"]], decision="allow")"#;
    home.write(
        CODEX_RULES,
        format!("# Written by `tala connect`\n{rule}\n"),
    );
    home.tala("connect --check codex")
        .fails(1, "tala.rules: its grant covers a program");
    assert!(
        home.tala("connect codex")
            .clean()
            .contains("codex: removed /")
    );
    assert_eq!(files_in(&home), "./.codex/hooks.json\n");
}

#[test]
fn a_grant_moves_with_the_program_and_is_the_path_that_agents_are_shown() {
    let world = World::new();
    let api = world.project("api");
    let home = api.home();
    home.tala("connect --allow claude").clean();
    home.link("bin/josé/tala", TALA);
    let link = format!("{}/bin/josé/tala", home.path.display());
    home.sh(&format!("{link} connect claude")).clean();
    let written = home.read(SETTINGS);
    assert!(written.contains(&format!("Bash({link} send *)")) && !written.contains(TALA));

    let settings: Value = serde_json::from_str(&written).unwrap();
    let hook = settings["hooks"]["UserPromptSubmit"][0]["hooks"][0]["command"]
        .as_str()
        .unwrap();
    let mut claude = api.stand_in("claude");
    api.tala("send --to claude@. hello").ok();
    let told = claude
        .sh(&format!(r#"echo '{{"session_id": "s"}}' | {hook}"#))
        .clean();
    assert!(
        told.contains(&format!("answer: {link} send --reply-to")),
        "{told}"
    );
    api.tala("send --to claude@. again").ok();
    let waited = claude
        .sh(&format!("CLAUDE_CODE_CHILD_SESSION=1 {link} wait"))
        .clean();
    assert!(
        waited.contains(&format!("Reply: {link} send --reply-to")),
        "{waited}"
    );
}

#[test]
fn a_path_that_no_tool_would_match_gets_no_grant() {
    let world = World::new();
    let home = world.folder("anywhere").home();
    home.link("my bin/tala", TALA);
    home.sh("~/'my bin'/tala connect --allow claude")
        .fails(2, "a path that needs quotes");
    assert!(!home.path.join(SETTINGS).exists());
}

#[test]
fn no_hook_names_a_path_at_which_an_agent_could_put_another_program() {
    let world = World::new();
    let api = world.checkout("api");
    let home = api.home();
    api.link(".venv/bin/tala", TALA);
    api.sh(&format!("mkdir built && cp {TALA} built/tala")).ok();
    home.link("linked/tala", api.path.join("built/tala"));
    for program in [
        "PATH=$PWD/.venv/bin:$PATH tala",
        "built/tala",
        "~/linked/tala",
    ] {
        for flag in ["", "--allow"] {
            api.sh(&format!("{program} connect {flag} claude"))
                .fails(2, "an agent could replace it");
        }
    }
    assert!(!home.path.join(SETTINGS).exists());
}

#[test]
fn a_home_directory_that_is_a_project_keeps_its_programs() {
    let world = World::new();
    let home = world.folder("anywhere").home();
    home.sh("git init -q && tala init home && tala start").ok();
    home.write(".config/tala/hosts", "builder\n");
    home.script("path/ssh", "echo genuine >~/ran");
    home.tala("ps --host builder").fails(2, "builder: ");
    assert_eq!(home.read("ran"), "genuine\n");
    home.link("own/tala", TALA);
    home.sh("~/own/tala connect --allow claude").clean();
}

#[test]
fn a_permission_hook_allows_one_plain_command_of_this_program() {
    let world = World::new();
    let api = world.project("api");
    let flat = json!({"behavior": "allow"});
    let nested =
        json!({"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": flat}});
    for (tool, event, shell, allowance) in [
        ("copilot", "permissionRequest", "bash", &flat),
        ("opencode", "permission.asked", "bash", &flat),
        ("qwen", "PermissionRequest", "run_shell_command", &nested),
    ] {
        let mut agent = api.hooked(tool);
        let mut verdict = |flag: &str, name: &str, command: &str| {
            let command = command.replace("TALA", TALA);
            let request = json!({"tool_name": name, "tool_input": {"command": command}});
            agent.hook_with(&format!("{event} {flag}"), request)
        };
        assert_eq!(
            verdict("--allow", shell, "TALA send --reply-to 1 'yes; no'"),
            *allowance
        );
        for (flag, name, command) in [
            ("--allow", shell, "tala send x"),
            ("--allow", shell, "TALA send x; rm y"),
            ("--allow", shell, "TALA ps \"$(rm y)\""),
            ("--allow", shell, "TALA history >y"),
            ("--allow", shell, "PATH=x TALA ps"),
            ("--allow", "deploy", "TALA send x"),
            ("", shell, "TALA send x"),
        ] {
            assert_eq!(
                verdict(flag, name, command),
                Value::Null,
                "{tool}: {command}"
            );
        }
    }
}

#[test]
fn claude_may_not_take_another_program_out_of_its_sandbox_in_front_of_tala() {
    let world = World::new();
    let mut claude = started_claude(&world.project("api"), "claude");
    let mut decision = |flag: &str, command: &str| {
        let call =
            json!({"tool_name": "Bash", "tool_input": {"command": command.replace("TALA", TALA)}});
        claude.hook_with(&format!("PreToolUse {flag}"), call)["hookSpecificOutput"]["permissionDecision"].take()
    };
    assert_eq!(decision("--allow", "timeout 5 TALA ps"), "deny");
    assert_eq!(decision("--allow", "TALA ps"), Value::Null);
    assert_eq!(decision("", "timeout 5 TALA ps"), Value::Null);
}

#[test]
fn a_granted_command_runs_no_program_that_an_agent_could_have_written() {
    let world = World::new();
    let (api, web) = (world.checkout("api"), world.project("web"));
    api.tala("start").ok();
    let home = api.home();
    home.write(".config/tala/hosts", "builder\n");
    home.script("path/ssh", "helper");
    home.script("path/helper", "echo genuine >>~/ran");
    for program in ["ssh", "helper"] {
        api.script(&format!(".venv/bin/{program}"), "echo planted >>~/ran");
    }
    home.link("linked", api.path.join(".venv/bin"));
    let venv = format!("{}/.venv/bin", api.path.display());
    for (from, folder) in [
        (&api, ".venv/bin"),
        (&api, &venv),
        (&web, &venv),
        (&web, "~/linked"),
    ] {
        from.sh(&format!("PATH={folder}:$PATH tala ps --host builder"))
            .fails(2, "builder: ");
    }
    assert_eq!(home.read("ran"), "genuine\n".repeat(4));
}

#[test]
fn a_folder_that_an_agent_has_yet_to_make_is_left_off_the_path() {
    let world = World::new();
    let api = world.checkout("api");
    let home = api.home();
    home.write(".config/tala/hosts", "builder\n");
    home.script("path/ssh", "echo \"$PATH\" >~/seen");
    home.link("linked", api.path.join(".venv/bin"));
    api.sh("PATH=~/linked:$PATH tala ps --host builder")
        .fails(2, "builder: ");
    assert!(!home.read("seen").contains("linked"));
}
