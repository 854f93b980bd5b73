//! The daemon's registry, and its feed of events.
//!
//! A scan works on the side and then swaps in a whole new registry, so readers neither wait for one
//! nor see half. The snapshot is saved before its events are published, so the next daemon carries
//! on from the same number.

use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use super::watcher::Watcher;
use crate::api::Feed;
use crate::error::{Code, Error, Result};
use crate::os::threads::{lock, wait_until};
use crate::project::{Log, RegistrySettings, StateFile, Store};
use crate::registry::{self, Event, EventKind, Extent, Registry, Scanned, Snapshot};
use crate::versioned::VersionedFile;

/// How many changes are kept from before the latest scan, and how many `scan_complete`s.
const KEPT_CHANGES: usize = 1000;
const KEPT_SCANS: usize = 100;

/// A scan that finds nothing writes nothing, yet takes a number. So the saved number runs this far
/// ahead.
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
    store: Store,
    /// The last good ones, or why there have been none.
    settings: Result<RegistrySettings>,
    snapshot: Snapshot,
    /// Why the saved one cannot be used, as when a later release has written it. It is then left
    /// as it is, and there is no registry.
    feed_error: Option<Error>,
    /// The result of the last scan, so that unchanged files are not parsed again.
    known: Vec<Scanned>,
    /// The event number in the saved snapshot, or 0 if that is behind.
    reserved: u64,
    watcher: Arc<Watcher>,
    /// What was wrong at the last scan, so that it is logged once.
    complaints: Vec<String>,
    log: Arc<Log>,
}

impl LiveRegistry {
    /// Makes the first scan, which finds what changed while no daemon ran.
    pub fn start(store: &Store, watcher: Arc<Watcher>, log: Arc<Log>) -> Result<Self> {
        let opened = Snapshot::open(&store.file(StateFile::Feed));
        let feed_error = opened.as_ref().err().cloned();
        let (snapshot, corruption) = opened.unwrap_or_default();
        if let Some(error) = corruption {
            log.line(format_args!("{error}; rescanning"));
        }
        let mut scanner = Scanner {
            store: store.clone(),
            reserved: 0,
            settings: settings(store),
            snapshot,
            feed_error,
            known: Vec::new(),
            watcher,
            complaints: Vec::new(),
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
        if lock(&self.published).stopped {
            return Err(Error::new(Code::Unavailable, "daemon: stopping"));
        }
        let (published, events) = scanner.scan()?;
        published.registry.clone()?;
        let outdated = std::mem::replace(&mut *lock(&self.published), published);
        self.changed.notify_all();
        drop(outdated);
        Ok(Feed {
            events,
            seq: scanner.snapshot.seq,
        })
    }

    pub fn registry(&self) -> Result<Arc<Registry>> {
        lock(&self.published).registry.clone()
    }

    /// A registry that also has the user's specs. Those are not watched, so it is read afresh.
    pub fn registry_with_user(&self) -> Result<Registry> {
        let scanner = lock(&self.scanner);
        let root = &scanner.store.root;
        let settings = scanner.settings.clone()?;
        let extent = Extent {
            user: true,
            ..Extent::default()
        };
        let mut specs = registry::scan(root, &settings, &extent, &scanner.known, None)?;
        scanner.snapshot.number(&mut specs);
        Ok(Registry::new(root, specs, &settings))
    }

    /// Sleeps until there are events after `since` or `deadline` comes. Without `since`, it only
    /// tells the number.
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

    /// Releases every waiter, and with `save`, gives back the numbers that were reserved and not
    /// used.
    pub fn stop(&self, save: bool) {
        let mut scanner = lock(&self.scanner);
        lock(&self.published).stopped = true;
        self.changed.notify_all();
        if save && let Err(error) = scanner.save(0) {
            scanner.log.line(&error);
        }
    }
}

impl Scanner {
    fn scan(&mut self) -> Result<(Published, Vec<Arc<Event>>)> {
        let began = Instant::now();
        let mut complaints = Vec::from_iter(self.reread_settings());
        let settings = match self.feed_error.clone().map_or(self.settings.clone(), Err) {
            Ok(settings) => settings,
            Err(error) => {
                self.complain(vec![error.message.clone()]);
                return Ok((self.published(Err(error)), Vec::new()));
            }
        };
        let root = &self.store.root;
        let mut watch = |folder: &_, name: Option<&_>| self.watcher.watch(folder, name);
        let extent = Extent::default();
        self.known = registry::scan(root, &settings, &extent, &self.known, Some(&mut watch))?;
        self.watcher.sweep();

        let mut events = self.snapshot.advance(&mut self.known);
        let registry = Arc::new(Registry::new(root, self.known.clone(), &settings));
        if !events.is_empty() || self.snapshot.has_new_readings {
            self.reserved = 0;
        }
        if settings.emit_change_telemetry {
            let prefix = &settings.telemetry_prefix;
            let telemetry = telemetry(&self.snapshot, &events, prefix, began.elapsed());
            events.push(self.snapshot.stamp(telemetry));
        }
        let events: Vec<Arc<Event>> = events.into_iter().map(Arc::new).collect();
        self.remember(&events);
        if self.snapshot.seq > self.reserved
            && let Err(error) = self.save(RESERVE)
        {
            complaints.push(error.message);
        }
        self.complain(complaints);
        Ok((self.published(Ok(registry)), events))
    }

