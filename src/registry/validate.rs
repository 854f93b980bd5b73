//! The third stage: what is wrong between files.

use std::iter::{successors, zip};

use super::graph::{cycle_through, cycles};
use super::index::{Links, Names, Standing, sees};
use super::parse::keys;
use super::spec::{Mention, Problem, Spec, Status};
use super::{Entry, EntryId, Registry};
use crate::text;
use crate::tools::specs::Dialect;

// Finding each member's shortest cycle, or a near id, is a search. These limits keep the sum of the
// searches from being quadratic.
const LARGEST_CYCLE_IN_FULL: usize = 200;
const MOST_SUGGESTIONS: usize = 100;

/// How many members of a larger cycle are named.
const CYCLE_EXCERPT: usize = 8;

/// Blocks the duplicates, and marks the entries that another overrides.
pub fn settle_ids(entries: &mut [Entry], names: &Names) {
    for (id, &standing) in names.standings.iter().enumerate() {
        match standing {
            Standing::DuplicateOf(first) => {
                let spec = &entries[id].spec;
                let remedy = match spec.id_line {
                    Some(_) => "give one of them another",
                    None => "rename one of the files",
                };
                let holder = &entries[first].provenance.path;
                let message = format!("the id `{}` is taken by {holder}; {remedy}", spec.id);
                let problem = Problem::error("duplicate_id", spec.id_line.unwrap_or(1), message);
                entries[id].block(problem);
                // Which of the two the tool takes is not known.
                entries[id].loads.take_if(|loads| *loads);
            }
            Standing::Behind(holder) if entries[id].loads == Some(true) => {
                entries[id].overridden_by = Some(holder);
                entries[id].loads = Some(false);
            }
            _ => {}
        }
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

impl Entry {
    fn block(&mut self, problem: Problem) {
        self.status = Status::Blocked;
        self.blocks.push(problem);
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
    let mut written = zip(&links.dependencies[id], &spec.fields.dependencies);
    let first_step = written.find(|(target, _)| target.as_ref() == way.get(1));
    let line = first_step.map_or(1, |(_, mention)| mention.line);
    let ids: Vec<&str> = way.iter().map(|&id| entries[id].spec.id.as_str()).collect();
    let way = ids.join(" -> ");
    let message = format!("dependency cycle: {way}{rest}; remove one of these dependencies");
    Problem::error("cycle", line, message)
}

/// Whether the tool of `dialect` provides an agent of this name without a file.
pub fn is_built_in(dialect: &'static Dialect, name: &str) -> bool {
    keys::contains(dialect.built_in, name)
}

impl Registry {
    /// All of an entry's problems, by line. They are worked out only when they are asked for,
    /// because a suggestion for a dangling name costs a search of every id.
    pub fn problems(&self, id: EntryId) -> Vec<Problem> {
        let entry = &self.entries[id];
        let mut problems = [entry.spec.problems.as_slice(), &entry.blocks].concat();
        if self.checks_references {
            let mut suggestions = MOST_SUGGESTIONS.saturating_sub(self.links.dangling_before[id]);
            self.check_dependencies(id, &mut suggestions, &mut problems);
            self.check_handoffs(id, &mut suggestions, &mut problems);
        }
        problems.sort_by_key(|problem| problem.line);
        problems
    }

    fn check_dependencies(&self, id: EntryId, suggestions: &mut usize, found: &mut Vec<Problem>) {
        let entry = &self.entries[id];
        let spec = &entry.spec;
        let written = &spec.fields.dependencies;
        for (&Mention { ref name, line }, target) in zip(written, &self.links.dependencies[id]) {
            let message = |what: &str| format!("depends on `{name}`, which {what}");
            let Some(target) = target.map(|target| &self.entries[target]) else {
                if !is_built_in(spec.dialect(), name) {
                    let what = self.absence(spec, name, suggestions);
                    found.push(Problem::error("missing_dependency", line, message(&what)));
                }
                continue;
            };
            let path = &target.provenance.path;
            found.push(match target.status {
                Status::Unknown => {
                    let what = format!("cannot be read; mend {path}");
                    Problem::error("missing_dependency", line, message(&what))
                }
                Status::Blocked if entry.status != Status::Blocked => {
                    let what = format!("is blocked; mend {path}");
                    Problem::warning("blocked_dependency", line, message(&what))
                }
                Status::Deprecated => {
                    let what = "is deprecated; replace it";
                    Problem::warning("deprecated_dependency", line, message(what))
                }
                _ => continue,
            });
        }
    }

    fn check_handoffs(&self, id: EntryId, suggestions: &mut usize, found: &mut Vec<Problem>) {
        let spec = &self.entries[id].spec;
        let written = &spec.fields.handoffs;
        for (&Mention { ref name, line }, target) in zip(written, &self.links.handoffs[id]) {
            let what = match target.map(|target| &self.entries[target]) {
                None if !is_built_in(spec.dialect(), name) => self.absence(spec, name, suggestions),
                Some(target) if target.status == Status::Unknown => {
                    format!("cannot be read; mend {}", target.provenance.path)
                }
                _ => continue,
            };
            let message = format!("hands off to `{name}`, which {what}");
            found.push(Problem::warning("dangling_handoff", line, message));
        }
    }

    /// Says that `name` in `spec` is no spec, and what to do. It uses up one of the `suggestions`.
    fn absence(&self, spec: &Spec, name: &str, suggestions: &mut usize) -> String {
        let mut near = Vec::new();
        if *suggestions > 0 {
            *suggestions -= 1;
            near = self.ids_near(name, |other| other.id != spec.id && sees(spec, other));
        }
        if near.is_empty() {
            return "is no spec here; add that spec, or remove the name".into();
        }
        format!("is no spec here{}", text::did_you_mean(&near))
    }
}
