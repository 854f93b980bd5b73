//! Waiting for the answers to questions.

use std::collections::HashMap;
use std::thread;
use std::time::{Duration, Instant};

use super::claim::Claim;
use super::inbox::Inbox;
use super::messenger::Messenger;
use super::reasons::Outcome;
use super::ring::Waiting;
use super::sent::{Sent, Target};
use super::status::{self, QuestionState};
use super::wait::{LOOK_PERIOD, WaitOptions};
use crate::error::{Code, Error, Result};
use crate::session::{Identity, UnreadQuery};
use crate::time;

/// How long to wait for a message, unless the user says otherwise.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

pub struct GatherOptions {
    /// Its name, for errors.
    pub command: &'static str,
    pub timeout: Duration,
    /// When that ends.
    pub deadline: Instant,
    pub claim: Option<Claim>,
    /// Whether each answer is shown as soon as those before it have been. Otherwise all are shown at
    /// the end.
    pub is_streamed: bool,
    /// Whether an answer is shown even if it has been handed over before, as for a retry.
    pub shows_again: bool,
}

fn is_pending(found: &Result<QuestionState>) -> bool {
    match found {
        Ok(state) => state.is_open(),
        // A daemon may come back.
        Err(error) => matches!(error.code, Code::Unresponsive | Code::Unavailable),
    }
}

