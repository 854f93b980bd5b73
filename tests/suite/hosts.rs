//! The hosts file, `--host`, and what is said of a host that fails. `make ssh-check` has the real ssh.

use serde_json::json;

use crate::fixture::*;

#[test]
fn only_a_listed_host_is_called() {
    let (here, there) = (World::new(), World::new());
    let web = here.project("web");
    here.add_host(&there);
    let home = web.home();
    web.tala("ps --host bilder")
        .fails(2, "did you mean builder?");
    web.tala("send --to other::api hello")
        .fails(2, "other: not listed in");
    web.tala("ps other::api").fails(2, "other: not listed in");
    for (text, cause) in [
        ("-oProxyCommand=x", "hosts:1: not an ssh destination"),
        (
            "# mine\nbuilder -p 22",
            "hosts:2: only the path of tala may follow",
        ),
        (
            "builder $PREFIX/tala",
            "hosts:1: in the path, only `~` or `$HOME`",
        ),
        ("all", "hosts:1: `all` stands for every host"),
    ] {
        home.write(".config/tala/hosts", text);
        web.tala("ps --host all").fails(2, cause);
        web.tala("ps").ok();
    }
    assert!(!home.path.join("ssh.log").exists());

    there.folder(&there.home).link("my bin/tala", TALA);
    let text = "# mine\r\n\r\n  builder\t~/my bin/tala  # fast\r\nbuilder\r\n";
    for bytes in [
        format!("\u{FEFF}{text}").into_bytes(),
        utf16(text),
        text.replace('\n', "").into_bytes(),
    ] {
        home.write(".config/tala/hosts", bytes);
        assert_eq!(
            web.tala("discover --host builder --root . --json").clean(),
            "[]\n"
        );
    }
    assert_eq!(web.tala("completions hosts").clean(), "builder\nall\n");
}

#[test]
fn rows_have_their_host_and_addresses_that_work_here() {
    let (here, there) = (World::new(), World::new());
    let (web, forge) = (here.project("web"), there.home_repository("forge"));
    here.add_host(&there);
    web.spec("stylist", "capabilities: [smelting]");
    forge.spec("smith", "capabilities: [smelting]");
    let rows = web.json("find --host all --root . smelting");
    assert_eq!(each(&rows, "host"), json!([null, "builder"]));
    assert_eq!(each(&rows, "address"), json!(["web", "builder::forge"]));
    assert!(
        web.tala("find --host builder smelting")
            .clean()
            .contains(" builder::forge ")
    );
    web.tala("find --host builder xyzzy")
        .fails(1, "nothing fits");
    let table = web.tala("discover --host builder").ok().out;
    assert!(
        table.contains(&format!("builder::{} ", forge.path.display())),
        "{table}"
    );

    let _agents = (forge.working_claude(), web.working_claude());
    let rows = web.json("ps --long . builder::forge");
    assert_eq!(
        each(&rows, "address"),
        json!(["claude@web", "builder::claude@forge"])
    );
    assert_eq!(each(&rows, "files"), json!([[], []]));
    assert_eq!(
        web.tala("ps --short . builder::forge").clean(),
        "2 working\n"
    );
    assert!(
        web.tala("ps --host builder forge")
            .clean()
            .contains("builder::claude@forge  claude  working")
    );
    assert_eq!(
        web.tala("ps builder::forge --state idle").fails(1, "").out,
        ""
    );
    web.tala("ps builder::forge --until working").ok();
    web.tala("ps builder::forge --until idle --timeout 0")
        .fails(3, "builder: ps: timed out");
}

#[test]
fn a_host_that_fails_is_named_and_the_others_are_shown() {
    let (here, there) = (World::new(), World::new());
    let web = here.project("web");
    here.add_host(&there);
    let ask = || web.tala("discover --host all --root . --json");
    let hosts = |text: &str| web.home().write(".config/tala/hosts", text);
    let shell = there.folder(&there.home);
    shell.script("old", "echo 'tala: unknown flag --guest' >&2; exit 2");
    shell.script("other", "echo hello");
    shell.script(
        "odd",
        "echo 'tala: here at 2026-01-01T00:00:00Z'; echo '[{\"project\": 7}]'",
    );
    for (line, cause) in [
        (
            "down",
            "down: cannot be reached (ssh: connect to host down port 22: Connection refused)",
        ),
        ("builder", "builder: has no tala"),
        ("builder ./old", "builder: its tala is older"),
        (
            "builder ./other",
            "builder: runs something other than this tala; it has printed a banner: hello",
        ),
        ("builder ./odd", "builder: its answer is not understood"),
    ] {
        hosts(line);
        assert_eq!(each(&ask().fails(2, cause).json(), "host"), json!([null]));
    }
    hosts(&format!("builder {TALA}"));
    shell.write(
        "profile",
        "printf 'Welcome\\033[2J\\n[]'; trap 'echo bye' EXIT",
    );
    ask().warns("builder: its shell prints a banner, which is ignored: Welcome\\x1b[2J");
    for hang in ["sleep 601", "yes 601"] {
        shell.write("profile", hang);
        web.tala("ps --host builder --timeout 200ms")
            .fails(2, "builder: timed out");
        web.tala("ps builder::x --until idle --timeout 200ms")
            .fails(3, "no answer within 200ms");
        until("nothing is left", || there.processes(hang).is_empty());
    }
}

