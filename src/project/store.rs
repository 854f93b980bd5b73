//! A checkout's store: the folder with its journal, and with all else that tala keeps for it.
//!
//! In a git repository that is `tala/stores/NAME` in the common git directory, where it outlives
//! the checkout. Outside git it is `.tala/state`, as it was everywhere in earlier releases.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::checkout_file::CheckoutFile;
use super::{Project, Repository, StateFile, git, stamp};
use crate::error::{Code, Error, Result};
use crate::hash;
use crate::os::{files, sys};

/// The file in a linked worktree's git directory that holds the name of its store.
pub(super) const NAME_FILE: &str = "tala-store";

#[derive(Clone, Debug)]
pub struct Store {
    /// Where it belongs. [`Store::folder`] says where it is.
    pub(super) path: PathBuf,
    pub repository: Repository,
    /// `None` once its checkout is gone.
    pub project: Option<Project>,
    /// Where that project is, or was last seen.
    pub root: PathBuf,
}

impl PartialEq for Store {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Project {
    /// Its store, which need not exist yet.
    pub fn store(&self) -> Store {
        let (repository, path) = match self.checkout() {
            Some((checkout, common_dir)) => {
                let mut name = store_name(&checkout);
                let below = checkout.below(&self.root).as_os_str().as_bytes();
                if !below.is_empty() {
                    name += &format!("+{}", hash::hex(below));
                }
                let repository = Repository::Git(common_dir);
                let path = repository.stores_folder().join(name);
                (repository, path)
            }
            None => (Repository::Plain(self.root.clone()), self.state_path()),
        };
        Store {
            path,
            repository,
            project: Some(self.clone()),
            root: self.root.clone(),
        }
    }
}

/// The name of the store of a project at the top of `checkout`.
///
/// Git gives a removed worktree's name to the next one, and a copy shares it, so the stamp of the
/// worktree is added. The result is written down, because no stamp survives a move to another disk.
pub(super) fn store_name(checkout: &git::Checkout) -> String {
    let Some(git_dir) = checkout.linked_git_dir() else {
        return "main".into();
    };
    let stamped = |top: &Path| {
        let name = git_dir.file_name().unwrap_or_default().to_string_lossy();
        format!("{name:.40}-{}", stamp(top).unwrap_or_default())
    };
    let own = stamped(&checkout.top);
    let written = match written_name(git_dir) {
        Some(written) if written != own => written,
        _ => return own,
    };
    let is_copy = match git::linked_top(git_dir) {
        Some(top) => top != checkout.top,
        // The original has been deleted or moved by hand, and this may be what has become of it.
        None => {
            let last = git::last_top(git_dir).unwrap_or_default();
            files::children(last.parent().unwrap_or(&last)).any(|it| stamped(&it) == written)
                || git_dir.join("../../tala/stores").join(&own).exists()
        }
    };
    if is_copy { own } else { written }
}

fn written_name(git_dir: &Path) -> Option<String> {
    let name = String::from_utf8(files::read(&git_dir.join(NAME_FILE), 256).ok()?).ok()?;
    is_store_name(&name).then_some(name)
}

/// Whether the store `name` is that of one of the `checkouts`, or of a subfolder there.
fn is_among(name: &str, checkouts: &[String]) -> bool {
    let mut rests = checkouts
        .iter()
        .filter_map(|it| name.strip_prefix(it.as_str()));
    rests.any(|rest| rest.is_empty() || rest.starts_with('+'))
}

fn is_store_name(name: &str) -> bool {
    Path::new(name).file_name().is_some_and(|last| last == name)
}

impl Repository {
    pub(super) fn stores_folder(&self) -> PathBuf {
        self.folder().join("stores")
    }

    /// Where its store with this [`Store::name`] belongs.
    pub(super) fn store_path(&self, name: &str) -> PathBuf {
        match self {
            Self::Plain(_) => self.folder(),
            Self::Git(_) => self.stores_folder().join(name),
        }
    }

