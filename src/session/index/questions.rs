//! Which message answers which, and who has got a question. The rule of `--wait` is here.

use super::people::PersonId;
use super::set::Set;
use super::{EVERYONE, Index, Slot};
use crate::session::{Identity, QUESTION_LIFE, UnreadQuery};
use crate::time::Timestamp;

/// What is kept of a message that is a question.
pub struct QuestionEntry {
    conversation: Option<PersonId>,
    is_connected: bool,
    /// Each name that has read it, and how many messages there were then.
    read_by: Vec<(PersonId, u32)>,
    /// Whether its sender has been told that it has ended. It notes that by marking it read.
    is_told: bool,
}

impl QuestionEntry {
    pub fn new(conversation: Option<PersonId>, is_connected: bool) -> Self {
        Self {
            conversation,
            is_connected,
            read_by: Vec::new(),
            is_told: false,
        }
    }

    pub fn note_read(&mut self, reader: PersonId, messages: u32) {
        if self.read_by.iter().all(|&(known, _)| known != reader) {
            self.read_by.push((reader, messages));
        }
    }
}

/// A question, or one named agent's part in a question to everyone.
pub struct Part {
    pub question: Slot,
    pub named: Option<String>,
    pub readers: Vec<Identity>,
    pub reply: Option<Slot>,
    pub is_settled: bool,
    pub is_own: bool,
}

impl Index {
    /// If the message at `position` is a question of `reader`'s own, notes that it has been told
    /// of its end, and says so.
    pub(super) fn note_told(&mut self, position: u32, reader: Identity<&str>) -> bool {
        let is_own = self.questions.contains_key(&position) && self.has_asked(reader, position);
        if is_own {
            self.questions
                .entry(position)
                .and_modify(|it| it.is_told = true);
        }
        is_own
    }

    pub fn last_question(&self) -> Option<Timestamp> {
        let (&position, _) = self.questions.last_key_value()?;
        Some(self.slots[position as usize].at)
    }

    /// The sender of the message with this id, if that is a question.
    pub fn asker(&self, id: u64) -> Option<Identity<&str>> {
        let position = self.position(id)?;
        self.questions
            .contains_key(&position)
            .then(|| self.sender_at(position))
    }

    /// The conversation that has sent the message at `position`, if one has.
    fn conversation_at(&self, position: u32) -> Option<PersonId> {
        let has_sent = |id: &PersonId| self.people.get(*id).sent.contains(position);
        match self.questions.get(&position) {
            Some(asked) => asked.conversation,
            None => self.people.by_conversation.values().copied().find(has_sent),
        }
    }

    fn sender_at(&self, position: u32) -> Identity<&str> {
        let conversation = self.conversation_at(position);
        Identity {
            conversation: conversation.and_then(|it| self.people.get(it).identity.conversation),
            ..self
                .people
                .get(self.slots[position as usize].sender)
                .identity
                .borrowed()
        }
    }

    /// Whether the question at `position` is `agent`'s. That of a conversation is no successor's.
    fn has_asked(&self, agent: Identity<&str>, position: u32) -> bool {
        match self.questions[&position].conversation {
            Some(asker) => self.people.conversation_of(agent) == Some(asker),
            None => self
                .people
                .aliases_of(agent)
                .contains(&self.slots[position as usize].sender),
        }
    }

    /// The answer that `query` waits for, to the message `question`.
    pub fn answer_to(&self, question: u64, query: &UnreadQuery) -> Option<Slot> {
        let from = query
            .from
            .as_ref()
            .map(|it| self.people.aliases_of(it.borrowed()));
        let session = match &query.session {
            Some(name) => Some(self.entry(self.named(name)?)?),
            None => None,
        };
        let first = self.position_after(question.max(query.since));
        let later: Box<dyn Iterator<Item = u32>> = match session {
            Some(session) => Box::new(session.positions(first)),
            None => Box::new(first..self.slots.len() as u32),
        };
        let answer = self.answer_among(later, question, query.reader.borrowed(), from)?;
        Some(self.slots[answer as usize])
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
        let asked = asked_at
            .map(|it| self.slots[it as usize].to)
            .filter(|&to| to != EVERYONE);
        let asked = asked.map(|to| {
            self.people
                .aliases_of(self.people.get(to).identity.borrowed())
        });
        later.find(|position| {
            let Slot { sender, to, .. } = self.slots[*position as usize];
            let is_for_asker = match to {
                EVERYONE => !namesakes.contains(&sender),
                to => people.contains(&to) || conversation == Some(to),
            };
            let is_from =
                |senders: &Option<Vec<_>>| senders.as_ref().is_none_or(|it| it.contains(&sender));
            if !is_for_asker || people.contains(&sender) || !is_from(&from) {
                return false;
            }
            match self
                .replies
                .binary_search_by_key(position, |&(reply, _)| reply)
            {
                Ok(index) => self.replies[index].1 == question,
                Err(_) => {
                    is_from(&asked) && !asked_at.is_some_and(|it| self.has_crossed(*position, it))
                }
            }
        })
    }

