//! An agent's unread messages, from all its sources. `wait`, the hooks and `ps` all use it.
//!
//! A source is only asked if its journal shows a message for this agent, or is too long to look
//! through, so its daemon is not started for nothing. Each request runs on a thread of its own, so
//! that a hung daemon holds up no other. Only a batch from each is in memory at a time, however
//! many are unread.

use std::ffi::OsString;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use super::contacts::Source;
use super::messenger::Messenger;
use super::signals::Listener;
use super::status::{Connected, Standing};
use super::tray::{State, Tray};
use crate::client::peek;
use crate::error::{Error, Result};
use crate::os::threads;
use crate::project::{Accept, Store};
use crate::session::{Checkout, Message};
use crate::time;

/// How often the sources are looked at, if no bell rings.
const LOOK_PERIOD: Duration = Duration::from_secs(1);
/// How long messages that are in hand wait for those of a slower daemon.
const STRAGGLE: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct WaitOptions {
    /// A project to wait in alone, in place of the agent's own and its contacts.
    pub only: Option<OsString>,
    pub session: Option<String>,
    /// Whether to hand over all that is unread, and not only a batch from each source.
    pub drains: bool,
}

/// A message, and the store that holds it.
pub struct Received {
    pub message: Message,
    pub store: Store,
}

pub struct Inbox<'a> {
    pub messenger: &'a Messenger<'a>,
    options: WaitOptions,
    /// Whether the first tray is the one that `tala wait` waits in. Its daemon holds a long poll,
    /// and a failure there is an error, where elsewhere it is a warning.
    has_main: bool,
    /// Whether to leave out messages that may have come with a clone.
    only_local: bool,
    /// The stores of the checkouts whose messages it takes. `None` is all.
    accepted: Option<Vec<Store>>,
    trays: Vec<Tray>,
    /// Whether they have been looked for. That checks each contact, which is slow if there are many.
    has_sources: bool,
    listener: Option<Listener>,
    events: Receiver<Event>,
    sender: Sender<Event>,
}

enum Event {
    /// With the index of the tray.
    Answered(usize, Result<Vec<Message>>),
    Bell,
}

impl<'a> Inbox<'a> {
    /// What reaches the speaker by itself if it is connected, and else what `tala wait` would print.
    pub fn of(messenger: &'a Messenger<'a>) -> Self {
        let (sender, events) = mpsc::channel();
        Self {
            messenger,
            options: WaitOptions::default(),
            has_main: false,
            only_local: messenger.me().is_ok_and(|me| me.connection().is_some()),
            accepted: None,
            trays: Vec::new(),
            has_sources: false,
            listener: None,
            events,
            sender,
        }
    }

    /// The part of it that a hook may hand over.
    pub fn accepting(self, accept: Accept) -> Self {
        let accepted = match (accept, self.messenger.home()) {
            (Accept::All, _) => None,
            (Accept::Repository, Some(home)) => Some(home.repository.stores()),
            _ => Some(Vec::new()),
        };
        Self { accepted, ..self }
    }

    /// The inbox of `tala wait`.
    pub fn to_wait_in(messenger: &'a Messenger<'a>, mut options: WaitOptions) -> Result<Self> {
        let home = messenger.me()?.home.clone();
        let main = match &options.only {
            Some(address) => Some(messenger.store(Some(address))?),
            None => home.clone(),
        };
        if main == home {
            options.only = None;
        }
        let mut inbox = Self {
            options,
            has_main: main.is_some(),
            only_local: false,
            ..Self::of(messenger)
        };
        if let Some(store) = main {
            let query = messenger.query(&store)?;
            inbox.add(Source {
                store,
                query,
                is_signalled: true,
            })?;
        }
        Ok(inbox)
    }

    /// How many messages it has. It starts no daemon, and fails only for the speaker's own store.
    pub fn count(&mut self) -> Result<usize> {
        self.find_sources()?;
        let mut total = 0;
        for tray in &mut self.trays {
            let Source { store, query, .. } = &tray.source;
            match peek::glance(store, query) {
                Ok(glance) => total += glance.count,
                Err(error) if self.messenger.home() == Some(store) => return Err(error),
                Err(error) => tray.fail(error, self.messenger),
            }
        }
        Ok(total)
    }

    /// Whether it was empty at the last look, and stays so until the speaker's signals change.
    pub fn stays_empty(&self) -> bool {
        self.trays.iter().all(Tray::stays_empty)
    }

    /// Gets what is unread now, for [`Inbox::take`].
    pub fn fetch(&mut self) -> Result<()> {
        self.wait(Instant::now(), &|| {}).map(drop)
    }

    /// Gets what is unread now, else the first that comes before `deadline`, and says whether there
    /// is anything. Meanwhile it calls `on_look` whenever there may be new warnings.
    pub fn wait(&mut self, deadline: Instant, on_look: &dyn Fn()) -> Result<bool> {
        let mut first_came = None;
        let mut must_look = true;
        loop {
            if must_look {
                self.look(deadline)?;
            }
            if self.has_main {
                match self.trays[0].state {
                    State::Unchecked => self.ask(0, None)?,
                    State::Empty(_) if time::left(deadline).is_some() => {
                        self.ask(0, Some(deadline))?
                    }
                    _ => {}
                }
            }
            on_look();
            let is_fetching = self.trays.iter().any(|tray| tray.state == State::Fetching);
            let patience = match first_came {
                Some(came) if is_fetching => time::left(came + STRAGGLE),
                Some(_) => None,
                None if is_fetching => Some(LOOK_PERIOD),
                None => time::left(deadline),
            };
            let Some(patience) = patience else {
                return Ok(first_came.is_some());
            };
            must_look = first_came.is_none() && time::left(deadline).is_some();
            if let Ok(Event::Answered(index, answer)) =
                self.events.recv_timeout(patience.min(LOOK_PERIOD))
            {
                must_look = false;
                match answer {
                    Ok(batch) => self.trays[index].fill(batch),
                    Err(error) if index == 0 && self.has_main => return Err(error),
                    Err(error) => self.trays[index].fail(error, self.messenger),
                }
            }
            if self.trays.iter().any(|tray| tray.state == State::InHand) {
                first_came.get_or_insert_with(Instant::now);
            }
        }
    }

