//! Whom a message has gone to, and what has come of it.

use serde::{Deserialize, Serialize};

use super::messenger::Messenger;
use crate::address::Recipient;
use crate::project::Store;
use crate::session::{Message, Question, Status};

/// Everyone in a store's checkout, or one agent there.
#[derive(Clone, PartialEq)]
pub struct Target {
    pub store: Store,
    pub agent: Option<String>,
}

impl From<Recipient> for Target {
    fn from(Recipient { project, agent }: Recipient) -> Self {
        let store = project.store();
        Self { store, agent }
    }
}

/// A message, as one address got it. It is an element of the JSON for several addresses.
#[derive(Serialize)]
pub struct Sent {
    #[serde(skip)]
    pub target: Target,
    /// The address, as it was given.
    pub to: String,
    pub message: Message,
    #[serde(flatten)]
    pub outcome: Outcome,
}

/// What has come of a message so far.
#[derive(Default, Deserialize, Serialize)]
pub struct Outcome {
    /// Its answer, or the word that it has failed.
    pub reply: Option<Message>,
    /// `None` unless it is a question.
    pub status: Option<Status>,
    pub reason: Option<String>,
    pub notes: Vec<Message>,
    pub last_words: Option<String>,
    /// The questions for its sender that have ended the wait for it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub asked: Vec<Message>,
}

impl Sent {
    /// `message` as it has just been stored for `target`, whose address is `to`.
    pub fn new(target: Target, to: String, message: Message) -> Self {
        let outcome = Outcome {
            status: message.question.then_some(Status::Unread),
            ..Outcome::default()
        };
        Self {
            target,
            to,
            message,
            outcome,
        }
    }

    /// `question`, which `store` holds.
    pub(super) fn of(question: &Question, store: &Store, messenger: &Messenger<'_>) -> Self {
        let target = Target {
            store: store.clone(),
            agent: question.named.clone(),
        };
        let message = messenger.localize(question.message.clone(), store);
        Self::new(target, messenger.recipient(question, store), message)
    }

    /// Where it shares a message that went to everyone, the agent whose own answer alone will do.
    pub fn named(&self) -> Option<String> {
        self.target
            .agent
            .clone()
            .filter(|_| self.message.to.is_none())
    }

    /// As [`Question::key`].
    pub(super) fn key(&self) -> (String, Option<String>) {
        (self.message.reference.clone(), self.named())
    }
}
