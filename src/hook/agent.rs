//! The agent that a hook runs for, and its messages.

use std::fmt::Display;
use std::fs::File;
use std::time::Duration;

use super::frame::{self, Parcel};
use super::log;
use super::machine::{self, WokenBy};
use crate::address::AddressBook;
use crate::agent::{Connection, Me, Quiet, Record};
use crate::error::Result;
use crate::mail::{self, Inbox, Messenger};
use crate::project::{Accept, DEFAULT_WAKE_LIMIT, Store};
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

    /// Stores the changes, if there are any. The caller holds the lock. A failure is only logged,
    /// because an agent on a full disk should still get its messages.
    pub fn store(&mut self) {
        if self.record.connection.as_ref() != Some(&self.connection) {
            self.record.connection = Some(self.connection.clone());
            if let Err(error) = self.record.store() {
                self.log(error);
            }
        }
    }

    pub fn log(&self, text: impl Display) {
        log::line(
            &self.home,
            format_args!("{}: {text}", self.record.seat.name),
        );
    }

    pub fn log_skipped(&self, reason: &str) {
        self.log(format_args!("a message was not handed over: {reason}"));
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

    /// Whether nothing has happened since it last had no message to be handed.
    pub fn is_quiet(&self) -> bool {
        let Some(Quiet { signals, accept }) = &self.connection.quiet else {
            return false;
        };
        // Only where messages were held back can a change of the settings release any.
        *signals == mail::signals(&self.me())
            && (*accept == Accept::All || *accept == self.connection.consent(&self.home).0)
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

    /// Fetches the unread messages that it accepts, and runs `look` on them, unless there are known
    /// to be none.
    fn look<T: Default>(
        &mut self,
        patience: Duration,
        look: impl FnOnce(&mut Self, &mut Inbox<'_>) -> Result<T>,
    ) -> Result<T> {
        if self.is_quiet() {
            return Ok(T::default());
        }
        let signals = mail::signals(&self.me());
        let (accept, setting) = self.connection.consent(&self.home);
        let book = AddressBook::new(&self.home.root);
        let messenger = Messenger::of(self.me(), &book, patience);
        let mut inbox = Inbox::of(&messenger).accepting(accept);
        let found = inbox.fetch().and_then(|()| look(self, &mut inbox));
        for warning in messenger.take_warnings() {
            self.log(warning);
        }
        self.connection.quiet = None;
        if found.is_ok() && inbox.stays_empty() {
            self.connection.quiet = Some(Quiet { signals, accept });
            if accept != Accept::All && Inbox::of(&messenger).count()? > 0 {
                self.log_skipped(&setting);
            }
        }
        found
    }

    pub fn has_unread(&mut self, patience: Duration) -> Result<bool> {
        self.look(patience, |_, inbox| Ok(inbox.take().is_some()))
    }

    /// As many of its unread messages as fit. They stay unread.
    pub fn unread(&mut self, patience: Duration) -> Result<Parcel> {
        self.look(patience, |_, inbox| Ok(pack(inbox)))
    }

    /// Gives `show` those, and says whether there were any. They are marked read only once that has
    /// succeeded.
    pub fn hand_over(
        &mut self,
        patience: Duration,
        show: impl FnOnce(&mut Self, Parcel) -> Result<()>,
    ) -> Result<bool> {
        self.look(patience, |agent, inbox| {
            let parcel = pack(inbox);
            if parcel.is_empty() {
                return Ok(false);
            }
            show(agent, parcel)?;
            agent.store();
            agent.acknowledge(inbox);
            Ok(true)
        })
    }

    /// Marks read what its last wake has carried, and returns that.
    pub fn confirm_wake(&mut self, patience: Duration) -> Result<Parcel> {
        let refs = std::mem::take(&mut self.connection.woken_with);
        if refs.is_empty() {
            return Ok(Parcel::default());
        }
        self.look(patience, |agent, inbox| {
            inbox.keep_only(&refs);
            let parcel = pack(inbox);
            agent.acknowledge(inbox);
            Ok(parcel)
        })
    }

    fn acknowledge(&self, inbox: &mut Inbox<'_>) {
        if let Err(error) = inbox.acknowledge() {
            self.log(error);
        }
    }
}

/// Takes as many messages from `inbox` as fit.
fn pack(inbox: &mut Inbox<'_>) -> Parcel {
    let mut parcel = Parcel::default();
    while parcel.for_model.len() < frame::ROOM
        && let Some(received) = inbox.take()
    {
        parcel = parcel.and(Parcel::of(&received.message, inbox.messenger));
    }
    parcel
}
