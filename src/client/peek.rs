//! Questions about a store's messages that start no daemon and write nothing.
//!
//! The answer comes from the cheapest place that has it: a running daemon, the summary that a
//! stopped one has left, or else a replay of the journal.

use std::collections::HashMap;
use std::time::Duration;

use serde::de::DeserializeOwned;

use super::{Call, Client};
use crate::api;
use crate::error::Result;
use crate::project::{StateFile, Store};
use crate::session::{Glance, Session, SessionStore, Summary, UnreadQuery};
use crate::time::Timestamp;

/// Replaying a journal of this size costs less than a request.
const SMALL_JOURNAL: u64 = 128 << 10;

/// A prompt must not wait long for a daemon that hangs.
const PATIENCE: Duration = Duration::from_millis(300);

/// What `query` selects in `store`.
pub fn glance(store: &Store, query: &UnreadQuery) -> Result<Glance> {
    match glance_at_once(store, query)? {
        Some(glance) => Ok(glance),
        None => Ok(SessionStore::read(store)?.glance(query)),
    }
}

impl Client {
    /// The same, but it starts the daemon where that would take the replay of a long journal.
    pub fn glance(&self, query: &UnreadQuery) -> Result<Glance> {
        match glance_at_once(&self.store, query)? {
            Some(glance) => Ok(glance),
            None => self.call(&Call::get(count_path(query))),
        }
    }
}

fn count_path(query: &UnreadQuery) -> String {
    format!("/api/unread/count{}", api::inbox_query(query))
}

fn glance_at_once(store: &Store, query: &UnreadQuery) -> Result<Option<Glance>> {
    if !is_long(store) {
        return Ok(Some(SessionStore::read(store)?.glance(query)));
    }
    Ok(ask(store, &count_path(query)).or_else(|| Summary::of(store)?.glance(query)))
}

/// When each of `store`'s agents last wrote in it.
pub fn last_sent(store: &Store) -> Result<HashMap<String, Timestamp>> {
    let summary = || Some(Summary::of(store)?.last_sent);
    if is_long(store)
        && let Some(last_sent) = ask(store, "/api/activity").or_else(summary)
    {
        return Ok(last_sent);
    }
    Ok(SessionStore::read(store)?.last_sent())
}

/// The names of `store`'s sessions.
pub fn session_names(store: &Store) -> Result<Vec<String>> {
    let sessions: Vec<Session> = match ask(store, "/api/sessions") {
        Some(sessions) => sessions,
        None => SessionStore::read(store)?.sessions(None),
    };
    Ok(sessions.into_iter().map(|session| session.name).collect())
}

pub(super) fn is_long(store: &Store) -> bool {
    let metadata = store.file(StateFile::Journal).metadata();
    metadata.is_ok_and(|metadata| metadata.len() > SMALL_JOURNAL) && store.exists()
}

/// The answer of `store`'s daemon, if one runs and gives it at once.
fn ask<T: DeserializeOwned>(store: &Store, path: &str) -> Option<T> {
    let client = Client::new(store.clone(), PATIENCE);
    let daemon = client.running().ok()?.filter(|it| !it.is_outdated)?;
    client.attempt(&daemon, &Call::get(path)).ok()
}
