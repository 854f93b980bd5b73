//! Questions to a registry: by name, and by what an entry has.

use std::cmp::Reverse;

use super::index::sees;
use super::origin::Scope;
use super::spec::{Spec, Status};
use super::{Entry, EntryId, Registry};
use crate::error::{Code, Error, Result};
use crate::text;
use crate::tools::specs::{Dialect, Kind};

/// `key` as it is compared: case, and `-`, `_` or space, make no difference.
pub fn fold(key: &str) -> String {
    let mut folded = key.to_lowercase();
    folded.retain(|c| c != '-' && c != '_' && !c.is_whitespace());
    folded
}

/// The entries that a command is about. By default, those are the project's agents.
#[derive(Clone, Copy, PartialEq)]
pub struct Selection {
    /// `None` is every kind.
    pub kind: Option<Kind>,
    /// `None` is every scope.
    pub scope: Option<Scope>,
}

impl Default for Selection {
    fn default() -> Self {
        Self {
            kind: Some(Kind::Agent),
            scope: Some(Scope::Project),
        }
    }
}

impl Selection {
    /// Whether `spec` is one of them.
    pub fn admits(self, spec: &Spec) -> bool {
        self.kind.is_none_or(|kind| kind == spec.kind())
            && self.scope.is_none_or(|scope| scope == spec.scope())
    }

    /// Whether it has room for the project's agents.
    pub fn has_project_agents(self) -> bool {
        self.kind != Some(Kind::Skill) && self.scope.is_none_or(|scope| scope == Scope::Project)
    }

    /// Whether the user's folders must be read for it.
    pub fn needs_user(self) -> bool {
        self.scope != Some(Scope::Project)
    }
}

/// Conditions that an entry must all meet.
#[derive(Default)]
#[allow(missing_docs, reason = "each field holds the values of a flag")]
pub struct Filter {
    pub selection: Selection,
    pub capabilities: Vec<String>,
    pub domains: Vec<String>,
    pub authorities: Vec<String>,
    pub tools: Vec<String>,
    pub dialects: Vec<&'static Dialect>,
    pub statuses: Vec<Status>,
}

impl Filter {
    /// Whether a running agent that has no spec meets it.
    pub fn admits_orphans(&self) -> bool {
        let mut statuses = self.statuses.iter();
        self.selection.has_project_agents()
            && self.capabilities.is_empty()
            && self.domains.is_empty()
            && self.authorities.is_empty()
            && self.tools.is_empty()
            && self.dialects.is_empty()
            && statuses.all(|&status| status == Status::Orphaned)
    }

    /// Whether `entry` meets the conditions for which there is no index.
    fn admits(&self, entry: &Entry) -> bool {
        let spec = &entry.spec;
        let has_tool = |tool: &String| entry.status.is_indexed() && may_use(spec, tool);
        self.selection.admits(spec)
            && self.dialects.iter().all(|&it| it == spec.dialect())
            && self.statuses.iter().all(|&it| it == entry.status)
            && self.tools.iter().all(has_tool)
    }
}

/// Whether `spec` gives its agent `tool`. A spec that says nothing of tools gives none.
fn may_use(spec: &Spec, tool: &str) -> bool {
    let tool = fold(tool);
    let covers_tool = |pattern: &String| covers(&fold(pattern), &tool);
    if spec.fields.denied_tools.iter().any(covers_tool) {
        return false;
    }
    // `Bash(git diff)` is also found as `Bash`.
    let is_use_of_tool = |listed: &String| without_arguments(&fold(listed)) == tool;
    let mut listed = spec.fields.tools.iter().flatten();
    spec.overrides_default_tools || listed.any(|name| covers_tool(name) || is_use_of_tool(name))
}

/// Whether `pattern`, which may end in `*`, includes all that `tool` can do.
fn covers(pattern: &str, tool: &str) -> bool {
    match pattern.strip_suffix('*') {
        Some(prefix) => tool.starts_with(prefix),
        None => pattern == tool || pattern == without_arguments(tool),
    }
}

