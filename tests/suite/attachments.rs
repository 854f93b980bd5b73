//! `send --file`, and what a coding agent can read through it.

use std::path::Path;

use serde_json::json;

use crate::fixture::*;

const DIFF: &str = "--- a/x\r\n+++ b/x\n# it's `$(a)` \"é\"\n";

#[test]
fn it_sends_the_text_of_a_file_as_people_save_it() {
    let world = World::new();
    let api = world.project("api");
    for bytes in [
        DIFF.into(),
        format!("\u{FEFF}{DIFF}").into_bytes(),
        utf16(DIFF),
    ] {
        api.write("diff", bytes);
        assert_eq!(api.json("send --file diff")["content"], DIFF);
    }
    for (bytes, cause) in [
        (b"caf\xe9".to_vec(), "diff: not valid UTF-8"),
        (b"\n".to_vec(), "diff: message: must not be empty"),
        (
            vec![b'x'; (1 << 20) + 1],
            "diff: larger than the limit of 1 MiB",
        ),
    ] {
        api.write("diff", bytes);
        api.tala("send --file diff").fails(2, cause);
    }
    api.tala("send --file missing")
        .fails(2, "missing: No such file");
    api.tala("send --file -").fails(2, "--file: needs a path");
}

#[test]
fn in_a_tools_shell_it_takes_only_a_plain_temporary_file() {
    let world = World::new();
    let api = world.repository("api", true);
    let scratch = tempfile::tempdir_in("/tmp").unwrap();
    let temporary = world.folder(scratch.path());
    let send = |path: &str| {
        let mut send = api.command("send --json --file");
        let folder = Path::new(path).parent().unwrap();
        send.arg(path)
            .env("CODEX_THREAD_ID", "t")
            .env("TMPDIR", folder)
            .run()
    };
    let in_temporary = |name: &str| format!("{}/{name}", temporary.path.display());
    api.write("secret", "hunter2");
    api.home().write(".ssh/secret", "hunter2");
    temporary.write("sub/diff", DIFF);
    temporary.link("link", api.path.join("secret"));
    temporary.link("folder", &api.path);
    temporary
        .sh("mkfifo fifo && echo x >once && ln once hard")
        .ok();
    assert_eq!(send(&in_temporary("sub/diff")).json()["content"], DIFF);
    for path in [
        "secret",
        "/etc/passwd",
        &format!("{}/.ssh/secret", world.home.display()),
    ] {
        send(path).fails(2, r#""code":"forbidden""#);
    }
    for (name, cause) in [
        ("link", "a symbolic link"),
        ("folder/secret", "a symbolic link"),
        ("../api/secret", "leads out"),
        ("hard", "a hard link"),
        ("fifo", "not a regular file"),
        ("sub", "not a regular file"),
    ] {
        send(&in_temporary(name)).fails(2, cause);
    }
    assert_eq!(each(&api.json("history"), "content"), json!([DIFF]));
}
