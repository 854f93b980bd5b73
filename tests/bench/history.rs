//! Everyday commands in a project with a very long history, against one with a short one.

use std::net::TcpStream;

use serde_json::json;

use crate::daemon::memory;
use crate::fixture::http::Response;
use crate::fixture::*;
use crate::hook::Agent;
use crate::journal::History;
use crate::measure::Target::{AtMost, Unset};
use crate::measure::{compare, process};

const WAITERS: usize = 200;

const LONG: History = History {
    messages: 1_000_000,
    sessions: 50_000,
    senders: WAITERS,
    is_read: true,
};

const SHORT: History = History {
    messages: 100,
    sessions: 5,
    ..LONG
};

/// A project with a history and one connected agent. It is alone in its world, so that `find`
/// meets no other history.
struct Side {
    agent: Agent,
    project: Folder,
    _world: World,
}

impl Side {
    fn new(history: &History) -> Self {
        let world = World::new();
        let project = world.project("project");
        for n in 0..10 {
            project.spec(&format!("agent-{n}"), "");
        }
        project.spec("reviewer", "");
        history.write(&project);
        Self {
            agent: Agent::start(&project),
            project,
            _world: world,
        }
    }
}

/// The long side and the short one.
struct Sides([Side; 2]);

impl Sides {
    /// Compares the work that `prepare` gives for each side.
    fn compare<F: FnMut() -> f64>(&self, what: &str, prepare: impl Fn(&Side) -> F) {
        let what = format!("1,000,000 / 100: {what}");
        let [long, short] = &self.0;
        compare(&what, 101, AtMost(1.5), prepare(long), prepare(short));
    }

    fn run(&self, arguments: &str) {
        for side in &self.0 {
            side.project.tala(arguments).ok();
        }
    }
}

pub fn run() {
    let sides = Sides([Side::new(&LONG), Side::new(&SHORT)]);
    let long = &sides.0[0].project;
    memory("daemon's memory, 1,000,000 messages", long, AtMost(100.0));
    glances(&sides, "running");
    sides.run("stop");
    glances(&sides, "stopped");
    assert!(!long.is_running());
    first_commands(&sides);
    sides.run("start");
    sessions(&sides);
    sides.compare("hook after a send to another", hook_after_a_send);
    for side in &sides.0 {
        side.agent.check_delivery();
    }
    send_with_waiters(&sides);
    memory("daemon's memory after all that", long, AtMost(100.0));
    drop(sides);

    many_senders();
    wait_for_many();
}

/// The commands that start no daemon.
fn glances(sides: &Sides, daemon: &str) {
    sides.compare(&format!("registry list, {daemon}"), |side| {
        let listed = side.project.json("registry list");
        assert!(listed[0]["health"]["last_activity"].is_string());
        process(side.project.command("registry list"))
    });
    sides.compare(&format!("find, {daemon}"), |side| {
        assert_eq!(side.project.json("find reviewer")[0]["id"], "reviewer");
        process(side.project.command("find reviewer"))
    });
    sides.compare(&format!("ps, {daemon}"), |side| {
        assert_eq!(each(&side.project.json("ps"), "unread"), json!([0]));
        process(side.project.command("ps"))
    });
    sides.compare(&format!("hook, {daemon}"), |side| side.agent.silent_hook());
}

/// The commands that start the daemon, which then reads the whole journal.
fn first_commands(Sides([long, short]): &Sides) {
    for arguments in ["send -s s1 --to another@. hello", "history -s s3 -n1"] {
        let after_a_stop = |side: &Side| {
            let mut stop = process(side.project.command("stop"));
            let mut command = process(side.project.command(&format!("-q {arguments}")));
            move || {
                stop();
                command()
            }
        };
        let command = arguments.split(' ').next().unwrap();
        let what = format!("1,000,000 / 100: {command}, stopped");
        compare(&what, 11, Unset, after_a_stop(long), after_a_stop(short));
    }
}

fn sessions(sides: &Sides) {
    sides.compare("history -n1", |side| {
        let last = side.project.json("history -s s3 -n1");
        assert_eq!(each(&last, "session_name"), json!(["s3"]));
        process(side.project.command("history -s s3 -n1"))
    });
    sides.compare("close", |side| {
        assert_eq!(side.project.json("close s3")["closed"], true);
        let mut reopen = process(side.project.command("reopen s3"));
        let mut close = process(side.project.command("close s3"));
        move || {
            reopen();
            close()
        }
    });
}

/// Sends a message that is for none of the agents that are timed.
fn send_to_another(project: &Folder) {
    let draft = json!({"sender": "colleague", "to": "another", "content": "hello"});
    let sent = project.call("POST /api/sessions/sess_1/messages", draft);
    assert_eq!(sent.status, 201);
}

/// The journal has changed, so the hook has to find out that it has nothing to say.
fn hook_after_a_send(side: &Side) -> impl FnMut() -> f64 + use<> {
    let project = side.project.clone();
    let mut hook = side.agent.silent_hook();
    move || {
        send_to_another(&project);
        hook()
    }
}

/// The waiters are the senders of the history, and none of the timed messages is for them.
fn send_with_waiters(sides: &Sides) {
    let waiters = sides.0.each_ref().map(|side| park_waiters(&side.project));
    sides.compare("send with 200 waiters", |side| {
        process(side.project.command("send -s s1 --to claude@. hello"))
    });
    sides.run("send -s s1 everyone");
    for waiter in waiters.into_iter().flatten() {
        let answer = Response::read(waiter).json();
        assert_eq!(each(&answer, "content"), json!(["everyone"]));
    }
}

fn park_waiters(project: &Folder) -> Vec<TcpStream> {
    let last = &project.json("send -s s1 --to claude@. hello")["id"];
    let mut waiters = Vec::new();
    for n in 0..WAITERS {
        let line = format!("GET /api/unread?reader=agent-{n}&checkout=.&since={last}&timeout=60");
        waiters.push(project.connect(project.request(&line, "")));
    }
    waiters
}

fn many_senders() {
    let world = World::new();
    let project = world.project("project");
    let history = History {
        senders: 5000,
        ..LONG
    };
    history.write(&project);
    assert_eq!(project.get("/api/agents").as_array().unwrap().len(), 5000);
    let what = "daemon's memory, 1,000,000 messages, 5,000 senders";
    memory(what, &project, AtMost(100.0));
}

fn wait_for_many() {
    let world = World::new();
    let wait_in = |sessions: usize| {
        let project = world.project(&format!("sessions-{sessions}"));
        let history = History {
            messages: 20_000,
            sessions,
            senders: 4,
            is_read: false,
        };
        history.write(&project);
        let unread = project.json("wait --as reader");
        assert_eq!(each(&unread, "id"), json!(Vec::from_iter(1..=20_000)));
        project.tala("wait --as reader --timeout 0").fails(3, "");
        let mut round = 0;
        move || {
            round += 1;
            process(project.command(&format!("wait --as reader-{round}")))()
        }
    };
    let what = "wait, 20,000 unread: 10,000 sessions / 10";
    compare(what, 11, AtMost(2.0), wait_in(10_000), wait_in(10));
}
