//! How a tool's turn has ended, by what it tells a hook or writes in a file.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::text;
use crate::time::Timestamp;

/// The most characters that are kept of an error.
const ERROR_LIMIT: usize = 200;

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    #[default]
    Finished,
    /// By an error, as of the model's API.
    Failed,
    /// By its user.
    Interrupted,
}

#[derive(Clone)]
pub struct TurnEnd {
    pub at: Timestamp,
    pub ending: Ending,
    /// What has gone wrong, if it has failed.
    pub error: Option<String>,
}

impl TurnEnd {
    pub(super) fn new(at: Timestamp, ending: Ending) -> Self {
        let error = None;
        Self { at, ending, error }
    }

    pub(super) fn failed(at: Timestamp, error: Option<&str>) -> Self {
        Self {
            error: Some(error_line(error)),
            ..Self::new(at, Ending::Failed)
        }
    }
}

/// A file of the tool's that shows the end of a turn for which it runs no hook.
pub struct EndFile {
    pub path: fn(&Whereabouts<'_>) -> Option<PathBuf>,
    /// Gives the end that it shows last, unless a turn has begun since.
    pub read: fn(&Path) -> Option<TurnEnd>,
}

/// What a hook knows of where its tool's files are.
pub struct Whereabouts<'a> {
    pub folder: &'a Path,
    pub pid: u32,
    pub session: &'a str,
    pub transcript: Option<&'a Path>,
}

/// What most tools say at the end of a turn.
#[derive(Deserialize)]
struct Stop {
    /// A word such as `rate_limit`.
    error: Option<String>,
    last_assistant_message: Option<String>,
}

pub(super) fn last_assistant_message(json: &[u8]) -> Option<String> {
    serde_json::from_slice::<Stop>(json)
        .ok()?
        .last_assistant_message
}

pub(super) fn error(json: &[u8]) -> Option<String> {
    let stop: Stop = serde_json::from_slice(json).ok()?;
    let word = stop.error.filter(|it| it != "unknown");
    let words = word.map(|it| {
        if it.contains(' ') {
            it
        } else {
            it.replace('_', " ")
        }
    });
    words.or(stop.last_assistant_message)
}

/// `error` as a reason.
pub fn error_line(error: Option<&str>) -> String {
    let error = error.filter(|it| !it.trim().is_empty());
    text::excerpt(error.unwrap_or("an error"), ERROR_LIMIT)
}
