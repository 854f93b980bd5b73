//! `tala discover`: every row of the probe table.

use std::io::{self, Write};
use std::sync::{Arc, Barrier};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use crate::fixture::http::*;
use crate::fixture::*;

/// A timeout so long that only a daemon that never answers reaches it.
const PATIENT: &str = "discover --long --timeout 30s";

#[test]
fn a_port_that_accepts_is_running_whatever_it_answers() {
    let world = World::new();
    let elsewhere = Mock::answering(reply("200 OK", AGENTS));
    let answers = [
        reply("500 Oops", AGENTS),
        reply("404 Not Found", ""),
        format!(
            "HTTP/1.1 302 Found\r\nLocation: http://127.0.0.1:{}/api/agents\r\nContent-Length: 0\r\n\r\n",
            elsewhere.port
        ),
        reply("200 OK", "<html>"),
        reply("200 OK", r#"[{"sender": 1}]"#),
        reply("200 OK", &format!("{AGENTS}{}", " ".repeat(4 << 20))),
        format!("HTTP/1.1 200 OK\r\nX: {}\r\n\r\n", "x".repeat(1 << 20)),
        "HTTP/1.1 200 OK\r\nContent-Length: 1000000000000\r\n\r\n[]".into(),
        "SSH-2.0-server\r\n".into(),
        String::new(),
    ];
    let mocks = answers.map(Mock::answering);
    for (n, mock) in mocks.iter().enumerate() {
        world.project(&format!("p{n}")).point_at(mock.port);
    }
    let found = world.folder("me").json(PATIENT);
    assert_eq!(each(&found, "probe"), json!(vec!["error"; mocks.len()]));
    for row in found.as_array().unwrap() {
        assert_eq!(row["daemon_running"], true);
        assert_eq!(row["agents"], json!([]));
    }
    assert_eq!(
        found[5]["problems"],
        json!(["the reply is larger than the limit of 4 MiB"])
    );
    assert_eq!(elsewhere.heads(), [""; 0], "a redirect was followed");
}

#[test]
fn a_record_that_leads_nowhere_is_stopped() {
    let world = World::new();
    let (port, _held) = closed_port();
    world.project("0").point_at(port);
    world.project("1");
    let invalid = [
        "",
        "{",
        "[]",
        "{}",
        r#"{"port": 0}"#,
        r#"{"port": 65536}"#,
        r#"{"port": "http"}"#,
        r#"{"port": -1}"#,
    ];
    for (n, text) in invalid.iter().enumerate() {
        let project = world.project(&format!("2{n}"));
        project.write(".tala/daemon.json", text);
    }
    world.project("3").sh("mkfifo .tala/daemon.json").ok();
    let run = world.folder("me").tala("discover --long --json").ok();
    assert_eq!(
        each(&run.json(), "probe"),
        json!([vec!["refused", "absent"], vec!["invalid"; 9]].concat())
    );
    assert_eq!(each(&run.json(), "daemon_running"), json!(vec![false; 11]));
    assert_eq!(run.err.matches("/.tala/daemon.json: ").count(), 9);
    run.warns("25/.tala/daemon.json: port: must be from 1 to 65535");
}

#[test]
fn a_foreign_record_is_judged_by_its_port_and_each_address_is_asked_once() {
    let world = World::new();
    let mock = Mock::answering(reply("200 OK", AGENTS));
    let records = [
        json!({"port": mock.port.to_string()}),
        json!({"port": mock.port, "pid": 999_999_999, "host": "127.0.0.1", "protocol_version": 1}),
        json!({"port": f64::from(mock.port), "pid": 999_999_999, "instance": "theirs"}),
    ];
    for (n, record) in records.iter().enumerate() {
        let project = world.project(&format!("p{n}"));
        project.write(".tala/daemon.json", utf16(&record.to_string()));
    }
    let agents: Value = serde_json::from_str(AGENTS).unwrap();
    assert_eq!(
        each(&world.folder("me").json(PATIENT), "agents"),
        json!([agents, agents, agents])
    );
    let heads = mock.heads();
    assert_eq!(heads.len(), 1, "{heads:?}");
    assert!(
        heads[0].starts_with("GET /api/agents HTTP/1.1"),
        "{heads:?}"
    );
}

#[test]
fn our_dead_daemon_is_stale_whoever_has_its_port() {
    let world = World::new();
    let usurper = usurp(&world.project("web"));
    let found = world.folder("me").json(PATIENT);
    assert_eq!(found[0]["probe"], json!("stale"));
    assert_eq!(found[0]["daemon_running"], json!(false));
    assert_eq!(usurper.heads(), [""; 0]);
}

#[test]
fn a_copy_of_a_checkout_does_not_have_its_daemon() {
    let world = World::new();
    let web = world.project("web");
    let copy = world.folder("web2");
    web.tala("send hi").ok();
    copy.sh("mkdir -p .tala/state").ok();
    copy.sh("cp ../web/.tala/*.json .tala").ok();
    copy.sh("cp ../web/.tala/state/token ../web/.tala/state/journal .tala/state")
        .ok();
    assert_eq!(
        each(&world.folder("me").json(PATIENT), "probe"),
        json!(["ok", "stale"])
    );
    copy.tala("send mine").ok();
    assert_eq!(each(&web.json("history"), "content"), json!(["hi"]));
}

#[test]
fn the_shared_daemon_is_used_only_when_asked_for() {
    let world = World::new();
    let mock = Mock::answering(reply("200 OK", AGENTS));
    let me = world.folder("me");
    let (port, _held) = closed_port();
    world.project("bare");
    world.project("own").point_at(port);
    world.folder(&world.home).point_at(mock.port);
    assert_eq!(
        each(&me.json(PATIENT), "probe"),
        json!(["absent", "refused"])
    );
    assert_eq!(
        each(&me.json(&format!("{PATIENT} --shared")), "probe"),
        json!(["ok", "refused"])
    );
    let run = me
        .command("discover -l --shared --json")
        .env("TALA_HOME", &me.path)
        .run();
    assert_eq!(each(&run.json(), "probe"), json!(["absent", "refused"]));
}

#[test]
fn proxies_are_ignored() {
    let world = World::new();
    let proxy = Mock::answering(reply("502 Bad Gateway", ""));
    let web = world.project("web");
    let variables = ["http_proxy", "HTTP_PROXY", "ALL_PROXY", "all_proxy"]
        .map(|name| (name, format!("http://127.0.0.1:{}", proxy.port)));
    web.command("send hi").envs(variables.clone()).run().ok();
    let mut discover = web.command(&format!("{PATIENT} --self --json"));
    assert_eq!(discover.envs(variables).run().json()[0]["probe"], "ok");
    assert_eq!(proxy.heads(), [""; 0]);
}

#[test]
fn hung_and_dripping_daemons_are_running_with_no_agents() {
    let world = World::new();
    let hung = Mock::new(|mut stream| {
        let _ = io::copy(&mut stream, &mut io::sink());
    });
    let dripping = Mock::new(|mut stream| {
        let _ = stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 1000000\r\n\r\n");
        while stream.write_all(b" ").is_ok() {
            thread::sleep(Duration::from_millis(5));
        }
    });
    world.project("dripping").point_at(dripping.port);
    world.project("hung").point_at(hung.port);
    let found = world.folder("me").json("discover -l --timeout 200ms");
    assert_eq!(
        each(&found, "probe"),
        json!(["unresponsive", "unresponsive"])
    );
    assert_eq!(each(&found, "daemon_running"), json!([true, true]));
}

/// None of them answers until all have been asked, so they answer only if their waits overlap.
#[test]
fn dozens_of_stuck_probes_overlap() {
    let world = World::new();
    let all_asked = Arc::new(Barrier::new(60));
    let stuck = |n| {
        let all_asked = Arc::clone(&all_asked);
        let mock = Mock::new(move |mut stream| {
            all_asked.wait();
            let _ = stream.write_all(reply("200 OK", AGENTS).as_bytes());
        });
        world.project(&format!("p{n}")).point_at(mock.port);
        mock
    };
    let _mocks: Vec<Mock> = (0..60).map(stuck).collect();
    assert_eq!(
        each(&world.folder("me").json(PATIENT), "probe"),
        json!(vec!["ok"; 60])
    );
}

#[test]
fn few_descriptors_never_make_a_daemon_look_stopped() {
    let world = World::new();
    let mocks: Vec<Mock> = (0..40)
        .map(|_| Mock::answering(reply("200 OK", AGENTS)))
        .collect();
    for n in 0..2000 {
        let port = mocks[n % mocks.len()].port;
        world.project(&format!("p{n}")).point_at(port);
    }
    let me = world.folder("me");
    for limit in [256, 20, 6, 5, 4] {
        let run = me.sh(&format!("ulimit -n {limit} && exec tala {PATIENT} --json"));
        if run.code == 0 || limit >= 20 {
            assert_eq!(
                each(&run.json(), "probe"),
                json!(vec!["ok"; 2000]),
                "under ulimit -n {limit}"
            );
        } else {
            assert_eq!(run.fails(2, &os_error(libc::EMFILE)).out, "");
        }
    }
}
