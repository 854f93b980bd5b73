//! Git's own files, for branches and worktrees. Git is never run.
//!
//! Nothing here fails. A file that is missing or broken costs the fact that it would have given.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::os::files;

/// The most bytes in a file that holds one path or one reference.
const LIMIT: usize = 8 << 10;

/// The working tree of a repository.
#[derive(Clone)]
pub struct Checkout {
    /// The folder with `.git`.
    pub top: PathBuf,
    /// Where its `HEAD` is, unless its `.git` is broken.
    git_dir: Option<PathBuf>,
    /// For a linked worktree, the folder that all worktrees of the repository share.
    common_dir: Option<PathBuf>,
}

impl Checkout {
    /// The checkout whose top is the folder with this real path.
    pub fn at(top: &Path) -> Option<Self> {
        let dot_git = top.join(".git");
        if dot_git.metadata().ok()?.is_dir() {
            return Some(Self {
                top: top.into(),
                git_dir: Some(dot_git),
                common_dir: None,
            });
        }
        // A submodule has such a file too, but no `commondir`.
        let git_dir = read_path(&dot_git, b"gitdir:", top);
        let common_dir = git_dir
            .as_ref()
            .and_then(|own| read_path(&own.join("commondir"), b"", own));
        Some(Self {
            top: top.into(),
            git_dir,
            common_dir,
        })
    }

    /// The nearest checkout at or above the folder with this real path.
    pub fn around(folder: &Path) -> Option<Self> {
        folder.ancestors().find_map(Self::at)
    }

    /// `None` on a detached `HEAD`.
    pub fn branch(&self) -> Option<String> {
        let head = files::read(&self.git_dir.as_ref()?.join("HEAD"), LIMIT).ok()?;
        let reference = head.strip_prefix(b"ref:")?.trim_ascii();
        let branch = str::from_utf8(reference.strip_prefix(b"refs/heads/")?).ok()?;
        // A repository that keeps its references in a reftable has only this stand-in there.
        (!branch.is_empty() && branch != ".invalid").then(|| branch.into())
    }

    /// For a linked worktree, its main checkout, or the repository itself if that is bare.
    pub fn main(&self) -> Option<&Path> {
        let common_dir = self.common_dir.as_deref()?;
        if common_dir.ends_with(".git") {
            return common_dir.parent();
        }
        Some(common_dir)
    }

    /// The name of the repository's folder: `cart` for `cart/.git`, `cart/.bare` and `cart.git`.
    pub fn repository_name(&self) -> String {
        let folder = self.main().unwrap_or(&self.top);
        let folder = without_bare(folder).unwrap_or(folder);
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        name.strip_suffix(".git").unwrap_or(&name).into()
    }

    /// False for `cart`, where that only holds `cart/.bare` and its worktrees.
    pub fn has_working_tree(&self) -> bool {
        self.git_dir.as_deref().and_then(without_bare).is_none()
    }

    /// For a linked worktree, its own git directory.
    pub fn linked_git_dir(&self) -> Option<&Path> {
        self.common_dir.as_ref().and(self.git_dir.as_deref())
    }

    /// Whether it is a copy of a linked worktree, and so shares the original's git directory.
    pub fn is_copy(&self) -> bool {
        let known = self.linked_git_dir().and_then(linked_top);
        known.is_some_and(|top| top != self.top)
    }

    /// The way from its top to `folder`.
    pub fn below<'a>(&self, folder: &'a Path) -> &'a Path {
        folder.strip_prefix(&self.top).unwrap_or(Path::new(""))
    }

    pub fn is_of_same_repository(&self, other: &Self) -> bool {
        self.repository().is_some() && self.repository() == other.repository()
    }

    /// The folder that all its worktrees share.
    pub fn repository(&self) -> Option<&Path> {
        self.common_dir.as_deref().or(self.git_dir.as_deref())
    }

    /// The tops of the repository's main checkout and of its linked worktrees that still exist.
    pub fn worktrees(&self) -> Vec<PathBuf> {
        let mut tops = Vec::from_iter(self.main().map(Path::to_owned));
        let Some(repository) = self.repository() else {
            return tops;
        };
        let git_dirs = files::children(&repository.join("worktrees"));
        tops.extend(git_dirs.filter_map(|git_dir| linked_top(&git_dir)));
        tops
    }
}

fn without_bare(git_dir: &Path) -> Option<&Path> {
    if git_dir.ends_with(".bare") {
        git_dir.parent()
    } else {
        None
    }
}

/// The top of the linked worktree that has this git directory, if it still exists.
pub fn linked_top(git_dir: &Path) -> Option<PathBuf> {
    let dot_git = read_path(&git_dir.join("gitdir"), b"", git_dir)?;
    let worktree = Checkout::at(dot_git.parent()?)?;
    (worktree.git_dir == git_dir.canonicalize().ok()).then_some(worktree.top)
}

/// What a glance at a folder's `.git` tells.
pub enum Hint {
    NoCheckout,
    NoWorktrees,
    MayHaveWorktrees,
}

/// Tells most checkouts from those with worktrees in a system call or two.
pub fn worktree_hint(top: &Path) -> Hint {
    match top.join(".git").metadata() {
        Err(_) => Hint::NoCheckout,
        Ok(dot_git) if dot_git.is_dir() && !top.join(".git/worktrees").exists() => {
            Hint::NoWorktrees
        }
        Ok(_) => Hint::MayHaveWorktrees,
    }
}

/// The real path that `file` holds after `prefix`. A relative one is from `base`.
fn read_path(file: &Path, prefix: &[u8], base: &Path) -> Option<PathBuf> {
    let content = files::read(file, LIMIT).ok()?;
    let path = content.strip_prefix(prefix)?.trim_ascii();
    if path.is_empty() {
        return None;
    }
    base.join(OsStr::from_bytes(path)).canonicalize().ok()
}
