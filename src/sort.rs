//! A sort that is compiled once.
//!
//! Each call of one of std's sorts, with its own closure, adds about 5 KB to the binary. These sort
//! indexes through a `dyn` comparison instead, which is nearly as fast. Both are stable.

use std::cmp::Ordering;

pub fn by<T>(items: &mut [T], compare: impl Fn(&T, &T) -> Ordering) {
    let swaps = swaps(items.len(), &|a, b| compare(&items[a], &items[b]));
    for (index, other) in swaps.into_iter().enumerate() {
        items.swap(index, other);
    }
}

pub fn by_key<T, K: Ord>(items: &mut [T], key: impl Fn(&T) -> K) {
    by(items, |a, b| key(a).cmp(&key(b)));
}

/// For each position in turn, the position to swap it with.
fn swaps(length: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let mut order: Vec<usize> = (0..length).collect();
    order.sort_by(|&a, &b| compare(a, b));
    for index in 0..length {
        // An item at an earlier position has already been swapped away from there.
        while order[index] < index {
            order[index] = order[order[index]];
        }
    }
    order
}

#[cfg(test)]
mod tests {
    #[test]
    fn agrees_with_the_stable_sort_of_std() {
        for length in 0..200_u64 {
            let key = |n: u64| crate::hash::hash(&(1000 * length + n).to_le_bytes()) % 20;
            let mut items: Vec<u64> = (0..length).collect();
            let mut expected = items.clone();
            expected.sort_by_key(|&n| key(n));
            super::by_key(&mut items, |&n| key(n));
            assert_eq!(items, expected);
        }
    }
}