    /// The questions that the speaker has a stake in: its own that are not settled, and those that
    /// it has got and that have no answer. A store that fails is an error only for `tala wait`.
    pub fn questions(&mut self) -> Result<Vec<Standing>> {
        if !self.has_sources {
            self.find_sources()?;
        }
        let mut connected = Connected::default();
        let mut all: Vec<Standing> = Vec::new();
        for tray in &mut self.trays {
            let questions = match tray.questions(self.messenger) {
                Ok(questions) => questions,
                Err(error) if self.has_main => return Err(error),
                Err(error) => {
                    tray.fail(error, self.messenger);
                    continue;
                }
            };
            for question in questions {
                let is_same = |it: &Standing| {
                    it.question.message.reference == question.message.reference
                        && it.question.named == question.named
                };
                if !all.iter().any(is_same) {
                    let store = &tray.source.store;
                    all.push(
                        self.messenger
                            .assess_for_asker(question, store, &mut connected),
                    );
                }
            }
        }
        Ok(all)
    }

    /// Puts back all that it has fetched but the messages with these refs.
    pub fn keep_only(&mut self, refs: &[String]) {
        for tray in &mut self.trays {
            tray.batch.retain(|it| refs.contains(&it.reference));
        }
    }

    /// The next message, which [`Inbox::acknowledge`] will mark read.
    pub fn take(&mut self) -> Option<Received> {
        // The trays are merged by time and not sorted, so that a clock that was set back cannot
        // reorder one store's messages.
        let filled = self.trays.iter_mut().filter(|tray| !tray.batch.is_empty());
        let tray = filled.min_by_key(|tray| tray.batch[0].timestamp)?;
        let message = tray.take()?;
        if self.options.drains
            && tray.batch.is_empty()
            && let Err(error) = tray.refill(message.id, self.messenger)
        {
            self.messenger.warn(error);
        }
        let store = tray.source.store.clone();
        let message = self.messenger.localize(message, &store);
        Some(Received { message, store })
    }

    /// Marks all that was taken as read. Every daemon is tried, and the first failure is returned.
    pub fn acknowledge(&mut self) -> Result<()> {
        let mut marked = Ok(());
        for tray in self.trays.iter_mut().filter(|it| it.state == State::InHand) {
            marked = marked.and(tray.acknowledge(self.messenger));
        }
        marked.map_err(not_marked_read)
    }

    fn find_sources(&mut self) -> Result<()> {
        if self.options.only.is_none() {
            for source in self.messenger.sources()? {
                self.add(source)?;
            }
        }
        self.has_sources = true;
        Ok(())
    }

    fn add(&mut self, mut source: Source) -> Result<()> {
        if !self.trays.iter().any(|tray| tray.is_for(&source)) {
            source.query.session.clone_from(&self.options.session);
            source.query.only_local = self.only_local;
            source.query.only_from = self.accepted_in(&source.store);
            self.messenger
                .keep_to_own(&mut source.query, &source.store)?;
            self.trays.push(Tray::new(source));
        }
        Ok(())
    }

    /// The checkouts whose messages it takes, as `store` knows them. `None` is all.
    fn accepted_in(&self, store: &Store) -> Option<Vec<Checkout>> {
        let accepted = self.accepted.as_ref()?;
        let checkout = |own: &Store| match own == store {
            true => Some(Checkout::Here),
            false => own.id().ok().map(Checkout::Visitor),
        };
        Some(accepted.iter().filter_map(checkout).collect())
    }

    /// Asks each source but the main one whose journal has something new for this agent.
    fn look(&mut self, deadline: Instant) -> Result<()> {
        self.find_sources()?;
        let others = usize::from(self.has_main)..self.trays.len();
        if self.listener.is_none() && !others.is_empty() && time::left(deadline).is_some() {
            let sender = self.sender.clone();
            let listener = Listener::start(move || drop(sender.send(Event::Bell)));
            self.listener.insert(listener).watch(self.messenger.me()?);
        }
        for index in others {
            if !self.trays[index].is_due() {
                continue;
            }
            match self.trays[index].peek() {
                Ok(Some(0)) => {}
                Ok(_) => self.ask(index, None)?,
                Err(error) => self.trays[index].fail(error, self.messenger),
            }
        }
        Ok(())
    }

    /// Has a thread ask the daemon of a tray, and with `until`, wait for a message.
    fn ask(&mut self, index: usize, until: Option<Instant>) -> Result<()> {
        let tray = &mut self.trays[index];
        tray.state = match until {
            Some(_) => State::Polling,
            None => State::Fetching,
        };
        let client = self.messenger.client(&tray.source.store);
        let (query, sender) = (tray.source.query.clone(), self.sender.clone());
        threads::spawn(move || {
            drop(sender.send(Event::Answered(index, client.inbox(&query, until))))
        })
    }
}

pub fn not_marked_read(cause: Error) -> Error {
    let why = format!("not marked read, so it may come again: {cause}");
    Error::new(cause.code, why)
}
