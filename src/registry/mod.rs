//! The index of a project's specs. It knows nothing of HTTP or of processes.
//!
//! The files are the truth, and three stages lead from them to a [`Registry`]:
//!
//! 1. [`scan`] has `locate` find the files, hashes them, and has `parse` read those that changed.
//! 2. `index` builds the look-up tables and resolves references into edges.
//! 3. `validate` finds what is wrong between files: duplicates, cycles, dangling references.
//!
//! A [`Snapshot`] remembers one scan, to turn the next into events. A [`Task`] ranks entries
//! against a request in plain words.

mod diff;
mod event;
mod graph;
mod index;
mod locate;
mod origin;
mod parse;
mod query;
mod rank;
mod scan;
mod search;
mod snapshot;
mod spec;
mod stored;
mod suggest;
mod validate;
mod words;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

pub use event::{Condition, Event, EventKind, Subject};
pub use graph::{Direction, Edge, EdgeKind, Graph, Node, Step};
pub use locate::{Extent, Watch, bases_above, bases_of, display_path, resolve};
pub use origin::Scope;
pub use query::{Filter, Selection, fold};
pub use rank::{Evidence, Task};
pub use scan::{Provenance, Scanned, scan};
pub use snapshot::Snapshot;
pub use spec::{Fields, Mention, Problem, Severity, Spec, Status};

use crate::error::Result;
use crate::project::RegistrySettings;

/// The position of an entry in [`Registry::entries`].
pub type EntryId = usize;

/// One spec, and what it comes to among the others.
pub struct Entry {
    /// What its file says.
    pub spec: Arc<Spec>,
    /// Where it came from.
    pub provenance: Provenance,
    /// The spec's own status, unless it is blocked.
    pub status: Status,
    /// The spec's own `loads`, unless another spec has its id.
    pub loads: Option<bool>,
    /// The entry with the same id that its tool takes in its stead.
    pub overridden_by: Option<EntryId>,
    /// Why it is blocked.
    blocks: Vec<Problem>,
}

/// Every spec of a project, in order of path.
pub struct Registry {
    root: PathBuf,
    entries: Vec<Entry>,
    names: index::Names,
    links: index::Links,
    facets: index::Facets,
    /// One for each id, made when a suggestion is first needed.
    letter_pairs: OnceLock<Vec<suggest::LetterPairs>>,
    checks_references: bool,
}

impl Registry {
    /// Indexes and validates the result of a [`scan`] of `root`.
    pub fn new(root: &Path, specs: Vec<Scanned>, settings: &RegistrySettings) -> Self {
        let mut entries: Vec<Entry> = specs.into_iter().map(Entry::new).collect();
        let names = index::Names::new(&entries);
        let links = index::Links::new(&entries, &names);
        validate::settle_ids(&mut entries, &names);
        validate::block_cycles(&mut entries, &links);
        Self {
            root: root.into(),
            facets: index::Facets::new(&entries),
            entries,
            names,
            links,
            letter_pairs: OnceLock::new(),
            checks_references: settings.validate_cross_references,
        }
    }

    /// Reads the specs at the top of the project at `root` afresh.
    pub fn read(root: &Path, settings: &RegistrySettings) -> Result<Self> {
        Self::read_extent(root, settings, &Extent::default())
    }

    /// Like [`Registry::read`], and also reads what `extent` asks for.
    pub fn read_extent(root: &Path, settings: &RegistrySettings, extent: &Extent) -> Result<Self> {
        let specs = scan(root, settings, extent, &[], None)?;
        Ok(Self::new(root, specs, settings))
    }

    /// The earlier entry whose id the entry `id` has too.
    pub fn duplicated_by(&self, id: EntryId) -> Option<&Entry> {
        match self.names.standings[id] {
            index::Standing::DuplicateOf(first) => Some(&self.entries[first]),
            _ => None,
        }
    }

    /// Reads only the specs that the user, and the user's plugins, add to the project at `root`.
    pub fn read_user(root: &Path, keep_prose: bool) -> Result<Self> {
        let extent = Extent {
            bases: Some(Vec::new()),
            user: true,
            prose: keep_prose,
        };
        Self::read_extent(root, &RegistrySettings::default(), &extent)
    }

    /// The top of the project.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Every entry.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }
}

impl Entry {
    fn new(scanned: Scanned) -> Self {
        Self {
            status: scanned.spec.status,
            loads: scanned.spec.loads,
            overridden_by: None,
            blocks: Vec::new(),
            spec: scanned.spec,
            provenance: scanned.provenance,
        }
    }

    /// The main reason why it is unknown, blocked, or refused by its tool.
    pub fn fault(&self) -> Option<&Problem> {
        self.blocks.first().or(self.spec.fault())
    }
}
