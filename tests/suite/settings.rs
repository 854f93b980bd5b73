//! `tala connect` harms no settings file, whoever else is writing it and whatever it is linked to.

use std::os::unix::fs::MetadataExt;
use std::{fs, thread};

use serde_json::{Value, json};

use crate::connect::{SETTINGS, files_in};
use crate::fixture::*;

const THEIRS: &str = "{\"permissions\": {\"deny\": [\"Read\"]}}\n";

#[test]
fn several_at_once_lose_nothing() {
    let world = World::new();
    let home = world.folder("anywhere").home();
    home.write(SETTINGS, THEIRS);
    thread::scope(|scope| {
        for flag in ["", "--undo", "--allow", "--undo"] {
            let home = &home;
            scope.spawn(move || {
                for _ in 0..10 {
                    home.tala(&format!("connect {flag} claude")).clean();
                }
            });
        }
    });
    home.tala("connect --undo claude").clean();
    assert_eq!(home.read(SETTINGS), THEIRS);
    assert_eq!(files_in(&home), "./.claude/settings.json\n");
}

#[test]
fn a_save_by_the_tool_at_the_same_moment_is_kept() {
    let world = World::new();
    let home = world.folder("anywhere").home();
    home.write(SETTINGS, THEIRS);
    for round in 0..20 {
        let mut connect = home.command("connect claude").begin();
        let mut saves = 0;
        // It saves for as long as tala has not, so that one save falls between its read and its
        // write.
        while connect.child.try_wait().unwrap().is_none() && saves < round * 50 {
            saves += 1;
            home.write("saved", json!({"saves": saves}).to_string());
            fs::rename(home.path.join("saved"), home.path.join(SETTINGS)).unwrap();
        }
        connect.finish().ok();
        let settings: Value = serde_json::from_str(&home.read(SETTINGS)).unwrap();
        assert_eq!(settings["saves"].as_u64().unwrap_or(0), saves);
        home.write(SETTINGS, THEIRS);
    }
}

#[test]
fn a_file_that_is_being_saved_is_not_taken_for_an_empty_one() {
    let world = World::new();
    let home = world.folder("anywhere").home();
    home.write(SETTINGS, "");
    let mut saving = fs::File::create(home.path.join(SETTINGS)).unwrap();
    let connect = home.command("connect claude").begin();
    let folder = fs::File::open(home.path.join(".claude")).unwrap();
    until("it has begun", || {
        folder.try_lock_shared().is_err() || folder.unlock().is_err()
    });
    std::io::Write::write_all(&mut saving, THEIRS.as_bytes()).unwrap();
    connect.finish().ok();
    let settings = home.read(SETTINGS);
    assert!(settings.contains("deny") && settings.contains("hook claude Stop"));
}

#[test]
fn a_hard_link_stays_one() {
    let world = World::new();
    let home = world.folder("anywhere").home();
    home.write(SETTINGS, THEIRS);
    home.sh(&format!("ln {SETTINGS} dotfile")).ok();
    home.tala("connect claude").clean();
    assert!(home.read("dotfile").contains("hook claude Stop"));
    home.tala("connect --undo claude").clean();
    assert_eq!(home.read("dotfile"), THEIRS);
    assert_eq!(home.path.join(SETTINGS).metadata().unwrap().nlink(), 2);
}

#[test]
fn a_bind_mount_is_written_through() {
    let world = World::new();
    let home = world.folder("anywhere").home();
    if home.sh("unshare -rm true").code != 0 {
        return eprintln!("skipped: no mount namespace can be made here");
    }
    home.write(SETTINGS, "");
    for text in [THEIRS, "{}\n"] {
        home.write("outside", text);
        let tala = |words| {
            home.sh(&format!(
                "unshare -rm sh -c 'mount --bind outside {SETTINGS} && tala {words}'"
            ))
        };
        tala("connect claude").clean();
        assert!(home.read("outside").contains("hook claude Stop"));
        tala("connect --undo claude").clean();
        assert_eq!(home.read("outside"), text);
    }
}

#[test]
fn under_sudo_every_file_is_still_the_users() {
    let world = World::new();
    let home = world.folder("anywhere").home();
    home.write(SETTINGS, r#"{"hooks": {}}"#);
    chmod(&home.path.join(SETTINGS), 0o640);
    if home.sh("chown -R 12345:12345 .").code != 0 {
        return eprintln!("skipped: only root can give a file away");
    }
    home.tala("connect --allow claude codex gemini copilot opencode")
        .clean();
    assert_eq!(home.sh("find . ! -user 12345 -o ! -group 12345").out, "");
    assert_eq!(
        home.path.join(SETTINGS).metadata().unwrap().mode() & 0o777,
        0o640
    );
}
