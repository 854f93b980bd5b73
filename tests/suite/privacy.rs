//! In a coding tool's shell, an agent reads only its own messages, and cannot hide who it is.

use serde_json::{Value, json};

use crate::addresses::unread;
use crate::fixture::tools::StandIn;
use crate::fixture::*;
use crate::hooks::started_claude;

/// Runs `script` as the tool's shell would, with its variable.
fn shell(agent: &mut StandIn, script: &str) -> Run {
    agent.sh(&format!("export CLAUDE_CODE_CHILD_SESSION=1; {script}"))
}

fn texts(agent: &mut StandIn, script: &str) -> Value {
    each(&shell(agent, &format!("{script} --json")).json(), "content")
}

/// A project `api` with two unread messages from `web`, and the ref of the one for `dba`.
fn api_with_secrets(world: &World) -> (Folder, String) {
    let (api, web) = (world.repository("api", true), world.project("web"));
    web.tala("send --to api -s general secret-for-all").ok();
    let sent = web.json("send --to dba@api -s general secret-for-dba");
    (api, sent["ref"].as_str().unwrap().into())
}

/// A claude in `folder` that is connected, and one that is not.
fn both_kinds(world: &World) -> [StandIn; 2] {
    let connected = started_claude(&world.repository("one", true), "claude");
    [connected.stand_in, world.checkout("two").stand_in("claude")]
}

