//! Which message answers which, and who has got a question. The rule of `--wait` is here.

use std::collections::BTreeMap;
use std::iter;

use super::people::{Member, PersonId};
use super::set::Set;
use super::{EVERYONE, Index, NO_SESSION, Slot};
use crate::project::CheckoutId;
use crate::session::{Identity, QUESTION_LIFE, UnreadQuery};
use crate::time::Timestamp;

/// What is kept of a message that is a question.
#[derive(Default)]
pub struct QuestionEntry {
    pub conversation: Option<PersonId>,
    pub is_connected: bool,
    /// For each agent that has read it, how many messages there were then.
    pub read_by: BTreeMap<Member, u32>,
    /// For a copy, the positions of the copies that answer it, or a part of it.
    pub copied_answers: Vec<u32>,
    /// Whether its sender has been told that it has ended. It notes that by marking it read.
    pub is_told: bool,
}

/// A question, or one named agent's part in a question to everyone.
pub struct Part {
    pub question: Slot,
    pub named: Option<String>,
    pub readers: Vec<Identity>,
    pub copied_to: Option<CheckoutId>,
    pub reply: Option<Slot>,
    pub awaited: Vec<u64>,
    pub is_settled: bool,
    pub is_own: bool,
}

impl Index {
    pub fn last_question(&self) -> Option<Timestamp> {
        let (&position, _) = self.questions.last_key_value()?;
        Some(self.slot(position).at)
    }

    /// The conversation that has sent the message at `position`, if one has.
    fn conversation_at(&self, position: u32) -> Option<PersonId> {
        let has_sent = |id: &PersonId| self.people[*id].sent.contains(position);
        match self.questions.get(&position) {
            Some(asked) => asked.conversation,
            None => self.people.by_conversation.values().copied().find(has_sent),
        }
    }

    fn sender_at(&self, position: u32) -> Identity<&str> {
        let mut sender = self.people[self.slot(position).sender].identity.borrowed();
        if let Some(id) = self.conversation_at(position) {
            sender.conversation = self.people[id].identity.conversation;
        }
        sender
    }

    /// Whether the message at `position` is a question of `agent`'s. What a conversation has asked
    /// does not pass to the next agent of its name, nor does what another has asked under its name.
    pub(super) fn has_asked(&self, agent: Identity<&str>, position: u32) -> bool {
        let Some(question) = self.questions.get(&position) else {
            return false;
        };
        let sender = self.slot(position).sender;
        match question.conversation {
            Some(asker) => self.people.conversation_of(agent) == Some(asker),
            None if agent.conversation.is_some() && self.sent_via.contains_key(&position) => false,
            None => self.people.aliases_of(agent).contains(&sender),
        }
    }

    /// The answer that `query` waits for, to the message `question`.
    pub fn answer_to(&self, question: u64, query: &UnreadQuery) -> Option<Slot> {
        if let Some(copy) = self
            .position(question)
            .filter(|it| self.copies.contains_key(it))
        {
            let named = query.from.as_ref().map(|it| it.name.as_str());
            return Some(self.slot(self.answer_at(copy, named)?));
        }
        let aliases = |agent: &Identity| self.people.aliases_of(agent.borrowed());
        let (asker, from) = (query.reader.borrowed(), query.from.as_ref().map(aliases));
        let first = self.position_after(question.max(query.since));
        let answer = match &query.session {
            Some(name) => {
                let later = self.entry(self.named(name)?)?.positions(first);
                self.answer_among(later, question, asker, from)
            }
            None => self.answer_among(first..self.slots.len() as u32, question, asker, from),
        };
        Some(self.slot(answer?))
    }

    /// The rule. The answer is the first of the `later` messages that is for the `asker`, and either
    /// replies to `question`, or replies to nothing and comes from whoever was asked.
    fn answer_among(
        &self,
        mut later: impl Iterator<Item = u32>,
        question: u64,
        asker: Identity<&str>,
        from: Option<Vec<PersonId>>,
    ) -> Option<u32> {
        let people = self.people.aliases_of(asker);
        let conversation = self.people.conversation_of(asker);
        let namesakes = self.visiting_namesakes(asker);
        let asked_at = self.position(question);
        let asked = match asked_at.map(|it| self.slot(it).to) {
            None | Some(EVERYONE) => None,
            Some(to) => Some(self.people.aliases_of(self.people[to].identity.borrowed())),
        };
        later.find(|&position| {
            let Slot {
                sender, to, entry, ..
            } = self.slot(position);
            if people.contains(&sender) || entry == NO_SESSION {
                return false;
            }
            let is_for_asker = match to {
                EVERYONE => !namesakes.contains(&sender),
                to => people.contains(&to) || conversation == Some(to),
            };
            let is_from =
                |senders: &Option<Vec<_>>| senders.as_ref().is_none_or(|it| it.contains(&sender));
            if !is_for_asker || !is_from(&from) {
                return false;
            }
            match self.replies.binary_search_by_key(&position, |it| it.0) {
                Ok(index) => self.replies[index].1 == question,
                // That may be meant for the agent whose name the question has borrowed.
                Err(_) if asked_at.is_some_and(|it| self.sent_via.contains_key(&it)) => false,
                Err(_) => {
                    is_from(&asked) && asked_at.is_none_or(|it| !self.has_crossed(position, it))
                }
            }
        })
    }

