//! One project's daemon, and the only user of tiny_http.
//!
//! A connection meets the `gate`, which reads one bounded request and hands it to tiny_http over a Unix socket.
//! tiny_http's loop gives each request a thread, where `access` admits it and `routes` answers it from the session
//! store or the `live` registry. The thread that called [`run`] keeps that registry current, and decides when to stop.

mod access;
mod freshness;
mod gate;
mod live_registry;
mod lock;
mod log;
mod routes;
mod usage;
mod watcher;

use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};
use std::{env, fs};

use crate::api::{LOCK_FILE, TOKEN_FILE};
use crate::error::{AtPath, Code, Error, Result};
use crate::os::sys::{self, StopSignals};
use crate::os::{files, threads};
use crate::project::{Config, DaemonFile, Project};
use crate::session::{JOURNAL_FILE, Store};
use crate::time;
use freshness::Freshness;
use gate::Gate;
use live_registry::LiveRegistry;
use lock::DaemonLock;
use log::Log;
use usage::Usage;

/// Relative to `state`, the daemon's working directory: a socket's path may have about 100 bytes, a project's any.
const SOCKET: &str = "socket";

/// Without one of these in `state`, or without its config, the daemon is of no use and makes way for another.
const NEEDED: [&str; 4] = [JOURNAL_FILE, LOCK_FILE, SOCKET, TOKEN_FILE];

/// A burst of changes, such as an editor's save by rename, is over when it has been quiet for so long.
const QUIET: Duration = Duration::from_millis(15);
/// Changes that never pause are still served this often.
const LONGEST_BURST: Duration = Duration::from_millis(250);

/// How long a missing `daemon.json` is left missing, in case all of `.tala` is being removed.
const REMOVAL: Duration = Duration::from_millis(500);

/// Why the main thread is woken.
enum Notice {
    /// Files may have changed.
    Scan,
    /// With the reason, for the log.
    Stop(String),
}

/// What every thread shares.
struct Daemon {
    project: Project,
    port: u16,
    instance: String,
    token: String,
    began: Instant,
    store: Store,
    live: LiveRegistry,
    usage: Usage,
    agents_freshness: Freshness,
    specs_freshness: Freshness,
    notices: Sender<Notice>,
    log: Arc<Log>,
}

/// Serves `project` until it is stopped, falls idle or is deleted. The process should then exit, which frees its lock.
///
/// It changes the working directory and the signal mask, so no other thread may be running. Each line of the log
/// also goes to `echo`, and `ready` is called once clients can connect.
pub fn run(project: Project, echo: fn(&str), ready: impl FnOnce() -> Result<()>) -> Result<()> {
    let signals = StopSignals::block();
    let config = project.config()?;
    let state = project.prepare_state()?;
    let mut claim = DaemonLock::take(&project)?;
    env::set_current_dir(&state).at(&state)?;
    let log = Arc::new(Log::open(&state, echo)?);
    let (notices, inbox) = mpsc::channel();
    let started = start(project, config, &mut claim, signals, notices, &log);
    let (daemon, gate) =
        started.inspect_err(|error| log.line(format_args!("cannot start: {error}")))?;
    log.line(format_args!(
        "started: pid {}, port {}",
        std::process::id(),
        daemon.port
    ));

    // The first look is for what happened before the watches were in place.
    let reason = ready().map(|()| {
        tend_home(&daemon, &mut claim).unwrap_or_else(|| supervise(&daemon, &mut claim, &inbox))
    });
    // A folder that is being deleted is left alone: `rm -r` fails on a file that comes or goes under it.
    let tidy = has_home(&daemon, &claim);
    claim.withdraw(tidy);
    daemon.store.stop();
    daemon.live.stop(tidy);
    gate.drain();
    if tidy {
        let _ = fs::remove_file(SOCKET);
    }
    log.line(format_args!("stopped: {}", reason?));
    Ok(())
}

