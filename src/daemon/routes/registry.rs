//! `/api/registry`. Specs come from the last scan; processes and activity are looked at for each request.

use super::reply::to_json;
use super::{Reply, RouteRequest};
use crate::daemon::Daemon;
use crate::error::Result;
use crate::health::{Query, Roster, Signals};
use crate::presence;

fn with_roster<T>(daemon: &Daemon, read: impl FnOnce(&Roster<'_>) -> Result<T>) -> Result<T> {
    let mut signals = Signals {
        processes: presence::processes_in(&daemon.project.root)?,
        last_sent: daemon.store.last_sent(),
    };
    if let Err(error) = signals.read_contacts(&daemon.project) {
        daemon.log.line(format_args!("{error}"));
    }
    read(&Roster::new(&*daemon.live.registry()?, &signals))
}

pub fn list<'a>(daemon: &'a Daemon, ask: &mut RouteRequest<'a>) -> Result<Reply<'a>> {
    let mut query = Query::default();
    ask.parameters
        .iter()
        .try_for_each(|(key, value)| query.add(key, value))?;
    // The date is that of the whole list, of which every filtered one is a function.
    let mut filtered = None;
    let mut dated = daemon
        .specs_freshness
        .serve(ask.if_modified_since.as_deref(), || {
            with_roster(daemon, |roster| {
                filtered = query
                    .is_narrowed()
                    .then(|| to_json(&roster.select(&query)))
                    .transpose()?;
                to_json(&roster.select(&Query::default()))
            })
        })?;
    dated.body = filtered.unwrap_or(dated.body);
    Ok(Reply::dated(dated))
}

pub fn show<'a>(daemon: &'a Daemon, ask: &mut RouteRequest<'a>) -> Result<Reply<'a>> {
    with_roster(daemon, |roster| Reply::ok(roster.find(&ask.id)?))
}

pub fn graph<'a>(daemon: &'a Daemon, _: &mut RouteRequest<'a>) -> Result<Reply<'a>> {
    Reply::ok(&daemon.live.registry()?.graph())
}

pub fn problems<'a>(daemon: &'a Daemon, _: &mut RouteRequest<'a>) -> Result<Reply<'a>> {
    with_roster(daemon, |roster| Reply::ok(&roster.findings(false)))
}

pub fn events<'a>(daemon: &'a Daemon, ask: &mut RouteRequest<'a>) -> Result<Reply<'a>> {
    Reply::ok(&daemon.live.events(ask.get("since")?, ask.deadline()?)?)
}

pub fn scan<'a>(daemon: &'a Daemon, _: &mut RouteRequest<'a>) -> Result<Reply<'a>> {
    Reply::ok(&daemon.live.scan()?)
}
