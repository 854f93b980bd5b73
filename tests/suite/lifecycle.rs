//! One daemon to a project: starting, stopping, and leaving by itself.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};

use crate::fixture::http::*;
use crate::fixture::*;

const LOCK: &str = ".tala/state/lock";

#[test]
fn start_status_and_stop() {
    let world = World::new();
    let web = world.project("web");
    assert_eq!(
        web.tala("status --json").fails(1, "").json()["daemon_running"],
        false
    );
    assert!(
        web.tala("start")
            .clean()
            .starts_with("web: daemon started (pid ")
    );
    assert!(
        web.tala("start")
            .clean()
            .starts_with("web: daemon already running")
    );
    web.tala("daemon").fails(2, "already running");
    web.tala("send hi").ok();
    let record = web.record();
    let status = web.json("status");
    assert_eq!(
        record.as_object().unwrap().keys().collect::<Vec<_>>(),
        ["host", "instance", "pid", "port", "started_at"]
    );
    for key in ["pid", "port", "instance"] {
        assert_eq!(status[key], record[key], "{key}");
    }
    assert_eq!(status["session_count"], json!(1));
    assert_eq!(status["api_version"], json!(1));
    assert_eq!(status["agents"][0]["sender"], json!("web"));
    assert_eq!(web.tala("stop").clean(), "web: daemon stopped\n");
    assert!(!web.path.join(".tala/daemon.json").exists());
    assert!(!web.is_locked(LOCK));
    assert_eq!(web.tala("stop").clean(), "web: daemon already stopped\n");
}

#[test]
fn sixteen_first_sends_give_one_daemon_and_sixteen_messages() {
    let world = World::new();
    let web = world.project("web");
    let senders: Vec<_> = (0..16)
        .map(|n| web.command(&format!("send m{n}")).begin())
        .collect();
    for sender in senders {
        sender.finish().clean();
    }
    let texts: BTreeSet<String> =
        serde_json::from_value(each(&web.json("history"), "content")).unwrap();
    assert_eq!(texts.len(), 16);
    assert_eq!(web.read(".tala/state/log").matches("started").count(), 1);
}

#[test]
fn the_daemon_keeps_no_descriptor_of_its_starter() {
    let world = World::new();
    let web = world.project("web");
    let output = web.sh("x=$(tala send hi 2>&1 3>&1 9>&1); echo $x").clean();
    assert_eq!(
        output,
        format!("sent {} to session general\n", web.reference(1))
    );
}

#[test]
fn signals_stop_it_cleanly_and_release_its_waiters() {
    let world = World::new();
    let web = world.project("web");
    for name in ["TERM", "INT"] {
        let daemon = web.command("daemon").begin();
        until("it runs", || web.is_running());
        let waiter = web.connect(web.request("GET /api/unread?reader=ann&timeout=30", ""));
        // Connections are accepted in order, so once this is answered the waiter is connected.
        web.get("/api/status");
        signal(daemon.child.id(), name);
        daemon.finish().warns(&format!("stopped: SIG{name}"));
        assert_eq!(Response::read(waiter).json(), json!([]));
        assert!(!web.path.join(".tala/daemon.json").exists());
    }
}

#[test]
fn stop_leaves_alone_whatever_has_a_stale_pid() {
    let world = World::new();
    let web = world.project("web");
    web.tala("start").ok();
    web.kill();
    let mut bystander = web.program("cat").begin();
    let mut record = web.record();
    record["pid"] = bystander.child.id().into();
    web.write(".tala/daemon.json", record.to_string());
    assert_eq!(web.tala("stop").clean(), "web: daemon already stopped\n");
    assert!(bystander.child.try_wait().unwrap().is_none());
}

