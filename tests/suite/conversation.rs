//! `send`, `wait`, `history`, `list`, `close` and `reopen`.

use std::io::Write;

use serde_json::{Value, json};

use crate::fixture::*;

/// The texts that `tala wait` gives at once, which marks them read.
fn unread(project: &Folder, flags: &str) -> Value {
    let run = project.tala(&format!("wait --timeout 0 --json {flags}"));
    each(&run.json(), "content")
}

#[test]
fn a_question_is_answered_by_the_command_that_wait_shows() {
    let world = World::new();
    let api = world.project("api");
    let web = world.project("web");
    let asking = api.command("send --to web --wait --json question").begin();
    let shown = web.tala("wait").clean();
    let reference = web.reference(1);
    let heading = format!("{reference} from api to everyone in api at 20");
    assert!(shown.starts_with(&heading), "{shown}");
    let reply = format!("Reply: tala send --reply-to {reference} 'TEXT'");
    assert!(
        shown.ends_with(&format!("Z (question)\nquestion\n{reply}\n")),
        "{shown}"
    );
    web.sh(shown.split_once("Reply: ").unwrap().1).ok();
    let reply = asking.finish().ok().json();
    assert_eq!(reply["sender"], json!("web"));
    assert_eq!(reply["content"], json!("TEXT"));
    assert_eq!(unread(&api, ""), json!([]));
    assert_eq!(unread(&web, ""), json!([]));
}

#[test]
fn a_late_reply_reaches_a_plain_wait_even_after_a_close_and_a_stop() {
    let world = World::new();
    let api = world.project("api");
    let web = world.project("web");
    api.tala("send --to web --wait --timeout 10ms question")
        .fails(3, "the message was stored");
    for command in ["send not-for-api", "send -s api late", "close api", "stop"] {
        web.tala(command).ok();
    }
    let received = api.json("wait");
    assert_eq!(each(&received, "content"), json!(["late"]));
    assert_eq!(received[0]["project"], json!(web.path));
    assert_eq!(
        api.tala("wait --timeout 0")
            .fails(3, "no message for api")
            .out,
        ""
    );
}

#[test]
fn the_reply_command_is_safe_to_run_whatever_the_session_is_called() {
    let world = World::new();
    let api = world.project("api");
    let web = world.project("it's web");
    let session = r"a\'; touch owned; echo $(touch owned)";
    api.command("send question --as a&b --to")
        .arg(&web.path)
        .args(["-s", session])
        .run()
        .ok();
    web.command("send answer -s").arg(session).run().ok();
    let shown = api.tala("wait --as a&b").clean();
    let (_, reply_command) = shown.split_once("Reply: ").unwrap();
    api.sh(reply_command).clean();
    let history = web.command("history --json -s").arg(session).run().json();
    assert_eq!(each(&history, "sender"), json!(["a&b", "it's web", "a&b"]));
    assert!(!api.path.join("owned").exists());
}

#[test]
fn each_agent_in_a_checkout_has_its_own_unread_messages() {
    let world = World::new();
    let web = world.project("web");
    web.tala("send one --as ann").ok();
    web.command("send two").env("TALA_AGENT", "bob").run().ok();
    web.tala("send three -s side").ok();
    assert_eq!(
        each(&web.json("history -s general"), "sender"),
        json!(["ann", "bob"])
    );
    assert_eq!(
        each(&web.json("list --as ann"), "unread_count"),
        json!([1, 1])
    );
    assert_eq!(unread(&web, "--as ann -s side"), json!(["three"]));
    assert_eq!(unread(&web, "--as ann"), json!(["two"]));
    assert_eq!(unread(&web, "--as bob"), json!(["one", "three"]));
    web.kill();
    assert_eq!(unread(&web, "--as bob"), json!([]));
    assert_eq!(unread(&web, ""), json!(["one", "two"]));
}

#[test]
fn a_reply_is_the_only_message_that_send_marks_read() {
    let world = World::new();
    let web = world.project("web");
    web.tala("send earlier --as bob").ok();
    let asking = web.command("send question --wait --as ann").begin();
    assert_eq!(
        each(&web.json("wait --as bob"), "content"),
        json!(["question"])
    );
    web.tala("send answer --as bob --reply-to 2").ok();
    assert!(asking.finish().clean().ends_with("\nanswer\n"));
    assert_eq!(unread(&web, "--as ann"), json!(["earlier"]));
}

