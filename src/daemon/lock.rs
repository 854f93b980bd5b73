//! Being a project's one daemon: holding its lock, and keeping `daemon.json` true.

use std::fs::{self, File};
use std::mem::ManuallyDrop;
use std::net::TcpStream;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Duration;

use crate::error::{AtPath, Code, Error, Result};
use crate::os::files;
use crate::project::{DaemonFile, StateFile, Store, Writer};
use crate::time::{self, Timestamp};

/// A daemon that holds the lock and has no record is starting or stopping, which may take so long.
const PATIENCE: Duration = Duration::from_secs(10);

pub struct DaemonLock {
    store: Store,
    /// Never closed: `tala stop` takes its release to mean that the process has ended.
    lock: ManuallyDrop<File>,
    /// Where `daemon.json` belonged when the daemon started.
    record_path: PathBuf,
    record: Option<File>,
    started_at: Timestamp,
}

impl DaemonLock {
    /// Takes the lock, unless a daemon of ours or of another program serves the project.
    pub fn take(store: &Store) -> Result<Self> {
        let path = store.file(StateFile::Lock);
        let lock = open_unshared(store)?;
        let taken = time::poll_until(PATIENCE, || {
            refuse_running(store)?;
            files::try_lock(&lock).at(&path)
        })?;
        if !taken {
            let why = "timed out: a daemon holds this lock and does not answer";
            return Err(Error::at(Code::Unresponsive, &path, why));
        }
        refuse_stranger(store, None)?;
        Ok(Self {
            store: store.clone(),
            lock: ManuallyDrop::new(lock),
            record_path: store.daemon_file_path(),
            record: None,
            started_at: Timestamp::now(),
        })
    }

    /// Whether the lock and `daemon.json` are still where another process would look for them.
    pub fn is_in_place(&self) -> bool {
        files::names(&self.store.file(StateFile::Lock), &self.lock)
            && self.store.daemon_file_path() == self.record_path
    }

    /// Writes `daemon.json`.
    pub fn publish(&mut self, port: u16, instance: &str) -> Result<()> {
        refuse_stranger(&self.store, Some(port))?;
        let record = DaemonFile::publish(&self.record_path, port, instance, self.started_at)?;
        self.record = Some(record);
        Ok(())
    }

    /// Whether `daemon.json` is ours, and still has this `port` as far as it can be read.
    pub fn leads_to(&self, port: u16) -> bool {
        let has_port = |live: Option<DaemonFile>| live.is_some_and(|live| live.port == port);
        self.is_published() && DaemonFile::of_live_daemon(&self.store).map_or(true, has_port)
    }

    /// Unlocks `daemon.json`, and with `remove`, first removes it if it is ours.
    pub fn withdraw(&mut self, remove: bool) {
        if remove && self.is_published() {
            // If it stays, it is unlocked, and so known to be stale.
            let _ = fs::remove_file(&self.record_path);
        }
        self.record = None;
    }

    fn is_published(&self) -> bool {
        self.record
            .as_ref()
            .is_some_and(|record| files::names(&self.record_path, record))
    }
}

/// Opens the lock file. After `cp -al` it is also that of another checkout, and is made anew.
fn open_unshared(store: &Store) -> Result<File> {
    let path = store.file(StateFile::Lock);
    let is_shared = || {
        path.symlink_metadata()
            .is_ok_and(|metadata| metadata.nlink() > 1)
    };
    if is_shared() {
        // A folder cannot be linked, so its lock keeps two starters from making a file each.
        let folder = File::open(store.folder()).at(&path)?;
        folder.lock().at(&path)?;
        if is_shared() && DaemonFile::of_live_daemon(store)?.is_none() {
            fs::remove_file(&path).at(&path)?;
            let _ = fs::remove_file(store.file(StateFile::Log));
        }
    }
    files::open_private(&path)
}

/// Fails if one of our daemons serves `store`.
fn refuse_running(store: &Store) -> Result<()> {
    let Some(DaemonFile { port, .. }) = DaemonFile::of_live_daemon(store)? else {
        return Ok(());
    };
    let why = format!("its daemon is already running on port {port}; `tala stop` ends it");
    Err(Error::at(Code::Running, &store.root, why))
}

/// Fails if `daemon.json` is that of another program's live daemon.
fn refuse_stranger(store: &Store, own_port: Option<u16>) -> Result<()> {
    let path = store.daemon_file_path();
    if let Ok(Some(record)) = DaemonFile::read(&path)
        && record.writer == Writer::Foreign
        && Some(record.port) != own_port
        && let Some(address) = record.loopback()
        && TcpStream::connect_timeout(&address, Duration::from_secs(1)).is_ok()
    {
        let why = format!(
            "another program's daemon is listening on {address}; stop it, or remove this file"
        );
        return Err(Error::at(Code::Conflict, &path, why));
    }
    Ok(())
}
