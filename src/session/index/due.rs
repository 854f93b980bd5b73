//! What is due to other checkouts as copies.
//!
//! A checkout is due what its agents have sent here, what is addressed to them, and what is said to
//! everyone in a session after they have written there.

use std::collections::BTreeSet;

use super::people::{Member, PersonId};
use super::set::Set;
use super::{EVERYONE, Index, NO_SESSION, Slot};
use crate::project::CheckoutId;
use crate::session::{Checkout, Identity, UnreadQuery, Visitor};

/// A message that is due to a checkout.
pub struct Due {
    pub slot: Slot,
    /// The agents there that have yet to get it.
    pub recipients: Vec<Identity>,
    /// As in `Original`.
    pub answers: Vec<u64>,
    pub is_awaited: bool,
    pub is_foreign: bool,
}

impl Index {
    /// The checkout on this machine that gets the copies for the name `person`.
    pub(super) fn inbox_of(&self, person: PersonId) -> Option<(CheckoutId, &Visitor)> {
        let id = self.people[person].inbox?;
        let visitor = self.visitors.get(&id)?;
        visitor.is_local().then_some((id, visitor))
    }

    /// The checkout that gets the copies for `agent`.
    pub fn inbox_of_agent(&self, agent: Identity<&str>) -> Option<CheckoutId> {
        self.people[self.people.find(agent)?].inbox
    }

    /// Those of the agents with the name `person` that the message at `position` is for.
    fn recipients_named(&self, person: PersonId, position: u32) -> Vec<Member> {
        let slot = self.slot(position);
        if slot.entry == NO_SESSION {
            return Vec::new();
        }
        if slot.to != EVERYONE {
            let addressee = self.addressee(position);
            return Vec::from_iter((addressee.0 == person).then_some(addressee));
        }
        let sender = &self.people[slot.sender];
        // Namesakes' questions share a session by default, and are not for each other.
        let is_namesake = |id: PersonId| {
            let names = &self.people[id].names;
            sender.identity.visitor().is_some() && names.iter().any(|it| sender.names.contains(it))
        };
        let members = (person, None)..=(person, Some(PersonId::MAX));
        let members = self.session_of(slot).visitors.range(members);
        let gets_it = |&(&(named, conversation), &since): &(&Member, &u32)| {
            let reader = conversation.unwrap_or(named);
            since <= position
                && !is_namesake(reader)
                && !self.people[reader].sent.contains(position)
        };
        members.filter(gets_it).map(|(member, _)| *member).collect()
    }

    /// Whom the message at `position` is addressed to.
    fn addressee(&self, position: u32) -> Member {
        let to = self.slot(position).to;
        match self.to_visitors.get(&position) {
            Some(&named) => (named, Some(to)),
            None => (to, None),
        }
    }

    /// The checkout that gets the copies for whom the message at `position` is addressed to.
    pub(super) fn addressees_inbox(&self, position: u32) -> Option<CheckoutId> {
        if self.slot(position).to == EVERYONE {
            return None;
        }
        Some(self.inbox_of(self.addressee(position).0)?.0)
    }

    /// The names that the message at `position` may be for, apart from those of this checkout.
    fn possible_recipients(&self, position: u32) -> BTreeSet<PersonId> {
        let slot = self.slot(position);
        match slot.to {
            EVERYONE => self
                .session_of(slot)
                .visitors
                .keys()
                .map(|it| it.0)
                .collect(),
            _ => [self.addressee(position).0].into(),
        }
    }

    /// The checkouts that the message with this id is due to.
    pub fn due_to(&self, id: u64) -> Vec<(CheckoutId, Visitor)> {
        let Some(position) = self.position(id) else {
            return Vec::new();
        };
        let mut people = self.possible_recipients(position);
        people.retain(|&it| !self.recipients_named(it, position).is_empty());
        people.insert(self.slot(position).sender);
        people.retain(|&it| self.people[it].copied_until < id);
        let inboxes = people.into_iter().filter_map(|it| self.inbox_of(it));
        let mut inboxes = Vec::from_iter(inboxes.map(|(id, visitor)| (id, visitor.clone())));
        inboxes.sort_by_key(|it| it.0);
        inboxes.dedup();
        inboxes
    }

