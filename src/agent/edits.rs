//! The files that each conversation has edited in the last day.
//!
//! A repository's `agents/edits/` has `ID.files` for each conversation, and `ID.told` with the
//! shared files that it has been told of. Both are lists of `MILLISECONDS TEXT\0`, to which hooks
//! append without a lock. An agent may edit in any repository, so whoever first edits a file that
//! another has edited touches the `ID.overlap` of both, so that their hooks need only look at that
//! file's time.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::record::{self, Record};
use crate::error::{AtPath, Result};
use crate::hash::Id;
use crate::os::files;
use crate::project::Repository;
use crate::time::Timestamp;

/// How long an edit counts.
const LIFE: Duration = Duration::from_secs(86_400);

/// A longer list loses its repeats, and then its oldest entries, until it is half as long.
const LIST_LIMIT: usize = 512 << 10;

/// A file that has been edited.
#[derive(Clone, Eq, Ord, PartialEq, PartialOrd)]
pub struct EditedFile {
    /// From the top of its checkout.
    pub path: String,
    /// The stamp of that one's repository.
    pub repository: Id,
    /// What tells it from its copies in other checkouts.
    pub on_disk: Option<Id>,
}

/// A file that two conversations have edited, by its path for the first.
#[derive(Eq, Ord, PartialEq, PartialOrd)]
pub struct SharedFile {
    /// If not, each has edited the copy in another checkout.
    pub is_same_on_disk: bool,
    pub path: String,
}

/// The edits of one conversation.
#[derive(PartialEq)]
pub struct Edits {
    /// Its list of files.
    path: PathBuf,
    /// The stamp of its own repository.
    repository: Id,
}

impl EditedFile {
    /// `/REPOSITORY/ON_DISK/PATH`, or in a list of format 3, a path in the `own` repository.
    fn parse(text: &str, own: Id) -> Option<Self> {
        let (repository, on_disk, path) = match Vec::from_iter(text.splitn(4, '/'))[..] {
            ["", repository, on_disk, path] => {
                (repository.parse().ok()?, on_disk.parse().ok(), path)
            }
            _ => (own, None, text),
        };
        let path = path.into();
        Some(Self {
            path,
            repository,
            on_disk,
        })
    }

    fn text(&self) -> String {
        let on_disk = self.on_disk.map(String::from).unwrap_or_default();
        format!("/{}/{on_disk}/{}", self.repository, self.path)
    }
}

/// Those of `own` that are among `others`, or have a copy there.
pub fn shared(own: &BTreeSet<EditedFile>, others: &BTreeSet<EditedFile>) -> BTreeSet<SharedFile> {
    let on_disk = BTreeSet::from_iter(others.iter().filter_map(|it| it.on_disk));
    let copies = BTreeSet::from_iter(others.iter().map(|it| (it.repository, &it.path)));
    let as_shared = |file: &EditedFile| {
        let is_same_on_disk = file.on_disk.is_some_and(|it| on_disk.contains(&it));
        let is_shared = is_same_on_disk || copies.contains(&(file.repository, &file.path));
        is_shared.then(|| SharedFile {
            is_same_on_disk,
            path: file.path.clone(),
        })
    };
    own.iter().filter_map(as_shared).collect()
}

impl Edits {
    pub fn of(record: &Record) -> Option<Self> {
        let name = format!("edits/{}.files", record.conversation()?);
        Some(Self {
            path: record.folder().join(name),
            repository: record.stamp,
        })
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub fn files(&self) -> BTreeSet<EditedFile> {
        files_in(&self.path, self.repository)
    }

    /// The paths of those of its `files` that are in its own repository.
    pub fn own_paths(&self, files: &BTreeSet<EditedFile>) -> BTreeSet<String> {
        let own = files.iter().filter(|it| it.repository == self.repository);
        own.map(|it| it.path.clone()).collect()
    }

    /// Notes an edit of each of `edited`.
    pub fn add(&self, edited: BTreeSet<EditedFile>) -> Result<()> {
        let folder = self.path.parent().unwrap_or(&self.path);
        files::private_folder(folder)?;
        let own = read(&self.path);
        let texts = Vec::from_iter(edited.iter().map(EditedFile::text));
        let is_new = |text: &String| !recent(&own).any(|known| known == text);
        // Of two that edit a file at once, at least one then sees the other's entry.
        append(&self.path, &texts)?;
        if !texts.iter().any(is_new) {
            return Ok(());
        }
        let listed = Repository::listed().into_iter();
        let mut folders = BTreeSet::from_iter(listed.map(|it| record::folder(&it).join("edits")));
        folders.insert(folder.into());
        for other in folders.iter().flat_map(|it| files::children(it)) {
            let repository = if other.starts_with(folder) {
                self.repository
            } else {
                Id::default()
            };
            if files::age(&other) > LIFE {
                let _ = fs::remove_file(other);
            } else if other.extension() == self.path.extension()
                && other != self.path
                && !shared(&edited, &files_in(&other, repository)).is_empty()
            {
                files::touch(&self.path.with_extension("overlap"))?;
                files::touch(&other.with_extension("overlap"))?;
            }
        }
        Ok(())
    }

    /// What changes whenever it may have come to share a file.
    pub fn last_overlap(&self) -> String {
        files::fingerprint_at(&self.path.with_extension("overlap"))
    }

    /// The files that `other` has edited too, and of which it has not been told that.
    pub fn untold(&self, other: &Self) -> Vec<SharedFile> {
        let told = read(&self.path.with_extension("told"));
        let told: BTreeSet<&str> = recent(&told).collect();
        let mut shared = shared(&self.files(), &other.files());
        shared.retain(|file| !told.contains(&*other.with_id(file)));
        Vec::from_iter(shared)
    }

    pub fn note_told(&self, other: &Self, shared: &[SharedFile]) -> Result<()> {
        // Where this conversation has been resumed, the other last looked while it did not run.
        files::touch(&other.path.with_extension("overlap"))?;
        let entries: Vec<String> = shared.iter().map(|file| other.with_id(file)).collect();
        append(&self.path.with_extension("told"), &entries)
    }

    fn with_id(&self, file: &SharedFile) -> String {
        let id = self.path.file_stem().unwrap_or_default();
        let mark = if file.is_same_on_disk { "/" } else { "" };
        format!("{} {mark}{}", id.display(), file.path)
    }
}

/// The files in the `list` of an agent of this `repository`.
fn files_in(list: &Path, repository: Id) -> BTreeSet<EditedFile> {
    let list = read(list);
    recent(&list)
        .filter_map(|it| EditedFile::parse(it, repository))
        .collect()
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
