//! Starting and stopping a daemon. Neither ever signals a process.

use std::io::Read;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, io};

use serde::de::IgnoredAny;

use super::{Call, Client, unreachable};
use crate::api::Status;
use crate::error::{AtPath, Code, Error, Result};
use crate::os::files::{self, Regular};
use crate::os::sys;
use crate::project::{DaemonFile, Project, StateFile};
use crate::session::Agent;
use crate::time;

/// A start replays the journal and scans the specs, and may have to wait for the last daemon to end.
const START_PATIENCE: Duration = Duration::from_secs(60);

impl Client {
    /// Makes sure that the daemon runs and answers, and says whether it had to be started.
    pub fn start(&self) -> Result<bool> {
        let stopped = self.running()?.is_none();
        self.call::<IgnoredAny>(&Call::get("/api/status".into()))
            .map(|_| stopped)
    }

    /// The daemon's status and agents, if it runs. It starts nothing.
    pub fn status(&self) -> Result<Option<(Status, Vec<Agent>)>> {
        let Some(record) = self.running()? else {
            return Ok(None);
        };
        let status = self.attempt(&record, &Call::get("/api/status".into()));
        match status.and_then(|status| {
            Ok((
                status,
                self.attempt(&record, &Call::get("/api/agents".into()))?,
            ))
        }) {
            Err(error) if error.code == Code::Unavailable && self.running()?.is_none() => Ok(None),
            answered => answered.map(Some),
        }
    }

    /// Asks the daemon to stop, and waits until it has. Says whether one was running.
    pub fn stop(&self) -> Result<bool> {
        let Some(daemon) = self.running()? else {
            return Ok(false);
        };
        self.stop_daemon(&daemon).map(|()| true)
    }

    pub(super) fn stop_daemon(&self, daemon: &DaemonFile) -> Result<()> {
        let lock_path = self.project.state(StateFile::Lock);
        let lock = Regular::open(&lock_path).at(&lock_path)?.file;
        let mut has_asked = false;
        let ended = time::poll(self.patience, || {
            if !daemon.is_held().at(&self.project.daemon_file_path())? {
                // Another client may have started the next daemon already, which keeps the lock.
                let has_ended = files::try_lock(&lock).at(&lock_path)? || self.running()?.is_some();
                return Ok(has_ended.then_some(()));
            }
            if !has_asked {
                match self.attempt::<IgnoredAny>(daemon, &Call::post("/api/stop".into(), &())?) {
                    Err(error) if error.code == Code::Unavailable => {}
                    answered => has_asked = answered.map(|_| true)?,
                }
            }
            Ok(None)
        })?;
        let why = "timed out waiting for the daemon to end";
        ended.ok_or_else(|| Error::at(Code::Unresponsive, &self.project.root, why))
    }

    /// Starts a daemon, or loses the race to another client's, and returns the record of whichever won.
    pub(super) fn launch(&self) -> Result<DaemonFile> {
        if Project::at(&self.project.root).is_none() {
            return Err(Error::at(
                Code::NoProject,
                &self.project.root,
                "no longer a tala project",
            ));
        }
        self.project.require_own()?;
        let report = self.spawn().map_err(|error| match error.kind() {
            io::ErrorKind::WouldBlock => Error::at(
                Code::Unresponsive,
                &self.project.root,
                "timed out starting the daemon",
            ),
            io::ErrorKind::PermissionDenied if UnixStream::pair().is_err() => {
                unreachable(&self.project)
            }
            _ => Error::io("starting the daemon", &error),
        })?;
        match serde_json::from_slice::<Error>(&report) {
            Ok(error) if error.code != Code::Running => Err(error),
            _ => self.running()?.ok_or_else(|| {
                let why = format!(
                    "the daemon ended as it started; see .tala/state/log. {}",
                    String::from_utf8_lossy(&report)
                );
                Error::at(Code::Unavailable, &self.project.root, why.trim_end())
            }),
        }
    }

    /// Returns what the daemon wrote to standard error, which it closes once it is ready.
    fn spawn(&self) -> io::Result<Vec<u8>> {
        let (mut ours, theirs) = UnixStream::pair()?;
        let mut command = Command::new(own_program()?);
        command
            .args(["daemon", "--detached", "--json"])
            .current_dir(&self.project.root)
            .env_remove("TALA_AGENT");
        command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(OwnedFd::from(theirs));
        sys::detach(&mut command);
        command.spawn()?.wait()?;
        drop(command);
        let mut report = Vec::new();
        ours.set_read_timeout(Some(START_PATIENCE))?;
        ours.read_to_end(&mut report)?;
        Ok(report)
    }
}

/// Linux adds ` (deleted)` to the path of a program that an upgrade has replaced, and a waiter can outlive that.
pub fn own_program() -> io::Result<PathBuf> {
    let program = env::current_exe()?;
    Ok(program
        .to_str()
        .and_then(|path| path.strip_suffix(" (deleted)"))
        .map_or_else(|| program.clone(), PathBuf::from))
}
