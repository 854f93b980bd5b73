//! Where a command runs, and what else runs on the machine.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use crate::agent::{self, Guest, Running};
use crate::error::{Error, Result};
use crate::project::Project;

pub struct Surroundings {
    /// The working directory, as a real path.
    pub cwd: PathBuf,
    /// The current project.
    pub home: Option<Project>,
    /// The agent of another machine for which the command runs.
    pub guest: Option<Guest>,
    running: OnceCell<Running>,
}

impl Surroundings {
    pub fn new(cwd: &Path) -> Self {
        Self {
            cwd: cwd.into(),
            home: Project::nearest(cwd),
            guest: None,
            running: OnceCell::new(),
        }
    }

    /// If [`Surroundings::running`] has been called and could not see every agent, the error for that.
    pub fn hidden_agents(&self) -> Option<Error> {
        self.running.get()?.hidden_agents()
    }

    /// What runs on this machine, as of the first call.
    pub fn running(&self) -> Result<&Running> {
        if let Some(running) = self.running.get() {
            return Ok(running);
        }
        let running = agent::scan(self.home.as_ref().map(Project::store).as_ref())?;
        Ok(self.running.get_or_init(|| running))
    }
}
