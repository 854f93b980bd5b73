//! A hook's failures and skipped deliveries, in the log of its project.

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;
use std::{env, thread};

use super::TIME_LIMIT;
use super::call::Options;
use crate::error::Error;
use crate::os::threads;
use crate::project::{Log, Project, Repository, StateFile, Store};
use crate::time::Timestamp;
use crate::tools::Tool;

/// What this process's lines begin with, as in `hook claude Stop`.
static START: OnceLock<String> = OnceLock::new();

/// A line that a hook has logged.
pub struct Problem {
    pub at: Timestamp,
    pub log: PathBuf,
    pub text: String,
}

pub fn begin(options: &Options) {
    let flag = if options.wake { " --wake" } else { "" };
    START.get_or_init(|| format!("hook {} {}{flag}", options.tool, options.event));
}

/// Logs `text` in `store`. A waiter may meet the same trouble twice a second, and logs it once.
pub fn line(store: &Store, text: impl Display) {
    static LOGGED: Mutex<Vec<String>> = Mutex::new(Vec::new());
    let line = format!("{}: {text}", START.get_or_init(String::new));
    let mut logged = threads::lock(&LOGGED);
    if !logged.contains(&line)
        && store.exists()
        && store.require_own().is_ok()
        && let Ok(log) = Log::open(store.file(StateFile::Log), |_| {})
    {
        log.line(&line);
        logged.push(line);
    }
}

/// Logs `error` in the project around `directory`, or else around the working directory.
pub fn failure(directory: Option<PathBuf>, error: &Error) {
    let directory = directory.or_else(|| env::current_dir().ok());
    let real = directory.and_then(|directory| directory.canonicalize().ok());
    if let Some(project) = real.as_deref().and_then(Project::nearest) {
        line(&project.store(), error);
    }
}

/// Has a line logged in `store` if the time limit is about to end this process.
pub fn if_time_runs_out(store: &Store) {
    let store = store.clone();
    let _ = threads::spawn(move || {
        thread::sleep(TIME_LIMIT - Duration::from_millis(150));
        line(
            &store,
            "out of time, as when a daemon is starting or does not answer",
        );
    });
}

/// The last that a hook of `tool` has logged, in the project `here` or in any on the user's list.
pub fn latest_problem(tool: &Tool, here: Option<&Project>) -> Option<Problem> {
    let listed = Repository::listed().into_iter().flat_map(|it| it.stores());
    let stores = listed.chain(here.map(Project::store)).filter(Store::exists);
    let problems = stores.filter_map(|store| {
        let log = store.file(StateFile::Log);
        let (at, text) = Log::latest(&log, &format!("hook {tool} "))?;
        Some(Problem { at, log, text })
    });
    problems.max_by_key(|problem| problem.at)
}
