//! Reading messages: from the index to their place, and from the journal to their text.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, MutexGuard};
use std::time::Instant;

use super::{BATCH, SessionStore, View, no_message};
use crate::error::{AtPath, Code, Error, Result};
use crate::os::threads::{lock, wait_until};
use crate::project::{CheckoutId, StateFile, check_name, is_addressable};
use crate::session::index::{Index, Part, Slot};
use crate::session::lines::{self, Span};
use crate::session::record::{Change, JournalRecord, NAME_SEPARATOR};
use crate::session::{
    Checkout, Glance, Identity, Kind, Location, MESSAGE_LIMIT, Message, Page, Party, Question,
    Reference, SessionId, UnreadQuery, Visitor,
};
use crate::time::Timestamp;

/// How many queries are remembered for the summary.
const MOST_ASKED: usize = 500;

/// What it takes to put a message in its place among those of other stores.
pub struct Listed {
    pub id: u64,
    /// When it was sent.
    pub at: Timestamp,
    /// For a copy, the checkout and the id of its original.
    pub original: Option<(CheckoutId, u64)>,
}

/// Turns slots into messages.
pub struct Loader<'a> {
    sessions: &'a SessionStore,
    /// The file that the slots point into.
    file: Arc<File>,
    /// The project's name, as a part of addresses.
    place: OnceCell<String>,
}

/// A message, and what only the store needs of it.
pub struct Loaded {
    pub message: Message,
    pub key: String,
    pub named: Vec<String>,
    pub via: Option<Identity>,
    pub sender: Identity,
    pub to: Option<Identity>,
}

