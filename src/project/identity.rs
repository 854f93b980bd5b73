//! What tells one checkout from another, whatever they are called and wherever they are moved.
//!
//! A folder's *stamp* comes from the file system. It survives a rename, and no copy has it. A
//! checkout's id starts as the stamp of its top folder, so it is known without writing anything
//! and comes back the same after `git clean`. `state/checkout.json` then records it, so that it
//! also survives a move to another file system.

use std::fmt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};

use super::{ExactPath, Project, StateFile, Store};
use crate::error::{AtPath, Result};
use crate::hash::hash;
use crate::versioned::VersionedFile;

/// The identity of a checkout, written as sixteen hex digits.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(into = "String", try_from = "String")]
pub struct CheckoutId(u64);

impl CheckoutId {
    pub fn parse(text: &str) -> Option<Self> {
        u64::from_str_radix(text, 16).ok().map(Self)
    }
}

impl fmt::Display for CheckoutId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl From<CheckoutId> for String {
    fn from(id: CheckoutId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for CheckoutId {
    type Error = &'static str;

    fn try_from(text: String) -> std::result::Result<Self, Self::Error> {
        Self::parse(&text).ok_or("not the id of a checkout")
    }
}

/// The stamp of the file or folder at `path`: a hash of its inode and its time of creation.
///
/// The device is left out, because its number may change at each boot.
pub fn stamp(path: &Path) -> Result<String> {
    let metadata = path.metadata().at(path)?;
    let created = metadata.created().unwrap_or(UNIX_EPOCH);
    let nanos = created
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_nanos();
    Ok(CheckoutId(hash(format!("{} {nanos}", metadata.ino()).as_bytes())).to_string())
}

/// `state/checkout.json`.
#[derive(Deserialize, PartialEq, Serialize)]
struct CheckoutFile {
    id: CheckoutId,
    /// The stamp and the path of the top folder when this was written.
    stamp: String,
    path: ExactPath,
}

impl VersionedFile for CheckoutFile {
    const VERSION: u64 = 1;
    const LIMIT: usize = 64 << 10;
}

impl Store {
    /// This checkout's id. It writes nothing.
    pub fn id(&self) -> Result<CheckoutId> {
        Ok(self.identity()?.id)
    }

    /// Records the id and where the checkout is now, if either has changed.
    pub(super) fn record_identity(&self) -> Result<()> {
        let identity = self.identity()?;
        if self.recorded_identity().as_ref() == Some(&identity) {
            return Ok(());
        }
        identity.save_unsynced(&self.file(StateFile::Checkout))
    }

    fn recorded_identity(&self) -> Option<CheckoutFile> {
        CheckoutFile::load(&self.file(StateFile::Checkout)).ok()?
    }

    fn identity(&self) -> Result<CheckoutFile> {
        let stamp = stamp(&self.root)?;
        let path = ExactPath::new(&self.root);
        let is_own = |recorded: &CheckoutFile| {
            let original = Project {
                root: recorded.path.to_path(),
            }
            .store();
            // In a copy, the file names an original that is still there. After a move it is not.
            let is_copy = || {
                original
                    .recorded_identity()
                    .is_some_and(|own| own.id == recorded.id)
            };
            recorded.stamp == stamp || recorded.path == path || !is_copy()
        };
        let id = match self.recorded_identity().filter(is_own) {
            Some(recorded) => recorded.id,
            None => CheckoutId::parse(&stamp).unwrap_or(CheckoutId(0)),
        };
        Ok(CheckoutFile { id, stamp, path })
    }
}
