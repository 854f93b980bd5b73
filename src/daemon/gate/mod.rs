//! The gate owns the port and the store's socket, because tiny_http has no limits that can be set.
//!
//! On its own, tiny_http allocates whatever length a request declares, reads heads with no bound or
//! deadline, leaves keep-alive connections unserved, and stops accepting for good when descriptors
//! run out. So the gate limits the number of connections, reads one whole request from each under
//! limits, passes it to tiny_http over a Unix socket, and copies the reply back. It knows nothing
//! of the routes.

mod exchange;
mod head;

use std::io;
use std::net::{Shutdown, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use crate::error::{Code, Result};
use crate::os::threads::{lock, wait_until};
use crate::os::{pool, sys};
use exchange::LINGER;
pub use exchange::inner_socket;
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
    /// Oldest first.
    clients: Mutex<Vec<Client>>,
    connection_closed: Condvar,
}

struct Client {
    stream: Arc<TcpStream>,
    since: Instant,
    /// Whether it has yet to send a whole, acceptable request.
    is_pending: bool,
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
            clients: Mutex::default(),
            connection_closed: Condvar::new(),
        })
    }

    /// The most connections at once.
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// Starts taking the connections that `accept` gives, until the process ends.
    pub fn open(
        self: &Arc<Self>,
        accept: impl Fn() -> io::Result<TcpStream> + Send + 'static,
    ) -> Result<()> {
        let gate = Arc::clone(self);
        pool::serve(move || {
            loop {
                let Ok(stream) = accept() else {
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
        let all_answered = |clients: &Vec<Client>| clients.iter().all(|client| client.is_pending);
        drop(self.wait(Instant::now() + LINGER, all_answered));
    }

    /// Counts `stream` as a connection, or refuses it if the gate stays full.
    fn admit(self: &Arc<Self>, stream: Arc<TcpStream>) -> Option<Connection> {
        let mut clients = self.make_room();
        if clients.len() >= self.capacity {
            drop(clients);
            let why = format!(
                "the daemon is at its limit of {} connections; try again",
                self.capacity
            );
            exchange::refuse(&stream, &Refusal::new(503, Code::Unavailable, &why));
            return None;
        }
        clients.push(Client {
            stream: Arc::clone(&stream),
            since: Instant::now(),
            is_pending: true,
        });
        Some(Connection {
            gate: Arc::clone(self),
            stream,
        })
    }

    /// If the gate is full, waits briefly for a connection to close, and then drops the oldest slow
    /// client. The gate may still be full afterwards.
    fn make_room(&self) -> MutexGuard<'_, Vec<Client>> {
        let oldest_since = match lock(&self.clients).iter().find(|client| client.is_pending) {
            Some(oldest) => oldest.since,
            None => Instant::now(),
        };
        let has_room = |clients: &Vec<Client>| clients.len() < self.capacity;
        let clients = self.wait(oldest_since + SLOW_CLIENT, has_room);
        if !has_room(&clients)
            && let Some(oldest) = clients.iter().find(|client| client.is_pending)
            && oldest.since.elapsed() >= SLOW_CLIENT
        {
            let _ = oldest.stream.shutdown(Shutdown::Both);
            drop(clients);
            return self.wait(Instant::now() + SLOW_CLIENT, has_room);
        }
        clients
    }

    fn wait(
        &self,
        until: Instant,
        ready: impl Fn(&Vec<Client>) -> bool,
    ) -> MutexGuard<'_, Vec<Client>> {
        wait_until(&self.clients, &self.connection_closed, until, ready)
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
            for client in lock(&self.gate.clients).iter_mut() {
                if Arc::ptr_eq(&client.stream, &self.stream) {
                    client.is_pending = false;
                }
            }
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
        lock(&self.gate.clients).retain(|client| !Arc::ptr_eq(&client.stream, &self.stream));
        self.gate.connection_closed.notify_all();
    }
}
