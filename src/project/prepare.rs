//! Making a store ready to be written in.

use std::fs;

use super::store::{NAME_FILE, store_name};
use super::{Repository, Store, git, import};
use crate::error::{Code, Error, Result};
use crate::os::files;

impl Store {
    /// Makes it private and safe to write in, imports what an earlier release has left, and notes
    /// where it is.
    pub fn prepare(&self) -> Result<()> {
        self.require_own()?;
        if let Some(project) = self.published_in() {
            files::require_folder(&project.folder())?;
        }
        match &self.repository {
            Repository::Git(_) => self.prepare_in_git()?,
            Repository::Plain(_) => self.prepare_in_project()?,
        }
        // The list only helps to find stores, so no command fails for its sake.
        let _ = self.repository.add_to_list();
        Ok(())
    }

    fn prepare_in_project(&self) -> Result<()> {
        if fs::read_link(&self.path).is_ok_and(|to| to.iter().any(|name| name == "stores")) {
            let why = "a symbolic link into a git directory that this folder no longer has; \
                run `git worktree repair` in the main checkout, or remove the link to start afresh";
            return Err(Error::at(Code::Io, &self.path, why));
        }
        files::private_folder(&self.path)?;
        // The token must stay out of commits, should the folder become a repository.
        files::create(&self.path.join(".gitignore"), "*\n")?;
        self.record_identity()
    }

    fn prepare_in_git(&self) -> Result<()> {
        let Some(project) = &self.project else {
            files::require_folder(&self.path)?;
            return self.record_identity();
        };
        files::private_folder(&self.repository.folder())?;
        files::private_folder(&self.repository.stores_folder())?;
        if let Some(checkout) = git::Checkout::around(&project.root)
            && let Some(git_dir) = checkout.linked_git_dir()
            && git::linked_top(git_dir).is_none_or(|top| top == checkout.top)
        {
            files::create(&git_dir.join(NAME_FILE), &store_name(&checkout))?;
        }
        import::import(self, project)?;
        files::private_folder(&self.folder())?;
        self.record_identity()?;
        match self.published_in() {
            Some(project) => import::link(self, &project),
            None => Ok(()),
        }
    }
}
