//! `make ssh-check`: other machines, through the real ssh and sshd.

#[allow(dead_code, unused_imports, reason = "the suite uses the rest")]
#[path = "../suite/fixture/mod.rs"]
mod fixture;
mod server;
mod setups;

use fixture::*;
use serde_json::json;
use server::{Link, Server};

/// The ssh processes that tala has started in `here`.
fn ssh_of(here: &World) -> Vec<u32> {
    here.processes("-oBatchMode=yes")
}

#[test]
fn an_agent_finds_one_there_asks_it_and_is_woken_after_the_link_was_cut() {
    let (server, here) = (Server::start(), World::new());
    server.admit(&here, &["builder"]);
    let web = here.repository("web", true);
    let api = server.world.home_repository("api");
    api.spec("dba", "capabilities: [migrations]");
    let mut dba = server.claude(&here, &api, "--agent dba");
    dba.hook("UserPromptSubmit");
    let mut lead = web.working_claude();

    let found = lead
        .stand_in
        .sh("tala find --host builder --running --json a migration")
        .ok()
        .json();
    assert_eq!(each(&found, "address"), json!(["builder::dba@api"]));
    for text in ["safe?", "fast?"] {
        lead.stand_in
            .sh(&format!("tala send --to builder::dba@api --ask {text}"))
            .clean();
    }
    lead.hook("Stop");
    let waiter = web
        .program("sh")
        .args(["-c", &lead.command("Stop --wake", json!({}))])
        .begin();
    assert!(dba.hook("PostToolUse").contains("| safe?"));
    until("both are known to be read", || {
        assert!(ssh_of(&here).len() <= 1);
        each(&web.json("history --all"), "status") == json!(["read", "read"])
    });

    server.set_link(Link::Down);
    until("the loss is logged", || {
        web.read(".git/tala/stores/main/log")
            .contains("courier: builder:")
    });
    dba.stand_in
        .sh("tala send --reply-to 1 yes && tala send --reply-to 2 very")
        .clean();
    server.set_link(Link::Up);
    waiter
        .finish()
        .fails(2, "from builder::dba@api, to your question 1-");
    until("the courier has ended", || {
        here.processes("--courier").is_empty() && ssh_of(&here).is_empty()
    });
    assert_eq!(
        each(&web.json("history --all"), "content"),
        json!(["safe?", "fast?", "yes", "very"])
    );
}

#[test]
fn wherever_the_link_breaks_a_message_and_its_answer_are_stored_once() {
    let (server, here) = (Server::start(), World::new());
    server.admit(&here, &["builder"]);
    let web = here.repository("web", true);
    let api = server.world.home_repository("api");
    let mut shell = server.claude(&here, &api, "");
    let mut dice = Dice(21);
    let mut broken_link = |[to, from]: [u64; 2]| match dice.below(3) {
        0 => Link::BreaksAfter(to.saturating_sub(dice.below(1000) as u64), u64::MAX),
        _ => Link::BreaksAfter(u64::MAX, from.saturating_sub(dice.below(1000) as u64)),
    };
    let (mut failures, mut answers) = (0, Vec::new());
    for number in 0..12 {
        let send = format!("send --to builder::dba@api q{number}");
        server.set_link(if number == 0 {
            Link::Up
        } else {
            broken_link([2600, 3200])
        });
        let sent = web.tala(&send);
        server.set_link(Link::Up);
        if sent.code != 0 {
            failures += 1;
            let said = sent.fails(2, "may not have been sent").err;
            web.tala(&format!(
                "{send} --key {}",
                said.rsplit("--key ").next().unwrap()
            ))
            .ok();
        }
        let got = shell.stand_in.sh("tala wait --as dba --json").ok().json();
        assert_eq!(each(&got, "content"), json!([format!("q{number}")]));
        web.tala("wait --timeout 0").fails(3, "no message");
        let carried = server.last_carried();
        shell
            .stand_in
            .sh(&format!(
                "tala send --as dba --reply-to {} a{number}",
                got[0]["id"]
            ))
            .ok();
        for link in [broken_link(carried.map(|bytes| bytes + 300)), Link::Up] {
            server.set_link(link);
            let got = web.tala("wait --timeout 0 --json").json();
            answers.extend(
                got.as_array()
                    .unwrap()
                    .iter()
                    .map(|it| it["content"].clone()),
            );
        }
    }
    assert!(failures >= 6, "only {failures} sends were cut");
    assert_eq!(
        answers,
        Vec::from_iter((0..12).map(|number| format!("a{number}")))
    );
}

#[test]
fn each_failure_has_its_cause_and_leaves_no_ssh() {
    let (server, here) = (Server::start(), World::new());
    server.admit(&here, &["builder", "direct", "stranger", "unknown"]);
    let desk = here.folder("desk");
    desk.tala("ps --host stranger")
        .fails(2, "stranger: wants a password or another key");
    desk.tala("ps --host unknown")
        .fails(2, "unknown: its host key is not known");
    server.set_link(Link::Down);
    desk.tala("ps --host builder")
        .fails(2, "builder: cannot be reached");
    server.set_link(Link::Hung);
    desk.tala("ps --host builder --timeout 300ms")
        .fails(2, "builder: timed out");
    desk.tala("send --to builder::api --timeout 300ms hi")
        .fails(3, "may not have been sent");
    assert!(ssh_of(&here).is_empty());

    let killed = desk.command("ps --host builder --timeout 10m").begin();
    until("it hangs", || !ssh_of(&here).is_empty());
    drop(killed);
    until("its ssh has ended too", || ssh_of(&here).is_empty());

    assert_eq!(desk.tala("ps --host direct --json").clean(), "[]\n");
    server
        .world
        .folder(&server.world.home)
        .write(".ssh/rc", "echo Welcome");
    desk.tala("ps --host direct")
        .warns("prints a banner, which is ignored: Welcome");
    desk.home()
        .write(".config/tala/hosts", "direct /nowhere/tala");
    desk.tala("ps --host direct")
        .fails(2, "direct: has no tala");
}

#[test]
fn a_follower_outlasts_a_cut_and_reports_no_exit() {
    let (server, here) = (Server::start(), World::new());
    server.admit(&here, &["builder"]);
    let api = server.world.home_repository("api");
    let mut claude = server.claude(&here, &api, "");
    claude.hook("UserPromptSubmit");
    let follower = here
        .folder("desk")
        .command("ps --follow --json --host builder")
        .begin();
    assert_eq!(follower.next()["address"], "builder::claude@api");
    server.set_link(Link::Down);
    until("the host's side has ended", || {
        server.world.processes("--guest").is_empty()
    });
    claude.hook("Stop");
    server.set_link(Link::Up);
    let line = follower.next();
    assert_eq!(
        [&line["event"], &line["state"], &line["host"]],
        ["changed", "idle", "builder"]
    );
    signal(follower.child.id(), "INT");
    follower.finish().fails(-2, "builder: connected again");
    until("nothing is left", || {
        ssh_of(&here).is_empty() && server.world.processes("--guest").is_empty()
    });
}
