//! Whose unread a message is. All the rules of delivery are here.

use std::collections::{BTreeMap, BTreeSet};

use super::people::PersonId;
use super::set::Set;
use super::{Index, Slot};
use crate::agent::ConversationId;
use crate::session::{Glance, Identity, Kind, Session, SessionId, UnreadQuery};
use crate::time::Timestamp;

impl Index {
    /// The oldest `most` messages that `query` is waiting for.
    pub fn unread(&self, query: &UnreadQuery, most: usize) -> Vec<Slot> {
        let unread = self.unread_set(query);
        unread.iter().take(most).map(|it| self.slot(it)).collect()
    }

    pub fn glance(&self, query: &UnreadQuery) -> Glance {
        let unread = self.unread_set(query);
        let mut refused = BTreeSet::new();
        if query.only_from.is_some() {
            let only_from = None;
            let mut rest = self.unread_set(&UnreadQuery {
                only_from,
                ..query.clone()
            });
            rest.remove_all(&unread);
            refused.extend(
                rest.iter()
                    .map(|it| self.people[self.slot(it).sender].identity.checkout),
            );
        }
        let fresh_or_not = query.not_before.map(|_| {
            let not_before = None;
            self.unread_set(&UnreadQuery {
                not_before,
                ..query.clone()
            })
        });
        let stakes = self.stakes(query, &unread);
        let (own, got): (Vec<_>, Vec<_>) = stakes.iter().partition(|it| it.is_own);
        let mut owed = BTreeSet::from_iter(got.iter().map(|it| it.position));
        let questions = self.questions.keys().copied();
        owed.extend(questions.filter(|&it| unread.contains(it) && self.is_unclosed(it)));
        let is_unread_note =
            |&(&position, &kind): &(&u32, &Kind)| kind == Kind::Note && unread.contains(position);
        Glance {
            count: unread.len(),
            notes: self.reply_kinds.iter().filter(is_unread_note).count(),
            stale: fresh_or_not.map_or(0, |it| it.len() - unread.len()),
            owes: owed.len(),
            awaits: own.iter().filter(|it| !it.is_closed).count(),
            has_stake: !stakes.is_empty(),
            last_question: self.last_question(),
            refused: Vec::from_iter(refused),
        }
    }

    /// The rule. An agent gets what is for its name, and what is for its conversation.
    pub(super) fn unread_set(&self, query: &UnreadQuery) -> Set {
        let reader = query.reader.borrowed();
        let first = self.position_after(query.since);
        let mut unread = Set::default();
        if !query.only_replies {
            unread = self.for_name(&self.people.aliases_of(reader), query, first);
        }
        if let Some(time) = query.not_before {
            unread.retain(|&position| self.slot(position).at >= time);
        }
        for &earlier in &query.earlier {
            unread.add_all(&self.left_by(earlier, first));
        }
        if let Some(id) = self.people.conversation_of(reader) {
            unread.add_all(&self.for_conversation(id, query, first));
            unread.remove_all(&self.people[id].sent);
            unread.remove_all(&self.people[id].read);
        }
        if query.only_local {
            unread.remove_all(&self.foreign);
        }
        self.remove_namesakes(&mut unread, reader, first);
        self.remove_copied(&mut unread, query);
        self.remove_cancelled(&mut unread, reader);
        if let Some(kinds) = &query.kinds {
            unread.retain(|&position| kinds.contains(&self.kind_at(position)));
        }
        if query.session.is_some() || query.origin.is_some() {
            unread.retain(|&position| self.is_in_scope(position, query));
        }
        if let Some(via) = query.via {
            let is_own = |position: &u32| self.replies_via.get(position) == Some(&via);
            unread.retain(is_own);
        } else if reader.conversation.is_some() {
            // Another agent has borrowed its name, and these are that one's.
            for &position in self.replies_via.keys() {
                unread.remove(position);
            }
        }
        if let Some(checkouts) = &query.only_from {
            let has_asked = self.asked_by(reader);
            let is_awaited = |question| {
                let asker = self.sender_at(question).conversation;
                has_asked(question) || asker.is_some_and(|it| query.earlier.contains(&it))
            };
            let is_accepted = |&position: &u32| {
                let sender = &self.people[self.slot(position).sender].identity;
                sender.checkout.is_some_and(|it| checkouts.contains(&it))
                    || self.awaited_for(position).is_some_and(is_awaited)
            };
            unread.retain(is_accepted);
        }
        unread
    }

