//! Waiting for the answers to questions.

use std::collections::{HashMap, HashSet};
use std::thread;
use std::time::{Duration, Instant};

use super::claim::Claim;
use super::handover::{Handover, Mark};
use super::inbox::{Caveat, Inbox, Received};
use super::messenger::Messenger;
use super::reasons::MOST_REASONS;
use super::sent::{Outcome, Sent};
use super::state::QuestionState;
use super::status::{self, Assessor};
use super::wait::{LOOK_PERIOD, WaitOptions};
use crate::error::{Code, Error, Result};
use crate::session::{Kind, Message, Status, UnreadQuery};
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

/// What a wait for answers prints on.
pub trait AnswerPrinter {
    fn note(&mut self, note: &Message);
    /// Returns once they have been written.
    fn print(&mut self, sent: &[Sent], messenger: &Messenger<'_>) -> Result<()>;
    /// Says why the wait is over without all its answers.
    fn fail(&mut self, error: &Error, messenger: &Messenger<'_>);
}

/// One wait for answers.
struct Gathering<'a> {
    sent: &'a mut [Sent],
    options: &'a GatherOptions,
    /// For each question, what the last look at it showed.
    found: Vec<Result<QuestionState>>,
    /// How many of them have been printed.
    shown: usize,
    /// Once it is over, why not all are answered.
    failure: Option<Code>,
}

fn is_pending(found: &Result<QuestionState>) -> bool {
    match found {
        Ok(state) => state.status().is_pending(),
        // A daemon may come back.
        Err(error) => matches!(error.code, Code::Unresponsive | Code::Unavailable),
    }
}

/// A question that has stalled or ended may yet be answered, while the wait for others goes on.
fn may_change(found: &Result<QuestionState>) -> bool {
    is_pending(found) || found.as_ref().is_ok_and(|it| it.question.reply.is_none())
}

impl Messenger<'_> {
    /// The speaker's questions that are open, or that it does not know to be closed, in the order asked.
    pub fn outstanding(&self, options: &WaitOptions) -> Result<Vec<Sent>> {
        let elsewhere = self.elsewhere(options)?;
        let mut inbox = self.inbox_to_wait_in(options, elsewhere.as_ref())?;
        // Of a question that is also in the speaker's own store, that has the answer.
        if inbox.sources.len() > 1 && elsewhere.is_some() {
            inbox.sources.remove(0);
        }
        let mut all = Vec::new();
        for source in inbox.with_stakes()? {
            let questions = self.client(&source.store).questions(&source.query)?;
            let own = questions.iter().filter(|it| it.is_own);
            all.extend(own.map(|it| Sent::of(it, &source.store, self)));
        }
        all.sort_by_key(|it| it.message.timestamp);
        Ok(all)
    }

    /// Waits until none of `sent` is unread or read, or until the speaker is asked something itself,
    /// and prints how each stands. Unless all are answered, it returns the code of what it has printed.
    pub fn gather(
        &self,
        sent: &mut [Sent],
        options: &GatherOptions,
        printer: &mut impl AnswerPrinter,
    ) -> Result<Option<Code>> {
        if sent.is_empty() {
            return printer.print(sent, self).map(|()| None);
        }
        if let Some(claim) = &options.claim {
            claim.name_questions(sent.iter().map(|it| it.message.reference.as_str()));
        }
        let mut gathering = Gathering {
            sent,
            options,
            found: Vec::new(),
            shown: 0,
            failure: None,
        };
        // The last look begins so early that it ends in time.
        let mut last_look = options.deadline;
        let mut look = |now: &Messenger<'_>| {
            let began = Instant::now();
            if gathering.look(now, began >= last_look, printer)? {
                return Ok(true);
            }
            last_look = options.deadline - began.elapsed().min(LOOK_PERIOD);
            let first = gathering.found.iter().find(|it| is_pending(it));
            let until = last_look.min(Instant::now() + LOOK_PERIOD);
            now.sleep_until_closed(first.and_then(|it| it.as_ref().ok()), until);
            Ok(false)
        };
        while !self.afresh(&mut look)? {}
        Ok(gathering.failure)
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
            let is_there = |it: &&Sent| it.target.store == *store || index < own_count;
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

