//! What keeps stores, and this user's list of those.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::stamp;
use crate::error::{AtPath, Code, Error, Result};
use crate::hash::Id;
use crate::os::{files, sys};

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
        if path.join("HEAD").exists() && !path.join(".tala").exists() {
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

    /// The repositories in which this user has stores, as far as the list knows.
    pub fn listed() -> Vec<Self> {
        let paths = list_entries().filter_map(|entry| read_entry(&entry));
        let repositories = paths.map(|path| Self::at(&path));
        repositories.filter(Self::has_state).collect()
    }

    /// Where the repository with this stamp was when it was last written to.
    pub(super) fn last_seen(stamp: Id) -> Option<PathBuf> {
        read_entry(&list_folder().ok()?.join(stamp.to_string()))
    }

    /// Puts it on the list, or notes its new place there.
    pub(super) fn add_to_list(&self) -> Result<()> {
        let list = list_folder()?;
        let entry = list.join(stamp(self.path())?.to_string());
        if read_entry(&entry).as_deref() == Some(self.path()) {
            return Ok(());
        }
        prepare_user_folder()?;
        files::private_folder(&list)?;
        files::replace_unsynced(&entry, self.path().as_os_str().as_bytes())
    }

    /// Takes those off the list that have been missing for `GRACE`. Until then, a project that was
    /// moved to another disk is known by its entry.
    pub fn tidy_list() {
        for entry in list_entries() {
            let is_there = read_entry(&entry).is_some_and(|path| Self::at(&path).has_state());
            if is_there {
                let _ = files::touch(&entry);
            } else if files::age(&entry) > super::GRACE {
                let _ = fs::remove_file(entry);
            }
        }
    }
}

/// The list has a file for each repository, which is named by its stamp and holds its path.
fn list_folder() -> Result<PathBuf> {
    Ok(user_folder()?.join("repositories"))
}

fn list_entries() -> impl Iterator<Item = PathBuf> {
    let list = list_folder().into_iter();
    list.flat_map(|list| files::children(&list))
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
