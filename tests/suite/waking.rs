//! An idle agent is woken for a message, and left alone when that happens too often.

use serde_json::json;

use crate::fixture::hooks::Hooked;
use crate::fixture::tools::now_millis;
use crate::fixture::*;
use crate::hooks::started_claude;

pub fn wait_for_reach(world: &World, agent: &Hooked, reach: &str) {
    until(reach, || world.row_of(&agent.stand_in)["reach"] == reach);
}

/// Ends the agent's turn, and starts its waiter as the tool would.
pub fn go_idle(world: &World, agent: &mut Hooked, event: &str) {
    agent.hook_with(event, json!({"stop_hook_active": true}));
    let waiter = agent.command(&format!("{event} --wake"), json!({}));
    agent.stand_in.start(&waiter);
    wait_for_reach(world, agent, "now");
}

/// A codex whose `queue` adds its words to the file `queued`, and fails once there is `broken`.
pub fn codex_with_a_queue(api: &Folder) -> Hooked {
    api.home()
        .script("queue/codex", "echo \"$*\" >>queued; test ! -e broken");
    // An agent can write this one, so it must never be run.
    api.script(".venv/bin/codex", "echo planted >>queued");
    let path = "PATH=$PWD/.venv/bin:$HOME/queue:$PATH";
    let script = format!("{path} exec {}", api.stand_in_words("codex"));
    api.hooked_by("codex", api.stand_in_by(&script))
}

/// Whether any waiter of `project`'s agents runs.
pub fn has_waiter(project: &Folder) -> bool {
    let waiters = project.sh("ls .tala/state/agents/*.waiter").out;
    waiters.lines().any(|path| project.is_locked(path))
}

#[test]
fn claude_is_woken_again_and_again_whatever_the_daemon_does() {
    let world = World::new();
    let api = world.project("api");
    let web = world.project("web");
    let mut claude = started_claude(&api, "claude");
    for round in 0..3 {
        go_idle(&world, &mut claude, "Stop");
        assert!(!api.is_running());
        web.tala(&format!("send --to claude@api round-{round}"))
            .clean();
        let wake = claude.stand_in.finish();
        let prompt = wake.fails(2, &format!("| round-{round}\n")).err;
        assert_eq!(world.row_of(&claude.stand_in)["unread"], 1);
        assert_eq!(
            claude.hook_with("UserPromptSubmit", json!({"prompt": prompt})),
            json!({"systemMessage": format!("tala: message {} from web: round-{round}", api.reference(round + 1))})
        );
        let row = world.row_of(&claude.stand_in);
        assert_eq!(
            [&row["state"], &row["unread"]],
            [&json!("working"), &json!(0)]
        );
        api.kill();
    }
}

/// If its tool is killed as it starts, a waiter may find the conversation resumed by another.
#[test]
fn a_waiter_whose_tool_is_gone_does_not_take_the_place_of_the_next() {
    let world = World::new();
    let api = world.project("api");
    let mut claude = started_claude(&api, "claude");
    let (_, unread_pipe) = std::io::pipe().unwrap();
    let mut orphan = api.program("sh");
    orphan.args(["-c", &claude.command("Stop --wake", json!({}))]);
    let mut orphan = orphan.stderr(unread_pipe).spawn().unwrap();
    until("the orphan has ended", || {
        orphan.try_wait().unwrap().is_some()
    });
    go_idle(&world, &mut claude, "Stop");
    api.tala("send --to claude@. hello").ok();
    claude.stand_in.finish().fails(2, "| hello\n");
}

#[test]
fn an_answer_in_another_project_wakes_the_one_that_asked() {
    let world = World::new();
    let api = world.project("api");
    let web = world.project("web");
    let mut claude = started_claude(&api, "claude");
    claude.stand_in.sh("tala send --to web question").ok();
    go_idle(&world, &mut claude, "Stop");
    web.tala("send --reply-to 1 answer").ok();
    claude.stand_in.finish().fails(2, "| answer\n");
}

