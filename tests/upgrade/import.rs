//! The move of `.tala/state` into the git directory, under whatever the release has left running.

use serde_json::{Value, json};

use crate::fixture::*;
use crate::workspace::Build::{Current, Released};
use crate::workspace::Workspace;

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
    assert!(is_imported(web));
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
        if !keeps_daemon {
            Released.json(&fix, "stop");
        }
        let mut import = Current.command(&fix, "registry scan");
        import.env("LD_PRELOAD", process::faults());
        let run = import.env("KILL_AT", step.to_string()).run();

        assert_eq!(
            texts(&fix, "history -s general"),
            json!(["first"]),
            "step {step}"
        );
        let sent = Current.run(
            &main,
            &format!("send --to claude@{} hello", fix.path.display()),
        );
        assert!(!sent.err.contains("not read"), "step {step}: {}", sent.err);
        assert!(is_imported(&fix), "step {step}");
        assert_eq!(
            fix.sh("ls -A .tala | grep new; git status --porcelain").out,
            ""
        );
        assert_eq!(
            texts(&fix, "history -s general"),
            json!(["first"]),
            "step {step}"
        );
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
