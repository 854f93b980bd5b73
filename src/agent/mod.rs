//! Which agents are running, where, and what they are doing.
//!
//! `table` reads the processes once. `classify` and `merge` are pure functions that turn those into
//! agents. `scan` adds what `tala run`, the hooks and the tools' own files say of each. Arguments
//! hold prompts, so they never leave this module.

mod caller;
mod classify;
mod marks;
mod merge;
mod owner;
mod procfs;
mod ps;
mod registration;
mod scan;
mod table;

use std::path::{Path, PathBuf};

pub use caller::{Caller, Host};
pub use marks::mark_self;
pub use owner::Owner;
pub use registration::Registration;
pub use scan::scan;

use crate::error::Result;
use crate::keyword::keyword_enum;
use crate::project::Project;
use crate::time::Timestamp;
use crate::tools::Tool;
use crate::tools::state::{Instance, State};

keyword_enum! {
    /// What a message to an agent does.
    Reach {
        /// It wakes the agent.
        Now = "now",
        /// The agent gets it at its next step.
        Turn = "turn",
        /// The agent gets it only by running `tala wait`.
        Poll = "poll",
    }
}

/// A running agent.
#[derive(Clone)]
pub struct Process {
    /// The outermost of its processes.
    pub pid: u32,
    /// All of them, the outermost first.
    pub pids: Vec<u32>,
    /// The outermost that is its tool's, and no wrapper's.
    pub tool_pid: u32,
    /// With the pid, it tells this process from any other.
    pub birth: String,
    /// Whether it runs as the same user as tala.
    pub is_own: bool,
    /// The id that `tala run` or its tool's `--agent` gave it, which may be that of a spec.
    pub agent: Option<String>,

    pub tool: Option<&'static Tool>,
    pub is_headless: bool,
    pub started_at: Timestamp,
    /// Where it works.
    pub directory: PathBuf,
    pub project: Option<Project>,
    pub state: State,
    pub since: Option<Timestamp>,
    /// Its tool's id for the conversation, if that is known.
    pub session: Option<String>,
    /// What the hooks know of it, if its tool is connected.
    pub registration: Option<Registration>,
    /// What its tool's file needs to know of it.
    instance: Option<Instance>,
}

/// What runs on this machine.
#[derive(Default)]
pub struct Running {
    /// By pid.
    pub agents: Vec<Process>,
    /// The projects in whose state folder a process works, as a daemon does.
    pub daemons: Vec<Project>,
}

impl Process {
    /// The name that it sends and receives under, unless that is its project's.
    pub fn name(&self) -> Option<&str> {
        match &self.registration {
            Some(registration) => Some(&registration.name),
            None => self.agent.as_deref(),
        }
    }

    pub fn reach(&self) -> Option<Reach> {
        match &self.registration {
            Some(registration) if registration.can_be_woken() && self.state != State::Suspended => {
                Some(Reach::Now)
            }
            Some(_) => Some(Reach::Turn),
            None => self.project.as_ref().map(|_| Reach::Poll),
        }
    }

    /// Whether it belongs to the project at `root`, or if that is none, works below `root`.
    pub fn is_in(&self, root: &Path) -> bool {
        match &self.project {
            Some(project) if project.root.starts_with(root) && project.has_own_config() => {
                project.root == root
            }
            _ => self.directory.starts_with(root),
        }
    }
}

/// The agents running in `root`.
pub fn processes_in(root: &Path) -> Result<Vec<Process>> {
    let mut agents = scan(Project::at(root).map(|project| project.store()).as_ref())?.agents;
    agents.retain(|agent| agent.is_in(root));
    Ok(agents)
}
