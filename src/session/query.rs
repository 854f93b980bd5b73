//! Which messages a reader asks for.

use serde::{Deserialize, Serialize};

use super::identity::{Checkout, Identity};
use super::kind::Kind;
use super::model::Message;
use crate::agent::ConversationId;
use crate::project::CheckoutId;
use crate::time::Timestamp;

/// What a look at an agent's messages in one store shows.
#[derive(Deserialize, Serialize)]
pub struct Glance {
    /// How many are unread.
    pub count: usize,
    /// How many of those are notes.
    pub notes: usize,
    /// How many more there are, which `not_before` has left out.
    pub stale: usize,
    /// How many questions the reader has got or is to get, and nothing has closed.
    pub owes: usize,
    /// How many it has asked, and are open as far as it has been told.
    pub awaits: usize,
    /// Whether it has a stake in any question.
    pub has_stake: bool,
    /// When anyone last asked a question there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_question: Option<Timestamp>,
    /// The checkouts whose messages `only_from` has left out. `None` is that of a bare name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub refused: Vec<Option<Checkout>>,
}

/// Which messages a reader is waiting for. Its own are never among them.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct UnreadQuery {
    pub reader: Identity,
    /// When the reader started. Older messages for everyone are left out if anyone has read them.
    pub started_at: Option<Timestamp>,
    /// Only those that were first stored in this checkout, and so did not come with a clone.
    pub only_local: bool,
    /// Only what the agents of these checkouts have sent, and the replies that the reader awaits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub only_from: Option<Vec<Checkout>>,
    /// Only the replies to what this conversation has sent under the reader's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub via: Option<ConversationId>,
    /// Only the replies to the reader's conversation.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub only_replies: bool,
    /// Also the replies to these conversations, which the reader's has taken the place of.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<ConversationId>,
    /// Of what is for the reader's name, only what was stored then or later.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_before: Option<Timestamp>,
    /// Only those of these kinds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kinds: Option<Vec<Kind>>,
    /// Only those in the session of this name.
    pub session: Option<String>,
    /// Only those that are addressed to the reader, or are in sessions that it wrote in.
    pub joined: bool,
    /// Only the copies of this checkout's messages.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<CheckoutId>,
    /// Whether to leave out what is due to the reader as a copy. Otherwise that is left out only
    /// once it has been copied, and never for a bare name.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub skips_due: bool,
    /// Only those with a greater id.
    pub since: u64,
    /// In place of the unread ones, the answer to the message with this id, read or not.
    pub after: Option<u64>,
    /// When that message was stored. Another with its id is an error.
    pub asked_at: Option<Timestamp>,
    /// Only an answer from the agent of this name.
    pub from: Option<String>,
}

impl UnreadQuery {
    /// All that `reader` gets: for a visitor, only what it has a part in.
    pub fn of(reader: Identity) -> Self {
        let joined = reader.visitor().is_some();
        Self {
            reader,
            joined,
            ..Self::default()
        }
    }
}

/// Which messages of a session to read.
#[derive(Debug, Default)]
pub struct Page {
    /// Only those with a greater id.
    pub since: u64,
    /// Only those of this sender.
    pub from: Option<String>,
    /// Only the last so many of those.
    pub limit: Option<usize>,
}

impl Page {
    /// Its part of `messages`, which are in order.
    pub fn select(&self, mut messages: Vec<Message>) -> Vec<Message> {
        let is_from = |it: &Message| self.from.as_ref().is_none_or(|from| *from == it.sender);
        messages.retain(|message| message.id > self.since && is_from(message));
        let surplus = messages
            .len()
            .saturating_sub(self.limit.unwrap_or(usize::MAX));
        messages.split_off(surplus)
    }
}
