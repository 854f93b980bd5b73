//! A message outlives its checkout, and gets to the agent that it is for and to no other.

use serde_json::json;

use crate::addresses::unread;
use crate::fixture::hooks::Hooked;
use crate::fixture::*;
use crate::hooks::{address, started_claude};

/// The command that `text`, from a hook, gives for an answer, with `answer` filled in.
pub fn reply_command(text: &str, answer: &str) -> String {
    let (_, command) = text.split_once("If it needs an answer: ").unwrap();
    command.lines().next().unwrap().replace("TEXT", answer)
}

/// A new claude in `project` that goes on with the conversation `session`.
pub fn resumed_claude(project: &Folder, session: &str) -> Hooked {
    let mut claude = project.hooked("claude");
    claude.session = session.into();
    claude.hook_with("SessionStart", json!({"source": "resume"}));
    claude
}

#[test]
fn an_answer_outlives_the_worktree_that_gave_it() {
    let world = World::new();
    let api = world.repository("api", true);
    let fix = world.worktree(&api, "../fix", "b");
    let mut lead = started_claude(&api, "claude");
    lead.stand_in.sh("tala send --to api:fix first").ok();
    api.tala("send --to api:fix --as ann second").ok();
    fix.tala("send --as worker --reply-to 1 for-lead").ok();
    fix.tala("send --as worker --reply-to 2 for-ann").ok();
    fix.upset(|| api.git("worktree remove ../fix"));

    assert_eq!(world.row_of(&lead.stand_in)["unread"], 1);
    let text = lead.hook("UserPromptSubmit");
    assert!(text.contains("from worker@api:fix,"), "{text}");
    assert!(text.contains("| for-lead"), "{text}");
    assert_eq!(unread(&api, "--as ann"), json!(["for-ann"]));
    assert_eq!(unread(&api, "--as ann"), json!([]));
}

#[test]
#[cfg(target_os = "linux")]
#[cfg_attr(target_env = "musl", ignore = "a static program preloads nothing")]
fn a_message_is_stored_if_its_worktree_is_removed_as_the_daemon_starts() {
    let world = World::new();
    let api = world.repository("api", true);
    world.worktree(&api, "../fix", "b");
    api.write("stall", "");
    let mut send = api.command("send --to api:fix hello");
    send.env("LD_PRELOAD", process::faults());
    let sending = send.env("STALL", api.path.join("stall")).begin();
    until("the daemon has begun to write", || {
        api.path.join("stall.entered").exists()
    });
    api.git("worktree remove --force ../fix");
    api.remove("stall");
    sending.finish().ok();
    assert_eq!(
        each(&api.json("history --all"), "content"),
        json!(["hello"])
    );
}

#[test]
fn an_answer_goes_to_the_conversation_that_asked_and_to_no_successor() {
    for asked in ["dba@.", "dba@web"] {
        let world = World::new();
        let api = world.repository("api", true);
        let web = world.project("web");
        let mut asker = started_claude(&api, "claude");
        asker.stand_in.sh(&format!("tala send --to {asked} drop?"));
        let session = asker.session.clone();
        drop(asker);
        let holder = if asked == "dba@." { &api } else { &web };
        holder.tala("send --as dba --reply-to 1 yes").ok();

        let mut stranger = started_claude(&api, "claude");
        assert_eq!(address(&world, &stranger), "claude@api");
        assert_eq!(stranger.hook("UserPromptSubmit"), "");
        let waited = stranger.stand_in.sh("tala wait --timeout 0");
        waited.fails(3, "no message");

        let mut resumed = resumed_claude(&api, &session);
        assert_eq!(address(&world, &resumed), "claude-2@api");
        assert!(resumed.hook("UserPromptSubmit").contains("| yes"));
        assert_eq!(resumed.hook("PostToolUse"), "");
    }
}

