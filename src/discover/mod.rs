//! Finding the neighbours. It only reads: it starts no daemon and writes no file.
//!
//! `walk` lists the folders that could be projects, `inspect` reads their two small files, and `probe` asks each
//! distinct address once. Whatever is wrong with one project becomes a problem on its row, and the rest go on.
//! Only running out of descriptors fails the whole, because any row might then be a lie.

mod inspect;
mod name;
mod probe;
mod specs;
mod walk;

use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

pub use name::resolve;
pub use probe::Agent;
pub use specs::{Match, matches};

use crate::error::Result;
use crate::keyword::keyword_enum;
use crate::os::threads;
use crate::project::{DaemonFile, Project};
use inspect::Lead;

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
    }
}

impl Probe {
    /// Whether the daemon counts as running: its port accepted.
    pub fn is_running(self) -> bool {
        matches!(self, Self::Ok | Self::Error | Self::Unresponsive)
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

/// How to look.
pub struct Options {
    /// Where.
    pub scope: Scope,
    /// The limit on each probe.
    pub timeout: Duration,
    /// The `daemon.json` of projects that have none.
    pub shared: Option<PathBuf>,
    /// Whether to probe hosts that are not loopback.
    pub remote: bool,
}

/// A project that was found.
pub struct Neighbour {
    /// Where it is.
    pub project: Project,
    /// Its name, if its config gives one.
    pub name: Option<String>,
    /// Where it is from here.
    pub relation: Relation,
    /// How its daemon is.
    pub probe: Probe,
    /// What the daemon answered.
    pub agents: Arc<[Agent]>,
    /// What is wrong with its files, each as `path: cause`.
    pub problems: Vec<String>,
    /// Why its daemon runs and lists no agents.
    pub silence: Option<String>,
}

/// The result of a search.
pub struct Discovery {
    /// Sorted by the bytes of their paths.
    pub neighbours: Vec<Neighbour>,
    /// Trouble with folders that may or may not be projects.
    pub warnings: Vec<String>,
}

/// Finds the projects around `cwd`, a real path, and probes their daemons.
pub fn discover(cwd: &Path, options: &Options) -> Result<Discovery> {
    let (mut discovery, leads) = survey(cwd, options)?;
    let (mut targets, mut places) = (Vec::new(), HashMap::new());
    for target in leads.iter().flatten() {
        places.entry(target).or_insert_with(|| {
            targets.push(target.clone());
            targets.len() - 1
        });
    }
    let answers = probe::probe_all(&targets, options.timeout)?;
    for (neighbour, target) in discovery.neighbours.iter_mut().zip(&leads) {
        if let Some(answer) = target
            .as_ref()
            .map(|target| answers[places[target]].clone())
        {
            (neighbour.probe, neighbour.agents, neighbour.silence) =
                (answer.probe, answer.agents, answer.silence);
        }
    }
    Ok(discovery)
}

/// All that the files say, and for each neighbour, the address to probe if there is one.
fn survey(cwd: &Path, options: &Options) -> Result<(Discovery, Vec<Option<probe::Target>>)> {
    let mut warnings = Vec::new();
    let folders = walk::folders(cwd, &options.scope, &mut warnings)?;
    let (mut neighbours, mut targets) = (
        Vec::with_capacity(folders.len()),
        Vec::with_capacity(folders.len()),
    );
    let shared = options
        .shared
        .as_ref()
        .map(|path| Lead::new(DaemonFile::read(path), || path.clone(), options.remote));
    let (shared, here) = (
        shared.transpose()?,
        std::env::current_dir().unwrap_or_default(),
    );
    let above = here
        .parent()
        .map_or(&[][..], |above| above.as_os_str().as_encoded_bytes());
    let ancestors: Vec<&OsStr> = cwd.ancestors().map(Path::as_os_str).collect();
    for sight in threads::map(&folders, |folder| {
        inspect::inspect(folder, above, options.remote)
    }) {
        let inspect::Found {
            project,
            name,
            lead,
        } = match sight? {
            inspect::Sight::Project(found) => found,
            inspect::Sight::Trouble(warning) => {
                warnings.push(warning);
                continue;
            }
            inspect::Sight::Nothing => continue,
        };
        let lead = shared
            .as_ref()
            .filter(|_| lead.is_absent())
            .cloned()
            .unwrap_or(lead);
        let relation = match (
            ancestors
                .iter()
                .position(|&ancestor| ancestor == project.root.as_os_str()),
            &options.scope,
        ) {
            (Some(0), _) => Relation::Own,
            (Some(_), _) => Relation::Parent,
            (None, Scope::Upward { .. }) => Relation::Sibling,
            (None, Scope::Below { .. }) => Relation::Descendant,
        };
        let problems = name
            .as_ref()
            .err()
            .cloned()
            .into_iter()
            .chain(lead.problem)
            .collect();
        let (name, probe) = (name.ok(), lead.probe);
        neighbours.push(Neighbour {
            project,
            name,
            relation,
            probe,
            agents: Arc::default(),
            problems,
            silence: None,
        });
        targets.push(lead.target);
    }
    Ok((
        Discovery {
            neighbours,
            warnings,
        },
        targets,
    ))
}
