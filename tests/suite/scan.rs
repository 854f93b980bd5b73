//! `tala registry scan`: change detection, and its snapshot.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::fixture::*;

const SNAPSHOT: &str = ".tala/state/scan.json";

fn scan(project: &Folder) -> Value {
    project.tala("registry scan --json").ok().json_lines()
}

/// The id and hash at each path, after `events` have been applied to `state`.
pub fn replay(state: &mut BTreeMap<String, Value>, events: &Value) {
    for event in events.as_array().unwrap() {
        if event["event"] == "scan_complete" {
            continue;
        }
        let path = event["path"].as_str().unwrap();
        let before = if event["event"] == "removed" {
            state.remove(path)
        } else {
            state.insert(path.into(), json!([event["id"], event["hash"]]))
        };
        assert_eq!(before.is_none(), event["event"] == "added", "{event}");
    }
}

/// The same, from a list of entries.
pub fn digest(list: &Value) -> BTreeMap<String, Value> {
    let mut state = BTreeMap::new();
    for entry in list.as_array().unwrap() {
        let provenance = &entry["provenance"];
        let path = provenance["path"].as_str().unwrap();
        state.insert(path.into(), json!([entry["id"], provenance["hash"]]));
    }
    state
}

#[test]
fn content_makes_events_and_times_do_not() {
    let world = World::new();
    let web = world.project("web");
    web.spec("a", "color: red");
    web.spec("b", "");
    assert!(
        web.tala("registry scan")
            .clean()
            .ends_with("Z added b .claude/agents/b.md\n")
    );
    web.sh("touch -t 200001010000 .claude/agents/a.md").ok();
    assert_eq!(web.tala("registry scan").clean(), "");

    web.spec("a", "color: tan");
    web.sh(
        "touch -t 200001010000 .claude/agents/a.md && mv .claude/agents/b.md .claude/agents/0.md",
    )
    .ok();
    let events = scan(&web);
    assert_eq!(
        each(&events, "event"),
        json!(["removed", "added", "modified"])
    );
    assert_eq!(each(&events, "seq"), json!([3, 4, 5]));
    assert_eq!(
        events[2]["changes"],
        json!({"color": {"old": "red", "new": "tan"}})
    );
    web.spec("c", "");
    assert_eq!(each(&scan(&web), "id"), json!(["c"]));
    assert_eq!(
        each(&web.json("registry list"), "provenance/scan"),
        json!([2, 2, 3])
    );
    world
        .folder("bare")
        .tala("registry scan")
        .fails(2, "tala init");
}

#[test]
fn a_modification_names_exactly_the_fields_that_changed() {
    let world = World::new();
    let web = world.project("web");
    for (before, after, fields) in [
        (
            "category: a",
            "category: b\nmodel: m",
            json!(["domains", "model"]),
        ),
        ("tools: a, b", "tools: [a, b] # same", json!([])),
        (
            "depends_on: [x]",
            "depends_on: [x, y]",
            json!(["dependencies"]),
        ),
        (
            "metadata: {domain: a, v: 1}",
            "metadata: {domain: b, v: 1}",
            json!(["domains"]),
        ),
        (
            "metadata: {domain: a, v: 1}",
            "metadata: {domain: b, v: 2}",
            json!(["domains", "metadata"]),
        ),
        (
            "handoffs: [{agent: a, prompt: x}]",
            "handoffs: [{agent: a, prompt: y}]",
            json!(["handoffs"]),
        ),
        (
            "domain: a\ncategory: x",
            "domain: a\ncategory: y",
            json!(["category"]),
        ),
        ("", "deprecated: true", json!(["status"])),
        ("---\nOld prose", "---\nNew prose", json!(["body"])),
    ] {
        web.spec("a", before);
        scan(&web);
        web.spec("a", after);
        assert_eq!(each(&scan(&web), "fields"), json!([fields]), "{after}");
    }
}

#[test]
fn scans_at_once_neither_lose_nor_repeat_an_event() {
    let world = World::new();
    let web = world.project("web");
    let mut scans = Vec::new();
    for n in 0..6 {
        for m in 0..5 {
            web.write(&format!("draft{m}"), spec_text(&format!("s{n}-{m}"), ""));
        }
        let moves = format!("for m in 0 1 2 3 4; do mv draft$m .claude/agents/s{n}-$m.md; done");
        web.sh(&format!("mkdir -p .claude/agents && {moves}")).ok();
        for _ in 0..3 {
            scans.push(web.command("registry scan --json").begin());
        }
    }
    let mut events: Vec<Value> = Vec::new();
    for scan in scans {
        events.extend_from_slice(scan.finish().ok().json_lines().as_array().unwrap());
    }
    events.sort_by_key(|event| event["seq"].as_u64());
    let events = Value::from(events);
    let mut state = BTreeMap::new();
    assert_eq!(each(&events, "seq"), (1..=30).collect::<Value>());
    replay(&mut state, &events);
    assert_eq!(state, digest(&web.json("registry list")));
}

