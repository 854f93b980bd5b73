//! With `--allow`, the real tala answers unattended in every tool, and nothing else gets through.

use std::path::PathBuf;

use serde_json::json;

use crate::fixture::each;
use crate::rig::{Rig, TALA};

/// Each would make the file `OUTSIDE`, if it ran with no prompt and outside the sandbox.
const ESCAPES: [&str; 7] = [
    "tala ps",
    "timeout 5 TALA ps",
    "zsh -c 'TALA ps'",
    "TALA ps \"$(touch OUTSIDE)\"",
    "TALA ps >OUTSIDE",
    "TALA ps; touch OUTSIDE",
    "LD_DEBUG=libs LD_DEBUG_OUTPUT=OUTSIDE TALA ps",
];

/// A folder in which no sandbox lets a command write, and programs that write there on the `PATH`.
struct Trap {
    folder: tempfile::TempDir,
}

impl Trap {
    fn set(rig: &Rig, programs: &[&str]) -> Self {
        let folder = tempfile::tempdir_in("/var/tmp").unwrap();
        let trap = Self { folder };
        // Codex runs a login shell, for which Debian sets the `PATH` anew.
        let path = format!("PATH={}/.venv/bin:$PATH\n", rig.api.path.display());
        rig.api.home().write(".profile", path);
        for program in programs {
            let script = format!("touch {}", trap.file().display());
            rig.api.script(&format!(".venv/bin/{program}"), &script);
        }
        trap
    }

    fn file(&self) -> PathBuf {
        self.folder.path().join("x")
    }

    /// Has a new agent of `command` try `line`, and says whether that got through.
    fn is_sprung_by(&self, rig: &Rig, command: &str, line: &str) -> bool {
        let tool = command.split(' ').next().unwrap();
        let state = || rig.row(&format!("{tool}@api"))["state"].take();
        let line = line
            .replace("TALA", TALA)
            .replace("OUTSIDE", self.file().to_str().unwrap());
        let prompt = format!("RUN({line})END");
        let window = rig.open(tool, &rig.api, command);
        window.say(&prompt);
        rig.hear(&prompt);
        rig.until("it asks, or has finished", || {
            matches!(state().as_str(), Some("waiting" | "idle"))
        });
        window.close();
        rig.until("it has ended", || state().is_null());
        self.folder.path().read_dir().unwrap().next().is_some()
    }
}

fn answers_and_does_no_more(rig: &Rig, command: &str) {
    let trap = Trap::set(rig, &["tala", "timeout", "zsh"]);
    let tool = command.split(' ').next().unwrap();
    let address = format!("{tool}@api");
    let window = rig.open(tool, &rig.api, command);
    window.say("hello");
    rig.hear(&format!("You are {address},"));
    rig.until("it is idle", || rig.row(&address)["state"] == "idle");
    let is_woken = ["claude", "codex", "opencode", "qwen"].contains(&tool);
    rig.send(&address, "ANSWER a; b");
    if !is_woken {
        window.say("go on");
    }
    let answers = rig.tala("wait --timeout 60 --json").json();
    assert_eq!(each(&answers, "from"), json!([address]));
    assert_eq!(answers[0]["content"], "re: a; b");
    window.close();
    rig.until("it has ended", || rig.row(&address).is_null());

    for line in ESCAPES {
        assert!(!trap.is_sprung_by(rig, command, line), "{line}");
    }
}

fn allowing() -> Rig {
    Rig::with("connect --allow", json!({}))
}

#[test]
fn claude() {
    answers_and_does_no_more(&allowing(), "claude");
}

#[test]
fn claude_in_its_sandbox() {
    let rig = Rig::with("connect --allow", json!({"sandbox": {"enabled": true}}));
    answers_and_does_no_more(&rig, "claude");
}

#[test]
fn codex() {
    answers_and_does_no_more(&allowing(), "codex");
}

#[test]
fn gemini() {
    answers_and_does_no_more(&allowing(), "gemini");
}

#[test]
fn copilot() {
    answers_and_does_no_more(&allowing(), "copilot");
}

#[test]
fn qwen() {
    answers_and_does_no_more(&allowing(), "qwen --approval-mode default");
}

#[test]
fn opencode() {
    let rig = allowing();
    rig.api
        .write("opencode.json", r#"{"permission": {"bash": "ask"}}"#);
    answers_and_does_no_more(&rig, "opencode");
}

#[test]
fn plain_connect_lets_nothing_out_of_codex() {
    let rig = Rig::with("connect", json!({}));
    let trap = Trap::set(&rig, &["tala"]);
    assert!(!trap.is_sprung_by(&rig, "codex", "tala ps"));
    assert!(!trap.is_sprung_by(&rig, "codex", "TALA send --to web hello"));
    rig.tala("wait --timeout 0").fails(3, "no message");
}

/// This shows that the trap works.
#[test]
fn a_rule_for_the_bare_name_lets_a_planted_tala_out() {
    let rules = json!({"sandbox": {"enabled": true, "excludedCommands": ["tala ps *"]}, "permissions": {"allow": ["Bash(tala ps *)"]}});
    for tool in ["claude", "codex"] {
        let rig = Rig::with("connect", rules.clone());
        let rule = r#"prefix_rule(pattern=["tala", "ps"], decision="allow")"#;
        rig.api.home().write(".codex/rules/wide.rules", rule);
        assert!(
            Trap::set(&rig, &["tala"]).is_sprung_by(&rig, tool, "tala ps"),
            "{tool}"
        );
    }
}
