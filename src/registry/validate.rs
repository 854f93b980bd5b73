//! The third stage: what is wrong between files, and blocks an entry.

use std::collections::HashMap;
use std::iter::successors;

use super::entry::{Entry, EntryId};
use super::links::{Links, cycle_through, cycles};
use super::spec::{Problem, Status};

/// Finding a member's shortest cycle is a search, so doing it for all of them is quadratic.
const LARGEST_CYCLE_IN_FULL: usize = 200;

/// How many members of a larger cycle are named.
const CYCLE_EXCERPT: usize = 8;

/// Decides which entry holds each id of each dialect: one that its tool loads, and of those, the
/// one in the nearest layer. A rival that ties with an earlier one is blocked as a duplicate.
pub fn settle_ids(entries: &mut [Entry]) {
    let mut rivals_by_id: HashMap<_, Vec<_>> = HashMap::new();
    for (id, entry) in entries.iter().enumerate() {
        let spec = &entry.spec;
        if spec.status != Status::Unknown {
            let name = (spec.dialect().name, spec.id.clone());
            let rank = (spec.loads == Some(false), spec.origin.layer);
            rivals_by_id.entry(name).or_default().push((rank, id));
        }
    }
    for mut rivals in rivals_by_id.into_values() {
        rivals.sort();
        let (_, holder) = rivals[0];
        entries[holder].holds_id = true;
        for tied in rivals.chunk_by(|(a, _), (b, _)| a == b) {
            let (_, first) = tied[0];
            if first != holder && entries[first].loads == Some(true) {
                entries[first].overridden_by = Some(holder);
                entries[first].loads = Some(false);
            }
            for &(_, id) in &tied[1..] {
                block_duplicate(entries, id, first);
            }
        }
    }
}

fn block_duplicate(entries: &mut [Entry], id: EntryId, first: EntryId) {
    let spec = &entries[id].spec;
    let remedy = match spec.id_line {
        Some(_) => "give one of them another",
        None => "rename one of the files",
    };
    let path = &entries[first].provenance.path;
    let message = format!("the id `{}` is taken by {path}; {remedy}", spec.id);
    let problem = Problem::error("duplicate_id", spec.id_line.unwrap_or(1), message);
    let entry = &mut entries[id];
    entry.block(problem);
    entry.duplicate_of = Some(first);
    if entry.loads == Some(true) {
        // Which of the two the tool takes is not known.
        entry.loads = None;
    }
}

pub fn block_cycles(entries: &mut [Entry], links: &Links) {
    for members in cycles(&links.needs, &links.needed_by) {
        for &id in &members {
            let problem = cycle_problem(entries, links, id, &members);
            entries[id].block(problem);
        }
    }
}

fn cycle_problem(entries: &[Entry], links: &Links, id: EntryId, members: &[EntryId]) -> Problem {
    let spec = &entries[id].spec;
    let mut rest = String::new();
    let way = if members.len() <= LARGEST_CYCLE_IN_FULL {
        cycle_through(&links.needs, id, members)
    } else {
        rest = format!(" -> ... -> {} ({} specs in all)", spec.id, members.len());
        let is_member = |next: &EntryId| members.binary_search(next).is_ok();
        let onward = |&from: &EntryId| links.needs[from].iter().copied().find(is_member);
        successors(Some(id), onward).take(CYCLE_EXCERPT).collect()
    };
    let mut written = links.written[id].iter();
    let first_step = written.find(|link| link.target.as_ref() == way.get(1));
    let line = first_step.map_or(1, |link| link.mention.line);
    let ids: Vec<&str> = way.iter().map(|&id| entries[id].spec.id.as_str()).collect();
    let way = ids.join(" -> ");
    let message = format!("dependency cycle: {way}{rest}; remove one of these dependencies");
    Problem::error("cycle", line, message)
}
