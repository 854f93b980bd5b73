//! Talking to a project's daemon, and starting it when it is needed.
//!
//! Every request is safe to repeat, so one that meets a crash or a restart is simply made again.

pub mod http;
mod launch;
mod mailbox;
mod routes;

use std::net::TcpStream;
use std::thread;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

pub use mailbox::{Delivery, Mailbox, Vigil};

use crate::api::{LONGEST_POLL, OPEN_ROUTES};
use crate::error::{AtPath, Code, Error, Result, cause};
use crate::os::files;
use crate::project::{DaemonFile, Project, StateFile};
use crate::time;
use http::{Failure, Request};

/// How long a daemon may take to answer, unless the user says otherwise.
pub const PATIENCE: Duration = Duration::from_secs(10);

/// The patience of a command that waits `timeout` for a message. Even one that only checks must let a daemon answer.
pub fn patience_within(timeout: Duration) -> Duration {
    timeout.clamp(Duration::from_secs(3), PATIENCE)
}

/// How long a waiter leaves the restart of its daemon to whoever stopped it.
const GRACE: Duration = Duration::from_secs(1);

/// A daemon that is killed may lose its port a moment before it loses its lock.
pub const ENDING: Duration = Duration::from_millis(400);

/// The error for a daemon that this process is kept from.
pub fn unreachable(project: &Project) -> Error {
    let why = "out of reach, most likely because this command runs in a sandbox or container with no loopback network; run it outside, or under Codex, run `tala connect codex` once and then use tala by itself, with no pipe";
    Error::new(
        Code::Unreachable,
        format!("daemon of {}: {why}", project.root.display()),
    )
}

/// The way to one project's daemon.
#[derive(Clone)]
pub struct Client {
    /// Whose daemon.
    pub project: Project,
    patience: Duration,
}

/// A request, less what each try fills in.
struct Call<'a> {
    method: &'a str,
    path: String,
    body: Vec<u8>,
    /// For a long poll, when it should end. The path must have a query.
    until: Option<Instant>,
}

impl Client {
    /// A client that waits `patience` for each answer. Nothing is opened or started yet.
    pub fn new(project: Project, patience: Duration) -> Self {
        Self { project, patience }
    }

    /// The record of the daemon, if it is alive.
    fn running(&self) -> Result<Option<DaemonFile>> {
        DaemonFile::of_live_daemon(&self.project)
    }

    /// Makes `call`, starting the daemon if need be, and again until it is answered or patience runs out.
    fn call<T: DeserializeOwned>(&self, call: &Call<'_>) -> Result<T> {
        let (mut first_failure, mut excused, mut pause) = (None, false, Duration::from_millis(2));
        loop {
            let grace = if call.until.is_some() {
                GRACE
            } else {
                Duration::ZERO
            };
            let tried = match time::poll(grace, || self.running())? {
                Some(record) => self.attempt(&record, call),
                None => self.launch().and_then(|record| self.attempt(&record, call)),
            };
            let polling = call.until.and_then(time::left).is_some();
            let error = match tried {
                Err(error) if error.code == Code::Unavailable => error,
                // A client that was suspended wakes past its deadline, through no fault of the daemon.
                Err(error)
                    if error.code == Code::Unresponsive
                        && (polling || !excused)
                        && self.answers() =>
                {
                    excused = true;
                    continue;
                }
                answered => return answered,
            };
            let impatient =
                first_failure.get_or_insert_with(Instant::now).elapsed() > self.patience;
            if impatient && !polling {
                return Err(error);
            }
            thread::sleep(pause);
            pause = (pause * 2).min(Duration::from_millis(250));
        }
    }

    fn outlives_a_moment(&self, record: &DaemonFile) -> bool {
        let has_ended = || Ok(record.is_held().is_ok_and(|held| !held).then_some(()));
        time::poll(ENDING, has_ended).is_ok_and(|ended| ended.is_none())
    }

    fn answers(&self) -> bool {
        Self::new(self.project.clone(), self.patience.min(GRACE))
            .status()
            .is_ok_and(|status| status.is_some())
    }

    /// One try. It fails as `Unavailable` where another might succeed.
    fn attempt<T: DeserializeOwned>(&self, record: &DaemonFile, call: &Call<'_>) -> Result<T> {
        let failed = |code, why: &str| {
            Error::new(
                code,
                format!("daemon of {}: {why}", self.project.root.display()),
            )
        };
        let hung = || {
            let pid = record
                .pid
                .map_or_else(String::new, |pid| format!(" (pid {pid})"));
            let limit = humantime::format_duration(self.patience);
            failed(
                Code::Unresponsive,
                &format!("timed out after {limit}; its process{pid} is alive but does not answer"),
            )
        };
        let poll = call
            .until
            .map(|until| time::left(until).unwrap_or_default().min(LONGEST_POLL));
        let deadline = Instant::now() + self.patience + poll.unwrap_or_default();
        let address = record
            .loopback()
            .ok_or_else(|| failed(Code::Forbidden, "daemon.json names another host"))?;
        let stream = TcpStream::connect_timeout(&address, self.patience).map_err(|error| {
            match error.kind() {
                std::io::ErrorKind::TimedOut => hung(),
                _ if !files::is_exhausted(&error) && self.outlives_a_moment(record) => {
                    unreachable(&self.project)
                }
                _ => failed(Code::Unavailable, &cause(&error)),
            }
        })?;
        // Read before the check below, so that it is this daemon's token and not its successor's.
        let token_path = self.project.state(StateFile::Token);
        let token = (!OPEN_ROUTES.contains(&call.path.as_str()))
            .then(|| files::read(&token_path, 256))
            .transpose();
        // The daemon lets go of its record before its port. So if it holds the record now, it took this connection.
        if !record.is_held().at(&self.project.daemon_file_path())? {
            return Err(failed(Code::Unavailable, "it has stopped"));
        }
        let token = match token {
            // The daemon is about to notice, and to make way for another.
            Err(error) if files::is_absent(&error) => {
                return Err(failed(Code::Unavailable, "its token is gone"));
            }
            read => read
                .at(&token_path)?
                .map(|token| String::from_utf8_lossy(&token).trim().to_owned()),
        };
        let path = poll.map_or_else(
            || call.path.clone(),
            |poll| format!("{}&timeout={}", call.path, poll.as_secs_f64()),
        );
        let request = Request {
            method: call.method,
            path: &path,
            token: token.as_deref(),
            body: &call.body,
            limit: usize::MAX,
        };
        let reply =
            http::exchange(stream, address, &request, deadline).map_err(
                |failure| match failure {
                    Failure::Timeout => hung(),
                    Failure::Broken(why) => failed(Code::Unavailable, &why),
                },
            )?;
        let garbled = |error| {
            failed(
                Code::Unavailable,
                &format!("status {} with a garbled body: {error}", reply.status),
            )
        };
        match reply.status {
            200..300 => serde_json::from_slice(&reply.body).map_err(garbled),
            _ => Err(serde_json::from_slice(&reply.body).unwrap_or_else(garbled)),
        }
    }
}
