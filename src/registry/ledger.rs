//! The memory of the last scan, which turns the next one into numbered events.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::diff::{Change, changes};
use super::scan::{Scanned, by_path};
use super::spec::Dialect;
use crate::error::{Code, Error, Result};
use crate::os::files;
use crate::time::Timestamp;
use crate::versioned::VersionedFile;

/// Something that a scan found, or its end.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Event {
    /// It rises with every event.
    pub seq: u64,
    /// What happened.
    #[serde(flatten)]
    pub what: Happening,
    /// When the scan found it.
    pub at: Timestamp,
}

/// The kinds of event.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
#[allow(missing_docs, reason = "tala-registry(1) defines them")]
pub enum Happening {
    Added(Subject),
    Modified {
        #[serde(flatten)]
        subject: Subject,
        fields: Vec<String>,
        changes: BTreeMap<String, Change>,
    },
    Removed(Subject),
    ScanComplete {
        metric: String,
        scan: u64,
        specs: usize,
        added: usize,
        modified: usize,
        removed: usize,
        duration_ms: f64,
    },
}

/// The entry that an event is about: as it now is, or as it last was.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[allow(missing_docs, reason = "the fields are an entry's")]
pub struct Subject {
    pub id: String,
    pub dialect: Dialect,
    pub path: String,
    pub hash: String,
}

impl Subject {
    fn of(Scanned { spec, provenance }: &Scanned) -> Self {
        Self {
            id: spec.id.clone(),
            dialect: spec.dialect,
            path: provenance.path.clone(),
            hash: provenance.hash.clone(),
        }
    }
}

/// What the last scan found, and how far scans and events have been counted.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Ledger {
    /// The number of the last scan.
    pub scan: u64,
    /// No event has had a higher number.
    pub seq: u64,
    /// Sorted by path.
    pub entries: Vec<Scanned>,
    /// The daemon's recent events, oldest first, for watchers that have yet to ask.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub events: Vec<Arc<Event>>,
    /// The number of the last change that is no longer in `events`.
    #[serde(default)]
    pub forgotten: u64,
}

impl VersionedFile for Ledger {
    const VERSION: u64 = 1;
    const LIMIT: usize = 256 << 20;
}

impl Ledger {
    /// Reads the ledger at `path`. From a corrupt one it keeps the sound entries, and also returns what to tell the user.
    pub fn open(path: &Path) -> Result<(Self, Option<Error>)> {
        let (mut ledger, corruption) = match Self::load(path) {
            Err(error) if error.code == Code::Corrupt => {
                (Self::salvage(path).unwrap_or_default(), Some(error))
            }
            loaded => (loaded?.unwrap_or_default(), None),
        };
        ledger
            .entries
            .sort_by(|a, b| a.provenance.path.cmp(&b.provenance.path));
        (ledger.scan, ledger.seq) = (ledger.scan.min(1 << 53), ledger.seq.min(1 << 53));
        Ok((ledger, corruption))
    }

    fn salvage(path: &Path) -> Option<Self> {
        let stored: Value = serde_json::from_slice(&files::read(path, Self::LIMIT).ok()?).ok()?;
        let entries = stored["entries"]
            .as_array()?
            .iter()
            .filter_map(|entry| Scanned::deserialize(entry).ok())
            .collect();
        let seq = stored["seq"].as_u64()?;
        Some(Self {
            scan: stored["scan"].as_u64()?,
            seq,
            entries,
            events: Vec::new(),
            forgotten: seq,
        })
    }

    /// Gives each file the number of the scan that registered its content: an earlier one, or the next.
    pub fn number(&self, files: &mut [Scanned]) {
        for Scanned { provenance, .. } in files {
            let known = by_path(&self.entries, &provenance.path)
                .filter(|known| known.provenance.hash == provenance.hash);
            provenance.scan = known.map_or(self.scan + 1, |known| known.provenance.scan);
        }
    }

    /// Takes `files` as the next scan, and returns what changed. Removals come first, so a replay by id survives a rename.
    pub fn advance(&mut self, mut files: Vec<Scanned>) -> Vec<Event> {
        self.number(&mut files);
        let same =
            |a: &Scanned, b: &Scanned| (&a.spec.id, a.spec.dialect) == (&b.spec.id, b.spec.dialect);
        let gone = self
            .entries
            .iter()
            .filter(|old| !by_path(&files, &old.provenance.path).is_some_and(|new| same(old, new)));
        let mut happenings: Vec<Happening> = gone
            .map(|old| Happening::Removed(Subject::of(old)))
            .collect();
        for new in &files {
            match by_path(&self.entries, &new.provenance.path).filter(|old| same(old, new)) {
                None => happenings.push(Happening::Added(Subject::of(new))),
                Some(old) if old.provenance.hash != new.provenance.hash => {
                    let changes = changes(&old.spec, &new.spec);
                    let fields = changes.keys().cloned().collect();
                    happenings.push(Happening::Modified {
                        subject: Subject::of(new),
                        fields,
                        changes,
                    });
                }
                Some(_) => {}
            }
        }
        (self.scan, self.entries) = (self.scan + 1, files);
        happenings
            .into_iter()
            .map(|what| self.stamp(what))
            .collect()
    }

    /// Makes the next event.
    pub fn stamp(&mut self, what: Happening) -> Event {
        self.seq += 1;
        Event {
            seq: self.seq,
            what,
            at: Timestamp::now(),
        }
    }
}
