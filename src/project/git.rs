//! Git's own files, for branches and worktrees. Git is never run.
//!
//! A file that is missing or broken is no error, and costs the fact that it would have given.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::checkout_file::CheckoutFile;
use super::git_config;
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
        let kind = dot_git.symlink_metadata().ok()?;
        if kind.is_dir() {
            // Git passes over an empty one, as a sandbox may leave.
            return is_git_dir(&dot_git).then(|| Self {
                top: top.into(),
                git_dir: Some(dot_git),
                common_dir: None,
            });
        }
        let real = |path: Option<PathBuf>| path?.canonicalize().ok();
        let git_dir = real(
            match kind.is_symlink() && dot_git.metadata().ok()?.is_dir() {
                true => Some(dot_git),
                false => read_path(&dot_git, b"gitdir:", top),
            },
        );
        // A submodule has such a file too, but no `commondir`.
        let common_dir = git_dir
            .as_ref()
            .and_then(|own| real(read_path(&own.join("commondir"), b"", own)));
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

    /// `None` on a detached `HEAD`, unless a rebase or a bisection has detached it.
    pub fn branch(&self) -> Option<String> {
        let git_dir = self.git_dir.as_ref()?;
        let read = |name: &str| files::read(&git_dir.join(name), LIMIT).ok();
        let branch = |reference: Vec<u8>| {
            let name = reference.trim_ascii().strip_prefix(b"refs/heads/")?;
            String::from_utf8(name.into())
                .ok()
                .filter(|it| !it.is_empty())
        };
        // It holds a branch's short name, or the commit that was checked out.
        let bisected = || {
            let start = String::from_utf8(read("BISECT_START")?).ok()?;
            let name = start.trim();
            let is_commit = name.len() >= 40 && name.bytes().all(|it| it.is_ascii_hexdigit());
            (!is_commit && !name.is_empty()).then(|| name.into())
        };
        head_reference(git_dir)
            .and_then(branch)
            .or_else(|| branch(read("rebase-merge/head-name")?))
            .or_else(|| branch(read("rebase-apply/head-name")?))
            .or_else(bisected)
    }

    /// For a linked worktree, its main checkout, or the repository itself if that is bare.
    pub fn main(&self) -> Option<PathBuf> {
        let common_dir = self.common_dir.as_deref()?;
        let as_main = |top: PathBuf| {
            let checkout = Self::at(&top.canonicalize().ok()?)?;
            (checkout.git_dir == self.common_dir).then_some(checkout.top)
        };
        // Where the git directory lies elsewhere, git does not note where the main checkout is. Its
        // store does.
        let noted = CheckoutFile::read(&common_dir.join("tala/stores/main"));
        let noted = noted.map(|it| it.path.to_path());
        if common_dir.ends_with(".git") {
            let beside = common_dir.parent()?;
            let elsewhere = noted.filter(|top| top != beside).and_then(as_main);
            return Some(elsewhere.unwrap_or(beside.into()));
        }
        if !git_config::is_bare(common_dir) {
            let above = self.top.ancestors().map(PathBuf::from);
            let beside = self.top.parent().into_iter().flat_map(files::children);
            let mut places = noted
                .into_iter()
                .chain(main_top(common_dir))
                .chain(above)
                .chain(beside);
            if let Some(main) = places.find_map(as_main) {
                return Some(main);
            }
        }
        Some(common_dir.into())
    }

    /// Where a worktree with no config finds one: its main checkout, or `cart` for `cart/.bare`.
    pub fn main_folder(&self) -> Option<PathBuf> {
        let main = self.main()?;
        if main.ends_with(".bare") {
            return main.parent().map(Into::into);
        }
        Some(main)
    }

    /// The name of the repository's folder: `cart` for `cart/.git`, `cart/.bare` and `cart.git`.
    pub fn repository_name(&self) -> String {
        let folder = self.main_folder().unwrap_or_else(|| self.top.clone());
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        name.strip_suffix(".git").unwrap_or(&name).into()
    }

    /// Whether its top only holds a bare repository, and is no working tree.
    pub fn is_bare(&self) -> bool {
        self.git_dir.as_deref().is_some_and(git_config::is_bare)
    }

    /// For a linked worktree, its own git directory.
    pub fn linked_git_dir(&self) -> Option<&Path> {
        self.common_dir.as_ref().and(self.git_dir.as_deref())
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
        let mut tops = Vec::from_iter(self.main());
        let Some(repository) = self.repository() else {
            return tops;
        };
        let git_dirs = files::children(&repository.join("worktrees"));
        tops.extend(git_dirs.filter_map(|git_dir| linked_top(&git_dir)));
        tops
    }
}

