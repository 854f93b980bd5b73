//! `tala ps --all` against `ps -ef`, and `--follow`, on a crowded machine.

use std::process::{Child, Stdio};
use std::thread;
use std::time::Duration;

use serde_json::json;

use crate::fixture::tools::now_millis;
use crate::fixture::*;
use crate::hook::Agent;
use crate::measure::Target::AtMost;
use crate::measure::{compare, figure, median, process, resident_megabytes, time};

/// Processes that are no agents. They end when it is dropped.
pub struct Crowd(Vec<Child>);

impl Crowd {
    pub fn new(folder: &Folder, count: usize) -> Self {
        let mut sleep = folder.program("sleep");
        sleep
            .arg("1800")
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        Self((0..count).map(|_| sleep.spawn().unwrap()).collect())
    }
}

impl Drop for Crowd {
    fn drop(&mut self) {
        for child in &mut self.0 {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

pub fn run() {
    let world = World::new();
    let me = world.folder("me");
    let mut agents = Vec::new();
    for n in 0..10 {
        let project = world.repository(&format!("project-{n}"), true);
        agents.extend((0..3).map(|_| Agent::start(&project)));
        project.json("send hello");
    }
    let _crowd = Crowd::new(&world.folder("elsewhere"), 2000 - agents.len());
    let rows = world.agents(&me);
    assert_eq!(each(&rows, "unread"), json!(vec![1; 30]));
    assert_eq!(each(&rows, "branch"), json!(vec!["main"; 30]));
    for (number, agent) in agents.iter().enumerate() {
        agent.edit((0..10).map(|file| format!("src/{}.rs", number * 9 + file)));
    }
    for (words, most) in [("ps --all", 0.35), ("ps --all --long", 1.0)] {
        let mut ps = me.program("ps");
        ps.arg("-ef");
        let what = format!("{words}, 30 in 2,000 processes / ps -ef");
        compare(
            &what,
            51,
            AtMost(most),
            process(me.command(words)),
            process(ps),
        );
    }
    follow(&me, &agents);
}

fn follow(me: &Folder, agents: &[Agent]) {
    let addresses: String = (0..10).map(|n| format!(" project-{n}")).collect();
    let follower = me
        .command(&format!("ps --follow --json {addresses}"))
        .begin();
    let await_line = |pid: u32, key: &str, value: &str| loop {
        let line = follower.next();
        if line["pid"] == pid && line[key] == value {
            break;
        }
    };
    let pid = follower.child.id();
    thread::sleep(Duration::from_secs(6));
    let before = cpu_millis(pid);
    // Other processes come and go meanwhile, as on any desktop.
    let passed = time(|| {
        for _ in 0..60 {
            me.program("sleep").arg("1").run().ok();
        }
    });
    let share = 100.0 * (cpu_millis(pid) - before) / passed;
    figure(
        "--follow, a core while nothing happens",
        share,
        "%",
        AtMost(1.0),
        "",
    );

    let (mut dice, mut times) = (Dice(1), Vec::new());
    let mut pause = |most| thread::sleep(Duration::from_millis(dice.below(most) as u64));
    for agent in agents {
        pause(500);
        agent.tool.write_claude_state("waiting", now_millis());
        times.push(time(|| await_line(agent.tool.pid(), "state", "waiting")));
    }
    let worst = |times: &[f64]| times.iter().copied().fold(0.0, f64::max);
    let detail = format!("median {:.0} ms", median(times.clone()));
    figure(
        "--follow shows a change, worst of 30",
        worst(&times),
        " ms",
        AtMost(250.0),
        &detail,
    );

    let project = &agents[0].project;
    times.clear();
    for _ in 0..11 {
        pause(2000);
        let new = project.stand_in("aider");
        times.push(time(|| await_line(new.pid(), "event", "started")));
    }
    figure(
        "--follow shows a new agent, worst of 11",
        worst(&times),
        " ms",
        AtMost(3000.0),
        "",
    );

    // In a busy hour each agent changes its state every minute, and one comes and goes.
    let mut sizes = Vec::new();
    for minute in 0..60 {
        let _new = project.stand_in("aider");
        let (status, state) = [("busy", "working"), ("idle", "idle")][minute % 2];
        for group in agents.chunks(6) {
            let mut unseen: Vec<u32> = group.iter().map(|agent| agent.tool.pid()).collect();
            for agent in group {
                agent.tool.write_claude_state(status, now_millis());
            }
            while !unseen.is_empty() {
                let line = follower.next();
                unseen.retain(|&pid| line["pid"] != pid || line["state"] != state);
            }
        }
        sizes.push(resident_megabytes(pid).unwrap());
    }
    let (early, late) = (worst(&sizes[..10]), worst(&sizes[50..]));
    let detail = format!("{late:.1} MB / {early:.1} MB");
    figure(
        "--follow's memory, after 1,800 changes / 300",
        late / early,
        "x",
        AtMost(1.05),
        &detail,
    );
}

/// The time that all the threads of the process `pid` have run for.
fn cpu_millis(pid: u32) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    let ticks = stat
        .rsplit_once(") ")
        .unwrap()
        .1
        .split(' ')
        .skip(11)
        .take(2);
    ticks
        .map(|ticks| ticks.parse::<f64>().unwrap() * 10.0)
        .sum()
}