fn without_arguments(tool: &str) -> &str {
    tool.split('(').next().unwrap_or(tool)
}

impl Registry {
    /// The agents that `reference` may mean: those of the `preferred` dialect, if it has any.
    pub fn agents_named(
        &self,
        reference: &str,
        preferred: Option<&'static Dialect>,
    ) -> Vec<EntryId> {
        let is_agent = |id: EntryId| self.entries[id].spec.kind() == Kind::Agent;
        self.names
            .candidates(&self.entries, reference, preferred, &is_agent)
    }

    /// The one entry that `reference` means: an id, a name, a file name, `dialect:id` or a path.
    pub fn find(&self, reference: &str) -> Result<EntryId> {
        self.find_in(reference, Selection::default())
    }

    /// Like [`Registry::find`], in `selection`. Under the default selection, a name that none of
    /// the project's agents has may be that of one of its skills.
    pub fn find_in(&self, reference: &str, mut selection: Selection) -> Result<EntryId> {
        let mut found = self.named(reference, selection);
        if found.is_empty() && selection == Selection::default() {
            selection.kind = None;
            found = self.named(reference, selection);
        }
        match found[..] {
            [id] => Ok(id),
            [] => {
                let near = self.ids_near(reference, |spec| selection.admits(spec));
                let message = format!("{reference}: no such spec{}", text::did_you_mean(&near));
                Err(Error::new(Code::NotFound, message))
            }
            _ => {
                let labels: Vec<String> = found.iter().map(|&id| self.label(id)).collect();
                let message = format!("{reference}: ambiguous; pick one of {}", labels.join(", "));
                Err(Error::new(Code::Ambiguous, message))
            }
        }
    }

    fn named(&self, reference: &str, selection: Selection) -> Vec<EntryId> {
        let path = |entry: &Entry| entry.provenance.path.as_str().cmp(reference);
        let start = self.entries.partition_point(|entry| path(entry).is_lt());
        let at_path = self.entries[start..].partition_point(|entry| path(entry).is_eq());
        if at_path > 0 {
            return (start..start + at_path).collect();
        }
        let admitted = |id: EntryId| selection.admits(&self.entries[id].spec);
        self.names
            .candidates(&self.entries, reference, None, &admitted)
    }

    /// The shortest name that means this entry alone: its id, else `dialect:id`, else its path.
    pub fn label(&self, id: EntryId) -> String {
        let entry = &self.entries[id];
        let spec = &entry.spec;
        let is_rival = |&&other: &&EntryId| other != id && sees(spec, &self.entries[other].spec);
        let mut rivals = self.names.with_id(&spec.id).iter().filter(is_rival);
        if !self.names.holds_its_id(id) && rivals.clone().next().is_some() {
            entry.provenance.path.clone()
        } else if rivals.any(|&other| self.names.holds_its_id(other)) {
            format!("{}:{}", spec.dialect(), spec.id)
        } else {
            spec.id.clone()
        }
    }

    /// The entries that meet `filter`, in order of path. Only indexed entries have capabilities and
    /// the like.
    pub fn filter(&self, filter: &Filter) -> Vec<EntryId> {
        let mut lists: Vec<&[EntryId]> = Vec::new();
        for capability in &filter.capabilities {
            lists.push(self.facets.capabilities.get(&fold(capability)));
        }
        for domain in &filter.domains {
            lists.push(self.facets.domains.get(&fold(domain)));
        }
        for authority in &filter.authorities {
            let key = match authority.as_bytes() {
                [b'0'..=b'9'] => format!("l{authority}"),
                _ => fold(authority),
            };
            lists.push(self.facets.authorities.get(&key));
        }
        lists.sort_by_key(|list| Reverse(list.len()));
        let mut ids = match lists.pop() {
            Some(shortest) => shortest.to_vec(),
            None => (0..self.entries.len()).collect(),
        };
        ids.retain(|id| {
            lists.iter().all(|list| list.binary_search(id).is_ok())
                && filter.admits(&self.entries[*id])
        });
        ids
    }
}
