//! A question, as a journal knows it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::identity::Identity;
use super::model::{Message, Party};
use crate::project::CheckoutId;

/// The longest that a question stays open.
pub const QUESTION_LIFE: Duration = Duration::from_secs(86_400);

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
    pub reply: Option<Message>,
    /// The ids of the replies that reach its sender, whatever that accepts.
    #[serde(default)]
    pub awaited: Vec<u64>,
    /// Whether its sender has read the reply, or with none, has been told that it has ended.
    pub is_settled: bool,
    /// Whether the reader of the query has sent it, and not received it.
    pub is_own: bool,
}

impl Question {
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
