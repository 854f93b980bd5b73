//! When to fetch. While a question is open, one `tala wait --courier` does so for each store and
//! host, over one ssh.

use std::fs;
use std::process::{Command, Stdio};
use std::time::Instant;
use std::{env, thread};

use super::follow::{FIRST_PAUSE, LONGEST_PAUSE};
use super::hosts::{Host, Hosts};
use super::ledger::{Entry, Ledger, Peer};
use super::link::Link;
use crate::agent::Me;
use crate::client::{self, PATIENCE};
use crate::error::{AtPath, Code, Error, Result};
use crate::os::{files, sys};
use crate::project::{Project, Store};
use crate::session::QUESTION_LIFE;
use crate::time::Timestamp;

/// The extension of the file that a courier holds. It ends when that is removed.
const HOLD: &str = "courier";

/// The stores that may have copies of the messages of `me`.
pub(super) fn stores_of(me: &Me) -> Vec<Store> {
    let outside = || Some(Project::outside().ok()?.store());
    let former = me.former_seats().into_iter().map(|(store, ..)| store);
    me.home
        .clone()
        .or_else(outside)
        .into_iter()
        .chain(former)
        .collect()
}

/// The links of `me` whose ledgers fit, as far as their hosts are still listed.
fn links(me: &Me, fits: impl Fn(&Ledger) -> bool) -> Result<Vec<Link>> {
    let mut links = Vec::new();
    for store in stores_of(me) {
        for ledger in Ledger::all(&store).into_iter().filter(&fits) {
            if let Ok(host) = Hosts::read()?.named(&ledger.host).cloned() {
                links.push(Link {
                    store: store.clone(),
                    host,
                });
            }
        }
    }
    Ok(links)
}

/// The links from which `me` may expect something: those that it has used in the last day, and those
/// with a question that has not been seen to end.
pub fn expected(me: &Me, name: &str) -> Result<Vec<Link>> {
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
    for link in links(me, |ledger| ledger.host == host.name)? {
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
    Err(Error::new(
        Code::NoProject,
        format!("{}::{address}: {why}", host.name),
    ))
}

/// Starts each courier that `me` needs and that does not run, as after a reboot. It waits for none.
pub fn resume(me: &Me) -> Result<()> {
    links(me, |ledger| ledger.open_for().is_some())?
        .iter()
        .try_for_each(Link::start_courier)
}

/// Has the couriers of `store` end.
pub fn stop(store: &Store) {
    for ledger in Ledger::all(store) {
        let _ = fs::remove_file(Ledger::path(store, &ledger.host, HOLD));
    }
}

/// Is the courier for `host` of the store in the working directory, until no question is open.
pub fn run(host: &str) -> Result<()> {
    let mut hold = None;
    let (mut pause, mut trouble) = (FIRST_PAUSE, None);
    loop {
        // The repository may be moved, and the host taken off the list.
        let folder = env::current_dir().at(".".as_ref())?;
        let store =
            Store::at(&folder).ok_or_else(|| Error::at(Code::NoProject, &folder, "not a store"))?;
        let link = Link {
            store,
            host: Hosts::read()?.named(host)?.clone(),
        };
        let path = link.file(HOLD);
        let held = match hold
            .take()
            .map_or_else(|| files::lock(&path, FIRST_PAUSE), Ok)
        {
            Err(error) if error.code == Code::Timeout => return Ok(()),
            held => held?,
        };
        if !files::names(&path, &held) {
            return Ok(());
        }
        let before = files::fingerprint_at(&link.file("json"));
        let is_stale =
            || files::fingerprint_at(&link.file("json")) != before || !files::names(&path, &held);
        let open_for = link.ledger()?.open_for();
        let fetched = link.round(open_for.unwrap_or_default(), PATIENCE, &is_stale);
        if open_for.is_none() {
            // A question that is asked now finds either no courier, or one that looks once more.
            drop(held);
            if link.ledger()?.open_for().is_none() {
                return Ok(());
            }
            continue;
        }
        match fetched {
            Ok(_) => (pause, trouble) = (FIRST_PAUSE, None),
            Err(error) => {
                if trouble.replace(error.message.clone()).as_ref() != Some(&error.message) {
                    link.log(error);
                }
                let began = Instant::now();
                while began.elapsed() < pause && !is_stale() {
                    thread::sleep(FIRST_PAUSE);
                }
                pause = LONGEST_PAUSE.min(2 * pause);
            }
        }
        hold = Some(held);
    }
}

impl Link {
    pub fn has_courier(&self) -> bool {
        files::is_locked(&self.file(HOLD))
    }

    pub(super) fn start_courier(&self) -> Result<()> {
        if self.has_courier() {
            return Ok(());
        }
        let start = || {
            let mut command = Command::new(client::own_program()?);
            command.args(["wait", "--courier", &self.host.name]);
            command
                .current_dir(self.store.folder())
                .stdin(Stdio::null());
            command.stdout(Stdio::null()).stderr(Stdio::null());
            sys::detach(&mut command);
            command.status().map(drop)
        };
        start().map_err(|error| Error::io("starting a courier", &error))
    }
}
