//! What the journal adds up to: sessions, where their messages are, and who has read what.
//!
//! It holds no message's text. A message is known by its *position*, its place among all the
//! project's messages, and most questions are answered by combining sets of positions.

mod people;
mod questions;
mod set;
#[cfg(test)]
mod tests;
mod unread;

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::path::Path;

use super::lines::{self, Ending, Span};
use super::record::{Change, JournalRecord, NAME_SEPARATOR, StoredMessage};
use super::{Agent, Identity, Page, Pruned, Session, SessionId, Visitor};
use crate::error::Result;
use crate::hash::{Id, hash};
use crate::project::{CheckoutId, Store};
use crate::time::Timestamp;
use people::{People, Person, PersonId};
pub use questions::Part;
use questions::QuestionEntry;
use set::Set;

/// The `to` of a message for everyone.
const EVERYONE: PersonId = PersonId::MAX;

/// A message, less everything that is only needed to show it.
#[derive(Clone, Copy)]
pub struct Slot {
    pub id: u64,
    pub at: Timestamp,
    offset: u64,
    length: u32,
    /// An index into the session entries.
    entry: u32,
    sender: PersonId,
    to: PersonId,
}

impl Slot {
    pub fn span(&self) -> Span {
        Span {
            offset: self.offset,
            length: self.length,
        }
    }
}

#[derive(Default)]
pub struct Index {
    /// In order of id.
    slots: Vec<Slot>,
    entries: Vec<SessionEntry>,
    by_id: BTreeMap<SessionId, u32>,
    by_name: HashMap<Box<str>, u32>,
    people: People,
    visitors: HashMap<CheckoutId, Visitor>,
    /// The messages that are addressed to nobody in particular.
    for_everyone: Set,
    /// Those of them that a newcomer does not get, because their session is closed.
    finished: Set,
    /// The messages that anyone has read.
    read_by_anyone: Set,
    /// The messages in closed sessions.
    closed: Set,
    /// The messages that were first stored elsewhere, or by the first release.
    foreign: Set,
    /// The marks of the messages that are not foreign.
    marks: Vec<Id>,
    /// The replies that go to the sender of a message. A reply to one's own only adds to it.
    answers: Set,
    /// The position of each reply, and the id of the message that it replies to.
    replies: Vec<(u32, u64)>,
    questions: BTreeMap<u32, QuestionEntry>,
    /// The agents that a message for everyone names in particular.
    named: HashMap<u32, Vec<String>>,
    /// The key of the prune that has written the journal, and what that deleted.
    pub last_prune: Option<(String, Pruned)>,
    /// The messages that a conversation has sent.
    from_conversations: Set,
    open_sessions: usize,
    last_message: u64,
    last_session: u64,
}

struct SessionEntry {
    id: SessionId,
    name: Box<str>,
    created_at: Timestamp,
    closed: bool,
    /// The id of the latest message that anyone has read.
    last_read: u64,
    /// Each message's position, and a digest of its key.
    messages: Vec<(u32, u32)>,
    /// The other checkouts whose agents have written here.
    visitors: Vec<CheckoutId>,
}

impl SessionEntry {
    /// The positions of its messages from `first` on.
    fn positions(&self, first: u32) -> impl DoubleEndedIterator<Item = u32> {
        let start = self
            .messages
            .partition_point(|&(position, _)| position < first);
        self.messages[start..].iter().map(|&(position, _)| position)
    }
}

/// Zero for no key.
fn digest(key: &str) -> u32 {
    if key.is_empty() {
        0
    } else {
        hash(key.as_bytes()) as u32 | 1
    }
}

impl Index {
    pub fn new(store: &Store) -> Self {
        Self {
            marks: store.marks(),
            ..Self::default()
        }
    }

    /// Applies every record of the journal in `file`, and fails at the first that is damaged.
    pub fn replay(&mut self, file: &File, path: &Path) -> Result<Ending> {
        lines::read(file, path, |line| match &line.record {
            Some(record) if line.number > 1 && self.can_apply(record) => {
                self.apply(record, line.span);
                Ok(())
            }
            _ => Err(line.damaged(path)),
        })
    }

    /// Whether `record` can follow those before it.
    pub fn can_apply(&self, record: &JournalRecord<'_>) -> bool {
        !matches!(record.change, Change::Message(message) if message.id <= self.last_message)
    }

