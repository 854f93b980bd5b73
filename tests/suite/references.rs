//! References between specs: how they resolve, their cycles, and their graph.

use serde_json::{Value, json};

use crate::fixture::*;
use crate::registry::team;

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

/// The number in each id such as `n3`.
fn numbers<'a>(ids: impl Iterator<Item = &'a str>) -> Vec<usize> {
    ids.map(|id| id.trim()[1..].parse().unwrap()).collect()
}

/// Whether each node reaches each other, by Warshall's algorithm.
fn reachability(edges: &[Vec<bool>]) -> Vec<Vec<bool>> {
    let mut reaches = edges.to_vec();
    for via in 0..edges.len() {
        let onward = reaches[via].clone();
        for row in reaches.iter_mut().filter(|row| row[via]) {
            for (reached, onward) in row.iter_mut().zip(&onward) {
                *reached |= onward;
            }
        }
    }
    reaches
}

fn assert_cycles_are_real(entry: &Value, node: usize, edges: &[Vec<bool>]) {
    for problem in entry["problems"].as_array().unwrap() {
        if problem["code"] != "cycle" {
            continue;
        }
        let message = problem["message"].as_str().unwrap();
        let way = numbers(message.split([':', ';']).nth(1).unwrap().split(" -> "));
        assert!(
            way.starts_with(&[node]) && way.ends_with(&[node]),
            "{problem}"
        );
        assert!(
            way.windows(2).all(|pair| edges[pair[0]][pair[1]]),
            "{problem}"
        );
    }
}

#[test]
fn closures_and_cycles_agree_with_a_naive_version_on_random_graphs() {
    const SIZE: usize = 9;
    let world = World::new();
    let web = world.folder("web");
    let mut dice = Dice(3);
    for round in 0..25 {
        let mut edges = Vec::new();
        for from in 0..SIZE {
            let row: Vec<bool> = (0..SIZE).map(|_| dice.below(100) < 4 + round).collect();
            let needs = (0..SIZE).filter(|&to| row[to]);
            let needs: Vec<String> = needs.map(|to| format!("n{to}")).collect();
            let yaml = format!("dependencies: [{}]", needs.join(", "));
            web.spec(&format!("n{from}"), &yaml);
            edges.push(row);
        }
        let reaches = reachability(&edges);
        let list = web.json("registry list");
        for (node, entry) in list.as_array().unwrap().iter().enumerate() {
            let is_blocked = entry["status"] == "blocked";
            assert_eq!(
                is_blocked, reaches[node][node],
                "round {round}, node {node}"
            );
            assert_cycles_are_real(entry, node, &edges);
        }
        let node = dice.below(SIZE);
        for flag in ["", "--reverse"] {
            let ids = web.json(&format!("registry deps n{node} {flag}"));
            let ids = ids.as_array().unwrap().iter();
            let mut found = numbers(ids.map(|id| id.as_str().unwrap()));
            if found.iter().all(|&n| !reaches[n][n]) {
                for (index, &n) in found.iter().enumerate() {
                    assert!(found[index..].iter().all(|&later| !reaches[n][later]));
                }
            }
            found.sort_unstable();
            let is_related = |&other: &usize| match flag {
                _ if other == node => false,
                "" => reaches[node][other],
                _ => reaches[other][node],
            };
            let related: Vec<usize> = (0..SIZE).filter(is_related).collect();
            assert_eq!(found, related, "round {round}");
        }
    }
}

#[test]
fn ten_thousand_in_a_chain_or_a_ring_do_not_overflow_the_stack() {
    let world = World::new();
    let web = world.folder("web");
    for n in 0..10_000 {
        web.spec(&format!("n{n}"), &format!("extends: n{}", n + 1));
    }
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
