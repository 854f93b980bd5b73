//! The move of `.tala/state` into the git directory, under whatever the release has left running.

use serde_json::{Value, json};

use crate::fixture::hooks::Hooked;
use crate::fixture::*;
use crate::workspace::Build::{Current, Released};
use crate::workspace::{Workspace, released_revision};

fn is_imported(project: &Folder) -> bool {
    project.path.join(".tala/state").is_symlink()
}

fn texts(project: &Folder, line: &str) -> Value {
    each(&Current.json(project, line), "content")
}

#[test]
fn commands_that_only_read_import_nothing() {
    let workspace = Workspace::served_by(Released);
    let Workspace { api, web, .. } = &workspace;
    let journal = api.read(".tala/state/journal");
    for is_running in [true, false] {
        for line in [
            "history",
            "history --message 1",
            "list",
            "ps --all",
            "discover --all --long --self",
            "find reviewer",
            "registry list",
            "prune --older-than 0 --dry-run",
            "prune --damaged --dry-run",
        ] {
            Current.json(api, line);
        }
        assert_eq!(api.is_running(), is_running);
        assert!(!api.path.join(".git/tala").exists() && !is_imported(api));
        assert_eq!(api.read(".tala/state/journal"), journal);
        workspace.stop_daemons();
    }
    assert!(!is_imported(web));
    Released.json(api, "send still");
}

#[test]
fn an_answer_that_the_release_stored_outlives_its_worktree_once_imported() {
    let workspace = Workspace::served_by(Released);
    let Workspace { api, web, world } = &workspace;
    Current.json(web, "send -s api later");
    assert!(is_imported(web) && !is_imported(api));
    world
        .folder("far/away")
        .git("worktree remove --force ../../web");
    assert_eq!(texts(api, "wait -s api"), json!(["late", "later"]));
}

#[test]
fn what_the_release_stores_after_an_import_is_kept_and_warned_of() {
    let workspace = Workspace::served_by(Current);
    let api = &workspace.api;
    api.sh("tala stop && rm .tala/state").ok();
    Released.json(api, "send stray");
    let stray = api.read(".tala/state/journal");
    let sent = Current.run(api, "send next --json");
    assert_eq!(sent.warns("its messages are not read").json()["id"], 5);
    assert_eq!(api.read(".tala/state/journal"), stray);
}

/// Runs a hook of the release for `agent`, or starts its waiter.
fn released_hook(agent: &mut Hooked, words: &str) {
    let command = agent.command(words, json!({}));
    let command = command.replacen("tala", &Released.program(), 1);
    agent.stand_in.start(&command);
    if !words.ends_with("--wake") {
        agent.stand_in.finish().ok();
    }
}

/// A claude of the release that is idle beside its waiter. The first release had no hooks.
fn idle_claude(project: &Folder) -> Option<Hooked> {
    if released_revision() < 2 {
        return None;
    }
    let mut claude = project.hooked("claude");
    for words in ["SessionStart", "UserPromptSubmit", "Stop --wake"] {
        released_hook(&mut claude, words);
    }
    claude
        .stand_in
        .write_claude_state("idle", tools::now_millis() + 1);
    until("it has a waiter", || {
        let rows = Released.json(project, "ps");
        let mut rows = rows.as_array().unwrap().iter();
        rows.any(|row| row["pid"] == claude.stand_in.pid() && row["reach"] == "now")
    });
    Some(claude)
}

#[test]
fn idle_agents_keep_their_names_and_their_mail_and_are_woken() {
    for is_in_git in [true, false] {
        let world = World::new();
        let (api, web) = match is_in_git {
            true => {
                let main = world.repository("far/api", true);
                (
                    world.worktree(&main, "../../api", "b"),
                    world.repository("web", true),
                )
            }
            false => (world.project("api"), world.project("web")),
        };
        let (Some(first), Some(mut second)) = (idle_claude(&api), idle_claude(&api)) else {
            return;
        };
        Released.json(&api, "send --to web --as claude-2 question");
        Released.json(&api, "start");
        drop(first);

        Current.run(&web, "send --to claude-2@../api hello").clean();
        assert_eq!(is_imported(&api), is_in_git);
        second.stand_in.finish().fails(2, "| hello\n");

        // Its next hook is this build's.
        Current.run(&web, "send --reply-to 1 answer").ok();
        assert!(second.hook("PostToolUse").contains("| answer\n"));
        second.hook("Stop");
        second
            .stand_in
            .start(&second.command("Stop --wake", json!({})));
        until("it has a waiter", || {
            world.row_of(&second.stand_in)["reach"] == "now"
        });
        assert_eq!(world.row_of(&second.stand_in)["agent"], "claude-2");
        Current.run(&web, "send --to claude-2@../api again").clean();
        second.stand_in.finish().fails(2, "| again\n");
    }
}

