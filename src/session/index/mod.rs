//! What the journal adds up to: sessions, where their messages are, and who has read what.
//!
//! It holds no message's text. A message is known by its *position*, its place among all the
//! project's messages, and most questions are answered by combining sets of positions.
//! `apply` builds it, and `unread`, `questions`, `replies` and `expiry` have its rules. `due` says what
//! is to be copied to other stores, and `copies` keeps what has come from them.

mod apply;
mod copies;
mod due;
mod expiry;
mod kindless;
mod people;
mod questions;
mod replies;
mod set;
#[cfg(test)]
mod tests;
mod unread;

use std::collections::{BTreeMap, HashMap};

use super::lines::Span;
use super::{Agent, Identity, Kind, Page, Pruned, Session, SessionId, Visitor};
use crate::agent::ConversationId;
use crate::hash::{Id, hash};
use crate::project::{CheckoutId, Store};
use crate::time::Timestamp;
use copies::CopyEntry;
pub use due::Due;
pub use expiry::Expiry;
use people::{Member, People, PersonId};
pub use questions::Part;
use questions::QuestionEntry;
use set::Set;

/// The `to` of a message for everyone.
const EVERYONE: PersonId = PersonId::MAX;

/// The `entry` of a copy.
const NO_SESSION: u32 = u32::MAX;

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
    /// What stands for the session of a copy. It stays empty.
    no_session: SessionEntry,
    by_id: BTreeMap<SessionId, u32>,
    by_name: HashMap<Box<str>, u32>,
    people: People,
    pub visitors: HashMap<CheckoutId, Visitor>,
    /// The messages that are addressed to nobody in particular.
    for_everyone: Set,
    /// Those of them that a newcomer does not get, because their session is closed.
    finished: Set,
    /// The messages that anyone has read.
    read_by_anyone: Set,
    /// The messages that [`Index::agents`] leaves out: the copies, and those in closed sessions.
    uncounted: Set,
    /// The messages that have their original in another store, or on another machine.
    copied_in: Set,
    /// Those of them that are from another store, by position.
    copies: HashMap<u32, CopyEntry>,
    /// Their positions, by the id and the checkout of their originals.
    by_original: BTreeMap<(u64, CheckoutId), u32>,
    /// For each message to a conversation that was elsewhere, the person of its name there.
    to_visitors: HashMap<u32, PersonId>,
    /// The messages that were first stored elsewhere, or in format 1.
    foreign: Set,
    /// The marks of the messages that are not foreign.
    marks: Vec<Id>,
    /// The replies that go to the sender of a message. A reply to one's own only adds to it.
    responses: Set,
    /// The position of each reply, and the id of the message that it replies to.
    replies: Vec<(u32, u64)>,
    /// The kind of each message that is neither a question nor a plain one.
    reply_kinds: HashMap<u32, Kind>,
    questions: BTreeMap<u32, QuestionEntry>,
    /// Each question that has been cancelled, and the message that says so.
    cancels: Vec<(u32, u32)>,
    /// For each message with no kind, the ids of the questions that it has answered.
    kindless_answers: HashMap<u32, Vec<u64>>,
    /// The conversation behind each message that was sent under another name than its own.
    sent_via: HashMap<u32, ConversationId>,
    /// The same for the replies to those messages.
    replies_via: HashMap<u32, ConversationId>,
    /// The agents that a message for everyone names in particular.
    named: HashMap<u32, Vec<String>>,
    /// The key of the prune that has written the journal, and what that deleted.
    pub last_prune: Option<(String, Pruned)>,
    /// The messages that a conversation has sent.
    from_conversations: Set,
    /// Where only the end of the journal was read, the id of its first message.
    pub first_read: u64,
    pub last_message: u64,
    last_session: u64,
}

