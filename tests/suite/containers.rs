//! An agent in a network and a pid namespace of its own, as in a dev container.

use serde_json::json;

use crate::fixture::hooks::Hooked;
use crate::fixture::*;
use crate::hooks::started_claude;
use crate::questions::get_question;
use crate::waking::go_idle;

const UNSHARE: &str = "unshare --map-root-user --net --pid --mount-proc --kill-child";

/// A claude in a container of `project`, in which each of the `hidden` folders is empty.
fn contained(project: &Folder, hidden: &[&Folder]) -> Option<Hooked> {
    let hide = |it: &&Folder| format!("mount -t tmpfs none {}; ", it.path.display());
    contained_by(project, &String::from_iter(hidden.iter().map(hide)))
}

/// The same where the shell commands `set_up` make the container.
fn contained_by(project: &Folder, set_up: &str) -> Option<Hooked> {
    if !HAS_PROC || project.sh(&format!("{UNSHARE} true")).code != 0 {
        eprintln!("skipped: no container can be made here");
        return None;
    }
    let words = project.stand_in_words("claude --agent boxed");
    let script = format!("exec {UNSHARE} sh -ec '{set_up}{words}; :'");
    let mut claude = project.hooked_by("claude", project.stand_in_by(&script));
    assert!(claude.hook("SessionStart").contains("You are boxed@"));
    Some(claude)
}

/// Has `asker` wait for the answer of `worker`, whose address is `to`.
fn ask(asker: &mut Hooked, worker: &mut Hooked, to: &str) {
    asker
        .stand_in
        .start(&format!("tala send --to {to} --wait question"));
    let reply = get_question(worker);
    worker.stand_in.sh(&reply).ok();
    assert!(asker.stand_in.finish().ok().out.ends_with("RESULT\n"));
}

#[test]
fn two_agents_talk_across_it_with_the_daemon_on_either_side() {
    for is_daemon_inside in [false, true] {
        let world = World::new();
        let (api, web) = (world.repository("api", true), world.project("web"));
        let Some(mut inside) = contained(&api, &[]) else {
            return;
        };
        let mut outside = started_claude(&api, "claude");
        let starter = if is_daemon_inside {
            &mut inside
        } else {
            &mut outside
        };
        starter.stand_in.sh("tala start").ok();
        let daemon = api.record();

        ask(&mut outside, &mut inside, "boxed@.");
        ask(&mut inside, &mut outside, "claude@.");
        go_idle(&world, &mut outside, "Stop");
        inside.stand_in.sh("tala send --to claude@. wake-up").ok();
        outside.stand_in.finish().fails(2, "| wake-up");
        let waiter = inside.command("Stop --wake", json!({}));
        inside.hook("Stop");
        inside.stand_in.start(&waiter);
        web.tala("send --to boxed@api you-too").ok();
        inside.stand_in.finish().fails(2, "| you-too");
        assert_eq!(api.record(), daemon);

        let found = &web.json("discover")[0];
        assert_eq!(found["daemon_running"], true);
        assert!(found["agents"].to_string().contains("boxed"), "{found}");
        let stopped = match is_daemon_inside {
            true => api.tala("stop"),
            false => inside.stand_in.sh("tala stop"),
        };
        assert_eq!(stopped.clean(), "api: daemon stopped\n");
        assert!(!api.is_running());
    }
}

#[test]
fn an_answer_is_fetched_from_a_container_that_sees_only_its_own_repository() {
    for is_daemon_inside in [false, true] {
        let world = World::new();
        let (api, web) = (world.repository("api", true), world.project("web"));
        let state = world.folder(api.home().path.join(".local"));
        let Some(mut inside) = contained(&api, &[&web, &state]) else {
            return;
        };
        match is_daemon_inside {
            true => inside.stand_in.sh("tala start").ok(),
            false => api.tala("start").ok(),
        };
        let mut lead = started_claude(&web, "claude");
        ask(&mut lead, &mut inside, "boxed@api");

        // It can ask back, though it cannot see whether the asker is still there.
        lead.stand_in.sh("tala send --to boxed@api --ask task").ok();
        let reply = get_question(&mut inside).replace("'RESULT'", "--ask which");
        assert!(!inside.stand_in.sh(&reply).ok().err.contains("outside"));
        assert_eq!(inside.hook("PostToolUse"), "");
        let early = inside.stand_in.sh("tala wait --replies --timeout 0");
        early.fails(3, "claude@web is not known to have got it");
        let reply = get_question(&mut lead);
        lead.stand_in.sh(&reply).ok();
        assert!(inside.hook("PostToolUse").contains("| RESULT"));

        for words in ["--ask question", "no-question"] {
            lead.stand_in
                .sh(&format!("tala send --to boxed@api {words}"))
                .ok();
            go_idle(&world, &mut lead, "Stop");
            let told = inside.hook("PostToolUse");
            let reply = told
                .lines()
                .find_map(|it| Some(&it[it.find(TALA)?..]))
                .unwrap();
            inside.stand_in.sh(&reply.replace("RESULT", "TEXT")).ok();
            let prompt = lead.stand_in.finish().fails(2, "| TEXT").err;
            assert_eq!(lead.told("UserPromptSubmit", json!({"prompt": prompt})), "");
        }
    }
}

