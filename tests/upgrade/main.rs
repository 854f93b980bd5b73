//! This build against a released one. `make upgrade-check` builds each, and names it in
//! `RELEASED_TALA`.
//!
//! The tests compare what commands and routes answer, never stored bytes or pids. So a later build
//! may add keys, migrate files and replace an old daemon.

mod agents;
mod compare;
#[allow(dead_code, unused_imports, reason = "the suite uses the rest")]
#[path = "../suite/fixture/mod.rs"]
mod fixture;
mod grants;
mod import;
mod steps;
mod workspace;

use serde_json::{Value, json};

use compare::{assert_same_keys, assert_same_values, steady_json, steady_lines};
use fixture::{Folder, Run, Runs, each};
use workspace::Build::{Current, Released};
use workspace::{Build, Workspace, released_revision};

/// Run in this order, in the project `api`, each with `--json`.
const COMMANDS: &str = "\
    init
    init other
    wait --timeout 0
    start
    status
    discover
    discover --long --self
    discover --running
    discover --root .. --depth 1
    discover --capability review
    discover --search tester --self
    discover --capability none
    discover --root nowhere
    list
    list --as ann
    history -s general
    history -s general --since 1 --limit 1 --from ann
    history --from nobody
    history -s old
    history -s missing
    history --to web -s api
    send new
    send named --as cy
    send first --as ann --key k1
    send different --as ann --key k1
    send refused -s old
    send again --to web
    send lost --to nowhere
    send question -s quiet --wait --timeout 10ms
    wait --timeout 0
    wait --timeout 0
    wait --timeout 0 --as bob -s general
    history -s general
    history --to web
    reopen old
    close old
    close missing
    ps
    registry list
    registry list --capability review
    registry list --domain none
    registry show reviewer
    registry show missing
    registry search reviewer
    registry deps reviewer
    registry deps tester --reverse
    registry graph
    registry check
    registry check --strict
    registry summary
    registry scan
    send --no-such-flag
    no-such-command
    -C ../bare status
    stop
    stop
    status";

/// Requested in this order from the daemon of `api`: a method, a path and perhaps a body.
const ROUTES: &str = r#"GET /api/agents
    GET /api/status
    GET /api/sessions
    GET /api/sessions?reader=ann
    POST /api/sessions {"name": "new"}
    POST /api/sessions {"name": "new"}
    POST /api/sessions {}
    POST /api/sessions/sess_1/messages {"sender": "ci", "content": "a", "idempotency_key": "k"}
    POST /api/sessions/sess_1/messages {"sender": "ci", "content": "a", "idempotency_key": "k"}
    POST /api/sessions/sess_1/messages {"sender": "ci", "content": "b", "idempotency_key": "k"}
    POST /api/sessions/sess_2/messages {"sender": "ci", "content": "closed"}
    POST /api/sessions/sess_9/messages {"sender": "ci", "content": "missing"}
    GET /api/sessions/sess_1/messages
    GET /api/sessions/sess_1/messages?since=1&from=ann&limit=1
    GET /api/sessions/sess_1/messages?since=x
    GET /api/unread?reader=api
    GET /api/unread?reader=ann&session=general&joined=true
    POST /api/sessions/sess_1/read {"reader": "api", "ids": [3]}
    GET /api/unread?reader=api
    POST /api/sessions/sess_1/messages {"sender": "ann", "content": "c", "reply_to": 5}
    GET /api/unread?reader=ci&after=5
    POST /api/sessions/sess_2/reopen
    DELETE /api/sessions/sess_2
    POST /api/registry/scan
    GET /api/registry/specs
    GET /api/registry/specs?capability=review
    GET /api/registry/specs/reviewer
    GET /api/registry/specs/missing
    GET /api/registry/graph
    GET /api/registry/problems
    GET /api/registry/events
    GET /api/missing
    POST /api/agents
    POST /api/stop"#;

/// The exit status of a command, and the JSON that it printed.
fn outcome(run: &Run) -> Value {
    let error = run.err.lines().find(|line| line.starts_with('{'));
    let error = error.map(|line| serde_json::from_str::<Value>(line).unwrap());
    json!({"exit": run.code, "output": run.json_lines(), "error": error})
}

/// Runs every command with this build against the daemons of `daemon`, and compares each outcome with
/// that of the release alone.
fn check_commands(daemon: Build, workspace: fn(Build) -> Workspace) {
    let reference = workspace(Released);
    let tested = workspace(daemon);
    for command in COMMANDS.lines().map(str::trim) {
        let arguments = format!("{command} --json");
        let old = outcome(&Released.run(&reference.api, &arguments));
        let new = outcome(&Current.run(&tested.api, &arguments));
        assert_eq!(new["exit"], old["exit"], "{command}: {new}");
        assert_eq!(new["error"]["code"], old["error"]["code"], "{command}");
        assert_same_keys(&old, &new, command);
        assert_same_values(
            &steady_json(&old["output"], reference.root()),
            &steady_json(&new["output"], tested.root()),
            command,
        );
    }
}

#[test]
fn commands_keep_every_value_and_exit_status() {
    check_commands(Current, Workspace::served_by);
    check_commands(Current, Workspace::outside_git);
}

#[test]
fn this_client_works_against_a_released_daemon_that_still_runs() {
    check_commands(Released, Workspace::served_by);
    check_commands(Released, Workspace::outside_git);
}

