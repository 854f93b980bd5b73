//! Finds the files that hold specs: in a project, in the user's folders, and in plugins.

mod bases;
mod plugins;
mod settings;
mod walk;

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::fmt::Write;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

pub use bases::{bases_above, bases_of};
pub use settings::Declared;

use super::origin::{Layer, Origin, Scope};
use super::spec::Problem;
use crate::error::{Error, Result, cause};
use crate::os::files;
use crate::tools::specs::{AIAD, Dialect, Layout, SKILL, Source};

pub const SIZE_LIMIT: usize = 1 << 20;

const WINNING_USER_DISTANCE: i32 = -1;
const USER_DISTANCE: i32 = i32::MAX - 1;
const PLUGIN_DISTANCE: i32 = i32::MAX;

/// A function that is told of each folder that the result depends on, before it is read. If it is
/// given a name, only that name in the folder matters.
pub type Watch<'a> = &'a mut dyn FnMut(&Path, Option<&OsStr>);

/// What to read, besides the spec folders at a project's top.
#[derive(Clone, Default)]
pub struct Extent {
    /// The folders whose spec folders are read, nearest first. `None` means the top alone.
    pub bases: Option<Vec<PathBuf>>,
    /// Whether to read the user's own specs, and those of the user's plugins.
    pub user: bool,
    /// Whether to keep each spec's prose, for ranking.
    pub prose: bool,
}

/// A file that should hold a spec, or a file or folder that could not be searched for specs.
pub struct SpecFile {
    /// Where to open it.
    pub file: PathBuf,
    /// Relative to the project, if it is the project's.
    pub path: String,
    pub origin: Origin,
    /// Why it is already known to be unreadable.
    pub fault: Option<Problem>,
}

#[derive(Default)]
pub struct Located {
    /// Sorted by path.
    pub files: Vec<SpecFile>,
    /// The specs in settings files.
    pub declared: Vec<Declared>,
}

