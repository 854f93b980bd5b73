//! How a wait for answers ends: each missing one has its reason.

use std::time::Duration;

use super::delay::is_recipient;
use super::messenger::Messenger;
use super::sent::Sent;
use super::status::{Connected, QuestionState, Status, deleted};
use crate::error::{Code, Error, Result};
use crate::keyword::Keyword;
use crate::text;

/// The most characters of a question that an error quotes.
const QUOTE_LIMIT: usize = 1000;

/// The most questions that an error names.
const MOST_REASONS: usize = 20;

/// What a wait has come to.
pub struct Outcome<'a> {
    /// For each question, what the last look at it showed.
    pub found: &'a [Result<QuestionState>],
    /// If the speaker is part of a ring, the question that it holds up.
    pub ring: Option<QuestionState>,
    pub timeout: Duration,
}

impl Messenger<'_> {
    /// Fails unless all of `sent` is answered. `command` is for the error.
    pub(super) fn conclude(
        &self,
        command: &str,
        sent: &[Sent],
        outcome: Outcome<'_>,
    ) -> Result<()> {
        if let Some(owed) = outcome.ring {
            return Err(self.deadlock(command, owed));
        }
        let mut missing = Vec::from_iter(sent.iter().zip(outcome.found));
        missing.retain(|(sent, _)| sent.status != Some(Status::Answered));
        if missing.is_empty() {
            return Ok(());
        }
        let unnamed = missing.split_off(missing.len().min(MOST_REASONS)).len();
        let (recipients, later) = match sent {
            [one] => {
                let (id, wait) = (one.message.id, self.command("wait", self.home()));
                let later =
                    format!("the message was stored as #{id}, and `{wait}` gets a later reply");
                match &outcome.found[0] {
                    Err(error) if error.code == Code::Conflict => return Err(error.clone()),
                    Err(error) => return Err(error.clone().and(format!("; {later}"))),
                    Ok(state) if state.is_deleted => return Err(deleted(&one.message.reference)),
                    Ok(_) => (String::new(), later),
                }
            }
            _ => {
                let mut silent = Vec::from_iter(missing.iter().map(|(sent, _)| sent.to.as_str()));
                silent.dedup();
                let wait = self.command("wait", self.home());
                let later = format!("the message was stored, and `{wait}` gets later replies");
                (format!(" from {}", silent.join(", ")), later)
            }
        };
        let explain = |(one, found): &(&Sent, &Result<QuestionState>)| match sent.len() {
            1 => self.reason(found),
            _ => format!("#{}: {}", one.message.id, self.reason(found)),
        };
        let mut reasons = Vec::from_iter(missing.iter().map(explain));
        reasons.extend((unnamed > 0).then(|| format!("and {unnamed} more")));
        let mut why = format!("{command}: no reply{recipients}");
        let failure = outcome.found.iter().find_map(|it| it.as_ref().err());
        let mut code = failure.map_or(Code::Ended, |error| error.code);
        if outcome.found.iter().flatten().any(QuestionState::is_open) {
            code = Code::Timeout;
            why += &format!(" within {}", humantime::format_duration(outcome.timeout));
        }
        why += &format!("; {}; {later}", reasons.join("; "));
        Err(Error::new(code, why))
    }

    fn reason(&self, found: &Result<QuestionState>) -> String {
        match found {
            Ok(open) if open.is_open() => self.whereabouts(open),
            Ok(ended) => format!("{} {}", self.recipient(ended), ended.cause_of_end()),
            Err(error) => error.message.clone(),
        }
    }

    /// For each agent that an open question is for, whether it has got that, and its state.
    fn whereabouts(&self, state: &QuestionState) -> String {
        let (question, to) = (&state.question, state.question.recipient());
        let is_read = state.status == Status::Read;
        let Some(store) = &state.checkout else {
            let got = if is_read {
                "has"
            } else {
                "is not known to have"
            };
            return format!("{} {got} got it", self.recipient(state));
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
                let address = self.address(&home, Some(&record.seat.name));
                lines.push(describe(address, is_holder, self.state_of(record).word()));
            }
        }
        for agent in self.unconnected(store, to.as_ref()) {
            let (address, name) = (self.address(store, agent.name()), agent.mail_name());
            let has_got = question.readers.iter().any(|it| it.identity.name == name);
            lines.push(describe(address, has_got, agent.state.word()));
        }
        if lines.is_empty() {
            return describe(self.recipient(state), is_read, "not running");
        }
        lines.join("; ")
    }

    fn deadlock(&self, command: &str, owed: QuestionState) -> Error {
        let asked = self.localize(owed.question.message, &owed.store);
        let why = format!(
            "{command}: no reply can come while this waits, because {} is waiting for your answer to #{}: \"{}\"; \
             answer with `{}`, and then `{} --replies` gets yours",
            asked.from,
            asked.id,
            text::excerpt(&asked.content, QUOTE_LIMIT),
            self.reply_command(&asked),
            self.command("wait", self.home()),
        );
        Error::new(Code::Deadlock, why)
    }
}
