//! The record of an agent, which `tala run` and the hooks write.
//!
//! A repository's `agents/` has `KEY.json` for each. Beside it are `KEY.lock`, which a hook holds
//! while it changes the record or hands over messages, and `KEY.waiter`, which the process that can
//! wake the agent holds. A connected agent's key begins with its conversation, so a hook finds it
//! without reading the others, and a new conversation is a new record.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::dependency::Dependency;
use super::last_words::LastWords;
use super::owner::Owner;
use super::turn::{Dialog, Reminder, Turn};
use crate::error::{Code, Error, Result};
use crate::hash::Id;
use crate::os::files;
use crate::project::{self, Accept, ExactPath, Repository, StateFile, Store};
use crate::time::Timestamp;
use crate::tools::Tool;
use crate::tools::ending::TurnEnd;
use crate::tools::hooks::Hooks;
use crate::tools::state::{Labels, State};
use crate::versioned::VersionedFile;

/// How long one hook waits for another.
const LOCK_PATIENCE: Duration = Duration::from_millis(700);

/// The subfolder with the records of conversations that have ended.
pub const ENDED: &str = "ended";

pub type ConversationId = Id;

/// A name in a checkout.
#[derive(Clone, Deserialize, PartialEq, Serialize)]
pub struct Seat {
    /// The name of the checkout's store.
    pub store: String,
    /// A one-shot run has none, and so this is empty.
    pub name: String,
}

#[derive(Clone, Deserialize, PartialEq, Serialize)]
pub struct Record {
    /// Where it is stored.
    #[serde(skip)]
    pub path: PathBuf,
    /// Whether it came with a copy of the repository, so that its process is not here.
    #[serde(skip)]
    pub is_copy: bool,
    /// The stamp of the repository that it was written in.
    pub stamp: Id,
    /// The process that `tala run` started, or else the tool's.
    pub owner: Owner,
    pub seat: Seat,
    /// Where it has been before, and may be owed answers.
    pub former_seats: Vec<Seat>,
    /// Those that it has had under `tala run`. Its answers there go to the name, so it keeps that.
    pub kept_seats: Vec<Seat>,
    /// The name that it was started under, which its seat's may have a number added to.
    pub spec: Option<String>,
    /// Whether `tala run` started it. Then the name is the agent, whatever the conversation.
    pub is_run: bool,
    pub connection: Option<Connection>,
}

/// What the hooks know of an agent.
#[derive(Clone, Deserialize, PartialEq, Serialize)]
pub struct Connection {
    pub tool: String,
    pub process: Owner,
    /// Whether that is a server, which may run other conversations too.
    pub is_shared: bool,
    /// The tool's id for the conversation.
    pub session: String,
    /// tala's id for it, which lasts even if a compaction changes the tool's.
    pub conversation: ConversationId,
    /// When the agent came to its checkout. What others had read by then is not for it.
    pub started_at: Timestamp,
    pub turn: Turn,
    /// The latest, until its subagent is heard from again.
    pub dialog: Option<Dialog>,
    #[serde(default)]
    pub paths: ToolPaths,
    /// The setting on its tool's command line that refuses messages.
    pub refusal_by_flag: Option<String>,
    #[serde(default)]
    pub labels: Labels,
    /// `Edits::last_overlap` when it was last told of shared files.
    #[serde(default)]
    pub last_overlap: String,
    /// The refs of the messages that a wake has carried. They are unread until that has arrived.
    #[serde(default)]
    pub woken_with: Vec<String>,
    /// What its user is then to be shown of them.
    #[serde(default)]
    pub wake_summary: String,
    /// The refs of the messages that came with a prompt, while the model has not been heard from since.
    /// A tool may take such a turn back when its user escapes it.
    #[serde(default)]
    pub unheard: Vec<String>,
    #[serde(default)]
    pub reminders: Vec<Reminder>,
    /// What has gone wrong, if its last turn has failed.
    pub error: Option<String>,
    /// `None` while its turn is its user's.
    pub last_words: Option<LastWords>,
    /// The conversations that a clear has replaced with this one, the latest last.
    #[serde(default)]
    pub earlier: Vec<ConversationId>,
    /// How things stood when it last had nothing to be handed.
    pub empty_inbox: Option<EmptyInboxCache>,
}

/// Where its tool keeps things, which only a hook can tell.
#[derive(Clone, Default, Deserialize, PartialEq, Serialize)]
pub struct ToolPaths {
    pub folder: Option<ExactPath>,
    pub started_in: Option<ExactPath>,
    pub transcript: Option<ExactPath>,
    /// The file that shows the end of a turn which no hook reports.
    pub end_file: Option<ExactPath>,
}

