//! Agents that wait for each other's answers do not wait for ever.

use serde_json::json;

use crate::fixture::*;
use crate::hooks::started_claude;
use crate::questions::{answer, get_question, statuses, worker};

#[test]
fn one_of_a_ring_gives_way_and_is_told_what_it_was_asked() {
    let world = World::new();
    let api = world.repository("api", true);
    let mut ring = ["w1", "w2", "w3"].map(|name| worker(&world, &api, name));
    for (asked, agent) in (2..).zip(&mut ring[..2]) {
        agent.stand_in.start(&format!(
            "tala send --wait --to api:w{asked} from-w{}",
            asked - 1
        ));
        until("it waits", || {
            api.sh("cat .git/tala/agents/*.asking").out.lines().count() == asked - 1
        });
    }
    let [first, second, last] = &mut ring;
    let gave_way = last
        .stand_in
        .sh("tala send --wait --json --to claude@api:w1 from-w3");
    gave_way
        .fails(3, r#""code":"deadlock""#)
        .fails(3, "claude@api:w2 is waiting for your answer")
        .fails(3, "from-w2");

    let command = get_question(last);
    answer(last, &command, "to-w2");
    for (agent, expected, reply) in [(second, "to-w2", "to-w1"), (first, "to-w1", "to-w3")] {
        assert!(agent.stand_in.finish().ok().out.contains(expected));
        let command = get_question(agent);
        answer(agent, &command, reply);
    }
    assert!(
        last.stand_in
            .sh("tala wait --replies")
            .clean()
            .contains("to-w3")
    );
}

#[test]
fn two_that_ask_each_other_at_once_do_not_take_the_question_for_the_answer() {
    let world = World::new();
    let api = world.project("api");
    let mut agents = [(); 2].map(|()| started_claude(&api, "claude"));
    for (agent, other) in agents.iter_mut().zip(["claude-2", "claude"]) {
        agent.stand_in.start(&format!(
            "tala send --wait --to {other}@. which?; s=$?; touch $$.done; exit $s"
        ));
    }
    until("one gives way", || api.sh("ls *.done").code == 0);
    assert_eq!(statuses(&api), json!(["unread", "unread"]));
    for id in [1, 2] {
        api.tala(&format!("send --reply-to {id} that")).ok();
    }
    let mut codes = agents.map(|agent| agent.stand_in.finish().code);
    codes.sort_unstable();
    assert_eq!(codes, [0, 3]);
}

#[test]
fn there_is_no_ring_through_a_wait_in_the_background_or_where_another_can_answer() {
    let world = World::new();
    let api = world.repository("api", true);
    let [mut lead, mut other] = ["w1", "w2"].map(|name| worker(&world, &api, name));
    let in_background = "tala send --wait --to api:w2 task >/dev/null 2>&1 &";
    lead.stand_in
        .sh(&format!(
            "CLAUDE_CODE_SESSION_ID={} {in_background}",
            lead.session
        ))
        .ok();
    until("it waits", || {
        !api.sh("cat .git/tala/agents/*.asking").out.is_empty()
    });
    let mut ask = || {
        other
            .stand_in
            .sh("tala send --wait --timeout 0 --json --to api:w1 what?")
    };
    ask().fails(3, r#""code":"deadlock""#);
    let unconnected = world.folder("w1").stand_in("codex");
    ask().fails(3, r#""code":"timeout""#);
    drop(unconnected);
    lead.hook_with("Stop", json!({"stop_hook_active": true}));
    ask().fails(3, r#""code":"timeout""#);
    world.folder("w2").tala("send --reply-to 1 done").ok();
    until("its wait has ended", || {
        let files = api.sh("ls .git/tala/agents/*.asking").out;
        !files.lines().any(|path| api.is_locked(path))
    });
}
