//! The routes for sessions and messages.

use super::{Reply, RouteRequest};
use crate::api::{Count, NewSession, Receipt};
use crate::daemon::{Daemon, Notice};
use crate::error::{Code, Error, Result};
use crate::project::check_name;
use crate::session::{Identity, Page, SessionId, UnreadQuery};

fn session_id(request: &RouteRequest<'_>) -> Result<SessionId> {
    let missing = || Error::new(Code::NotFound, format!("{}: no such session", request.id));
    SessionId::parse(&request.id).ok_or_else(missing)
}

/// The inbox that the query describes. `api::inbox_query` writes it.
fn inbox(daemon: &Daemon, request: &RouteRequest<'_>) -> Result<UnreadQuery> {
    let flag = |key| Ok(request.get(key)?.unwrap_or(false));
    let from = request.get::<String>("from")?;
    Ok(UnreadQuery {
        reader: Identity {
            name: request.get("reader")?.unwrap_or_default(),
            checkout: request.get("checkout")?,
            unnamed: flag("unnamed")?,
            conversation: request.get("conversation")?,
        },
        started_at: request.get("born")?,
        only_local: flag("native")?,
        session: request.get("session")?,
        joined: flag("joined")?,
        since: request.get("since")?.unwrap_or(0),
        after: request.get("after")?,
        asked_at: request.get("asked_at")?,
        from: from
            .map(|name| Identity::of(&daemon.store, Some(&name)))
            .transpose()?,
    })
}

pub fn list<'a>(daemon: &'a Daemon, request: &mut RouteRequest<'a>) -> Result<Reply<'a>> {
    if let Some(name) = request.get::<String>("name")? {
        return Reply::ok(&Vec::from_iter(daemon.sessions.named(&name)));
    }
    let inbox = inbox(daemon, request)?;
    let has_reader = request.get::<String>("reader")?.is_some();
    Reply::ok(&daemon.sessions.sessions(has_reader.then_some(&inbox)))
}

pub fn create<'a>(daemon: &'a Daemon, request: &mut RouteRequest<'a>) -> Result<Reply<'a>> {
    let (session, is_new) = daemon
        .sessions
        .create(&request.body::<NewSession>()?.name)?;
    if is_new {
        daemon.notify(Notice::Session);
    }
    Reply::made(&session, is_new)
}

pub fn close<'a>(daemon: &'a Daemon, request: &mut RouteRequest<'a>) -> Result<Reply<'a>> {
    set_closed(daemon, session_id(request)?, true)
}

pub fn reopen<'a>(daemon: &'a Daemon, request: &mut RouteRequest<'a>) -> Result<Reply<'a>> {
    set_closed(daemon, session_id(request)?, false)
}

fn set_closed(daemon: &Daemon, id: SessionId, closed: bool) -> Result<Reply<'_>> {
    let (session, has_changed) = daemon.sessions.set_closed(id, closed)?;
    if has_changed {
        daemon.notify(Notice::Session);
    }
    Reply::ok(&session)
}

pub fn send<'a>(daemon: &'a Daemon, request: &mut RouteRequest<'a>) -> Result<Reply<'a>> {
    let (message, is_new) = daemon
        .sessions
        .send(session_id(request)?, &request.body()?)?;
    Reply::made(&message, is_new)
}

pub fn message<'a>(daemon: &'a Daemon, request: &mut RouteRequest<'a>) -> Result<Reply<'a>> {
    let missing = |_| Error::new(Code::NotFound, format!("{}: no such message", request.id));
    Reply::ok(
        &daemon
            .sessions
            .message(request.id.parse().map_err(missing)?)?,
    )
}

pub fn history<'a>(daemon: &'a Daemon, request: &mut RouteRequest<'a>) -> Result<Reply<'a>> {
    let page = Page {
        since: request.get("since")?.unwrap_or(0),
        from: request.get("from")?,
        limit: request.get("limit")?,
    };
    Reply::array(daemon.sessions.history(session_id(request)?, &page)?)
}

/// For `/api/read`, which has no session in its path, and for `/api/sessions/ID/read`.
pub fn mark_read<'a>(daemon: &'a Daemon, request: &mut RouteRequest<'a>) -> Result<Reply<'a>> {
    let only = (!request.id.is_empty())
        .then(|| session_id(request))
        .transpose()?;
    let receipt: Receipt = request.body()?;
    let reader = Identity {
        name: receipt.reader.clone(),
        checkout: receipt.checkout,
        unnamed: receipt.unnamed,
        conversation: receipt.conversation,
    };
    daemon
        .sessions
        .mark_read(&reader, &receipt.ids, only, receipt.until)?;
    Reply::ok(&receipt)
}

pub fn unread<'a>(daemon: &'a Daemon, request: &mut RouteRequest<'a>) -> Result<Reply<'a>> {
    let inbox = inbox(daemon, request)?;
    Reply::ok(&daemon.sessions.wait(inbox, request.deadline()?)?)
}

pub fn unread_count<'a>(daemon: &'a Daemon, request: &mut RouteRequest<'a>) -> Result<Reply<'a>> {
    let inbox = inbox(daemon, request)?;
    check_name("reader", &inbox.reader.name)?;
    let count = daemon.sessions.unread_count(&inbox);
    Reply::ok(&Count { count })
}

pub fn activity<'a>(daemon: &'a Daemon, _: &mut RouteRequest<'a>) -> Result<Reply<'a>> {
    Reply::ok(&daemon.sessions.last_sent())
}

pub fn prune<'a>(daemon: &'a Daemon, request: &mut RouteRequest<'a>) -> Result<Reply<'a>> {
    Reply::ok(&daemon.sessions.prune(&request.body()?)?)
}
