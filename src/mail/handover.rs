//! Handing a message over once.
//!
//! The readers for one agent take turns, by a lock in `readers/`. In the agent's file there, a reader
//! notes what it is about to write, and then that it has written it. Only after that does it have the
//! daemon mark it read. So the next reader knows what a crash has left: it does not show again what
//! has been written, and shows what may have been as a repeat.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::claim::{Claim, Claimed};
use super::messenger::Messenger;
use crate::agent::{Connection, Me};
use crate::error::{Code, Error, Result};
use crate::hash;
use crate::os::files;
use crate::project::{StateFile, Store};
use crate::session::{BATCH, Identity, Kind, Message, StatusUpdate};
use crate::time::{self, Timestamp};

/// How long a reader waits for its turn, at the least. A hook then leaves the messages to the next.
const LEAST_PATIENCE: Duration = Duration::from_millis(300);

const FILE_LIMIT: usize = 256 << 20;

/// So many notes outlast a turn, of those that nobody has come back for.
const MOST_NOTES: usize = 2 * BATCH;

const OFFERED: &str = "offered";
const SHOWN: &str = "shown";

/// How far a reader has come with handing something over, and for which conversation.
struct Note {
    is_shown: bool,
    conversation: String,
}

impl Note {
    fn line(&self, key: &str) -> String {
        let stage = if self.is_shown { SHOWN } else { OFFERED };
        format!("{stage} {key} {}\n", self.conversation)
    }
}

/// What marks a message read, or notes that the sender of a question knows of its stall or its end.
#[derive(Clone)]
pub struct Mark {
    reader: Rc<(Store, Identity)>,
    id: u64,
    at: Timestamp,
    /// The ref of the message, and for a stall or an end, after a `/` what tells that from any other.
    pub key: String,
    /// The ref of the question whose asker may be waiting for it.
    question: Option<String>,
    outcome: Option<StatusUpdate>,
}

impl Mark {
    /// `message` is as its store has it, and `reader` has that store and the agent's name there.
    pub(super) fn new(reader: &Rc<(Store, Identity)>, message: &Message) -> Self {
        Self {
            reader: Rc::clone(reader),
            id: message.id,
            at: message.timestamp,
            key: message.reference.clone(),
            question: message
                .reply_to_ref
                .clone()
                .filter(|_| message.kind != Kind::Message),
            outcome: None,
        }
    }

    pub(super) fn of_outcome(
        reader: &Rc<(Store, Identity)>,
        question: &Message,
        outcome: StatusUpdate,
    ) -> Self {
        let which = format!("{:?} {:?}", outcome.named, outcome.progress.stalled_at);
        Self {
            key: format!("{}/{}", question.reference, hash::hex(which.as_bytes())),
            question: Some(question.reference.clone()),
            outcome: Some(outcome),
            ..Self::new(reader, question)
        }
    }

    /// The ref in the `key` of a mark.
    pub fn reference(key: &str) -> &str {
        key.split_once('/').map_or(key, |(reference, _)| reference)
    }
}

/// One reader's turn.
pub struct Handover<'a> {
    messenger: &'a Messenger<'a>,
    /// The agent's file, and the lock on it. It is `None` where nothing can be written, and the reader
    /// then goes ahead alone.
    file: Option<(PathBuf, File)>,
    /// The reader's conversation, as the notes have it.
    conversation: String,
    /// By the key of what a reader has begun to hand over.
    notes: BTreeMap<String, Note>,
    /// The keys of what a wake is carrying.
    on_its_way: HashSet<String>,
    claimed: Claimed,
    /// What this reader is to mark read.
    marks: Vec<Mark>,
}

/// The file of the agent `name` of `store`.
fn file_of(store: &Store, name: &str) -> PathBuf {
    store
        .file(StateFile::Readers)
        .join(hash::hex(name.as_bytes()))
}

/// The connection of `me`, as it is now.
fn present_connection(me: &Me) -> Option<Connection> {
    me.record.as_ref()?.reload().ok()??.connection
}

