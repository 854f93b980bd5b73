//! The memory of the last scan, which turns the next one into numbered events.

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::diff::changes;
use super::event::{Condition, Event, EventKind, Subject};
use super::origin::Scope;
use super::scan::Scanned;
use super::stored::StoredEntry;
use crate::error::{Code, Error, Result};
use crate::os::files;
use crate::time::Timestamp;
use crate::versioned::VersionedFile;

/// The largest whole number that every reader of JSON keeps exact.
const LARGEST_COUNT: u64 = 1 << 53;

/// What the last scan found in a project, and how far scans and events have been counted.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Snapshot {
    /// The number of the last scan.
    pub scan: u64,
    /// No event has had a higher number.
    pub seq: u64,
    /// Sorted by key.
    entries: Vec<StoredEntry>,
    /// The daemon's recent events, oldest first, for watchers that have yet to ask.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub events: Vec<Arc<Event>>,
    /// The number of the last change that is no longer in `events`.
    #[serde(default)]
    pub forgotten: u64,
    /// Whether the last scan got other fields from an unchanged file, as after an upgrade of tala.
    /// That is not reported as a change, but the snapshot should be saved.
    #[serde(skip)]
    pub has_new_readings: bool,
}

impl VersionedFile for Snapshot {
    const VERSION: u64 = 1;
    const LIMIT: usize = 256 << 20;
}

impl Snapshot {
    /// Reads the snapshot at `path`. From a corrupt one it keeps the sound entries, and also
    /// returns what to tell the user.
    pub fn open(path: &Path) -> Result<(Self, Option<Error>)> {
        let (snapshot, corruption) = match Self::load(path) {
            Err(error) if error.code == Code::Corrupt => (Self::salvage(path), Some(error)),
            loaded => (loaded?, None),
        };
        let mut snapshot = snapshot.unwrap_or_default();
        put_in_order(&mut snapshot.entries);
        snapshot.scan = snapshot.scan.min(LARGEST_COUNT);
        snapshot.seq = snapshot.seq.min(LARGEST_COUNT);
        Ok((snapshot, corruption))
    }

    fn salvage(path: &Path) -> Option<Self> {
        #[derive(Deserialize)]
        struct Outline {
            scan: u64,
            seq: u64,
            entries: Vec<Box<RawValue>>,
        }
        let bytes = files::read(path, Self::LIMIT).ok()?;
        let outline: Outline = serde_json::from_slice(&bytes).ok()?;
        let sound = |entry: Box<RawValue>| serde_json::from_str(entry.get()).ok();
        Some(Self {
            scan: outline.scan,
            seq: outline.seq,
            entries: outline.entries.into_iter().filter_map(sound).collect(),
            forgotten: outline.seq,
            ..Self::default()
        })
    }

    pub fn count(&self) -> usize {
        self.entries.len()
    }

    /// Gives each of the project's specs the number of the scan that registered its content: an
    /// earlier one, or the next.
    pub fn number(&self, specs: &mut [Scanned]) {
        for scanned in of_project(specs) {
            let (spec, path) = (&scanned.spec, &scanned.provenance.path);
            let earlier = find(&self.entries, (path, &spec.id, spec.dialect().name));
            scanned.provenance.scan = match earlier {
                Some(old) if old.provenance.hash == scanned.provenance.hash => old.provenance.scan,
                _ => self.scan + 1,
            };
        }
    }

    /// Takes `specs` as the next scan, numbers them, and returns what changed among the project's
    /// own. Removals come first, so a replay by id survives a rename.
    pub fn advance(&mut self, specs: &mut [Scanned]) -> Vec<Event> {
        self.number(specs);
        let mut entries = Vec::from_iter(of_project(specs).map(|it| StoredEntry::new(it)));
        put_in_order(&mut entries);

        let is_removed = |old: &&StoredEntry| find(&entries, old.key()).is_none();
        let removed = Vec::from_iter(self.entries.iter().filter(is_removed));
        let mut found = Vec::from_iter(removed.iter().map(|old| EventKind::Removed(subject(old))));
        self.has_new_readings = false;
        for new in &entries {
            let Some(old) = find(&self.entries, new.key()) else {
                // A file that breaks, or is mended, often gets another id too.
                let by_path = |old: &&StoredEntry| old.provenance.path.cmp(&new.provenance.path);
                let replaced = removed.binary_search_by(by_path).ok();
                let replaced = replaced.map(|index| removed[index]);
                found.push(EventKind::Added(changed_subject(replaced, new)));
                continue;
            };
            if old.provenance.hash == new.provenance.hash {
                self.has_new_readings |= !old.spec.reads_as(&new.spec);
                continue;
            }
            let changes = changes(&old.spec, &new.spec);
            found.push(EventKind::Modified {
                subject: changed_subject(Some(old), new),
                fields: changes.keys().cloned().collect(),
                changes,
            });
        }
        self.scan += 1;
        self.entries = entries;
        found.into_iter().map(|what| self.stamp(what)).collect()
    }

    /// Makes the next event.
    pub fn stamp(&mut self, what: EventKind) -> Event {
        self.seq += 1;
        Event {
            seq: self.seq,
            what,
            at: Timestamp::now(),
        }
    }
}

fn of_project(specs: &mut [Scanned]) -> impl Iterator<Item = &mut Scanned> {
    let is_own = |it: &&mut Scanned| it.spec.scope() == Scope::Project;
    specs.iter_mut().filter(is_own)
}

fn put_in_order(entries: &mut Vec<StoredEntry>) {
    entries.sort_by(|a, b| a.key().cmp(&b.key()));
    entries.dedup_by(|a, b| a.key() == b.key());
}

fn find<'a>(entries: &'a [StoredEntry], key: (&str, &str, &str)) -> Option<&'a StoredEntry> {
    let index = entries.binary_search_by(|entry| entry.key().cmp(&key));
    index.ok().map(|index| &entries[index])
}

fn subject(entry: &StoredEntry) -> Subject {
    Subject {
        id: entry.spec.id.clone(),
        dialect: entry.spec.dialect.clone(),
        kind: entry.spec.kind,
        path: entry.provenance.path.clone(),
        hash: entry.provenance.hash.clone(),
        condition: None,
        message: None,
    }
}

/// The subject `new`, which says whether it broke or was mended since `old`.
fn changed_subject(old: Option<&StoredEntry>, new: &StoredEntry) -> Subject {
    let mut subject = subject(new);
    let was_broken = old.is_some_and(|old| old.spec.fault().is_some());
    match new.spec.fault() {
        Some(fault) if !was_broken => {
            subject.condition = Some(Condition::Broken);
            subject.message = Some(fault.message.clone());
        }
        None if was_broken => subject.condition = Some(Condition::Mended),
        _ => {}
    }
    subject
}
