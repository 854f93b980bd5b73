//! Finds the ids that a dangling name may be a slip for.
//!
//! An edit distance to each of thousands of ids is slow, so only those that share the most pairs of
//! letters with the name are measured.

use super::Registry;
use super::spec::Spec;
use crate::text;

const SHORTLIST: usize = 48;

/// A bit for each pair of neighbouring letters in a name.
#[derive(Clone, Copy)]
pub struct LetterPairs(u128);

impl LetterPairs {
    fn of(name: &str) -> Self {
        let mut bits = 0;
        let mut previous = 0;
        for byte in name.to_lowercase().bytes().chain([0]) {
            bits |= 1 << ((37 * previous + u32::from(byte)) % 127);
            previous = byte.into();
        }
        Self(bits)
    }

    /// What `other` lacks counts double, because an id that holds the name is a good guess too.
    fn distance_to(self, other: Self) -> u32 {
        2 * (self.0 & !other.0).count_ones() + (other.0 & !self.0).count_ones()
    }
}

impl Registry {
    /// Up to three ids, of specs that are `wanted`, that `name` may be a slip for.
    pub(super) fn ids_near(&self, name: &str, wanted: impl Fn(&Spec) -> bool) -> Vec<&str> {
        let all_pairs = self.letter_pairs.get_or_init(|| {
            let ids = self.entries.iter().map(|entry| &entry.spec.id);
            ids.map(|id| LetterPairs::of(id)).collect()
        });
        let pairs = LetterPairs::of(name);
        let mut shortlist: Vec<(u32, &str)> = Vec::new();
        for (entry, &other) in self.entries.iter().zip(all_pairs) {
            let distance = pairs.distance_to(other);
            let index = shortlist.partition_point(|&(nearer, _)| nearer <= distance);
            if index < SHORTLIST && wanted(&entry.spec) {
                shortlist.insert(index, (distance, &entry.spec.id));
                shortlist.truncate(SHORTLIST);
            }
        }
        text::nearest(name, shortlist.into_iter().map(|(_, id)| id))
    }
}
