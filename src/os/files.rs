//! Bounded reads and atomic writes, for files that may have come with a cloned repository.
//!
//! Nothing here blocks on a FIFO, opens a device through a link, or writes through a link.

use std::fs::{self, DirBuilder, File, Metadata, OpenOptions, Permissions, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::sys;
use crate::error::{AtPath, Code, Error, Result};
use crate::time;

/// With these flags, opening a FIFO does not block, and opening a terminal does not adopt it.
const SAFE_OPEN: i32 = libc::O_NONBLOCK | libc::O_NOCTTY;

/// A file shorter than this is read with one system call.
const SMALL_FILE: usize = 512;

/// A program empties a file as it begins to save it, and has finished within so long.
pub const SAVE_TIME: Duration = Duration::from_secs(2);

/// A regular file, open for reading.
pub struct Regular {
    pub file: File,
    /// What the file was like when it was opened.
    pub metadata: Metadata,
}

impl Regular {
    /// Opens `path`, which must be a regular file or a link to one.
    pub fn open(path: &Path) -> io::Result<Self> {
        Self::new(open_for_reading(path)?)
    }

    fn new(file: File) -> io::Result<Self> {
        let metadata = file.metadata()?;
        require_regular(&metadata)?;
        Ok(Self { file, metadata })
    }

    /// The file's content, unless that is longer than `limit` bytes.
    pub fn read(&mut self, limit: usize) -> io::Result<Vec<u8>> {
        if self.metadata.len() > limit as u64 {
            return Err(too_large(limit));
        }
        // The file may have grown since it was opened.
        let bytes = Vec::with_capacity(self.metadata.len() as usize + 1);
        fill(bytes, &self.file, limit)
    }
}

/// All that `stream` gives, unless that is more than `limit` bytes.
pub fn read_within(stream: impl Read, limit: usize) -> io::Result<Vec<u8>> {
    fill(Vec::new(), stream, limit)
}

fn fill(mut bytes: Vec<u8>, stream: impl Read, limit: usize) -> io::Result<Vec<u8>> {
    stream.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > limit {
        return Err(too_large(limit));
    }
    Ok(bytes)
}

fn too_large(limit: usize) -> io::Error {
    let why = format!("larger than the limit of {}", size(limit));
    io::Error::new(ErrorKind::FileTooLarge, why)
}

/// Opens `path`. Opening a device can have side effects, so a link is followed only to a regular
/// file.
fn open_for_reading(path: &Path) -> io::Result<File> {
    let open = |flags| OpenOptions::new().read(true).custom_flags(flags).open(path);
    match open(SAFE_OPEN | libc::O_NOFOLLOW) {
        Err(error) if !is_absent(&error) && path.is_symlink() => {
            require_regular(&follow(path)?)?;
            open(SAFE_OPEN)
        }
        other => other,
    }
}

/// The metadata of what the link at `path` leads to. A dangling link is an error for which
/// [`is_absent`] is false.
pub fn follow(path: &Path) -> io::Result<Metadata> {
    fs::metadata(path).map_err(|error| {
        if is_absent(&error) {
            io::Error::other("a broken symbolic link")
        } else {
            error
        }
    })
}

fn require_regular(metadata: &Metadata) -> io::Result<()> {
    if metadata.is_file() {
        Ok(())
    } else {
        Err(io::Error::other("not a regular file"))
    }
}

/// The content of the regular file at `path`, if it is at most `limit` bytes long.
pub fn read(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let file = open_for_reading(path)?;
    // Most files are small, and for those this saves a call to fstat. It is safe because a FIFO or
    // a folder refuses a read at an offset.
    let mut start = [0; SMALL_FILE];
    if let Ok(length) = file.read_at(&mut start, 0)
        && (1..SMALL_FILE).contains(&length)
        && length <= limit
    {
        return Ok(start[..length].into());
    }
    Regular::new(file)?.read(limit)
}

/// Whether `error` only says that nothing is there.
pub fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

/// Whether `error` says that this process has run out of descriptors or memory.
pub fn is_exhausted(error: &io::Error) -> bool {
    matches!(
        error.raw_os_error(),
        Some(libc::EMFILE | libc::ENFILE | libc::ENOBUFS | libc::ENOMEM)
    )
}

/// A size in the largest unit that divides it evenly, as in `16 KiB`.
pub fn size(bytes: usize) -> String {
    match bytes.trailing_zeros() {
        20.. => format!("{} MiB", bytes >> 20),
        10.. => format!("{} KiB", bytes >> 10),
        _ => format!("{bytes} bytes"),
    }
}

/// Whether `path` is a folder itself, not a link to one.
pub fn is_folder(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|metadata| metadata.is_dir())
}