#[test]
fn a_cleared_conversation_is_a_successor_and_a_compacted_one_is_not() {
    let world = World::new();
    let api = world.repository("api", true);
    let mut claude = started_claude(&api, "claude");
    claude.stand_in.sh("tala send --to dba@. drop?").ok();
    let mut restart = |session: &str, source: &str| {
        claude.session = session.into();
        claude.hook_with("SessionStart", json!({"source": source}));
        api.tala(&format!("send --as dba --reply-to 1 at-{source}"))
            .ok();
        claude.hook("UserPromptSubmit")
    };
    assert!(restart("second", "compact").contains("| at-compact"));
    let told = restart("third", "clear");
    assert!(
        told.contains("before the clear") && !told.contains("at-clear"),
        "{told}"
    );
    let text = restart("second", "resume");
    assert!(
        text.contains("| at-clear") && text.contains("| at-resume"),
        "{text}"
    );
    drop(claude);
    api.tala("send --as dba --reply-to 1 late")
        .warns("its conversation has ended");
}

#[test]
fn an_agent_that_enters_a_worktree_gets_the_answers_that_it_is_owed() {
    for wrapper in ["", "tala run claude --"] {
        let world = World::new();
        let api = world.repository("api", true);
        let fix = world.worktree(&api, "../fix", "b");
        let web = world.project("web");
        let script = format!("exec {wrapper} {}", api.stand_in_words("claude"));
        let mut claude = api.hooked_by("claude", api.stand_in_by(&script));
        claude.hook("SessionStart");
        claude
            .stand_in
            .sh("tala send --to dba@. --to web question")
            .ok();
        claude.enter(&fix);
        assert!(
            claude
                .hook("PostToolUse")
                .contains("You are claude@api:fix,")
        );

        claude.hook("Stop");
        claude
            .stand_in
            .start(&claude.command("Stop --wake", json!({})));
        until("it has a waiter", || {
            world.row_of(&claude.stand_in)["reach"] == "now"
        });
        web.tala("send --reply-to 1 from-web").clean();
        claude.stand_in.finish().fails(2, "| from-web");
        api.tala("send --as dba --reply-to 1 from-dba").clean();
        assert!(claude.hook("PostToolUse").contains("| from-dba"));
    }
}

#[test]
fn under_tala_run_the_name_is_the_agent() {
    let world = World::new();
    let api = world.repository("api", true);
    let start = || {
        let script = format!("exec tala run lead -- {}", api.stand_in_words("claude"));
        let mut lead = api.hooked_by("claude", api.stand_in_by(&script));
        lead.hook("SessionStart");
        lead
    };
    start().stand_in.sh("tala send --to dba@. question").ok();
    api.tala("send --as dba --reply-to 1 answer").ok();
    assert!(start().hook("UserPromptSubmit").contains("| answer"));
}

#[test]
fn a_window_with_no_prompt_yet_misses_nothing_that_a_closed_one_has_read() {
    let world = World::new();
    let api = world.repository("api", true);
    let [mut first, mut second] = [(); 2].map(|()| api.hooked("codex"));
    api.tala("send --as ann freeze").ok();
    assert!(first.hook("UserPromptSubmit").contains("| freeze"));
    drop(first);
    assert!(second.hook("UserPromptSubmit").contains("| freeze"));
}

#[test]
fn an_unconnected_agent_keeps_the_number_that_it_has_asked_under() {
    let world = World::new();
    let api = world.repository("api", true);
    let [first, mut second] = [(); 2].map(|()| api.stand_in("claude --agent dba"));
    assert_eq!(
        second.sh("tala send --json question").json()["sender"],
        "dba-2"
    );
    drop(first);
    api.tala("send --reply-to 1 answer").ok();
    assert!(
        second
            .sh("tala wait --timeout 0")
            .clean()
            .contains("\nanswer\n")
    );
}

