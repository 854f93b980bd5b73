//! Every question ends, in an answer or in a reason.

use serde_json::{Value, json};

use crate::fixture::hooks::Hooked;
use crate::fixture::tools::now_millis;
use crate::fixture::*;
use crate::hooks::started_claude;
use crate::waking::go_idle;

/// The `status` of each question that `from` can see, in the order asked.
pub fn statuses(from: &Folder) -> Value {
    let all = from.json("history --all");
    let questions = all.as_array().unwrap().iter();
    questions
        .filter_map(|it| it.get("status"))
        .cloned()
        .collect()
}

/// A claude in a new worktree of `api`, which is at work.
pub fn worker(world: &World, api: &Folder, name: &str) -> Hooked {
    let mut worker = started_claude(&world.worktree(api, &format!("../{name}"), name), "claude");
    worker.hook("UserPromptSubmit");
    worker
}

/// Hands `agent` its next question, and returns the command that answers it.
pub fn get_question(agent: &mut Hooked) -> String {
    let mut text = String::new();
    until("it has a question", || {
        text = agent.hook("PostToolUse");
        text.contains("Your reply closes it")
    });
    let (_, rest) = text.rsplit_once("when you have finished: ").unwrap();
    rest.lines().next().unwrap().into()
}

pub fn answer(agent: &mut Hooked, command: &str, text: &str) {
    agent.stand_in.sh(&command.replace("RESULT", text)).ok();
}

