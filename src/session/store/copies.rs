//! Giving out the copies that are due to other stores, and taking in theirs.

use super::read::Loader;
use super::send::{NewMessage, NewVisitor};
use super::{BATCH, SessionStore};
use crate::error::{Error, Result};
use crate::os::threads::lock;
use crate::project::{CheckoutId, check_name};
use crate::session::copy::{Copied, Copies, Forward, MessageCopy};
use crate::session::index::Due;
use crate::session::record::{Change, StoredMessage};
use crate::session::{Draft, Identity, MESSAGE_LIMIT, Original, SessionId, Visitor};

/// About how many bytes of a batch each recipient takes.
const RECIPIENT_SIZE: usize = 128;

impl SessionStore {
    /// The checkouts that the message with this id is still due to.
    pub fn due_to(&self, id: u64) -> Vec<(CheckoutId, Visitor)> {
        lock(&self.view).index.due_to(id)
    }

    /// The next batch of what is due to `checkout`.
    pub fn copies_for(&self, checkout: CheckoutId) -> Result<Copies> {
        let view = self.settled_view();
        let mut copies = Copies {
            last: view.index.last_message,
            ..Copies::default()
        };
        let (mut batch, mut size) = (Vec::new(), 0);
        for due in view.index.due(checkout) {
            size += due.slot.span().length as usize + RECIPIENT_SIZE * due.recipients.len();
            if batch.len() == BATCH || (size > MESSAGE_LIMIT && !batch.is_empty()) {
                (copies.last, copies.has_more) = (due.slot.id - 1, true);
                break;
            }
            batch.push(due);
        }
        let loader = self.loader(view);
        let copy = |due| self.copy(due, checkout, &loader);
        copies.messages = batch.into_iter().map(copy).collect::<Result<_>>()?;
        Ok(copies)
    }

    fn copy(&self, due: Due, to: CheckoutId, loader: &Loader<'_>) -> Result<MessageCopy> {
        let loaded = loader.load(due.slot)?;
        let message = loaded.message;
        let translate = |agent: &Identity| agent.borrowed().translated(self.checkout, to);
        let draft = Draft {
            idempotency_key: None,
            visitor: loader.visitor(loaded.sender.visitor()),
            via: loaded.via.as_ref().map(translate),
            to_agent: loaded.to.as_ref().map(translate),
            to_visitor: loader.visitor(loaded.to.as_ref().and_then(Identity::visitor)),
            kind: Some(message.kind),
            named: loaded.named,
            ..Draft::new(translate(&loaded.sender), message.content, String::new())
        };
        let original = Original {
            checkout: self.checkout,
            id: message.id,
            session_id: message.session_id,
            session_name: message.session_name,
            timestamp: message.timestamp,
            reply_to: message.reply_to,
            answers: due.answers,
            is_awaited: due.is_awaited,
            is_foreign: due.is_foreign,
            origin: None,
        };
        Ok(MessageCopy {
            draft,
            original,
            reply_to_ref: message.reply_to_ref,
            recipients: due.recipients.iter().map(translate).collect(),
        })
    }

    pub fn note_copied(&self, &Copied { checkout, last }: &Copied) -> Result<()> {
        let mut journal = self.writer()?;
        let last = last.min(self.last_message());
        let copied = Change::Copied { checkout, last };
        self.commit(&mut journal, &[copied.record(SessionId::NONE)])
    }

    pub fn forward(&self, forward: &Forward) -> Result<()> {
        let (agent, checkout) = (forward.agent.borrowed(), forward.checkout);
        check_name("agent", agent.name)?;
        let mut journal = self.writer()?;
        let visitors = self.new_visitors([Some((checkout, &forward.visitor))])?;
        let mut records = Vec::from_iter(visitors.iter().map(NewVisitor::record));
        if lock(&self.view).index.inbox_of_agent(agent) != Some(checkout) {
            records.push(Change::Forward { agent, checkout }.record(SessionId::NONE));
        }
        self.commit(&mut journal, &records)
    }

    /// Stores those of `copies` that are new, with one sync.
    pub fn take_copies(&self, copies: &Copies) -> Result<()> {
        let mut prepared = Vec::new();
        for copy in &copies.messages {
            for recipient in &copy.recipients {
                check_name("recipient", &recipient.name)?;
            }
            if let Some(reference) = &copy.reply_to_ref {
                check_name("reply_to_ref", reference)?;
            }
            let original = serde_json::to_string(&copy.original);
            let original = original.map_err(|error| Error::usage(error.to_string()))?;
            prepared.push((copy, NewMessage::new(&copy.draft)?, original));
        }
        let mut journal = self.writer()?;
        let visitors = self.new_visitors(self.visitors_in(copies))?;
        let mut records = Vec::from_iter(visitors.iter().map(NewVisitor::record));
        let view = lock(&self.view);
        let mut last = view.index.last_message;
        for (copy, new, original) in &prepared {
            let id = view.index.copy_of(&copy.original).unwrap_or_else(|| {
                last += 1;
                let message = StoredMessage {
                    id: last,
                    mark: view.index.mark(),
                    original,
                    reply_to_ref: copy.reply_to_ref.as_deref().unwrap_or_default(),
                    ..new.stored(copy.draft.to_agent.as_ref())
                };
                records.push(Change::Message(message).record(SessionId::NONE));
                last
            });
            // A crash may have cut these off from their copy, so they are written again.
            for reader in copy.recipients.iter().map(Identity::borrowed) {
                let ids = vec![id];
                records.push(Change::Deliver { reader, ids }.record(SessionId::NONE));
            }
        }
        drop(view);
        self.commit(&mut journal, &records)?;
        self.arrived.notify_all();
        Ok(())
    }

    /// The checkouts that `copies` describe. Of a third one, this store may know better.
    fn visitors_in<'a>(&self, copies: &'a Copies) -> Vec<Option<(CheckoutId, &'a Visitor)>> {
        let known = &lock(&self.view).index.visitors;
        let mut visitors = Vec::new();
        for MessageCopy {
            draft, original, ..
        } in &copies.messages
        {
            let to = draft.to_agent.as_ref().and_then(Identity::visitor);
            for (id, visitor) in [
                (draft.sender().visitor(), &draft.visitor),
                (to, &draft.to_visitor),
            ] {
                visitors.push(
                    id.filter(|id| !known.contains_key(id))
                        .zip(visitor.as_ref()),
                );
            }
            visitors.push(Some(original.checkout).zip(copies.origin.as_ref()));
        }
        visitors
    }
}
