//! The daemon's main thread. It sleeps until files change or a timer runs out, and then checks the
//! daemon's own files, reads the config, has the specs scanned, or decides to stop.

use std::path::Path;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use super::lock::DaemonLock;
use super::shared::{Daemon, Notice};
use crate::agent::Register;
use crate::error::{Code, Result};
use crate::project::{Project, Repository, SHORT_IDLE_TIMEOUT, StateFile, Store};
use crate::time;

/// Without one of these, the daemon is of no use and makes way for another.
const NEEDED: [StateFile; 5] = [
    StateFile::InnerSocket,
    StateFile::Journal,
    StateFile::Lock,
    StateFile::Socket,
    StateFile::Token,
];

/// A burst of changes, such as an editor's save by rename, is over after this much quiet.
const QUIET: Duration = Duration::from_millis(15);
/// Changes that never pause are still served this often.
const LONGEST_BURST: Duration = Duration::from_millis(250);

/// After a scan, a periodic one or one for a session's sake waits this many times as long as that
/// took. So they take little of a core however many specs there are.
const SCAN_PAUSE: u32 = 20;

/// How long a missing `daemon.json` is left missing, in case all of `.tala` is being removed.
const REMOVAL: Duration = Duration::from_millis(500);

/// How long the daemon of `store` stays without being used.
pub fn idle_timeout(store: &Store) -> Result<Duration> {
    let project = store.project.as_ref();
    project.map_or(Ok(SHORT_IDLE_TIMEOUT), Project::idle_timeout)
}

pub struct Supervisor<'a> {
    pub daemon: &'a Daemon,
    pub lock: &'a mut DaemonLock,
    pub notices: Receiver<Notice>,
    pub idle_timeout: Duration,
}

impl Supervisor<'_> {
    /// Runs until there is a reason to stop, and returns that for the log.
    pub fn run(&mut self) -> String {
        self.watch_own_files();
        // This look is for what happened before the watches were in place.
        if let Some(reason) = self.tend_own_files() {
            return reason;
        }
        let daemon = self.daemon;
        Register::tidy(&daemon.store.repository);
        Repository::tidy_list();
        let mut scanned = Instant::now();
        let mut scan_time = Duration::ZERO;
        let mut has_new_session = false;
        loop {
            let Some(until_idle) = self.idle_timeout.checked_sub(daemon.usage.idle_for()) else {
                return format!("idle for {}", humantime::format_duration(self.idle_timeout));
            };
            let pause = scan_time * SCAN_PAUSE;
            let mut period = daemon
                .watcher
                .period(daemon.live.scan_interval().max(pause));
            if has_new_session {
                period = period.min(pause);
            }
            let due = scanned + period;
            let until_due = time::left(due).unwrap_or_default();
            match self.next_notice(until_idle.min(until_due)) {
                Some(Notice::Stop(reason)) => return reason,
                Some(Notice::Session) if !has_new_session => {
                    has_new_session = true;
                    continue;
                }
                Some(Notice::Session) | None if Instant::now() < due => continue,
                _ => has_new_session = false,
            }
            if let Some(reason) = self.tend_own_files() {
                return reason;
            }
            // A broken config is reported by the scan, and the last good value stays.
            if let Ok(idle_timeout) = idle_timeout(&daemon.store) {
                self.idle_timeout = idle_timeout;
            }
            let began = Instant::now();
            if let Err(error) = daemon.live.scan()
                && !matches!(error.code, Code::Config | Code::NewerFormat)
            {
                daemon.log.line(format_args!("scan failed: {error}"));
            }
            scanned = Instant::now();
            scan_time = scanned - began;
        }
    }

    /// Whether the daemon's files are where clients will look for them.
    pub fn has_own_files(&self) -> bool {
        // The working directory is the state folder, wherever that has been moved.
        NEEDED.iter().all(|file| Path::new(file.name()).exists())
            && self.has_own_project()
            && self.daemon.sessions.is_intact()
            && self.lock.is_in_place()
    }

    /// Whether its checkout is still there, with this store and any link to it.
    fn has_own_project(&self) -> bool {
        let store = &self.daemon.store;
        let Some(project) = &store.project else {
            return true;
        };
        let is_linked = !project.has_own_config() || project.state_path().exists();
        is_linked && store.present_project().is_some()
    }

    /// Waits up to `patience` for a notice, and then for the end of the burst that it begins.
    fn next_notice(&self, patience: Duration) -> Option<Notice> {
        let mut notice = self.notices.recv_timeout(patience).ok()?;
        let began = Instant::now();
        while matches!(notice, Notice::Look) && began.elapsed() < LONGEST_BURST {
            match self.notices.recv_timeout(QUIET) {
                Ok(Notice::Session) => {}
                Ok(next) => notice = next,
                Err(_) => break,
            }
        }
        Some(notice)
    }

    fn watch_own_files(&self) {
        let Daemon { store, watcher, .. } = self.daemon;
        if let Some(project) = &store.project {
            watcher.keep_watching(&project.root.join(".git"), false);
            watcher.keep_watching(&project.folder(), true);
            watcher.keep_watching(&project.state_path(), true);
            watcher.keep_watching(&project.daemon_file_path(), true);
        }
        watcher.keep_watching(&store.daemon_file_path(), false);
        for file in NEEDED {
            // Only their names matter, because every message is a write in this folder.
            watcher.keep_watching(&store.file(file), false);
        }
    }

    /// Puts `daemon.json` right if need be. Returns the reason to stop, if there is one.
    fn tend_own_files(&mut self) -> Option<String> {
        let is_findable = self.lock.leads_to(self.daemon.port);
        if !is_findable {
            // It may only be the first of many files to go.
            let _ = time::poll_until(REMOVAL, || Ok(!self.has_own_files()));
        }
        if !self.has_own_files() {
            return Some(
                "its checkout, its .tala or a file that it needs was changed, deleted or moved"
                    .into(),
            );
        }
        if is_findable {
            return None;
        }
        let published = self.lock.publish(self.daemon.port, &self.daemon.instance);
        published.err().map(|error| error.message)
    }
}
