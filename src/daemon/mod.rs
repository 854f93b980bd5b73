//! One project's daemon, and the only user of tiny_http.
//!
//! A connection, to the port or to the store's socket, meets the `gate`, which reads one bounded
//! request and hands it to tiny_http. Each request has a thread to itself, where `access` admits it
//! and `routes` answers it from the session store or the `live_registry`. The thread that called
//! [`run`] becomes the `supervisor`, which keeps that registry current and decides when to stop.

mod access;
mod freshness;
mod gate;
mod live_registry;
mod lock;
mod reply;
mod routes;
mod shared;
mod supervisor;
mod usage;
mod watcher;

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::net::UnixListener;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, RwLock};
use std::time::Instant;
use std::{env, fs};

use crate::client;
use crate::error::{AtPath, Code, Error, Result};
use crate::os::sys::{self, StopSignals};
use crate::os::{files, pool, socket, threads};
use crate::project::{DaemonFile, Log, StateFile, Store};
use crate::session::{Pruned, SessionStore};
use crate::tools::Tool;

use freshness::Freshness;
use gate::{Gate, inner_socket};
use live_registry::LiveRegistry;
use lock::DaemonLock;
use shared::{Daemon, Notice};
use supervisor::Supervisor;
use usage::Usage;
use watcher::Watcher;

/// Serves `store` until it is stopped, falls idle or is deleted. The process should then exit,
/// which frees its lock.
///
/// It changes the working directory and the signal mask, so no other thread may be running. Each
/// line of the log also goes to `echo`, and `ready` is called once clients can connect.
pub fn run(store: Store, echo: fn(&str), ready: impl FnOnce() -> Result<()>) -> Result<()> {
    let signals = StopSignals::block();
    exit_without_threads();
    let idle_timeout = supervisor::idle_timeout(&store)?;
    store
        .prepare()
        .map_err(|error| explain_confinement(&store, error))?;
    let state = store.folder();
    let mut lock = DaemonLock::take(&store).map_err(|error| explain_confinement(&store, error))?;
    env::set_current_dir(&state).at(&state)?;
    let log = Arc::new(Log::open(store.file(StateFile::Log), echo)?);
    let (sender, notices) = mpsc::channel();
    let (daemon, gate) = start(store, &mut lock, signals, sender, &log)
        .inspect_err(|error| log.line(format_args!("cannot start: {error}")))?;
    let pid = std::process::id();
    log.line(format_args!("started: pid {pid}, port {}", daemon.port));

    if let Some(rival) = daemon.store.rival() {
        let rival = rival.display();
        log.line(format_args!("{rival}: not read, and left as it is"));
    }

    let mut supervisor = Supervisor {
        daemon: &daemon,
        lock: &mut lock,
        notices,
        idle_timeout,
    };
    let reason = ready().map(|()| supervisor.run());
    // A folder that is being deleted is left alone: `rm -r` fails if a file comes or goes under it.
    let tidy = supervisor.has_own_files();
    lock.withdraw(tidy);
    if let Err(error) = daemon.sessions.stop(tidy) {
        log.line(&error);
    }
    daemon.live.stop(tidy);
    gate.drain();
    if tidy {
        for socket in [StateFile::Socket, StateFile::InnerSocket] {
            let _ = fs::remove_file(socket.name());
        }
    }
    log.line(format_args!("stopped: {}", reason?));
    Ok(())
}

/// Sets aside the damage that keeps `store`'s daemon from starting.
///
/// It takes the daemon's lock, which lasts until the process ends.
pub fn repair(store: &Store) -> Result<Pruned> {
    let _lock = DaemonLock::take(store)?;
    SessionStore::repair(store)
}

/// In a coding tool's shell, it is its sandbox that makes a project read-only, and that has a remedy.
fn explain_confinement(store: &Store, error: Error) -> Error {
    let is_read_only = sys::is_read_only(&store.root) || sys::is_read_only(store.repository.path());
    if error.code == Code::Io && is_read_only && Tool::owns_this_shell() {
        client::unreachable(store)
    } else {
        error
    }
}