    /// Whether the message at `later` is a question that was asked without knowledge of the one at
    /// `earlier`. That is known only of a connected agent: any other may have read the history.
    fn has_crossed(&self, later: u32, earlier: u32) -> bool {
        let (Some(own), Some(other)) = (self.questions.get(&later), self.questions.get(&earlier))
        else {
            return false;
        };
        let has_read = |(reader, &count): (&Member, &u32)| {
            reader.0 == self.slot(later).sender && count <= later
        };
        own.is_connected && !other.read_by.iter().any(has_read)
    }

    /// The answer to the question at `position`, from the agent `named` or else from anyone.
    fn answer_at(&self, position: u32, named: Option<&str>) -> Option<u32> {
        let slot = self.slot(position);
        if slot.entry == NO_SESSION {
            let names = |answer| &self.people[self.slot(answer).sender].names;
            let is_its =
                |&it: &u32| named.is_none_or(|name| names(it).iter().any(|own| own == name));
            return self
                .questions
                .get(&position)?
                .copied_answers
                .iter()
                .copied()
                .find(is_its);
        }
        let later = self.session_of(slot).positions(position + 1);
        let from = named.map(|name| self.people.local(name).collect());
        self.answer_among(later, slot.id, self.sender_at(position), from)
    }

    /// The ids of the questions that the message at `position` answers, in whole or in part.
    pub(super) fn answered_by(&self, position: u32) -> Vec<u64> {
        let slot = self.slot(position);
        let candidates = match self.replied_to(position) {
            Some(question) => vec![question],
            None => {
                let earlier = self.questions.range(..position).rev().map(|it| *it.0);
                let recent =
                    earlier.take_while(|&it| self.slot(it).at.age(slot.at) < QUESTION_LIFE);
                let may_fit = |it: Slot| it.entry == slot.entry && it.sender != slot.sender;
                recent.filter(|&it| may_fit(self.slot(it))).collect()
            }
        };
        let is_answered = |&question: &u32| {
            let mut parts = self.names_at(question);
            parts.any(|name| self.answer_at(question, name) == Some(position))
        };
        let answered = candidates.into_iter().filter(is_answered);
        answered.map(|it| self.slot(it).id).collect()
    }

    /// The position of the message that the one at `position` replies to.
    pub(super) fn replied_to(&self, position: u32) -> Option<u32> {
        let index = self.replies.binary_search_by_key(&position, |it| it.0);
        self.position(self.replies[index.ok()?].1)
    }

    /// The replies that reach the sender of the question at `position` whatever it accepts: for each
    /// part, the first from whoever was asked, if that came while the question could be open.
    pub(super) fn awaited_replies(&self, position: u32) -> Vec<u32> {
        if !self.questions.contains_key(&position) {
            return Vec::new();
        }
        let question = self.slot(position);
        let later = &self.replies[self.replies.partition_point(|it| it.0 <= position)..];
        let replies = later.iter().filter(|it| it.1 == question.id).map(|it| it.0);
        if question.entry == NO_SESSION {
            let is_awaited =
                |it: &u32| self.copies.get(it).is_some_and(|it| it.original.is_awaited);
            return replies.filter(is_awaited).collect();
        }
        let replies = replies.filter(|&it| {
            self.answers.contains(it) && question.at.age(self.slot(it).at) < QUESTION_LIFE
        });
        let first = |name| {
            replies
                .clone()
                .find(|&it| self.was_asked(it, position, name))
        };
        self.names_at(position).filter_map(first).collect()
    }

    /// Whether the sender of `reply` was asked `question`, or the part of that for the agent `named`.
    fn was_asked(&self, reply: u32, question: u32, named: Option<&str>) -> bool {
        let id = self.slot(reply).sender;
        let sender = &self.people[id].identity;
        match (self.slot(question).to, named) {
            (EVERYONE, None) => sender.visitor().is_none(),
            _ if self.sent_via.contains_key(&reply) => false,
            (EVERYONE, Some(name)) => self.people.local(name).any(|it| it == id),
            (to, _) => {
                let asked = &self.people[to].identity;
                // It may have moved to another worktree since it got the question.
                let has_got = |it: PersonId| self.people[it].read.contains(question);
                self.people.aliases_of(asked.borrowed()).contains(&id)
                    || (asked.unnamed && asked.checkout == sender.checkout)
                    || self.conversation_at(reply).is_some_and(has_got)
            }
        }
    }

    /// For each part of the question at `position`, the agent that it names. The first names none.
    fn names_at(&self, position: u32) -> impl Iterator<Item = Option<&str>> {
        let named = self.named.get(&position).into_iter().flatten();
        iter::once(None).chain(named.map(|name| Some(name.as_str())))
    }

