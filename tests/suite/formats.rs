//! What a release stored opens, whole, in every later one. `tests/formats` has a project for each format version.

use std::fs;

use serde_json::json;

use crate::fixture::*;

const VERSION_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/v1");
const VERSION_2: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/v2");
const VERSION_3: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/v3");

/// Where the pairs of projects were when they were written.
const ORIGIN: &str = "/srv/tala-fixture";

/// The fixture has no dot files, so that no tool takes it for a project or ignores it.
fn restore(world: &World) -> Folder {
    let web = world.folder("web");
    let script = r#"mkdir .claude && cp -R "$0/tala" .tala && cp -R "$0/agents" .claude/agents"#;
    web.program("sh").args(["-c", script, VERSION_1]).run().ok();
    web
}

/// The projects `api` and `web` of `fixture`. `web` has written to `api`.
fn restore_pair(world: &World, fixture: &str) -> [Folder; 2] {
    ["api", "web"].map(|name| {
        let project = world.folder(name);
        let stored = format!("{fixture}/{name}/tala");
        project
            .program("cp")
            .args(["-R", &stored, ".tala"])
            .run()
            .ok();
        project
    })
}

/// `text` as if it had been written in `world`.
fn relocate(text: &str, world: &World) -> String {
    text.replace(ORIGIN, world.root.to_str().unwrap())
}