#[test]
#[cfg(target_os = "linux")]
fn a_message_that_could_not_be_printed_stays_unread() {
    let world = World::new();
    let web = world.project("web");
    web.tala("send hi --as ann").ok();
    web.sh("tala wait >/dev/full").fails(2, "No space left");
    assert_eq!(unread(&web, ""), json!(["hi"]));
}

#[test]
fn a_follower_carries_on_through_restarts_and_new_contacts() {
    let world = World::new();
    let api = world.project("api");
    let web = world.project("web");
    let follower = api.command("wait --follow --json").begin();
    let expect = |project: &Folder, text: &str| {
        project.tala(&format!("send {text} -s api --as ann")).ok();
        assert_eq!(follower.next()["content"], text);
        until("it is marked read", || {
            api.json(&format!("list --to {}", project.path.display()))[0]["unread_count"] == 0
        });
    };
    expect(&api, "first");
    api.kill();
    expect(&api, "after-kill");
    api.tala("stop").ok();
    expect(&api, "after-stop");
    api.tala("send --to web question").ok();
    expect(&web, "abroad");
}

#[test]
fn a_backlog_of_several_batches_is_one_array() {
    let world = World::new();
    let web = world.project("web");
    let texts = ["a", "b", "c", "d"].map(|letter| letter.repeat(600_000));
    for text in &texts {
        web.command("send --as ann").feed(text).ok();
    }
    // `assert_eq!` would print megabytes on a failure.
    assert!(unread(&web, "") == json!(texts));
    assert!(each(&web.json("history"), "content") == json!(texts));
    assert_eq!(unread(&web, ""), json!([]));
}

#[test]
fn text_comes_whole_from_standard_input_and_is_escaped_for_people() {
    let world = World::new();
    let web = world.project("web");
    let mut sending = web.command("send --json").begin();
    sending.stdin().write_all(b"one\n\ttwo").unwrap();
    web.tala("start").ok();
    sending.stdin().write_all(b" \x1b[2J\r\n").unwrap();
    assert_eq!(
        sending.finish().ok().json()["content"],
        "one\n\ttwo \u{1b}[2J\r\n"
    );
    assert!(
        web.tala("history")
            .clean()
            .ends_with("\none\n\ttwo \\x1b[2J\\r\n")
    );
    assert_eq!(
        web.tala("send --json -- --wait").ok().json()["content"],
        "--wait"
    );
    web.command("send").feed("\n").fails(2, "must not be empty");
    web.command("send")
        .feed(b"\xFF")
        .fails(2, "not valid UTF-8");
}

#[test]
fn a_key_makes_a_retry_harmless() {
    let world = World::new();
    let web = world.project("web");
    let first = web.json("send hi --key k");
    web.kill();
    assert_eq!(web.json("send hi --key k"), first);
    web.tala("send other --key k")
        .fails(2, "already used for message 1");
    assert_eq!(web.json("send hi --key k --as ann")["id"], 2);
    web.tala("close general").ok();
    assert_eq!(web.json("send hi --key k"), first);
}

#[test]
fn sessions_are_listed_read_closed_and_reopened() {
    let world = World::new();
    let web = world.project("web");
    assert_eq!(web.json("history"), json!([]));
    for arguments in ["a --as ann", "b", "c --as ann", "d"] {
        web.json(&format!("send {arguments}"));
    }
    let history = |flags: &str| each(&web.json(&format!("history {flags}")), "content");
    assert_eq!(history("--since 2"), json!(["c", "d"]));
    assert_eq!(history("--limit 3"), json!(["b", "c", "d"]));
    assert_eq!(history("--from ann --limit 1"), json!(["c"]));
    web.tala("close general").ok();
    assert!(web.tala("list").clean().starts_with(
        "SESSION  STATE   MESSAGES  UNREAD  LAST\ngeneral  closed         4       2  "
    ));
    web.tala("send e").fails(2, "tala reopen general");
    web.tala("reopen genral").fails(1, "did you mean general?");
    web.tala("history -s nope").fails(1, "no such session");
    assert_eq!(web.json("reopen general")["closed"], false);
    assert_eq!(web.json("send e -s sess_1")["session_name"], "general");
    assert_eq!(unread(&web, "--as ann -s sess_1"), json!(["b", "d", "e"]));
    web.tala("send e -s sess_2").fails(1, "no such session");
}

