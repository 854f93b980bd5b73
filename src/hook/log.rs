//! A hook's failures and skipped deliveries, in the log of its project.

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{env, thread};

use crate::error::Error;
use crate::os::threads;
use crate::project::{Log, Project, Repository, StateFile, Store};
use crate::time::Timestamp;
use crate::tools::Tool;

/// A line that a hook has logged.
pub struct Problem {
    pub at: Timestamp,
    pub log: PathBuf,
    pub text: String,
}

/// Where one call of a hook writes its lines.
#[derive(Clone)]
pub struct HookLog {
    /// What they begin with, as in `hook claude Stop`.
    prefix: String,
    /// Those so far. A waiter may meet the same trouble twice a second, and logs it once.
    written: Arc<Mutex<Vec<String>>>,
}

impl HookLog {
    pub fn new(tool: &str, event: &str, is_waiter: bool) -> Self {
        let flag = if is_waiter { " --wake" } else { "" };
        Self {
            prefix: format!("hook {tool} {event}{flag}"),
            written: Arc::default(),
        }
    }

    pub fn line(&self, store: &Store, text: impl Display) {
        let line = format!("{}: {text}", self.prefix);
        let mut written = threads::lock(&self.written);
        if !written.contains(&line)
            && store.exists()
            && store.require_own().is_ok()
            && let Ok(log) = Log::open(store.file(StateFile::Log), |_| {})
        {
            log.line(&line);
            written.push(line);
        }
    }

    /// Logs `error` in the project around `directory`, or else around the working directory.
    pub fn failure(&self, directory: Option<PathBuf>, error: &Error) {
        let directory = directory.or_else(|| env::current_dir().ok());
        let real = directory.and_then(|directory| directory.canonicalize().ok());
        if let Some(project) = real.as_deref().and_then(Project::nearest) {
            self.line(&project.store(), error);
        }
    }

    /// Has a line logged in `store` if this process is about to be ended, after `limit`.
    pub fn if_time_runs_out(&self, store: &Store, limit: Duration) {
        let (log, store) = (self.clone(), store.clone());
        let _ = threads::spawn(move || {
            thread::sleep(limit - Duration::from_millis(150));
            log.line(
                &store,
                "out of time, as when a daemon is starting or does not answer",
            );
        });
    }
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