#[test]
fn a_turn_that_was_escaped_counts_as_over() {
    let world = World::new();
    let api = world.project("api");
    let mut claude = started_claude(&api, "claude");
    claude.hook("UserPromptSubmit");
    claude
        .stand_in
        .start(&claude.command("Stop --wake", json!({})));
    api.tala("send --to claude@. hello").ok();
    claude.stand_in.write_claude_state("idle", now_millis() + 1);
    claude.stand_in.finish().fails(2, "| hello\n");
}

#[test]
fn a_waiter_outlasts_git_clean() {
    let world = World::new();
    let api = world.repository("api", true);
    let mut claude = started_claude(&api, "claude");
    go_idle(&world, &mut claude, "Stop");
    api.git("clean -qfdx");
    wait_for_reach(&world, &claude, "now");
    api.tala("send --to claude@. hello").clean();
    claude.stand_in.finish().fails(2, "| hello\n");
}

#[test]
fn a_waiter_follows_its_checkout_when_that_is_moved() {
    let world = World::new();
    let api = world.project("api");
    let mut claude = started_claude(&api, "claude");
    go_idle(&world, &mut claude, "Stop");
    api.sh("mv ../api ../moved").ok();
    world.folder("moved").tala("send --to claude@. hello").ok();
    claude.stand_in.finish().fails(2, "| hello\n");
}

#[test]
fn a_suspended_agent_gets_its_message_when_it_goes_on() {
    let world = World::new();
    let api = world.project("api");
    let mut claude = started_claude(&api, "claude");
    go_idle(&world, &mut claude, "Stop");
    signal(claude.stand_in.pid(), "STOP");
    wait_for_reach(&world, &claude, "turn");
    api.tala("send --to claude@. hello").warns("suspended");
    assert_eq!(world.row_of(&claude.stand_in)["unread"], 1);
    signal(claude.stand_in.pid(), "CONT");
    claude.stand_in.finish().fails(2, "| hello\n");
}

#[test]
fn a_waiter_whose_tool_has_ended_is_no_agent() {
    let world = World::new();
    let api = world.project("api");
    let claude = started_claude(&api, "claude");
    let late = ["SessionStart --wake", "Stop --wake", "Stop"]
        .map(|words| claude.command(words, json!({})));
    drop(claude);
    api.tala("send --to claude@. hello").warns("not running");
    for command in late {
        assert_eq!(api.sh(&command).clean(), "");
    }
    assert_eq!(
        crate::addresses::unread(&api, "--as claude"),
        json!(["hello"])
    );
}

#[test]
fn nothing_waits_where_nobody_can_be_woken() {
    let world = World::new();
    let api = world.project("api");
    let mut printing = started_claude(&api, "claude --agent dba -p hello");
    let waiter = printing.command("Stop --wake", json!({}));
    assert_eq!(printing.stand_in.sh(&waiter).clean(), "");

    let mut claude = started_claude(&api, "claude");
    let waiter = claude.command("Stop --wake", json!({}));
    let unattended = format!("export CLAUDE_CODE_SESSION_ATTENDED=0; {waiter}");
    assert_eq!(claude.stand_in.sh(&unattended).clean(), "");
}

#[test]
fn an_agent_has_one_waiter_which_ends_with_it() {
    let world = World::new();
    let api = world.project("api");
    let mut claude = started_claude(&api, "claude");
    let waiter = claude.command("Stop --wake", json!({}));
    api.write("waiter", &waiter);
    claude.stand_in.sh("sh waiter &").ok();
    wait_for_reach(&world, &claude, "now");
    assert_eq!(claude.stand_in.sh(&waiter).clean(), "");
    signal(claude.stand_in.pid(), "KILL");
    until("the waiter has ended", || !has_waiter(&api));
}

