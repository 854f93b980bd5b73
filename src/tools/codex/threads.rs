//! What each window of Codex is doing, by Codex's own files.
//!
//! Codex calls a conversation a thread, and writes each to a rollout file. That file names the
//! thread's directory and no process, so threads are matched to windows by place and time.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Read};
use std::iter::zip;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::os::files::{self, Regular};
use crate::project::git;
use crate::time::Timestamp;
use crate::tools::ending::{Ending, TurnEnd};
use crate::tools::state::{self, Instance, Labels, READ_LIMIT, Report, State};

/// It gains a line whenever a thread is named.
const INDEX: &str = "session_index.jsonl";
/// It has a file for each thread that Codex has loaded.
const LOCKS: &str = "thread-writer-locks";

const DAY_MILLIS: u64 = 86_400_000;
/// A window that has been open for longer is only matched to the threads of its last days.
const MOST_DAYS: u64 = 60;

/// A line of a rollout file, less the conversation's text.
#[derive(Deserialize)]
struct Line {
    timestamp: Option<Timestamp>,
    #[serde(rename = "type")]
    kind: String,
    payload: Payload,
}

#[derive(Deserialize)]
struct Payload {
    #[serde(rename = "type")]
    kind: Option<String>,
    id: Option<String>,
    timestamp: Option<Timestamp>,
    cwd: Option<PathBuf>,
    originator: Option<String>,
    /// A word, or for a subagent's thread, an object.
    source: Option<serde_json::Value>,
    arguments: Option<serde_json::Value>,
    error: Option<serde_json::Value>,
}

struct Thread {
    rollout: PathBuf,
    id: Option<String>,
    directory: PathBuf,
    created: Timestamp,
    modified: Timestamp,
    is_headless: bool,
}

pub fn read_state(folder: &Path, agents: &[Instance]) -> Vec<Option<Report>> {
    let Some(oldest) = agents.iter().min_by_key(|agent| agent.started_at) else {
        return Vec::new();
    };
    let threads = threads_written_during(oldest, folder);
    let report = |agent| {
        let thread = thread_of(agent, agents, &threads)?;
        Some(Report {
            directory: Some(thread.directory.clone()),
            session: thread.id.clone(),
            transcript: Some(thread.rollout.clone()),
            ..activity(thread).unwrap_or(Report::new(State::Unknown, None))
        })
    };
    agents.iter().map(report).collect()
}

pub fn labels(folder: &Path, agent: &Instance) -> Labels {
    #[derive(Deserialize)]
    struct Named {
        id: Option<String>,
        thread_name: Option<String>,
    }
    let is_own = |line: &Named| line.id.is_some() && line.id == agent.session;
    let name = |line: Named| is_own(&line).then_some(line.thread_name)?;
    Labels {
        title: state::search_backward(&folder.join(INDEX), name),
        ..Labels::default()
    }
}

pub fn sources(folder: &Path, agent: &Instance) -> Vec<PathBuf> {
    let shared = [INDEX, LOCKS].map(|name| folder.join(name));
    agent.transcript.iter().cloned().chain(shared).collect()
}

/// The threads that have been written to since `agent` started. Only the folders of its days are
/// read, and those of the threads that Codex has loaded, which may be resumed ones.
fn threads_written_during(agent: &Instance, folder: &Path) -> Vec<Thread> {
    let today = Timestamp::now().millis() / DAY_MILLIS;
    let first_day = (agent.started_at.millis() / DAY_MILLIS).max(today.saturating_sub(MOST_DAYS));
    let loaded = loaded_threads(folder).into_iter();
    let days = (first_day..=today).chain(loaded.map(|created| created.millis() / DAY_MILLIS));
    // The folders go by local time, which may be a day off.
    let mut nearby_days = BTreeSet::new();
    for day in days {
        nearby_days.extend(day.saturating_sub(1)..=day + 1);
    }
    let mut threads = Vec::new();
    for day in nearby_days {
        let date = Timestamp::from_millis(day * DAY_MILLIS).to_string()[..10].replace('-', "/");
        for rollout in files::children(&folder.join("sessions").join(date)) {
            let modified = state::modified(&rollout).unwrap_or_default();
            if agent.was_running_at(modified) {
                threads.extend(read_thread(rollout, modified));
            }
        }
    }
    threads
}

/// When each thread that Codex has loaded was created.
fn loaded_threads(folder: &Path) -> Vec<Timestamp> {
    let created = |lock: PathBuf| creation_time(lock.file_name()?.to_str()?);
    let locks = files::children(&folder.join(LOCKS));
    locks.filter_map(created).collect()
}

/// A thread's id is a UUID of version 7, which begins with the time.
fn creation_time(id: &str) -> Option<Timestamp> {
    let millis = u64::from_str_radix(&id.get(..13)?.replace('-', ""), 16).ok()?;
    Some(Timestamp::from_millis(millis))
}

fn read_thread(rollout: PathBuf, modified: Timestamp) -> Option<Thread> {
    let file = Regular::open(&rollout).ok()?.file;
    let mut first = Vec::new();
    let mut reader = BufReader::new(file.take(READ_LIMIT as u64));
    reader.read_until(b'\n', &mut first).ok()?;
    let line: Line = serde_json::from_slice(&first).ok()?;
    let meta = line.payload;
    if line.kind != "session_meta" || meta.source.is_some_and(|source| source.is_object()) {
        return None;
    }
    Some(Thread {
        rollout,
        id: meta.id,
        directory: meta.cwd?.canonicalize().ok()?,
        created: meta.timestamp.or(line.timestamp)?,
        modified,
        is_headless: meta.originator.is_some_and(|name| name.ends_with("exec")),
    })
}