    /// What is due to `checkout`, oldest first.
    pub fn due(&self, checkout: CheckoutId) -> impl Iterator<Item = Due> {
        let people = self.people.with_inbox(checkout);
        let start = |&id: &PersonId| {
            let person = &self.people[id];
            // Nothing is for an agent before it has written.
            let sessions = self
                .entries
                .iter()
                .flat_map(|it| it.visitors.range((id, None)..).next());
            let wrote = sessions
                .filter(|(member, _)| member.0 == id)
                .map(|it| *it.1);
            match person.copied_until {
                0 => wrote.min(),
                last => Some(self.position_after(last)),
            }
        };
        let end = self.slots.len() as u32;
        let first = people.iter().filter_map(start).min().unwrap_or(end);
        (first..end).filter_map(move |position| self.due_at(position, people))
    }

    /// The message at `position`, if it is due to one of the names `people`.
    fn due_at(&self, position: u32, people: &[PersonId]) -> Option<Due> {
        let slot = self.slot(position);
        let people = people
            .iter()
            .filter(|&&it| self.people[it].copied_until < slot.id);
        let is_theirs = people.clone().any(|&it| it == slot.sender) && slot.entry != NO_SESSION;
        let mut recipients =
            Vec::from_iter(people.flat_map(|&it| self.recipients_named(it, position)));
        if recipients.is_empty() && !is_theirs {
            return None;
        }
        recipients.retain(|&(named, conversation)| {
            !self.has_read(conversation.unwrap_or(named), position)
        });
        // What was dealt with before there were copies stays where it is.
        if recipients.is_empty() && !self.is_of_interest(position) {
            return None;
        }
        let identity = |member| self.people.identity_of(member).owned();
        Some(Due {
            slot,
            recipients: recipients.into_iter().map(identity).collect(),
            answers: self
                .kindless_answers
                .get(&position)
                .cloned()
                .unwrap_or_default(),
            is_awaited: self.awaited_for(position).is_some(),
            is_foreign: self.foreign.contains(position),
        })
    }

    /// Whether one of the agents that the message at `position` is for has its copy.
    pub(super) fn is_copied(&self, position: u32) -> bool {
        self.possible_recipients(position).into_iter().any(|id| {
            self.people[id].copied_until >= self.slot(position).id
                && !self.recipients_named(id, position).is_empty()
        })
    }

    /// Takes out of `unread` what the reader of `query` gets as a copy.
    pub(super) fn remove_copied(&self, unread: &mut Set, query: &UnreadQuery) {
        let reader = query.reader.borrowed();
        let conversation = self.people.conversation_of(reader);
        let mut names = match reader.checkout {
            None if !query.skips_due => return,
            Some(Checkout::Here) => Vec::new(),
            _ => self.people.aliases_of(reader),
        };
        // A conversation that has moved may have written here from anywhere.
        if conversation.is_some_and(|it| self.people[it].has_visited) {
            let members = self.entries.iter().flat_map(|it| it.visitors.keys());
            names.extend(members.filter(|it| it.1 == conversation).map(|it| it.0));
        }
        names.retain(|&it| self.inbox_of(it).is_some());
        names.dedup();
        if names.is_empty() {
            return;
        }
        let is_copied_for = |name: PersonId, position| {
            let is_reader = |member: &Member| member.1.is_none() || member.1 == conversation;
            (query.skips_due || self.people[name].copied_until >= self.slot(position).id)
                && self.recipients_named(name, position).iter().any(is_reader)
        };
        unread.retain(|&position| !names.iter().any(|&name| is_copied_for(name, position)));
    }
}
