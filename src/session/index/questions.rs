//! Who has asked and who has got each question, and who has yet to learn how it stands.

use std::collections::{BTreeMap, BTreeSet};
use std::iter;

use super::people::{Member, PersonId};
use super::set::Set;
use super::{Index, Slot};
use crate::project::CheckoutId;
use crate::session::{
    Identity, Kind, Progress, QUESTION_LIFE, Status, StatusUpdate, UnreadQuery, Visitor,
};
use crate::time::Timestamp;

/// A question is shown with so many of its latest notes.
const MOST_NOTES: usize = 20;

/// What is kept of a message that is a question. Replies are known by their positions.
#[derive(Default)]
pub struct QuestionEntry {
    /// The conversation that has asked it.
    pub conversation: Option<PersonId>,
    /// `None` if it is for everyone.
    pub addressee: Option<Member>,
    /// For one with no kind, whether its sender was connected.
    pub is_connected: bool,
    pub read_by: BTreeSet<Member>,
    /// The replies that close it or a part of it, and their senders.
    pub closers: Vec<(u32, Member)>,
    pub notes: Vec<(u32, Member)>,
    pub awaited: Vec<u32>,
    /// What its sender has added to it while it was open, apart from questions.
    pub additions: Vec<u32>,
    /// What its sender was last told, by the agent that each part names.
    pub told: BTreeMap<Option<String>, Progress>,
    pub report: Option<Box<(Progress, Timestamp)>>,
}

/// A question, or one named agent's part in a question to everyone.
pub struct Part {
    pub question: Slot,
    pub named: Option<String>,
    pub readers: Vec<Identity>,
    pub copied_to: Option<CheckoutId>,
    pub reply: Option<Slot>,
    pub notes: Vec<Slot>,
    pub awaited: Vec<u64>,
    pub told: Option<Progress>,
    pub report: Option<(Progress, Timestamp)>,
    pub is_settled: bool,
    pub is_own: bool,
}

/// A part that a reader has asked or has got.
pub(super) struct Stake<'a> {
    pub position: u32,
    named: Option<&'a str>,
    pub is_own: bool,
    pub is_closed: bool,
}

impl Index {
    pub fn last_question(&self) -> Option<Timestamp> {
        let (&position, _) = self.questions.last_key_value()?;
        Some(self.slot(position).at)
    }

    /// The sender of the question at `position`.
    pub(super) fn sender_at(&self, position: u32) -> Identity<&str> {
        let conversation = self.questions[&position].conversation;
        self.people
            .identity_of((self.slot(position).sender, conversation))
    }

    /// What tells whether the message at a position is a question of `agent`'s. What a conversation has
    /// asked does not pass to the next agent of its name, nor does what another has asked under its name.
    pub(super) fn asked_by(&self, agent: Identity<&str>) -> impl Fn(u32) -> bool {
        let people = self.people.aliases_of(agent);
        let conversation = self.people.conversation_of(agent);
        let is_connected = agent.conversation.is_some();
        move |position| match self.questions.get(&position).map(|it| it.conversation) {
            None => false,
            Some(Some(asker)) => conversation == Some(asker),
            Some(None) if is_connected && self.sent_via.contains_key(&position) => false,
            Some(None) => people.contains(&self.slot(position).sender),
        }
    }

    /// What has closed the question with this id, or its part for the agent `named`. For any other
    /// message, the first reply to its sender.
    pub fn answer_to(&self, id: u64, named: Option<&str>) -> Option<Slot> {
        let position = self.position(id)?;
        if self.questions.contains_key(&position) {
            return Some(self.slot(self.closer(position, named)?));
        }
        let later = &self.replies[self.replies.partition_point(|it| it.0 <= position)..];
        let is_it = |&&(reply, to): &&(u32, u64)| {
            to == id
                && self.responses.contains(reply)
                && self.kind_at(reply) != Kind::Note
                && self.has_had_name((self.slot(reply).sender, None), named)
        };
        Some(self.slot(later.iter().find(is_it)?.0))
    }

    /// For each part of the question at `position`, the agent that it names. The first names none.
    pub(super) fn names_at(&self, position: u32) -> impl Iterator<Item = Option<&str>> {
        let named = self.named.get(&position).into_iter().flatten();
        iter::once(None).chain(named.map(|name| Some(name.as_str())))
    }

    pub(super) fn update_status(&mut self, update: StatusUpdate, at: Timestamp) {
        let Some(entry) = self
            .position(update.id)
            .and_then(|it| self.questions.get_mut(&it))
        else {
            return;
        };
        match update.is_from_host {
            true => entry.report = Some((update.progress, at).into()),
            false => _ = entry.told.insert(update.named, update.progress),
        }
    }

    /// Notes that the sender of the question at `position` knows that it has ended.
    pub(super) fn note_end_is_known(&mut self, position: u32) {
        let names = Vec::from_iter(self.names_at(position).map(|it| it.map(String::from)));
        let told = &mut self.questions.entry(position).or_default().told;
        told.extend(names.into_iter().map(|name| (name, Status::Ended.into())));
    }

    pub(super) fn told(&self, position: u32, named: Option<&str>) -> Option<&Progress> {
        let told = &self.questions.get(&position)?.told;
        told.get(&named.map(String::from))
    }