    /// Applies a record that is in the journal at `span`.
    pub fn apply(&mut self, record: &JournalRecord<'_>, span: Span) {
        self.last_session = self.last_session.max(record.session.0);
        match &record.change {
            Change::Message(message) => self.add_message(record, message, span),
            Change::Create { .. } => _ = self.entry_of(record),
            Change::Close | Change::Reopen => {
                let entry = self.entry_of(record);
                self.set_closed(entry, matches!(record.change, Change::Close));
            }
            Change::Read { reader, ids } => {
                let entry = self.entry_of(record);
                self.mark_read(entry, *reader, ids);
            }
            Change::Member { agent, .. } if record.session.0 == 0 => _ = self.people.enrol(*agent),
            Change::Member { agent, wrote } => {
                let entry = self.entry_of(record);
                self.join(entry, *agent, *wrote);
            }
            Change::Visitor { id, place, path } => {
                if let Ok(path) = serde_json::from_slice(path) {
                    let place = (*place).into();
                    self.visitors.insert(*id, Visitor { place, path });
                }
            }
            Change::Used {
                last_message,
                prune,
            } => {
                self.last_message = self.last_message.max(*last_message);
                self.last_prune = prune.map(|(key, pruned)| (key.into(), pruned));
            }
            Change::Unknown => {}
        }
    }

    /// The session that `record` is about, which is added if it is new.
    fn entry_of(&mut self, record: &JournalRecord<'_>) -> u32 {
        let id = record.session;
        // Until a session is pruned, the ids count the entries.
        let guess = id.0.saturating_sub(1) as usize;
        if self
            .entries
            .get(guess)
            .is_some_and(|session| session.id == id)
        {
            return guess as u32;
        }
        if let Some(&known) = self.by_id.get(&id) {
            return known;
        }
        // Only a lost line leaves a session without its name. Its messages are still worth having.
        let name: Box<str> = match record.change {
            Change::Create { name } => name.into(),
            _ => id.to_string().into(),
        };
        let index = self.entries.len() as u32;
        self.by_id.insert(id, index);
        self.by_name.insert(name.clone(), index);
        self.entries.push(SessionEntry {
            id,
            name,
            created_at: record.at,
            closed: false,
            last_read: 0,
            messages: Vec::new(),
            visitors: Vec::new(),
        });
        self.open_sessions += 1;
        index
    }

    /// Gives `agent` a part in a session. Returns the person of its name, and that of its
    /// conversation if it has one.
    fn join(
        &mut self,
        entry: u32,
        agent: Identity<&str>,
        wrote: bool,
    ) -> (PersonId, Option<PersonId>) {
        let named = self.people.enrol(agent);
        let conversation = self.people.enrol_conversation(agent);
        if wrote {
            // What is said there from now on may be for this conversation, but not for a successor.
            let writer = self.people.get_mut(conversation.unwrap_or(named));
            writer.wrote_in.insert(entry);
            writer.first_wrote.get_or_insert(self.slots.len() as u32);
            let visitors = &mut self.entries[entry as usize].visitors;
            visitors.extend(agent.visitor().filter(|id| !visitors.contains(id)));
        }
        if !wrote || conversation.is_some() {
            self.people.get_mut(named).read_in.insert(entry);
        }
        (named, conversation)
    }

    fn add_message(&mut self, record: &JournalRecord<'_>, message: &StoredMessage<'_>, span: Span) {
        let entry = self.entry_of(record);
        let position = self.slots.len() as u32;
        let (sender, conversation) = self.join(entry, message.sender, true);
        if let Some(conversation) = conversation {
            self.people.get_mut(conversation).sent.insert(position);
            self.from_conversations.insert(position);
        }
        let to = message.to.map_or(EVERYONE, |to| {
            let conversation = self.people.enrol_conversation(to);
            conversation.unwrap_or_else(|| self.people.enrol(to))
        });
        let Span { offset, length } = span;
        self.slots.push(Slot {
            id: message.id,
            at: record.at,
            offset,
            length,
            entry,
            sender,
            to,
        });
        self.last_message = message.id;
        let session = &mut self.entries[entry as usize];
        session.messages.push((position, digest(message.key)));
        let person = self.people.get_mut(sender);
        person.sent.insert(position);
        if session.closed {
            self.closed.insert(position);
        } else {
            person.open_count += 1;
        }
        if to == EVERYONE {
            self.for_everyone.insert(position);
        } else {
            self.people.get_mut(to).received.insert(position);
        }
        if let Some(id) = message.reply_to {
            let adds_to = |it: u32| self.slots[it as usize].to == to && !self.answers.contains(it);
            let is_answer = !self.position(id).is_some_and(adds_to);
            self.answers.set(position, is_answer);
            self.replies.push((position, id));
        }
        if message.is_question {
            let entry = QuestionEntry::new(conversation, message.is_connected);
            self.questions.insert(position, entry);
        }
        if !message.named.is_empty() {
            let names = message.named.split(NAME_SEPARATOR).map(Into::into);
            self.named.insert(position, names.collect());
        }
        if !message.mark.is_some_and(|mark| self.marks.contains(&mark)) {
            self.foreign.insert(position);
        }
    }

