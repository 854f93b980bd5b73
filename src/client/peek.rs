//! Questions about a project's messages that start no daemon and write nothing.
//!
//! The answer comes from the cheapest place that has it: a running daemon, the summary that a
//! stopped one has left, or else a replay of the journal.

use std::collections::HashMap;
use std::time::Duration;

use serde::de::DeserializeOwned;

use super::{Call, Client};
use crate::api::{self, Count};
use crate::error::Result;
use crate::project::{Contacts, Project};
use crate::session::{JournalFile, Session, Summary, UnreadQuery};
use crate::time::Timestamp;

/// Replaying a journal of this size costs less than a request.
const SMALL_JOURNAL: u64 = 128 << 10;

/// A prompt must not wait long for a daemon that hangs.
const PATIENCE: Duration = Duration::from_millis(300);

/// Whether `inbox` has a message in `project`.
pub fn has_unread(project: &Project, inbox: &UnreadQuery) -> Result<bool> {
    let at_least = |summary: &Summary| summary.has_unread(inbox).map(usize::from);
    Ok(count_unread(project, inbox, &at_least)? > 0)
}

/// How many messages `inbox` has in `project`.
fn unread(project: &Project, inbox: &UnreadQuery) -> Result<usize> {
    count_unread(project, inbox, &|summary| summary.unread(inbox))
}

fn count_unread(
    project: &Project,
    inbox: &UnreadQuery,
    by_summary: &dyn Fn(&Summary) -> Option<usize>,
) -> Result<usize> {
    let Some(journal) = JournalFile::open(&project.store())? else {
        return Ok(0);
    };
    if journal.size() > SMALL_JOURNAL {
        let path = format!("/api/unread/count{}", api::inbox_query(inbox));
        if let Some(Count { count }) = ask(project, path) {
            return Ok(count);
        }
        if let Some(count) = journal.summary().as_ref().and_then(by_summary) {
            return Ok(count);
        }
    }
    Ok(journal.replay()?.unread(inbox))
}

/// How many messages an agent of `home` has, with the replies that other projects hold for it.
pub fn unread_everywhere(home: &Project, inbox: &UnreadQuery) -> Result<usize> {
    let mut count = unread(home, inbox)?;
    let reader = &inbox.reader;
    let mut contacts = Contacts::of(home).unwrap_or_default().contacts;
    contacts.retain(|contact| contact.is_of(&reader.name, reader.unnamed));
    if contacts.is_empty() {
        return Ok(count);
    }
    let visiting = inbox.visiting(home.store().id()?);
    let mut roots: Vec<_> = contacts
        .iter()
        .map(|contact| contact.project.to_path())
        .collect();
    roots.sort();
    roots.dedup();
    for root in roots.into_iter().filter(|root| *root != home.root) {
        // Trouble in another project costs only what is there.
        count += unread(&Project { root }, &visiting).unwrap_or(0);
    }
    Ok(count)
}

/// When each of `project`'s agents last wrote in it.
pub fn last_sent(project: &Project) -> Result<HashMap<String, Timestamp>> {
    let Some(journal) = JournalFile::open(&project.store())? else {
        return Ok(HashMap::new());
    };
    if journal.size() > SMALL_JOURNAL {
        let summarized = || Some(journal.summary()?.last_sent);
        if let Some(last_sent) = ask(project, "/api/activity".into()).or_else(summarized) {
            return Ok(last_sent);
        }
    }
    Ok(journal.replay()?.last_sent())
}

/// The names of `project`'s sessions.
pub fn session_names(project: &Project) -> Result<Vec<String>> {
    let sessions: Vec<Session> = match ask(project, "/api/sessions".into()) {
        Some(sessions) => sessions,
        None => match JournalFile::open(&project.store())? {
            Some(journal) => journal.replay()?.sessions(),
            None => Vec::new(),
        },
    };
    Ok(sessions.into_iter().map(|session| session.name).collect())
}

/// The answer of `project`'s daemon, if one runs and gives it at once.
fn ask<T: DeserializeOwned>(project: &Project, path: String) -> Option<T> {
    let client = Client::new(project.store(), PATIENCE);
    let daemon = client
        .running()
        .ok()?
        .filter(|daemon| !daemon.is_outdated)?;
    client.attempt(&daemon, &Call::get(path)).ok()
}
