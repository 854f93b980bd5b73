//! `/api/sessions` and `/api/unread`.

use super::{Reply, RouteRequest};
use crate::api::{NewSession, Receipt};
use crate::daemon::{Daemon, Notice};
use crate::error::{Code, Error, Result};
use crate::session::{Inbox, Page, Session, SessionId};

fn id(ask: &RouteRequest<'_>) -> Result<SessionId> {
    SessionId::parse(&ask.id)
        .ok_or_else(|| Error::new(Code::NotFound, format!("{}: no such session", ask.id)))
}

/// A session that opens or closes is an agent coming or going, and a good time to look at the specs.
fn noted(daemon: &Daemon, (session, changed): (Session, bool)) -> (Session, bool) {
    if changed {
        let _ = daemon.notices.send(Notice::Session);
    }
    (session, changed)
}

pub fn list<'a>(daemon: &'a Daemon, ask: &mut RouteRequest<'a>) -> Result<Reply<'a>> {
    Reply::ok(
        &daemon
            .store
            .sessions(ask.get::<String>("reader")?.as_deref()),
    )
}

pub fn create<'a>(daemon: &'a Daemon, ask: &mut RouteRequest<'a>) -> Result<Reply<'a>> {
    let (session, new) = noted(
        daemon,
        daemon.store.create(&ask.body::<NewSession>()?.name)?,
    );
    Reply::made(&session, new)
}

pub fn close<'a>(daemon: &'a Daemon, ask: &mut RouteRequest<'a>) -> Result<Reply<'a>> {
    Reply::ok(&noted(daemon, daemon.store.set_closed(id(ask)?, true)?).0)
}

pub fn reopen<'a>(daemon: &'a Daemon, ask: &mut RouteRequest<'a>) -> Result<Reply<'a>> {
    Reply::ok(&noted(daemon, daemon.store.set_closed(id(ask)?, false)?).0)
}

pub fn send<'a>(daemon: &'a Daemon, ask: &mut RouteRequest<'a>) -> Result<Reply<'a>> {
    let (message, new) = daemon.store.send(id(ask)?, ask.body()?)?;
    Reply::made(&message, new)
}

pub fn history<'a>(daemon: &'a Daemon, ask: &mut RouteRequest<'a>) -> Result<Reply<'a>> {
    let page = Page {
        since: ask.get("since")?.unwrap_or(0),
        from: ask.get("from")?,
        limit: ask.get("limit")?,
    };
    Reply::array(daemon.store.history(id(ask)?, &page)?)
}

pub fn mark_read<'a>(daemon: &'a Daemon, ask: &mut RouteRequest<'a>) -> Result<Reply<'a>> {
    let receipt: Receipt = ask.body()?;
    daemon
        .store
        .mark_read(id(ask)?, &receipt.reader, &receipt.ids)?;
    Reply::ok(&receipt)
}

pub fn unread<'a>(daemon: &'a Daemon, ask: &mut RouteRequest<'a>) -> Result<Reply<'a>> {
    let inbox = Inbox {
        reader: ask.get("reader")?.unwrap_or_default(),
        session: ask.get("session")?,
        joined: ask.get("joined")?.unwrap_or(false),
        since: ask.get("since")?.unwrap_or(0),
        after: ask.get("after")?,
    };
    Reply::ok(&daemon.store.wait(&inbox, ask.deadline()?)?)
}
