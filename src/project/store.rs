//! Making a project's folders, and making them safe to write in.

use std::fs::{self, OpenOptions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::{Project, StateFile, check_name};
use crate::error::{AtPath, Code, Error, Result};
use crate::os::{files, sys};

const GITIGNORE: &str = "*\n!.gitignore\n!config.json\n";

impl Project {
    /// Gives this folder a config with `name`, and says whether it did: one that is there stays.
    pub fn init(&self, name: &str) -> Result<bool> {
        check_name("name", name)?;
        let folder = self.folder();
        make_folder(&folder)?;
        let config = format!("{:#}\n", serde_json::json!({ "name": name }));
        let created = create(&self.config_path(), &config)?;
        if Self::at(&self.root).is_some() {
            create(&folder.join(".gitignore"), GITIGNORE)?;
        }
        Ok(created)
    }

    pub fn store(&self) -> Store {
        Store {
            project: self.clone(),
            root: self.root.clone(),
        }
    }
}

/// The folder with a checkout's journal, and with all else that tala keeps for it.
#[derive(Clone, PartialEq)]
pub struct Store {
    pub project: Project,
    pub root: PathBuf,
}

impl Store {
    pub fn folder(&self) -> PathBuf {
        self.project.folder().join("state")
    }

    /// Call [`Store::prepare`] before writing it.
    pub fn file(&self, file: StateFile) -> PathBuf {
        self.folder().join(file.name())
    }

    pub fn daemon_file_path(&self) -> PathBuf {
        self.project.daemon_file_path()
    }

    /// Makes the folder private and safe to write in.
    pub fn prepare(&self) -> Result<()> {
        self.require_own()?;
        // A worktree that takes its main checkout's config has no folder yet.
        make_folder(&self.project.folder())?;
        if self.project.config_path().symlink_metadata().is_err() {
            create(
                &self.project.folder().join(".gitignore"),
                "*\n!config.json\n",
            )?;
        }
        let state = self.folder();
        files::private_folder(&state)?;
        // A config written by hand has no .gitignore beside it, and the token must stay out of
        // commits.
        create(&state.join(".gitignore"), "*\n")?;
        self.record_identity()
    }

    /// Fails if the project is another user's, whom files of ours in it would lock out.
    pub fn require_own(&self) -> Result<()> {
        let folders = [self.folder(), self.project.folder(), self.root.clone()];
        let mut owners = folders
            .iter()
            .filter_map(|path| Some(path.symlink_metadata().ok()?.uid()));
        match owners.next() {
            Some(owner) if owner != sys::user() => {
                let why = format!(
                    "belongs to another user (uid {owner}), so tala writes no state here; run it as that user"
                );
                Err(Error::at(Code::Forbidden, &self.root, why))
            }
            _ => Ok(()),
        }
    }
}

fn make_folder(folder: &Path) -> Result<()> {
    match fs::create_dir(folder) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            files::require_folder(folder).map(drop)
        }
        made => made.at(folder),
    }
}

/// Writes a new file, and returns false if the name is taken, even by a link.
fn create(path: &Path, content: &str) -> Result<bool> {
    let mut file = match OpenOptions::new().write(true).create_new(true).open(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(false),
        opened => opened.at(path)?,
    };
    if let Err(error) = file.write_all(content.as_bytes()) {
        let _ = fs::remove_file(path);
        return Err(error).at(path);
    }
    Ok(true)
}
