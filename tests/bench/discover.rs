//! `tala discover` against `head`, `curl` and the peer.

use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use crate::fixture::*;
use crate::measure::Target::*;
use crate::measure::{compare, process, skipped};

const NO_PEER: &str = "no tala-cli; `make peer` installs it";

pub fn run() {
    let peer = std::env::var_os("PEER").and_then(|path| PathBuf::from(path).canonicalize().ok());
    stopped(peer.as_ref());
    all();
    live();
    let what = "discover, 200 on one daemon: peer / tala";
    match peer {
        Some(peer) => shared(what, &peer),
        None => skipped(what, NO_PEER),
    }
}

fn projects(world: &World, numbers: std::ops::Range<usize>) -> Vec<Folder> {
    numbers
        .map(|n| world.project(&format!("project-{n:04}")))
        .collect()
}

/// How many rows of `command`'s JSON have agents, and how many rows there are. Each benchmark
/// checks these first, so that it never times a wrong answer.
fn rows(mut command: Command) -> (usize, usize) {
    let found = command.arg("--json").run().ok().json();
    let found = found.as_array().unwrap();
    let with_agents = found.iter().filter(|row| row["agents"][0].is_object());
    (with_agents.count(), found.len())
}

fn stopped(peer: Option<&PathBuf>) {
    let world = World::new();
    let me = world.folder("me");
    let all = projects(&world, 0..2000);
    assert_eq!(rows(me.command("discover")), (0, 2000));
    let mut head = me.program("head");
    head.arg("-qc512");
    for project in &all {
        let name = project.path.file_name().unwrap().display();
        head.arg(format!("../{name}/.tala/config.json"));
    }
    compare(
        "discover, 2,000 stopped: tala / head",
        101,
        AtMost(1.4),
        process(me.command("discover")),
        process(head),
    );

    let what = "discover, 2,000 stopped: peer / tala";
    let Some(peer) = peer else {
        return skipped(what, NO_PEER);
    };
    assert_eq!(rows(peer_command(&me, peer, "discover")), (0, 2000));
    compare(
        what,
        51,
        AtLeast(5.0),
        process(peer_command(&me, peer, "discover")),
        process(me.command("discover")),
    );
}

/// Each project is a repository, and one has a hidden worktree, which only `--all` finds.
fn all() {
    let world = World::new();
    let me = world.folder("me");
    for project in projects(&world, 1..2000) {
        project.write(".git/HEAD", "ref: refs/heads/main\n");
    }
    let repository = world.repository("project-0000", true);
    let worktree = world.worktree(&repository, ".worktrees/fix", "fix");
    assert_eq!(rows(me.command("discover")), (0, 2000));
    let found = each(&me.json("discover --all"), "project");
    assert!(found.as_array().unwrap().contains(&json!(worktree.path)));
    compare(
        "discover, 2,000 stopped: --all / plain",
        101,
        AtMost(2.0),
        process(me.command("discover --all")),
        process(me.command("discover")),
    );
}

fn live() {
    let world = World::new();
    let start = |numbers| {
        let started = projects(&world, numbers);
        for project in &started {
            project.json("send hi");
        }
        started
    };
    let me = world.folder("me");
    let mut all = start(0..100);
    assert_eq!(rows(me.command("discover")), (100, 100));
    let mut curl = me.program("curl");
    curl.args(["-fZ", "--parallel-immediate", "--no-progress-meter"]);
    for project in &all {
        curl.arg(format!("http://127.0.0.1:{}/api/agents", project.port()));
    }
    compare(
        "discover, 100 live: tala / curl",
        51,
        AtMost(1.25),
        process(me.command("discover")),
        process(curl),
    );

    all.extend(start(100..200));
    for project in all.iter().step_by(4) {
        signal(project.pid(), "STOP");
    }
    assert_eq!(rows(me.command("discover")), (150, 200));
    compare(
        "discover, 200 live, 50 hung: tala / one timeout",
        5,
        AtMost(1.25),
        process(me.command("discover")),
        || 1000.0,
    );
}

fn peer_command(folder: &Folder, peer: &PathBuf, arguments: &str) -> Command {
    let mut command = folder.program(peer);
    command.args(arguments.split(' '));
    command
}

/// Both programs ask the peer's daemon, since the peer can find no other.
fn shared(what: &str, peer: &PathBuf) {
    let world = World::new();
    let me = world.folder("me");
    let home = world.folder(&world.home);
    projects(&world, 0..200);
    let _daemon = peer_command(&me, peer, "daemon").begin();
    until("the peer's daemon runs", || {
        std::fs::read(home.path.join(".tala/daemon.json")).is_ok_and(|text| text.ends_with(b"}"))
    });
    let post = |path: &str, body: Value| {
        let head = "Host: 127.0.0.1\r\nConnection: close\r\nContent-Type: application/json";
        let body = body.to_string();
        let response = home.raw(format!(
            "POST {path} HTTP/1.1\r\n{head}\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        ));
        assert!(response.status < 300, "{}", response.body);
        response.json()
    };
    let messages = format!(
        "/api/sessions/{}/messages",
        post("/api/sessions", json!({}))["id"].as_str().unwrap()
    );
    for n in 0..5000 {
        let draft = json!({
            "sender": format!("agent-{}", n % 5),
            "content": "x".repeat(500),
            "idempotency_key": n.to_string(),
        });
        post(&messages, draft);
    }
    assert_eq!(rows(peer_command(&me, peer, "discover")), (200, 200));
    assert_eq!(rows(me.command("discover --shared")), (200, 200));
    compare(
        what,
        7,
        AtLeast(50.0),
        process(peer_command(&me, peer, "discover")),
        process(me.command("discover --shared")),
    );
}
