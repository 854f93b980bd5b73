//! The ways that a client can hurt tiny_http. After each, the same daemon still answers.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};

use serde_json::json;

use crate::fixture::http::*;
use crate::fixture::*;

const PROBE: &str = "GET /api/agents HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: keep-alive\r\n\r\n";
const POLL: &str = "GET /api/unread?reader=ann&since=1&timeout=30";

/// Runs `abuse` against a daemon that holds one message, and checks that the daemon still works.
/// `limits` is a shell command, such as `ulimit`, to run before the daemon starts.
fn survives(limits: &str, abuse: impl FnOnce(&Folder)) {
    let world = World::new();
    let web = world.project("web");
    web.sh(&format!("{limits}\ntala send hi")).ok();
    let record = web.record();
    abuse(&web);
    web.tala("send again").ok();
    assert_eq!(
        web.json("discover --self -l --timeout 30s")[0]["probe"],
        "ok"
    );
    assert_eq!(web.record(), record, "the daemon was replaced");
}

fn has_reply(stream: &TcpStream) -> bool {
    stream.set_nonblocking(true).unwrap();
    let peeked = stream.peek(&mut [0]);
    stream.set_nonblocking(false).unwrap();
    peeked.is_ok()
}

fn post(web: &Folder, headers: &str, body: &str) -> String {
    format!(
        "POST /api/sessions HTTP/1.1\r\n{}{headers}\r\n\r\n{body}",
        web.bearer()
    )
}

