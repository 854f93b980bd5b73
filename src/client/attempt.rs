//! One try at one request.

use std::io::{self, ErrorKind};
use std::net::Ipv4Addr;
use std::path::Path;
use std::time::Instant;

use serde::de::DeserializeOwned;

use super::http::{self, Failure, Reply, Request};
use super::{Call, Client, ENDING, unreachable};
use crate::api::{LONGEST_POLL, OPEN_ROUTES};
use crate::error::{AtPath, Code, Error, Result, cause};
use crate::os::{files, socket};
use crate::project::{DaemonFile, StateFile};
use crate::time;

impl Client {
    /// It fails as `Unavailable` where another try might succeed.
    pub(super) fn attempt<T: DeserializeOwned>(
        &self,
        daemon: &DaemonFile,
        call: &Call,
    ) -> Result<T> {
        let Reply { status, body } = self.exchange(daemon, call)?;
        let garbled = |error| {
            let why = format!("status {status} with a garbled body: {error}");
            self.failure(Code::Unavailable, why)
        };
        if !(200..300).contains(&status) {
            return Err(serde_json::from_slice(&body).map_err(garbled)?);
        }
        serde_json::from_slice(&body).map_err(garbled)
    }

    fn exchange(&self, daemon: &DaemonFile, call: &Call) -> Result<Reply> {
        let left = |until| time::left(until).unwrap_or_default();
        let poll = call.until.map(|until| left(until).min(LONGEST_POLL));
        let deadline = Instant::now() + self.patience + poll.unwrap_or_default();
        let folder = self.folder_of(daemon);
        let stream = socket::connect(&folder, StateFile::Socket.name())
            .map_err(|error| self.not_connected(daemon, &error))?;
        let token = self.token(&folder, call)?;
        let mut path = call.path.clone();
        if let Some(poll) = poll {
            path += &format!("&timeout={}", poll.as_secs_f64());
        }
        let request = Request {
            method: call.method,
            path: &path,
            token: token.as_deref(),
            body: &call.body,
            limit: usize::MAX,
        };
        let address = (Ipv4Addr::LOCALHOST, daemon.port).into();
        http::exchange(stream, address, &request, deadline).map_err(|failure| match failure {
            Failure::Timeout => self.hung(daemon),
            Failure::Broken(why) => self.failure(Code::Unavailable, why),
        })
    }

    /// The token, if `call` needs it. It is read once connected, so it is no earlier daemon's.
    fn token(&self, folder: &Path, call: &Call) -> Result<Option<String>> {
        if OPEN_ROUTES.contains(&call.path.as_str()) {
            return Ok(None);
        }
        let path = folder.join(StateFile::Token.name());
        let read = files::read(&path, 256);
        if read.as_ref().is_err_and(files::is_absent) {
            // The daemon is about to notice, and to make way for another.
            return Err(self.failure(Code::Unavailable, "its token is gone"));
        }
        let token = read.at(&path)?;
        Ok(Some(String::from_utf8_lossy(&token).trim().into()))
    }

    fn not_connected(&self, daemon: &DaemonFile, error: &io::Error) -> Error {
        let has_ended = || Ok(daemon.is_held().is_ok_and(|held| !held));
        let stays_alive = || matches!(time::poll_until(ENDING, has_ended), Ok(false));
        match error.kind() {
            ErrorKind::WouldBlock => self.hung(daemon),
            _ if error.raw_os_error() == Some(libc::EPERM) => unreachable(&self.store),
            ErrorKind::PermissionDenied => {
                Error::io(self.store.file(StateFile::Socket).display(), error)
            }
            ErrorKind::ConnectionRefused if stays_alive() => unreachable(&self.store),
            _ => self.failure(Code::Unavailable, cause(error)),
        }
    }

    fn hung(&self, daemon: &DaemonFile) -> Error {
        let pid = daemon
            .pid
            .map_or(String::new(), |it| format!(" (pid {it})"));
        let limit = humantime::format_duration(self.patience);
        let why = format!("timed out after {limit}; its process{pid} is alive but does not answer");
        self.failure(Code::Unresponsive, why)
    }
}
