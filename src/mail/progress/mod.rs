//! How a question stands, as a state machine. It reads no file and no clock.

#[cfg(test)]
mod tests;

use std::time::Duration;

use crate::agent::BRAKED;
use crate::session::{Kind, Progress, Status};
use crate::time::Timestamp;
use crate::tools::ending::{Ending, TurnEnd};

/// How long a user who has interrupted an agent may take over the next prompt.
pub const PROMPT_PATIENCE: Duration = Duration::from_secs(60);

/// All that is known of a question.
#[derive(Default)]
pub struct Facts {
    /// The kind of the message that has closed it.
    pub closed_by: Option<Kind>,
    /// The last stall or end that its asker has been told of.
    pub told: Option<Progress>,
    /// What the machine that it went to has last reported.
    pub report: Option<Progress>,
    pub is_deleted: bool,
    pub is_checkout_gone: bool,
    pub is_read: bool,
    /// Whether a day has passed since it was asked, or since that report.
    pub is_old: bool,
    /// The agents whose question it is: the one that it was put to, and those that have got it.
    pub holders: Vec<Holder>,
    /// While it has none and is unread, the connected agents that are to get it.
    pub prospects: Vec<Holder>,
}

#[derive(Clone)]
pub enum Holder {
    Exited,
    Cleared,
    /// It is in a turn, or something is going to start one.
    Busy,
    Stopped(Stop),
}

/// An agent whose turn is over, and which nothing is going to wake.
#[derive(Clone)]
pub struct Stop {
    pub end: TurnEnd,
    pub idle_for: Duration,
    pub is_braked: bool,
    /// Whether it had the question when that turn ended.
    pub had_it: bool,
    pub reminded_at: Option<Timestamp>,
    /// The time of its latest note on the question.
    pub noted_at: Option<Timestamp>,
    pub last_words: Option<String>,
}

/// The rule. What a message has closed is closed, whatever else has happened.
pub fn progress(facts: &Facts) -> Progress {
    if let Some(kind) = facts.closed_by {
        return Status::closed_by(kind).into();
    }
    let is_final = |it: &&Progress| !it.status.is_open();
    if let Some(report) = facts.report.as_ref().filter(is_final) {
        return report.clone();
    }
    if let Some(reason) = reason_for_end(facts) {
        return Progress {
            reason: Some(reason.into()),
            ..Status::Ended.into()
        };
    }
    // An asker who has been told not to wait is not made to wait again, as by a resume.
    if let Some(known) = facts
        .told
        .as_ref()
        .filter(is_final)
        .or(facts.report.as_ref())
    {
        return known.clone();
    }
    let agents = facts.holders.iter().chain(&facts.prospects);
    let stalls = agents.filter_map(|holder| match holder {
        Holder::Exited | Holder::Cleared => None,
        Holder::Busy => Some(None),
        Holder::Stopped(stop) => Some(stop.stall()),
    });
    let stalls: Vec<Progress> = stalls.collect::<Option<_>>().unwrap_or_default();
    let unstalled = if facts.is_read {
        Status::Read
    } else {
        Status::Unread
    };
    let latest = stalls.into_iter().max_by_key(|it| it.stalled_at);
    latest.unwrap_or(unstalled.into())
}

/// How a question stands of which nothing is left.
pub fn progress_of_deleted() -> Progress {
    progress(&Facts {
        is_deleted: true,
        ..Facts::default()
    })
}

/// It follows the address of whoever was asked.
fn reason_for_end(facts: &Facts) -> Option<&'static str> {
    let is_running = |it: &Holder| matches!(it, Holder::Busy | Holder::Stopped(_));
    match facts.holders.last() {
        _ if facts.is_deleted => Some("cannot answer, because the question has been deleted there"),
        _ if facts.is_checkout_gone => Some("cannot answer, because its checkout is gone"),
        _ if facts.holders.iter().any(is_running) => None,
        Some(Holder::Cleared) => Some("has cleared its conversation without answering"),
        Some(_) => Some("has exited without answering"),
        None if !facts.is_old => None,
        None if facts.report.is_some() => Some("has not been heard of for a day"),
        None => Some("has not answered, and no running agent has held the question for a day"),
    }
}

impl Stop {
    pub fn is_due_reminder(&self) -> bool {
        self.had_it && self.end.ending == Ending::Finished && self.reminded_at.is_none()
    }

    pub fn stall(&self) -> Option<Progress> {
        let (reason, at) = match (self.end.ending, self.reminded_at) {
            (Ending::Failed, _) => (self.end.error.as_deref().unwrap_or("an error"), self.end.at),
            _ if self.is_braked => (BRAKED, self.end.at),
            (Ending::Interrupted, _) if self.idle_for < PROMPT_PATIENCE => return None,
            (Ending::Interrupted, _) => ("interrupted by its user", self.end.at),
            _ if !self.had_it => return None,
            (Ending::Finished, Some(at)) if self.noted_at >= Some(at) => return None,
            // The turns that its user begins after that are the same stall.
            (Ending::Finished, Some(at)) => ("ignored the reminder", at),
            (Ending::Finished, None) => ("stopped without answering", self.end.at),
        };
        Some(Progress {
            status: Status::Stalled,
            reason: Some(reason.into()),
            last_words: self.last_words.clone().filter(|_| self.had_it),
            stalled_at: Some(at),
        })
    }
}

/// Whether `now` is an outcome that no message brings, and that the asker has not been `told`.
pub fn is_news(now: &Progress, told: Option<&Progress>) -> bool {
    let is_it = |it: &Progress| (it.status, it.stalled_at) == (now.status, now.stalled_at);
    matches!(now.status, Status::Stalled | Status::Ended) && !told.is_some_and(is_it)
}

/// What a wait for several questions comes to: the status that is furthest from an answer.
pub fn overall(statuses: impl Iterator<Item = Status>) -> Status {
    statuses.min().unwrap_or(Status::Answered)
}
