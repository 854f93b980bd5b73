//! `make tools-check`: the real coding tools, connected, against a scripted model.

mod awkward;
mod consent;
#[allow(dead_code, unused_imports, reason = "the suite uses the rest")]
#[path = "../suite/fixture/mod.rs"]
mod fixture;
mod grants;
mod long;
mod model;
mod questions;
mod rig;

use fixture::{Runs, each};
use rig::{Rig, Window};
use serde_json::json;

/// Starts `command` in the main checkout, and lets the agent `address` finish a first turn.
fn begin<'a>(rig: &'a Rig, command: &str, address: &'a str, reach: &str) -> Window<'a> {
    let name = address.split('@').next().unwrap();
    let window = rig.open(name, &rig.api, command);
    window.say(&format!("hello from {name}."));
    rig.hear(&format!("hello from {name}."));
    rig.hear(&format!("[tala] You are {address},"));
    rig.wait_for_state(address, "idle", reach);
    window
}

/// A working agent gets a message with the result of its next tool call.
fn gets_a_message_at_its_next_step(rig: &Rig, window: &Window, address: &str) {
    rig.api.write(
        "step",
        "touch began; until [ -e go ]; do sleep 0.1; done; echo stepped",
    );
    window.say("RUN(sh step)END");
    rig.until("the step begins", || rig.api.path.join("began").exists());
    assert_eq!(rig.row(address)["state"], "working");
    rig.send(address, "while you work");
    assert_eq!(rig.row(address)["unread"], 1);
    rig.api.write("go", "");
    assert!(rig.hear("stepped").contains("| while you work"));
    rig.until("it is idle", || rig.row(address)["state"] == "idle");
    assert_eq!(rig.row(address)["unread"], 0);
}

fn is_woken(rig: &Rig, address: &str, text: &str) {
    rig.wait_for_state(address, "idle", "now");
    assert_eq!(rig.send(address, text).err, "");
    rig.hear(&format!("| {text}"));
    rig.wait_for_state(address, "idle", "now");
    assert_eq!(rig.row(address)["unread"], 0);
}

fn leaves_nothing_behind(rig: &Rig, window: Window) {
    window.close();
    rig.until("its hooks have ended", || {
        let processes = rig.processes();
        !processes.iter().any(|(_, line)| line.contains("tala hook"))
    });
}

fn story_of_a_tool_that_is_woken(command: &str, address: &str) {
    let rig = Rig::new();
    let window = begin(&rig, command, address, "now");
    gets_a_message_at_its_next_step(&rig, &window, address);
    is_woken(&rig, address, "first call");
    is_woken(&rig, address, "second call");
    rig.api.kill();
    is_woken(&rig, address, "after a restart");
    leaves_nothing_behind(&rig, window);
}

fn story_of_a_tool_that_is_not_woken(command: &str, address: &str) {
    let rig = Rig::new();
    let window = begin(&rig, command, address, "turn");
    gets_a_message_at_its_next_step(&rig, &window, address);
    assert!(
        rig.send(address, "for later")
            .err
            .contains("at its next turn")
    );
    window.say("RUN(tala send --to web greetings)END");
    assert!(rig.hear("--to web greetings").contains("| for later"));
    assert_eq!(
        each(&rig.tala("wait --json").json(), "from"),
        json!([address])
    );
    leaves_nothing_behind(&rig, window);
}

#[test]
fn claude_gets_its_messages() {
    story_of_a_tool_that_is_woken("claude", "claude@api");
}

#[test]
fn codex_gets_its_messages() {
    story_of_a_tool_that_is_woken("codex", "codex@api");
}

#[test]
fn opencode_gets_its_messages() {
    story_of_a_tool_that_is_woken("opencode", "opencode@api");
}

#[test]
fn gemini_gets_its_messages() {
    story_of_a_tool_that_is_not_woken("gemini --yolo", "gemini@api");
}

#[test]
fn copilot_gets_its_messages() {
    story_of_a_tool_that_is_not_woken("copilot --allow-all-tools", "copilot@api");
}

#[test]
fn qwen_gets_its_messages() {
    story_of_a_tool_that_is_woken("qwen --yolo", "qwen@api");
}

#[test]
fn pi_gets_its_messages() {
    story_of_a_tool_that_is_woken("pi", "pi@api");
}

#[test]
fn pi_windows_keep_apart() {
    windows_keep_apart([("pi", "pi@api"), ("pi", "pi-2@api")]);
}

#[test]
fn qwen_windows_keep_apart() {
    windows_keep_apart([("qwen", "qwen@api"), ("qwen", "qwen-2@api")]);
}

#[test]
fn claude_asks_codex_in_another_worktree() {
    let rig = Rig::new();
    let fix = rig.world.worktree(&rig.api, "../fix", "fix");
    let codex = rig.open("codex", &fix, "codex");
    codex.say("hello");
    rig.wait_for_state("codex@api:fix", "idle", "now");
    let claude = begin(&rig, "claude", "claude@api", "now");
    claude.say("RUN(tala send --to codex@api:fix --wait 'ANSWER which port')END");
    assert!(
        rig.hear(" from codex@api:fix to claude@api in ")
            .contains("re: which port")
    );
}

#[test]
fn claude_asks_opencode_where_nobody_has_run_init() {
    let rig = Rig::new();
    rig.api.git("rm -qr .tala");
    rig.api.git("commit -q -m no-config");
    let shop = rig.world.checkout("shop");
    let opencode = rig.open("opencode", &shop, "opencode");
    opencode.say("hello");
    rig.wait_for_state("opencode@shop", "idle", "now");
    let claude = begin(&rig, "claude", "claude@api", "now");
    claude.say("RUN(tala send --to opencode@shop --wait 'ANSWER which port')END");
    let answer = rig.hear(" from opencode@shop to claude@api in ");
    assert!(answer.contains("re: which port"));
    for checkout in [&rig.api, &shop] {
        assert_eq!(checkout.sh("git status --porcelain --ignored").clean(), "");
    }
}