/// While none of this changes, an agent still has nothing to be woken for.
#[derive(Clone, Deserialize, PartialEq, Serialize)]
pub struct EmptyInboxCache {
    /// How its own journals looked.
    pub signals: String,
    pub accept: Accept,
    pub dependencies: Vec<Dependency>,
    /// Whether it is due the reminder of a question.
    pub owes: bool,
    /// Whether there are notes for its next step.
    pub has_notes: bool,
}

impl Connection {
    pub fn hooks(&self) -> Option<&'static Hooks> {
        Tool::named(&self.tool)?.hooks.as_ref()
    }

    /// Since when a subagent has been waiting for its user.
    pub fn dialog_since(&self) -> Option<Timestamp> {
        let Dialog {
            since, transcript, ..
        } = self.dialog.as_ref()?;
        let end = |path: &ExactPath| self.hooks()?.end_after(&path.to_path(), *since);
        transcript
            .as_ref()
            .and_then(end)
            .is_none()
            .then_some(*since)
    }

    /// How its last turn has ended, unless it is in one.
    pub fn turn_end(&self) -> Option<TurnEnd> {
        let Turn {
            state,
            since,
            ending,
            ..
        } = self.turn;
        if state == State::Idle {
            let (at, error) = (since, self.error.clone());
            return Some(TurnEnd { at, ending, error });
        }
        self.hooks()?
            .end_after(&self.paths.end_file.as_ref()?.to_path(), since)
    }
}

impl VersionedFile for Record {
    const VERSION: u64 = 2;
    const LIMIT: usize = 256 << 10;
}

/// The id that a conversation gets when it is first seen.
pub fn conversation_id(tool: &str, session: &str) -> ConversationId {
    Id::of(&format!("{tool} {session}"))
}

pub fn folder(repository: &Repository) -> PathBuf {
    repository.folder().join(StateFile::Agents.name())
}

/// Where a conversation's record is kept for a resume, among the records in `folder`.
pub fn ended_path(folder: &Path, tool: &str, session: &str) -> PathBuf {
    let id = conversation_id(tool, session);
    folder.join(ENDED).join(format!("{id}.json"))
}

impl Record {
    /// The records in `repository`, of agents alive or not.
    pub fn all(repository: &Repository) -> Vec<Self> {
        Self::matching(repository, "")
    }

    /// Every record that is of use from `store`: its repository's, and those left in itself.
    pub fn around(store: &Store) -> Vec<Self> {
        let mut records = Self::all(&store.repository);
        records.extend(Self::left_in(store));
        records
    }

    /// Those that were written in `store` before its project became a repository.
    pub(super) fn left_in(store: &Store) -> Vec<Self> {
        let own = store.file(StateFile::Agents);
        let mut records = Vec::new();
        if store.exists() && own != folder(&store.repository) {
            for (path, mut record) in Self::load_all(&own, "") {
                record.path = path;
                record.is_copy = !project::has_stamp(&store.root, record.stamp);
                record.seat.store = store.name().into();
                records.push(record);
            }
        }
        records
    }

    /// Those of one conversation.
    pub fn of_session(repository: &Repository, tool: &str, session: &str) -> Vec<Self> {
        Self::matching(repository, &conversation_id(tool, session).to_string())
    }

    fn matching(repository: &Repository, prefix: &str) -> Vec<Self> {
        if !repository.has_state() {
            return Vec::new();
        }
        let mut records = Vec::new();
        for (path, mut record) in Self::load_all(&folder(repository), prefix) {
            record.path = path;
            record.is_copy = !project::has_stamp(repository.path(), record.stamp);
            records.push(record);
        }
        records
    }

    /// It as it is stored now, unless it has been removed or replaced.
    pub fn reload(&self) -> Result<Option<Self>> {
        let Some(mut record) = Self::load(&self.path)? else {
            return Ok(None);
        };
        record.path.clone_from(&self.path);
        // It may have been written before its project became a repository.
        if record.seat.store.is_empty() {
            record.seat.store.clone_from(&self.seat.store);
        }
        Ok(Some(record))
    }

    /// Takes its lock, and reads it as it is now.
    pub fn lock(&mut self) -> Result<File> {
        let lock = files::lock(&self.lock_path(), LOCK_PATIENCE)?;
        let gone = || Error::at(Code::NotFound, &self.path, "the agent has ended");
        *self = self.reload()?.ok_or_else(gone)?;
        Ok(lock)
    }

