//! `tala ps` with addresses, `--follow` and `--until`.

use serde_json::{Value, json};

use crate::fixture::*;

/// The next line of `follower` that is of `event` and `state`. Only changes may come before it.
#[track_caller]
fn expect(follower: &Background, event: &str, state: &str) -> Value {
    loop {
        let line = follower.next();
        if line["event"] == event && line["state"] == state {
            return line;
        }
        assert_eq!(line["event"], "changed", "{line}");
    }
}

#[test]
fn addresses_narrow_the_list() {
    let world = World::new();
    let (mill, web) = (world.repository("mill", true), world.project("web"));
    let fix = world.worktree(&mill, "../mill-fix", "fix");
    let _agents = [&mill, &mill, &fix, &web].map(Folder::working_claude);
    let listed = |words: &str| each(&web.json(&format!("ps {words}")), "directory");
    assert_eq!(listed("mill"), json!([mill.path, mill.path]));
    assert_eq!(
        listed("claude-2@mill mill:fix").as_array().unwrap().len(),
        2
    );
    assert_eq!(listed("claude@mill:*").as_array().unwrap().len(), 2);
    assert_eq!(listed("--all mill:fix"), json!([fix.path]));
    assert!(web.tala("ps mill").clean().starts_with("ADDRESS"));
    for nobody in ["dba@mill", "dba@mill:*", "mill --state idle"] {
        assert_eq!(web.tala(&format!("ps {nobody}")).fails(1, "").out, "");
    }
    web.tala("ps nowhere-at-all")
        .fails(2, "no project of that name");
    web.tala("ps --follow nowhere-at-all")
        .fails(2, "no project of that name");
    web.tala("ps --timeout 1").fails(2, "needs --until");
    web.tala("ps --follow --until idle").fails(2, "--until");
}

#[test]
fn a_follower_prints_who_is_there_and_each_change() {
    let world = World::new();
    let here = world.project("here");
    let mut first = here.working_claude();
    let follower = here.command("ps --follow --json").begin();
    let mut present = expect(&follower, "present", "working");
    let line = present.as_object_mut().unwrap();
    assert!(line.remove("at").unwrap().is_string() && line.remove("event").is_some());
    assert_eq!(json!([present]), here.json("ps"));

    first.hook("Stop");
    expect(&follower, "changed", "idle");
    here.json("send --as colleague --to claude@. hello");
    assert_eq!(expect(&follower, "changed", "idle")["unread"], 1);
    signal(first.stand_in.pid(), "STOP");
    expect(&follower, "changed", "suspended");
    signal(first.stand_in.pid(), "CONT");
    expect(&follower, "changed", "idle");

    let second = here.stand_in("aider");
    assert_eq!(expect(&follower, "started", "unknown")["pid"], second.pid());
    drop(first);
    assert_eq!(expect(&follower, "exited", "idle")["agent"], "claude");
}

#[test]
fn a_turn_between_two_looks_gives_a_line_and_a_filter_gives_one_for_each_wait() {
    let world = World::new();
    let here = world.project("here");
    let mut claude = here.working_claude();
    claude.hook("Stop");
    let all = here.command("ps --follow --json").begin();
    let before = expect(&all, "present", "idle");
    signal(all.child.id(), "STOP");
    claude.hook("UserPromptSubmit");
    claude.hook("Stop");
    signal(all.child.id(), "CONT");
    assert_ne!(expect(&all, "changed", "idle")["since"], before["since"]);

    claude.hook("PermissionRequest");
    let notifier = here.command("ps --follow --json --state waiting").begin();
    assert_eq!(notifier.next()["event"], "present");
    here.json("send --as colleague --to claude@. hello");
    until("the message shows", || all.next()["unread"] == 1);
    claude.hook("PostToolUse");
    expect(&all, "changed", "working");
    claude.hook("PermissionRequest");
    let line = notifier.next();
    assert_eq!(
        (&line["event"], &line["since"]),
        (&json!("changed"), &here.json("ps")[0]["since"])
    );
}