/// The paths in `folder` that are not guarded, or none if it cannot be read.
pub fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .map(|entry| entry.path())
        .filter(|path| !is_guarded(path))
}

/// Whether `folder` is the real path of the user's home.
pub fn is_home(folder: &Path) -> bool {
    static HOME: LazyLock<Option<PathBuf>> =
        LazyLock::new(|| std::env::home_dir()?.canonicalize().ok());
    HOME.as_deref() == Some(folder)
}

/// Whether macOS would ask its user before a look into the folder at `path`. No walk enters such a
/// folder, though one may begin in it.
pub fn is_guarded(path: &Path) -> bool {
    const NAMES: [&str; 7] = [
        "Desktop",
        "Documents",
        "Downloads",
        "Library",
        "Movies",
        "Music",
        "Pictures",
    ];
    cfg!(any(target_os = "macos", feature = "portable"))
        && NAMES.iter().any(|name| path.ends_with(name))
        && path.parent().is_some_and(is_home)
}

/// The user that `path` itself belongs to, if it exists.
pub fn owner(path: &Path) -> Option<u32> {
    Some(fs::symlink_metadata(path).ok()?.uid())
}

/// How long ago `path` was last written; zero if that cannot be told.
pub fn age(path: &Path) -> Duration {
    let modified = fs::metadata(path).and_then(|metadata| metadata.modified());
    modified.map_or(Duration::ZERO, |time| time.elapsed().unwrap_or_default())
}

/// Whether the file at `path` was written so lately that another program may not have finished.
pub fn may_be_half_saved(path: &Path) -> bool {
    let modified = fs::metadata(path).and_then(|metadata| metadata.modified());
    modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age < SAVE_TIME))
}

/// Sets the time of the private file at `path` to the present, and creates it if need be.
pub fn touch(path: &Path) -> Result<()> {
    open_private(path)?.set_modified(SystemTime::now()).at(path)
}

/// When a file was created, or 0 where the file system or the C library does not say.
pub fn created_nanos(metadata: &Metadata) -> u128 {
    let created = metadata.created().unwrap_or(UNIX_EPOCH);
    created
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_nanos()
}

/// What changes whenever a file is written or replaced, and is never the same for a copy of it.
pub fn fingerprint(metadata: &Metadata) -> String {
    let (inode, length) = (metadata.ino(), metadata.len());
    let (seconds, nanos) = (metadata.mtime(), metadata.mtime_nsec());
    format!(
        "{inode} {} {length} {seconds}.{nanos}",
        created_nanos(metadata)
    )
}

/// The [`fingerprint`] of the file at `path`; empty if there is none.
pub fn fingerprint_at(path: &Path) -> String {
    fs::metadata(path).map_or_else(|_| String::new(), |metadata| fingerprint(&metadata))
}

/// Writes a new file, and returns false if the name is taken, even by a link.
pub fn create(path: &Path, content: &str) -> Result<bool> {
    let mut file = match OpenOptions::new().write(true).create_new(true).open(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(false),
        opened => opened.at(path)?,
    };
    if let Err(error) = file.write_all(content.as_bytes()) {
        let _ = fs::remove_file(path);
        return Err(error).at(path);
    }
    Ok(true)
}

/// Fails unless `path` is a folder itself, not a link to one.
pub fn require_folder(path: &Path) -> Result<Metadata> {
    match fs::symlink_metadata(path).at(path)? {
        metadata if metadata.is_dir() => Ok(metadata),
        metadata if metadata.is_symlink() => Err(symlink_refused(path)),
        _ => Err(Error::at(Code::Io, path, "not a folder; move it away")),
    }
}

fn symlink_refused(path: &Path) -> Error {
    Error::at(
        Code::Io,
        path,
        "a symbolic link, which tala does not write through; remove it",
    )
}

/// Makes sure that `path` is a real folder that only its owner can enter.
pub fn private_folder(path: &Path) -> Result<()> {
    match DirBuilder::new().mode(0o700).create(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
        created => created.and_then(|()| sync_parent(path)).at(path)?,
    }
    if require_folder(path)?.mode() & 0o777 != 0o700 {
        fs::set_permissions(path, Permissions::from_mode(0o700)).at(path)?;
    }
    Ok(())
}

/// Opens or creates a regular file that only its owner can read, for reading and appending.
pub fn open_private(path: &Path) -> Result<File> {
    let mut options = OpenOptions::new();
    options
        .read(true)
        .append(true)
        .create(true)
        .mode(0o600)
        .custom_flags(SAFE_OPEN | libc::O_NOFOLLOW);
    let file = match options.open(path) {
        Err(_) if path.is_symlink() => return Err(symlink_refused(path)),
        other => other.at(path)?,
    };
    let metadata = file.metadata().at(path)?;
    require_regular(&metadata).at(path)?;
    if metadata.mode() & 0o777 != 0o600 {
        file.set_permissions(Permissions::from_mode(0o600))
            .at(path)?;
    }
    Ok(file)
}

