//! Sessions and messages, as the routes and the command line have them.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::identity::{Checkout, Identity};
use super::kind::Kind;
use crate::agent::ConversationId;
use crate::error::{Code, Error, Result};
use crate::os::files;
use crate::project::{CheckoutId, ExactPath, Store};
use crate::time::Timestamp;

/// The most bytes in a message's text.
pub const MESSAGE_LIMIT: usize = 1 << 20;

/// The most bytes that this text takes in JSON, which spells a control character in six.
pub const ESCAPED_LIMIT: usize = 6 * MESSAGE_LIMIT;

/// Refuses a message that is blank or too long.
pub fn check_content(content: &[u8]) -> Result<()> {
    if content.len() > MESSAGE_LIMIT {
        let limit = files::size(MESSAGE_LIMIT);
        let why = format!("message: larger than the limit of {limit}");
        Err(Error::new(Code::TooLarge, why))
    } else if content.trim_ascii().is_empty() {
        Err(Error::usage("message: must not be empty"))
    } else {
        Ok(())
    }
}

/// A session's number, written `sess_1`.
#[derive(
    Clone, Copy, Debug, Default, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize,
)]
#[serde(into = "String", try_from = "String")]
pub struct SessionId(pub(super) u64);

impl SessionId {
    /// That of a record which belongs to no session, as a copy does.
    pub(super) const NONE: Self = Self(0);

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

/// A named thread of messages.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Session {
    /// Its id in routes.
    pub session_id: SessionId,
    /// Its name on the command line.
    pub name: String,
    /// Whether it refuses messages.
    pub closed: bool,
    pub created_at: Timestamp,
    /// The time of its last message.
    pub last_activity: Option<Timestamp>,
    pub message_count: usize,
    /// How many of them the reader who asked has yet to read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unread_count: Option<usize>,
}

impl Session {
    pub fn require_open(&self) -> Result<()> {
        if self.closed {
            let why = format!("session {}: closed; reopen it first", self.name);
            return Err(Error::new(Code::Closed, why));
        }
        Ok(())
    }
}

/// A stored message.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Message {
    /// It rises with every message in the project.
    pub id: u64,
    /// Its [`super::Reference`], which no other message on this machine ever has.
    #[serde(rename = "ref")]
    pub reference: String,
    pub session_id: SessionId,
    pub session_name: String,
    pub sender: String,
    pub content: String,
    /// When the daemon took it.
    pub timestamp: Timestamp,
    /// The sender's address, or for a bare name, that name.
    pub from: String,
    /// The address of the coding agent that has sent it, if that is not `from`.
    pub via: Option<String>,
    /// The address of the one agent that it is for, or `None` for everyone.
    pub to: Option<String>,
    #[serde(default)]
    pub kind: Kind,
    /// The id of the message that it replies to.
    pub reply_to: Option<u64>,
    /// The ref of that.
    pub reply_to_ref: Option<String>,
    /// Whether its kind is `question`.
    #[serde(default)]
    pub question: bool,
    /// Who `from` is, so that a client can word the address for its own place.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from_agent: Option<Party>,
    /// The same for `via`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub via_agent: Option<Party>,
    /// The same for `to`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to_agent: Option<Party>,
    /// For a copy, what it is in the store of its session. The `id` and the `timestamp` above are
    /// then the copy's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub original: Option<Original>,
    /// Whether a reader that crashed or failed may have handed it over already.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub repeat: bool,
}

/// What a copy keeps of the message that it was made from.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Original {
    /// The checkout whose store holds that.
    pub checkout: CheckoutId,
    pub id: u64,
    pub session_id: SessionId,
    pub session_name: String,
    pub timestamp: Timestamp,
    pub reply_to: Option<u64>,
    /// If it is from before messages had kinds, the ids there of the questions that it has answered.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub answers: Vec<u64>,
    /// Whether it is a reply that reaches the asker, whatever that accepts.
    pub is_awaited: bool,
    /// Whether it may have come there with a clone.
    pub is_foreign: bool,
    /// That checkout, as it was last seen. It is filled in when the copy is read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<Visitor>,
}

impl Original {
    pub fn last_seen(&self) -> Option<PathBuf> {
        self.origin.as_ref()?.path.local()
    }
}

impl Message {
    /// The conversation that has sent it, if a connected agent has.
    pub fn sender_conversation(&self) -> Option<ConversationId> {
        self.from_agent.as_ref()?.identity.conversation
    }

    /// Whoever it was put to, in words.
    pub fn asked(&self) -> &str {
        self.to.as_deref().unwrap_or("the agents of its checkout")
    }

    /// Whether its session has this name or id.
    pub fn is_in_session(&self, wanted: &str) -> bool {
        wanted == self.session_name || wanted == self.session_id.to_string()
    }

    /// Whether it is all that a prune has left of a question, for its asker.
    pub fn is_stub(&self) -> bool {
        self.question && self.content.is_empty()
    }

    /// When it was sent.
    pub fn sent_at(&self) -> Timestamp {
        self.original
            .as_ref()
            .map_or(self.timestamp, |it| it.timestamp)
    }

