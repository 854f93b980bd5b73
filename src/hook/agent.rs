//! The agent that a hook runs for, and its messages.

use std::fs::File;
use std::time::Duration;

use super::frame;
use crate::agent::Registration;
use crate::error::{Code, Error, Result};
use crate::hash;
use crate::mail::{self, Backlog, Messenger, Speaker};
use crate::os::files;
use crate::project::{DEFAULT_WAKE_LIMIT, Project};
use crate::session::{Identity, UnreadQuery};
use crate::time::Timestamp;
use crate::tools::state::State;

/// How long one hook waits for another.
pub const LOCK_PATIENCE: Duration = Duration::from_millis(700);

/// Other projects are looked at this often even if no bell has rung, in case a ring was lost.
const SWEEP_MILLIS: u64 = 60_000;

pub struct Agent {
    pub project: Project,
    pub record: Registration,
}

/// Messages that are ready to be shown. They stay unread until [`Delivery::acknowledge`].
pub struct Delivery {
    pub text: String,
    backlog: Backlog,
}

impl Delivery {
    /// If this fails, the messages come again.
    pub fn acknowledge(self) {
        self.backlog.acknowledge();
    }
}

impl Agent {
    /// Takes the agent's lock, and reads its record as it is now.
    pub fn lock(&mut self) -> Result<File> {
        let lock = files::lock(&self.record.lock_path(), LOCK_PATIENCE)?;
        let gone = || Error::at(Code::NotFound, &self.record.path, "the agent has ended");
        self.record = self.record.reload()?.ok_or_else(gone)?;
        Ok(lock)
    }

    pub fn set_state(&mut self, state: State) {
        if self.record.state != state {
            self.record.state = state;
            self.record.since = Timestamp::now();
        }
    }

    /// Counts a turn that its user did not ask for.
    pub fn count_wake(&mut self) {
        let limit = self.project.wake_limit().unwrap_or(DEFAULT_WAKE_LIMIT);
        self.record.wakes += 1;
        self.record.since = Timestamp::now();
        self.record.is_braked = limit > 0 && self.record.wakes >= limit;
    }

    /// What changes when it may have a new message.
    fn signals(&self) -> String {
        let sweep = Timestamp::now().millis() / SWEEP_MILLIS;
        let root = self.project.root.display();
        hash::hex(format!("{} {root} {sweep}", mail::signals(&self.project)).as_bytes())
    }

    /// Whether nothing has happened since it last had no message.
    pub fn is_quiet(&self) -> bool {
        self.record
            .quiet
            .as_ref()
            .is_some_and(|quiet| *quiet == self.signals())
    }

    fn messenger(&self, patience: Duration) -> Result<Messenger> {
        let speaker = Speaker {
            home: Some(self.project.clone()),
            identity: Identity::of(&self.project.store(), Some(&self.record.name))?,
            born: Some(self.record.born),
            only_local: true,
        };
        Ok(Messenger::of(speaker, &self.project.root, patience))
    }

    pub fn introduction(&self) -> Result<String> {
        let name = self.record.name.as_str();
        let address = self
            .messenger(Duration::ZERO)?
            .book
            .address(&self.project, Some(name));
        let choices = [address, format!("{name}@.")];
        let shown = choices.iter().find(|address| frame::is_plain(address));
        Ok(frame::introduction(
            shown.map_or("an agent of this checkout", String::as_str),
        ))
    }

    /// The projects that hold unread messages for it. It starts no daemon.
    fn holders(&mut self, messenger: &mut Messenger) -> Result<Vec<(Project, UnreadQuery)>> {
        let signals = self.signals();
        if self.record.quiet.as_ref() == Some(&signals) {
            return Ok(Vec::new());
        }
        let holders = messenger.holders_of_unread()?;
        let is_sure = holders.is_empty() && messenger.speaker()?.is_rung_by_all();
        self.record.quiet = is_sure.then_some(signals);
        Ok(holders)
    }

    pub fn has_unread(&mut self) -> Result<bool> {
        let mut messenger = self.messenger(Duration::ZERO)?;
        Ok(!self.holders(&mut messenger)?.is_empty())
    }

    /// As many of its unread messages as fit, if it has any.
    pub fn collect(&mut self, patience: Duration) -> Result<Option<Delivery>> {
        let mut messenger = self.messenger(patience)?;
        let holders = self.holders(&mut messenger)?;
        let mut backlog = messenger.fetch(holders);
        let mut text = String::new();
        while text.len() < frame::ROOM
            && let Some(received) = backlog.take(&mut messenger)
        {
            text += &frame::message(&received, &messenger);
        }
        Ok((!text.is_empty()).then_some(Delivery { text, backlog }))
    }
}