    /// Whether the sender of a question has read what has closed it, or with nothing, knows of its end.
    pub(super) fn is_settled(&self, position: u32, named: Option<&str>) -> bool {
        let Some(closer) = self.closer(position, named) else {
            return self
                .told(position, named)
                .is_some_and(|it| !it.status.is_open());
        };
        if self.kind_at(closer) == Kind::Cancel {
            let asker = self.asker_to_tell(position, closer);
            return asker.is_none_or(|it| self.has_read(it, closer));
        }
        let mut askers = self.questions[&position].conversation.into_iter();
        askers.any(|it| self.has_read(it, closer))
            || self.has_read(self.slot(position).sender, closer)
            || self
                .copies
                .get(&closer)
                .is_some_and(|it| it.recipients.is_empty())
    }

    /// Whether the sender of the question at `position` reads this store.
    pub fn is_askers_store(&self, position: u32) -> bool {
        let slot = self.slot(position);
        let sender = &self.people[slot.sender];
        match self.copies.get(&position) {
            Some(copy) => copy.recipients.is_empty(),
            None => sender.inbox.is_none(),
        }
    }

    fn part(&self, position: u32, named: Option<&str>, is_own: bool) -> Part {
        let entry = &self.questions[&position];
        let readers = entry
            .read_by
            .iter()
            .filter(|&&it| self.has_had_name(it, named));
        let notes = entry
            .notes
            .iter()
            .filter(|it| self.has_had_name(it.1, named));
        let mut notes = Vec::from_iter(notes.rev().take(MOST_NOTES).map(|it| self.slot(it.0)));
        notes.reverse();
        Part {
            question: self.slot(position),
            named: named.map(Into::into),
            readers: readers
                .map(|&it| self.people.identity_of(it).owned())
                .collect(),
            copied_to: self.addressees_inbox(position),
            reply: self.closer(position, named).map(|it| self.slot(it)),
            notes,
            awaited: entry.awaited.iter().map(|&it| self.slot(it).id).collect(),
            told: self.told(position, named).cloned(),
            report: entry.report.as_deref().cloned(),
            is_settled: self.is_settled(position, named),
            is_own,
        }
    }

    /// The parts of the question with this id. Any other message has none.
    pub fn parts_of(&self, id: u64) -> Vec<Part> {
        let parts = |it| self.names_at(it).map(move |name| self.part(it, name, true));
        let question = self
            .position(id)
            .filter(|it| self.questions.contains_key(it));
        question.into_iter().flat_map(parts).collect()
    }

    /// The parts that nothing has closed, and those whose senders are of this store and have yet to
    /// learn of that.
    pub fn unsettled_parts(&self) -> Vec<Part> {
        let mut parts = Vec::new();
        for &position in self.questions.keys() {
            let is_own = self.is_askers_store(position);
            for name in self.names_at(position) {
                if (is_own || self.closer(position, name).is_none())
                    && !self.is_settled(position, name)
                {
                    parts.push(self.part(position, name, is_own));
                }
            }
        }
        parts
    }

    /// The other checkouts on this machine from which a question has come.
    pub fn asking_checkouts(&self) -> BTreeMap<CheckoutId, Visitor> {
        let inboxes = self
            .questions
            .keys()
            .filter_map(|&it| self.inbox_of(self.slot(it).sender));
        inboxes.map(|(id, visitor)| (id, visitor.clone())).collect()
    }

    pub(super) fn is_recent(&self, position: u32) -> bool {
        self.sent_at(position).age(Timestamp::now()) < QUESTION_LIFE
    }

    /// Whether the sender of the message at `position` may still hear of it.
    pub(super) fn is_of_interest(&self, position: u32) -> bool {
        match self.closer(position, None) {
            None => self.is_recent(position) && !self.is_settled(position, None),
            Some(_) => self.is_recent(position) || !self.is_settled(position, None),
        }
    }

    /// The parts that the reader of `query` has a stake in, with these messages `unread`: those that it
    /// has asked and does not know to be closed, and those that it has got and that are not closed.
    pub(super) fn stakes(&self, query: &UnreadQuery, unread: &Set) -> Vec<Stake<'_>> {
        let reader = query.reader.borrowed();
        let (has_asked, conversation) =
            (self.asked_by(reader), self.people.conversation_of(reader));
        let names = self.people.aliases_of(reader);
        let mut stakes = Vec::new();
        for (&position, question) in &self.questions {
            // Most questions were answered long ago, and this tells it quickly.
            if let [(closer, _), ..] = question.closers[..]
                && !unread.contains(closer)
                && !self.named.contains_key(&position)
            {
                continue;
            }
            let via = self.sent_via.get(&position).copied();
            if !self.is_in_scope(position, query)
                || (query.via.is_some() && query.via != via)
                || (query.only_local && self.foreign.contains(position))
            {
                continue;
            }
            let is_own =
                has_asked(position) && !(query.only_replies && question.conversation.is_none());
            // Nothing shows when an agent with no conversation has dropped a question.
            let has_got = question.read_by.iter().any(|it| match reader.conversation {
                Some(_) => conversation.is_some() && it.1 == conversation,
                None => it.1.is_none() && names.contains(&it.0) && self.is_recent(position),
            });
            for named in self.names_at(position) {
                let closer = self.closer(position, named);
                let has_stake = match closer {
                    Some(closer) => is_own && unread.contains(closer),
                    None if is_own => !self.is_settled(position, named),
                    None => has_got && named.is_none_or(|name| name == reader.name),
                };
                stakes.extend(has_stake.then_some(Stake {
                    position,
                    named,
                    is_own,
                    is_closed: closer.is_some(),
                }));
            }
        }
        stakes
    }

    /// Those parts, in the order asked.
    pub fn parts_for(&self, query: &UnreadQuery) -> Vec<Part> {
        let stakes = self.stakes(query, &self.unread_set(query)).into_iter();
        stakes
            .map(|it| self.part(it.position, it.named, it.is_own))
            .collect()
    }
}
