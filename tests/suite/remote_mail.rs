//! Messages to other machines, and their answers.

use serde_json::{Value, json};

use crate::fixture::*;

/// A project here, and one on the host `builder`.
pub struct Pair {
    pub web: Folder,
    pub api: Folder,
    pub here: World,
    there: World,
}

pub fn pair(name: &str) -> Pair {
    let (here, there) = (World::new(), World::new());
    here.add_host(&there);
    Pair {
        web: here.repository("web", true),
        api: there.home_repository(name),
        here,
        there,
    }
}

impl Pair {
    /// The one message that `dba` has there.
    pub fn received(&self) -> Value {
        let all = self.api.json("wait --as dba");
        assert_eq!(all.as_array().unwrap().len(), 1, "{all}");
        all[0].clone()
    }

    pub fn answer(&self, question: &Value, text: &str) -> Run {
        let reference = question["ref"].as_str().unwrap();
        self.api
            .tala(&format!("send --as dba --reply-to {reference} {text}"))
    }

    fn set_profile(&self, text: &str) {
        self.api.home().write("profile", text);
    }

    pub fn await_quiet(&self) {
        until("no courier and no ssh is left", || {
            self.here.processes("--courier").is_empty()
                && self.there.processes("--guest").is_empty()
        });
    }
}

#[test]
fn a_question_is_stored_there_and_its_answer_is_fetched() {
    let pair = pair("vault");
    let Pair { web, api, .. } = &pair;
    let text = "it's `$(touch x)`\n-- \"é\"\n";
    let mut send = web.command("send --as lead --to builder::dba@vault --wait --json");
    let asking = send.args(["-s", "a'b; $(touch x)", "--", text]).begin();
    let question = pair.received();
    assert_eq!(
        [&question["content"], &question["session_name"]],
        [text, "a'b; $(touch x)"]
    );
    let host = web.sh("uname -n | cut -d. -f1").clean();
    assert_eq!(question["from"], format!("{}::lead@web", host.trim()));
    pair.answer(&question, "yes").clean();
    let answer = asking
        .finish()
        .warns("builder: dba@vault: not running")
        .json();
    assert_eq!(
        [&answer["content"], &answer["from"], &answer["to"]],
        ["yes", "builder::dba@vault", "lead@web"]
    );
    pair.await_quiet();
    web.tala("wait --as lead --timeout 0")
        .fails(3, "no message");
    web.tala("wait --timeout 0").fails(3, "no message");
    assert!(!api.home().path.join("x").exists() && !web.home().read("ssh.log").contains('é'));

    let all = web.json("history --all --host all");
    assert_eq!(each(&all, "host"), json!(["builder", "builder"]));
    assert_eq!(
        each(&all, "from"),
        json!(["lead@web", "builder::dba@vault"])
    );
    assert_eq!(all[0]["status"], "answered");
    for (from, id) in [("lead@web", 1), ("builder::dba@vault", 2), ("dba", 2)] {
        let picked = web.json(&format!("history --all --host all -n 1 --from {from}"));
        assert_eq!(each(&picked, "id"), json!([id]));
    }
    web.tala("history --all --host all --from dba@vault")
        .fails(1, "");
    assert_eq!(api.json("prune --older-than 0")["messages"], 2);
}

#[test]
fn a_retry_stores_nothing_twice_and_a_late_answer_comes_once() {
    let pair = pair("depot");
    let web = &pair.web;
    // The link breaks once the message is stored.
    pair.set_profile("exec >/dev/null; trap 'exit 255' EXIT");
    let failed = web
        .tala("send --to builder::dba@depot --ask why")
        .fails(2, "may not have been sent");
    let key = failed.err.rsplit("--key ").next().unwrap().trim();
    pair.set_profile("");
    for _ in 0..2 {
        assert_eq!(
            web.json(&format!(
                "send --to builder::dba@depot --ask why --key {key}"
            ))["id"],
            1
        );
    }
    let question = pair.received();
    until("it is known to be read", || {
        web.json("history --all")[0]["status"] == "read"
    });
    web.tala("wait --replies --timeout 0")
        .fails(3, "builder::dba@depot has got it");

    pair.here.end_couriers();
    pair.await_quiet();
    pair.set_profile("exit 255");
    pair.answer(&question, "because").ok();
    let silent = web
        .tala("wait --timeout 0")
        .fails(3, "its messages have not been fetched");
    assert_eq!(silent.out, "");
    pair.set_profile("");
    let replies = web.json("wait --replies");
    assert_eq!(
        [&replies[0]["to"], &replies[0]["reply"]["content"]],
        ["builder::dba@depot", "because"]
    );
    pair.await_quiet();
    pair.answer(&question, "also")
        .warns("gets it only when it next looks");
    assert_eq!(
        each(&web.json("wait --to builder::depot --timeout 0"), "content"),
        json!(["also"])
    );
    web.tala("wait --timeout 0").fails(3, "no message");
}