    /// Whether the sender of a question has read its `answer`, or with none, knows of its end.
    fn is_settled(&self, position: u32, answer: Option<u32>) -> bool {
        let Some(answer) = answer else {
            return self.questions.get(&position).is_some_and(|it| it.is_told);
        };
        let conversation = self.conversation_at(position);
        self.has_read(conversation.unwrap_or(self.slot(position).sender), answer)
            || self
                .copies
                .get(&answer)
                .is_some_and(|it| it.recipients.is_empty())
    }

    fn part(&self, position: u32, named: Option<&str>, is_own: bool) -> Part {
        let read_by = self.questions.get(&position).into_iter();
        let mut readers = Vec::from_iter(read_by.flat_map(|it| it.read_by.keys().copied()));
        readers.retain(|&(name, conversation)| {
            let names = &self.people[conversation.unwrap_or(name)].names;
            named.is_none_or(|name| names.iter().any(|own| own == name))
        });
        let identity = |member| self.people.identity_of(member).owned();
        let answer = self.answer_at(position, named);
        let awaited = answer.iter().flat_map(|_| self.awaited_replies(position));
        Part {
            question: self.slot(position),
            named: named.map(Into::into),
            readers: readers.into_iter().map(identity).collect(),
            copied_to: self.addressees_inbox(position),
            reply: answer.map(|it| self.slot(it)),
            awaited: awaited.map(|it| self.slot(it).id).collect(),
            is_settled: self.is_settled(position, answer),
            is_own,
        }
    }

    /// The message with this id as a question, to the agent `named` or else to all that it is for.
    pub fn part_of(&self, id: u64, named: Option<&str>) -> Option<Part> {
        Some(self.part(self.position(id)?, named, true))
    }

    /// All the parts of that message.
    pub fn parts_of(&self, id: u64) -> Vec<Part> {
        let parts = |it| self.names_at(it).map(move |name| self.part(it, name, true));
        self.position(id).into_iter().flat_map(parts).collect()
    }

    fn is_recent(&self, position: u32) -> bool {
        self.sent_at(position).age(Timestamp::now()) < QUESTION_LIFE
    }

    /// Whether the sender of the message at `position` may still hear of it.
    pub(super) fn is_of_interest(&self, position: u32) -> bool {
        let Some(question) = self.questions.get(&position) else {
            return self.is_recent(position);
        };
        match self.answer_at(position, None) {
            None => self.is_recent(position) && !question.is_told,
            answer => self.is_recent(position) || !self.is_settled(position, answer),
        }
    }

    /// The parts that the reader of `query` has a stake in: those that it has asked and that are not
    /// settled, and those that it has got and that have no answer. One that is older than
    /// [`QUESTION_LIFE`] counts only while its answer is unread.
    pub fn parts_for(&self, query: &UnreadQuery) -> Vec<Part> {
        let reader = query.reader.borrowed();
        let conversation = self.people.conversation_of(reader);
        let unread = self.unread_set(query);
        let mut parts = Vec::new();
        for (&position, question) in &self.questions {
            // Most questions were answered long ago, and this tells it quickly.
            if let [answer] = question.copied_answers[..]
                && !unread.contains(answer)
                && !self.named.contains_key(&position)
            {
                continue;
            }
            let is_recent = self.is_recent(position);
            if !self.is_in_scope(position, query)
                || (!is_recent && unread.last() < Some(position))
                || query
                    .via
                    .is_some_and(|via| self.sent_via.get(&position) != Some(&via))
                || (query.only_local && self.foreign.contains(position))
            {
                continue;
            }
            let is_own = self.has_asked(reader, position);
            let has_got = conversation.is_some_and(|it| self.has_read(it, position));
            if !is_own && !has_got {
                continue;
            }
            for name in self.names_at(position) {
                let has_stake = match self.answer_at(position, name) {
                    Some(answer) => is_own && unread.contains(answer),
                    None if is_own => is_recent,
                    None => is_recent && name.is_none_or(|name| name == reader.name),
                };
                if has_stake {
                    parts.push(self.part(position, name, is_own));
                }
            }
        }
        parts
    }

    /// Takes out of `doomed` each question that is open or has an unread answer, and the answers to
    /// every question that stays. Without its answer, a question would be open again.
    pub(super) fn spare_what_is_owed(&self, doomed: &mut Set) {
        for &position in self.questions.keys() {
            let names = self.names_at(position);
            let answers = Vec::from_iter(names.map(|name| self.answer_at(position, name)));
            let is_owed = |answer: &Option<u32>| {
                !self.is_settled(position, *answer)
                    && !answer.is_some_and(|it| self.is_copied(it))
                    && (answer.is_some() || self.is_recent(position))
            };
            if answers.iter().any(is_owed) || !doomed.contains(position) {
                for position in answers.into_iter().flatten().chain([position]) {
                    doomed.remove(position);
                }
            }
        }
    }
}
