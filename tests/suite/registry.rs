//! `tala registry`: questions to the index, and what is wrong between files.

use serde_json::json;

use crate::fixture::*;

pub fn team(world: &World) -> Folder {
    let web = world.project("web");
    web.spec(
        "lead",
        "authority: L1\ndomain: Ops\ndependencies: [reviewer, tester]\nhandoffs: [{agent: tester}]",
    );
    web.spec(
        "reviewer",
        "authority: L3\ndomain: ops\ncapabilities: [Code-Review]\ntools: Read(src)\ndependencies: [base]",
    );
    web.spec(
        "tester",
        "capabilities: [code_review, testing]\ndependencies: [base]\nhandoffs: [{agent: LEAD}]",
    );
    web.write(
        ".claude/agents/base.md",
        "---\nname: base\ndescription: Shared by reviewers.\n---\n",
    );
    web
}

#[test]
fn filters_combine_and_ignore_case_and_separators() {
    let world = World::new();
    let web = team(&world);
    let ids = |flags: &str| each(&web.json(&format!("registry list {flags}")), "id");
    assert_eq!(
        ids("--capability CODE_review"),
        json!(["reviewer", "tester"])
    );
    assert_eq!(
        ids("--capability code-review --capability testing"),
        json!(["tester"])
    );
    assert_eq!(
        ids(
            "--domain OPS --authority l3 --tool read --dialect claude --status registered --health offline"
        ),
        json!(["reviewer"])
    );
    assert_eq!(
        web.tala("registry list --capability code --json")
            .fails(1, "")
            .out,
        "[]\n"
    );
    assert_eq!(
        world
            .folder("bare")
            .tala("registry list")
            .warns("no agent specs here")
            .out,
        ""
    );
}

#[test]
fn search_ranks_ids_over_capabilities_over_descriptions() {
    let world = World::new();
    let web = team(&world);
    assert_eq!(
        each(&web.json("registry search reviews"), "id"),
        json!(["reviewer", "tester", "base"])
    );
    assert_eq!(
        each(&web.json("registry search review test"), "id"),
        json!(["tester"])
    );
    web.tala("registry search zebra")
        .fails(1, "no match among 4 specs");
    web.write(
        ".claude/agents/bot.md",
        "---\nname: bot\ndescription: Runs:\\nAutomated checks\n---\n",
    );
    assert_eq!(
        each(&web.json("registry search automation"), "id"),
        json!(["bot"])
    );
}

#[test]
fn show_and_summary() {
    let world = World::new();
    let web = team(&world);
    let shown = web.tala("registry show reviewer").clean();
    assert!(
        shown.contains("\ncapabilities    Code-Review\n")
            && shown.contains("\nmetadata\n  authority     L3\n"),
        "{shown}"
    );
    web.tala("registry show reveiwer")
        .fails(1, "did you mean reviewer?");
    let summary = web.json("registry summary");
    assert_eq!(summary["total"], 4);
    assert_eq!(summary["status"]["registered"], 4);
    assert_eq!(summary["health"]["offline"], 4);
    assert_eq!(summary["domain"], json!({"Ops": 2}));
    assert_eq!(summary["authority"], json!({"L1": 1, "L3": 1}));
}

#[test]
fn built_in_agents_use_up_no_suggestions() {
    let world = World::new();
    let web = world.project("web");
    for n in 0..100 {
        web.spec(&format!("agent-{n}"), "handoffs: [Explore]");
    }
    web.spec("tester", "");
    web.spec("writer", "dependencies: [testr]");
    let problems = web.tala("registry check").fails(1, "").out;
    assert!(problems.contains("did you mean tester?"), "{problems}");
}

#[test]
fn check_reports_each_problem_on_its_line() {
    let world = World::new();
    let web = team(&world);
    assert_eq!(web.tala("registry check --strict").clean(), "");
    web.spec("base", "status: deprecated\nhandoffs:\n  - agent: nobody");
    let warnings = web.tala("registry check").clean();
    assert!(
        warnings.starts_with(
            ".claude/agents/base.md:6: warning: hands off to `nobody`, which is no spec here"
        ),
        "{warnings}"
    );
    assert!(
        warnings.contains(
            ".claude/agents/tester.md:5: warning: depends on `base`, which is deprecated"
        ),
        "{warnings}"
    );
    web.tala("registry check --strict").fails(1, "");

    web.spec("base", "dependencies:\n  - context:x\n  - testr");
    web.write(
        ".claude/agents/more/lead.md",
        spec_text("lead", "capabilities: [unique]"),
    );
    let expected = "../.claude/agents/base.md:6: error: depends on `testr`, which is no spec here; did you mean tester?\n\
        ../.claude/agents/more/lead.md:2: error: the id `lead` is taken by .claude/agents/lead.md; give one of them another\n";
    assert_eq!(
        world
            .folder("web/src")
            .tala("registry check")
            .fails(1, "")
            .out,
        expected
    );
    assert_eq!(
        each(&web.json("registry list"), "status"),
        json!([
            "registered",
            "registered",
            "blocked",
            "registered",
            "registered"
        ])
    );
    web.tala("registry list --capability unique")
        .fails(1, "no match");
    web.configure(json!({"registry": {"validate_cross_references": false}}));
    assert_eq!(
        each(&web.tala("registry check --json").json(), "code"),
        json!(["duplicate_id"])
    );
}

