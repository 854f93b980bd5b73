//! `tala discover --changes`.

#![cfg(target_os = "linux")]

use serde_json::{Value, json};

use crate::fixture::*;

fn changes(from: &Folder) -> Value {
    from.tala("discover --changes seen.json --json")
        .ok()
        .json_lines()
}

#[test]
fn each_change_is_reported_once() {
    let world = World::new();
    let me = world.folder("me");
    let api = world.project("api");
    let events = || each(&changes(&me), "event");
    api.tala("start").ok();
    let claude = api.stand_in("claude --agent dba");
    let first = changes(&me);
    assert_eq!(
        each(&first, "event"),
        json!(["project_added", "daemon_started", "agent_started"])
    );
    let expected = json!({"event": "agent_started", "project": api.path, "at": first[2]["at"], "pid": claude.pid(), "agent": "dba", "tool": "claude"});
    assert_eq!(first[2], expected);
    assert_eq!(me.tala("discover --changes seen.json").clean(), "");

    for since in [1, 2] {
        claude.write_claude_state("waiting", since);
        assert_eq!([events(), events()], [json!(["agent_waiting"]), json!([])]);
    }
    api.spec("dba", "extends: nobody");
    let broken = changes(&me);
    assert_eq!(
        [&broken[0]["event"], &broken[0]["id"]],
        ["spec_broken", "dba"]
    );
    api.spec("dba", "");
    api.tala("stop").ok();
    api.tala("start").ok();
    drop(claude);
    assert_eq!(
        events(),
        json!([
            "agent_exited",
            "daemon_stopped",
            "daemon_started",
            "spec_fixed"
        ])
    );
    api.sh("tala stop && rm -r .tala").ok();
    let text = me.tala("discover --changes seen.json").clean();
    assert!(
        text.ends_with(&format!("Z project_removed {}\n", api.path.display())),
        "{text}"
    );
}

#[test]
fn events_that_were_not_printed_come_again_and_runs_take_turns() {
    let world = World::new();
    let me = world.folder("me");
    for n in 0..600 {
        world.project(&format!("{n:0200}"));
    }
    me.sh("tala discover --changes seen.json >/dev/full")
        .fails(2, "No space left");
    me.sh("tala discover --changes seen.json | head -1").ok();
    let runs = [(); 4].map(|()| me.command("discover --changes seen.json").begin());
    let mut counts = runs.map(|run| run.finish().clean().lines().count());
    counts.sort_unstable();
    assert_eq!(counts, [0, 0, 0, 600]);
}

#[test]
fn a_file_that_holds_something_else_is_refused_and_kept() {
    let world = World::new();
    let me = world.folder("me");
    for (content, cause) in [
        ("notes", "holds something other"),
        (r#"{"version": 1}"#, "holds something other"),
        (r#"{"version": 9}"#, "newer"),
    ] {
        me.write("mine", content);
        me.tala("discover --changes mine").fails(2, cause);
        assert_eq!(
            (me.read("mine"), me.sh("ls").clean()),
            (content.into(), "mine\n".into())
        );
    }
    me.tala("discover --changes nowhere/file")
        .fails(2, "No such file");
    me.write("mine", "");
    me.tala("discover --changes mine").clean();
}
