//! The agent that a hook runs for, and its messages.

use std::fmt::Display;
use std::fs::File;
use std::time::Duration;

use super::frame::{self, Parcel};
use super::log::HookLog;
use super::machine::{self, WokenBy};
use super::news::News;
use crate::address::AddressBook;
use crate::agent::{Connection, Lifeline, Me, Quiet, Record};
use crate::error::Result;
use crate::mail::{self, Inbox, Messenger};
use crate::project::{Accept, Consent, Store};
use crate::remote::courier;
use crate::text;
use crate::time::Timestamp;

/// A record remembers so many of the latest reminders.
const MOST_REMINDERS: usize = 200;

pub struct Agent {
    /// The store of its seat.
    pub home: Store,
    /// As it was last read or stored.
    pub record: Record,
    /// That of the record, with the changes that [`Agent::store`] is to keep.
    pub connection: Connection,
    pub log: HookLog,
}

impl Agent {
    /// The agent of `record`, which was found from the store `near`.
    pub fn new(near: &Store, record: Record, log: &HookLog) -> Option<Self> {
        Some(Self {
            home: near.sibling(&record.seat.store)?,
            connection: record.connection.clone()?,
            record,
            log: log.clone(),
        })
    }

    /// Takes the agent's lock, and reads its record as it is now.
    pub fn lock(&mut self) -> Result<File> {
        let lock = self.record.lock()?;
        if let Some(agent) = Self::new(&self.home, self.record.clone(), &self.log) {
            *self = agent;
        }
        Ok(lock)
    }

    /// Stores the changes, if there are any, and says whether that went well. The caller holds the
    /// lock. A failure is only logged, because an agent on a full disk should still get its messages.
    pub fn store(&mut self) -> bool {
        if self.record.connection.as_ref() == Some(&self.connection) {
            return true;
        }
        self.record.connection = Some(self.connection.clone());
        self.record
            .store()
            .inspect_err(|error| self.log(error))
            .is_ok()
    }

    pub fn log(&self, text: impl Display) {
        self.log.line(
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

    pub fn resume_couriers(&self) {
        if let Err(error) = courier::resume(&self.me()) {
            self.log(error);
        }
    }

    /// Counts a turn that its user did not ask for.
    pub fn count_wake(&mut self, by: WokenBy) {
        let limit = Consent::of(self.home.project.as_ref()).wake_limit();
        self.connection.turn = machine::woken(self.connection.turn, by, limit, Timestamp::now());
    }

    /// Whether nothing has happened since it last had no message to be handed.
    pub fn is_quiet(&self) -> bool {
        let Some(quiet) = &self.connection.quiet else {
            return false;
        };
        // Only where messages were held back can a change of the settings release any.
        quiet.signals == mail::signals(&self.me())
            && (quiet.accept == Accept::All
                || quiet.accept == self.connection.consent(&self.home).0)
            && quiet.lifelines.iter().all(Lifeline::holds)
    }

    /// Whether it may be due a reminder.
    pub fn may_owe(&self) -> bool {
        !self.is_quiet()
            || self
                .connection
                .quiet
                .as_ref()
                .is_some_and(|quiet| quiet.owes)
    }

    /// Its address for the model, and for its user, each setting that does not count as written.
    pub fn introduction(&self) -> Parcel {
        let name = self.record.seat.name.as_str();
        let book = AddressBook::new(&self.home.root);
        let project = self.home.project.as_ref();
        let shown = project.and_then(|it| text::plain_address(&book.address(it, Some(name))));
        let address = shown.as_deref().unwrap_or("an agent of this checkout");
        let mut parcel = Parcel {
            for_model: frame::introduction(address),
            ..Parcel::default()
        };
        for warning in Consent::of(project).warnings() {
            parcel.for_user += &format!("tala: {}\n", text::escape(&warning));
            self.log(warning);
        }
        parcel
    }

    /// Fetches what there is for it, and runs `look` on that.
    fn look<T>(
        &mut self,
        patience: Duration,
        look: impl FnOnce(&mut Self, &mut News<'_>) -> Result<T>,
    ) -> Result<T> {
        let signals = mail::signals(&self.me());
        let (accept, setting) = self.connection.consent(&self.home);
        let book = AddressBook::new(&self.home.root);
        let messenger = Messenger::of(self.me(), &book, patience).for_hook();
        self.connection.quiet = None;
        self.resume_couriers();
        let found = News::fetch(Inbox::of(&messenger).accepting(accept)).and_then(|mut news| {
            let found = look(self, &mut news)?;
            if news.is_quiet {
                self.connection.quiet = Some(Quiet {
                    signals,
                    accept,
                    lifelines: news.lifelines(),
                    owes: !news.reminders(&self.connection.reminded_of).is_empty(),
                });
                if accept != Accept::All && Inbox::of(&messenger).count()? > 0 {
                    self.log_skipped(&setting);
                }
            }
            Ok(found)
        });
        for warning in messenger.take_warnings() {
            self.log(warning);
        }
        found
    }

    /// As much of its news as fits. It stays unread.
    pub fn unread(&mut self, patience: Duration) -> Result<Parcel> {
        if self.is_quiet() {
            return Ok(Parcel::default());
        }
        self.look(patience, |_, news| Ok(news.pack()))
    }

    pub fn has_unread(&mut self, patience: Duration) -> Result<bool> {
        Ok(!self.unread(patience)?.is_empty())
    }

    /// Gives `show` that, and says whether there was any. It is marked read only once that has
    /// succeeded.
    pub fn hand_over(
        &mut self,
        patience: Duration,
        show: impl FnOnce(&mut Self, Parcel) -> Result<()>,
    ) -> Result<bool> {
        if self.is_quiet() {
            return Ok(false);
        }
        self.look(patience, |agent, news| {
            let parcel = news.pack();
            if parcel.is_empty() {
                return Ok(false);
            }
            show(agent, parcel)?;
            agent.store();
            agent.acknowledge(news);
            Ok(true)
        })
    }

    /// Marks read what its last wake has carried and `prompt` has, and returns that.
    pub fn confirm_wake(&mut self, prompt: &str, patience: Duration) -> Result<Parcel> {
        let mut refs = std::mem::take(&mut self.connection.woken_with);
        refs.retain(|reference| prompt.contains(reference));
        if refs.is_empty() {
            return Ok(Parcel::default());
        }
        self.look(patience, |agent, news| {
            news.keep_only(&refs);
            let parcel = news.pack();
            agent.acknowledge(news);
            Ok(parcel)
        })
    }

    /// The reminders that it is due. They count as given.
    pub fn take_reminders(&mut self, patience: Duration) -> Result<Parcel> {
        if !self.may_owe() {
            return Ok(Parcel::default());
        }
        self.look(patience, |agent, news| {
            let reminded_of = &mut agent.connection.reminded_of;
            let reminders = news.reminders(reminded_of);
            reminded_of.extend(reminders.refs.clone());
            reminded_of.drain(..reminded_of.len().saturating_sub(MOST_REMINDERS));
            Ok(reminders)
        })
    }

    fn acknowledge(&self, news: &mut News<'_>) {
        if let Err(error) = news.acknowledge() {
            self.log(error);
        }
    }
}
