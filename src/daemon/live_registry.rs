//! The daemon's registry, and its feed of events.
//!
//! A scan works on the side and then swaps in a whole new registry, so readers neither wait for one nor see half.
//! The ledger is saved before its events are published, so the next daemon carries on from the same number.

use std::ffi::OsStr;
use std::path::Path;
use std::sync::mpsc::Sender;
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use super::log::Log;
use super::watcher::Watcher;
use super::{NEEDED, Notice};
use crate::api::Feed;
use crate::error::{Code, Error, Result, cause};
use crate::os::threads::{lock, wait_until};
use crate::project::{Config, Project};
use crate::registry::{self, Event, Happening, Ledger, Registry, Scanned};
use crate::versioned::VersionedFile;

const FILE: &str = "feed.json";

/// How many changes are kept from before the latest scan, and how many `scan_complete`s.
const KEPT_CHANGES: usize = 1000;
const KEPT_SCANS: usize = 100;

/// A scan that finds nothing writes nothing, yet takes a number. So the saved number runs this far ahead.
const RESERVE: u64 = 1000;

/// The longest time between scans without inotify.
const POLL_PERIOD: Duration = Duration::from_secs(1);

pub struct LiveRegistry {
    scanner: Mutex<Scanner>,
    published: Mutex<Published>,
    changed: Condvar,
}

struct Published {
    registry: Arc<Registry>,
    events: Vec<Arc<Event>>,
    seq: u64,
    forgotten: u64,
    stopped: bool,
}

struct Scanner {
    project: Project,
    config: Config,
    ledger: Ledger,
    /// The last result of this process with these settings. Stored entries may come from another parser.
    known: Vec<Scanned>,
    /// The event number in the saved ledger, or 0 if that is behind.
    reserved: u64,
    watcher: Option<Arc<Watcher>>,
    watches_home: bool,
    /// What was wrong at the last scan, so that it is logged once.
    complaints: Vec<String>,
    stopped: bool,
    log: Arc<Log>,
}

impl LiveRegistry {
    /// Makes the first scan, which finds what changed while no daemon ran.
    pub fn start(
        project: &Project,
        config: Config,
        notices: Sender<Notice>,
        log: Arc<Log>,
    ) -> Result<Self> {
        let (ledger, corruption) = Ledger::open(&project.state(FILE))?;
        corruption.inspect(|error| log.line(format_args!("{error}; rescanning")));
        let watcher = Watcher::start(notices)
            .inspect_err(|error| log_polling(&log, error))
            .ok();
        let (known, complaints) = Default::default();
        let mut scanner = Scanner {
            project: project.clone(),
            reserved: 0,
            watches_home: false,
            stopped: false,
            config,
            ledger,
            known,
            watcher,
            complaints,
            log,
        };
        let (published, _) = scanner.scan()?;
        Ok(Self {
            scanner: Mutex::new(scanner),
            published: Mutex::new(published),
            changed: Condvar::new(),
        })
    }

    /// From now on, a change to `daemon.json` or `state` also wakes the daemon. Its own start makes such changes.
    pub fn watch_home(&self) {
        let mut scanner = lock(&self.scanner);
        scanner.watches_home = true;
        scanner.watch_home();
    }

    /// The time between scans, and the idle timeout, as of the last scan.
    pub fn periods(&self) -> (Duration, Duration) {
        let scanner = lock(&self.scanner);
        let interval = scanner.config.registry.scan_interval;
        (
            if scanner.watcher.is_some() {
                interval
            } else {
                interval.min(POLL_PERIOD)
            },
            scanner.config.idle_timeout,
        )
    }

    /// Scans now, and returns the events.
    pub fn scan(&self) -> Result<Feed> {
        let mut scanner = lock(&self.scanner);
        if scanner.stopped {
            return Err(Error::new(Code::Unavailable, "daemon: stopping"));
        }
        let (published, events) = scanner.scan()?;
        let outdated = std::mem::replace(&mut *lock(&self.published), published);
        self.changed.notify_all();
        drop(outdated);
        Ok(Feed {
            events,
            seq: scanner.ledger.seq,
        })
    }

    pub fn registry(&self) -> Arc<Registry> {
        Arc::clone(&lock(&self.published).registry)
    }

    /// Sleeps until there are events after `since` or `deadline` comes. Without `since`, it only tells the number.
    pub fn events(&self, since: Option<u64>, deadline: Instant) -> Result<Feed> {
        let feed = wait_until(&self.published, &self.changed, deadline, |feed| {
            feed.stopped || since != Some(feed.seq)
        });
        let since = since.unwrap_or(feed.seq);
        if !(feed.forgotten..=feed.seq).contains(&since) {
            let how = if since > feed.seq {
                "from another feed"
            } else {
                "too old"
            };
            let why = format!(
                "since: {since} is {how}; read the specs again, and go on from {}",
                feed.seq
            );
            return Err(Error::new(Code::TooOld, why));
        }
        Ok(Feed {
            events: feed.events[feed.events.partition_point(|event| event.seq <= since)..].to_vec(),
            seq: feed.seq,
        })
    }

