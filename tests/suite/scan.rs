//! `tala registry scan`: change detection, and its ledger.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::fixture::*;

const LEDGER: &str = ".tala/state/scan.json";

fn scan(project: &Folder) -> Value {
    project.tala("registry scan --json").ok().json_lines()
}

/// The id and hash at each path, after `events` have been applied to `state`.
pub fn replay(state: &mut BTreeMap<String, Value>, events: &Value) {
    for event in events
        .as_array()
        .unwrap()
        .iter()
        .filter(|event| event["event"] != "scan_complete")
    {
        let (path, now) = (
            event["path"].as_str().unwrap().to_owned(),
            json!([event["id"], event["hash"]]),
        );
        let before = if event["event"] == "removed" {
            state.remove(&path)
        } else {
            state.insert(path, now)
        };
        assert_eq!(before.is_none(), event["event"] == "added", "{event}");
    }
}

/// The same, from a list of entries.
pub fn digest(list: &Value) -> BTreeMap<String, Value> {
    let pair = |entry: &Value| {
        (
            entry["provenance"]["path"].as_str().unwrap().into(),
            json!([entry["id"], entry["provenance"]["hash"]]),
        )
    };
    list.as_array().unwrap().iter().map(pair).collect()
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
        (each(&events, "event"), each(&events, "seq")),
        (json!(["removed", "added", "modified"]), json!([3, 4, 5]))
    );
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
    let begin = |n| {
        (0..5).for_each(|m| web.write(&format!("draft{m}"), spec_text(&format!("s{n}-{m}"), "")));
        web.sh(&format!(
            "mkdir -p .claude/agents && for m in 0 1 2 3 4; do mv draft$m .claude/agents/s{n}-$m.md; done"
        ))
        .ok();
        [(); 3].map(|()| web.command("registry scan --json").begin())
    };
    let scans: Vec<Background> = (0..6).flat_map(begin).collect();
    let mut events: Vec<Value> = scans
        .into_iter()
        .flat_map(|scan| scan.finish().ok().json_lines().as_array().cloned().unwrap())
        .collect();
    events.sort_by_key(|event| event["seq"].as_u64());
    let (events, mut state) = (Value::from(events), BTreeMap::new());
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
    let (world, mut dice, mut state) = (World::new(), Dice(11), BTreeMap::new());
    let web = world.project("web");
    let stored = || {
        let ledger: Value = serde_json::from_str(&web.read(LEDGER)).unwrap();
        each(&ledger["entries"], "spec")
    };
    for round in 1..=30 {
        (0..=dice.below(5)).for_each(|_| dice.disturb(&web));
        replay(&mut state, &scan(&web));
        assert_eq!(state, digest(&web.json("registry list")));
        if round % 10 == 0 {
            let incremental = stored();
            web.remove(LEDGER);
            scan(&web);
            assert_eq!(incremental, stored());
        }
    }
}

#[test]
fn an_entry_without_provenance_is_corruption_and_is_scanned_again() {
    let world = World::new();
    let web = world.project("web");
    ["a", "b"].iter().for_each(|id| web.spec(id, ""));
    scan(&web);
    web.write(
        LEDGER,
        web.read(LEDGER).replacen("\"provenance\"", "\"other\"", 1),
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
    assert_eq!(
        (each(&events, "id"), each(&events, "seq")),
        (json!(["a"]), json!([3]))
    );
    assert_eq!(web.tala("registry scan").clean(), "");
    web.write(LEDGER, "{");
    assert_eq!(
        web.tala("registry scan")
            .warns("rescanning")
            .out
            .lines()
            .count(),
        2
    );
}
