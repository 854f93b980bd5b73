//! Storing a message.

use std::collections::BTreeMap;

use super::SessionStore;
use super::read::Loaded;
use crate::agent::Record;
use crate::error::{Code, Error, Result};
use crate::os::threads::lock;
use crate::project::{CheckoutId, check_name};
use crate::session::kind::Refusal;
use crate::session::record::{Change, JournalRecord, NAME_SEPARATOR, StoredMessage};
use crate::session::{Draft, Identity, Kind, Message, SessionId, Status, Visitor, check_content};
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
            kind: Some(draft.wanted_kind()),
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
        let kind = draft.wanted_kind();
        if kind.is_reply() && draft.reply_to.is_none() && !draft.is_on_host() {
            return Err(Error::usage(format!("kind: `{kind}` needs a reply_to")));
        }
        let mut journal = self.writer()?;
        let session = self.session(session_id)?;
        let replied_to = draft.reply_to.map(|id| self.load(id)).transpose()?;
        let usual = match &replied_to {
            Some(replied_to) => self.recipient_of_reply(replied_to, session_id, draft)?,
            None => draft
                .to
                .as_deref()
                .map(|it| self.recipient(it, draft))
                .transpose()?,
        };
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
        let mut message = StoredMessage {
            id: view.index.last_message + 1,
            mark: view.index.mark(),
            ..new.stored(to.as_ref())
        };
        if let Some(Loaded { message: other, .. }) = &replied_to {
            message.reply_to_ref = &other.reference;
            if !draft.is_on_host() {
                let kind = view.index.kind_of_reply(other.id, kind, (&message).into());
                message.kind = Some(kind.map_err(|refusal| refused(refusal, other))?);
            }
        }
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

    /// The agent of this checkout that has `name`. A question is for the conversation that has that
    /// now, and passes to no successor.
    fn recipient(&self, name: &str, draft: &Draft) -> Result<Identity> {
        let mut recipient = Identity::of(&self.store, Some(name))?;
        if draft.wanted_kind() == Kind::Question {
            let mut records = Record::around(&self.store).into_iter();
            let has_name = |it: &Record| {
                it.names_in(&self.store).any(|own| own == name) && it.live_connection().is_some()
            };
            recipient.conversation = records.find(has_name).and_then(|it| it.conversation());
        }
        Ok(recipient)
    }

    /// The one agent that a reply is for, or `None` for everyone.
    fn recipient_of_reply(
        &self,
        replied_to: &Loaded,
        session: SessionId,
        draft: &Draft,
    ) -> Result<Option<Identity>> {
        let Message {
            reference,
            from,
            session_name,
            ..
        } = &replied_to.message;
        let conflict = |why| {
            Err(Error::new(
                Code::Conflict,
                format!("message {reference}: {why}"),
            ))
        };
        if replied_to.message.original.is_some() {
            return conflict(
                "only a copy is here, so its reply goes to the project that holds it".into(),
            );
        }
        if replied_to.message.session_id != session {
            return conflict(format!(
                "in the session {session_name}, so its reply goes there"
            ));
        }
        // A reply to one's own message adds to it, and goes to the same recipient.
        let to = match draft.sender().matches(replied_to.sender.borrowed()) {
            true => replied_to.to.clone().map(|to| Identity {
                conversation: to
                    .conversation
                    .or_else(|| lock(&self.view).index.holder(replied_to.message.id)),
                ..to
            }),
            false => Some(replied_to.sender.clone()),
        };
        let local = to.as_ref().filter(|to| to.visitor().is_none());
        if let Some(name) = &draft.to
            && local.is_none_or(|to| to.name != *name)
        {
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
            // Another conversation may have the name by now.
            let name = |to: Option<&Identity>| to.map(|it| (it.name.clone(), it.checkout));
            if earlier.key != *key || name(earlier.to.as_ref()) != name(to) {
                continue;
            }
            let (message, wanted) = (earlier.message, draft.wanted_kind());
            let is_plain = |kind| matches!(kind, Kind::Message | Kind::Answer);
            let difference =
                if message.content != draft.content || message.reply_to != draft.reply_to {
                    "has other text".into()
                } else if message.kind == wanted || (is_plain(message.kind) && is_plain(wanted)) {
                    return Ok(Some(message));
                } else {
                    format!("is no {wanted}")
                };
            let reference = message.reference;
            let why = format!(
                "key {key}: already used for message {reference}, which {difference}; use a new key"
            );
            return Err(Error::new(Code::Conflict, why));
        }
        Ok(None)
    }
}

fn refused(refusal: Refusal, question: &Message) -> Error {
    let why = match refusal {
        Refusal::NoQuestion => "no question, so it cannot fail or be cancelled".into(),
        Refusal::NotAsked => format!(
            "a question for {}, and nobody else can fail it",
            question.asked()
        ),
        Refusal::NotAsker => format!(
            "a question from {}, and nobody else can cancel it, except its user with --as in its checkout",
            question.from
        ),
        Refusal::Closed(kind) => format!(
            "already {}; a plain reply still arrives",
            Status::closed_by(kind)
        ),
    };
    Error::new(
        Code::Conflict,
        format!("message {}: {why}", question.reference),
    )
}

fn check(draft: &Draft) -> Result<()> {
    check_name("sender", &draft.sender)?;
    let kind = draft.wanted_kind();
    if draft.question && kind != Kind::Question {
        return Err(Error::usage(format!("kind: `{kind}` is no question")));
    }
    if kind != Kind::Cancel || !draft.content.is_empty() {
        check_content(draft.content.as_bytes())?;
    }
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

pub(super) fn to_json(value: &impl serde::Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(value).map_err(|error| Error::usage(format!("message: {error}")))
}