/// Loads the project, opens the port, starts the other threads, and last, tells the world.
fn start(
    project: Project,
    config: Config,
    claim: &mut DaemonLock,
    signals: StopSignals,
    notices: Sender<Notice>,
    log: &Arc<Log>,
) -> Result<(Arc<Daemon>, Arc<Gate>)> {
    let (store, mended) = Store::open(&project)?;
    mended.inspect(|how| log.line(format_args!("journal: {how}")));
    let live = LiveRegistry::start(&project, config, notices.clone(), Arc::clone(log))?;

    let listening = |error| Error::io("listening on 127.0.0.1", &error);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).map_err(listening)?;
    let port = sys::lengthen_queue(&listener)
        .and_then(|()| listener.local_addr())
        .map_err(listening)?
        .port();
    // A new token for each run, so one that leaked or came with a clone opens nothing.
    let (token, token_path) = (files::random_hex()?, project.state(TOKEN_FILE));
    let resumed = token_path.exists();
    files::replace(&token_path, token.as_bytes(), 0o600)?;
    let gate = Gate::new(token.clone());
    let daemon = Arc::new(Daemon {
        instance: DaemonFile::new_instance()?,
        began: Instant::now(),
        usage: Usage::new(gate.capacity()),
        agents_freshness: Freshness::new(resumed),
        specs_freshness: Freshness::new(resumed),
        log: Arc::clone(log),
        project,
        port,
        token,
        store,
        live,
        notices,
    });

    serve(&daemon)?;
    gate.open(listener)?;
    let stopper = daemon.notices.clone();
    threads::spawn(move || drop(stopper.send(Notice::Stop(signals.wait().into()))))?;
    claim.publish(port, &daemon.instance)?;
    daemon.live.watch_home();
    Ok((daemon, gate))
}

/// Starts tiny_http's loop.
fn serve(daemon: &Arc<Daemon>) -> Result<()> {
    let _ = fs::remove_file(SOCKET);
    let server = tiny_http::Server::http_unix(Path::new(SOCKET));
    let server =
        server.map_err(|error| Error::at(Code::Io, &daemon.project.state(SOCKET), error))?;
    let daemon = Arc::clone(daemon);
    threads::spawn(move || {
        let error = loop {
            match server.recv() {
                // If no thread can be had, dropping the request answers it with 500.
                Ok(request) => {
                    _ = threads::spawn({
                        let daemon = Arc::clone(&daemon);
                        move || routes::answer(&daemon, request)
                    })
                }
                Err(error) => break error,
            }
        };
        // tiny_http never accepts again after an error, so make way for a new daemon.
        let _ = daemon
            .notices
            .send(Notice::Stop(Error::io("accepting", &error).message));
    })
}

fn has_home(daemon: &Daemon, claim: &DaemonLock) -> bool {
    let has_files =
        NEEDED.iter().all(|name| Path::new(name).exists()) && daemon.project.config_path().exists();
    has_files && daemon.store.is_in_place() && claim.is_held()
}

/// Puts `daemon.json` right if need be. Returns the reason to stop, if there is one.
fn tend_home(daemon: &Daemon, claim: &mut DaemonLock) -> Option<String> {
    if !daemon.project.daemon_file_path().exists() {
        // It may only be the first of many to go.
        let _ = time::poll(REMOVAL, || Ok((!has_home(daemon, claim)).then_some(())));
    }
    if !has_home(daemon, claim) {
        return Some("its .tala, or a file that it needs there, was deleted or moved".into());
    }
    claim
        .publish(daemon.port, &daemon.instance)
        .err()
        .map(|error| error.message)
}

/// Sleeps until there is a reason to scan or to stop, and returns the reason to stop.
fn supervise(daemon: &Daemon, claim: &mut DaemonLock, inbox: &Receiver<Notice>) -> String {
    let mut scanned = Instant::now();
    loop {
        let (period, idle_timeout) = daemon.live.periods();
        let Some(until_idle) = idle_timeout.checked_sub(daemon.usage.idle_for()) else {
            return format!("idle for {}", humantime::format_duration(idle_timeout));
        };
        let until_due = time::left(scanned + period).unwrap_or_default();
        let (mut notice, mut burst) = (inbox.recv_timeout(until_idle.min(until_due)).ok(), None);
        while let Some(current) = notice.take() {
            if let Notice::Stop(reason) = current {
                return reason;
            }
            if burst.get_or_insert_with(Instant::now).elapsed() < LONGEST_BURST {
                notice = inbox.recv_timeout(QUIET).ok();
            }
        }
        if burst.is_none() && scanned.elapsed() < period {
            continue;
        }
        if let Some(reason) = tend_home(daemon, claim) {
            return reason;
        }
        if let Err(error) = daemon.live.scan() {
            daemon.log.line(format_args!("scan failed: {error}"));
        }
        scanned = Instant::now();
    }
}
