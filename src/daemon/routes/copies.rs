//! The routes for copies, and the delivery of a new message to other stores.

use std::sync::{Arc, mpsc};

use super::request::RouteRequest;
use crate::client::{COPY_PATIENCE, Client};
use crate::daemon::reply::Reply;
use crate::daemon::shared::Daemon;
use crate::error::{Error, Result};
use crate::os::threads;
use crate::project::{CheckoutId, StoreFinder};
use crate::session::{Copied, Message, Visitor};

/// Copies `message` to the stores that it is due to, and returns those that do not have it yet.
///
/// A store that is slow holds up the sender only for so long. Its copy goes on meanwhile.
pub fn deliver(daemon: &Daemon, message: &Message) -> Vec<(CheckoutId, Visitor)> {
    let finder = StoreFinder::new(Some(&daemon.store));
    let (running, all_done) = mpsc::channel::<()>();
    for (id, visitor) in daemon.sessions.due_to(message.id) {
        let last_seen = visitor.path.local();
        // A session may have had thousands of visitors, in checkouts that are long gone.
        let found = match message.to {
            Some(_) => finder.any(id, last_seen.as_deref()),
            None => finder.present(id, last_seen.as_deref()),
        };
        let Some(store) = found else { continue };
        let (origin, running) = (daemon.store.clone(), running.clone());
        let (sessions, log) = (Arc::clone(&daemon.sessions), Arc::clone(&daemon.log));
        let _ = threads::spawn(move || {
            let copied = Client::new(store, COPY_PATIENCE).copy_in(
                &origin,
                || sessions.copies_for(id),
                |last| sessions.note_copied(&Copied { checkout: id, last }),
            );
            if let Err(error) = copied {
                log.line(format_args!("copying to {}: {error}", visitor.place));
            }
            drop(running);
        });
    }
    drop(running);
    let _ = all_done.recv_timeout(COPY_PATIENCE);
    daemon.sessions.due_to(message.id)
}

pub fn due(daemon: &Daemon, request: &mut RouteRequest) -> Result<Reply> {
    let checkout = request.get("checkout")?;
    let checkout = checkout.ok_or_else(|| Error::usage("checkout: must be given"))?;
    Reply::ok(&daemon.sessions.copies_for(checkout)?)
}

pub fn take(daemon: &Daemon, request: &mut RouteRequest) -> Result<Reply> {
    Reply::ok(&daemon.sessions.take_copies(&request.body()?)?)
}

pub fn note_copied(daemon: &Daemon, request: &mut RouteRequest) -> Result<Reply> {
    Reply::ok(&daemon.sessions.note_copied(&request.body()?)?)
}

pub fn forward(daemon: &Daemon, request: &mut RouteRequest) -> Result<Reply> {
    Reply::ok(&daemon.sessions.forward(&request.body()?)?)
}
