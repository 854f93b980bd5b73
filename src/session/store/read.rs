//! Reading messages: from the index to their place, and from the journal to their text.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, MutexGuard};
use std::time::Instant;

use super::{BATCH, SessionStore, View, no_message};
use crate::error::{AtPath, Code, Error, Result};
use crate::os::threads::{lock, wait_until};
use crate::project::{StateFile, check_name};
use crate::session::index::Slot;
use crate::session::lines::{self, Span};
use crate::session::record::{Change, JournalRecord};
use crate::session::{
    Checkout, Identity, MESSAGE_LIMIT, Message, Page, Party, Reference, SessionId, UnreadQuery,
};

/// How many queries are remembered for the summary.
const MOST_ASKED: usize = 500;

/// Turns slots into messages.
pub struct Loader<'a> {
    sessions: &'a SessionStore,
    /// The file that the slots point into.
    file: Arc<File>,
    /// The project's name, as a part of addresses.
    place: String,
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
        let place = self
            .store
            .project_name()
            .unwrap_or_else(|_| self.store.root.display().to_string());
        Loader {
            sessions: self,
            file,
            place,
        }
    }

    pub(super) fn load(&self, id: u64) -> Result<Loaded> {
        let view = lock(&self.view);
        let (slot, _) = view.index.message(id).ok_or_else(|| no_message(id))?;
        self.loader(view).load(slot)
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

    /// How many messages `query` has, counting one whose write is in progress.
    pub fn unread_count(&self, query: &UnreadQuery) -> usize {
        let _journal = lock(&self.journal);
        let mut view = lock(&self.view);
        view.asked.retain(|asked| asked != query);
        view.asked.truncate(MOST_ASKED);
        view.asked.insert(0, query.clone());
        view.index.unread_count(query)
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
        let stored = lock(&self.view).index.message(question);
        let last_id = lock(&self.view).index.last_message();
        let is_replaced =
            |asked_at| stored.map_or(last_id < question, |(slot, _)| slot.at != asked_at);
        if query.asked_at.is_some_and(is_replaced) {
            let why = format!(
                "message {question}: deleted with the project's journal, so no reply can come"
            );
            return Err(Error::new(Code::Conflict, why));
        }
        loop {
            let mut candidates = Vec::new();
            let view = wait_until(&self.view, &self.arrived, deadline, |view| {
                candidates = view.index.possible_answers(&query, question, BATCH);
                let looked_at = candidates
                    .last()
                    .map_or(view.index.last_message(), |(slot, _)| slot.id);
                query.since = query.since.max(looked_at);
                !candidates.is_empty() || view.stopped
            });
            if candidates.is_empty() {
                return Ok(Vec::new());
            }
            let loader = self.loader(view);
            for (slot, is_from_the_asked) in candidates {
                let message = loader.load(slot)?.message;
                if message
                    .reply_to
                    .map_or(is_from_the_asked, |id| id == question)
                {
                    return Ok(vec![message]);
                }
            }
        }
    }
}

impl Loader<'_> {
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
            (Some(Checkout::Here), _) => &self.place,
            (_, Some(visitor)) => &visitor.place,
            _ => return (agent.name.into(), None),
        };
        let address = if agent.unnamed {
            place.clone()
        } else {
            format!("{}@{place}", agent.name)
        };
        let party = Party {
            identity: agent.owned(),
            path: visitor.map(|visitor| visitor.path),
        };
        (address, Some(party))
    }
}
