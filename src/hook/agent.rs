//! The agent that a hook runs for, and its messages.

use std::fmt::Display;
use std::fs::File;
use std::time::Duration;

use super::frame::{self, HookOutput};
use super::log::HookLog;
use super::machine::{self, WokenBy};
use super::news::News;
use crate::address::AddressBook;
use crate::agent::{Connection, Dependency, EmptyInboxCache, LastWords, Me, Record};
use crate::error::Result;
use crate::mail::{self, Handover, Inbox, Mark, Messenger};
use crate::project::{Accept, Consent, Store};
use crate::remote::courier;
use crate::text;
use crate::time::Timestamp;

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
        let before = self.record.connection.replace(self.connection.clone());
        let is_same_turn =
            |it: Connection| it.turn == self.connection.turn && it.error == self.connection.error;
        let mut stored = self.record.store();
        if !before.is_some_and(is_same_turn) {
            stored = stored.and_then(|()| self.record.announce_turn());
        }
        stored.inspect_err(|error| self.log(error)).is_ok()
    }

    pub fn log(&self, text: impl Display) {
        self.log.line(
            &self.home,
            format_args!("{}: {text}", self.record.name().unwrap_or("a one-shot run")),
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

    /// Notes that tala is about to give it a turn, whose last words an asker may get.
    pub fn begin_turn(&mut self) {
        self.connection.last_words = Some(LastWords::default());
    }

    /// For a tool that cannot be woken, keeping a turn from ending is how tala begins one.
    pub fn note_prolonging(&mut self) {
        if self.record.is_never_woken() {
            self.begin_turn();
        }
    }

    /// Whether nothing has happened since it last had nothing to be woken for, nor if they `count_notes`,
    /// any note.
    pub fn is_known_empty(&self, count_notes: bool) -> bool {
        let cache = self.connection.empty_inbox.as_ref();
        let Some(cache) = cache.filter(|it| !(count_notes && it.has_notes)) else {
            return false;
        };
        // Only where messages were held back can a change of the settings release any.
        cache.signals == mail::signals(&self.me())
            && (cache.accept == Accept::All
                || cache.accept == self.connection.consent(&self.home).0)
            && cache.dependencies.iter().all(Dependency::is_unchanged)
    }

    /// Whether it may be due a reminder.
    pub fn may_owe(&self) -> bool {
        let cache = self.connection.empty_inbox.as_ref();
        !self.is_known_empty(false) || cache.is_some_and(|it| it.owes)
    }

    /// For the model, its address and its briefing. For its user, each setting that does not count as
    /// written.
    pub fn introduction(&mut self, patience: Duration) -> HookOutput {
        let name = self.record.seat.name.as_str();
        let book = AddressBook::new(&self.home.root);
        let project = self.home.project.as_ref();
        let shown = project.and_then(|it| text::plain_address(&book.address(it, Some(name))));
        let address = shown.as_deref().unwrap_or("an agent of this checkout");
        let mut output = HookOutput {
            for_model: frame::introduction(address),
            ..HookOutput::default()
        };
        for warning in Consent::of(project).warnings() {
            output.for_user += &format!("tala: {}\n", text::escape(&warning));
            self.log(warning);
        }
        output.add(
            self.look(patience, |_, news| Ok(news.briefing()))
                .unwrap_or_default(),
        );
        output
    }

    /// Fetches what there is for it, and runs `look` on that. If that cannot be fetched, it is only
    /// logged, so that the hook still says what else it has to.
    fn look<T: Default>(
        &mut self,
        patience: Duration,
        look: impl FnOnce(&mut Self, &mut News<'_>) -> Result<T>,
    ) -> Result<T> {
        let signals = mail::signals(&self.me());
        let (accept, setting) = self.connection.consent(&self.home);
        let book = AddressBook::new(&self.home.root);
        let messenger = Messenger::of(self.me(), &book, patience).for_hook();
        self.connection.empty_inbox = None;
        self.resume_couriers();
        let fetched = Inbox::of(&messenger).and_then(|it| News::fetch(it.for_hooks(accept)));
        let mut found = Ok(T::default());
        if let Ok(mut news) = fetched.inspect_err(|error| messenger.warn(error)) {
            found = look(self, &mut news);
            if let Err(error) = news.finish(Vec::new()) {
                messenger.warn(error);
            }
            if let Some(dependencies) = news.dependencies.take() {
                self.connection.empty_inbox = Some(EmptyInboxCache {
                    signals,
                    accept,
                    dependencies,
                    owes: news.is_due_reminder(&self.connection.reminders),
                    has_notes: news.counts.unread > 0,
                });
                if news.has_refused() {
                    self.log_skipped(&setting);
                }
            }
        }
        for warning in messenger.take_warnings() {
            self.log(warning);
        }
        found
    }

    /// Whether it has anything to be woken for.
    pub fn has_unread(&mut self, patience: Duration) -> Result<bool> {
        let has_any = |_: &mut Self, news: &mut News<'_>| Ok(!news.gather(true).marks.is_empty());
        Ok(!self.is_known_empty(false) && self.look(patience, has_any)?)
    }

    /// Gives `show` as much of its news as fits, and says whether there was any. It is marked read
    /// only once that has succeeded. If it `is_for_wake`, notes alone are none.
    pub fn hand_over(
        &mut self,
        patience: Duration,
        is_for_wake: bool,
        show: impl FnOnce(&mut Self, HookOutput) -> Result<()>,
    ) -> Result<bool> {
        if self.is_known_empty(!is_for_wake) {
            return Ok(false);
        }
        self.look(patience, |agent, news| {
            let offer = news.gather(is_for_wake);
            if offer.marks.is_empty() {
                return Ok(false);
            }
            if is_for_wake {
                agent.note_prolonging();
            }
            news.offer(&offer, &mut agent.connection);
            // If its tool is gone, a resume elsewhere may have looked before that was noted.
            if agent.record.live_connection().is_none() {
                return Ok(false);
            }
            show(agent, offer.output)?;
            news.note_shown(&offer.marks);
            agent.store();
            if let Err(error) = news.finish(offer.marks) {
                agent.log(error);
            }
            Ok(true)
        })
    }

    /// As much of its news as fits, for a wake to carry. Other readers leave that alone while the
    /// wake is on its way.
    pub fn take_for_wake(&mut self, patience: Duration) -> Result<HookOutput> {
        self.look(patience, |agent, news| {
            let offer = news.gather(true);
            if !offer.marks.is_empty() {
                agent.begin_turn();
                news.offer(&offer, &mut agent.connection);
                agent.connection.woken_with = offer.marks.iter().map(|it| it.key.clone()).collect();
                agent
                    .connection
                    .wake_summary
                    .clone_from(&offer.output.for_user);
                agent.count_wake(WokenBy::Prompt);
                agent.store();
            }
            Ok(offer.output)
        })
    }

    /// Notes as shown what its last wake has carried and `prompt` has. Returns what its user is to
    /// be shown of that. It needs no daemon, so it is quick even on a busy machine.
    pub fn confirm_wake(&mut self, prompt: &str) -> Result<String> {
        let carried = self.connection.woken_with.iter();
        let (arrived, rest): (Vec<_>, _) = carried
            .cloned()
            .partition(|it| prompt.contains(Mark::reference(it)));
        if arrived.is_empty() {
            return Ok(String::new());
        }
        let book = AddressBook::new(&self.home.root);
        let messenger = Messenger::of(self.me(), &book, Duration::ZERO);
        Handover::begin(&messenger, None, None)?.note_shown(arrived.iter());
        self.connection.woken_with = rest;
        self.connection.empty_inbox = None;
        self.store();
        Ok(std::mem::take(&mut self.connection.wake_summary))
    }

    /// Notes that its last wake has arrived as this `prompt`, in a tool that runs no hook for that.
    pub fn note_unreported_prompt(&mut self, prompt: &str, patience: Duration) -> Result<()> {
        self.connection.turn = machine::awake(self.connection.turn, Timestamp::now());
        self.connection.error = None;
        self.confirm_wake(prompt)?;
        // A look marks read what has been shown.
        self.has_unread(patience)?;
        self.store();
        Ok(())
    }

    /// Takes what its last wake has carried for lost.
    pub fn give_up_wake(&mut self) {
        if !std::mem::take(&mut self.connection.woken_with).is_empty() {
            self.connection.empty_inbox = None;
        }
        self.connection.wake_summary.clear();
        self.store();
    }

    /// The reminders that it is due. They count as given.
    pub fn take_reminders(&mut self, patience: Duration) -> Result<HookOutput> {
        if !self.may_owe() {
            return Ok(HookOutput::default());
        }
        self.look(patience, |agent, news| {
            Ok(news.remind(&mut agent.connection.reminders))
        })
    }
}
