//! A git checkout is a project with no `tala init`, and nothing is written in its working tree.

use serde_json::{Value, json};

use crate::addresses::unread;
use crate::fixture::hooks::Hooked;
use crate::fixture::*;
use crate::ownership::reply_command;

/// What the hook for `event` gives the model, as `tala connect` sets it up by default.
fn hook(agent: &mut Hooked, event: &str) -> String {
    agent.hook(&format!("{event} --everywhere"))
}

fn projects(world: &World, from: &Folder) -> Value {
    let root = world.root.to_str().unwrap();
    let rows = each(&from.json("discover --all"), "project");
    let paths = rows.as_array().unwrap().iter();
    paths
        .filter_map(|path| path.as_str()?.strip_prefix(root))
        .collect()
}

#[test]
fn agents_in_two_untouched_repositories_ask_and_answer() {
    let world = World::new();
    let [shop, till] = ["shop", "till"].map(|name| world.checkout(name));
    let (mut asker, mut answerer) = (shop.hooked("claude"), till.hooked("gemini"));
    assert!(hook(&mut asker, "SessionStart").contains("You are claude@shop,"));
    hook(&mut answerer, "BeforeAgent");
    asker
        .stand_in
        .sh("tala send --to gemini@till open?")
        .clean();
    let command = reply_command(&hook(&mut answerer, "AfterTool"), "yes");
    answerer.stand_in.sh(&command).ok();
    assert!(hook(&mut asker, "PostToolUse").contains("| yes"));

    let row = &shop.json("discover --all --running --root ../till")[0];
    assert_eq!(row["agents"][0]["sender"], "claude");
    assert_eq!(shop.json("discover"), json!([]));
    for checkout in [&shop, &till] {
        assert_eq!(checkout.sh("git status --porcelain --ignored").clean(), "");
    }
}

#[test]
fn a_checkout_is_named_for_its_repository() {
    let world = World::new();
    let origin = world.checkout("origin");
    origin.git("clone -q --bare . ../cart/.bare");
    origin.git("clone -q --bare . ../desk.git");
    let cart = world.folder("cart");
    cart.write(".git", "gitdir: ./.bare\n");
    for (checkout, name) in [
        (world.folder("origin/src"), "origin"),
        (world.worktree(&origin, ".worktrees/fix", "b"), "origin"),
        (world.worktree(&cart, "one", "b"), "cart"),
        (
            world.worktree(&world.folder("desk.git"), "../two", "b"),
            "desk",
        ),
    ] {
        assert_eq!(checkout.json("send hi")["sender"], name);
        assert_eq!(checkout.json("history").as_array().unwrap().len(), 1);
    }
    origin.git("clone -q --bare . ../bare/.git");
    for holder in [cart, world.folder("bare")] {
        holder.tala("start").fails(2, "not in a tala project");
    }
}

#[test]
fn the_worktrees_of_a_bare_repository_are_reached_and_take_its_folders_config() {
    let world = World::new();
    let origin = world.checkout("origin");
    origin.git("clone -q --bare . ../barrow/.bare");
    let barrow = world.folder("barrow");
    barrow.write(".git", "gitdir: ./.bare\n");
    let one = world.worktree(&barrow, "one", "b");
    origin.tala("send --to barrow hello").clean();
    assert_eq!(unread(&one, ""), json!(["hello"]));
    barrow.tala("init wagon").ok();
    assert_eq!(one.json("send hi")["from"], "wagon:one");
}

#[test]
fn init_above_a_checkout_that_is_in_use_says_what_it_hides() {
    let world = World::new();
    let shop = world.checkout("code/shop");
    shop.tala("send before").ok();
    let code = world.folder("code");
    code.tala("init").warns("shop: now a part of this project");
    shop.tala("init").clean();
    assert_eq!(each(&shop.json("history"), "content"), json!(["before"]));
}

#[test]
fn a_home_directory_and_another_users_repository_are_no_projects() {
    let world = World::new();
    let home = world.folder("").home();
    home.git("init -q");
    home.tala("start").fails(2, "not in a tala project");
    let below = world.folder("../home/notes");
    below.tala("init").ok();
    below.tala("send hi").clean();
    assert!(!home.path.join(".git/tala").exists());

    let theirs = world.checkout("theirs");
    if theirs.sh("chown -R 65534 .").code == 0 {
        theirs.tala("send hi").fails(2, "not in a tala project");
    }
}

#[test]
fn init_keeps_the_history() {
    let world = World::new();
    let shop = world.checkout("shop");
    shop.tala("send before --as ann").ok();
    assert_eq!(unread(&shop, ""), json!(["before"]));
    shop.tala("init store").ok();
    assert_eq!(shop.json("send after")["sender"], "store");
    assert_eq!(
        each(&shop.json("history"), "content"),
        json!(["before", "after"])
    );
    assert_eq!(unread(&shop, ""), json!([]));
    assert_eq!(
        world.folder("me").json("discover")[0]["daemon_running"],
        true
    );
}

