//! The rules that hold for every command, `init`, and the completions.

use serde_json::{Value, json};

use crate::fixture::*;

#[test]
fn usage_errors_name_the_cause_and_the_next_step() {
    let world = World::new();
    let web = world.project("web");
    for (arguments, cause) in [
        ("", "no command given; see `tala --help`"),
        ("agents", "`tala discover`"),
        ("dicsover", "did you mean discover?"),
        ("check", "did you mean registry check?"),
        ("registry", "see `tala registry --help`"),
        ("send --wiat hi", "unknown flag --wiat, perhaps for --wait"),
        ("send -x", "goes after `--`"),
        ("send two words", "quote"),
        ("close", "NAME is missing"),
        ("run x", "COMMAND is missing"),
        ("discover -C x", "goes before the command"),
        ("discover --levels", "--levels needs a value"),
        ("discover --levels -1", "is not a whole number"),
        ("discover --timeout soon", "500ms"),
        ("discover --self=1", "unexpected argument"),
        ("registry list --health fine", "is not one of active, idle"),
        ("completions csh", "bash, zsh or fish"),
        ("-C nowhere status", "nowhere: No such file"),
    ] {
        let run = web.tala(arguments).fails(2, cause);
        assert!(run.out.is_empty(), "{run:?}");
        assert!(run.err.starts_with("tala: "), "{run:?}");
        assert!(run.err.lines().count() == 1, "{run:?}");
    }
    assert!(
        !web.path.join(".tala/state").exists(),
        "a usage error started a daemon"
    );
}

#[test]
fn with_json_a_fatal_error_is_json_on_standard_error() {
    let world = World::new();
    for (arguments, code) in [
        ("status --json", "no_project"),
        ("discover --nope --json", "usage"),
        ("--json discover --paths", "usage"),
    ] {
        let run = world.folder("bare").tala(arguments).fails(2, "");
        let error: Value = serde_json::from_str(&run.err).unwrap();
        assert!(run.out.is_empty(), "{run:?}");
        assert!(error["code"] == code, "{run:?}");
        assert!(error["error"].is_string(), "{run:?}");
    }
}

#[test]
fn every_command_has_help_that_fits_a_terminal() {
    let world = World::new();
    let here = world.folder("here");
    let commands = tala::cli::manual::pages().map(|(command, _)| command);
    for command in commands.chain(["", "registry"]) {
        let help = here.tala(&format!("{command} --help")).clean();
        assert!(help.contains(&format!("Usage: tala {command}")), "{help}");
        assert!(help.lines().all(|line| line.len() < 80), "{help}");
        assert_eq!(here.tala(&format!("help {command}")).clean(), help);
    }
    assert_eq!(
        here.tala("--version").clean(),
        format!("tala {}\n", env!("CARGO_PKG_VERSION"))
    );
}

#[test]
fn the_help_begins_with_the_everyday_commands_and_ends_with_the_plumbing() {
    let help = World::new().folder("here").tala("--help").clean();
    let mut outline = Vec::new();
    for line in help.lines() {
        if line.ends_with(':') {
            outline.push(line);
        } else if line.starts_with("  ") {
            outline.extend(line.split_whitespace().next());
        }
    }
    assert_eq!(
        outline.join(" "),
        "Everyday: ps discover find send history connect \
         Messages: wait questions prune \
         Names and specs: init run registry \
         Sessions and daemons: list close reopen start stop status \
         Plumbing: hook daemon completions \
         Flags: -C, -h, -q, -V, --guest --caller"
    );
    for words in [
        "discover --search",
        "registry search",
        "state in ps",
        "health",
    ] {
        assert!(help.contains(words), "{help}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_failed_write_is_an_error_and_colour_needs_a_terminal() {
    let world = World::new();
    let me = world.folder("me");
    let _web = world.project("web");
    me.sh("tala discover >/dev/full")
        .fails(2, "standard output: No space left");
    let coloured = me.sh("script -qec 'tala discover' /dev/null").ok();
    assert!(coloured.out.contains("\x1b[2mstopped\x1b[0m"));
    let plain = me
        .sh("NO_COLOR=1 script -qec 'tala discover' /dev/null")
        .ok();
    assert!(!plain.out.contains('\x1b'));
}

#[test]
fn init_makes_a_project_and_never_overwrites_one() {
    let world = World::new();
    let web = world.folder("web");
    assert_eq!(
        web.json("init"),
        json!({"project": web.path, "name": "web", "created": true})
    );
    assert_eq!(
        web.read(".tala/.gitignore"),
        "*\n!.gitignore\n!config.json\n"
    );
    web.write(".tala/config.json", r#"{"name": "mine", "x": 1}"#);
    assert_eq!(web.json("init")["created"], false);
    web.tala("init other")
        .fails(2, "already names this project mine");
    assert_eq!(web.read(".tala/config.json"), r#"{"name": "mine", "x": 1}"#);
    assert_eq!(
        world.folder("web/src/deep").tala("status").fails(1, "").out,
        "mine: daemon stopped\n"
    );

    let api = world.folder("api");
    api.tala(&format!("init {}", "n".repeat(257)))
        .fails(2, "256 bytes");
    assert_eq!(web.json("-C ../api init api-bot")["name"], "api-bot");
}

#[test]
fn bash_completes_commands_flags_and_values() {
    let world = World::new();
    let complete = |words: &str| {
        let script = format!(
            r#"eval "$(tala completions bash)"
            COMP_LINE='{words}'
            COMP_POINT=${{#COMP_LINE}}
            COMP_WORDS=({words})
            COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _tala
            echo "${{COMPREPLY[*]}}""#
        );
        world
            .folder("here")
            .program("bash")
            .args(["-c", &script])
            .run()
            .clean()
    };
    assert_eq!(complete("tala st"), "start stop status\n");
    assert_eq!(
        complete("tala -C send registry s"),
        "show search summary scan\n"
    );
    assert_eq!(complete("tala discover --r"), "--remote --root --running\n");
    assert_eq!(
        complete("tala registry list --health o"),
        "offline orphaned\n"
    );
}
