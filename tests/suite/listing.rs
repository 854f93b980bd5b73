//! `tala questions`, and what `ps` and `history` show of questions.

use serde_json::json;

use crate::fixture::*;
use crate::hooks::started_claude;
use crate::kinds::asked_pair;
use crate::questions::{get_question, worker};

/// What `command` shows on a terminal of so many `columns`.
#[cfg(target_os = "linux")]
fn on_terminal(folder: &Folder, columns: usize, command: &str) -> String {
    let script = format!("NO_COLOR=1 script -qec 'stty cols {columns}; tala {command}' /dev/null");
    folder.sh(&script).clean().replace('\r', "")
}

#[test]
fn it_lists_what_is_open_or_untold_and_marks_nothing() {
    let world = World::new();
    let api = world.repository("api", true);
    let mut lead = started_claude(&api, "claude --agent lead");
    let mut workers = ["w1", "w2", "w3", "w4"].map(|name| worker(&world, &api, name));
    for n in 1..=4 {
        lead.stand_in
            .sh(&format!(
                "tala send --ask --to claude@api:w{n} 'Task\n{n}.'"
            ))
            .ok();
    }
    lead.stand_in.sh("tala send --ask --to nobody@. last").ok();
    let replies = workers.each_mut().map(get_question);
    let [mut noted, mut limited, mut done, gone] = workers;
    noted
        .stand_in
        .sh(&replies[0].replace("'RESULT'", "--note 'Found it.'"))
        .ok();
    limited.hook_with("StopFailure", json!({"error": "rate_limit"}));
    done.stand_in.sh(&replies[2]).ok();
    drop(gone);

    let table = api.tala("questions").clean();
    let columns = |line: &str| {
        Vec::from_iter(
            line.split("  ")
                .map(str::trim)
                .filter(|it| !it.is_empty())
                .map(String::from),
        )
    };
    let rows = Vec::from_iter(
        table
            .lines()
            .map(columns)
            .map(|it| [&it[1..4], &it[5..]].concat().join("|")),
    );
    assert_eq!(
        rows,
        [
            "FROM|TO|STATUS|QUESTION|LATEST",
            "lead@api|claude@api:w1|read|Task 1.|Found it.",
            "lead@api|claude@api:w2|stalled|Task 2.|rate limit",
            "lead@api|claude@api:w3|answered|Task 3.|RESULT",
            "lead@api|claude@api:w4|ended|Task 4.|has exited without answering",
            "lead@api|nobody@api|unread|last|not running",
        ]
    );
    let all = api.json("questions");
    assert_eq!(world.folder("anywhere").json("questions --all"), all);
    assert_eq!(world.folder("w3").json("questions"), json!([all[2]]));
    assert_eq!(world.row_of(&lead.stand_in)["awaits"], 4);
    assert_eq!(world.row_of(&noted.stand_in)["owes"], 1);

    assert_eq!(
        lead.hook("PostToolUse")
            .matches("\n[tala] Your question")
            .count(),
        2
    );
    for command in ["questions", "questions --all"] {
        assert_eq!(
            each(&api.json(command), "status"),
            json!(["read", "stalled", "unread"])
        );
    }
    assert_eq!(world.folder("w4").tala("questions").clean(), "");
    assert_eq!(world.row_of(&lead.stand_in)["awaits"], 3);
}

#[test]
fn an_agent_sees_its_own_and_with_all_its_repositorys() {
    let world = World::new();
    let (mut lead, mut worker, _) = asked_pair(&world);
    let (api, docs) = (world.folder("api"), world.project("docs"));
    docs.tala("send --to dba@api --ask for-dba").ok();
    docs.tala("send --to api --ask for-all").ok();
    api.tala("send --to docs --ask from-person").ok();
    docs.tala("send --to qa@. --ask private").ok();
    let seen = |agent: &mut hooks::Hooked, flags: &str| {
        let line = format!("CLAUDE_CODE_CHILD_SESSION=1 tala questions --json {flags}");
        each(&agent.stand_in.sh(&line).json(), "message/content")
    };
    assert_eq!(seen(&mut worker, ""), json!(["task", "for-all"]));
    assert_eq!(
        seen(&mut worker, "--all"),
        json!(["task", "for-dba", "for-all", "from-person"])
    );
    assert_eq!(
        [seen(&mut lead, ""), seen(&mut lead, "--all")],
        [json!(["task"]), json!(["task"])]
    );
    let table = lead
        .stand_in
        .sh("CLAUDE_CODE_CHILD_SESSION=1 tala questions")
        .clean();
    assert!(table.contains("  | task "), "{table}");
}

#[test]
fn a_question_in_a_deleted_repository_stays_until_its_asker_is_told() {
    let world = World::new();
    let (api, web) = (world.checkout("api"), world.project("web"));
    web.tala("send --to ../api --ask task").ok();
    api.sh("tala stop && rm -rf ../api").ok();
    assert_eq!(each(&web.json("questions"), "status"), json!(["ended"]));
    web.tala("wait --replies").fails(3, "its checkout is gone");
    assert_eq!(web.json("questions"), json!([]));
}

