//! A neighbour's specs that meet a query, read from its files so that its daemon need not run.

use serde::Serialize;

use crate::agent::Process;
use crate::error::Result;
use crate::health::{Health, Listing, Query, Roster, Signals};
use crate::project::{Project, RegistrySettings};
use crate::registry::{Registry, Status};
use crate::tools::specs::Dialect;

/// A spec that met the query. The fields are an entry's.
#[derive(Serialize)]
pub struct Match {
    pub id: String,
    pub name: String,
    pub dialect: Option<&'static Dialect>,
    pub description: Option<String>,
    pub capabilities: Vec<String>,
    pub domains: Vec<String>,
    pub status: Status,
    pub health: Health,
    pub path: Option<String>,
}

/// The project's settings, or else the default ones and a new problem.
pub fn settings(project: &Project, problems: &mut Vec<String>) -> RegistrySettings {
    project.registry_settings().unwrap_or_else(|error| {
        problems.push(error.message);
        RegistrySettings::default()
    })
}

/// The specs of `project` that meet `query`, and the problems met in looking.
pub fn matches(
    project: &Project,
    processes: &[Process],
    query: &Query,
) -> Result<(Vec<Match>, Vec<String>)> {
    let mut problems = Vec::new();
    let registry = Registry::read(&project.root, &settings(project, &mut problems))?;
    // Asking twice is cheaper than reading the activity of every project that has no match.
    let mut signals = Signals::default();
    if Roster::new(&registry, &signals).select(query).is_empty() {
        return Ok((Vec::new(), problems));
    }
    signals.processes = processes.to_vec();
    if let Err(error) = signals.read_activity(project) {
        problems.push(error.message);
    }
    let roster = Roster::new(&registry, &signals);
    let matches = roster.select(query).into_iter().map(Match::new);
    Ok((matches.collect(), problems))
}

impl Match {
    fn new(listing: &Listing<'_>) -> Self {
        Self {
            id: listing.id.into(),
            name: listing.fields.name.clone(),
            dialect: listing.dialect,
            description: listing.fields.description.clone(),
            capabilities: listing.fields.capabilities.clone(),
            domains: listing.fields.domains.clone(),
            status: listing.status,
            health: listing.health,
            path: listing.provenance.map(|provenance| provenance.path.clone()),
        }
    }
}