/// Takes out of `new` what this build is meant to print differently for `command`, and the same
/// out of `old`.
fn drop_intended_differences(command: &str, old: &mut [String], new: &mut Vec<String>) {
    let is_first = released_revision() == 1;
    if is_first && command == "registry show reviewer" {
        new.retain(|line| !["kind agent", "scope project", "loads yes"].contains(&line.as_str()));
    }
    // `ps` and the heading of a message have the form that a terminal always got.
    if command == "ps" {
        new[0].clone_from(&old[0]);
    }
    for line in old.iter_mut().chain(&mut *new) {
        if let Some(id) = line.split(' ').next().filter(|it| it.starts_with('#')) {
            *line = id.into();
        }
    }
    // The command that answers a message names it by its ref, and so needs no project or session.
    for line in old
        .iter_mut()
        .chain(new)
        .filter(|line| line.starts_with("Reply: "))
    {
        let flags = line.split(" --").filter(|flag| flag.starts_with("as "));
        let name = flags.flat_map(|flag| flag.split(' ').nth(1));
        *line = format!("Reply: tala send {}", name.collect::<String>());
    }
}

#[test]
fn commands_print_the_same_text_into_a_pipe() {
    let reference = Workspace::served_by(Released);
    let tested = Workspace::served_by(Current);
    for command in COMMANDS.lines().map(str::trim) {
        let print = |build: Build, workspace: &Workspace| {
            // Programs such as watch(1) set this for the pipelines that they run.
            let run = build
                .command(&workspace.api, command)
                .env("COLUMNS", "80")
                .run();
            steady_lines(&run.out, workspace.root())
        };
        let mut old = print(Released, &reference);
        let mut new = print(Current, &tested);
        drop_intended_differences(command, &mut old, &mut new);
        assert_eq!(new, old, "{command}");
    }
}

#[test]
fn a_message_for_one_agent_replaces_a_released_daemon_and_reaches_no_other() {
    let workspace = Workspace::served_by(Released);
    let Workspace { api, web, .. } = &workspace;
    let released = api.record();
    Current.json(web, "send private --to dba@api -s new");
    assert_ne!(api.record()["instance"], released["instance"]);
    let wait = "wait -s new --timeout 0 --as qa";
    Current.run(api, wait).fails(3, "no message");
    let unread = Current.json(api, "wait -s new --timeout 0 --as dba");
    assert_eq!(each(&unread, "content"), json!(["private"]));
}

#[test]
fn routes_keep_every_key_and_status() {
    let reference = Workspace::served_by(Released);
    let tested = Workspace::served_by(Current);
    for route in ROUTES.lines().map(str::trim) {
        let (line, body) = route.split_at(route.find(" {").unwrap_or(route.len()));
        let old = reference.api.raw(reference.api.request(line, body));
        let new = tested.api.raw(tested.api.request(line, body));
        assert_eq!(new.status, old.status, "{route}: {}", new.body);
        assert_eq!(new.json()["code"], old.json()["code"], "{route}");
        assert_same_keys(&old.json(), &new.json(), route);
    }
}

/// The daemon's events, except `scan_complete`, which the release does not store for every scan.
fn changes_in_feed(project: &Folder) -> Vec<Value> {
    let feed = project.get("/api/registry/events?since=0");
    let mut events = feed["events"].as_array().unwrap().clone();
    events.retain(|event| event["event"] != "scan_complete");
    events
}

/// Lets the release store and read a workspace, calls `end_daemons`, and checks that this build
/// finds everything as it was.
fn check_stored_state(end_daemons: impl FnOnce(&Workspace)) {
    let workspace = Workspace::served_by(Released);
    let api = &workspace.api;
    let reads = [
        "list",
        "list --as ann",
        "list --as bob",
        "list --to web",
        "history -s old",
        "history --to web -s api",
    ];
    let general = Released.json(api, "history");
    let before = reads.map(|command| Released.json(api, command));
    let first = Released.json(api, "send first --as ann --key k1");
    let feed = changes_in_feed(api);
    assert!(!feed.is_empty());
    end_daemons(&workspace);

    for (command, old) in reads.iter().zip(&before) {
        assert_same_values(old, &Current.json(api, command), command);
    }
    let upgraded = Current.json(api, "history -s general");
    assert_same_values(&general, &upgraded, "plain history");
    let repeated = Current.json(api, "send first --as ann --key k1");
    assert_same_values(&first, &repeated, "a repeated key");
    Current.run(api, "send refused -s old").fails(2, "closed");
    assert_eq!(Current.json(api, "send next")["id"], 5);

    // The read marks hide the first message, and the contacts lead to the reply in `web`.
    let unread = each(&Current.json(api, "wait --timeout 0"), "content");
    let mut unread: Vec<String> = serde_json::from_value(unread).unwrap();
    unread.sort();
    assert_eq!(unread, ["done", "late", "unread"]);

    assert_same_values(&json!(feed), &json!(changes_in_feed(api)), "the feed");

    // One spec has changed since the release's scan, and only that change is reported.
    let event = Current.json(api, "registry scan");
    let change = json!({"old": ["Read"], "new": ["Grep"]});
    assert_eq!(event["event"], "modified");
    assert_eq!(event["changes"]["tools"], change);
}

#[test]
fn what_the_release_stored_opens_whole_after_a_stop() {
    check_stored_state(Workspace::stop_daemons);
}

#[test]
fn what_the_release_stored_opens_whole_after_a_kill() {
    check_stored_state(|workspace| {
        workspace.api.kill();
        workspace.web.kill();
    });
}

#[test]
fn what_the_release_stored_is_whole_while_its_daemons_run() {
    check_stored_state(|_| {});
}