/// Whether `agent` works where a thread in `directory` does.
fn works_in(agent: &Instance, directory: &Path) -> bool {
    if !agent.in_new_worktree {
        return agent.directory == directory;
    }
    git::Checkout::around(directory).is_some_and(|new| {
        let own = git::Checkout::around(&agent.directory);
        own.is_some_and(|own| new.top != own.top && new.is_of_same_repository(&own))
    })
}

/// Whether `thread` could be the one that `agent` shows.
fn may_show(agent: &Instance, thread: &Thread) -> bool {
    works_in(agent, &thread.directory)
        && agent.was_running_at(thread.modified)
        && (agent.is_headless || !thread.is_headless)
        && (agent.was_running_at(thread.created) || has_resumed(agent, thread))
}

/// The thread that `agent` shows, if that can be told.
fn thread_of<'a>(agent: &Instance, all: &[Instance], threads: &'a [Thread]) -> Option<&'a Thread> {
    if agent.session.is_some() {
        return threads.iter().find(|thread| thread.id == agent.session);
    }
    let is_claimed = |id: &Option<String>| id.is_some() && all.iter().any(|it| it.session == *id);
    let mut unclaimed = Vec::from_iter(threads.iter().filter(|it| !is_claimed(&it.id)));
    let mut own = unclaimed.clone();
    own.retain(|thread| may_show(agent, thread));
    let mut windows = Vec::from_iter(all.iter().filter(|it| it.session.is_none()));
    windows.retain(|window| own.iter().any(|thread| may_show(window, thread)));
    if windows.len() < 2 {
        return own.into_iter().max_by_key(|thread| thread.modified);
    }
    windows.sort_by_key(|window| window.started_at);
    unclaimed.retain(|thread| windows.iter().any(|window| may_show(window, thread)));
    unclaimed.sort_by_key(|thread| thread.created);
    if !took_turns(&windows, &unclaimed) {
        return None;
    }
    let mut pairs = zip(windows, unclaimed);
    let (_, thread) = pairs.find(|(window, _)| window.processes == agent.processes)?;
    Some(thread)
}

/// A window begins a thread as it opens. So windows and threads, both oldest first, are pairs if
/// each thread was begun before the next window opened.
fn took_turns(windows: &[&Instance], threads: &[&Thread]) -> bool {
    let open_at = |time| windows.iter().filter(|it| it.was_running_at(time)).count();
    let counts = threads.iter().map(|thread| open_at(thread.created));
    counts.eq(1..=windows.len())
}

/// Whether a turn has begun in `thread` since `agent` started. That is how a resumed thread is told
/// from one that an earlier window left behind.
fn has_resumed(agent: &Instance, thread: &Thread) -> bool {
    let began = |line: Line| match line.payload.kind.as_deref() {
        Some("task_started") => line.timestamp,
        _ => None,
    };
    state::search_backward(&thread.rollout, began).is_some_and(|at| agent.was_running_at(at))
}

/// The state by the last turn that began or ended in `thread`.
fn activity(thread: &Thread) -> Option<Report> {
    let mut has_output = false;
    let mut asked_for_permission = false;
    state::search_backward(&thread.rollout, |line: Line| {
        let state = match line.payload.kind?.as_str() {
            "task_complete" | "turn_aborted" => State::Idle,
            // The file does not say whether the user has answered.
            "task_started" if asked_for_permission => State::Unknown,
            "task_started" => State::Working,
            "function_call_output" => {
                has_output = true;
                return None;
            }
            "function_call" if !has_output => {
                let arguments = line.payload.arguments?;
                asked_for_permission |= arguments.as_str()?.contains("require_escalated");
                return None;
            }
            _ => return None,
        };
        Some(Report {
            may_be_waiting: state != State::Idle,
            ..Report::new(state, line.timestamp)
        })
    })
}

/// No hook reports a turn that has failed.
pub fn read_end(rollout: &Path) -> Option<TurnEnd> {
    let end = |line: Line| {
        let at = line.timestamp?;
        let end = match (line.payload.kind?.as_str(), line.payload.error) {
            ("task_complete", Some(error)) => TurnEnd::failed(at, error["message"].as_str()),
            ("task_complete", None) => TurnEnd::new(at, Ending::Finished),
            ("turn_aborted", _) => TurnEnd::new(at, Ending::Interrupted),
            ("task_started" | "function_call", _) => return Some(None),
            _ => return None,
        };
        Some(Some(end))
    };
    state::search_backward(rollout, end)?
}

/// Windows begin their first threads in the order in which they open. So each window that no hook
/// has yet placed takes the next loaded thread, and the one that takes `session` is its opener.
pub fn find_opener(
    folder: &Path,
    session: &str,
    directory: &Path,
    agents: &[Instance],
) -> Option<usize> {
    let created = creation_time(session).unwrap_or_else(Timestamp::now);
    let sessions = agents.iter().filter_map(|agent| agent.session.as_deref());
    let placed: Vec<Timestamp> = sessions.filter_map(creation_time).collect();
    let mut earlier = loaded_threads(folder);
    earlier.retain(|time| *time < created && !placed.contains(time));
    earlier.sort();
    let mut windows = Vec::from_iter(agents.iter().enumerate());
    windows.retain(|(_, window)| window.session.is_none());
    windows.sort_by_key(|(_, window)| window.started_at);
    for (index, window) in windows {
        if let Some(first) = earlier.iter().position(|&time| window.was_running_at(time)) {
            earlier.remove(first);
        } else if window.was_running_at(created)
            && !window.is_headless
            && works_in(window, directory)
        {
            return Some(index);
        }
    }
    None
}
