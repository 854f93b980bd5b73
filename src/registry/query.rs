//! Questions to a registry: by name, and by what an entry has.

use super::entry::{Entry, EntryId};
use super::index::Registry;
use super::names::sees;
use super::origin::Scope;
use super::spec::{Spec, Status};
use super::words::fold;
use crate::error::{Code, Error, Result};
use crate::text;
use crate::tools::specs::{Dialect, Kind};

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
#[derive(Clone, Default)]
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
        self.selection.has_project_agents()
            && !self.asks_for_fields()
            && self.dialects.is_empty()
            && self.statuses.iter().all(|&it| it == Status::Orphaned)
    }

    /// Whether it has any condition besides its selection.
    pub fn is_narrowed(&self) -> bool {
        self.asks_for_fields() || !self.dialects.is_empty() || !self.statuses.is_empty()
    }

    fn asks_for_fields(&self) -> bool {
        !(self.capabilities.is_empty()
            && self.domains.is_empty()
            && self.authorities.is_empty()
            && self.tools.is_empty())
    }
}

/// Whether each of the [`fold`]ed names in `wanted` is among those `offered`.
fn has_all(offered: &[String], wanted: &[String]) -> bool {
    let is_offered = |wanted: &String| offered.iter().any(|name| fold(name) == *wanted);
    wanted.iter().all(is_offered)
}

/// Like [`fold`], and `3` stands for `L3`.
fn fold_authority(authority: &str) -> String {
    match authority.as_bytes() {
        [b'0'..=b'9'] => format!("l{authority}"),
        _ => fold(authority),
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
    pub fn agents_named(&self, reference: &str, preferred: Option<&Dialect>) -> Vec<EntryId> {
        let is_agent = |id: EntryId| self.entries[id].spec.kind() == Kind::Agent;
        self.names
            .candidates(&self.entries, reference, preferred, is_agent)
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
                let admitted = |spec: &Spec| selection.admits(spec);
                let near = self.ids_near(reference, admitted);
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
            .candidates(&self.entries, reference, None, admitted)
    }

    /// The shortest name that means this entry alone: its id, else `dialect:id`, else its path.
    pub fn label(&self, id: EntryId) -> String {
        let entry = &self.entries[id];
        let spec = &entry.spec;
        let is_rival = |&&other: &&EntryId| other != id && sees(spec, &self.entries[other].spec);
        let mut rivals = self.names.with_id(&spec.id).iter().filter(is_rival);
        if !entry.holds_id && rivals.clone().next().is_some() {
            entry.provenance.path.clone()
        } else if rivals.any(|&other| self.entries[other].holds_id) {
            format!("{}:{}", spec.dialect(), spec.id)
        } else {
            spec.id.clone()
        }
    }

    /// The entries that meet `filter`, in order of path. Only indexed entries have capabilities and
    /// the like.
    pub fn filter(&self, filter: &Filter) -> Vec<EntryId> {
        let capabilities = Vec::from_iter(filter.capabilities.iter().map(|it| fold(it)));
        let domains = Vec::from_iter(filter.domains.iter().map(|it| fold(it)));
        let authorities = Vec::from_iter(filter.authorities.iter().map(|it| fold_authority(it)));
        let is_met = |&id: &EntryId| {
            let Entry { spec, status, .. } = &self.entries[id];
            filter.selection.admits(spec)
                && filter.dialects.iter().all(|&it| it == spec.dialect())
                && filter.statuses.iter().all(|it| it == status)
                && (status.is_indexed() || !filter.asks_for_fields())
                && has_all(&spec.fields.capabilities, &capabilities)
                && has_all(&spec.fields.domains, &domains)
                && has_all(spec.fields.authority.as_slice(), &authorities)
                && filter.tools.iter().all(|tool| may_use(spec, tool))
        };
        (0..self.entries.len()).filter(is_met).collect()
    }
}
