//! A checkout's id, and the file in its store that records it. `identity` has the rules.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{ExactPath, StateFile};
use crate::error::{AtPath, Result};
use crate::hash::Id;
use crate::os::files;
use crate::versioned::VersionedFile;

pub type CheckoutId = Id;

/// The stamp of what is at `path`: a hash of its inode and its time of creation.
///
/// The device is left out, because its number may change at each boot.
pub fn stamp(path: &Path) -> Result<Id> {
    let metadata = path.metadata().at(path)?;
    #[cfg(not(target_env = "musl"))]
    let created = files::created_nanos(&metadata);
    #[cfg(target_env = "musl")]
    let created = crate::os::sys::creation_time(path)
        .unwrap_or_default()
        .as_nanos();
    Ok(Id::of(&format!("{} {created}", metadata.ino())))
}

pub fn has_stamp(path: &Path, wanted: Id) -> bool {
    stamp(path).is_ok_and(|own| own == wanted)
}

/// A store's `checkout.json`. Earlier releases wrote only the first three fields.
#[derive(Clone, Deserialize, PartialEq, Serialize)]
pub(super) struct CheckoutFile {
    pub id: CheckoutId,
    /// The stamp of `repository`, or without that, of `path`.
    pub stamp: Id,
    /// The project's top folder.
    pub path: ExactPath,
    pub repository: Option<ExactPath>,
    /// The stamp that the repository had before it seemed to have been moved to another disk.
    pub moved_from: Option<Id>,
    /// For a linked worktree, git's name for it.
    pub worktree: Option<ExactPath>,
    /// For a project in a subfolder, the way there from the top of its checkout.
    pub subfolder: Option<ExactPath>,
    /// The project's usual address, for when it is gone.
    #[serde(default)]
    pub address: String,
    /// Whether the project has ever had a config of its own.
    #[serde(default)]
    pub was_set_up: bool,
    /// The stamps that the store's folder has had. A message is marked with the stamp of its time.
    #[serde(default)]
    pub marks: Vec<Id>,
}

impl VersionedFile for CheckoutFile {
    const VERSION: u64 = 1;
    const LIMIT: usize = 64 << 10;
}

impl CheckoutFile {
    /// That of the store in `folder`.
    pub fn read(folder: &Path) -> Option<Self> {
        if !files::is_folder(folder) {
            return None;
        }
        Self::load(&folder.join(StateFile::Checkout.name())).ok()?
    }
}
