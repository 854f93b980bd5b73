//! Deleting messages, and the stores of removed checkouts.

use std::fs;
use std::time::Duration;

use super::messenger::Messenger;
use crate::client::{Client, PATIENCE};
use crate::error::{AtPath, Code, Result};
use crate::os::files;
use crate::project::{StateFile, Store};
use crate::session::{Prune, Pruned, Reference, RunningReaders, SessionStore};

/// A prune rewrites the whole journal.
const PRUNE_PATIENCE: Duration = Duration::from_secs(600);

/// What has gone from the stores of removed checkouts, or in a dry run, would.
#[derive(Default)]
pub struct Tidied {
    pub messages: usize,
    /// How many of the stores have gone altogether.
    pub stores: usize,
}

fn prune_store(store: &Store, prune: &Prune) -> Result<Pruned> {
    if prune.dry_run {
        store.require_own()?;
        return SessionStore::count_pruned(store, prune);
    }
    Client::new(store.clone(), PRUNE_PATIENCE).prune(prune)
}

/// The refs whose copies go with what `prune` names in `sessions`, by id or by session.
fn named_refs(sessions: &SessionStore, prune: &Prune) -> Vec<Reference> {
    let session = prune.session.as_ref().and_then(|name| sessions.named(name));
    let ids = match session {
        Some(it) if prune.messages.is_empty() => sessions.ids_in(it.session_id),
        _ => prune.messages.clone(),
    };
    Vec::from_iter(ids.into_iter().filter_map(|id| sessions.reference(id)))
}

impl Messenger<'_> {
    /// Applies `prune` and `messages` to the project that `store` or they give, else to the current
    /// one. Returns its store, what has gone there, and how many copies have gone elsewhere.
    pub fn prune(
        &self,
        mut store: Option<Store>,
        messages: &[Reference],
        mut prune: Prune,
    ) -> Result<(Store, Pruned, usize)> {
        // The session says which project an id is of.
        if store.is_none() && prune.session.is_some() && messages.iter().any(Reference::is_bare) {
            store = Some(self.store(None)?);
        }
        let resolve = |it| self.resolve(it, store.as_ref());
        let messages = &messages.iter().map(resolve).collect::<Result<Vec<_>>>()?;
        let is_filtered = prune.older_than.is_some() || prune.session.is_some();
        let mut copies = Vec::new();
        for message in messages {
            match self.holder(message, store.as_ref()) {
                // The original is gone, as with a deleted clone.
                Err(error) if error.code == Code::NotFound && !is_filtered => {
                    let left = self.copies_of(std::slice::from_ref(message), None);
                    copies.extend((!left.is_empty()).then_some(left).ok_or(error.clone())?);
                    self.warn(error.and("; only its copies are deleted"));
                    continue;
                }
                holder => store = Some(holder?),
            }
            prune.messages.push(message.id);
        }
        let store = store.or_else(|| copies.first().map(|(store, _)| store.clone()));
        let store = store.map_or_else(|| self.store(None), Ok)?;
        let mut pruned = Pruned::default();
        if messages.is_empty() || !prune.messages.is_empty() {
            let names_any = !prune.messages.is_empty() || prune.session.is_some();
            let before = (names_any && !prune.damaged)
                .then(|| SessionStore::read(&store))
                .transpose()?;
            pruned = prune_store(&store, &prune)?;
            if let Some(before) = &before {
                copies.extend(self.copies_of(&named_refs(before, &prune), Some(before)));
            }
        }
        let mut count = 0;
        for (store, copies) in copies {
            let only_copies = Prune {
                copies,
                older_than: prune.older_than,
                dry_run: prune.dry_run,
                ..Prune::default()
            };
            count += prune_store(&store, &only_copies)?.messages;
        }
        Ok((store, pruned, count))
    }

    /// For each store on this machine that has copies of `refs`, their ids there. A store that cannot
    /// be read is warned of, unless their `origin` has had nothing to do with it.
    fn copies_of(
        &self,
        refs: &[Reference],
        origin: Option<&SessionStore>,
    ) -> Vec<(Store, Vec<u64>)> {
        let mut found = Vec::new();
        let stores = if refs.is_empty() {
            Vec::new()
        } else {
            self.stores.all()
        };
        for store in stores {
            let id = store.id().unwrap_or_default();
            let sessions = match SessionStore::read(&store) {
                Ok(sessions) => sessions,
                Err(_) if origin.is_some_and(|it| !it.has_met(id)) => continue,
                Err(error) => {
                    self.warn(format_args!("{error}; it may have a copy"));
                    continue;
                }
            };
            let others = refs.iter().filter(|it| !it.is_of(id));
            let has_text = |&id: &u64| !sessions.message(id).is_ok_and(|it| it.is_stub());
            let ids = Vec::from_iter(others.filter_map(|it| sessions.find(it)).filter(has_text));
            if !ids.is_empty() {
                found.push((store, ids));
            }
        }
        found
    }
}

/// Applies `by_age` to the stores that the project of `beside` had in removed worktrees, and deletes
/// each that is then of no use.
pub fn tidy(beside: &Store, by_age: &Prune) -> Result<Tidied> {
    let (mut tidied, stores) = (Tidied::default(), beside.of_removed_checkouts());
    if stores.is_empty() {
        return Ok(tidied);
    }
    let readers = RunningReaders::for_prune(by_age, beside)?;
    for store in stores {
        let journal = store.journal_fingerprint();
        let sessions = SessionStore::read(&store)?;
        let expired = sessions.would_prune(by_age, &readers)?.messages;
        let is_spent = expired == sessions.message_count() && !readers.have_been_in(&store);
        if is_spent && (by_age.dry_run || delete_unless_changed(&store, &journal)?) {
            tidied.messages += expired;
            tidied.stores += 1;
        } else if expired > 0 {
            tidied.messages += prune_store(&store, by_age)?.messages;
        }
    }
    Ok(tidied)
}

/// Deletes `store` if its `journal` still has that fingerprint, and says whether it did.
fn delete_unless_changed(store: &Store, journal: &str) -> Result<bool> {
    Client::new(store.clone(), PATIENCE).stop()?;
    // With its daemon's lock held, nothing can be added to the journal.
    let folder = store.folder();
    let lock = files::open_private(&store.file(StateFile::Lock))?;
    if !files::try_lock(&lock).at(&folder)? || store.journal_fingerprint() != journal {
        return Ok(false);
    }
    // The journal goes first, because a store that has lost its checkout.json is never found again.
    let _ = fs::remove_file(store.file(StateFile::Journal));
    fs::remove_dir_all(&folder).at(&folder)?;
    Ok(true)
}
