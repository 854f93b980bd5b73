//! The daemon with a long history, against one with a short one. Every message goes in through its routes.

use std::thread;

use serde_json::json;

use crate::fixture::*;
use crate::measure::Target::*;
use crate::measure::{compare, figure, process, skipped, time};

const SENDERS: usize = 4;
const SESSIONS: usize = 10;

fn fill(project: &Folder, count: usize) {
    project.tala("start").ok();
    for n in 0..SESSIONS {
        project.call("POST /api/sessions", json!({"name": format!("s{n}")}));
    }
    let send_share = |sender: usize| {
        for n in 0..count / SENDERS {
            let route = format!("POST /api/sessions/sess_{}/messages", 1 + n % SESSIONS);
            let draft = json!({
                "sender": format!("agent-{sender}"),
                "content": "x".repeat(500),
                "idempotency_key": format!("{n:032}"),
            });
            assert_eq!(project.call(&route, draft).status, 201);
        }
    };
    thread::scope(|scope| {
        for sender in 0..SENDERS {
            scope.spawn(move || send_share(sender));
        }
    });
}

fn memory(what: &str, project: &Folder, megabytes: f64) {
    let Ok(status) = std::fs::read_to_string(format!("/proc/{}/status", project.pid())) else {
        return skipped(what, "no /proc");
    };
    let (_, rest) = status.split_once("VmRSS:").unwrap();
    let kibibytes: f64 = rest.split_whitespace().next().unwrap().parse().unwrap();
    figure(what, kibibytes * 1024.0 / 1e6, " MB", AtMost(megabytes), "");
}

pub fn run() {
    let world = World::new();
    let small = world.project("small");
    let large = world.project("large");
    fill(&small, 100);
    memory("daemon's memory, idle", &small, 5.0);
    fill(&large, 100_000);
    memory("daemon's memory, 100,000 messages", &large, 30.0);

    let agents = |project: &Folder| {
        let request = project.request("GET /api/agents", "");
        let project = project.clone();
        move || time(|| assert_eq!(project.raw(&request).status, 200))
    };
    compare(
        "/api/agents: 100,000 messages / 100",
        501,
        AtMost(1.5),
        agents(&large),
        agents(&small),
    );
    let send =
        |project: &Folder| process(project.command(&format!("send -s s0 {}", "x".repeat(500))));
    compare(
        "send: 100,000 messages / 100",
        51,
        AtMost(1.5),
        send(&large),
        send(&small),
    );

    let mut start = process(large.command("start"));
    let mut cat = large.program("cat");
    cat.arg(".tala/state/journal");
    let restart = || {
        large.tala("stop").ok();
        start()
    };
    compare(
        "start on that journal: tala / cat",
        21,
        AtMost(10.0),
        restart,
        process(cat),
    );
    memory("daemon's memory, 100,000 messages, restarted", &large, 30.0);
}
