//! The problems of an entry, with those of its references.

use super::entry::{Entry, EntryId};
use super::index::Registry;
use super::links::{EdgeKind, Link};
use super::names::sees;
use super::spec::{Mention, Problem, Spec, Status};
use crate::text;

impl Registry {
    /// All of an entry's problems, by line. They are worked out only when they are asked for,
    /// because a suggestion for a dangling name costs a search of every id.
    pub fn problems(&self, id: EntryId) -> Vec<Problem> {
        let entry = &self.entries[id];
        let mut problems = [entry.spec.problems.as_slice(), &entry.blocks].concat();
        if self.checks_references {
            let links = self.links.written[id].iter();
            problems.extend(links.filter_map(|link| self.link_problem(entry, link)));
        }
        problems.sort_by_key(|problem| problem.line);
        problems
    }

    fn link_problem(&self, entry: &Entry, link: &Link) -> Option<Problem> {
        let Mention { ref name, line } = link.mention;
        let is_dependency = link.kind == EdgeKind::Dependency;
        let depends = |what: &str| format!("depends on `{name}`, which {what}");
        let what = match link.target.map(|target| &self.entries[target]) {
            None => self.absence(&entry.spec, link),
            Some(target) => match target.status {
                Status::Unknown => format!("cannot be read; mend {}", target.provenance.path),
                Status::Blocked if is_dependency && entry.status != Status::Blocked => {
                    let message = depends(&format!("is blocked; mend {}", target.provenance.path));
                    return Some(Problem::warning("blocked_dependency", line, message));
                }
                Status::Deprecated if is_dependency => {
                    let message = depends("is deprecated; replace it");
                    return Some(Problem::warning("deprecated_dependency", line, message));
                }
                _ => return None,
            },
        };
        if is_dependency {
            return Some(Problem::error("missing_dependency", line, depends(&what)));
        }
        let message = format!("hands off to `{name}`, which {what}");
        Some(Problem::warning("dangling_handoff", line, message))
    }

    /// Says that the dangling `link` of `spec` names no spec, and what to do.
    fn absence(&self, spec: &Spec, link: &Link) -> String {
        if link.gets_suggestion {
            let may_be_meant = |other: &Spec| other.id != spec.id && sees(spec, other);
            let near = self.ids_near(&link.mention.name, may_be_meant);
            if !near.is_empty() {
                return format!("is no spec here{}", text::did_you_mean(&near));
            }
        }
        "is no spec here; add that spec, or remove the name".into()
    }
}
