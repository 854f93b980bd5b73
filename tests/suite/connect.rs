//! `tala connect` changes a tool's settings by its own entries, and by nothing else.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::fixture::*;

pub const SETTINGS: &str = ".claude/settings.json";
const ALL: &str = "claude codex gemini copilot opencode";

pub fn files_in(folder: &Folder) -> String {
    folder.sh("find . -type f | LC_ALL=C sort").out
}

#[test]
fn connect_twice_is_once_and_undo_gives_the_same_bytes_back() {
    let theirs = r#"{"hooks": [{"command": "lint hook claude Stop 2>/dev/null || true"},
        {"command": "beep; tala hook claude Stop 2>/dev/null || true"}]}"#;
    let texts = [
        String::new(),
        "{}".into(),
        "{ }\n".into(),
        r#"{"z":1,"a":1.50}"#.into(),
        "{\n\t\"model\": \"\\u00e9\"\n}".into(),
        "\u{FEFF}{\r\n  \"model\": \"x\"\r\n}\r\n".into(),
        "// mine\n{\n  \"model\": \"x\" // why\n  /* more */\n}\n".into(),
        "{\n  \"model\": \"x\",\n}\n".into(),
        "{\n  // nothing yet\n}\n".into(),
        "{\n  \"hooks\": {}\n}\n".into(),
        r#"{"permissions": {"allow": [], "deny": ["Read"]}, "sandbox": {}}"#.into(),
        r#"{"permissions": {"allow": ["Bash(tala ps *)", "Read"]}}"#.into(),
        "{\n  \"hooks\": {\"Stop\": []},\n  \"z\": 1\n}\n".into(),
        format!(
            "{{\n    \"hooks\": {{\n        \"Stop\": [\n            {theirs}\n        ]\n    }}\n}}\n"
        ),
    ];
    for (text, flag) in texts
        .iter()
        .flat_map(|text| [(text, ""), (text, "--allow")])
    {
        let world = World::new();
        let home = world.folder("anywhere").home();
        home.write(SETTINGS, text);
        home.sh(&format!("touch -t 202001010000 {SETTINGS}")).ok();
        home.tala("connect --check claude").fails(1, "");
        // Claude itself reads only plain JSON.
        let is_plain = !text.contains("//") && !text.contains(",\n}");
        let warning = home.tala(&format!("connect claude {flag}")).ok().err;
        assert_eq!(warning.is_empty(), is_plain, "{warning}");
        let connected = home.read(SETTINGS);
        assert_eq!(
            connected.matches("/tala hook claude ").count(),
            10,
            "{connected}"
        );
        let mut rest = connected.chars();
        assert!(
            text.chars().all(|old| rest.any(|new| new == old)),
            "{connected}"
        );
        if text.contains('\r') {
            assert!(!connected.replace("\r\n", "").contains('\n'));
        }
        assert_eq!(home.tala("connect --check claude").code == 0, is_plain);
        assert!(home.tala("connect claude").ok().out.contains("already in"));
        assert_eq!(home.read(SETTINGS), connected);

        home.tala("connect --undo claude").clean();
        assert_eq!(home.read(SETTINGS), *text);
        assert_eq!(files_in(&home), "./.claude/settings.json\n");
    }
}

#[test]
fn undo_keeps_what_was_changed_since() {
    let world = World::new();
    let home = world.folder("anywhere").home();
    home.tala("connect claude").clean();
    let mut settings: Value = serde_json::from_str(&home.read(SETTINGS)).unwrap();
    let theirs = json!({"type": "command", "command": "lint"});
    settings["model"] = "x".into();
    let beside_talas = settings["hooks"]["Stop"][0]["hooks"]
        .as_array_mut()
        .unwrap();
    beside_talas.push(theirs.clone());
    home.write(SETTINGS, settings.to_string());
    home.tala("connect --undo").clean();
    let left: Value = serde_json::from_str(&home.read(SETTINGS)).unwrap();
    assert_eq!(
        left,
        json!({"model": "x", "hooks": {"Stop": [{"hooks": [theirs]}]}})
    );
}

#[test]
fn a_link_stays_a_link_and_its_target_keeps_its_mode() {
    let world = World::new();
    let home = world.folder("anywhere").home();
    let text = "{\"model\": \"x\"}\n";
    let target = home.path.join("dotfiles/claude.json");
    home.write("dotfiles/claude.json", text);
    chmod(&target, 0o600);
    home.link(SETTINGS, "../dotfiles/claude.json");
    home.tala("connect").clean();
    assert!(
        home.read("dotfiles/claude.json")
            .contains("hook claude Stop")
    );
    home.tala("connect --undo").clean();
    assert!(home.path.join(SETTINGS).is_symlink());
    assert_eq!(home.read("dotfiles/claude.json"), text);
    assert_eq!(
        target.metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );

    home.remove("dotfiles/claude.json");
    home.tala("connect").fails(2, "a broken symbolic link");
    assert!(home.path.join(SETTINGS).is_symlink());
}