impl Messenger<'_> {
    /// The speaker's file in `readers/`, with that folder made.
    fn reader_file(&self) -> Result<PathBuf> {
        let mut store = self.own_store()?;
        if !store.exists() {
            store = self.prepare_own_store()?;
        }
        store.require_own()?;
        files::private_folder(&store.file(StateFile::Readers))?;
        Ok(file_of(&store, &self.identity()?.name))
    }

    /// Keeps the answers to the speaker's next questions for this command.
    pub fn claim_answers(&self) -> Option<Claim> {
        Claim::new(&self.reader_file().ok()?).ok()
    }

    /// Fails if what `command` prints from now on would never reach its model.
    pub(super) fn require_audience(&self, command: &str) -> Result<()> {
        let me = self.me()?;
        let agent = me
            .caller
            .as_ref()
            .and_then(|it| it.real.as_deref())
            .unwrap_or(me);
        let (Some(record), Some(connection)) = (&agent.record, agent.connection()) else {
            return Ok(());
        };
        let why = if record.live_connection().is_none() {
            "its agent has exited"
        } else if connection.hooks().is_some_and(|it| it.drops_late_output)
            && present_connection(agent).is_none_or(|it| it.turn.ended_at > self.began)
        {
            "the turn that began it has ended"
        } else {
            return Ok(());
        };
        let why = format!("{command}: {why}, so it leaves what comes unread");
        Err(Error::new(Code::Timeout, why))
    }

    /// Whether a reader has left notes for the speaker, as a wake or a crash does.
    pub(super) fn has_unmarked(&self) -> Result<bool> {
        let own = file_of(&self.own_store()?, &self.identity()?.name);
        let former = self.me()?.former_seats().into_iter();
        let mut paths = former
            .map(|(store, name, _)| file_of(&store, name))
            .chain([own]);
        Ok(paths.any(|path| path.metadata().is_ok_and(|it| it.len() > 0)))
    }
}

impl<'a> Handover<'a> {
    /// Waits for the speaker's turn. It fails as `Timeout` if that has not come by `deadline`. A command
    /// may have a `claim` of its own.
    pub fn begin(
        messenger: &'a Messenger<'a>,
        claim: Option<&Claim>,
        deadline: Option<Instant>,
    ) -> Result<Self> {
        let me = messenger.me()?;
        let mut handover = Self {
            messenger,
            file: None,
            conversation: me.conversation().unwrap_or_default().to_string(),
            notes: BTreeMap::new(),
            on_its_way: HashSet::new(),
            claimed: Claimed::default(),
            marks: Vec::new(),
        };
        let patience = deadline
            .and_then(time::left)
            .unwrap_or_default()
            .max(LEAST_PATIENCE);
        if let Ok(path) = messenger.reader_file() {
            let lock = match files::lock(&files::with_suffix(&path, ".lock"), patience) {
                Err(error) if error.code == Code::Timeout => {
                    let name = messenger.identity()?.name;
                    let why =
                        "another command is still printing its messages, perhaps into a pager";
                    return Err(Error::new(Code::Timeout, format!("{name}: {why}")));
                }
                locked => locked.ok(),
            };
            handover.read_notes(&path);
            handover.claimed = Claimed::read(&path, claim);
            handover.file = lock.map(|lock| (path, lock));
        }
        for (store, name, _) in me.former_seats() {
            handover.read_notes(&file_of(&store, name));
        }
        if let Some(connection) = present_connection(me)
            && !connection.turn.is_wake_overdue(Timestamp::now())
        {
            handover.on_its_way.extend(connection.woken_with);
        }
        Ok(handover)
    }

    fn read_notes(&mut self, path: &Path) {
        let bytes = files::read(path, FILE_LIMIT).unwrap_or_default();
        for line in String::from_utf8_lossy(&bytes).lines() {
            if let [stage @ (OFFERED | SHOWN), key, to] = line.split(' ').collect::<Vec<_>>()[..] {
                let (is_shown, conversation) = (stage == SHOWN, to.into());
                self.add_note(
                    key,
                    Note {
                        is_shown,
                        conversation,
                    },
                );
            }
        }
    }

