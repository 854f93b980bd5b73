//! `tala run`, `tala ps`, health, and discovery by what agents can do.

use std::io::Write;

use serde_json::{Value, json};

use crate::fixture::*;

/// Runs `cat` as the agent `id`, and waits until `tala ps` shows it.
fn agent(project: &Folder, id: &str) -> Background {
    let running = project.command(&format!("run {id} -- cat")).begin();
    let pid = json!(running.child.id());
    until("it is listed", || {
        let pids = each(&project.json("ps"), "pid");
        pids.as_array().unwrap().contains(&pid)
    });
    running
}

fn states(project: &Folder) -> Value {
    each(&project.json("registry list"), "health/state")
}

#[test]
fn find_ask_and_lose_a_reviewer() {
    let world = World::new();
    let a = world.project("A");
    let b = world.project("B");
    let c = world.project("C");
    b.spec("reviewer", "capabilities: [review]\ndomain: quality");
    c.spec("writer", "");
    let reviewer = || {
        let found = a.json("discover --capability review");
        assert_eq!(each(&found, "agent_name"), json!(["B"]));
        assert_eq!(each(&found[0]["specs"], "id"), json!(["reviewer"]));
        found[0]["specs"][0]["health"]["state"].clone()
    };
    assert_eq!(reviewer(), "offline");
    let script =
        "read go; tala wait >/dev/null && tala send --reply-to 1 approved >/dev/null && exec cat";
    let mut process = b.command("run reviewer -- sh -c").arg(script).begin();
    until("it is idle", || reviewer() == "idle");
    assert!(!b.is_running());

    process.stdin().write_all(b"go\n").unwrap();
    let answer = a.json("send --to B --wait please");
    assert_eq!(answer["sender"], json!("reviewer"));
    assert_eq!(answer["content"], json!("approved"));
    assert_eq!(reviewer(), "active");
    assert!(
        a.tala("discover --domain quality")
            .clean()
            .ends_with("\n  spec reviewer: active\n")
    );
    assert_eq!(
        each(&a.json("discover --long"), "processes/0/agent"),
        json!(["reviewer", null])
    );

    // It is not waited for, so it stays a zombie.
    process.child.kill().unwrap();
    let pid = process.child.id();
    until("it is a zombie", || {
        a.sh(&format!("ps -o stat= -p {pid}"))
            .out
            .trim()
            .starts_with('Z')
    });
    assert_eq!(reviewer(), "recent");
    assert_eq!(
        each(&a.json("discover --search writers"), "agent_name"),
        json!(["C"])
    );
    assert_eq!(
        a.tala("discover --capability fly --json").fails(1, "").out,
        "[]\n"
    );
}

#[test]
fn health_is_the_same_with_the_daemon_running_or_stopped() {
    let world = World::new();
    let web = world.project("web");
    let _api = world.project("api");
    for id in ["active", "idle", "offline", "recent", "recent-elsewhere"] {
        web.spec(id, "");
    }
    let _running = [
        agent(&web, "active"),
        agent(&web, "claude:idle"),
        agent(&web, "orphaned"),
    ];
    web.json("send hi --as active");
    web.json("send hi --as recent");
    web.json("close general");
    web.json("send hi --as recent-elsewhere --to api");
    assert_eq!(
        states(&web),
        json!(["active", "idle", "offline", "orphaned", "recent", "recent"])
    );
    let served = each(&web.get("/api/registry/specs"), "health");
    web.tala("stop").ok();
    assert_eq!(each(&web.json("registry list"), "health"), served);
    assert_eq!(
        web.json("registry summary")["health"],
        json!({"active": 1, "idle": 1, "offline": 1, "orphaned": 1, "recent": 2})
    );
    assert!(!web.is_running());
}

#[test]
fn a_deleted_spec_is_orphaned_until_its_process_ends() {
    let world = World::new();
    let web = world.project("web");
    web.spec("a", "");
    let running = agent(&web, "a");
    web.remove(".claude/agents/a.md");
    let entry = web.json("registry show a");
    assert_eq!(entry["status"], "orphaned");
    assert_eq!(
        entry["health"],
        json!({"state": "orphaned", "spec": false, "process": true, "last_activity": null})
    );
    assert!(web.tala("registry check").clean().contains(&format!(
        "warning: `a` is running (pid {})",
        running.child.id()
    )));
    running.finish().ok();
    assert_eq!(web.json("registry list"), json!([]));
}

#[test]
fn run_leaves_input_signals_and_status_to_the_command() {
    let world = World::new();
    let web = world.project("web");
    let run = web
        .command("run me sh -c")
        .arg("echo $TALA_AGENT \"$@\"; cat; exit 7")
        .args(["sh", "--json", "-h"])
        .feed("in");
    assert_eq!(run.code, 7);
    assert_eq!(run.out.as_str(), "me --json -h\nin");
    assert_eq!(run.err.as_str(), "");
    let killed = web.command("run me -- sh -c").arg("kill -PIPE $$").run();
    assert_eq!(killed.code, -13);
    let running = agent(&web, "me");
    signal(running.child.id(), "TERM");
    assert_eq!(running.finish().code, -15);
    web.tala("run me -- no-such-program")
        .fails(127, "no-such-program: No such file");
    assert_eq!(web.agent_records().len(), 1, "old records were left");
}

#[test]
fn a_reused_pid_is_not_the_agent() {
    let world = World::new();
    let web = world.project("web");
    let running = agent(&web, "a");
    let (path, mut record) = web.agent_records().remove(0);
    running.finish().ok();
    record["owner"]["pid"] = 1.into();
    web.write(&path, record.to_string());
    assert_eq!(web.json("ps"), json!([]));
}

#[test]
#[cfg(target_os = "linux")]
fn tools_are_found_in_their_nearest_project_and_their_arguments_stay_secret() {
    let world = World::new();
    let web = world.project("web");
    let inner = world.project("web/inner");
    let bin = world.folder("bin");
    web.spec("reviewer", "");
    // Each script prints a line once it runs, and then waits for its input to end.
    let scripts = [
        ("claude", "echo 1; read x"),
        ("native/codex", "echo 1; read x"),
        ("codex", "sh ${0%/*}/native/codex; exit"),
    ];
    for (name, script) in scripts {
        bin.write(name, script);
    }
    let start = |folder: &Folder, line: &str| {
        let running = folder
            .program("sh")
            .args(line.replace('~', bin.path.to_str().unwrap()).split(' '))
            .begin();
        running.next();
        running
    };
    let claude = start(
        &world.folder("web/src"),
        "~/claude --agent reviewer -p SECRET",
    );
    let codex = start(&web, "~/codex");
    let _others = [
        start(&inner, "~/claude"),
        start(&web, "~/claude daemon run"),
    ];
    let mut expected = [
        (claude.child.id(), json!("reviewer"), "claude"),
        (codex.child.id(), Value::Null, "codex"),
    ];
    expected.sort_by_key(|&(pid, ..)| pid);
    let listed = web.json("ps");
    let listed: Value = listed
        .as_array()
        .unwrap()
        .iter()
        .map(|row| json!([row["pid"], row["agent"], row["tool"]]))
        .collect();
    assert_eq!(listed, json!(expected));
    assert_eq!(each(&inner.json("ps"), "tool"), json!(["claude"]));
    assert_eq!(states(&web), json!(["idle"]));
    assert!(
        !web.sh("tala ps; tala ps --json; tala discover --self -l")
            .clean()
            .contains("SECRET")
    );
}
