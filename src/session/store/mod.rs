//! The store: every operation on sessions, safe to call from many threads.
//!
//! The index has its own mutex, which is never held across I/O, so a slow disk delays writers
//! alone.

mod copies;
mod prune;
mod read;
mod send;

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::ErrorKind;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};

use super::index::Index;
use super::journal::Journal;
use super::lines::{self, Span};
use super::record::{Change, JournalRecord};
use super::rewrite::{self, Edit};
use super::tail;
use super::{
    Agent, Identity, Page, Pruned, Session, SessionId, Status, StatusUpdate, Summary, UnreadQuery,
};
use crate::error::{AtPath, Code, Error, Result};
use crate::os::files::{self, Regular};
use crate::os::threads::lock;
use crate::project::{CheckoutId, StateFile, Store, check_name};
use crate::time::Timestamp;
use crate::versioned::VersionedFile;

pub use read::{Listed, Loader};

/// The most messages in one answer to a waiter, and in one request to mark them read.
pub const BATCH: usize = 1000;

/// One project's sessions.
pub struct SessionStore {
    store: Store,
    checkout: CheckoutId,
    /// Held from checking a change until it is applied, and taken before `view`.
    journal: Mutex<Journal>,
    view: Mutex<View>,
    arrived: Condvar,
}

/// What readers see.
struct View {
    index: Index,
    /// The file that the index points into. A reader may keep it through a rewrite.
    file: Arc<File>,
    /// Whether writes are refused, as they always are where the sessions are only read.
    stopped: bool,
    /// The latest queries that were counted, whose results the summary is to have.
    asked: Vec<UnreadQuery>,
}

impl SessionStore {
    /// Replays `store`'s journal, or begins one. The caller holds the project's lock. It also
    /// says what it had to mend, for the log.
    pub fn open(store: &Store) -> Result<(Self, Option<String>)> {
        let path = store.file(StateFile::Journal);
        // A rewrite that was cut short leaves its draft, with the text of messages in it.
        let _ = std::fs::remove_file(files::draft_path(&path));
        let was_empty = path.metadata().is_ok_and(|metadata| metadata.len() == 0);
        let mut journal = Journal::adopt(files::open_private(&path)?, &path)?;
        let mut index = Index::new(store);
        let ending = index.replay(&journal.file, &path)?;
        let old_version = ending.version.filter(|&version| version < lines::VERSION);
        let mended = if old_version.is_some() || journal.is_shared() {
            let edit = Edit {
                introduce: Identity::of(store, None).ok(),
                ..Edit::default()
            };
            drop(index);
            (index, _) = rewrite::rewrite(store, &mut journal, &edit)?;
            old_version.map(|version| format!("migrated from format {version}"))
        } else if was_empty {
            journal.mend_ending(&ending)?;
            Some("the file was there, and empty".into())
        } else {
            journal.mend_ending(&ending)?
        };
        Ok((Self::new(store, journal, index), mended))
    }

    /// The sessions as the journal has them now, for a look that needs no daemon and writes
    /// nothing. Another user's journal is private, and counts as none.
    pub fn read(store: &Store) -> Result<Self> {
        Self::read_end(store, &Page::default())
    }

    /// The same, but it may leave out all that comes before the messages of `page`. What it knows of
    /// those messages, and of their answers, is complete.
    pub fn read_end(store: &Store, page: &Page) -> Result<Self> {
        let path = store.file(StateFile::Journal);
        let mut index = Index::default();
        let file = match Regular::open(&path) {
            Ok(Regular { file, .. }) if store.exists() => {
                index = Index::new(store);
                if !tail::replay(&mut index, &file, page).at(&path)? {
                    index.replay(&file, &path)?;
                }
                file
            }
            Err(error)
                if !files::is_absent(&error) && error.kind() != ErrorKind::PermissionDenied =>
            {
                return Err(error).at(&path);
            }
            _ => File::open("/dev/null").at(&path)?,
        };
        let sessions = Self::new(store, Journal::adopt(file, &path)?, index);
        lock(&sessions.view).stopped = true;
        Ok(sessions)
    }

