//! What the client and the daemon must agree on, beyond the types of sessions and specs.

use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::agent::ConversationId;
use crate::project::CheckoutId;
use crate::registry::Event;
use crate::session::{Checkout, Message, UnreadQuery, Visitor};
use crate::time::Timestamp;

/// The routes that anyone on this machine may GET, without the token.
pub const OPEN_ROUTES: [&str; 2] = ["/api/agents", "/api/status"];

/// The longest that a long poll lasts. It needs a limit because the daemon cannot tell when a
/// client has left.
pub const LONGEST_POLL: Duration = Duration::from_secs(30);

/// The body of `GET /api/status`.
#[derive(Deserialize, Serialize)]
pub struct Status {
    pub pid: u32,
    pub port: u16,
    pub uptime_seconds: u64,
    /// How many sessions are open.
    pub session_count: usize,
    /// As in `daemon.json`.
    pub instance: String,
    /// It is always 1, since no route is ever taken away.
    pub api_version: u32,
    /// It rises when routes or parameters are added.
    pub api_revision: u32,
}

/// The body of `POST /api/sessions`.
#[derive(Deserialize, Serialize)]
pub struct NewSession {
    pub name: String,
}

/// The answer to `POST /api/sessions/ID/messages`.
#[derive(Deserialize, Serialize)]
pub struct Stored {
    #[serde(flatten)]
    pub message: Message,
    /// The checkouts that the daemon has not been able to give their copies.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub uncopied: Vec<(CheckoutId, Visitor)>,
}

/// The body of `POST /api/sessions/ID/read`.
#[derive(Deserialize, Serialize)]
pub struct Receipt {
    pub reader: String,
    pub ids: Vec<u64>,
    /// The reader's checkout. Without it, the reader is a bare name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkout: Option<Checkout>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unnamed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conversation: Option<ConversationId>,
    /// The time of the latest of them. A later message with one of the ids is another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
}

/// The query string that describes `inbox`.
pub fn inbox_query(inbox: &UnreadQuery) -> String {
    let flag = |is_set: bool| is_set.then(|| "true".into());
    fn list<T: ToString>(all: &[T]) -> String {
        Vec::from_iter(all.iter().map(T::to_string)).join(",")
    }
    query(&[
        ("reader", Some(inbox.reader.name.clone())),
        ("checkout", inbox.reader.checkout.map(String::from)),
        ("unnamed", flag(inbox.reader.unnamed)),
        ("conversation", inbox.reader.conversation.map(String::from)),
        ("born", inbox.started_at.map(|time| time.to_string())),
        ("native", flag(inbox.only_local)),
        ("only_from", inbox.only_from.as_deref().map(list)),
        ("via", inbox.via.map(String::from)),
        ("only_replies", flag(inbox.only_replies)),
        (
            "earlier",
            Some(list(&inbox.earlier)).filter(|it| !it.is_empty()),
        ),
        ("not_before", inbox.not_before.map(|time| time.to_string())),
        ("kinds", inbox.kinds.as_deref().map(list)),
        ("session", inbox.session.clone()),
        ("joined", flag(inbox.joined)),
        ("origin", inbox.origin.map(String::from)),
        ("skip_due", flag(inbox.skips_due)),
        ("since", Some(inbox.since.to_string())),
        ("after", inbox.after.map(|id| id.to_string())),
        ("asked_at", inbox.asked_at.map(|time| time.to_string())),
        ("from", inbox.from.clone()),
    ])
}

/// The body of `GET /api/registry/events`.
#[derive(Deserialize, Serialize)]
pub struct Feed {
    /// The events after `since`, oldest first.
    pub events: Vec<Arc<Event>>,
    /// The `since` of the next request.
    pub seq: u64,
}

/// A query string, from the parameters that have a value.
pub fn query(parameters: &[(&str, Option<String>)]) -> String {
    let mut text = String::new();
    for (key, value) in parameters {
        let Some(value) = value else { continue };
        text.push(if text.is_empty() { '?' } else { '&' });
        text.push_str(key);
        text.push('=');
        for byte in value.bytes() {
            if byte.is_ascii_alphanumeric() {
                text.push(byte.into());
            } else {
                // Writing to a String cannot fail.
                let _ = write!(text, "%{byte:02X}");
            }
        }
    }
    text
}

/// Decodes percent-encoding. Returns `None` if it is malformed, or if the result is not UTF-8.
pub fn unescape(text: &str) -> Option<String> {
    let mut pieces = text.split('%');
    let mut bytes = pieces.next()?.as_bytes().to_vec();
    for piece in pieces {
        let (digits, rest) = piece.split_at_checked(2)?;
        // `from_str_radix` would accept a sign.
        if digits.starts_with('+') {
            return None;
        }
        bytes.push(u8::from_str_radix(digits, 16).ok()?);
        bytes.extend_from_slice(rest.as_bytes());
    }
    String::from_utf8(bytes).ok()
}
