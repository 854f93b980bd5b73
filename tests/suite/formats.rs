//! What a release stored opens, whole, in every later one. `tests/formats` has a project for each format version.

use serde_json::json;

use crate::fixture::*;

const VERSION_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/v1");

/// The fixture has no dot files, so that no tool takes it for a project or ignores it.
fn restore(world: &World) -> Folder {
    let web = world.folder("web");
    let script = r#"mkdir .claude && cp -R "$0/tala" .tala && cp -R "$0/agents" .claude/agents"#;
    web.program("sh").args(["-c", script, VERSION_1]).run().ok();
    web
}

#[test]
fn version_1_of_the_journal_opens_whole() {
    let world = World::new();
    let web = restore(&world);
    let sessions = web.json("list");
    assert_eq!(each(&sessions, "name"), json!(["general", "old"]));
    assert_eq!(each(&sessions, "closed"), json!([false, true]));
    let history = web.json("history");
    assert_eq!(
        each(&history, "content"),
        json!(["first", "two\nlines, \"quoted\", é", "unread"])
    );
    assert_eq!(each(&history, "sender"), json!(["ann", "web", "ann"]));
    assert_eq!(
        each(&web.json("wait --timeout 0"), "content"),
        json!(["done", "unread"])
    );
    assert_eq!(web.json("send first --as ann --key k1"), history[0]);
    assert_eq!(web.json("send next")["id"], 5);
}

#[test]
fn version_1_of_the_scan_and_the_feed_carries_on() {
    let world = World::new();
    let web = restore(&world);
    assert_eq!(web.tala("registry scan").clean(), "");
    web.tala("start").ok();
    let feed = web.get("/api/registry/events?since=0");
    let kinds = each(&feed["events"], "event");
    let changes: Vec<_> = kinds
        .as_array()
        .unwrap()
        .iter()
        .filter(|&kind| kind != "scan_complete")
        .collect();
    assert_eq!(changes, ["added", "added", "removed", "modified"]);
    web.spec("reviewer", "tools: Grep");
    let event = web.json("registry scan");
    assert_eq!(event["seq"], json!(2));
    assert_eq!(
        event["changes"]["tools"],
        json!({"old": ["Read"], "new": ["Grep"]})
    );
}

#[test]
fn version_1_of_contacts_and_marks_is_understood() {
    let world = World::new();
    let web = restore(&world);
    assert_eq!(
        web.json("registry show reviewer")["health"]["last_activity"],
        "2026-12-25T09:00:00.000Z"
    );
    // Only a mark that was read, and found to have ended, is removed.
    web.tala("run reviewer -- true").ok();
    assert!(!web.path.join(".tala/state/run/4194304.json").exists());
}

#[test]
fn a_newer_format_is_refused_by_name_and_kept() {
    for (file, content, command, known) in [
        ("journal", "tala-journal 3\nanything", "send hi", 2),
        ("feed.json", r#"{"version": 2}"#, "start", 1),
        ("scan.json", r#"{"version": 2}"#, "registry scan", 1),
    ] {
        let world = World::new();
        let web = world.project("web");
        let path = format!(".tala/state/{file}");
        web.write(&path, content);
        web.tala(command).fails(
            2,
            &format!("{file}: format {} is newer than format {known}", known + 1),
        );
        assert_eq!(web.read(&path), content);
    }
}
