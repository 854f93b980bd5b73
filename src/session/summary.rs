//! A store's `summary.json`: results of the index, kept so that a look need not replay the journal.
//!
//! It is a cache, and knows no rule of delivery. The daemon writes it as it stops, and it counts
//! only for the very journal that it was made from.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::model::{Glance, UnreadQuery};
use crate::agent::ConversationId;
use crate::hash::Id;
use crate::project::{StateFile, Store};
use crate::time::Timestamp;
use crate::versioned::VersionedFile;

#[derive(Default, Deserialize, Serialize)]
pub struct Summary {
    /// The fingerprint of the journal.
    pub(super) journal: String,
    /// When each of the project's agents last wrote in it.
    pub last_sent: HashMap<String, Timestamp>,
    /// All the names and conversations in the journal, and its latest time.
    pub(super) names: HashSet<String>,
    pub(super) conversations: HashSet<ConversationId>,
    pub(super) latest: Timestamp,
    pub(super) last_question: Option<Timestamp>,
    /// The number of unread messages, by the key of a query.
    pub(super) counts: HashMap<Id, usize>,
}

impl VersionedFile for Summary {
    const VERSION: u64 = 2;
    const LIMIT: usize = 64 << 20;
}

impl Summary {
    /// That of `store`, if it was made from the journal as it is now.
    pub fn of(store: &Store) -> Option<Self> {
        let summary = Self::load(&store.file(StateFile::Summary)).ok()??;
        (summary.journal == store.journal_fingerprint()).then_some(summary)
    }

    /// The result of `query`, if that was kept.
    pub fn glance(&self, query: &UnreadQuery) -> Option<Glance> {
        let count = *self.counts.get(&self.key(query))?;
        // It does not know who has sent what.
        (count == 0 || query.only_from.is_none()).then(|| Glance {
            count,
            last_question: self.last_question,
            refused: Vec::new(),
        })
    }

    /// The key of `query` in `counts`. Names, conversations and times that are not in the journal
    /// cannot change the count, so queries that differ only in those share a key.
    pub(super) fn key(&self, query: &UnreadQuery) -> Id {
        let mut query = query.clone();
        query.only_from = None;
        if !self.names.contains(&query.reader.name) {
            query.reader.name.clear();
        }
        let is_known = |id: &ConversationId| self.conversations.contains(id);
        query.reader.conversation = query.reader.conversation.filter(is_known);
        query.started_at = query.started_at.map(|time| time.min(self.just_after()));
        Id::of(&serde_json::to_string(&query).unwrap_or_default())
    }

    pub(super) fn just_after(&self) -> Timestamp {
        Timestamp::from_millis(self.latest.millis() + 1)
    }
}
