//! Qwen is woken through its own inbox, as far as its user lets messages in.

use std::io::{Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};

use serde_json::{Value, json};

use crate::fixture::hooks::Hooked;
use crate::fixture::*;
use crate::waking::wait_for_reach;

struct Inbox {
    listener: UnixListener,
    /// A socket's path has to be short.
    _folder: tempfile::TempDir,
}

/// A qwen of this `kind` that has had no prompt yet.
fn qwen_with_an_inbox(api: &Folder, kind: &str) -> (Hooked, Inbox) {
    let folder = tempfile::tempdir_in("/tmp").unwrap();
    let socket = folder.path().join("7.sock");
    api.home()
        .write(".qwen/sessions/7.json", json!({"kind": kind}).to_string());
    let script = format!(
        "QWEN_CODE_MESSAGING_SOCKET={} QWEN_CODE_MESSAGING_TOKEN=secret exec {}",
        socket.display(),
        api.stand_in_words("qwen")
    );
    let inbox = Inbox {
        listener: UnixListener::bind(socket).unwrap(),
        _folder: folder,
    };
    let mut qwen = api.hooked_by("qwen", api.stand_in_by(&script));
    qwen.hook("SessionStart");
    (qwen, inbox)
}

impl Inbox {
    /// Takes the next message, gives a receipt with this `status`, and returns the message's text.
    fn take(&self, qwen: &Hooked, status: &str) -> String {
        self.listener.set_nonblocking(true).unwrap();
        let mut stream = None;
        until("a message comes", || {
            stream = self.listener.accept().ok();
            stream.is_some()
        });
        let (mut stream, mut lines) = (stream.unwrap().0, String::new());
        stream.set_nonblocking(false).unwrap();
        stream.read_to_string(&mut lines).unwrap();
        let frames: Vec<Value> = lines.lines().map(|it| it.parse().unwrap()).collect();
        assert_eq!(
            frames[0],
            json!({"msgV": 1, "type": "auth", "token": "secret"})
        );
        assert_eq!(frames[1]["toSessionId"], *qwen.session);
        let receipt = json!({"origMsgId": frames[1]["msgId"], "status": status});
        let mut back = UnixStream::connect(frames[1]["from"].as_str().unwrap()).unwrap();
        back.write_all(format!("{receipt}\n").as_bytes()).unwrap();
        frames[1]["message"]["content"].as_str().unwrap().into()
    }
}

#[test]
fn a_message_is_read_only_once_qwen_has_taken_it() {
    let world = World::new();
    let (api, web) = (world.project("api"), world.project("web"));
    let (mut qwen, inbox) = qwen_with_an_inbox(&api, "tui");
    for (text, end) in [("first", "StopFailure"), ("second", "Stop")] {
        wait_for_reach(&world, &qwen, "now");
        web.tala(&format!("send --to qwen@api {text}")).clean();
        assert!(
            inbox
                .take(&qwen, "delivered")
                .contains(&format!("| {text}"))
        );
        until("it works", || {
            let row = world.row_of(&qwen.stand_in);
            row["state"] == "working" && row["unread"] == 0
        });
        assert_eq!(qwen.hook(end), "");
    }
    web.tala("send --to qwen@api third").ok();
    inbox.take(&qwen, "held");
    wait_for_reach(&world, &qwen, "turn");
    assert_eq!(world.row_of(&qwen.stand_in)["state"], "idle");
    let text = qwen.told("UserPromptSubmit", json!({"submitted_prompt": "hi"}));
    assert!(
        text.contains("| third") && text.contains("may be a repeat"),
        "{text}"
    );
    assert!(!text.contains("| second"), "{text}");
    assert_eq!(api.sh("grep -rl secret .tala").out, "");
}

#[test]
fn under_an_editor_it_is_not_woken() {
    let world = World::new();
    let api = world.project("api");
    let (_qwen, _inbox) = qwen_with_an_inbox(&api, "headless");
    api.tala("send --to qwen@. hello").warns("at its next turn");
    assert!(world.processes("--wake").is_empty());
}

#[test]
fn its_users_consent_is_asked_for_every_handover() {
    let world = World::new();
    let api = world.project("api");
    let mut qwen = api.hooked("qwen");
    qwen.hook("SessionStart");
    for (folder, agents, setting) in [
        (
            api.home(),
            json!({"crossSessionInbound": "refuse"}),
            "Inbound` is refuse",
        ),
        (
            api.clone(),
            json!({"crossSessionInbound": "hold"}),
            "Inbound` is hold",
        ),
        (
            api.home(),
            json!({"crossSessionInbound": "no"}),
            "Inbound` is hold",
        ),
        (
            api.clone(),
            json!({"crossSessionMessaging": false}),
            "Messaging` is false",
        ),
    ] {
        folder.write(".qwen/settings.json", json!({"agents": agents}).to_string());
        api.tala("send --to qwen@. unwanted").warns(setting);
        assert_eq!(qwen.hook("PostToolUse"), "");
        assert_eq!(world.row_of(&qwen.stand_in)["reach"], "poll");
        folder.write(
            ".qwen/settings.json",
            r#"{"agents": {"crossSessionInbound": "accept"}}"#,
        );
        assert!(qwen.hook("PostToolUse").contains("| unwanted"));
    }
}
