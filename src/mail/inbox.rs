//! An agent's unread messages, from all its sources. `wait`, the hooks and `ps` all use it.
//!
//! A source is only asked if its journal shows a message for this agent, or is too long to look
//! through, so its daemon is not started for nothing. Each request runs on a thread of its own, so
//! that a hung daemon holds up no other. Only a batch from each is in memory at a time, however
//! many are unread.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use super::contacts::Source;
use super::messenger::Messenger;
use super::signals::Listener;
use super::status::{Connected, Standing};
use crate::client::peek;
use crate::error::{Error, Result};
use crate::os::{files, threads};
use crate::project::{Accept, StateFile, Store};
use crate::session::{Checkout, Identity, Message, QUESTION_LIFE};
use crate::time::{self, Timestamp};

/// How often the sources are looked at, if no bell rings.
const LOOK_PERIOD: Duration = Duration::from_secs(1);
/// How long messages that are in hand wait for those of a slower daemon.
const STRAGGLE: Duration = Duration::from_millis(500);
/// How long a source is left alone after a failure.
const RETRY_PERIOD: Duration = Duration::from_secs(10);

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
    /// Whether the first source is the main one. Its daemon holds a long poll, and trouble with it
    /// is an error and no warning.
    has_main: bool,
    /// Whether to leave out messages that may have come with a clone.
    only_local: bool,
    /// The stores of the checkouts whose messages it takes. `None` is all.
    accepted: Option<Vec<Store>>,
    trays: Vec<Tray>,
    listener: Option<Listener>,
    events: Receiver<Event>,
    sender: Sender<Event>,
}

/// What has come from one source.
struct Tray {
    source: Source,
    state: State,
    batch: VecDeque<Message>,
    /// The id and the time of each message that has been taken.
    taken: Vec<(u64, Timestamp)>,
    /// Whether a glance has shown that no question there concerns the agent.
    has_no_questions: bool,
}

