//! Waiting for one agent's unread messages, in its own project and in those that it has written to.
//!
//! The main project's daemon holds a long poll. Another project is only asked once its journal
//! shows a message for this agent, so its daemon is not started for nothing. Each request runs on a
//! thread of its own, so that a hung daemon holds up no other.

use std::collections::HashMap;
use std::ffi::OsString;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use super::contacts::{fingerprint, listen};
use super::{Backlog, Messenger, Speaker, Warning};
use crate::client::peek;
use crate::error::Result;
use crate::os::threads;
use crate::project::{Project, StateFile};
use crate::session::{Message, UnreadQuery};
use crate::time;

/// How often the other projects are looked at, if no bell rings.
const LOOK_PERIOD: Duration = Duration::from_secs(1);
/// How long messages that are in hand wait for those of a slower daemon.
const STRAGGLE: Duration = Duration::from_millis(500);
/// How long another project is left alone after a failure.
const RETRY_PERIOD: Duration = Duration::from_secs(10);

pub struct WaitOptions {
    /// A project to wait in alone, in place of the agent's own and its contacts.
    pub only: Option<OsString>,
    pub session: Option<String>,
    /// Whether the caller goes on waiting after each backlog.
    pub follows: bool,
    pub deadline: Instant,
}

pub struct Mailbox {
    options: WaitOptions,
    speaker: Speaker,
    main: Project,
    sources: HashMap<Project, Source>,
    warned: Vec<Warning>,
    is_listening: bool,
    events: Receiver<Event>,
    sender: Sender<Event>,
}

/// A project that is waited in.
struct Source {
    inbox: UnreadQuery,
    state: SourceState,
}

#[derive(PartialEq)]
enum SourceState {
    /// Nothing is known of it yet, or what it had has been dealt with.
    Unchecked,
    /// Its daemon has been asked for what is there now.
    Fetching,
    /// Its daemon has been asked to answer when something comes.
    Polling,
    /// Its messages are in the backlog that is being put together.
    InHand,
    /// It had nothing when its journal had this fingerprint.
    Empty(String),
    FailedAt(Instant),
}

enum Event {
    Answered(Project, Result<Vec<Message>>),
    Bell,
}

impl Mailbox {
    pub fn open(messenger: &mut Messenger, options: WaitOptions) -> Result<Self> {
        let main = messenger.project_or_home(options.only.as_deref())?;
        let (sender, events) = mpsc::channel();
        let mut mailbox = Self {
            speaker: messenger.speaker()?,
            main: main.clone(),
            options,
            sources: HashMap::new(),
            warned: Vec::new(),
            is_listening: false,
            events,
            sender,
        };
        mailbox.add_source(main)?;
        Ok(mailbox)
    }

    /// All that is unread now, else the first that comes, and nothing once the deadline has passed.
    ///
    /// The last backlog must have been acknowledged. Trouble in the main project is an error, and
    /// in another it is a warning, given once.
    pub fn next(
        &mut self,
        messenger: &mut Messenger,
        warn: &mut dyn FnMut(&Warning),
    ) -> Result<Backlog> {
        for source in self
            .sources
            .values_mut()
            .filter(|source| source.state == SourceState::InHand)
        {
            source.state = SourceState::Unchecked;
        }
        let mut backlog = Backlog::default();
        let mut first_came = None;
        let mut looks = true;
        loop {
            if looks {
                self.look_at_contacts(messenger)?;
            }
            self.ask_main(messenger)?;
            for warning in messenger.warnings.drain(..) {
                if !self.warned.contains(&warning) {
                    warn(&warning);
                    self.warned.push(warning);
                }
            }
            let Some(patience) = self.patience(first_came) else {
                return Ok(backlog);
            };
            let event = self.events.recv_timeout(patience.min(LOOK_PERIOD)).ok();
            looks = !matches!(event, Some(Event::Answered(..)))
                && first_came.is_none()
                && time::left(self.options.deadline).is_some();
            if let Some(Event::Answered(project, answer)) = event {
                self.take_answer(project, answer, &mut backlog, messenger)?;
            }
            if !backlog.is_empty() {
                first_came.get_or_insert_with(Instant::now);
            }
        }
    }

