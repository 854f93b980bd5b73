//! A checkout's config can be stricter than the user's, reaches nothing outside the checkout, and has
//! no setting that is ignored in silence.

use serde_json::{Value, json};

use crate::fixture::*;
use crate::hooks::started_claude;

const USERS: &str = ".config/tala/config.json";

#[test]
fn the_stricter_accept_counts() {
    let world = World::new();
    let (api, web) = (world.project("api"), world.project("web"));
    let mut claude = started_claude(&api, "claude");
    for (users, projects, cause) in [
        ("none", "all", "its user's `accept` is none"),
        ("repository", "all", "its user's `accept` is repository"),
        ("all", "none", "its project's `accept` is none"),
        (
            "nobody",
            "all",
            "accept: must be all, repository or none, so it counts as none",
        ),
    ] {
        api.home()
            .write(USERS, json!({"accept": users}).to_string());
        api.configure(json!({"accept": projects}));
        web.tala("send --to claude@api held").warns(cause);
        assert_eq!(claude.hook("PostToolUse"), "");
    }
    api.home().write(USERS, "{\"accept\": \"all\",}");
    web.tala("ps").warns("`accept` counts as none");
    assert_eq!(claude.hook("PostToolUse"), "");
    api.home()
        .write(USERS, utf16("{\r\n\"accept\": \"all\"\r\n}\r\n"));
    assert_eq!(claude.hook("PostToolUse").matches("| held").count(), 4);
}

#[test]
fn the_stricter_wake_limit_counts() {
    let wakes = |users: Value, projects: Value| {
        let world = World::new();
        let api = world.project("api");
        api.home()
            .write(USERS, json!({"wake_limit": users}).to_string());
        api.configure(json!({"wake_limit": projects}));
        let mut claude = api.working_claude();
        let is_woken = |_: &u32| {
            api.tala("send --to claude@. hello").ok();
            claude.hook("Stop").contains("| hello")
        };
        (0..21).take_while(is_woken).count()
    };
    assert_eq!(wakes(json!(2), json!(0)), 2);
    assert_eq!(wakes(json!(2), json!(5)), 2);
    assert_eq!(wakes(json!(0), json!(1)), 1);
    assert_eq!(wakes(json!(0), Value::Null), 21);
    assert_eq!(wakes(json!("2"), json!(0)), 20);
}

#[test]
fn a_bad_value_or_a_mistyped_key_is_named_wherever_it_matters() {
    let world = World::new();
    let (api, web) = (world.project("api"), world.project("web"));
    for (settings, warning) in [
        (
            json!({"acept": "none"}),
            "acept: no such setting, so it is ignored; did you mean accept?",
        ),
        (json!({"wakeLimit": 2}), "did you mean wake_limit?"),
        (
            json!({"wake_limit": "2"}),
            "wake_limit: must be a whole number, or 0 for no limit, so it counts as 20",
        ),
        (
            json!({"registry": {"scan_interval": 5000}}),
            "did you mean scan_interval_ms?",
        ),
    ] {
        api.configure(settings);
        for line in ["ps", "start", "send hi", "registry list"] {
            api.tala(line).warns(warning);
        }
        web.tala("send --to api hi").warns(warning);
        let started = api.hooked("claude").hook_with("SessionStart", json!({}));
        assert!(started["systemMessage"].as_str().unwrap().contains(warning));
        assert!(api.read(".tala/state/log").contains(warning));
    }
    api.configure(json!({"description": "Another program's key."}));
    api.tala("ps").clean();
    api.home()
        .write(USERS, r#"{"Accept": "none", "idle_timeout": 5}"#);
    api.tala("connect claude")
        .warns("did you mean accept?")
        .warns("idle_timeout: counts only in a project's config");
}

#[test]
fn a_config_names_no_spec_outside_its_checkout() {
    let world = World::new();
    let private = world.folder("private");
    private.write("plan.md", "---\nid: plan\ndescription: The merger.\n---\n");
    let clone = world.checkout("clone");
    for path in [
        private.path.to_str().unwrap(),
        "../private",
        "specs/../../private",
    ] {
        clone.configure(json!({"registry": {"specification_path": ["specs", path]}}));
        let found = world.folder("me").tala("find --root ../clone merger");
        assert_eq!(
            found.fails(1, "specification_path: must be relative").out,
            ""
        );
        clone.tala("registry list").fails(2, path);
    }

    clone.write("shared/plan.md", "---\nid: plan\n---\n");
    let package = world.folder("clone/packages/web");
    package.configure(json!({"registry": {"specification_path": "../../shared"}}));
    assert_eq!(each(&package.json("registry list"), "id"), json!(["plan"]));
}

#[test]
fn a_config_cannot_have_the_daemon_scan_more_than_once_a_second() {
    let world = World::new();
    let clone = world.project("clone");
    clone.configure(json!({"registry": {"scan_interval_ms": 1}}));
    clone
        .tala("start")
        .warns("scan_interval_ms: too short, so it counts as 1000");
    // The first few follow the daemon's own start, and only the later ones are periodic.
    let mut times = Vec::new();
    until("it has scanned five times", || {
        let feed = clone.get("/api/registry/events?since=0");
        times = serde_json::from_value::<Vec<String>>(each(&feed["events"], "at")).unwrap();
        times.len() >= 5
    });
    let time = |index: usize| humantime::parse_rfc3339(&times[index]).unwrap();
    assert!(time(4).duration_since(time(0)).unwrap().as_millis() >= 1000);
}

#[test]
fn a_repository_of_dotfiles_lets_no_project_read_specs_from_the_rest_of_the_home() {
    let world = World::new();
    let home = world.folder("anywhere").home();
    home.sh("git init -q").ok();
    let project = world.folder(home.path.join("notes"));
    project.configure(json!({"name": "notes", "registry": {"specification_path": "../private"}}));
    project
        .tala("registry list")
        .fails(2, "stay in the checkout");
}
