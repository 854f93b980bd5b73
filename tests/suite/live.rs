//! The daemon's registry: it follows the files, and its feed misses nothing.

use std::collections::BTreeMap;
use std::fs;

use serde_json::{Value, json};

use crate::fixture::*;
use crate::scan::{digest, replay};

/// On Linux the periodic scan is put off, so that only a notice can explain a change.
fn running(world: &World) -> Folder {
    let web = world.project("web");
    web.configure(json!({"registry": {"scan_interval_ms": 3_600_000}}));
    web.tala("start").ok();
    web
}

#[track_caller]
fn catches_up(project: &Folder) {
    let unnumbered = |mut list: Value| {
        for entry in list.as_array_mut().unwrap() {
            entry["provenance"]["scan"] = Value::Null;
        }
        list
    };
    let fresh = unnumbered(project.json("registry list --kind all"));
    until("the daemon's registry equals a fresh scan", || {
        unnumbered(project.get("/api/registry/specs?kind=all")) == fresh
    });
}

fn next_change(watch: &Background) -> Value {
    std::iter::repeat_with(|| watch.next())
        .find(|event| event["event"] != "scan_complete")
        .unwrap()
}

#[test]
fn it_follows_saves_folders_links_and_settings() {
    let world = World::new();
    let web = running(&world);
    for n in 0..6 {
        web.write(&format!("v{n}"), spec_text("a", &format!("version: {n}")));
    }
    for step in [
        "mkdir -p .claude/agents/deep && cp v0 .claude/agents/deep/a.md",
        "cp v1 .claude/agents/deep/.a.tmp && mv .claude/agents/deep/.a.tmp .claude/agents/deep/a.md",
        "rm -r .claude",
        "mkdir -p new/agents && cp v2 new/agents/a.md && mv new .claude",
        "mv .claude old && mkdir -p .claude/agents && cp v3 .claude/agents/a.md",
        "cp v4 .claude/agents/a.md",
        "mkdir -p ../far/off && cp v0 ../far/off/a.md && ln -sf ../../../far/off/a.md .claude/agents/a.md",
        "cp v5 ../far/off/a.md",
        r#"echo '{"name": "web", "registry": {"specification_path": "old", "scan_interval_ms": 3600000}}' >.tala/config.json"#,
        "cp v1 old/agents/a.md",
    ] {
        web.sh(step).ok();
        catches_up(&web);
    }
}

#[test]
fn readers_never_see_half_of_a_checkout() {
    let world = World::new();
    let web = running(&world);
    for n in 0..300 {
        let id = format!("s{n}");
        web.write(&format!("next/agents/{id}.md"), spec_text(&id, ""));
    }
    fs::rename(web.path.join("next"), web.path.join(".claude")).unwrap();
    until("all are served", || {
        match web.get("/api/registry/graph")["nodes"]
            .as_array()
            .unwrap()
            .len()
        {
            count @ (0 | 300) => count == 300,
            part => panic!("{part} of 300 were served"),
        }
    });
    for n in 0..300 {
        web.spec(&format!("s{n}"), "color: new");
    }
    catches_up(&web);
}

#[test]
fn after_a_storm_it_equals_a_fresh_scan_and_so_do_its_events() {
    let world = World::new();
    let mut dice = Dice(5);
    let web = running(&world);
    for step in 0..400 {
        dice.disturb(&web);
        match (step % 100, dice.below(8)) {
            (40, _) => web.kill(),
            (50, _) => drop(web.tala("start").ok()),
            (..40 | 51.., 0) => drop(web.call("POST /api/registry/scan", Value::Null)),
            _ => {}
        }
    }
    catches_up(&web);
    let mut state = BTreeMap::new();
    replay(
        &mut state,
        &web.get("/api/registry/events?since=0")["events"],
    );
    assert_eq!(state, digest(&web.json("registry list")));
}

#[test]
#[cfg(target_os = "linux")]
fn a_change_that_an_overflow_swallowed_is_found() {
    let world = World::new();
    let web = running(&world);
    let queue: usize = fs::read_to_string("/proc/sys/fs/inotify/max_queued_events")
        .unwrap()
        .trim()
        .parse()
        .unwrap();
    web.write("noise0", "");
    signal(web.pid(), "STOP");
    let noise = |n: usize| web.path.join(format!("noise{n}"));
    for n in 0..queue / 2 + 1000 {
        fs::rename(noise(n), noise(n + 1)).unwrap();
    }
    web.spec("late", "");
    signal(web.pid(), "CONT");
    catches_up(&web);
}

