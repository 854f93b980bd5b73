//! One agent's unread messages, from its own project and from every project that it wrote to.
//!
//! A thread for each daemon holds a long poll. It hands over what comes and polls again only when that has been dealt
//! with, so a message is marked read after it is printed, and is never handed over twice.

use std::collections::BTreeSet;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use super::Client;
use crate::error::{Error, Result};
use crate::project::{Contacts, Project};
use crate::session::{Inbox, Message};
use crate::{threads, time};

/// How often a waiter looks whether its agent has written to a new project.
const CONTACTS_PERIOD: Duration = Duration::from_secs(1);
/// How long it leaves another project's daemon alone after a failure.
const RETRY_PERIOD: Duration = Duration::from_secs(10);

/// Messages from one daemon, which sends no more until this is dropped.
pub struct Delivery {
    /// Where they are stored.
    pub client: Client,
    /// Oldest first.
    pub messages: Vec<Message>,
    _done: Sender<()>,
}

/// What a thread has found at its daemon.
type Report = (Project, Result<Delivery>);

/// The threads that wait for one agent.
pub struct Mailbox {
    main: Client,
    inbox: Inbox,
    with_contacts: bool,
    watched: BTreeSet<Project>,
    /// Those that have not yet said what was there at the start.
    unheard: BTreeSet<Project>,
    failing: BTreeSet<Project>,
    reports: (Sender<Report>, Receiver<Report>),
}

impl Mailbox {
    /// Starts waiting at `main`, and `with_contacts`, wherever its agent has written.
    pub fn open(main: Client, inbox: Inbox, with_contacts: bool) -> Result<Self> {
        let (watched, unheard, failing) = Default::default();
        let mut mailbox = Self { main, inbox, with_contacts, watched, unheard, failing, reports: mpsc::channel() };
        mailbox.watch(mailbox.main.project.clone(), false)?;
        Ok(mailbox)
    }

    /// All that is unread now, else the first that comes; nothing once `deadline` has passed.
    ///
    /// Trouble in another project goes to `warn`, once; in the main one it is an error.
    pub fn next(&mut self, deadline: Instant, warn: &mut dyn FnMut(&Error)) -> Result<Vec<Delivery>> {
        let mut deliveries = Vec::new();
        loop {
            self.watch_contacts(warn)?;
            let patience = match time::left(deadline) {
                _ if !self.unheard.is_empty() => CONTACTS_PERIOD,
                Some(left) if deliveries.is_empty() => left.min(CONTACTS_PERIOD),
                _ => return Ok(deliveries),
            };
            let Ok((project, report)) = self.reports.1.recv_timeout(patience) else { continue };
            self.unheard.remove(&project);
            match report {
                Ok(delivery) if delivery.messages.is_empty() => {}
                Ok(delivery) => deliveries.push(delivery),
                Err(error) if project == self.main.project => return Err(error),
                Err(error) if self.failing.insert(project) => warn(&error),
                Err(_) => {}
            }
        }
    }

    fn watch_contacts(&mut self, warn: &mut dyn FnMut(&Error)) -> Result<()> {
        match self.with_contacts.then(|| Contacts::of(&self.main.project)) {
            Some(Ok(contacts)) => {
                contacts.projects(&self.inbox.reader).into_iter().try_for_each(|project| self.watch(project, true))?
            }
            Some(Err(error)) => {
                self.with_contacts = false;
                warn(&error);
            }
            None => {}
        }
        Ok(())
    }

    fn watch(&mut self, project: Project, joined: bool) -> Result<()> {
        if !self.watched.insert(project.clone()) {
            return Ok(());
        }
        self.unheard.insert(project.clone());
        let (client, inbox) = (Client::new(project, self.main.patience), Inbox { joined, ..self.inbox.clone() });
        let reports = self.reports.0.clone();
        threads::spawn(move || {
            let mut fetched = drain(&client, inbox.clone());
            loop {
                let (failed, (done, dealt_with)) = (fetched.is_err(), mpsc::channel());
                let report = fetched.map(|messages| Delivery { client: client.clone(), messages, _done: done });
                if reports.send((client.project.clone(), report)).is_err() {
                    return;
                }
                let _ = dealt_with.recv();
                if failed {
                    thread::sleep(RETRY_PERIOD);
                }
                fetched = client.inbox(&inbox, Some(Instant::now() + time::FOREVER));
            }
        })
    }
}

/// Every batch that is there now.
fn drain(client: &Client, mut inbox: Inbox) -> Result<Vec<Message>> {
    let mut all = Vec::new();
    loop {
        let batch = client.inbox(&inbox, None)?;
        let Some(last) = batch.last() else { return Ok(all) };
        inbox.since = last.id;
        all.extend(batch);
    }
}
