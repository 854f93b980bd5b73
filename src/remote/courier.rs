//! When to fetch. While a question is open, one `tala wait --courier` does so for each store and
//! host, over one ssh.

use std::fmt::Display;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant, SystemTime};
use std::{env, thread};

use super::backoff::Backoff;
use super::hosts::Host;
use super::ledger::{Entry, Ledger, Peer};
use super::link::Link;
use crate::agent::Me;
use crate::client::PATIENCE;
use crate::error::{AtPath, Code, Error, Result};
use crate::os::{files, program, sys, threads};
use crate::project::{Log, StateFile, Store};
use crate::session::QUESTION_LIFE;
use crate::time::Timestamp;
use crate::versioned::VersionedFile;

/// The extension of the file that a courier holds. It ends when that is removed. The file dates
/// from the last look for late answers.
pub(super) const HOLD: &str = "courier";

/// How often whoever waits sees to it that the couriers run.
pub const RESUME_PERIOD: Duration = Duration::from_secs(2);
/// With no open question, how often `tala wait` fetches, and the least time between two couriers.
const FETCH_PERIOD: Duration = Duration::from_secs(10);
const SHORTEST_GAP: Duration = Duration::from_secs(10);
/// Whoever looks whether a courier runs holds its file for a moment.
const LOCK_PATIENCE: Duration = Duration::from_millis(500);

/// Waits until no ledger of `me` is being changed. A copy can be read before its entry is saved.
pub fn await_ledgers(me: &Me) {
    for link in links(me, |_| true).into_iter().flatten() {
        let _ = link.change(|_| Ok(()));
    }
}

/// The links of `me` whose ledgers fit. One whose host is no longer listed is an error.
fn links(me: &Me, fits: impl Fn(&Ledger) -> bool) -> Vec<Result<Link>> {
    let mut links = Vec::new();
    for store in me.stores() {
        for ledger in Ledger::all(&store).iter().filter(|it| fits(it)) {
            links.push(Link::new(&store, &ledger.host));
        }
    }
    links
}

/// The links from which `me` may expect something: those that it has used in the last day, and those
/// with a question that has not been seen to end.
pub fn expected(me: &Me, name: &str) -> Vec<Result<Link>> {
    let is_due = |entry: &Entry| {
        let is_own = entry.own.name == name
            || (entry.own.conversation.is_some() && entry.own.conversation == me.conversation());
        is_own && (entry.original.is_question() || entry.at.age(Timestamp::now()) < QUESTION_LIFE)
    };
    links(me, |ledger| ledger.entries.iter().any(is_due))
}

/// The link of `me` to `host`, and the session that has the copies of its messages to `address` there.
pub fn towards(me: &Me, host: &Host, address: &str) -> Result<(Link, String)> {
    let place = Peer::at(address).place;
    let links = links(me, |ledger| ledger.host == host.name);
    for link in links.into_iter().flatten() {
        let entries = link.ledger()?.entries;
        let is_it = |entry: &&Entry| {
            entry.other.place == place || entry.other.name.as_deref() == Some(address)
        };
        if let Some(entry) = entries.iter().rfind(is_it) {
            return Ok((link, entry.session.clone()));
        }
    }
    let why =
        "nothing has been sent there from here, under the address that `tala send` has printed";
    let why = format!("{}::{address}: {why}", host.name);
    Err(Error::new(Code::NoProject, why))
}

/// Starts each courier that `me` needs and that does not run, as after a reboot. It waits for none.
///
/// For a day after the last message, a courier with no open question looks once for late answers,
/// ever more rarely.
pub fn resume(me: &Me) -> Result<()> {
    let mut started = Ok(());
    for store in me.stores() {
        for ledger in files::children(&store.file(StateFile::Hosts)).filter_map(needs_courier) {
            let link = Link::new(&store, &ledger.host);
            started = started.and(link.and_then(|link| link.start_courier()));
        }
    }
    started
}

/// The ledger at `path`, if it is one whose courier is due.
fn needs_courier(path: PathBuf) -> Option<Ledger> {
    let hold = path.with_extension(HOLD);
    // Every hook and waiter comes here, so a ledger is only parsed if its file leaves a doubt.
    if path.extension()? != "json" || files::age(&path) >= QUESTION_LIFE || files::is_locked(&hold)
    {
        return None;
    }
    let ledger = Ledger::load(&path).ok()??;
    let silence = ledger.entries.last()?.at.age(Timestamp::now());
    let is_time = !ledger.is_refused
        && silence < QUESTION_LIFE
        && files::age(&hold) > SHORTEST_GAP.max(silence / 10);
    (ledger.patience().is_some() || is_time).then_some(ledger)
}

