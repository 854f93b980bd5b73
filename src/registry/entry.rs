//! One spec, and how the other specs affect it: they may take its id, or block it.

use std::sync::Arc;

use super::scan::{Provenance, Scanned};
use super::spec::{Problem, Spec, Status};

/// The position of an entry in its registry.
pub type EntryId = usize;

pub struct Entry {
    /// What its file says.
    pub spec: Arc<Spec>,
    pub provenance: Provenance,
    /// The spec's own status, unless it is blocked.
    pub status: Status,
    /// The spec's own `loads`, unless another spec has its id.
    pub loads: Option<bool>,
    /// The entry with the same id that its tool takes instead.
    pub overridden_by: Option<EntryId>,
    /// The earlier entry that has its id, and that its tool has no reason to prefer.
    pub duplicate_of: Option<EntryId>,
    /// Whether its id means this entry, within its dialect. An unreadable file holds no id.
    pub(super) holds_id: bool,
    /// Why it is blocked.
    pub(super) blocks: Vec<Problem>,
    /// The pairs of letters in its id, by which suggestions are shortlisted.
    pub(super) letter_pairs: u128,
}

impl Entry {
    pub(super) fn new(scanned: Scanned) -> Self {
        Self {
            status: scanned.spec.status,
            loads: scanned.spec.loads,
            overridden_by: None,
            duplicate_of: None,
            holds_id: false,
            blocks: Vec::new(),
            letter_pairs: letter_pairs(&scanned.spec.id),
            spec: scanned.spec,
            provenance: scanned.provenance,
        }
    }

    pub(super) fn block(&mut self, problem: Problem) {
        self.status = Status::Blocked;
        self.blocks.push(problem);
    }

    /// The main reason why it is unknown, blocked, or refused by its tool.
    pub fn fault(&self) -> Option<&Problem> {
        self.blocks.first().or(self.spec.fault())
    }
}

/// A bit for each pair of neighbouring letters in `name`.
pub fn letter_pairs(name: &str) -> u128 {
    let mut bits = 0;
    let mut previous = 0;
    for byte in name.to_lowercase().bytes().chain([0]) {
        bits |= 1 << ((37 * previous + u32::from(byte)) % 127);
        previous = byte.into();
    }
    bits
}
