//! Which folders are searched, and in what order.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::locator::{Locator, SpecFile, Watch};
use super::paths::first_name;
use crate::error::Result;
use crate::registry::origin::{Origin, Scope};
use crate::registry::parse::Declaration;
use crate::tools::specs::{AIAD, Dialect, Layout, Source};

const WINNING_USER_DISTANCE: i32 = -1;
const USER_DISTANCE: i32 = i32::MAX - 1;
const PLUGIN_DISTANCE: i32 = i32::MAX;

/// What to read, besides the spec folders at a project's top.
#[derive(Default)]
pub struct Extent {
    /// The folders whose spec folders are read, nearest first. `None` means the top alone.
    pub bases: Option<Vec<PathBuf>>,
    /// Whether to read the user's own specs, and those of the user's plugins.
    pub user: bool,
    /// Whether to keep each spec's prose, for ranking.
    pub prose: bool,
}

/// Finds the spec files of the project at `root`, sorted by path, and the specs in its settings
/// files. `paths` stand in for its usual folders.
///
/// It fails only if this process runs out of something, because that says nothing about a file.
pub fn locate(
    root: &Path,
    paths: &[PathBuf],
    extent: &Extent,
    watch: Option<Watch<'_>>,
) -> Result<(Vec<SpecFile>, Vec<Declaration>)> {
    let mut locator = Locator {
        root,
        // The cast shortens the lifetime of the function to that of the locator.
        watch: watch.map(|watch| watch as Watch<'_>),
        files: Vec::new(),
        declarations: Vec::new(),
        seen: HashSet::new(),
        plugins: HashMap::new(),
        names: 0,
        skill_folders: 0,
        levels_up: 0,
    };
    // In the home directory a folder may be both the user's and the project's. It is read once, as
    // the user's if those are asked for.
    if extent.user {
        locator.search_user(true)?;
    }
    for path in paths {
        locator.search_chosen_folder(path)?;
    }
    if paths.is_empty() {
        let top = [root.to_owned()];
        for (distance, base) in (0..).zip(extent.bases.as_deref().unwrap_or(&top)) {
            locator.search_base(base, distance)?;
        }
    }
    if !extent.user {
        locator.search_user(false)?;
    }
    let mut files = locator.files;
    files.sort_by(|a, b| a.path.cmp(&b.path));
    files.dedup_by(|a, b| a.path == b.path);
    Ok((files, locator.declarations))
}

impl Locator<'_> {
    /// Searches the usual folders in `base`. Most of them are absent, and one listing shows which.
    fn search_base(&mut self, base: &Path, distance: i32) -> Result<()> {
        let below = self.root.strip_prefix(base);
        self.levels_up = below.map_or(0, |below| below.components().count());
        // A watcher must also hear of the folders that are not there yet.
        let present = match self.watch {
            None => names_in(base).ok(),
            Some(_) => None,
        };
        let may_exist = |path: &str| {
            let first = first_name(path);
            let has = |names: &Vec<OsString>| names.iter().any(|name| name == first);
            present.as_ref().is_none_or(has)
        };
        for dialect in Dialect::all() {
            let mut origin = Origin::new(dialect);
            origin.layer.distance = distance;
            for source in dialect.sources {
                if may_exist(source.path) {
                    self.search_source(base, source, &origin)?;
                }
            }
            if let Some(files) = dialect.plugins
                && (may_exist(files.manifest) || may_exist(files.marketplace))
            {
                self.search_own_plugins(base, files, &origin)?;
            }
        }
        Ok(())
    }

    /// Searches a folder that the user named. It has the dialect of the usual folder that it ends
    /// in.
    fn search_chosen_folder(&mut self, path: &Path) -> Result<()> {
        let folder: PathBuf = self.root.join(path).components().collect();
        for dialect in Dialect::all() {
            let mut sources = dialect.sources.iter();
            if let Some(source) = sources.find(|source| folder.ends_with(source.path)) {
                let origin = self.origin_in(source.layout, &Origin::new(dialect));
                return self.walk(&folder, &origin);
            }
        }
        self.walk(&folder, &Origin::new(&AIAD))
    }

    /// Unless `everything` is wanted, it searches only for the agents that would override one of
    /// the project's.
    fn search_user(&mut self, everything: bool) -> Result<()> {
        for dialect in Dialect::all() {
            let mut files = self.files.iter();
            let may_override =
                dialect.user_wins && files.any(|file| file.origin.dialect == dialect);
            if !everything && !may_override {
                continue;
            }
            let Some(folder) = dialect.user_folder.and_then(|folder| folder.path()) else {
                continue;
            };
            let mut origin = Origin::new(dialect);
            origin.scope = Scope::User;
            for source in &dialect.user_sources() {
                let is_skills = source.layout == Layout::Skills;
                origin.layer.distance = if dialect.user_wins && !is_skills {
                    WINNING_USER_DISTANCE
                } else {
                    USER_DISTANCE
                };
                if everything || !is_skills {
                    self.search_source(&folder, source, &origin)?;
                }
            }
            if everything && let Some(files) = dialect.plugins {
                origin.scope = Scope::Plugin;
                origin.layer.distance = PLUGIN_DISTANCE;
                self.search_installed_plugins(&folder, files, &origin)?;
            }
        }
        Ok(())
    }

    fn search_source(&mut self, base: &Path, source: &Source, owner: &Origin) -> Result<()> {
        let path = base.join(source.path);
        let origin = self.origin_in(source.layout, owner);
        match source.layout {
            Layout::Settings { key, file_key } => self.declare(&path, key, file_key, origin),
            _ => self.walk(&path, &origin),
        }
    }
}

fn names_in(folder: &Path) -> io::Result<Vec<OsString>> {
    let entries = fs::read_dir(folder)?;
    entries.map(|entry| Ok(entry?.file_name())).collect()
}