#[test]
fn a_checkout_is_listed_once_it_has_a_store_or_an_agent() {
    let world = World::new();
    let me = world.checkout("me");
    let [used, busy, _] = ["x/y/used", "x/y/busy", "unused"].map(|path| world.checkout(path));
    for line in ["history", "list", "ps", "prune --older-than 0 --dry-run"] {
        me.tala(line).ok();
    }
    assert_eq!(projects(&world, &me), json!([]));
    used.sh("tala send hi && tala stop").ok();
    let _agent = busy.stand_in("gemini");
    assert_eq!(projects(&world, &me), json!(["/x/y/busy", "/x/y/used"]));
    for name in ["used", "unused"] {
        let sent = me.tala(&format!("send --to {name} hi")).clean();
        assert!(sent.ends_with(&format!("/{name}\n")), "{sent}");
    }
}

#[test]
fn a_worktree_with_a_name_of_its_own_keeps_it() {
    let world = World::new();
    let shop = world.checkout("shop");
    let trial = world.worktree(&shop, "../trial", "b");
    shop.tala("send hi").ok();
    trial.tala("init lab").ok();
    shop.tala("send --to ann@lab hello").ok();
    assert_eq!(unread(&trial, "--as ann"), json!(["hello"]));
}

#[test]
fn ps_and_registry_list_what_they_would_without_these_projects() {
    let world = World::new();
    let api = world.repository("api", false);
    api.spec("reviewer", "");
    let inside = world.worktree(&api, ".worktrees/inside", "b");
    let blog = world.checkout("blog");
    let agents = [&api, &inside, &blog].map(|folder| folder.stand_in("gemini"));
    let pids = |folder: &Folder| each(&folder.json("ps"), "pid");
    assert_eq!(pids(&api), json!([agents[0].pid(), agents[1].pid()]));
    assert_eq!(pids(&inside), pids(&api));
    assert!(
        pids(&world.folder(""))
            .as_array()
            .unwrap()
            .contains(&agents[2].pid().into())
    );
    assert_eq!(
        each(&inside.json("registry list"), "id"),
        json!(["reviewer"])
    );
}