    fn set_closed(&mut self, entry: u32, closed: bool) {
        let session = &mut self.entries[entry as usize];
        if session.closed == closed {
            return;
        }
        session.closed = closed;
        let step = if closed { -1 } else { 1 };
        self.open_sessions = self.open_sessions.saturating_add_signed(step);
        for position in session.positions(0) {
            self.closed.set(position, closed);
            let sender = self.people.get_mut(self.slots[position as usize].sender);
            sender.open_count = sender.open_count.saturating_add_signed(step as i64);
        }
        self.update_finished(entry, 0);
    }

    /// A closed session still delivers, so that a message followed by a close arrives. But a
    /// newcomer does not get what is older than the last message that anyone has read there.
    fn update_finished(&mut self, entry: u32, first: u32) {
        let session = &self.entries[entry as usize];
        for position in session.positions(first) {
            let slot = &self.slots[position as usize];
            let is_finished = session.closed && slot.id <= session.last_read;
            self.finished
                .set(position, slot.to == EVERYONE && is_finished);
        }
    }

    fn mark_read(&mut self, entry: u32, reader: Identity<&str>, ids: &[u64]) {
        let is_here = |position: &u32| self.slots[*position as usize].entry == entry;
        let mut marked: Vec<u32> = ids
            .iter()
            .filter_map(|&id| self.position(id))
            .filter(is_here)
            .collect();
        marked.retain(|&position| !self.note_told(position, reader));
        let session = &self.entries[entry as usize];
        let first_unread = self.position_after(session.last_read);
        let mut passed_over = Vec::new();
        if session.closed && !self.has_taken_part(&self.people.aliases_of(reader), entry) {
            // Mark these read, or joining the closed session would deliver its old broadcasts.
            let older = session
                .positions(0)
                .take_while(|&position| position < first_unread);
            passed_over
                .extend(older.filter(|&position| self.slots[position as usize].to == EVERYONE));
        }
        let (named, conversation) = self.join(entry, reader, false);
        for position in passed_over.into_iter().chain(marked.iter().copied()) {
            self.people.get_mut(named).read.insert(position);
            match conversation {
                Some(conversation) => self.people.get_mut(conversation).read.insert(position),
                None => self.people.get_mut(named).read_by_name.insert(position),
            }
        }
        let session = &mut self.entries[entry as usize];
        for position in marked {
            self.read_by_anyone.insert(position);
            if let Some(question) = self.questions.get_mut(&position) {
                question.note_read(named, self.slots.len() as u32);
            }
            session.last_read = session.last_read.max(self.slots[position as usize].id);
        }
        if session.closed {
            self.update_finished(entry, first_unread);
        }
    }

    fn has_taken_part(&self, people: &[PersonId], entry: u32) -> bool {
        people.iter().any(|&id| {
            let person = self.people.get(id);
            person.wrote_in.contains(entry) || person.read_in.contains(entry)
        })
    }

    fn position(&self, id: u64) -> Option<u32> {
        let found = self.slots.binary_search_by_key(&id, |slot| slot.id);
        found.ok().map(|position| position as u32)
    }

    /// The position of the first message with a greater id.
    fn position_after(&self, id: u64) -> u32 {
        self.slots.partition_point(|slot| slot.id <= id) as u32
    }

    fn entry(&self, id: SessionId) -> Option<&SessionEntry> {
        Some(&self.entries[*self.by_id.get(&id)? as usize])
    }

