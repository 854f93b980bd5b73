//! One agent's unread messages, from its own project and from every project that it wrote to.
//!
//! A thread for each daemon holds a long poll. It hands over what comes and polls again only when that has been dealt
//! with, so a message is marked read after it is printed, and is never handed over twice.

use std::collections::BTreeSet;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use super::Client;
use crate::error::{Code, Error, Result};
use crate::os::threads;
use crate::project::{Contacts, Project};
use crate::session::{Inbox, Message};
use crate::time;
use crate::time::Timestamp;

/// How often a waiter looks whether its agent has written to a new project.
const CONTACTS_PERIOD: Duration = Duration::from_secs(1);
/// For so long after a message, it is worth a warning that its project has gone.
const REPLY_EXPECTED: Duration = Duration::from_secs(24 * 3600);
/// How long messages that are in hand wait for those of a slower daemon.
const STRAGGLE: Duration = Duration::from_millis(500);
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

/// What to wait for, and how long.
pub struct Vigil {
    /// Whose messages.
    pub inbox: Inbox,
    /// Whether also wherever that agent has written.
    pub with_contacts: bool,
    /// Whether to go on after the first that come.
    pub follows: bool,
    /// When to give up.
    pub deadline: Instant,
}

/// The threads that wait for one agent.
pub struct Mailbox {
    main: Client,
    vigil: Vigil,
    watched: BTreeSet<Project>,
    /// Those that have not yet said what was there at the start.
    unheard: BTreeSet<Project>,
    warned: BTreeSet<(Project, String)>,
    reports: (Sender<Report>, Receiver<Report>),
}

impl Mailbox {
    /// Starts waiting at `main`.
    pub fn open(main: Client, vigil: Vigil) -> Result<Self> {
        let (watched, unheard, warned) = Default::default();
        let mut mailbox = Self {
            main,
            vigil,
            watched,
            unheard,
            warned,
            reports: mpsc::channel(),
        };
        mailbox.watch(mailbox.main.project.clone(), false)?;
        Ok(mailbox)
    }

    /// All that is unread now, else the first that comes; nothing once the deadline has passed.
    ///
    /// Trouble in another project goes to `warn`, once; in the main one it is an error.
    pub fn next(&mut self, warn: &mut dyn FnMut(&Error)) -> Result<Vec<Delivery>> {
        let (mut deliveries, mut first_came) = (Vec::new(), None::<Instant>);
        loop {
            if self.vigil.with_contacts {
                self.watch_contacts(warn)?;
            }
            let patience = match (first_came, self.unheard.is_empty()) {
                (Some(_), true) => None,
                (Some(came), false) => time::left(came + STRAGGLE),
                (None, true) => time::left(self.vigil.deadline),
                (None, false) => Some(CONTACTS_PERIOD),
            };
            let Some(patience) = patience else {
                return Ok(deliveries);
            };
            let Ok((project, report)) = self.reports.1.recv_timeout(patience.min(CONTACTS_PERIOD))
            else {
                continue;
            };
            self.unheard.remove(&project);
            match report {
                Ok(delivery) if delivery.messages.is_empty() => {}
                Ok(delivery) => {
                    first_came.get_or_insert_with(Instant::now);
                    deliveries.push(delivery);
                }
                Err(error) if project == self.main.project => return Err(error),
                Err(error) => self.warn_once(project, &error, warn),
            }
        }
    }

    fn watch_contacts(&mut self, warn: &mut dyn FnMut(&Error)) -> Result<()> {
        let home = self.main.project.clone();
        let contacts = Contacts::of(&home).unwrap_or_else(|error| {
            self.warn_once(home, &error, warn);
            Contacts::default()
        });
        for (root, last_sent) in contacts.roots(&self.vigil.inbox.reader) {
            if let Some(project) = root.canonicalize().ok().and_then(|real| Project::at(&real)) {
                self.watch(project, true)?;
            } else if last_sent.is_some_and(|sent| sent.age(Timestamp::now()) < REPLY_EXPECTED) {
                let why = "no longer a tala project; if it has moved, `tala wait --project` gets its replies";
                let error = Error::at(Code::NoProject, &root, why);
                self.warn_once(Project { root }, &error, warn);
            }
        }
        Ok(())
    }

    fn warn_once(&mut self, project: Project, error: &Error, warn: &mut dyn FnMut(&Error)) {
        if self.warned.insert((project, error.message.clone())) {
            warn(error);
        }
    }

    fn watch(&mut self, project: Project, joined: bool) -> Result<()> {
        if !self.watched.insert(project.clone()) {
            return Ok(());
        }
        self.unheard.insert(project.clone());
        let (client, reports) = (
            Client::new(project, self.main.patience),
            self.reports.0.clone(),
        );
        let vigil = Vigil {
            inbox: Inbox {
                joined,
                ..self.vigil.inbox.clone()
            },
            ..self.vigil
        };
        threads::spawn(move || keep(&vigil, &client, &reports))
    }
}

/// Reports what is at one daemon, and then what comes there.
fn keep(vigil: &Vigil, client: &Client, reports: &Sender<Report>) {
    let mut fetched = drain(client, vigil.inbox.clone());
    loop {
        let (found, (done, dealt_with)) = (fetched.as_ref().ok().map(Vec::len), mpsc::channel());
        let report = fetched.map(|messages| Delivery {
            client: client.clone(),
            messages,
            _done: done,
        });
        let _ = reports.send((client.project.clone(), report));
        // Nothing is ever sent here: this returns when the delivery is dropped.
        let _ = dealt_with.recv();
        // A poll that nobody will read would still hold a waiter's place in the daemon.
        match found {
            _ if time::left(vigil.deadline).is_none() => return,
            Some(1..) if !vigil.follows => return,
            Some(_) => {}
            None => thread::sleep(RETRY_PERIOD),
        }
        fetched = client.inbox(&vigil.inbox, Some(vigil.deadline));
    }
}

/// Every batch that is there now.
fn drain(client: &Client, mut inbox: Inbox) -> Result<Vec<Message>> {
    let mut all = Vec::new();
    loop {
        let batch = client.inbox(&inbox, None)?;
        let Some(last) = batch.last() else {
            return Ok(all);
        };
        inbox.since = last.id;
        all.extend(batch);
    }
}
