//! Talking to a project's daemon, and starting it when it is needed.
//!
//! Every request is safe to repeat, so one that meets a crash or a restart is simply made again.

mod attempt;
pub mod http;
mod launch;
pub mod peek;
mod routes;

use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use launch::own_program;

use crate::error::{Code, Error, Result};
use crate::project::{DaemonFile, StateFile, Store};
use crate::time;

/// How long a daemon may take to answer, unless the user says otherwise.
pub const PATIENCE: Duration = Duration::from_secs(10);

/// The patience of a command that waits `timeout` for a message. Even one that only checks must let
/// a daemon answer.
pub fn patience_within(timeout: Duration) -> Duration {
    timeout.clamp(Duration::from_secs(3), PATIENCE)
}

/// How long a waiter leaves the restart of its daemon to whoever stopped it.
const GRACE: Duration = Duration::from_secs(1);

/// A daemon that is killed may lose its port a moment before it loses its lock.
pub const ENDING: Duration = Duration::from_millis(400);

/// The error for a daemon that this process is kept from.
pub fn unreachable(store: &Store) -> Error {
    let why = "out of reach, most likely because this command runs in a sandbox or container with no loopback network; run it outside, or under Codex, run `tala connect codex` once and then use tala by itself, with no pipe";
    Error::new(
        Code::Unreachable,
        format!("daemon of {}: {why}", store.root.display()),
    )
}

/// The way to one project's daemon.
#[derive(Clone)]
pub struct Client {
    /// Whose daemon.
    pub store: Store,
    patience: Duration,
}

/// A request, less what each try fills in.
struct Call {
    method: &'static str,
    path: String,
    body: Vec<u8>,
    /// For a long poll, when it should end. The path must have a query.
    until: Option<Instant>,
}

impl Call {
    fn get(path: String) -> Self {
        Self {
            method: "GET",
            path,
            body: Vec::new(),
            until: None,
        }
    }

    fn post(path: String, body: &impl Serialize) -> Result<Self> {
        let body = serde_json::to_vec(body).map_err(|error| Error::usage(error.to_string()))?;
        Ok(Self {
            method: "POST",
            body,
            ..Self::get(path)
        })
    }
}

/// How the tries at one call have gone.
#[derive(Default)]
struct Retries {
    first_failure: Option<Instant>,
    /// Whether one timeout has already been put down to a suspension.
    is_excused: bool,
}

impl Client {
    /// A client that waits `patience` for each answer. Nothing is opened or started yet.
    pub fn new(store: Store, patience: Duration) -> Self {
        Self { store, patience }
    }

    /// The daemon's file, if it is alive.
    pub fn running(&self) -> Result<Option<DaemonFile>> {
        DaemonFile::of_live_daemon(&self.store)
    }

    /// A file in the folder that `daemon` serves. An earlier release may have made one of its own.
    fn file_of(&self, daemon: &DaemonFile, file: StateFile) -> PathBuf {
        match self.store.rival() {
            Some(folder) if daemon.is_outdated => folder.join(file.name()),
            _ => self.store.file(file),
        }
    }

    /// Makes `call`, starting the daemon if need be, until it is answered or patience runs out.
    fn call<T: DeserializeOwned>(&self, call: &Call) -> Result<T> {
        let mut retries = Retries::default();
        loop {
            match self
                .daemon_for(call)
                .and_then(|daemon| self.attempt(&daemon, call))
            {
                Ok(answer) => return Ok(answer),
                Err(error) => self.prepare_retry(call, error, &mut retries)?,
            }
        }
    }

    /// Returns `error` if `call` is not to be tried again, and else waits until it is time to.
    fn prepare_retry(&self, call: &Call, error: Error, retries: &mut Retries) -> Result<()> {
        let is_polling = call.until.and_then(time::left).is_some();
        // A client that was suspended wakes past its deadline, through no fault of the daemon.
        if error.code == Code::Unresponsive && (is_polling || !retries.is_excused) && self.answers()
        {
            retries.is_excused = true;
            return Ok(());
        }
        let waited = retries
            .first_failure
            .map_or(Duration::ZERO, |failure| failure.elapsed());
        if error.code != Code::Unavailable || (waited > self.patience && !is_polling) {
            return Err(error);
        }
        retries.first_failure.get_or_insert_with(Instant::now);
        // Each pause about doubles the time that has been waited.
        thread::sleep(waited.clamp(Duration::from_millis(2), Duration::from_millis(250)));
        Ok(())
    }

    /// A running daemon that can answer `call`.
    fn daemon_for(&self, call: &Call) -> Result<DaemonFile> {
        let grace = call.until.map_or(Duration::ZERO, |_| GRACE);
        let mut daemon = time::poll(grace, || self.running())?;
        if let Some(outdated) = daemon.take_if(|daemon| daemon.is_outdated) {
            let replacing = "; it is of an earlier release, and has to make way";
            self.stop_daemon(&outdated)
                .map_err(|error| error.and(replacing))?;
        }
        let daemon = daemon.map_or_else(|| self.launch(), Ok)?;
        if daemon.is_outdated {
            let why = "an earlier release keeps starting it; end that program's `tala wait`, or upgrade it";
            return Err(self.failure(Code::Unavailable, why));
        }
        Ok(daemon)
    }

    fn answers(&self) -> bool {
        let hasty = Self::new(self.store.clone(), self.patience.min(GRACE));
        hasty.status().is_ok_and(|status| status.is_some())
    }
}
