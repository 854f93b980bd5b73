//! `tala discover`: the walk, the configs, and the forms of output.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;

use serde_json::json;

use crate::fixture::*;

const NOTHING: &str = "No other tala projects discovered in parent directories.\n";

#[test]
fn three_levels_up_and_their_children_are_found() {
    let world = World::new();
    for path in [
        "4",
        "4/far",
        "4/3",
        "4/3/uncle",
        "4/3/2/1/sibling",
        "4/3/2/1/sibling/nephew",
        "4/3/2/1/me/child",
    ] {
        world.project(path);
    }
    let me = world.project("4/3/2/1/me");
    let found = me.json("discover --long");
    assert_eq!(each(&found, "agent_name"), json!(["3", "sibling", "uncle"]));
    assert_eq!(
        each(&found, "relation"),
        json!(["parent", "sibling", "sibling"])
    );
    assert_eq!(
        each(&me.json("discover --levels 4"), "agent_name"),
        json!(["4", "3", "sibling", "uncle", "far"])
    );
    assert_eq!(
        each(&me.json("discover --levels 1 --self -l"), "relation"),
        json!(["self", "sibling"])
    );
}

#[test]
fn nothing_found_is_the_exact_sentence_or_an_empty_array() {
    let world = World::new();
    let me = world.project("me");
    assert_eq!(me.tala("discover").clean(), NOTHING);
    assert_eq!(me.tala("discover --json").clean(), "[]\n");
    assert_eq!(me.tala("discover --paths").clean(), "");
}

#[test]
fn the_table_and_the_json_show_real_agents_and_nothing_is_written() {
    let world = World::new();
    let me = world.project("me");
    let api = world.project("api");
    let docs = world.project("docs");
    api.configure(json!({"name": "api-bot"}));
    let sent = ["web", "api-bot", "web"].map(|sender| api.json(&format!("send hi --as {sender}")));

    let root = world.root.display();
    let pad = " ".repeat(root.to_string().len() - 2);
    let table = format!(
        "PROJECT{pad}  AGENT    DAEMON   ACTIVE\n\
         {root}/api   api-bot  running       2\n\
         {root}/docs  docs     stopped       0\n"
    );
    assert_eq!(me.tala("discover").clean(), table);
    let agents = json!([
        {"sender": "api-bot", "last_seen": sent[1]["timestamp"], "message_count": 1},
        {"sender": "web", "last_seen": sent[2]["timestamp"], "message_count": 2},
    ]);
    let expected = json!([
        {"project": api.path, "agent_name": "api-bot", "daemon_running": true, "agents": agents},
        {"project": docs.path, "agent_name": "docs", "daemon_running": false, "agents": []},
    ]);
    assert_eq!(me.json("discover"), expected);
    assert!(
        me.tala("discover -l")
            .clean()
            .contains("\n  agent web: 2 messages, the last ")
    );
    assert_eq!(
        me.tala("discover --running --paths").clean(),
        format!("{root}/api\n")
    );
    assert_eq!(
        me.tala("discover -0").clean(),
        format!("{root}/api\0{root}/docs\0")
    );
    assert_eq!(
        me.sh("ls -A .tala ../docs/.tala").clean(),
        "../docs/.tala:\nconfig.json\n\n.tala:\nconfig.json\n"
    );

    api.tala("close general").ok();
    assert_eq!(each(&me.json("discover"), "agents"), json!([[], []]));
    api.tala("reopen general").ok();
    assert_eq!(me.json("discover"), expected);
    api.tala("stop").ok();
    assert_eq!(
        me.tala("discover --running --json").fails(1, "").out,
        "[]\n"
    );
}

#[test]
fn a_project_is_listed_once_under_its_real_path() {
    let world = World::new();
    let me = world.project("me");
    let web = world.project("web");
    let far = world.project("x/y/far");
    for (name, target) in [("again", &web), ("myself", &me), ("near", &far)] {
        me.link(&format!("../{name}"), &target.path);
    }
    assert_eq!(
        each(&me.json("discover"), "project"),
        json!([web.path, far.path])
    );
}