    /// Its store with this [`Store::name`].
    pub fn store(&self, name: &str) -> Option<Store> {
        match self {
            Self::Plain(root) => Some(Project::at(root)?.store()),
            Self::Git(_) if is_store_name(name) => self.store_at(self.stores_folder().join(name)),
            Self::Git(_) => None,
        }
    }

    /// All its stores, those of removed checkouts too.
    pub fn stores(&self) -> Vec<Store> {
        match self {
            Self::Plain(_) => Vec::from_iter(self.store("")),
            Self::Git(_) => files::children(&self.stores_folder())
                .filter_map(|path| self.store_at(path))
                .collect(),
        }
    }

    /// Those whose checkouts are there. It does not read the others, of which there may be thousands.
    pub fn present_stores(&self) -> Vec<Store> {
        if matches!(self, Self::Plain(_)) {
            return self.stores();
        }
        let known = self.checkout_names();
        let is_known = |path: &PathBuf| {
            let name = path.file_name().and_then(|name| name.to_str());
            name.is_some_and(|name| is_among(name, &known))
        };
        let paths = files::children(&self.stores_folder()).filter(is_known);
        let stores = paths.filter_map(|path| self.store_at(path));
        stores.filter(|store| store.project.is_some()).collect()
    }

    /// The names of the stores at the tops of the checkouts that git knows.
    fn checkout_names(&self) -> Vec<String> {
        let git_dirs = files::children(&self.path().join("worktrees"));
        let linked = git_dirs.filter_map(|git_dir| written_name(&git_dir));
        linked.chain(["main".into()]).collect()
    }

    fn store_at(&self, path: PathBuf) -> Option<Store> {
        if files::is_draft(&path) {
            return None;
        }
        let recorded = CheckoutFile::read(&path)?;
        let is_its_root = |root: &PathBuf| {
            let project = Project { root: root.clone() };
            root.is_dir() && project.store().path == path
        };
        let last_seen = Some(recorded.path.to_path()).filter(is_its_root);
        let found = last_seen.or_else(|| recorded.moved_root(self.path()).filter(is_its_root));
        Some(Store {
            path,
            repository: self.clone(),
            project: found.as_deref().and_then(Project::at),
            root: found.unwrap_or_else(|| recorded.path.to_path()),
        })
    }
}

impl CheckoutFile {
    /// Where its project is if the repository or the worktree has been moved, by git's files in
    /// `common_dir`.
    fn moved_root(&self, common_dir: &Path) -> Option<PathBuf> {
        let top = match &self.worktree {
            Some(name) => git::linked_top(&common_dir.join("worktrees").join(name.to_path()))?,
            None => git::main_top(common_dir)?,
        };
        match &self.subfolder {
            Some(subfolder) => Some(top.join(subfolder.to_path())),
            None => Some(top),
        }
    }
}

impl Store {
    /// The store whose folder has this real path.
    pub fn at(folder: &Path) -> Option<Self> {
        if folder.ends_with(".tala/state") {
            return Some(Project::at(folder.ancestors().nth(2)?)?.store());
        }
        if !folder.parent()?.ends_with("tala/stores") {
            return None;
        }
        Repository::Git(folder.ancestors().nth(3)?.into()).store_at(folder.into())
    }

    /// What tells it from the other stores of its repository. Outside git there is no other.
    pub fn name(&self) -> &str {
        match (&self.repository, self.path.file_name()) {
            (Repository::Git(_), Some(name)) => name.to_str().unwrap_or_default(),
            _ => "",
        }
    }

    /// The store of this name in its repository, which may be itself.
    pub fn sibling(&self, name: &str) -> Option<Self> {
        if name == self.name() {
            return Some(self.clone());
        }
        self.repository.store(name)
    }

