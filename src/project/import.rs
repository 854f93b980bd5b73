//! Moving an earlier release's `.tala/state` into the git directory, and leaving a link behind.
//!
//! A project that becomes a repository has such a folder too. On one file system the folder and the
//! link change places in one step, so a daemon that runs there notices nothing. Between two file
//! systems the folder is copied, and only deleted once the copy is in place.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Project, StateFile, Store, git};
use crate::error::{AtPath, Result};
use crate::os::{files, sys};

/// How long one import waits for another, which may be copying a long journal.
const LOCK_PATIENCE: Duration = Duration::from_secs(60);

/// In a copy, the fingerprint of the folder that it was made from, until that has been deleted.
const ORIGIN_FILE: &str = "imported";

/// Imports `store`'s former folder if it has one, or finishes an import that was cut short.
pub fn import(store: &Store, project: &Project) -> Result<()> {
    let origin = store.path.join(ORIGIN_FILE);
    if store.former_folder().is_none() && !origin.exists() {
        // A crash may have left the link that was to change places with a folder since deleted.
        if store.path.is_symlink() {
            let _lock = lock(store)?;
            let _ = fs::remove_file(&store.path);
        }
        return Ok(());
    }
    let _lock = lock(store)?;
    let old = project.state_path();
    if let Some(former) = store.former_folder() {
        // Files that came with a clone must be known as such before they are in the git directory.
        store.record_identity()?;
        let _ = fs::remove_file(&store.path);
        if former != old {
            return fs::rename(&former, &store.path).at(&former);
        }
        symlink(link_text(store, project), &store.path).at(&store.path)?;
        if sys::exchange(&old, &store.path).is_ok() {
            return files::sync_parent(&store.path).at(&store.path);
        }
        fs::remove_file(&store.path).at(&store.path)?;
        if !copy(&old, &store.path)? {
            return Ok(());
        }
    }
    // It is renamed first, so that a part of it is never taken for the whole.
    let trash = files::draft_path(&old);
    if fs::read(&origin).is_ok_and(|copied| copied == fingerprint(&old).as_bytes()) {
        fs::rename(&old, &trash).at(&old)?;
    }
    let _ = fs::remove_dir_all(&trash);
    let _ = fs::remove_file(&origin);
    Ok(())
}

fn lock(store: &Store) -> Result<File> {
    files::lock(&store.repository.folder().join("lock"), LOCK_PATIENCE)
}

/// What tells the state folder `old` from any other, and from itself with one more message.
fn fingerprint(old: &Path) -> String {
    let journal = files::fingerprint_at(&old.join(StateFile::Journal.name()));
    format!("{} {journal}", super::stamp(old).unwrap_or_default())
}

/// Copies the state folder `old` to `new`, unless a daemon still serves it. It is then used where
/// it is, until the first message replaces that daemon.
fn copy(old: &Path, new: &Path) -> Result<bool> {
    let lock = files::open_private(&old.join(StateFile::Lock.name()))?;
    if !files::try_lock(&lock).at(old)? {
        return Ok(false);
    }
    let draft = files::draft_path(new);
    let _ = fs::remove_dir_all(&draft);
    let copied = copy_folder(old, &draft).and_then(|()| {
        files::replace(&draft.join(ORIGIN_FILE), fingerprint(old).as_bytes(), 0o600)?;
        fs::rename(&draft, new).at(new)?;
        files::sync_parent(new).at(new)
    });
    if let Err(error) = copied {
        let _ = fs::remove_dir_all(&draft);
        return Err(error.and(format!("; {} is as it was", old.display())));
    }
    Ok(true)
}

/// Copies the regular files and the folders in `from`, and syncs them.
fn copy_folder(from: &Path, to: &Path) -> Result<()> {
    files::private_folder(to)?;
    for entry in fs::read_dir(from).at(from)? {
        let entry = entry.at(from)?;
        let copy = to.join(entry.file_name());
        let kind = entry.file_type().at(from)?;
        if kind.is_dir() {
            copy_folder(&entry.path(), &copy)?;
        } else if kind.is_file() {
            fs::copy(entry.path(), &copy).at(&copy)?;
            files::sync_at(&copy).at(&copy)?;
        }
    }
    files::sync_at(to).at(to)
}

/// A relative link stays right when the repository is moved or copied.
fn link_text(store: &Store, project: &Project) -> PathBuf {
    let top = store.repository.path().parent().unwrap_or(&store.path);
    match (
        project.folder().strip_prefix(top),
        store.path.strip_prefix(top),
    ) {
        (Ok(from), Ok(to)) => PathBuf::from_iter(from.iter().map(|_| "..")).join(to),
        _ => store.path.clone(),
    }
}

/// Makes `.tala/state` a link to `store`, unless something other than a link is there.
pub fn link(store: &Store, project: &Project) -> Result<()> {
    // A config that was written by hand has no .gitignore beside it.
    files::create(&project.folder().join(".gitignore"), "*\n!config.json\n")?;
    // A branch that lacks the config lacks that file too.
    for pattern in ["**/.tala/state", "**/.tala/daemon.json"] {
        let _ = git::exclude(store.repository.path(), pattern);
    }
    let path = project.state_path();
    let text = link_text(store, project);
    match fs::read_link(&path) {
        Ok(present) if present == text => Ok(()),
        Err(error) if error.kind() != io::ErrorKind::NotFound => Ok(()),
        present => {
            if present.is_ok() {
                let _ = fs::remove_file(&path);
            }
            match symlink(text, &path) {
                // Another command has just made it.
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
                made => made.at(&path),
            }
        }
    }
}
