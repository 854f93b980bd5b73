//! The table of routes: who may use each, and which function answers it.

mod copies;
mod questions;
mod registry;
mod request;
mod sessions;

use tiny_http::{Method, Request};

use super::access;
use super::reply::{Reply, to_json};
use super::shared::{Daemon, Notice};
use crate::api::{self, Status};
use crate::error::{Code, Error, Result};
use crate::project::API_REVISION;
use request::RouteRequest;

const API_VERSION: u32 = 1;

/// Prompts ask these, which is no more reason for the daemon to stay than a probe is.
const GLANCES: [&str; 5] = [
    "/api/unread/count",
    "/api/copies/due",
    "/api/questions",
    "/api/questions/stored",
    "/api/activity",
];

type Handler = fn(&Daemon, &mut RouteRequest) -> Result<Reply>;

/// A `*` stands for an id, which may hold slashes if it comes last.
const ROUTES: [(Method, &str, Handler); 30] = [
    (Method::Get, "/api/agents", agents),
    (Method::Get, "/api/status", status),
    (Method::Post, "/api/stop", stop),
    (Method::Get, "/api/sessions", sessions::list),
    (Method::Post, "/api/sessions", sessions::create),
    (Method::Delete, "/api/sessions/*", sessions::close),
    (Method::Post, "/api/sessions/*/reopen", sessions::reopen),
    (Method::Get, "/api/sessions/*/messages", sessions::history),
    (Method::Post, "/api/sessions/*/messages", sessions::send),
    (Method::Post, "/api/sessions/*/read", sessions::mark_read),
    (Method::Get, "/api/messages/*", sessions::message),
    (Method::Get, "/api/refs", sessions::refs),
    (Method::Get, "/api/unread", sessions::unread),
    (Method::Get, "/api/unread/count", sessions::unread_count),
    (Method::Get, "/api/questions", questions::list),
    (Method::Get, "/api/questions/stored", questions::stored),
    (Method::Post, "/api/questions/status", questions::update),
    (Method::Post, "/api/read", sessions::mark_read),
    (Method::Get, "/api/activity", sessions::activity),
    (Method::Post, "/api/prune", sessions::prune),
    (Method::Get, "/api/copies/due", copies::due),
    (Method::Post, "/api/copies", copies::take),
    (Method::Post, "/api/copies/done", copies::note_copied),
    (Method::Post, "/api/copies/forward", copies::forward),
    (Method::Get, "/api/registry/specs", registry::list),
    (Method::Get, "/api/registry/specs/*", registry::show),
    (Method::Get, "/api/registry/graph", registry::graph),
    (Method::Get, "/api/registry/problems", registry::problems),
    (Method::Get, "/api/registry/events", registry::events),
    (Method::Post, "/api/registry/scan", registry::scan),
];

/// Answers one request. No lock is held while the reply is written.
pub fn answer(daemon: &Daemon, mut request: Request) {
    let reply = route(daemon, &mut request).unwrap_or_else(|error| {
        if matches!(error.code, Code::Io | Code::Corrupt) {
            daemon.log.line(&error);
        }
        if error.code == Code::Unavailable && !daemon.sessions.is_intact() {
            daemon.notify(Notice::Look);
        }
        Reply::error(&error)
    });
    reply.send(request);
}

fn route(daemon: &Daemon, request: &mut Request) -> Result<Reply> {
    let mut has_token = false;
    for header in request.headers() {
        let name = header.field.as_str().as_str();
        let value = header.value.as_str();
        access::check_source(name, value)?;
        has_token |= access::bears_token(name, value, &daemon.token);
    }
    let path = request.url().split('?').next().unwrap_or_default();
    if !ROUTES
        .iter()
        .any(|(_, pattern, _)| fit(pattern, path).is_some())
    {
        return Err(Error::new(Code::NotFound, format!("{path}: no such route")));
    }
    let open = api::OPEN_ROUTES.contains(&path);
    if !open && !has_token {
        let why = "Authorization: must be `Bearer` and the content of .tala/state/token";
        return Err(Error::new(Code::Unauthorized, why));
    }
    let (handler, id) = find_handler(request.method(), path)?;
    // Its project has been moved, or its journal changed, which no watch need have reported.
    if !open && path != "/api/stop" && !daemon.sessions.is_intact() {
        let why = "daemon: its journal has moved or changed, so it is making way for another";
        return Err(Error::new(Code::Unavailable, why));
    }
    let visit = (!open && !GLANCES.contains(&path)).then(|| daemon.usage.visit());
    handler(daemon, &mut RouteRequest::new(request, id, visit)?)
}

/// The function for a `path` that has a route, and the id in that path.
fn find_handler(method: &Method, path: &str) -> Result<(Handler, String)> {
    let asked = match method {
        Method::Head => &Method::Get,
        other => other,
    };
    for (method, pattern, handler) in &ROUTES {
        if method == asked
            && let Some(id) = fit(pattern, path)
        {
            let garbled = || Error::usage(format!("{path}: bad percent-encoding"));
            return Ok((*handler, api::unescape(id).ok_or_else(garbled)?));
        }
    }
    let why = format!("{path}: does not take {asked}");
    Err(Error::new(Code::Method, why))
}

/// What the `*` of `pattern` stands for in `path`, if they fit.
fn fit<'a>(pattern: &str, path: &'a str) -> Option<&'a str> {
    let Some((before, after)) = pattern.split_once('*') else {
        return (pattern == path).then_some("");
    };
    let id = path.strip_prefix(before)?.strip_suffix(after)?;
    (!id.is_empty()).then_some(id)
}

fn agents(daemon: &Daemon, request: &mut RouteRequest) -> Result<Reply> {
    let known = request.if_modified_since.as_deref();
    let render = || to_json(&daemon.sessions.agents());
    daemon.agents_freshness.serve(known, render)
}

fn status(daemon: &Daemon, _: &mut RouteRequest) -> Result<Reply> {
    Reply::ok(&Status {
        pid: std::process::id(),
        port: daemon.port,
        uptime_seconds: daemon.began.elapsed().as_secs(),
        session_count: daemon.sessions.open_sessions(),
        instance: daemon.instance.clone(),
        api_version: API_VERSION,
        api_revision: API_REVISION,
    })
}

fn stop(daemon: &Daemon, _: &mut RouteRequest) -> Result<Reply> {
    daemon.notify(Notice::Stop("asked to".into()));
    Reply::ok(&serde_json::json!({"stopping": true}))
}
