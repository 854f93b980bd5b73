//! A hook, a list and a send, against those of hcom.
//!
//! hcom looks for updates, so this part runs again in a network namespace that has only loopback.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;

use crate::fixture::*;
use crate::hook::{Agent, silent};
use crate::measure::{Target, compare, process, skipped};
use crate::ps::Crowd;

const WHAT: &str = "hook, list and send: hcom / tala";

const TARGET: Target = Target::AtLeast(2.5);

/// It is set in the namespace.
const ISOLATED: &str = "BENCH_ISOLATED";

/// What hcom launches as Claude Code. It leaves its environment for the hooks that are timed.
const STAND_IN: &str = r#"#!/bin/sh
[ "$1" = --version ] && exec echo '2.1.200 (Claude Code)'
env >"$HOME/draft" && mv "$HOME/draft" "$HOME/environment"
exec sleep 600
"#;

pub fn run() {
    let hcom = env::var_os("HCOM").and_then(|path| PathBuf::from(path).canonicalize().ok());
    let Some(hcom) = hcom else {
        return skipped(WHAT, "no hcom; `make hcom` installs it");
    };
    if env::var_os(ISOLATED).is_some() {
        return compare_with(&hcom);
    }
    if !isolated("true").status().is_ok_and(|it| it.success()) {
        return skipped(WHAT, "unshare(1) and ip(8) can make no network namespace");
    }
    let mut again = isolated(env::current_exe().unwrap());
    let status = again.arg("hcom").env(ISOLATED, "1").status();
    assert!(status.unwrap().success());
}

/// `program` in new namespaces. The one for pids ends whatever hcom leaves running.
fn isolated(program: impl AsRef<Path>) -> Command {
    let mut command = Command::new("unshare");
    command.args([
        "--map-root-user",
        "--net",
        "--pid",
        "--fork",
        "--mount-proc",
    ]);
    command.args(["sh", "-c", r#"ip link set lo up && "$@""#, "sh"]);
    command.arg(program.as_ref());
    command
}

/// An agent that hcom has launched.
struct Peer {
    hcom: PathBuf,
    folder: Folder,
    environment: String,
}

impl Peer {
    fn launch(hcom: &Path, folder: Folder) -> Self {
        let home = folder.home();
        home.write(".hcom/.tmp/flags/update_check", "");
        home.write("launched/claude", STAND_IN);
        chmod(&home.path.join("launched/claude"), 0o755);
        let path = format!("{}/launched:/usr/bin:/bin", home.path.display());
        let mut launch = folder.program(hcom);
        // Its status only says that the stand-in has not yet run a hook.
        let launched = launch.args(["claude", "-p", "hello"]).env("PATH", path);
        launched.output().unwrap();
        until("hcom has launched its agent", || {
            home.path.join("environment").exists()
        });
        Self {
            hcom: hcom.into(),
            folder,
            environment: home.read("environment"),
        }
    }

    /// hcom, run from outside any agent.
    fn command(&self, arguments: &str) -> Command {
        let mut command = self.folder.program(&self.hcom);
        command.args(arguments.split(' '));
        command
    }

    fn hook(&self, name: &str) -> Command {
        let mut command = self.command(name);
        let lines = self.environment.lines();
        command.envs(lines.filter_map(|line| line.split_once('=')));
        command
    }
}

fn compare_with(hcom: &Path) {
    let world = World::new();
    let _crowd = Crowd::new(&world.folder("elsewhere"), 100);
    let project = world.project("project");
    let agent = Agent::start(&project);
    let peer = Peer::launch(hcom, world.folder("peer"));
    let input = json!({"session_id": "s", "cwd": peer.folder.path, "tool_name": "Read"});
    let input = input.to_string();
    peer.folder.write("hook.json", &input);
    peer.hook("sessionstart").feed(&input).ok();

    let peer_send = "send --from colleague -- ping";
    peer.command(peer_send).run().ok();
    assert!(peer.hook("post").feed(&input).ok().out.contains("ping"));
    agent.check_delivery();
    let peer_hook = silent(peer.hook("post"), &peer.folder, "hook.json");
    let what = "hook, nothing to say: hcom / tala";
    compare(what, 201, TARGET, peer_hook, agent.silent_hook());

    let listed = peer.command("list --json").run().ok().json();
    assert_eq!(each(&listed, "tool"), json!(["claude"]));
    assert_eq!(each(&project.json("ps"), "tool"), json!(["claude"]));
    compare(
        "the list of agents: hcom list / tala ps",
        201,
        TARGET,
        process(peer.command("list")),
        process(project.command("ps")),
    );

    assert_eq!(each(&project.json("list"), "name"), json!(["general"]));
    compare(
        "the list of sessions: hcom list / tala list",
        201,
        TARGET,
        process(peer.command("list")),
        process(project.command("list")),
    );

    compare(
        "send to everyone: hcom / tala",
        101,
        TARGET,
        process(peer.command(peer_send)),
        process(project.command("send --as colleague ping")),
    );
    let name = listed[0]["name"].as_str().unwrap();
    compare(
        "send to one agent: hcom / tala",
        101,
        TARGET,
        process(peer.command(&format!("send @{name} --from colleague -- ping"))),
        process(project.command("send --as colleague --to claude@project ping")),
    );
    let listed = peer.command("list --json").run().ok().json();
    assert_eq!(listed[0]["unread_count"], 204);
    assert_eq!(project.json("ps")[0]["unread"], 204);
}