    pub fn store(&self) -> Result<()> {
        self.save_unsynced(&self.path)
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    pub fn has_ended(&self) -> Result<bool> {
        Ok(self.is_copy || self.owner.has_ended(self.folder())?)
    }

    /// Its connection, unless its tool has ended. What `tala run` started may outlive that.
    pub fn live_connection(&self) -> Option<&Connection> {
        let has_ended = self.tool_process()?.has_ended(self.folder());
        let is_live = !self.is_copy && has_ended.is_ok_and(|ended| !ended);
        is_live.then_some(self.connection.as_ref()?)
    }

    /// The process of its connection. From another pid namespace, only its owner's end can be seen.
    fn tool_process(&self) -> Option<&Owner> {
        let connection = self.connection.as_ref()?;
        Some(if self.owner.is_in_this_namespace() {
            &connection.process
        } else {
            &self.owner
        })
    }

    pub fn is_shared(&self) -> bool {
        self.connection.as_ref().is_some_and(|own| own.is_shared)
    }

    pub fn is_of_session(&self, tool: &str, session: &str) -> bool {
        let connection = self.connection.as_ref();
        connection.is_some_and(|own| own.tool == tool && own.session == session)
    }

    pub fn conversation(&self) -> Option<ConversationId> {
        let connection = self.connection.as_ref()?;
        (!connection.session.is_empty()).then_some(connection.conversation)
    }

    /// The seats whose names are its own, and so no other agent's.
    pub fn held_seats(&self) -> impl Iterator<Item = &Seat> {
        let seats = self.kept_seats.iter().chain([&self.seat]);
        seats.filter(|seat| !seat.name.is_empty())
    }

    /// `None` for a one-shot run, which gets only the replies to what it has sent.
    pub fn name(&self) -> Option<&str> {
        Some(self.seat.name.as_str()).filter(|name| !name.is_empty())
    }

    /// The names under which it gets the messages of `store`'s checkout.
    pub fn names_in(&self, store: &Store) -> impl Iterator<Item = &str> {
        let here = self.held_seats().filter(|seat| seat.store == store.name());
        here.map(|seat| seat.name.as_str())
    }

    /// Adds the seats of an `earlier` record of the same agent to its former ones.
    pub(super) fn inherit_seats(&mut self, earlier: &Self) {
        for seat in earlier.former_seats.iter().chain([&earlier.seat]) {
            if *seat != self.seat && !self.former_seats.contains(seat) {
                self.former_seats.push(seat.clone());
            }
        }
    }

    /// The same where that agent is still running, so that it keeps the names which it needs.
    pub(super) fn carry_on_from(&mut self, earlier: &Self) {
        self.inherit_seats(earlier);
        self.kept_seats.clone_from(&earlier.kept_seats);
        if earlier.is_run && !self.kept_seats.contains(&earlier.seat) {
            self.kept_seats.push(earlier.seat.clone());
        }
    }

    /// Removes it, and keeps a conversation's below `folder` for a resume. What fails is tried
    /// again by whoever finds it ended.
    pub(super) fn retire(&self, folder: &Path) {
        if let Some(Connection { tool, session, .. }) = &self.connection {
            let _ = files::private_folder(&folder.join(ENDED));
            let (path, mut kept) = (ended_path(folder, tool, session), self.clone());
            // A later run may have been put away first.
            if let Ok(Some(other)) = Self::load(&path) {
                kept.inherit_seats(&other);
            }
            let _ = kept.save_unsynced(&path);
        }
        if self.has_ended().unwrap_or(false) {
            let _ = fs::remove_file(self.owner.lock_path(self.folder()));
        }
        for extension in ["lock", "waiter"] {
            let _ = fs::remove_file(self.path.with_extension(extension));
        }
        let _ = fs::remove_file(&self.path);
    }

    fn lock_path(&self) -> PathBuf {
        self.path.with_extension("lock")
    }

    pub fn waiter_path(&self) -> PathBuf {
        self.path.with_extension("waiter")
    }

    /// Lets the askers of its questions know that its turn has changed. Its own file changes for
    /// other reasons too, so they watch that of its lock.
    pub fn announce_turn(&self) -> Result<()> {
        files::touch(&self.lock_path())
    }

    /// It as it is now, and what has to change before it can stop, go on or end.
    pub fn watch(&self) -> Option<(Self, Vec<Dependency>)> {
        let lock = self.lock_path();
        let mut dependencies = vec![Dependency::file(if lock.exists() {
            &lock
        } else {
            &self.path
        })];
        let record = self.reload().ok()??;
        let (connection, process) = (record.connection.as_ref()?, record.tool_process()?.clone());
        dependencies.push(Dependency::Process(ExactPath::new(self.folder()), process));
        if let Some(path) = &connection.paths.end_file {
            let fingerprint = files::fingerprint_at(&path.to_path());
            if connection.turn_end().is_none() {
                dependencies.push(Dependency::Turn {
                    tool: connection.tool.clone(),
                    path: path.clone(),
                    fingerprint,
                    since: connection.turn.since,
                });
            } else if connection.turn.state != State::Idle {
                dependencies.push(Dependency::File(path.clone(), fingerprint));
            }
        }
        Some((record, dependencies))
    }

    /// Whether a hook of its agent is changing it, or handing over messages.
    pub fn is_in_use(&self) -> bool {
        files::is_locked(&self.lock_path())
    }

    pub fn has_waiter(&self) -> bool {
        files::is_locked(&self.waiter_path())
    }
}
