//! The soak's own record of what was done: one file, to which the storm and all agents add lines.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The number of one process of a stand-in. A conversation has a new one each time it is resumed.
pub type Life = usize;

#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
pub enum Victim {
    Daemon,
    Hook,
    Waiter,
    Sender,
    Agent,
}

/// Whom a message is for.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub enum Recipient {
    /// Whoever has this address, now or next.
    Name(String),
    /// The conversation that asked the question with this text.
    Asker(String),
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Message {
    /// Its first word, which no other message has. The rest is filler.
    pub text: String,
    pub conversation: String,
    pub to: Recipient,
    pub is_question: bool,
}

#[derive(Deserialize, Serialize)]
pub enum Note {
    /// With the address of its checkout.
    Started(Life, String),
    Busy(Life),
    Idle(Life),
    Ended(Life),
    Killed(Victim),
    Added(String),
    Cleaned(String),
    /// The checkout with this address is about to be removed.
    Removed(String),
    Sending(Message),
    /// `tala send` has said that the message with this text is stored.
    Acknowledged(String),
    /// `tala send --wait` has said that the question with this text has ended.
    WaitEnded(String),
    /// `tala send` has not found the checkout of this address.
    NoProject(String),
    /// `tala send` has refused an address in these words.
    Ambiguous(String),
    Unexpected(String),
}

/// A file of JSON lines that processes add to, and may be killed while they do.
pub struct Lines {
    file: File,
    /// What has been read of a line that is not yet complete.
    rest: String,
}

impl Lines {
    pub fn open(path: &Path) -> Self {
        let mut options = File::options();
        let file = options.read(true).append(true).create(true).open(path);
        Self {
            file: file.unwrap(),
            rest: String::new(),
        }
    }

    /// Adds a line. The newline before it ends any that a kill has cut short.
    pub fn add(path: &Path, line: &impl Serialize) {
        let text = format!("\n{}\n", serde_json::to_string(line).unwrap());
        Self::open(path).file.write_all(text.as_bytes()).unwrap();
    }

    /// The whole lines that have come since the last call.
    pub fn news<T: DeserializeOwned>(&mut self) -> Vec<T> {
        self.file.read_to_string(&mut self.rest).unwrap();
        let end = self.rest.rfind('\n').unwrap_or(0);
        let text: String = self.rest.drain(..end).collect();
        text.lines().flat_map(serde_json::from_str).collect()
    }
}

impl Note {
    pub fn write(self, home: &Path) {
        Lines::add(&home.join("ledger"), &self);
    }
}

/// The sum of the notes.
#[derive(Default)]
pub struct Ledger {
    lines: Option<Lines>,
    pub checkouts: BTreeMap<Life, String>,
    pub living: BTreeSet<Life>,
    pub busy: BTreeSet<Life>,
    /// How many turns have ended.
    pub turns: usize,
    pub kills: BTreeMap<Victim, usize>,
    pub added: usize,
    pub cleaned: usize,
    removed: BTreeSet<String>,
    /// By their text, also those that were never acknowledged.
    pub messages: BTreeMap<String, Message>,
    pub acknowledged: BTreeSet<String>,
    pub ended_waits: BTreeSet<String>,
    pub unexpected: Vec<String>,
}

impl Ledger {
    /// Adds the notes that have been written since the last call.
    pub fn catch_up(&mut self, home: &Path) {
        let open = || Lines::open(&home.join("ledger"));
        for note in self.lines.get_or_insert_with(open).news() {
            self.add(note);
        }
    }

    fn add(&mut self, note: Note) {
        match note {
            Note::Started(life, checkout) => {
                self.checkouts.insert(life, checkout);
                self.living.insert(life);
                self.busy.insert(life);
            }
            Note::Busy(life) => _ = self.busy.insert(life),
            Note::Idle(life) => {
                self.busy.remove(&life);
                self.turns += 1;
            }
            Note::Ended(life) => {
                self.living.remove(&life);
                self.busy.remove(&life);
            }
            Note::Killed(victim) => *self.kills.entry(victim).or_default() += 1,
            Note::Added(_) => self.added += 1,
            Note::Cleaned(_) => self.cleaned += 1,
            Note::Removed(checkout) => _ = self.removed.insert(checkout),
            Note::Sending(message) => _ = self.messages.insert(message.text.clone(), message),
            Note::Acknowledged(text) => _ = self.acknowledged.insert(text),
            Note::WaitEnded(text) => _ = self.ended_waits.insert(text),
            Note::NoProject(address) if self.is_removed(&address) => {}
            Note::NoProject(address) => self.unexpected.push(format!("{address}: not found")),
            // While it is being removed, a worktree is for a moment a project of the same name.
            Note::Ambiguous(why) if self.removed.iter().any(|it| names_worktree(&why, it)) => {}
            Note::Ambiguous(what) | Note::Unexpected(what) => self.unexpected.push(what),
        }
    }

    pub fn kill_count(&self) -> usize {
        self.kills.values().sum()
    }

    pub fn removed_count(&self) -> usize {
        self.removed.len()
    }

    /// Whether the checkout of the agent's `address` is gone.
    pub fn is_removed(&self, address: &str) -> bool {
        self.removed.contains(address.split_once('@').unwrap().1)
    }
}

fn names_worktree(error: &str, checkout: &str) -> bool {
    let (_, name) = checkout.split_once(':').unwrap();
    error.contains(&format!("/{name};")) || error.contains(&format!("/{name},"))
}