/// tiny_http panics when it can start no thread, and then never accepts again. A daemon that ends
/// makes way for another, and one that stays would only hold the lock.
fn exit_without_threads() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        if panic.to_string().contains("failed to spawn thread") {
            std::process::exit(2);
        }
    }));
}

/// Fails unless there are threads enough for tiny_http's pool and for one request.
fn require_spare_threads() -> Result<()> {
    const NEEDED: usize = 6;
    let all_started = Arc::new(RwLock::new(()));
    let starting = all_started.write();
    for _ in 0..NEEDED {
        let all_started = Arc::clone(&all_started);
        threads::spawn(move || drop(all_started.read()))?;
    }
    drop(starting);
    Ok(())
}

/// Loads the project, opens the port, starts the other threads, and last, tells the world.
fn start(
    store: Store,
    lock: &mut DaemonLock,
    signals: StopSignals,
    notices: Sender<Notice>,
    log: &Arc<Log>,
) -> Result<(Arc<Daemon>, Arc<Gate>)> {
    let (sessions, mended) = SessionStore::open(&store)?;
    if let Some(how) = mended {
        log.line(format_args!("journal: {how}"));
    }
    let sender = notices.clone();
    let watcher = Watcher::start(move || drop(sender.send(Notice::Look)), Arc::clone(log));
    let live = LiveRegistry::start(&store, Arc::clone(&watcher), Arc::clone(log))?;

    let listening = |error: io::Error| match error.kind() {
        ErrorKind::PermissionDenied | ErrorKind::AddrNotAvailable => client::unreachable(&store),
        _ => Error::io("listening on 127.0.0.1", &error),
    };
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).map_err(listening)?;
    sys::lengthen_queue(&listener).map_err(listening)?;
    let port = listener.local_addr().map_err(listening)?.port();
    // A new token for each run, so one that leaked or came with a clone opens nothing.
    let token = files::random_hex()?;
    let token_path = store.file(StateFile::Token);
    let resumed = token_path.exists();
    files::replace(&token_path, token.as_bytes(), 0o600)?;
    let gate = Gate::new(token.clone());
    let daemon = Arc::new(Daemon {
        instance: DaemonFile::new_instance(&store.daemon_file_path())?,
        began: Instant::now(),
        usage: Usage::new(gate.capacity()),
        agents_freshness: Freshness::new(resumed),
        specs_freshness: Freshness::new(resumed),
        log: Arc::clone(log),
        store,
        port,
        token,
        sessions: Arc::new(sessions),
        live,
        watcher,
        notices,
    });

    serve(&daemon)?;
    let _ = fs::remove_file(StateFile::Socket.name());
    let local = UnixListener::bind(StateFile::Socket.name());
    let local = local.at(&daemon.store.file(StateFile::Socket))?;
    gate.open(move || socket::accept(&local))?;
    gate.open(move || Ok(listener.accept()?.0))?;
    let stopper = Arc::clone(&daemon);
    threads::spawn(move || stopper.notify(Notice::Stop(signals.wait().into())))?;
    require_spare_threads()?;
    lock.publish(port, &daemon.instance)?;

    Ok((daemon, gate))
}

/// Starts tiny_http's loop.
fn serve(daemon: &Arc<Daemon>) -> Result<()> {
    let _ = fs::remove_file(inner_socket());
    let failure = |error| Error::at(Code::Io, &daemon.store.file(StateFile::InnerSocket), error);
    let server = tiny_http::Server::http_unix(inner_socket()).map_err(failure)?;
    let daemon = Arc::clone(daemon);
    pool::serve(move || match server.recv() {
        // If no thread can be had, dropping the request answers it with 500.
        Ok(request) => {
            let daemon = Arc::clone(&daemon);
            Some(Box::new(move || routes::answer(&daemon, request)))
        }
        // tiny_http never accepts again after an error, so make way for a new daemon.
        Err(error) => {
            daemon.notify(Notice::Stop(Error::io("accepting", &error).message));
            None
        }
    })
}
