//! `tala discover --all`: worktrees of every kind, nested projects, and places where something runs.

use std::{fs, thread};

use serde_json::{Value, json};

use crate::fixture::*;

/// `[path from the world, address, branch, whether it is a linked worktree]` for each project.
fn found(world: &World, from: &Folder, flags: &str) -> Value {
    let top = world.home.parent().unwrap();
    let mut rows = Vec::new();
    for row in from
        .json(&format!("discover --long {flags}"))
        .as_array()
        .unwrap()
    {
        // Other tests' daemons and agents are on this machine too.
        if let Ok(path) = std::path::Path::new(row["project"].as_str().unwrap()).strip_prefix(top) {
            rows.push(json!([
                path,
                row["address"],
                row["branch"],
                row["worktree_of"].is_string()
            ]));
        }
    }
    rows.into()
}

#[test]
fn every_worktree_is_found_from_each_of_them_and_has_an_address() {
    let world = World::new();
    let api = world.repository("api", true);
    let web = world.project("web");
    let mut checkouts = vec![api.clone(), web.clone()];
    for (path, branch) in [
        ("../api-feature", "feature"),
        ("../api.worktrees/x", "bx"),
        (".claude/worktrees/y", "by"),
        (".worktrees/z", "bz"),
        ("../../home/.codex/worktrees/ab12/api", "far"),
    ] {
        checkouts.push(world.worktree(&api, path, branch));
    }
    let expected = json!([
        ["c/api", "api", "main", false],
        ["c/api-feature", "api:api-feature", "feature", true],
        ["c/api.worktrees/x", "api:x", "bx", true],
        ["c/api/.claude/worktrees/y", "api:y", "by", true],
        ["c/api/.worktrees/z", "api:z", "bz", true],
        ["c/web", "web", null, false],
        ["home/.codex/worktrees/ab12/api", "api:far", "far", true],
    ]);
    assert_eq!(found(&world, &web, "--all"), expected);
    assert_eq!(
        each(&web.json("discover"), "project"),
        json!([api.path, checkouts[2].path])
    );
    for from in &checkouts {
        assert_eq!(
            each(&found(&world, from, "--all"), "0"),
            each(&expected, "0")
        );
    }
    assert_eq!(
        each(&found(&world, &web, "--root ../api --all"), "0")
            .as_array()
            .unwrap()
            .len(),
        6
    );
    for row in web.json("discover --root ../api -al").as_array().unwrap() {
        let path = std::path::Path::new(row["project"].as_str().unwrap());
        let is_below = path.starts_with(&api.path);
        let relation = if is_below { "descendant" } else { "sibling" };
        assert_eq!(row["relation"], relation, "{row}");
    }
}

#[test]
fn a_worktree_with_no_config_takes_that_of_its_main_checkout() {
    let world = World::new();
    let api = world.repository("api", false);
    let fix = world.worktree(&api, "../api-fix", "fix");
    let inside = world.worktree(&api, ".worktrees/inside", "inside");
    assert_eq!(
        world
            .folder("web")
            .json("discover")
            .as_array()
            .unwrap()
            .len(),
        1
    );
    assert_eq!(
        found(&world, &api, "--all")[1],
        json!(["c/api-fix", "api:api-fix", "fix", true])
    );
    assert_eq!(
        world.folder("api-fix/src").json("start")["project"],
        json!(fix.path)
    );
    assert_eq!(fix.json("send hi")["sender"], "api");
    assert_eq!(fix.sh("git status --porcelain").clean(), "");
    assert_eq!(
        inside.tala("status --json").json()["project"],
        json!(inside.path)
    );
}