    pub fn slots_after(&self, id: u64) -> &[Slot] {
        &self.slots[self.position_after(id) as usize..]
    }

    pub fn last_message(&self) -> u64 {
        self.last_message
    }

    /// The mark for a new message.
    pub fn mark(&self) -> Option<Id> {
        self.marks.last().copied()
    }

    pub fn next_session(&self) -> SessionId {
        SessionId(self.last_session + 1)
    }

    pub fn open_sessions(&self) -> usize {
        self.open_sessions
    }

    /// The message with this id, and its session.
    pub fn message(&self, id: u64) -> Option<(Slot, SessionId)> {
        let slot = self.slots[self.position(id)? as usize];
        Some((slot, self.entries[slot.entry as usize].id))
    }

    pub fn visitor(&self, id: CheckoutId) -> Option<&Visitor> {
        self.visitors.get(&id)
    }

    /// The other checkouts whose agents have written in a session.
    pub fn visitors_of(&self, id: SessionId) -> &[CheckoutId] {
        self.entry(id).map_or(&[], |session| &session.visitors)
    }

    /// The session with this name, or else this id.
    pub fn named(&self, name: &str) -> Option<SessionId> {
        match self.by_name.get(name) {
            Some(&index) => Some(self.entries[index as usize].id),
            None => SessionId::parse(name).filter(|id| self.by_id.contains_key(id)),
        }
    }

    pub fn session(&self, id: SessionId) -> Option<Session> {
        Some(self.describe(self.entry(id)?))
    }

    fn describe(&self, session: &SessionEntry) -> Session {
        let last = session.positions(0).next_back();
        Session {
            session_id: session.id,
            name: session.name.to_string(),
            closed: session.closed,
            created_at: session.created_at,
            last_activity: last.map(|position| self.slots[position as usize].at),
            message_count: session.messages.len(),
            unread_count: None,
        }
    }

    /// Each name's totals over the open sessions, sorted by name.
    pub fn agents(&self) -> Vec<Agent> {
        let mut agents = Vec::new();
        for (name, people) in &self.people.by_name {
            let mut message_count = 0;
            let mut last = None;
            for &id in people {
                let person = self.people.get(id);
                if person.open_count > 0 && person.identity.name == *name {
                    message_count += person.open_count;
                    last = last.max(person.sent.last_outside(&self.closed));
                }
            }
            agents.extend(last.map(|position| Agent {
                sender: name.clone(),
                last_seen: self.slots[position as usize].at,
                message_count,
            }));
        }
        agents
    }

    /// When each of this project's agents last wrote here. A visitor of the same name is another.
    pub fn last_sent(&self) -> HashMap<String, Timestamp> {
        let mut last_sent = HashMap::new();
        for (name, people) in &self.people.by_name {
            let mut last = None;
            for &id in people {
                let Person { identity, sent, .. } = self.people.get(id);
                if identity.name == *name && identity.borrowed().visitor().is_none() {
                    last = last.max(sent.last());
                }
            }
            if let Some(position) = last {
                last_sent.insert(name.clone(), self.slots[position as usize].at);
            }
        }
        last_sent
    }

    /// The messages of `sender` in a session that may have this key. Only their records can tell.
    pub fn keyed(&self, id: SessionId, sender: Identity<&str>, key: &str) -> Vec<Slot> {
        let Some(session) = self.entry(id).filter(|_| !key.is_empty()) else {
            return Vec::new();
        };
        let wanted = digest(key);
        let senders = self.people.aliases_of(sender);
        let fitting = session.messages.iter().filter(|(_, own)| *own == wanted);
        let slots = fitting.map(|&(position, _)| self.slots[position as usize]);
        slots
            .filter(|slot| senders.contains(&slot.sender))
            .collect()
    }

    pub fn page(&self, id: SessionId, page: &Page) -> Vec<Slot> {
        let Some(session) = self.entry(id) else {
            return Vec::new();
        };
        let senders = page.from.as_deref().map(|name| self.people.named(name));
        let newest_first = session.positions(self.position_after(page.since)).rev();
        let mut slots: Vec<Slot> = newest_first
            .map(|position| self.slots[position as usize])
            .filter(|slot| senders.is_none_or(|senders| senders.contains(&slot.sender)))
            .take(page.limit.unwrap_or(usize::MAX))
            .collect();
        slots.reverse();
        slots
    }
}
