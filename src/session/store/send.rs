//! Storing a message.

use std::collections::BTreeMap;

use super::SessionStore;
use crate::error::{Code, Error, Result};
use crate::os::threads::lock;
use crate::project::{CheckoutId, check_name};
use crate::session::record::{Change, JournalRecord, NAME_SEPARATOR, StoredMessage};
use crate::session::{Draft, Identity, Message, SessionId, Visitor, check_content};
use crate::text;

/// The most bytes in a visitor's address or path.
const PLACE_LIMIT: usize = 16 << 10;
/// So many names of the longest kind fit in a line of the journal.
const MOST_NAMED: usize = 200;

/// A draft that has been checked, with the parts of its line that it does not have itself.
pub(super) struct NewMessage<'a> {
    draft: &'a Draft,
    json: Vec<u8>,
    named: String,
}

/// The same for a visitor.
pub(super) struct NewVisitor<'a> {
    id: CheckoutId,
    place: &'a str,
    path: Vec<u8>,
}

impl<'a> NewMessage<'a> {
    pub fn new(draft: &'a Draft) -> Result<Self> {
        check(draft)?;
        Ok(Self {
            draft,
            json: to_json(&draft.content)?,
            named: draft.named.join(NAME_SEPARATOR),
        })
    }

    /// Its line, but for the id and the mark.
    pub fn stored(&'a self, to: Option<&'a Identity>) -> StoredMessage<'a> {
        let draft = self.draft;
        StoredMessage {
            sender: draft.sender(),
            key: draft.idempotency_key.as_deref().unwrap_or_default(),
            via: draft.via.as_ref().map(Identity::borrowed),
            to: to.map(Identity::borrowed),
            reply_to: draft.reply_to,
            is_question: draft.question,
            is_connected: draft.connected,
            named: if to.is_none() { &self.named } else { "" },
            json: &self.json,
            ..StoredMessage::default()
        }
    }
}

impl<'a> NewVisitor<'a> {
    fn new((id, visitor): (CheckoutId, &'a Visitor)) -> Result<Self> {
        if visitor.place.contains(text::is_control) || to_json(visitor)?.len() > PLACE_LIMIT {
            let why = "visitor: too long, or its place is not one plain line";
            return Err(Error::usage(why));
        }
        let (place, path) = (visitor.place.as_str(), to_json(&visitor.path)?);
        Ok(Self { id, place, path })
    }

    pub fn record(&self) -> JournalRecord<'_> {
        let (id, place, path) = (self.id, self.place, &self.path);
        Change::Visitor { id, place, path }.record(SessionId::NONE)
    }
}

impl SessionStore {
    /// Stores a message, or finds the one that an earlier try with its key stored. Says whether it
    /// is new.
    pub fn send(&self, session_id: SessionId, draft: &Draft) -> Result<(Message, bool)> {
        let (new, sender) = (NewMessage::new(draft)?, draft.sender());
        let mut journal = self.writer()?;
        let session = self.session(session_id)?;
        let usual = self.recipient(session_id, sender, draft)?;
        let to = draft.to_agent.clone().or(usual);
        if let Some(earlier) = self.earlier_try(session_id, sender, to.as_ref(), draft)? {
            return Ok((earlier, false));
        }
        session.require_open()?;

        let to_checkout = to.as_ref().and_then(Identity::visitor);
        let visitors = self.new_visitors([
            sender.visitor().zip(draft.visitor.as_ref()),
            to_checkout.zip(draft.to_visitor.as_ref()),
        ])?;
        let view = lock(&self.view);
        let message = StoredMessage {
            id: view.index.last_message + 1,
            mark: view.index.mark(),
            ..new.stored(to.as_ref())
        };
        drop(view);
        let mut records = Vec::from_iter(visitors.iter().map(NewVisitor::record));
        records.push(Change::Message(message).record(session_id));
        self.commit(&mut journal, &records)?;
        let message = self.message(message.id);
        drop(journal);
        self.arrived.notify_all();
        Ok((message?, true))
    }

    /// Those of `visitors` that the journal does not have as they are.
    pub(super) fn new_visitors<'a>(
        &self,
        visitors: impl IntoIterator<Item = Option<(CheckoutId, &'a Visitor)>>,
    ) -> Result<Vec<NewVisitor<'a>>> {
        let view = lock(&self.view);
        let mut visitors = BTreeMap::from_iter(visitors.into_iter().flatten());
        visitors.retain(|id, visitor| view.index.visitors.get(id) != Some(visitor));
        visitors.into_iter().map(NewVisitor::new).collect()
    }

    /// The one agent that `draft` is for, or `None` for everyone.
    fn recipient(
        &self,
        session: SessionId,
        sender: Identity<&str>,
        draft: &Draft,
    ) -> Result<Option<Identity>> {
        let Some(id) = draft.reply_to else {
            let named = |name| Identity::of(&self.store, Some(name));
            return draft.to.as_deref().map(named).transpose();
        };
        let question = self.load(id)?;
        let conflict = |why| Err(Error::new(Code::Conflict, format!("message {id}: {why}")));
        if question.message.original.is_some() {
            let reference = question.message.reference;
            return conflict(format!(
                "a copy of {reference}, so its reply goes to the project that holds that"
            ));
        }
        if question.message.session_id != session {
            let name = question.message.session_name;
            return conflict(format!("in the session {name}, so its reply goes there"));
        }
        // A reply to one's own message adds to it, and goes to the same recipient.
        let to = if sender.matches(question.sender.borrowed()) {
            question.to
        } else {
            Some(question.sender)
        };
        let local = to.as_ref().filter(|to| to.visitor().is_none());
        if let Some(name) = &draft.to
            && local.is_none_or(|to| to.name != *name)
        {
            let from = question.message.from;
            return conflict(format!("from {from}, so its reply cannot go to {name}"));
        }
        Ok(to)
    }

    /// The message that `sender` has already sent to `to` under the key of `draft`.
    fn earlier_try(
        &self,
        session: SessionId,
        sender: Identity<&str>,
        to: Option<&Identity>,
        draft: &Draft,
    ) -> Result<Option<Message>> {
        let Some(key) = &draft.idempotency_key else {
            return Ok(None);
        };
        let view = lock(&self.view);
        let slots = view.index.keyed(session, sender, key);
        let loader = self.loader(view);
        for slot in slots {
            let earlier = loader.load(slot)?;
            if earlier.key != *key || earlier.to.as_ref() != to {
                continue;
            }
            if earlier.message.content == draft.content
                && earlier.message.reply_to == draft.reply_to
            {
                return Ok(Some(earlier.message));
            }
            let why = format!(
                "key {key}: already used for message {}, which has other text; use a new key",
                slot.id
            );
            return Err(Error::new(Code::Conflict, why));
        }
        Ok(None)
    }
}

fn check(draft: &Draft) -> Result<()> {
    check_name("sender", &draft.sender)?;
    check_content(draft.content.as_bytes())?;
    if let Some(key) = &draft.idempotency_key {
        check_name("idempotency key", key)?;
    }
    if let Some(via) = &draft.via {
        check_name("via", &via.name)?;
    }
    let exact = draft.to_agent.iter().map(|to| &to.name);
    for name in draft.to.iter().chain(&draft.named).chain(exact) {
        check_name("to", name)?;
    }
    if draft.named.len() > MOST_NAMED {
        let why = format!("named: more than the limit of {MOST_NAMED} agents");
        return Err(Error::new(Code::TooLarge, why));
    }
    Ok(())
}

fn to_json(value: &impl serde::Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(value).map_err(|error| Error::usage(format!("message: {error}")))
}
