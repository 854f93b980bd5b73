//! What a reply does to its question, and who may close one.

use super::Index;
use super::people::{Member, PersonId};
use crate::agent::ConversationId;
use crate::session::kind::{Kind, Refusal, Role};
use crate::session::record::StoredMessage;
use crate::session::{Identity, Status};

/// The sender of a reply, and the conversation behind it if it has borrowed that name.
#[derive(Clone, Copy)]
pub struct Replier<'a> {
    agent: Identity<&'a str>,
    via: Option<ConversationId>,
}

impl<'a> From<&StoredMessage<'a>> for Replier<'a> {
    fn from(message: &StoredMessage<'a>) -> Self {
        Self {
            agent: message.sender,
            via: message.via.map(|it| it.conversation.unwrap_or_default()),
        }
    }
}

impl Index {
    /// The kind that a reply to the message `id` gets, where its sender wants it to be `wanted`.
    pub fn kind_of_reply(&self, id: u64, wanted: Kind, by: Replier<'_>) -> Result<Kind, Refusal> {
        let Some(position) = self
            .position(id)
            .filter(|it| self.questions.contains_key(it))
        else {
            return wanted.as_reply(None, None);
        };
        let mut parts = Vec::from_iter(self.names_at(position));
        let role = if self.is_asker(by, position) {
            Role::Asker
        } else {
            parts.retain(|&name| self.was_asked(by, position, name));
            if parts.is_empty() {
                Role::Other
            } else {
                Role::Asked
            }
        };
        let closers = parts.iter().map(|&name| self.closer(position, name));
        let closers: Option<Vec<u32>> = closers.collect();
        let closed_by = closers.and_then(|all| Some(self.kind_at(*all.last()?)));
        wanted.as_reply(Some(role), closed_by)
    }

    /// The conversation that has got the question `id`. One for a free name is that one's from then on.
    pub fn holder(&self, id: u64) -> Option<ConversationId> {
        self.holder_at(self.position(id)?)
    }

    fn holder_at(&self, question: u32) -> Option<ConversationId> {
        let readers = &self.questions.get(&question)?.read_by;
        readers
            .iter()
            .find_map(|&it| self.people.identity_of(it).conversation)
    }

    fn is_asker(&self, by: Replier<'_>, question: u32) -> bool {
        let asked_via = self.sent_via.get(&question).copied();
        let is_person = by.via.is_none() && by.agent.conversation.is_none();
        let asker = self.sender_at(question);
        // A bare name has no store, so the asker's would never get a copy.
        let is_from_its_checkout = asker.visitor() == by.agent.visitor() || !is_person;
        (is_person || by.via == asked_via) && by.agent.matches(asker) && is_from_its_checkout
    }

    /// Whether `question`, or its part for the agent `named`, was put to the sender of a reply.
    fn was_asked(&self, by: Replier<'_>, question: u32, named: Option<&str>) -> bool {
        let entry = &self.questions[&question];
        let readers = entry.read_by.iter().map(|&it| self.people.identity_of(it));
        let asked = match (entry.addressee, named) {
            (Some(addressee), _) => self.people.identity_of(addressee),
            (None, named) => {
                let is_meant = |it: Identity<&str>| {
                    it.visitor().is_none() && named.is_none_or(|name| name == it.name)
                };
                // It may have moved to another worktree since it got the question.
                let is_it = |it: &Identity<&str>| {
                    it.conversation.is_some() && it.conversation == by.agent.conversation
                };
                if by.via.is_some() && by.via == self.sender_at(question).conversation {
                    return false;
                }
                return (is_meant(by.agent) && (named.is_none() || by.via.is_none()))
                    || readers.filter(is_it).any(is_meant);
            }
        };
        // The copy of a question to everyone on another machine is addressed to that project.
        if asked.unnamed && self.is_on_host(asked) {
            return asked.checkout == by.agent.checkout;
        }
        // A question that has waited for a name is for the first conversation that had it.
        let conversation = asked.conversation.or_else(|| self.holder_at(question));
        by.agent.matches(Identity {
            conversation,
            ..asked
        }) && (by.via.is_none() || by.via == self.replies_via.get(&question).copied())
    }