/// Finds the specs of the project at `root`. `paths` stand in for its usual folders.
///
/// It fails only if this process runs out of something, because that says nothing about a file.
pub fn locate(
    root: &Path,
    paths: &[PathBuf],
    extent: &Extent,
    watch: Option<Watch<'_>>,
) -> Result<Located> {
    let mut locator = Locator {
        root,
        // The cast shortens the lifetime of the function to that of the locator.
        watch: watch.map(|watch| watch as Watch<'_>),
        found: Located::default(),
        seen: HashSet::new(),
        names: 0,
        skill_folders: 0,
        levels_up: 0,
    };
    // In the home directory a folder may be both the user's and the project's. It is read once, as
    // the user's if those are asked for.
    if extent.user {
        locator.search_user(true)?;
    }
    if !paths.is_empty() {
        for path in paths {
            locator.search_chosen_folder(path)?;
        }
    } else if let Some(bases) = &extent.bases {
        for (distance, base) in (0..).zip(bases) {
            locator.search_base(base, distance)?;
        }
    } else {
        locator.search_base(root, 0)?;
    }
    if !extent.user {
        locator.search_user(false)?;
    }
    let mut found = locator.found;
    found.files.sort_by(|a, b| a.path.cmp(&b.path));
    found.files.dedup_by(|a, b| a.path == b.path);
    Ok(found)
}

struct Locator<'a> {
    root: &'a Path,
    watch: Option<Watch<'a>>,
    found: Located,
    /// Real paths. Each folder is read once for a dialect, however many links lead to it.
    seen: HashSet<(&'static str, PathBuf)>,
    /// How many names have been looked at in spec folders.
    names: usize,
    skill_folders: usize,
    /// How far the base that is being searched is above the root. It can be, outside a project.
    levels_up: usize,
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
            if let Some(plugins) = &dialect.plugins
                && (may_exist(plugins.manifest) || may_exist(plugins.marketplace))
            {
                self.search_own_plugins(base, plugins, &origin)?;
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
            let mut files = self.found.files.iter();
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
            if everything && let Some(plugins) = &dialect.plugins {
                origin.scope = Scope::Plugin;
                origin.layer.distance = PLUGIN_DISTANCE;
                self.search_installed_plugins(&folder, plugins, &origin)?;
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

    /// The origin of the files in one of the sources of `owner`.
    fn origin_in(&mut self, layout: Layout, owner: &Origin) -> Origin {
        let mut origin = owner.clone();
        origin.layout = layout;
        if layout == Layout::Skills {
            self.skill_folders += 1;
            origin.dialect = &SKILL;
            origin.layer = Layer {
                skill_folder: self.skill_folders,
                ..owner.layer
            };
        }
        origin
    }

    /// Adds a file that is not in a spec folder.
    fn add_lone_file(&mut self, file: &Path, mut origin: Origin, fault: Option<Problem>) {
        let path = self.display(file, origin.scope);
        origin.below = path.rsplit('/').next().unwrap_or_default().into();
        self.found.files.push(SpecFile {
            file: file.into(),
            path,
            origin,
            fault,
        });
    }

    /// Has the watcher, if there is one, watch each name on the way to `path`.
    fn watch_way_to(&mut self, path: &Path) {
        let Some(watch) = &mut self.watch else {
            return;
        };
        match path.strip_prefix(self.root) {
            Ok(relative) => watch_way(*watch, self.root, relative, 0),
            Err(_) => watch_way(*watch, Path::new("/"), path, 0),
        }
    }

    /// The path that an entry shows. Only the project's own files are given relative to it.
    fn display(&self, file: &Path, scope: Scope) -> String {
        if scope != Scope::Project {
            return as_text(file);
        }
        "../".repeat(self.levels_up) + &display_path(self.folder_above(), file)
    }

    /// The root, or the base above it that is being searched.
    fn folder_above(&self) -> &Path {
        let mut above = self.root.ancestors();
        above.nth(self.levels_up).unwrap_or(self.root)
    }
}

/// `file` as the project at `root` names it: relative to the project if it is inside.
pub fn display_path(root: &Path, file: &Path) -> String {
    as_text(file.strip_prefix(root).unwrap_or(file))
}

/// Bytes that are not UTF-8 are spelled out, so two files never share a path.
fn as_text(path: &Path) -> String {
    if let Some(text) = path.to_str() {
        return text.into();
    }
    let mut text = String::new();
    for chunk in path.as_os_str().as_bytes().utf8_chunks() {
        let _ = write!(text, "{}{}", chunk.valid(), chunk.invalid().escape_ascii());
    }
    text
}

/// The problem of a file that cannot be read, unless the fault is this process's own.
pub fn read_problem(path: &Path, error: &io::Error) -> Result<Problem> {
    if files::is_exhausted(error) {
        return Err(Error::io(path.display(), error));
    }
    let code = match error.kind() {
        ErrorKind::FileTooLarge => "limit",
        _ => "unreadable",
    };
    let message = format!("cannot be read: {}", cause(error));
    Ok(Problem::error(code, 1, message))
}

fn names_in(folder: &Path) -> io::Result<Vec<OsString>> {
    let entries = fs::read_dir(folder)?;
    entries.map(|entry| Ok(entry?.file_name())).collect()
}

fn first_name(path: &str) -> &str {
    path.split('/').next().unwrap_or(path)
}

/// Watches each name on the way from `from` to `to`, through links, as far as the way exists.
fn watch_way(watch: Watch<'_>, from: &Path, to: &Path, links: usize) {
    const MOST_LINKS: usize = 4;
    let mut folder = from.to_owned();
    for component in to.components() {
        if let Component::Normal(name) = component {
            watch(&folder, Some(name));
            match fs::read_link(folder.join(name)) {
                Ok(target) if links < MOST_LINKS => watch_way(watch, &folder, &target, links + 1),
                Err(error) if files::is_absent(&error) => return,
                _ => {}
            }
        }
        folder.push(component);
    }
}

/// `relative` from `folder`, with `.` and `..` worked out.
pub fn resolve(folder: &Path, relative: &str) -> PathBuf {
    let mut path = PathBuf::new();
    for component in folder.join(relative).components() {
        match component {
            Component::ParentDir => _ = path.pop(),
            other => path.push(other),
        }
    }
    path
}
