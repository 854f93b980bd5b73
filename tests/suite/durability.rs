//! What is acknowledged is there, once, whatever happens next.

use std::collections::{BTreeMap, BTreeSet};
use std::thread;

use serde_json::{Value, json};

use crate::fixture::*;

const JOURNAL: &str = ".tala/state/journal";

const HEADER_LENGTH: usize = "tala-journal 1\n".len();

fn contents(project: &Folder) -> Value {
    each(&project.json("history"), "content")
}

/// What `/api/agents` should say of `messages`, given the ids of the closed sessions.
fn recount(messages: &[Value], closed: &BTreeSet<&str>) -> Value {
    let mut timestamps = BTreeMap::<&str, Vec<&str>>::new();
    for message in messages {
        if closed.contains(message["session_id"].as_str().unwrap()) {
            continue;
        }
        let sender = message["sender"].as_str().unwrap();
        let timestamp = message["timestamp"].as_str().unwrap();
        timestamps.entry(sender).or_default().push(timestamp);
    }
    let mut agents = Vec::new();
    for (sender, sent) in timestamps {
        let last = sent.iter().max();
        agents.push(json!({"sender": sender, "last_seen": last, "message_count": sent.len()}));
    }
    Value::Array(agents)
}

#[test]
fn the_totals_agree_with_a_recount_after_random_work() {
    for seed in 1..=3 {
        let world = World::new();
        let mut dice = Dice(seed);
        let web = world.project("web");
        let mut messages = Vec::<Value>::new();
        let mut closed = BTreeSet::new();
        web.tala("start").ok();
        let sessions = ["a", "b", "c", "d"].map(|name| {
            web.call("POST /api/sessions", json!({"name": name})).json()["session_id"].clone()
        });
        for step in 0..200 {
            let id = sessions[dice.below(4)].as_str().unwrap();
            match dice.below(20) {
                0 => web.kill(),
                1 => {
                    web.tala("stop").ok();
                }
                2..5 => {
                    let response = web.call(&format!("DELETE /api/sessions/{id}"), Value::Null);
                    assert_eq!(response.status, 200);
                    closed.insert(id);
                }
                5..9 => {
                    let route = format!("POST /api/sessions/{id}/reopen");
                    assert_eq!(web.call(&route, Value::Null).status, 200);
                    closed.remove(id);
                }
                _ => {
                    let draft =
                        json!({"sender": dice.pick(&["ann", "bob", "Zed", "é"]), "content": "hi"});
                    let response = web.call(&format!("POST /api/sessions/{id}/messages"), draft);
                    assert_eq!(response.status, if closed.contains(id) { 409 } else { 201 });
                    if response.status == 201 {
                        messages.push(response.json());
                    }
                }
            }
            if !web.is_running() {
                web.tala("start").ok();
            }
            let expected = recount(&messages, &closed);
            assert_eq!(web.get("/api/agents"), expected, "seed {seed}, step {step}");
        }
    }
}

#[test]
fn a_journal_cut_at_any_byte_keeps_every_whole_record() {
    let world = World::new();
    let web = world.project("web");
    for command in ["send a --key 1", "send é --key 2", "close general", "stop"] {
        web.tala(command).ok();
    }
    let whole = web.read(JOURNAL).into_bytes();
    for cut in 0..=whole.len() {
        web.write(JOURNAL, &whole[..cut]);
        web.write(".tala/state/log", "");
        // A record that lacks only its newline is whole.
        let mended = if cut > HEADER_LENGTH && whole.get(cut) == Some(&b'\n') {
            cut + 1
        } else {
            cut
        };
        let kept = whole[..mended]
            .iter()
            .rposition(|&byte| byte == b'\n')
            .map_or(0, |at| at + 1);
        let records = whole[..kept]
            .iter()
            .filter(|&&byte| byte == b'\n')
            .count()
            .saturating_sub(1);
        let expected = [
            json!([]),
            json!([[0, false]]),
            json!([[1, false]]),
            json!([[2, false]]),
            json!([[2, true]]),
        ];
        let sessions = web.json("list");
        let found: Value = sessions
            .as_array()
            .unwrap()
            .iter()
            .map(|session| json!([session["message_count"], session["closed"]]))
            .collect();
        assert_eq!(found, expected[records], "cut at {cut}");
        let log = web.read(".tala/state/log");
        assert_eq!(log.contains("torn"), kept < cut, "cut at {cut}");
        let was_repaired = kept != cut || cut == 0;
        assert_eq!(log.contains("journal: "), was_repaired, "cut at {cut}");
        assert_eq!(
            web.read(JOURNAL).as_bytes(),
            &whole[..kept.max(HEADER_LENGTH)],
            "cut at {cut}"
        );
        web.kill();
    }
}