impl SessionStore {
    /// A loader for the slots that were taken from `view`, whose lock is released before any I/O.
    pub(super) fn loader(&self, view: MutexGuard<'_, View>) -> Loader<'_> {
        let file = Arc::clone(&view.file);
        drop(view);
        Loader {
            sessions: self,
            file,
            place: OnceCell::new(),
        }
    }

    pub(super) fn load(&self, id: u64) -> Result<Loaded> {
        let view = lock(&self.view);
        let (slot, _) = view.index.message(id).ok_or_else(|| no_message(id))?;
        self.loader(view).load(slot)
    }

    /// Each message after the one with the id `since`, and what loads them.
    pub fn timeline(&self, since: u64) -> (Vec<Listed>, Loader<'_>) {
        let view = lock(&self.view);
        let list = |slot: &Slot| {
            let original = view.index.original_of(slot.id);
            Listed {
                id: slot.id,
                at: original.map_or(slot.at, |it| it.timestamp),
                original: original.map(|it| (it.checkout, it.id)),
            }
        };
        let timeline = view.index.slots_after(since).iter().map(list).collect();
        (timeline, self.loader(view))
    }

    /// Whether it has the message with this id that was sent at this time, or has not read so far back.
    pub fn may_have(&self, id: u64, at: Timestamp) -> bool {
        let index = &lock(&self.view).index;
        id < index.first_read || index.message(id).is_some_and(|(slot, _)| slot.at == at)
    }

    /// The ref of the message with this id. That of a copy is its original's.
    pub fn reference(&self, id: u64) -> Option<Reference> {
        lock(&self.view).index.reference(id, self.checkout)
    }

    /// The refs of the messages that `agent` may mean by this id.
    pub fn refs_with_id(&self, id: u64, agent: &Identity) -> Vec<Reference> {
        let index = &self.settled_view().index;
        index.refs_with_id(id, self.checkout, agent.borrowed())
    }

    pub fn ids_in(&self, session: SessionId) -> Vec<u64> {
        let slots = lock(&self.view).index.page(session, &Page::default());
        slots.into_iter().map(|slot| slot.id).collect()
    }

    /// The id here of the message with this ref, or of its copy.
    pub fn find(&self, reference: &Reference) -> Option<u64> {
        Some(lock(&self.view).index.find(reference, self.checkout)?.id)
    }

    pub fn message(&self, id: u64) -> Result<Message> {
        Ok(self.load(id)?.message)
    }

    /// The ids of the messages that the coding `agent` has sent or got, in order.
    pub fn ids_concerning(&self, agent: &Identity) -> Vec<u64> {
        lock(&self.view).index.concerning(agent.borrowed())
    }

    /// Messages of a session, oldest first.
    pub fn history(&self, id: SessionId, page: &Page) -> Result<Vec<Message>> {
        self.session(id)?;
        let view = lock(&self.view);
        let slots = view.index.page(id, page);
        let loader = self.loader(view);
        let load = |slot| Ok(loader.load(slot)?.message);
        slots.into_iter().map(load).collect()
    }

    /// How many messages `query` selects.
    pub fn glance(&self, query: &UnreadQuery) -> Glance {
        let mut view = self.settled_view();
        view.asked.retain(|asked| asked != query);
        view.asked.truncate(MOST_ASKED);
        view.asked.insert(0, query.clone());
        view.index.glance(query)
    }

    /// Every part of the messages with these refs, as far as it has them or their copies.
    pub fn questions_by_ref(&self, references: &[Reference]) -> Result<Vec<Question>> {
        let view = self.settled_view();
        let slots = references
            .iter()
            .filter_map(|it| view.index.find(it, self.checkout));
        let parts = Vec::from_iter(slots.flat_map(|slot| view.index.parts_of(slot.id)));
        let loader = self.loader(view);
        parts.into_iter().map(|it| loader.question(it)).collect()
    }

    /// The questions that nothing has closed, and those whose senders are of this store and have yet
    /// to learn of that.
    pub fn unsettled_questions(&self) -> Result<Vec<Question>> {
        let view = self.settled_view();
        let parts = view.index.unsettled_parts();
        let loader = self.loader(view);
        parts.into_iter().map(|it| loader.question(it)).collect()
    }

    /// Whether the sender of the message with this id reads this store.
    pub fn is_askers_store(&self, id: u64) -> bool {
        let index = &lock(&self.view).index;
        index
            .position(id)
            .is_some_and(|it| index.is_askers_store(it))
    }

    /// Whether the `checkout` has written here, or been written to.
    pub fn has_met(&self, checkout: CheckoutId) -> bool {
        lock(&self.view).index.visitors.contains_key(&checkout)
    }

    /// The other checkouts on this machine from which a question has come.
    pub fn asking_checkouts(&self) -> BTreeMap<CheckoutId, Visitor> {
        lock(&self.view).index.asking_checkouts()
    }

    /// The questions that the reader of `query` has a stake in, or with `after`, that one.
    pub fn questions(&self, query: &UnreadQuery) -> Result<Vec<Question>> {
        let view = self.settled_view();
        let parts = match query.after {
            Some(id) => {
                require_question(&view.index, id, query)?;
                view.index.message(id).ok_or_else(|| no_message(id))?;
                let mut parts = view.index.parts_of(id);
                let is_named = parts.iter().any(|it| it.named == query.from);
                parts.retain(|it| it.named == query.from || !is_named);
                parts
            }
            None => view.index.parts_for(query),
        };
        let loader = self.loader(view);
        parts.into_iter().map(|it| loader.question(it)).collect()
    }

    /// Sleeps until `query` has messages, `deadline` comes or the store stops. Returns a batch of
    /// the oldest.
    pub fn wait(&self, mut query: UnreadQuery, deadline: Instant) -> Result<Vec<Message>> {
        check_name("reader", &query.reader.name)?;
        let mut found = Ok(Vec::new());
        let view = wait_until(&self.view, &self.arrived, deadline, |view| {
            found = awaited(&view.index, &query);
            // After each later send, only the new messages need a look.
            query.since = query.since.max(view.index.last_message);
            !found.as_ref().is_ok_and(Vec::is_empty) || view.stopped
        });
        let loader = self.loader(view);
        let mut messages = Vec::new();
        let mut size = 0;
        for slot in found? {
            if size >= MESSAGE_LIMIT {
                break;
            }
            size += slot.span().length as usize;
            messages.push(loader.load(slot)?.message);
        }
        Ok(messages)
    }
}

/// A batch of the unread messages of `query`, or the answer that it asks for.
fn awaited(index: &Index, query: &UnreadQuery) -> Result<Vec<Slot>> {
    let Some(question) = query.after else {
        return Ok(index.unread(query, BATCH));
    };
    require_question(index, question, query)?;
    Ok(Vec::from_iter(
        index.answer_to(question, query.from.as_deref()),
    ))
}

/// Fails if the message `id`, which was stored at the time that `query` gives, has been deleted.
fn require_question(index: &Index, id: u64, query: &UnreadQuery) -> Result<()> {
    let cause = match (index.message(id), query.asked_at) {
        (_, None) => return Ok(()),
        (Some((slot, _)), Some(asked_at)) if slot.at == asked_at => return Ok(()),
        (None, _) if id <= index.last_message => "deleted by `tala prune`",
        _ => "deleted with the project's journal",
    };
    let why = format!("message {id}: {cause}, so no reply can come");
    Err(Error::new(Code::Conflict, why))
}

impl Loader<'_> {
    pub fn message(&self, id: u64) -> Result<Message> {
        let found = lock(&self.sessions.view).index.message(id);
        Ok(self.load(found.ok_or_else(|| no_message(id))?.0)?.message)
    }

    /// The parts of the question with this id.
    pub fn questions(&self, id: u64) -> Result<Vec<Question>> {
        let parts = lock(&self.sessions.view).index.parts_of(id);
        parts.into_iter().map(|part| self.question(part)).collect()
    }

