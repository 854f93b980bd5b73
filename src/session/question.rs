//! A question, as a journal knows it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::identity::Identity;
use super::kind::Kind;
use super::model::{Message, Party};
use crate::keyword::keyword_enum;
use crate::project::CheckoutId;
use crate::time::Timestamp;

/// How long a question stays open while no running agent holds it.
pub const QUESTION_LIFE: Duration = Duration::from_secs(86_400);

/// The most characters that are kept of an agent's last words.
pub const LAST_WORDS_LIMIT: usize = 2000;

keyword_enum! {
    /// In the order of how far a question is from an answer.
    Status {
        /// Nobody has got it.
        Unread = "unread",
        /// It was handed over.
        Read = "read",
        /// Its agent has stopped with no answer, and nothing will start that again.
        Stalled = "stalled",
        /// Nobody is left to answer it. A later answer still arrives.
        Ended = "ended",
        Cancelled = "cancelled",
        Failed = "failed",
        Answered = "answered",
    }
}

impl Status {
    /// That of a question which a message of this `kind` has closed.
    pub fn closed_by(kind: Kind) -> Self {
        match kind {
            Kind::Cancel => Self::Cancelled,
            Kind::Failure => Self::Failed,
            _ => Self::Answered,
        }
    }

    /// Whether an answer may come with nobody's help.
    pub fn is_pending(self) -> bool {
        matches!(self, Self::Unread | Self::Read)
    }

    pub fn is_open(self) -> bool {
        self.is_pending() || self == Self::Stalled
    }
}

/// How a question stands.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Progress {
    pub status: Status,
    /// Why it is stalled, has ended or is still unread.
    pub reason: Option<String>,
    /// The final text of the turn that has stalled.
    pub last_words: Option<String>,
    /// When it stalled, which tells one stall from the next.
    pub stalled_at: Option<Timestamp>,
}

impl From<Status> for Progress {
    fn from(status: Status) -> Self {
        Self {
            status,
            reason: None,
            last_words: None,
            stalled_at: None,
        }
    }
}

/// Word of a question that no message brings: what its asker has been told, or what the machine that
/// it went to has reported.
#[derive(Clone, Deserialize, Serialize)]
pub struct StatusUpdate {
    /// The id and the time of the question in this store.
    pub id: u64,
    pub timestamp: Timestamp,
    /// As in [`Question`].
    pub named: Option<String>,
    #[serde(default)]
    pub is_from_host: bool,
    #[serde(flatten)]
    pub progress: Progress,
}

/// What a journal knows of a question, or of one named agent's part in a question to everyone.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Question {
    pub message: Message,
    /// That agent, whose answer alone will do.
    pub named: Option<String>,
    /// Those who have got it.
    pub readers: Vec<Party>,
    /// The checkout that gets its copy, if it is addressed to an agent that is not of this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub copied_to: Option<CheckoutId>,
    /// The message that has closed it.
    pub reply: Option<Message>,
    /// The latest notes for its sender, oldest first.
    pub notes: Vec<Message>,
    /// The ids of the replies that reach its sender, whatever that accepts.
    pub awaited: Vec<u64>,
    /// The last stall or end that its sender has been told of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub told: Option<Progress>,
    /// For a question to another machine, the last report from there, and when that came.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub report: Option<(Progress, Timestamp)>,
    /// Whether its sender knows that it is closed.
    pub is_settled: bool,
    /// Whether the reader of the query has sent it. With no reader, whether its sender reads this store.
    pub is_own: bool,
}

impl Question {
    /// Whether an agent of this `name` has got it.
    pub fn is_read_by(&self, name: &str) -> bool {
        self.readers.iter().any(|it| it.identity.name == name)
    }

    /// What tells it from every other, in whichever store.
    pub fn key(&self) -> (String, Option<String>) {
        (self.message.reference.clone(), self.named.clone())
    }

    /// The one agent that it is for, if there is one.
    pub fn recipient(&self) -> Option<Identity> {
        let to = self.message.to_agent.as_ref().map(|it| it.identity.clone());
        to.or_else(|| self.named.clone().map(Identity::bare))
    }
}
