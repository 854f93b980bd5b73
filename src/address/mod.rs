//! Addresses, `[AGENT@]PROJECT[:WORKTREE]`: what one means, and the shortest one for an agent.
//!
//! An address is relative to the place where it is typed. A name is looked for nearby, then below
//! the current project, and last on the whole machine; the first of these in which anything has it
//! decides. An address is printed only after it has been resolved back to what it stands for.

mod places;
mod refusal;
mod resolve;
mod word;

use std::cell::OnceCell;
use std::env;
use std::path::Path;

pub use resolve::Recipient;
pub use word::with_agent;

use crate::discover::Surroundings;
use crate::error::{Error, Result};
use crate::project::Project;
use places::{Places, Range};

/// The projects that can be named from one directory. They are looked for when first needed.
pub struct AddressBook {
    pub here: Surroundings,
    /// By their [`Range`].
    places: [OnceCell<Result<Places>>; 3],
}

impl AddressBook {
    /// The book for the real path `cwd`.
    pub fn new(cwd: &Path) -> Self {
        Self {
            here: Surroundings::new(cwd),
            places: Default::default(),
        }
    }

    /// A new book for the same place, which knows nothing of what this one has found.
    pub fn renewed(&self) -> Self {
        // The working directory goes along if its checkout is moved.
        let moved = (!self.here.cwd.exists())
            .then(env::current_dir)
            .and_then(|it| it.ok());
        let mut book = Self::new(moved.as_ref().unwrap_or(&self.here.cwd));
        book.here.guest.clone_from(&self.here.guest);
        book
    }

    /// Every project that can be named.
    pub fn projects(&self) -> Result<impl Iterator<Item = &Project>> {
        Ok(self.places(Range::Machine)?.projects())
    }

    /// The current project and those nearby, with a config or without.
    pub fn neighbours(&self) -> Result<impl Iterator<Item = &Project>> {
        Ok(self.places(Range::Nearby)?.projects())
    }

    fn places(&self, range: Range) -> Result<&Places> {
        let places = self.places[range as usize].get_or_init(|| match range {
            Range::Nearby => Places::nearby(&self.here),
            Range::Below => self.places(Range::Nearby)?.with_nested(&self.here),
            Range::Machine => self.places(Range::Nearby)?.with_all(&self.here),
        });
        places.as_ref().map_err(Error::clone)
    }
}
