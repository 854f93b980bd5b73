//! The gate owns the TCP port, because tiny_http has no limits that can be set.
//!
//! On its own, tiny_http allocates whatever length a request declares, reads heads with no bound or
//! deadline, leaves keep-alive connections unserved, and stops accepting for good when descriptors
//! run out. So the gate limits the number of connections, reads one whole request from each under
//! limits, passes it to tiny_http over a Unix socket, and copies the reply back. It knows nothing
//! of the routes.

mod exchange;
mod head;

use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use crate::error::{Code, Result};
use crate::os::threads::{lock, wait_until};
use crate::os::{pool, sys};
use exchange::LINGER;
pub use exchange::socket_path;
use head::Refusal;

/// When the gate is full, a client that has sent no request for this long is dropped to make room.
const SLOW_CLIENT: Duration = Duration::from_millis(100);

/// A connection takes its own descriptor, the gate's end of the Unix socket, and two in tiny_http.
const FILES_PER_CONNECTION: usize = 4;
/// Descriptors that are kept for the journal, the log, the lock and a scan.
const SPARE_FILES: usize = 40;
const WANTED_FILES: u16 = 4096;

pub struct Gate {
    token: String,
    capacity: usize,
    connections: Mutex<Connections>,
    connection_closed: Condvar,
}

#[derive(Default)]
struct Connections {
    open: usize,
    /// The connections that have not yet sent a whole, acceptable request, oldest first.
    pending: Vec<Pending>,
}

struct Pending {
    since: Instant,
    stream: Arc<TcpStream>,
}

/// An admitted connection. It counts towards the gate's capacity until it is dropped.
struct Connection {
    gate: Arc<Gate>,
    stream: Arc<TcpStream>,
}

impl Gate {
    pub fn new(token: String) -> Arc<Self> {
        let files = sys::raise_file_limit(WANTED_FILES).saturating_sub(SPARE_FILES);
        Arc::new(Self {
            token,
            capacity: (files / FILES_PER_CONNECTION).max(2),
            connections: Mutex::default(),
            connection_closed: Condvar::new(),
        })
    }

    /// The most connections at once.
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// Starts accepting connections. The port is held until the process ends.
    pub fn open(self: &Arc<Self>, listener: TcpListener) -> Result<()> {
        let gate = Arc::clone(self);
        pool::serve(move || {
            loop {
                let Ok((stream, _)) = listener.accept() else {
                    thread::sleep(Duration::from_millis(10));
                    continue;
                };
                // If no thread can be had, the connection is dropped, which closes it.
                if let Some(connection) = gate.admit(Arc::new(stream)) {
                    return Some(Box::new(move || connection.serve()));
                }
            }
        })
    }

    /// Waits briefly for the replies that are being sent.
    pub fn drain(&self) {
        let all_answered = |it: &Connections| it.open <= it.pending.len();
        drop(self.wait(Instant::now() + LINGER, all_answered));
    }

    /// Counts `stream` as a connection, or refuses it if the gate stays full.
    fn admit(self: &Arc<Self>, stream: Arc<TcpStream>) -> Option<Connection> {
        let mut connections = self.make_room();
        if !self.has_room(&connections) {
            drop(connections);
            let why = format!(
                "the daemon is at its limit of {} connections; try again",
                self.capacity
            );
            exchange::refuse(&stream, &Refusal::new(503, Code::Unavailable, &why));
            return None;
        }
        let pending = Pending {
            since: Instant::now(),
            stream: Arc::clone(&stream),
        };
        connections.open += 1;
        connections.pending.push(pending);
        Some(Connection {
            gate: Arc::clone(self),
            stream,
        })
    }

    /// If the gate is full, waits briefly for a connection to close, and then drops the oldest slow
    /// client. The gate may still be full afterwards.
    fn make_room(&self) -> MutexGuard<'_, Connections> {
        let oldest_since = match lock(&self.connections).pending.first() {
            Some(oldest) => oldest.since,
            None => Instant::now(),
        };
        let has_room = |connections: &Connections| self.has_room(connections);
        let connections = self.wait(oldest_since + SLOW_CLIENT, has_room);
        if !self.has_room(&connections)
            && let Some(oldest) = connections.pending.first()
            && oldest.since.elapsed() >= SLOW_CLIENT
        {
            let _ = oldest.stream.shutdown(Shutdown::Both);
            drop(connections);
            return self.wait(Instant::now() + SLOW_CLIENT, has_room);
        }
        connections
    }

    fn wait(
        &self,
        until: Instant,
        ready: impl Fn(&Connections) -> bool,
    ) -> MutexGuard<'_, Connections> {
        wait_until(&self.connections, &self.connection_closed, until, ready)
    }

    fn has_room(&self, connections: &Connections) -> bool {
        connections.open < self.capacity
    }
}

impl Connections {
    fn remove_pending(&mut self, stream: &Arc<TcpStream>) {
        self.pending
            .retain(|pending| !Arc::ptr_eq(&pending.stream, stream));
    }
}

impl Connection {
    fn serve(self) {
        let stream = &*self.stream;
        let _ = stream.set_nodelay(true);
        let request = match exchange::read_request(stream, &self.gate.token) {
            Ok(request) => request,
            Err(refusal) => return self.refuse(&refusal),
        };
        let is_whole = request.is_whole();
        if is_whole {
            lock(&self.gate.connections).remove_pending(&self.stream);
        }
        match exchange::relay(request, stream) {
            Err(refusal) => self.refuse(&refusal),
            Ok(()) if !is_whole => exchange::discard_input(stream),
            Ok(()) => {}
        }
    }

    fn refuse(&self, refusal: &Refusal) {
        exchange::refuse(&self.stream, refusal);
        exchange::discard_input(&self.stream);
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let mut connections = lock(&self.gate.connections);
        connections.open -= 1;
        connections.remove_pending(&self.stream);
        self.gate.connection_closed.notify_all();
    }
}