impl Messenger<'_> {
    /// The speaker's questions that are open, or whose answer or end it has not seen, in the order
    /// asked.
    pub fn outstanding(&self, options: &WaitOptions) -> Result<Vec<Sent>> {
        let elsewhere = self.elsewhere(options)?;
        let mut inbox = self.inbox_to_wait_in(options, elsewhere.as_ref())?;
        // Of a question that is also in the speaker's own store, that has the answer.
        if inbox.sources.len() > 1 && elsewhere.is_some() {
            inbox.sources.remove(0);
        }
        let mut all = inbox.questions()?;
        all.retain(|it| it.question.is_own && (it.is_open() || !it.question.is_settled));
        all.sort_by_key(|it| it.question.message.sent_at());
        let as_sent = |state: QuestionState| Sent {
            to: self.recipient(&state),
            message: self.localize(state.question.message, &state.store),
            reply: None,
            status: Some(state.status),
            target: Target {
                store: state.store,
                agent: state.question.named,
            },
        };
        Ok(all.into_iter().map(as_sent).collect())
    }

    /// Waits until each of `sent` is answered or has ended, and gives it to `show` with its reply
    /// and status. It fails unless all are answered.
    pub fn gather(
        &self,
        sent: &mut [Sent],
        options: &GatherOptions,
        mut show: impl FnMut(&[Sent]) -> Result<()>,
    ) -> Result<()> {
        if sent.is_empty() {
            return show(sent);
        }
        if let Some(claim) = &options.claim {
            claim.name_questions(sent.iter().map(|it| it.message.reference.as_str()));
        }
        let waiting = Waiting::begin(self, sent);
        let (mut found, mut shown) = (Vec::new(), 0);
        // The last look begins so early that it ends in time.
        let mut last_look = options.deadline;
        let mut look = |now: &Messenger<'_>| {
            let began = Instant::now();
            found.truncate(shown);
            found.extend(now.look_at(&sent[shown..]));
            let mut states = found.iter().flatten();
            let ring = waiting
                .as_ref()
                .and_then(|own| states.find_map(|it| own.ring_through(it, now)));
            let pending = found.iter().position(is_pending);
            let pending = pending.filter(|_| ring.is_none() && began < last_look);
            now.require_audience(options.command)?;
            let ready = match pending {
                Some(first) if options.is_streamed => first,
                Some(_) => 0,
                None => sent.len(),
            };
            if ready > shown {
                now.hand_over(
                    &mut sent[shown..ready],
                    &found[shown..ready],
                    options,
                    &mut show,
                )?;
                shown = ready;
            }
            let Some(first) = pending else {
                let outcome = Outcome {
                    found: &found,
                    ring,
                    timeout: options.timeout,
                };
                return now.conclude(options.command, sent, outcome).map(|()| true);
            };
            last_look = options.deadline - began.elapsed().min(LOOK_PERIOD);
            let until = last_look.min(Instant::now() + LOOK_PERIOD);
            now.sleep_until_answered(found[first].as_ref().ok(), until);
            Ok(false)
        };
        while !self.afresh(&mut look)? {}
        Ok(())
    }

    /// How each of `sent` stands now, by the speaker's own stores, or else by that of its session.
    pub fn look_at(&self, sent: &[Sent]) -> Vec<Result<QuestionState>> {
        let own = Inbox::of(self)
            .map(|inbox| inbox.sources)
            .unwrap_or_default();
        let mut stores = Vec::from_iter(own.iter().map(|it| &it.store));
        let own_count = stores.len();
        stores.extend(sent.iter().map(|it| &it.target.store));
        let mut found: HashMap<_, Result<QuestionState>> = HashMap::new();
        for (index, &store) in stores.iter().enumerate() {
            if stores[..index].contains(&store) {
                continue;
            }
            let is_there = |it: &&Sent| {
                it.target.store == *store || (index < own_count && it.message.question)
            };
            let missing = Vec::from_iter(
                sent.iter()
                    .filter(is_there)
                    .filter(|it| !found.contains_key(&it.key())),
            );
            let refs = Vec::from_iter(missing.iter().map(|it| it.message.reference.as_str()));
            match self.question_states(store, || self.client(store).questions_by_ref(&refs)) {
                Ok(states) => {
                    found.extend(states.into_iter().map(|it| (it.question.key(), Ok(it))))
                }
                Err(error) => {
                    let held = missing.iter().filter(|it| it.target.store == *store);
                    found.extend(held.map(|it| (it.key(), Err(error.clone()))));
                }
            }
        }
        let state = |it: &Sent| {
            found
                .get(&it.key())
                .cloned()
                .unwrap_or_else(|| Err(lost(it)))
        };
        sent.iter().map(state).collect()
    }

    /// Fills in `sent` by what was `found`, shows it, and marks that read.
    fn hand_over(
        &self,
        sent: &mut [Sent],
        found: &[Result<QuestionState>],
        options: &GatherOptions,
        show: &mut impl FnMut(&[Sent]) -> Result<()>,
    ) -> Result<()> {
        let mut handover =
            Inbox::of(self)?.take_turn(options.claim.as_ref(), Some(options.deadline))?;
        let mut marks = Vec::new();
        // Another reader may have had its turn since the last look.
        let is_closed = |it: &Result<QuestionState>| it.as_ref().is_ok_and(|it| !it.is_open());
        let again = match found.iter().any(is_closed) {
            true => self.look_at(sent),
            false => Vec::new(),
        };
        for (index, sent) in sent.iter_mut().enumerate() {
            let Ok(state) = &found[index] else { continue };
            sent.status = Some(state.status);
            if state.is_open() {
                continue;
            }
            let (mark, now) = (state.mark(), again[index].as_ref().unwrap_or(state));
            let is_new = !now.question.is_settled && handover.admits(&mark);
            let Some(mut reply) = state.question.reply.clone() else {
                marks.extend(is_new.then_some(mark));
                continue;
            };
            reply.repeat = !is_new || handover.may_repeat(&mark.reference);
            let reply = self.localize(reply, &state.store);
            if is_new || options.shows_again {
                sent.reply = Some(reply);
                marks.push(mark);
            } else {
                let history = self.history_command(&reply);
                self.warn(format_args!(
                    "{}: its answer goes to another reader; `{history}` shows it",
                    sent.to
                ));
            }
        }
        handover.offer(&marks);
        show(sent)?;
        if let Err(error) = handover.finish(marks) {
            self.warn(error);
        }
        Ok(())
    }

    /// Sleeps `until` then, or until the question of `state` is answered.
    fn sleep_until_answered(&self, state: Option<&QuestionState>, until: Instant) {
        let poll = |state: &QuestionState| {
            let (store, question) = (&state.store, &state.question);
            let query = UnreadQuery {
                after: Some(question.message.id),
                session: Some(question.message.session_name.clone()),
                from: question.named.as_ref().map(Identity::bare),
                ..self.query(store).ok()?
            };
            self.client(store).inbox(&query, Some(until)).ok()?.pop()
        };
        // The poll may fail or end early, and the next look then says why.
        if state.and_then(poll).is_none() {
            thread::sleep(time::left(until).unwrap_or_default());
        }
    }
}

/// The error for a question that is in no store any more.
fn lost(sent: &Sent) -> Error {
    match sent.target.store.exists() {
        true => status::deleted(&sent.message.reference),
        false => Error::new(
            Code::Ended,
            format!("{} cannot answer, because its checkout is gone", sent.to),
        ),
    }
}
