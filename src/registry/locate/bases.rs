//! Finds bases. A base is a folder that has spec folders of its own, such as a project's top or a
//! package in a monorepo.

use std::fs;
use std::path::{Path, PathBuf};

use super::paths::first_name;
use crate::os::files;
use crate::project::{Project, git};
use crate::tools::specs::Dialect;

/// What is in these is installed or built, not written.
const SKIPPED: [&str; 2] = ["node_modules", "target"];

/// `folder` and each folder above it, up to the top of its `project`, else of its repository.
/// Outside a project the home directory is left out, because its spec folders are the user's.
pub fn bases_above(folder: &Path, project: Option<&Project>) -> Vec<PathBuf> {
    let top = match project {
        Some(project) => project.root.clone(),
        None => git::Checkout::around(folder).map_or_else(|| folder.into(), |it| it.top),
    };
    let mut bases = vec![folder.to_owned()];
    for above in folder.ancestors().skip(1) {
        if above.starts_with(&top) && (project.is_some() || !files::is_home(above)) {
            bases.push(above.into());
        }
    }
    bases
}

/// The bases whose specs may be at or below the absolute `path`: the nearest one above it, and
/// every one below.
pub fn bases_of(path: &Path) -> Vec<PathBuf> {
    let mut above = path.ancestors().skip(1);
    let mut bases = Vec::from_iter(above.find(|folder| is_base(folder)).map(Path::to_owned));
    let mut folders = vec![path.to_owned()];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
            let name = entry.file_name();
            let is_skipped = name.as_encoded_bytes().starts_with(b".")
                || SKIPPED.iter().any(|skipped| name == *skipped)
                || files::is_guarded(&entry.path());
            if !is_skipped && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                folders.push(entry.path());
            }
        }
        if is_base(&folder) {
            bases.push(folder);
        }
    }
    bases
}

fn is_base(folder: &Path) -> bool {
    // `.opencode/opencode.json` does not make `.opencode` a base.
    let name = folder.file_name().unwrap_or_default();
    let sources = || Dialect::all().flat_map(|dialect| dialect.sources);
    if sources().any(|source| name == first_name(source.path)) {
        return false;
    }
    let plugins = Dialect::all().filter_map(|dialect| dialect.plugins);
    let mut marks = sources()
        .map(|it| it.path)
        .chain(plugins.flat_map(|it| [it.manifest, it.marketplace]));
    marks.any(|path| folder.join(path).symlink_metadata().is_ok())
        // A project may have its specs in folders of its own choosing.
        || Project::at(folder).is_some_and(|project| project.has_config())
}
