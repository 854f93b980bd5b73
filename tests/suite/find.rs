//! `tala find`: from a task in plain words to an agent and its address.
//!
//! A project in which something runs is seen from the whole machine, so each has a name of its own.

use std::path::Path;

use serde_json::{Value, json};

use crate::fixture::*;

fn spec(folder: &Folder, id: &str, description: &str, prose: &str) {
    let text = format!("---\nname: {id}\ndescription: {description}\n---\n{prose}\n");
    folder.write(&format!(".claude/agents/{id}.md"), text);
}

/// Without `--root`, `find` also reaches the projects in which other tests have something running.
fn find(folder: &Folder, words: &str) -> Run {
    folder.tala(&format!("find --root .. {words}"))
}

fn rows(folder: &Folder, words: &str) -> Value {
    find(folder, &format!("--json {words}")).ok().json()
}

fn ids(folder: &Folder, words: &str) -> Value {
    each(&rows(folder, words), "id")
}

/// The rows of a search of the whole machine, less those of other tests.
fn rows_in(world: &World, folder: &Folder, words: &str) -> Value {
    let mut rows = folder.json(&format!("find -n 1000 {words}"));
    let is_ours = |project: &str| Path::new(project).starts_with(&world.root);
    let all = rows.as_array_mut().unwrap();
    all.retain(|row| row["project"].as_str().is_none_or(is_ours));
    rows
}

fn run_as(project: &Folder, id: &str) -> Background {
    let agent = project.command(&format!("run {id} -- cat")).begin();
    until("it runs", || project.json("ps") != json!([]));
    agent
}

#[test]
fn a_task_leads_to_an_address_that_send_accepts() {
    let world = World::new();
    let web = world.project("web");
    let crm = world.project("crm");
    spec(&crm, "dba", "Tunes PostgreSQL queries.", "");
    spec(&web, "stylist", "Mends slow animations.", "");
    let skill = "---\nname: explain\ndescription: Shows the plan of a query.\n---\n";
    crm.write(".agents/skills/explain/SKILL.md", skill);
    assert_eq!(
        find(&web, "my postgres query hangs").clean(),
        "ID       KIND   STATE    ADDRESS  DESCRIPTION\n\
         dba      agent  offline  crm      Tunes PostgreSQL queries.\n\
         explain  skill  -        crm      Shows the plan of a query.\n"
    );
    assert_eq!(ids(&web, "query --kind skill"), json!(["explain"]));
    find(&web, "query --running").fails(1, "no running agent fits");

    let _dba = run_as(&crm, "dba");
    let mut found = rows(&web, "my postgres query is slow -n 1");
    assert!(found[0]["score"].take().as_f64().unwrap() > 0.0);
    let expected = json!({
        "id": "dba", "kind": "agent", "scope": "project", "score": null,
        "description": "Tunes PostgreSQL queries.", "project": crm.path,
        "path": ".claude/agents/dba.md", "address": "dba@crm", "state": "unknown",
        "start": null,
    });
    assert_eq!(found, json!([expected]));
    assert_eq!(ids(&web, "slow query --running"), json!(["dba"]));
    assert!(!crm.is_running());
    assert_eq!(web.json("send --to dba@crm hello")["to"], "dba@crm");
}

#[test]
fn words_are_matched_by_their_forms_and_short_forms() {
    let world = World::new();
    let here = world.project("here");
    spec(&here, "pods", "Runs Kubernetes clusters.", "");
    spec(&here, "access", "Does a11y audits.", "");
    spec(&here, "plus", "Writes C++.", "");
    spec(&here, "sharp", "Writes C# for ASP.NET.", "");
    spec(&here, "plain", "Writes C.", "");
    spec(&here, "BugDebugger", "Helps.", "");
    spec(&here, "trainer", "Does machine learning.", "");
    spec(&here, "profiler", "Measures.", "Draw a flamegraph first.");
    spec(&here, "translator", "把文档翻译成英文", "");
    for (words, id) in [
        ("k8s", "pods"),
        ("accessibility", "access"),
        ("c++", "plus"),
        ("cpp", "plus"),
        ("C#", "sharp"),
        (".NET", "sharp"),
        ("C", "plain"),
        ("debugging", "BugDebugger"),
        ("ML", "trainer"),
        ("who has flamegraphs?", "profiler"),
        ("翻译", "translator"),
    ] {
        assert_eq!(ids(&here, words), json!([id]), "{words}");
    }
    for nonsense in ["xyzzy plugh", "draw purple elephants"] {
        let run = find(&here, nonsense);
        assert_eq!(run.fails(1, "nothing fits, among 9 specs").out, "");
    }
    find(&here, "who does this").fails(1, "too common");
    assert_eq!(find(&here, "xyzzy --json").fails(1, "").out, "[]\n");
    find(&here, "k8s -n 0").fails(2, "more than 0");
}

