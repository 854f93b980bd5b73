//! What a message to an agent does. `ps` shows that, and `send` warns by it.

use std::time::Duration;

use super::process::Process;
use super::record::{Connection, Record};
use super::turn::Turn;
use crate::keyword::keyword_enum;
use crate::project::{Accept, Consent, Project, Repository, Store};
use crate::time::Timestamp;
use crate::tools::hooks::Wake;
use crate::tools::state::State;

/// A wake that has not arrived after so long is taken to be lost.
pub const WAKE_PATIENCE: Duration = Duration::from_secs(3);

keyword_enum! {
    /// What a message to an agent does.
    Reach {
        /// It wakes the agent.
        Now = "now",
        /// The agent gets it at its next step.
        Turn = "turn",
        /// The agent gets it only by running `tala wait`.
        Poll = "poll",
    }
}

/// What keeps a message from waking an agent.
pub enum Obstacle {
    NotConnected,
    /// With the setting that says so.
    Refused(String),
    Braked,
    Suspended,
    /// It waits for its user.
    Waiting,
    Interrupted,
    NoWaiter,
}

impl Turn {
    /// Whether the agent has been idle for so long that any wake would have arrived.
    pub fn is_wake_overdue(&self, now: Timestamp) -> bool {
        self.state == State::Idle && self.since.age(now) >= WAKE_PATIENCE
    }
}

impl Connection {
    /// What hooks may hand over to it in the checkout of `home`, and the setting that says so.
    pub fn consent(&self, home: &Store) -> (Accept, String) {
        if let Some(setting) = &self.refusal_by_flag {
            return (Accept::None, setting.clone());
        }
        if let Some(hooks) = self.hooks()
            && let Some(folder) = &self.paths.folder
        {
            let started_in = self.paths.started_in.as_ref().map(|it| it.to_path());
            let directory = started_in.as_ref().unwrap_or(&home.root);
            if let Some(setting) = hooks.settings.find_refusal(&folder.to_path(), directory) {
                return (Accept::None, setting);
            }
        }
        Consent::of(home.project.as_ref()).accept()
    }
}

impl Record {
    /// The obstacle to a message from the repository `sender`, if the agent does not accept that.
    pub fn refusal(&self, home: &Store, sender: Option<&Repository>) -> Option<Obstacle> {
        match self.connection.as_ref()?.consent(home) {
            (Accept::All, _) => None,
            (Accept::Repository, _) if sender == Some(&home.repository) => None,
            (_, setting) => Some(Obstacle::Refused(setting)),
        }
    }

    /// The obstacle to a message that the agent accepts, while it is in `state`.
    pub fn obstacle(&self, state: State) -> Option<Obstacle> {
        let Some(connection) = &self.connection else {
            return Some(Obstacle::NotConnected);
        };
        // A waiter notes its wake and only then ends, so the record is read after the lock.
        let has_waiter = self.has_waiter();
        let current = self.reload().ok().flatten().and_then(|it| it.connection);
        let turn = current.map_or(connection.turn, |it| it.turn);
        let is_waking = turn.is_notified && turn.since.age(Timestamp::now()) < WAKE_PATIENCE;
        match state {
            State::Suspended => Some(Obstacle::Suspended),
            _ if turn.is_braked => Some(Obstacle::Braked),
            State::Waiting => Some(Obstacle::Waiting),
            _ if turn.is_interrupted => Some(Obstacle::Interrupted),
            // No waiter tries again while it takes a wake to be on its way.
            _ if is_waking || (has_waiter && !turn.is_notified) => None,
            _ => Some(Obstacle::NoWaiter),
        }
    }

    /// Whether only its user can begin a turn: its tool has no wake, or this run of it has no inbox.
    pub fn is_never_woken(&self) -> bool {
        let hooks = self.connection.as_ref().and_then(Connection::hooks);
        match hooks.and_then(|it| it.wake.as_ref()) {
            Some(Wake::ByInbox { .. }) => !self.has_waiter(),
            wake => wake.is_none(),
        }
    }

    /// Whether a message would have the agent work again, now that its turn is over.
    pub fn may_be_woken(&self) -> bool {
        let Some(connection) = &self.connection else {
            return false;
        };
        let wake = connection.hooks().and_then(|hooks| hooks.wake.as_ref());
        match self.obstacle(State::Idle) {
            None => true,
            // Such a tool starts its waiter only after the turn.
            Some(Obstacle::NoWaiter) if matches!(wake, Some(Wake::WithNotice)) => {
                connection.turn.since.age(Timestamp::now()) < WAKE_PATIENCE
            }
            // The hook at the end of its turn may yet prolong that.
            Some(_) => self.is_in_use(),
        }
    }
}

impl Process {
    /// What a message from the repository `sender` does. `None` outside a project, and for a one-shot
    /// run.
    pub fn reach(&self, sender: Option<&Repository>) -> Option<Reach> {
        let home = self.project.as_ref().map(Project::store);
        let Some(record) = self.record.as_ref().filter(|it| it.connection.is_some()) else {
            return home.map(|_| Reach::Poll);
        };
        record.name()?;
        if home.is_some_and(|home| record.refusal(&home, sender).is_some()) {
            return Some(Reach::Poll);
        }
        Some(
            record
                .obstacle(self.turn_state())
                .map_or(Reach::Now, |_| Reach::Turn),
        )
    }
}
