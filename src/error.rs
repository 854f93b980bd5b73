//! The one error type: a code for programs and a sentence for people.

use std::path::Path;
use std::{fmt, io};

use serde::{Deserialize, Serialize};

/// The result of anything in tala that can fail.
pub type Result<T> = std::result::Result<T, Error>;

/// What kind of thing went wrong. Scripts see these names, so they never change.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    /// The command line or the request is malformed.
    Usage,
    /// The command needs a project and there is none.
    NoProject,
    /// No such session, spec, project or route.
    NotFound,
    /// The route does not take this method.
    Method,
    /// A name fits more than one thing.
    Ambiguous,
    /// The session is closed.
    Closed,
    /// The request contradicts what is already there.
    Conflict,
    /// The project's daemon is already running.
    Running,
    /// A stated limit was passed.
    TooLarge,
    /// The events asked for are no longer kept.
    TooOld,
    /// What was waited for did not come in time.
    Timeout,
    /// Nobody is left to answer the question.
    Ended,
    /// Its agent has stopped with no answer.
    Stalled,
    /// Its agent could not do it.
    Failed,
    /// Its asker has withdrawn it.
    Cancelled,
    /// Whoever waits for an answer has been asked something.
    Asked,
    /// The daemon is alive, and did not answer in time.
    Unresponsive,
    /// A setting has a bad value.
    Config,
    /// A stored file is damaged.
    Corrupt,
    /// A stored file is in a format from a later release.
    NewerFormat,
    /// The token is missing or wrong.
    Unauthorized,
    /// The request may have come from a web page.
    Forbidden,
    /// The daemon is full or stopping; a retry may work.
    Unavailable,
    /// The daemon cannot be reached from where this process runs, as from a sandbox.
    Unreachable,
    /// Whoever was reading standard output has gone.
    BrokenPipe,
    /// The operating system refused.
    #[serde(other)]
    Io,
}

/// A failure. It serializes as the `{"error", "code"}` of the command line and the routes.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Error {
    /// `what: why`, then the next step where there is one.
    #[serde(rename = "error")]
    pub message: String,
    /// What callers branch on; they never search `message`.
    pub code: Code,
}

impl Error {
    /// An error with this code and message.
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            code,
        }
    }

    /// This error, with more words at its end.
    pub fn and(mut self, more: impl AsRef<str>) -> Self {
        self.message += more.as_ref();
        self
    }

    /// A malformed command line or request.
    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(Code::Usage, message)
    }

    /// The refusal of a `value` for `what` that is none of the `words` that it takes.
    pub fn not_one_of(what: &str, value: impl fmt::Display, words: &[&str]) -> Self {
        let words = words.join(", ");
        Self::usage(format!("{what}: `{value}` is not one of {words}"))
    }

    /// An error about the file at `path`.
    pub fn at(code: Code, path: &Path, why: impl fmt::Display) -> Self {
        Self::new(code, format!("{}: {why}", path.display()))
    }

    /// A refusal by the operating system while doing `what`.
    pub fn io(what: impl fmt::Display, error: &io::Error) -> Self {
        Self::new(Code::Io, format!("{what}: {}", cause(error)))
    }

    /// The refusal of a file whose format is later than the one this release writes.
    pub fn newer_format(path: &Path, found: u64, known: u64) -> Self {
        let why = format!(
            "format {found} is newer than format {known}, which this tala reads; upgrade tala"
        );
        Self::at(Code::NewerFormat, path, why)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// The system's words for `error`, without the number that Rust appends.
pub fn cause(error: &io::Error) -> String {
    let mut text = error.to_string();
    if let Some(at) = text.find(" (os error ") {
        text.truncate(at);
    }
    text
}

/// Names the file in an I/O error.
pub trait AtPath<T> {
    /// Turns the error into `path: cause`.
    fn at(self, path: &Path) -> Result<T>;
}

impl<T> AtPath<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|error| Error::io(path.display(), &error))
    }
}