#[test]
fn damage_at_any_byte_is_reported_and_the_file_is_kept() {
    let world = World::new();
    let web = world.project("web");
    for command in ["send a --key 1", "send b --key 2", "stop"] {
        web.tala(command).ok();
    }
    let whole = web.read(JOURNAL);
    for at in 0..whole.len() {
        let damaged = format!("{}~{}", &whole[..at], &whole[at + 1..]);
        web.write(JOURNAL, &damaged);
        let line = whole[..at].matches('\n').count() + 1;
        web.tala("send c")
            .fails(2, &format!("journal: damaged at line {line}"));
        assert_eq!(web.read(JOURNAL), damaged);
    }
    // The error says to delete the line, so that must work, for a message and for its session.
    let without = |line: usize| {
        let mut lines: Vec<&str> = whole.split_inclusive('\n').collect();
        lines.remove(line);
        lines.concat()
    };
    web.write(JOURNAL, without(2));
    assert_eq!(contents(&web), json!(["b"]));
    web.kill();
    web.write(JOURNAL, without(1));
    assert_eq!(
        each(&web.json("history -s sess_1"), "content"),
        json!(["a", "b"])
    );
}

#[test]
fn kills_under_concurrent_senders_lose_and_repeat_nothing() {
    let world = World::new();
    let mut dice = Dice(7);
    let web = world.project("web");
    web.tala("start").ok();
    let texts = |sender: usize| (0..30).map(move |n| format!("{sender}-{n}"));
    let mut kills = 0;
    thread::scope(|scope| {
        let web = &web;
        let mut senders = Vec::new();
        for sender in 0..4 {
            senders.push(scope.spawn(move || {
                for text in texts(sender) {
                    web.tala(&format!("send {text} --as s{sender}")).ok();
                }
            }));
        }
        // Kills also fall on rewrites, which the senders carry on through.
        senders.push(scope.spawn(move || {
            for _ in 0..15 {
                let id = &web.json("send doomed --as pruner")["id"];
                let pruned = web.tala(&format!("prune --message {id}"));
                // After a kill, the retry may find that the first try has deleted it.
                assert!(
                    pruned.code == 0 || pruned.err.contains("none with this id"),
                    "{pruned:?}"
                );
            }
        }));
        let done = || senders.iter().all(|sender| sender.is_finished());
        let size = || web.path.join(JOURNAL).metadata().unwrap().len();
        while !done() {
            let next = size() + 1 + dice.below(500) as u64;
            until("more is written", || {
                done() || (size() >= next && web.is_running())
            });
            if web.is_running() {
                web.kill();
                kills += 1;
            }
        }
    });
    assert!(kills > 1);
    web.tala("history --from pruner").fails(1, "");
    for sender in 0..4 {
        assert_eq!(
            each(&web.json(&format!("history --from s{sender}")), "content"),
            texts(sender).collect::<Value>()
        );
    }
}

#[test]
fn a_full_disk_fails_that_send_and_later_ones_work() {
    let world = World::new();
    let web = world.project("web");
    web.sh("ulimit -f 64 && tala send before").ok();
    web.command("send")
        .feed("x".repeat(200_000))
        .fails(2, "journal: File too large; nothing was stored");
    web.tala("send after").ok();
    web.kill();
    assert_eq!(contents(&web), json!(["before", "after"]));
}

#[test]
#[cfg(target_os = "linux")]
#[cfg_attr(target_env = "musl", ignore = "a static program preloads nothing")]
fn nothing_is_acknowledged_before_it_is_synced_and_probes_do_not_wait_for_that() {
    let world = World::new();
    let web = world.project("web");
    web.command("send first")
        .env("LD_PRELOAD", process::faults())
        .env("STALL", web.path.join("stall"))
        .run()
        .ok();
    for (command, before) in [
        ("send second", json!([1])),
        ("close general", json!([2])),
        ("reopen general", json!([])),
    ] {
        web.write("stall", "");
        let mut running = web.command(command).begin();
        until("the sync has begun", || {
            web.path.join("stall.entered").exists()
        });
        assert_eq!(each(&web.get("/api/agents"), "message_count"), before);
        assert!(
            running.child.try_wait().unwrap().is_none(),
            "{command} returned before its sync"
        );
        web.remove("stall");
        running.finish().ok();
        web.remove("stall.entered");
    }
}

#[test]
#[cfg(target_os = "linux")]
#[cfg_attr(target_env = "musl", ignore = "a static program preloads nothing")]
fn a_sync_falls_back_where_it_is_unsupported_and_not_where_it_has_failed() {
    let world = World::new();
    let send = |project: &str, error: i32| {
        let mut send = world.project(project).command("send hello");
        send.env("LD_PRELOAD", process::faults());
        send.env("SYNC_ERROR", error.to_string()).run()
    };
    send("network", libc::ENOTSUP).clean();
    send("broken", libc::EIO).fails(2, "Input/output error");
}
