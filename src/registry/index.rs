//! The second stage: the specs of a scan, with the tables that questions are answered from.

use std::path::{Path, PathBuf};

use super::entry::Entry;
use super::links::Links;
use super::locate::Extent;
use super::names::Names;
use super::scan::{Scanned, scan};
use super::validate;
use crate::error::Result;
use crate::project::RegistrySettings;

/// Every spec of a project, in order of path.
pub struct Registry {
    root: PathBuf,
    pub(super) entries: Vec<Entry>,
    pub(super) names: Names,
    pub(super) links: Links,
    pub(super) checks_references: bool,
}

impl Registry {
    /// Indexes and validates the result of a `scan` of `root`.
    pub fn new(root: &Path, specs: Vec<Scanned>, settings: &RegistrySettings) -> Self {
        let mut entries: Vec<Entry> = specs.into_iter().map(Entry::new).collect();
        validate::settle_ids(&mut entries);
        let names = Names::new(&entries);
        let links = Links::new(&entries, &names);
        validate::block_cycles(&mut entries, &links);
        Self {
            root: root.into(),
            entries,
            names,
            links,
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

    /// Reads only the specs that the user, and the user's plugins, add to the project at `root`.
    pub fn read_user(root: &Path, keep_prose: bool) -> Result<Self> {
        let extent = Extent {
            bases: Some(Vec::new()),
            user: true,
            prose: keep_prose,
        };
        Self::read_extent(root, &RegistrySettings::default(), &extent)
    }

    pub(crate) fn root(&self) -> &Path {
        &self.root
    }

    pub(crate) fn entries(&self) -> &[Entry] {
        &self.entries
    }
}
