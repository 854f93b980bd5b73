//! The daemon with many messages or specs, against one with few. Every message goes in through its
//! routes.

use std::thread;

use serde_json::json;

use crate::fixture::*;
use crate::measure::Target::*;
use crate::measure::{Target, compare, figure, process, resident_megabytes, skipped, time};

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

pub fn memory(what: &str, project: &Folder, target: Target) {
    match resident_megabytes(project.pid()) {
        Some(megabytes) => figure(what, megabytes, " MB", target, ""),
        None => skipped(what, "no /proc"),
    }
}

pub fn run() {
    many_messages();
    many_specs();
}

/// A new session has the daemon scan its specs, which must not slow the sends that follow.
fn many_specs() {
    let world = World::new();
    let open_sessions = |specs: usize| {
        let project = world.project(&format!("specs-{specs}"));
        let prose = "Read the change with care, and say what is wrong.\n".repeat(160);
        for n in 0..specs {
            let text = spec_text(&format!("agent-{n}"), "") + &prose;
            project.write(&format!(".claude/agents/agent-{n}.md"), text);
        }
        project.tala("start").ok();
        let served = project.get("/api/registry/specs");
        assert_eq!(served.as_array().unwrap().len(), specs);
        let mut sessions = 0;
        // A median of single sends would leave out those that meet a scan.
        move || {
            let mut millis = 0.0;
            for _ in 0..20 {
                sessions += 1;
                millis += process(project.command(&format!("send -s s{sessions} hello")))();
            }
            assert_eq!(project.get("/api/status")["session_count"], sessions);
            millis / 20.0
        }
    };
    let what = "send that opens a session: 4,040 specs / none";
    compare(what, 21, AtMost(1.5), open_sessions(4040), open_sessions(0));
}

fn many_messages() {
    let world = World::new();
    let small = world.project("small");
    let large = world.project("large");
    fill(&small, 100);
    fill(&large, 100_000);
    memory("daemon's memory, idle", &small, Unset);
    memory("daemon's memory, 100,000 messages", &large, AtMost(30.0));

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
    memory(
        "daemon's memory, 100,000 messages, restarted",
        &large,
        AtMost(30.0),
    );
}
