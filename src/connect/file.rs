//! Reading and changing a file in a tool's folder.
//!
//! A lock keeps other talas out. The tool takes none and may save at any moment, so a change is
//! made only if the file is still as it was read.

use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{self as unix, FileExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::Duration;

use crate::error::{AtPath, Code, Error, Result};
use crate::os::{files, sys};
use crate::time;

const SIZE_LIMIT: usize = 16 << 20;
const LOCK_PATIENCE: Duration = Duration::from_secs(10);

/// Keeps other talas from changing the files in `folder`, until the result is dropped.
pub fn lock(folder: &Path) -> Result<File> {
    let file = File::open(folder).at(folder)?;
    // Some network file systems cannot lock a folder. The look before each change still holds there.
    if !time::poll_until(LOCK_PATIENCE, || Ok(files::try_lock(&file).unwrap_or(true)))? {
        let why = "timed out: another `tala connect` is changing its files";
        return Err(Error::at(Code::Conflict, folder, why));
    }
    Ok(file)
}

/// `None` if there is no file.
pub fn read(path: &Path) -> Result<Option<String>> {
    let mut content = None;
    time::poll_until(files::SAVE_TIME, || {
        content = match files::read(path, SIZE_LIMIT) {
            Err(error) if files::is_absent(&error) => None,
            read => Some(read.at(path)?),
        };
        Ok(content != Some(Vec::new()) || !files::may_be_half_saved(path))
    })?;
    let text = content.map(String::from_utf8).transpose();
    text.map_err(|_| Error::at(Code::Config, path, "not UTF-8; it is left as it is"))
}

/// Gives the file at `path` the text `new` if it still has `old`, and says whether it did. `None`
/// is no file. Its owner, its mode and its links stay.
pub fn change(path: &Path, old: Option<&str>, new: Option<&str>) -> Result<bool> {
    let changed = match (old, new) {
        _ if read(path)?.as_deref() != old => Ok(false),
        (_, None) => fs::remove_file(path).map(|()| true),
        (None, Some(new)) => create(path, new),
        (Some(old), Some(new)) => path
            .canonicalize()
            .and_then(|real| replace(&real, old, new)),
    };
    changed.at(path)
}

pub fn is_linked(path: &Path) -> bool {
    path.symlink_metadata()
        .is_ok_and(|it| it.is_symlink() || it.nlink() > 1)
}

/// Makes `folder` and those above it.
pub fn make_folder(folder: &Path) -> io::Result<()> {
    if !folder.is_dir()
        && let Some(parent) = folder.parent()
    {
        make_folder(parent)?;
        fs::create_dir_all(folder)?;
        give_to_folder_owner(folder)?;
    }
    Ok(())
}

/// Under `sudo`, gives what is new at `path` to the owner of its folder.
pub fn give_to_folder_owner(path: &Path) -> io::Result<()> {
    match path.parent().and_then(|parent| parent.metadata().ok()) {
        Some(folder) if sys::user() == 0 && folder.uid() != 0 => {
            unix::lchown(path, Some(folder.uid()), Some(folder.gid()))
        }
        _ => Ok(()),
    }
}

fn create(path: &Path, text: &str) -> io::Result<bool> {
    path.parent().map(make_folder).transpose()?;
    let mut file = match new_file(path, 0o644) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return Ok(false),
        file => file?,
    };
    let written = file.write_all(text.as_bytes());
    let written = written.and_then(|()| give_to_folder_owner(path));
    written.inspect_err(|_| _ = fs::remove_file(path))?;
    Ok(true)
}

fn new_file(path: &Path, mode: u32) -> io::Result<File> {
    let mut options = OpenOptions::new();
    options.write(true).create_new(true).mode(mode).open(path)
}

fn replace(path: &Path, old: &str, new: &str) -> io::Result<bool> {
    let metadata = path.metadata()?;
    let draft = files::draft_path(path);
    let _ = fs::remove_file(&draft);
    // No new file can take the place of one that has other names, is a mount point, or has an owner
    // whom this process cannot give it to.
    let is_exchanged = metadata.nlink() == 1
        && write_draft(&draft, new, &metadata).is_ok()
        && sys::exchange(&draft, path).is_ok();
    let changed = match is_exchanged {
        true => undo_if_saved_meanwhile(&draft, path, old, new),
        false => overwrite(path, old, new),
    };
    let _ = fs::remove_file(&draft);
    changed
}

fn write_draft(draft: &Path, text: &str, like: &Metadata) -> io::Result<()> {
    let mut file = new_file(draft, 0o600)?;
    unix::fchown(&file, Some(like.uid()), Some(like.gid()))?;
    file.set_permissions(like.permissions())?;
    file.write_all(text.as_bytes())?;
    files::sync(&file)
}

/// `new` is at `path` now, and what was there is at `draft`. If that is not `old`, it is a save by
/// the tool, and goes back. So does any later one that this displaces in turn.
fn undo_if_saved_meanwhile(draft: &Path, path: &Path, old: &str, new: &str) -> io::Result<bool> {
    let read = || files::read(draft, SIZE_LIMIT).unwrap_or_default();
    let (mut displaced, mut expected, mut in_place) = (read(), Vec::from(old), Vec::from(new));
    let is_unchanged = displaced == expected;
    while displaced != expected {
        sys::exchange(draft, path)?;
        (displaced, expected, in_place) = (read(), in_place, displaced);
    }
    files::sync_parent(path)?;
    Ok(is_unchanged)
}

/// Writes over the file itself, and never empties it first.
fn overwrite(path: &Path, old: &str, new: &str) -> io::Result<bool> {
    let file = OpenOptions::new().write(true).open(path)?;
    if files::read(path, SIZE_LIMIT)? != old.as_bytes() {
        return Ok(false);
    }
    let write = |text: &str| {
        file.write_all_at(text.as_bytes(), 0)?;
        file.set_len(text.len() as u64)?;
        files::sync(&file)
    };
    write(new).inspect_err(|_| _ = write(old))?;
    Ok(true)
}
