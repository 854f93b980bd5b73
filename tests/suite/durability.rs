//! What is acknowledged is there, once, whatever happens next.

use std::collections::{BTreeMap, BTreeSet};
use std::thread;

use serde_json::{Value, json};

use crate::fixture::*;

const JOURNAL: &str = ".tala/state/journal";

const HEADER: usize = "tala-journal 1\n".len();

fn contents(project: &Folder) -> Value {
    each(&project.json("history"), "content")
}

#[test]
fn the_totals_agree_with_a_recount_after_random_work() {
    for seed in 1..=3 {
        let (world, mut dice) = (World::new(), Dice(seed));
        let web = world.project("web");
        let (mut messages, mut closed) = (Vec::<Value>::new(), BTreeSet::new());
        web.tala("start").ok();
        let sessions = ["a", "b", "c", "d"].map(|name| {
            web.call("POST /api/sessions", json!({"name": name})).json()["session_id"].clone()
        });
        for step in 0..200 {
            let id = sessions[dice.below(4)].as_str().unwrap();
            match dice.below(20) {
                0 => web.kill(),
                1 => drop(web.tala("stop").ok()),
                2..5 => {
                    assert_eq!(
                        web.call(&format!("DELETE /api/sessions/{id}"), Value::Null)
                            .status,
                        200
                    );
                    closed.insert(id);
                }
                5..9 => {
                    assert_eq!(
                        web.call(&format!("POST /api/sessions/{id}/reopen"), Value::Null)
                            .status,
                        200
                    );
                    closed.remove(id);
                }
                _ => {
                    let draft =
                        json!({"sender": dice.pick(&["ann", "bob", "Zed", "é"]), "content": "hi"});
                    let response = web.call(&format!("POST /api/sessions/{id}/messages"), draft);
                    assert_eq!(response.status, if closed.contains(id) { 409 } else { 201 });
                    messages.extend((response.status == 201).then(|| response.json()));
                }
            }
            if !web.is_running() {
                web.tala("start").ok();
            }
            let mut recount = BTreeMap::<&str, (u64, &str)>::new();
            for message in messages
                .iter()
                .filter(|message| !closed.contains(message["session_id"].as_str().unwrap()))
            {
                let (count, last) = recount
                    .entry(message["sender"].as_str().unwrap())
                    .or_default();
                (*count, *last) = (*count + 1, message["timestamp"].as_str().unwrap().max(last));
            }
            let expected: Value = recount
                .iter()
                .map(|(sender, (count, last))| json!({"sender": sender, "last_seen": last, "message_count": count}))
                .collect();
            assert_eq!(web.get("/api/agents"), expected, "seed {seed}, step {step}");
        }
    }
}

#[test]
fn a_journal_cut_at_any_byte_keeps_every_whole_record() {
    let world = World::new();
    let web = world.project("web");
    ["send a --key 1", "send é --key 2", "close general", "stop"]
        .iter()
        .for_each(|command| drop(web.tala(command).ok()));
    let whole = web.read(JOURNAL).into_bytes();
    for cut in 0..=whole.len() {
        web.write(JOURNAL, &whole[..cut]);
        web.write(".tala/state/log", "");
        // A record that lacks only its newline is whole.
        let mended = if cut > HEADER && whole.get(cut) == Some(&b'\n') {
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
        assert_eq!(
            web.read(".tala/state/log").contains("torn"),
            kept < cut,
            "cut at {cut}"
        );
        assert_eq!(
            web.read(".tala/state/log").contains("journal: "),
            kept != cut || cut == 0,
            "cut at {cut}"
        );
        assert_eq!(
            web.read(JOURNAL).as_bytes(),
            &whole[..kept.max(HEADER)],
            "cut at {cut}"
        );
        web.kill();
    }
}

#[test]
fn damage_at_any_byte_is_reported_and_the_file_is_kept() {
    let world = World::new();
    let web = world.project("web");
    ["send a --key 1", "send b --key 2", "stop"]
        .iter()
        .for_each(|command| drop(web.tala(command).ok()));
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
        whole
            .split_inclusive('\n')
            .enumerate()
            .filter(|&(n, _)| n != line)
            .map(|(_, text)| text)
            .collect::<String>()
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
    let (world, mut dice) = (World::new(), Dice(7));
    let web = world.project("web");
    web.tala("start").ok();
    let texts = |sender: usize| (0..30).map(move |n| format!("{sender}-{n}"));
    let mut kills = 0;
    thread::scope(|scope| {
        let web = &web;
        let send_all = |sender| {
            scope.spawn(move || {
                texts(sender)
                    .for_each(|text| drop(web.tala(&format!("send {text} --as s{sender}")).ok()))
            })
        };
        let senders: Vec<_> = (0..4).map(send_all).collect();
        let (done, size) = (
            || senders.iter().all(|sender| sender.is_finished()),
            || web.path.join(JOURNAL).metadata().unwrap().len(),
        );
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
