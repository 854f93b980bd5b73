//! `/api/registry`. A project's specs come from the last scan. The user's specs, the processes and
//! the activity are looked at for each request.

use std::sync::Arc;

use super::request::RouteRequest;
use crate::agent;
use crate::daemon::reply::{Reply, to_json};
use crate::daemon::shared::Daemon;
use crate::error::Result;
use crate::health::{Query, Roster, Signals};
use crate::registry::{Registry, Selection};

fn registry(daemon: &Daemon, selection: Selection) -> Result<Arc<Registry>> {
    if selection.needs_user() {
        return daemon.live.registry_with_user().map(Arc::new);
    }
    daemon.live.registry()
}

fn signals(daemon: &Daemon) -> Result<Signals> {
    let mut signals = Signals {
        processes: agent::scan_in(&daemon.store.root)?.agents,
        last_sent: daemon.sessions.last_sent(),
    };
    if let Err(error) = signals.read_contacts(&daemon.store) {
        daemon.log.line(&error);
    }
    Ok(signals)
}

/// What the parameters `kind` and `scope` select.
fn selection(request: &RouteRequest) -> Result<Selection> {
    let mut query = Query::default();
    for (key, value) in &request.parameters {
        if key == "kind" || key == "scope" {
            query.add(key, value)?;
        }
    }
    Ok(query.selection())
}

pub fn list(daemon: &Daemon, request: &mut RouteRequest) -> Result<Reply> {
    let mut query = Query::default();
    for (key, value) in &request.parameters {
        query.add(key, value)?;
    }
    // `Last-Modified` dates the whole list of the project's agents, so other selections get none.
    if query.selection() != Selection::default() {
        let registry = registry(daemon, query.selection())?;
        return Reply::ok(&Roster::new(&registry, &signals(daemon)?).select(&query));
    }
    let mut filtered = None;
    let render = || {
        let registry = daemon.live.registry()?;
        let signals = signals(daemon)?;
        let roster = Roster::new(&registry, &signals);
        if query.is_narrowed() {
            filtered = Some(to_json(&roster.select(&query))?);
        }
        to_json(&roster.select(&Query::default()))
    };
    let since = request.if_modified_since.as_deref();
    let mut reply = daemon.specs_freshness.serve(since, render)?;
    reply.body = filtered.unwrap_or(reply.body);
    Ok(reply)
}

pub fn show(daemon: &Daemon, request: &mut RouteRequest) -> Result<Reply> {
    let selection = selection(request)?;
    let registry = registry(daemon, selection)?;
    Reply::ok(Roster::new(&registry, &signals(daemon)?).find(&request.id, selection)?)
}

pub fn graph(daemon: &Daemon, request: &mut RouteRequest) -> Result<Reply> {
    let selection = selection(request)?;
    Reply::ok(&registry(daemon, selection)?.graph(selection))
}

pub fn problems(daemon: &Daemon, request: &mut RouteRequest) -> Result<Reply> {
    let selection = selection(request)?;
    let registry = registry(daemon, selection)?;
    Reply::ok(&Roster::new(&registry, &signals(daemon)?).findings(selection, false))
}

pub fn events(daemon: &Daemon, request: &mut RouteRequest) -> Result<Reply> {
    let since = request.get("since")?;
    Reply::ok(&daemon.live.events(since, request.deadline()?)?)
}

pub fn scan(daemon: &Daemon, _: &mut RouteRequest) -> Result<Reply> {
    Reply::ok(&daemon.live.scan()?)
}