    /// A question that has been cancelled is never handed over, nor what was added to it. Only who has
    /// got it is told, and its asker.
    fn remove_cancelled(&self, unread: &mut Set, reader: Identity<&str>) {
        for &(question, cancel) in &self.cancels {
            unread.remove(question);
            let mut readers = self.questions[&question].read_by.iter();
            let is_told = self.sender_at(question).matches(reader)
                || readers.any(|&it| self.people.identity_of(it).matches(reader));
            if !is_told {
                for &addition in &self.questions[&question].additions {
                    unread.remove(addition);
                }
                unread.remove(cancel);
            }
        }
    }

    fn is_unclosed(&self, question: u32) -> bool {
        self.names_at(question)
            .any(|it| self.closer(question, it).is_none())
    }

    /// The replies from `first` on that have come for `conversation`, and that it has not read.
    fn left_by(&self, conversation: ConversationId, first: u32) -> Set {
        let Some(&id) = self.people.by_conversation.get(&conversation) else {
            return Set::default();
        };
        let mut left = self.people[id].received.from(first);
        left.remove_all(&self.people[id].read);
        left.retain(|&it| self.responses.contains(it) && self.kind_at(it) != Kind::Note);
        left
    }

    /// Whether the message at `position` has the session and the origin that `query` asks for.
    pub(super) fn is_in_scope(&self, position: u32, query: &UnreadQuery) -> bool {
        let original = self.copies.get(&position).map(|it| &it.original);
        let is_in_session = |name: &String| match original {
            Some(it) => *name == it.session_name || SessionId::parse(name) == Some(it.session_id),
            None => self.named(name) == Some(self.session_of(self.slot(position)).id),
        };
        query
            .origin
            .is_none_or(|id| original.is_some_and(|it| it.checkout == id))
            && query.session.as_ref().is_none_or(is_in_session)
    }

    /// The ids of all that `agent` has sent or could get here, read or not, also under other names.
    pub fn concerning(&self, agent: Identity<&str>) -> Vec<u64> {
        let mut people = self.people.aliases_of(agent);
        people.retain(|&id| self.people[id].identity.checkout == agent.checkout);
        people.extend(self.people.conversation_of(agent));
        let mut messages = self.addressed_to(&people, None, 0);
        self.remove_other_sessions(&mut messages, &people, true);
        self.remove_namesakes(&mut messages, agent, 0);
        for &id in &people {
            messages.add_all(&self.people[id].sent);
        }
        for (&position, &via) in self.sent_via.iter().chain(&self.replies_via) {
            if Some(via) == agent.conversation {
                messages.insert(position);
            }
        }
        messages.iter().map(|it| self.slot(it).id).collect()
    }

    /// Removes what the visiting namesakes of `reader` have said to everyone, from `first` on.
    fn remove_namesakes(&self, messages: &mut Set, reader: Identity<&str>, first: u32) {
        for id in self.visiting_namesakes(reader) {
            let mut sent = self.people[id].sent.from(first);
            sent.keep_only(&self.for_everyone);
            messages.remove_all(&sent);
        }
    }

    /// The unread messages from `first` on of the name whose aliases are `people`.
    ///
    /// The rules that are one operation on sets come first, so that few messages are left for those
    /// that look at each message.
    fn for_name(&self, people: &[PersonId], query: &UnreadQuery, first: u32) -> Set {
        let mut unread = self.addressed_to(people, query.session.as_deref(), first);
        let mut since_start = Set::default();
        if let Some(started_at) = query.started_at {
            since_start = self.said_since(&unread, people, started_at);
            // Of the older messages, a connected agent gets what nobody has read.
            let mut taken = unread.clone();
            taken.keep_only(&self.read_by_anyone);
            unread.remove_all(&taken);
            let questions = self
                .questions
                .keys()
                .copied()
                .filter(|&it| taken.contains(it));
            unread.add_all(
                &questions
                    .filter(|&it| self.waits_for_an_agent(it))
                    .collect(),
            );
        }
        for person in people.iter().map(|&id| &self.people[id]) {
            unread.remove_all(&person.sent);
            unread.remove_all(&person.read);
        }
        unread.add_all(&since_start);
        self.remove_other_sessions(&mut unread, people, query.joined);
        unread
    }

    /// Whether `question` is an open one for everyone, which only people have looked at.
    fn waits_for_an_agent(&self, question: u32) -> bool {
        let entry = &self.questions[&question];
        entry.addressee.is_none()
            && entry.read_by.iter().all(|it| it.1.is_none())
            && self.is_unclosed(question)
    }

