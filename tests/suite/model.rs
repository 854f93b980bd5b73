//! Random work by namesakes in a project, its worktree and a neighbour, against a plain model.
//! Meanwhile the checkouts are cleaned, removed, copied and moved, and conversations are resumed.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::fixture::hooks::Hooked;
use crate::fixture::*;
use crate::ownership::resumed_claude;

const MAIN: usize = 0;
const CLONE: usize = 1;

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
enum Agent {
    /// A checkout's index, and a name. The checkouts all have one name, which `""` stands for.
    Named(usize, &'static str),
    /// A conversation of a connected claude, in the main checkout or its worktree.
    Conversation(usize),
}

#[derive(Clone)]
struct Stored {
    id: u64,
    /// The checkout whose journal has it.
    holder: usize,
    session: &'static str,
    sender: Agent,
    to: Option<Agent>,
    text: String,
    readers: BTreeSet<Agent>,
    /// Whether only its copies are left.
    is_pruned: bool,
}

#[derive(Default)]
struct Model {
    messages: Vec<Stored>,
    /// Who has written in which session of which checkout, and the id of its first message there.
    writers: BTreeMap<(Agent, usize, &'static str), u64>,
    last_ids: Vec<u64>,
}

impl Model {
    /// What a conversation gets of the messages for everyone depends on the time, and is left out.
    fn is_unread(&self, message: &Stored, reader: Agent) -> bool {
        let is_namesake = |name| matches!(message.sender, Agent::Named(at, own) if at != message.holder && own == name);
        let is_for_reader = match (message.to, reader) {
            (Some(to), _) => to == reader,
            (None, Agent::Conversation(_)) => false,
            (None, Agent::Named(checkout, _)) if checkout == message.holder => !message.is_pruned,
            (None, Agent::Named(_, name)) if is_namesake(name) => false,
            (None, _) => self
                .writers
                .get(&(reader, message.holder, message.session))
                .is_some_and(|&first| first < message.id),
        };
        is_for_reader && message.sender != reader && !message.readers.contains(&reader)
    }
}

struct Trial {
    dice: Dice,
    model: Model,
    /// The main checkout, the clone, and then each worktree. All but the last have been removed.
    checkouts: Vec<Folder>,
    /// The window that shows each conversation, if one does.
    windows: [Option<Hooked>; 3],
    /// The ref of each message, by its text.
    refs: Vec<(String, String)>,
    step: usize,
    world: World,
}

impl Trial {
    fn worktree(&self) -> usize {
        self.checkouts.len() - 1
    }

    fn any_checkout(&mut self) -> usize {
        let worktree = self.worktree();
        self.dice.pick(&[MAIN, CLONE, worktree])
    }

    fn any_agent(&mut self) -> Agent {
        match self.dice.below(3) {
            0 => Agent::Conversation(self.dice.below(3)),
            _ => Agent::Named(self.any_checkout(), self.dice.pick(&["", "ann", "bob"])),
        }
    }

    /// A conversation that has no window is resumed, under whichever name is free.
    fn run(&mut self, agent: Agent, line: &str) -> Run {
        match agent {
            Agent::Named(checkout, "") => self.checkouts[checkout].tala(&format!("{line} --json")),
            Agent::Named(checkout, name) => {
                self.checkouts[checkout].tala(&format!("{line} --as {name} --json"))
            }
            Agent::Conversation(number) => {
                let worktree = self.worktree();
                let checkout = &self.checkouts[self.dice.pick(&[MAIN, worktree])];
                let resume = || resumed_claude(checkout, &number.to_string());
                let window = self.windows[number].get_or_insert_with(resume);
                window.stand_in.sh(&format!("tala {line} --json"))
            }
        }
    }

    fn any_message(&mut self) -> Option<(Stored, String)> {
        let index = self.dice.below(self.model.messages.len().max(1));
        let message = self
            .model
            .messages
            .get(index)
            .filter(|it| !it.is_pruned)?
            .clone();
        let (_, reference) = self.refs.iter().find(|(text, _)| *text == message.text)?;
        Some((message, reference.clone()))
    }

    fn send(&mut self) {
        let (sender, mut holder) = (self.any_agent(), self.any_checkout());
        let path = self.checkouts[holder].path.display();
        let mut session = self.dice.pick(&["x", "y"]);
        let mut to = self.dice.pick(&[None, Some(Agent::Named(holder, "ann"))]);
        let mut flags = format!("-s {session} --to {}{path}", to.map_or("", |_| "ann@"));
        if let Some((question, reference)) = self.any_message()
            && self.dice.below(2) == 0
        {
            (holder, session) = (question.holder, question.session);
            to = if question.sender == sender {
                question.to
            } else {
                Some(question.sender)
            };
            flags = format!("--reply-to {reference}");
        }
        let text = format!("m{}", self.step);
        let sent = self
            .run(sender, &format!("send {text} {flags}"))
            .ok()
            .json();
        // The copies that a store holds have taken ids too.
        let id = sent["id"].as_u64().unwrap();
        assert!(id > self.model.last_ids[holder], "step {}", self.step);
        self.model.last_ids[holder] = id;
        self.refs
            .push((text.clone(), sent["ref"].as_str().unwrap().into()));
        self.model
            .writers
            .entry((sender, holder, session))
            .or_insert(id);
        let readers = BTreeSet::new();
        self.model.messages.push(Stored {
            id,
            holder,
            session,
            sender,
            to,
            text,
            readers,
            is_pruned: false,
        });
    }