#[test]
fn projects_are_addressed_by_name_or_path() {
    let world = World::new();
    let api = world.project("api");
    let one = world.project("one");
    let two = world.project("two");
    one.configure(json!({"name": "web"}));
    two.configure(json!({"name": "web"}));
    api.tala("send --to web hi").fails(
        2,
        &format!(
            "ambiguous; give one of these paths: {}, {}",
            one.path.display(),
            two.path.display()
        ),
    );
    api.tala("send --to wbe hi").fails(2, "did you mean web?");
    api.command("send hi --to")
        .arg("")
        .run()
        .fails(2, "must not be empty");
    world.folder("broken").write(".tala/config.json", "{");
    api.tala("send --to broken hi")
        .fails(2, "broken/.tala/config.json: invalid JSON");
    api.tala("send --to ../none hi")
        .fails(2, "no tala project at this path");
    api.tala("send --project ../two hi").fails(2, "--project");
    api.tala("send --to ../two hi").clean();
    assert_eq!(
        each(&api.json("history --to ../two"), "content"),
        json!(["hi"])
    );
    one.tala("send --to web twin").fails(2, "ambiguous");
    one.tala("send --to two twin").clean();
    assert_eq!(unread(&two, "-s web"), json!(["twin"]));
    assert_eq!(each(&two.json("list"), "name"), json!(["api", "web"]));

    two.configure(json!({}));
    world
        .folder("api/1/2/3/4")
        .tala("send --to two deep")
        .clean();
    let bare = world.folder("bare");
    assert_eq!(
        bare.json("send --to two hi")["sender"],
        bare.sh("id -un").out.trim()
    );
    world
        .folder("bare")
        .tala("send --to two hi --as visitor")
        .clean();
}

#[test]
fn a_message_followed_by_a_close_arrives_and_is_then_over_for_newcomers() {
    let world = World::new();
    let api = world.project("api");
    let web = world.project("web");
    api.tala("send --to web old").ok();
    assert_eq!(unread(&web, "--as earlier"), json!(["old"]));
    api.tala("send --to web notice").ok();
    api.tala("close --to web api").ok();
    assert_eq!(unread(&web, ""), json!(["notice"]));
    assert_eq!(unread(&web, ""), json!([]));
    assert_eq!(unread(&web, "--as later"), json!([]));
}

#[test]
fn trouble_in_another_project_holds_up_no_message() {
    let world = World::new();
    let web = world.project("web");
    let hung = world.project("hung");
    let _gone = world.project("gone");
    web.tala("send --to hung q").ok();
    web.tala("send --to gone q").ok();
    web.tala("-C ../gone send -s web late").ok();
    web.tala("-C ../gone stop").ok();
    web.sh("mkdir -p ../far/off && mv ../gone ../far/off").ok();
    assert_eq!(unread(&web, ""), json!(["late"]));
    signal(hung.pid(), "STOP");
    web.tala("send local --as ann").ok();
    // Had it waited for the hung daemon, it would have warned of that.
    assert!(web.tala("wait").clean().contains("\nlocal\n"));
}

#[test]
fn a_timeout_names_the_command_that_gets_the_reply() {
    let world = World::new();
    let bare = world.folder("bare");
    let web = world.project("web");
    let error = bare
        .tala("send --to web --as bob --wait --timeout 0 question")
        .fails(3, "was stored as 1-")
        .err;
    web.tala("send -s bob answer").ok();
    let suggested = error.split('`').nth(1).unwrap();
    assert!(bare.sh(suggested).clean().contains("\nanswer\n"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_waiter_that_was_suspended_past_its_deadline_does_not_blame_the_daemon() {
    let world = World::new();
    let web = world.project("web");
    // The daemon starts first, so that it does not inherit the waiter's clock.
    web.tala("start").ok();
    let asking = web
        .command("send question --wait --timeout 1s --as ann")
        .env("LD_PRELOAD", process::faults())
        .env("CLOCK_JUMP", web.path.join("jump"))
        .begin();
    web.tala("wait").ok();
    signal(asking.child.id(), "STOP");
    // The poll lasts a second, and the daemon has three more to answer in. The jump passes both.
    web.write("jump", "");
    signal(asking.child.id(), "CONT");
    asking.finish().fails(3, "no reply within 1s");
}