#[test]
fn strict_requires_enforcement_of_aiad_specs() {
    let world = World::new();
    let web = world.folder("web");
    web.write(".aiad/agents/a.md", spec_text("a", ""));
    web.write(
        ".aiad/agents/b.md",
        spec_text("b", "enforcement: {doctrine: d}"),
    );
    assert_eq!(web.json("registry check"), json!([]));
    assert_eq!(
        each(
            &web.tala("registry check --strict --json")
                .fails(1, "")
                .json(),
            "id"
        ),
        json!(["a"])
    );
}

#[test]
fn names_stay_text_and_tables_fit_eighty_columns() {
    let world = World::new();
    let web = world.folder("web");
    let description = "\\e]0;title\\a 漢字 ".repeat(30);
    web.write(
        ".claude/agents/x.md",
        format!("---\nname: \"a\\\"]; <b>&lt;\\e[2J\\\\\"\ndescription: \"{description}\"\nextends: \"\\e[1m\"\n---\n"),
    );
    for command in [
        "list",
        "show x",
        "deps x",
        "check",
        "summary",
        "graph",
        "graph --mermaid",
    ] {
        let out = web.tala(&format!("registry {command}")).out;
        assert!(
            !out.is_empty() && !out.contains(['\x1b', '\x07']),
            "{command}: {out}"
        );
    }
    let columns = |line: &str| {
        line.chars()
            .map(|c| if c.is_ascii() { 1 } else { 2 })
            .sum::<usize>()
    };
    for command in ["registry list", "registry show x"] {
        let out = web.command(command).env("COLUMNS", "80").run().out;
        assert!(out.lines().all(|line| columns(line) <= 80), "{out}");
    }
    assert!(
        web.tala("registry graph")
            .out
            .contains(r#"[label="a\"]; <b>&amp;lt;\\x1b[2J\\"];"#)
    );
    assert!(
        web.tala("registry graph --mermaid")
            .out
            .contains(r#"n0["a#34;#93;#59; #60;b#62;#38;lt#59;#92;x1b#91;2J#92;"]"#)
    );
}

#[test]
fn settings_choose_the_folders_and_a_bad_one_is_named() {
    let world = World::new();
    let web = team(&world);
    web.write("specs/mine.md", "---\nid: mine\n---\n");
    web.configure(json!({"registry": {"specification_path": "specs"}}));
    assert_eq!(each(&web.json("registry list"), "dialect"), json!(["aiad"]));
    assert_eq!(
        each(
            &web.json("registry list --path ./.claude/agents/"),
            "dialect"
        ),
        json!(vec!["claude"; 4])
    );
    web.tala("registry list --path nowhere")
        .fails(2, "nowhere: No such file");
    web.configure(json!({"registry": {"specification_path": ["specs", "later"]}}));
    web.tala("registry list")
        .warns("specification_path: there is no folder later");
    for (key, bad) in [
        ("scan_interval_ms", json!(0)),
        ("scan_interval_ms", json!("fast")),
        ("specification_path", json!([1])),
        ("validate_cross_references", json!("yes")),
        ("emit_change_telemetry", json!(1)),
        ("telemetry_prefix", json!("")),
    ] {
        web.configure(json!({"registry": {key: bad}}));
        web.tala("registry list")
            .fails(2, &format!("config.json: registry.{key}: must be"));
    }
    web.configure(json!({}));
    web.command("registry list")
        .env("TALA_SCAN_INTERVAL_MS", "x")
        .run()
        .fails(2, "TALA_SCAN_INTERVAL_MS");
}

#[test]
fn search_knows_word_forms_and_points_to_find() {
    let world = World::new();
    let web = world.folder("web");
    let description = "Use it to debug a slow query in a database on Kubernetes, in C++.";
    let text = format!("---\nname: dba\ndescription: {description}\n---\n");
    web.write(".claude/agents/dba.md", text);
    for words in ["debugging", "queries", "db k8s", "c++"] {
        let found = web.json(&format!("registry search {words}"));
        assert_eq!(each(&found, "id"), json!(["dba"]), "{words}");
    }
    web.tala("registry search debug zebra")
        .fails(1, "`tala find`");
    web.tala("registry search c#").fails(1, "no match");
}

#[test]
fn a_list_gives_its_width_to_the_description_and_a_pipe_gets_it_whole() {
    let world = World::new();
    let web = world.folder("web");
    let description = "Use this agent when a change needs a careful second reading. ".repeat(4);
    let description = description.trim();
    let text = format!("---\nname: reviewer\ndescription: {description}\n---\n");
    web.write(".claude/agents/reviewer.md", text);
    assert_eq!(
        web.tala("registry list").clean(),
        format!(
            "ID        DIALECT  STATUS      HEALTH   DESCRIPTION\n\
             reviewer  claude   registered  offline  {description}\n"
        )
    );
    let narrow = web.command("registry list").env("COLUMNS", "80").run().out;
    assert!(narrow.starts_with("ID        DIALECT  STATUS      HEALTH   DESCRIPTION\n"));
    let on_terminal = |command: &str| {
        let script = format!("NO_COLOR=1 COLUMNS=80 script -qec 'tala {command}' /dev/null");
        web.sh(&script).clean().replace("\r\n", "\n")
    };
    let fitted = || on_terminal("registry list");
    let cut = &description[..67];
    assert_eq!(
        fitted(),
        format!("ID        DESCRIPTION\nreviewer  {cut}...\n")
    );
    web.spec("hooked", "hooks: []");
    assert!(fitted().contains("\nhooked    not loaded  The hooked agent.\n"));
    let shown = on_terminal("registry show hooked");
    assert_eq!(shown.matches("The hooked agent.").count(), 1, "{shown}");
}

#[test]
fn the_tool_filter_honours_wildcards_and_denials() {
    let world = World::new();
    let web = world.folder("web");
    web.spec("silent", "");
    web.spec("all", "tools: \"*\"");
    web.spec(
        "all-but",
        "tools: \"*\"\ndisallowedTools: Write, Bash(rm *)",
    );
    web.spec("denier", "disallowedTools: [Bash]");
    web.spec("git", "tools: Bash(git diff) Read");
    let switches = "---\ndescription: d\ntools: {write: false}\n---\n";
    web.write(".opencode/agents/open.md", switches);
    let only = "---\ndescription: d\ntools: {\"*\": false, read: true}\n---\n";
    web.write(".opencode/agents/only.md", only);
    let ids = |tool: &str| each(&web.json(&format!("registry list --tool {tool}")), "id");
    assert_eq!(ids("write"), json!(["all", "denier"]));
    assert_eq!(ids("Bash"), json!(["all", "all-but", "git", "open"]));
    let readers = json!(["all", "all-but", "denier", "git", "only", "open"]);
    assert_eq!(ids("read"), readers);
}

#[test]
fn check_takes_files_and_folders() {
    let world = World::new();
    let web = world.project("web");
    web.spec("lead", "extends: nobody");
    let package = world.folder("web/packages/a");
    package.spec("fine", "extends: lead");
    package.spec("broken", "extends: gone");
    package.write(".agents/skills/s/SKILL.md", "---\nname: [\n---\n");
    world
        .folder("web/node_modules/x")
        .spec("far", "extends: gone");
    let paths = |targets: &str| {
        let run = web.tala(&format!("registry check --json {targets}"));
        each(&run.fails(1, "").json(), "path")
    };
    let top = ".claude/agents/lead.md";
    let skill = "packages/a/.agents/skills/s/SKILL.md";
    let broken = "packages/a/.claude/agents/broken.md";
    assert_eq!(paths(""), json!([top]));
    assert_eq!(paths("."), json!([top, skill, broken]));
    assert_eq!(paths("packages"), json!([skill, broken]));
    assert_eq!(paths("packages/a/.claude/agents"), json!([broken]));
    assert_eq!(
        paths(&format!("{broken} ./{top} {broken}")),
        json!([top, broken])
    );
    let fine = "registry check --strict .claude/agents/fine.md";
    assert_eq!(package.tala(fine).clean(), "");
    let out = package.tala("registry check .claude").fails(1, "").out;
    assert!(
        out.starts_with(".claude/agents/broken.md:4: error:"),
        "{out}"
    );

    web.write("docs/guide.md", "No spec.");
    web.tala("registry check docs").warns("docs: no specs here");
    web.tala("registry check docs/guide.md")
        .warns("no specs here");
    web.tala("registry check nowhere")
        .fails(2, "nowhere: No such file");
    world
        .folder("bare")
        .tala("registry check")
        .warns("no agent specs here");
}

#[test]
fn where_there_are_only_skills_the_list_says_how_to_see_them() {
    let world = World::new();
    let here = world.project("here");
    here.write(".claude/skills/tidy/SKILL.md", spec_text("tidy", ""));
    let hint = "`tala registry list --kind skill` lists them";
    assert_eq!(here.tala("registry list").warns(hint).out, "");
    assert!(
        here.tala("registry list --kind skill")
            .clean()
            .contains("tidy")
    );
}
