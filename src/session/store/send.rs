//! Storing a message.

use super::SessionStore;
use crate::error::{Code, Error, Result};
use crate::os::threads::lock;
use crate::project::{CheckoutId, Project, check_name};
use crate::session::record::{Change, NAME_SEPARATOR, StoredMessage};
use crate::session::{Draft, Identity, Message, SessionId, check_content};
use crate::text;

/// The most bytes in a visitor's address or path.
const PLACE_LIMIT: usize = 16 << 10;
/// So many names of the longest kind fit in a line of the journal.
const MOST_NAMED: usize = 200;

impl SessionStore {
    /// Stores a message, or finds the one that an earlier try with its key stored. Says whether it
    /// is new.
    pub fn send(&self, session_id: SessionId, draft: &Draft) -> Result<(Message, bool)> {
        check(draft)?;
        let sender = Identity {
            name: draft.sender.as_str(),
            checkout: draft.checkout,
            unnamed: draft.unnamed && draft.checkout.is_some(),
            conversation: draft.conversation,
        };
        let json = to_json(&draft.content)?;
        let mut journal = self.writer()?;
        let session = self.session(session_id)?;
        let usual = self.recipient(session_id, sender, draft)?;
        let to = draft.to_agent.clone().or(usual);
        if let Some(earlier) = self.earlier_try(session_id, sender, to.as_ref(), draft)? {
            return Ok((earlier, false));
        }
        session.require_open()?;

        let view = lock(&self.view);
        let id = view.index.last_message + 1;
        let mark = view.index.mark();
        let mut unknown = Vec::new();
        let to_checkout = to.as_ref().and_then(Identity::visitor);
        for (id, visitor) in [
            (sender.visitor(), &draft.visitor),
            (to_checkout, &draft.to_visitor),
        ] {
            if let (Some(id), Some(visitor)) = (id, visitor)
                && view.index.visitors.get(&id) != Some(visitor)
            {
                unknown.push((id, &visitor.place, to_json(&visitor.path)?));
            }
        }
        drop(view);
        let mut records = Vec::new();
        for &(id, place, ref path) in &unknown {
            records.push(Change::Visitor { id, place, path }.record(SessionId(0)));
        }
        let to = to.as_ref().map(Identity::borrowed);
        let key = draft.idempotency_key.as_deref().unwrap_or_default();
        let named = draft.named.join(NAME_SEPARATOR);
        let message = StoredMessage {
            id,
            sender,
            key,
            via: draft.via.as_ref().map(Identity::borrowed),
            to,
            reply_to: draft.reply_to,
            is_question: draft.question,
            is_connected: draft.connected,
            named: if to.is_none() { &named } else { "" },
            mark,
            json: &json,
        };
        records.push(Change::Message(message).record(session_id));
        self.commit(&mut journal, &records)?;
        let message = self.message(id);
        drop(journal);
        self.arrived.notify_all();
        let visitors = match to {
            Some(to) => Vec::from_iter(to.visitor()),
            None => lock(&self.view).index.visitors_of(session_id).to_vec(),
        };
        self.ring_bells(&visitors);
        Ok((message?, true))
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

    /// Tells other checkouts that there is news here, so that they need not keep looking.
    pub(super) fn ring_bells(&self, checkouts: &[CheckoutId]) {
        let root_of = |id| lock(&self.view).index.visitors.get(id)?.path.local();
        for root in checkouts.iter().filter_map(root_of) {
            Project { root }.store().ring_bell();
        }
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
    for visitor in draft.visitor.iter().chain(&draft.to_visitor) {
        if visitor.place.contains(text::is_control) || to_json(visitor)?.len() > PLACE_LIMIT {
            let why = "visitor: too long, or its place is not one plain line";
            return Err(Error::usage(why));
        }
    }
    Ok(())
}

fn to_json(value: &impl serde::Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(value).map_err(|error| Error::usage(format!("message: {error}")))
}
