//! The daemon's registry, and its feed of events.
//!
//! A scan works on the side and then swaps in a whole new registry, so readers neither wait for one nor see half.
//! The ledger is saved before its events are published, so the next daemon carries on from the same number.

use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use super::log::Log;
use super::watcher::Watcher;

use crate::api::Feed;
use crate::error::{Code, Error, Result};
use crate::os::threads::{lock, wait_until};
use crate::project::{Project, RegistrySettings, StateFile};
use crate::registry::{self, Event, Happening, Ledger, Registry, Scanned};
use crate::versioned::VersionedFile;

/// How many changes are kept from before the latest scan, and how many `scan_complete`s.
const KEPT_CHANGES: usize = 1000;
const KEPT_SCANS: usize = 100;

/// A scan that finds nothing writes nothing, yet takes a number. So the saved number runs this far ahead.
const RESERVE: u64 = 1000;

pub struct LiveRegistry {
    scanner: Mutex<Scanner>,
    published: Mutex<Published>,
    changed: Condvar,
}

struct Published {
    /// An error while the config has had no good registry settings. Messages flow all the same.
    registry: Result<Arc<Registry>>,
    events: Vec<Arc<Event>>,
    seq: u64,
    forgotten: u64,
    stopped: bool,
}

struct Scanner {
    project: Project,
    /// The last good ones, or why there have been none.
    settings: Result<RegistrySettings>,
    ledger: Ledger,
    /// The last result of this process with these settings. Stored entries may come from another parser.
    known: Vec<Scanned>,
    /// The event number in the saved ledger, or 0 if that is behind.
    reserved: u64,
    watcher: Arc<Watcher>,
    /// What was wrong at the last scan, so that it is logged once.
    complaints: Vec<String>,
    stopped: bool,
    log: Arc<Log>,
}

impl LiveRegistry {
    /// Makes the first scan, which finds what changed while no daemon ran.
    pub fn start(project: &Project, watcher: Arc<Watcher>, log: Arc<Log>) -> Result<Self> {
        let (ledger, corruption) = Ledger::open(&project.state(StateFile::Feed))?;
        corruption.inspect(|error| log.line(format_args!("{error}; rescanning")));

        let (known, complaints) = Default::default();
        let mut scanner = Scanner {
            project: project.clone(),
            reserved: 0,

            stopped: false,
            settings: project.registry_settings(),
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

    /// The time between periodic scans, as of the last one.
    pub fn scan_interval(&self) -> Duration {
        let scanner = lock(&self.scanner);
        scanner.settings.clone().unwrap_or_default().scan_interval
    }

    /// Scans now, and returns the events.
    pub fn scan(&self) -> Result<Feed> {
        let mut scanner = lock(&self.scanner);
        if scanner.stopped {
            return Err(Error::new(Code::Unavailable, "daemon: stopping"));
        }
        let (published, events) = scanner.scan()?;
        published.registry.clone()?;
        let outdated = std::mem::replace(&mut *lock(&self.published), published);
        self.changed.notify_all();
        drop(outdated);
        Ok(Feed {
            events,
            seq: scanner.ledger.seq,
        })
    }

    pub fn registry(&self) -> Result<Arc<Registry>> {
        lock(&self.published).registry.clone()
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

impl Scanner {
    fn scan(&mut self) -> Result<(Published, Vec<Arc<Event>>)> {
        let (began, mut complaints) = (Instant::now(), Vec::new());
        self.watcher
            .keep_watching(&self.project.config_in_force(), true);
        match self.project.registry_settings() {
            Ok(settings) => {
                if !self
                    .settings
                    .as_ref()
                    .is_ok_and(|old| old.paths == settings.paths)
                {
                    self.known.clear();
                }
                self.settings = Ok(settings);
            }
            Err(error) if self.settings.is_err() => self.settings = Err(error),
            Err(error) => complaints.push(format!("{error}; keeping the last good settings")),
        }
        let settings = match self.settings.clone() {
            Ok(settings) => settings,
            Err(error) => {
                self.complain(vec![error.message.clone()]);
                return Ok((self.published(Err(error)), Vec::new()));
            }
        };
        let mut watch = |folder: &_, name: Option<&_>| self.watcher.watch(folder, name);
        let files = registry::scan(&self.project.root, &settings, &self.known, &mut watch)?;
        self.watcher.sweep();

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
        self.complain(complaints);
        Ok((self.published(Ok(registry)), events))
    }

    /// Logs those of `complaints` that the last scan did not have.
    fn complain(&mut self, complaints: Vec<String>) {
        for complaint in &complaints {
            if !self.complaints.contains(complaint) {
                self.log.line(format_args!("{complaint}"));
            }
        }
        self.complaints = complaints;
    }

    fn published(&self, registry: Result<Arc<Registry>>) -> Published {
        Published {
            registry,
            events: self.ledger.events.clone(),
            seq: self.ledger.seq,
            forgotten: self.ledger.forgotten,
            stopped: false,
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
        saved.save(&self.project.state(StateFile::Feed))?;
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
