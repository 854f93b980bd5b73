//! `state/agents/`: what the hooks of a connected tool know of each of its agents.
//!
//! An agent has `KEY.json`, `KEY.lock`, which a hook holds while it changes that file or hands over
//! messages, and `KEY.waiter`, which the process that can wake the agent holds.

use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::owner::Owner;
use crate::error::Result;
use crate::os::files::{self, Regular};
use crate::project::{self, Project, StateFile};
use crate::time::Timestamp;
use crate::tools::Tool;
use crate::tools::state::State;
use crate::versioned::VersionedFile;

#[derive(Clone, Deserialize, PartialEq, Serialize)]
pub struct Registration {
    /// Where it is stored.
    #[serde(skip)]
    pub path: PathBuf,
    /// The tool's process.
    #[serde(flatten)]
    pub owner: Owner,
    pub tool: String,
    /// The tool's id for the present conversation.
    pub session: String,
    pub name: String,
    /// The spec that it runs as, which `name` may have a number added to.
    pub spec: Option<String>,
    /// When the agent started. What others had read by then is not for it.
    pub born: Timestamp,
    /// Whether the owner is a server that may run other conversations too.
    pub is_shared: bool,
    pub state: State,
    pub since: Timestamp,
    /// Whether this conversation has been told its address.
    pub is_introduced: bool,
    /// How often it has been woken since its user's last prompt.
    pub wakes: u64,
    /// Whether that was too often, so that it is left alone.
    pub is_braked: bool,
    /// Whether a notice has been sent to wake it, and has not yet arrived.
    pub is_notified: bool,
    /// How many subagents it runs whose hooks cannot be told from its own.
    #[serde(default)]
    pub subagents: u64,
    /// How the journals looked when it last had nothing unread.
    pub quiet: Option<String>,
}

impl VersionedFile for Registration {
    const VERSION: u64 = 1;
    const LIMIT: usize = 16 << 10;
}

impl Registration {
    /// An idle agent that is not stored yet.
    pub fn new(
        project: &Project,
        owner: Owner,
        tool: &Tool,
        session: &str,
        name: String,
    ) -> Result<Self> {
        let now = Timestamp::now();
        Ok(Self {
            path: project
                .store()
                .file(StateFile::Agents)
                .join(files::random_hex()? + ".json"),
            owner,
            tool: tool.name.into(),
            session: session.into(),
            name,
            spec: None,
            born: now,
            is_shared: false,
            state: State::Idle,
            since: now,
            is_introduced: false,
            wakes: 0,
            is_braked: false,
            is_notified: false,
            subagents: 0,
            quiet: None,
        })
    }

    /// The readable registrations that were made in `project`, of agents alive or not.
    pub fn all(project: &Project) -> Vec<Self> {
        let stored = Self::load_all(&project.store().file(StateFile::Agents));
        if stored.is_empty() {
            return Vec::new();
        }
        let stamp = project::stamp(&project.root).unwrap_or_default();
        let own = stored
            .into_iter()
            .filter(|(_, agent)| agent.owner.is_of(&stamp));
        own.map(|(path, agent)| Self { path, ..agent }).collect()
    }

    /// It as it is stored now, unless it has been removed.
    pub fn reload(&self) -> Result<Option<Self>> {
        let path = self.path.clone();
        Ok(Self::load(&path)?.map(|agent| Self { path, ..agent }))
    }

    pub fn store(&self) -> Result<()> {
        self.save_unsynced(&self.path)
    }

    pub fn remove(&self) {
        for path in [&self.path, &self.lock_path(), &self.waiter_path()] {
            let _ = fs::remove_file(path);
        }
    }

    pub fn lock_path(&self) -> PathBuf {
        self.path.with_extension("lock")
    }

    pub fn waiter_path(&self) -> PathBuf {
        self.path.with_extension("waiter")
    }

    /// Whether a message would wake it now.
    pub fn can_be_woken(&self) -> bool {
        !self.is_braked && self.has_waiter()
    }

    pub fn has_waiter(&self) -> bool {
        let opened = Regular::open(&self.waiter_path());
        opened
            .and_then(|opened| files::try_lock_shared(&opened.file))
            .is_ok_and(|free| !free)
    }
}
