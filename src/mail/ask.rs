//! Waiting for the answers to questions.

use std::thread;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::inbox::{Inbox, WaitOptions};
use super::messenger::Messenger;
use super::ring::Waiting;
use super::send::{Sent, Target};
use super::status::{Connected, Standing, Status};
use crate::error::{Code, Error, Result};
use crate::project::Store;
use crate::session::{Identity, Message, Question, UnreadQuery};
use crate::time::{self, Timestamp};

/// How long to wait for a message, unless the user says otherwise.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

/// No daemon sees an agent exit, so a wait looks this often whether its questions have ended.
const LOOK_PERIOD: Duration = Duration::from_millis(500);

/// What names a question in its store, or one agent's part in it.
#[derive(Clone, Deserialize, PartialEq, Serialize)]
pub struct Asked {
    pub id: u64,
    pub at: Timestamp,
    pub named: Option<String>,
}

impl Asked {
    /// `query`, narrowed to it.
    fn narrow(&self, query: UnreadQuery) -> UnreadQuery {
        UnreadQuery {
            after: Some(self.id),
            asked_at: Some(self.at),
            from: self.named.as_ref().map(Identity::bare),
            ..query
        }
    }

    pub fn of(sent: &Sent) -> Self {
        // Where it shares a message that went to everyone, only its own answer will do.
        let named = match sent.message.to {
            Some(_) => None,
            None => sent.target.agent.clone(),
        };
        Self {
            id: sent.message.id,
            at: sent.message.timestamp,
            named,
        }
    }
}

/// What a wait has come to. [`Messenger::conclude`] has to follow, once that has been shown.
pub struct Gathered {
    /// For each question, what the last look at it showed.
    pub(super) found: Vec<Result<Standing>>,
    /// If the speaker is part of a ring, the question that it holds up.
    pub(super) ring: Option<Standing>,
    pub(super) timeout: Duration,
}

fn is_pending(found: &Result<Standing>) -> bool {
    match found {
        Ok(standing) => standing.is_open(),
        // A daemon may come back.
        Err(error) => matches!(error.code, Code::Unresponsive | Code::Unavailable),
    }
}

impl Messenger<'_> {
    /// The speaker's questions that are open, or whose answer or end it has not seen, in the order
    /// asked.
    pub fn outstanding(&self, options: WaitOptions) -> Result<Vec<Sent>> {
        let mut all = Inbox::to_wait_in(self, options)?.questions()?;
        all.retain(|it| it.question.is_own && (it.is_open() || !it.question.is_settled));
        all.sort_by_key(|it| it.question.message.timestamp);
        let as_sent = |standing: Standing| Sent {
            to: self.recipient(&standing),
            message: self.localize(standing.question.message, &standing.store),
            reply: None,
            status: Some(standing.status),
            target: Target {
                store: standing.store,
                agent: standing.question.named,
            },
        };
        Ok(all.into_iter().map(as_sent).collect())
    }

    /// Waits until each of `sent` is answered or has ended, and fills in its reply and status. It
    /// gives `show` each reply in turn.
    pub fn gather(
        &self,
        sent: &mut [Sent],
        timeout: Duration,
        mut show: impl FnMut(&Message) -> Result<()>,
    ) -> Result<Gathered> {
        let deadline = Instant::now() + timeout;
        let waiting = Waiting::begin(self, sent);
        let mut connected = Connected::default();
        let mut found = Vec::from_iter(sent.iter().map(|it| self.look_at(it, &mut connected)));
        let mut ring = None;
        for index in 0..sent.len() {
            while is_pending(&found[index]) && ring.is_none() {
                if let Some(waiting) = &waiting {
                    let mut standings = found.iter().flatten();
                    ring = standings.find_map(|it| waiting.ring_through(it));
                }
                if ring.is_some() || time::left(deadline).is_none() {
                    break;
                }
                let until = deadline.min(Instant::now() + LOOK_PERIOD);
                self.look_again(&sent[index..], &mut found[index..], until);
            }
            let sent = &mut sent[index];
            if let Ok(standing) = &found[index] {
                let reply = standing.question.reply.clone();
                sent.status = Some(standing.status);
                sent.reply = reply.map(|it| self.localize(it, &standing.store));
            }
            sent.reply.iter().try_for_each(&mut show)?;
        }
        Ok(Gathered {
            found,
            ring,
            timeout,
        })
    }

    /// Sleeps `until` then, or until the first of `sent` is answered, and updates what was `found`.
    fn look_again(&self, sent: &[Sent], found: &mut [Result<Standing>], until: Instant) {
        let slept = self.sleep_until_answered(&sent[0], until);
        let mut connected = Connected::default();
        for (sent, found) in sent.iter().zip(&mut *found) {
            if is_pending(found) {
                *found = self.look_at(sent, &mut connected);
            }
        }
        if is_pending(&found[0]) {
            thread::sleep(time::left(until).unwrap_or_default());
            if let Err(error) = slept {
                found[0] = Err(error);
            }
        }
    }

    pub fn look_at(&self, sent: &Sent, connected: &mut Connected) -> Result<Standing> {
        let (store, asked) = (&sent.target.store, Asked::of(sent));
        match self.standing(store, &asked, connected) {
            // Its journal has been deleted with its checkout.
            Err(_) if !store.root.exists() && !store.exists() => Ok(Standing {
                store: store.clone(),
                question: Question {
                    message: sent.message.clone(),
                    named: asked.named,
                    readers: Vec::new(),
                    reply: None,
                    awaited: Vec::new(),
                    is_settled: false,
                    is_own: true,
                },
                status: Status::Ended,
                checkout: None,
                holders: Vec::new(),
            }),
            found => found,
        }
    }

    /// How the question `asked` of `store` stands now.
    pub fn standing(
        &self,
        store: &Store,
        asked: &Asked,
        connected: &mut Connected,
    ) -> Result<Standing> {
        let query = asked.narrow(UnreadQuery::default());
        match self.client(store).questions(&query)?.pop() {
            Some(question) => Ok(self.assess_for_asker(question, store, connected)),
            None => Err(Error::new(Code::Unavailable, "daemon: it sent no question")),
        }
    }

    /// How `question` stands, for an asker who will act on its end.
    ///
    /// Its agent may have answered and gone since `question` was read. So an end counts only if the
    /// journal has no answer afterwards.
    pub(super) fn assess_for_asker(
        &self,
        question: Question,
        store: &Store,
        connected: &mut Connected,
    ) -> Standing {
        let standing = self.assess(question, store, connected);
        if standing.status != Status::Ended || standing.question.is_settled {
            return standing;
        }
        let asked = Asked {
            id: standing.question.message.id,
            at: standing.question.message.timestamp,
            named: standing.question.named.clone(),
        };
        let query = asked.narrow(UnreadQuery::default());
        let again = self.client(store).questions(&query).unwrap_or_default();
        match again.into_iter().find_map(|it| it.reply) {
            Some(reply) => {
                let reply = Some(reply);
                let question = Question {
                    reply,
                    ..standing.question
                };
                self.assess(question, store, connected)
            }
            None => standing,
        }
    }

    fn sleep_until_answered(&self, sent: &Sent, until: Instant) -> Result<()> {
        let store = &sent.target.store;
        let mut query = Asked::of(sent).narrow(self.query(store)?);
        query.session = Some(sent.message.session_name.clone());
        self.client(store).inbox(&query, Some(until)).map(drop)
    }
}