#[test]
fn a_declared_length_is_neither_allocated_nor_believed() {
    survives("", |web| {
        for length in ["1000000000000", "99999999999999999999999999"] {
            let request = format!("GET /api/agents HTTP/1.1\r\nContent-Length: {length}\r\n\r\n");
            assert_eq!(web.raw(request).status, 413);
        }
        assert_eq!(
            web.raw("POST /api/sessions HTTP/1.1\r\nContent-Length: 5000\r\n\r\n")
                .status,
            401
        );
        let truncated = web.connect(post(web, "Content-Length: 5000", r#"{"name": "cut"}"#));
        truncated.shutdown(Shutdown::Write).unwrap();
        assert_eq!(Response::read(truncated).status, 400);
        assert_eq!(each(&web.get("/api/sessions"), "name"), json!(["general"]));
    });
}

#[test]
fn malformed_requests_are_refused_with_a_reason() {
    survives("", |web| {
        for (request, status) in [
            ("GET /api/agents HTTP/2.0\r\n\r\n".into(), 505),
            ("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n".into(), 505),
            ("GET /é HTTP/1.1\r\n\r\n".into(), 400),
            (
                "GET /api/agents HTTP/1.1\r\nX: a\rOrigin: b\r\n\r\n".into(),
                400,
            ),
            ("GET /api/agents HTTP/1.1\r\nno colon\r\n\r\n".into(), 400),
            ("junk\r\n\r\n".into(), 400),
            (post(web, "Transfer-Encoding: chunked", "0\r\n\r\n"), 411),
            (
                post(web, "Content-Length: 1\r\nContent-Length: 2", "{}"),
                400,
            ),
            (post(web, "Content-Length: -1", ""), 400),
            (
                format!(
                    "GET /api/agents HTTP/1.1\r\nX: {}\r\n\r\n",
                    "x".repeat(4 << 20)
                ),
                431,
            ),
        ] {
            let response = web.raw(&request);
            assert_eq!(response.status, status, "{request:.60}");
            assert!(response.json()["error"].is_string(), "{request:.60}");
        }
        for request in [
            "GET /api/agents HTTP/1.0\n\n",
            "GET /api/agents HTTP/1.1\r\nConnection: upgrade\r\nTE: x;q=z\r\n\r\n",
        ] {
            assert_eq!(web.raw(request).json()[0]["sender"], "web");
        }
    });
}

#[test]
fn expect_continue_is_answered() {
    survives("", |web| {
        let mut stream = web.connect(post(web, "Expect: 100-continue\r\nContent-Length: 12", ""));
        let mut interim = [0; 25];
        stream.read_exact(&mut interim).unwrap();
        assert_eq!(&interim, b"HTTP/1.1 100 Continue\r\n\r\n");
        stream.write_all(br#"{"name":"x"}"#).unwrap();
        assert_eq!(Response::read(stream).status, 201);
    });
}

/// Each connection is closed after its reply, so Nagle's algorithm never delays a second one.
#[test]
fn bursts_of_keep_alive_clients_are_all_served() {
    survives("", |web| {
        for _ in 0..10 {
            let clients: Vec<TcpStream> = (0..32).map(|_| web.connect(PROBE)).collect();
            for client in clients {
                let response = Response::read(client);
                assert_eq!(response.status, 200);
                assert_eq!(response.header("Connection"), Some("close"));
            }
        }
    });
}

#[test]
fn silent_clients_time_out_and_cannot_use_up_the_descriptors() {
    survives("ulimit -n 128", |web| {
        let mut silent: Vec<TcpStream> = (0..200).map(|_| web.connect("")).collect();
        let unsent_body = web.connect(post(web, "Content-Length: 10", ""));
        assert_eq!(web.raw(PROBE).status, 200);
        assert_eq!(Response::read(unsent_body).status, 408);
        assert_eq!(Response::read(silent.pop().unwrap()).status, 408);
    });
}

#[test]
fn resets_and_clients_that_do_not_read_hold_nobody_up() {
    survives("", |web| {
        for _ in 0..12 {
            web.command("send").feed("x".repeat(1 << 20)).ok();
        }
        let not_reading: Vec<TcpStream> = (0..3)
            .map(|_| web.connect(web.request("GET /api/sessions/sess_1/messages", "")))
            .collect();
        for stream in &not_reading {
            until("its reply has begun", || has_reply(stream));
        }
        web.tala("send meanwhile").ok();
        for _ in 0..50 {
            // Closing with unread input sends a reset.
            let unread = web.connect(PROBE);
            until("its reply has begun", || has_reply(&unread));
            drop(unread);
            drop(web.connect(PROBE));
        }
    });
}

#[test]
fn no_input_reaches_a_header() {
    survives("", |web| {
        let injection = "x%0d%0aInjected:%20yes";
        for line in [
            format!("GET /{injection}"),
            format!("GET /api/registry/specs/{injection}"),
            format!("GET /api/unread?reader={injection}"),
        ] {
            assert!(!web.raw(web.request(&line, "")).head.contains("Injected"));
        }
    });
}

#[test]
fn two_hundred_waiters_are_held_and_all_woken_by_one_send() {
    survives("ulimit -n 1024", |web| {
        let waiters: Vec<TcpStream> = (0..200)
            .map(|_| web.connect(web.request(POLL, "")))
            .collect();
        assert_eq!(
            web.json("discover --self -l --timeout 30s")[0]["probe"],
            "ok"
        );
        assert!(!waiters.iter().any(has_reply));
        web.tala("send wake").ok();
        for waiter in waiters {
            assert_eq!(Response::read(waiter).json()[0]["content"], "wake");
        }
    });
}

#[test]
fn too_many_waiters_get_a_503_and_leave_room_for_the_sender() {
    survives("ulimit -n 128", |web| {
        let waiters: Vec<TcpStream> = (0..40)
            .map(|_| web.connect(web.request(POLL, "")))
            .collect();
        until("the waiters' places are taken", || {
            waiters.iter().any(has_reply)
        });
        web.tala("send wake").ok();
        let statuses: Vec<u16> = waiters
            .into_iter()
            .map(|waiter| Response::read(waiter).status)
            .collect();
        assert!(statuses.contains(&200), "{statuses:?}");
        assert!(statuses.contains(&503), "{statuses:?}");
        assert!(
            statuses.iter().all(|status| [200, 503].contains(status)),
            "{statuses:?}"
        );
    });
}