    /// Whether the message itself is on another machine. It must not have been localized.
    pub fn is_on_host(&self) -> bool {
        let mut parties = self.from_agent.iter().chain(&self.to_agent);
        parties.any(|party| party.path.as_ref().is_some_and(Location::is_on_host))
    }
}

/// The sender or the recipient of a message.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Party {
    #[serde(flatten)]
    pub identity: Identity,
    /// For a visitor, where its checkout was last seen.
    pub path: Option<Location>,
}

impl Party {
    /// Whether it is on another machine.
    pub fn is_remote(&self) -> bool {
        matches!(self.path, Some(Location::Remote { .. }))
    }

    /// Whether it has come here from another machine, through ssh.
    pub fn is_guest(&self) -> bool {
        matches!(self.path, Some(Location::Remote { is_guest: true, .. }))
    }
}

/// Where a checkout is.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Location {
    Local(ExactPath),
    Remote {
        host: String,
        /// Whether its agents have come here. Otherwise ours have gone there, and this journal has
        /// only copies of the messages.
        is_guest: bool,
    },
}

impl Location {
    /// Whether it is on another machine, to which ours have written.
    pub fn is_on_host(&self) -> bool {
        matches!(self, Self::Remote { is_guest, .. } if !is_guest)
    }

    pub fn local(&self) -> Option<PathBuf> {
        match self {
            Self::Local(path) => Some(path.to_path()),
            Self::Remote { .. } => None,
        }
    }
}

/// Another checkout, as its agents last described it.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Visitor {
    /// Its address.
    pub place: String,
    pub path: Location,
}

impl Visitor {
    pub fn is_local(&self) -> bool {
        matches!(self.path, Location::Local(_))
    }

    pub fn of(store: &Store) -> Self {
        Self {
            place: store.usual_address(),
            path: Location::Local(ExactPath::new(&store.root)),
        }
    }
}

/// A message to be stored.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Draft {
    pub sender: String,
    pub content: String,
    /// A second draft with this key, sender and session is a retry of the first.
    pub idempotency_key: Option<String>,
    /// The sender's checkout. Without it, the sender is a bare name.
    pub checkout: Option<Checkout>,
    /// As in [`Identity`].
    #[serde(default)]
    pub unnamed: bool,
    pub conversation: Option<ConversationId>,
    /// The coding agent that sends it, if that is not `sender`.
    pub via: Option<Identity>,
    /// What that checkout is called and where it is, if it is another than this one.
    pub visitor: Option<Visitor>,
    /// The name of the one agent of this project that it is for.
    pub to: Option<String>,
    /// For the copy of a message on another machine, exactly whom it is for.
    pub to_agent: Option<Identity>,
    /// Like `visitor`, for the checkout of that one.
    pub to_visitor: Option<Visitor>,
    /// The message that it replies to. It then goes to the sender of that one.
    pub reply_to: Option<u64>,
    /// What its sender means it as. Without one, a reply is meant as the answer.
    pub kind: Option<Kind>,
    /// The same as the kind `question`.
    #[serde(default)]
    pub question: bool,
    /// For a message to everyone, the agents of this project that it is for in particular.
    #[serde(default)]
    pub named: Vec<String>,
}

impl Draft {
    /// A plain message from `sender` to everyone.
    pub fn new(sender: Identity, content: String, key: String) -> Self {
        Self {
            sender: sender.name,
            checkout: sender.checkout,
            unnamed: sender.unnamed,
            conversation: sender.conversation,
            content,
            idempotency_key: Some(key),
            ..Self::default()
        }
    }

    pub(super) fn wanted_kind(&self) -> Kind {
        self.kind.unwrap_or(match self.reply_to {
            _ if self.question => Kind::Question,
            Some(_) => Kind::Answer,
            None => Kind::Message,
        })
    }

    /// Whether it is the copy of a message on another machine, which has checked its kind.
    pub(super) fn is_on_host(&self) -> bool {
        let mut visitors = self.visitor.iter().chain(&self.to_visitor);
        visitors.any(|it| it.path.is_on_host())
    }

    pub(super) fn sender(&self) -> Identity<&str> {
        Identity {
            name: &self.sender,
            checkout: self.checkout,
            unnamed: self.unnamed && self.checkout.is_some(),
            conversation: self.conversation,
        }
    }
}

/// What to delete. A message must meet every condition that is given.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Prune {
    /// Messages that have been read, and were stored so many seconds ago or earlier.
    pub older_than: Option<f64>,
    /// The messages of this session. With no other condition, the session goes too.
    pub session: Option<String>,
    pub messages: Vec<u64>,
    /// Like `messages`, for the ids of copies.
    pub copies: Vec<u64>,
    pub damaged: bool,
    pub dry_run: bool,
    /// A second prune with this key is a retry, and gets the counts of the first.
    pub key: Option<String>,
}

/// How much a prune has deleted, or would.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
pub struct Pruned {
    pub messages: usize,
    pub sessions: usize,
    pub damaged_lines: usize,
}

/// One sender's totals over the open sessions.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Agent {
    pub sender: String,
    /// The time of its latest message.
    pub last_seen: Timestamp,
    pub message_count: u64,
}
