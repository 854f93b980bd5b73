//! Whether a spec's own tool loads it. The expected values are what the real tools did.

use serde_json::{Value, json};

use crate::fixture::*;
use crate::specs::entry;

const CLAUDE: &str = ".claude/agents/x.md";
const CODEX: &str = ".codex/agents/x.toml";
const COPILOT: &str = ".github/agents/x.agent.md";
const GEMINI: &str = ".gemini/agents/x.md";
const OPENCODE: &str = ".opencode/agents/x.md";

const ROLE: &str = "name = 'x'\ndescription = 'd'\ndeveloper_instructions = 'Work.'\n";

fn front(yaml: &str) -> String {
    format!("---\n{yaml}\n---\nWork.\n")
}

fn with(yaml: &str) -> String {
    spec_text("x", yaml)
}

#[track_caller]
fn assert_no_error(entry: &Value) {
    for problem in entry["problems"].as_array().unwrap() {
        assert_eq!(problem["severity"], "warning", "{entry}");
    }
}

#[test]
fn odd_files_that_load_are_read_as_their_tool_reads_them() {
    let described = |text: &str| front(&format!("name: x\ndescription: {text}"));
    let remote = front("name: x\nagent_card_url: http://localhost/card");
    for (path, text, field, expected) in [
        (
            CLAUDE,
            described("@ann asks"),
            "description",
            json!("@ann asks"),
        ),
        (
            CLAUDE,
            described("**Do** it"),
            "description",
            json!("**Do** it"),
        ),
        (
            CLAUDE,
            described("`ls` it"),
            "description",
            json!("`ls` it"),
        ),
        (
            CLAUDE,
            described("If: so\nmine: b: c"),
            "metadata/mine",
            json!("b: c"),
        ),
        (
            CLAUDE,
            with("hint: [a] [b]\ntools: [R]"),
            "tools",
            json!(["R"]),
        ),
        (CLAUDE, with("tools: *"), "tools", json!(["*"])),
        (
            CLAUDE,
            with("tools:\n\t- A\n\t- B"),
            "tools",
            json!(["A", "B"]),
        ),
        (
            CLAUDE,
            with("tools: A B(c d)"),
            "tools",
            json!(["A", "B(c d)"]),
        ),
        (CLAUDE, with("hooks: {pre: a}"), "denied_tools", json!([])),
        (".claude/agents/README.md", with(""), "id", json!("x")),
        (
            CODEX,
            ROLE.into(),
            "metadata",
            json!({"name": "x", "description": "d"}),
        ),
        (COPILOT, with("agents: [Explore]"), "problems", json!([])),
        (
            GEMINI,
            with("temperature: 0.50\ntools: [glob]"),
            "problems",
            json!([]),
        ),
        (GEMINI, remote, "problems", json!([])),
        (
            OPENCODE,
            "Only prose.".into(),
            "status",
            json!("registered"),
        ),
        (OPENCODE, with("mine: a: b"), "metadata/mine", json!("a: b")),
        (OPENCODE, with("tools: {read: true}"), "tools", Value::Null),
        (
            OPENCODE,
            with("permission: {edit: deny}"),
            "denied_tools",
            json!(["edit"]),
        ),
        (OPENCODE, with("color: '#00ffAA'"), "problems", json!([])),
        (OPENCODE, front("name: y\nmine: @a"), "id", json!("x")),
    ] {
        let entry = entry(path, &text);
        assert_eq!(entry["loads"], true, "{text}");
        assert_eq!(
            entry.pointer(&format!("/{field}")),
            Some(&expected),
            "{text}"
        );
        assert_no_error(&entry);
    }
}