    /// Sleeps `until` then, or until a message closes the question of `state`.
    fn sleep_until_closed(&self, state: Option<&QuestionState>, until: Instant) {
        let poll = |state: &QuestionState| {
            let (store, question) = (&state.store, &state.question);
            let query = UnreadQuery {
                after: Some(question.message.id),
                from: question.named.clone(),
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

impl Gathering<'_> {
    /// Prints what is ready and marks that read. Says whether the wait is over, as it is if this look
    /// `is_last`.
    fn look(
        &mut self,
        now: &Messenger<'_>,
        is_last: bool,
        printer: &mut impl AnswerPrinter,
    ) -> Result<bool> {
        let options = self.options;
        self.found.truncate(self.shown);
        self.found.extend(now.look_at(&self.sent[self.shown..]));
        now.require_audience(options.command)?;
        let is_waiting = self.found.iter().any(is_pending);
        let closed = self
            .found
            .iter()
            .take_while(|it| options.is_streamed && !may_change(it))
            .count();
        let mut inbox = Inbox::of(now)?.of_interruptions();
        let has_nothing = inbox.is_empty().unwrap_or(true);
        if is_waiting && !is_last && closed == self.shown && has_nothing {
            return Ok(false);
        }

        let mut handover = Handover::begin(now, options.claim.as_ref(), Some(options.deadline))?;
        now.require_audience(options.command)?;
        let (notes, asked) = self.interruptions(&mut inbox, &mut handover, is_waiting)?;
        let is_over = !is_waiting || is_last || !asked.is_empty();
        let ready = if is_over { self.sent.len() } else { closed };
        let mut marks = Vec::from_iter(notes.iter().chain(&asked).map(|it| it.mark.clone()));
        // An outcome is told only by the array or by the last error, and not by the one for being asked.
        if is_over && (asked.is_empty() || !options.is_streamed) {
            marks.extend(self.outcomes().filter(|it| handover.admits(it)));
        }
        for Received { message, .. } in asked {
            let mut unshown = self.sent.iter().skip(self.shown);
            let about =
                unshown.position(|it| message.reply_to_ref.as_ref() == Some(&it.message.reference));
            self.sent[self.shown + about.unwrap_or(0)]
                .outcome
                .asked
                .push(message);
        }
        marks.extend(self.fill_in(ready, now, &mut handover));
        handover.offer(&marks);
        notes.iter().for_each(|it| printer.note(&it.message));
        if ready > self.shown {
            printer.print(&self.sent[self.shown..ready], now)?;
            self.shown = ready;
        }
        let conclude = || now.conclude(options.command, options.timeout, self.sent, &self.found);
        if is_over && let Err(error) = conclude() {
            printer.fail(&error, now);
            self.failure = Some(error.code);
        }
        if let Err(error) = handover.finish(marks) {
            now.warn(error);
        }
        Ok(is_over)
    }

    /// The unread notes on its questions, and if it `is_waiting` for any, the questions that end that:
    /// those that ask back, and for a connected agent, all.
    fn interruptions(
        &self,
        inbox: &mut Inbox<'_>,
        handover: &mut Handover<'_>,
        is_waiting: bool,
    ) -> Result<(Vec<Received>, Vec<Received>)> {
        let is_connected = inbox.messenger.me()?.connection().is_some();
        let own: HashSet<&String> = self.sent.iter().map(|it| &it.message.reference).collect();
        let mut wanted = Vec::new();
        while let batch = inbox.next_batch(handover)?
            && !batch.is_empty()
        {
            let open = batch
                .into_iter()
                .filter(|it| it.caveat != Some(Caveat::Closed));
            wanted.extend(open.filter(|Received { message, .. }| {
                let is_about_own = message
                    .reply_to_ref
                    .as_ref()
                    .is_some_and(|it| own.contains(it));
                match message.kind {
                    Kind::Note => is_about_own,
                    _ => is_waiting && (is_about_own || is_connected),
                }
            }));
        }
        Ok(wanted
            .into_iter()
            .partition(|it| it.message.kind == Kind::Note))
    }

    /// What marks as told each question that has stalled, ended or been cancelled, and that it names.
    fn outcomes(&self) -> impl Iterator<Item = Mark> {
        let is_answered = |it: &QuestionState| it.status() == Status::Answered;
        let missing = self
            .found
            .iter()
            .filter(move |it| !it.as_ref().is_ok_and(is_answered));
        let named = missing.take(if self.options.is_streamed {
            MOST_REASONS
        } else {
            usize::MAX
        });
        let is_untold = |it: &&QuestionState| it.is_news() || it.status() == Status::Cancelled;
        named
            .flatten()
            .filter(is_untold)
            .filter_map(QuestionState::mark)
    }

    /// Fills in the unshown questions before `ready` by what was found, and returns what marks their
    /// replies as read.
    fn fill_in(
        &mut self,
        ready: usize,
        now: &Messenger<'_>,
        handover: &mut Handover<'_>,
    ) -> Vec<Mark> {
        let sent = &mut self.sent[self.shown..ready];
        let found = &self.found[self.shown..ready];
        // Another reader may have had its turn since the last look.
        let has_reply = |it: &QuestionState| it.question.reply.is_some();
        let again = match found.iter().flatten().any(has_reply) {
            true => now.look_at(sent),
            false => Vec::new(),
        };
        let (mut assessor, mut marks) = (Assessor::new(now), Vec::new());
        for (index, sent) in sent.iter_mut().enumerate() {
            let Ok(state) = &found[index] else { continue };
            let asked = std::mem::take(&mut sent.outcome.asked);
            sent.outcome = Outcome {
                asked,
                ..assessor.outcome(state)
            };
            let Some(mark) = state.mark() else { continue };
            let Some(mut reply) = sent.outcome.reply.take() else {
                continue;
            };
            let latest = again[index].as_ref().unwrap_or(state);
            let is_new = !latest.question.is_settled && handover.admits(&mark);
            reply.repeat = !is_new || handover.may_repeat(&mark);
            if is_new || self.options.shows_again {
                sent.outcome.reply = Some(reply);
                marks.push(mark);
            } else {
                let history = now.history_command(&reply);
                now.warn(format_args!(
                    "{}: its answer goes to another reader; `{history}` shows it",
                    sent.to
                ));
            }
        }
        marks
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
