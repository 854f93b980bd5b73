//! Finding the neighbours and their agents. It starts no daemon and writes in no project.
//!
//! `walk` lists the folders that could be projects, `survey` reads their configs and adds what
//! `--all` adds, and `daemons` has `probe` ask each distinct address once. [`discover`] joins that
//! with the running agents and the `specs`, and `changes` compares it with an earlier run.
//!
//! Whatever is wrong with one project becomes a problem on its row, and the rest go on. Only
//! running out of descriptors fails the whole, because any row might then be wrong.

pub mod changes;
mod daemons;
pub mod find;
mod probe;
mod specs;
mod surroundings;
pub mod survey;
mod walk;

use std::path::{Path, PathBuf};
use std::time::Duration;

pub use probe::{Agent, Probe};
pub use specs::Match;
pub use surroundings::Surroundings;

use crate::agent::Process;
use crate::error::Result;
use crate::health::Query;
use crate::keyword::keyword_enum;
use crate::project::Project;
use daemons::Daemon;
use survey::{Survey, Surveyed};

keyword_enum! {
    /// Where a project is, seen from the working directory.
    Relation {
        Own = "self",
        Parent = "parent",
        Sibling = "sibling",
        Descendant = "descendant",
    }
}

/// Where to look.
pub enum Scope {
    /// So many directories above the working one, and their children.
    Upward {
        /// How many.
        levels: usize,
        /// Whether the working directory counts too.
        with_self: bool,
    },
    /// These directories, and so many levels below them.
    Below {
        /// Real paths.
        roots: Vec<PathBuf>,
        /// How many.
        depth: usize,
    },
}

/// How far [`Scope`] reaches unless the user says otherwise.
pub const REACH: usize = 3;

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
    let Survey {
        projects,
        mut warnings,
        ..
    } = survey(here, &options.scope, options.all)?;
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
        specs::keep_matching(&mut neighbours, &options.query, &mut warnings)?;
    }
    Ok(Discovery {
        neighbours,
        total,
        warnings,
    })
}

/// How many projects `--all` would add to `scope`, other than the current one.
pub fn count_beyond(here: &Surroundings, scope: &Scope) -> Result<usize> {
    let count = |all: bool| -> Result<usize> {
        let mut projects = survey(here, scope, all)?.projects;
        projects.retain(|found| Some(&found.project) != here.home.as_ref());
        Ok(projects.len())
    };
    Ok(count(true)?.saturating_sub(count(false)?))
}

fn survey(here: &Surroundings, scope: &Scope, all: bool) -> Result<Survey> {
    let mut survey = Survey::with_daemons();
    survey.add_scope(&here.cwd, scope)?;
    if !all {
        return Ok(survey);
    }
    let running = here.running()?;
    survey.add_projects(survey.checkouts());
    match *scope {
        Scope::Upward { levels, .. } => {
            survey.widen(&here.cwd, levels, running)?;
            survey.add_listed();
        }
        Scope::Below { .. } => survey.add_worktrees(),
    }
    // A checkout with no config is only worth a row once it has been used.
    survey.projects.retain(
        |Surveyed {
             project,
             has_config,
             ..
         }| {
            let is_its_agent = |agent: &Process| agent.project.as_ref() == Some(project);
            *has_config || project.store().exists() || running.agents.iter().any(is_its_agent)
        },
    );
    Ok(survey)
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
        let Some(project) = &agent.project else {
            continue;
        };
        let root = project.root.as_os_str();
        if let Ok(index) =
            neighbours.binary_search_by(|found| found.project.root.as_os_str().cmp(root))
        {
            neighbours[index].processes.push(agent.clone());
        }
    }
    Ok(())
}
