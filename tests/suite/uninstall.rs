//! The README's steps to uninstall leave no message and no process, and all that is not tala's.

use crate::fixture::*;
use crate::hooks::started_claude;
use crate::ownership::contained_claude;
use crate::waking::go_idle;

const README: &str = include_str!("../../README.md");

fn steps() -> &'static str {
    let (_, section) = README.split_once("## Uninstalling").unwrap();
    section
        .split("```")
        .nth(1)
        .unwrap()
        .trim_start_matches("sh")
}

/// Whether a shell holds the lock of an agent in a container. It looks for its end once a second.
fn has_lock_holder(world: &World) -> bool {
    !world.processes("kill -0").is_empty()
}

/// Unlike bash, sh leaves the `~` of an argument such as `PREFIX=~/.local` as it is.
#[test]
fn the_readme_gives_make_the_home_folder_in_plain_sh() {
    let world = World::new();
    let home = world.folder("notes").home();
    home.script("path/make", "echo \"$@\"");
    for target in ["install", "uninstall"] {
        let command = format!("make {target} ");
        let line = README.lines().find(|line| line.starts_with(&command));
        let expected = home.sh(&format!("echo {target} PREFIX=$HOME/.local")).out;
        assert_eq!(home.sh(line.unwrap()).out, expected);
    }
}

#[test]
fn the_steps_of_the_readme_leave_nothing() {
    let world = World::new();
    let api = world.checkout("../home/src/api");
    let fix = world.worktree(&api, "../fix", "fix");
    let web = world.checkout("../home/src/web");
    let plain = world.folder("../home/notes");
    let far = world.checkout("far");
    plain.write("tala/mine", "a folder of the user's own");
    let home = api.home();
    for theirs in [
        ".tala/messages.json",
        "other/.tala/state/data",
        "notes/.tala/sessions.json",
    ] {
        home.write(theirs, "another program's");
    }
    home.write(".config/tala/hosts", "builder\n");
    for project in [&web, &plain] {
        project.tala("init").ok();
    }
    home.script("path/make", "true");
    home.write(".claude/settings.json", "{\"model\": \"x\"}\n");
    api.stand_in_words("claude");
    let state = || {
        let files = "find .. -name jobs -prune -o ! -type d -print | sort";
        home.sh(&format!("{files}; cat .claude/settings.json")).out
    };
    let before = state();

    home.tala("connect --allow claude codex gemini copilot opencode qwen")
        .ok();
    for checkout in [&api, &fix, &web, &plain, &far] {
        checkout.tala("send --to nobody@. hello").ok();
        checkout.tala("registry scan").ok();
    }
    home.tala("send --to src/api hello").ok();
    let mut claude = started_claude(&web, "claude");
    go_idle(&world, &mut claude, "Stop");
    let scratch = world.root.parent().unwrap().display();
    let working = format!("ls -l /proc/*/cwd | grep -c '{scratch}/.*tala'");
    assert_ne!(home.sh(&working).out, "0\n");

    plain.kill();
    let said = home.sh(steps()).clean();
    let erased = Vec::from_iter(said.lines().filter_map(|line| line.strip_prefix("erased ")));
    let folders = [
        (&far, ".git/tala"),
        (&api, ".git/tala"),
        (&web, ".git/tala"),
        (&plain, ".tala/state"),
        (&home, ".local/state/tala"),
    ];
    assert_eq!(
        erased,
        folders.map(|(top, below)| format!("{}/{below}", top.path.display()))
    );
    assert_eq!(claude.stand_in.finish().code, 0, "the waiter has ended");
    // The tests themselves may run in a container.
    until("no shell holds a lock", || !has_lock_holder(&world));
    assert_eq!(home.sh(&working).out, "0\n");
    assert_eq!(state(), before);
}

#[test]
#[cfg_attr(feature = "portable", ignore = "only Linux has pid namespaces")]
fn they_end_the_shell_that_holds_a_lock_for_an_agent_in_a_container() {
    let world = World::new();
    let api = world.checkout("../home/src/api");
    api.tala("init").ok();
    let home = api.home();
    home.script("path/make", "true");
    let Some(mut claude) = contained_claude(&api) else {
        return;
    };
    claude.hook("SessionStart");
    until("the shell runs", || has_lock_holder(&world));

    home.sh(steps()).ok();
    until("the shell has ended", || !has_lock_holder(&world));
    assert_eq!(claude.stand_in.sh("echo alive").out, "alive\n");
}

#[test]
fn erasing_reaches_no_further_than_this_users_own_stores() {
    let (world, elsewhere) = (World::new(), World::new());
    let [web, reused] = ["web", "reused"].map(|name| world.project(name));
    let other = elsewhere.project("web");
    for project in [&web, &reused, &other] {
        project.tala("send kept").ok();
    }
    reused.sh("tala stop && rm -r .tala").ok();
    reused.write(".tala/state/data", "another program's");
    web.tala("stop --erase").fails(2, "--erase needs --all");
    assert!(web.is_running());

    let erased = web.json("stop --all --erase");
    let folders = [
        web.path.join(".tala/state"),
        world.home.join(".local/state/tala"),
    ];
    assert_eq!(each(&erased, "path"), serde_json::json!(folders));
    assert_eq!(web.sh("ls -A .tala").out, "config.json\n");
    assert_eq!(reused.read(".tala/state/data"), "another program's");
    assert!(other.is_running() && other.tala("history").clean().contains("kept"));
    assert_eq!(web.tala("stop --all --erase").clean(), "");
}