#[test]
fn hooks_act_without_a_config_only_if_connect_says_so() {
    let world = World::new();
    // A running agent is seen from the whole machine, so no other test has this name.
    let shop = world.checkout("kiosk");
    let mut claude = shop.hooked("claude");
    let mut start = |flags: &str| {
        shop.tala(&format!("connect claude {flags}")).ok();
        shop.tala("connect claude --check").ok();
        let settings: Value =
            serde_json::from_str(&shop.home().read(".claude/settings.json")).unwrap();
        let entries = settings["hooks"]["SessionStart"].as_array().unwrap();
        let command = entries[0]["hooks"][0]["command"].as_str().unwrap();
        claude
            .stand_in
            .sh(&format!(r#"echo '{{"session_id": "s"}}' | {command}"#))
            .out
    };
    assert_eq!(start("--projects-only"), "");
    assert_eq!(start(""), "");
    assert_eq!(start("--allow"), "");
    assert!(!shop.path.join(".git/tala").exists());
    shop.tala("connect claude --undo").ok();
    assert!(start("").contains("You are claude@kiosk,"));
    shop.tala("connect claude --check --projects-only")
        .fails(1, "");
    shop.tala("connect claude --undo").ok();
    assert!(!shop.home().sh("grep -r tala .claude").out.contains("hook"));
}

#[test]
#[cfg(target_os = "linux")]
#[cfg_attr(target_env = "musl", ignore = "a static program preloads nothing")]
fn a_daemon_with_no_config_has_ten_idle_minutes() {
    let world = World::new();
    let shop = world.checkout("shop");
    let jump = shop.home().path.join("jump");
    let mut start = shop.command("start");
    start
        .env("LD_PRELOAD", process::faults())
        .env("CLOCK_JUMP", &jump);
    start.env("JUMP_SECONDS", "600").run().ok();
    std::fs::write(jump, "").unwrap();
    until("it has stopped", || {
        shop.read(".git/tala/stores/main/log")
            .contains("idle for 10m")
    });
}

#[test]
fn stop_all_stops_this_users_daemons_even_without_the_list() {
    let worlds = [World::new(), World::new()];
    let [world, elsewhere] = &worlds;
    let projects = [world.checkout("shop"), world.project("x/y/web")];
    let other = elsewhere.project("web");
    other.tala("start").ok();
    for forgets in [false, true] {
        for project in &projects {
            project.tala("start").ok();
        }
        if forgets {
            projects[0].home().sh("rm -r .local/state/tala").ok();
        }
        let stopped = world.folder("").json("stop --all");
        assert_eq!(
            each(&stopped, "project"),
            json!([projects[0].path, projects[1].path])
        );
        for project in &projects {
            project.tala("status").fails(1, "");
        }
    }
    assert!(other.is_running());
}

#[test]
fn a_person_outside_any_project_asks_under_their_login_name() {
    let world = World::new();
    let shop = world.checkout("shop");
    let outside = world.folder("outside");
    let as_kim = |line: &str| outside.command(line).env("LOGNAME", "kim").run();
    as_kim("wait --timeout 0").fails(3, "no message for kim");
    as_kim("send --to shop open?").clean();
    assert_eq!(shop.json("wait")[0]["from"], "kim");
    shop.tala("send --reply-to 1 yes").clean();
    assert_eq!(
        each(&as_kim("wait --json").ok().json(), "content"),
        json!(["yes"])
    );
    assert_eq!(outside.sh("ls -A").clean(), "");
}

#[test]
fn a_person_reaches_a_project_that_has_their_login_name() {
    let world = World::new();
    let (app, outside) = (world.project("app"), world.folder("outside"));
    let as_app = |line: &str| outside.command(line).env("LOGNAME", "app").run();
    as_app("send --to ../app open?").clean();
    assert_eq!(unread(&app, ""), json!(["open?"]));
    app.tala("send --reply-to 1 yes").clean();
    assert_eq!(as_app("wait --json").ok().json()[0]["content"], "yes");
}

#[test]
fn a_name_in_another_checkout_is_another_agent() {
    let world = World::new();
    let api = world.project("api");
    let [one, two] = ["one", "two"].map(|name| world.checkout(name));
    one.tala("send --to api --as bot question").ok();
    api.tala("send --reply-to 1 answer").ok();
    assert_eq!(unread(&two, "--to api --as bot"), json!([]));
    assert_eq!(unread(&one, "--as bot"), json!(["answer"]));
}

#[test]
fn a_check_names_what_keeps_the_hooks_from_running_in_this_project() {
    let world = World::new();
    let (api, web) = (world.project("api"), world.project("web"));
    let home = api.home();
    let trust = |rules: Value| home.write(".gemini/trustedFolders.json", rules.to_string());
    let (root, top) = (world.root.to_str().unwrap(), api.path.to_str().unwrap());
    trust(json!({root: "TRUST_FOLDER"}));
    let disabled = r#"{"disableAllHooks": true}"#;
    for (tool, file, text, cause) in [
        (
            "claude",
            ".claude/settings.json",
            disabled,
            "`disableAllHooks` is true",
        ),
        (
            "qwen",
            ".qwen/settings.json",
            disabled,
            "`disableAllHooks` is true",
        ),
        (
            "copilot",
            ".github/copilot/settings.json",
            disabled,
            "`disableAllHooks` is true",
        ),
        (
            "codex",
            ".codex/config.toml",
            "[features]\nhooks = false",
            "`features.hooks` is false",
        ),
        (
            "gemini",
            ".gemini/settings.json",
            r#"{"hooksConfig": {"disabled": ["tala"]}}"#,
            "`hooksConfig.disabled` lists tala",
        ),
    ] {
        api.write(file, text);
        api.tala(&format!("connect {tool}")).clean();
        let check = format!("connect --check {tool}");
        for folder in [&api, &world.folder("api/src")] {
            let said = folder.tala(&check);
            assert!(said.out.contains("switched off in"), "{}", said.out);
            said.fails(1, &format!("{top}/{file}: {cause}, so no hook runs"));
        }
        web.tala(&check).clean();
    }
    api.write(
        ".claude/settings.local.json",
        r#"{"disableAllHooks": false}"#,
    );
    api.write(
        ".claude/settings.json",
        r#"{"disableAllHooks": true, "allowManagedHooksOnly": true}"#,
    );
    api.tala("connect --check claude").clean();

    home.write("managed.json", disabled);
    let mut check = web.command("connect --check qwen");
    check.env(
        "QWEN_CODE_SYSTEM_SETTINGS_PATH",
        home.path.join("managed.json"),
    );
    check
        .run()
        .fails(1, "managed.json: `disableAllHooks` is true");

    let own = web.path.to_str().unwrap();
    for rules in [
        json!({}),
        json!({root: "TRUST_FOLDER", own: "DO_NOT_TRUST"}),
    ] {
        trust(rules);
        web.tala("connect --check gemini")
            .fails(1, &format!("gemini does not trust {own},"));
        home.tala("connect --check gemini").clean();
    }
    let inner = world.folder("web/inner");
    trust(json!({inner.path.to_str().unwrap(): "TRUST_FOLDER"}));
    inner.tala("connect --check gemini").clean();
    trust(json!({top: "TRUST_PARENT"}));
    web.tala("connect --check gemini").clean();
}
