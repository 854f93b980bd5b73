//! A project's conversations: the store, its journal, and the totals for each sender.
//!
//! The journal is the truth. The index is what replaying it gives, and holds no message text.
//! A change is checked against the index, synced to the journal, and only then applied and acknowledged.
//! The index has its own mutex, never held across I/O, so a slow disk delays writers alone.

mod index;
mod journal;
mod record;
mod store;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use store::{BATCH, Inbox, Store, last_sent};

use crate::error::{Code, Error, Result};
use crate::os::files;
use crate::time::Timestamp;

/// The most bytes in a message's text.
pub const MESSAGE_LIMIT: usize = 1 << 20;

/// The most bytes that this text takes in JSON, which spells a control character in six.
pub const ESCAPED_LIMIT: usize = 6 * MESSAGE_LIMIT;

/// Refuses a message that is blank or too long.
pub fn check_content(content: &[u8]) -> Result<()> {
    if content.len() > MESSAGE_LIMIT {
        Err(Error::new(
            Code::TooLarge,
            format!(
                "message: larger than the limit of {}",
                files::size(MESSAGE_LIMIT)
            ),
        ))
    } else if content.trim_ascii().is_empty() {
        Err(Error::usage("message: must not be empty"))
    } else {
        Ok(())
    }
}

/// A session's number, written `sess_1`.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(into = "String", try_from = "String")]
pub struct SessionId(u64);

impl SessionId {
    /// Reads the written form.
    pub fn parse(text: &str) -> Option<Self> {
        text.strip_prefix("sess_")?.parse().ok().map(Self)
    }
}

impl fmt::Display for SessionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sess_{}", self.0)
    }
}

impl From<SessionId> for String {
    fn from(id: SessionId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for SessionId {
    type Error = &'static str;

    fn try_from(text: String) -> std::result::Result<Self, Self::Error> {
        Self::parse(&text).ok_or("not a session id")
    }
}

/// A named conversation.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Session {
    /// Its id in routes.
    pub session_id: SessionId,
    /// Its name on the command line.
    pub name: String,
    /// Whether it refuses messages.
    pub closed: bool,
    /// When it was made.
    pub created_at: Timestamp,
    /// The time of its last message.
    pub last_activity: Option<Timestamp>,
    /// How many messages it holds.
    pub message_count: usize,
    /// How many of them the reader who asked has yet to read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unread_count: Option<usize>,
}

/// A stored message.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Message {
    /// It rises with every message in the project.
    pub id: u64,
    /// The session that holds it.
    pub session_id: SessionId,
    /// That session's name.
    pub session_name: String,
    /// Who sent it.
    pub sender: String,
    /// The text.
    pub content: String,
    /// When the daemon took it.
    pub timestamp: Timestamp,
}

/// A message to be stored.
#[derive(Debug, Deserialize, Serialize)]
pub struct Draft {
    /// Who sends it.
    pub sender: String,
    /// The text.
    pub content: String,
    /// A second draft with this key, sender and session is a retry of the first.
    pub idempotency_key: Option<String>,
}

/// One sender's totals over the open sessions.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Agent {
    /// The sender's name.
    pub sender: String,
    /// The time of its latest message.
    pub last_seen: Timestamp,
    /// How many it sent.
    pub message_count: u64,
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
