//! Why a question has no answer, and how a wait for answers ends.

use std::time::Duration;

use super::delay::cause;
use super::holders::{Connected, is_recipient};
use super::messenger::Messenger;
use super::progress::overall;
use super::sent::{Outcome, Sent};
use super::state::QuestionState;
use super::status::{Assessor, deleted};
use crate::agent::Obstacle;
use crate::error::{Code, Error, Result};
use crate::keyword::Keyword;
use crate::session::{Kind, Message, Progress, Status};
use crate::text;
use crate::tools::state::State;

/// The most questions that an error names.
pub(super) const MOST_REASONS: usize = 20;

impl Assessor<'_> {
    /// How `state` stands, also with the reason if it is unread. That takes a look at every process.
    pub fn explained(&mut self, state: &QuestionState) -> Progress {
        let mut progress = state.progress.clone();
        if progress.status == Status::Unread && progress.reason.is_none() {
            progress.reason = self.why_unread(state);
        }
        progress
    }

    /// The same with its replies, as its asker is shown that.
    pub(super) fn outcome(&mut self, state: &QuestionState) -> Outcome {
        let Progress {
            status,
            reason,
            last_words,
            ..
        } = self.explained(state);
        let localize = |it: &Message| self.messenger.localize(it.clone(), &state.store);
        let reply = state.question.reply.as_ref();
        Outcome {
            reply: reply.filter(|it| it.kind != Kind::Cancel).map(localize),
            status: Some(status),
            reason,
            notes: state.question.notes.iter().map(localize).collect(),
            last_words,
            asked: Vec::new(),
        }
    }

    fn why_unread(&mut self, state: &QuestionState) -> Option<String> {
        let messenger = self.messenger;
        let store = state.checkout.as_ref()?;
        let to = state.question.recipient();
        let asker = state.question.message.from_agent.as_ref();
        let recipients = self.connected.recipients(store, &state.question);
        let Some(record) = recipients.first() else {
            let mut records = self.connected.around(store).iter();
            return Some(if !messenger.unconnected(store, to.as_ref()).is_empty() {
                cause(&Obstacle::NotConnected).into()
            } else if records.any(|it| is_recipient(it, store, to.as_ref())) {
                "only its asker is there".into()
            } else {
                "not running".into()
            });
        };
        let from = asker.and_then(|it| messenger.store_of(it, &state.store));
        let refusal = record.refusal(store, from.as_ref().map(|it| &it.repository));
        let state = messenger.turn_state_of(record);
        Some(match refusal.or_else(|| record.obstacle(state)) {
            Some(Obstacle::NoWaiter) | None if state == State::Working => "working".into(),
            Some(obstacle) => cause(&obstacle).into(),
            None => "about to be woken".into(),
        })
    }
}

