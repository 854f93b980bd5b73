//! The registry: the whole process against `cat`, queries in process, and how soon a daemon serves a change.

use std::hint::black_box;

use tala::RegistrySettings;
use tala::registry::{Direction, Filter, Registry};

use crate::fixture::*;
use crate::measure::Target::*;
use crate::measure::{compare, figure, median, process, time};

const SPECS: usize = 404;

fn path(n: usize) -> String {
    format!(".claude/agents/team-{}/agent-{n}.md", n % 10)
}

/// 8 KB, about 500 bytes of it frontmatter. Each needs the one before it and another, so the last needs them all.
fn spec(n: usize, version: usize) -> String {
    let needs = if n == 0 {
        String::new()
    } else {
        format!("dependencies:\n  - agent-{}\n  - agent-{}\n", n - 1, n / 2)
    };
    let head = format!(
        "---\nname: agent-{n}\ndescription: \"Use this agent when a change to component {n} has to be designed, reviewed or \
         tested. It reads the surrounding code, weighs the risks, and reports what it would do and why.\"\n\
         model: large\nversion: {version}\ndomain: domain-{}\nauthority_level: L{}\ntools: Read, Write, Edit, Bash, Glob, Grep\n\
         capabilities:\n  - review\n  - skill-{}\n  - skill-{}\n{needs}metadata:\n  owner: platform\n  tags: [quality, automation]\n---\n",
        n % 14,
        n % 6,
        n % 40,
        40 + n % 17,
    );
    let prose = "Read the change with care, then say what is wrong and how to mend it.\n";
    format!("{head}{}", prose.repeat((8192 - head.len()) / prose.len()))
}

fn project(world: &World, count: usize) -> Folder {
    let project = world.project(&format!("specs-{count}"));
    (0..count).for_each(|n| project.write(&path(n), spec(n, 0)));
    assert_eq!(
        project.json("registry summary")["status"]["registered"],
        count
    );
    project
}

pub fn run() {
    let world = World::new();
    let (small, large) = (project(&world, SPECS), project(&world, 10 * SPECS));
    let (check, mut cat) = (
        |project: &Folder| process(project.command("registry check")),
        small.program("cat"),
    );
    cat.args((0..SPECS).map(path));
    compare(
        "registry check, 404 specs: tala / cat",
        101,
        AtMost(2.5),
        check(&small),
        process(cat),
    );
    compare(
        "registry check: 4,040 specs / 404",
        31,
        AtMost(11.0),
        check(&large),
        check(&small),
    );
    queries(&Registry::read(&small.path, &RegistrySettings::default()).unwrap());

    small.tala("start").ok();
    let save = |version: usize| {
        let request = format!(
            "/api/registry/events?since={}&timeout=30",
            small.get("/api/registry/events")["seq"]
        );
        time(|| {
            small.write(&path(version), spec(version, version));
            small.get(&request);
            until("it is served", || {
                small.get(&format!("/api/registry/specs/agent-{version}"))["metadata"]["version"]
                    == version
            });
        })
    };
    figure(
        "a saved change is served, 404 specs",
        median((1..=51).map(save).collect()),
        " ms",
        AtMost(100.0),
        "",
    );
}

fn queries(registry: &Registry) {
    let micros = |what: &str, bound: f64, expected: usize, query: &dyn Fn() -> usize| {
        assert_eq!(query(), expected);
        let thousand = |_| time(|| (0..1000).for_each(|_| _ = black_box(query())));
        figure(
            what,
            median((0..21).map(thousand).collect()),
            " us",
            AtMost(bound),
            "",
        );
    };
    let last = registry.find("agent-403").unwrap();
    let filter = Filter {
        capabilities: vec!["Review".into()],
        ..Filter::default()
    };
    micros("in process: look-up by id", 10.0, last, &|| {
        registry.find(black_box("agent-403")).unwrap()
    });
    micros(
        "in process: a capability that all 404 have",
        100.0,
        SPECS,
        &|| registry.filter(black_box(&filter)).len(),
    );
    micros("in process: a closure of 403", 500.0, SPECS - 1, &|| {
        registry.closure(black_box(last), Direction::Needs).len()
    });
}
