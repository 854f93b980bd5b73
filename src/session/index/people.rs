//! The agents that a journal knows, and which of them an identity is.

use std::collections::{BTreeMap, HashMap};
use std::ops::{Index, IndexMut};

use super::set::Set;
use crate::agent::ConversationId;
use crate::project::CheckoutId;
use crate::session::{Checkout, Identity};

/// An index into [`People`].
pub type PersonId = u32;

/// The person of an agent's name, and that of its conversation if it has one.
pub type Member = (PersonId, Option<PersonId>);

/// What one name or one conversation has done. What a conversation does counts for its name too.
/// The sets hold positions of messages, but `read_in` holds indexes of sessions.
#[derive(Default)]
pub struct Person {
    /// With the name that it used last.
    pub identity: Identity,
    pub sent: Set,
    /// The messages that were addressed to it.
    pub received: Set,
    pub read: Set,
    /// What was read under this name by anything but a conversation.
    pub read_by_name: Set,
    /// For each session that it has written in, the position of its first message there, or of the
    /// one that followed if that has been pruned.
    pub wrote_in: BTreeMap<u32, u32>,
    /// The sessions that it has read in, or is a member of with no message of its own.
    pub read_in: Set,
    /// How many of its messages are in open sessions.
    pub open_count: u64,
    /// Every name that it has had. A conversation or a project's unnamed agent may have several.
    pub names: Vec<String>,
    /// For a name that is not of this checkout, the checkout that gets its copies.
    pub inbox: Option<CheckoutId>,
    /// The id of the message up to which it has them.
    pub copied_until: u64,
    /// For a conversation, whether it has written here from another checkout.
    pub has_visited: bool,
}

#[derive(Default)]
pub struct People {
    pub all: Vec<Person>,
    /// Everyone who has had each name.
    pub by_name: BTreeMap<String, Vec<PersonId>>,
    unnamed: HashMap<Checkout, PersonId>,
    pub by_conversation: HashMap<ConversationId, PersonId>,
    /// The names whose copies each checkout gets.
    by_inbox: HashMap<CheckoutId, Vec<PersonId>>,
}

impl Index<PersonId> for People {
    type Output = Person;

    fn index(&self, id: PersonId) -> &Person {
        &self.all[id as usize]
    }
}

impl IndexMut<PersonId> for People {
    fn index_mut(&mut self, id: PersonId) -> &mut Person {
        &mut self.all[id as usize]
    }
}

impl People {
    /// Everyone who has had this name, in any checkout.
    pub fn named(&self, name: &str) -> &[PersonId] {
        self.by_name.get(name).map_or(&[], Vec::as_slice)
    }

    /// Those of them that are of this checkout, or bare names.
    pub fn local(&self, name: &str) -> impl Iterator<Item = PersonId> {
        let is_local = |&id: &PersonId| self[id].identity.visitor().is_none();
        self.named(name).iter().copied().filter(is_local)
    }

    /// The person with exactly this identity.
    pub fn find(&self, agent: Identity<&str>) -> Option<PersonId> {
        if let Some(checkout) = agent.checkout
            && agent.unnamed
        {
            return self.unnamed.get(&checkout).copied();
        }
        let is_it = |&id: &PersonId| {
            self[id].identity.checkout == agent.checkout && !self[id].identity.unnamed
        };
        self.named(agent.name).iter().copied().find(is_it)
    }

    /// The person with this name in this checkout, who is added if need be.
    pub fn enrol(&mut self, agent: Identity<&str>) -> PersonId {
        let id = self.find(agent).unwrap_or_else(|| {
            let id = self.all.len() as PersonId;
            if let Some(checkout) = agent.checkout
                && agent.unnamed
            {
                self.unnamed.insert(checkout, id);
            }
            self.all.push(Person::default());
            if let Some(checkout) = agent.visitor() {
                self.set_inbox(id, checkout);
            }
            id
        });
        let person = &mut self.all[id as usize];
        if person.identity.name != agent.name || person.names.is_empty() {
            person.identity = Identity {
                conversation: None,
                ..agent.owned()
            };
            if !person.names.iter().any(|name| name == agent.name) {
                person.names.push(agent.name.into());
                self.by_name.entry(agent.name.into()).or_default().push(id);
            }
        }
        id
    }

    pub fn set_inbox(&mut self, id: PersonId, checkout: CheckoutId) {
        if let Some(last) = self[id].inbox.replace(checkout) {
            self.by_inbox
                .entry(last)
                .or_default()
                .retain(|it| *it != id);
        }
        self.by_inbox.entry(checkout).or_default().push(id);
    }

    pub fn with_inbox(&self, checkout: CheckoutId) -> &[PersonId] {
        self.by_inbox.get(&checkout).map_or(&[], Vec::as_slice)
    }

    pub fn enrol_member(&mut self, agent: Identity<&str>) -> Member {
        (self.enrol(agent), self.enrol_conversation(agent))
    }

    pub fn identity_of(&self, (named, conversation): Member) -> Identity<&str> {
        Identity {
            conversation: conversation.and_then(|id| self[id].identity.conversation),
            ..self[named].identity.borrowed()
        }
    }

    /// The person of `agent`'s conversation, if it has one, who is added if need be.
    pub fn enrol_conversation(&mut self, agent: Identity<&str>) -> Option<PersonId> {
        let entry = self.by_conversation.entry(agent.conversation?);
        let id = *entry.or_insert_with(|| {
            self.all.push(Person::default());
            self.all.len() as PersonId - 1
        });
        let person = &mut self[id];
        if !person.names.iter().any(|name| name == agent.name) {
            person.identity = agent.owned();
            person.names.push(agent.name.into());
        }
        Some(id)
    }

    pub fn conversation_of(&self, agent: Identity<&str>) -> Option<PersonId> {
        self.by_conversation.get(&agent.conversation?).copied()
    }

    /// Everyone whose messages and read marks count as those of `agent`'s name.
    ///
    /// For a bare name that is everyone of the name. For an agent in a checkout it is that agent,
    /// and the bare form of each name that it has had.
    pub fn aliases_of(&self, agent: Identity<&str>) -> Vec<PersonId> {
        if agent.checkout.is_none() {
            return self.named(agent.name).to_vec();
        }
        let exact = self.find(agent);
        let earlier_names = exact.iter().flat_map(|&id| &self[id].names);
        let is_bare = |&id: &PersonId| self[id].identity.checkout.is_none();
        let mut ids = Vec::from_iter(exact);
        for name in earlier_names.map(String::as_str).chain([agent.name]) {
            if let Some(bare) = self.named(name).iter().copied().find(is_bare)
                && !ids.contains(&bare)
            {
                ids.push(bare);
            }
        }
        ids
    }
}
