//! The registry and `find`: whole processes against `cat` and `grep`, queries in process, and how
//! soon a daemon serves a change.

use std::hint::black_box;
use std::process::Command;

use serde_json::json;
use tala::RegistrySettings;
use tala::registry::{Direction, Filter, Registry};

use crate::fixture::*;
use crate::measure::Target::*;
use crate::measure::{compare, figure, median, process, time};

const SPECS: usize = 404;

fn path(n: usize) -> String {
    format!(".claude/agents/team-{}/agent-{n}.md", n % 10)
}

/// 8 KB, about 500 bytes of it frontmatter. Each needs the one before it and another, so the last
/// needs them all.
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

fn project(world: &World, name: &str, count: usize) -> Folder {
    let project = world.project(name);
    for n in 0..count {
        project.write(&path(n), spec(n, 0));
    }
    let summary = project.json("registry summary");
    assert_eq!(summary["status"]["registered"], count);
    project
}

pub fn run() {
    let world = World::new();
    let small = project(&world, "small", SPECS);
    let large = project(&world, "large", 10 * SPECS);
    check(&small, &large);
    dangling_names(&project(&world, "dangling", 10 * SPECS), &large);
    queries(&Registry::read(&small.path, &RegistrySettings::default()).unwrap());
    saved_change(&small);
    find();
    discover_by_capability();
}

fn check(small: &Folder, large: &Folder) {
    let check = |project: &Folder| process(project.command("registry check"));
    let mut cat = small.program("cat");
    cat.args((0..SPECS).map(path));
    let what = "registry check, 404 specs: tala / cat";
    compare(what, 101, AtMost(2.5), check(small), process(cat));
    let what = "registry check: 4,040 specs / 404";
    compare(what, 31, AtMost(11.0), check(large), check(small));
}

fn dangling_names(dangling: &Folder, sound: &Folder) {
    for n in (1..=100).map(|n| 40 * n) {
        let misspelt = format!("dependencies:\n  - agnet-{}\n", n + 1);
        dangling.write(&path(n), spec(n, 0).replace("dependencies:\n", &misspelt));
    }
    let problems = dangling.tala("registry check").fails(1, "").out;
    assert_eq!(problems.matches("did you mean").count(), 100);
    for command in ["registry list", "registry list --json"] {
        compare(
            &format!("{command}: 100 dangling names / none"),
            21,
            AtMost(1.5),
            process(dangling.command(command)),
            process(sound.command(command)),
        );
    }
}

fn saved_change(project: &Folder) {
    project.tala("start").ok();
    let save = |version: usize| {
        let seq = &project.get("/api/registry/events")["seq"];
        let events = format!("/api/registry/events?since={seq}&timeout=30");
        let entry = format!("/api/registry/specs/agent-{version}");
        time(|| {
            project.write(&path(version), spec(version, version));
            project.get(&events);
            until("it is served", || {
                project.get(&entry)["metadata"]["version"] == version
            });
        })
    };
    let what = "a saved change is served, 404 specs";
    let millis = median((1..=51).map(save).collect());
    figure(what, millis, " ms", AtMost(100.0), "");
    project.tala("stop").ok();
}

fn find() {
    let world = World::new();
    let me = world.folder("me");
    let mut projects = Vec::new();
    for n in 0..20 {
        projects.push(project(&world, &format!("project-{n}"), 100));
    }
    let expert = spec(7, 0).replace("a change to component 7", "a database migration");
    projects[13].write(&path(7), expert);
    let find = "find review a database migration";
    let found = me.json(find);
    assert_eq!(found[0]["id"], "agent-7");
    assert_eq!(found[0]["address"], "project-13");
    let mut grep = me.program("grep");
    grep.args(["-rciE", "review|database|migration"]);
    grep.args(projects.iter().map(|it| it.path.join(".claude/agents")));
    assert_eq!(grep.run().ok().out.lines().count(), 2000);
    // GNU grep stops at the first match if its output is /dev/null, so both write to a pipe.
    let piped =
        |mut command: Command| move || time(|| assert!(command.output().unwrap().status.success()));
    let what = "find, 20 projects of 100 specs: tala / grep";
    compare(what, 21, AtMost(2.5), piped(me.command(find)), piped(grep));
}

fn discover_by_capability() {
    let world = World::new();
    let me = world.folder("me");
    for n in 0..2000 {
        let project = world.project(&format!("project-{n:04}"));
        if n == 1234 {
            project.spec("reviewer", "capabilities: [review]");
        }
    }
    let filtered = "discover --capability review";
    assert_eq!(
        each(&me.json(filtered), "agent_name"),
        json!(["project-1234"])
    );
    compare(
        "discover, 2,000 stopped: --capability / plain",
        51,
        AtMost(3.0),
        process(me.command(filtered)),
        process(me.command("discover")),
    );
}

/// Prints the time of one `query`, which must give `expected`.
fn micros(what: &str, bound: f64, expected: usize, query: &dyn Fn() -> usize) {
    assert_eq!(query(), expected);
    let thousand = |_| {
        time(|| {
            for _ in 0..1000 {
                black_box(query());
            }
        })
    };
    let micros = median((0..21).map(thousand).collect());
    figure(what, micros, " us", AtMost(bound), "");
}

fn queries(registry: &Registry) {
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