#[test]
fn odd_repositories_cost_a_branch_at_most() {
    let world = World::new();
    let api = world.repository("api", true);
    world.repository("lib", true);
    api.git("submodule -q add ../lib vendor/lib");
    api.git("worktree add -q --detach ../detached");
    world
        .worktree(&api, "../gone", "gone")
        .sh("rm -r ../gone")
        .ok();
    let relative = world.worktree(&api, "../deep/relative", "rel");
    relative.write(".git", "gitdir: ../../api/.git/worktrees/relative\r\n");
    api.write(
        ".git/worktrees/relative/gitdir",
        "../../../../deep/relative/.git\n",
    );
    api.git("clone -q --bare . ../bare.git");
    world.worktree(&world.folder("bare.git"), "../one", "one");
    world.worktree(&world.folder("bare.git"), "../deep/two", "two");
    world.project("broken").write(".git", "gitdir: nowhere");
    world
        .project("fifo")
        .sh("mkdir .git && mkfifo .git/HEAD")
        .ok();
    let rows = found(&world, &api, "--all");
    let rows = rows
        .as_array()
        .unwrap()
        .iter()
        .map(|row| json!([row[0], row[2], row[3]]));
    let expected = json!([
        ["c/api", "main", false],
        ["c/api/vendor/lib", "main", false],
        ["c/broken", null, false],
        ["c/deep/relative", "rel", true],
        ["c/deep/two", "two", true],
        ["c/detached", null, true],
        ["c/fifo", null, false],
        ["c/lib", "main", false],
        ["c/one", "one", true],
    ]);
    assert_eq!(rows.collect::<Value>(), expected);
}

#[test]
#[cfg(target_os = "linux")]
fn projects_where_something_runs_are_found_and_a_terminal_says_so() {
    let world = World::new();
    let me = world.project("me");
    let near = world.project("near");
    world.project("x/y/daemon").tala("start").ok();
    world.project("x/y/quiet");
    let _agents = [
        world.project("x/y/agent").stand_in("gemini"),
        near.stand_in("claude --agent dba"),
    ];
    let paths = each(&found(&world, &me, "--all"), "0");
    assert_eq!(
        paths,
        json!(["c/me", "c/near", "c/x/y/agent", "c/x/y/daemon"])
    );
    let terminal = me
        .sh("NO_COLOR=1 script -qec 'tala discover' /dev/null")
        .ok()
        .out;
    assert!(
        terminal.contains("\n  dba@near: claude, state unknown")
            && terminal.contains("`tala discover --all` finds "),
        "{terminal}"
    );
    assert_eq!(me.tala("discover").clean().lines().count(), 2);
}

#[test]
fn a_copy_made_of_hard_links_is_not_the_running_original() {
    let world = World::new();
    let api = world.project("api");
    api.tala("send first").ok();
    api.sh("cp -al . ../copy").ok();
    let copy = world.folder("copy");
    assert_eq!(
        each(
            &world.folder("me").json("discover -l --timeout 30s"),
            "probe"
        ),
        json!(["ok", "stale"])
    );
    api.tala("send original").ok();
    copy.tala("send copied").ok();
    assert_eq!(
        each(&api.json("history"), "content"),
        json!(["first", "original"])
    );
    assert_eq!(
        each(&copy.json("history"), "content"),
        json!(["first", "copied"])
    );
}

