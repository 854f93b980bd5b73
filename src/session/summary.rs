//! `state/summary.json`: what a journal adds up to, so that a look at it need not replay it.
//!
//! It is a cache. The daemon writes it as it stops, and it counts only for the very journal that it
//! was made from.

use std::collections::HashMap;
use std::io::ErrorKind;

use serde::{Deserialize, Serialize};

use super::index::Index;
use super::{Identity, Session, UnreadQuery};
use crate::error::{AtPath, Result};
use crate::os::files::{self, Regular};
use crate::project::{StateFile, Store};
use crate::time::Timestamp;
use crate::versioned::VersionedFile;

#[derive(Deserialize, Serialize)]
pub struct Summary {
    /// The fingerprint of the journal.
    pub(super) journal: String,
    /// When each of the project's agents last wrote in it.
    pub last_sent: HashMap<String, Timestamp>,
    /// For an agent of the project that the journal does not know.
    pub(super) newcomer: Counts,
    /// A bare name has the counts of an agent of the project that has done nothing under its own.
    pub(super) readers: Vec<(Identity, Counts)>,
}

/// One reader's unread messages.
#[derive(Clone, Copy, Default, Deserialize, Serialize)]
pub(super) struct Counts {
    pub all: usize,
    /// Those that were first stored here, and that nobody has read.
    pub unheard: usize,
    /// The time of the last of them that was first stored here, and that another has read.
    pub last_heard: Option<Timestamp>,
}

impl VersionedFile for Summary {
    const VERSION: u64 = 1;
    const LIMIT: usize = 64 << 20;
}

impl Summary {
    /// How many messages `query` has, if the summary can tell.
    pub fn unread(&self, query: &UnreadQuery) -> Option<usize> {
        let counts = self.counts(query.reader.borrowed())?;
        if query.session.is_some() {
            return (counts.all == 0).then_some(0);
        }
        match query.started_at {
            None if !query.only_local => Some(counts.all),
            Some(born) if query.only_local && counts.last_heard < Some(born) => {
                Some(counts.unheard)
            }
            _ => (counts.all == 0).then_some(0),
        }
    }

    /// Whether `query` has any message, which the summary can tell more often than how many.
    pub fn has_unread(&self, query: &UnreadQuery) -> Option<bool> {
        if let Some(count) = self.unread(query) {
            return Some(count > 0);
        }
        // What is left is an agent with a message of its own time that another has read.
        let is_plain = query.only_local && query.started_at.is_some() && query.session.is_none();
        let counts = self.counts(query.reader.borrowed())?;
        (is_plain && counts.last_heard >= query.started_at).then_some(true)
    }

    fn counts(&self, reader: Identity<&str>) -> Option<Counts> {
        let mut bare = None;
        for (known, counts) in self
            .readers
            .iter()
            .filter(|(known, _)| reader.matches(known.borrowed()))
        {
            if known.checkout.is_some() {
                // Under a new name it may match a bare one that these counts leave out.
                return (known.name == reader.name).then_some(*counts);
            }
            bare = Some(*counts);
        }
        match (reader.visitor(), bare) {
            (None, bare) => Some(bare.unwrap_or(self.newcomer)),
            (Some(_), None) => Some(Counts::default()),
            (Some(_), Some(_)) => None,
        }
    }
}

/// A project's journal, open for a look that needs no daemon and writes nothing.
pub struct JournalFile {
    store: Store,
    opened: Regular,
}

/// What a replay of a whole journal gives.
pub struct Replayed(Index);

impl JournalFile {
    /// `None` if there is no journal. Another user's is private, and counts as none.
    pub fn open(store: &Store) -> Result<Option<Self>> {
        let path = store.file(StateFile::Journal);
        match Regular::open(&path) {
            Err(error)
                if files::is_absent(&error) || error.kind() == ErrorKind::PermissionDenied =>
            {
                Ok(None)
            }
            opened => Ok(Some(Self {
                store: store.clone(),
                opened: opened.at(&path)?,
            })),
        }
    }

    pub fn size(&self) -> u64 {
        self.opened.metadata.len()
    }

    /// The stored summary, if it was made from this journal as it is now.
    pub fn summary(&self) -> Option<Summary> {
        let summary = Summary::load(&self.store.file(StateFile::Summary)).ok()??;
        (summary.journal == files::fingerprint(&self.opened.metadata)).then_some(summary)
    }

    pub fn replay(&self) -> Result<Replayed> {
        let mut index = Index::new(&self.store);
        index.replay(&self.opened.file, &self.store.file(StateFile::Journal))?;
        Ok(Replayed(index))
    }
}

impl Replayed {
    pub fn unread(&self, query: &UnreadQuery) -> usize {
        self.0.unread_count(query)
    }

    pub fn sessions(&self) -> Vec<Session> {
        self.0.sessions(None)
    }

    pub fn last_sent(&self) -> HashMap<String, Timestamp> {
        self.0.last_sent()
    }
}
