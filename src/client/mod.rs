//! Talking to a project's daemon, and starting it when it is needed.
//!
//! `routes` makes each call through `retry`, which has `launch` start a daemon and `attempt` ask it.
//! `peek` starts no daemon, and `copy` carries messages between two.

mod attempt;
mod copy;
pub mod http;
mod launch;
pub mod peek;
mod retry;
mod routes;

use std::fmt::Display;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde::Serialize;

pub use copy::COPY_PATIENCE;

use crate::agent::sandbox_remedy;
use crate::error::{Code, Error, Result};
use crate::project::{DaemonFile, Store};

/// How long a daemon may take to answer, unless the user says otherwise.
pub const PATIENCE: Duration = Duration::from_secs(10);

/// The patience of a command that waits `timeout` for a message. Even one that only checks must let
/// a daemon answer.
pub fn patience_within(timeout: Duration) -> Duration {
    timeout.clamp(Duration::from_secs(3), PATIENCE)
}

/// A daemon that is killed may lose its port a moment before it loses its lock.
pub const ENDING: Duration = Duration::from_millis(400);

/// The error for a daemon that this process is kept from.
pub fn unreachable(store: &Store) -> Error {
    let why = "out of reach, most likely because this command runs in a sandbox or container";
    let why = format!("{why}; {}", sandbox_remedy());
    failure(store, Code::Unreachable, why)
}

fn failure(store: &Store, code: Code, why: impl Display) -> Error {
    Error::new(code, format!("daemon of {}: {why}", store.root.display()))
}

/// The way to one project's daemon.
#[derive(Clone)]
pub struct Client {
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
    fn get(path: impl Into<String>) -> Self {
        Self {
            method: "GET",
            path: path.into(),
            body: Vec::new(),
            until: None,
        }
    }

    fn post(path: impl Into<String>, body: &impl Serialize) -> Result<Self> {
        let body = serde_json::to_vec(body).map_err(|error| Error::usage(error.to_string()))?;
        Ok(Self {
            method: "POST",
            body,
            ..Self::get(path)
        })
    }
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

    /// The folder that `daemon` serves. One of an earlier release may have made its own.
    fn folder_of(&self, daemon: &DaemonFile) -> PathBuf {
        let rival = daemon.is_outdated.then(|| self.store.rival()).flatten();
        rival.unwrap_or_else(|| self.store.folder())
    }

    fn failure(&self, code: Code, why: impl Display) -> Error {
        failure(&self.store, code, why)
    }
}
