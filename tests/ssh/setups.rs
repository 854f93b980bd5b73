//! Accounts and ssh configurations as people have them.

use serde_json::json;

use crate::fixture::*;
use crate::server::{Link, Server};

/// Puts `lines` before the rest of ssh's configuration in `here`.
fn configure(here: &World, lines: &str) {
    let home = here.folder(&here.home);
    home.write(
        "ssh_config",
        format!("{lines}\n{}", home.read("ssh_config")),
    );
}

fn calls(here: &World) -> usize {
    here.folder(&here.home).read("ssh.log").len()
}

#[test]
fn tala_is_found_where_the_readme_installs_it_under_any_shell() {
    for shell in ["/bin/bash", "/usr/bin/tcsh", "/usr/bin/fish"] {
        let (server, here) = (Server::with_shell(shell), World::new());
        server.admit(&here, &["direct"]);
        let (desk, api) = (here.project("desk"), server.world.home_repository("api"));
        api.home().link(".local/bin/tala", TALA);
        api.home().link("my bin!/tala", TALA);
        for path in [
            "",
            "$HOME/my bin!/tala",
            "\"${HOME}\"/my bin!/tala",
            "~/my bin!/tala",
            "~root/my bin!/tala",
        ] {
            desk.home()
                .write(".config/tala/hosts", format!("direct {path}\n"));
            assert_eq!(
                desk.tala("ps --host direct --json").clean(),
                "[]\n",
                "{shell} {path}"
            );
        }
        let session = r#"hi! it's "100%" $(x) `y` \n \\ é !! ~ *"#;
        let mut send = desk.command("send --to direct::api text --session");
        send.arg(session).run().ok();
        assert_eq!(each(&api.json("list"), "name"), json!([session]), "{shell}");

        let folder = server.world.home_repository("two\nlines\n");
        folder.spec("dba", "capabilities: [migrations]");
        let mut find = desk.command("find --host direct --json migrations --root");
        let found = find.arg("src/two\nlines\n").run().ok().json();
        assert_eq!(each(&found, "id"), json!(["dba"]), "{shell}");
    }
}

#[test]
fn no_option_of_the_user_changes_how_the_command_runs() {
    let (server, here) = (Server::start(), World::new());
    let (desk, api) = (here.project("desk"), server.world.home_repository("api"));
    for lines in [
        "ForkAfterAuthentication yes",
        "IgnoreUnknown UseKeychain\nUseKeychain yes",
        "LogLevel DEBUG3",
        "PermitLocalCommand yes\nLocalCommand touch ran",
        "RemoteCommand tmux attach\nRequestTTY force",
        "SessionType none",
        "StdinNull yes",
        "Tunnel yes\nExitOnForwardFailure yes\nLocalForward 127.0.0.1:1 127.0.0.1:1",
        "ControlMaster auto\nControlPath master\nControlPersist yes",
        "VisualHostKey yes\nEscapeChar h",
    ] {
        server.admit(&here, &["direct"]);
        configure(&here, lines);
        desk.command("send --to direct::api")
            .arg(lines)
            .run()
            .clean();
        assert_eq!(api.json("history --all -n 1")[0]["content"], lines);
    }
    assert_eq!(desk.sh("ls").out, "");
}

#[test]
fn a_jump_host_asks_nobody_anything() {
    let (server, here) = (Server::start(), World::new());
    server.admit(&here, &["far", "locked"]);
    configure(
        &here,
        "Host far\n ProxyJump direct\nHost locked\n ProxyJump stranger",
    );
    let desk = here.folder("desk");
    desk.script("askpass", "touch asked");
    let ps = |host| {
        let mut ps = desk.command(&format!("ps --json --host {host}"));
        ps.env("DISPLAY", "none")
            .env("SSH_ASKPASS", desk.path.join("askpass"))
            .run()
    };
    assert_eq!(ps("far").clean(), "[]\n");
    ps("locked")
        .fails(2, "locked: wants a password or another key")
        .fails(2, "Permission denied");
    assert!(!desk.path.join("asked").exists());
}

#[test]
fn a_refused_or_changed_key_stops_the_retries_and_the_asker_is_told() {
    for (file, cause) in [
        ("user.pub", "wants a password or another key"),
        ("known_hosts", "its host key has changed"),
    ] {
        let (server, here) = (Server::start(), World::new());
        server.admit(&here, &["builder"]);
        configure(&here, "LogLevel QUIET");
        let (web, api) = (
            here.repository("web", true),
            server.world.home_repository("api"),
        );
        let mut dba = server.claude(&here, &api, "--agent dba");
        dba.hook("UserPromptSubmit");
        let mut lead = web.working_claude();
        lead.stand_in
            .sh("tala send --to builder::dba@api --ask safe?")
            .clean();
        let follower = web.command("ps --follow --json --host builder").begin();
        follower.next();
        until("the courier has a report", || {
            web.json("questions")[0]["reason"].is_string()
        });

        // Each side is given the other's key in place of the right one.
        let (holder, wrong) = match file {
            "user.pub" => (api.home(), api.home().read("host.pub")),
            _ => (
                web.home(),
                format!("server {}", api.home().read("user.pub")),
            ),
        };
        let right = holder.read(file);
        holder.write(file, wrong);
        server.set_link(Link::Up);
        follower.finish().fails(2, cause);
        until("the courier has ended", || {
            here.processes("--courier").is_empty()
        });
        let before = calls(&here);
        let told = lead.hook("PostToolUse");
        assert!(
            told.contains("has stalled: builder::dba@api") && told.contains(cause),
            "{told}"
        );
        assert_eq!(lead.hook("PostToolUse"), "");
        assert!(here.processes("--courier").is_empty());
        assert_eq!(calls(&here), before);
        lead.stand_in.sh("tala wait --timeout 0").fails(3, cause);
        assert_eq!(
            (calls(&here), lead.hook("PostToolUse")),
            (before + 1, String::new())
        );

        holder.write(file, right);
        lead.stand_in
            .sh("tala wait --replies --timeout 3s")
            .fails(3, "no reply within");
        assert_eq!(web.json("questions")[0]["status"], "unread");
        dba.stand_in.sh("tala send --reply-to 1 yes").clean();
        until("the answer comes by itself", || {
            lead.hook("PostToolUse").contains("| yes")
        });
    }
}
