//! Dependencies as a graph: cycles, closures, and the whole of it for drawing.
//!
//! Every walk keeps its own stack, so a long chain cannot overflow the thread's.

use std::collections::{HashMap, HashSet, VecDeque};

use serde::Serialize;

use super::Registry;
use super::spec::{Dialect, Status};
use crate::keyword::keyword_enum;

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
    pub place: usize,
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
    pub dialect: Dialect,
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

impl Registry {
    fn edges(&self, direction: Direction) -> &[Vec<usize>] {
        if direction == Direction::Needs {
            &self.links.needs
        } else {
            &self.links.needed_by
        }
    }

    /// All that can be reached from `start`, less itself. Either way, an entry comes after those that it needs.
    pub fn closure(&self, start: usize, direction: Direction) -> Vec<usize> {
        let (edges, mut order) = (self.edges(direction), Vec::new());
        walk(
            edges,
            start,
            &mut vec![false; edges.len()],
            |_| {},
            |place| order.push(place),
        );
        order.pop();
        if direction == Direction::NeededBy {
            order.reverse();
        }
        order
    }

    /// The same entries as a tree from `start`, top down.
    pub fn tree(&self, start: usize, direction: Direction) -> Vec<Step> {
        let (edges, mut steps) = (self.edges(direction), Vec::new());
        walk(
            edges,
            start,
            &mut vec![false; edges.len()],
            |step| steps.push(step),
            |_| {},
        );
        steps
    }

    /// The dependencies of an entry that lead nowhere.
    pub fn dangling(&self, place: usize) -> impl Iterator<Item = &str> {
        let written = self.entries[place].file.spec.fields.dependencies.iter();
        written
            .zip(&self.links.dependencies[place])
            .filter(|(_, target)| target.is_none())
            .map(|(name, _)| name.as_str())
    }

    /// The whole graph.
    pub fn graph(&self) -> Graph<'_> {
        let (mut nodes, mut edges) = (Vec::new(), Vec::new());
        for (place, entry) in self.entries.iter().enumerate() {
            let (spec, id) = (&entry.file.spec, self.label(place));
            let mut seen = HashSet::new();
            let hard = self.links.needs[place]
                .iter()
                .map(|&to| (to, EdgeKind::Dependency));
            let soft = self.links.handoffs[place]
                .iter()
                .flatten()
                .map(|&to| (to, EdgeKind::Handoff));
            let all = hard.chain(soft).filter(|&edge| seen.insert(edge));
            edges.extend(all.map(|(to, kind)| Edge {
                from: id.clone(),
                to: self.label(to),
                kind,
            }));
            let (name, authority, path) = (
                &spec.fields.name,
                spec.fields.authority.as_deref(),
                &entry.file.provenance.path,
            );
            nodes.push(Node {
                id,
                name,
                dialect: spec.dialect,
                status: entry.status,
                authority,
                path,
            });
        }
        Graph { nodes, edges }
    }
}

/// Depth first from `start`: `enter` sees it and every edge's end; `leave` sees each new node once its edges are done.
fn walk(
    edges: &[Vec<usize>],
    start: usize,
    seen: &mut [bool],
    mut enter: impl FnMut(Step),
    mut leave: impl FnMut(usize),
) {
    let mut stack: Vec<(usize, std::slice::Iter<'_, usize>)> = Vec::new();
    let mut next = Some(start);
    loop {
        if let Some(place) = next {
            let repeated = std::mem::replace(&mut seen[place], true);
            enter(Step {
                place,
                depth: stack.len(),
                repeated,
            });
            if !repeated {
                stack.push((place, edges[place].iter()));
            }
        } else if let Some((place, _)) = stack.pop() {
            leave(place);
        }
        let Some((_, rest)) = stack.last_mut() else {
            return;
        };
        next = rest.next().copied();
    }
}

/// The sets of nodes that can all reach each other, each sorted. This is Kosaraju's algorithm.
pub(super) fn cycles(edges: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let (mut reversed, mut order) = (
        vec![Vec::new(); edges.len()],
        Vec::with_capacity(edges.len()),
    );
    let mut seen = vec![false; edges.len()];
    for (place, targets) in edges.iter().enumerate() {
        targets
            .iter()
            .for_each(|&target| reversed[target].push(place));
        walk(edges, place, &mut seen, |_| {}, |place| order.push(place));
    }
    seen.fill(false);
    let mut found = Vec::new();
    for &start in order.iter().rev() {
        let mut members = Vec::new();
        walk(
            &reversed,
            start,
            &mut seen,
            |_| {},
            |place| members.push(place),
        );
        if members.len() > 1 || (members.len() == 1 && edges[start].contains(&start)) {
            members.sort_unstable();
            found.push(members);
        }
    }
    found
}

/// A shortest way from `start` back to it, through nodes that are `within` its set. `start` is at both ends.
pub(super) fn cycle_through(
    edges: &[Vec<usize>],
    start: usize,
    within: impl Fn(&usize) -> bool,
) -> Vec<usize> {
    let (mut came_from, mut queue) = (HashMap::new(), VecDeque::from([start]));
    while let Some(place) = queue.pop_front() {
        if edges[place].contains(&start) {
            let mut way: Vec<usize> =
                std::iter::successors(Some(place), |at| came_from.get(at).copied()).collect();
            way.reverse();
            way.push(start);
            return way;
        }
        for &next in edges[place].iter().filter(|next| within(next)) {
            came_from.entry(next).or_insert_with(|| {
                queue.push_back(next);
                place
            });
        }
    }
    Vec::new()
}
