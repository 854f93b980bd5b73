//! Reading messages: from the index to their place, and from the journal to their text.

use std::cell::OnceCell;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, MutexGuard};
use std::time::Instant;

use super::{BATCH, SessionStore, View, no_message};
use crate::error::{AtPath, Code, Error, Result};
use crate::os::threads::{lock, wait_until};
use crate::project::{StateFile, check_name};
use crate::session::index::{Index, Part, Slot};
use crate::session::lines::{self, Span};
use crate::session::record::{Change, JournalRecord};
use crate::session::{
    Checkout, Glance, Identity, Location, MESSAGE_LIMIT, Message, Page, Party, Question, Reference,
    SessionId, UnreadQuery,
};
use crate::time::Timestamp;

/// How many queries are remembered for the summary.
const MOST_ASKED: usize = 500;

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

    /// The time and the id of each message after the one with the id `since`, and what loads them.
    pub fn timeline(&self, since: u64) -> (Vec<(Timestamp, u64)>, Loader<'_>) {
        let view = lock(&self.view);
        let slots = view.index.slots_after(since).iter();
        (
            slots.map(|slot| (slot.at, slot.id)).collect(),
            self.loader(view),
        )
    }

    pub fn message(&self, id: u64) -> Result<Message> {
        Ok(self.load(id)?.message)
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

    /// What `query` has, counting a message whose write is in progress.
    pub fn glance(&self, query: &UnreadQuery) -> Glance {
        let _journal = lock(&self.journal);
        let mut view = lock(&self.view);
        view.asked.retain(|asked| asked != query);
        view.asked.truncate(MOST_ASKED);
        view.asked.insert(0, query.clone());
        Glance {
            count: view.index.unread_count(query),
            last_question: view.index.last_question(),
        }
    }

    /// The questions that the reader of `query` has a stake in, or with `after`, that one.
    pub fn questions(&self, query: &UnreadQuery) -> Result<Vec<Question>> {
        let view = lock(&self.view);
        let parts = match query.after {
            Some(id) => {
                require_question(&view.index, id, query)?;
                let named = query.from.as_ref().map(|it| it.name.as_str());
                vec![
                    view.index
                        .part_of(id, named)
                        .ok_or_else(|| no_message(id))?,
                ]
            }
            None => view.index.parts_for(query),
        };
        let loader = self.loader(view);
        parts
            .into_iter()
            .map(|part| loader.question(part))
            .collect()
    }

    /// Sleeps until `query` has messages, `deadline` comes or the store stops. Returns a batch of
    /// the oldest.
    pub fn wait(&self, mut query: UnreadQuery, deadline: Instant) -> Result<Vec<Message>> {
        check_name("reader", &query.reader.name)?;
        if let Some(question) = query.after {
            return self.wait_for_answer(query, question, deadline);
        }
        let mut slots = Vec::new();
        let view = wait_until(&self.view, &self.arrived, deadline, |view| {
            slots = view.index.unread(&query, BATCH);
            // After each later send, only the new messages need a look.
            query.since = query.since.max(view.index.last_message());
            !slots.is_empty() || view.stopped
        });
        let loader = self.loader(view);
        let mut messages = Vec::new();
        let mut size = 0;
        for slot in slots {
            if size >= MESSAGE_LIMIT {
                break;
            }
            size += slot.span().length as usize;
            messages.push(loader.load(slot)?.message);
        }
        Ok(messages)
    }

    fn wait_for_answer(
        &self,
        mut query: UnreadQuery,
        question: u64,
        deadline: Instant,
    ) -> Result<Vec<Message>> {
        let mut answer = Ok(None);
        let view = wait_until(&self.view, &self.arrived, deadline, |view| {
            let index = &view.index;
            answer = require_question(index, question, &query)
                .map(|()| index.answer_to(question, &query));
            query.since = query.since.max(index.last_message());
            !matches!(answer, Ok(None)) || view.stopped
        });
        let loader = self.loader(view);
        let load = |slot| Ok(loader.load(slot)?.message);
        answer?.into_iter().map(load).collect()
    }
}

/// Fails if the message `id`, which was stored at the time that `query` gives, has been deleted.
fn require_question(index: &Index, id: u64, query: &UnreadQuery) -> Result<()> {
    let cause = match (index.message(id), query.asked_at) {
        (_, None) => return Ok(()),
        (Some((slot, _)), Some(asked_at)) if slot.at == asked_at => return Ok(()),
        (None, _) if id <= index.last_message() => "deleted by `tala prune`",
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
        let party = |identity: Identity| {
            let known = self.address(identity.borrowed()).1;
            known.unwrap_or(Party {
                identity,
                path: None,
            })
        };
        Ok(Question {
            message: self.load(part.question)?.message,
            named: part.named,
            readers: part.readers.into_iter().map(party).collect(),
            reply: part
                .reply
                .map(|it| self.load(it))
                .transpose()?
                .map(|it| it.message),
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
        let (to, to_agent) = stored.to.map(|to| self.address(to)).unzip();
        let message = Message {
            id: stored.id,
            reference: Reference::new(stored.id, self.sessions.checkout, at).to_string(),
            session_id: session,
            // The session may have been pruned since the slot was taken.
            session_name: self
                .sessions
                .session(session)
                .map_or_else(|_| session.to_string(), |session| session.name),
            sender: stored.sender.name.into(),
            content: serde_json::from_slice(stored.json).map_err(|_| damaged())?,
            timestamp: at,
            from,
            to,
            reply_to: stored.reply_to,
            question: stored.is_question,
            from_agent,
            to_agent: to_agent.flatten(),
        };
        Ok(Loaded {
            message,
            key: stored.key.into(),
            sender: stored.sender.owned(),
            to: stored.to.map(|to| to.owned()),
        })
    }

    /// The address of `agent`, and unless it is a bare name, who it is.
    fn address(&self, agent: Identity<&str>) -> (String, Option<Party>) {
        let visitor = agent
            .visitor()
            .and_then(|id| lock(&self.sessions.view).index.visitor(id).cloned());
        let place = match (agent.checkout, &visitor) {
            (Some(Checkout::Here), _) => self.place.get_or_init(|| {
                let store = &self.sessions.store;
                store
                    .project_name()
                    .unwrap_or_else(|_| store.root.display().to_string())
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