    /// What tells it from other stores. Unlike [`Store::folder`], it takes no look at the disk.
    pub fn key(&self) -> &OsStr {
        self.path.as_os_str()
    }

    /// Where its files are now.
    pub fn folder(&self) -> PathBuf {
        self.former_folder().unwrap_or_else(|| self.path.clone())
    }

    /// Call [`Store::prepare`] before writing it.
    pub fn file(&self, file: StateFile) -> PathBuf {
        self.folder().join(file.name())
    }

    /// What changes whenever its journal does.
    pub fn journal_fingerprint(&self) -> String {
        files::fingerprint_at(&self.file(StateFile::Journal))
    }

    /// Whether it has any files to read. They are never read through a link.
    pub fn exists(&self) -> bool {
        files::is_folder(&self.folder())
    }

    /// Where its files are while they wait to be imported: in the `.tala/state` of an earlier
    /// release, or under the name that a project in a subfolder had before that was renamed.
    pub fn former_folder(&self) -> Option<PathBuf> {
        if matches!(self.repository, Repository::Plain(_)) || files::is_folder(&self.path) {
            return None;
        }
        let project = self.project.as_ref()?;
        if let Some(old) = project.state_folder() {
            return Some(old);
        }
        if !project.state_path().is_symlink() {
            return None;
        }
        let id = stamp(&project.root).ok()?;
        let mut stores = self.repository.stores().into_iter();
        let former = stores.find(|store| store.project.is_none() && store.has_id(id));
        former.map(|store| store.path)
    }

    /// A `.tala/state` with a journal that is not read, because this store was there first.
    pub fn rival(&self) -> Option<PathBuf> {
        let old = self.project.as_ref()?.state_folder()?;
        let has_journal = old.join(StateFile::Journal.name()).exists();
        (has_journal && old != self.folder()).then_some(old)
    }

    /// Its project, if that is there at this moment. A worktree may go at any time, and another
    /// come in its place.
    pub fn present_project(&self) -> Option<Project> {
        let project = Project::at(&self.project.as_ref()?.root)?;
        (project.store() == *self).then_some(project)
    }

    /// Its project, if that has a `.tala` in which scripts look for the daemon and for this store.
    pub(super) fn published_in(&self) -> Option<Project> {
        self.present_project().filter(|project| {
            project.has_own_config() || project.state_path().symlink_metadata().is_ok()
        })
    }

    /// `daemon.json`. It is in the store itself where nothing may be written in the working tree.
    pub fn daemon_file_path(&self) -> PathBuf {
        match self.published_in() {
            Some(project) => project.daemon_file_path(),
            None => self.path.join("daemon.json"),
        }
    }

    /// Fails if it is another user's, whom files of ours in it would lock out.
    pub fn require_own(&self) -> Result<()> {
        let folders = [self.folder(), self.root.join(".tala"), self.root.clone()];
        match folders.iter().find_map(|path| files::owner(path)) {
            Some(owner) if owner != sys::user() => {
                let why = format!(
                    "belongs to another user (uid {owner}), so tala writes no state here; run it as that user"
                );
                Err(Error::at(Code::Forbidden, &self.root, why))
            }
            _ => Ok(()),
        }
    }

    /// Whether its checkout has been removed for good.
    ///
    /// A project in a subfolder lasts as long as its checkout, since it may be on another branch.
    /// A worktree that git still knows may have been moved by hand, or be on an unmounted disk.
    pub fn is_gone(&self) -> bool {
        self.project.is_none() && !is_among(self.name(), &self.repository.checkout_names())
    }

    /// The stores that its project had in worktrees which are gone.
    pub fn of_removed_checkouts(&self) -> Vec<Self> {
        let subfolder = |store: &Self| store.name().rsplit_once('+').map(|it| it.1.to_owned());
        let mut stores = self.repository.stores();
        stores.retain(|other| other.is_gone() && subfolder(other) == subfolder(self));
        stores
    }
}
