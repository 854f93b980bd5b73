//! What tells one checkout from another, whatever they are called and wherever they are moved.
//!
//! A folder's *stamp* comes from the file system. It survives a rename, and no copy has it. A
//! checkout's id starts as the stamp of its top folder, so it is known without writing anything.
//! The store's `checkout.json` then records it, with the stamp of the repository.
//!
//! A repository that has another stamp than the recorded one has been copied. If the original is
//! still there, the copy gets new ids. If not, the repository was moved to another disk or restored
//! from a backup, and keeps them, unless the original turns up after all.

use std::path::{Path, PathBuf};

use super::checkout_file::{CheckoutFile, CheckoutId, has_stamp, stamp};
use super::{ExactPath, Project, Repository, StateFile, Store};
use crate::error::Result;
use crate::hash::Id;
use crate::os::files;
use crate::versioned::VersionedFile;

impl CheckoutFile {
    /// Whether the repository that this was written in still exists: where it was, where the list
    /// has it, or nearby after a `mv` of itself or of a folder above it.
    fn has_original(&self) -> bool {
        let former = self.repository.as_ref().unwrap_or(&self.path).to_path();
        let mut places = vec![former.clone()];
        places.extend(Repository::last_seen(self.stamp));
        for parent in former.ancestors().skip(1).take(4) {
            let way = former.strip_prefix(parent).unwrap_or(&former);
            let rest: PathBuf = way.iter().skip(1).collect();
            for sibling in files::children(parent) {
                places.extend([sibling.join(&rest), sibling.join(way)]);
            }
        }
        places.iter().any(|place| self.is_of(place))
    }

    /// Whether the repository that it seemed to have been moved from has been used since.
    fn is_reclaimed(&self) -> bool {
        let is_in_use =
            |stamp| Repository::last_seen(stamp).is_some_and(|at| has_stamp(&at, stamp));
        self.moved_from.is_some_and(is_in_use)
    }

    fn is_of(&self, folder: &Path) -> bool {
        has_stamp(folder, self.stamp)
    }
}

impl Store {
    /// Its checkout's id. It writes nothing.
    pub fn id(&self) -> Result<CheckoutId> {
        Ok(self.identity(CheckoutFile::read(&self.folder()))?.0)
    }

    pub fn has_id(&self, id: CheckoutId) -> bool {
        self.id().is_ok_and(|own| own == id)
    }

    /// The marks of the messages that were stored here, and did not come with a clone or a copy.
    /// The last is the one for new messages.
    pub fn marks(&self) -> Vec<Id> {
        let identity = self.identity(CheckoutFile::read(&self.folder()));
        identity.map(|(_, marks)| marks).unwrap_or_default()
    }

    /// Whether its project has a config of its own, or has had one.
    pub(super) fn was_set_up(&self) -> bool {
        self.published_in().is_some()
            || CheckoutFile::read(&self.folder()).is_some_and(|file| file.was_set_up)
    }

    /// What its project is called. One that is gone goes by its address.
    pub fn project_name(&self) -> Result<String> {
        match &self.project {
            Some(project) => project.name(),
            None => Ok(self.usual_address()),
        }
    }

    /// What its project is most often called, or was when it went.
    pub fn usual_address(&self) -> String {
        match &self.project {
            Some(project) if project.root.exists() => project.usual_address(),
            _ => CheckoutFile::read(&self.path).map_or_else(String::new, |file| file.address),
        }
    }

    /// Its id and its marks, given what has been `recorded`.
    fn identity(&self, recorded: Option<CheckoutFile>) -> Result<(CheckoutId, Vec<Id>)> {
        let repository = self.repository.path();
        let is_own = |file: &CheckoutFile| file.is_of(repository) || file.is_of(&self.root);
        let (id, mut marks) = match recorded {
            None => (stamp(&self.root)?, Vec::new()),
            Some(file) if is_own(&file) && !file.is_reclaimed() => (file.id, file.marks),
            Some(file) if file.is_reclaimed() || file.has_original() => {
                let seed = format!("{} {}", file.id, stamp(repository)?);
                (Id::of(&seed), Vec::new())
            }
            // Anyone can put a file in a working tree, so there the list has to vouch for it.
            Some(file) if self.is_in_git_dir() || Repository::last_seen(file.stamp).is_some() => {
                (file.id, file.marks)
            }
            Some(file) => (file.id, Vec::new()),
        };
        if let Ok(present) = stamp(&self.folder()) {
            marks.retain(|mark| *mark != present);
            marks.push(present);
        }
        Ok((id, marks))
    }

    fn is_in_git_dir(&self) -> bool {
        matches!(self.repository, Repository::Git(_))
            && self.folder().starts_with(self.repository.folder())
    }

    /// Records the id and where the checkout is now, if either has changed.
    pub(super) fn record_identity(&self) -> Result<()> {
        let recorded = CheckoutFile::read(&self.folder());
        let (id, marks) = self.identity(recorded.clone())?;
        let mut file = match (&self.project, recorded.clone()) {
            (Some(project), _) => describe(project, id),
            (None, Some(last)) => CheckoutFile { id, ..last },
            (None, None) => return Ok(()),
        };
        file.stamp = stamp(self.repository.path())?;
        file.repository = Some(ExactPath::new(self.repository.path()));
        file.marks = marks;
        file.moved_from = match &recorded {
            Some(last) if last.id != id => None,
            Some(last) if last.stamp == file.stamp || last.is_of(&self.root) => last.moved_from,
            last => last.as_ref().map(|last| last.stamp),
        };
        file.was_set_up = self.was_set_up();
        if recorded.as_ref() == Some(&file) {
            return Ok(());
        }
        file.save_unsynced(&self.file(StateFile::Checkout))
    }
}

/// What `checkout.json` says of `project` itself.
fn describe(project: &Project, id: CheckoutId) -> CheckoutFile {
    let mut file = CheckoutFile {
        id,
        stamp: Id::default(),
        path: ExactPath::new(&project.root),
        repository: None,
        moved_from: None,
        worktree: None,
        subfolder: None,
        address: project.usual_address(),
        was_set_up: false,
        marks: Vec::new(),
    };
    if let Some((checkout, _)) = project.checkout() {
        let name = checkout.linked_git_dir().and_then(Path::file_name);
        file.worktree = name.map(|name| ExactPath::new(name.as_ref()));
        if checkout.top != project.root {
            file.subfolder = Some(ExactPath::new(checkout.below(&project.root)));
        }
    }
    file
}