#[test]
#[cfg(target_os = "linux")]
#[cfg_attr(target_env = "musl", ignore = "a static program preloads nothing")]
fn a_daemon_that_is_out_of_reach_is_running_and_commands_say_why_they_fail() {
    let world = World::new();
    let api = world.project("api");
    let web = world.project("web");
    api.tala("start").ok();
    let sandboxed = |line: &str| {
        web.command(line)
            .env("LD_PRELOAD", process::faults())
            .env("NO_NETWORK", "1")
            .run()
    };
    let rows = sandboxed("discover --long --json")
        .warns("out of reach")
        .json();
    assert_eq!(
        (&rows[0]["probe"], &rows[0]["daemon_running"]),
        (&json!("unreachable"), &json!(true))
    );
    for line in ["send --to api hi --json", "send hi --json"] {
        sandboxed(line)
            .fails(2, r#""code":"unreachable""#)
            .fails(2, "tala connect --allow");
    }
    assert_eq!(
        sandboxed("-C ../api status --json")
            .warns("out of reach")
            .json()["daemon_running"],
        true
    );
}

#[test]
fn the_branch_is_shown_during_a_rebase() {
    let world = World::new();
    let api = world.repository("api", true);
    api.git("switch -q -c topic");
    api.git("commit -q --allow-empty -m second");
    let stopped = "git -c user.name=t -c user.email=t@example.invalid rebase -q -x false main";
    api.sh(stopped).fails(1, "execution failed");
    assert!(!api.read(".git/HEAD").contains("topic"));
    assert_eq!(found(&world, &api, "--all")[0][2], "topic");
}

#[test]
fn the_branch_is_read_from_a_reftable() {
    let world = World::new();
    let api = world.repository("api", true);
    // The first bytes of tables that git 2.47 wrote. Older gits cannot make them.
    let header = b"REFT\x01\0\x10\0\0\0\0\0\0\0\0\x01\0\0\0\0\0\0\0\x04r\0\0\x7f";
    let tables: [(&[u8], Value); 3] = [
        (
            b"\0\x23HEAD\x03\x10refs/heads/topic\0\x80\x01refs",
            json!("topic"),
        ),
        (b"\0\x80\x01refs/heads/topic\x002\x12", json!("topic")),
        (b"\0\x21HEAD\x002\x12", Value::Null),
    ];
    api.write(".git/HEAD", "ref: refs/heads/.invalid\n");
    let mut list = String::new();
    for (number, (records, branch)) in tables.into_iter().enumerate() {
        api.write(
            &format!(".git/reftable/{number}.ref"),
            [header, records].concat(),
        );
        list += &format!("{number}.ref\n");
        api.write(".git/reftable/tables.list", &list);
        assert_eq!(found(&world, &api, "--all")[0][2], branch);
    }
}

#[test]
fn a_far_main_checkout_with_a_separate_git_directory_is_known_by_its_store() {
    let world = World::new();
    let api = world.repository("far/and/away/api", true);
    api.git(&format!(
        "init -q --separate-git-dir {}/api.git",
        world.home.display()
    ));
    let fix = world.worktree(&api, "../../../../fix", "fix");
    api.tala("send hello").ok();
    assert_eq!(fix.json("send --to api hello")["id"], 2);
}

#[test]
fn a_main_checkout_with_a_separate_git_directory_has_the_bare_name() {
    let world = World::new();
    let api = world.repository("api", true);
    api.git("init -q --separate-git-dir ../../home/api.git");
    world.worktree(&api, "../fix", "fix");
    assert_eq!(
        found(&world, &world.folder("elsewhere"), "--all"),
        json!([
            ["c/api", "api", "main", false],
            ["c/fix", "api:fix", "fix", true]
        ])
    );
}

#[test]
fn a_worktree_that_goes_while_a_command_runs_is_no_rival_of_its_main_checkout() {
    let world = World::new();
    let api = world.repository("api", true);
    world.worktree(&api, "../fix", "b");
    let waiting = world.project("web").command("wait --follow --json").begin();
    api.tala("send --as ann --to web hello").ok();
    assert_eq!(waiting.next()["from"], "ann@api");
    api.git("worktree remove --force ../fix");
    api.tala("send --as bob --to web hello").ok();
    assert_eq!(waiting.next()["from"], "bob@api");
}

#[test]
fn a_config_that_goes_while_a_command_runs_is_no_error() {
    let world = World::new();
    let api = world.repository("api", true);
    let fix = world.worktree(&api, "../fix", "b");
    let (config, aside) = (fix.path.join(".tala/config.json"), fix.path.join("aside"));
    api.tala("send --to ann@api:fix hello").ok();
    thread::scope(|scope| {
        let sends = scope.spawn(|| {
            for _ in 0..20 {
                api.tala("send --to ann@api:fix hello").ok();
            }
        });
        while !sends.is_finished() {
            fs::rename(&config, &aside).unwrap();
            fs::rename(&aside, &config).unwrap();
        }
    });
}

#[test]
fn a_config_that_links_to_nothing_is_not_taken_for_none() {
    let world = World::new();
    let api = world.repository("api", true);
    let fix = world.worktree(&api, "../fix", "b");
    fix.remove(".tala/config.json");
    fix.link(".tala/config.json", "nowhere");
    fix.tala("send hello")
        .fails(2, "config.json: a broken symbolic link");
}
