//! A question is closed only by someone who says so.

use serde_json::{Value, json};

use crate::fixture::hooks::Hooked;
use crate::fixture::*;
use crate::hooks::started_claude;
use crate::questions::{backdate, get_question, statuses};
use crate::waking::go_idle;

/// A claude in `web` that has asked one in `api`, which has got that, and the question's ref.
pub fn asked_pair(world: &World) -> (Hooked, Hooked, String) {
    let (api, web) = (world.project("api"), world.project("web"));
    let (mut lead, mut worker) = (web.working_claude(), api.working_claude());
    let sent = lead
        .stand_in
        .sh("tala send --json --ask --to claude@api task");
    get_question(&mut worker);
    (lead, worker, sent.json()["ref"].as_str().unwrap().into())
}

#[test]
fn only_the_answer_of_whoever_was_asked_closes_it() {
    let world = World::new();
    let (api, web) = (world.project("api"), world.project("web"));
    web.tala("send --to dba@api --ask task").ok();
    let question = api.reference(1);
    for (words, kind) in [
        ("--as dba -s web unrelated".into(), "message"),
        ("--as dba -s web --ask unrelated?".into(), "question"),
        (format!("--as qa --reply-to {question} done"), "message"),
        (
            format!("--as dba --reply-to {question} --note begun"),
            "note",
        ),
        (
            format!("--as dba --reply-to {question} --ask which?"),
            "question",
        ),
    ] {
        assert_eq!(api.json(&format!("send {words}"))["kind"], kind);
        assert_eq!(statuses(&web)[0], "unread", "{words}");
    }
    web.tala(&format!("send --reply-to {question} also")).ok();
    let receipt = api.tala(&format!("send --as qa --reply-to {question} done"));
    let receipt = receipt.warns("it was put to dba@api").out;
    assert!(
        receipt.contains("as a message that closes nothing"),
        "{receipt}"
    );
    assert_eq!(statuses(&web)[0], "unread");

    let receipt = api.tala(&format!("send --as dba --reply-to {question} fixed"));
    assert!(
        receipt
            .clean()
            .ends_with(&format!("as an answer to {question}\n"))
    );
    let gathered = web
        .tala("wait --replies --json")
        .warns("(note, reply to ")
        .json();
    assert_eq!(
        [
            &gathered[0]["reply"]["content"],
            &gathered[0]["reply"]["kind"]
        ],
        ["fixed", "answer"]
    );
    assert_eq!(each(&gathered[0]["notes"], "content"), json!(["begun"]));
}

#[test]
fn a_question_to_everyone_is_for_that_checkout_to_answer() {
    let world = World::new();
    let [api, web, docs] = ["api", "web", "docs"].map(|name| world.project(name));
    web.tala("send --to api --ask task").ok();
    let reply = format!("send --as anyone --reply-to {} done", api.reference(1));
    assert_eq!(docs.json(&reply)["kind"], "message");
    assert_eq!(api.json(&reply)["kind"], "answer");
    assert_eq!(api.json("send --reply-to 3 thanks")["kind"], "message");
}

#[test]
fn bad_combinations_are_refused_and_store_nothing() {
    let world = World::new();
    let api = world.project("api");
    api.tala("send --as lead --to dba@. --ask task").ok();
    api.tala("send --as lead plain").ok();
    for (words, code, cause) in [
        ("--note x", 2, "--note: needs --reply-to"),
        ("--fail x", 2, "--fail: needs --reply-to"),
        ("--cancel", 2, "--cancel: needs --reply-to"),
        (
            "--as dba --reply-to 1 --note --fail x",
            2,
            "--note and --fail do not go together",
        ),
        (
            "--as dba --reply-to 1 --wait --cancel x",
            2,
            "do not go together",
        ),
        (
            "--as dba --reply-to 1 --cancel",
            2,
            "a question from lead@api, and nobody else",
        ),
        (
            "--as qa --reply-to 1 --fail x",
            2,
            "a question for dba@api, and nobody else",
        ),
        (
            "--as lead --reply-to 1 --fail x",
            2,
            "nobody else can fail it",
        ),
        ("--as lead --reply-to 2 --cancel", 2, "no question"),
        ("--as dba --reply-to 2 --fail x", 2, "no question"),
        ("--as dba --reply-to 1 --fail", 2, "must not be empty"),
        ("--as dba --reply-to 9 x", 1, "the nearest is 2-"),
        ("--file x text", 2, "not both"),
    ] {
        api.tala(&format!("send {words}")).fails(code, cause);
    }
    assert_eq!(
        each(&api.json("history"), "kind"),
        json!(["question", "message"])
    );
    api.tala("send --as dba --reply-to 1 done").ok();
    api.tala("send --as lead --reply-to 1 --cancel")
        .fails(2, "already answered");
    api.tala("send --as dba --reply-to 1 --fail no")
        .fails(2, "already answered");
}

