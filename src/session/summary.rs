//! A store's `summary.json`: results of the index, kept so that a look need not replay the journal.
//!
//! It is a cache, and knows no rule of delivery. The daemon writes it as it stops, and it counts
//! only for the very journal that it was made from.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::query::{Glance, UnreadQuery};
use crate::hash::Id;
use crate::project::{StateFile, Store};
use crate::time::Timestamp;
use crate::versioned::VersionedFile;

#[derive(Deserialize, Serialize)]
pub struct Summary {
    /// The fingerprint of the journal.
    pub(super) journal: String,
    /// When each of the project's agents last wrote in it.
    pub last_sent: HashMap<String, Timestamp>,
    /// What the daemon's latest queries would get, by their keys.
    pub(super) glances: HashMap<Id, Glance>,
}

impl VersionedFile for Summary {
    const VERSION: u64 = 3;
    const LIMIT: usize = 64 << 20;
}

impl Summary {
    /// That of `store`, if it was made from the journal as it is now.
    pub fn of(store: &Store) -> Option<Self> {
        let summary = Self::load(&store.file(StateFile::Summary)).ok()??;
        (summary.journal == store.journal_fingerprint()).then_some(summary)
    }

    /// The result of `query`, if that was kept.
    pub fn glance(mut self, query: &UnreadQuery) -> Option<Glance> {
        self.glances.remove(&Self::key(query))
    }

    pub(super) fn key(query: &UnreadQuery) -> Id {
        Id::of(&serde_json::to_string(query).unwrap_or_default())
    }
}