#[test]
fn roots_are_searched_downward() {
    let world = World::new();
    for path in [
        "top",
        "top/1/2/3",
        "top/1/2/3/4",
        "top/.hidden",
        "top/node_modules/x",
        "top/target",
        "other/o",
    ] {
        world.project(path);
    }
    let here = world.folder("here");
    here.link("../top/1/loop", "..");
    assert_eq!(
        each(&here.json("discover --root ../top"), "agent_name"),
        json!(["top", "3"])
    );
    let found = here.json("discover -l --root ../top --root ../other --root ../top/1 --depth 1");
    assert_eq!(each(&found, "agent_name"), json!(["o", "top"]));
    assert_eq!(
        each(&found, "relation"),
        json!(["descendant", "descendant"])
    );
    here.tala("discover --root nowhere")
        .fails(2, "nowhere: No such file");
    here.tala("discover --depth 1").fails(2, "needs --root");
}

#[test]
fn a_nameless_config_at_home_is_another_tools() {
    let world = World::new();
    let home = world.folder(&world.home);
    let inside = world.folder(world.home.join("src"));
    home.write(".tala/config.json", r#"{"default_timeout": 5}"#);
    assert_eq!(inside.tala("discover").clean(), NOTHING);
    inside.tala("status").fails(2, "tala init");
    home.configure(json!({}));
    assert_eq!(
        each(&inside.json("discover"), "agent_name"),
        json!(["home"])
    );
}

#[test]
fn configs_that_people_edit_are_read() {
    let world = World::new();
    let text = "{\r\n  \"name\": \" wéb \",\r\n  \"mine\": [1]\r\n}\r\n";
    world
        .folder("bom")
        .write(".tala/config.json", format!("\u{FEFF}{text}"));
    world
        .folder("utf16")
        .write(".tala/config.json", utf16(text));
    world
        .folder("linked")
        .link(".tala/config.json", "../../bom/.tala/config.json");
    let run = world.folder("me").tala("discover --json");
    assert_eq!(
        each(&run.json(), "agent_name"),
        json!(["wéb", "wéb", "wéb"])
    );
    assert_eq!(run.err.as_str(), "");
}

#[test]
fn a_bad_config_is_listed_as_unknown_with_its_file_and_cause() {
    let world = World::new();
    let config = ".tala/config.json";
    world.folder("broken").write(config, "{\"name\": ");
    world.folder("dangling").link(config, "nowhere");
    world.folder("device").link(config, "/dev/zero");
    world.folder("empty").write(config, "");
    world
        .folder("fifo")
        .sh("mkdir .tala && mkfifo .tala/config.json")
        .ok();
    world
        .folder("huge")
        .write(config, " ".repeat((1 << 20) + 1));
    world.folder("loop").link(config, "config.json");
    world.folder("nameless").write(config, "{}");
    world.folder("nested").write(config, "[".repeat(100_000));
    world.folder("number").write(config, r#"{"name": 7}"#);
    world.project("sound");
    let causes = [
        ("broken", "invalid JSON"),
        ("dangling", "a broken symbolic link"),
        ("device", "not a regular file"),
        ("empty", "the file is empty"),
        ("fifo", "not a regular file"),
        ("huge", "larger than the limit of 1 MiB"),
        ("loop", &os_error(libc::ELOOP)),
        ("nameless", "no \"name\""),
        ("nested", "invalid JSON"),
        ("number", "name: must be a string"),
    ];
    let me = world.folder("me");
    let run = me.tala("discover --json --long").ok();
    for (row, (folder, cause)) in run.json().as_array().unwrap().iter().zip(causes) {
        let warning = format!("{}/{folder}/{config}: {cause}", world.root.display());
        assert!(
            run.err.contains(&format!("tala: {warning}")),
            "{warning} in {}",
            run.err
        );
        assert!(row["agent_name"] == "unknown", "{row}");
        assert!(
            row["problems"][0].as_str().unwrap().starts_with(&warning),
            "{row}"
        );
    }
    assert_eq!(run.json()[causes.len()]["agent_name"], "sound");
    assert_eq!(
        me.tala("discover -q").clean().lines().count(),
        causes.len() + 2
    );
}

#[test]
fn unreadable_folders_and_loops_get_a_warning_and_hide_nothing() {
    let world = World::new();
    let me = world.folder("me");
    let shut = world.project("shut");
    let veiled = world.project("veiled");
    world.project("sound");
    me.link("../loop", "loop");
    // Root may read anything, so it runs a copy of tala as nobody.
    me.program("cp").args([TALA, "tala"]).run().ok();
    let mut command = me.program(me.path.join("tala"));
    if fs::metadata(&me.path).unwrap().uid() == 0 {
        command.uid(65534).gid(65534);
    }
    let closed = [shut.path.clone(), veiled.path.join(".tala")];
    for path in &closed {
        chmod(path, 0o000);
    }
    let run = command.args(["discover", "--json"]).run();
    for path in &closed {
        chmod(path, 0o755);
    }
    assert_eq!(each(&run.json(), "agent_name"), json!(["sound", "unknown"]));
    run.warns("/shut: Permission denied")
        .warns("/veiled/.tala/config.json: Permission denied")
        .warns(&format!("/loop: {}", os_error(libc::ELOOP)));
}

#[test]
#[cfg(target_os = "linux")]
fn odd_names_and_paths_garble_nothing() {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;

    let world = World::new();
    world
        .project("escape")
        .configure(json!({"name": "a\u{1b}[2Jb\nc"}));
    world
        .folder(OsStr::from_bytes(b"not\xFFutf8"))
        .write(".tala/config.json", r#"{"name": "bytes"}"#);
    world
        .folder("two\nlines")
        .write(".tala/config.json", r#"{"name": "lines"}"#);
    let me = world.folder("me");
    let table = me.tala("discover").warns("the path is not UTF-8").out;
    assert!(table.lines().count() == 4, "{table}");
    assert!(table.contains(r"a\x1b[2Jb\nc"), "{table}");
    assert!(!table.contains('\x1b'), "{table}");
    assert_eq!(
        each(&me.json("discover"), "agent_name"),
        json!(["a\u{1b}[2Jb\nc", "bytes", "lines"])
    );
    assert_eq!(
        me.sh("tala discover -0 | xargs -0 -I{} test -d {}/.tala")
            .clean(),
        ""
    );
    let paths = me.tala("discover --paths").warns("holds a newline");
    assert_eq!(paths.out.lines().count(), 3);
    assert_eq!(
        me.sh("cat \"$(tala discover -q --paths | sed -n 2p)/.tala/config.json\"")
            .clean(),
        r#"{"name": "bytes"}"#
    );
}

#[test]
fn it_is_clean_in_an_empty_environment_and_before_a_closed_pipe() {
    let world = World::new();
    // The output is more than a pipe holds, so a write is certain to fail.
    for n in 0..600 {
        world.project(&format!("{n:0200}"));
    }
    let me = world.folder("me");
    let run = me.command("discover --json").env_clear().run();
    assert_eq!(run.json().as_array().unwrap().len(), 600);
    assert_eq!(run.err.as_str(), "");
    let first = me
        .sh("{ tala discover; echo $? >status; } | head -1")
        .clean();
    assert!(first.starts_with("PROJECT "));
    assert!(me.read("status") == "0\n");
}

#[test]
#[cfg(any(target_os = "macos", feature = "portable"))]
fn no_walk_enters_a_folder_that_macos_guards() {
    let world = World::new();
    let project = |path: &str| world.project(world.home.join(path).to_str().unwrap());
    let [here, _, _, _, notes] = [
        "src/here",
        "blog",
        "Desktop",
        "Documents/report",
        "Documents/notes",
    ]
    .map(project);
    let names =
        |from: &Folder, words: &str| each(&from.json(&format!("discover{words}")), "agent_name");
    assert_eq!(names(&here, ""), json!(["blog"]));
    assert_eq!(names(&here, " --root ../.."), json!(["blog", "here"]));
    assert_eq!(
        names(&here, " --root ../../Documents"),
        json!(["notes", "report"])
    );
    assert_eq!(names(&notes, ""), json!(["report", "blog"]));
}
