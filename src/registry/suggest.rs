//! Finds the ids that a dangling name may be a slip for.
//!
//! An edit distance to each of thousands of ids is slow, so only those that share the most pairs of
//! letters with the name are measured.

use super::entry::Entry;
use super::spec::Spec;
use crate::text;

const SHORTLIST: usize = 48;

/// The [`letter_pairs`] of each entry's id.
pub struct Suggester(Vec<u128>);

impl Suggester {
    pub fn new(entries: &[Entry]) -> Self {
        Self(entries.iter().map(|it| letter_pairs(&it.spec.id)).collect())
    }

    /// Up to three ids, of specs that are `wanted`, that `name` may be a slip for.
    pub fn ids_near<'a>(
        &self,
        entries: &'a [Entry],
        name: &str,
        wanted: impl Fn(&Spec) -> bool,
    ) -> Vec<&'a str> {
        let pairs = letter_pairs(name);
        let mut shortlist: Vec<(u32, &str)> = Vec::new();
        for (entry, other) in entries.iter().zip(&self.0) {
            // What the id lacks counts double, because an id that holds the name is a good guess.
            let distance = 2 * (pairs & !other).count_ones() + (other & !pairs).count_ones();
            let index = shortlist.partition_point(|&(nearer, _)| nearer <= distance);
            if index < SHORTLIST && wanted(&entry.spec) {
                shortlist.insert(index, (distance, &entry.spec.id));
                shortlist.truncate(SHORTLIST);
            }
        }
        text::nearest(name, shortlist.into_iter().map(|(_, id)| id))
    }
}

/// A bit for each pair of neighbouring letters in `name`.
fn letter_pairs(name: &str) -> u128 {
    let mut bits = 0;
    let mut previous = 0;
    for byte in name.to_lowercase().bytes().chain([0]) {
        bits |= 1 << ((37 * previous + u32::from(byte)) % 127);
        previous = byte.into();
    }
    bits
}
