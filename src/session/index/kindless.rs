//! Journals from before messages had kinds. What counted as an answer then stays one.
//!
//! That was the first later message of the session for the asker, if it replied to the question, or
//! replied to nothing and came from whoever was asked.

use super::people::Member;
use super::{EVERYONE, Index};
use crate::session::Kind;

impl Index {
    /// Closes the questions that the message at `position`, which has no kind, has answered.
    pub(super) fn add_kindless(&mut self, position: u32, sender: Member, reply_to: Option<u64>) {
        let entry = self.slot(position).entry as usize;
        let mut open = std::mem::take(&mut self.entries[entry].kindless_questions);
        open.retain(|&question| {
            if !self.answered_without_kind(question, position, reply_to) {
                return true;
            }
            let id = self.slot(question).id;
            self.kindless_answers.entry(position).or_default().push(id);
            if !self.questions.contains_key(&position) {
                self.reply_kinds.insert(position, Kind::Answer);
            }
            let closers = &mut self.questions.entry(question).or_default().closers;
            closers.push((position, sender));
            let is_open = |name| self.closer(question, name).is_none();
            self.names_at(question).any(is_open)
        });
        open.extend(self.questions.contains_key(&position).then_some(position));
        self.entries[entry].kindless_questions = open;
    }

    fn answered_without_kind(&self, question: u32, position: u32, reply_to: Option<u64>) -> bool {
        let (asked, slot) = (self.slot(question), self.slot(position));
        if slot.sender == asked.sender || reply_to.is_some_and(|id| id != asked.id) {
            return false;
        }
        let asker = self.sender_at(question);
        let askers = self.people.aliases_of(asker);
        let is_for_asker = match slot.to {
            EVERYONE => !self.visiting_namesakes(asker).contains(&slot.sender),
            to => askers.contains(&to) || self.people.conversation_of(asker) == Some(to),
        };
        let is_from_asked = || match asked.to {
            EVERYONE => true,
            to => {
                let recipient = self.people[to].identity.borrowed();
                self.people.aliases_of(recipient).contains(&slot.sender)
            }
        };
        is_for_asker
            && !askers.contains(&slot.sender)
            && (reply_to.is_some() || (is_from_asked() && !self.has_crossed(position, question)))
    }

    /// Whether the message at `later` is a question that was asked without knowledge of the one at
    /// `earlier`. That was known only of a connected agent.
    fn has_crossed(&self, later: u32, earlier: u32) -> bool {
        let mut readers = self.questions[&earlier].read_by.iter();
        self.questions.get(&later).is_some_and(|it| it.is_connected)
            && !readers.any(|reader| reader.0 == self.slot(later).sender)
    }
}