#[test]
fn the_exit_status_is_that_of_the_worst_outcome() {
    for (last, status, code) in [
        ("--as c --reply-to 3 done", 1, "failed"),
        ("--as c --reply-to 3 --fail no", 1, "failed"),
        ("--as c --reply-to 3 --note wait", 3, "timeout"),
        ("--reply-to 3 --cancel", 3, "cancelled"),
    ] {
        let world = World::new();
        let api = world.project("api");
        let ask = "send --key k --to a@. --to b@. --to c@. task";
        api.tala(&format!("{ask} --ask")).ok();
        for words in [
            "--as a --reply-to 1 done",
            "--as b --reply-to 2 --fail cannot",
            last,
        ] {
            api.tala(&format!("send {words}")).ok();
        }
        let gathered = api.tala(&format!("{ask} --wait --timeout 0 --json"));
        let gathered = gathered
            .fails(status, &format!(r#""code":"{code}""#))
            .json();
        assert_eq!(
            [&gathered[1]["status"], &gathered[1]["reply"]["content"]],
            ["failed", "cannot"]
        );
    }
}

#[test]
fn a_note_wakes_nobody_and_comes_with_the_next_thing() {
    let world = World::new();
    let (mut lead, mut worker, question) = asked_pair(&world);
    let mut reply = |words| {
        worker
            .stand_in
            .sh(&format!("tala send --reply-to {question} {words}"))
            .clean()
    };
    reply("--note one");
    assert_eq!(lead.hook("Stop"), "");
    let step = lead.hook("UserPromptSubmit");
    assert!(
        step.starts_with("[tala] Note ") && step.ends_with("| one\n"),
        "{step}"
    );

    go_idle(&world, &mut lead, "Stop");
    reply("--note two");
    world.folder("web").tala("ps --until idle claude@web").ok();
    reply("--fail three");
    let wake = lead
        .stand_in
        .finish()
        .fails(2, "| two\n[tala] Failure ")
        .fails(2, "| three");
    assert_eq!(
        lead.told("UserPromptSubmit", json!({"prompt": wake.err})),
        ""
    );
}

#[test]
fn a_plain_wait_prints_a_note_aside_and_goes_on() {
    let world = World::new();
    let api = world.project("api");
    api.tala("send --to dba@. --ask task").ok();
    api.tala("send --as dba --reply-to 1 --note begun").ok();
    let waited = api.tala("wait --timeout 0 --json");
    assert_eq!(waited.fails(3, "):\nbegun\n").json(), json!([]));
    assert!(!api.tala("wait --timeout 0").err.contains("begun"));
}

#[test]
fn a_wait_returns_when_it_is_asked_back_and_its_question_stays_open() {
    let world = World::new();
    let (api, web) = (world.project("api"), world.project("web"));
    let asking = web.command("send --to dba@api --wait --json task").begin();
    api.tala("wait --as dba").ok();
    api.tala("send --as qa --to web --ask unrelated?").ok();
    let asking_back = api
        .command("send --as dba --reply-to 1 --wait which?")
        .begin();
    let asked = asking.finish().fails(3, r#""code":"asked""#).json();
    assert_eq!(asked["content"], "which?");
    web.tala(&format!(
        "send --reply-to {} this",
        asked["ref"].as_str().unwrap()
    ))
    .ok();
    assert!(asking_back.finish().ok().out.ends_with("\nthis\n"));

    api.tala("send --as dba --reply-to 1 --ask sure?").ok();
    let gathered = web
        .tala("wait --replies --json")
        .fails(3, "stay open")
        .json();
    assert_eq!(
        [&gathered[0]["status"], &gathered[0]["asked"][0]["content"]],
        ["read", "sure?"]
    );
    assert_eq!(each(&web.json("wait"), "content"), json!(["unrelated?"]));
}

#[test]
fn agents_that_ask_each_other_do_not_wait_for_ever() {
    let world = World::new();
    let api = world.project("api");
    let [mut first, mut second] = [(); 2].map(|()| started_claude(&api, "claude"));
    first
        .stand_in
        .start("tala send --wait --to claude-2@. from-first");
    until("it has asked", || statuses(&api) == json!(["unread"]));
    let other = second
        .stand_in
        .sh("tala send --wait --to claude@. from-second");
    for (run, text) in [
        (other, "from-first"),
        (first.stand_in.finish(), "from-second"),
    ] {
        let shown = run.fails(3, "asks you something").out;
        assert!(
            shown.contains(text) && shown.contains("\nReply: "),
            "{shown}"
        );
    }
    assert_eq!(statuses(&api), json!(["read", "read"]));
}

#[test]
fn a_wait_lets_in_no_question_that_the_agent_does_not_accept() {
    let world = World::new();
    let (mut lead, mut worker, question) = asked_pair(&world);
    world.folder("web").configure(json!({"accept": "none"}));
    world
        .project("docs")
        .tala("send --to claude@web --ask stranger?")
        .ok();
    lead.stand_in
        .sh("tala wait --replies --timeout 0")
        .fails(3, "no reply");
    for words in ["--note begun", "--ask which?", "done", "more"] {
        worker
            .stand_in
            .sh(&format!("tala send --reply-to {question} {words}"))
            .ok();
    }
    let told = lead.hook("PostToolUse");
    let quoted = Vec::from_iter(told.lines().filter(|line| line.starts_with('|')));
    assert_eq!(quoted, ["| begun", "| which?", "| done"]);
}

#[test]
fn a_question_passes_to_no_successor_unless_nobody_had_the_name() {
    let world = World::new();
    let (api, web) = (world.project("api"), world.project("web"));
    let first = started_claude(&api, "claude");
    web.tala("send --ask --to claude@api for-first").ok();
    drop(first);
    web.tala("send --ask --to claude@api for-next").ok();
    assert_eq!(statuses(&web), json!(["ended", "unread"]));

    let mut next = started_claude(&api, "claude");
    let told = next.hook("UserPromptSubmit");
    assert!(
        told.contains("| for-next") && !told.contains("for-first"),
        "{told}"
    );
    next.stand_in
        .sh("tala send --reply-to 1 done")
        .warns("does not close it");
    drop(next);
    let mut third = started_claude(&api, "claude");
    third
        .stand_in
        .sh("tala send --reply-to 2 done")
        .warns("does not close it");
    assert_eq!(statuses(&web), json!(["ended", "ended"]));
}

#[test]
fn a_person_who_looks_at_a_question_to_everyone_leaves_it_for_the_agents() {
    let world = World::new();
    let (api, web) = (world.project("api"), world.project("web"));
    web.tala("send --to api no-question").ok();
    web.tala("send --to api --ask task").ok();
    api.tala("wait").ok();
    // Without `/proc`, the start of an agent is known only to the second.
    api.tala("stop").ok();
    backdate(&api, 10_000);
    let told = started_claude(&api, "claude").hook("UserPromptSubmit");
    assert!(
        told.contains("| task") && !told.contains("no-question"),
        "{told}"
    );
    assert_eq!(started_claude(&api, "claude").hook("UserPromptSubmit"), "");
}

#[test]
fn an_agent_answers_from_the_worktree_that_it_has_entered() {
    for wrapper in ["", "tala run claude --"] {
        let world = World::new();
        let api = world.repository("api", true);
        let script = format!("exec {wrapper} {}", api.stand_in_words("claude"));
        let mut worker = api.hooked_by("claude", api.stand_in_by(&script));
        worker.hook("UserPromptSubmit");
        let web = world.project("web");
        web.tala("send --ask --to claude@api --to api:main one")
            .ok();
        let reply = get_question(&mut worker);
        worker.enter(&world.worktree(&api, "../fix", "fix"));
        worker.hook("PostToolUse");
        worker.stand_in.sh(&reply).clean();
        assert_eq!(statuses(&web), json!(["answered"]), "{wrapper}");
    }
}

#[test]
fn the_routes_take_every_kind_and_say_how_a_question_stands() {
    let world = World::new();
    let api = world.project("api");
    let mut dba = api.hooked("claude --agent dba");
    dba.hook("UserPromptSubmit");
    api.tala("send first").ok();
    let post = |body: Value| api.call("POST /api/sessions/sess_1/messages", body);
    let ask = || {
        post(json!({"sender": "ci", "to": "dba", "content": "task", "kind": "question"})).json()["id"].take()
    };
    let reply = |sender, id: &Value, kind: Value| {
        post(json!({"sender": sender, "reply_to": id, "content": "x", "kind": kind}))
    };
    let [noted, failed, cancelled] = [(); 3].map(|()| ask());
    assert_eq!(reply("qa", &noted, Value::Null).json()["kind"], "message");
    assert_eq!(reply("dba", &noted, "note".into()).status, 201);
    assert_eq!(reply("qa", &failed, "failure".into()).status, 409);
    assert_eq!(reply("dba", &failed, "failure".into()).status, 201);
    assert_eq!(reply("ci", &cancelled, "cancel".into()).status, 201);
    assert_eq!(reply("dba", &Value::Null, "note".into()).status, 400);
    assert_eq!(reply("dba", &noted, "other".into()).status, 400);
    assert_eq!(
        api.get("/api/unread?reader=ci&after=3")[0]["kind"],
        "failure"
    );

    get_question(&mut dba);
    dba.hook_with("StopFailure", json!({"error": "rate_limit"}));
    let questions = api.get("/api/questions?reader=ci");
    assert_eq!(each(&questions, "status"), json!(["stalled", "failed"]));
    assert_eq!(
        [
            &questions[0]["reason"],
            &questions[0]["notes"][0]["content"]
        ],
        ["rate limit", "x"]
    );
}

#[test]
fn a_question_for_everyone_says_that_another_has_closed_it() {
    let world = World::new();
    let api = world.project("api");
    let [mut lead, mut quick, mut slow] = [(); 3].map(|()| api.working_claude());
    lead.stand_in.sh("tala send --ask task").ok();
    let reply = format!("tala send --json --reply-to {} done", api.reference(1));
    let own = lead
        .stand_in
        .sh(&format!("CLAUDE_CODE_CHILD_SESSION=1 {reply} --as other"))
        .ok();
    assert_eq!(own.json()["kind"], "message");
    quick.stand_in.sh(&reply).ok();
    let told = slow.hook("PostToolUse");
    assert!(
        told.contains("| task\n[tala] Another has closed it"),
        "{told}"
    );
}

#[test]
fn no_route_closes_a_question_behind_its_askers_back() {
    let world = World::new();
    let (_lead, _worker, _) = asked_pair(&world);
    let (api, web) = (world.folder("api"), world.folder("web"));
    let cancel = json!({"sender": "claude", "kind": "cancel", "reply_to": 1, "content": ""});
    assert_eq!(
        api.call("POST /api/sessions/sess_1/messages", cancel)
            .status,
        409
    );
    let asked_at = &api.get("/api/questions")[0]["message"]["timestamp"];
    let answered = json!([{"id": 1, "timestamp": asked_at, "status": "answered"}]);
    assert_eq!(api.call("POST /api/questions/status", answered).status, 400);
    assert_eq!(
        [statuses(&api), statuses(&web)],
        [json!(["read"]), json!(["read"])]
    );
}
