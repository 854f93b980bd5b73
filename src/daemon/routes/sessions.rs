//! The routes for sessions and messages.

use super::copies;
use super::request::RouteRequest;
use crate::api::{NewSession, Receipt, Stored};
use crate::daemon::reply::Reply;
use crate::daemon::shared::{Daemon, Notice};
use crate::error::{Code, Error, Result};
use crate::project::check_name;
use crate::session::{Identity, Page, SessionId, UnreadQuery};

fn session_id(request: &RouteRequest) -> Result<SessionId> {
    let missing = || Error::new(Code::NotFound, format!("{}: no such session", request.id));
    SessionId::parse(&request.id).ok_or_else(missing)
}

/// The inbox that the query describes. `api::inbox_query` writes it.
pub(super) fn inbox(request: &RouteRequest) -> Result<UnreadQuery> {
    let flag = |key| Ok(request.get(key)?.unwrap_or(false));
    Ok(UnreadQuery {
        reader: Identity {
            name: request.get("reader")?.unwrap_or_default(),
            checkout: request.get("checkout")?,
            unnamed: flag("unnamed")?,
            conversation: request.get("conversation")?,
        },
        started_at: request.get("born")?,
        only_local: flag("native")?,
        only_from: request.list("only_from")?,
        via: request.get("via")?,
        only_replies: flag("only_replies")?,
        earlier: request.list("earlier")?.unwrap_or_default(),
        not_before: request.get("not_before")?,
        kinds: request.list("kinds")?,
        session: request.get("session")?,
        joined: flag("joined")?,
        origin: request.get("origin")?,
        skips_due: flag("skip_due")?,
        since: request.get("since")?.unwrap_or(0),
        after: request.get("after")?,
        asked_at: request.get("asked_at")?,
        from: request.get("from")?,
    })
}

pub fn list(daemon: &Daemon, request: &mut RouteRequest) -> Result<Reply> {
    if let Some(name) = request.get::<String>("name")? {
        return Reply::ok(&Vec::from_iter(daemon.sessions.named(&name)));
    }
    let inbox = inbox(request)?;
    let has_reader = request.get::<String>("reader")?.is_some();
    Reply::ok(&daemon.sessions.sessions(has_reader.then_some(&inbox)))
}

pub fn create(daemon: &Daemon, request: &mut RouteRequest) -> Result<Reply> {
    let NewSession { name } = request.body()?;
    let (session, is_new) = daemon.sessions.create(&name)?;
    if is_new {
        daemon.notify(Notice::Session);
    }
    Reply::made(&session, is_new)
}

pub fn close(daemon: &Daemon, request: &mut RouteRequest) -> Result<Reply> {
    set_closed(daemon, session_id(request)?, true)
}

pub fn reopen(daemon: &Daemon, request: &mut RouteRequest) -> Result<Reply> {
    set_closed(daemon, session_id(request)?, false)
}

fn set_closed(daemon: &Daemon, id: SessionId, closed: bool) -> Result<Reply> {
    let (session, has_changed) = daemon.sessions.set_closed(id, closed)?;
    if has_changed {
        daemon.notify(Notice::Session);
    }
    Reply::ok(&session)
}

pub fn send(daemon: &Daemon, request: &mut RouteRequest) -> Result<Reply> {
    let id = session_id(request)?;
    let (message, is_new) = daemon.sessions.send(id, &request.body()?)?;
    let uncopied = copies::deliver(daemon, &message);
    Reply::made(&Stored { message, uncopied }, is_new)
}

pub fn message(daemon: &Daemon, request: &mut RouteRequest) -> Result<Reply> {
    let missing = |_| Error::new(Code::NotFound, format!("{}: no such message", request.id));
    let id = request.id.parse().map_err(missing)?;
    Reply::ok(&daemon.sessions.message(id)?)
}

pub fn refs(daemon: &Daemon, request: &mut RouteRequest) -> Result<Reply> {
    let id = request
        .get("id")?
        .ok_or_else(|| Error::usage("id: must be given"))?;
    Reply::ok(&daemon.sessions.refs_with_id(id, &inbox(request)?.reader))
}

pub fn history(daemon: &Daemon, request: &mut RouteRequest) -> Result<Reply> {
    let page = Page {
        since: request.get("since")?.unwrap_or(0),
        from: request.get("from")?,
        limit: request.get("limit")?,
    };
    Reply::ok(&daemon.sessions.history(session_id(request)?, &page)?)
}

/// For `/api/read`, which has no session in its path, and for `/api/sessions/ID/read`.
pub fn mark_read(daemon: &Daemon, request: &mut RouteRequest) -> Result<Reply> {
    let only = match request.id.as_str() {
        "" => None,
        _ => Some(session_id(request)?),
    };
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

pub fn unread(daemon: &Daemon, request: &mut RouteRequest) -> Result<Reply> {
    let inbox = inbox(request)?;
    Reply::ok(&daemon.sessions.wait(inbox, request.deadline()?)?)
}

pub fn unread_count(daemon: &Daemon, request: &mut RouteRequest) -> Result<Reply> {
    let inbox = inbox(request)?;
    check_name("reader", &inbox.reader.name)?;
    Reply::ok(&daemon.sessions.glance(&inbox))
}

pub fn activity(daemon: &Daemon, _: &mut RouteRequest) -> Result<Reply> {
    Reply::ok(&daemon.sessions.last_sent())
}

pub fn prune(daemon: &Daemon, request: &mut RouteRequest) -> Result<Reply> {
    Reply::ok(&daemon.sessions.prune(&request.body()?)?)
}
