//! Lists the folders that could be projects.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::os::{files, sys};

/// How far a [`Scope`] reaches unless the user says otherwise.
pub const REACH: usize = 3;

/// Where to look.
pub enum Scope {
    /// So many directories above the working one, their children, and perhaps that one itself.
    Upward { levels: usize, with_self: bool },
    /// The directories with these real paths, and so many levels below them.
    Below { roots: Vec<PathBuf>, depth: usize },
}

/// The real path of each folder in `scope`, without repeats, sorted by bytes.
pub fn folders(cwd: &Path, scope: &Scope, warnings: &mut Vec<String>) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    match scope {
        &Scope::Upward { levels, with_self } => {
            for ancestor in cwd.ancestors().skip(1).take(levels) {
                found.push(ancestor.to_owned());
                if let Err(error) = children(ancestor, |_| true, &mut found, warnings) {
                    warnings.push(warning_for(ancestor, &error)?);
                }
            }
            found.retain(|folder| folder.as_os_str() != cwd.as_os_str());
            if with_self {
                found.push(cwd.to_owned());
            }
        }
        Scope::Below { roots, depth } => {
            for root in roots {
                found.extend(below(root, *depth, warnings)?);
            }
        }
    }
    found.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    found.dedup_by(|a, b| a.as_os_str() == b.as_os_str());
    Ok(found)
}

/// The folders down to `depth` under `root`. The walk is breadth-first, so a folder that a link
/// also leads to is entered only once, at its least depth.
fn below(root: &Path, depth: usize, warnings: &mut Vec<String>) -> Result<HashSet<PathBuf>> {
    let wanted = |name: &OsStr| {
        !name.as_encoded_bytes().starts_with(b".") && name != "node_modules" && name != "target"
    };
    let mut seen = HashSet::from([root.to_owned()]);
    let mut level = vec![root.to_owned()];
    for _ in 0..depth {
        let mut next = Vec::new();
        for folder in &level {
            let Err(error) = children(folder, wanted, &mut next, warnings) else {
                continue;
            };
            if folder == root {
                return Err(Error::io(root.display(), &error));
            }
            if !files::is_absent(&error) && !is_private(folder, &error) {
                warnings.push(warning_for(folder, &error)?);
            }
        }
        next.retain(|folder| seen.insert(folder.clone()));
        if next.is_empty() {
            break;
        }
        level = next;
    }
    Ok(seen)
}

/// Adds the real paths of the folders in `parent`.
fn children(
    parent: &Path,
    wanted: impl Fn(&OsStr) -> bool,
    found: &mut Vec<PathBuf>,
    warnings: &mut Vec<String>,
) -> io::Result<()> {
    for entry in parent.read_dir()? {
        let entry = entry?;
        let name = entry.file_name();
        if !wanted(&name) {
            continue;
        }
        let Ok(kind) = entry.file_type() else {
            continue;
        };
        if kind.is_dir() {
            found.extend(Some(parent.join(&name)).filter(|path| !files::is_guarded(path)));
        } else if kind.is_symlink() {
            let link = parent.join(&name);
            match link.canonicalize() {
                Ok(real) if real.is_dir() => found.push(real),
                Ok(_) => {}
                Err(error) if files::is_absent(&error) => {}
                Err(error) if error.kind() == ErrorKind::PermissionDenied => {}
                Err(error) => warnings.push(Error::io(link.display(), &error).message),
            }
        }
    }
    Ok(())
}

/// The warning for `error` at `path`. If this process has run out of descriptors or memory, that is
/// an error instead.
pub fn warning_for(path: &Path, error: &io::Error) -> Result<String> {
    let described = Error::io(path.display(), error);
    if files::is_exhausted(error) {
        Err(described)
    } else {
        Ok(described.message)
    }
}

/// Whether `error` only says that `folder` is another user's private folder. That is worth no
/// warning, because every walk that reaches `/` meets `/root`.
pub fn is_private(folder: &Path, error: &io::Error) -> bool {
    if error.kind() != ErrorKind::PermissionDenied {
        return false;
    }
    let Ok(metadata) = folder.metadata() else {
        return false;
    };
    let owner_can_list = metadata.mode() & 0o500 == 0o500;
    metadata.uid() != sys::user() && owner_can_list
}
