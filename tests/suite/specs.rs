//! Reading spec files: the dialects, the shapes of their fields, and files that cannot be read.

use serde_json::{Value, json};

use crate::fixture::*;

/// The one entry that `text` at `path` gives, in a folder that is no project.
pub fn entry(path: &str, text: impl AsRef<[u8]>) -> Value {
    let world = World::new();
    let here = world.folder("here");
    here.write(path, text);
    let list = here.json("registry list");
    assert_eq!(each(&list, "provenance/path"), json!([path]));
    list[0].clone()
}

#[test]
fn each_dialect_has_its_own_rule_for_ids() {
    let world = World::new();
    let here = world.folder("here");
    let named = "---\nname: named\ndescription: d\n---\n";
    for (path, text) in [
        (
            ".aiad/agents/a.md",
            "---\nagent-id: declared\nname: named\n---\n",
        ),
        (".aiad/agents/plain.agent.md", "---\ndescription: d\n---\n"),
        (".claude/agents/x.md", named),
        (".claude/agents/README.md", "# About"),
        (".claude/agents/notes.txt", "no spec"),
        (".cursor/agents/file.md", "---\ndescription: d\n---\n"),
        (".gemini/agents/x.md", named),
        (".github/agents/sub/pilot.agent.md", named),
        (".opencode/agent/core/open.md", "---\ndescription: d\n---\n"),
        (".opencode/agents/x.md", "---\nname: open\n---\n"),
    ] {
        here.write(path, text);
    }
    let list = here.json("registry list");
    assert_eq!(
        each(&list, "id"),
        json!([
            "core/open",
            "declared",
            "file",
            "named",
            "named",
            "open",
            "pilot",
            "plain"
        ])
    );
    assert_eq!(
        each(&list, "dialect"),
        json!([
            "opencode", "aiad", "cursor", "claude", "gemini", "opencode", "copilot", "aiad"
        ])
    );
    assert_eq!(each(&list, "status"), json!(vec!["registered"; 8]));
    assert_eq!(list[6]["domains"], json!(["sub"]));
    here.tala("registry show named")
        .fails(2, "pick one of claude:named, gemini:named");
    assert_eq!(here.json("registry show gemini:named")["dialect"], "gemini");
    assert!(!here.path.join(".tala").exists());
}

#[test]
fn fields_are_taken_from_every_shape() {
    for (yaml, field, expected) in [
        ("", "tools", Value::Null),
        ("tools: []", "tools", json!([])),
        (
            "tools: Read, Bash(git add, git commit),Grep",
            "tools",
            json!(["Read", "Bash(git add, git commit)", "Grep"]),
        ),
        (
            "tools: {write: false, read: true}",
            "tools",
            json!(["read"]),
        ),
        (
            "capabilities: {allowed_tools: [Read], max: 3}",
            "tools",
            json!(["Read"]),
        ),
        (
            "capabilities: {allowed_tools: [Read], max: 3}",
            "capabilities",
            json!([]),
        ),
        (
            "capabilities: [{name: a, x: 1}, b, b]",
            "capabilities",
            json!(["a", "b"]),
        ),
        ("display_name: 007", "name", json!("007")),
        (
            "category: c\nmetadata: {domain: [a, b]}",
            "domains",
            json!(["a", "b"]),
        ),
        (
            "authority_level: high\nhierarchy: {level: 2}",
            "authority",
            json!("L2"),
        ),
        ("authority: {level: L3 Strategic}", "authority", json!("L3")),
        ("tier: L10", "authority", json!("L10")),
        (
            "dependencies: [a, 'subagent:b', 'context:c']\nrequires: {agents: [d]}\nextends: agent:e",
            "dependencies",
            json!(["a", "b", "d", "e"]),
        ),
        (
            "dependencies: {context: [c], subagents: [b]}",
            "external_dependencies",
            json!(["context:c"]),
        ),
        (
            "handoffs: [{label: l, agent: a}]\nagents: ['*', b]\nhierarchy: {reports_to: c}",
            "handoffs",
            json!(["a", "b", "c"]),
        ),
        (
            "doctrine: d\ncompliance: c",
            "enforcement",
            json!({"doctrine": "d", "compliance": "c"}),
        ),
        ("deprecated: true", "status", json!("deprecated")),
        ("base: &b {tools: [Read]}\n<<: *b", "tools", json!(["Read"])),
        (
            "v: [1.10, 2, yes, true, ~]",
            "metadata/v",
            json!(["1.10", 2, "yes", true, null]),
        ),
        (
            "tools: a\nTools: b",
            "problems/0/code",
            json!("duplicate_key"),
        ),
        (
            "color: a\ncolor: b",
            "problems/0/code",
            json!("duplicate_key"),
        ),
    ] {
        let entry = entry(".claude/agents/x.md", spec_text("x", yaml));
        assert_eq!(
            entry.pointer(&format!("/{field}")),
            Some(&expected),
            "{yaml}"
        );
    }
}

