//! What an agent's news depends on, outside its own store.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::owner::Owner;
use crate::os::files;
use crate::project::ExactPath;
use crate::time::Timestamp;
use crate::tools::Tool;

#[derive(Clone, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Dependency {
    /// A checkout stays where it is.
    Checkout(ExactPath),
    /// A file keeps its fingerprint.
    File(ExactPath, String),
    /// The process of a record in this folder runs.
    Process(ExactPath, Owner),
    /// The end file of an agent of `tool` shows no end of the turn that has gone on `since` then.
    Turn {
        tool: String,
        path: ExactPath,
        fingerprint: String,
        since: Timestamp,
    },
    /// This time has not come.
    Before(Timestamp),
}

impl Dependency {
    pub fn checkout(root: &Path) -> Self {
        Self::Checkout(ExactPath::new(root))
    }

    /// The file at `path`, as it is now.
    pub fn file(path: &Path) -> Self {
        Self::File(ExactPath::new(path), files::fingerprint_at(path))
    }

    /// It takes a few system calls, and reads no record.
    pub fn is_unchanged(&self) -> bool {
        match self {
            Self::Checkout(root) => root.to_path().exists(),
            Self::File(path, fingerprint) => *fingerprint == files::fingerprint_at(&path.to_path()),
            Self::Process(folder, owner) => matches!(owner.has_ended(&folder.to_path()), Ok(false)),
            Self::Turn {
                tool,
                path,
                fingerprint,
                since,
            } => {
                let path = path.to_path();
                let end = || Tool::named(tool)?.hooks.as_ref()?.end_after(&path, *since);
                *fingerprint == files::fingerprint_at(&path) || end().is_none()
            }
            Self::Before(time) => Timestamp::now() < *time,
        }
    }
}
