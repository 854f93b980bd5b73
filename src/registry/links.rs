//! References resolved into edges, and the walks along them.
//!
//! Every walk keeps its own stack, so a long chain cannot overflow the thread's.

use std::collections::{HashMap, VecDeque};
use std::iter::{repeat, successors, zip};

use super::entry::{Entry, EntryId};
use super::names::Names;
use super::parse::keys;
use super::spec::Mention;
use crate::keyword::keyword_enum;

/// Each suggestion is a search of every id, so only the first dangling names in a registry get one.
const MOST_SUGGESTIONS: usize = 100;

keyword_enum! {
    EdgeKind {
        Dependency = "dependency",
        Handoff = "handoff",
    }
}

/// For each entry, those that it leads to.
pub type Edges = [Vec<EntryId>];

/// One spec's reference to another.
#[derive(Clone)]
pub struct Link {
    pub kind: EdgeKind,
    pub mention: Mention,
    /// `None` where it dangles.
    pub target: Option<EntryId>,
    pub gets_suggestion: bool,
}

/// What each entry's references lead to.
pub struct Links {
    /// Its dependencies and then its handoffs, less those that name a built-in agent.
    pub written: Vec<Vec<Link>>,
    /// The entries that each one needs, once each.
    pub needs: Vec<Vec<EntryId>>,
    /// The same edges, reversed.
    pub needed_by: Vec<Vec<EntryId>>,
}

impl Links {
    pub fn new(entries: &[Entry], names: &Names) -> Self {
        let mut links = Self {
            written: vec![Vec::new(); entries.len()],
            needs: vec![Vec::new(); entries.len()],
            needed_by: vec![Vec::new(); entries.len()],
        };
        let mut dangling = 0;
        for (id, Entry { spec, .. }) in entries.iter().enumerate() {
            let dependencies = zip(repeat(EdgeKind::Dependency), &spec.fields.dependencies);
            let handoffs = zip(repeat(EdgeKind::Handoff), &spec.fields.handoffs);
            for (kind, mention) in dependencies.chain(handoffs) {
                let target = names.resolve(entries, &mention.name, id);
                match target {
                    None if keys::contains(spec.dialect().built_in, &mention.name) => continue,
                    None => dangling += 1,
                    Some(target) if kind == EdgeKind::Dependency => links.add_need(id, target),
                    Some(_) => {}
                }
                links.written[id].push(Link {
                    kind,
                    mention: mention.clone(),
                    target,
                    gets_suggestion: dangling <= MOST_SUGGESTIONS,
                });
            }
        }
        links
    }

    fn add_need(&mut self, id: EntryId, target: EntryId) {
        if self.needed_by[target].last() != Some(&id) {
            self.needed_by[target].push(id);
            self.needs[id].push(target);
        }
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