    /// Enters the `message` at `position` with the question that it replies to, if there is one.
    pub(super) fn add_as_reply(
        &mut self,
        position: u32,
        message: &StoredMessage<'_>,
        sender: Member,
    ) {
        let question = message.reply_to.and_then(|id| self.position(id));
        let Some(question) = question.filter(|it| self.questions.contains_key(it)) else {
            return;
        };
        let is_awaited = match self.copies.get(&position) {
            Some(copy) => copy.original.is_awaited,
            None => {
                let closes = self.kind_at(position).closes();
                self.names_at(question).any(|name| {
                    self.closer(question, name).is_none()
                        && self.responses.contains(position)
                        && (closes || self.was_asked(message.into(), question, name))
                })
            }
        };
        let has_ended = |name| {
            self.told(question, name)
                .is_some_and(|it| it.status == Status::Ended)
        };
        let is_awaited = is_awaited && !self.names_at(question).all(has_ended);
        let (kind, is_response) = (self.kind_at(position), self.responses.contains(position));
        let entry = self.questions.entry(question).or_default();
        if is_awaited {
            entry.awaited.push(position);
        }
        if kind.closes() {
            entry.closers.push((position, sender));
        } else if kind == Kind::Note && is_response {
            entry.notes.push((position, sender));
        } else if kind != Kind::Question && !is_response && entry.closers.is_empty() {
            entry.additions.push(position);
        }
        if kind == Kind::Cancel {
            self.cancels.push((question, position));
            if let Some(asker) = self.asker_to_tell(question, position) {
                self.people[asker].received.insert(position);
            }
        }
    }

    /// The conversation whose `question` its user has withdrawn by this `cancel`, if it reads this store.
    pub(super) fn asker_to_tell(&self, question: u32, cancel: u32) -> Option<PersonId> {
        let asker = self.questions[&question].conversation?;
        (self.is_askers_store(question) && !self.from_conversations.contains(cancel))
            .then_some(asker)
    }

    /// The message that has closed the question at `position`, or its part for the agent `named`.
    pub(super) fn closer(&self, position: u32, named: Option<&str>) -> Option<u32> {
        let closers = &self.questions.get(&position)?.closers;
        let closes = |&&(reply, sender): &&(u32, Member)| {
            self.has_had_name(sender, named) || self.kind_at(reply) == Kind::Cancel
        };
        Some(closers.iter().find(closes)?.0)
    }

    /// Whether `agent` has had the name `named`, or there is none.
    pub(super) fn has_had_name(&self, (person, conversation): Member, named: Option<&str>) -> bool {
        let names = &self.people[conversation.unwrap_or(person)].names;
        named.is_none_or(|name| names.iter().any(|own| own == name))
    }

    pub(super) fn kind_at(&self, position: u32) -> Kind {
        match self.reply_kinds.get(&position) {
            Some(&kind) => kind,
            None if self.questions.contains_key(&position) => Kind::Question,
            None => Kind::Message,
        }
    }

    pub fn kind_of(&self, id: u64) -> Kind {
        self.position(id)
            .map_or(Kind::Message, |it| self.kind_at(it))
    }

    /// The position of the message that the one at `position` replies to.
    pub(super) fn replied_to(&self, position: u32) -> Option<u32> {
        let index = self.replies.binary_search_by_key(&position, |it| it.0);
        self.position(self.replies[index.ok()?].1)
    }

    /// The question for whose sender the reply at `position` passes whatever that accepts: it has come
    /// from whoever was asked, while the question was open.
    pub(super) fn awaited_for(&self, position: u32) -> Option<u32> {
        let question = self.replied_to(position)?;
        let awaited = &self.questions.get(&question)?.awaited;
        awaited.binary_search(&position).is_ok().then_some(question)
    }
}