    /// Releases every waiter, and with `save`, gives back the numbers that were reserved and not used.
    pub fn stop(&self, save: bool) {
        let mut scanner = lock(&self.scanner);
        scanner.stopped = true;
        lock(&self.published).stopped = true;
        self.changed.notify_all();
        if save && let Err(error) = scanner.save(0) {
            scanner.log.line(format_args!("{error}"));
        }
    }
}

fn log_polling(log: &Log, error: &std::io::Error) {
    log.line(format_args!(
        "no inotify ({}); polling for changes every {POLL_PERIOD:?}",
        cause(error)
    ));
}

impl Scanner {
    fn scan(&mut self) -> Result<(Published, Vec<Arc<Event>>)> {
        let (began, mut complaints) = (Instant::now(), Vec::new());
        self.watch_home();
        match self.project.config() {
            Ok(config) => {
                if config.registry.paths != self.config.registry.paths {
                    self.known.clear();
                }
                self.config = config;
            }
            Err(error) => complaints.push(format!("{error}; keeping the last good settings")),
        }
        let (root, settings, known) = (
            self.project.root.clone(),
            self.config.registry.clone(),
            self.known.clone(),
        );
        let files = registry::scan(&root, &settings, &known, &mut |folder, name| {
            self.watch(folder, name)
        })?;
        self.watcher.iter().for_each(|watcher| watcher.sweep());

        let mut events = self.ledger.advance(files);
        self.known.clone_from(&self.ledger.entries);
        let registry = Arc::new(Registry::new(self.known.clone(), &settings));
        if !events.is_empty() {
            self.reserved = 0;
        }
        if settings.emit_change_telemetry {
            let telemetry = telemetry(
                &self.ledger,
                &events,
                &settings.telemetry_prefix,
                began.elapsed(),
            );
            events.push(self.ledger.stamp(telemetry));
        }
        let events: Vec<Arc<Event>> = events.into_iter().map(Arc::new).collect();
        self.remember(&events);
        if self.ledger.seq > self.reserved {
            complaints.extend(self.save(RESERVE).err().map(|error| error.message));
        }
        for complaint in complaints
            .iter()
            .filter(|complaint| !self.complaints.contains(complaint))
        {
            self.log.line(format_args!("{complaint}"));
        }
        self.complaints = complaints;
        let Ledger { seq, forgotten, .. } = self.ledger;
        Ok((
            Published {
                registry,
                events: self.ledger.events.clone(),
                seq,
                forgotten,
                stopped: false,
            },
            events,
        ))
    }

    fn watch_home(&mut self) {
        let (root, folder) = (self.project.root.clone(), self.project.folder());
        self.watch(&root, Some(".tala".as_ref()));
        self.watch(&folder, Some("config.json".as_ref()));
        if self.watches_home {
            let state = folder.join("state");
            ["daemon.json", "state"]
                .iter()
                .for_each(|name| self.watch(&folder, Some(name.as_ref())));
            NEEDED
                .iter()
                .for_each(|name| self.watch(&state, Some(name.as_ref())));
        }
    }

    fn watch(&mut self, folder: &Path, name: Option<&OsStr>) {
        if let Some(Err(error)) = self
            .watcher
            .as_ref()
            .map(|watcher| watcher.add(folder, name))
        {
            log_polling(&self.log, &error);
            self.watcher = None;
        }
    }

    /// Adds `fresh` to the feed. Telemetry has its own allowance, so quiet scans never push a change out.
    fn remember(&mut self, fresh: &[Arc<Event>]) {
        let Ledger {
            events, forgotten, ..
        } = &mut self.ledger;
        let is_change = |event: &Event| !matches!(event.what, Happening::ScanComplete { .. });
        let changes = events.iter().filter(|event| is_change(event)).count();
        let mut surplus_scans = (events.len() - changes).saturating_sub(KEPT_SCANS);
        let mut surplus_changes = if fresh.iter().any(|event| is_change(event)) {
            changes.saturating_sub(KEPT_CHANGES)
        } else {
            0
        };
        events.retain(|event| {
            let surplus = if is_change(event) {
                &mut surplus_changes
            } else {
                &mut surplus_scans
            };
            let Some(less) = surplus.checked_sub(1) else {
                return true;
            };
            *surplus = less;
            if is_change(event) {
                *forgotten = event.seq;
            }
            false
        });
        events.extend_from_slice(fresh);
    }

    fn save(&mut self, reserve: u64) -> Result<()> {
        let saved = Ledger {
            seq: self.ledger.seq + reserve,
            ..self.ledger.clone()
        };
        saved.save(&self.project.state(FILE))?;
        self.reserved = saved.seq;
        Ok(())
    }
}

fn telemetry(ledger: &Ledger, events: &[Event], prefix: &str, took: Duration) -> Happening {
    let count = |is: fn(&Happening) -> bool| events.iter().filter(|event| is(&event.what)).count();
    Happening::ScanComplete {
        metric: format!("{prefix}.scan_complete"),
        scan: ledger.scan,
        specs: ledger.entries.len(),
        added: count(|what| matches!(what, Happening::Added(_))),
        modified: count(|what| matches!(what, Happening::Modified { .. })),
        removed: count(|what| matches!(what, Happening::Removed(_))),
        duration_ms: took.as_micros() as f64 / 1000.0,
    }
}