    /// Whether the message at `later` is a question that was asked without knowledge of the one at
    /// `earlier`. Only of a connected agent can that be told: another may have read the history.
    fn has_crossed(&self, later: u32, earlier: u32) -> bool {
        let (Some(own), Some(other)) = (self.questions.get(&later), self.questions.get(&earlier))
        else {
            return false;
        };
        let sender = self.slots[later as usize].sender;
        let had_read =
            |&(reader, messages): &(PersonId, u32)| reader == sender && messages <= later;
        own.is_connected && !other.read_by.iter().any(had_read)
    }

    /// The answer to the question at `position`, from the agent `named` or else from anyone.
    fn answer_at(&self, position: u32, named: Option<&str>) -> Option<u32> {
        let slot = self.slots[position as usize];
        let later = self.entries[slot.entry as usize].positions(position + 1);
        let from = named.map(|name| self.people.local(name).collect());
        self.answer_among(later, slot.id, self.sender_at(position), from)
    }

    /// For each part of the question at `position`, the agent that it names. The first names none.
    fn names_at(&self, position: u32) -> impl Iterator<Item = Option<&str>> {
        let named = self.named.get(&position).into_iter().flatten();
        [None]
            .into_iter()
            .chain(named.map(|name| Some(name.as_str())))
    }

    fn is_settled(&self, position: u32, answer: Option<u32>) -> bool {
        let asker = self
            .conversation_at(position)
            .unwrap_or(self.slots[position as usize].sender);
        match answer {
            Some(answer) => self.has_read(asker, answer),
            None => self.questions.get(&position).is_some_and(|it| it.is_told),
        }
    }

    fn part(&self, position: u32, named: Option<&str>, is_own: bool) -> Part {
        let question = self.slots[position as usize];
        let mut readers = Vec::new();
        for person in &self.people.all {
            let marks = match person.identity.conversation {
                Some(_) => &person.read,
                None => &person.read_by_name,
            };
            let is_meant = |name| person.names.iter().any(|own| own == name);
            if marks.contains(position) && named.is_none_or(is_meant) {
                readers.push(person.identity.clone());
            }
        }
        let answer = self.answer_at(position, named);
        Part {
            question,
            named: named.map(Into::into),
            readers,
            reply: answer.map(|it| self.slots[it as usize]),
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
        self.slots[position as usize].at.age(Timestamp::now()) < QUESTION_LIFE
    }

    /// The parts that the reader of `query` has a stake in: those that it has asked and that are not
    /// settled, and those that it has got and that have no answer. Only an unread answer keeps one
    /// from growing too old for that.
    pub fn parts_for(&self, query: &UnreadQuery) -> Vec<Part> {
        let reader = query.reader.borrowed();
        let conversation = self.people.conversation_of(reader);
        let session = query.session.as_ref().map(|name| self.named(name));
        let unread = self.unread_set(query);
        let mut parts = Vec::new();
        for &position in self.questions.keys() {
            let slot = self.slots[position as usize];
            let is_recent = self.is_recent(position);
            if session.is_some_and(|id| id != Some(self.entries[slot.entry as usize].id))
                || (!is_recent && unread.last() < Some(position))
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
            let answers = Vec::from_iter(
                self.names_at(position)
                    .map(|it| self.answer_at(position, it)),
            );
            let is_owed = |answer: &Option<u32>| {
                !self.is_settled(position, *answer)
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