#[test]
fn aiad_metadata_is_the_first_fenced_block_with_its_marker() {
    let before = "---\ntitle: For a site\n---\n# T\n````md\n```yaml\nagent-spec: quoted\n```\n````\n```yaml\nother: 1\n```\n```yaml\n";
    let after = "```\n## Capabilities\n- one\n  - detail\n* two\n* * *\n---\n## Other\n- three\n";
    for block in [
        "agent-spec: \"1.0\"\nname: a\ndomain: d\n",
        "agent-spec:\n  description: Use: it\n  name: a\n\n  domain: d\nname: [not: valid\n",
    ] {
        let entry = entry(".aiad/agents/x.agent.md", format!("{before}{block}{after}"));
        assert_eq!(entry["id"], "a");
        assert_eq!(entry["domains"], json!(["d"]));
        assert_eq!(entry["capabilities"], json!(["one", "two"]));
    }
}

#[test]
fn an_unquoted_description_is_recovered_up_to_the_next_known_key() {
    for (description, claude_loads_it) in [
        ("Use when: asked", true),
        (
            "Examples: <example>\nContext: x\nuser: \"hi\"\n\nassistant: ok",
            true,
        ),
        ("Plain.\n<example>\nuser: hi", false),
        ("[Beta] Use when: asked", true),
        (
            "Use: it\n<example>\nStatus: deprecated\n</example>\nName: Bob\n...\nend",
            false,
        ),
        ("Plain.\nExamples:\n- User: \"a\" <tool>", false),
    ] {
        let yaml = format!("name: x\ndescription: {description}\n# note\nmodel: m\nextends: y");
        let entry = entry(".claude/agents/x.md", format!("---\n{yaml}\n---\n"));
        assert_eq!(entry["description"], description);
        assert_eq!(entry["metadata"]["model"], "m");
        assert_eq!(entry["loads"], claude_loads_it, "{description}");
        let problems = own_problems(&entry);
        let codes = json!(["unquoted_description", "missing_dependency"]);
        assert_eq!(each(&problems, "code"), codes);
        let last_line = 5 + description.lines().count();
        assert_eq!(each(&problems, "line"), json!([3, last_line]));
    }
}

/// The problems of `entry`, less those that only say that its tool refuses it.
fn own_problems(entry: &Value) -> Value {
    let mut problems = entry["problems"].as_array().unwrap().clone();
    problems.retain(|problem| problem["code"] != "host_rejects");
    problems.into()
}

#[test]
fn an_untidy_file_reads_as_the_clean_one() {
    let clean = "---\nname: x\ndescription: |\n  One\n  two é\ntools: [Read]\n---\nBody\n---\nname: other\n---\n";
    let mapped = |mut entry: Value| {
        entry["problems"] = own_problems(&entry);
        for key in ["provenance", "metadata", "loads"] {
            entry[key] = Value::Null;
        }
        entry
    };
    let expected = mapped(entry(".claude/agents/x.md", clean));
    assert_eq!(expected["id"], "x");
    assert_eq!(expected["description"], "One\ntwo é");
    let mixed_ends = clean.replacen('\n', "\r\n", 3).replacen("é\n", "é\r", 1);
    let capitals = clean.replace("name", "NAME").replace("tools", "Tools");
    for bytes in [
        format!("\u{FEFF}{clean}").into_bytes(),
        utf16(clean),
        clean.replace('\n', "\r\n").into(),
        mixed_ends.into(),
        format!("\n \n{clean}").into(),
        clean.replace("---", "--- \t").into(),
        capitals.into(),
    ] {
        let text = String::from_utf8_lossy(&bytes);
        assert_eq!(
            mapped(entry(".claude/agents/x.MD", &bytes)),
            expected,
            "{text}"
        );
    }
    let world = World::new();
    world.folder("shared").write("x.md", clean);
    for (name, link, target) in [
        ("file", ".claude/agents/x.md", "shared/x.md"),
        ("folder", ".claude/agents", "shared"),
    ] {
        let here = world.folder(name);
        here.link(link, world.root.join(target));
        assert_eq!(mapped(here.json("registry show x")), expected);
    }
}

#[test]
fn links_that_loop_are_not_followed() {
    let world = World::new();
    let here = world.folder("here");
    here.write(".claude/agents/real/x.md", spec_text("x", ""));
    here.write("docs/guide.md", "no spec");
    for (link, target) in [
        ("alias", "real"),
        ("real/up", ".."),
        ("top", "../.."),
        ("self", "self"),
    ] {
        here.link(&format!(".claude/agents/{link}"), target);
    }
    assert_eq!(
        each(&here.json("registry list"), "provenance/path"),
        json!([".claude/agents/real/x.md"])
    );
}

