//! The host's side of a courier: a guest's `tala wait`, which looks for what has become of the
//! messages that it is given.
//!
//! It marks read only what it is told has been fetched, so a broken link loses nothing.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::ledger::{Original, Stage};
use crate::agent::Lifeline;
use crate::client::peek;
use crate::error::{Code, Error, Result};
use crate::mail::{Connected, Messenger, Status};
use crate::os::files;
use crate::project::{StateFile, Store};
use crate::session::{Message, Reference, UnreadQuery};

const TICK: Duration = Duration::from_millis(50);

/// A daemon tells of a message only once that is synced, which changes no file. So it looks again
/// soon after a change, and then ever more rarely, up to this period.
const LONGEST_QUIET: Duration = Duration::from_secs(10);

/// What is new about one of the messages, which are counted from 0.
#[derive(Deserialize, Serialize)]
pub struct Finding {
    pub index: usize,
    /// For a question whose status is not the one that the guest knows.
    pub status: Option<Status>,
    /// With a status, its answer. Without one, an unread message for the same guest in the same store.
    pub message: Option<Message>,
}

/// Waits until there is a finding for the JSON list of originals in `input`, or `deadline` comes.
/// `pause` sleeps, and says whether anyone still listens.
pub fn look(
    messenger: &Messenger<'_>,
    input: &str,
    deadline: Instant,
    mut pause: impl FnMut(Duration) -> Result<bool>,
) -> Result<Vec<Finding>> {
    let originals: Vec<Original> = serde_json::from_str(input)
        .map_err(|error| Error::usage(format!("standard input: {error}")))?;
    let stores = find_stores(messenger, &originals);
    for (original, store) in originals.iter().zip(&stores) {
        if let (Stage::Fetched, Some(store)) = (original.stage, store) {
            let read = [(original.asked.id, original.asked.at)];
            messenger.client(store).mark_read(&original.guest, &read)?;
        }
    }
    let journal = |store: &Store| files::fingerprint_at(&store.file(StateFile::Journal));
    let journals = || Vec::from_iter(stores.iter().flatten().map(journal));
    let mut quiet = TICK;
    loop {
        let (began, before) = (Instant::now(), journals());
        let (mut findings, mut lifelines) = (Vec::new(), Vec::new());
        // The unread come first, so that an answer among them is known to be one.
        for (index, (original, store)) in originals.iter().zip(&stores).enumerate() {
            let is_first = !originals[..index].iter().any(|it| it.is_beside(original));
            if let Some(store) = store.as_ref().filter(|_| is_first) {
                let unread =
                    unread(messenger, original, store).inspect_err(|it| messenger.warn(it));
                let found = |message| Finding {
                    index,
                    status: None,
                    message: Some(message),
                };
                findings.extend(unread.unwrap_or_default().into_iter().map(found));
            }
        }
        for (index, (original, store)) in originals.iter().zip(&stores).enumerate() {
            if original.is_question() {
                match progress(messenger, original, store.as_ref(), &mut lifelines) {
                    Ok(Some((status, message))) => findings.push(Finding {
                        index,
                        status: Some(status),
                        message,
                    }),
                    Ok(None) => {}
                    Err(error) => messenger.warn(error),
                }
            }
        }
        loop {
            if !findings.is_empty() || Instant::now() >= deadline || !pause(TICK)? {
                return Ok(findings);
            }
            if journals() != before || !lifelines.iter().all(Lifeline::holds) {
                quiet = TICK;
                break;
            } else if began.elapsed() > quiet {
                quiet = LONGEST_QUIET.min(2 * quiet);
                break;
            }
        }
    }
}

/// The store of each of `originals`, unless that is gone.
fn find_stores(messenger: &Messenger<'_>, originals: &[Original]) -> Vec<Option<Store>> {
    let find = |original: &Original| {
        let reference: Reference = original.reference.parse().ok()?;
        messenger.find_store(|store| reference.is_in(store), None)
    };
    originals.iter().map(find).collect()
}

/// A batch of what the guest of `first` has not read in `store`.
fn unread(messenger: &Messenger<'_>, first: &Original, store: &Store) -> Result<Vec<Message>> {
    let query = UnreadQuery {
        started_at: Some(first.asked.at),
        only_local: true,
        ..UnreadQuery::of(first.guest.clone())
    };
    if peek::glance_at_once(store, &query)?.is_some_and(|glance| glance.count == 0) {
        return Ok(Vec::new());
    }
    let batch = messenger.client(store).inbox(&query, None)?.into_iter();
    Ok(batch.map(|it| messenger.localize(it, store)).collect())
}

/// The status of `question` and its answer, if that is news. Adds to `lifelines` what it depends on.
fn progress(
    messenger: &Messenger<'_>,
    question: &Original,
    store: Option<&Store>,
    lifelines: &mut Vec<Lifeline>,
) -> Result<Option<(Status, Option<Message>)>> {
    let standing =
        match store.map(|it| messenger.standing(it, &question.asked, &mut Connected::default())) {
            Some(Err(error)) if error.code != Code::Conflict => return Err(error),
            Some(Ok(standing)) => standing,
            // It has been deleted.
            _ => return Ok(Some((Status::Ended, None))),
        };
    lifelines.extend(standing.lifelines());
    let reply = standing
        .question
        .reply
        .map(|it| messenger.localize(it, &standing.store));
    Ok(match (standing.status, question.stage) {
        (Status::Unread, _) | (Status::Read, Stage::Read) => None,
        (status, _) => Some((status, reply)),
    })
}