/// As in a dev container, the repository has another path there, and the agent another home.
#[test]
fn a_container_may_mount_the_repository_anywhere() {
    for (has_config, is_daemon_inside) in
        [(false, false), (false, true), (true, false), (true, true)]
    {
        let world = World::new();
        let api = match has_config {
            true => world.repository("src/api", true),
            false => world.checkout("src/api"),
        };
        let web = world.project("src/web");
        let everywhere =
            format!("[ $1 != hook ] || set -- \"$@\" --everywhere; exec {TALA} \"$@\"");
        web.home().script("path/tala", &everywhere);
        let (mounted, home) = (
            world.folder("x/y/z/workspaces/api"),
            world.folder("x/y/z/me"),
        );
        let (real, path, home) = (
            api.path.display(),
            mounted.path.display(),
            home.path.display(),
        );
        let set_up = format!(
            "mount --bind {real} {path}; mount -t tmpfs none {real}/..; cd {path}; export HOME={home}; "
        );
        let Some(mut inside) = contained_by(&mounted, &set_up) else {
            return;
        };
        match is_daemon_inside {
            true => inside.stand_in.sh("tala start").ok(),
            false => api.tala("start").ok(),
        };
        let (mut lead, mut beside) = (
            started_claude(&web, "claude"),
            started_claude(&api, "claude"),
        );
        assert_eq!(
            each(&web.json("ps boxed@api"), "project"),
            json!([api.path])
        );
        ask(&mut lead, &mut inside, "boxed@api");
        ask(&mut beside, &mut inside, "boxed@.");
        ask(&mut inside, &mut beside, "claude@api");
        go_idle(&world, &mut lead, "Stop");
        let waiter = inside.command("Stop --wake", json!({}));
        inside.hook("Stop");
        inside.stand_in.start(&waiter);
        web.tala("send --to boxed@api --ask last").ok();
        inside.stand_in.finish().fails(2, "| last");
        drop(inside);
        web.tala("wait --replies").fails(3, "has exited");
    }
}

#[test]
fn a_send_from_a_passing_network_namespace_locks_nobody_out() {
    let world = World::new();
    let api = world.project("api");
    let unshare = "unshare --map-current-user --net";
    if api.sh(&format!("{unshare} true")).code != 0 {
        return eprintln!("skipped: no network namespace can be made here");
    }
    api.sh(&format!("{unshare} tala send --as ann hello")).ok();
    assert_eq!(each(&api.json("wait"), "content"), json!(["hello"]));
    assert_eq!(api.tala("stop").clean(), "api: daemon stopped\n");
}

#[test]
fn a_wait_that_cannot_read_the_process_table_takes_its_agent_for_alive() {
    for hidden in ["/proc", "/proc/sys"] {
        let world = World::new();
        let api = world.project("api");
        if !HAS_PROC || api.sh(&format!("{UNSHARE} true")).code != 0 {
            return eprintln!("skipped: no container can be made here");
        }
        let mut claude = api.working_claude();
        api.tala("send --to claude@. hello").ok();
        let wait = format!("mount -t tmpfs none {hidden}; exec tala wait --timeout 0");
        let variable = format!("CLAUDE_CODE_SESSION_ID={}", claude.session);
        let sandboxed = format!("{variable} unshare --map-root-user --mount sh -ec '{wait}'");
        assert!(claude.stand_in.sh(&sandboxed).ok().out.contains("| hello"));
    }
}
