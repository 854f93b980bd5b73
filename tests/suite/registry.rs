//! `tala registry`: questions to the index, and what is wrong between files.

use serde_json::{Value, json};

use crate::fixture::*;

fn team(world: &World) -> Folder {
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
    assert_eq!(
        (
            &summary["total"],
            &summary["status"]["registered"],
            &summary["health"]["offline"]
        ),
        (&json!(4), &json!(4), &json!(4))
    );
    assert_eq!(
        (&summary["domain"], &summary["authority"]),
        (&json!({"Ops": 2}), &json!({"L1": 1, "L3": 1}))
    );
}

#[test]
fn deps_is_a_tree_for_people_and_an_order_for_programs() {
    let world = World::new();
    let web = team(&world);
    assert_eq!(
        web.tala("registry deps lead").clean(),
        "lead\n  reviewer\n    base\n  tester\n    base (see above)\n"
    );
    assert_eq!(
        web.json("registry deps lead"),
        json!(["base", "reviewer", "tester"])
    );
    assert_eq!(
        web.json("registry deps base --reverse"),
        json!(["tester", "reviewer", "lead"])
    );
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
fn references_resolve_by_id_then_by_other_names_own_dialect_first() {
    let world = World::new();
    let web = world.folder("web");
    web.spec("helper", "");
    web.write(
        ".github/agents/helper.agent.md",
        spec_text("The Helper", "id: h-1"),
    );
    for reference in ["helper", "the helper", "HELPER.agent.md", "H-1"] {
        web.write(
            ".github/agents/boss.md",
            spec_text(
                "Boss",
                &format!("extends: {reference}\nhandoffs: [{{agent: agent}}]"),
            ),
        );
        assert_eq!(
            web.json("registry deps boss"),
            json!(["copilot:helper"]),
            "{reference}"
        );
    }
    assert_eq!(web.json("registry check"), json!([]));
    web.write(
        ".github/agents/boss.md",
        spec_text("Boss", "extends: claude:helper"),
    );
    assert_eq!(web.json("registry deps boss"), json!(["claude:helper"]));
    web.write(
        ".cursor/agents/helper.md",
        spec_text("derived", "extends: helper"),
    );
    assert_eq!(web.json("registry deps derived"), json!(["claude:helper"]));
}

#[test]
fn a_cycle_blocks_its_members_until_it_is_broken() {
    let world = World::new();
    let web = team(&world);
    web.spec("base", "depends_on: reviewer");
    let problems = web.tala("registry check").fails(1, "").out;
    assert!(
        problems.contains("base.md:4: error: dependency cycle: base -> reviewer -> base;"),
        "{problems}"
    );
    assert_eq!(
        each(&web.json("registry list --status blocked"), "id"),
        json!(["base", "reviewer"])
    );
    web.spec("base", "");
    web.tala("registry list --status blocked")
        .fails(1, "no match");
}

#[test]
fn closures_and_cycles_agree_with_a_naive_version_on_random_graphs() {
    const SIZE: usize = 9;
    let (world, mut dice) = (World::new(), Dice(3));
    let web = world.folder("web");
    let numbers = |ids: Value| -> Vec<usize> {
        ids.as_array()
            .unwrap()
            .iter()
            .map(|id| id.as_str().unwrap()[1..].parse().unwrap())
            .collect()
    };
    for round in 0..25 {
        let edges: Vec<Vec<bool>> = (0..SIZE)
            .map(|_| (0..SIZE).map(|_| dice.below(100) < 4 + round).collect())
            .collect();
        for (from, row) in edges.iter().enumerate() {
            let needs: Vec<String> = (0..SIZE)
                .filter(|&to| row[to])
                .map(|to| format!("n{to}"))
                .collect();
            web.spec(
                &format!("n{from}"),
                &format!("dependencies: [{}]", needs.join(", ")),
            );
        }
        let mut reaches = edges.clone();
        for (via, from, to) in
            (0..SIZE.pow(3)).map(|n| (n / SIZE / SIZE, n / SIZE % SIZE, n % SIZE))
        {
            reaches[from][to] |= reaches[from][via] && reaches[via][to];
        }
        for (node, entry) in web
            .json("registry list")
            .as_array()
            .unwrap()
            .iter()
            .enumerate()
        {
            assert_eq!(
                entry["status"] == "blocked",
                reaches[node][node],
                "round {round}, node {node}"
            );
            for problem in entry["problems"]
                .as_array()
                .unwrap()
                .iter()
                .filter(|problem| problem["code"] == "cycle")
            {
                let way = numbers(
                    problem["message"]
                        .as_str()
                        .unwrap()
                        .split([':', ';'])
                        .nth(1)
                        .unwrap()
                        .trim()
                        .split(" -> ")
                        .collect(),
                );
                assert!(
                    way[0] == node
                        && way.ends_with(&[node])
                        && way.windows(2).all(|pair| edges[pair[0]][pair[1]]),
                    "{problem}"
                );
            }
        }
        let node = dice.below(SIZE);
        for reverse in [false, true] {
            let mut found = numbers(web.json(&format!(
                "registry deps n{node} {}",
                if reverse { "--reverse" } else { "" }
            )));
            let is_acyclic = found.iter().all(|&n| !reaches[n][n]);
            assert!(
                !is_acyclic
                    || found
                        .iter()
                        .enumerate()
                        .all(|(at, &n)| found[at..].iter().all(|&later| !reaches[n][later]))
            );
            found.sort_unstable();
            let related = |&other: &usize| {
                other != node
                    && if reverse {
                        reaches[other][node]
                    } else {
                        reaches[node][other]
                    }
            };
            assert_eq!(
                found,
                (0..SIZE).filter(related).collect::<Vec<_>>(),
                "round {round}"
            );
        }
    }
}

#[test]
fn ten_thousand_in_a_chain_or_a_ring_do_not_overflow_the_stack() {
    let world = World::new();
    let web = world.folder("web");
    (0..10_000).for_each(|n| web.spec(&format!("n{n}"), &format!("extends: n{}", n + 1)));
    web.spec("n10000", "");
    let small_stack = |command: &str| web.sh(&format!("ulimit -s 512 && tala registry {command}"));
    assert_eq!(
        small_stack("deps n0")
            .clean()
            .lines()
            .last()
            .unwrap()
            .trim(),
        "[10000] n10000"
    );
    web.spec("n10000", "extends: n0");
    let problems = small_stack("check").fails(1, "").out;
    assert!(problems.lines().count() == 10_001 && problems.lines().all(|line| line.len() < 250));
}

#[test]
fn graphs_come_in_three_forms() {
    let world = World::new();
    let web = team(&world);
    let graph = web.json("registry graph");
    assert_eq!(
        each(&graph["nodes"], "id"),
        json!(["base", "lead", "reviewer", "tester"])
    );
    assert_eq!(
        graph["edges"][2],
        json!({"from": "lead", "to": "tester", "kind": "handoff"})
    );
    let dot = web.tala("registry graph --authority").clean();
    assert!(
        dot.contains(r#""reviewer" -> "base";"#)
            && dot.contains(r#""tester" -> "lead" [style=dashed];"#),
        "{dot}"
    );
    assert!(
        dot.contains(r#"{ rank=same; " L3" [label="L3", shape=plaintext]; "reviewer"; }"#),
        "{dot}"
    );
    let mermaid = web.tala("registry graph --mermaid").clean();
    assert!(
        mermaid.starts_with("flowchart LR\n  n0[\"base\"]\n")
            && mermaid.contains("n2 --> n0\n")
            && mermaid.contains("n3 -.-> n1"),
        "{mermaid}"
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
    assert!(["list", "show x"].iter().all(|command| {
        web.tala(&format!("registry {command}"))
            .out
            .lines()
            .all(|line| columns(line) <= 80)
    }));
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