#[test]
#[cfg(target_os = "linux")]
fn on_a_terminal_every_table_fits_and_those_that_wait_come_first() {
    let world = World::new();
    let api = world.repository("a-project-with-a-long-name", true);
    let _first = started_claude(&api, "claude");
    let mut failed = worker(&world, &api, "a-branch-with-a-long-name");
    api.command("send --ask --to .:a-branch-with-a-long-name")
        .arg("word ".repeat(50))
        .run()
        .ok();
    get_question(&mut failed);
    failed.edit("a.rs");
    failed.hook_with("StopFailure", json!({"error": "rate_limit"}));
    api.spec("an-agent-with-a-very-long-name-indeed-that-goes-on", "");
    world.project("web");
    let ps = "ps -l .:main .:a-branch-with-a-long-name";
    for columns in [40, 80, 120] {
        for command in [
            ps,
            "questions",
            "list",
            "discover --long",
            "registry list",
            "find agent",
            "history --oneline",
        ] {
            let shown = on_terminal(&api, columns, command);
            let mut table = shown.lines().filter(|it| !it.starts_with("`tala"));
            assert!(
                table.all(|it| it.chars().count() <= columns),
                "{columns}:\n{shown}"
            );
        }
    }
    let shown = on_terminal(&api, 80, "questions");
    assert!(shown.ends_with("\n  rate limit\n"), "{shown}");
    let shown = on_terminal(&api, 80, ps);
    let tools = shown.lines().filter_map(|it| it.find("  claude  "));
    assert_eq!(
        Vec::from_iter(tools),
        [shown.find("  TOOL").unwrap(); 2],
        "{shown}"
    );
    let shown = on_terminal(&api, 120, ps);
    let lines = Vec::from_iter(shown.lines());
    assert!(
        lines[1].contains("  waiting: rate limit  ") && lines[2].contains("1 file edited"),
        "{shown}"
    );
}

#[test]
fn plain_history_has_all_that_the_project_has_sent_and_got() {
    let world = World::new();
    let (api, web) = (world.project("api"), world.project("web"));
    assert_eq!(web.tala("history").clean(), "");
    web.tala("send -s review one").ok();
    api.tala("send theirs").ok();
    let asked = web.json("send --to api --ask two");
    api.command("send --reply-to 2")
        .arg("three\nlines\n")
        .run()
        .ok();
    api.tala("send --to web four").ok();
    let contents = |flags: &str| each(&web.json(&format!("history {flags}")), "content");
    assert_eq!(
        contents(""),
        json!(["one", "two", "three\nlines\n", "four"])
    );
    assert_eq!(contents("--since 1h -n 1"), json!(["four"]));
    assert_eq!(contents("--since 0s"), json!([]));
    assert_eq!(contents("--since 99"), json!([]));
    assert_eq!(
        contents("--all --since 1h --from api -n 1"),
        json!(["four"])
    );
    for since in [asked["ref"].as_str().unwrap(), "2"] {
        assert_eq!(
            contents(&format!("--since {since}")),
            json!(["three\nlines\n", "four"])
        );
    }
    web.tala("history --since soon")
        .fails(2, "a duration such as 10m");
    web.tala("history --all --since 2")
        .fails(2, "takes a duration");

    let lines = web.tala("history --oneline").clean();
    let lines = Vec::from_iter(lines.lines());
    assert!(lines.len() == 4 && lines[1].starts_with(asked["ref"].as_str().unwrap()));
    assert!(
        lines[1].ends_with("Z web to api (answered) two"),
        "{lines:?}"
    );
    assert!(
        lines[2].ends_with("Z api to web (answer) three lines"),
        "{lines:?}"
    );
}

#[test]
fn a_bare_id_works_only_where_it_fits_one_message() {
    let world = World::new();
    let [api, web, docs] = ["api", "web", "docs"].map(|name| world.project(name));
    web.tala("send --to api --ask in-api").ok();
    assert_eq!(
        web.json("send --reply-to 1 correction")["session_name"],
        "web"
    );
    assert_eq!(web.json("history --message 2")[0]["content"], "correction");

    web.tala("send --to docs --ask in-docs").ok();
    let both = format!(
        "{} in api and {} in docs",
        api.reference(1),
        docs.reference(1)
    );
    let (one, other) = both.split_once(" and ").unwrap();
    for command in [
        "send --reply-to 1 x",
        "prune --message 1",
        "history --message 1",
    ] {
        let refused = web.tala(&format!("{command} --json"));
        refused
            .fails(2, r#""code":"ambiguous""#)
            .fails(2, one)
            .fails(2, other);
    }
    web.tala("send --as other --reply-to 1 x")
        .fails(1, "none with this id");
    assert_eq!(
        web.json("history --to docs --message 1")[0]["content"],
        "in-docs"
    );
    assert_eq!(
        each(&web.json("history --all"), "content"),
        json!(["in-api", "correction", "in-docs"])
    );
}

#[test]
fn a_ref_that_does_not_exist_names_the_nearest() {
    let world = World::new();
    let (api, web) = (world.project("api"), world.project("web"));
    for text in ["one", "two"] {
        web.tala(&format!("send --to api {text}")).ok();
    }
    let real = api.reference(2);
    let typo = |at: usize| {
        let other = if &real[at..=at] == "0" { "1" } else { "0" };
        format!("{}{other}{}", &real[..at], &real[at + 1..])
    };
    for wrong in [typo(2), typo(11)] {
        for command in ["send x --reply-to", "history --message", "prune --message"] {
            let refused = web.tala(&format!("{command} {wrong}"));
            refused
                .fails(1, "no such message")
                .fails(1, &format!("the nearest is {real}"));
        }
    }
}

#[test]
fn a_question_that_only_its_asker_could_get_says_so() {
    let world = World::new();
    let api = world.project("api");
    let mut claude = api.working_claude();
    claude.stand_in.sh("tala send --ask anyone?").ok();
    assert_eq!(
        api.json("questions")[0]["reason"],
        "only its asker is there"
    );
}
