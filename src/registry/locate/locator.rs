//! The state of one search, and what all its parts do with it.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use super::paths::{as_text, display_path};
use crate::error::{Error, Result, cause};
use crate::os::files;
use crate::registry::origin::{Origin, Scope};
use crate::registry::parse::Declaration;
use crate::registry::spec::Problem;
use crate::tools::specs::{Layout, SKILL};

pub const SIZE_LIMIT: usize = 1 << 20;

/// A function that is told of each folder that the result depends on, before it is read. If it is
/// given a name, only that name in the folder matters.
pub type Watch<'a> = &'a mut dyn FnMut(&Path, Option<&OsStr>);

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

pub struct Locator<'a> {
    pub root: &'a Path,
    pub watch: Option<Watch<'a>>,
    pub files: Vec<SpecFile>,
    /// The specs in settings files.
    pub declarations: Vec<Declaration>,
    /// Real paths. Each folder is read once for a dialect, however many links lead to it.
    pub seen: HashSet<(&'static str, PathBuf)>,
    /// The folders of the plugins so far, each with the dialect that it was read in.
    pub plugins: HashMap<PathBuf, &'static str>,
    /// How many names have been looked at in spec folders.
    pub names: usize,
    pub skill_folders: usize,
    /// How far the base that is being searched is above the root. It can be, outside a project.
    pub levels_up: usize,
}

impl Locator<'_> {
    /// The origin of the files in one of the sources of `owner`.
    pub fn origin_in(&mut self, layout: Layout, owner: &Origin) -> Origin {
        let mut origin = owner.clone();
        origin.layout = layout;
        if layout == Layout::Skills {
            self.skill_folders += 1;
            origin.dialect = &SKILL;
            origin.layer.skill_folder = self.skill_folders;
        }
        origin
    }

    /// Adds a file that is not in a spec folder.
    pub fn add_lone_file(&mut self, file: &Path, origin: &Origin, fault: Option<Problem>) {
        // A skill is named by the folder that its file is in.
        let levels = if origin.layout == Layout::Skills {
            2
        } else {
            1
        };
        let above = file.ancestors().nth(levels).unwrap_or(file);
        let mut origin = origin.clone();
        origin.below = display_path(above, file);
        self.files.push(SpecFile {
            file: file.into(),
            path: self.display(file, origin.scope),
            origin,
            fault,
        });
    }

    /// Has the watcher, if there is one, watch each name on the way to `path`.
    pub fn watch_way_to(&mut self, path: &Path) {
        let Some(watch) = &mut self.watch else {
            return;
        };
        match path.strip_prefix(self.root) {
            Ok(relative) => watch_way(*watch, self.root, relative, 0),
            Err(_) => watch_way(*watch, Path::new("/"), path, 0),
        }
    }

    /// The path that an entry shows. Only the project's own files are given relative to it.
    pub fn display(&self, file: &Path, scope: Scope) -> String {
        if scope != Scope::Project {
            return as_text(file);
        }
        let base = self.root.ancestors().nth(self.levels_up);
        "../".repeat(self.levels_up) + &display_path(base.unwrap_or(self.root), file)
    }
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
