//! What the journal adds up to: sessions, where their messages are, and who has read what.
//!
//! It holds no message's text. A message is known by its *position*, its place among all the
//! project's messages, and most questions are answered by combining sets of positions.
//! `apply` builds it, and `unread` and `questions` have the rules that read it.

mod apply;
mod people;
mod questions;
mod set;
#[cfg(test)]
mod tests;
mod unread;

use std::collections::{BTreeMap, HashMap};

use super::lines::Span;
use super::{Agent, Identity, Page, Pruned, Session, SessionId, Visitor};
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
        for name in self.people.by_name.keys() {
            let mut last = None;
            for id in self.people.local(name) {
                let Person { identity, sent, .. } = self.people.get(id);
                if identity.name == *name {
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
