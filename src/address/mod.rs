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

use crate::discover::Surroundings;
use crate::error::Result;
use crate::project::Project;
use places::Places;

/// The projects that can be named from one directory. They are looked for when first needed.
pub struct AddressBook {
    pub here: Surroundings,
    near: OnceCell<Places>,
    all: OnceCell<Places>,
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
        let listed = near.iter().map(|place| place.project.clone());
        Ok(listed
            .chain(near.checkouts())
            .chain(self.here.home.clone())
            .collect())
    }

    fn near(&self) -> Result<&Places> {
        if let Some(near) = self.near.get() {
            return Ok(near);
        }
        let near = Places::near(&self.here)?;
        Ok(self.near.get_or_init(|| near))
    }

    fn all(&self) -> Result<&Places> {
        if let Some(all) = self.all.get() {
            return Ok(all);
        }
        let all = self.near()?.widened(&self.here)?;
        Ok(self.all.get_or_init(|| all))
    }
}