#[test]
fn version_1_of_the_journal_opens_whole() {
    let world = World::new();
    let web = restore(&world);
    let sessions = web.json("list");
    assert_eq!(each(&sessions, "name"), json!(["general", "old"]));
    assert_eq!(each(&sessions, "closed"), json!([false, true]));
    let history = web.json("history -s general");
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
fn version_1_says_when_an_agent_last_wrote() {
    let world = World::new();
    let web = restore(&world);
    assert_eq!(
        web.json("registry show reviewer")["health"]["last_activity"],
        "2026-12-25T09:00:00.000Z"
    );
}

#[test]
fn a_reply_that_is_owed_under_version_1_still_arrives() {
    let world = World::new();
    let [api, web] = restore_pair(&world, &format!("{VERSION_1}/pair"));
    let contacts = ".tala/state/contacts.json";
    web.write(contacts, relocate(&web.read(contacts), &world));
    let unread = |flags: &str| each(&web.json(&format!("wait --timeout 0 {flags}")), "content");
    assert_eq!(unread(""), json!(["owed to web"]));
    assert_eq!(unread("--as ann"), json!(["owed to ann"]));
    web.tala("wait --timeout 0").fails(3, "no message");

    // A question of version 1 can also be answered after the migration.
    assert!(
        api.read(".tala/state/journal")
            .starts_with("tala-journal 2\n")
    );
    api.tala("send --reply-to 4 late").ok();
    web.tala("wait --timeout 0").fails(3, "no message");
    assert_eq!(unread("--as ann"), json!(["late"]));
}

#[test]
fn version_2_of_the_journal_opens_whole() {
    let world = World::new();
    let [api, web] = restore_pair(&world, VERSION_2);
    let sessions = api.json("list");
    assert_eq!(each(&sessions, "name"), json!(["web", "ann", "old"]));
    assert_eq!(each(&sessions, "closed"), json!([false, false, true]));
    let history = web.json("history --to api");
    assert_eq!(each(&history, "id"), json!([1, 3, 4, 5]));
    assert_eq!(
        each(&history, "content"),
        json!([
            "May I drop it?",
            "Not yet.",
            "Now you may.",
            "two\nlines, \"quoted\", é"
        ])
    );
    assert_eq!(
        each(&history, "from"),
        json!(["web", "dba@api", "dba@api", "web"])
    );
    assert_eq!(
        each(&history, "to"),
        json!(["dba@api", "web", "web", "qa@api"])
    );
    assert_eq!(each(&history, "reply_to"), json!([null, 1, 1, null]));

    api.tala("wait --as dba --timeout 0").fails(3, "no message");
    assert_eq!(
        each(&api.json("wait --as qa --timeout 0"), "id"),
        json!([2, 5, 6])
    );
    let mut retry = web.command("send --to dba@api --key k1 --json");
    assert_eq!(retry.arg("May I drop it?").run().ok().json(), history[0]);

    // Message 7 was pruned.
    api.tala("history --message 7")
        .fails(1, "none with this id");
    assert_eq!(api.json("send next")["id"], 8);
}

/// Both projects have moved since, so only their ids can lead `web` to its reply.
#[test]
fn the_contacts_and_checkouts_of_version_2_lead_to_a_reply() {
    let world = World::new();
    let [_, web] = restore_pair(&world, VERSION_2);
    let unread = web.json("wait --timeout 0");
    assert_eq!(each(&unread, "content"), json!(["Now you may."]));
    web.tala("wait --as ann --timeout 0").fails(3, "no message");
}

#[test]
fn the_summary_of_version_2_counts_for_no_other_journal() {
    let world = World::new();
    let [api, _] = restore_pair(&world, VERSION_2);
    let summary = api.read(".tala/state/summary.json");
    assert_eq!(api.tala("status --json").json()["unread"], 2);
    // Only for a large journal is the summary looked at.
    api.command("send --as dba").feed("x".repeat(1 << 20)).ok();
    api.tala("stop").ok();
    api.write(".tala/state/summary.json", summary);
    assert_eq!(api.tala("status --json").json()["unread"], 3);
}

#[test]
fn the_file_of_changes_of_version_2_carries_on() {
    let world = World::new();
    let [_, web] = restore_pair(&world, VERSION_2);
    let stored = fs::read_to_string(format!("{VERSION_2}/changes.json")).unwrap();
    web.write("seen", relocate(&stored, &world));
    let run = web.tala("discover --root .. --changes seen --json").ok();
    let events = run.json_lines();
    assert_eq!(
        each(&events, "event"),
        json!(["daemon_stopped", "spec_fixed", "agent_exited"])
    );
    assert_eq!(events[1]["id"], "broken");
    assert_eq!(events[2]["agent"], "claude");
}

/// A conversation in `api` has asked its worktree and `web`, and ended. The worktree is gone, and
/// both repositories have been moved.
#[test]
fn the_git_directories_of_version_3_keep_a_conversations_answers() {
    let world = World::new();
    let [api, web] = ["api", "web"].map(|name| {
        let checkout = world.checkout(name);
        let stored = format!("{VERSION_3}/{name}/tala");
        let mut copy = checkout.program("cp");
        copy.args(["-R", &stored, ".git"]).run().ok();
        checkout
    });
    let contents = |folder: &Folder, line| each(&folder.json(line), "content");
    assert_eq!(contents(&api, "history"), json!(["before the agents"]));
    assert_eq!(
        contents(&web, "history -s claude"),
        json!(["Is it deployed?", "Since Monday."])
    );

    let resume = |session: &str| {
        let mut claude = api.hooked("claude");
        claude.session = session.into();
        claude.hook_with("SessionStart --everywhere", json!({"source": "resume"}));
        claude.hook("UserPromptSubmit --everywhere")
    };
    assert_eq!(resume("other"), "");
    let text = resume("asker");
    let quoted: Vec<_> = text.lines().filter(|it| it.starts_with("| ")).collect();
    assert_eq!(quoted, ["| Not yet.", "| Since Monday."]);
}

#[test]
fn version_3_keeps_guests_and_the_copies_of_what_went_to_a_host() {
    let world = World::new();
    let [api, web] = restore_pair(&world, &format!("{VERSION_3}/hosts"));
    let senders =
        |folder: &Folder, session| each(&folder.json(&format!("history -s {session}")), "from");
    assert_eq!(senders(&api, "web"), json!(["laptop::web", "dba@api"]));
    assert_eq!(
        senders(&web, "builder::api"),
        json!(["web", "builder::dba@api"])
    );
    web.tala("send --reply-to 2 thanks")
        .fails(2, "builder: not listed");
}

#[test]
fn what_version_3_counted_as_answered_stays_answered() {
    let world = World::new();
    let api = world.project("api");
    api.write(
        ".tala/state/journal",
        include_str!("../formats/v3/answers/journal"),
    );
    let answered = || {
        let all = api.json("history --all");
        let questions = all
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["kind"] == "question");
        Vec::from_iter(questions.map(|it| it["status"] == "answered"))
    };
    assert_eq!(answered(), [true, true, true, false, false]);
    api.tala("send --as docs -s other no-longer-an-answer").ok();
    assert_eq!(api.json("prune --message 8")["messages"], 1);
    assert_eq!(answered(), [true, true, true, false, false]);
    api.tala("send --as docs --reply-to 7 yes").ok();
    assert_eq!(
        each(&api.json("wait --as lead --replies"), "reply/content"),
        json!(["plain answer", "from a stranger", "asked back", "yes"])
    );
}

#[test]
fn a_newer_format_is_refused_by_name_and_kept() {
    for (file, content, command, known) in [
        ("journal", "tala-journal 3\nanything", "send hi", 2),
        ("feed.json", r#"{"version": 2}"#, "registry watch", 1),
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

#[test]
fn a_feed_of_a_later_release_stops_no_message() {
    let world = World::new();
    let web = world.project("web");
    web.write(".tala/state/feed.json", r#"{"version": 2}"#);
    web.tala("send hi --as ann").clean();
    assert_eq!(web.json("wait")[0]["content"], "hi");
    web.tala("stop").ok();
    assert_eq!(web.read(".tala/state/feed.json"), r#"{"version": 2}"#);
}
