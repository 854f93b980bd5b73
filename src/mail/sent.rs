//! Whom a message has gone to.

use serde::Serialize;

use super::status::Status;
use crate::address::Recipient;
use crate::project::Store;
use crate::session::Message;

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
    pub reply: Option<Message>,
    /// `None` unless it is a question.
    pub status: Option<Status>,
}

impl Sent {
    /// Where it shares a message that went to everyone, the agent whose own answer alone will do.
    pub fn named(&self) -> Option<String> {
        self.target
            .agent
            .clone()
            .filter(|_| self.message.to.is_none())
    }

    /// As [`Question::key`](crate::session::Question::key).
    pub(super) fn key(&self) -> (String, Option<String>) {
        (self.message.reference.clone(), self.named())
    }
}
