//! A user says whose messages their agent is handed.

use serde_json::json;

use crate::addresses::unread;
use crate::fixture::*;
use crate::hooks::started_claude;
use crate::waking::go_idle;

#[test]
fn a_project_that_accepts_none_still_gets_its_answers() {
    let world = World::new();
    let api = world.project("api");
    let web = world.project("web");
    api.configure(json!({"accept": "none"}));
    let mut claude = started_claude(&api, "claude");
    web.tala("send --to claude@api held")
        .warns("`accept` is none");
    web.tala("send --to api --reply-to 1 held-too")
        .warns("`accept` is none");
    web.tala("send --to api for-all").warns("`accept` is none");
    for event in ["UserPromptSubmit", "PostToolUse", "Stop"] {
        assert_eq!(claude.hook(event), "");
    }
    let row = world.row_of(&claude.stand_in);
    assert_eq!([&row["reach"], &row["unread"]], [&json!("poll"), &json!(3)]);
    let log = api.read(".tala/state/log");
    assert!(log.contains("not handed over: its project's `accept` is none"));

    claude.stand_in.sh("tala send --to web --ask question").ok();
    claude
        .stand_in
        .start(&claude.command("Stop --wake", json!({})));
    web.answer_next("answer");
    let wake = claude.stand_in.finish().fails(2, "| answer");
    assert!(!wake.err.contains("held"));
    assert_eq!(
        claude.told("UserPromptSubmit", json!({"prompt": wake.err})),
        ""
    );
    assert_eq!(claude.hook("PostToolUse"), "");

    api.configure(json!({"accept": "all"}));
    assert!(claude.hook("PostToolUse").contains("| held"));
}

#[test]
fn only_whoever_was_asked_gets_past_accept_and_only_once() {
    let world = World::new();
    let [api, web, other] = ["api", "web", "other"].map(|name| world.project(name));
    api.configure(json!({"accept": "none"}));
    let mut claude = started_claude(&api, "claude");
    claude.stand_in.sh("tala send --to web told").ok();
    claude.stand_in.sh("tala send --to dba@web --ask one?").ok();
    claude.stand_in.sh("tala send --to web --ask anyone?").ok();
    let held = "`accept` is none";
    web.tala("send --reply-to 1 to-no-question").warns(held);
    web.tala("send --reply-to 2 --as bob not-asked").warns(held);
    other
        .tala("send --to web --reply-to 2 --as dba namesake")
        .warns(held);
    other
        .tala("send --to web --reply-to 3 stranger")
        .warns(held);
    assert_eq!(claude.hook("PostToolUse"), "");

    for (question, name) in [(2, "dba"), (3, "bob")] {
        let reply = format!("send --reply-to {question} --as {name}");
        assert!(!web.tala(&format!("{reply} answer")).ok().err.contains(held));
        web.tala(&format!("{reply} again")).warns(held);
    }
    let told = claude.hook("PostToolUse");
    let texts = Vec::from_iter(told.lines().filter(|line| line.starts_with('|')));
    assert_eq!(texts, ["| answer", "| answer"]);
}

#[test]
fn a_project_may_accept_only_its_own_repository() {
    let world = World::new();
    let api = world.repository("api", true);
    let fix = world.worktree(&api, "../fix", "fix");
    let namesake = world.repository("other/api", true);
    api.configure(json!({"accept": "repository"}));
    let mut claude = started_claude(&api, "claude");
    claude.hook("UserPromptSubmit");
    let to = format!("send --to claude@{}", api.path.display());
    for stranger in [&namesake, &world.folder("outside")] {
        stranger
            .tala(&format!("{to} --as dba stranger"))
            .warns("`accept` is repository");
    }
    fix.tala(&format!("{to} sibling")).clean();
    api.tala(&format!("{to} own")).clean();
    let text = claude.hook("PostToolUse");
    assert!(text.contains("| sibling") && text.contains("| own") && !text.contains("stranger"));
    assert_eq!(world.row_of(&claude.stand_in)["reach"], "poll");
    assert_eq!(api.json("ps")[0]["reach"], "turn");
    assert_eq!(unread(&api, "--as claude"), json!(["stranger", "stranger"]));
}

#[test]
fn a_mistyped_accept_lets_nothing_in_and_says_why() {
    let world = World::new();
    let api = world.project("api");
    api.configure(json!({"accept": "repo"}));
    let mut claude = started_claude(&api, "claude");
    api.tala("send --to claude@. hello")
        .warns("accept: must be all, repository or none");
    assert_eq!(claude.hook("PostToolUse"), "");
}