#[derive(Default)]
struct SessionEntry {
    id: SessionId,
    name: Box<str>,
    created_at: Timestamp,
    closed: bool,
    /// The id of the latest message that anyone has read.
    last_read: u64,
    /// Each message's position, and a digest of its key.
    messages: Vec<(u32, u32)>,
    /// The agents that have written here and are not of this checkout, each with the position of its
    /// first message.
    visitors: BTreeMap<Member, u32>,
    /// Its questions from before messages had kinds, as far as none of those has answered them.
    kindless_questions: Vec<u32>,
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

fn digest(key: &str) -> u32 {
    hash(key.as_bytes()) as u32
}

impl Index {
    pub fn new(store: &Store) -> Self {
        Self {
            marks: store.marks(),
            ..Self::default()
        }
    }

    fn slot(&self, position: u32) -> Slot {
        self.slots[position as usize]
    }

    fn session_of(&self, slot: Slot) -> &SessionEntry {
        self.entries
            .get(slot.entry as usize)
            .unwrap_or(&self.no_session)
    }

    pub fn position(&self, id: u64) -> Option<u32> {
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

    pub fn message_count(&self) -> usize {
        self.slots.len()
    }

    /// The mark for a new message.
    pub fn mark(&self) -> Option<Id> {
        self.marks.last().copied()
    }

    fn is_own_mark(&self, mark: Option<Id>) -> bool {
        mark.is_some_and(|mark| self.marks.contains(&mark))
    }

    pub fn next_session(&self) -> SessionId {
        SessionId(self.last_session + 1)
    }

    pub fn open_sessions(&self) -> usize {
        self.entries.iter().filter(|it| !it.closed).count()
    }

    /// The message with this id, and its session.
    pub fn message(&self, id: u64) -> Option<(Slot, SessionId)> {
        let slot = self.slot(self.position(id)?);
        Some((slot, self.session_of(slot).id))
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
            last_activity: last.map(|position| self.slot(position).at),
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
                let person = &self.people[id];
                if person.open_count > 0 && person.identity.name == *name {
                    message_count += person.open_count;
                    last = last.max(person.sent.last_outside(&self.uncounted));
                }
            }
            if let Some(position) = last {
                agents.push(Agent {
                    sender: name.clone(),
                    last_seen: self.slot(position).at,
                    message_count,
                });
            }
        }
        agents
    }

    /// When each of this project's agents last wrote here. A visitor of the same name is another.
    pub fn last_sent(&self) -> HashMap<String, Timestamp> {
        let last_sent = |name: &String| {
            let people = self.people.local(name).map(|id| &self.people[id]);
            let namesakes = people.filter(|person| person.identity.name == *name);
            let last = namesakes
                .filter_map(|person| person.sent.last_outside(&self.copied_in))
                .max()?;
            Some((name.clone(), self.slot(last).at))
        };
        self.people.by_name.keys().filter_map(last_sent).collect()
    }

    /// The messages of `sender` in a session that may have this key. Only their records can tell.
    pub fn keyed(&self, id: SessionId, sender: Identity<&str>, key: &str) -> Vec<Slot> {
        let Some(session) = self.entry(id) else {
            return Vec::new();
        };
        let wanted = digest(key);
        let senders = self.people.aliases_of(sender);
        let fitting = session.messages.iter().filter(|(_, own)| *own == wanted);
        let slots = fitting.map(|&(position, _)| self.slot(position));
        Vec::from_iter(slots.filter(|slot| senders.contains(&slot.sender)))
    }

    pub fn page(&self, id: SessionId, page: &Page) -> Vec<Slot> {
        let Some(session) = self.entry(id) else {
            return Vec::new();
        };
        let senders = page.from.as_deref().map(|name| self.people.named(name));
        let newest_first = session.positions(self.position_after(page.since)).rev();
        let mut slots: Vec<Slot> = newest_first
            .map(|position| self.slot(position))
            .filter(|slot| senders.is_none_or(|senders| senders.contains(&slot.sender)))
            .take(page.limit.unwrap_or(usize::MAX))
            .collect();
        slots.reverse();
        slots
    }
}
