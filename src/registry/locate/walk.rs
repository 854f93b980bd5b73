//! Walks one folder of specs.

use std::collections::{HashMap, VecDeque};
use std::ffi::{OsStr, OsString};
use std::fs::{self, FileType};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::locator::{Locator, SpecFile, read_problem};
use super::paths::as_text;
use crate::error::Result;
use crate::os::files;
use crate::registry::origin::{Origin, has_suffix, stem};
use crate::registry::spec::Problem;
use crate::tools::specs::{FileId, Layout};

/// A link into some huge tree must not turn a scan into a crawl of the disk.
const NAME_LIMIT: usize = 200_000;

pub const SKILL_FILE: &str = "SKILL.md";

/// The state of one walk.
struct Walk<'a> {
    top: &'a Path,
    /// `top` as an entry shows it.
    top_path: String,
    origin: &'a Origin,
    /// Links wait at the back, so a folder that has a real path here is listed under that.
    queue: VecDeque<PathBuf>,
}

impl Locator<'_> {
    pub(super) fn walk(&mut self, top: &Path, origin: &Origin) -> Result<()> {
        self.watch_way_to(top);
        let mut walk = Walk {
            top,
            top_path: self.display(top, origin.scope),
            origin,
            queue: VecDeque::from([top.to_owned()]),
        };
        let start = self.files.len();
        while let Some(folder) = walk.queue.pop_front() {
            if let Err(error) = self.list(&folder, &mut walk)
                && !files::is_absent(&error)
            {
                let fault = read_problem(&folder, &error)?;
                self.files.push(walk.spec_file(folder, false, Some(fault)));
            }
            if self.names > NAME_LIMIT {
                break;
            }
        }
        if origin.dialect.file_id == FileId::DistinctFileName {
            mark_clashes(&mut self.files[start..]);
        }
        Ok(())
    }

    fn list(&mut self, folder: &Path, walk: &mut Walk<'_>) -> io::Result<()> {
        if !self.enter(folder, walk)? {
            return Ok(());
        }
        if let Some(watch) = &mut self.watch {
            watch(folder, None);
        }
        let mut names = self.read_names(folder)?;
        // The other files of a skill are its material, not specs.
        let is_skill = |(name, _): &(OsString, _)| name.eq_ignore_ascii_case(SKILL_FILE);
        if walk.origin.layout == Layout::Skills && folder != walk.top && names.iter().any(is_skill)
        {
            names.retain(is_skill);
        }
        for (name, file_type) in names {
            let path = folder.join(&name);
            if file_type.is_dir() {
                walk.queue.push_front(path);
                continue;
            }
            if file_type.is_symlink() {
                self.watch_way_to(&path);
                match files::follow(&path) {
                    Ok(target) if target.is_dir() => {
                        walk.queue.push_back(path);
                        continue;
                    }
                    // It may have led to a folder of specs.
                    Err(error)
                        if path.extension().is_none()
                            && error.raw_os_error() != Some(libc::ELOOP) =>
                    {
                        let fault = read_problem(&path, &error).map_err(|_| error)?;
                        self.files.push(walk.spec_file(path, true, Some(fault)));
                        continue;
                    }
                    _ => {}
                }
            }
            if is_spec_name(&name, walk.origin.layout) {
                let is_link = file_type.is_symlink();
                self.files.push(walk.spec_file(path, is_link, None));
            }
        }
        Ok(())
    }

    /// Whether `folder` is yet to be read, and is not a link back to what holds it.
    fn enter(&mut self, folder: &Path, walk: &Walk<'_>) -> io::Result<bool> {
        let metadata = folder.symlink_metadata()?;
        let is_link = metadata.is_symlink();
        if !(metadata.is_dir() || (is_link && files::follow(folder)?.is_dir())) {
            return Err(io::Error::other("not a folder"));
        }
        let real = folder.canonicalize()?;
        let holds = |inner: Option<&Path>| {
            let inner = inner.and_then(|inner| inner.canonicalize().ok());
            inner.is_some_and(|inner| inner.starts_with(&real))
        };
        if is_link && folder != walk.top && (holds(folder.parent()) || holds(walk.top.parent())) {
            return Ok(false);
        }
        Ok(self.seen.insert((walk.origin.dialect.name, real)))
    }

    /// The names in `folder` that may matter, in order.
    fn read_names(&mut self, folder: &Path) -> io::Result<Vec<(OsString, FileType)>> {
        let mut names = Vec::new();
        for entry in fs::read_dir(folder)? {
            self.names += 1;
            if self.names > NAME_LIMIT {
                let why = format!("more than the limit of {NAME_LIMIT} names in the spec folders");
                return Err(io::Error::other(why));
            }
            let entry = entry?;
            let name = entry.file_name();
            // `.#name` is the lock of Emacs on a file, and `._name` holds its attributes on macOS.
            if name != ".git" && !matches!(name.as_bytes(), [b'.', b'#' | b'_', ..]) {
                names.push((name, entry.file_type()?));
            }
        }
        names.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(names)
    }
}

impl Walk<'_> {
    fn spec_file(&self, file: PathBuf, is_link: bool, fault: Option<Problem>) -> SpecFile {
        let below = as_text(file.strip_prefix(self.top).unwrap_or(&file));
        let path = match (self.top_path.as_str(), below.as_str()) {
            ("", path) | (path, "") => path.to_owned(),
            (top, below) => format!("{top}/{below}"),
        };
        let mut origin = self.origin.clone();
        origin.below = if below.is_empty() { &path } else { &below }.clone();
        origin.is_link = is_link;
        SpecFile {
            file,
            path,
            origin,
            fault,
        }
    }
}

fn is_spec_name(name: &OsStr, layout: Layout) -> bool {
    if layout == Layout::Skills {
        return name.eq_ignore_ascii_case(SKILL_FILE);
    }
    let name = name.to_string_lossy();
    has_suffix(&name, ".md") || has_suffix(&name, ".toml")
}

fn mark_clashes(files: &mut [SpecFile]) {
    let mut counts: HashMap<String, usize> = HashMap::new();
    for file in files.iter() {
        let name = stem(file.origin.file_name());
        *counts.entry(name.into()).or_default() += 1;
    }
    for file in files {
        file.origin.name_clashes = counts[stem(file.origin.file_name())] > 1;
    }
}
