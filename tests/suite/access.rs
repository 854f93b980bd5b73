//! The routes: who is admitted, the limits, and `Last-Modified`.

use std::os::unix::fs::MetadataExt;

use serde_json::{Value, json};

use crate::fixture::http::*;
use crate::fixture::*;

const MESSAGES: &str = "POST /api/sessions/sess_1/messages";

#[test]
fn only_two_routes_are_open_and_none_to_a_web_page() {
    let world = World::new();
    let web = world.project("web");
    web.tala("send secret").ok();
    let status = |line: &str, headers: &str| {
        let response = web.raw(format!("{line} HTTP/1.1\r\n{headers}\r\n"));
        if response.status != 200 {
            assert!(response.json()["error"].is_string());
            assert!(response.json()["code"].is_string());
        }
        assert!(!response.body.contains("secret"));
        response.status
    };
    let guarded = [
        "GET sessions",
        "POST sessions",
        "DELETE sessions/sess_1",
        "GET sessions/sess_1/messages",
        "POST sessions/sess_1/messages",
        "POST sessions/sess_1/reopen",
        "POST sessions/sess_1/read",
        "GET unread?reader=x",
        "POST stop",
        "GET registry/specs",
        "GET registry/specs/x",
        "GET registry/graph",
        "GET registry/problems",
        "GET registry/events",
        "POST registry/scan",
        "GET messages/1",
        "GET unread/count",
        "POST read",
        "GET activity",
        "POST prune",
    ];
    let wrong_token = "Authorization: Bearer 00000000000000000000000000000000\r\n";
    let open = ["GET agents", "GET status"];
    for route in guarded.into_iter().chain(open) {
        let line = route.replace(' ', " /api/");
        let expected = if open.contains(&route) { 200 } else { 401 };
        assert_eq!(status(&line, "Host: localhost:1\r\n"), expected, "{line}");
        assert_eq!(status(&line, wrong_token), expected, "{line}");
        for foreign in [
            "Origin: http://127.0.0.1\r\n",
            "origin:\r\n",
            "Host: example.com\r\n",
            "Host: localhost\r\nHost: example.com\r\n",
        ] {
            assert_eq!(
                status(&line, &(web.bearer() + foreign)),
                403,
                "{line} {foreign}"
            );
        }
    }
    assert_eq!(status("GET /nope", ""), 404);
    assert_eq!(status("POST /api/agents", ""), 405);
}

#[test]
fn state_is_private_and_the_token_is_new_each_run() {
    let world = World::new();
    let web = world.project("web");
    web.write(".tala/state/token", "from the clone");
    web.sh("chmod 777 .tala/state && umask 0 && tala send hi")
        .ok();
    let state = web.path.join(".tala/state");
    let mode = |name: &str| state.join(name).metadata().unwrap().mode() & 0o777;
    assert_eq!(mode(""), 0o700);
    for name in ["token", "journal", "log"] {
        assert_eq!(mode(name), 0o600, "{name}");
    }
    assert_eq!(web.read(".tala/state/token").len(), 32);
}

#[test]
fn the_token_never_goes_to_whoever_took_the_port() {
    let world = World::new();
    let web = world.project("web");
    let usurper = usurp(&web);
    web.tala("status").fails(1, "");
    web.tala("stop").ok();
    web.tala("send hi").ok();
    assert_eq!(usurper.heads(), [""; 0]);
}

#[test]
fn the_session_routes_answer_as_documented() {
    let world = World::new();
    let web = world.project("web");
    web.tala("start").ok();
    let made = web.call("POST /api/sessions", json!({"name": "a/b c"}));
    assert_eq!(made.status, 201);
    assert_eq!(made.json()["session_id"], json!("sess_1"));
    assert_eq!(made.json()["name"], json!("a/b c"));
    assert_eq!(
        web.call("POST /api/sessions", json!({"name": "a/b c"}))
            .status,
        200
    );
    let draft = json!({"sender": "ann", "content": "hi", "idempotency_key": "k"});
    let first = web.call(MESSAGES, draft.clone());
    let again = web.call(MESSAGES, draft.clone());
    assert_eq!(first.status, 201);
    assert_eq!(again.status, 200);
    assert_eq!(first.body, again.body);
    assert_eq!(
        web.get("/api/sessions/sess_1/messages?since=0"),
        json!([first.json()])
    );
    assert_eq!(web.get("/api/sessions/sess_1/messages?since=1"), json!([]));
    for (line, body, status) in [
        (MESSAGES, json!({"sender": "ann"}), 400),
        (MESSAGES, json!({"sender": "a\tb", "content": "hi"}), 400),
        (
            MESSAGES,
            json!({"sender": "n".repeat(257), "content": "hi"}),
            413,
        ),
        ("POST /api/sessions", json!({"name": ""}), 400),
        ("POST /api/sessions/sess_9/messages", draft, 404),
        (
            "GET /api/sessions/sess_1/messages?since=x",
            Value::Null,
            400,
        ),
        ("GET /api/unread?reader=%ff", Value::Null, 400),
    ] {
        assert_eq!(web.call(line, body).status, status, "{line}");
    }
}

#[test]
fn a_message_may_be_one_mebibyte_of_anything() {
    let world = World::new();
    let web = world.project("web");
    let texts = ["\"\n".repeat(1 << 19), "\u{1}".repeat(1 << 20)];
    for text in &texts {
        web.command("send").feed(text).ok();
    }
    web.kill();
    assert!(each(&web.json("history -s general"), "content") == json!(texts));
    let too_long = "x".repeat((1 << 20) + 1);
    web.command("send")
        .feed(&too_long)
        .fails(2, "the limit of 1 MiB");
    let response = web.call(MESSAGES, json!({"sender": "ann", "content": too_long}));
    assert!(response.status == 413);
    assert!(response.body.contains("1 MiB"));
}

#[test]
fn a_change_never_gets_a_304_and_no_change_soon_does() {
    let world = World::new();
    let web = world.project("web");
    web.tala("send hi").ok();
    for path in ["/api/agents", "/api/registry/specs"] {
        let get = |since: &str| {
            web.raw(format!(
                "GET {path} HTTP/1.1\r\n{}If-Modified-Since: {since}\r\n\r\n",
                web.bearer()
            ))
        };
        let date = || get("never").header("Last-Modified").unwrap().to_owned();
        for n in 0..10 {
            let before = date();
            web.call(MESSAGES, json!({"sender": "ann", "content": "hi"}));
            web.spec("ann", &format!("color: c{n}"));
            web.call("POST /api/registry/scan", Value::Null);
            assert_eq!([get(&before).status, get(&before).status], [200, 200]);
        }
        until("an unchanged list gets a 304", || {
            let response = get(&date());
            response.status == 304 && response.body.is_empty()
        });
    }
}
