//! The store: every operation on sessions, safe to call from many threads.

use std::collections::HashMap;
use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex};
use std::time::Instant;

use super::index::{Index, Slot};
use super::journal::{self, Journal};
use super::record::{Change, JournalRecord};
use super::{Agent, Draft, MESSAGE_LIMIT, Message, Page, Session, SessionId, check_content};
use crate::error::{AtPath, Code, Error, Result};
use crate::os::files::{self, Regular};
use crate::os::threads::{lock, wait_until};
use crate::project::{Project, StateFile, check_name};
use crate::time::Timestamp;

/// The most messages in one answer to a waiter, and in one request to mark them read.
pub const BATCH: usize = 1000;

/// Which messages a reader is waiting for. Its own are never among them.
#[derive(Clone, Debug, Default)]
pub struct Inbox {
    /// Whose unread messages.
    pub reader: String,
    /// Only those in the session of this name.
    pub session: Option<String>,
    /// Only those in sessions that the reader wrote in.
    pub joined: bool,
    /// Only those with a greater id.
    pub since: u64,
    /// In place of the unread ones, the first after this id, read or not: the reply to it.
    pub after: Option<u64>,
}

/// One project's sessions.
pub struct Store {
    /// Held from checking a change until it is applied, and taken before `index`. `None` once stopped.
    journal: Mutex<Option<Journal>>,
    index: Mutex<Index>,
    arrived: Condvar,
    stopped: AtomicBool,
    reader: File,
    path: PathBuf,
}

impl Store {
    /// Replays `project`'s journal; the caller holds the project's lock. Also says what it had to mend.
    pub fn open(project: &Project) -> Result<(Self, Option<String>)> {
        let (path, mut index) = (project.state(StateFile::Journal), Index::default());
        let (journal, mended) = Journal::open(&path, |record, span| index.apply(record, span))?;
        index.start_counting();
        let store = Self {
            reader: journal.reader()?,
            journal: Mutex::new(Some(journal)),
            index: Mutex::new(index),
            arrived: Condvar::new(),
            stopped: AtomicBool::new(false),
            path,
        };
        Ok((store, mended))
    }

    /// Whether the journal is still where the next daemon would look for it.
    pub fn is_in_place(&self) -> bool {
        files::names(&self.path, &self.reader)
    }

    /// Lets a write in progress finish, refuses later ones, and releases every waiter.
    pub fn stop(&self) {
        *lock(&self.journal) = None;
        let _index = lock(&self.index);
        self.stopped.store(true, Ordering::Relaxed);
        self.arrived.notify_all();
    }

    /// Each sender's totals over the open sessions.
    pub fn agents(&self) -> Vec<Agent> {
        lock(&self.index).agents()
    }

    /// When each sender last wrote, in any session.
    pub fn last_sent(&self) -> HashMap<String, Timestamp> {
        lock(&self.index).last_sent()
    }

    /// How many sessions are open.
    pub fn open_sessions(&self) -> usize {
        lock(&self.index).open_sessions()
    }

    /// Every session, oldest first, with `reader`'s unread counts.
    pub fn sessions(&self, reader: Option<&str>) -> Vec<Session> {
        lock(&self.index).sessions(reader)
    }

    /// The session with this id.
    pub fn session(&self, id: SessionId) -> Result<Session> {
        lock(&self.index)
            .session(id, None)
            .ok_or_else(|| Error::new(Code::NotFound, format!("{id}: no such session")))
    }

    /// The session of this name or id, and whether it had to be made.
    pub fn create(&self, name: &str) -> Result<(Session, bool)> {
        check_name("session name", name)?;
        let mut journal = lock(&self.journal);
        let (known, next) = {
            let index = lock(&self.index);
            (index.named(name), index.next_session())
        };
        if known.is_none() && SessionId::parse(name).is_some() {
            return Err(Error::new(
                Code::NotFound,
                format!("{name}: no such session, and a name must not look like an id"),
            ));
        } else if known.is_none() {
            self.commit(&mut journal, next, Change::Create { name })?;
        }
        Ok((self.session(known.unwrap_or(next))?, known.is_none()))
    }

    /// Closes or reopens a session, and says whether that changed it.
    pub fn set_closed(&self, id: SessionId, closed: bool) -> Result<(Session, bool)> {
        let mut journal = lock(&self.journal);
        let changes = self.session(id)?.closed != closed;
        if changes {
            self.commit(
                &mut journal,
                id,
                if closed {
                    Change::Close
                } else {
                    Change::Reopen
                },
            )?;
        }
        Ok((self.session(id)?, changes))
    }