impl Messenger<'_> {
    /// Fails unless all of `sent` is answered, by what the last look has `found`. `command` has waited
    /// for up to `timeout`.
    pub(super) fn conclude(
        &self,
        command: &str,
        timeout: Duration,
        sent: &[Sent],
        found: &[Result<QuestionState>],
    ) -> Result<()> {
        if let Some(question) = sent.iter().flat_map(|it| &it.outcome.asked).next() {
            return Err(self.asked(command, question));
        }
        let mut missing = Vec::from_iter(sent.iter().zip(found));
        missing.retain(|(sent, _)| sent.outcome.status != Some(Status::Answered));
        if missing.is_empty() {
            return Ok(());
        }
        let unnamed = missing.split_off(missing.len().min(MOST_REASONS)).len();
        let wait = self.command("wait", self.home());
        let (recipients, later) = match sent {
            [one] => {
                let reference = &one.message.reference;
                let later = format!(
                    "; the message was stored as {reference}, and `{wait}` gets a later reply"
                );
                match &found[0] {
                    Err(error) if error.code == Code::Conflict => return Err(error.clone()),
                    Err(error) => return Err(error.clone().and(later)),
                    Ok(state) if state.is_deleted => return Err(deleted(reference)),
                    Ok(_) => (String::new(), later),
                }
            }
            _ => {
                let mut silent = Vec::from_iter(missing.iter().map(|(sent, _)| sent.to.as_str()));
                silent.dedup();
                let later = format!("; the message was stored, and `{wait}` gets later replies");
                (format!(" from {}", silent.join(", ")), later)
            }
        };
        let explain = |(one, found): &(&Sent, &Result<QuestionState>)| match sent.len() {
            1 => self.reason(found),
            _ => format!("{}: {}", one.message.reference, self.reason(found)),
        };
        let mut reasons = Vec::from_iter(missing.iter().map(explain));
        reasons.extend((unnamed > 0).then(|| format!("and {unnamed} more")));
        let reasons = reasons.join("; ");
        let status = overall(found.iter().flatten().map(QuestionState::status));
        let code = match (status, found.iter().find_map(|it| it.as_ref().err())) {
            (Status::Unread | Status::Read, _) => Code::Timeout,
            (_, Some(error)) => error.code,
            (Status::Stalled, _) => Code::Stalled,
            (Status::Ended, _) => Code::Ended,
            (Status::Cancelled, _) => Code::Cancelled,
            (Status::Failed | Status::Answered, _) => Code::Failed,
        };
        let why = match code {
            Code::Timeout => {
                let timeout = humantime::format_duration(timeout);
                format!("no reply{recipients} within {timeout}; {reasons}{later}")
            }
            Code::Failed | Code::Cancelled => reasons,
            _ => format!("no reply{recipients}; {reasons}{later}"),
        };
        Err(Error::new(code, format!("{command}: {why}")))
    }

    fn reason(&self, found: &Result<QuestionState>) -> String {
        let state = match found {
            Ok(state) => state,
            Err(error) => return error.message.clone(),
        };
        let to = self.recipient(&state.question, &state.store);
        let reason = state.progress.reason.as_deref();
        match state.status() {
            Status::Unread | Status::Read => self.whereabouts(state, to),
            Status::Stalled => format!("{to} has stalled: {}", reason.unwrap_or_default()),
            Status::Ended => format!("{to} {}", reason.unwrap_or("will not answer")),
            Status::Cancelled => format!("the question to {to} has been cancelled"),
            Status::Failed | Status::Answered => format!("{to} could not do it"),
        }
    }

    /// For each agent that an open question is for, whether it has got that, and its state.
    fn whereabouts(&self, state: &QuestionState, recipient: String) -> String {
        let (question, to) = (&state.question, state.question.recipient());
        let is_read = state.status() == Status::Read;
        let Some(store) = &state.checkout else {
            let got = if is_read {
                "has"
            } else {
                "is not known to have"
            };
            return format!("{recipient} {got} got it");
        };
        let describe = |address: String, has_got: bool, state: &str| {
            let has = if has_got { "has" } else { "has not" };
            format!("{address} {has} got it, and is {state}")
        };
        let mut lines = Vec::new();
        for record in Connected::default().around(store) {
            let is_holder = state.holders.iter().any(|it| it.path == record.path);
            if let Some(home) = store.sibling(&record.seat.store)
                && (is_holder || is_recipient(record, store, to.as_ref()))
                && !self.is_speaker(&home, &record.seat.name)
            {
                let address = self.address(&home, record.name());
                lines.push(describe(
                    address,
                    is_holder && is_read,
                    self.state_of(record).word(),
                ));
            }
        }
        for agent in self.unconnected(store, to.as_ref()) {
            let address = self.address(store, agent.name());
            let has_got = question.is_read_by(&agent.mail_name());
            lines.push(describe(address, has_got, agent.state.word()));
        }
        if lines.is_empty() {
            return describe(recipient, is_read, "not running");
        }
        lines.join("; ")
    }

    fn asked(&self, command: &str, question: &Message) -> Error {
        let why = format!(
            "{command}: {} asks you something, and your own questions stay open; answer with `{}`, and then `{} --replies` goes on waiting",
            text::agent_label(&question.from),
            self.reply_command(question, "TEXT"),
            self.command("wait", self.home()),
        );
        Error::new(Code::Asked, why)
    }
}