#[test]
#[cfg(target_os = "linux")]
#[cfg_attr(target_env = "musl", ignore = "a static program preloads nothing")]
fn without_inotify_it_polls_and_says_so() {
    let world = World::new();
    let web = world.project("web");
    web.command("start")
        .env("LD_PRELOAD", process::faults())
        .env("TALA_SCAN_INTERVAL_MS", "3600000")
        .run()
        .ok();
    let why = if HAS_PROC {
        "Too many open files"
    } else {
        "unsupported"
    };
    let log = web.read(".tala/state/log");
    assert!(
        log.contains(&format!("no inotify ({why}); polling")),
        "{log}"
    );
    web.spec("a", "");
    catches_up(&web);
}

#[test]
fn it_scans_at_the_start_for_sessions_and_on_its_interval() {
    let world = World::new();
    let web = running(&world);
    let scan_after = |seq: u64| {
        web.get(&format!("/api/registry/events?since={seq}&timeout=30"))["events"][0].clone()
    };
    assert_eq!(scan_after(0)["metric"], "tala.discovery.scan_complete");
    for (seq, command) in (1..).zip(["send hi", "close general", "reopen general"]) {
        web.tala(command).ok();
        assert_eq!(scan_after(seq)["event"], "scan_complete");
    }
    web.tala("stop").ok();
    web.configure(json!({"registry": {"scan_interval_ms": 3_600_000, "telemetry_prefix": "mine"}}));
    web.command("start")
        .env("TALA_SCAN_INTERVAL_MS", "20")
        .run()
        .ok();
    let now = web.get("/api/registry/events")["seq"].as_u64().unwrap();
    assert!((now..now + 3).all(|seq| scan_after(seq)["metric"] == "mine.scan_complete"));
}

#[test]
#[cfg(target_os = "linux")]
#[cfg_attr(feature = "portable", ignore = "it needs inotify")]
fn unrelated_files_and_messages_cause_no_scan() {
    let world = World::new();
    let web = running(&world);
    web.tala("send first").ok();
    let mut seq = web.get("/api/registry/events?since=1&timeout=30")["seq"].clone();
    // A late notice of the daemon's own start may cause a scan besides that for the new session.
    until("the scans are over", || {
        let feed = web.get(&format!("/api/registry/events?since={seq}&timeout=0.3"));
        std::mem::replace(&mut seq, feed["seq"].clone()) == seq
    });
    web.write("src/main.rs", "");
    web.write("notes.md", "");
    web.tala("send second").ok();
    assert_eq!(
        web.get(&format!("/api/registry/events?since={seq}&timeout=0.3")),
        json!({"events": [], "seq": seq})
    );
}

#[test]
fn watch_streams_at_once_and_misses_nothing_across_restarts() {
    let world = World::new();
    let web = world.project("web");
    web.spec("before", "");
    let watch = web.command("registry watch --json").begin();
    assert_eq!(watch.next()["event"], "scan_complete");
    let save = |id: &str| {
        web.write("draft", spec_text(id, ""));
        fs::rename(
            web.path.join("draft"),
            web.path.join(format!(".claude/agents/{id}.md")),
        )
        .unwrap();
    };
    save("live");
    let first = next_change(&watch);
    assert_eq!(first["event"], "added");
    assert_eq!(first["id"], "live");
    web.kill();
    save("while-dead");
    assert_eq!(next_change(&watch)["id"], "while-dead");
    web.tala("stop").ok();
    save("while-stopped");
    web.tala("start").ok();
    assert_eq!(next_change(&watch)["id"], "while-stopped");
    assert_eq!(
        next_change(
            &web.command(&format!("registry watch --json --since {}", first["seq"]))
                .begin()
        )["id"],
        "while-dead"
    );
}

#[test]
fn the_feed_says_when_a_number_is_too_old() {
    let world = World::new();
    let web = world.project("web");
    web.configure(json!({"registry": {"emit_change_telemetry": false}}));
    for n in 0..1010 {
        web.spec(&format!("s{n}"), "");
    }
    web.tala("start").ok();
    assert_eq!(
        each(&web.get("/api/registry/events?since=0")["events"], "event"),
        json!(vec!["added"; 1010])
    );
    web.remove(".claude/agents/s0.md");
    web.get("/api/registry/events?since=1010&timeout=30");
    let status = |since: u64| {
        web.call(
            &format!("GET /api/registry/events?since={since}"),
            Value::Null,
        )
        .status
    };
    assert_eq!(
        [status(9), status(10), status(1011), status(1012)],
        [410, 200, 200, 410]
    );
    web.tala("registry watch --since 0").fails(2, "too old");
}

