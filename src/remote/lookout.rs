//! The host's side of a courier: a guest's `tala wait`, which looks for what has become of the
//! messages that it is given.
//!
//! It marks read only what it is told has been fetched, so a broken link loses nothing.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::ledger::{HostMessage, Stage, digest};
use crate::agent::Dependency;
use crate::error::{Code, Error, Result};
use crate::mail::{Assessor, Messenger, progress_of_deleted};
use crate::project::Store;
use crate::session::{Kind, Message, Progress, Reference, UnreadQuery};

const TICK: Duration = Duration::from_millis(50);

/// A daemon tells of a message only once that is synced, which changes no file. So it looks again
/// soon after a change, and then ever more rarely, up to this period.
const LONGEST_QUIET: Duration = Duration::from_secs(10);

/// What is new about one of the messages, which are counted from 0.
#[derive(Deserialize, Serialize)]
pub struct Finding {
    pub index: usize,
    /// For a question that does not stand as the guest knows it.
    #[serde(flatten)]
    pub progress: Option<Progress>,
    /// With that, its answer or failure. Without it, an unread message for the same guest in the same store.
    pub message: Option<Message>,
}

impl Finding {
    pub(super) fn is_answered_by(&self, message: &Message) -> bool {
        let is_it = |own: &Message| own.reference == message.reference;
        self.progress.is_some() && self.message.as_ref().is_some_and(is_it)
    }
}

/// Waits until there is a finding for the JSON list of originals in `input`, or `deadline` comes.
/// `pause` sleeps, and says whether anyone still listens.
pub fn look(
    messenger: &Messenger<'_>,
    input: &str,
    deadline: Instant,
    mut pause: impl FnMut(Duration) -> Result<bool>,
) -> Result<Vec<Finding>> {
    let originals: Vec<HostMessage> = serde_json::from_str(input)
        .map_err(|error| Error::usage(format!("standard input: {error}")))?;
    let mut watched: Vec<(&HostMessage, Option<Store>)> = Vec::new();
    for original in &originals {
        let store = find_store(messenger, original);
        if let (Stage::Fetched, Some(store)) = (original.stage, &store) {
            let read = [(original.asked.id, original.asked.at)];
            messenger.client(store).mark_read(&original.guest, &read)?;
        }
        watched.push((original, store));
    }
    let stores = || watched.iter().filter_map(|(_, store)| store.as_ref());
    let journals = || Vec::from_iter(stores().map(Store::journal_fingerprint));
    let mut quiet = TICK;
    loop {
        let (began, before) = (Instant::now(), journals());
        let (mut findings, mut dependencies) = (Vec::new(), Vec::new());
        let mut add = |index, progress, message| {
            findings.push(Finding {
                index,
                progress,
                message,
            })
        };
        // The unread come first, so that an answer among them is known to be one.
        for (index, (original, store)) in watched.iter().enumerate() {
            let is_first = !originals[..index].iter().any(|it| it.is_beside(original));
            if is_first && let Some(store) = store {
                match unread(messenger, original, store) {
                    Ok(batch) => batch.into_iter().for_each(|it| add(index, None, Some(it))),
                    Err(error) => messenger.warn(error),
                }
            }
        }
        for (index, (original, store)) in watched.iter().enumerate() {
            if original.is_question() {
                match messenger
                    .afresh(|now| progress(now, original, store.as_ref(), &mut dependencies))
                {
                    Ok(Some((progress, answer))) => add(index, Some(progress), answer),
                    Ok(None) => {}
                    Err(error) => messenger.warn(error),
                }
            }
        }
        loop {
            if !findings.is_empty() || Instant::now() >= deadline || !pause(TICK)? {
                return Ok(findings);
            }
            if journals() != before || !dependencies.iter().all(Dependency::is_unchanged) {
                quiet = TICK;
                break;
            } else if began.elapsed() > quiet {
                quiet = LONGEST_QUIET.min(2 * quiet);
                break;
            }
        }
    }
}

/// The store of `original`, unless that is gone.
fn find_store(messenger: &Messenger<'_>, original: &HostMessage) -> Option<Store> {
    let reference: Reference = original.reference.parse().ok()?;
    messenger.find_holder(&reference)
}

/// A batch of what the guest of `first` has not read in `store`.
fn unread(messenger: &Messenger<'_>, first: &HostMessage, store: &Store) -> Result<Vec<Message>> {
    let query = UnreadQuery {
        started_at: Some(first.asked.at),
        only_local: true,
        ..UnreadQuery::of(first.guest.clone())
    };
    if messenger.client(store).glance(&query)?.count == 0 {
        return Ok(Vec::new());
    }
    let batch = messenger.client(store).inbox(&query, None)?.into_iter();
    Ok(batch.map(|it| messenger.localize(it, store)).collect())
}

/// How `question` stands and its answer, if that is news. Adds to `dependencies` what it depends on.
fn progress(
    messenger: &Messenger<'_>,
    question: &HostMessage,
    store: Option<&Store>,
    dependencies: &mut Vec<Dependency>,
) -> Result<Option<(Progress, Option<Message>)>> {
    let store = store.and_then(|it| it.repository.store(it.name()));
    let look = |store| {
        messenger.question_state(store, &question.reference, question.asked.named.as_deref())
    };
    let state = match store.as_ref().map(look) {
        Some(Err(error)) if error.code != Code::Conflict => return Err(error),
        Some(Ok(state)) => state,
        _ => return Ok(Some((progress_of_deleted(), None))),
    };
    let progress = Assessor::new(messenger).explained(&state);
    dependencies.extend(state.dependencies);
    let reply = state.question.reply.filter(|it| it.kind != Kind::Cancel);
    let reply = reply.map(|it| messenger.localize(it, &state.store));
    Ok((question.known != Some(digest(&progress))).then_some((progress, reply)))
}
