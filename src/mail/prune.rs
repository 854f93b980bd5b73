//! Deleting messages, and the stores of removed checkouts.

use std::fs;
use std::time::Duration;

use crate::client::{Client, PATIENCE};
use crate::daemon;
use crate::error::{AtPath, Code, Result};
use crate::os::files;
use crate::project::{StateFile, Store};
use crate::session::{Prune, Pruned, RunningReaders, SessionStore};

/// A prune rewrites the whole journal.
const PRUNE_PATIENCE: Duration = Duration::from_secs(600);

/// What has gone from the stores of removed checkouts, or in a dry run, would.
#[derive(Default)]
pub struct Tidied {
    pub messages: usize,
    /// How many of the stores have gone altogether.
    pub stores: usize,
}

pub fn prune(store: &Store, prune: &Prune) -> Result<Pruned> {
    let client = Client::new(store.clone(), PRUNE_PATIENCE);
    if prune.dry_run {
        store.require_own()?;
        return SessionStore::count_pruned(store, prune);
    }
    match client.prune(prune) {
        // No daemon starts on a damaged journal, so this process mends it.
        Err(error) if error.code == Code::Corrupt && prune.damaged => match daemon::repair(store) {
            Err(error) if error.code == Code::Running => client.prune(prune),
            repaired => repaired,
        },
        pruned => pruned,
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
        // Its contacts lead to the answers that its agents are owed elsewhere.
        let contacts = store.file(StateFile::Contacts);
        let has_written_lately =
            contacts.exists() && Some(files::age(&contacts).as_secs_f64()) < by_age.older_than;
        let is_spent = expired == sessions.message_count()
            && !has_written_lately
            && !readers.have_been_in(&store);
        if is_spent && (by_age.dry_run || delete_unless_changed(&store, &journal)?) {
            tidied.messages += expired;
            tidied.stores += 1;
        } else if expired > 0 {
            tidied.messages += prune(&store, by_age)?.messages;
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