#[test]
fn what_cannot_be_parsed_is_left_alone_and_the_other_tools_are_connected() {
    let texts: [(&[u8], &str); 5] = [
        (b"{\n\"model\": \n", "line"),
        (b"[]", "not a JSON object"),
        (br#"{"hooks": []}"#, "`hooks` is not"),
        (br#"{"hooks": {"Stop": {}}}"#, "`hooks.Stop` is not a list"),
        (&utf16("{}"), "not UTF-8"),
    ];
    for (text, cause) in texts {
        let world = World::new();
        let home = world.folder("anywhere").home();
        home.write(SETTINGS, text);
        home.tala("connect claude gemini")
            .fails(2, cause)
            .fails(2, SETTINGS);
        assert_eq!(std::fs::read(home.path.join(SETTINGS)).unwrap(), text);
        home.tala("connect --check gemini").clean();
    }
}

#[test]
fn hooks_that_are_switched_off_fail_the_check() {
    let entry = |entry: &str| format!(r#"{{"hooks": {{"PreToolUse": [{entry}]}}}}"#);
    let cases = [
        (
            "claude/settings.json",
            r#"{"disableAllHooks": true}"#,
            "`disableAllHooks` is true",
        ),
        (
            "claude/settings.json",
            "{} // mine",
            "a comment or a trailing comma",
        ),
        (
            "claude/settings.json",
            r#"{"a": 1,}"#,
            "a comment or a trailing comma",
        ),
        (
            "claude/settings.json",
            &entry(r#"{"matcher": {}, "hooks": []}"#),
            "`matcher` is an object",
        ),
        (
            "claude/settings.json",
            &entry(r#"{"command": "lint"}"#),
            "no `hooks` list",
        ),
        (
            "gemini/settings.json",
            r#"{"hooksConfig": {"enabled": false,}}"#,
            "`hooksConfig.enabled` is false",
        ),
        (
            "gemini/settings.json",
            r#"{"hooksConfig": {"disabled": ["tala"]}}"#,
            "lists tala",
        ),
        (
            "codex/config.toml",
            "[features]\nhooks = false",
            "`features.hooks` is false",
        ),
        (
            "codex/config.toml",
            "\u{FEFF}features.hooks = false\r\n",
            "`features.hooks` is false",
        ),
    ];
    for (path, text, cause) in cases {
        let world = World::new();
        let home = world.folder("anywhere").home();
        let tool = path.split('/').next().unwrap();
        home.write(&format!(".{path}"), text);
        home.tala(&format!("connect {tool}")).warns(cause);
        let check = home.tala(&format!("connect --check {tool}"));
        let said = check.fails(1, cause).fails(1, "no hook runs").out;
        assert!(said.contains("switched off") && !said.contains("in place"));
    }
}

#[test]
fn a_file_that_tala_did_not_write_is_not_replaced() {
    let world = World::new();
    let home = world.folder("anywhere").home();
    home.write(".codex/rules/tala.rules", "# mine\n");
    home.tala("connect --allow codex")
        .fails(2, "not written by tala");
    home.tala("connect codex").clean();
    home.tala("connect --undo codex").clean();
    assert_eq!(files_in(&home), "./.codex/rules/tala.rules\n");
}

#[test]
fn each_tools_variable_names_its_folder() {
    let world = World::new();
    let folder = world.folder("elsewhere");
    let variables = "CLAUDE_CONFIG_DIR=$PWD/a CODEX_HOME=$PWD/b GEMINI_CLI_HOME=$PWD/c \
                     COPILOT_HOME=$PWD/d XDG_CONFIG_HOME=$PWD/e";
    let shown = folder
        .sh(&format!("{variables} tala connect --print {ALL}"))
        .clean();
    assert!(shown.contains("would write to") && shown.contains("hook gemini AfterTool"));
    assert_eq!(files_in(&folder), "");

    folder
        .sh(&format!("{variables} tala connect {ALL}"))
        .clean();
    assert_eq!(
        files_in(&folder),
        "./a/settings.json\n./b/hooks.json\n./c/.gemini/settings.json\n\
         ./d/hooks/tala.json\n./e/opencode/plugins/tala.js\n"
    );
    assert_eq!(files_in(&folder.home()), "");
    folder
        .sh(&format!("{variables} tala connect --undo"))
        .clean();
    assert_eq!(files_in(&folder), "");
}

#[test]
fn the_hooks_run_as_written_and_are_harmless_once_tala_is_gone() {
    let world = World::new();
    let api = world.project("api");
    let home = api.home();
    home.sh(&format!("mkdir \"it's here\" && cp {TALA} \"it's here\""))
        .ok();
    home.sh("\"./it's here/tala\" connect claude").clean();
    let settings: Value = serde_json::from_str(&home.read(SETTINGS)).unwrap();
    let input = json!({"session_id": "s", "cwd": api.path}).to_string();
    let mut claude = api.stand_in("claude");
    let mut run = |group: &Value| {
        let command = group["hooks"][0]["command"].as_str().unwrap();
        claude
            .sh(&format!("echo '{input}' | {{ {command}; }}"))
            .clean()
    };
    assert!(run(&settings["hooks"]["SessionStart"][0]).contains("You are claude@api"));

    home.remove("it's here/tala");
    for groups in settings["hooks"].as_object().unwrap().values() {
        for group in groups.as_array().unwrap() {
            assert_eq!(run(group), "");
        }
    }
    assert!(
        home.tala("connect --check claude")
            .fails(1, "")
            .out
            .contains("out of date")
    );
    home.tala("connect claude").clean();
    let mended = home.read(SETTINGS);
    assert!(mended.matches(" hook claude ").count() == 10 && !mended.contains("here/tala"));
}

#[test]
fn a_tool_that_cannot_be_connected_is_named_as_such() {
    let world = World::new();
    let home = world.folder("anywhere").home();
    home.tala("connect aider")
        .fails(2, "not one of claude, codex");
    let mut without_tools = home.command("connect");
    without_tools
        .env("PATH", "")
        .run()
        .fails(1, "found no coding tool");
}

#[test]
fn a_path_below_the_home_directory_works_in_another_and_is_known_however_it_is_spelled() {
    let world = World::new();
    let home = world.folder("anywhere").home();
    home.sh(&format!("mkdir -p .local/bin && cp {TALA} .local/bin"))
        .ok();
    let tala = |words: &str| home.sh(&format!("PATH=~/.local/bin:$PATH; tala {words}"));
    tala(&format!("connect {ALL}")).clean();
    let spelled_out = home.sh(r#"grep -rl "$HOME" .claude .codex .gemini .copilot .config"#);
    assert_eq!(spelled_out.out, "");
    let written = home.read(SETTINGS);
    let own = r#"\"$HOME/.local/bin/tala\""#;
    assert!(written.contains(&format!("{own} hook claude Stop")));

    let is_same = [
        ("~/.local/bin/tala", true),
        ("${HOME}/.local/bin/tala", true),
    ];
    let is_other = [
        (r#"\"/Users/me/bin/tala\""#, false),
        ("tala", false),
        ("$(command -v tala)", false),
    ];
    for (spelling, is_in_place) in is_same.into_iter().chain(is_other) {
        let respelled = written.replace(own, spelling);
        home.write(SETTINGS, &respelled);
        tala("connect claude").clean();
        let expected = if is_in_place { &respelled } else { &written };
        assert_eq!(home.read(SETTINGS), *expected);
        home.write(SETTINGS, &respelled);
        tala("connect --undo claude").clean();
        assert!(!home.path.join(SETTINGS).exists());
    }
}

/// A shim chooses its program by a file in the working directory, which an agent can write.
#[test]
fn a_version_managers_shim_is_never_named() {
    let world = World::new();
    let home = world.folder("anywhere").home();
    let bin = ".asdf/installs/tala/0.1.0/bin";
    home.sh(&format!("mkdir -p {bin} && cp {TALA} {bin}")).ok();
    home.script(".asdf/shims/tala", &format!("exec ~/{bin}/tala \"$@\""));
    home.sh("PATH=~/.asdf/shims:$PATH; tala connect --allow claude")
        .clean();
    let written = home.read(SETTINGS);
    assert!(written.contains(bin) && !written.contains("shims"));
}

#[test]
fn the_users_own_codex_hook_keeps_its_place_or_they_are_told() {
    let world = World::new();
    let home = world.folder("anywhere").home();
    let hooks = || serde_json::from_str::<Value>(&home.read(".codex/hooks.json")).unwrap();
    home.tala("connect --projects-only codex").clean();
    let mut edited = hooks();
    let theirs = json!({"hooks": [{"type": "command", "command": "lint"}]});
    edited["hooks"]["Stop"]
        .as_array_mut()
        .unwrap()
        .push(theirs.clone());
    home.write(".codex/hooks.json", edited.to_string());
    assert!(
        home.tala("connect --allow codex")
            .clean()
            .contains("wrote to")
    );
    assert_eq!(hooks()["hooks"]["Stop"][1], theirs);
    home.tala("connect --undo codex").warns("needs review");

    home.tala("connect codex").clean();
    home.tala("connect --undo codex").clean();
    assert_eq!(hooks(), json!({"hooks": {"Stop": [theirs]}}));
}
