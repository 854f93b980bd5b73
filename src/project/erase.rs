//! Deleting all that tala has stored, and nothing else.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::repository::{LISTED, MISSING};
use super::store::NAME_FILE;
use super::{DaemonFile, OUTSIDE, Project, Repository, StateFile, Writer, user_folder};
use crate::error::{AtPath, Result};
use crate::os::{files, sys};

impl Repository {
    /// Whether its [`Repository::folder`] is one that this user's tala has made. The user's list may
    /// name a path that has since been put to another use.
    pub fn has_own_state(&self) -> bool {
        let folder = self.folder();
        let is_talas = match self {
            Self::Git(_) => files::is_folder(&folder.join("stores")),
            Self::Plain(root) => {
                let has = |file: StateFile| folder.join(file.name()).is_file();
                files::is_folder(&root.join(".tala")) && has(StateFile::Checkout)
            }
        };
        is_talas && self.has_state() && files::owner(&folder) == Some(sys::user())
    }

    /// Deletes its folder, and the files that lead there. Its daemons must have stopped.
    pub fn erase(&self) -> Result<()> {
        let mut roots = Vec::from_iter(self.stores().into_iter().map(|store| store.root));
        match self {
            Self::Plain(root) => roots.push(root.clone()),
            Self::Git(path) => {
                for git_dir in files::children(&path.join("worktrees")) {
                    remove(&git_dir.join(NAME_FILE))?;
                }
            }
        }
        for project in roots.into_iter().map(|root| Project { root }) {
            if files::is_folder(&project.folder()) {
                // Another repository may have come to be where a checkout was.
                let link = project.state_path();
                if link.is_symlink()
                    && link
                        .canonicalize()
                        .is_ok_and(|it| it.starts_with(self.folder()))
                {
                    remove(&link)?;
                }
                let record = DaemonFile::read(&project.daemon_file_path());
                if record.is_ok_and(|it| it.is_some_and(|it| it.writer == Writer::Dead)) {
                    remove(&project.daemon_file_path())?;
                }
            }
        }
        remove(&self.folder())
    }
}

/// Deletes what tala has in [`user_folder`]. Returns that folder, if there was anything.
pub fn erase_user_state() -> Result<Option<PathBuf>> {
    let folder = user_folder()?;
    if files::owner(&folder) != Some(sys::user()) {
        return Ok(None);
    }
    for name in [
        StateFile::Contacts.name(),
        StateFile::ContactsLock.name(),
        OUTSIDE,
        LISTED,
        MISSING,
    ] {
        remove(&folder.join(name))?;
    }
    // It goes only if it is empty.
    let _ = fs::remove_dir(&folder);
    Ok(Some(folder))
}

/// Removes the file or the folder at `path`, if there is one, and follows no link.
fn remove(path: &Path) -> Result<()> {
    let remove_once = || match files::is_folder(path) {
        true => fs::remove_dir_all(path),
        false => fs::remove_file(path),
    };
    let removed = match remove_once() {
        // A process that is ending may have written a last line in its log.
        Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => remove_once(),
        removed => removed,
    };
    match removed {
        Err(error) if files::is_absent(&error) => Ok(()),
        removed => removed.at(path),
    }
}
