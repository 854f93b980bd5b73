//! The problems of an entry, with those of its references.

use std::iter::zip;

use super::entry::EntryId;
use super::index::Registry;
use super::names::{is_built_in, sees};
use super::spec::{Mention, Problem, Spec, Status};
use crate::text;

/// Each suggestion is a search of every id, so only the first dangling names in a registry get one.
const MOST_SUGGESTIONS: usize = 100;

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
            let may_be_meant = |other: &Spec| other.id != spec.id && sees(spec, other);
            near = self.ids_near(name, may_be_meant);
        }
        if near.is_empty() {
            return "is no spec here; add that spec, or remove the name".into();
        }
        format!("is no spec here{}", text::did_you_mean(&near))
    }
}
