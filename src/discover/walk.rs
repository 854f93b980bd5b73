//! Lists the folders that could be projects.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::Scope;
use crate::error::{Error, Result};
use crate::os::{files, sys};

/// Real paths, once each, sorted by their bytes.
pub fn folders(cwd: &Path, scope: &Scope, warnings: &mut Vec<String>) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    match scope {
        &Scope::Upward { levels, with_self } => {
            for ancestor in cwd.ancestors().skip(1).take(levels) {
                found.push(ancestor.to_owned());
                if let Err(error) = children(ancestor, |_| true, &mut found, warnings) {
                    warnings.push(trouble(ancestor, &error)?);
                }
            }
            found.retain(|folder| folder.as_os_str() != cwd.as_os_str());
            found.extend(with_self.then(|| cwd.to_owned()));
        }
        Scope::Below { roots, depth } => {
            for root in roots {
                found.extend(below(root, *depth, warnings)?);
            }
        }
    }
    found.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    found.dedup_by(|a, b| a.as_os_str() == b.as_os_str());
    Ok(found)
}

/// Level by level, so a folder that links also lead to is entered at its least depth, and only once.
fn below(root: &Path, depth: usize, warnings: &mut Vec<String>) -> Result<HashSet<PathBuf>> {
    let wanted = |name: &OsStr| {
        !name.as_encoded_bytes().starts_with(b".") && name != "node_modules" && name != "target"
    };
    let (mut seen, mut level) = (HashSet::from([root.to_owned()]), vec![root.to_owned()]);
    for _ in 0..depth {
        let mut next = Vec::new();
        for folder in &level {
            match children(folder, wanted, &mut next, warnings) {
                Err(error) if folder == root => return Err(Error::io(root.display(), &error)),
                Err(error) if !files::is_absent(&error) && !is_private(folder, &error) => {
                    warnings.push(trouble(folder, &error)?)
                }
                _ => {}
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
        let path = files::join(parent, &name);
        match entry.file_type() {
            _ if !wanted(&name) => {}
            Ok(kind) if kind.is_dir() => found.push(path),
            Ok(kind) if kind.is_symlink() => match path.canonicalize() {
                Ok(real) => found.extend(real.is_dir().then_some(real)),
                Err(error)
                    if files::is_absent(&error) || error.kind() == ErrorKind::PermissionDenied => {}
                Err(error) => warnings.push(Error::io(path.display(), &error).message),
            },
            _ => {}
        }
    }
    Ok(())
}

/// The warning for `error` at `path`, or a failure if the fault is this process's.
pub fn trouble(path: &Path, error: &io::Error) -> Result<String> {
    let described = Error::io(path.display(), error);
    if files::is_exhausted(error) {
        Err(described)
    } else {
        Ok(described.message)
    }
}

/// Whether `error` only says that `folder` is someone else's own. Every walk that reaches `/` meets `/root`.
pub fn is_private(folder: &Path, error: &io::Error) -> bool {
    let usable_by_another = |metadata: std::fs::Metadata| {
        metadata.uid() != sys::user() && metadata.mode() & 0o500 == 0o500
    };
    error.kind() == ErrorKind::PermissionDenied && folder.metadata().is_ok_and(usable_by_another)
}
