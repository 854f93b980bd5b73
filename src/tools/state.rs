//! What the readers of the tools' own state files share.
//!
//! No tool documents those files. So a reader never fails: whatever is missing, stale, cut short,
//! huge or of a new shape gives no report, and the agent's state is then `unknown`.

use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::keyword::keyword_enum;
use crate::os::files::{self, Regular};
use crate::time::Timestamp;

/// The most bytes that are read of any one file.
pub const READ_LIMIT: usize = 1 << 20;

/// The most characters that are kept of a label.
pub const LABEL_LIMIT: usize = 200;

/// The system gives the start of a process to the second, and a file's time to some milliseconds.
const CLOCK_SLACK: Duration = Duration::from_secs(2);

keyword_enum! {
    /// What a running agent is doing.
    State {
        Working = "working",
        Idle = "idle",
        /// It waits for its user, as at a permission prompt.
        Waiting = "waiting",
        Suspended = "suspended",
        Unknown = "unknown",
    }
}

/// Each function takes the tool's folder first.
pub struct StateFiles {
    /// Given all the tool's running agents, gives a report for each, in their order.
    pub read: fn(&Path, &[Instance]) -> Vec<Option<Report>>,
    pub labels: fn(&Path, &Instance) -> Labels,
    /// The files and folders of which one changes when an agent's report or labels do.
    pub sources: fn(&Path, &Instance) -> Vec<PathBuf>,
}

/// Given the tool's folder, a conversation, its directory and all the tool's running agents, gives
/// the index of the one that began that conversation as it opened.
pub type OpenerFinder = fn(&Path, &str, &Path, &[Instance]) -> Option<usize>;

/// A running agent, as the process table shows it.
#[derive(Clone)]
pub struct Instance {
    /// Its processes, each with its start as the system writes it.
    pub processes: Vec<(u32, String)>,
    pub started_at: Timestamp,
    pub directory: PathBuf,
    pub is_headless: bool,
    /// Whether it works in a new worktree of `directory`.
    pub in_new_worktree: bool,
    /// Its conversation, if a hook has told.
    pub session: Option<String>,
    /// Its tool's folder, if a hook has told. It may have been started with one of its own.
    pub folder: Option<PathBuf>,
    /// The file with its conversation, if a hook has told.
    pub transcript: Option<PathBuf>,
}

impl Instance {
    /// Whether something that happened at `time` can have been this agent's doing.
    pub fn was_running_at(&self, time: Timestamp) -> bool {
        time.age(self.started_at) <= CLOCK_SLACK
    }
}

/// What a tool's files say of one agent.
#[derive(Clone)]
pub struct Report {
    pub state: State,
    pub since: Option<Timestamp>,
    /// Whether the files cannot tell `working` from `waiting`, so that a hook knows better.
    pub may_be_waiting: bool,
    /// Where it works, if that is not where its process is.
    pub directory: Option<PathBuf>,
    /// The spec that it runs as.
    pub agent: Option<String>,
    /// The tool's id for the conversation.
    pub session: Option<String>,
    /// The file with that conversation.
    pub transcript: Option<PathBuf>,
}

impl Report {
    pub fn new(state: State, since: Option<Timestamp>) -> Self {
        Self {
            state,
            since: if state == State::Unknown { None } else { since },
            may_be_waiting: false,
            directory: None,
            agent: None,
            session: None,
            transcript: None,
        }
    }
}

/// What a tool says of an agent for people to read. A title may come from a prompt.
#[derive(Clone, Default, Deserialize, PartialEq, Serialize)]
pub struct Labels {
    pub title: Option<String>,
    /// Why it waits for its user.
    pub waiting_for: Option<String>,
    /// Its pane in tmux.
    pub pane: Option<String>,
}

impl Labels {
    /// These, with the `others` for any that is missing or blank, each cut to a line's length.
    pub fn or(self, others: Self) -> Self {
        let either = |own: Option<String>, other: Option<String>| {
            let mut texts = own.into_iter().chain(other);
            let text = texts.find(|text| !text.trim().is_empty())?;
            Some(text.chars().take(LABEL_LIMIT).collect())
        };
        Self {
            title: either(self.title, others.title),
            waiting_for: either(self.waiting_for, others.waiting_for),
            pane: either(self.pane, others.pane),
        }
    }
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&files::read(path, READ_LIMIT).ok()?).ok()
}

pub fn modified(path: &Path) -> Option<Timestamp> {
    Some(path.metadata().ok()?.modified().ok()?.into())
}

/// Gives the last records of a file of JSON lines to `look`, newest first, until it answers.
///
/// There is no answer if a line is cut short or no `T`, or if none comes within the read limit.
pub fn search_backward<T: DeserializeOwned, A>(
    path: &Path,
    mut look: impl FnMut(T) -> Option<A>,
) -> Option<A> {
    let opened = Regular::open(path).ok()?;
    let mut start = opened.metadata.len();
    let earliest = start.saturating_sub(READ_LIMIT as u64);
    // From `start` to the end of the last line that has not been looked at.
    let mut rest = Vec::new();
    let mut step = 8 << 10;
    while start > earliest {
        let length = (start - earliest).min(step);
        start -= length;
        step *= 2;
        let mut piece = vec![0; length as usize];
        opened.file.read_exact_at(&mut piece, start).ok()?;
        rest.splice(..0, piece);
        while !rest.is_empty() {
            let line_start = match rest.iter().rposition(|&byte| byte == b'\n') {
                Some(newline) => newline,
                None if start == 0 => 0,
                None => break,
            };
            let line = rest.split_off(line_start);
            if !line.trim_ascii().is_empty()
                && let Some(answer) = look(serde_json::from_slice(&line).ok()?)
            {
                return Some(answer);
            }
        }
    }
    None
}