/// Whether `folder` is a git directory. Its `HEAD` may be a link to a branch that has no file.
pub fn is_git_dir(folder: &Path) -> bool {
    folder.join("HEAD").symlink_metadata().is_ok()
}

/// The reference that `HEAD` names, unless that is detached.
fn head_reference(git_dir: &Path) -> Option<Vec<u8>> {
    let path = git_dir.join("HEAD");
    if let Ok(target) = path.read_link() {
        return Some(target.as_os_str().as_bytes().into());
    }
    match files::read(&path, LIMIT)
        .ok()?
        .strip_prefix(b"ref:")?
        .trim_ascii()
    {
        // A repository that keeps its references in a reftable has only this stand-in there.
        b"refs/heads/.invalid" => reftable_head(&git_dir.join("reftable")),
        reference => Some(reference.into()),
    }
}

/// The same by the newest of the tables in `folder` that has it.
fn reftable_head(folder: &Path) -> Option<Vec<u8>> {
    // A record begins with the length of the prefix that it shares with the last, and then the
    // length of its name times eight, plus its kind. Kind 3 is a symbolic reference.
    let is_head = |bytes: &[u8]| bytes[0] == 0 && bytes[1] / 8 == 4 && bytes.ends_with(b"HEAD");
    let list = String::from_utf8(files::read(&folder.join("tables.list"), LIMIT).ok()?).ok()?;
    for name in list.lines().rev() {
        // The names are sorted, so `HEAD` is among the first.
        let mut table = Vec::new();
        let file = files::Regular::open(&folder.join(name)).ok()?.file;
        file.take(LIMIT as u64).read_to_end(&mut table).ok()?;
        let Some(start) = table.windows(6).position(is_head) else {
            continue;
        };
        if table[start + 1] % 8 != 3 {
            return None;
        }
        let mut rest = table[start + 6..].iter().copied();
        let _update_index = varint(&mut rest)?;
        let length = varint(&mut rest)?;
        return Some(rest.take(length).collect());
    }
    None
}

/// Reads a number in git's encoding, in which a set top bit means that another byte follows.
fn varint(bytes: &mut impl Iterator<Item = u8>) -> Option<usize> {
    let mut number = 0usize;
    loop {
        let byte = bytes.next()?;
        number += usize::from(byte & 0x7f);
        if byte < 0x80 {
            return Some(number);
        }
        number = number.checked_add(1)?.checked_mul(128)?;
    }
}

/// The top of the main checkout that has this git directory. A submodule's lies elsewhere.
pub fn main_top(git_dir: &Path) -> Option<PathBuf> {
    let way = git_config::worktree(git_dir).unwrap_or("..".into());
    git_dir.join(way).canonicalize().ok()
}

/// Keeps what matches `pattern` out of `git status` in all checkouts, on any branch.
pub fn exclude(common_dir: &Path, pattern: &str) -> io::Result<()> {
    let path = common_dir.join("info/exclude");
    let present = fs::read(&path).unwrap_or_default();
    let mut lines = present.split(|&byte| byte == b'\n');
    if lines.any(|line| line.trim_ascii_end() == pattern.as_bytes()) {
        return Ok(());
    }
    // A repository that was made from an empty template lacks it.
    fs::create_dir_all(common_dir.join("info"))?;
    let mut file = File::options().create(true).append(true).open(path)?;
    file.write_all(format!("\n{pattern}\n").as_bytes())
}

/// Where git last saw the linked worktree that has this git directory.
pub fn last_top(git_dir: &Path) -> Option<PathBuf> {
    let dot_git = read_path(&git_dir.join("gitdir"), b"", git_dir)?;
    dot_git.parent().map(Path::to_owned)
}

/// The top of that worktree, if it is still there.
pub fn linked_top(git_dir: &Path) -> Option<PathBuf> {
    let worktree = Checkout::at(&last_top(git_dir)?.canonicalize().ok()?)?;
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

/// The path that `file` holds after `prefix`. A relative one is from `base`.
fn read_path(file: &Path, prefix: &[u8], base: &Path) -> Option<PathBuf> {
    let content = files::read(file, LIMIT).ok()?;
    let path = content.strip_prefix(prefix)?.trim_ascii();
    if path.is_empty() {
        return None;
    }
    Some(base.join(OsStr::from_bytes(path)))
}
