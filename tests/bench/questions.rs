//! How soon a death or a stall is noticed, what open questions cost, and `history --all`.

use std::thread;
use std::time::Duration;

use serde_json::json;

use crate::fixture::*;
use crate::hook::Agent;
use crate::journal::History;
use crate::measure::Target::AtMost;
use crate::measure::{compare, figure, process, time};

pub fn run() {
    deaths();
    stalls();
    listing();
    open_questions();
    many_questions();
    whole_story(1);
    whole_story(5);
}

/// A new agent in `project`, which has been handed a question.
fn holder_of_a_question(project: &Folder) -> Agent {
    let mut agent = Agent::start(project);
    until("it has a question", || {
        agent.hook("PostToolUse").contains("Your reply closes it")
    });
    agent
}

/// The worst of several deaths, at moments that are spread over a second.
fn deaths() {
    let world = World::new();
    let home = world.project("home");
    home.configure(json!({"wake_limit": 0}));
    let work = world.project("work");
    let mut lead = Agent::start(&home);
    let (mut wait, mut wake) = (0f64, 0f64);
    for round in 0..11 {
        let noticed = |mut process: Background, code, cause| {
            let worker = holder_of_a_question(&work);
            thread::sleep(Duration::from_millis(100 + 90 * round));
            let millis = time(|| {
                drop(worker);
                process.child.wait().unwrap();
            });
            (millis, process.finish().fails(code, cause).err)
        };
        let asking = home.command("send --to claude@work --wait task").begin();
        wait = wait.max(noticed(asking, 3, "has exited").0);
        lead.tool.sh("tala send --to claude@work --ask task").ok();
        let (millis, text) = noticed(lead.go_idle(), 2, "has ended");
        lead.prompt(&text);
        wake = wake.max(millis);
    }
    figure(
        "a death ends a wait, at worst",
        wait,
        " ms",
        AtMost(2000.0),
        "",
    );
    figure(
        "a death wakes an idle asker, at worst",
        wake,
        " ms",
        AtMost(2000.0),
        "",
    );
}

/// The worst of several errors, and of several replies with `--fail`.
fn stalls() {
    let world = World::new();
    let (home, work) = (world.project("home"), world.project("work"));
    home.configure(json!({"wake_limit": 0}));
    let mut lead = Agent::start(&home);
    for (what, sign) in [("a stall", "has stalled"), ("a failure", "could not do")] {
        let mut worst = 0f64;
        for round in 0..11 {
            let sent = lead
                .tool
                .sh("tala send --json --to claude@work --ask task")
                .json();
            let reply = format!("tala send --reply-to {}", sent["ref"].as_str().unwrap());
            let (mut worker, mut waiter) = (holder_of_a_question(&work), lead.go_idle());
            thread::sleep(Duration::from_millis(100 + 90 * round));
            worst = worst.max(time(|| {
                match what {
                    "a stall" => _ = worker.hook("StopFailure"),
                    _ => _ = worker.tool.sh(&format!("{reply} --fail no")).ok(),
                }
                waiter.child.wait().unwrap();
            }));
            lead.prompt(&waiter.finish().fails(2, sign).err);
            lead.tool.sh(&format!("{reply} --cancel"));
        }
        figure(
            &format!("{what} wakes an idle asker, at worst"),
            worst,
            " ms",
            AtMost(1000.0),
            "",
        );
    }
}

/// Each of 50 repositories has put 20 questions to the next.
fn listing() {
    let world = World::new();
    let projects = Vec::from_iter((0..50).map(|n| world.repository(&format!("p{n}"), true)));
    let mut cat = projects[0].program("cat");
    for (n, project) in projects.iter().enumerate() {
        for _ in 0..20 {
            project
                .tala(&format!("send -q --ask --to dba@p{} task", (n + 1) % 50))
                .ok();
        }
        cat.arg(project.path.join(".tala/state/journal"));
    }
    let listed = each(&projects[0].json("questions --all"), "status");
    assert_eq!(listed, json!(vec!["unread"; 1000]));
    let what = "questions --all, 1,000 in 50 repositories / cat";
    compare(
        what,
        101,
        AtMost(3.0),
        process(projects[0].command("questions --all")),
        process(cat),
    );
}

fn open_questions() {
    let world = World::new();
    let home = world.repository("home", true);
    let mut lead = Agent::start(&home);
    let mut workers = Vec::new();
    for n in 0..20 {
        let worktree = world.worktree(&home, &format!("../w{n}"), &format!("w{n}"));
        lead.tool
            .sh(&format!("tala send --to home:w{n} --ask task"))
            .ok();
        workers.push(holder_of_a_question(&worktree));
    }
    let version = process(home.command("--version"));
    let what = "hook, nothing to say, 20 open questions / --version";
    compare(what, 1001, AtMost(2.0), lead.silent_hook(), version);
    workers.pop();
    assert!(lead.hook("PostToolUse").contains("has ended"));
}

/// `wait --replies` for an agent with 1,000 open questions, and for one with 100.
fn many_questions() {
    let world = World::new();
    let asker = |count: usize| {
        let home = world.project(&format!("home{count}"));
        let _ = world.project(&format!("work{count}"));
        for _ in 0..count {
            home.tala(&format!("send -q --to work{count} --ask task"))
                .ok();
        }
        home
    };
    let (many, few) = (asker(1000), asker(100));
    let wait = |home: &Folder, timeout: &str| {
        let mut wait = home.command("wait --replies --timeout");
        time(|| drop(wait.arg(timeout).run().fails(3, "no reply")))
    };
    let what = "wait --replies, 1,000 open questions / 100";
    compare(
        what,
        21,
        AtMost(12.0),
        || wait(&many, "0"),
        || wait(&few, "0"),
    );
    let what = "the same 1,000 with --timeout 1s / that second";
    compare(what, 5, AtMost(1.05), || wait(&many, "1s"), || 1000.0);
}

/// Over 50 stores, with so many `checkouts` in each repository.
fn whole_story(checkouts: usize) {
    let world = World::new();
    let here = world.repository("home", true);
    let mut cat = here.program("cat");
    for n in 0..50 {
        let project = match n % checkouts {
            0 => world.repository(&format!("p{n}"), true),
            _ => world.worktree(
                &world.folder(format!("p{}", n - n % checkouts)),
                &format!("../p{n}"),
                &format!("b{n}"),
            ),
        };
        let history = History {
            messages: 2000,
            sessions: 10,
            senders: 4,
            is_read: true,
        };
        history.write(&project);
        project.tala("stop").ok();
        cat.arg(project.path.join(".tala/state/journal"));
    }
    assert_eq!(
        here.json("history --all -n 50").as_array().unwrap().len(),
        50
    );
    let all = process(here.command("history --all -n 50"));
    compare(
        &format!("history --all -n 50, {} repositories / cat", 50 / checkouts),
        101,
        AtMost(3.0),
        all,
        process(cat),
    );
}
