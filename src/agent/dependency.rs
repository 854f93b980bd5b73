//! What an agent's news depends on, outside its own store.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::owner::Owner;
use crate::os::files;
use crate::project::ExactPath;

/// A checkout or the record of an agent, without which a question ends; or a journal, which may get
/// something that cannot be copied here.
#[derive(Clone, Deserialize, PartialEq, Serialize)]
pub struct Dependency {
    path: ExactPath,
    /// The process of that agent.
    owner: Option<Owner>,
    /// How that journal looked.
    fingerprint: Option<String>,
}

impl Dependency {
    pub fn checkout(root: &Path) -> Self {
        Self {
            path: ExactPath::new(root),
            owner: None,
            fingerprint: None,
        }
    }

    pub(super) fn agent(record: &Path, owner: Option<Owner>) -> Self {
        Self {
            owner,
            ..Self::checkout(record)
        }
    }

    pub fn journal(path: &Path, fingerprint: String) -> Self {
        Self {
            fingerprint: Some(fingerprint),
            ..Self::checkout(path)
        }
    }

    /// It takes a few system calls, and reads no record.
    pub fn is_unchanged(&self) -> bool {
        let path = self.path.to_path();
        if let Some(fingerprint) = &self.fingerprint {
            return *fingerprint == files::fingerprint_at(&path);
        }
        let runs =
            |owner: &Owner| matches!(owner.has_ended(path.parent().unwrap_or(&path)), Ok(false));
        path.exists() && self.owner.as_ref().is_none_or(runs)
    }
}
