//! What a connected tool pays for its hooks, and how soon a message wakes its agent.

use std::fs::File;
use std::io::Write;
use std::process::Command;
use std::thread;
use std::time::Duration;

use serde_json::json;

use crate::fixture::tools::StandIn;
use crate::fixture::*;
use crate::measure::Target::AtMost;
use crate::measure::{compare, figure, median, process, time};

/// A stand-in for Claude Code, whose hooks have registered it.
pub struct Agent {
    pub tool: StandIn,
    pub project: Folder,
    /// The file with the JSON that its hooks get.
    input: String,
}

impl Agent {
    pub fn start(project: &Folder) -> Self {
        let mut tool = project.stand_in("claude");
        let input = format!("hook-{}.json", tool.pid());
        let session = format!("session-{}", tool.pid());
        let json = json!({"session_id": session, "cwd": project.path, "tool_name": "Read"});
        project.write(&input, json.to_string());
        let start = format!("tala hook claude SessionStart <{input}");
        assert!(tool.sh(&start).clean().contains("additionalContext"));
        Self {
            tool,
            project: project.clone(),
            input,
        }
    }

    /// What the hook for `event` prints.
    pub fn hook(&mut self, event: &str) -> String {
        let hook = format!("tala hook claude {event} <{}", self.input);
        self.tool.sh(&hook).clean()
    }

    /// Begins a turn with the `text` of a wake, as the tool does. That marks its message read.
    pub fn prompt(&self, text: &str) {
        let session = format!("session-{}", self.tool.pid());
        let input = json!({"session_id": session, "cwd": self.project.path, "prompt": text});
        let mut hook = self.project.command("hook claude UserPromptSubmit");
        hook.feed(input.to_string()).clean();
    }

    /// The JSON of the hook that follows an edit of the file at `path`.
    fn edit_input(&self, path: &str) -> String {
        let session = format!("session-{}", self.tool.pid());
        let call = json!({
            "session_id": session, "cwd": self.project.path,
            "tool_name": "Edit", "tool_input": {"file_path": self.project.path.join(path)},
        });
        call.to_string()
    }

    pub fn edit(&self, paths: impl Iterator<Item = String>) {
        for path in paths {
            self.project
                .command("hook claude PostToolUse")
                .feed(self.edit_input(&path))
                .ok();
        }
    }

    /// Ends its turn, and returns its waiter.
    pub fn go_idle(&mut self) -> Background {
        assert_eq!(self.hook("Stop"), "");
        let mut waiter = self.project.command("hook claude Stop --wake").begin();
        let input = self.project.read(&self.input);
        waiter.stdin().write_all(input.as_bytes()).unwrap();
        drop(waiter.child.stdin.take());
        until("it waits", || self.project.json("ps")[0]["reach"] == "now");
        waiter
    }

    /// Times the hook that follows a tool call, which must say nothing. A registered agent is known
    /// by its session, so no shell has to stand between the clock and the hook.
    pub fn silent_hook(&self) -> impl FnMut() -> f64 + use<> {
        let command = self.project.command("hook claude PostToolUse");
        silent(command, &self.project, &self.input)
    }

    pub fn nothing_to_say(&self, what: &str, most: f64) {
        let version = process(self.project.command("--version"));
        compare(what, 1001, AtMost(most), self.silent_hook(), version);
        self.check_delivery();
    }

    /// Checks that the hook that was timed does hand over a message when there is one.
    pub fn check_delivery(&self) {
        self.delivery(&self.project)();
    }

    /// The command that sends it a message `from` there.
    fn ping(&self, from: &Folder) -> impl FnMut() -> f64 + use<> {
        let mut send = from.command("send -q --as colleague ping --to");
        send.arg(format!("claude@{}", self.project.path.display()));
        process(send)
    }

    /// Times a hook that hands over a message `from` there.
    pub fn delivery(&self, from: &Folder) -> impl FnMut() -> f64 + use<> {
        let (mut send, input) = (self.ping(from), self.project.path.join(&self.input));
        let mut hook = self.project.command("hook claude PostToolUse");
        move || {
            send();
            hook.stdin(File::open(&input).unwrap());
            let mut said = Vec::new();
            let millis = time(|| said = hook.output().unwrap().stdout);
            assert!(String::from_utf8_lossy(&said).contains("| ping"));
            millis
        }
    }

    /// The time from a send `from` there until its waiter returns.
    pub fn wake(&mut self, from: &Folder) -> f64 {
        let (mut send, mut waiter) = (self.ping(from), self.go_idle());
        // Nothing shows when it has finished its first look, and gone to sleep.
        thread::sleep(Duration::from_millis(100));
        let millis = time(|| {
            send();
            waiter.child.wait().unwrap();
        });
        self.prompt(&waiter.finish().fails(2, "ping").err);
        millis
    }
}

/// Times `command`, which reads the file `input` of `folder` and must print nothing.
pub fn silent(mut command: Command, folder: &Folder, input: &str) -> impl FnMut() -> f64 + use<> {
    let input = folder.path.join(input);
    let output = tempfile::tempfile().unwrap();
    command.stdout(output.try_clone().unwrap());
    command.stderr(output.try_clone().unwrap());
    move || {
        command.stdin(File::open(&input).unwrap());
        let millis = time(|| assert!(command.status().unwrap().success()));
        assert_eq!(output.metadata().unwrap().len(), 0, "{command:?}");
        millis
    }
}

pub fn run() {
    let world = World::new();
    edits(&world);
    let project = world.project("home");
    project.configure(json!({"wake_limit": 0}));
    let mut agent = Agent::start(&project);
    agent.nothing_to_say("hook, nothing to say / --version", 1.3);
    let wakes = Vec::from_iter((0..31).map(|_| agent.wake(&project)));
    let what = "from send until an idle agent's hook returns";
    figure(what, median(wakes), " ms", AtMost(20.0), "");
}

/// Each timed edit is of a new file, which has to be looked for among those of all the others.
fn edits(world: &World) {
    let project = world.repository("edited", true);
    let agents: Vec<Agent> = (0..10).map(|_| Agent::start(&project)).collect();
    let mut count = 0;
    for (recorded, what) in [
        (0, "hook after an edit"),
        (1000, "the same, 1,000 files recorded"),
    ] {
        for (number, agent) in agents.iter().enumerate() {
            agent
                .edit((0..recorded / 10).map(|file| format!("src/module-{number}/file-{file}.rs")));
        }
        project.write("src/lib.rs", "");
        let mut hook = silent(
            project.command("hook claude PostToolUse"),
            &project,
            "edit.json",
        );
        let after_an_edit = || {
            count += 1;
            project.write(
                "edit.json",
                agents[0].edit_input(&format!("src/new-{count}.rs")),
            );
            hook()
        };
        agents[0].edit(std::iter::once("src/lib.rs".into()));
        compare(
            &format!("{what} / a silent one"),
            201,
            AtMost(3.0),
            after_an_edit,
            agents[0].silent_hook(),
        );
    }
    let files = each(&project.json("ps --long"), "files");
    let counts = files
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it.as_array().unwrap().len());
    assert_eq!(counts.sum::<usize>(), 1001 + count);
}
