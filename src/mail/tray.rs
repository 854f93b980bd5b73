//! The part of an inbox that comes from one store: a batch of messages, and when to ask for more.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::contacts::Source;
use super::messenger::Messenger;
use crate::client::peek;
use crate::error::{Error, Result};
use crate::session::{Message, QUESTION_LIFE, Question};
use crate::time::Timestamp;

/// How long a source is left alone after a failure.
const RETRY_PERIOD: Duration = Duration::from_secs(10);

pub struct Tray {
    pub source: Source,
    pub state: State,
    pub batch: VecDeque<Message>,
    /// The id and the time of each message that has been taken.
    taken: Vec<(u64, Timestamp)>,
    /// Whether a glance has shown that no question there concerns the agent.
    has_no_questions: bool,
}

#[derive(PartialEq)]
pub enum State {
    /// Nothing is known of it yet, or what it had has been dealt with.
    Unchecked,
    /// Its daemon has been asked for what is there now.
    Fetching,
    /// Its daemon has been asked to answer when something comes.
    Polling,
    InHand,
    /// It had nothing when its journal had this fingerprint. With none, only its daemon has said
    /// so, which may have been syncing a message that was in the journal already.
    Empty(Option<String>),
    FailedAt(Instant),
}

impl Tray {
    pub fn new(source: Source) -> Self {
        Self {
            source,
            state: State::Unchecked,
            batch: VecDeque::new(),
            taken: Vec::new(),
            has_no_questions: false,
        }
    }

    /// Whether it reads the store of `source` under the same name.
    pub fn is_for(&self, source: &Source) -> bool {
        let (own, other) = (&self.source.query.reader, &source.query.reader);
        self.source.store == source.store
            && own.name == other.name
            && own.checkout == other.checkout
    }

    /// Whether it is empty, and a new message would change the agent's signals.
    pub fn stays_empty(&self) -> bool {
        self.source.is_signalled && matches!(self.state, State::Empty(Some(_)))
    }

    pub fn is_due(&self) -> bool {
        match &self.state {
            State::Unchecked | State::Empty(None) => true,
            State::Empty(Some(then)) => *then != self.source.store.journal_fingerprint(),
            State::FailedAt(failed) => failed.elapsed() >= RETRY_PERIOD,
            State::Fetching | State::Polling | State::InHand => false,
        }
    }

    /// How many messages its source has, if a quick look tells. It starts no daemon.
    pub fn peek(&mut self) -> Result<Option<usize>> {
        let before = self.source.store.journal_fingerprint();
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

    /// The questions in its store that the agent has a stake in.
    pub fn questions(&mut self, messenger: &Messenger<'_>) -> Result<Vec<Question>> {
        if self.state == State::Unchecked {
            let _ = self.peek();
        }
        if self.has_no_questions {
            return Ok(Vec::new());
        }
        messenger
            .client(&self.source.store)
            .questions(&self.source.query)
    }

    /// Takes in its daemon's answer.
    pub fn fill(&mut self, batch: Vec<Message>) {
        self.state = if batch.is_empty() {
            State::Empty(None)
        } else {
            State::InHand
        };
        self.batch = batch.into();
    }

    /// Fetches the batch that follows the message `since`.
    pub fn refill(&mut self, since: u64, messenger: &Messenger<'_>) -> Result<()> {
        let mut rest = self.source.query.clone();
        rest.since = since;
        let client = messenger.client(&self.source.store);
        self.batch = client.inbox(&rest, None)?.into();
        Ok(())
    }

    pub fn take(&mut self) -> Option<Message> {
        let message = self.batch.pop_front()?;
        self.taken.push((message.id, message.timestamp));
        Some(message)
    }

    /// Marks what was taken as read, and puts back the rest.
    pub fn acknowledge(&mut self, messenger: &Messenger<'_>) -> Result<()> {
        self.batch.clear();
        self.state = State::Unchecked;
        let client = messenger.client(&self.source.store);
        client.mark_read(&self.source.query.reader, &std::mem::take(&mut self.taken))
    }

    pub fn fail(&mut self, error: Error, messenger: &Messenger<'_>) {
        messenger.warn(error);
        // Messages in hand are still delivered, and so have to be marked read.
        if self.state != State::InHand {
            self.state = State::FailedAt(Instant::now());
        }
    }
}
