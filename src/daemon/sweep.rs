//! Deleting the stores of checkouts that have long been gone.

use std::fs;

use crate::agent::Register;
use crate::error::{AtPath, Result};
use crate::os::files;
use crate::project::{Log, Repository, StateFile, Store};
use crate::session::SessionStore;

/// Deletes each such store beside `own` that holds no unread answer.
pub fn sweep(own: &Store, log: &Log) {
    for store in own.repository.stores() {
        let root = store.root.display();
        match delete_if_due(&store) {
            Ok(true) => log.line(format_args!("deleted the store of {root}, long gone")),
            Ok(false) => {}
            Err(error) => log.line(format_args!("kept the store of {root}: {error}")),
        }
    }
    Register::tidy(&own.repository);
    Repository::tidy_list();
}

fn delete_if_due(store: &Store) -> Result<bool> {
    if !store.count_absence()? {
        return Ok(false);
    }
    // With its daemon's lock held, nothing can be added to the journal.
    let folder = store.folder();
    let lock = files::open_private(&store.file(StateFile::Lock))?;
    if !files::try_lock(&lock).at(&folder)? || SessionStore::read(store)?.has_unread_answer() {
        return Ok(false);
    }
    // The journal goes first, because a store that has lost its checkout.json is never swept again.
    let _ = fs::remove_file(store.file(StateFile::Journal));
    fs::remove_dir_all(&folder).at(&folder)?;
    Ok(true)
}
