//! A registry's entries with their health, and the running agents that have no entry.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::path::Path;

use serde::{Serialize, Serializer};

use super::query::Query;
use super::signals::Signals;
use super::state::Health;
use crate::agent::Process;
use crate::error::{Code, Result};
use crate::project::RegistrySettings;
use crate::registry::{
    Entry, EntryId, Extent, Fields, Problem, Provenance, Registry, Scope, Selection, Status,
    bases_above,
};
use crate::time::Timestamp;
use crate::tools::specs::{Dialect, Kind};

/// An entry as users see it. An orphan has no file, and so neither dialect nor provenance.
#[derive(Serialize)]
pub struct Listing<'a> {
    pub id: &'a str,
    pub dialect: Option<&'static Dialect>,
    pub kind: Kind,
    pub scope: Scope,
    pub status: Status,
    pub loads: Option<bool>,
    /// The path of the spec that its tool takes instead.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub overridden_by: Option<&'a str>,
    pub health: Health,
    #[serde(flatten)]
    pub fields: Cow<'a, Fields>,
    pub problems: Problems<'a>,
    pub provenance: Option<&'a Provenance>,
}

/// The problems of a listing. Those of an entry are worked out when they are asked for.
pub enum Problems<'a> {
    OfEntry(&'a Registry, EntryId),
    OfOrphan(Problem),
}

impl Problems<'_> {
    pub fn all(&self) -> Vec<Problem> {
        match self {
            Self::OfEntry(registry, id) => registry.problems(*id),
            Self::OfOrphan(problem) => vec![problem.clone()],
        }
    }

    /// The main reason why it is unknown, blocked, orphaned, or refused by its tool.
    pub fn fault(&self) -> Option<&Problem> {
        match self {
            Self::OfEntry(registry, id) => registry.entries()[*id].fault(),
            Self::OfOrphan(problem) => Some(problem),
        }
    }
}

impl Serialize for Problems<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        self.all().serialize(serializer)
    }
}

/// A problem, and whose it is.
#[derive(Serialize)]
pub struct Finding {
    /// The spec file, or `.` for an orphan.
    pub path: String,
    /// The entry's id.
    pub id: String,
    #[serde(flatten)]
    pub problem: Problem,
}

pub struct Roster<'a> {
    registry: &'a Registry,
    /// One for each entry, by [`EntryId`].
    listings: Vec<Listing<'a>>,
    orphans: Vec<Listing<'a>>,
}

/// The entries of `registry` that `process` may run as.
pub fn entries_of(process: &Process, registry: &Registry) -> Vec<EntryId> {
    let Some(agent) = &process.agent else {
        return Vec::new();
    };
    registry.agents_named(agent, process.tool.and_then(|tool| tool.dialect))
}

/// Whether the tool of `process` provides `agent`. Where the tool is not known, any may.
fn is_built_in(process: &Process, agent: &str) -> bool {
    let provides = |dialect: &Dialect| dialect.built_in.contains(&agent);
    match process.tool {
        Some(tool) => tool.dialect.is_some_and(provides),
        None => Dialect::all().any(provides),
    }
}

/// Whether `process` works in a subfolder of `root`, and its spec is between there and the top.
fn is_defined_where_it_works(process: &Process, root: &Path) -> bool {
    if process.directory == root {
        return false;
    }
    let extent = Extent {
        bases: Some(bases_above(&process.directory, process.project.as_ref())),
        ..Extent::default()
    };
    Registry::read_extent(root, &RegistrySettings::default(), &extent)
        .is_ok_and(|registry| !entries_of(process, &registry).is_empty())
}

impl<'a> Roster<'a> {
    pub fn new(registry: &'a Registry, signals: &'a Signals) -> Self {
        let entries = registry.entries();
        let now = Timestamp::now();
        let mut last_activity = vec![None; entries.len()];
        for (sender, &at) in &signals.last_sent {
            for id in registry.agents_named(sender, None) {
                last_activity[id] = last_activity[id].max(Some(at));
            }
        }
        let mut is_running = vec![false; entries.len()];
        let mut orphans: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        // The user's folders are read only if an agent runs that the project does not define.
        let user = LazyCell::new(|| Registry::read_user(registry.root(), false).ok());
        for process in &signals.processes {
            let Some(agent) = &process.agent else {
                continue;
            };
            let ids = entries_of(process, registry);
            let defines = |user: &Registry| !entries_of(process, user).is_empty();
            if ids.is_empty()
                && !is_built_in(process, agent)
                && !user.as_ref().is_some_and(defines)
                && !is_defined_where_it_works(process, registry.root())
            {
                let pids = orphans.entry(agent).or_default();
                pids.push(process.pid.to_string());
            }
            for id in ids {
                is_running[id] = true;
            }
        }

        let of_entry = |id| {
            let health = Health::new(true, is_running[id], last_activity[id], now);
            Listing::of_entry(registry, id, health)
        };
        let of_orphan = |(agent, pids): (&'a str, Vec<String>)| {
            let health = Health::new(false, true, signals.last_sent.get(agent).copied(), now);
            Listing::of_orphan(agent, &pids, health)
        };
        Self {
            registry,
            listings: (0..entries.len()).map(of_entry).collect(),
            orphans: orphans.into_iter().map(of_orphan).collect(),
        }
    }

