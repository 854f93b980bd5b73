//! What keeps stores, and this user's list of those.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::{git, stamp};
use crate::error::{AtPath, Code, Error, Result};
use crate::hash::Id;
use crate::os::{files, sys};

/// The user's list has a file for each repository, which is named by its stamp and holds its path.
pub(super) const LISTED: &str = "repositories";
/// The same for those that were not there at the last look.
pub(super) const MISSING: &str = "repositories.missing";

/// What is moved, copied and deleted as one, with all its messages.
#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Repository {
    /// A git repository, by the git directory that its checkouts have in common.
    Git(PathBuf),
    /// A project outside git, by its top folder. It has one store, `.tala/state`.
    Plain(PathBuf),
}

impl Repository {
    /// The one whose [`Repository::path`] this is.
    pub fn at(path: &Path) -> Self {
        if git::is_git_dir(path) && !path.join(".tala").exists() {
            Self::Git(path.into())
        } else {
            Self::Plain(path.into())
        }
    }

    pub fn path(&self) -> &Path {
        match self {
            Self::Git(path) | Self::Plain(path) => path,
        }
    }

    /// Where the files are that all its checkouts share.
    pub fn folder(&self) -> PathBuf {
        match self {
            Self::Git(path) => path.join("tala"),
            Self::Plain(root) => root.join(".tala/state"),
        }
    }

    /// Whether tala has ever kept anything in it. A link does not count, since a clone can bring
    /// one.
    pub fn has_state(&self) -> bool {
        files::is_folder(&self.folder())
    }

    /// The repositories in which this user has stores, as far as the list knows. One that is missing
    /// is set aside, so that the next look does not pay for it.
    pub fn listed() -> Vec<Self> {
        let mut repositories = Vec::new();
        for entry in entries(LISTED) {
            match Self::of_entry(&entry) {
                Some(repository) => repositories.push(repository),
                None if files::is_draft(&entry) => {}
                None => _ = move_entry(&entry, MISSING),
            }
        }
        repositories
    }

    /// The same, with those that have come back since they were set aside.
    pub fn known() -> Vec<Self> {
        let mut repositories = BTreeSet::from_iter(Self::listed());
        repositories.extend(entries(MISSING).filter_map(|entry| Self::of_entry(&entry)));
        Vec::from_iter(repositories)
    }

    /// Whether one that has been on the list had a checkout at `root`. A container has a list of its
    /// own, which tells a checkout that is gone from one that it has never seen.
    pub fn has_listed(root: &Path) -> bool {
        let mut paths = [MISSING, LISTED]
            .into_iter()
            .flat_map(entries)
            .flat_map(|it| read_entry(&it));
        paths.any(|path| path == root || root.ancestors().any(|top| top.join(".git") == path))
    }

    fn of_entry(entry: &Path) -> Option<Self> {
        Some(Self::at(&read_entry(entry)?)).filter(Self::has_state)
    }

    /// Where the repository with this stamp was when it was last written to.
    pub(super) fn last_seen(stamp: Id) -> Option<PathBuf> {
        let read = |list| read_entry(&user_folder().ok()?.join(list).join(stamp.to_string()));
        read(LISTED).or_else(|| read(MISSING))
    }

    /// Puts it on the list, or notes its new place there.
    pub(super) fn add_to_list(&self) -> Result<()> {
        let list = user_folder()?.join(LISTED);
        let entry = list.join(stamp(self.path())?.to_string());
        if read_entry(&entry).as_deref() == Some(self.path()) {
            return Ok(());
        }
        prepare_user_folder()?;
        files::private_folder(&list)?;
        files::replace_unsynced(&entry, self.path().as_os_str().as_bytes())
    }

    /// Lists again those that have come back, and forgets those that have been missing for `GRACE`.
    /// Until then, a project that was moved to another disk is known by its entry.
    pub fn tidy_list() {
        Self::listed();
        for entry in entries(MISSING) {
            if Self::of_entry(&entry).is_some() {
                let _ = move_entry(&entry, LISTED);
            } else if files::age(&entry) > super::GRACE {
                let _ = fs::remove_file(entry);
            }
        }
    }
}

fn entries(list: &str) -> impl Iterator<Item = PathBuf> {
    let folders = user_folder().into_iter();
    folders.flat_map(move |folder| files::children(&folder.join(list)))
}

/// Moves `entry` to the other `list`, where it dates from now.
fn move_entry(entry: &Path, list: &str) -> Result<()> {
    prepare_user_folder()?;
    let folder = user_folder()?.join(list);
    files::private_folder(&folder)?;
    let moved = folder.join(entry.file_name().unwrap_or_default());
    fs::rename(entry, &moved).at(entry)?;
    files::touch(&moved)
}

fn read_entry(entry: &Path) -> Option<PathBuf> {
    let bytes = files::read(entry, 8 << 10).ok()?;
    Some(OsStr::from_bytes(&bytes).into())
}

/// The folder in the XDG `variable`, or else the `usual` one in the user's home.
fn xdg_folder(variable: &str, usual: &str) -> Option<PathBuf> {
    match env::var_os(variable).map(PathBuf::from) {
        Some(chosen) if chosen.is_absolute() => Some(chosen),
        _ => Some(env::home_dir()?.join(usual)),
    }
}

/// `${XDG_CONFIG_HOME:-~/.config}/tala`.
pub fn user_config_folder() -> Option<PathBuf> {
    Some(xdg_folder("XDG_CONFIG_HOME", ".config")?.join("tala"))
}

/// `${XDG_STATE_HOME:-~/.local/state}/tala`.
pub fn user_folder() -> Result<PathBuf> {
    let folder = xdg_folder("XDG_STATE_HOME", ".local/state");
    Ok(folder.ok_or(Error::usage("HOME: not set"))?.join("tala"))
}

/// Makes [`user_folder`], unless `sudo` has left this process with another user's home.
pub fn prepare_user_folder() -> Result<()> {
    let folder = user_folder()?;
    let owner = folder.ancestors().find_map(files::owner);
    if owner != Some(sys::user()) {
        let why = "in another user's folder, so tala does not write there";
        return Err(Error::at(Code::Forbidden, &folder, why));
    }
    fs::create_dir_all(folder.parent().unwrap_or(&folder)).at(&folder)?;
    files::private_folder(&folder)
}