#[test]
fn opencode_is_prompted_with_a_fixed_notice_alone() {
    let world = World::new();
    let api = world.project("api");
    let mut opencode = api.hooked("opencode");
    opencode.hook("chat.message");
    go_idle(&world, &mut opencode, "session.idle");
    api.tala("send --to opencode@. secret").clean();
    let notice = opencode
        .stand_in
        .finish()
        .fails(2, "[tala] Another agent")
        .err;
    assert!(!notice.contains("secret"));
    assert_eq!(world.row_of(&opencode.stand_in)["unread"], 1);
    let context = opencode.hook_with("chat.message", json!({"prompt": notice}));
    assert!(
        context["additionalContext"]
            .as_str()
            .unwrap()
            .contains("| secret")
    );
}

#[test]
fn codex_is_woken_through_its_queue_until_that_fails() {
    let world = World::new();
    let api = world.project("api");
    let mut codex = codex_with_a_queue(&api);
    codex.hook("UserPromptSubmit");
    codex.hook("Stop");
    wait_for_reach(&world, &codex, "now");
    api.tala("send --to codex@. secret").clean();
    until("a notice is queued", || api.sh("test -s queued").code == 0);
    let queued = api.read("queued");
    let start = format!(
        "queue --thread {} --message [tala] Another agent",
        codex.session
    );
    assert!(
        queued.starts_with(&start) && !queued.contains("secret"),
        "{queued}"
    );
    assert!(codex.hook("UserPromptSubmit").contains("| secret"));

    api.write("broken", "");
    codex.hook("Stop");
    api.tala("send --to codex@. again").ok();
    wait_for_reach(&world, &codex, "turn");
    assert_eq!(world.row_of(&codex.stand_in)["unread"], 1);
    api.tala("send --to codex@. again").warns("cannot be woken");
}

#[test]
fn the_sender_hears_that_a_tool_cannot_be_woken() {
    let world = World::new();
    let api = world.project("api");
    let mut gemini = api.hooked("gemini");
    gemini.hook("BeforeAgent");
    api.tala("send --to gemini@. hello").clean();
    gemini.hook_with("AfterAgent", json!({"stop_hook_active": true}));
    assert_eq!(world.row_of(&gemini.stand_in)["reach"], "turn");
    api.tala("send --to gemini@. hello")
        .warns("at its next turn");
}

#[test]
fn the_brake_holds_until_the_next_prompt() {
    let world = World::new();
    let api = world.project("api");
    api.configure(json!({"wake_limit": 2}));
    let mut claude = started_claude(&api, "claude");
    go_idle(&world, &mut claude, "Stop");
    api.tala("send --to claude@. first").clean();
    claude.stand_in.finish().fails(2, "| first");
    api.tala("send --to claude@. second").clean();
    assert!(claude.hook("Stop").contains("| second"));

    api.tala("send --to claude@. third").warns("wake_limit");
    assert_eq!(claude.hook("PostToolUse"), "");
    assert_eq!(claude.hook("Stop"), "");
    api.write("waiter", claude.command("Stop --wake", json!({})));
    claude.stand_in.sh("sh waiter &").ok();
    until("it has a waiter", || has_waiter(&api));
    let row = world.row_of(&claude.stand_in);
    assert_eq!([&row["reach"], &row["unread"]], [&json!("turn"), &json!(1)]);

    let prompt = claude.command(
        "UserPromptSubmit",
        json!({"prompt": "what is [tala]? HALF"}),
    );
    let cut_short = prompt.replace("HALF", r"\ud83d");
    assert!(claude.stand_in.sh(&cut_short).clean().contains("| third"));
    assert_eq!(world.row_of(&claude.stand_in)["reach"], "now");
    drop(claude);
    until("the waiter has ended", || !has_waiter(&api));
}

#[test]
fn a_limit_of_zero_is_no_brake() {
    let world = World::new();
    let api = world.project("api");
    api.configure(json!({"wake_limit": 0}));
    let mut claude = started_claude(&api, "claude");
    claude.hook("UserPromptSubmit");
    for _ in 0..22 {
        api.tala("send --to claude@. hello").clean();
        assert!(claude.hook("Stop").contains("| hello"));
    }
}

