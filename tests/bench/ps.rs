//! `tala ps --all` against `ps -ef`, on a crowded machine.

use std::process::{Child, Stdio};

use serde_json::json;

use crate::fixture::*;
use crate::hook::Agent;
use crate::measure::Target::AtMost;
use crate::measure::{compare, process};

/// Processes that are no agents. They end when it is dropped.
pub struct Crowd(Vec<Child>);

impl Crowd {
    pub fn new(folder: &Folder, count: usize) -> Self {
        let mut sleep = folder.program("sleep");
        sleep.arg("600").stdout(Stdio::null()).stderr(Stdio::null());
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
    let mut ps = me.program("ps");
    ps.arg("-ef");
    compare(
        "ps --all, 30 agents in 2,000 processes / ps -ef",
        51,
        AtMost(0.5),
        process(me.command("ps --all")),
        process(ps),
    );
}
