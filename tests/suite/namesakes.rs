//! No message goes to a project that only has, or claims, the name of the one that was meant.

use serde_json::json;

use crate::addresses::unread;
use crate::fixture::*;
use crate::hooks::started_claude;

/// A checkout whose config has this name.
fn clone_named(world: &World, path: &str, name: &str) -> Folder {
    let clone = world.checkout(path);
    clone.configure(json!({"name": name}));
    clone
}

fn has_nothing(project: &Folder) -> bool {
    project.json("list") == json!([])
}

#[test]
fn a_name_that_fits_a_folder_and_a_config_nearby_is_ambiguous() {
    let world = World::new();
    let [me, api] = ["me", "api"].map(|name| world.checkout(name));
    world.worktree(&api, "../w1", "w1");
    let clone = clone_named(&world, "clone", "api");
    let _agent = clone.stand_in("claude");
    for from in [&me, &api, &clone] {
        for address in ["api", "dba@api", "api:w1", "api:main", "api:*"] {
            from.tala(&format!("send --json --to {address} secret"))
                .fails(2, r#""code":"ambiguous""#)
                .fails(2, clone.path.to_str().unwrap());
        }
    }
    assert!(has_nothing(&api) && has_nothing(&clone));
    for address in ["../api", "../api:w1", "w1", "clone"] {
        me.tala(&format!("send --to {address} hello")).ok();
    }
    assert_eq!(unread(&api, ""), json!(["hello"]));
}

#[test]
fn an_agent_that_only_a_long_path_names_is_still_named_to_a_model() {
    let world = World::new();
    let parent = "some/folders/that/take/up/more/than/a/model/is/shown/of/an/address";
    let api = clone_named(&world, &format!("{parent}/api"), "api");
    clone_named(&world, &format!("{parent}/api-2"), "api");
    let mut reader = started_claude(&world.project(&format!("{parent}/web")), "claude");
    let mut sender = api.hooked("claude");
    let told = sender.hook("SessionStart");
    assert!(told.contains("You are claude@/.../api,"), "{told}");
    sender.stand_in.sh("tala send --to claude@web hello").ok();
    let told = reader.hook("PostToolUse");
    assert!(told.contains("from claude@/.../api."), "{told}");
}

#[test]
fn a_configs_name_cannot_pass_for_an_agent_a_worktree_or_a_path() {
    let world = World::new();
    let (me, api) = (world.project("me"), world.checkout("api"));
    let w1 = world.worktree(&api, "../w1", "w1");
    for (number, name) in ["dba@api", "api:w1", "api:w2", "api:*", "../nowhere"]
        .iter()
        .enumerate()
    {
        clone_named(&world, &format!("clone{number}"), name);
    }
    me.tala("send --to dba@api one").ok();
    me.tala("send --to api:w1 two").ok();
    for address in ["api:w2", "api:*", "../nowhere"] {
        me.tala(&format!("send --to {address} lost"))
            .fails(2, address);
    }
    assert_eq!(unread(&api, "--as dba"), json!(["one"]));
    assert_eq!(unread(&w1, ""), json!(["two"]));

    // Nor does it pass for one as a sender.
    let clone = world.folder("clone0");
    clone.tala("send --to me hello").clean();
    let hello = &me.json("wait")[0];
    assert_eq!(hello["from"], "clone0");
    let route = format!("/api/messages/{}", hello["id"]);
    assert_eq!(me.get(&route)["from"], json!(clone.path));
    world
        .folder("new")
        .tala("init @acme/web")
        .warns("is no address");
}

#[test]
fn a_name_that_fits_a_project_and_a_running_agent_is_ambiguous() {
    let world = World::new();
    let [me, api] = ["me", "api"].map(|name| world.checkout(name));
    let _agent = api.stand_in("claude --agent dba");
    assert_eq!(me.json("send --to dba one")["to"], "dba@api");
    let clone = clone_named(&world, "clone", "dba");
    me.tala("send --to dba two")
        .fails(2, "or in short: dba@api");
    assert!(has_nothing(&clone));
}

#[test]
fn a_worktree_is_looked_for_only_in_the_project_that_the_name_means() {
    let world = World::new();
    let api = world.repository("api", true);
    let other = world.repository("x/y/z/api", true);
    let w1 = world.worktree(&other, "../w1", "w1");
    w1.tala("start").ok();
    for address in ["api:w1", "dba@api:w1", "../api:w1"] {
        api.tala(&format!("send --to {address} lost"))
            .fails(2, address);
    }
    api.tala("send --to api:w1 lost")
        .fails(2, "no worktree with that folder or branch; there is api\n");
    assert!(has_nothing(&w1));
}

#[test]
fn a_checkout_nearby_keeps_its_address_from_a_config_far_away() {
    let world = World::new();
    let [me, near] = ["me", "api"].map(|name| world.checkout(name));
    let far = world.project("x/y/z/api");
    far.tala("start").ok();
    me.tala("send --to api hello").clean();
    assert_eq!(unread(&near, ""), json!(["hello"]));
    assert!(has_nothing(&far));
}

#[test]
fn a_bare_name_is_always_the_main_checkout() {
    let world = World::new();
    let api = world.repository("api", true);
    let fix = world.worktree(&api, "../fix", "b");
    api.tala("send --to api --as ann one").clean();
    // The main checkout goes to a branch that lacks the config.
    api.git("rm -q .tala/config.json");
    for from in [&fix, &world.project("web")] {
        from.tala("send --to api --as bob two").clean();
    }
    assert_eq!(unread(&api, ""), json!(["one", "two", "two"]));
    assert!(has_nothing(&fix));
}

#[test]
fn what_comes_before_two_colons_is_a_host() {
    let world = World::new();
    let [web, api] = ["web", "api"].map(|name| world.project(name));
    web.tala("send --to biulder::dba@api lost")
        .fails(2, "biulder: not listed in");
    web.home().write(".config/tala/hosts", "builder\n");
    for line in [
        "send lost",
        "wait",
        "history",
        "history --all",
        "list",
        "prune -s web",
    ] {
        web.tala(&format!("{line} --to biulder::dba@api"))
            .fails(2, "did you mean builder?");
    }
    web.tala("send --to biulder::dba@../api lost")
        .fails(2, "did you mean builder?");
    web.tala("send --to ssh://biulder::dba@api lost")
        .fails(2, "ssh://biulder::dba@api: ");
    assert!(has_nothing(&api));

    let odd = world.project("a::b");
    web.tala("send --to ../a::b hello").clean();
    assert_eq!(unread(&odd, ""), json!(["hello"]));
}