    /// How long to go on waiting, given when the first message in hand came.
    fn patience(&self, first_came: Option<Instant>) -> Option<Duration> {
        let is_fetching = self
            .sources
            .values()
            .any(|source| source.state == SourceState::Fetching);
        match first_came {
            Some(came) => time::left(came + STRAGGLE).filter(|_| is_fetching),
            None if is_fetching => Some(LOOK_PERIOD),
            None => time::left(self.options.deadline),
        }
    }

    fn add_source(&mut self, project: Project) -> Result<()> {
        if !self.sources.contains_key(&project) {
            let mut inbox = self.speaker.inbox(&project)?;
            inbox.session.clone_from(&self.options.session);
            inbox.joined = project != self.main;
            let state = SourceState::Unchecked;
            self.sources.insert(project, Source { inbox, state });
        }
        Ok(())
    }

    fn ask_main(&mut self, messenger: &Messenger) -> Result<()> {
        let main = self.main.clone();
        let deadline = self.options.deadline;
        match self.sources[&main].state {
            SourceState::Unchecked => self.ask(&main, None, messenger),
            SourceState::Empty(_) if time::left(deadline).is_some() => {
                self.ask(&main, Some(deadline), messenger)
            }
            _ => Ok(()),
        }
    }

    fn look_at_contacts(&mut self, messenger: &mut Messenger) -> Result<()> {
        if self.speaker.home.as_ref() != Some(&self.main) {
            return Ok(());
        }
        let contacts = messenger.contacts(&self.speaker);
        if !contacts.is_empty() && !self.is_listening && time::left(self.options.deadline).is_some()
        {
            let events = self.sender.clone();
            listen(&self.main, move || events.send(Event::Bell).is_ok());
            self.is_listening = true;
        }
        for project in contacts {
            self.add_source(project.clone())?;
            let now = fingerprint(&project, StateFile::Journal);
            let Source { inbox, state } = &self.sources[&project];
            let is_due = match state {
                SourceState::Unchecked => true,
                SourceState::Empty(then) => *then != now,
                SourceState::FailedAt(failed) => failed.elapsed() >= RETRY_PERIOD,
                SourceState::Fetching | SourceState::Polling | SourceState::InHand => false,
            };
            if !is_due {
                continue;
            }
            match peek::has_unread(&project, inbox) {
                Ok(false) => self.set_state(&project, SourceState::Empty(now)),
                Ok(true) => self.ask(&project, None, messenger)?,
                Err(error) => {
                    messenger.warnings.push(error.into());
                    self.set_state(&project, SourceState::FailedAt(Instant::now()));
                }
            }
        }
        Ok(())
    }

    fn ask(
        &mut self,
        project: &Project,
        until: Option<Instant>,
        messenger: &Messenger,
    ) -> Result<()> {
        self.set_state(
            project,
            if until.is_some() {
                SourceState::Polling
            } else {
                SourceState::Fetching
            },
        );
        let client = messenger.client(project);
        let inbox = self.sources[project].inbox.clone();
        let events = self.sender.clone();
        threads::spawn(move || {
            let answer = client.inbox(&inbox, until);
            let _ = events.send(Event::Answered(
                Project {
                    root: client.store.root.clone(),
                },
                answer,
            ));
        })
    }

    fn take_answer(
        &mut self,
        project: Project,
        answer: Result<Vec<Message>>,
        backlog: &mut Backlog,
        messenger: &mut Messenger,
    ) -> Result<()> {
        let state = match answer {
            Err(error) if project == self.main => return Err(error),
            Err(error) => {
                messenger.warnings.push(error.into());
                SourceState::FailedAt(Instant::now())
            }
            // With no fingerprint, another project is looked at again.
            Ok(batch) if batch.is_empty() => SourceState::Empty(String::new()),
            Ok(batch) => {
                let inbox = self.sources[&project].inbox.clone();
                backlog.add(
                    messenger.client(&project),
                    inbox,
                    batch,
                    !self.options.follows,
                );
                SourceState::InHand
            }
        };
        self.set_state(&project, state);
        Ok(())
    }

    fn set_state(&mut self, project: &Project, state: SourceState) {
        if let Some(source) = self.sources.get_mut(project) {
            source.state = state;
        }
    }
}