#[test]
fn an_agent_reads_nothing_of_another_repository() {
    let world = World::new();
    let (api, secret) = api_with_secrets(&world);
    for mut agent in both_kinds(&world) {
        for line in [
            "tala history --to api -s general",
            "tala history --to api -s general --as dba",
            "tala history --to api --message 1",
            &format!("tala history --message {secret}"),
            "tala history --all --to api",
            "cd ../api && tala history",
            "tala -C ../api history",
        ] {
            let refused = shell(&mut agent, &format!("{line} --json"));
            let refused = refused.fails(2, r#""code":"forbidden""#);
            assert_eq!(
                refused
                    .fails(2, "this shell has CLAUDE_CODE_CHILD_SESSION")
                    .out,
                ""
            );
        }
        for line in ["tala history --all", "cd ../api; tala history -a -n 5"] {
            assert_eq!(shell(&mut agent, line).warns("sees only its own").out, "");
        }
        for line in [
            "tala wait --to api",
            "tala wait --to api --as dba",
            "cd ../api && tala wait",
            "cd ../api && tala wait --as dba",
            "cd /; tala wait --to $OLDPWD/../api --as dba",
        ] {
            assert_eq!(
                shell(&mut agent, &format!("{line} --timeout 0"))
                    .fails(3, "no message")
                    .out,
                ""
            );
        }
    }
    assert_eq!(
        unread(&api, "--as dba"),
        json!(["secret-for-all", "secret-for-dba"])
    );
    assert_eq!(
        api.tala("history --all").clean().matches("secret").count(),
        2
    );
}

#[test]
fn each_tool_is_known_by_its_variable() {
    let world = World::new();
    api_with_secrets(&world);
    let mut agent = world.checkout("clone").stand_in("claude");
    for variable in [
        "CODEX_THREAD_ID",
        "GEMINI_CLI",
        "COPILOT_CLI",
        "OPENCODE",
        "QWEN_CODE",
        "CURSOR_AGENT",
    ] {
        let refused = agent.sh(&format!("{variable}=1 tala history --to api -s general"));
        refused.fails(2, variable);
    }
}

#[test]
fn an_agent_reads_its_own_repository_and_what_it_sent_or_got() {
    let world = World::new();
    let (api, _) = api_with_secrets(&world);
    for mut agent in both_kinds(&world) {
        let sent = shell(&mut agent, "tala send --to api -s general --json mine")
            .ok()
            .json();
        let id = &sent["id"];
        let reply = api.json(&format!("send --reply-to {id} reply"));
        api.tala("send --to dba@. private").ok();
        let own = json!(["mine", "reply"]);
        assert_eq!(texts(&mut agent, "tala history --to api -s general"), own);
        assert_eq!(texts(&mut agent, "tala history --all"), own);
        assert_eq!(
            texts(&mut agent, "tala history --to api -s general -n1"),
            json!(["reply"])
        );
        assert_eq!(
            texts(
                &mut agent,
                &format!("tala history --to api -s general --since {}", reply["id"])
            ),
            json!([])
        );
        assert_eq!(
            texts(
                &mut agent,
                &format!("tala history --message {}", reply["ref"])
            ),
            json!(["reply"])
        );
        assert_eq!(texts(&mut agent, "tala wait --to api"), json!(["reply"]));
    }

    let mut sibling = world.worktree(&api, "../fix", "b").stand_in("claude");
    assert_eq!(
        texts(&mut sibling, "tala history --to api -s general")[1],
        "secret-for-dba"
    );
    shell(&mut sibling, "tala wait --to api --timeout 0").fails(3, "no message");
}

#[test]
fn a_borrowed_name_shows_the_real_one_and_gets_only_its_own_replies() {
    let world = World::new();
    let (api, web) = (world.project("api"), world.project("web"));
    let mut dba = started_claude(&api, "claude --agent dba");
    let mut borrower = started_claude(&api, "claude").stand_in;
    let mut third = api.stand_in("claude");
    let mut recipient = started_claude(&web, "claude");

    let sent = shell(
        &mut borrower,
        "tala send --to web --as dba --ask --json ship?",
    )
    .ok()
    .json();
    assert_eq!([&sent["from"], &sent["via"]], ["dba@api", "claude@api"]);
    assert!(
        recipient
            .hook("PostToolUse")
            .contains(" from dba@api (via claude@api).")
    );
    assert!(web.tala("wait").clean().contains("via claude@api"));
    assert!(web.tala("history --all").clean().contains("via claude@api"));

    web.tala("send -s dba not-a-reply").ok();
    web.tala("send --to dba@api for-dba").ok();
    web.tala("send --reply-to 1 yes").ok();
    let told = dba.hook("PostToolUse");
    assert!(
        told.contains("| for-dba") && !told.contains("| yes"),
        "{told}"
    );
    shell(&mut third, "tala wait --as dba --timeout 0").fails(3, "only the replies");
    assert_eq!(
        shell(&mut third, "tala wait --as dba --replies --json")
            .ok()
            .json(),
        json!([])
    );
    let gathered = shell(&mut borrower, "tala wait --as dba --replies --json")
        .ok()
        .json();
    assert_eq!(each(&gathered, "reply/content"), json!(["yes"]));
    web.tala("send --reply-to 1 more").ok();
    assert_eq!(texts(&mut borrower, "tala wait --as dba"), json!(["more"]));
    assert_eq!(
        texts(&mut borrower, "tala history --to web -s dba"),
        json!(["ship?", "yes", "more"])
    );

    // An agent's own name is no borrowed one, and nor is any that a person gives.
    let own = shell(&mut dba.stand_in, "tala send --to web --as dba --json hi")
        .ok()
        .json();
    assert_eq!(
        [&own["via"], &api.json("send --as bot hi")["via"]],
        [&Value::Null; 2]
    );
}

#[test]
fn an_agent_speaks_from_its_own_checkout_wherever_its_shell_is() {
    let world = World::new();
    let api = world.project("api");
    api.configure(json!({"accept": "repository"}));
    let mut guarded = started_claude(&api, "claude");
    let mut stranger = world.checkout("clone").stand_in("claude");
    for (flags, from, via) in [
        ("", "clone", Value::Null),
        ("--as lead", "lead@clone", json!("clone")),
    ] {
        let sent = shell(
            &mut stranger,
            &format!("cd ../api && tala send {flags} --json hi"),
        );
        let sent = sent.warns("`accept` is repository").json();
        assert_eq!([&sent["from"], &sent["via"]], [&json!(from), &via]);
    }
    assert_eq!(guarded.hook("PostToolUse"), "");
}

#[test]
fn a_codex_behind_its_server_is_known_in_any_folder() {
    let world = World::new();
    api_with_secrets(&world);
    let clone = world.repository("clone", true);
    let mut server = world.folder("elsewhere").hooked("codex app-server");
    server.told("UserPromptSubmit", json!({"cwd": clone.path}));
    let line = format!("cd ../api && CODEX_THREAD_ID={} tala", server.session);
    server
        .stand_in
        .sh(&format!("{line} history"))
        .fails(2, "sees only its own");
    let sent = server
        .stand_in
        .sh(&format!("{line} send --json hi"))
        .ok()
        .json();
    assert_eq!(sent["from"], "codex@clone");
}

#[test]
fn an_agent_outside_any_project_is_not_its_user() {
    let world = World::new();
    let api = world.project("api");
    let outside = world.folder("outside");
    let mut agent = outside.stand_in("claude");
    outside.tala("send --to api persons").ok();
    let sent = shell(&mut agent, "tala send --to api --json agents")
        .ok()
        .json();
    assert_eq!(sent["via"], "claude");
    api.sh("tala send --reply-to 1 for-person && tala send --reply-to 2 for-agent")
        .ok();
    assert_eq!(
        texts(&mut agent, "tala history --all"),
        json!(["agents", "for-agent"])
    );
    assert_eq!(texts(&mut agent, "tala wait"), json!(["for-agent"]));
    assert_eq!(unread(&outside, ""), json!(["for-person"]));
    api.tala("send --to claude@. private").ok();
    shell(&mut agent, "tala wait --to api --as claude --timeout 0").fails(3, "no message");
}

#[test]
fn messages_that_came_with_a_clone_are_not_an_agents_own() {
    let world = World::new();
    let origin = world.project("origin");
    origin
        .sh("tala send --as lead forged && tala stop && cp -R . ../clone")
        .ok();
    let clone = world.folder("clone");
    shell(&mut clone.stand_in("claude"), "tala wait --timeout 0").fails(3, "no message");
    assert_eq!(unread(&clone, ""), json!(["forged"]));
}

#[test]
#[cfg(target_os = "linux")]
fn the_same_holds_on_a_host() {
    let (here, there) = (World::new(), World::new());
    here.add_host(&there);
    let api = there.home_repository("api");
    api.tala("send secret").ok();
    let web = here.project("web");
    let mut agent = started_claude(&web, "claude").stand_in;
    for line in [
        "--to builder::api -s general",
        "--to builder::api --message 1",
    ] {
        shell(&mut agent, &format!("tala history --json {line}")).fails(2, r#""code":"forbidden""#);
    }

    shell(
        &mut agent,
        "tala send --to builder::api --as bot --ask mine",
    )
    .ok();
    let got = &api.json("wait")[0];
    assert!(
        got["via"].as_str().unwrap().ends_with("::claude@web"),
        "{got}"
    );
    let mut answerer = started_claude(&api, "claude").stand_in;
    shell(&mut answerer, "tala send --reply-to 2 --as lead reply").ok();
    let replies = shell(&mut agent, "tala wait --as bot --json").ok().json();
    assert_eq!(
        [&replies[0]["from"], &replies[0]["via"]],
        ["builder::lead@api", "builder::claude@api"]
    );
    for host in ["builder", "all"] {
        assert_eq!(
            texts(&mut agent, &format!("tala history --all --host {host}")),
            json!(["mine", "reply"])
        );
    }
    assert_eq!(
        web.json("history --all --host builder")[0]["content"],
        "secret"
    );
}

#[test]
fn a_person_in_an_editors_terminal_is_no_agent() {
    let world = World::new();
    api_with_secrets(&world);
    let mut terminal = world.checkout("other").stand_in("editor");
    let line = "CLAUDECODE=1 tala history --to api -s general --json";
    assert_eq!(
        each(&terminal.sh(line).json(), "content"),
        json!(["secret-for-all", "secret-for-dba"])
    );
}
