//! What the journal adds up to: sessions, where their messages are, who has read what, and each sender's totals.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::journal::Span;
use super::record::{Change, JournalRecord};
use super::{Agent, Inbox, Page, Session, SessionId};
use crate::hash::hash;
use crate::time::Timestamp;

/// A place in [`Index::people`].
type Who = u32;

/// A message, less everything that is only needed to show it.
#[derive(Clone, Copy)]
pub struct Slot {
    pub id: u64,
    pub span: Span,
    sender: Who,
}

#[derive(Default)]
pub struct Index {
    sessions: BTreeMap<SessionId, Conversation>,
    session_names: HashMap<String, SessionId>,
    people: Vec<Totals>,
    people_names: BTreeMap<String, Who>,
    /// From [`fingerprint`] to the id of the message that has that key.
    keys: HashMap<u64, u64>,
    last_message: u64,
    open_sessions: usize,
    /// Whether the totals and `keys` are being kept. It is faster for a replay to make them once, at its end.
    counting: bool,
    replayed_keys: Vec<(u64, u64)>,
}

struct Conversation {
    name: String,
    created_at: Timestamp,
    last_activity: Option<Timestamp>,
    closed: bool,
    /// The id of the latest message that anyone has read.
    last_read: u64,
    slots: Vec<Slot>,
    members: BTreeMap<Who, Member>,
}

/// Someone who has written or read in a session.
#[derive(Default)]
struct Member {
    sent: u64,
    last_sent: Timestamp,
    /// Every slot before this one is the member's own, or read.
    floor: usize,
    /// The ids read beyond the floor: `send --wait` reads a reply and nothing before it.
    read: BTreeSet<u64>,
}

/// One sender's running totals.
#[derive(Default)]
struct Totals {
    /// Its messages in open sessions.
    count: u64,
    /// When it last wrote in each open session, so that closing one uncovers the time before.
    recent: BTreeSet<(Timestamp, SessionId)>,
    /// When it last wrote in any session.
    last_sent: Option<Timestamp>,
}

impl Totals {
    fn include(&mut self, session: SessionId, member: &Member) {
        if member.sent > 0 {
            self.count += member.sent;
            self.recent.insert((member.last_sent, session));
        }
    }

    fn exclude(&mut self, session: SessionId, member: &Member) {
        self.count -= member.sent;
        self.recent.remove(&(member.last_sent, session));
    }
}

impl Member {
    fn has_seen(&self, who: Who, slot: &Slot) -> bool {
        slot.sender == who || self.read.contains(&slot.id)
    }

    fn raise_floor(&mut self, who: Who, slots: &[Slot]) {
        while slots
            .get(self.floor)
            .is_some_and(|slot| slot.sender == who || self.read.remove(&slot.id))
        {
            self.floor += 1;
        }
    }
}

impl Conversation {
    fn after(&self, id: u64) -> usize {
        self.slots.partition_point(|slot| slot.id <= id)
    }

    fn find(&self, id: u64) -> Option<usize> {
        self.slots.binary_search_by_key(&id, |slot| slot.id).ok()
    }

    /// A closed session still delivers, so that a message followed by a close arrives. But to a newcomer, what others
    /// have read there is over.
    fn newcomer_floor(&self) -> usize {
        if self.closed {
            self.after(self.last_read)
        } else {
            0
        }
    }

    fn unread(&self, who: Option<Who>, since: u64) -> impl Iterator<Item = &Slot> {
        let member = who.and_then(|who| Some((who, self.members.get(&who)?)));
        let floor = member.map_or_else(|| self.newcomer_floor(), |(_, member)| member.floor);
        let rest = &self.slots[floor.max(self.after(since))..];
        rest.iter()
            .filter(move |slot| !member.is_some_and(|(who, member)| member.has_seen(who, slot)))
    }
}

fn fingerprint(session: SessionId, sender: &str, key: &str) -> u64 {
    hash(key.as_bytes())
        ^ hash(sender.as_bytes()).rotate_left(21)
        ^ hash(&session.0.to_le_bytes()).rotate_left(42)
}