#[test]
fn a_sentence_without_spaces_is_matched_by_its_parts() {
    let world = World::new();
    let here = world.project("here");
    let cases = [
        (
            "zh",
            "审查数据库迁移脚本，检查索引和锁。",
            "帮我审查这次数据库迁移",
        ),
        (
            "ja",
            "失敗したテストの原因を調査します。",
            "テストが失敗する原因を調べて",
        ),
        ("th", "แปลเอกสารเป็นภาษาอังกฤษ", "ช่วยแปลเอกสารนี้"),
        ("ko", "배포를 자동화합니다", "배포가 느려요"),
        ("latin-in-spec", "管理Kubernetes集群", "k8s"),
        ("latin-in-task", "Tunes PostgreSQL.", "优化postgres性能"),
        ("one", "修复锁的问题", "修"),
    ];
    for (id, description, _) in cases {
        spec(&here, id, description, "");
    }
    for (id, _, task) in cases {
        assert_eq!(ids(&here, task), json!([id]), "{task}");
    }
    for unrelated in ["今天天气很好", "メールを送信します"] {
        find(&here, unrelated).fails(1, "nothing fits");
    }
}

#[test]
fn a_word_counts_for_most_in_the_id_and_for_least_in_the_prose() {
    let world = World::new();
    let web = world.project("web");
    spec(&web, "a", "Helps out.", "Mind the cache.");
    spec(&web, "b", "Helps cache.", "Mind the rest.");
    spec(&web, "cache", "Helps out.", "Mind the rest.");
    web.spec("d", "capabilities: [caching]");
    assert_eq!(ids(&web, "cache"), json!(["cache", "d", "b", "a"]));
}

#[test]
fn among_near_equals_one_that_runs_comes_first() {
    let world = World::new();
    let web = world.project("web");
    let erp = world.project("erp");
    spec(&web, "ann", "Reviews changes to the schema with care.", "");
    spec(
        &erp,
        "bob",
        "Reviews changes to the schema with great care.",
        "",
    );
    assert_eq!(ids(&web, "review schema"), json!(["ann", "bob"]));
    let _bob = run_as(&erp, "bob");
    assert_eq!(ids(&web, "review schema"), json!(["bob", "ann"]));
    spec(&web, "schema-reviewer", "Reviews schemas.", "");
    assert_eq!(ids(&web, "review schema -n 1"), json!(["schema-reviewer"]));
}

#[test]
fn a_spec_in_several_worktrees_is_one_row() {
    let world = World::new();
    let web = world.project("web");
    let pos = world.repository("pos", true);
    let fix = world.worktree(&pos, "pos-fix", "fix");
    spec(&pos, "dba", "Tunes queries.", "");
    spec(&fix, "dba", "Tunes queries.", "Edited here.");
    let projects = |from: &Folder| each(&rows_in(&world, from, "queries"), "project");
    assert_eq!(projects(&web), json!([pos.path]));
    assert_eq!(projects(&fix), json!([fix.path]));
    let _dba = run_as(&fix, "dba");
    assert_eq!(projects(&pos), json!([fix.path]));
    assert_eq!(
        rows_in(&world, &web, "queries")[0]["address"],
        "dba@pos:pos-fix"
    );
}

#[test]
fn it_covers_the_users_own_and_leaves_out_what_is_not_loaded() {
    let world = World::new();
    let web = world.project("web");
    let cms = world.project("cms");
    spec(&web.home(), "mine", "Tunes queries.", "");
    spec(&cms, "theirs", "Tunes queries.", "");
    spec(&cms, "bad:name", "Tunes queries.", "");
    let found = rows_in(&world, &web, "queries");
    assert_eq!(each(&found, "id"), json!(["mine", "theirs"]));
    assert_eq!(each(&found, "scope"), json!(["user", "project"]));
    assert_eq!(each(&found, "address"), json!([null, "cms"]));
    assert_eq!(ids(&web, "queries"), json!(["theirs"]));
    let _mine = run_as(&cms, "mine");
    assert_eq!(rows_in(&world, &web, "queries")[0]["address"], "mine@cms");

    let bare = world.folder("bare");
    spec(&bare, "local", "Polishes brass.", "");
    let found = rows_in(&world, &bare, "brass");
    assert_eq!(each(&found, "id"), json!(["local"]));
    assert_eq!(found[0]["address"], Value::Null);
}

