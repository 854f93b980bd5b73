//! The agents that the last release has connected go on running through an upgrade.

use serde_json::json;

use crate::fixture::hooks::Hooked;
use crate::fixture::*;
use crate::workspace::Build::{Current, Released};

/// The shell command that runs a hook of the release.
fn released_hook(agent: &Hooked, words: &str) -> String {
    let command = agent.command(words, json!({}));
    command.replacen("tala", &Released.program(), 1)
}

fn released_claude(project: &Folder) -> Hooked {
    let mut claude = project.hooked("claude");
    for event in ["SessionStart", "UserPromptSubmit"] {
        let hook = released_hook(&claude, event);
        claude.stand_in.sh(&hook).ok();
    }
    claude
}

fn ask(agent: &mut Hooked, address: &str, text: &str) -> String {
    let send = format!(
        "{} send --to {address} --ask {text} --json",
        Released.program()
    );
    let question = agent.stand_in.sh(&send).ok().json();
    question["ref"].as_str().unwrap().into()
}

#[test]
fn they_keep_their_names_and_their_answers() {
    for is_in_git in [true, false] {
        let world = World::new();
        let [api, web] = ["api", "web"].map(|name| match is_in_git {
            true => world.repository(name, true),
            false => world.project(name),
        });
        let (first, mut lead) = (released_claude(&api), released_claude(&api));
        let [seen, unseen, open] = ["one", "two", "three"].map(|text| ask(&mut lead, "web", text));
        Released.json(&web, &format!("send --reply-to {seen} seen"));
        let hook = released_hook(&lead, "PostToolUse");
        assert!(lead.stand_in.sh(&hook).ok().out.contains("| seen"));
        Released.json(&web, &format!("send --reply-to {unseen} unseen"));
        drop(first);

        assert_eq!(world.row_of(&lead.stand_in)["address"], "claude-2@api");
        let mut stranger = api.hooked("claude");
        assert!(
            stranger
                .hook("SessionStart")
                .contains("You are claude@api,")
        );
        let told = lead.hook("PostToolUse");
        assert!(
            told.contains("| unseen") && !told.contains("| seen"),
            "{told}"
        );
        let gathered = lead.stand_in.sh("tala wait --replies --timeout 0 --json");
        assert_eq!(each(&gathered.json(), "message/ref"), json!([open]));

        Current.json(&web, &format!("send --reply-to {open} later"));
        web.sh("tala stop && cd .. && rm -rf web").ok();
        assert_eq!(stranger.hook("UserPromptSubmit"), "");
        assert_eq!(lead.hook("PostToolUse").matches("| later").count(), 1);
        assert_eq!(lead.hook("PostToolUse"), "");
    }
}

#[test]
fn an_answer_in_a_worktree_that_was_removed_before_the_upgrade_arrives() {
    let world = World::new();
    let api = world.repository("api", true);
    let fix = world.worktree(&api, "../fix", "fix");
    let mut lead = released_claude(&api);
    let question = ask(&mut lead, "api:fix", "why");
    Released.json(&fix, &format!("send --reply-to {question} because"));
    Released.json(&fix, "stop");
    api.git("worktree remove ../fix");
    let told = lead.hook("PostToolUse");
    assert!(
        told.contains("| because") && !told.contains("has ended"),
        "{told}"
    );
}

#[test]
fn one_that_is_idle_beside_a_waiter_of_the_release_is_woken_once() {
    for is_answer in [false, true] {
        let world = World::new();
        let (api, web) = (world.repository("api", true), world.project("web"));
        let mut claude = released_claude(&api);
        let question = ask(&mut claude, "web", "why");
        let [stop, waiter] = ["Stop", "Stop --wake"].map(|words| released_hook(&claude, words));
        claude.stand_in.sh(&stop).ok();
        claude.stand_in.start(&waiter);
        until("it has a waiter", || {
            world.row_of(&claude.stand_in)["reach"] == "now"
        });

        let flags = match is_answer {
            true => format!("--reply-to {question}"),
            false => "--to claude@api".into(),
        };
        Current.json(&web, &format!("send {flags} hello"));
        let wake = claude.stand_in.finish().fails(2, "| hello\n").err;
        assert_eq!(wake.matches("| hello").count(), 1, "{wake}");
        assert_eq!(claude.told("UserPromptSubmit", json!({"prompt": wake})), "");
        assert_eq!(claude.hook("PostToolUse"), "");
    }
}