#[test]
fn claude_gets_nothing_where_any_of_its_settings_refuses() {
    let world = World::new();
    let api = world.project("api");
    let mut claude = started_claude(&api, "claude");
    let (user, project) = (api.home(), api.clone());
    for (folder, file, value) in [
        (&user, ".claude/settings.json", "refuse"),
        (&project, ".claude/settings.json", "hold"),
        (&project, ".claude/settings.local.json", "refuse"),
    ] {
        let setting = |value| json!({"crossSessionInbound": value}).to_string();
        folder.write(file, setting(value));
        api.tala("send --to claude@. hello")
            .warns(&format!("`crossSessionInbound` is {value}"));
        assert_eq!(claude.hook("PostToolUse"), "");
        assert_eq!(world.row_of(&claude.stand_in)["reach"], "poll");
        folder.write(file, "");
        assert_eq!(claude.hook("PostToolUse"), "");
        folder.write(file, setting("accept"));
        assert!(claude.hook("PostToolUse").contains("| hello"));
    }
    go_idle(&world, &mut claude, "Stop");
    api.tala("send --to claude@. hello").clean();
    claude.stand_in.finish().fails(2, "| hello");
}

#[test]
fn claude_gets_nothing_if_its_command_line_refuses() {
    let world = World::new();
    let api = world.project("api");
    let refusal = r#"{"crossSessionInbound":"refuse"}"#;
    api.write("strict.json", refusal);
    for settings in ["strict.json", &format!("'{refusal}'")] {
        let mut claude = started_claude(&api, &format!("claude --settings {settings}"));
        api.tala("send --to claude@. hello")
            .warns("`crossSessionInbound` is refuse");
        assert_eq!(claude.hook("PostToolUse"), "");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn claude_gets_nothing_if_its_managed_settings_refuse() {
    let world = World::new();
    let api = world.project("api");
    if api.sh("unshare -rm true").code != 0 {
        return eprintln!("skipped: no mount namespace can be made here");
    }
    let words = api.stand_in_words("claude");
    let script = format!("exec unshare -rm sh -c 'mount --bind etc /etc && exec {words}'");
    api.write("etc/claude-code/managed-settings.json", "{}");
    let mut claude = api.hooked_by("claude", api.stand_in_by(&script));
    claude.hook("SessionStart");
    for file in ["managed-settings.json", "managed-settings.d/10.json"] {
        let path = format!("etc/claude-code/{file}");
        api.write(&path, r#"{"crossSessionInbound": "hold"}"#);
        api.tala("send --to claude@. hello").ok();
        assert_eq!(claude.hook("PostToolUse"), "");
        api.remove(&path);
        assert!(claude.hook("PostToolUse").contains("| hello"));
    }
}

#[test]
fn in_a_sandbox_no_list_passes_for_an_empty_one() {
    const SANDBOX: &str = "unshare -rpf --mount-proc";
    let world = World::new();
    let api = world.project("api");
    if api.sh(&format!("{SANDBOX} true")).code != 0 {
        return eprintln!("skipped: no pid namespace can be made here");
    }
    let confined =
        |variable: &str, words: &str| api.sh(&format!("{variable} {SANDBOX} tala {words}"));
    assert_eq!(confined("", "ps --all --json").json(), json!([]));
    for (variable, remedy) in [
        ("CLAUDE_CODE_CHILD_SESSION=1", "tala connect --allow claude"),
        ("CODEX_THREAD_ID=1", "tala connect --allow codex"),
        ("GEMINI_CLI=1", "without `--sandbox`"),
    ] {
        let listed = confined(variable, "ps --all --json").fails(2, r#""code":"unreachable""#);
        assert_eq!(listed.fails(2, remedy).out, "");
        confined(variable, "discover --all").warns(remedy);
        confined(variable, "send --to dba hello").fails(2, remedy);
    }
    confined("CODEX_THREAD_ID=1", "send --to dba \"it's late\"")
        .fails(2, &format!(r#"`{TALA} send --to dba 'it'"'"'s late'`"#));
    // Only `/proc` tells that a record is from another pid namespace.
    if HAS_PROC {
        let _outside = started_claude(&api, "claude");
        confined("", "ps").fails(2, "cannot see the agents outside");
    }
}
