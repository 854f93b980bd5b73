//! Random work by namesakes in a project, its worktree and a neighbour, against a plain model.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::fixture::*;

/// A checkout's index, and a name. The checkouts all have one name, which `""` stands for.
type Agent = (usize, &'static str);

struct Stored {
    id: u64,
    /// The checkout whose journal has it.
    holder: usize,
    session: &'static str,
    sender: Agent,
    to: Option<Agent>,
    text: String,
    readers: BTreeSet<Agent>,
}

#[derive(Default)]
struct Model {
    messages: Vec<Stored>,
    /// Who has written in which session of which checkout, pruned or not.
    writers: BTreeSet<(Agent, usize, &'static str)>,
    last_ids: [u64; 3],
}

impl Model {
    fn is_unread(&self, message: &Stored, reader: Agent) -> bool {
        let is_visitor = |agent: Agent| agent.0 != message.holder;
        let is_for_reader = match message.to {
            Some(to) => to == reader,
            None if !is_visitor(reader) => true,
            None if is_visitor(message.sender) && message.sender.1 == reader.1 => false,
            None => self
                .writers
                .contains(&(reader, message.holder, message.session)),
        };
        is_for_reader && message.sender != reader && !message.readers.contains(&reader)
    }
}

fn as_agent(checkouts: &[Folder], (checkout, name): Agent, line: &str) -> Run {
    let flag = if name.is_empty() {
        String::new()
    } else {
        format!("--as {name}")
    };
    checkouts[checkout].tala(&format!("{line} {flag} -q --json"))
}

#[test]
fn every_agent_gets_what_the_model_says() {
    let world = World::new();
    let api = world.repository("api", true);
    let clone = world.folder("clone");
    clone.git("clone -q ../api .");
    let checkouts = [world.worktree(&api, "../fix", "fix"), api, clone];
    let mut dice = Dice(21);
    let mut model = Model::default();
    for step in 0..300 {
        let agent: Agent = (dice.below(3), dice.pick(&["", "ann", "bob"]));
        let holder = dice.below(3);
        let path = checkouts[holder].path.display();
        let held = model
            .messages
            .iter()
            .filter(|message| message.holder == holder);
        let held: Vec<u64> = held.map(|message| message.id).collect();
        let chosen = (!held.is_empty()).then(|| dice.pick(&held));
        match dice.below(20) {
            0 if checkouts[holder].is_running() => checkouts[holder].kill(),
            1 => drop(checkouts[holder].tala("stop").ok()),
            2 => {
                checkouts[holder].tala("prune --older-than 0").ok();
                model
                    .messages
                    .retain(|message| message.holder != holder || message.readers.is_empty());
            }
            3 if chosen.is_some() => {
                checkouts[holder]
                    .tala(&format!("prune --message {}", chosen.unwrap()))
                    .ok();
                model
                    .messages
                    .retain(|message| (message.holder, Some(message.id)) != (holder, chosen));
            }
            4..11 => check_wait(&mut model, &checkouts, agent, step),
            roll => {
                let is_chosen =
                    |message: &&Stored| (message.holder, Some(message.id)) == (holder, chosen);
                let question = model
                    .messages
                    .iter()
                    .find(is_chosen)
                    .filter(|_| roll % 3 == 0);
                let mut session = dice.pick(&["x", "y"]);
                let mut to = dice.pick(&[None, Some((holder, "ann"))]);
                let mut flags = format!("-s {session} --to {}{path}", to.map_or("", |_| "ann@"));
                if let Some(question) = question {
                    session = question.session;
                    to = if question.sender == agent {
                        question.to
                    } else {
                        Some(question.sender)
                    };
                    flags = format!("--reply-to {} --to {path}", question.id);
                }
                let text = format!("m{step}");
                model.last_ids[holder] += 1;
                let id = model.last_ids[holder];
                let sent = as_agent(&checkouts, agent, &format!("send {text} {flags}"));
                assert_eq!(sent.ok().json()["id"], id);
                model.writers.insert((agent, holder, session));
                model.messages.push(Stored {
                    id,
                    holder,
                    session,
                    sender: agent,
                    to,
                    text,
                    readers: BTreeSet::new(),
                });
            }
        }
    }
}

fn check_wait(model: &mut Model, checkouts: &[Folder], agent: Agent, step: usize) {
    let unread = model
        .messages
        .iter()
        .filter(|message| model.is_unread(message, agent));
    let expected: BTreeSet<String> = unread.map(|message| message.text.clone()).collect();
    let received: Value = each(
        &as_agent(checkouts, agent, "wait --timeout 0").json(),
        "content",
    );
    assert_eq!(
        received.as_array().unwrap().len(),
        expected.len(),
        "step {step}: {received} {expected:?}"
    );
    assert_eq!(
        serde_json::from_value::<BTreeSet<String>>(received).unwrap(),
        expected,
        "step {step}"
    );
    for message in &mut model.messages {
        if expected.contains(&message.text) {
            message.readers.insert(agent);
        }
    }
}