#[test]
fn time_alone_can_meet_a_filter_and_a_follower_ends_with_its_reader() {
    let world = World::new();
    let here = world.project("here");
    let _claude = here.working_claude();
    let line = here.sh("tala ps --follow --for 400ms | head -n 1").clean();
    assert!(
        line.ends_with(" claude working\n") && line.contains(" claude@here "),
        "{line}"
    );
}

#[test]
fn an_agent_is_followed_into_a_worktree() {
    let world = World::new();
    let yard = world.repository("yard", true);
    let fix = world.worktree(&yard, "../yard-fix", "fix");
    let mut claude = yard.working_claude();
    let follower = yard.command("ps --follow --json claude@yard").begin();
    expect(&follower, "present", "working");
    claude.enter(&fix);
    claude.hook("PostToolUse");
    until("it has moved", || {
        expect(&follower, "changed", "working")["project"] == json!(fix.path)
    });
}

#[test]
fn until_waits_for_every_agent_but_the_caller() {
    let world = World::new();
    let here = world.project("here");
    here.tala("ps --until idle")
        .fails(1, "no agent to wait for");
    let [mut one, mut two] = [(); 2].map(|()| here.working_claude());
    here.tala("ps --until working").ok();
    here.tala("ps --until working . dba@.")
        .fails(1, "dba@.: there is no agent");
    one.hook("Stop");
    here.tala("ps --until idle --timeout 0")
        .fails(3, "timed out; claude-2@here is working");
    two.stand_in.sh("tala ps --until idle --timeout 0").ok();
    let waiting = here
        .command("ps --until idle --until waiting --json")
        .begin();
    two.hook("PermissionRequest");
    let mut states = each(&waiting.finish().ok().json(), "state");
    states.as_array_mut().unwrap().sort_by_key(Value::to_string);
    assert_eq!(states, json!(["idle", "waiting"]));

    let waiting = here.command("ps --until idle claude-2@.").begin();
    drop(two);
    assert_eq!(waiting.finish().fails(1, "").out, "");
}

#[test]
fn an_agent_that_a_message_will_wake_is_not_yet_idle() {
    let world = World::new();
    let here = world.project("here");
    let mut claude = here.working_claude();
    claude.hook("Stop");
    let wake = claude.command("Stop --wake", json!({}));
    let waiter = here.program("sh").args(["-c", &wake]).begin();
    until("it can be woken", || here.json("ps")[0]["reach"] == "now");
    signal(waiter.child.id(), "STOP");
    here.json("send --as lead --to claude@. work");
    here.tala("ps --until idle --timeout 0")
        .fails(3, "has a message that will wake it");
    here.configure(json!({"accept": "none"}));
    here.tala("ps --until idle --timeout 0").ok();
    here.configure(json!({}));
    drop(waiter);
    here.tala("ps --until idle --timeout 0").ok();

    // Its hook has handed the message over, and its own file is behind.
    claude.stand_in.write_claude_state("idle", 1);
    assert!(claude.hook("UserPromptSubmit").contains("| work"));
    let waiting = here.command("ps --until idle --json").begin();
    claude.stand_in.write_claude_state("busy", 2);
    claude.hook("Stop");
    claude.stand_in.write_claude_state("idle", 3);
    assert_eq!(
        waiting.finish().ok().json()[0]["since"],
        "1970-01-01T00:00:00.003Z"
    );
}

#[test]
fn an_address_that_comes_to_mean_nothing_costs_no_other() {
    let world = World::new();
    let quay = world.repository("quay", true);
    let fix = world.worktree(&quay, "../quay-fix", "fix");
    let first = fix.working_claude();
    let follower = quay.command("ps --follow --json quay:fix .").begin();
    expect(&follower, "present", "working");
    drop(first);
    expect(&follower, "exited", "working");
    quay.git("worktree remove --force ../quay-fix");
    let _second = quay.command("run helper -- cat").begin();
    assert_eq!(expect(&follower, "started", "unknown")["agent"], "helper");
}
