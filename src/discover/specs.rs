//! A neighbour's specs that meet a query, read from its files so that its daemon need not run.

use serde::Serialize;

use super::Neighbour;
use crate::error::Result;
use crate::health::{Health, Query, Roster, Signals};
use crate::presence::Process;
use crate::project::{Project, RegistrySettings};
use crate::registry::{Dialect, Registry, Status};

/// A spec that met the query. The fields are an entry's.
#[derive(Serialize)]
pub struct Match {
    pub id: String,
    pub name: String,
    pub dialect: Option<Dialect>,
    pub description: Option<String>,
    pub capabilities: Vec<String>,
    pub domains: Vec<String>,
    pub status: Status,
    pub health: Health,
    pub path: Option<String>,
}

/// The specs of `neighbour` that meet `query`. A bad setting or journal is added to its problems, and done without.
pub fn matches(
    neighbour: &mut Neighbour,
    query: &Query,
    processes: &[Process],
) -> Result<Vec<Match>> {
    let Neighbour {
        project, problems, ..
    } = neighbour;
    let settings = project.registry_settings().unwrap_or_else(|error| {
        if !problems.contains(&error.message) {
            problems.push(error.message);
        }
        RegistrySettings::default()
    });
    let registry = Registry::read(&project.root, &settings)?;
    // Asking twice is cheaper than replaying the journal of every project that has no match.
    if Roster::new(&registry, &Signals::default())
        .select(query)
        .is_empty()
    {
        return Ok(Vec::new());
    }
    let mut signals = Signals {
        processes: processes.to_vec(),
        ..Signals::default()
    };
    problems.extend(
        signals
            .read_activity(project)
            .err()
            .map(|error| error.message),
    );
    let roster = Roster::new(&registry, &signals);
    let matches = roster.select(query).into_iter().map(|listing| Match {
        id: listing.id.into(),
        name: listing.fields.name.clone(),
        dialect: listing.dialect,
        description: listing.fields.description.clone(),
        capabilities: listing.fields.capabilities.clone(),
        domains: listing.fields.domains.clone(),
        status: listing.status,
        health: listing.health,
        path: listing.provenance.map(|provenance| provenance.path.clone()),
    });
    Ok(matches.collect())
}

/// A spec that `tala registry check` finds an error in.
pub struct Broken {
    pub id: String,
    pub path: String,
    /// Its first error, as `path:line: message`.
    pub message: String,
}

pub fn broken(project: &Project) -> Result<Vec<Broken>> {
    let settings = project.registry_settings().unwrap_or_default();
    let registry = Registry::read(&project.root, &settings)?;
    let signals = Signals::default();
    let mut broken: Vec<Broken> = Vec::new();
    for finding in Roster::new(&registry, &signals).findings(false) {
        if finding.is_error() && broken.last().is_none_or(|last| last.path != finding.path) {
            let problem = &finding.problem;
            broken.push(Broken {
                id: finding.id.into(),
                path: finding.path.into(),
                message: format!("{}:{}: {}", finding.path, problem.line, problem.message),
            });
        }
    }
    Ok(broken)
}