    /// Returns a complaint if the settings are now bad and the last good ones stay in force.
    fn reread_settings(&mut self) -> Option<String> {
        if let Some(project) = &self.store.project {
            self.watcher.keep_watching(&project.config_path(), true);
        }
        match settings(&self.store) {
            Err(error) if self.settings.is_ok() => {
                return Some(format!("{error}; keeping the last good settings"));
            }
            settings => self.settings = settings,
        }
        None
    }

    /// Logs those of `complaints` that the last scan did not have.
    fn complain(&mut self, complaints: Vec<String>) {
        for complaint in &complaints {
            if !self.complaints.contains(complaint) {
                self.log.line(complaint);
            }
        }
        self.complaints = complaints;
    }

    fn published(&self, registry: Result<Arc<Registry>>) -> Published {
        Published {
            registry,
            events: self.snapshot.events.clone(),
            seq: self.snapshot.seq,
            forgotten: self.snapshot.forgotten,
            stopped: false,
        }
    }

    /// Adds `fresh` to the feed. Telemetry has its own allowance, so quiet scans never push a
    /// change out.
    fn remember(&mut self, fresh: &[Arc<Event>]) {
        let is_change = |event: &Arc<Event>| !matches!(event.what, EventKind::ScanComplete { .. });
        let events = std::mem::take(&mut self.snapshot.events);
        let changes = events.iter().filter(|event| is_change(event)).count();
        let mut surplus_scans = (events.len() - changes).saturating_sub(KEPT_SCANS);
        let mut surplus_changes = 0;
        if fresh.iter().any(is_change) {
            surplus_changes = changes.saturating_sub(KEPT_CHANGES);
        }
        for event in events {
            if is_change(&event) && surplus_changes > 0 {
                surplus_changes -= 1;
                self.snapshot.forgotten = event.seq;
            } else if !is_change(&event) && surplus_scans > 0 {
                surplus_scans -= 1;
            } else {
                self.snapshot.events.push(event);
            }
        }
        self.snapshot.events.extend_from_slice(fresh);
    }

    fn save(&mut self, reserve: u64) -> Result<()> {
        if self.feed_error.is_some() {
            return Ok(());
        }
        let mut saved = self.snapshot.clone();
        saved.seq += reserve;
        saved.save(&self.store.file(StateFile::Feed))?;
        self.reserved = saved.seq;
        Ok(())
    }
}

fn settings(store: &Store) -> Result<RegistrySettings> {
    match &store.project {
        Some(project) => project.registry_settings(),
        None => Err(Error::at(Code::Config, &store.root, "the checkout is gone")),
    }
}

fn telemetry(snapshot: &Snapshot, events: &[Event], prefix: &str, took: Duration) -> EventKind {
    let count = |is: fn(&EventKind) -> bool| events.iter().filter(|event| is(&event.what)).count();
    EventKind::ScanComplete {
        metric: format!("{prefix}.scan_complete"),
        scan: snapshot.scan,
        specs: snapshot.count(),
        added: count(|what| matches!(what, EventKind::Added(_))),
        modified: count(|what| matches!(what, EventKind::Modified { .. })),
        removed: count(|what| matches!(what, EventKind::Removed(_))),
        duration_ms: took.as_micros() as f64 / 1000.0,
    }
}