#[test]
fn the_printed_reply_answers_its_question_after_a_move_to_a_worktree() {
    let world = World::new();
    let api = world.repository("api", true);
    let fix = world.worktree(&api, ".claude/worktrees/fix", "b");
    let [web, ops] = ["web", "ops"].map(|name| world.project(name));
    let mut claude = started_claude(&api, "claude");
    web.tala("send --to claude@api rename?").ok();
    ops.tala("send --to api:fix deploy?").ok();
    let command = reply_command(&claude.hook("PostToolUse"), "yes");

    claude.enter(&fix);
    claude.hook("PostToolUse");
    claude.stand_in.sh(&command).ok();
    assert_eq!(unread(&ops, ""), json!([]));
    assert_eq!(unread(&web, ""), json!(["yes"]));
}

#[test]
fn the_printed_reply_answers_its_question_after_git_clean() {
    let world = World::new();
    let api = world.repository("api", true);
    let [web, ops] = ["web", "ops"].map(|name| world.project(name));
    let mut claude = started_claude(&api, "claude");
    web.tala("send --to claude@api rename?").ok();
    let command = reply_command(&claude.hook("PostToolUse"), "yes");

    api.git("clean -qfdx");
    ops.tala("send --to api deploy?").ok();
    claude.stand_in.sh(&command).ok();
    assert_eq!(unread(&ops, ""), json!([]));
    assert_eq!(unread(&web, ""), json!(["yes"]));
}

#[test]
fn git_clean_gives_nobody_the_name_or_the_answer_of_another() {
    let world = World::new();
    let api = world.repository("api", true);
    let web = world.project("web");
    let [_first, mut second, mut third] = [(); 3].map(|()| started_claude(&api, "claude"));
    second.stand_in.sh("tala send --to web of-second").ok();
    third.stand_in.sh("tala send --to web of-third").ok();
    drop(second);
    web.tala("send --reply-to 1 for-second").ok();
    web.tala("send --reply-to 2 for-third").ok();

    api.upset(|| api.git("clean -qfdx"));
    let text = third.hook("PostToolUse");
    assert_eq!(address(&world, &third), "claude-3@api");
    assert!(text.contains("for-third") && !text.contains("for-second"));
}

#[test]
fn a_copy_takes_no_answer_of_an_original_that_is_then_renamed() {
    for is_repository in [true, false] {
        let world = World::new();
        let web = world.project("web");
        let app = match is_repository {
            true => world.repository("app", true),
            false => world.project("app"),
        };
        app.tala("send --to web question").ok();
        web.tala("send --reply-to 1 answer").ok();
        web.sh("cp -r ../app ../app-try && mv ../app ../app-main")
            .ok();
        assert_eq!(unread(&world.folder("app-try"), ""), json!([]));
        assert_eq!(unread(&world.folder("app-main"), ""), json!(["answer"]));
    }
}

#[test]
fn hooks_hand_over_what_was_unread_before_a_move_to_another_disk() {
    for is_repository in [true, false] {
        let world = World::new();
        let web = world.project("web");
        let app = match is_repository {
            true => world.repository("app", true),
            false => world.project("app"),
        };
        web.tala("send --to claude@app hello").ok();
        app.tala("stop").ok();
        // This is what mv does between two disks.
        web.sh("cp -a ../app ../moved && rm -r ../app").ok();
        let mut claude = started_claude(&world.folder("moved"), "claude");
        assert!(claude.hook("UserPromptSubmit").contains("| hello"));
    }
}

#[test]
fn a_name_stays_with_the_main_checkout_on_a_branch_without_the_config() {
    for folder in ["api", "backend"] {
        let world = World::new();
        let api = world.repository(folder, false);
        let web = world.project("web");
        api.configure(json!({"name": "api"}));
        api.git("branch before-tala");
        api.git("add .tala");
        api.git("commit -q -m config");
        let fix = world.worktree(&api, "../fix", "b");
        let mut in_main = started_claude(&api, "claude");
        let mut in_worktree = started_claude(&fix, "claude");

        api.git("switch -q before-tala");
        web.tala("send --to claude@api hello").ok();
        assert_eq!(in_worktree.hook("PostToolUse"), "");
        assert!(in_main.hook("PostToolUse").contains("| hello"));
    }
}