#[test]
fn a_resumed_claude_gets_its_answer_and_its_successor_does_not() {
    const SESSION: &str = "7b0e4f7e-52c1-4f0b-9a55-0c6d1a3e9b42";
    let rig = Rig::new();
    let asker = begin(
        &rig,
        &format!("claude --session-id {SESSION}"),
        "claude@api",
        "now",
    );
    asker.say("RUN(tala send --to web drop-it?)END");
    rig.hear(" to session claude of ");
    asker.close();
    rig.until("it has ended", || rig.row("claude@api").is_null());
    rig.tala("send --reply-to 1 yes-drop-it").warns("has ended");

    let _successor = begin(&rig, "claude", "claude@api", "now");
    assert_eq!(rig.row("claude@api")["unread"], 0);
    let _resumed = rig.open("resumed", &rig.api, &format!("claude --resume {SESSION}"));
    assert!(rig.hear("| yes-drop-it").contains("You are claude-2@api,"));
}

/// Two windows of one tool, each with its command and its address.
fn windows_keep_apart(windows: [(&str, &str); 2]) {
    let rig = Rig::new();
    let opened = windows.map(|(command, address)| begin(&rig, command, address, "now"));
    for (number, (_, address)) in windows.iter().enumerate() {
        rig.send(address, &format!("ANSWER number {number}"));
        let answers = rig.tala("wait --timeout 60 --json").json();
        assert_eq!(each(&answers, "from"), json!([address]));
        assert_eq!(answers[0]["content"], format!("re: number {number}"));
    }
    let [first, second] = opened;
    first.close();
    is_woken(&rig, windows[1].1, "still there");
    leaves_nothing_behind(&rig, second);
}

#[test]
fn claude_windows_keep_apart() {
    windows_keep_apart([("claude", "claude@api"), ("claude", "claude-2@api")]);
}

#[test]
fn codex_windows_keep_apart() {
    windows_keep_apart([("codex", "codex@api"), ("codex", "codex-2@api")]);
}

#[test]
fn codex_windows_keep_the_names_that_tala_run_gave() {
    windows_keep_apart([
        ("tala run alice -- codex", "alice@api"),
        ("tala run bob -- codex", "bob@api"),
    ]);
}

#[test]
fn codex_is_woken_without_its_shared_server() {
    let rig = Rig::new();
    let window = begin(&rig, "codex --no-daemon", "codex@api", "now");
    is_woken(&rig, "codex@api", "a call");
    leaves_nothing_behind(&rig, window);
}

#[test]
fn claude_keeps_its_name_through_a_clear() {
    let rig = Rig::new();
    let first = begin(&rig, "claude", "claude@api", "now");
    let second = begin(&rig, "claude", "claude-2@api", "now");
    first.close();
    let earlier = rig.processes();
    second.say("/clear");
    rig.until("the new conversation has a waiter", || {
        let processes = rig.processes();
        processes.iter().any(|(pid, line)| {
            line.contains("--wake") && !earlier.iter().any(|(old, _)| old == pid)
        })
    });
    is_woken(&rig, "claude-2@api", "after a clear");
}

#[test]
fn claude_in_its_own_worktree_shows_its_state_with_no_hook() {
    let rig = Rig::new();
    rig.tala("connect --undo").ok();
    let ask = r#"claude -w fix --settings '{"permissions": {"ask": ["Bash"]}}'"#;
    let window = rig.open("claude", &rig.api, ask);
    rig.wait_for_state("api:fix", "idle", "poll");
    window.say("RUN(until [ -e ~/go ]; do sleep 0.1; done)END");
    rig.wait_for_state("api:fix", "waiting", "poll");
    window.answer("1. Yes", "Enter");
    rig.wait_for_state("api:fix", "working", "poll");
    rig.api.home().write("go", "");
    rig.wait_for_state("api:fix", "idle", "poll");
}

#[test]
fn codex_shows_its_state_outside_any_project() {
    let rig = Rig::new();
    rig.api.sh("rm -r .tala .git").ok();
    let window = rig.open("codex", &rig.api, "codex");
    window.say("hello");
    rig.until("it is idle", || {
        let rows = rig.tala("ps --all --json").json();
        each(&rows, "state") == json!(["idle"]) && rows[0]["address"].is_null()
    });
}

#[test]
fn claude_in_the_background_is_woken() {
    let rig = Rig::new();
    rig.program(&rig.api, "claude").arg("--bg").run().ok();
    is_woken(&rig, "claude@api", "a call");
}

#[test]
fn claude_with_print_ends() {
    let rig = Rig::new();
    let mut claude = rig.program(&rig.api, "claude");
    assert_eq!(claude.args(["-p", "hello"]).run().ok().out, "done\n");
}

#[test]
fn agents_that_answer_each_other_come_to_a_stop() {
    let rig = Rig::new();
    rig.api.configure(json!({"wake_limit": 3}));
    let claude = begin(&rig, "claude", "claude@api", "now");
    let _codex = begin(&rig, "codex", "codex@api", "now");
    claude.say("RUN(tala send --to codex@api 'ANSWER forever')END");
    rig.until("one is left alone with a message", || {
        let rows = [rig.row("claude@api"), rig.row("codex@api")];
        let is_braked = |row: &&serde_json::Value| {
            json!([row["waiting_for"], row["reach"]]) == json!(["reached its wake_limit", "turn"])
        };
        rows.iter().all(|row| row["state"] != "working")
            && rows.iter().filter(is_braked).any(|row| row["unread"] == 1)
    });
}
