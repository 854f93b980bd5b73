//! The files that each conversation has edited in the last day.
//!
//! A repository's `agents/edits/` has `ID.files` for each conversation, and `ID.told` with the
//! shared files that it has been told of. Both are lists of `MILLISECONDS TEXT\0`, to which hooks
//! append without a lock. Whoever first edits a file that another has edited touches the
//! `ID.overlap` of both, so that their hooks need only look at that file's time.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::record::Record;
use crate::error::{AtPath, Result};
use crate::os::files;
use crate::time::Timestamp;

/// How long an edit counts.
const LIFE: Duration = Duration::from_secs(86_400);

/// A longer list loses its repeats, and then its oldest entries, until it is half as long.
const LIST_LIMIT: usize = 512 << 10;

/// The edits of one conversation. Its paths go from the top of a checkout.
#[derive(PartialEq)]
pub struct Edits {
    /// Its list of files.
    path: PathBuf,
}

impl Edits {
    pub fn of(record: &Record) -> Option<Self> {
        let name = format!("edits/{}.files", record.conversation()?);
        let path = record.folder().join(name);
        Some(Self { path })
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub fn files(&self) -> BTreeSet<String> {
        recent(&read(&self.path)).map(Into::into).collect()
    }

    pub fn is_in_repository_of(&self, other: &Self) -> bool {
        self.path.parent() == other.path.parent()
    }

    /// Notes an edit of each of `paths`.
    pub fn add(&self, paths: &[String]) -> Result<()> {
        let folder = self.path.parent().unwrap_or(&self.path);
        files::private_folder(folder)?;
        let own = read(&self.path);
        let is_new = |path: &&String| !recent(&own).any(|known| known == *path);
        let new: BTreeSet<&str> = paths.iter().filter(is_new).map(|it| &**it).collect();
        // Of two that edit a file at once, at least one then sees the other's entry.
        append(&self.path, paths)?;
        if new.is_empty() {
            return Ok(());
        }
        for other in files::children(folder) {
            if files::age(&other) > LIFE {
                let _ = fs::remove_file(other);
            } else if other.extension() == self.path.extension()
                && other != self.path
                && recent(&read(&other)).any(|path| new.contains(path))
            {
                files::touch(&other.with_extension("overlap"))?;
                files::touch(&self.path.with_extension("overlap"))?;
            }
        }
        Ok(())
    }

    /// What changes whenever it may have come to share a file.
    pub fn last_overlap(&self) -> String {
        files::fingerprint_at(&self.path.with_extension("overlap"))
    }

    /// The files that `other` has edited too, and of which it has not been told that.
    pub fn untold(&self, other: &Self) -> Vec<String> {
        let told = read(&self.path.with_extension("told"));
        let told: BTreeSet<&str> = recent(&told).collect();
        let mut shared = &self.files() & &other.files();
        shared.retain(|path| !told.contains(&*other.with_id(path)));
        Vec::from_iter(shared)
    }

    pub fn note_told(&self, other: &Self, paths: &[String]) -> Result<()> {
        // Where this conversation has been resumed, the other last looked while it did not run.
        files::touch(&other.path.with_extension("overlap"))?;
        let entries: Vec<String> = paths.iter().map(|path| other.with_id(path)).collect();
        append(&self.path.with_extension("told"), &entries)
    }

    fn with_id(&self, path: &str) -> String {
        let id = self.path.file_stem().unwrap_or_default();
        format!("{} {path}", id.display())
    }
}

fn read(list: &Path) -> String {
    let bytes = files::read(list, 2 * LIST_LIMIT).unwrap_or_default();
    String::from_utf8_lossy(&bytes).into()
}

/// The texts in `list` that still count.
fn recent(list: &str) -> impl Iterator<Item = &str> {
    let now = Timestamp::now();
    list.split('\0').filter_map(move |entry| {
        let (millis, text) = entry.split_once(' ')?;
        (Timestamp::from_millis(millis.parse().ok()?).age(now) < LIFE).then_some(text)
    })
}

fn append(list: &Path, texts: &[String]) -> Result<()> {
    let now = Timestamp::now().millis();
    let entries: String = texts.iter().map(|text| format!("{now} {text}\0")).collect();
    let mut file = files::open_private(list)?;
    file.write_all(entries.as_bytes()).at(list)?;
    if file.metadata().at(list)?.len() <= LIST_LIMIT as u64 {
        return Ok(());
    }
    let (all, mut seen) = (read(list), BTreeSet::new());
    let (mut kept, mut length) = (Vec::new(), 0);
    for entry in all.split_inclusive('\0').rev() {
        if length < LIST_LIMIT / 2 && seen.insert(entry.split_once(' ').map(|(_, text)| text)) {
            length += entry.len();
            kept.push(entry);
        }
    }
    kept.reverse();
    files::replace_unsynced(list, kept.concat().as_bytes())
}
