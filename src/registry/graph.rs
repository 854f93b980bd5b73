//! Dependencies as a graph: cycles, closures, and the whole of it for drawing.
//!
//! Every walk keeps its own stack, so a long chain cannot overflow the thread's.

use std::collections::{HashMap, HashSet, VecDeque};
use std::iter::{successors, zip};

use serde::Serialize;

use super::spec::Status;
use super::validate::is_built_in;
use super::{EntryId, Registry, Selection};
use crate::keyword::keyword_enum;
use crate::tools::specs::Dialect;

/// Which way to follow dependencies.
#[derive(Clone, Copy, Eq, PartialEq)]
pub enum Direction {
    /// To what an entry needs.
    Needs,
    /// To what needs it.
    NeededBy,
}

/// A line of a tree of dependencies.
pub struct Step {
    /// The entry.
    pub entry: EntryId,
    /// 0 for the root.
    pub depth: usize,
    /// Whether an earlier step has this entry, and what is below it.
    pub repeated: bool,
}

keyword_enum! {
    /// Whether an edge is hard or soft.
    EdgeKind {
        Dependency = "dependency",
        Handoff = "handoff",
    }
}

/// An entry in a [`Graph`].
#[derive(Serialize)]
#[allow(missing_docs, reason = "the fields are an entry's")]
pub struct Node<'a> {
    /// Its label, which no other node has.
    pub id: String,
    pub name: &'a str,
    pub dialect: &'static Dialect,
    pub status: Status,
    pub authority: Option<&'a str>,
    pub path: &'a str,
}

/// A reference that resolves.
#[derive(Serialize)]
pub struct Edge {
    /// The id of the node that declares it.
    pub from: String,
    /// The id of the node that it names.
    pub to: String,
    /// Hard or soft.
    pub kind: EdgeKind,
}

/// Every entry and every reference between them.
#[derive(Serialize)]
pub struct Graph<'a> {
    /// In order of path.
    pub nodes: Vec<Node<'a>>,
    /// In the order that they are written.
    pub edges: Vec<Edge>,
}

/// For each entry, those that it leads to.
type Edges = [Vec<EntryId>];

impl Registry {
    fn edges(&self, direction: Direction) -> &Edges {
        match direction {
            Direction::Needs => &self.links.needs,
            Direction::NeededBy => &self.links.needed_by,
        }
    }

    /// All that can be reached from `start`, less itself. In either direction, an entry comes after
    /// those that it needs.
    pub fn closure(&self, start: EntryId, direction: Direction) -> Vec<EntryId> {
        let edges = self.edges(direction);
        let mut order = post_order(edges, start, &mut vec![false; edges.len()]);
        order.pop();
        if direction == Direction::NeededBy {
            order.reverse();
        }
        order
    }

    /// The same entries as a tree from `start`, top down.
    pub fn tree(&self, start: EntryId, direction: Direction) -> Vec<Step> {
        let edges = self.edges(direction);
        let mut seen = vec![false; edges.len()];
        let mut steps = Vec::new();
        let mut stack = vec![(start, 0)];
        while let Some((entry, depth)) = stack.pop() {
            let repeated = std::mem::replace(&mut seen[entry], true);
            if !repeated {
                stack.extend(edges[entry].iter().rev().map(|&next| (next, depth + 1)));
            }
            steps.push(Step {
                entry,
                depth,
                repeated,
            });
        }
        steps
    }

    /// The dependencies of an entry that lead nowhere.
    pub fn dangling(&self, id: EntryId) -> Vec<&str> {
        let spec = &self.entries[id].spec;
        let mut names = Vec::new();
        for (mention, target) in zip(&spec.fields.dependencies, &self.links.dependencies[id]) {
            if target.is_none() && !is_built_in(spec.dialect(), &mention.name) {
                names.push(mention.name.as_str());
            }
        }
        names
    }

    /// The graph of the entries in `selection`.
    pub fn graph(&self, selection: Selection) -> Graph<'_> {
        let mut graph = Graph {
            nodes: Vec::new(),
            edges: Vec::new(),
        };
        for (id, entry) in self.entries.iter().enumerate() {
            if !selection.admits(&entry.spec) {
                continue;
            }
            let label = self.label(id);
            let needs = self.links.needs[id].iter();
            let handoffs = self.links.handoffs[id].iter().flatten();
            let hard = needs.map(|&to| (to, EdgeKind::Dependency));
            let soft = handoffs.map(|&to| (to, EdgeKind::Handoff));
            let mut seen = HashSet::new();
            for (to, kind) in hard.chain(soft) {
                if selection.admits(&self.entries[to].spec) && seen.insert((to, kind)) {
                    graph.edges.push(Edge {
                        from: label.clone(),
                        to: self.label(to),
                        kind,
                    });
                }
            }
            graph.nodes.push(Node {
                id: label,
                name: &entry.spec.fields.name,
                dialect: entry.spec.dialect(),
                status: entry.status,
                authority: entry.spec.fields.authority.as_deref(),
                path: &entry.provenance.path,
            });
        }
        graph
    }
}

/// The entries that `start` reaches and that were not yet `seen`, each after those that it leads
/// to.
fn post_order(edges: &Edges, start: EntryId, seen: &mut [bool]) -> Vec<EntryId> {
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
pub(super) fn cycles(edges: &Edges, reversed: &Edges) -> Vec<Vec<EntryId>> {
    let mut seen = vec![false; edges.len()];
    let mut order = Vec::with_capacity(edges.len());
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
pub(super) fn cycle_through(edges: &Edges, start: EntryId, members: &[EntryId]) -> Vec<EntryId> {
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