#[test]
fn an_answer_whose_copy_was_not_entered_is_not_doubled() {
    let pair = pair("silo");
    let web = &pair.web;
    web.json("send --to builder::dba@silo hello");
    pair.answer(&pair.received(), "hi").ok();
    let ledger = web
        .sh("printf %s .git/tala/stores/main/hosts/*.json")
        .clean();
    let before = web.read(&ledger);
    // The second call, which would mark it read there, fails.
    pair.set_profile("mkdir once || exit 255");
    assert_eq!(
        each(&web.json("wait --timeout 0"), "content"),
        json!(["hi"])
    );
    web.write(&ledger, before);
    pair.set_profile("");
    web.tala("wait --timeout 0").fails(3, "no message");
}

#[test]
fn an_idle_asker_is_woken_by_the_answer_and_by_the_end_of_a_question() {
    let pair = pair("mint");
    let (mut lead, mut worker) = (pair.web.working_claude(), pair.api.working_claude());
    let wake = lead.command("Stop --wake", json!({}));
    for text in ["first", "second"] {
        lead.stand_in
            .sh(&format!("tala send --to builder::claude@mint --ask {text}"))
            .ok();
    }
    until("one courier is left", || {
        pair.here.processes("--courier").len() == 1
    });
    assert!(
        worker
            .hook("PostToolUse")
            .contains("::claude@web. It is a colleague's request")
    );
    lead.hook("Stop");
    let waiter = pair.web.program("sh").args(["-c", &wake]).begin();
    worker
        .stand_in
        .sh("tala send --reply-to 1 --ask 'which one?'")
        .clean();
    let woken = waiter
        .finish()
        .fails(2, "from builder::claude@mint, who asks back about 1-")
        .err;

    lead.hook_with("UserPromptSubmit", json!({"prompt": woken}));
    let command = woken
        .split("when you have finished: ")
        .nth(1)
        .and_then(|rest| rest.lines().next())
        .unwrap();
    until("the host knows that it was fetched", || {
        pair.api.json("history --all")[2]["status"] == "read"
    });
    lead.stand_in
        .sh(&command.replace("RESULT", "that one"))
        .ok();
    assert!(worker.hook("PostToolUse").contains("| that one"));

    lead.hook("Stop");
    let waiter = pair.web.program("sh").args(["-c", &wake]).begin();
    drop(worker);
    waiter
        .finish()
        .fails(2, "has ended: builder::claude@mint will not answer")
        .fails(2, "| has exited without answering");
    pair.await_quiet();
}

#[test]
fn a_hook_starts_a_courier_that_has_died_and_stop_ends_it() {
    let pair = pair("wharf");
    let mut lead = pair.web.working_claude();
    lead.stand_in
        .sh("tala send --to builder::dba@wharf --ask why")
        .ok();
    until("it looks out", || {
        !pair.there.processes("--guest {").is_empty()
    });
    pair.web.tala("stop").ok();
    pair.await_quiet();
    pair.set_profile("sleep 602");
    assert_eq!(lead.hook("PostToolUse"), "");
    until("it is there again", || {
        !pair.there.processes("sleep 602").is_empty()
    });
    let [courier] = pair.here.processes("--courier")[..] else {
        panic!("not one courier")
    };
    signal(courier, "KILL");
    for pid in pair.there.processes("sleep 602") {
        pair.api.sh(&format!("kill {pid}"));
    }
    pair.await_quiet();
}

#[test]
fn a_project_that_accepts_only_its_repository_takes_nothing_from_another_host() {
    let pair = pair("fort");
    pair.api.configure(json!({"accept": "repository"}));
    let mut worker = pair.api.working_claude();
    pair.web
        .tala("send --to builder::claude@fort obey")
        .warns("`accept` is repository");
    assert_eq!(worker.hook("PostToolUse"), "");
    assert_eq!(pair.web.json("ps builder::fort")[0]["reach"], "poll");
}

#[test]
fn one_send_reaches_both_machines_and_sessions_there_can_be_managed() {
    let pair = pair("barn");
    let (web, near) = (&pair.web, pair.here.project("near"));
    web.tala("send --to builder::barn --to nowhere-at-all hi")
        .fails(2, "no project of that name");
    web.tala("send --to near --to builder::nowhere-at-all hi")
        .fails(2, "builder: nowhere-at-all: no project");
    assert!(!near.is_running() && !pair.api.is_running());
    let sent = web.json("send --to near --to builder::barn --ask hi");
    assert_eq!(each(&sent, "to"), json!(["near", "builder::barn"]));
    pair.api.json("send --as anyone --reply-to 1 hello");
    near.json("send --reply-to 1 hey");
    let replies = each(&web.json("wait --replies"), "reply/from");
    assert_eq!(replies, json!(["builder::anyone@barn", "near"]));

    assert_eq!(
        each(&web.json("history --to builder::barn"), "from"),
        json!(["web", "builder::anyone@barn"])
    );
    assert_eq!(
        each(&web.json("list --to builder::barn"), "name"),
        json!(["web"])
    );
    assert_eq!(
        web.tala("close --to builder::barn web").clean(),
        "session web is closed\n"
    );
    web.tala("close -q --to builder::barn missing")
        .fails(1, "builder: missing: no such session");
    assert_eq!(web.json("prune --to builder::barn -s web")["messages"], 2);
}