#[test]
fn a_hung_daemon_is_a_timeout_and_gets_no_rival() {
    let world = World::new();
    let web = world.project("web");
    web.tala("start").ok();
    let record = web.record();
    signal(web.pid(), "STOP");
    web.tala("send hi --timeout 200ms").fails(
        3,
        &format!("timed out after 200ms; its process (pid {})", web.pid()),
    );
    web.tala("send hi --timeout 200ms --json")
        .fails(3, r#"the message was not sent","code":"unresponsive""#);
    signal(web.pid(), "CONT");
    assert_eq!(web.json("send hi")["id"], 1);
    assert_eq!(web.record(), record);
}

#[test]
fn it_leaves_when_idle_and_probes_do_not_keep_it() {
    let world = World::new();
    let web = world.project("web");
    web.configure(json!({"idle_timeout": 1.5}));
    web.tala("start").ok();
    let waiter = web.connect(web.request("GET /api/unread?reader=ann&timeout=2", ""));
    assert_eq!(Response::read(waiter).json(), json!([]));
    assert!(
        web.is_running(),
        "it left with a waiter, or at once after one"
    );
    until("it has left", || {
        web.tala("status").code == 1 && !web.is_locked(LOCK)
    });
    assert!(
        web.read(".tala/state/log")
            .contains("stopped: idle for 1s 500ms")
    );
}

#[test]
fn a_config_that_is_edited_in_place_counts_at_once() {
    let world = World::new();
    let web = world.project("web");
    web.configure(json!({"registry": {"scan_interval_ms": 3_600_000}}));
    // The daemon deletes this stale entry once all its watches are in place.
    let (home, entry) = (web.home(), ".local/state/tala/repositories/gone");
    home.write(entry, "/gone");
    home.sh(&format!("touch -t 200001010000 {entry}")).ok();
    web.tala("start").ok();
    until("it watches", || !home.path.join(entry).exists());
    web.configure(json!({"idle_timeout": 0.1}));
    until("it has left", || !web.is_locked(LOCK));
}

#[test]
fn it_leaves_when_its_files_go_and_does_not_get_in_the_way_of_their_removal() {
    let world = World::new();
    let removals = [
        "rm -r .tala",
        "rm -r .tala/state",
        "mv ../2 ../moved",
        "rm .tala/config.json",
        "rm .tala/state/token",
        "rm .tala/state/socket",
        "rm .tala/state/journal",
        "rm .tala/state/lock",
    ];
    for (n, removal) in removals.iter().enumerate() {
        let project = world.project(&n.to_string());
        project.configure(json!({"registry": {"scan_interval_ms": 3_600_000}}));
        let daemon = project.command("daemon").begin();
        until("it runs", || project.is_running());
        project.sh(removal).ok();
        let list_files = || project.sh("ls -RA").out;
        // A project that has moved cannot be listed at its old path.
        let before = project.path.exists().then(list_files);
        daemon.finish().warns("deleted or moved");
        if let Some(before) = before {
            assert_eq!(
                list_files(),
                before,
                "it made or removed a file after {removal}"
            );
        }
    }
}

#[test]
fn it_mends_its_record() {
    let world = World::new();
    let web = world.project("web");
    web.configure(json!({"registry": {"scan_interval_ms": 3_600_000}}));
    web.tala("start").ok();
    let record = web.record();
    web.remove(".tala/daemon.json");
    web.tala("send hi").ok();
    assert_eq!(web.record(), record);
    web.write(".tala/daemon.json", "{}");
    until("its record is mended", || {
        web.read(".tala/daemon.json") != "{}"
    });
    assert_eq!(web.record(), record);
}

/// `git worktree remove` and `rm -r` fail if a file comes back while they work.
#[test]
#[cfg(target_os = "linux")]
#[cfg_attr(target_env = "musl", ignore = "a static program preloads nothing")]
fn a_record_that_goes_during_a_look_is_not_written_back_by_that_look() {
    let world = World::new();
    let web = world.project("web");
    let mut start = web.command("start");
    start.env("TALA_SCAN_INTERVAL_MS", "50");
    start.env("LD_PRELOAD", process::faults());
    start.env("STEP", web.path.join("step")).run().ok();
    let exists = |path| web.path.join(path).exists();

    web.write("step", "");
    until("it looks", || exists("step.entered"));
    web.remove(".tala/daemon.json");
    web.remove("step.entered");
    until("it looks again", || exists("step.entered"));
    let came_back = exists(".tala/daemon.json");
    web.remove("step");
    assert!(!came_back);
    until("its record is mended", || exists(".tala/daemon.json"));
}

#[test]
fn its_log_is_bounded() {
    let world = World::new();
    let web = world.project("web");
    web.write(".tala/state/log", "old\n".repeat(64 << 10));
    web.tala("start").ok();
    // Without inotify, a second line says so.
    let lines = if HAS_PROC { 1 } else { 2 };
    assert_eq!(web.read(".tala/state/log").lines().count(), lines);
    assert!(web.read(".tala/state/log.1").starts_with("old"));
}

#[test]
fn it_works_under_a_long_path() {
    let world = World::new();
    let deep = world.project(&format!("{0}/{0}/web", "d".repeat(150)));
    assert_eq!(deep.json("send hi")["id"], 1);
    assert_eq!(
        deep.json("discover --self --timeout 30s")[0]["agents"][0]["sender"],
        "web"
    );
}

#[test]
fn a_dead_daemon_whose_pid_and_port_are_in_use_again_is_no_other_programs() {
    let world = World::new();
    let web = world.checkout("web");
    web.tala("start").ok();
    let path = ".git/tala/stores/main/daemon.json";
    let mut record: Value = serde_json::from_str(&web.read(path)).unwrap();
    web.tala("stop").ok();
    let successor = Mock::answering(reply("404 Not Found", ""));
    (record["pid"], record["port"]) = (std::process::id().into(), successor.port.into());
    web.write(path, record.to_string());
    web.tala("send hi").clean();
}

#[test]
fn another_programs_live_daemon_and_files_are_left_alone() {
    let world = World::new();
    let theirs = Mock::answering(reply("404 Not Found", ""));
    let web = world.project("web");
    let (dead_port, _held) = closed_port();
    let record =
        json!({"pid": 1, "port": theirs.port, "protocol_version": 2, "instance": "x"}).to_string();
    web.write(".tala/daemon.json", &record);
    web.write(".tala/sessions.json", "theirs");
    web.tala("send hi").fails(2, "another program's daemon");
    web.tala("stop").ok();
    assert_eq!(web.read(".tala/daemon.json"), record);
    assert!(theirs.heads().iter().all(String::is_empty));
    web.point_at(dead_port);
    web.tala("send hi").ok();
    assert_eq!(web.read(".tala/sessions.json"), "theirs");
}

#[test]
fn nothing_is_written_through_a_link_or_blocks_on_a_fifo() {
    let world = World::new();
    let victim = world.folder("victim");
    victim.write("file", "mine");
    for name in ["state/journal", "state/lock", "state/log", "state"] {
        let project = world.project(&name.replace('/', "-"));
        project.link(
            &format!(".tala/{name}"),
            victim.path.join(if name == "state" { "" } else { "file" }),
        );
        project.tala("send hi").fails(2, "a symbolic link");
    }
    world.project("live").tala("start").ok();
    world
        .folder("clone")
        .sh("ln -s ../live/.tala . && tala send hi")
        .fails(2, "a symbolic link");
    let replaced = world.project("replaced");
    for name in [
        "daemon.json",
        "daemon.json.tala-new",
        "state/token",
        "state/token.tala-new",
        "state/socket",
        "state/.gitignore",
    ] {
        replaced.link(&format!(".tala/{name}"), victim.path.join("file"));
    }
    replaced.tala("send hi").ok();
    assert_eq!(victim.read("file").as_str(), "mine");
    assert_eq!(fs::read_dir(&victim.path).unwrap().count(), 1);
    world
        .project("fifo")
        .sh("mkdir .tala/state && mkfifo .tala/state/journal && tala send hi")
        .fails(2, "not a regular file");
}

#[test]
fn a_bad_setting_stops_the_start_and_is_named() {
    let world = World::new();
    let web = world.project("web");
    web.configure(json!({"idle_timeout": "soon"}));
    web.tala("start")
        .fails(2, "config.json: idle_timeout: must be a number of seconds");
}