    fn question(&self, part: Part) -> Result<Question> {
        let party = |identity: Identity| Party {
            path: self.visitor(identity.visitor()).map(|it| it.path),
            identity,
        };
        let message = |slot| self.load(slot).map(|it| it.message);
        Ok(Question {
            message: message(part.question)?,
            named: part.named,
            readers: part.readers.into_iter().map(party).collect(),
            copied_to: part.copied_to,
            reply: part.reply.map(message).transpose()?,
            notes: part.notes.into_iter().map(message).collect::<Result<_>>()?,
            awaited: part.awaited,
            told: part.told,
            report: part.report,
            is_settled: part.is_settled,
            is_own: part.is_own,
        })
    }

    /// The message at `slot`, checked against its checksum again.
    pub fn load(&self, slot: Slot) -> Result<Loaded> {
        let Span { offset, length } = slot.span();
        let path = || self.sessions.store.file(StateFile::Journal);
        let damaged = || lines::damaged(&path(), format!("message {} (byte {offset})", slot.id));
        let mut line = vec![0; length as usize];
        if let Err(error) = self.file.read_exact_at(&mut line, offset) {
            return Err(error).at(&path());
        }
        let Some(JournalRecord {
            at,
            session,
            change: Change::Message(stored),
        }) = JournalRecord::decode(&line)
        else {
            return Err(damaged());
        };
        let (from, from_agent) = self.address(stored.sender);
        let (via, via_agent) = stored.via.map(|via| self.address(via)).unzip();
        let (to, to_agent) = stored.to.map(|to| self.address(to)).unzip();
        // The session may have been pruned since the slot was taken.
        let name = self.sessions.session(session).map(|it| it.name);
        let mut original = stored.original();
        let (reference, session_name) = match &mut original {
            Some(it) => {
                it.origin = self.visitor(Some(it.checkout));
                (
                    Reference::new(it.id, it.checkout, it.timestamp),
                    it.session_name.clone(),
                )
            }
            None => (
                Reference::new(stored.id, self.sessions.checkout, at),
                name.unwrap_or_else(|_| session.to_string()),
            ),
        };
        let kind = stored
            .kind
            .unwrap_or_else(|| lock(&self.sessions.view).index.kind_of(stored.id));
        let reply_to_ref = match (stored.reply_to_ref, stored.reply_to) {
            ("", Some(id)) => self.sessions.reference(id).map(|it| it.to_string()),
            (reference, _) => (!reference.is_empty()).then(|| reference.into()),
        };
        let message = Message {
            id: stored.id,
            reference: reference.to_string(),
            session_id: session,
            session_name,
            sender: stored.sender.name.into(),
            content: serde_json::from_slice(stored.json).map_err(|_| damaged())?,
            timestamp: at,
            from,
            via,
            to,
            kind,
            reply_to: stored.reply_to,
            reply_to_ref,
            question: kind == Kind::Question,
            from_agent,
            via_agent: via_agent.flatten(),
            to_agent: to_agent.flatten(),
            original,
            repeat: false,
        };
        Ok(Loaded {
            message,
            key: stored.key.into(),
            named: stored
                .named
                .split_terminator(NAME_SEPARATOR)
                .map(Into::into)
                .collect(),
            via: stored.via.map(|via| via.owned()),
            sender: stored.sender.owned(),
            to: stored.to.map(|to| to.owned()),
        })
    }

    pub(super) fn visitor(&self, id: Option<CheckoutId>) -> Option<Visitor> {
        let id = id?;
        lock(&self.sessions.view).index.visitors.get(&id).cloned()
    }

    /// The address of `agent`, and unless it is a bare name, who it is.
    fn address(&self, agent: Identity<&str>) -> (String, Option<Party>) {
        let visitor = self.visitor(agent.visitor());
        let place = match (agent.checkout, &visitor) {
            (Some(Checkout::Here), _) => self.place.get_or_init(|| {
                let store = &self.sessions.store;
                match store.project_name() {
                    Ok(name) if store.project.is_none() || is_addressable(&name) => name,
                    _ => store.root.display().to_string(),
                }
            }),
            (_, Some(visitor)) => &visitor.place,
            _ => return (agent.name.into(), None),
        };
        let mut address = if agent.unnamed {
            place.clone()
        } else {
            format!("{}@{place}", agent.name)
        };
        if let Some(Location::Remote { host, .. }) = visitor.as_ref().map(|it| &it.path) {
            address = format!("{host}::{address}");
        }
        let party = Party {
            identity: agent.owned(),
            path: visitor.map(|visitor| visitor.path),
        };
        (address, Some(party))
    }
}