    /// Those of `messages` that are for everyone, and came after a connected agent had started. It
    /// gets them even if a conversation that had its name before it has sent or read them.
    fn said_since(&self, messages: &Set, people: &[PersonId], started_at: Timestamp) -> Set {
        let first = self.slots.partition_point(|slot| slot.at < started_at) as u32;
        let mut messages = messages.from(first);
        messages.keep_only(&self.for_everyone);
        for person in people.iter().map(|&id| &self.people[id]) {
            let mut sent_by_name = messages.clone();
            sent_by_name.keep_only(&person.sent);
            sent_by_name.remove_all(&self.from_conversations);
            messages.remove_all(&sent_by_name);
            messages.remove_all(&person.read_by_name);
        }
        messages
    }

    /// The answers to the conversation `id`. Away from its own checkout, those include what has been
    /// said to everyone in its sessions.
    fn for_conversation(&self, id: PersonId, query: &UnreadQuery, first: u32) -> Set {
        let mut messages = self.addressed_to(&[id], query.session.as_deref(), first);
        if query.joined && !query.only_replies {
            self.remove_other_sessions(&mut messages, &[id], true);
        } else {
            messages.remove_all(&self.for_everyone);
        }
        messages
    }

    /// The messages from `first` on that are for `people`, or for everyone in one session or all.
    fn addressed_to(&self, people: &[PersonId], session: Option<&str>, first: u32) -> Set {
        let mut messages = match session.map(|name| self.entry(self.named(name)?)) {
            None => self.for_everyone.from(first),
            Some(session) => session.iter().flat_map(|it| it.positions(first)).collect(),
        };
        if session.is_some() {
            messages.keep_only(&self.for_everyone);
        }
        for &id in people {
            messages.add_all(&self.people[id].received.from(first));
        }
        messages
    }

    /// Removes the messages that `people` would get only if they had a part in the session. With
    /// `only_joined` those are all that are for everyone, and a part begins with writing there.
    fn remove_other_sessions(&self, unread: &mut Set, people: &[PersonId], only_joined: bool) {
        let mut excluded = unread.clone();
        if only_joined {
            excluded.keep_only(&self.for_everyone);
        } else {
            excluded.keep_only(&self.finished);
        }
        let Some(first) = excluded.iter().next() else {
            return;
        };
        // For each session, the position from which they have a part in it.
        let mut sessions: BTreeMap<u32, u32> = BTreeMap::new();
        for person in people.iter().map(|&id| &self.people[id]) {
            if only_joined {
                for (&index, &wrote) in &person.wrote_in {
                    let since = sessions.entry(index).or_insert(wrote);
                    *since = wrote.min(*since);
                }
            } else {
                let all = person.wrote_in.keys().copied().chain(person.read_in.iter());
                sessions.extend(all.map(|index| (index, 0)));
            }
        }
        // Either walk gives the same set. A newcomer has few sessions, and a waiter few messages.
        if sessions.len() < excluded.len() {
            for (index, since) in sessions {
                for position in self.entries[index as usize].positions(first.max(since)) {
                    excluded.remove(position);
                }
            }
        } else {
            let has_no_part = |&position: &u32| {
                let since = sessions.get(&self.slot(position).entry);
                since.is_none_or(|&since| position < since)
            };
            excluded.retain(has_no_part);
        }
        unread.remove_all(&excluded);
    }

    /// For a visitor, the visitors of each name that it has had. Their questions share a session by
    /// default, and are not for each other.
    pub(super) fn visiting_namesakes(&self, reader: Identity<&str>) -> Vec<PersonId> {
        if reader.visitor().is_none() {
            return Vec::new();
        }
        let mut namesakes = self.people.named(reader.name).to_vec();
        if let Some(conversation) = self.people.conversation_of(reader) {
            for name in &self.people[conversation].names {
                namesakes.extend(self.people.named(name));
            }
        }
        namesakes.retain(|&id| self.people[id].identity.visitor().is_some());
        namesakes
    }

    /// Every session, oldest first, with the unread counts of `query` if there is one.
    pub fn sessions(&self, query: Option<&UnreadQuery>) -> Vec<Session> {
        let unread = query.map(|query| self.unread_set(query));
        let describe = |&index: &u32| {
            let entry = &self.entries[index as usize];
            let count = |unread: &Set| entry.positions(0).filter(|&it| unread.contains(it)).count();
            Session {
                unread_count: unread.as_ref().map(count),
                ..self.describe(entry)
            }
        };
        self.by_id.values().map(describe).collect()
    }

    pub(super) fn has_read(&self, person: PersonId, position: u32) -> bool {
        let has_read = |id: PersonId| self.people[id].read.contains(position);
        let identity = self.people[person].identity.borrowed();
        match identity.conversation {
            Some(_) => has_read(person),
            None => self.people.aliases_of(identity).into_iter().any(has_read),
        }
    }
}