/// Has a thread [`resume`] for as long as this process runs.
pub fn keep_running(me: &Me) -> Result<()> {
    let me = me.clone();
    // The first time is not left to the thread, since the process may end at once.
    let _ = resume(&me);
    threads::spawn(move || {
        loop {
            thread::sleep(RESUME_PERIOD);
            let _ = resume(&me);
        }
    })
}

/// Has a thread fetch from `link`, now and for as long as this process runs. `first` gets the warnings
/// of the first time, and is then dropped.
pub fn keep_fetching(
    link: Link,
    timeout: Duration,
    first: impl FnOnce(Vec<String>) + Send + 'static,
) -> Result<()> {
    threads::spawn(move || {
        let failed = |error| vec![not_fetched(error)];
        first(link.fetch(timeout).unwrap_or_else(failed));
        loop {
            thread::sleep(FETCH_PERIOD);
            if !link.has_courier() && !link.is_refused() {
                let _ = link.fetch(timeout);
            }
        }
    })
}

pub fn not_fetched(cause: Error) -> String {
    cause.and("; its messages have not been fetched").message
}

/// Has the couriers of `store` end.
pub fn stop(store: &Store) {
    for ledger in Ledger::all(store) {
        let _ = fs::remove_file(Ledger::path(store, &ledger.host, HOLD));
    }
}

/// Runs as the courier between the store in the working directory and `host`, until no question is
/// open.
pub fn run(host: &str) -> Result<()> {
    carry(host).inspect_err(|error| {
        if let Ok(store) = current_store() {
            log(&store, error);
        }
    })
}

/// The working directory goes along if the repository is moved.
fn current_store() -> Result<Store> {
    let folder = env::current_dir().at(".".as_ref())?;
    Store::at(&folder).ok_or_else(|| Error::at(Code::NoProject, &folder, "not a store"))
}

fn log(store: &Store, error: impl Display) {
    if let Ok(log) = Log::open(store.file(StateFile::Log), |_| {}) {
        log.line(format_args!("courier: {error}"));
    }
}

fn carry(host: &str) -> Result<()> {
    let mut hold = None;
    let (mut backoff, mut last_error) = (Backoff::default(), None);
    loop {
        let link = Link::new(&current_store()?, host)?;
        let path = link.file(HOLD);
        let held = match hold.take() {
            Some(held) => held,
            None => match files::lock(&path, LOCK_PATIENCE) {
                Err(error) if error.code == Code::Timeout => return Ok(()),
                held => held?,
            },
        };
        if !files::names(&path, &held) {
            return Ok(());
        }
        let before = files::fingerprint_at(&link.file("json"));
        let is_stale =
            || files::fingerprint_at(&link.file("json")) != before || !files::names(&path, &held);
        let patience = link.ledger()?.patience();
        let called = Instant::now();
        let fetched = link.round(patience.unwrap_or_default(), PATIENCE, &is_stale);
        let error = fetched.err().map(|error| error.message);
        if let Some(why) = &error
            && error != last_error
        {
            log(&link.store, why);
        }
        last_error = error;
        if patience.is_none() || link.is_refused() {
            held.set_modified(SystemTime::now()).at(&path)?;
            // A question that is asked now finds either no courier, or one that looks once more.
            drop(held);
            if link.ledger()?.patience().is_none() {
                return Ok(());
            }
            continue;
        }
        // Only what has changed the ledger is worth another call at once.
        backoff.pause(called, is_stale);
        hold = Some(held);
    }
}

impl Link {
    fn has_courier(&self) -> bool {
        files::is_locked(&self.file(HOLD))
    }

    pub(super) fn start_courier(&self) -> Result<()> {
        if self.has_courier() {
            return Ok(());
        }
        let start = || {
            let mut command = Command::new(program::real_path()?);
            command.args(["wait", "--courier", &self.host.name]);
            command.current_dir(self.store.folder());
            command.stdin(Stdio::null());
            command.stdout(Stdio::null()).stderr(Stdio::null());
            sys::detach(&mut command);
            command.status().map(drop)
        };
        start().map_err(|error| Error::io("starting a courier", &error))
    }
}