#[test]
fn a_running_agent_is_found_by_its_title_its_branch_and_its_files() {
    let world = World::new();
    let inn = world.repository("inn", true);
    let fix = world.worktree(&inn, "../inn-fix", "fix/checkout-total");
    spec(&inn, "dba", "Tunes queries.", "");
    let (mut titled, _other) = (inn.working_claude(), fix.stand_in("aider"));
    let dba = inn.stand_in("claude --agent dba");
    titled
        .stand_in
        .write_claude_file(json!({"status": "busy", "name": "Mend the login bug"}));
    dba.write_claude_file(json!({"status": "busy", "name": "Speed up invoices"}));
    titled.edit("src/parser.rs");

    let mut found = rows(&inn, "--running who is on the login bug");
    assert!(found[0]["score"].take().is_f64());
    let expected = json!({
        "id": "claude", "kind": "agent", "scope": "running", "score": null,
        "description": "Mend the login bug", "project": inn.path, "path": inn.path,
        "address": "claude@inn", "state": "working", "start": null,
    });
    assert_eq!(found, json!([expected]));
    assert_eq!(ids(&inn, "--running parser"), json!(["claude"]));
    assert_eq!(ids(&inn, "--running checkout totals"), json!(["aider"]));
    assert_eq!(
        each(&rows(&inn, "--running invoices"), "scope"),
        json!(["project"])
    );
    assert_eq!(ids(&inn, "login bug"), ids(&inn, "--running login bug"));
    find(&inn, "login bug --running --kind skill").fails(1, "no running agent fits");
}

#[test]
fn an_agent_that_is_not_running_says_how_to_start_it() {
    let world = World::new();
    let here = world.project("here");
    let text =
        |more: &str| format!("---\nname: it\ndescription: Polishes brass.\n{more}\n---\nWork.\n");
    for (path, more, start) in [
        (
            ".claude/agents/a.md",
            "",
            json!(["claude", "--agent", "it"]),
        ),
        (
            ".github/agents/a.agent.md",
            "",
            json!(["copilot", "--agent", "a"]),
        ),
        (
            ".opencode/agents/it.md",
            "",
            json!(["opencode", "--agent", "it"]),
        ),
        (".opencode/agents/it.md", "mode: subagent", json!(null)),
        (".gemini/agents/a.md", "", json!(null)),
        (".claude/skills/it/SKILL.md", "", json!(null)),
    ] {
        here.write(path, text(more));
        assert_eq!(
            each(&rows(&here, "brass"), "start"),
            json!([start]),
            "{path}"
        );
        here.remove(path);
    }
}

#[test]
fn a_checkout_that_has_never_seen_tala_is_read_too() {
    let world = World::new();
    let (here, shop) = (world.checkout("here"), world.checkout("shop"));
    shop.spec("payments", "capabilities: [refunds]");
    for (from, words) in [
        (&here, ""),
        (&world.folder("here/a/b/c/d"), ""),
        (&here, " --root .."),
        (&here, " --root ../shop"),
    ] {
        let found = from.json(&format!("find refunds{words}"));
        assert_eq!(each(&found, "address"), json!(["shop"]), "{words}");
    }
    assert_eq!(here.json("discover --all --root .."), json!([]));
    assert!(!shop.path.join(".git/tala").exists());
    here.tala("send --to shop hello").ok();
}

#[test]
fn running_only_narrows_and_nobody_finds_its_own_work() {
    let world = World::new();
    let api = world.repository("api", true);
    api.spec("auth", "capabilities: [login]");
    let mut claude = world.worktree(&api, "../fix", "login-bug").working_claude();
    let _on_main = api.working_claude();
    api.tala("find --root . the main function")
        .fails(1, "nothing fits");
    let all = api.json("find --root .. login");
    let running = all
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["scope"] == "running");
    assert_eq!(
        api.json("find --root .. login --running"),
        json!(Vec::from_iter(running))
    );
    assert_eq!(each(&all, "id"), json!(["auth", "claude"]));
    assert_eq!(
        each(
            &claude
                .stand_in
                .sh("tala find --root .. --json login")
                .json(),
            "id"
        ),
        json!(["auth"])
    );
}