    fn wait(&mut self) {
        let agent = self.any_agent();
        // Messages in hand do not wait long for a daemon that is slow to start.
        let mut received = Vec::new();
        while let Value::Array(batch) = self.run(agent, "wait --timeout 0").json()
            && !batch.is_empty()
        {
            received.extend(batch);
        }
        let is_checked = |it: &&Value| matches!(agent, Agent::Named(..)) || !it["to"].is_null();
        let checked = received.iter().filter(is_checked);
        let mut texts: Vec<&str> = checked.flat_map(|it| it["content"].as_str()).collect();
        let unread = self
            .model
            .messages
            .iter()
            .filter(|it| self.model.is_unread(it, agent));
        let mut expected: Vec<&str> = unread.map(|message| &*message.text).collect();
        texts.sort();
        expected.sort();
        assert_eq!(texts, expected, "step {}: {agent:?}", self.step);
        for message in &mut self.model.messages {
            if received.iter().any(|it| it["content"] == message.text) {
                message.readers.insert(agent);
            }
        }
    }

    fn prune(&mut self) {
        let holder = self.any_checkout();
        if let Some((chosen, reference)) = self.any_message()
            && self.dice.below(2) == 0
        {
            self.checkouts[holder]
                .tala(&format!("prune --message {reference}"))
                .ok();
            self.model
                .messages
                .retain(|it| (it.holder, it.id) != (chosen.holder, chosen.id));
        } else {
            // What a running conversation has yet to read would stay, and the model does not know that.
            self.windows = Default::default();
            let own = self.model.messages.iter().filter(|it| it.holder == holder);
            for session in BTreeSet::from_iter(own.map(|it| it.session)) {
                self.checkouts[holder]
                    .tala(&format!("prune --older-than 0 -s {session}"))
                    .ok();
            }
            let is_local = |it: &Agent| matches!(it, Agent::Named(at, _) if *at == holder);
            let mut unknown = Vec::new();
            for message in self
                .model
                .messages
                .iter_mut()
                .filter(|it| it.holder == holder)
            {
                message.is_pruned |= match message.to {
                    Some(to) => !is_local(&to) || !message.readers.is_empty(),
                    None => message.readers.iter().any(is_local),
                };
                // Nor does it know whether a conversation has read the message or a copy.
                let is_conversation = |it| matches!(it, &Agent::Conversation(_));
                if !message.is_pruned && message.readers.iter().any(is_conversation) {
                    unknown.push(message.text.clone());
                }
            }
            for (_, reference) in self.refs.iter().filter(|it| unknown.contains(&it.0)) {
                self.checkouts[holder]
                    .tala(&format!("prune --message {reference}"))
                    .ok();
            }
            self.model.messages.retain(|it| !unknown.contains(&it.text));
        }
    }

    fn replace_worktree(&mut self) {
        self.windows = Default::default();
        let main = &self.checkouts[MAIN];
        main.git("worktree remove ../fix");
        let next = self
            .world
            .worktree(main, "../fix", &format!("b{}", self.step));
        self.checkouts.push(next);
        self.model.last_ids.push(0);
    }

    /// Copies a repository, and then moves the original: by a rename, or as between two disks.
    fn copy_and_move(&mut self) {
        let index = self.dice.pick(&[MAIN, CLONE]);
        let (old, new) = (
            self.checkouts[index].path.display(),
            format!("r{}", self.step),
        );
        let top = self.world.folder("");
        self.windows = Default::default();
        top.tala("stop --all").ok();
        top.sh(&format!("cp -r {old} copy && mv {old} {new}")).ok();
        let copy = self.world.folder("copy");
        for message in copy
            .tala("wait --timeout 0 --json")
            .json()
            .as_array()
            .unwrap()
        {
            assert_eq!(message["project"].as_str(), copy.path.to_str());
        }
        top.sh("tala stop --all && rm -r copy").ok();
        if self.dice.below(2) == 0 {
            top.sh(&format!("cp -a {new} far && rm -r {new} && mv far {new}"))
                .ok();
        }
        self.checkouts[index] = self.world.folder(new);
        self.checkouts[index].git("worktree repair");
    }
}

#[test]
fn every_agent_gets_what_the_model_says() {
    let world = World::new();
    let api = world.repository("api", true);
    let clone = world.folder("clone");
    clone.git("clone -q ../api .");
    let fix = world.worktree(&api, "../fix", "fix");
    let mut trial = Trial {
        dice: Dice(21),
        model: Model {
            last_ids: vec![0; 3],
            ..Model::default()
        },
        checkouts: vec![api, clone, fix],
        windows: Default::default(),
        refs: Vec::new(),
        step: 0,
        world,
    };
    for step in 0..400 {
        trial.step = step;
        let index = trial.any_checkout();
        let checkout = &trial.checkouts[index];
        match trial.dice.below(50) {
            0 | 1 => checkout.kill(),
            2 => drop(checkout.tala("stop").ok()),
            3 | 4 => checkout.git("clean -qfdx"),
            5 => trial.replace_worktree(),
            6 => trial.copy_and_move(),
            7..10 => trial.windows[step % 3] = None,
            10..13 => trial.prune(),
            13..30 => trial.wait(),
            _ => trial.send(),
        }
    }
}
