//! The copies of other stores' messages. They are in no session, and only for those whom a
//! `deliver` record names.

use super::people::PersonId;
use super::{Index, NO_SESSION, Slot};
use crate::project::CheckoutId;
use crate::session::lines::Span;
use crate::session::record::StoredMessage;
use crate::session::{Identity, Original, Reference};
use crate::time::Timestamp;

pub struct CopyEntry {
    pub original: Original,
    /// There are none if an agent here has only sent it.
    pub recipients: Vec<PersonId>,
    /// Whether it was stored here, and did not come with a copy of the repository.
    is_own: bool,
}

impl Index {
    pub(super) fn add_copy(
        &mut self,
        at: Timestamp,
        message: &StoredMessage<'_>,
        original: Original,
        span: Span,
    ) {
        let position_of = |id| self.by_original.get(&(id, original.checkout)).copied();
        let replied_to = original.reply_to.and_then(position_of);
        let answered = Vec::from_iter(original.answers.iter().copied().filter_map(position_of));
        let is_own = self.is_own_mark(message.mark);
        let message = StoredMessage {
            reply_to: replied_to.map(|it| self.slot(it).id),
            kind: message.kind.filter(|_| is_own),
            is_question: message.is_question && is_own,
            ..*message
        };
        let sender = self.people.enrol_member(message.sender);
        let position = self.add_message(at, &message, span, NO_SESSION, sender);
        self.uncounted.insert(position);
        self.copied_in.insert(position);
        if original.is_foreign {
            self.foreign.insert(position);
        }
        for question in answered {
            if let Some(question) = self.questions.get_mut(&question) {
                question.closers.push((position, sender));
            }
        }
        self.by_original
            .insert((original.id, original.checkout), position);
        let copy = CopyEntry {
            original,
            recipients: Vec::new(),
            is_own,
        };
        self.copies.insert(position, copy);
        self.add_as_reply(position, &message, sender);
    }

    pub(super) fn deliver_copies(&mut self, reader: Identity<&str>, ids: &[u64]) {
        let (named, conversation) = self.people.enrol_member(reader);
        let person = conversation.unwrap_or(named);
        for &id in ids {
            if let Some(position) = self.position(id)
                && let Some(copy) = self.copies.get_mut(&position).filter(|it| it.is_own)
            {
                copy.recipients.push(person);
                self.people[person].received.insert(position);
            }
        }
    }

    /// The id of the copy of `original`, if there is one.
    pub fn copy_of(&self, original: &Original) -> Option<u64> {
        let position = *self.by_original.get(&(original.id, original.checkout))?;
        let known = &self.copies[&position];
        let is_same = known.is_own && known.original.timestamp == original.timestamp;
        is_same.then(|| self.slot(position).id)
    }

    /// The original of the message with this id, if that is a copy.
    pub fn original_of(&self, id: u64) -> Option<&Original> {
        Some(&self.copies.get(&self.position(id)?)?.original)
    }

    /// The message with this ref, or its copy. `own` is the journal's checkout.
    pub fn find(&self, reference: &Reference, own: CheckoutId) -> Option<Slot> {
        let fits = |checkout, at| Reference::new(reference.id, checkout, at) == *reference;
        let first = (reference.id, CheckoutId::default());
        let same_id = self.by_original.range(first..);
        let mut same_id = same_id.take_while(|((id, _), _)| *id == reference.id);
        let copy = same_id.find(|((_, checkout), position)| {
            fits(*checkout, self.copies[position].original.timestamp)
        });
        let position = copy.map(|(_, position)| *position);
        let itself = || {
            self.position(reference.id)
                .filter(|&it| fits(own, self.slot(it).at))
        };
        Some(self.slot(position.or_else(itself)?))
    }

    /// The refs of the messages that `agent` may mean by this id: the one of this store, and those of
    /// others that it has sent or got in the last day. `own` is the journal's checkout.
    pub fn refs_with_id(&self, id: u64, own: CheckoutId, agent: Identity<&str>) -> Vec<Reference> {
        let mut people = self.people.aliases_of(agent);
        people.extend(self.people.conversation_of(agent));
        let concerns = |position| {
            let mut people = people.iter().map(|&it| &self.people[it]);
            people.any(|it| it.sent.contains(position) || it.received.contains(position))
        };
        let same_id = self.by_original.range((id, CheckoutId::default())..);
        let copies = same_id.take_while(|(key, _)| key.0 == id).map(|it| *it.1);
        let copies = copies.filter(|&it| self.is_recent(it) && concerns(it));
        let itself = self.position(id).filter(|it| !self.copies.contains_key(it));
        let positions = itself.into_iter().chain(copies);
        positions.map(|it| self.reference_at(it, own)).collect()
    }

    /// The ref of the message with this id. That of a copy is its original's.
    pub fn reference(&self, id: u64, own: CheckoutId) -> Option<Reference> {
        Some(self.reference_at(self.position(id)?, own))
    }

    fn reference_at(&self, position: u32, own: CheckoutId) -> Reference {
        let slot = self.slot(position);
        match self.copies.get(&position).map(|it| &it.original) {
            Some(it) => Reference::new(it.id, it.checkout, it.timestamp),
            None => Reference::new(slot.id, own, slot.at),
        }
    }

    /// When the message at `position` was sent.
    pub(super) fn sent_at(&self, position: u32) -> Timestamp {
        let copy = self.copies.get(&position);
        copy.map_or(self.slot(position).at, |it| it.original.timestamp)
    }
}