#[derive(PartialEq)]
enum State {
    /// Nothing is known of it yet, or what it had has been dealt with.
    Unchecked,
    /// Its daemon has been asked for what is there now.
    Fetching,
    /// Its daemon has been asked to answer when something comes.
    Polling,
    InHand,
    /// It had nothing when its journal had this fingerprint. With none, only its daemon has said so,
    /// which may have been syncing a message that was in the journal already.
    Empty(Option<String>),
    FailedAt(Instant),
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
            listener: None,
            events,
            sender,
        }
    }

    /// The part of it that a hook may hand over.
    pub fn accepting(self, accept: Accept) -> Self {
        let home = self.messenger.me().ok().and_then(|me| me.home.as_ref());
        let accepted = match (accept, home) {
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
            let query = messenger.query_for_all(&store)?;
            inbox.add(Source {
                store,
                query,
                is_signalled: true,
            });
        }
        Ok(inbox)
    }

    /// How many messages it has. It starts no daemon, and fails only for the speaker's own store.
    pub fn count(&mut self) -> Result<usize> {
        self.find_sources()?;
        let home = self.messenger.me()?.home.as_ref();
        let mut total = 0;
        for index in 0..self.trays.len() {
            let Source { store, query, .. } = &self.trays[index].source;
            match peek::glance(store, query) {
                Ok(glance) => total += glance.count,
                Err(error) if Some(&self.trays[index].source.store) == home => return Err(error),
                Err(error) => self.fail(index, error),
            }
        }
        Ok(total)
    }

    /// Whether it was empty at the last look, and stays so until the speaker's signals change.
    pub fn stays_empty(&self) -> bool {
        let is_settled =
            |it: &Tray| it.source.is_signalled && matches!(it.state, State::Empty(Some(_)));
        self.trays.iter().all(is_settled)
    }

    /// Gets what is unread now, for [`Inbox::take`].
    pub fn fetch(&mut self) -> Result<()> {
        self.wait(Instant::now(), &|| {}).map(drop)
    }

    /// Gets what is unread now, else the first that comes before `deadline`, and says whether there
    /// is anything. Meanwhile it calls `on_look` whenever there may be new warnings.
    pub fn wait(&mut self, deadline: Instant, on_look: &dyn Fn()) -> Result<bool> {
        let mut first_came = None;
        let mut looks = true;
        loop {
            if looks {
                self.look(deadline)?;
            }
            match self.trays.first().map(|main| &main.state) {
                _ if !self.has_main => {}
                Some(State::Unchecked) => self.ask(0, None)?,
                Some(State::Empty(_)) if time::left(deadline).is_some() => {
                    self.ask(0, Some(deadline))?
                }
                _ => {}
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
            looks = first_came.is_none() && time::left(deadline).is_some();
            if let Ok(Event::Answered(index, answer)) =
                self.events.recv_timeout(patience.min(LOOK_PERIOD))
            {
                looks = false;
                self.accept(index, answer)?;
            }
            if self.trays.iter().any(|tray| tray.state == State::InHand) {
                first_came.get_or_insert_with(Instant::now);
            }
        }
    }

    /// The questions that the speaker has a stake in: its own that are not settled, and those that
    /// it has got and that have no answer. Only a command fails if a store does.
    pub fn questions(&mut self) -> Result<Vec<Standing>> {
        self.find_sources()?;
        let mut connected = Connected::default();
        let mut all: Vec<Standing> = Vec::new();
        for index in 0..self.trays.len() {
            let tray = &mut self.trays[index];
            if tray.state == State::Unchecked {
                let _ = tray.peek();
            }
            let Source { store, query, .. } = &tray.source;
            if tray.has_no_questions {
                continue;
            }
            match self.messenger.client(store).questions(query) {
                Ok(questions) => {
                    for question in questions {
                        let is_same = |it: &Standing| {
                            it.question.message.reference == question.message.reference
                                && it.question.named == question.named
                        };
                        if !all.iter().any(is_same) {
                            all.push(self.messenger.assess(question, store, &mut connected));
                        }
                    }
                }
                Err(error) if self.has_main => return Err(error),
                Err(error) => self.fail(index, error),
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
        let message = tray.batch.pop_front()?;
        tray.taken.push((message.id, message.timestamp));
        let store = tray.source.store.clone();
        if tray.batch.is_empty() && self.options.drains {
            let mut rest = tray.source.query.clone();
            rest.since = message.id;
            match self.messenger.client(&store).inbox(&rest, None) {
                Ok(batch) => tray.batch = batch.into(),
                Err(error) => self.messenger.warn(error),
            }
        }
        let message = self.messenger.localize(message, &store);
        Some(Received { message, store })
    }

    /// Marks all that was taken as read. Every daemon is tried, and the first failure is returned.
    pub fn acknowledge(&mut self) -> Result<()> {
        let mut marked = Ok(());
        for tray in self.trays.iter_mut().filter(|it| it.state == State::InHand) {
            let client = self.messenger.client(&tray.source.store);
            marked = marked.and(client.mark_read(&tray.source.query.reader, &tray.taken));
            tray.taken.clear();
            tray.batch.clear();
            tray.state = State::Unchecked;
        }
        marked.map_err(not_marked_read)
    }

    fn find_sources(&mut self) -> Result<()> {
        if self.options.only.is_none() {
            for source in self.messenger.sources()? {
                self.add(source);
            }
        }
        Ok(())
    }

    fn add(&mut self, mut source: Source) {
        let Identity { name, checkout, .. } = &source.query.reader;
        let is_same = |it: &Source| {
            let reader = &it.query.reader;
            it.store == source.store && reader.name == *name && reader.checkout == *checkout
        };
        if !self.trays.iter().any(|tray| is_same(&tray.source)) {
            source.query.session.clone_from(&self.options.session);
            source.query.only_local = self.only_local;
            source.query.only_from = self.accepted_in(&source.store);
            self.trays.push(Tray {
                source,
                state: State::Unchecked,
                batch: VecDeque::new(),
                taken: Vec::new(),
                has_no_questions: false,
            });
        }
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
                Err(error) => self.fail(index, error),
            }
        }
        Ok(())
    }

    /// Has a thread ask the daemon of a tray, and with `until`, wait for a message.
    fn ask(&mut self, index: usize, until: Option<Instant>) -> Result<()> {
        let tray = &mut self.trays[index];
        tray.state = if until.is_some() {
            State::Polling
        } else {
            State::Fetching
        };
        let client = self.messenger.client(&tray.source.store);
        let (query, sender) = (tray.source.query.clone(), self.sender.clone());
        threads::spawn(move || {
            drop(sender.send(Event::Answered(index, client.inbox(&query, until))))
        })
    }

    fn accept(&mut self, index: usize, answer: Result<Vec<Message>>) -> Result<()> {
        match answer {
            Err(error) if index == 0 && self.has_main => return Err(error),
            Err(error) => self.fail(index, error),
            // With no fingerprint, it is looked at again.
            Ok(batch) if batch.is_empty() => self.trays[index].state = State::Empty(None),
            Ok(batch) => {
                self.trays[index].batch = batch.into();
                self.trays[index].state = State::InHand;
            }
        }
        Ok(())
    }

    fn fail(&mut self, index: usize, error: Error) {
        self.messenger.warn(error);
        self.trays[index].state = State::FailedAt(Instant::now());
    }
}

impl Tray {
    fn fingerprint(&self) -> String {
        files::fingerprint_at(&self.source.store.file(StateFile::Journal))
    }

    fn is_due(&self) -> bool {
        match &self.state {
            State::Unchecked => true,
            State::Empty(then) => *then != Some(self.fingerprint()),
            State::FailedAt(failed) => failed.elapsed() >= RETRY_PERIOD,
            State::Fetching | State::Polling | State::InHand => false,
        }
    }

    /// How many messages its source has, if a quick look tells. It starts no daemon.
    fn peek(&mut self) -> Result<Option<usize>> {
        let before = self.fingerprint();
        let Some(glance) = peek::glance_at_once(&self.source.store, &self.source.query)? else {
            return Ok(None);
        };
        // An old question counts only if its answer is unread.
        let is_old = |at: Timestamp| at.age(Timestamp::now()) >= QUESTION_LIFE && glance.count == 0;
        self.has_no_questions = glance.last_question.is_none_or(is_old);
        if glance.count == 0 {
            self.state = State::Empty(Some(before));
        }
        Ok(Some(glance.count))
    }
}

pub fn not_marked_read(cause: Error) -> Error {
    let why = format!("not marked read, so it may come again: {cause}");
    Error::new(cause.code, why)
}