#[test]
fn a_message_for_everyone_reaches_a_codex_that_had_no_prompt_yet() {
    let world = World::new();
    let api = world.repository("api", true);
    let mut codex = api.hooked("codex");
    let mut claude = started_claude(&api, "claude");
    api.tala("send --as ann freeze").ok();
    assert!(claude.hook("PostToolUse").contains("| freeze"));
    assert_eq!(world.row_of(&codex.stand_in)["unread"], 1);
    assert!(codex.hook("UserPromptSubmit").contains("| freeze"));
}

#[test]
fn tala_run_and_the_agent_flag_give_no_name_twice() {
    let world = World::new();
    let api = world.repository("api", true);
    let run = || {
        let words = api.stand_in_words("script");
        api.stand_in_by(&format!("exec tala run dba -- {words}"))
    };
    let first = run();
    let connected = started_claude(&api, "claude --agent dba");
    let unconnected = api.stand_in("claude --agent dba");
    let last = run();
    let agents = [&first, &connected.stand_in, &unconnected, &last];
    assert_eq!(
        agents.map(|agent| world.row_of(agent)["address"].clone()),
        ["dba@api", "dba-2@api", "dba-3@api", "dba-4@api"]
    );
}

/// The stand-in of a claude that runs in a pid namespace of its own, if one can be made.
pub fn contained_claude(project: &Folder) -> Option<Hooked> {
    let unshare = "unshare --map-current-user --pid --mount-proc --kill-child";
    if project.sh(&format!("{unshare} true")).code != 0 {
        eprintln!("skipped: no pid namespace can be made here");
        return None;
    }
    let words = project.stand_in_words("claude");
    let stand_in = project.stand_in_by(&format!("exec {unshare} sh -c '{words}; :'"));
    Some(project.hooked_by("claude", stand_in))
}

#[test]
#[cfg_attr(feature = "portable", ignore = "only Linux has pid namespaces")]
fn an_agent_in_a_container_holds_its_name_until_it_ends() {
    let world = World::new();
    let api = world.repository("api", true);
    let Some(mut first) = contained_claude(&api) else {
        return;
    };
    assert!(first.hook("SessionStart").contains("You are claude@api,"));
    let mut second = contained_claude(&api).unwrap();
    assert!(second.hook("SessionStart").contains("You are claude-2@"));

    first.stand_in.process.finish();
    let mut outside = api.hooked("claude");
    assert!(outside.hook("SessionStart").contains("You are claude@api,"));
}

#[test]
fn a_message_for_everyone_reaches_one_that_takes_the_name_of_its_first_reader() {
    for line in ["codex", "claude --agent dba"] {
        let world = World::new();
        let api = world.repository("api", true);
        let fix = world.worktree(&api, "../fix", "b");
        let [mut first, mut second] = [(); 2].map(|()| api.hooked(line));
        api.tala("send --as ann freeze").ok();
        assert!(first.hook("UserPromptSubmit").contains("| freeze"));
        first.stand_in.sh("tala send leaving").ok();
        first.enter(&fix);
        first.hook("PostToolUse");

        let text = second.hook("UserPromptSubmit");
        assert!(
            text.contains("| freeze") && text.contains("| leaving"),
            "{text}"
        );
        second.hook("Stop");
        second.session = "cleared".into();
        second.hook_with("SessionStart", json!({"source": "clear"}));
        assert_eq!(second.hook("UserPromptSubmit"), "");
    }
}

#[test]
fn an_agent_moves_only_with_what_came_for_it_before() {
    let world = World::new();
    let api = world.repository("api", true);
    let fix = world.worktree(&api, "../fix", "b");
    let mut claude = started_claude(&api, "claude");
    api.tala("send --as ann --to claude@. question").ok();
    claude.enter(&fix);
    assert!(claude.hook("PostToolUse").contains("| question"));
    assert!(claude.hook("PostToolUse").contains("claude@api:fix,"));
}

