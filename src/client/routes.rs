//! The daemon's routes, as methods.

use std::collections::BTreeMap;
use std::time::Instant;

use serde::Serialize;
use serde::de::IgnoredAny;

use super::{Call, Client};
use crate::api::{Feed, NewSession, Receipt, query};
use crate::error::{Code, Error, Result};
use crate::session::{BATCH, Draft, Inbox, Message, Page, Session, SessionId};
use crate::text;

impl Call<'_> {
    pub(super) fn get(path: String) -> Self {
        Self {
            method: "GET",
            path,
            body: Vec::new(),
            until: None,
        }
    }

    pub(super) fn post(path: String, body: &impl Serialize) -> Result<Self> {
        let body = serde_json::to_vec(body).map_err(|error| Error::usage(error.to_string()))?;
        Ok(Self {
            method: "POST",
            path,
            body,
            until: None,
        })
    }
}

impl Client {
    /// Every session, with `reader`'s unread counts.
    pub fn sessions(&self, reader: Option<&str>) -> Result<Vec<Session>> {
        self.call(&Call::get(format!(
            "/api/sessions{}",
            query(&[("reader", reader.map(Into::into))])
        )))
    }

    /// The session with this name, or else this id.
    pub fn session(&self, name: &str) -> Result<Session> {
        let sessions = self.sessions(None)?;
        let by_id = || {
            sessions
                .iter()
                .find(|session| Some(session.session_id) == SessionId::parse(name))
        };
        sessions
            .iter()
            .find(|session| session.name == name)
            .or_else(by_id)
            .cloned()
            .ok_or_else(|| {
                let near =
                    text::nearest(name, sessions.iter().map(|session| session.name.as_str()));
                let next = if near.is_empty() {
                    "; `tala list` shows them".into()
                } else {
                    text::did_you_mean(&near)
                };
                Error::new(Code::NotFound, format!("{name}: no such session{next}"))
            })
    }

    /// The session of this name, made if it is new.
    pub fn create(&self, name: &str) -> Result<Session> {
        self.call(&Call::post(
            "/api/sessions".into(),
            &NewSession { name: name.into() },
        )?)
    }

    /// Closes or reopens a session.
    pub fn set_closed(&self, id: SessionId, closed: bool) -> Result<Session> {
        if closed {
            self.call(&Call {
                method: "DELETE",
                ..Call::get(format!("/api/sessions/{id}"))
            })
        } else {
            self.call(&Call::post(format!("/api/sessions/{id}/reopen"), &())?)
        }
    }

    /// Stores a message. The draft must have a key, or a retry could store it twice.
    pub fn send(&self, id: SessionId, draft: &Draft) -> Result<Message> {
        self.call(&Call::post(format!("/api/sessions/{id}/messages"), draft)?)
    }

    /// Messages of a session, oldest first.
    pub fn history(&self, id: SessionId, page: &Page) -> Result<Vec<Message>> {
        let limit = page.limit.map(|limit| limit.to_string());
        let query = query(&[
            ("since", Some(page.since.to_string())),
            ("from", page.from.clone()),
            ("limit", limit),
        ]);
        self.call(&Call::get(format!("/api/sessions/{id}/messages{query}")))
    }

    /// A batch of the messages in `inbox`. With `until`, it may wait for one, though not always for so long.
    pub fn inbox(&self, inbox: &Inbox, until: Option<Instant>) -> Result<Vec<Message>> {
        let query = query(&[
            ("reader", Some(inbox.reader.clone())),
            ("session", inbox.session.clone()),
            ("joined", inbox.joined.then(|| "true".into())),
            ("since", Some(inbox.since.to_string())),
            ("after", inbox.after.map(|id| id.to_string())),
        ]);
        self.call(&Call {
            until,
            ..Call::get(format!("/api/unread{query}"))
        })
    }

    /// Notes that `reader` has seen these messages.
    pub fn mark_read(&self, reader: &str, messages: &[Message]) -> Result<()> {
        let mut sessions = BTreeMap::<SessionId, Vec<u64>>::new();
        messages.iter().for_each(|message| {
            sessions
                .entry(message.session_id)
                .or_default()
                .push(message.id)
        });
        for (id, ids) in sessions {
            for ids in ids.chunks(BATCH) {
                let receipt = Receipt {
                    reader: reader.into(),
                    ids: ids.into(),
                };
                self.call::<IgnoredAny>(&Call::post(
                    format!("/api/sessions/{id}/read"),
                    &receipt,
                )?)?;
            }
        }
        Ok(())
    }

    /// Has the daemon scan the specs now.
    pub fn scan(&self) -> Result<()> {
        self.call::<IgnoredAny>(&Call::post("/api/registry/scan".into(), &())?)
            .map(drop)
    }

    /// The number of the registry's latest event.
    pub fn last_event(&self) -> Result<u64> {
        self.call::<Feed>(&Call::get("/api/registry/events".into()))
            .map(|feed| feed.seq)
    }

    /// The registry's events after `since`. It may wait for one, though not always as long as `until`.
    pub fn events(&self, since: u64, until: Instant) -> Result<Feed> {
        self.call(&Call {
            until: Some(until),
            ..Call::get(format!("/api/registry/events?since={since}"))
        })
    }
}