    fn new(store: &Store, journal: Journal, index: Index) -> Self {
        let view = View {
            index,
            file: Arc::clone(&journal.file),
            stopped: false,
            asked: Vec::new(),
        };
        Self {
            store: store.clone(),
            checkout: store.id().unwrap_or_default(),
            journal: Mutex::new(journal),
            view: Mutex::new(view),
            arrived: Condvar::new(),
        }
    }

    /// Whether the journal is where the next daemon would look for it, and as this one left it.
    ///
    /// It does not wait for a write in progress, which checks that itself.
    pub fn is_intact(&self) -> bool {
        let journal = self.journal.try_lock();
        journal.map_or(true, |journal| journal.is_intact())
    }

    /// Lets a write in progress finish, refuses later ones, and releases every waiter. With
    /// `summarize`, it leaves a summary for those who look while no daemon runs.
    pub fn stop(&self, summarize: bool) -> Result<()> {
        let journal = lock(&self.journal);
        let mut view = lock(&self.view);
        view.stopped = true;
        self.arrived.notify_all();
        if !summarize || !journal.is_intact() {
            return Ok(());
        }
        let glance = |query| (Summary::key(query), view.index.glance(query));
        let summary = Summary {
            journal: journal.fingerprint().into(),
            last_sent: view.index.last_sent(),
            glances: view.asked.iter().map(glance).collect(),
        };
        summary.save_unsynced(&self.store.file(StateFile::Summary))
    }

    /// Each sender's totals over the open sessions.
    pub fn agents(&self) -> Vec<Agent> {
        lock(&self.view).index.agents()
    }

    /// When each of the project's agents last wrote, in any session.
    pub fn last_sent(&self) -> HashMap<String, Timestamp> {
        lock(&self.view).index.last_sent()
    }

    pub fn checkout(&self) -> CheckoutId {
        self.checkout
    }

    pub fn last_message(&self) -> u64 {
        lock(&self.view).index.last_message
    }

    pub fn message_count(&self) -> usize {
        lock(&self.view).index.message_count()
    }

    pub fn open_sessions(&self) -> usize {
        lock(&self.view).index.open_sessions()
    }

    /// Every session, oldest first, with the unread counts of `query` if there is one.
    pub fn sessions(&self, query: Option<&UnreadQuery>) -> Vec<Session> {
        lock(&self.view).index.sessions(query)
    }

    pub fn session(&self, id: SessionId) -> Result<Session> {
        let session = lock(&self.view).index.session(id);
        session.ok_or_else(|| no_session(id))
    }

    /// The session with this name, or else this id.
    pub fn named(&self, name: &str) -> Option<Session> {
        let index = &lock(&self.view).index;
        index.session(index.named(name)?)
    }

    /// The session of this name or id, and whether it had to be made.
    pub fn create(&self, name: &str) -> Result<(Session, bool)> {
        check_name("session name", name)?;
        let mut journal = self.writer()?;
        if let Some(session) = self.named(name) {
            return Ok((session, false));
        }
        if SessionId::parse(name).is_some() {
            let why = format!("{name}: no such session, and a name must not look like an id");
            return Err(Error::new(Code::NotFound, why));
        }
        let id = lock(&self.view).index.next_session();
        self.commit(&mut journal, &[Change::Create { name }.record(id)])?;
        Ok((self.session(id)?, true))
    }

    /// Closes or reopens a session, and says whether that changed it.
    pub fn set_closed(&self, id: SessionId, closed: bool) -> Result<(Session, bool)> {
        let mut journal = self.writer()?;
        let changes = self.session(id)?.closed != closed;
        if changes {
            let change = match closed {
                true => Change::Close,
                false => Change::Reopen,
            };
            self.commit(&mut journal, &[change.record(id)])?;
        }
        Ok((self.session(id)?, changes))
    }