#[test]
fn an_agent_that_asked_under_the_release_keeps_that_name_when_it_moves() {
    let world = World::new();
    let (api, web) = (world.repository("api", true), world.project("web"));
    let fix = world.worktree(&api, "../fix", "b");
    let mut claude = api.hooked("claude");
    if released_revision() < 2 {
        return;
    }
    released_hook(&mut claude, "SessionStart");
    let ask = format!("{} send --to web question", Released.program());
    claude.stand_in.sh(&ask).ok();
    claude.hook("UserPromptSubmit");
    claude.enter(&fix);
    assert!(claude.hook("PostToolUse").contains("claude@api:fix,"));

    let mut stranger = api.hooked("claude");
    assert!(stranger.hook("SessionStart").contains("claude-2@api,"));
    Current.run(&web, "send --reply-to 1 answer").ok();
    assert_eq!(stranger.hook("UserPromptSubmit"), "");
    assert_eq!(claude.hook("PostToolUse").matches("| answer").count(), 1);
}

#[test]
fn a_released_waiter_makes_way_once_a_new_hook_has_run() {
    let world = World::new();
    for project in [world.repository("api", true), world.project("web")] {
        let mut claude = project.hooked("claude");
        if released_revision() < 2 {
            return;
        }
        released_hook(&mut claude, "SessionStart");
        let waiter = claude.command("Stop --wake", json!({}));
        project.write("waiter", waiter.replacen("tala", &Released.program(), 1));
        claude.stand_in.sh("(sh waiter; touch ended) &").ok();
        until("it has a waiter", || {
            world.row_of(&claude.stand_in)["reach"] == "now"
        });
        assert_eq!(claude.hook("UserPromptSubmit"), "");
        until("it has ended", || project.path.join("ended").exists());
        assert_eq!(each(&project.json("ps"), "agent"), json!(["claude"]));
    }
}

/// Kills an import at each of its steps in turn. The worktree is made in `parent`.
fn check_kills(parent: impl Fn(&World) -> Folder, keeps_daemon: bool) {
    for step in 1.. {
        let world = World::new();
        let main = world.repository("api", true);
        let fix = world.worktree(
            &main,
            &format!("{}/fix", parent(&world).path.display()),
            "b",
        );
        Released.json(&fix, "send first");
        Released.json(&fix, "wait --as claude");
        let claude = idle_claude(&fix);
        if !keeps_daemon {
            Released.json(&fix, "stop");
        }
        let mut import = Current.command(&fix, "registry scan");
        import.env("LD_PRELOAD", process::faults());
        let run = import.env("KILL_AT", step.to_string()).run();

        assert_eq!(texts(&fix, "history"), json!(["first"]), "step {step}");
        let sent = Current.run(
            &main,
            &format!("send --to claude@{} hello", fix.path.display()),
        );
        assert!(!sent.err.contains("not read"), "step {step}: {}", sent.err);
        if let Some(claude) = claude.filter(|_| !sent.err.contains("cannot be woken")) {
            claude.stand_in.finish().fails(2, "| hello\n");
        }
        assert!(is_imported(&fix), "step {step}");
        assert_eq!(
            fix.sh("ls -A .tala | grep new; git status --porcelain").out,
            ""
        );
        assert_eq!(texts(&fix, "history"), json!(["first"]), "step {step}");
        Current.json(&fix, "stop");
        main.git(&format!("worktree remove {}", fix.path.display()));
        if run.code == 0 {
            return assert!(step > 4, "only {step} steps");
        }
        assert_eq!(run.code, -9);
    }
}

#[test]
fn a_kill_at_any_step_of_the_import_loses_nothing() {
    check_kills(|world| world.folder(""), true);
}

#[test]
fn a_kill_at_any_step_of_an_import_from_another_disk_loses_nothing() {
    let other = tempfile::tempdir_in("/dev/shm").unwrap();
    check_kills(|world| world.folder(other.path()), false);
}
