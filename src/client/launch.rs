//! Starting and stopping a daemon. Neither ever signals a process.

use std::io::{self, ErrorKind, Read};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde::de::IgnoredAny;

use super::{Call, Client, unreachable};
use crate::api::Status;
use crate::error::{AtPath, Code, Error, Result};
use crate::os::files::{self, Regular};
use crate::os::{program, sys};
use crate::project::{DaemonFile, StateFile, Store};
use crate::session::Agent;
use crate::time;

/// A start replays the journal and scans the specs, and may have to wait for the last daemon to
/// end.
const START_PATIENCE: Duration = Duration::from_secs(60);

impl Client {
    /// The daemon's status and agents, if it runs.
    pub fn status(&self) -> Result<Option<(Status, Vec<Agent>)>> {
        let Some(record) = self.running()? else {
            return Ok(None);
        };
        let record = self.up_to_date(record)?;
        let ask = || -> Result<_> {
            let status = self.attempt(&record, &Call::get("/api/status"))?;
            let agents = self.attempt(&record, &Call::get("/api/agents"))?;
            Ok((status, agents))
        };
        match ask() {
            Err(error) if error.code == Code::Unavailable && self.running()?.is_none() => Ok(None),
            answered => answered.map(Some),
        }
    }

    /// Asks the daemon to stop, and waits until it has. Says whether one was running.
    pub fn stop(&self) -> Result<bool> {
        let Some(daemon) = self.running()? else {
            return Ok(false);
        };
        self.stop_daemon(&daemon)?;
        Ok(true)
    }

    /// `daemon`, or if it is of an earlier revision, the one that takes its place.
    pub(super) fn up_to_date(&self, daemon: DaemonFile) -> Result<DaemonFile> {
        if !daemon.is_outdated {
            return Ok(daemon);
        }
        let replacing = "; it is of an earlier release, and has to make way";
        self.stop_daemon(&daemon).map_err(|it| it.and(replacing))?;
        self.launch()
    }

    fn stop_daemon(&self, daemon: &DaemonFile) -> Result<()> {
        let lock_path = self.folder_of(daemon).join(StateFile::Lock.name());
        let lock = Regular::open(&lock_path).at(&lock_path)?.file;
        let mut has_asked = false;
        let has_ended = time::poll_until(self.patience, || {
            if !daemon.is_held().at(&self.store.daemon_file_path())? {
                // Another client may have started the next daemon already, which keeps the lock.
                return Ok(files::try_lock(&lock).at(&lock_path)? || self.running()?.is_some());
            }
            if !has_asked {
                match self.attempt::<IgnoredAny>(daemon, &Call::post("/api/stop", &())?) {
                    Err(error) if error.code == Code::Unavailable => {}
                    Err(error) => return Err(error),
                    Ok(_) => has_asked = true,
                }
            }
            Ok(false)
        })?;
        if !has_ended {
            let why = "timed out waiting for the daemon to end";
            return Err(Error::at(Code::Unresponsive, &self.store.root, why));
        }
        Ok(())
    }

    /// Starts a daemon, or loses the race to another client's, and returns the record of whichever
    /// won.
    pub(super) fn launch(&self) -> Result<DaemonFile> {
        // `git clean` or `git worktree remove` may delete a file from under a daemon that starts.
        for _ in 0..2 {
            match self.launch_once() {
                Err(error) if matches!(error.code, Code::Io | Code::NoProject) => {}
                launched => return launched,
            }
        }
        self.launch_once()
    }

    fn launch_once(&self) -> Result<DaemonFile> {
        let failure = |code, why: &str| Error::at(code, &self.store.root, why);
        let folder = match self.store.present_project() {
            Some(project) => project.root,
            None if Store::at(&self.store.folder()).is_some() => self.store.folder(),
            None => return Err(failure(Code::NoProject, "no longer a tala project")),
        };
        self.store.require_own()?;
        let report = spawn(&folder).map_err(|error| match error.kind() {
            ErrorKind::WouldBlock => failure(Code::Unresponsive, "timed out starting the daemon"),
            ErrorKind::PermissionDenied if UnixStream::pair().is_err() => unreachable(&self.store),
            // A program that may not be run gives EACCES, and a call that a sandbox forbids, EPERM.
            _ if error.raw_os_error() == Some(libc::EPERM) => unreachable(&self.store),
            _ => Error::io("starting the daemon", &error),
        })?;
        match serde_json::from_slice::<Error>(&report) {
            // The remedy has to name this command, and not the daemon's.
            Ok(error) if error.code == Code::Unreachable => return Err(unreachable(&self.store)),
            Ok(error) if error.code != Code::Running => return Err(error),
            _ => {}
        }
        if let Some(daemon) = self.running()?.filter(|it| !it.is_outdated) {
            return Ok(daemon);
        }
        let report = String::from_utf8_lossy(&report);
        let log = self.store.file(StateFile::Log);
        let log = log.display();
        let why = format!("the daemon ended as it started; see {log}. {report}");
        Err(failure(Code::Unavailable, why.trim_end()))
    }
}

/// Starts the daemon of `folder`, and returns what that wrote to standard error, which it closes once
/// it is ready.
fn spawn(folder: &Path) -> io::Result<Vec<u8>> {
    let (mut ours, theirs) = UnixStream::pair()?;
    let mut command = Command::new(program::real_path()?);
    command.args(["daemon", "--detached", "--json"]);
    command.current_dir(folder).env_remove("TALA_AGENT");
    command.stdin(Stdio::null()).stdout(Stdio::null());
    command.stderr(OwnedFd::from(theirs));
    sys::detach(&mut command);
    command.spawn()?.wait()?;
    drop(command);
    let mut report = Vec::new();
    ours.set_read_timeout(Some(START_PATIENCE))?;
    ours.read_to_end(&mut report)?;
    Ok(report)
}