    /// Notes that `reader` has seen exactly these messages, with one sync.
    ///
    /// A message that is not in the session `only`, or was stored after `until`, is passed over: it
    /// has the id of one that has been deleted with its journal.
    pub fn mark_read(
        &self,
        reader: &Identity,
        ids: &[u64],
        only: Option<SessionId>,
        until: Option<Timestamp>,
    ) -> Result<()> {
        check_name("reader", &reader.name)?;
        if ids.len() > BATCH {
            let why = format!("ids: more than the limit of {BATCH}");
            return Err(Error::new(Code::TooLarge, why));
        }
        let mut journal = self.writer()?;
        if let Some(id) = only {
            self.session(id)?;
        }
        let mut marked: BTreeMap<SessionId, Vec<u64>> = BTreeMap::new();
        let view = lock(&self.view);
        for (slot, session) in ids.iter().filter_map(|&id| view.index.message(id)) {
            if only.is_none_or(|only| only == session) && until.is_none_or(|until| slot.at <= until)
            {
                marked.entry(session).or_default().push(slot.id);
            }
        }
        drop(view);
        let reader = reader.borrowed();
        let mut records = Vec::new();
        for (session, ids) in marked {
            records.push(Change::Read { reader, ids }.record(session));
        }
        self.commit_marks(&mut journal, &records)
    }

    /// Stores those of `updates` whose questions it has, with one sync.
    pub fn update_statuses(&self, updates: &[StatusUpdate]) -> Result<()> {
        let needs_reply =
            |it: &&StatusUpdate| matches!(it.progress.status, Status::Answered | Status::Failed);
        if let Some(update) = updates.iter().find(needs_reply) {
            let status = update.progress.status;
            return Err(Error::usage(format!(
                "status: only a message makes a question {status}"
            )));
        }
        let mut journal = self.writer()?;
        let mut known = Vec::new();
        for update in updates {
            let found = lock(&self.view).index.message(update.id);
            if let Some((_, session)) = found.filter(|(slot, _)| slot.at == update.timestamp) {
                known.push((session, update.id, send::to_json(update)?));
            }
        }
        let mut records = Vec::new();
        for (session, id, json) in &known {
            records.push(Change::Status { id: *id, json }.record(*session));
        }
        self.commit_marks(&mut journal, &records)
    }

    /// On a full disk, these `records` still hold until this daemon stops. Otherwise an agent would
    /// be told the same at every step.
    fn commit_marks(&self, journal: &mut Journal, records: &[JournalRecord<'_>]) -> Result<()> {
        self.commit(journal, records).inspect_err(|_| {
            let index = &mut lock(&self.view).index;
            for record in records {
                index.apply(record, Span::default());
            }
        })
    }

    /// The journal, and with its lock the right to write.
    fn writer(&self) -> Result<MutexGuard<'_, Journal>> {
        let mut journal = lock(&self.journal);
        if lock(&self.view).stopped {
            return Err(Error::new(Code::Unavailable, "daemon: stopping"));
        }
        if journal.is_shared() {
            // The copy that shares the file must not get what is written from now on.
            self.rewrite(&mut journal, &Edit::default())?;
        }
        Ok(journal)
    }

    /// The view, once a write in progress has finished. Whoever has seen the file change expects
    /// to find that there.
    fn settled_view(&self) -> MutexGuard<'_, View> {
        let _journal = lock(&self.journal);
        lock(&self.view)
    }

    fn commit(&self, journal: &mut Journal, records: &[JournalRecord<'_>]) -> Result<()> {
        if records.is_empty() {
            return Ok(());
        }
        let spans = journal.append(records)?;
        exit_on_panic(|| {
            let index = &mut lock(&self.view).index;
            for (record, span) in records.iter().zip(spans) {
                index.apply(record, span);
            }
        });
        Ok(())
    }

    fn rewrite(&self, journal: &mut Journal, edit: &Edit) -> Result<Pruned> {
        journal.require_intact()?;
        let (index, pruned) = rewrite::rewrite(&self.store, journal, edit)?;
        let mut view = lock(&self.view);
        view.index = index;
        view.file = Arc::clone(&journal.file);
        // A question that is waited on may be gone.
        self.arrived.notify_all();
        Ok(pruned)
    }
}

/// An index that lags behind its journal would give an id twice. The next daemon rebuilds it.
fn exit_on_panic(update: impl FnOnce()) {
    if panic::catch_unwind(AssertUnwindSafe(update)).is_err() {
        std::process::exit(2);
    }
}

fn no_session(name: impl std::fmt::Display) -> Error {
    Error::new(Code::NotFound, format!("{name}: no such session"))
}

fn no_message(id: u64) -> Error {
    let why = format!("message {id}: there is none with this id in the project");
    Error::new(Code::NotFound, why)
}
