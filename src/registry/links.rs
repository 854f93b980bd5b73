//! References resolved into edges, and the walks along them.
//!
//! Every walk keeps its own stack, so a long chain cannot overflow the thread's.

use std::collections::{HashMap, VecDeque};
use std::iter::successors;

use super::entry::{Entry, EntryId};
use super::names::{Names, is_built_in};
use super::spec::Mention;

/// For each entry, those that it leads to.
pub type Edges = [Vec<EntryId>];

/// What each entry's references lead to.
pub struct Links {
    /// One for each dependency as written; `None` where it dangles.
    pub dependencies: Vec<Vec<Option<EntryId>>>,
    /// The same for handoffs.
    pub handoffs: Vec<Vec<Option<EntryId>>>,
    /// The entries that each one needs, once each.
    pub needs: Vec<Vec<EntryId>>,
    /// The same edges, reversed.
    pub needed_by: Vec<Vec<EntryId>>,
    /// For each entry, how many references dangle in the entries before it.
    pub dangling_before: Vec<usize>,
}

impl Links {
    pub fn new(entries: &[Entry], names: &Names) -> Self {
        let mut links = Self {
            dependencies: Vec::new(),
            handoffs: Vec::new(),
            needs: vec![Vec::new(); entries.len()],
            needed_by: vec![Vec::new(); entries.len()],
            dangling_before: Vec::new(),
        };
        let mut dangling = 0;
        for (id, entry) in entries.iter().enumerate() {
            let fields = &entry.spec.fields;
            let resolve = |mention: &Mention| names.resolve(entries, &mention.name, id);
            let dependencies: Vec<_> = fields.dependencies.iter().map(resolve).collect();
            let handoffs: Vec<_> = fields.handoffs.iter().map(resolve).collect();
            for &target in dependencies.iter().flatten() {
                if links.needed_by[target].last() != Some(&id) {
                    links.needed_by[target].push(id);
                    links.needs[id].push(target);
                }
            }
            links.dangling_before.push(dangling);
            let mentions = fields.dependencies.iter().chain(&fields.handoffs);
            for (mention, target) in mentions.zip(dependencies.iter().chain(&handoffs)) {
                if target.is_none() && !is_built_in(entry.spec.dialect(), &mention.name) {
                    dangling += 1;
                }
            }
            links.dependencies.push(dependencies);
            links.handoffs.push(handoffs);
        }
        links
    }
}

/// The entries that `start` reaches and that were not yet `seen`, each after those that it leads
/// to.
pub fn post_order(edges: &Edges, start: EntryId, seen: &mut [bool]) -> Vec<EntryId> {
    let mut order = Vec::new();
    if std::mem::replace(&mut seen[start], true) {
        return order;
    }
    let mut stack = vec![(start, edges[start].iter())];
    while let Some((entry, targets)) = stack.last_mut() {
        match targets.find(|&&target| !seen[target]) {
            Some(&next) => {
                seen[next] = true;
                stack.push((next, edges[next].iter()));
            }
            None => {
                order.push(*entry);
                stack.pop();
            }
        }
    }
    order
}

/// The sets of entries that can all reach each other, each sorted. This is Kosaraju's algorithm.
pub fn cycles(edges: &Edges, reversed: &Edges) -> Vec<Vec<EntryId>> {
    let mut seen = vec![false; edges.len()];
    let mut order = Vec::new();
    for start in 0..edges.len() {
        order.extend(post_order(edges, start, &mut seen));
    }
    seen.fill(false);
    let mut found = Vec::new();
    for &start in order.iter().rev() {
        let mut members = post_order(reversed, start, &mut seen);
        if members.len() > 1 || (members.len() == 1 && edges[start].contains(&start)) {
            members.sort();
            found.push(members);
        }
    }
    found
}

/// A shortest way from `start` back to it, through the sorted `members`. `start` is at both ends.
pub fn cycle_through(edges: &Edges, start: EntryId, members: &[EntryId]) -> Vec<EntryId> {
    let mut came_from = HashMap::new();
    let mut queue = VecDeque::from([start]);
    while let Some(entry) = queue.pop_front() {
        if edges[entry].contains(&start) {
            let back = successors(Some(entry), |step| came_from.get(step).copied());
            let mut way: Vec<EntryId> = back.collect();
            way.reverse();
            way.push(start);
            return way;
        }
        for &next in &edges[entry] {
            if members.binary_search(&next).is_ok() && !came_from.contains_key(&next) {
                came_from.insert(next, entry);
                queue.push_back(next);
            }
        }
    }
    Vec::new()
}