#[cfg(target_os = "linux")]
#[test]
#[cfg_attr(target_env = "musl", ignore = "a static program preloads nothing")]
fn a_look_while_a_message_is_being_synced_does_not_hide_it_from_the_next() {
    let world = World::new();
    let web = world.project("web");
    let mut start = web.command("send --as other --to nobody@. first");
    start.env("LD_PRELOAD", process::faults());
    start.env("STALL", web.path.join("stall")).run().ok();
    let mut claude = web.working_claude();
    web.write("stall", "");
    let sending = web.command("send --as other --to claude@. slow").begin();
    until("the sync has begun", || {
        web.path.join("stall.entered").exists()
    });
    assert_eq!(claude.hook("PostToolUse"), "");
    web.remove("stall");
    sending.finish().ok();
    assert!(claude.hook("PostToolUse").contains("| slow"));
}

#[test]
fn a_codex_that_is_not_on_the_path_is_woken_by_its_own_program() {
    let world = World::new();
    let api = world.project("api");
    let mut codex = api.hooked("codex");
    codex.hook("UserPromptSubmit");
    // The stand-in's script has been read, so its file can become the queue.
    api.home().remove("bin/codex");
    api.home().write("bin/codex", "echo \"$*\" >queued");
    let stop = codex.command("Stop", json!({}));
    let stop = stop.replace("exec tala", &format!("PATH=/nowhere exec {TALA}"));
    codex.stand_in.sh(&stop).clean();
    wait_for_reach(&world, &codex, "now");
    api.tala("send --to codex@. hello").clean();
    until("a notice is queued", || api.sh("test -s queued").code == 0);
    assert!(api.read("queued").starts_with("queue --thread session-"));
}

#[cfg(target_os = "linux")]
#[test]
#[cfg_attr(target_env = "musl", ignore = "a static program preloads nothing")]
fn neither_a_silent_hook_nor_a_waiter_lists_every_process() {
    let world = World::new();
    let (api, web) = (world.project("api"), world.project("web"));
    let listed = api.path.join("listed");
    let faults = process::faults().display();
    let watch = format!("export LD_PRELOAD={faults} LISTED={};", listed.display());
    let mut claude = api.hooked("claude");
    let watched = |claude: &Hooked, event, more| watch.clone() + &claude.command(event, more);
    let start = watched(&claude, "SessionStart", json!({}));
    claude.stand_in.sh(&start).ok();
    assert!(
        listed.exists(),
        "a new agent needs a name that no other has"
    );
    api.remove("listed");

    for event in ["UserPromptSubmit", "PostToolUse"] {
        for directory in [&api, &web] {
            let hook = watched(&claude, event, json!({"cwd": directory.path}));
            assert_eq!(claude.stand_in.sh(&hook).clean(), "");
        }
    }
    let subagent = watched(&claude, "PostToolUse", json!({})).replace(&claude.session, "other");
    assert_eq!(claude.stand_in.sh(&subagent).clean(), "");

    // The turn is escaped, so the waiter has to ask the tool's own file.
    let waiter = watched(&claude, "Stop --wake", json!({}));
    claude.stand_in.start(&waiter);
    api.tala("send --to claude@. hello").ok();
    claude.stand_in.write_claude_state("idle", now_millis() + 1);
    claude.stand_in.finish().fails(2, "| hello\n");
    assert!(!listed.exists());
}

#[test]
fn a_hook_that_is_misused_or_flooded_wakes_nobody() {
    let world = World::new();
    let api = world.project("api");
    for (line, cause) in [
        ("claude Stop --wake --gone </dev/null", "--gone"),
        ("--wake claude </dev/null", "EVENT"),
        ("claude Stop --wake </dev/zero", "the limit of 64 MiB"),
    ] {
        api.sh(&format!("tala hook {line}")).warns(cause);
    }
}
