//! The index of a project's agent specs. It knows nothing of HTTP or of processes.
//!
//! The files are the truth, and three stages lead from them to a [`Registry`]:
//!
//! 1. [`scan`] finds the files, hashes them, and *parses* those that changed. Each file stands alone here.
//! 2. `index` builds the look-up tables and resolves references into edges.
//! 3. `validate` finds what is wrong between files: duplicates, cycles, dangling references.
//!
//! A [`Ledger`] remembers one scan, to turn the next into events.

mod diff;
mod find;
mod graph;
mod index;
mod ledger;
mod parse;
mod query;
mod scan;
mod spec;
mod validate;

use std::path::Path;

pub use find::Watch;
pub use graph::{Direction, Edge, EdgeKind, Graph, Node, Step};
pub use ledger::{Event, Happening, Ledger, Subject};
pub use query::{Filter, fold};
pub use scan::{Provenance, Scanned, scan};
pub use spec::{Dialect, Fields, Problem, Severity, Spec, Status};

use crate::error::Result;
use crate::project::RegistrySettings;

/// One file, and what it comes to among the others.
pub struct Entry {
    /// What the file says.
    pub file: Scanned,
    /// The spec's own status, unless it is blocked.
    pub status: Status,
    /// Its own problems and those with other files, by line.
    pub problems: Vec<Problem>,
}

/// Every spec file of a project, in order of path. Methods name an entry by its place in that order.
pub struct Registry {
    entries: Vec<Entry>,
    names: index::Names,
    links: index::Links,
    facets: index::Facets,
}

impl Registry {
    /// Indexes and validates the result of a [`scan`].
    pub fn new(files: Vec<Scanned>, settings: &RegistrySettings) -> Self {
        let names = index::Names::new(&files);
        let links = index::Links::new(&files, &names);
        let entries = validate::validate(files, &names, &links, settings.validate_cross_references);
        let facets = index::Facets::new(&entries);
        Self {
            entries,
            names,
            links,
            facets,
        }
    }

    /// Reads every spec under `root` afresh.
    pub fn read(root: &Path, settings: &RegistrySettings) -> Result<Self> {
        Ok(Self::new(
            scan(root, settings, &[], &mut |_, _| {})?,
            settings,
        ))
    }

    /// Every entry.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }
}
