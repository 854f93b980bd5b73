//! One run of another machine's tala, and why it fails.

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::process::Command;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use super::hosts::Host;
use crate::agent::Guest;
use crate::error::{Code, Error, Result};
use crate::os::child::Child;
use crate::os::program;
use crate::text;
use crate::time::{self, Timestamp};

/// A guest's command that has nothing to say prints an empty line this often.
pub const HEARTBEAT: Duration = Duration::from_secs(1);

/// A guest's output begins with this and the time, so that what a shell prints can be told from it.
const GREETING: &str = "tala: here at ";

/// The most characters that are quoted of a line from a host.
const QUOTE_LIMIT: usize = 1000;

/// What ssh prints when another try would not help, and might get this machine banned, each with its
/// cause. The first that fits counts.
const REFUSALS: [(&str, &str); 5] = [
    (
        "has changed and you have requested",
        "its host key has changed, so another machine may be posing as it; find out why before you trust the new key",
    ),
    ("REVOKED HOST KEY", "its host key has been revoked"),
    (
        "Host key verification",
        "its host key is not known, so run ssh once by hand",
    ),
    (
        "Permission denied (",
        "wants a password or another key, and tala never asks for one",
    ),
    (
        "Too many authentication failures",
        "has been offered too many keys; name the right one in ~/.ssh/config",
    ),
];

pub fn greeting() -> String {
    format!("\n{GREETING}{}\n", Timestamp::now())
}

/// A tala that this one has started, on a host or here.
pub struct Call {
    /// What its errors and warnings begin with.
    prefix: String,
    child: Child,
    /// How long it may be silent.
    timeout: Duration,
    /// When it began, by its own clock.
    pub began: Timestamp,
    warnings: Vec<String>,
}

/// All that a [`Call`] has printed.
pub struct Output {
    prefix: String,
    pub lines: Vec<String>,
    pub warnings: Vec<String>,
    /// Its exit status, or the error that it has reported in JSON.
    pub status: Result<u8>,
}

impl Call {
    /// Starts tala on `host` for `guest`, or with none, here. It returns once tala runs, and fails
    /// as `Forbidden` if either machine has refused the other's key.
    pub fn start(
        host: Option<&Host>,
        guest: &Guest,
        words: &[OsString],
        input: Vec<u8>,
        timeout: Duration,
    ) -> Result<Self> {
        let deadline = Instant::now() + timeout;
        let prefix = host.map_or(String::new(), |host| format!("{}: ", host.name));
        let started = command(host, guest, words).and_then(|mut it| Child::start(&mut it, input));
        let program = if host.is_some() { "ssh" } else { "tala" };
        let mut call = Self {
            child: started.map_err(|error| Error::io(format!("{prefix}{program}"), &error))?,
            prefix,
            timeout,
            began: Timestamp::now(),
            warnings: Vec::new(),
        };
        if host.is_some() {
            call.await_greeting(deadline)?;
        }
        Ok(call)
    }

    /// Runs it to its end, all within `timeout`.
    pub fn run(
        host: &Host,
        guest: &Guest,
        words: &[OsString],
        input: Vec<u8>,
        timeout: Duration,
    ) -> Result<Output> {
        let deadline = Instant::now() + timeout;
        Self::start(Some(host), guest, words, input, timeout)?.finish(deadline)
    }

    fn await_greeting(&mut self, deadline: Instant) -> Result<()> {
        let mut banner = None;
        let error = loop {
            let line = match self.line_by(deadline) {
                Ok(Some(line)) => line,
                Ok(None) => break self.explain_end(deadline),
                Err(error) => break error,
            };
            if let Some(began) = line.strip_prefix(GREETING).and_then(time::parse_timestamp) {
                self.began = began;
                if let Some(banner) = banner {
                    let warning = format!("its shell prints a banner, which is ignored: {banner}");
                    self.warnings.push(self.prefix.clone() + &warning);
                }
                return Ok(());
            } else if !line.is_empty() {
                banner.get_or_insert_with(|| text::excerpt(&line, 100));
            }
        };
        match banner {
            Some(banner) => Err(error.and(format!("; it has printed a banner: {banner}"))),
            None => Err(error),
        }
    }

    /// Why it has ended before tala began.
    fn explain_end(&mut self, deadline: Instant) -> Error {
        let status = match self.child.wait(deadline) {
            Ok(status) => status.code(),
            Err(error) => return self.failure(error),
        };
        let complaints = self.child.take_complaints();
        let has = |words: &str| complaints.iter().any(|line| line.contains(words));
        let refusal = REFUSALS.iter().find(|(sign, _)| has(sign));
        if let (Some(255), Some((sign, cause))) = (status, refusal) {
            // That line says whether it was a jump host's doing.
            let telling = Vec::from_iter(complaints.iter().filter(|it| it.contains(sign)).cloned());
            let error = self.with_last_words(cause, &telling);
            return Error::new(Code::Forbidden, error.message);
        }
        let cause = match status {
            Some(255) | None => "cannot be reached",
            Some(126 | 127) => {
                "has no tala that runs; install one, or give its path in the hosts file"
            }
            _ if has("tala: ") || has("--guest") || has("\"usage\"") => {
                "its tala is older than this one; upgrade it"
            }
            _ => "runs something other than this tala",
        };
        self.with_last_words(cause, &complaints)
    }

