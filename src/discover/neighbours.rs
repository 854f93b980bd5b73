//! The projects of a survey with their daemons, agents and specs.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::daemons::{self, Daemon};
use super::specs::{self, Match};
use super::surroundings::Surroundings;
use super::survey::{Survey, Surveyed};
use super::walk::Scope;
use crate::agent::Process;
use crate::error::Result;
use crate::health::Query;
use crate::keyword::keyword_enum;
use crate::os::threads;
use crate::project::Project;

keyword_enum! {
    /// Where a project is, seen from the working directory.
    Relation {
        Own = "self",
        Parent = "parent",
        Sibling = "sibling",
        Descendant = "descendant",
    }
}

/// How to look, and what to find out.
pub struct Options {
    pub scope: Scope,
    /// Whether to add worktrees, nested projects, and projects that have a store or an agent.
    pub all: bool,
    /// The limit on each probe.
    pub timeout: Duration,
    /// The `daemon.json` of projects that have none.
    pub shared: Option<PathBuf>,
    /// Whether to probe hosts that are not loopback.
    pub remote: bool,
    /// Whether to keep only the projects whose daemon runs.
    pub only_running: bool,
    /// If it is narrowed, only the projects with a spec that meets it are kept.
    pub query: Query,
    /// Whether to fill in [`Neighbour::processes`].
    pub with_processes: bool,
}

/// A project that was found.
pub struct Neighbour {
    pub project: Project,
    /// Its name, if its config gives one.
    pub name: Option<String>,
    pub relation: Relation,
    pub daemon: Daemon,
    /// What is wrong with its files, each as `path: cause`.
    pub problems: Vec<String>,
    pub processes: Vec<Process>,
    /// The specs that meet the query, if there is one.
    pub specs: Option<Vec<Match>>,
}

pub struct Discovery {
    /// Sorted by the bytes of their paths.
    pub neighbours: Vec<Neighbour>,
    /// How many there were before the filters.
    pub total: usize,
    /// Trouble with any folder or project, kept or not.
    pub warnings: Vec<String>,
}

/// Finds the projects around `here`, and probes their daemons.
pub fn discover(here: &Surroundings, options: &Options) -> Result<Discovery> {
    let survey = Survey::of(here, &options.scope, options.all)?;
    let (projects, mut warnings) = (survey.projects, survey.warnings);
    let total = projects.len();
    let shared = options.shared.as_deref();
    let daemons = daemons::look_for(&projects, shared, options.remote, options.timeout)?;
    let mut neighbours = Vec::with_capacity(total);
    for (Surveyed { project, name, .. }, daemon) in projects.into_iter().zip(daemons) {
        let mut problems = Vec::from_iter(name.as_ref().err().cloned());
        problems.extend(daemon.problem.clone());
        warnings.extend_from_slice(&problems);
        if options.only_running && !daemon.answer.probe.is_running() {
            continue;
        }
        neighbours.push(Neighbour {
            relation: relation(&project, &here.cwd, &options.scope),
            project,
            name: name.ok(),
            daemon,
            problems,
            processes: Vec::new(),
            specs: None,
        });
    }
    if options.with_processes || options.query.is_narrowed() {
        add_processes(&mut neighbours, here)?;
    }
    if options.query.is_narrowed() {
        keep_matching(&mut neighbours, &options.query, &mut warnings)?;
    }
    Ok(Discovery {
        neighbours,
        total,
        warnings,
    })
}

fn relation(project: &Project, cwd: &Path, scope: &Scope) -> Relation {
    // A worktree that `--all` adds may be outside every root.
    let is_below_a_root = match scope {
        Scope::Below { roots, .. } => roots.iter().any(|root| project.root.starts_with(root)),
        Scope::Upward { .. } => false,
    };
    if project.root == cwd {
        Relation::Own
    } else if cwd.starts_with(&project.root) {
        Relation::Parent
    } else if is_below_a_root || project.root.starts_with(cwd) {
        Relation::Descendant
    } else {
        Relation::Sibling
    }
}

fn add_processes(neighbours: &mut [Neighbour], here: &Surroundings) -> Result<()> {
    for agent in &here.running()?.agents {
        let root = agent.project.as_ref().map(|it| it.root.as_os_str());
        let by_root = |found: &Neighbour| Some(found.project.root.as_os_str()).cmp(&root);
        if let Ok(index) = neighbours.binary_search_by(by_root) {
            neighbours[index].processes.push(agent.clone());
        }
    }
    Ok(())
}

/// Keeps the neighbours that have a spec which meets `query`, and gives each its specs. A bad
/// setting or journal is reported as a problem and a warning, and the search goes on without it.
fn keep_matching(
    neighbours: &mut Vec<Neighbour>,
    query: &Query,
    warnings: &mut Vec<String>,
) -> Result<()> {
    let matches = |it: &Neighbour| specs::matches(&it.project, &it.processes, query);
    let results = threads::map(neighbours, matches);
    for (neighbour, result) in neighbours.iter_mut().zip(results) {
        let (specs, problems) = result?;
        if !specs.is_empty() {
            neighbour.specs = Some(specs);
        }
        for problem in problems {
            if !neighbour.problems.contains(&problem) {
                warnings.push(problem.clone());
                neighbour.problems.push(problem);
            }
        }
    }
    neighbours.retain(|neighbour| neighbour.specs.is_some());
    Ok(())
}