impl Index {
    /// Applies a record that is in the journal at `span`. Returns false if it cannot follow the ones before.
    pub fn apply(&mut self, record: &JournalRecord<'_>, span: Span) -> bool {
        let session = record.session;
        if !self.sessions.contains_key(&session) {
            // Only a deleted line leaves a session without its name; its messages are still worth having.
            let name = if let Change::Create { name } = record.change {
                name.to_owned()
            } else {
                session.to_string()
            };
            self.create(session, name, record.at);
        }
        match record.change {
            Change::Create { .. } => {}
            Change::Message { id, .. } if id <= self.last_message => return false,
            Change::Message {
                id, sender, key, ..
            } => {
                self.last_message = id;
                let keyed = (!key.is_empty()).then(|| (fingerprint(session, sender, key), id));
                if self.counting {
                    self.keys.extend(keyed)
                } else {
                    self.replayed_keys.extend(keyed)
                }
                let sender = self.enrol(sender);
                self.add(session, Slot { id, span, sender }, record.at);
            }
            Change::Close => self.set_closed(session, true),
            Change::Reopen => self.set_closed(session, false),
            Change::Read { reader, ref ids } => {
                let reader = self.enrol(reader);
                self.mark_read(session, reader, ids);
            }
        }
        true
    }

    fn create(&mut self, id: SessionId, name: String, created_at: Timestamp) {
        self.session_names.insert(name.clone(), id);
        let (slots, members) = Default::default();
        self.sessions.insert(
            id,
            Conversation {
                name,
                created_at,
                last_activity: None,
                closed: false,
                last_read: 0,
                slots,
                members,
            },
        );
        self.open_sessions += 1;
    }

    fn enrol(&mut self, name: &str) -> Who {
        self.who(name).unwrap_or_else(|| {
            let who = self.people.len() as Who;
            self.people.push(Totals::default());
            self.people_names.insert(name.to_owned(), who);
            who
        })
    }

    fn who(&self, name: &str) -> Option<Who> {
        self.people_names.get(name).copied()
    }

    fn add(&mut self, id: SessionId, slot: Slot, at: Timestamp) {
        let Some(session) = self.sessions.get_mut(&id) else {
            return;
        };
        let (member, totals) = (
            session.members.entry(slot.sender).or_default(),
            &mut self.people[slot.sender as usize],
        );
        let counts = self.counting && !session.closed;
        if counts {
            totals.exclude(id, member);
        }
        member.sent += 1;
        member.last_sent = member.last_sent.max(at);
        if counts {
            totals.include(id, member);
        }
        totals.last_sent = totals.last_sent.max(Some(at));
        session.last_activity = Some(at);
        session.slots.push(slot);
        member.raise_floor(slot.sender, &session.slots);
    }

    fn set_closed(&mut self, id: SessionId, closed: bool) {
        let Some(session) = self
            .sessions
            .get_mut(&id)
            .filter(|session| session.closed != closed)
        else {
            return;
        };
        session.closed = closed;
        self.open_sessions = if closed {
            self.open_sessions - 1
        } else {
            self.open_sessions + 1
        };
        let update = if closed {
            Totals::exclude
        } else {
            Totals::include
        };
        for (&who, member) in session.members.iter().filter(|_| self.counting) {
            update(&mut self.people[who as usize], id, member);
        }
    }

    /// Ends the replay. From here on, each record updates the totals.
    pub fn start_counting(&mut self) {
        self.counting = true;
        self.keys = std::mem::take(&mut self.replayed_keys)
            .into_iter()
            .collect();
        for (&id, session) in self.sessions.iter().filter(|(_, session)| !session.closed) {
            session
                .members
                .iter()
                .for_each(|(&who, member)| self.people[who as usize].include(id, member));
        }
    }

    fn mark_read(&mut self, id: SessionId, who: Who, ids: &[u64]) {
        let Some(session) = self.sessions.get_mut(&id) else {
            return;
        };
        let places: Vec<usize> = ids.iter().filter_map(|&id| session.find(id)).collect();
        let floor = session.newcomer_floor();
        session.last_read = places
            .iter()
            .map(|&place| session.slots[place].id)
            .fold(session.last_read, u64::max);
        let member = session.members.entry(who).or_insert_with(|| Member {
            floor,
            ..Member::default()
        });
        let slots = places
            .into_iter()
            .filter(|&place| place >= member.floor)
            .map(|place| session.slots[place]);
        member
            .read
            .extend(slots.filter(|slot| slot.sender != who).map(|slot| slot.id));
        member.raise_floor(who, &session.slots);
    }