#[test]
fn a_person_outside_any_project_gets_the_answer() {
    let pair = pair("loft");
    let desk = pair.here.folder("desk");
    desk.json("send --to builder::dba@loft --ask why");
    pair.answer(&pair.received(), "--ask sure?").clean();
    let answers = desk.json("wait");
    assert_eq!(each(&answers, "from"), json!(["builder::dba@loft"]));
    desk.json(&format!(
        "send --reply-to {} yes",
        answers[0]["ref"].as_str().unwrap()
    ));
    assert_eq!(pair.received()["content"], "yes");
    assert!(
        !desk
            .tala("discover --all --paths")
            .ok()
            .out
            .contains("outside")
    );
}

#[test]
fn a_waiter_starts_a_dead_courier_and_looks_for_a_late_answer() {
    let pair = pair("dune");
    let mut lead = pair.web.working_claude();
    lead.stand_in
        .sh("tala send --to builder::dba@dune --ask why")
        .ok();
    let question = pair.received();
    for text in ["soon", "late"] {
        lead.hook("Stop");
        let wake = lead.command("Stop --wake", json!({}));
        let waiter = pair.web.program("sh").args(["-c", &wake]).begin();
        until("it can be woken", || {
            pair.web.json("ps")[0]["reach"] == "now"
        });
        pair.here.end_couriers();
        pair.answer(&question, text).ok();
        pair.web
            .sh("touch -t 200001010000 .git/tala/stores/main/hosts/*.courier")
            .ok();
        let woken = waiter.finish().fails(2, &format!("| {text}")).err;
        lead.hook_with("UserPromptSubmit", json!({"prompt": woken}));
        pair.await_quiet();
    }
}

#[test]
fn an_answer_that_is_quicker_than_the_copy_of_its_question_still_answers_it() {
    let pair = pair("race");
    pair.web.json("send --to builder::nobody@race --ask first");
    until("it looks out", || {
        pair.web.json("questions")[0]["reason"] == "not running"
            && !pair.there.processes("wait --json").is_empty()
    });
    // The sender hears nothing until the lookout has seen the answer and ended.
    pair.set_profile(&format!(
        "mkdir once && trap 'cd src/race; {TALA} send -q --as dba --reply-to 2 quick; until [ -e ~/go ]; do sleep 0.01; done' EXIT"
    ));
    let asking = pair
        .web
        .command("send --to builder::race --wait --json second")
        .begin();
    until("the lookout has ended", || {
        pair.api.tala("history -s web").out.contains("quick")
            && pair.there.processes("wait --json").is_empty()
    });
    pair.api.home().write("go", "");
    assert_eq!(asking.finish().ok().json()["content"], "quick");
    assert_eq!(
        each(&pair.web.json("history -s builder::race"), "content"),
        json!(["first", "second", "quick"])
    );
}

#[test]
fn a_host_that_hangs_or_is_gone_holds_up_no_local_message() {
    let pair = pair("bog");
    let web = &pair.web;
    web.json("send --to builder::bog hello");
    pair.set_profile("read nothing; exec sleep 603");
    for words in ["wait", "wait --timeout 0"] {
        web.json("send --as colleague local");
        assert!(web.tala(words).clean().contains("local"));
    }
    web.tala("wait --timeout 200ms")
        .fails(3, "builder: timed out, with no answer within 200ms");
    web.home().write(".config/tala/hosts", "");
    web.tala("wait --timeout 0").fails(3, "builder: not listed");
}

#[test]
fn an_id_never_leads_to_another_message_on_the_host() {
    let pair = pair("maze");
    let web = &pair.web;
    pair.api.json("send --as stranger unrelated");
    let copy = web.json("send --to builder::dba@maze mine");
    for words in [
        "send --reply-to 1 more",
        "history --message 1",
        "prune --message 1",
    ] {
        web.tala(&format!("{words} --to builder::maze"))
            .fails(2, "message 1: ambiguous");
    }
    let copy = copy["ref"].as_str().unwrap();
    let original = web.json(&format!("history --to builder::maze --message {copy}"))[0].clone();
    assert_eq!(
        [&original["id"], &original["content"]],
        [&json!(2), &json!("mine")]
    );
    let more = web.json(&format!(
        "send --reply-to {} more",
        original["ref"].as_str().unwrap()
    ));
    assert_eq!(more["to"], "builder::dba@maze");
}

#[test]
fn a_machine_with_two_names_gives_each_answer_once() {
    let pair = pair("twin");
    let mut lead = pair.web.working_claude();
    let hosts = format!("builder {TALA}\nbuilder.local {TALA}");
    pair.web.home().write(".config/tala/hosts", hosts);
    lead.stand_in
        .sh("tala send --to builder::dba@twin one; tala send --to builder.local::x@twin two")
        .ok();
    pair.answer(&pair.received(), "yes").ok();
    let got = lead.stand_in.sh("tala wait --timeout 0 --json").ok().json();
    assert_eq!(each(&got, "from"), json!(["builder::dba@twin"]));
}
