//! Finds the ids that a dangling name may be a slip for.
//!
//! An edit distance to each of thousands of ids is slow, so only those that share the most pairs of
//! letters with the name are measured.

use super::entry::letter_pairs;
use super::index::Registry;
use super::spec::Spec;
use crate::text;

const SHORTLIST: usize = 48;

impl Registry {
    /// Up to three ids, of specs that are `wanted`, that `name` may be a slip for.
    pub(super) fn ids_near(&self, name: &str, wanted: impl Fn(&Spec) -> bool) -> Vec<&str> {
        let pairs = letter_pairs(name);
        let mut shortlist: Vec<(u32, &str)> = Vec::new();
        for entry in &self.entries {
            let other = entry.letter_pairs;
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