    /// The listings that meet `query`: by rank if it has words, else by id.
    pub fn select(&self, query: &Query) -> Vec<&Listing<'a>> {
        let mut ids = self.registry.filter(&query.filter);
        if let Some(words) = &query.words {
            ids = self.registry.search(ids, words);
        }
        let mut listings: Vec<_> = ids.into_iter().map(|id| &self.listings[id]).collect();
        if query.words.is_none() {
            if query.filter.admits_orphans() {
                listings.extend(&self.orphans);
            }
            listings.sort_by_key(|listing| listing.id);
        }
        for &state in &query.states {
            listings.retain(|listing| listing.health.state == state);
        }
        listings
    }

    /// The one listing that `reference` means.
    pub fn find(&self, reference: &str, selection: Selection) -> Result<&Listing<'a>> {
        match self.registry.find_in(reference, selection) {
            Ok(id) => Ok(&self.listings[id]),
            Err(error) if error.code == Code::NotFound => {
                let mut orphans = self.orphans.iter();
                orphans.find(|orphan| orphan.id == reference).ok_or(error)
            }
            Err(error) => Err(error),
        }
    }

    /// Every problem in `selection`, by path and line. `strict` adds those that only
    /// `check --strict` minds.
    pub fn findings(&self, selection: Selection, strict: bool) -> Vec<Finding> {
        let mut findings = self.findings_of(|entry| selection.admits(&entry.spec), strict);
        if selection.has_project_agents() {
            for orphan in &self.orphans {
                findings.extend(orphan.findings(orphan.problems.all()));
            }
        }
        findings
    }

    /// The same for the `wanted` entries alone, and for those whose id one of them has taken.
    pub fn findings_of(&self, wanted: impl Fn(&Entry) -> bool, strict: bool) -> Vec<Finding> {
        let mut findings = Vec::new();
        let entries = self.registry.entries();
        for (entry, listing) in entries.iter().zip(&self.listings) {
            if !wanted(entry) && !entry.duplicate_of.is_some_and(|id| wanted(&entries[id])) {
                continue;
            }
            let mut problems = listing.problems.all();
            if strict && let Some(problem) = entry.spec.strict_problem() {
                problems.insert(0, problem);
            }
            findings.extend(listing.findings(problems));
        }
        findings
    }
}

impl<'a> Listing<'a> {
    fn of_entry(registry: &'a Registry, id: EntryId, health: Health) -> Self {
        let entry = &registry.entries()[id];
        let winner = entry.overridden_by.map(|id| &registry.entries()[id]);
        Self {
            id: &entry.spec.id,
            dialect: Some(entry.spec.dialect()),
            kind: entry.spec.kind(),
            scope: entry.spec.scope(),
            status: entry.status,
            loads: entry.loads,
            overridden_by: winner.map(|winner| winner.provenance.path.as_str()),
            health,
            fields: Cow::Borrowed(&entry.spec.fields),
            problems: Problems::OfEntry(registry, id),
            provenance: Some(&entry.provenance),
        }
    }

    fn of_orphan(id: &'a str, pids: &[String], health: Health) -> Self {
        let pids = pids.join(", ");
        let message = format!("`{id}` is running (pid {pids}) and has no spec; add one, or end it");
        Self {
            id,
            dialect: None,
            kind: Kind::Agent,
            scope: Scope::Project,
            status: Status::Orphaned,
            loads: None,
            overridden_by: None,
            health,
            fields: Cow::Owned(Fields {
                name: id.into(),
                ..Fields::default()
            }),
            problems: Problems::OfOrphan(Problem::warning("orphaned", 1, message)),
            provenance: None,
        }
    }

    fn findings(&self, problems: Vec<Problem>) -> impl Iterator<Item = Finding> {
        let path = self.provenance.map_or(".", |provenance| &provenance.path);
        problems.into_iter().map(move |problem| Finding {
            path: path.into(),
            id: self.id.into(),
            problem,
        })
    }
}