#[test]
fn the_routes_give_what_the_commands_give() {
    let world = World::new();
    let web = world.project("web");
    web.spec(
        "a",
        "capabilities: [code review]\nextends: core/b\nhandoffs: [nobody]",
    );
    web.write(".opencode/agent/core/b.md", spec_text("b", ""));
    web.write(".agents/skills/s/SKILL.md", "---\nname: s\n---\n");
    web.home().spec("mine", "");
    web.tala("send hi --as a").ok();
    for (route, command) in [
        (
            "specs?capability=code+review&health=recent",
            "list --capability code-review --health recent",
        ),
        ("specs/core/b", "show core/b"),
        ("specs/claude%3Aa", "show a"),
        ("graph", "graph"),
        ("problems", "check"),
        ("problems?kind=skill", "check --kind skill"),
        ("specs/s", "show s"),
        ("graph?kind=all&scope=all", "graph --kind all --scope all"),
        ("specs?scope=user", "list --scope user"),
    ] {
        assert_eq!(
            web.get(&format!("/api/registry/{route}")),
            web.json(&format!("registry {command}")),
            "{route}"
        );
    }
    let status = |route: &str| {
        web.call(&format!("GET /api/registry/{route}"), Value::Null)
            .status
    };
    assert_eq!(
        [
            status("specs/none"),
            status("specs?colour=red"),
            status("specs?status=fine")
        ],
        [404, 400, 400]
    );
}

#[test]
fn it_follows_settings_files_plugins_and_skills() {
    let world = World::new();
    let web = running(&world);
    let role = "[agents.scout]\ndescription = 'D'\nconfig_file = '../roles/r.toml'";
    let market = r#"{"plugins": [{"name": "kit", "source": "./kit"}]}"#;
    for (path, text) in [
        ("opencode.jsonc", r#"{"agent": {"a": {"model": "1"}}}"#),
        (".opencode/modes/a.md", "Prose."),
        ("opencode.jsonc", r#"{"agent": {"a": {"model": "2"}}}"#),
        ("opencode.jsonc", "{}"),
        (".codex/config.toml", role),
        ("roles/r.toml", "model = '1'"),
        ("roles/r.toml", "model = '2'"),
        (".claude-plugin/marketplace.json", market),
        ("kit/agents/b.md", "Prose."),
        ("kit/.claude-plugin/plugin.json", r#"{"name": "renamed"}"#),
        ("kit/skills/s/SKILL.md", "Prose."),
        (".agents/skills/t/SKILL.md", "Prose."),
        (".github/agents/sub/p.agent.md", "Prose."),
        (".github/agents/p.agent.md", "Prose."),
    ] {
        web.write(path, text);
        catches_up(&web);
    }
    let ids = each(&web.get("/api/registry/specs"), "id");
    assert_eq!(ids, json!(["a", "p", "renamed:b", "scout", "sub--p"]));
}

#[test]
#[cfg(target_os = "linux")]
#[cfg_attr(feature = "portable", ignore = "it needs inotify")]
fn daemons_leave_inotify_to_waiters_and_other_programs() {
    let world = World::new();
    let projects = Vec::from_iter((0..18).map(|n| world.project(&format!("p{n}"))));
    let has_inotify = |pid: u32| {
        let open = projects[0].sh(&format!("ls -l /proc/{pid}/fd")).out;
        open.contains("anon_inode:inotify")
    };
    for project in &projects {
        project.tala("start").ok();
    }
    let (first, last) = (&projects[0], &projects[17]);
    let watching = projects.iter().filter(|it| has_inotify(it.pid()));
    assert_eq!(watching.count(), 16);
    assert!(last.read(".tala/state/log").contains("16 daemons have it"));
    last.spec("a", "");
    catches_up(last);

    let claude = last.working_claude();
    let waiter = claude.command("Stop --wake", json!({}));
    let waiter = last.program("sh").args(["-c", &waiter]).begin();
    until("it has inotify", || has_inotify(waiter.child.id()));

    // The kernel may free a dead daemon's place some time after its lock.
    first.kill();
    until("a new daemon gets that place", || {
        last.tala("stop").ok();
        last.tala("start").ok();
        has_inotify(last.pid())
    });
}
