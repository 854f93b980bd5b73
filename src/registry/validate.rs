//! The third stage: what is wrong between files. Every file that goes in comes out as exactly one entry.

use super::Entry;
use super::graph::{cycle_through, cycles};
use super::index::{Links, Names};
use super::scan::Scanned;
use super::spec::{Dialect, Problem, Status};
use crate::text;

/// Modes that Copilot itself provides as targets of a handoff.
const COPILOT_BUILT_IN: [&str; 4] = ["agent", "ask", "edit", "plan"];

/// Finding each member's shortest cycle, or a near id, is a search. These keep the sum of them from being quadratic.
const LARGEST_CYCLE_IN_FULL: usize = 200;
const MOST_SUGGESTIONS: usize = 100;

pub fn validate(files: Vec<Scanned>, names: &Names, links: &Links, references: bool) -> Vec<Entry> {
    let entry = |file: Scanned| Entry {
        status: file.spec.status,
        problems: file.spec.problems.clone(),
        file,
    };
    let mut entries: Vec<Entry> = files.into_iter().map(entry).collect();
    let blocks: Vec<_> = duplicates(&entries, names)
        .chain(on_cycles(&entries, links))
        .collect();
    for (place, problem) in blocks {
        entries[place].status = Status::Blocked;
        entries[place].problems.push(problem);
    }
    let mut suggestions = MOST_SUGGESTIONS;
    for place in 0..entries.len() {
        if references {
            let found = bad_references(&entries, place, links, &mut suggestions);
            entries[place].problems.extend(found);
        }
        entries[place].problems.sort_by_key(|problem| problem.line);
    }
    entries
}

fn duplicates(entries: &[Entry], names: &Names) -> impl Iterator<Item = (usize, Problem)> {
    names
        .holders
        .iter()
        .enumerate()
        .filter_map(|(place, holder)| {
            let first = &entries[holder.filter(|&holder| holder != place)?]
                .file
                .provenance
                .path;
            let spec = &entries[place].file.spec;
            let remedy = if spec.lines.id.is_some() {
                "give one of them another"
            } else {
                "rename one of the files"
            };
            let message = format!("the id `{}` is taken by {first}; {remedy}", spec.id);
            Some((
                place,
                Problem::error("duplicate_id", spec.lines.id.unwrap_or(1), message),
            ))
        })
}

fn on_cycles(entries: &[Entry], links: &Links) -> Vec<(usize, Problem)> {
    let id = |place: usize| entries[place].file.spec.id.as_str();
    let mut problems = Vec::new();
    for members in cycles(&links.needs) {
        let within = |place: &usize| members.binary_search(place).is_ok();
        for &place in &members {
            let (way, rest) = if members.len() <= LARGEST_CYCLE_IN_FULL {
                (cycle_through(&links.needs, place, within), String::new())
            } else {
                let onward = |&at: &usize| links.needs[at].iter().copied().find(within);
                let rest = format!(" -> ... -> {} ({} specs in all)", id(place), members.len());
                (
                    std::iter::successors(Some(place), onward).take(8).collect(),
                    rest,
                )
            };
            let written = links.dependencies[place]
                .iter()
                .position(|target| target.as_ref() == way.get(1));
            let line = written
                .and_then(|at| entries[place].file.spec.lines.dependencies.get(at))
                .map_or(1, |&line| line);
            let way: Vec<&str> = way.into_iter().map(id).collect();
            let message = format!(
                "dependency cycle: {}{rest}; remove one of these dependencies",
                way.join(" -> ")
            );
            problems.push((place, Problem::error("cycle", line, message)));
        }
    }
    problems
}

fn bad_references(
    entries: &[Entry],
    place: usize,
    links: &Links,
    suggestions: &mut usize,
) -> Vec<Problem> {
    let (entry, mut problems) = (&entries[place], Vec::new());
    let spec = &entry.file.spec;
    let mut remedy = |name: &str| {
        *suggestions = suggestions.saturating_sub(1);
        let others = entries
            .iter()
            .map(|entry| entry.file.spec.id.as_str())
            .filter(|&id| id != spec.id);
        let near = if *suggestions > 0 {
            text::nearest(name, others)
        } else {
            Vec::new()
        };
        if near.is_empty() {
            "; add that spec, or remove the name".into()
        } else {
            text::did_you_mean(&near)
        }
    };
    let written = spec
        .fields
        .dependencies
        .iter()
        .zip(&spec.lines.dependencies);
    for ((name, &line), target) in written.zip(&links.dependencies[place]) {
        let said = |what: &str| format!("depends on `{name}`, which {what}");
        let Some(target) = target.map(|target| &entries[target]) else {
            problems.push(Problem::error(
                "missing_dependency",
                line,
                said("is no spec here") + &remedy(name),
            ));
            continue;
        };
        let mend = |what: &str| said(&format!("{what}; mend {}", target.file.provenance.path));
        problems.extend(match target.status {
            Status::Unknown => Some(Problem::error(
                "missing_dependency",
                line,
                mend("cannot be read"),
            )),
            Status::Blocked if entry.status != Status::Blocked => Some(Problem::warning(
                "blocked_dependency",
                line,
                mend("is blocked"),
            )),
            Status::Deprecated => Some(Problem::warning(
                "deprecated_dependency",
                line,
                said("is deprecated; replace it"),
            )),
            _ => None,
        });
    }
    let written = spec.fields.handoffs.iter().zip(&spec.lines.handoffs);
    for ((name, &line), target) in written.zip(&links.handoffs[place]) {
        let built_in = spec.dialect == Dialect::Copilot
            && COPILOT_BUILT_IN
                .iter()
                .any(|mode| mode.eq_ignore_ascii_case(name));
        let why = match target.map(|target| &entries[target]) {
            None if !built_in => format!("is no spec here{}", remedy(name)),
            Some(target) if target.status == Status::Unknown => {
                format!("cannot be read; mend {}", target.file.provenance.path)
            }
            _ => continue,
        };
        problems.push(Problem::warning(
            "dangling_handoff",
            line,
            format!("hands off to `{name}`, which {why}"),
        ));
    }
    problems
}