    /// Stores a message, or finds the one that an earlier try with its key stored. Says whether it is new.
    pub fn send(&self, session_id: SessionId, draft: Draft) -> Result<(Message, bool)> {
        let Draft {
            sender,
            content,
            idempotency_key,
        } = draft;
        check_name("sender", &sender)?;
        check_content(content.as_bytes())?;
        idempotency_key
            .as_deref()
            .map_or(Ok(()), |key| check_name("idempotency key", key))?;
        let key = idempotency_key.as_deref().unwrap_or_default();
        let json = serde_json::to_vec(&content)
            .map_err(|error| Error::usage(format!("message: {error}")))?;

        let mut journal = lock(&self.journal);
        let Session {
            name: session_name,
            closed,
            ..
        } = self.session(session_id)?;
        let earlier = lock(&self.index).keyed(session_id, &sender, key);
        if let Some((first, first_key)) = earlier.map(|slot| self.load(slot)).transpose()?
            && (first_key.as_str(), &first.sender) == (key, &sender)
        {
            if first.content == content {
                return Ok((first, false));
            }
            let why = format!(
                "key {key}: already used for message {}, which has other text; use a new key",
                first.id
            );
            return Err(Error::new(Code::Conflict, why));
        }
        if closed {
            return Err(Error::new(
                Code::Closed,
                format!("session {session_name}: closed; reopen it first"),
            ));
        }
        let id = lock(&self.index).next_message();
        let timestamp = self.commit(
            &mut journal,
            session_id,
            Change::Message {
                id,
                sender: &sender,
                key,
                json: &json,
            },
        )?;
        self.arrived.notify_all();
        Ok((
            Message {
                id,
                session_id,
                session_name,
                sender,
                content,
                timestamp,
            },
            true,
        ))
    }

    /// Notes that `reader` has seen exactly these messages of a session.
    pub fn mark_read(&self, id: SessionId, reader: &str, ids: &[u64]) -> Result<()> {
        check_name("reader", reader)?;
        if ids.len() > BATCH {
            return Err(Error::new(
                Code::TooLarge,
                format!("ids: more than the limit of {BATCH}"),
            ));
        }
        let mut journal = lock(&self.journal);
        self.session(id)?;
        if !ids.is_empty() {
            self.commit(
                &mut journal,
                id,
                Change::Read {
                    reader,
                    ids: ids.into(),
                },
            )?;
        }
        Ok(())
    }

    /// Messages of a session, oldest first, each read from the disk as it is asked for.
    pub fn history(
        &self,
        id: SessionId,
        page: &Page,
    ) -> Result<impl Iterator<Item = Result<Message>> + use<'_>> {
        self.session(id)?;
        let slots = lock(&self.index).page(id, page);
        Ok(slots.into_iter().map(|slot| Ok(self.load(slot)?.0)))
    }

    /// Sleeps until `inbox` has messages, `deadline` comes or the store stops. Returns a batch of the oldest.
    pub fn wait(&self, inbox: &Inbox, deadline: Instant) -> Result<Vec<Message>> {
        check_name("reader", &inbox.reader)?;
        let mut slots = Vec::new();
        drop(wait_until(&self.index, &self.arrived, deadline, |index| {
            slots = index.unread(inbox, BATCH);
            !slots.is_empty() || self.stopped.load(Ordering::Relaxed)
        }));
        let mut taken = 0;
        let fits = |slot: &Slot| {
            let room = taken < MESSAGE_LIMIT;
            taken += slot.span.length as usize;
            room
        };
        slots
            .into_iter()
            .take_while(fits)
            .map(|slot| Ok(self.load(slot)?.0))
            .collect()
    }

    fn commit(
        &self,
        journal: &mut Option<Journal>,
        session: SessionId,
        change: Change<'_>,
    ) -> Result<Timestamp> {
        let journal = journal
            .as_mut()
            .ok_or_else(|| Error::new(Code::Unavailable, "daemon: stopping"))?;
        let record = JournalRecord {
            at: Timestamp::now(),
            session,
            change,
        };
        let span = journal.append(&record)?;
        lock(&self.index).apply(&record, span);
        Ok(record.at)
    }

    /// A message and its key, checked against its checksum again.
    fn load(&self, slot: Slot) -> Result<(Message, String)> {
        let damaged = || {
            Error::at(
                Code::Corrupt,
                &self.path,
                format!("damaged at byte {}", slot.span.offset),
            )
        };
        let mut line = vec![0; slot.span.length as usize];
        self.reader
            .read_exact_at(&mut line, slot.span.offset)
            .at(&self.path)?;
        let Some(JournalRecord {
            at,
            session,
            change:
                Change::Message {
                    id,
                    sender,
                    key,
                    json,
                },
        }) = JournalRecord::decode(&line)
        else {
            return Err(damaged());
        };
        let content = serde_json::from_slice(json).map_err(|_| damaged())?;
        let session_name = self.session(session)?.name;
        Ok((
            Message {
                id,
                session_id: session,
                session_name,
                sender: sender.into(),
                content,
                timestamp: at,
            },
            key.into(),
        ))
    }
}

/// When each sender last wrote in `project`, from its journal alone. It writes nothing and needs no daemon.
///
/// Another user's journal is private, and counts as empty.
pub fn last_sent(project: &Project) -> Result<HashMap<String, Timestamp>> {
    let (path, mut index) = (project.state(StateFile::Journal), Index::default());
    match Regular::open(&path) {
        Err(error) if files::is_absent(&error) || error.kind() == ErrorKind::PermissionDenied => {}
        opened => drop(journal::replay(
            &opened.at(&path)?.file,
            &path,
            |record, span| index.apply(record, span),
        )?),
    }
    Ok(index.last_sent())
}
