//! `--host`, through the real ssh to an sshd on loopback.

use std::path::Path;

use crate::fixture::*;
use crate::measure::Target::AtMost;
use crate::measure::{compare, figure, median, process, skipped, time};
use crate::server::{Link, SSHD, Server};

pub fn run() {
    let here = World::new();
    let desk = here.folder("desk");
    if !Path::new(SSHD).exists() || desk.sh("unshare --pid --fork true").code != 0 {
        return skipped("hosts", "it needs sshd and root");
    }
    let server = Server::start();
    let mut hosts: Vec<String> = (0..18).map(|n| format!("direct-{n}")).collect();
    hosts.extend(["hung-1".into(), "hung-2".into()]);
    server.admit(&here, &Vec::from_iter(hosts.iter().map(String::as_str)));
    server.set_link(Link::Hung);
    let mut agents = Vec::new();
    for n in 0..3 {
        agents.push(server.claude(&here, &server.world.home_repository(&format!("p{n}")), ""));
        agents[n].hook("UserPromptSubmit");
    }
    let mut bare = desk.program("ssh");
    bare.args(["direct-0", "true"]);
    let one = process(desk.command("ps --all --host direct-0"));
    compare(
        "ps --all, one host / ssh HOST true",
        51,
        AtMost(1.25),
        one,
        process(bare),
    );

    let ask_all = || {
        let run = desk
            .tala("ps --all --host all --timeout 3 --json")
            .fails(2, "hung-2: timed out");
        let rows = run.json();
        let remote = rows
            .as_array()
            .unwrap()
            .iter()
            .filter(|row| row["host"].is_string());
        assert_eq!((remote.count(), run.err.lines().count()), (18 * 3, 2));
    };
    let millis = median((0..5).map(|_| time(ask_all)).collect());
    let what = "ps --all, 20 hosts, 2 hung / the timeout";
    figure(
        what,
        millis / 3000.0,
        "x",
        AtMost(1.25),
        &format!("{millis:.0} ms"),
    );
}
