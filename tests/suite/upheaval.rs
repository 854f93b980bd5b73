//! What people and their tools do to a project's files under a live daemon.

use std::os::unix::fs::MetadataExt;

use serde_json::json;

use crate::addresses::unread;
use crate::fixture::*;

const JOURNAL: &str = ".tala/state/journal";

#[test]
fn no_state_is_written_in_another_users_project() {
    let world = World::new();
    let web = world.project("web");
    if web.path.metadata().unwrap().uid() != 0 {
        return eprintln!("skipped: only root can enter another user's project");
    }
    web.sh("chown -R 65534 .").ok();
    for command in [
        "list",
        "send hi",
        "start",
        "daemon",
        "registry scan",
        "run a -- true",
    ] {
        web.tala(command).fails(2, "belongs to another user");
    }
    web.tala("ps").clean();
    assert_eq!(web.sh("find . -user 0").clean(), "");
}

#[test]
fn a_waiter_that_outlives_the_state_marks_no_unseen_message() {
    let world = World::new();
    let web = world.project("web");
    // More than a pipe holds, so the waiter has the message in hand while the state is deleted.
    web.command("send --as ann").feed("x".repeat(500_000)).ok();
    let script =
        "exec 3<&0; tala wait | { head -c 1 >/dev/null; echo 0; read go <&3; cat >/dev/null; }";
    let waiter = web.program("sh").args(["-c", script]).begin();
    waiter.next();
    web.sh("tala stop && rm -r .tala/state").ok();
    assert_eq!(web.json("send unseen --as ann")["id"], 1);
    waiter.finish().ok();
    assert_eq!(unread(&web, ""), json!(["unseen"]));
}

#[test]
fn a_question_that_was_deleted_takes_no_answer_to_its_namesake() {
    let world = World::new();
    let web = world.project("web");
    let asking = web.command("send question --wait --as ann").begin();
    web.tala("wait").ok();
    signal(asking.child.id(), "STOP");
    web.sh(
        "tala stop && rm -r .tala/state && tala send other --as ann && tala send yes --reply-to 1",
    )
    .ok();
    signal(asking.child.id(), "CONT");
    asking.finish().fails(2, "with its project's journal");
}

#[test]
fn sends_work_at_once_after_a_parent_is_renamed() {
    let world = World::new();
    let web = world.project("old/web");
    web.configure(json!({"registry": {"scan_interval_ms": 3_600_000}}));
    web.tala("send before").ok();
    world.folder("").sh("mv old new").ok();
    let moved = world.folder("new/web");
    moved.tala("send after").clean();
    assert_eq!(
        each(&moved.json("history"), "content"),
        json!(["before", "after"])
    );
}

#[test]
fn a_journal_that_is_emptied_or_replaced_in_place_is_noticed() {
    let world = World::new();
    let web = world.project("web");
    web.tala("send first").ok();
    let backup = web.read(JOURNAL);
    for (content, expected) in [("", json!(["next"])), (&backup, json!(["first", "next"]))] {
        web.write(JOURNAL, content);
        web.tala("send next").ok();
        web.kill();
        assert_eq!(each(&web.json("history"), "content"), expected);
    }
}

#[test]
fn a_bad_registry_setting_does_not_stop_messages() {
    let world = World::new();
    let web = world.project("web");
    web.configure(json!({"registry": {"scan_interval_ms": "fast"}}));
    web.tala("send hi").clean();
    assert!(
        web.read(".tala/state/log")
            .contains("registry.scan_interval_ms: must be")
    );
    assert_eq!(
        web.call("GET /api/registry/specs", json!(null)).json()["code"],
        "config"
    );
    web.configure(json!({}));
    until("the registry is served", || {
        web.call("GET /api/registry/specs", json!(null)).status == 200
    });
}

#[test]
fn a_time_in_the_future_is_not_recent() {
    let world = World::new();
    let web = world.project("web");
    web.spec("a", "");
    let contact =
        json!({"agent": "a", "project": "/nonexistent", "last_sent": "2999-01-01T00:00:00.000Z"});
    web.write(
        ".tala/state/contacts.json",
        json!({"version": 1, "contacts": [contact]}).to_string(),
    );
    assert_eq!(web.json("registry show a")["health"]["state"], "offline");
    web.tala("send hi --as a").ok();
    assert_eq!(web.json("registry show a")["health"]["state"], "recent");
}

#[test]
#[cfg(target_os = "linux")]
#[cfg_attr(target_env = "musl", ignore = "a static program preloads nothing")]
fn a_daemon_that_cannot_start_its_threads_does_not_stay() {
    let world = World::new();
    let web = world.project("web");
    for most in 0..10 {
        let mut daemon = web.command("daemon");
        daemon
            .env("LD_PRELOAD", process::faults())
            .env("MOST_THREADS", most.to_string());
        daemon.run().fails(2, "thread");
    }
    web.tala("send hi").clean();
}

#[test]
#[cfg(target_os = "linux")]
fn a_read_only_store_is_blamed_on_a_sandbox_only_in_a_tools_shell() {
    let world = World::new();
    let api = world.repository("api", true);
    api.sh("tala send first && tala stop").ok();
    let read_only = |command: &str| {
        let mount = "mount --bind .git .git && mount -o remount,bind,ro .git";
        api.sh(&format!("unshare -rm sh -c '{mount} && {command}'"))
    };
    if read_only("true").code != 0 {
        return eprintln!("skipped: no mount namespace can be made here");
    }
    let error = read_only("tala send hi").fails(2, "Read-only file system");
    assert!(!error.err.contains("sandbox"), "{}", error.err);
    read_only("CODEX_THREAD_ID=1 tala send hi").fails(2, "tala connect --allow codex");
}
