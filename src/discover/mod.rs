//! Finding the neighbours and their agents. It starts no daemon and writes in no project.
//!
//! `walk` lists the folders that could be projects, `survey` reads their configs and adds what
//! `--all` adds, and `daemons` has `probe` ask each distinct address once. [`discover`] joins that
//! with the running `agents` and the `specs`. `address` names what was found, and `changes`
//! compares it with an earlier run.
//!
//! Whatever is wrong with one project becomes a problem on its row, and the rest go on. Only
//! running out of descriptors fails the whole, because any row might then be wrong.

mod agents;
pub mod changes;
mod daemons;
pub mod find;
mod probe;
mod specs;
pub mod survey;
mod walk;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use crate::address::AddressBook;
pub use agents::{AgentFilter, AgentRow, Tally};
pub use probe::Agent;
pub use specs::Match;

use crate::agent::Process;
use crate::error::Result;
use crate::health::Query;
use crate::keyword::keyword_enum;
use crate::project::{Project, git};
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

keyword_enum! {
    /// What looking for a project's daemon came to.
    Probe {
        Absent = "absent",
        Refused = "refused",
        Invalid = "invalid",
        Stale = "stale",
        Remote = "remote",
        Ok = "ok",
        Error = "error",
        Unresponsive = "unresponsive",
        Unreachable = "unreachable",
    }
}

impl Probe {
    /// Whether the daemon counts as running: its port accepted, or it holds its lock.
    pub fn is_running(self) -> bool {
        matches!(
            self,
            Self::Ok | Self::Error | Self::Unresponsive | Self::Unreachable
        )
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
    /// Whether to add worktrees, nested projects, and projects in which something runs.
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
    pub detail: Detail,
}

/// How much to find out about each project. Each level has those before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Detail {
    Daemon,
    /// [`Neighbour::processes`].
    Processes,
    /// [`Neighbour::agent_rows`].
    Agents,
    /// [`Neighbour::location`].
    Location,
}

/// A project that was found.
pub struct Neighbour {
    pub project: Project,
    /// Its name, if its config gives one.
    pub name: Option<String>,
    pub relation: Relation,
    pub probe: Probe,
    pub daemon_pid: Option<u64>,
    /// What the daemon answered.
    pub agents: Arc<[Agent]>,
    /// What is wrong with its files, each as `path: cause`.
    pub problems: Vec<String>,
    /// Why its daemon runs and lists no agents.
    pub silence: Option<String>,
    pub processes: Vec<Process>,
    pub agent_rows: Vec<AgentRow>,
    pub location: Option<Location>,
    /// The specs that meet the query, if there is one.
    pub specs: Option<Vec<Match>>,
}

/// How a project is addressed, and where it stands in its repository.
#[derive(serde::Serialize)]
pub struct Location {
    pub address: String,
    pub branch: Option<String>,
    pub worktree_of: Option<String>,
}

pub struct Discovery {
    /// Sorted by the bytes of their paths.
    pub neighbours: Vec<Neighbour>,
    /// How many there were before the filters.
    pub total: usize,
    /// Trouble with any folder or project, kept or not.
    pub warnings: Vec<String>,
}

/// Finds the projects around the directory of `book`, and probes their daemons.
pub fn discover(book: &mut AddressBook, options: &Options) -> Result<Discovery> {
    let Survey {
        projects,
        mut warnings,
        ..
    } = survey(book, &options.scope, options.all)?;
    let total = projects.len();
    let daemons = daemons::states(&projects, options)?;
    let mut neighbours = Vec::with_capacity(total);
    for (Surveyed { project, name, .. }, daemon) in projects.into_iter().zip(daemons) {
        let mut problems = Vec::from_iter(name.as_ref().err().cloned());
        problems.extend(daemon.problem);
        warnings.extend_from_slice(&problems);
        if options.only_running && !daemon.answer.probe.is_running() {
            continue;
        }
        neighbours.push(Neighbour {
            relation: relation(&project, book.cwd(), &options.scope),
            project,
            name: name.ok(),
            probe: daemon.answer.probe,
            daemon_pid: daemon.pid,
            agents: daemon.answer.agents,
            problems,
            silence: daemon.answer.silence,
            processes: Vec::new(),
            agent_rows: Vec::new(),
            location: None,
            specs: None,
        });
    }
    if options.detail >= Detail::Processes || options.query.is_narrowed() {
        add_processes(&mut neighbours, book)?;
    }
    if options.query.is_narrowed() {
        specs::keep_matching(&mut neighbours, &options.query, &mut warnings)?;
    }
    for neighbour in &mut neighbours {
        if options.detail >= Detail::Agents {
            let rows = neighbour
                .processes
                .iter()
                .map(|agent| AgentRow::new(agent, book));
            neighbour.agent_rows = rows.collect();
        }
        if options.detail >= Detail::Location {
            neighbour.location = Some(location(&neighbour.project, book));
        }
    }
    Ok(Discovery {
        neighbours,
        total,
        warnings,
    })
}

/// How many projects `--all` would add to `scope`, other than the current one.
pub fn count_beyond(book: &mut AddressBook, scope: &Scope) -> Result<usize> {
    let mut count = |all: bool| -> Result<usize> {
        let mut projects = survey(book, scope, all)?.projects;
        projects.retain(|found| Some(&found.project) != book.home());
        Ok(projects.len())
    };
    Ok(count(true)?.saturating_sub(count(false)?))
}

fn survey(book: &mut AddressBook, scope: &Scope, all: bool) -> Result<Survey> {
    let mut survey = Survey {
        looks_for_daemons: true,
        ..Survey::default()
    };
    survey.add_scope(book.cwd(), scope)?;
    match *scope {
        Scope::Upward { levels, .. } if all => {
            let running = book.running(&[])?;
            survey.widen(book.cwd(), levels, &running)?;
        }
        Scope::Below { .. } if all => survey.add_worktrees(),
        _ => {}
    }
    Ok(survey)
}

fn relation(project: &Project, cwd: &Path, scope: &Scope) -> Relation {
    // Comparing bytes is much faster than comparing paths, which goes by their components.
    let holds = |outer: &Path, inner: &Path| {
        let outer = outer.as_os_str().as_encoded_bytes();
        let rest = inner.as_os_str().as_encoded_bytes().strip_prefix(outer);
        rest.is_some_and(|rest| rest.starts_with(b"/") || outer == b"/")
    };
    // A worktree that `--all` adds may be outside every root.
    let is_below_a_root = match scope {
        Scope::Below { roots, .. } => roots.iter().any(|root| project.root.starts_with(root)),
        Scope::Upward { .. } => false,
    };
    if project.root.as_os_str() == cwd.as_os_str() {
        Relation::Own
    } else if holds(&project.root, cwd) {
        Relation::Parent
    } else if is_below_a_root || holds(cwd, &project.root) {
        Relation::Descendant
    } else {
        Relation::Sibling
    }
}

fn add_processes(neighbours: &mut [Neighbour], book: &mut AddressBook) -> Result<()> {
    let roots: Vec<&Path> = neighbours
        .iter()
        .map(|found| &*found.project.root)
        .collect();
    for agent in &book.running(&roots)?.agents {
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

fn location(project: &Project, book: &mut AddressBook) -> Location {
    let checkout = git::Checkout::around(&project.root);
    let main = checkout.as_ref().and_then(git::Checkout::main);
    Location {
        address: book.address(project, None),
        branch: checkout.as_ref().and_then(git::Checkout::branch),
        worktree_of: main.map(|main| main.to_string_lossy().into()),
    }
}