#[test]
fn a_lead_hands_out_work_and_each_question_ends() {
    let world = World::new();
    let api = world.repository("api", true);
    let mut lead = started_claude(&api, "claude --agent lead");
    lead.hook("UserPromptSubmit");
    let mut workers = ["w1", "w2", "w3", "w4"].map(|name| worker(&world, &api, name));
    for n in 1..=4 {
        lead.stand_in
            .sh(&format!("tala send --ask --to api:w{n} task-{n}"))
            .clean();
    }
    assert_eq!(
        statuses(&api),
        json!(["unread", "unread", "unread", "unread"])
    );
    let commands = workers.each_mut().map(get_question);
    let [mut quick, mut slow, prompted, killed] = workers;
    answer(&mut quick, &commands[0], "done-1");
    prompted
        .stand_in
        .write_claude_state("waiting", now_millis());
    drop(killed);

    let gathered = lead.stand_in.sh("tala wait --replies --timeout 0.1 --json");
    let gathered = gathered
        .fails(3, r#""code":"timeout""#)
        .fails(3, "claude@api:w2 has got it, and is working")
        .fails(3, "claude@api:w3 has got it, and is waiting")
        .fails(3, "api:w4 has exited without answering");
    let gathered: Value = serde_json::from_str(&gathered.out).unwrap();
    assert_eq!(
        each(&gathered, "to"),
        json!(["api:w1", "api:w2", "api:w3", "api:w4"])
    );
    assert_eq!(
        each(&gathered, "status"),
        json!(["answered", "read", "read", "ended"])
    );
    assert_eq!(gathered[0]["reply"]["content"], "done-1");
    assert_eq!(lead.hook("PostToolUse"), "");

    lead.stand_in.start("tala wait --replies");
    answer(&mut slow, &commands[1], "done-2");
    for n in 1..=4 {
        api.git(&format!("worktree remove --force ../w{n}"));
    }
    let rest = lead
        .stand_in
        .finish()
        .fails(3, "api:w3 cannot answer, because its checkout is gone");
    assert!(rest.out.contains("done-2") && !rest.out.contains("done-1"));
    assert_eq!(
        lead.stand_in.sh("tala wait --replies --json").json(),
        json!([])
    );

    api.tala("stop --all").ok();
    let story = world.folder("anywhere").json("history --all");
    assert_eq!(
        each(&story, "content"),
        json!(["task-1", "task-2", "task-3", "task-4", "done-1", "done-2"])
    );
    assert_eq!(
        [&story[4]["from"], &story[4]["to"]],
        ["claude@api:w1", "lead@api"]
    );
    assert_eq!(
        statuses(&api),
        json!(["answered", "answered", "ended", "ended"])
    );
    assert_eq!(
        each(&api.json("history --all --unanswered"), "content"),
        json!(["task-3", "task-4"])
    );
    assert_eq!(
        each(&api.json("history --all --to api:w1"), "content"),
        json!(["task-1", "done-1"])
    );
    assert_eq!(api.json("stop --all"), json!([]));
}

#[test]
fn a_wait_ends_with_the_agent_that_got_its_question_and_not_before() {
    let world = World::new();
    let api = world.project("api");
    let web = world.project("web");
    drop(started_claude(&api, "claude"));
    let asking = web
        .command("send --to claude@api --wait --json hello")
        .begin();
    until("it has been asked", || statuses(&web) == json!(["unread"]));
    let mut claude = started_claude(&api, "claude");
    let command = get_question(&mut claude);
    drop(claude);
    let ended = asking.finish().fails(3, r#""code":"ended""#);
    assert_eq!(
        ended
            .fails(3, "claude@api has exited without answering")
            .out,
        ""
    );

    api.sh(&command.replace("'RESULT'", "--as claude late"))
        .ok();
    assert_eq!(
        each(&web.json("wait --replies"), "status"),
        json!(["answered"])
    );
}

#[test]
fn an_end_that_a_wait_has_not_printed_is_left_for_the_next() {
    for is_killed in [false, true] {
        let world = World::new();
        let api = world.repository("api", true);
        let [mut answering, dying, mut slow] = ["a", "b", "c"].map(|it| worker(&world, &api, it));
        let tasks = "send --ask --to claude@api:a --to claude@api:b --to claude@api:c task";
        api.tala(tasks).ok();
        drop(dying);
        let reply = get_question(&mut answering);
        answer(&mut answering, &reply, "done");
        let reply = get_question(&mut slow);
        if is_killed {
            let mut waiting = api.command("wait --replies").begin();
            until("it has printed the answer", || {
                !api.tala("questions").out.contains("claude@api:a")
            });
            waiting.child.kill().unwrap();
        } else {
            answer(&mut slow, &reply.replace("'RESULT'", "--ask which"), "");
            api.tala("wait --replies").fails(3, "asks you something");
        }
        answer(&mut slow, &reply, "done");
        api.tala("wait --replies")
            .fails(3, "claude@api:b has exited without answering");
        api.tala("wait --replies").clean();
    }
}

#[test]
fn a_wait_prints_an_answer_that_comes_after_an_end_while_it_waits_for_another() {
    let world = World::new();
    let api = world.repository("api", true);
    let [mut first, dying, mut slow] = ["a", "b", "c"].map(|it| worker(&world, &api, it));
    let asked = api.json("send --ask --to claude@api:a --to claude@api:b --to claude@api:c task");
    let session = dying.session.clone();
    drop(dying);
    let reply = get_question(&mut first);
    answer(&mut first, &reply, "early");
    let waiting = api.command("wait --replies").begin();
    until("it has printed the answer", || {
        !api.tala("questions").out.contains("claude@api:a")
    });

    let mut resumed = world.folder("b").hooked("claude");
    resumed.session = session;
    resumed.hook("UserPromptSubmit");
    let late = format!("tala send --reply-to {} late", asked[1]["message"]["ref"]);
    resumed.stand_in.sh(&late).ok();
    let reply = get_question(&mut slow);
    answer(&mut slow, &reply, "last");
    assert!(waiting.finish().ok().out.contains("\nlate\n"));
}

#[test]
fn the_ends_that_an_error_has_no_room_for_are_left_for_the_next_wait() {
    let world = World::new();
    let (api, web) = (world.project("api"), world.project("web"));
    let worker = api.working_claude();
    let asked = [(); 22].map(|()| web.json("send --ask --to claude@api task"));
    drop(worker);
    web.tala("wait --replies").fails(3, "and 2 more");
    web.tala("wait --replies")
        .fails(3, asked[21]["ref"].as_str().unwrap());
    web.tala("wait --replies").clean();
}

#[test]
fn a_wait_ends_when_its_project_is_deleted() {
    let world = World::new();
    let api = world.checkout("api");
    let web = world.project("web");
    let asking = web.command("send --to ../api --wait hello").begin();
    until("it has been asked", || statuses(&web) == json!(["unread"]));
    api.sh("cd .. && mv api ../trash && rm -rf ../trash").ok();
    asking.finish().fails(3, "its checkout is gone");
}

#[test]
fn a_question_to_everyone_ends_with_the_last_who_got_it() {
    let world = World::new();
    let api = world.project("api");
    let mut agents = [(); 2].map(|()| started_claude(&api, "claude"));
    api.tala("send --ask hello").ok();
    for agent in &mut agents {
        get_question(agent);
    }
    for (agent, status) in agents.into_iter().zip(["read", "ended"]) {
        drop(agent);
        assert_eq!(statuses(&api), json!([status]));
    }
}

#[test]
fn a_timeout_says_who_has_the_question() {
    let world = World::new();
    let api = world.project("api");
    let _dba = api.stand_in("claude --agent dba");
    let asked = api.tala("send --to dba@. --to qa@. --wait --timeout 0 hello");
    asked
        .fails(3, "no reply from dba@., qa@. within 0s")
        .fails(3, "dba@api has not got it, and is unknown")
        .fails(3, "qa@api has not got it, and is not running");
}

#[test]
fn a_question_lasts_while_its_holder_works_in_another_repository() {
    let world = World::new();
    let api = world.repository("api", true);
    let mut worker = worker(&world, &api, "w1");
    api.tala("send --to api:w1 --ask task").ok();
    get_question(&mut worker);
    worker.enter(&world.repository("web", true));
    assert!(worker.hook("PostToolUse").contains("You are claude@web"));
    assert_eq!(statuses(&api), json!(["read"]));
    drop(worker);
    assert_eq!(statuses(&api), json!(["ended"]));
}

#[test]
fn an_idle_asker_is_woken_once_when_its_question_ends() {
    let world = World::new();
    let api = world.repository("api", true);
    let mut lead = started_claude(&api, "claude");
    let [mut dying, _removed] = ["w1", "w2"].map(|name| worker(&world, &api, name));
    lead.stand_in
        .sh("tala send --to api:w1 no-question; tala send --ask --to 'api:*' task")
        .ok();
    go_idle(&world, &mut lead, "Stop");
    get_question(&mut dying);
    drop(dying);
    let wake = lead.stand_in.finish().fails(
        2,
        &format!(
            "[tala] Your question {} has ended: api:w1 has exited",
            world.folder("w1").reference(2)
        ),
    );
    let shown = lead.hook_with("UserPromptSubmit", json!({"prompt": wake.err}));
    assert_eq!(
        shown,
        json!({"systemMessage": format!("tala: question {} has ended: api:w1 has exited without answering", world.folder("w1").reference(2))})
    );
    assert_eq!(lead.hook("PostToolUse"), "");

    let w2 = world.folder("w2");
    w2.upset(|| api.git("worktree remove --force ../w2"));
    let text = lead.hook("PostToolUse");
    assert!(
        text.contains(" has ended: api:w2 cannot answer") && !text.contains("w1"),
        "{text}"
    );
    assert_eq!([lead.hook("PostToolUse"), lead.hook("Stop")], ["", ""]);
    assert_eq!(statuses(&api), json!(["ended", "ended"]));
}

#[test]
fn an_agent_that_would_forget_is_reminded_once() {
    for (tool, prompt, stop) in [
        ("claude", "UserPromptSubmit", "Stop"),
        ("codex", "UserPromptSubmit", "Stop"),
        ("gemini", "BeforeAgent", "AfterAgent"),
        ("copilot", "userPromptSubmitted", "agentStop"),
    ] {
        let world = World::new();
        let api = world.project("api");
        let mut agent = api.hooked(tool);
        api.json("send no-question");
        api.json("send --ask answered");
        let reference = api.json("send --ask secret")["ref"].clone();
        assert!(agent.hook(prompt).contains("| secret"));
        agent.stand_in.sh("tala send --reply-to 2 yes").ok();
        let output = agent
            .hook_with(stop, json!({"stop_hook_active": true}))
            .to_string();
        let command = format!("tala send --reply-to {}", reference.as_str().unwrap());
        assert!(
            output.contains(&command) && !output.contains("secret"),
            "{output}"
        );
        assert_eq!(output.matches("You have not answered").count(), 1);
        assert_eq!(agent.hook(stop), "");
    }
}

#[test]
fn a_reminder_counts_as_a_wake_and_begins_a_turn_in_opencode() {
    let world = World::new();
    let api = world.project("api");
    api.configure(json!({"wake_limit": 1}));
    let mut opencode = api.hooked("opencode");
    api.json("send --ask hello");
    opencode.hook("chat.message");
    opencode.hook("session.idle");
    let waiter = opencode.command("session.idle --wake", json!({}));
    opencode
        .stand_in
        .sh(&waiter)
        .fails(2, "[tala] You have not answered question 1-");
    opencode.hook_with(
        "chat.message",
        json!({"prompt": "[tala] You have not answered question 1-"}),
    );
    api.tala("send more").warns("wake_limit");
}

#[test]
fn a_star_is_every_checkout_in_which_another_agent_runs() {
    let world = World::new();
    let api = world.repository("api", true);
    let mut lead = started_claude(&api, "claude");
    world.worktree(&api, "../empty", "empty");
    lead.stand_in
        .sh("tala send --to 'api:*' hello")
        .fails(2, "no such agent runs");

    let _first = worker(&world, &api, "w1");
    let sent = lead
        .stand_in
        .sh("tala send --json --to 'api:*' hello")
        .json();
    assert_eq!(each(&sent, "to"), json!(["api:w1"]));
    let _dba = world
        .worktree(&api, "../w2", "w2")
        .stand_in("claude --agent dba");
    let web = world.project("web");
    assert_eq!(
        each(&web.json("send --to api:* hello"), "to"),
        json!(["api", "api:w1", "api:w2"])
    );
    assert_eq!(
        each(&web.json("send --to dba@api:* hello"), "to"),
        json!(["dba@api:w2"])
    );
    web.tala("history --to api:*")
        .fails(2, "only `tala send` and `tala ps` take that");
}

#[test]
fn only_ask_and_wait_make_a_question_and_it_is_open_for_a_day() {
    let world = World::new();
    let api = world.project("api");
    assert_eq!(api.json("send plain")["question"], false);
    assert_eq!(api.json("send --ask open")["question"], true);
    api.tala("send --ask --wait both").fails(2, "--ask");
    api.tala("wait --replies --timeout 0").fails(3, "no reply");
    api.tala("stop").ok();
    backdate(&api, 86_400_000);
    assert_eq!(api.json("prune --older-than 0")["messages"], 0);
    let ended = api.tala("wait --replies --timeout 0 --json");
    ended.fails(3, r#""code":"ended""#).fails(3, "for a day");
    assert_eq!(api.json("wait --replies --timeout 0"), json!([]));
    api.tala("wait --as dba").ok();
    api.tala("send --as dba --reply-to 2 late").ok();
    assert_eq!(api.json("prune --older-than 0")["messages"], 1);
    assert_eq!(api.json("wait --replies")[0]["reply"]["content"], "late");
}

#[test]
fn a_retry_shows_how_its_question_stands() {
    let world = World::new();
    let api = world.project("api");
    let retry = || {
        each(
            &api.json("send --key k --to a@. --to b@. --ask hello"),
            "status",
        )
    };
    assert_eq!(retry(), json!(["unread", "unread"]));
    api.tala("send --as a --reply-to 1 yes").ok();
    assert_eq!(retry(), json!(["answered", "unread"]));
    api.tala("send --key plain hello").clean();
    api.tala("send --key plain --ask hello")
        .fails(2, "which is no question");
}

/// Makes every record of `project`'s journal so much older.
pub fn backdate(project: &Folder, millis: u64) {
    let journal = project.read(".tala/state/journal");
    let (header, records) = journal.split_once('\n').unwrap();
    let mut older = format!("{header}\n");
    for line in records.lines() {
        let [_, kind, at, rest] = line.splitn(4, '\t').collect::<Vec<_>>()[..] else {
            panic!("{line}");
        };
        let body = format!("{kind}\t{}\t{rest}", at.parse::<u64>().unwrap() - millis);
        older += &format!("{}\t{body}\n", crate::hash::hex(body.as_bytes()));
    }
    project.write(".tala/state/journal", older);
}

#[test]
#[cfg(target_os = "linux")]
#[cfg_attr(target_env = "musl", ignore = "a static program preloads nothing")]
fn an_agent_that_answers_and_exits_during_a_look_has_answered() {
    let world = World::new();
    let api = world.repository("api", true);
    let mut worker = worker(&world, &api, "w1");
    let mut send = api.command("send --to claude@api:w1 --wait --json task");
    send.env("LD_PRELOAD", process::faults());
    let asking = send.env("STALL_RECORDS", api.path.join("stall")).begin();
    let command = get_question(&mut worker);
    api.write("stall", "");
    until("it has read the journal, and looks who runs", || {
        api.path.join("stall.entered").exists()
    });
    answer(&mut worker, &command, "done");
    drop(worker);
    api.remove("stall");
    assert_eq!(asking.finish().ok().json()["content"], "done");
}