    fn with_last_words(&self, cause: &str, complaints: &[String]) -> Error {
        let mut why = format!("{}{cause}", self.prefix);
        if let Some(last) = complaints.iter().rfind(|line| !line.is_empty()) {
            why += &format!(" ({})", text::excerpt(last, QUOTE_LIMIT));
        }
        Error::new(Code::Unavailable, why)
    }

    fn failure(&self, error: io::Error) -> Error {
        let (prefix, timeout) = (&self.prefix, humantime::format_duration(self.timeout));
        if error.kind() != ErrorKind::TimedOut {
            return Error::new(Code::TooLarge, format!("{prefix}has printed {error}"));
        }
        let why = format!("{prefix}timed out, with no answer within {timeout}");
        Error::new(Code::Unresponsive, why)
    }

    fn line_by(&mut self, deadline: Instant) -> Result<Option<String>> {
        self.child.line(deadline).map_err(|it| self.failure(it))
    }

    /// The next line of a command that goes on, which may be a heartbeat. `None` at its end.
    pub fn line(&mut self) -> Result<Option<String>> {
        self.line_by(Instant::now() + 2 * HEARTBEAT + self.timeout)
    }

    pub fn take_warnings(&mut self) -> Vec<String> {
        let complaints = self.child.take_complaints();
        self.warnings_among(&complaints)
    }

    fn warnings_among(&mut self, complaints: &[String]) -> Vec<String> {
        let mut warnings = std::mem::take(&mut self.warnings);
        let own = complaints.iter().filter_map(|it| it.strip_prefix("tala: "));
        warnings.extend(own.map(|it| self.quote(it)));
        warnings
    }

    fn quote(&self, said: &str) -> String {
        format!("{}{}", self.prefix, text::excerpt(said, QUOTE_LIMIT))
    }

    /// Like `finish`, for a command that may take long. It gives up if that `is_unwanted` at a heartbeat.
    pub fn finish_unless(mut self, is_unwanted: &dyn Fn() -> bool) -> Result<Option<Output>> {
        let mut first = self.line()?;
        while first.as_ref().is_some_and(String::is_empty) {
            if is_unwanted() {
                return Ok(None);
            }
            first = self.line()?;
        }
        let deadline = Instant::now() + self.timeout;
        let mut output = self.finish(deadline)?;
        output.lines.splice(..0, first);
        Ok(Some(output))
    }

    /// Reads the rest of its output. It fails if the link breaks.
    pub fn finish(mut self, deadline: Instant) -> Result<Output> {
        const OUTPUT_LIMIT: usize = 64 << 20;
        let (mut lines, mut length) = (Vec::new(), 0);
        while let Some(line) = self.line_by(deadline)? {
            length += size_of::<String>() + line.len();
            if length > OUTPUT_LIMIT {
                return Err(self.failure(io::Error::other("too much")));
            }
            lines.push(line);
        }
        let status = self.child.wait(deadline).map_err(|it| self.failure(it))?;
        let complaints = self.child.take_complaints();
        let Some(status @ 0..=3) = status.code() else {
            return Err(self.with_last_words("the link has broken", &complaints));
        };
        let mut errors = complaints.iter().flat_map(|it| serde_json::from_str(it));
        let status = match errors.next() {
            Some(Error { code, message }) => Err(Error::new(code, self.quote(&message))),
            None => Ok(status as u8),
        };
        Ok(Output {
            status,
            warnings: self.warnings_among(&complaints),
            prefix: self.prefix,
            lines,
        })
    }
}

impl Output {
    /// The JSON that it has printed, unless it has failed. A shell may have added lines after that.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        self.status.clone()?;
        let line = self.lines.iter().find(|line| !line.is_empty());
        serde_json::from_str(line.map_or("", String::as_str)).map_err(|error| {
            let why = text::excerpt(&error.to_string(), QUOTE_LIMIT);
            let why = format!("{}its answer is not understood: {why}", self.prefix);
            Error::new(Code::Corrupt, why)
        })
    }
}

fn command(host: Option<&Host>, guest: &Guest, words: &[OsString]) -> io::Result<Command> {
    let Some(host) = host else {
        let mut tala = Command::new(program::real_path()?);
        tala.args(words);
        return Ok(tala);
    };
    super::command::ssh(host, guest, words)
}
