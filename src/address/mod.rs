//! Addresses, `[AGENT@]PROJECT[:WORKTREE]`: what one means, and the shortest one for an agent.
//!
//! An address is relative to the place where it is typed. Names are looked for first among the
//! projects that plain `discover` shows, and only then among all that `discover --all` finds. An
//! address is printed only after it has been resolved back to what it stands for.

mod places;
mod resolve;
mod word;

use std::cell::OnceCell;
use std::path::Path;

pub use resolve::Recipient;
pub use word::with_agent;

use crate::discover::Surroundings;
use crate::error::{Error, Result};
use crate::project::Project;
use places::Places;

/// The projects that can be named from one directory. They are looked for when first needed.
pub struct AddressBook {
    pub here: Surroundings,
    near: OnceCell<Result<Places>>,
    all: OnceCell<Result<Places>>,
}

impl AddressBook {
    /// The book for the real path `cwd`.
    pub fn new(cwd: &Path) -> Self {
        Self {
            here: Surroundings::new(cwd),
            near: OnceCell::new(),
            all: OnceCell::new(),
        }
    }

    /// Every project that can be named.
    pub fn projects(&self) -> Result<impl Iterator<Item = &Project>> {
        Ok(self.all()?.iter().map(|place| &place.project))
    }

    /// The current project, and those that plain `discover` walks past, with a config or without.
    pub fn neighbours(&self) -> Result<Vec<Project>> {
        let near = self.near()?;
        let mut projects = Vec::from_iter(near.iter().map(|place| place.project.clone()));
        projects.extend(near.survey.checkouts());
        projects.extend(self.here.home.clone());
        Ok(projects)
    }

    fn near(&self) -> Result<&Places> {
        let near = self.near.get_or_init(|| Places::near(&self.here));
        near.as_ref().map_err(Error::clone)
    }

    fn all(&self) -> Result<&Places> {
        let all = self.all.get_or_init(|| self.near()?.widened(&self.here));
        all.as_ref().map_err(Error::clone)
    }
}
