//! Where a project's spec files are.

use std::collections::{HashSet, VecDeque};
use std::ffi::OsStr;
use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use super::spec::{Dialect, strip_suffix};
use crate::os::files;

const FOLDERS: [(&str, Dialect); 7] = [
    (".aiad/agents", Dialect::Aiad),
    (".claude/agents", Dialect::Claude),
    (".github/agents", Dialect::Copilot),
    (".opencode/agent", Dialect::Opencode),
    (".opencode/agents", Dialect::Opencode),
    (".gemini/agents", Dialect::Gemini),
    (".cursor/agents", Dialect::Cursor),
];

/// A link into some huge tree must not turn a scan into a crawl of the disk.
const NAME_LIMIT: usize = 200_000;

/// Is told of each folder that the result depends on, before it is read; with a name, only that name in it matters.
pub type Watch<'a> = &'a mut dyn FnMut(&Path, Option<&OsStr>);

/// A file that should be a spec, or a folder that could not be searched.
pub struct Found {
    /// Where to open it.
    pub file: PathBuf,
    /// Relative to the project.
    pub path: String,
    pub dialect: Dialect,
    /// Why it cannot even be opened.
    pub fault: Option<io::Error>,
    below: usize,
}

impl Found {
    /// The path below its spec folder.
    pub fn below(&self) -> &str {
        self.path
            .get(self.below..)
            .filter(|below| !below.is_empty())
            .unwrap_or(&self.path)
    }
}

/// The spec files under `root`, sorted by path. `paths` stand in for the usual folders.
pub fn find(root: &Path, paths: &[PathBuf], watch: Watch<'_>) -> Vec<Found> {
    let mut finder = Finder {
        root,
        watch,
        found: Vec::new(),
        seen: HashSet::new(),
        names: 0,
    };
    if paths.is_empty() {
        FOLDERS
            .iter()
            .for_each(|&(folder, dialect)| finder.search(&root.join(folder), dialect));
    }
    for path in paths {
        let folder: PathBuf = root.join(path).components().collect();
        let usual = FOLDERS.iter().find(|(usual, _)| folder.ends_with(usual));
        finder.search(
            &folder,
            usual.map_or(Dialect::Aiad, |&(_, dialect)| dialect),
        );
    }
    finder.found.sort_by(|a, b| a.path.cmp(&b.path));
    finder.found.dedup_by(|a, b| a.path == b.path);
    finder.found
}

struct Finder<'a> {
    root: &'a Path,
    watch: Watch<'a>,
    found: Vec<Found>,
    /// Real paths. Each folder is read once for a dialect, however many links lead to it.
    seen: HashSet<(Dialect, PathBuf)>,
    names: usize,
}

impl Finder<'_> {
    fn search(&mut self, top: &Path, dialect: Dialect) {
        match top.strip_prefix(self.root) {
            Ok(relative) => self.watch_way(self.root, relative, 0),
            Err(_) => self.watch_way(Path::new("/"), top, 0),
        }
        let below = match self.relative(top).len() {
            0 => 0,
            length => length + 1,
        };
        // Links wait at the back, so a folder that has a real path here is listed under it.
        let mut queue = VecDeque::from([top.to_owned()]);
        while let Some(folder) = queue.pop_front() {
            let mut files = Vec::new();
            match self.list(&folder, top, dialect, &mut queue, &mut files) {
                Err(error) if files::is_absent(&error) => {}
                Err(error) => files.push((folder, Some(error))),
                Ok(()) => {}
            }
            for (file, fault) in files {
                self.found.push(Found {
                    path: self.relative(&file),
                    file,
                    dialect,
                    fault,
                    below,
                });
            }
            if self.names > NAME_LIMIT {
                return;
            }
        }
    }

    fn list(
        &mut self,
        folder: &Path,
        top: &Path,
        dialect: Dialect,
        queue: &mut VecDeque<PathBuf>,
        files: &mut Vec<(PathBuf, Option<io::Error>)>,
    ) -> io::Result<()> {
        if folder.symlink_metadata()?.is_symlink() {
            files::follow(folder)?;
        }
        let real = folder.canonicalize()?;
        if !real.is_dir() {
            return Err(io::Error::other("not a folder"));
        }
        let holds = |inner: Option<&Path>| {
            inner
                .and_then(|inner| inner.canonicalize().ok())
                .is_some_and(|inner| inner.starts_with(&real))
        };
        let loops =
            folder != top && folder.is_symlink() && (holds(folder.parent()) || holds(top.parent()));
        if loops || !self.seen.insert((dialect, real)) {
            return Ok(());
        }
        (self.watch)(folder, None);
        let mut names = Vec::new();
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            names.push((entry.file_name(), entry.file_type()?));
            self.names += 1;
            if self.names > NAME_LIMIT {
                return Err(io::Error::other(format!(
                    "more than the limit of {NAME_LIMIT} names in the spec folders"
                )));
            }
        }
        names.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        for (name, kind) in names {
            // `.#name` is the lock of Emacs on a file, and `._name` the attributes that macOS keeps beside one.
            if name == ".git"
                || matches!(name.as_bytes(), [b'.', b'#' | b'_', ..])
                || name.eq_ignore_ascii_case("README.md")
            {
                continue;
            }
            let path = folder.join(&name);
            if kind.is_symlink() {
                self.watch_way(folder, Path::new(&name), 0);
            }
            match kind.is_symlink().then(|| files::follow(&path)) {
                None if kind.is_dir() => queue.push_front(path),
                Some(Ok(target)) if target.is_dir() => queue.push_back(path),
                Some(Err(error))
                    if path.extension().is_none() && error.raw_os_error() != Some(libc::ELOOP) =>
                {
                    files.push((path, Some(error)));
                }
                _ if is_spec_name(&name) => files.push((path, None)),
                _ => {}
            }
        }
        Ok(())
    }

    /// Watches each name on the way from `from` to `to`, through links, as far as the way exists.
    fn watch_way(&mut self, from: &Path, to: &Path, links: usize) {
        let mut at = from.to_owned();
        for component in to.components() {
            if let Component::Normal(name) = component {
                (self.watch)(&at, Some(name));
                match fs::read_link(at.join(name)) {
                    Ok(target) if links < 4 => self.watch_way(&at, &target, links + 1),
                    Err(error) if files::is_absent(&error) => return,
                    _ => {}
                }
            }
            at.push(component);
        }
    }

    /// Bytes that are not UTF-8 are spelled out, so two files never share a path.
    fn relative(&self, path: &Path) -> String {
        let mut text = String::new();
        for chunk in path
            .strip_prefix(self.root)
            .unwrap_or(path)
            .as_os_str()
            .as_bytes()
            .utf8_chunks()
        {
            let _ = write!(text, "{}{}", chunk.valid(), chunk.invalid().escape_ascii());
        }
        text
    }
}

fn is_spec_name(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    [".md", ".toml"]
        .iter()
        .any(|suffix| strip_suffix(&name, suffix).is_some())
}