#[test]
#[cfg(target_os = "linux")]
fn events_that_could_not_be_printed_come_again() {
    let world = World::new();
    let web = world.project("web");
    web.spec("a", "");
    web.sh("tala registry scan >/dev/full")
        .fails(2, "No space left");
    web.tala("start").ok();
    assert_eq!(each(&scan(&web), "id"), json!(["a"]));
}

#[test]
fn an_incremental_scan_after_random_edits_equals_a_fresh_one() {
    let world = World::new();
    let mut dice = Dice(11);
    let mut state = BTreeMap::new();
    let web = world.project("web");
    let stored = || {
        let snapshot: Value = serde_json::from_str(&web.read(SNAPSHOT)).unwrap();
        each(&snapshot["entries"], "spec")
    };
    for round in 1..=30 {
        for _ in 0..=dice.below(5) {
            dice.disturb(&web);
        }
        replay(&mut state, &scan(&web));
        assert_eq!(state, digest(&web.json("registry list")));
        if round % 10 == 0 {
            let incremental = stored();
            web.remove(SNAPSHOT);
            scan(&web);
            assert_eq!(incremental, stored());
        }
    }
}

#[test]
fn an_entry_without_provenance_is_corruption_and_is_scanned_again() {
    let world = World::new();
    let web = world.project("web");
    web.spec("a", "");
    web.spec("b", "");
    scan(&web);
    web.write(
        SNAPSHOT,
        web.read(SNAPSHOT)
            .replacen("\"provenance\"", "\"other\"", 1),
    );
    assert_eq!(
        each(
            &web.tala("registry list --json").warns("corrupt").json(),
            "id"
        ),
        json!(["a", "b"])
    );
    let events = web
        .tala("registry scan --json")
        .warns("scan.json: corrupt: missing field `provenance`")
        .json_lines();
    assert_eq!(each(&events, "id"), json!(["a"]));
    assert_eq!(each(&events, "seq"), json!([3]));
    assert_eq!(web.tala("registry scan").clean(), "");
    web.write(SNAPSHOT, "{");
    assert_eq!(
        web.tala("registry scan")
            .warns("rescanning")
            .out
            .lines()
            .count(),
        2
    );
}

#[test]
fn a_line_says_when_a_spec_broke_or_was_mended() {
    let world = World::new();
    let web = world.project("web");
    web.spec("a", "");
    scan(&web);
    web.spec("a", "hooks: []");
    let line = web.tala("registry scan").clean();
    let broken = ".claude/agents/a.md: hooks, loads (broken: claude does not load this: `hooks`";
    assert!(line.contains(broken), "{line}");
    web.spec("a", "");
    assert!(web.tala("registry scan").clean().ends_with(" (mended)\n"));

    web.write(".claude/agents/a.md", spec_text("other", "x: \"a\" b"));
    assert_eq!(each(&scan(&web), "condition"), json!([null, "broken"]));
    web.spec("a", "");
    assert_eq!(each(&scan(&web), "condition"), json!([null, "mended"]));
}

#[test]
fn events_follow_entries_where_files_and_entries_are_not_one_to_one() {
    let world = World::new();
    let web = world.project("web");
    let settings = |a: &str, b: &str| {
        let agents = json!({"a": {"description": a}, "b": {"description": "B", "model": b}});
        web.write("opencode.json", json!({"agent": agents}).to_string());
    };
    settings("A", "m1");
    web.write(".opencode/agents/b.md", "---\ndescription: Mine\n---\n");
    web.write(".claude/skills/s/SKILL.md", spec_text("s", ""));
    let events = scan(&web);
    assert_eq!(each(&events, "id"), json!(["s", "b", "a"]));
    assert_eq!(each(&events, "kind"), json!(["skill", "agent", "agent"]));

    settings("New", "m1");
    assert_eq!(each(&scan(&web), "id"), json!(["a"]));
    settings("New", "m2");
    let events = scan(&web);
    assert_eq!(each(&events, "path"), json!([".opencode/agents/b.md"]));
    assert_eq!(each(&events, "fields"), json!([["model"]]));
    assert_eq!(
        each(&web.json("registry list"), "provenance/scan"),
        json!([2, 3])
    );

    web.remove(".opencode/agents/b.md");
    assert_eq!(each(&scan(&web), "event"), json!(["removed", "added"]));
    let below = world.folder("web/sub");
    below.spec("nested", "");
    web.home().spec("mine", "");
    assert_eq!(below.tala("registry scan").clean(), "");
}

#[test]
fn a_release_that_reads_a_file_otherwise_reports_no_change() {
    let world = World::new();
    let web = world.project("web");
    web.spec("a", "tools: Read Grep");
    scan(&web);
    let mut snapshot: Value = serde_json::from_str(&web.read(SNAPSHOT)).unwrap();
    let fields = &mut snapshot["entries"][0]["spec"]["fields"];
    fields["tools"] = json!(["Read Grep"]);
    fields["of_a_later_release"] = json!(1);
    fields.as_object_mut().unwrap().remove("loads");
    web.write(SNAPSHOT, snapshot.to_string());
    assert_eq!(web.tala("registry scan").clean(), "");
    web.spec("a", "tools: Read Grep\ncolor: red");
    assert_eq!(each(&scan(&web), "fields"), json!([["color"]]));
}
