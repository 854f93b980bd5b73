//! Every way in which git lays out a repository.

use serde_json::{Value, json};

use crate::fixture::hooks::Hooked;
use crate::fixture::*;

/// A claude whose hooks act in a checkout with no config.
fn claude_in(checkout: &Folder) -> Hooked {
    let mut claude = checkout.hooked("claude");
    claude.hook("UserPromptSubmit --everywhere");
    claude
}

/// The address and the branch of an agent in each of `checkouts`, once each has got a message there.
fn addresses(world: &World, checkouts: &[&Folder]) -> Value {
    let mut agents = Vec::from_iter(checkouts.iter().map(|it| claude_in(it)));
    let rows = agents.iter_mut().map(|agent| {
        let row = world.row_of(&agent.stand_in);
        let address = row["address"].as_str().unwrap();
        world
            .project("desk")
            .tala(&format!("send --to {address} for-{address}"))
            .clean();
        assert!(
            agent
                .hook("PostToolUse")
                .contains(&format!("| for-{address}\n"))
        );
        json!([address, row["branch"]])
    });
    rows.collect()
}

#[test]
fn a_bare_repository_stays_one_under_a_sparse_checkout() {
    let world = World::new();
    world.checkout("origin");
    let cart = world.folder("cart");
    cart.git("clone -q --bare ../origin .bare");
    cart.write(".git", "gitdir: ./.bare\n");
    let fix = world.worktree(&cart, "fix", "fix");
    fix.git("sparse-checkout set src");
    assert!(cart.read(".bare/config.worktree").contains("bare = true"));
    cart.tala("send hello").fails(2, "not in a tala project");
    assert_eq!(addresses(&world, &[&fix]), json!([["claude@cart", "fix"]]));
}

#[test]
fn a_sparse_submodule_is_the_main_checkout_of_its_worktrees() {
    let world = World::new();
    world.checkout("origin");
    world
        .checkout("top")
        .git("submodule -q add ../origin deep/lib#1");
    let lib = world.folder("top/deep/lib#1");
    lib.git("sparse-checkout set src");
    let fix = world.worktree(&lib, "../../../far/fix", "fix");
    let _claude = claude_in(&fix);
    let found = fix.json("discover --long --all");
    let row = found
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["project"] == json!(fix.path));
    assert_eq!(row.unwrap()["worktree_of"], json!(lib.path));
}

#[test]
fn only_the_core_section_says_what_is_bare() {
    let world = World::new();
    let api = world.checkout("api");
    // It counts only where the config says so.
    api.write(".git/config.worktree", "[core]\nbare = true\n");
    for (config, is_bare) in [
        (
            "[alias]\n\tbare = true\n\tworktree = list\n[core]\n\tbare = false\n",
            false,
        ),
        ("[core]\r\n\tbare = true\r\n[Core] Bare = no\r\n", false),
        ("[core]\n\tbare = \"Yes\" ; by hand\n", true),
        ("[core]\n\tbare\n", true),
    ] {
        api.write(
            ".git/config",
            format!("[core]\nrepositoryformatversion = 0\n{config}"),
        );
        assert_eq!(
            api.sh("git rev-parse --is-bare-repository").out.trim(),
            is_bare.to_string()
        );
        assert_eq!(api.tala("send hello").code == 2, is_bare, "{config}");
    }
}

#[test]
fn a_branch_keeps_its_name_during_a_bisection() {
    let world = World::new();
    let api = world.checkout("api");
    let fix = world.worktree(&api, "../elsewhere", "fix");
    for _ in 0..4 {
        fix.git("commit -q --allow-empty -m more");
    }
    fix.git("bisect start HEAD main");
    let mut claude = claude_in(&fix);
    assert_eq!(world.row_of(&claude.stand_in)["branch"], "fix");
    api.tala("send --to claude@api:fix hello").clean();
    assert!(claude.hook("PostToolUse").contains("| hello"));
    for words in [
        "bisect reset",
        "checkout -q --detach",
        "bisect start HEAD main",
    ] {
        fix.git(words);
    }
    assert_eq!(world.row_of(&claude.stand_in)["branch"], Value::Null);
}

#[test]
fn the_git_directory_may_be_behind_a_link() {
    for place in ["store.git", "../stores/api.git", "../stores/hold/.git"] {
        let world = World::new();
        let api = world.checkout("api");
        api.sh(&format!(
            "mkdir -p $(dirname {place}) && mv .git {place} && ln -s {place} .git"
        ))
        .ok();
        let fix = world.worktree(&api, "../fix", "fix");
        let expected = json!([["claude@api", "main"], ["claude@api:fix", "fix"]]);
        assert_eq!(addresses(&world, &[&api, &fix]), expected, "{place}");
    }
}

#[test]
fn head_may_be_a_link() {
    let world = World::new();
    let api = world.checkout("api");
    api.git("pack-refs --all");
    api.sh("ln -sf refs/heads/main .git/HEAD && git status -s")
        .clean();
    assert_eq!(addresses(&world, &[&api]), json!([["claude@api", "main"]]));
    assert_eq!(api.sh("git status --porcelain --ignored").clean(), "");
}

#[test]
fn its_lines_are_added_once_to_any_exclude_file() {
    for before in [
        "printf '# caf\\351\\r\\n' >.git/info/exclude",
        "rm -r .git/info",
    ] {
        let world = World::new();
        let api = world.repository("api", true);
        api.sh(before).ok();
        for words in ["start", "stop", "start"] {
            api.tala(words).ok();
        }
        assert_eq!(api.sh("grep -ac tala .git/info/exclude").out, "2\n");
    }
}

#[test]
fn an_empty_git_folder_is_no_checkout() {
    let world = World::new();
    world.checkout("api");
    world.folder("api/sub/.git");
    assert_eq!(
        addresses(&world, &[&world.folder("api/sub")]),
        json!([["claude@api", "main"]])
    );
}