    pub fn next_message(&self) -> u64 {
        self.last_message + 1
    }

    pub fn next_session(&self) -> SessionId {
        SessionId(self.sessions.last_key_value().map_or(1, |(id, _)| id.0 + 1))
    }

    pub fn open_sessions(&self) -> usize {
        self.open_sessions
    }

    /// The session with this name, or else this id.
    pub fn named(&self, name: &str) -> Option<SessionId> {
        self.session_names
            .get(name)
            .copied()
            .or(SessionId::parse(name).filter(|id| self.sessions.contains_key(id)))
    }

    pub fn session(&self, id: SessionId, reader: Option<&str>) -> Option<Session> {
        self.sessions.get(&id).map(|session| Session {
            session_id: id,
            name: session.name.clone(),
            closed: session.closed,
            created_at: session.created_at,
            last_activity: session.last_activity,
            message_count: session.slots.len(),
            unread_count: reader.map(|reader| session.unread(self.who(reader), 0).count()),
        })
    }

    pub fn sessions(&self, reader: Option<&str>) -> Vec<Session> {
        self.sessions
            .keys()
            .filter_map(|&id| self.session(id, reader))
            .collect()
    }

    /// Sorted by sender. The cost grows with the number of senders alone.
    pub fn agents(&self) -> Vec<Agent> {
        let agent = |(name, &who): (&String, &Who)| {
            let totals = &self.people[who as usize];
            Some(Agent {
                sender: name.clone(),
                last_seen: totals.recent.last()?.0,
                message_count: totals.count,
            })
        };
        self.people_names.iter().filter_map(agent).collect()
    }

    pub fn last_sent(&self) -> HashMap<String, Timestamp> {
        let last = |(name, &who): (&String, &Who)| {
            Some((name.clone(), self.people[who as usize].last_sent?))
        };
        self.people_names.iter().filter_map(last).collect()
    }

    /// The message that seems to have this key. Only its record can rule out a collision.
    pub fn keyed(&self, id: SessionId, sender: &str, key: &str) -> Option<Slot> {
        let session = self.sessions.get(&id)?;
        Some(session.slots[session.find(*self.keys.get(&fingerprint(id, sender, key))?)?])
    }

    pub fn page(&self, id: SessionId, page: &Page) -> Vec<Slot> {
        let Some(session) = self.sessions.get(&id) else {
            return Vec::new();
        };
        let from = page.from.as_deref().map(|name| self.who(name));
        let newest_first = session.slots[session.after(page.since)..].iter().rev();
        let wanted = newest_first.filter(|slot| from.is_none_or(|who| who == Some(slot.sender)));
        let mut slots: Vec<Slot> = wanted
            .take(page.limit.unwrap_or(usize::MAX))
            .copied()
            .collect();
        slots.reverse();
        slots
    }

    /// The oldest `most` messages that `inbox` is waiting for.
    pub fn unread(&self, inbox: &Inbox, most: usize) -> Vec<Slot> {
        let who = self.who(&inbox.reader);
        let wrote_in = |session: &Conversation| {
            who.and_then(|who| session.members.get(&who))
                .is_some_and(|me| me.sent > 0)
        };
        let only = inbox.session.as_deref().map(|name| self.named(name));
        let sessions = self
            .sessions
            .iter()
            .filter(|&(&id, _)| only.is_none_or(|only| only == Some(id)));
        let sessions = sessions
            .map(|(_, session)| session)
            .filter(|session| !inbox.joined || wrote_in(session));
        let mut slots: Vec<Slot> = match inbox.after {
            None => sessions
                .flat_map(|session| session.unread(who, inbox.since).take(most))
                .copied()
                .collect(),
            Some(id) => {
                let later = sessions.flat_map(|session| &session.slots[session.after(id)..]);
                later
                    .filter(|slot| Some(slot.sender) != who)
                    .take(1)
                    .copied()
                    .collect()
            }
        };
        slots.sort_unstable_by_key(|slot| slot.id);
        slots.truncate(most);
        slots
    }
}