/// Takes the exclusive lock on `file` if it is free.
pub fn try_lock(file: &File) -> io::Result<bool> {
    was_free(file.try_lock())
}

/// Whether someone holds the exclusive lock on `file`. If not, `file` takes a shared one.
pub fn is_held(file: &File) -> io::Result<bool> {
    Ok(!was_free(file.try_lock_shared())?)
}

/// Whether someone holds the exclusive lock on the file at `path`.
pub fn is_locked(path: &Path) -> bool {
    Regular::open(path).is_ok_and(|opened| is_held(&opened.file).unwrap_or(false))
}

fn was_free(tried: std::result::Result<(), TryLockError>) -> io::Result<bool> {
    match tried {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// Waits up to `patience` for the lock at `path`, which lasts as long as the returned file.
pub fn lock(path: &Path, patience: Duration) -> Result<File> {
    let file = open_private(path)?;
    if !time::poll_until(patience, || try_lock(&file).at(path))? {
        let why = "timed out: another tala holds this lock";
        return Err(Error::at(Code::Timeout, path, why));
    }
    Ok(file)
}

/// Replaces the file at `path` with `bytes`, atomically, and syncs it to the disk. The caller must
/// be the only writer.
///
/// The file is locked before it appears, and stays so until the returned handle is dropped.
pub fn replace(path: &Path, bytes: &[u8], mode: u32) -> Result<File> {
    let file = replace_through(&draft_path(path), path, mode, |file| {
        file.lock()?;
        file.write_all(bytes)?;
        sync(file)
    })?;
    sync_parent(path).at(path)?;
    Ok(file)
}

/// Puts `bytes` at `path` whole, without waiting for the disk. Of several writers, the last wins.
pub fn replace_unsynced(path: &Path, bytes: &[u8]) -> Result<()> {
    let draft = draft_path(&with_suffix(path, &format!(".{}", std::process::id())));
    replace_through(&draft, path, 0o600, |file| file.write_all(bytes)).map(drop)
}

/// Has `write` fill a new file at `draft`, and renames that to `path`. A failure leaves no draft.
fn replace_through(
    draft: &Path,
    path: &Path,
    mode: u32,
    write: impl FnOnce(&mut File) -> io::Result<()>,
) -> Result<File> {
    let _ = fs::remove_file(draft);
    let mut options = OpenOptions::new();
    options.write(true).create_new(true).mode(mode);
    let mut file = options.open(draft).at(path)?;
    if let Err(error) = write(&mut file).and_then(|()| fs::rename(draft, path)) {
        let _ = fs::remove_file(draft);
        return Err(error).at(path);
    }
    Ok(file)
}

/// Waits until the content of `file` is on the disk.
pub fn sync(file: &File) -> io::Result<()> {
    sys::or_plain_sync(file.sync_data(), file)
}

/// The same for the file or the folder at `path`.
pub fn sync_at(path: &Path) -> io::Result<()> {
    let file = File::open(path)?;
    sys::or_plain_sync(file.sync_all(), &file)
}

/// Syncs the folder that holds `path`, so that the name survives a power cut.
pub fn sync_parent(path: &Path) -> io::Result<()> {
    sync_at(path.parent().unwrap_or(path))
}

/// Whether `path` still names the open `file`.
pub fn names(path: &Path, file: &File) -> bool {
    match (fs::symlink_metadata(path), file.metadata()) {
        (Ok(named), Ok(open)) => (named.dev(), named.ino()) == (open.dev(), open.ino()),
        _ => false,
    }
}

/// 128 random bits, in hex.
pub fn random_hex() -> Result<String> {
    let source = Path::new("/dev/urandom");
    let mut bytes = [0; 16];
    File::open(source)
        .and_then(|mut file| file.read_exact(&mut bytes))
        .at(source)?;
    Ok(format!("{:032x}", u128::from_ne_bytes(bytes)))
}

/// Where the next content of `path` is written before it takes its place.
pub fn draft_path(path: &Path) -> PathBuf {
    with_suffix(path, ".tala-new")
}

pub fn is_draft(path: &Path) -> bool {
    path.extension().is_some_and(|end| end == "tala-new")
}

/// `path` with `suffix` added to its last name.
pub fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut path = path.to_owned();
    path.as_mut_os_string().push(suffix);
    path
}
