//! Where state lives: in the git directory, through all that happens to a checkout.

use serde_json::{Value, json};

use crate::addresses::unread;
use crate::fixture::*;
use crate::hooks::started_claude;

fn history(project: &Folder) -> Value {
    each(&project.json("history"), "content")
}

fn stores(repository: &Folder) -> usize {
    repository.sh("ls .git/tala/stores").clean().lines().count()
}

#[test]
fn messages_survive_cleans_stashes_and_switches_and_need_no_home() {
    let world = World::new();
    let api = world.repository("api", false);
    api.git("branch before-tala");
    api.git("add .tala");
    api.git("commit -q -m config");
    api.tala("send first").ok();
    assert_eq!(api.sh("git status --porcelain").clean(), "");
    assert_eq!(
        api.read(".tala/state/token"),
        api.read(".git/tala/stores/main/token")
    );
    for upheaval in [
        "clean -qfdx",
        "stash -q -a",
        "switch -q before-tala",
        "clean -qfdx",
    ] {
        api.git(upheaval);
        assert_eq!(api.sh("git status --porcelain").clean(), "", "{upheaval}");
        api.home().sh("rm -rf .local").ok();
        assert_eq!(history(&api), json!(["first"]), "{upheaval}");
    }
    assert_eq!(api.json("send second")["id"], 2);
    api.git("clone -q . ../clone");
    assert_eq!(history(&world.folder("clone")), json!([]));
}

#[test]
fn a_link_that_came_with_a_clone_is_never_followed() {
    let world = World::new();
    let victim = world.project("victim");
    victim.sh("tala send private && tala stop").ok();
    let journal = victim.read(".tala/state/journal");
    for project in [world.repository("api", true), world.project("web")] {
        project.link(".tala/state", victim.path.join(".tala/state"));
        assert_eq!(project.tala("status --json").json()["unread"], 0);
        let sent = project.tala("send hi --json");
        assert!(sent.err.contains("symbolic link") || sent.json()["id"] == 1);
    }
    assert_eq!(victim.read(".tala/state/journal"), journal);
}

#[test]
fn a_worktree_keeps_its_store_when_moved_and_its_successor_gets_a_new_one() {
    let world = World::new();
    let api = world.repository("api", true);
    world.worktree(&api, "../fix", "b").tala("send first").ok();
    api.git("worktree move ../fix ../moved");
    let moved = world.folder("moved");
    assert_eq!(history(&moved), json!(["first"]));
    moved.sh("tala stop && cp -r . ../copy").ok();
    assert_eq!(history(&world.folder("copy")), json!([]));
    api.sh("mv ../moved ../by-hand").ok();
    assert_eq!(history(&world.folder("copy")), json!([]));
    assert_eq!(history(&world.folder("by-hand")), json!(["first"]));
    // This is what mv does between two disks.
    api.sh("tala stop --all && cp -a ../by-hand ../moved2 && rm -r ../by-hand")
        .ok();
    assert_eq!(history(&world.folder("moved2")), json!(["first"]));
    api.sh("mv ../moved2 ../moved").ok();
    api.git("worktree remove ../moved");
    assert_eq!(history(&world.worktree(&api, "../fix", "c")), json!([]));
}

#[test]
fn a_project_in_a_subfolder_keeps_its_store_through_a_rename() {
    let world = World::new();
    let mono = world.checkout("mono");
    let [one, two] = ["mono/one", "mono/two"].map(|path| world.project(path));
    one.sh("tala send first && tala stop").ok();
    two.tala("send other").ok();
    mono.sh("mv one uno").ok();
    let renamed = world.folder("mono/uno");
    assert_eq!(history(&renamed), json!(["first"]));
    assert_eq!(renamed.json("send second")["id"], 2);
    assert_eq!(stores(&mono), 2);
}

#[test]
fn a_project_that_becomes_a_repository_keeps_its_messages_and_its_agents() {
    let world = World::new();
    let api = world.project("api");
    let agents = [(); 2].map(|()| started_claude(&api, "claude"));
    let [first, mut second] = agents;
    api.tala("send --to claude-2@. before").ok();
    drop(first);
    api.upset(|| {
        api.git("init -q");
        api.tala("send --to claude-2@. after").ok();
    });
    let text = second.hook("PostToolUse");
    assert!(
        text.contains("| before") && text.contains("| after"),
        "{text}"
    );
    assert!(api.path.join(".tala/state").is_symlink());
}

#[test]
fn only_a_prune_deletes_the_store_of_a_removed_checkout() {
    let world = World::new();
    let api = world.repository("api", true);
    let fix = world.worktree(&api, "../fix", "fix");
    fix.tala("start").ok();
    for name in ["owed", "done"] {
        let worktree = world.worktree(&api, &format!("../{name}"), name);
        api.tala(&format!("send --to api:{name} --as {name} question"))
            .ok();
        worktree
            .sh("tala send --reply-to 1 answer && tala stop")
            .ok();
        api.git(&format!("worktree remove ../{name}"));
    }
    assert_eq!(unread(&api, "--as done"), json!(["answer"]));
    api.tala("stop --all").ok();
    api.sh("for store in .git/tala/stores/*; do touch -d '99 days ago' $store/gone $store; done")
        .ok();
    api.sh("tala start && tala stop").ok();
    assert_eq!(stores(&api), 4);

    for narrower in ["1h", "0 --to api:fix"] {
        assert_eq!(
            api.json(&format!("prune --older-than {narrower}"))["messages"],
            0
        );
    }
    // Four are in those stores. Of their copies, the unread answer stays.
    let gone = "7 messages and 2 stores of removed checkouts\n";
    assert_eq!(
        api.tala("prune --older-than 0 --dry-run").clean(),
        format!("would delete {gone}")
    );
    assert_eq!(stores(&api), 4);
    assert_eq!(
        api.tala("prune --older-than 0").clean(),
        format!("deleted {gone}")
    );
    assert_eq!(unread(&api, "--as owed"), json!(["answer"]));
    assert_eq!(stores(&api), 2);
}