    /// That something has been shown outweighs any offer.
    fn add_note(&mut self, key: &str, note: Note) {
        if note.is_shown || self.notes.get(key).is_none_or(|it| !it.is_shown) {
            self.notes.insert(key.into(), note);
        }
    }

    /// Notes for the reader's conversation that what has these keys is offered, or shown.
    fn note<'r>(&mut self, keys: impl Iterator<Item = &'r String>, is_shown: bool) {
        let mut lines = String::new();
        for key in keys {
            let conversation = self.conversation.clone();
            let note = Note {
                is_shown,
                conversation,
            };
            lines += &note.line(key);
            self.add_note(key, note);
        }
        // On a full disk an agent should still get its messages.
        if let Some((path, _)) = self.file.as_ref().filter(|_| !lines.is_empty())
            && let Ok(mut file) = files::open_private(path)
        {
            let _ = file.write_all(lines.as_bytes());
        }
    }

    /// Whether `mark` is of something that is this reader's to hand over. What has been shown
    /// already is only marked read.
    pub fn admits(&mut self, mark: &Mark) -> bool {
        let note = self.notes.get(&mark.key);
        if note.is_some_and(|it| it.is_shown && it.conversation == self.conversation) {
            self.marks.push(mark.clone());
            return false;
        }
        !self.on_its_way.contains(&mark.key)
            && !mark
                .question
                .as_ref()
                .is_some_and(|it| self.claimed.has(it))
    }

    /// The refs of the messages that the agent has got or may have, and that are not marked read.
    pub(super) fn unmarked(&self) -> Vec<&str> {
        let own = self
            .notes
            .iter()
            .filter(|(_, it)| it.conversation == self.conversation);
        let keys = own.map(|(key, _)| key.as_str());
        keys.filter(|&key| Mark::reference(key) == key && !self.on_its_way.contains(key))
            .collect()
    }

    /// Whether an earlier reader has begun to hand over what `mark` is of.
    pub(super) fn may_repeat(&self, mark: &Mark) -> bool {
        self.notes.contains_key(&mark.key)
    }

    /// Notes that the messages of `marks` are about to be written.
    pub fn offer(&mut self, marks: &[Mark]) {
        self.note(marks.iter().map(|it| &it.key), false);
    }

    /// Notes that what has these keys has reached the agent.
    pub fn note_shown<'r>(&mut self, keys: impl Iterator<Item = &'r String>) {
        self.note(keys, true);
    }

    /// Ends the turn, in which the messages of `shown` have been written, and marks them read.
    pub fn finish(mut self, shown: Vec<Mark>) -> Result<()> {
        self.note_shown(shown.iter().map(|it| &it.key));
        let mut marks = [shown, std::mem::take(&mut self.marks)].concat();
        if marks.is_empty() {
            return Ok(());
        }
        let mut marked = Ok(());
        while let Some(reader) = marks.first().map(|it| Rc::clone(&it.reader)) {
            let own = Vec::from_iter(marks.extract_if(.., |it| it.reader == reader));
            let client = self.messenger.client(&reader.0);
            let outcomes = own.iter().filter_map(|it| it.outcome.clone());
            let messages = own.iter().filter(|it| it.outcome.is_none());
            let read = client.mark_read(
                &reader.1,
                &Vec::from_iter(messages.map(|it| (it.id, it.at))),
            );
            match read.and_then(|()| client.update_statuses(&Vec::from_iter(outcomes))) {
                Ok(()) => own.iter().for_each(|it| _ = self.notes.remove(&it.key)),
                Err(error) => marked = marked.and(Err(error)),
            }
        }
        if let Some((path, _)) = &self.file {
            let left = self.notes.iter().rev().take(MOST_NOTES);
            let lines = String::from_iter(left.map(|(key, note)| note.line(key)));
            // If this fails, the notes of what is read stay, which does no harm.
            let _ = files::replace_unsynced(path, lines.as_bytes());
        }
        marked.map_err(|cause| {
            Error::new(
                cause.code,
                format!("not marked read, so it may come again: {cause}"),
            )
        })
    }
}
