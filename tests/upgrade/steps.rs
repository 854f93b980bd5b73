//! Each numbered upgrade step of the changelog, taken as it is written, on what the last release has
//! left.

use serde_json::json;

use crate::fixture::hooks::Hooked;
use crate::fixture::*;
use crate::workspace::Build::Released;

const CHANGELOG: &str = include_str!("../../CHANGELOG.md");

/// The text of the step with this `number`, if there is one.
fn step(number: usize) -> Option<&'static str> {
    let (_, steps) = CHANGELOG.split_once("### Upgrading\n")?;
    let (steps, _) = steps.split_once("\n\nStored messages")?;
    let (_, rest) = steps.split_once(&format!("\n{number}. "))?;
    rest.split(&format!("\n{}. ", number + 1)).next()
}

/// `words`, which the step with this `number` must have as literal text.
#[track_caller]
fn written(number: usize, words: &'static str) -> &'static str {
    let text = Vec::from_iter(step(number).unwrap().split_whitespace()).join(" ");
    assert!(
        text.contains(&format!("`{words}`")),
        "step {number}: {text}"
    );
    words
}

/// A home in which the release has connected claude and codex with these `flags`.
fn connected_home(world: &World, flags: &str) -> Folder {
    let home = world.folder(&world.home);
    Released
        .run(&home, &format!("connect claude codex{flags}"))
        .ok();
    home
}

/// Runs `script` in the shell of the coding tool `agent`.
fn in_shell(agent: &mut Hooked, script: &str) -> Run {
    agent
        .stand_in
        .sh(&format!("export CLAUDE_CODE_CHILD_SESSION=1; {script}"))
}

#[test]
fn there_is_a_test_for_each_step() {
    let steps = (1..).map_while(step).count();
    let tests = include_str!("steps.rs").matches("\nfn step_").count();
    assert_eq!(tests, steps);
}

#[test]
fn step_1_connecting_again_replaces_the_old_grants() {
    let block = step(1).unwrap().split("```").nth(1).unwrap();
    let with_grant = block.trim_start_matches("sh");
    let without = written(1, "tala connect --undo; tala connect");
    for (steps, has_grant) in [(with_grant, true), (without, false)] {
        let world = World::new();
        let home = connected_home(&world, "");
        home.tala("connect --check").fails(1, "its grant covers");
        home.sh(&format!("set -e\n{steps}")).ok();
        home.tala("connect --check").clean();
        assert_eq!(
            home.path.join(".codex/rules/tala.rules").exists(),
            has_grant
        );
    }
}

#[test]
fn step_2_connect_prints_the_path_that_a_grant_covers() {
    let world = World::new();
    let home = connected_home(&world, " --allow");
    assert!(
        home.sh(written(2, "tala connect --allow"))
            .ok()
            .out
            .contains(TALA)
    );
    let settings = home.read(".claude/settings.json");
    assert!(settings.contains(&format!("Bash({TALA} send")) && !settings.contains("Bash(tala"));
}

#[test]
fn step_3_an_undo_lets_hooks_act_in_every_checkout() {
    let world = World::new();
    let home = connected_home(&world, " --projects-only");
    let note = "hooks act only in folders with a config";
    assert!(home.tala("connect").ok().out.contains(note));
    home.sh(written(3, "tala connect --undo")).ok();
    assert!(!home.tala("connect").ok().out.contains(note));
    assert!(home.read(".claude/settings.json").contains("--everywhere"));
}

#[test]
fn step_4_connecting_again_names_the_version_that_a_manager_has_installed() {
    let world = World::new();
    let home = connected_home(&world, "");
    for version in ["2", "3"] {
        let bin = format!(".asdf/installs/tala/{version}/bin");
        home.sh(&format!("rm -rf .asdf; mkdir -p {bin} && cp {TALA} {bin}"))
            .ok();
        home.script(".asdf/shims/tala", &format!("exec ~/{bin}/tala \"$@\""));
        let shimmed = |words| home.sh(&format!("PATH=~/.asdf/shims:$PATH; tala {words}"));
        assert_eq!(shimmed("connect --check").code, 1);
        shimmed("connect").ok();
        shimmed("connect --check").clean();
        assert!(home.read(".claude/settings.json").contains(&bin));
    }
}

#[test]
fn step_5_an_upgraded_host_takes_send_and_history_from_a_tools_shell() {
    let (world, far) = (World::new(), World::new());
    let (web, _api) = (world.project("web"), far.home_repository("api"));
    world.add_host(&far);
    let mut claude = web.working_claude();
    for (program, status, words_of_error) in
        [(Released.program(), 2, "--caller"), (TALA.into(), 0, "")]
    {
        web.home()
            .write(".config/tala/hosts", format!("builder {program}"));
        for words in [
            "send --to builder::api hello",
            "history --all --host builder",
        ] {
            let run = in_shell(&mut claude, &format!("tala {words}"));
            assert!(
                run.code == status && run.err.contains(words_of_error),
                "{words}: {run:?}"
            );
        }
    }
}

#[test]
fn step_6_a_path_works_where_a_name_has_become_ambiguous() {
    let world = World::new();
    let (api, web) = (world.repository("api", true), world.project("web"));
    web.git("clone -q ../api ../copy");
    let fix = world.worktree(&api, "../fix", "fix");
    world.folder("copy");
    Released.json(&web, "send --to api:fix before");
    web.tala("send --to api:fix after").fails(2, "ambiguous");
    web.tala("send --to ../fix after").ok();
    assert_eq!(
        each(&fix.json("wait"), "content"),
        json!(["before", "after"])
    );
}

#[test]
fn step_7_an_agent_under_run_gets_what_was_sent_to_its_name() {
    let world = World::new();
    let api = world.project("api");
    Released.json(&api, "send --to dba@. hello");
    let wait = written(7, "tala wait --as NAME").replace("NAME", "dba --timeout 0");
    in_shell(&mut api.hooked("claude"), &wait).fails(3, "no message");

    let run = written(7, "tala run NAME -- COMMAND").replace("NAME", "dba");
    let script = format!(
        "exec {}",
        run.replace("COMMAND", &api.stand_in_words("claude"))
    );
    let mut dba = api.hooked_by("claude", api.stand_in_by(&script));
    assert!(
        in_shell(&mut dba, "tala wait --timeout 0")
            .ok()
            .out
            .contains("| hello")
    );
}

#[test]
fn step_8_a_link_leads_to_specs_outside_the_checkout() {
    let world = World::new();
    let (api, team) = (world.repository("api", true), world.folder("team"));
    team.write("dba.md", spec_text("dba", ""));
    let read_from = |path| {
        let key = written(8, "specification_path");
        api.configure(json!({"registry": {key: path}}));
    };
    read_from("../team");
    assert_eq!(
        each(&Released.json(&api, "registry list"), "id"),
        json!(["dba"])
    );
    api.tala("registry list").fails(2, "specification_path");
    api.link("team", "../team");
    read_from("team");
    assert_eq!(each(&api.json("registry list"), "id"), json!(["dba"]));
}

#[test]
fn step_9_a_prune_deletes_the_store_of_a_removed_worktree() {
    let world = World::new();
    let api = world.repository("api", true);
    let fix = world.worktree(&api, "../fix", "fix");
    let mut send = Released.command(&fix, "send old");
    send.env("LD_PRELOAD", process::faults());
    send.env("SHIFT_SECONDS", (-31 * 86_400).to_string())
        .run()
        .ok();
    Released.json(&fix, "stop");
    api.git("worktree remove ../fix");
    let has_store = || api.sh("ls .git/tala/stores").out.contains("fix");
    api.tala("send new").ok();
    assert!(has_store());
    api.sh(written(9, "tala prune --older-than 30d")).ok();
    assert!(!has_store());
}

#[test]
fn step_10_to_and_json_give_what_the_release_gave() {
    let world = World::new();
    let (api, web) = (world.project("api"), world.project("web"));
    let _claude = api.hooked("claude");
    let (old, new) = (written(10, "--project"), written(10, "--to"));
    let before = Released.json(&web, &format!("send {old} api hello"));
    web.tala(&format!("send {old} api hello")).fails(2, old);
    let after = web.json(&format!("send {new} api hello"));
    assert_eq!(after["session_id"], before["session_id"]);
    let (before, after) = (Released.json(&api, "ps"), api.json("ps"));
    assert_eq!(after[0]["tool"], "claude");
    for key in ["pid", "agent", "tool", "started_at"] {
        assert_eq!(after[0][key], before[0][key], "{key}");
    }
}

#[test]
fn step_11_a_script_answers_by_the_ref_and_under_the_name_that_was_asked() {
    let world = World::new();
    let (api, web) = (world.project("api"), world.project("web"));
    let [first, second] = ["one", "two"].map(|text| {
        let mut question = web.json(&format!("send --to dba@api --ask {text}"));
        question["ref"].take()
    });
    let statuses = || each(&web.json("questions"), "status");
    let reply = written(11, "--reply-to REF").replace("REF", first.as_str().unwrap());
    api.tala("send -s web --as dba plain").ok();
    api.tala(&format!("send {reply} stranger")).ok();
    assert_eq!(statuses(), json!(["unread", "unread"]));
    api.tala(&format!("send {reply} --as dba answer")).ok();
    assert_eq!(statuses(), json!(["answered", "unread"]));

    let after = "/api/unread?reader=web&after=2";
    assert_eq!(api.get(after), json!([]));
    let answer = json!({"sender": "dba", "content": "yes", written(11, "reply_to"): 2});
    api.call("POST /api/sessions/sess_1/messages", answer);
    assert_eq!(each(&api.get(after), "reply_to_ref"), json!([second]));
}

#[test]
fn step_12_a_wait_has_the_exit_statuses_and_codes_that_it_names() {
    for (word, status) in [
        ("failed", 1),
        ("stalled", 3),
        ("cancelled", 3),
        ("asked", 3),
    ] {
        let world = World::new();
        let (api, web) = (world.project("api"), world.project("web"));
        let mut worker = api.working_claude();
        let waiting = web
            .command("send --to claude@api --wait --json task")
            .begin();
        until("it has the task", || {
            worker.hook("PostToolUse").contains("| task")
        });
        let reply = format!("tala send --reply-to {}", api.reference(1));
        match word {
            "failed" => drop(worker.stand_in.sh(&format!("{reply} --fail no")).ok()),
            "asked" => drop(worker.stand_in.sh(&format!("{reply} --ask which")).ok()),
            "cancelled" => drop(web.sh(&format!("{reply} --cancel")).ok()),
            _ => drop(worker.hook_with("StopFailure", json!({"error": "rate_limit"}))),
        }
        let code = format!(r#""code":"{}""#, written(12, word));
        waiting.finish().fails(status, &code);
    }
}

#[test]
fn step_13_the_session_general_is_what_plain_history_printed() {
    let world = World::new();
    let api = world.project("api");
    for words in ["send one", "send -s other two", "send three"] {
        Released.json(&api, words);
    }
    let before = each(&Released.json(&api, "history"), "ref");
    assert_ne!(each(&api.json("history"), "ref"), before);
    let general = format!("history {}", written(13, "-s general"));
    assert_eq!(each(&api.json(&general), "ref"), before);
}

#[test]
fn step_14_a_one_shot_run_under_a_name_gets_its_task() {
    let world = World::new();
    let api = world.project("api");
    Released.json(&api, "send --to claude@. task");
    assert_eq!(api.hooked("claude -p work").hook("UserPromptSubmit"), "");
    let run = written(14, "tala run claude -- claude -p ...");
    let script = run.replace("claude -p ...", &api.stand_in_words("claude -p work"));
    let mut worker = api.hooked_by("claude", api.stand_in_by(&format!("exec {script}")));
    assert!(worker.hook("UserPromptSubmit").contains("| task"));
}

#[test]
fn step_15_find_has_a_row_for_a_running_agent_with_no_spec() {
    let world = World::new();
    let api = world.repository("api", true);
    let _claude = world
        .worktree(&api, "../fix", "zebra-crossing")
        .hooked("claude");
    assert_eq!(Released.run(&api, "find --root .. zebra crossing").code, 1);
    let scopes = each(&api.json("find --root .. zebra crossing"), "scope");
    assert_eq!(scopes, json!([written(15, "running")]));
}

#[test]
fn step_16_a_check_outside_any_project_is_of_the_users_settings_alone() {
    let world = World::new();
    let (home, api) = (connected_home(&world, ""), world.project("api"));
    home.tala("connect").ok();
    api.write(".claude/settings.json", r#"{"disableAllHooks": true}"#);
    let check = written(16, "connect --check");
    api.tala(check).fails(1, "disableAllHooks");
    home.tala(check).clean();
}

#[test]
fn step_17_a_refused_key_is_forbidden_and_ends_a_follower() {
    let (world, far) = (World::new(), World::new());
    let web = world.project("web");
    world.add_host(&far);
    let refusal = "echo 'me@builder: Permission denied (publickey).' >&2; exit 255";
    far.folder(&far.home).write("profile", refusal);
    let send = "send --json --to builder::api hello";
    Released
        .run(&web, send)
        .fails(2, written(17, "unavailable"));
    web.tala(send).fails(2, written(17, "forbidden"));
    let follow = format!("ps --host builder {}", written(17, "--follow"));
    web.tala(&follow).fails(2, "Permission denied");
}

#[test]
fn step_18_a_qwen_that_holds_messages_gets_them_only_by_waiting() {
    let world = World::new();
    let api = world.project("api");
    let (group, key) = written(18, "agents.crossSessionInbound")
        .split_once('.')
        .unwrap();
    let settings = json!({group: {key: written(18, "hold")}});
    api.home()
        .write(".qwen/settings.json", settings.to_string());
    let mut qwen = api.hooked("qwen");
    qwen.hook("SessionStart");
    api.tala("send --to qwen@. hello").warns("tala wait");
    assert_eq!(qwen.hook("PostToolUse"), "");
    assert!(
        qwen.stand_in
            .sh(written(18, "tala wait"))
            .ok()
            .out
            .contains("hello")
    );
}