#[test]
fn a_removed_checkouts_store_stays_for_an_agent_that_has_moved_out_of_it() {
    let world = World::new();
    let (api, web) = (world.repository("api", true), world.project("web"));
    let mut claude = world.worktree(&api, "../fix", "fix").working_claude();
    claude.stand_in.sh("tala send --to web --ask well?").ok();
    claude.enter(&api);
    claude.hook("PostToolUse");
    api.git("worktree remove ../fix");
    assert_eq!(api.json("prune --older-than 0")["stores"], 0);
    web.tala("send --reply-to 1 yes").ok();
    assert!(claude.hook("PostToolUse").contains("| yes"));
}

#[test]
fn a_question_to_a_worktree_that_goes_is_not_its_successors_to_answer() {
    let world = World::new();
    let api = world.repository("api", true);
    let fix = world.worktree(&api, "../fix", "b");
    let asking = api
        .command("send --to api:fix --wait --json question")
        .begin();
    let question = fix.json("wait")[0]["ref"].take();
    signal(asking.child.id(), "STOP");
    fix.tala("stop").ok();
    api.git("worktree remove ../fix");
    let successor = world.worktree(&api, "../fix", "c");
    successor.tala("send other").ok();
    successor
        .tala(&format!(
            "send --reply-to {} answer",
            question.as_str().unwrap()
        ))
        .warns("does not close it");
    signal(asking.child.id(), "CONT");
    asking.finish().fails(3, "its checkout is gone");
    assert_eq!(unread(&api, ""), json!(["answer"]));
}

#[test]
fn a_ref_names_one_message_from_anywhere_for_good() {
    let world = World::new();
    let api = world.repository("x/y/api", true);
    // It is far away, where other tests have an `api` too.
    api.configure(json!({"name": "archive"}));
    let web = world.project("web");
    let outside = world.folder("outside");
    let sent = api.json("send question --as ann");
    let reference = sent["ref"].as_str().unwrap();
    assert!(reference.starts_with("1-"));
    assert_eq!(api.get("/api/messages/1")["ref"], reference);
    web.tala("send other").ok();
    api.sh("tala stop && mv ../api ../moved").ok();
    let api = world.folder("x/y/moved");
    api.tala("start").ok();

    let show = format!("history --message {reference}");
    assert_eq!(outside.json(&show)[0]["content"], "question");
    web.tala(&format!("send --reply-to {reference} --to . answer"))
        .fails(2, "held by archive");
    web.tala(&format!("send --reply-to {reference} answer"))
        .ok();
    assert_eq!(unread(&api, "--as ann"), json!(["answer"]));
    web.tala(&format!("prune --message {reference} --message 1"))
        .fails(2, "held by web");
    assert_eq!(
        web.json(&format!("prune --message {reference}"))["messages"],
        1
    );
    web.tala(&show).fails(1, "pruned, deleted");

    api.sh("tala stop && rm .tala/state/journal && tala send deploy?")
        .ok();
    for line in [&show, &format!("send --reply-to {reference} yes")] {
        api.tala(line).fails(1, "or mistyped");
    }
    web.tala("history --message 1-0000000000")
        .fails(1, "no store");
    web.tala("history --message 1-x").fails(2, "nor its ref");
}

#[test]
fn a_subfolders_store_stays_while_another_branch_is_checked_out() {
    let world = World::new();
    let mono = world.checkout("mono");
    mono.git("branch empty");
    let one = world.project("mono/one");
    one.git("add .");
    one.git("commit -qm one");
    one.sh("tala send first && tala stop").ok();
    mono.sh("git switch -q empty && rm -rf one").ok();
    for _ in 0..2 {
        mono.sh("touch -c -d '40 days ago' .git/tala/stores/*/gone; tala start && tala stop")
            .ok();
    }
    mono.git("switch -q main");
    assert_eq!(history(&one), json!(["first"]));
}

#[test]
fn a_submodules_store_is_found_after_its_superproject_has_moved() {
    let world = World::new();
    world.checkout("lib");
    let top = world.checkout("top");
    top.git("submodule -q add ../lib vendored");
    let vendored = world.folder("top/vendored");
    vendored.tala("send --to ../../lib question").ok();
    let lib = world.folder("lib");
    lib.sh("tala stop --all && mv ../top ../moved").ok();
    let moved = world.folder("moved/vendored");
    moved.sh("tala start").ok();
    lib.tala("send --reply-to 1 answer").clean();
    assert_eq!(unread(&moved, ""), json!(["answer"]));
}

#[test]
fn a_copy_gives_the_identity_back_once_a_far_moved_original_is_used() {
    let world = World::new();
    let web = world.project("web");
    let app = world.repository("app", true);
    app.sh("tala send --to web question").ok();
    web.sh("cp -r ../app ../copy && mkdir ../old && mv ../app ../old/main")
        .ok();
    let (copy, original) = (world.folder("copy"), world.folder("old/main"));
    copy.tala("send hi").ok();
    original.tala("send hi").ok();
    web.tala("send --reply-to 1 answer").ok();
    assert_eq!(unread(&copy, ""), json!([]));
    assert_eq!(unread(&original, ""), json!(["answer"]));
}
