//! The agent that a hook runs for, and its messages.

use std::fs::File;
use std::time::Duration;

use super::frame;
use super::machine::{self, WokenBy};
use crate::address::AddressBook;
use crate::agent::{Connection, Me, Record};
use crate::error::Result;
use crate::mail::{self, Inbox, Messenger};
use crate::project::{DEFAULT_WAKE_LIMIT, Store};
use crate::text;
use crate::time::Timestamp;

pub struct Agent {
    /// The store of its seat.
    pub home: Store,
    /// As it was last read or stored.
    pub record: Record,
    /// That of the record, with the changes that [`Agent::store`] is to keep.
    pub connection: Connection,
}

impl Agent {
    /// The agent of `record`, which was found from the store `near`.
    pub fn new(near: &Store, record: Record) -> Option<Self> {
        Some(Self {
            home: near.sibling(&record.seat.store)?,
            connection: record.connection.clone()?,
            record,
        })
    }

    /// Takes the agent's lock, and reads its record as it is now.
    pub fn lock(&mut self) -> Result<File> {
        let lock = self.record.lock()?;
        if let Some(agent) = Self::new(&self.home, self.record.clone()) {
            *self = agent;
        }
        Ok(lock)
    }

    /// Stores the changes, if there are any. The caller holds the lock.
    pub fn store(&mut self) -> Result<()> {
        if self.record.connection.as_ref() == Some(&self.connection) {
            return Ok(());
        }
        self.record.connection = Some(self.connection.clone());
        self.record.store()
    }

    pub fn me(&self) -> Me {
        Me::recorded(self.home.clone(), self.record.clone())
    }

    /// Counts a turn that its user did not ask for.
    pub fn count_wake(&mut self, by: WokenBy) {
        let limit = self
            .home
            .project
            .as_ref()
            .and_then(|it| it.wake_limit().ok());
        let limit = limit.unwrap_or(DEFAULT_WAKE_LIMIT);
        self.connection.turn = machine::woken(self.connection.turn, by, limit, Timestamp::now());
    }

    /// Whether nothing has happened since it last had no message.
    pub fn is_quiet(&self) -> bool {
        let quiet = self.connection.quiet.as_ref();
        quiet.is_some_and(|quiet| *quiet == mail::signals(&self.me()))
    }

    pub fn introduction(&self) -> String {
        let name = self.record.seat.name.as_str();
        let book = AddressBook::new(&self.home.root);
        let address = self
            .home
            .project
            .as_ref()
            .map(|it| book.address(it, Some(name)));
        let mut choices = address.into_iter().chain([format!("{name}@.")]);
        let shown = choices.find(|address| text::is_plain(address));
        frame::introduction(shown.as_deref().unwrap_or("an agent of this checkout"))
    }

    /// Runs `look` on its inbox, unless that is known to be empty.
    fn look<T: Default>(
        &mut self,
        patience: Duration,
        look: impl FnOnce(&mut Self, &mut Inbox<'_>) -> Result<T>,
    ) -> Result<T> {
        let me = self.me();
        let signals = mail::signals(&me);
        if self.connection.quiet.as_ref() == Some(&signals) {
            return Ok(T::default());
        }
        let book = AddressBook::new(&self.home.root);
        let messenger = Messenger::of(me, &book, patience);
        let mut inbox = Inbox::of(&messenger);
        let found = look(self, &mut inbox)?;
        self.connection.quiet = inbox.stays_empty().then_some(signals);
        Ok(found)
    }

    /// It starts no daemon.
    pub fn has_unread(&mut self) -> Result<bool> {
        self.look(Duration::ZERO, |_, inbox| Ok(inbox.count()? > 0))
    }

    /// Gives `show` as many of its unread messages as fit, and says whether there were any. They
    /// are marked read only once that has succeeded, and if marking fails, they come again.
    pub fn hand_over(
        &mut self,
        patience: Duration,
        show: impl FnOnce(&mut Self, &str) -> Result<()>,
    ) -> Result<bool> {
        self.look(patience, |agent, inbox| {
            inbox.fetch()?;
            let mut text = String::new();
            while text.len() < frame::ROOM
                && let Some(received) = inbox.take()
            {
                text += &frame::message(&received.message, inbox.messenger);
            }
            if text.is_empty() {
                return Ok(false);
            }
            show(agent, &text)?;
            agent.store()?;
            let _ = inbox.acknowledge();
            Ok(true)
        })
    }
}
