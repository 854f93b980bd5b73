//! Dependencies as a graph: closures, trees, and the whole of it for drawing.

use std::collections::HashSet;

use serde::Serialize;

use super::entry::EntryId;
use super::index::Registry;
use super::links::{EdgeKind, Edges, Link, post_order};
use super::query::Selection;
use super::spec::Status;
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
    pub entry: EntryId,
    /// 0 for the root.
    pub depth: usize,
    /// Whether an earlier step has this entry, and what is below it.
    pub repeated: bool,
}

/// An entry in a [`Graph`].
#[derive(Serialize)]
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
        let links = self.links.written[id].iter();
        let dangling = links.filter(|it| it.kind == EdgeKind::Dependency && it.target.is_none());
        dangling.map(|link| link.mention.name.as_str()).collect()
    }

    /// The graph of the entries in `selection`.
    pub fn graph(&self, selection: Selection) -> Graph<'_> {
        let (mut nodes, mut edges) = (Vec::new(), Vec::new());
        for (id, entry) in self.entries.iter().enumerate() {
            if !selection.admits(&entry.spec) {
                continue;
            }
            let label = self.label(id);
            let mut seen = HashSet::new();
            for &Link { kind, target, .. } in &self.links.written[id] {
                if let Some(to) = target
                    && selection.admits(&self.entries[to].spec)
                    && seen.insert((to, kind))
                {
                    edges.push(Edge {
                        from: label.clone(),
                        to: self.label(to),
                        kind,
                    });
                }
            }
            nodes.push(Node {
                id: label,
                name: &entry.spec.fields.name,
                dialect: entry.spec.dialect(),
                status: entry.status,
                authority: entry.spec.fields.authority.as_deref(),
                path: &entry.provenance.path,
            });
        }
        Graph { nodes, edges }
    }
}