#[test]
fn a_follower_says_when_a_host_is_lost_and_catches_up() {
    let (here, there) = (World::new(), World::new());
    let (web, kiln) = (here.project("web"), there.home_repository("kiln"));
    here.add_host(&there);
    let [stays, mut finishes, leaves] = [(); 3].map(|()| kiln.working_claude());
    kiln.json("send --as someone --to nobody@. early");
    let agents = web.command("ps --follow --json builder::kiln").begin();
    let messages = web
        .command("history --all --follow --json -n 1 --to builder::kiln")
        .begin();
    for _ in 0..3 {
        assert_eq!(agents.next()["event"], "present");
    }
    assert_eq!(messages.next()["content"], "early");

    let shell = there.folder(&there.home);
    shell.write("profile", "exit 255");
    for pid in there.processes("--follow") {
        shell.sh(&format!("kill -s KILL {pid}"));
    }
    until("the links are down", || {
        there.processes("--guest").is_empty()
    });
    finishes.hook("Stop");
    drop(leaves);
    for text in ["one", "two"] {
        kiln.json(&format!("send --as someone --to nobody@. {text}"));
    }
    shell.write("profile", "");
    let lines = json!([agents.next(), agents.next()]);
    assert_eq!(each(&lines, "event"), json!(["exited", "changed"]));
    assert_eq!(
        each(&lines, "address"),
        json!(["builder::claude-3@kiln", "builder::claude-2@kiln"])
    );
    assert_eq!(
        [&messages.next()["content"], &messages.next()["content"]],
        ["one", "two"]
    );
    drop(stays);
    assert_eq!(agents.next()["address"], "builder::claude@kiln");
    signal(agents.child.id(), "TERM");
    let said = agents.finish().err;
    assert!(
        said.contains("it is lost") && said.contains("builder: connected again"),
        "{said}"
    );
    drop(messages);
    until("the host's side has ended", || {
        there.processes("--guest").is_empty()
    });
}

#[test]
fn half_a_line_is_not_the_end_of_a_list() {
    let (here, there) = (World::new(), World::new());
    let web = here.project("web");
    here.add_host(&there);
    let row = |pid: u32| format!(r#"echo '{{"event": "present", "pid": {pid}}}'"#);
    let (one, two, new) = (row(1), row(2), row(3));
    let calls = format!(
        "echo 'tala: here at 2026-01-01T00:00:00Z'; {one}
        mkdir first && {{ {two}; echo; exit 255; }}
        mkdir second && {{ printf '{{\"ev'; exit 255; }}
        {two}; {new}; echo; exit 255"
    );
    there.folder(&there.home).write("profile", calls);
    let follower = web.command("ps --follow --json --host builder").begin();
    let lines = json!([follower.next(), follower.next(), follower.next()]);
    assert_eq!(
        each(&lines, "event"),
        json!(["present", "present", "started"])
    );
}

#[test]
fn any_key_of_long_that_has_changed_during_a_break_gives_a_line() {
    let (here, there) = (World::new(), World::new());
    let web = here.project("web");
    here.add_host(&there);
    let row = |pid: u32, reason: &str| {
        format!(r#"echo '{{"event": "present", "pid": {pid}, "waiting_for": "{reason}"}}'"#)
    };
    let (before, after, new) = (row(1, "Bash"), row(1, "Edit"), row(2, "Bash"));
    let calls = format!(
        "echo 'tala: here at 2026-01-01T00:00:00Z'
        mkdir first && {{ {before}; echo; exit 255; }}
        {after}; {new}; echo; exit 255"
    );
    there.folder(&there.home).write("profile", calls);
    let follower = web
        .command("ps --follow --long --json --host builder")
        .begin();
    let lines = json!([follower.next(), follower.next()]);
    assert_eq!(each(&lines, "event"), json!(["present", "changed"]));
    assert_eq!(lines[1]["waiting_for"], "Edit");
}
