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
    /// The agent that the question with this text was put to.
    Asked(String),
}

/// The kind of message that a sender means.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
pub enum Kind {
    Message,
    Question,
    Answer,
    Note,
    Failure,
    Cancel,
}

impl Kind {
    /// The status that it gives to the question that it replies to, if it closes that.
    pub fn closes_as(self) -> Option<&'static str> {
        match self {
            Self::Answer => Some("answered"),
            Self::Failure => Some("failed"),
            Self::Cancel => Some("cancelled"),
            Self::Message | Self::Question | Self::Note => None,
        }
    }
}

/// What a question has its agent do. It is the last letter of the text, so every life does the same.
#[derive(Clone, Copy, PartialEq)]
pub enum Task {
    Answer = b'a' as isize,
    NoteAndAnswer = b'n' as isize,
    Fail = b'f' as isize,
    /// It never answers, though someone who was not asked replies.
    Ignore = b'i' as isize,
    /// Its turn ends in an error, and it never answers.
    Break = b'b' as isize,
}

impl Task {
    pub fn letter(self) -> char {
        char::from(self as u8)
    }

    pub fn of(question: &str) -> Self {
        let others = [Self::NoteAndAnswer, Self::Fail, Self::Ignore, Self::Break];
        let named = others
            .into_iter()
            .find(|it| question.ends_with(it.letter()));
        named.unwrap_or(Self::Answer)
    }

    pub fn stalls(self) -> bool {
        matches!(self, Self::Ignore | Self::Break)
    }
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Message {
    /// Its first word, which no other message has. The rest is filler.
    pub text: String,
    pub conversation: String,
    pub life: Life,
    pub to: Recipient,
    pub kind: Kind,
}

impl Message {
    /// The text of the question that it replies to.
    pub fn question(&self) -> Option<&str> {
        match &self.to {
            Recipient::Name(_) => None,
            Recipient::Asker(question) | Recipient::Asked(question) => Some(question),
        }
    }
}

#[derive(Deserialize, Serialize)]
pub enum Note {
    /// With the address of its checkout.
    Started(Life, String),
    /// It has a network namespace of its own.
    Isolated(Life),
    Busy(Life),
    Idle(Life),
    /// It has taken all that had come for its conversation, and is about to end.
    LastCall(Life),
    Ended(Life),
    Killed(Victim),
    Added(String),
    Cleaned(String),
    /// The checkout with this address is about to be removed.
    Removed(String),
    Sending(Message),
    /// `tala send` has said that the message with this text is stored.
    Acknowledged(String),
    /// `tala send --wait` has given this status for the question with this text.
    Reported(String, String),
    /// `tala send` has failed for the message with this text, with this code and in these words.
    Refused(String, String, String),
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
    /// How many notes there have been. That is the ledger's clock.
    now: usize,
    pub started_at: BTreeMap<Life, usize>,
    pub ended_at: BTreeMap<Life, usize>,
    /// By the text of a message, when its sender began.
    pub sent_at: BTreeMap<String, usize>,
    pub living: BTreeSet<Life>,
    /// The lives that were only begun to take what had come for their conversations.
    pub last_calls: BTreeSet<Life>,
    pub busy: BTreeSet<Life>,
    /// How many turns have ended.
    pub turns: usize,
    pub kills: BTreeMap<Victim, usize>,
    pub isolated: usize,
    pub added: usize,
    pub cleaned: usize,
    /// The addresses of the worktrees and the clones that are gone.
    pub removed: BTreeSet<String>,
    /// By their text, also those that were never acknowledged.
    pub messages: BTreeMap<String, Message>,
    /// When each was acknowledged.
    pub acknowledged: BTreeMap<String, usize>,
    /// By the text of a question, the status that its sender's wait gave.
    pub reports: BTreeMap<String, String>,
    /// The failures and cancels that were refused, for a question that was said to be closed.
    pub late: Vec<String>,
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
        self.now += 1;
        match note {
            Note::Started(life, checkout) => {
                self.started_at.insert(life, self.now);
                self.checkouts.insert(life, checkout);
                self.living.insert(life);
                self.busy.insert(life);
            }
            Note::Isolated(_) => self.isolated += 1,
            Note::Busy(life) => _ = self.busy.insert(life),
            Note::Idle(life) => {
                self.busy.remove(&life);
                self.turns += 1;
            }
            Note::LastCall(life) => _ = self.last_calls.insert(life),
            Note::Ended(life) => {
                self.ended_at.insert(life, self.now);
                self.living.remove(&life);
                self.busy.remove(&life);
            }
            Note::Killed(victim) => *self.kills.entry(victim).or_default() += 1,
            Note::Added(_) => self.added += 1,
            Note::Cleaned(_) => self.cleaned += 1,
            Note::Removed(checkout) => _ = self.removed.insert(checkout),
            Note::Sending(message) => {
                self.sent_at.insert(message.text.clone(), self.now);
                self.messages.insert(message.text.clone(), message);
            }
            Note::Acknowledged(text) => _ = self.acknowledged.insert(text, self.now),
            Note::Reported(text, status) => _ = self.reports.insert(text, status),
            Note::Refused(text, code, why) => self.add_refusal(text, &code, &why),
            Note::Unexpected(what) => self.unexpected.push(what),
        }
    }

    fn add_refusal(&mut self, text: String, code: &str, why: &str) {
        let message = &self.messages[&text];
        let is_expected = match code {
            _ if self.is_in_deleted_clone(message) => true,
            "no_project" => self.removed.contains(self.place(message)),
            // While it is being removed, a worktree is for a moment a project of the same name.
            "ambiguous" => self.removed.iter().any(|it| names_worktree(why, it)),
            "conflict" if matches!(message.kind, Kind::Failure | Kind::Cancel) => {
                return self.late.push(text);
            }
            _ => false,
        };
        if !is_expected {
            self.unexpected.push(format!("{message:?}: {code}: {why}"));
        }
    }

    pub fn kill_count(&self) -> usize {
        self.kills.values().sum()
    }

    /// The address of the checkout that stores `message`.
    pub fn place<'a>(&'a self, message: &'a Message) -> &'a str {
        match &message.to {
            Recipient::Name(address) => address.split_once('@').unwrap().1,
            Recipient::Asker(question) | Recipient::Asked(question) => {
                self.place(&self.messages[question])
            }
        }
    }

    pub fn is_in_deleted_clone(&self, message: &Message) -> bool {
        self.is_deleted_clone(self.place(message))
    }

    /// Whether the checkout with this address is gone, and its store with it.
    pub fn is_deleted_clone(&self, checkout: &str) -> bool {
        self.removed.contains(checkout) && !checkout.contains(':')
    }
}

fn names_worktree(error: &str, checkout: &str) -> bool {
    checkout.split_once(':').is_some_and(|(_, name)| {
        error.contains(&format!("/{name};")) || error.contains(&format!("/{name},"))
    })
}