#[test]
fn a_resumed_conversation_gets_no_question_that_its_successor_has_asked() {
    let world = World::new();
    let [api, web] = ["api", "web"].map(|name| world.repository(name, true));
    let mut asker = started_claude(&web, "claude");
    asker.stand_in.sh("tala send --to api first?").ok();
    let session = asker.session.clone();
    drop(asker);
    let mut successor = started_claude(&web, "claude");
    successor.stand_in.sh("tala send --to api second?").ok();
    api.tala("send --reply-to 1 yes").ok();
    let text = resumed_claude(&web, &session).hook("UserPromptSubmit");
    assert!(text.contains("| yes") && !text.contains("second"), "{text}");
}

#[test]
fn a_conversation_that_is_resumed_under_tala_run_gets_its_answer_and_no_more() {
    let world = World::new();
    let api = world.repository("api", true);
    let mut asker = started_claude(&api, "claude");
    asker.stand_in.sh("tala send --to dba@. drop?").ok();
    let session = asker.session.clone();
    drop(asker);
    api.tala("send --as dba --reply-to 1 yes").ok();
    api.tala("send --as dba --to claude@. for-the-name").ok();

    let script = format!("exec tala run lead -- {}", api.stand_in_words("claude"));
    let mut lead = api.hooked_by("claude", api.stand_in_by(&script));
    lead.session = session;
    lead.hook_with("SessionStart", json!({"source": "resume"}));
    let text = lead.hook("UserPromptSubmit");
    assert_eq!(text.matches("| yes").count(), 1, "{text}");
    assert!(!text.contains("for-the-name"), "{text}");
}

#[test]
fn a_conversation_that_comes_back_from_another_repository_gets_its_answer() {
    let world = World::new();
    let [api, web, ops] = ["api", "web", "ops"].map(|name| world.repository(name, true));
    let mut claude = started_claude(&api, "claude");
    claude.stand_in.sh("tala send --to ../ops deploy?").ok();
    claude.enter(&web);
    claude.hook("PostToolUse");
    let _successor = started_claude(&api, "claude");
    ops.tala("send --reply-to 1 yes").ok();
    claude.enter(&api);
    assert!(claude.hook("PostToolUse").contains("| yes"));
}

#[test]
fn an_unconnected_agent_takes_no_name_twice_into_another_worktree() {
    let world = World::new();
    let api = world.repository("api", true);
    let [one, two] = ["one", "two"].map(|name| world.worktree(&api, &format!("../{name}"), name));
    let run = |folder: &Folder| {
        let script = format!("exec tala run dba -- {}", folder.stand_in_words("claude"));
        folder.hooked_by("claude", folder.stand_in_by(&script))
    };
    let (mut mover, resident) = (run(&api), run(&one));
    mover.enter(&one);
    let sent = mover.stand_in.sh("tala send --json hi").json();
    assert_eq!(sent["from"], "dba@api");
    assert_eq!(address(&world, &mover), "dba@api");
    assert_eq!(address(&world, &resident), "dba@api:one");

    mover.enter(&two);
    assert_eq!(address(&world, &run(&two)), "dba-2@api:two");
    assert_eq!(address(&world, &mover), "dba@api:two");
}

#[test]
fn a_resumed_conversation_is_told_that_the_asker_has_stopped_waiting() {
    for is_told in [false, true] {
        let world = World::new();
        let (api, web) = (world.project("api"), world.project("web"));
        let (mut lead, worker) = (web.working_claude(), api.working_claude());
        lead.stand_in
            .sh("tala send --ask --to claude@api task")
            .ok();
        let session = worker.session.clone();
        drop(worker);
        if is_told {
            assert!(lead.hook("PostToolUse").contains("has ended"));
        }
        let text = resumed_claude(&api, &session).hook("UserPromptSubmit");
        assert!(text.contains("| task"), "{text}");
        assert_eq!(text.contains("was told not to wait"), is_told, "{text}");
    }
}