#[test]
fn a_file_that_cannot_be_read_is_listed_with_its_line_and_cause() {
    let world = World::new();
    let here = world.folder("here");
    let laughs: String = (1..30)
        .map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1))
        .collect();
    let chain: String = (1..100)
        .map(|n| format!("a{n}: &a{n} [*a{}]\n", n - 1))
        .collect();
    let files: [(&str, Vec<u8>, usize, &str); 14] = [
        (
            "alias-bomb.md",
            spec_text("x", &format!("a0: &a0 x\n{laughs}")).into(),
            14,
            "aliases expanded",
        ),
        (
            "alias-chain.md",
            spec_text("x", &format!("a0: &a0 x\n{chain}")).into(),
            68,
            "limit of 64",
        ),
        (
            "brackets.md",
            spec_text("x", &format!("a: {}", "[".repeat(100_000))).into(),
            4,
            "limit of 64",
        ),
        ("dangling.md", Vec::new(), 1, "a broken symbolic link"),
        ("empty.md", Vec::new(), 1, "no metadata"),
        ("fifo.md", Vec::new(), 1, "not a regular file"),
        ("huge.md", Vec::new(), 1, "the limit of 1 MiB"),
        (
            "invalid.md",
            spec_text("x", "context: fork\nmine: \"a\" b").into(),
            5,
            "invalid YAML",
        ),
        ("junk.md", b"\x7fELF\n\xFF\xFE\0\x01".into(), 2, "not UTF-8"),
        ("list.md", b"---\n- a\n---\n".into(), 2, "no metadata"),
        (
            "nameless.md",
            b"---\ndescription: d\n---\n".into(),
            2,
            "no `name`",
        ),
        (
            "prose.md",
            b"# Title\n---\nname: x\n---\n".into(),
            1,
            "no metadata",
        ),
        ("spec.toml", b"name = 'x".into(), 1, "invalid TOML"),
        ("unclosed.md", b"\n---\nname: x\n".into(), 2, "never ends"),
    ];
    for (name, bytes, ..) in &files {
        here.write(&format!(".claude/agents/{name}"), bytes);
    }
    here.sh("cd .claude/agents && rm fifo.md && mkfifo fifo.md && ln -sf nowhere dangling.md")
        .ok();
    std::fs::File::create(here.path.join(".claude/agents/huge.md"))
        .unwrap()
        .set_len(1 << 30)
        .unwrap();
    here.spec("works", "");

    let list = here
        .sh("ulimit -d 262144; tala registry list --json")
        .ok()
        .json();
    let mut list = list.as_array().unwrap().clone();
    list.sort_by_key(|entry| entry["provenance"]["path"].to_string());
    assert_eq!(list[4]["id"], "empty");
    assert_eq!(list[7]["id"], "x");
    let notes = ["empty.md", "list.md", "nameless.md", "prose.md"];
    for (entry, (name, _, line, cause)) in list.iter().zip(&files) {
        let problem = &entry["problems"][0];
        let severity = if notes.contains(name) {
            "warning"
        } else {
            "error"
        };
        assert_eq!(entry["status"], "unknown", "{name}");
        assert_eq!(problem["severity"], severity, "{name}");
        assert_eq!(problem["line"], *line, "{name}");
        assert!(
            problem["message"].as_str().unwrap().contains(cause),
            "{name}: {problem}"
        );
    }
    assert_eq!(list[files.len()]["status"], "registered");
}

#[test]
fn slips_that_leave_a_spec_readable_are_warnings() {
    for (rest, description, code) in [
        (
            &b"description:\n  Draws.\n  Examples: a\n---\n"[..],
            "Draws.\n  Examples: a",
            "unquoted_description",
        ),
        (
            b"description: Fixes issue #12 fast\n---\n",
            "Fixes issue",
            "unquoted_description",
        ),
        (b"description: d\n---\nCaf\xE9\n", "d", "encoding"),
    ] {
        let entry = entry(
            ".claude/agents/x.md",
            [b"\xEF\xBB\xBF---\nname: x\n", rest].concat(),
        );
        assert_eq!(entry["status"], "registered");
        assert_eq!(entry["description"], description);
        assert_eq!(each(&own_problems(&entry), "code"), json!([code]));
    }
}

#[test]
fn long_names_and_lists_cost_little() {
    let world = World::new();
    let here = world.folder("here");
    let long = "a".repeat(400_000);
    let names: String = (0..4000).map(|n| format!("n{n},")).collect();
    here.write(".claude/agents/a.md", format!("---\nname: {long}\n---\n"));
    here.spec("b", &format!("dependencies: {}", "x,".repeat(200_000)));
    here.spec(
        "c",
        &format!("extends: {long}b\ndependencies:\n  ? {long}\n  : {names}"),
    );
    let problems = here
        .sh("ulimit -d 262144; tala registry check --json")
        .json();
    assert_eq!(
        each(&problems, "code"),
        json!(["limit", "limit", "missing_dependency"])
    );
}