#[test]
fn a_refused_file_stays_listed_with_the_tool_the_cause_and_its_line() {
    let colon = front("name: x\ndescription: Use when: asked");
    let server = with("mcp-servers: {a: {command: b}}");
    for (path, text, line, cause) in [
        (CLAUDE, front("name: x"), 2, "no `description`"),
        (CLAUDE, spec_text("a:b", ""), 2, "no `:`"),
        (CLAUDE, spec_text("-a", ""), 2, "no leading `-`"),
        (CLAUDE, spec_text("7", ""), 2, "`name` must be text"),
        (CLAUDE, front("Name: x\ndescription: d"), 2, "lower case"),
        (CLAUDE, format!("\n{}", with("")), 1, "a blank line"),
        (CLAUDE, with("hooks: []"), 4, "`hooks` must be a map"),
        (CLAUDE, colon.replace('\n', "\r\n"), 3, "invalid YAML"),
        (".claude/agents/x.MD", with(""), 1, "end in `.md`"),
        (".claude/agents/x.toml", ROLE.into(), 1, "end in `.md`"),
        (CODEX, ROLE.replace("name", "#"), 1, "no `name`"),
        (CODEX, format!("{ROLE}domain = 'a'"), 4, "remove `domain`"),
        (COPILOT, "Only prose.".into(), 1, "no `description`"),
        (COPILOT, colon.clone(), 3, "invalid YAML"),
        (COPILOT, server, 4, "each have `tools`"),
        (COPILOT, with("description: again"), 4, "twice"),
        (
            GEMINI,
            with("capabilities: [a]"),
            4,
            "remove `capabilities`",
        ),
        (GEMINI, with("tools: [Read]"), 4, "own tool names"),
        (GEMINI, with("tools: glob"), 4, "must be a list"),
        (GEMINI, spec_text("Big", ""), 2, "a to z"),
        (
            GEMINI,
            format!("\u{FEFF}{}", with("")),
            1,
            "byte order mark",
        ),
        (".gemini/agents/_x.md", with(""), 1, "begin with `_`"),
        (".gemini/agents/sub/x.md", with(""), 1, "subfolders"),
        (OPENCODE, with("disable: true"), 4, "`disable` is true"),
        (OPENCODE, with("color: red"), 4, "does not start at all"),
        (OPENCODE, with("tools: read"), 4, "does not start at all"),
    ] {
        let entry = entry(path, &text);
        assert_eq!(entry["status"], "registered", "{text}");
        assert_eq!(entry["loads"], false, "{text}");
        assert_no_error(&entry);
        let mut problems = entry["problems"].as_array().unwrap().iter();
        let refusal = problems.find(|it| it["code"] == "host_rejects").unwrap();
        let message = refusal["message"].as_str().unwrap();
        assert!(message.starts_with(entry["dialect"].as_str().unwrap()));
        assert!(message.contains(cause), "{message}");
        assert_eq!(refusal["line"], line, "{message}");
    }
}

#[test]
fn loads_is_null_where_no_rule_is_known() {
    for (path, text) in [
        (".aiad/agents/x.md", with("")),
        (".cursor/agents/x.md", with("")),
        (CODEX, format!("{ROLE}some_new_setting = 1")),
    ] {
        assert_eq!(entry(path, text)["loads"], Value::Null, "{path}");
    }
}

#[test]
fn refusals_and_notes_fail_only_a_strict_check() {
    let world = World::new();
    let here = world.folder("here");
    here.write(".claude/agents/todo.md", "# Things to do\n");
    here.write(".claude/agents/page.md", front("title: \"a\" b"));
    here.write(".gemini/agents/_parked.md", with(""));
    here.write(GEMINI, with(""));
    let codes = json!(["invalid_yaml", "no_metadata", "host_rejects"]);
    assert_eq!(each(&here.json("registry check"), "code"), codes);
    here.tala("registry check --strict").fails(1, "");
    assert_eq!(here.json("registry show x")["provenance"]["path"], GEMINI);
}

#[test]
fn a_stray_byte_that_the_tool_reads_past_is_a_warning() {
    let text = b"---\nname: x\ndescription: Caf\xE9\n---\n";
    let entry = entry(CLAUDE, text);
    assert_eq!(entry["loads"], true);
    assert_eq!(each(&entry["problems"], "code"), json!(["encoding"]));
    assert_no_error(&entry);
}

#[test]
fn toml_and_json_have_the_tolerance_and_the_limits_of_yaml() {
    let settings = "{\n// Mine.\n\"agent\": {\"x\": {\"description\": \"d\",},},\n}\n";
    for (path, clean) in [(CODEX, ROLE), ("opencode.json", settings)] {
        for bytes in [
            format!("\u{FEFF}{clean}").into_bytes(),
            clean.replace('\n', "\r\n").into(),
            clean.replace('\n', "\r").into(),
            utf16(clean),
        ] {
            let entry = entry(path, bytes);
            assert_eq!(entry["id"], "x");
            assert_eq!(entry["description"], "d");
        }
    }
    let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    let long_list = format!("[{}]", "1,".repeat(100_001));
    for value in [nested(70), nested(100_000), long_list] {
        for (path, text) in [
            (CODEX, format!("a = {value}")),
            ("opencode.json", format!("{{\"a\": {value}}}")),
        ] {
            let entry = entry(path, text);
            assert_eq!(entry["status"], "unknown");
            assert_eq!(each(&entry["problems"], "code"), json!(["limit"]), "{path}");
        }
    }
    for (path, text, code) in [
        (CODEX, "a = 1\nb = [", "invalid_toml"),
        ("opencode.json", "{\n\"a\" 1}", "invalid_json"),
    ] {
        let problems = &entry(path, text)["problems"];
        assert_eq!(each(problems, "code"), json!([code]));
        assert_eq!(each(problems, "line"), json!([2]));
    }
}

#[test]
fn discover_reports_a_refused_spec_as_broken() {
    let world = World::new();
    let me = world.folder("me");
    let web = world.project("web");
    let changes = || me.tala("discover --changes seen --json").ok().json_lines();
    web.spec("a", "");
    changes();
    web.spec("a", "hooks: []");
    assert_eq!(each(&changes(), "event"), json!(["spec_broken"]));
}
