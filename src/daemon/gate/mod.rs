//! The gate owns the TCP port, because tiny_http cannot be told to limit anything.
//!
//! Left to itself, tiny_http allocates whatever length a request declares, reads heads without bound or deadline,
//! strands keep-alive connections, and stops accepting for good when descriptors run out. So the gate caps
//! connections, reads one whole request under limits, hands it on, and copies the reply back. It knows no route.

mod head;

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Condvar, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use super::socket_path;
use crate::error::{Code, Result, cause};
use crate::os::deadline::DeadlineStream;
use crate::os::threads::{self, lock, wait_until};
use crate::os::{files, sys};
use head::{HEAD_LIMIT, Head, Refusal};

/// For a whole request to arrive, and for each piece of the reply to be taken.
const DEADLINE: Duration = Duration::from_secs(5);
/// When the gate is full, a client that has dawdled for so long makes way for a new one.
const DAWDLE: Duration = Duration::from_millis(100);
/// For the rest of a refused request to arrive, and for replies to go out before the daemon exits.
const LINGER: Duration = Duration::from_secs(1);

/// A connection takes its own descriptor, the gate's end of the Unix socket, and two in tiny_http.
const FILES_PER_CONNECTION: usize = 4;
/// For the journal, the log, the lock and a scan.
const SPARE_FILES: usize = 40;
const WANTED_FILES: u16 = 4096;

pub struct Gate {
    token: String,
    capacity: usize,
    crowd: Mutex<Crowd>,
    left: Condvar,
}

#[derive(Default)]
struct Crowd {
    connections: usize,
    /// Those that have not sent a request that the gate would hand on, oldest first.
    unproven: BTreeMap<u64, (Instant, Arc<TcpStream>)>,
}

/// A connection's place in the crowd.
struct Ticket {
    gate: Arc<Gate>,
    number: u64,
    stream: Arc<TcpStream>,
}

impl Gate {
    pub fn new(token: String) -> Arc<Self> {
        let capacity = (sys::raise_file_limit(WANTED_FILES).saturating_sub(SPARE_FILES)
            / FILES_PER_CONNECTION)
            .max(2);
        Arc::new(Self {
            token,
            capacity,
            crowd: Mutex::default(),
            left: Condvar::new(),
        })
    }

    /// The most connections at once.
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// Starts accepting, and never stops: the port is held until the process ends.
    pub fn open(self: &Arc<Self>, listener: TcpListener) -> Result<()> {
        let gate = Arc::clone(self);
        threads::spawn(move || {
            for (number, accepted) in (0..).zip(listener.incoming()) {
                match accepted {
                    Ok(stream) => gate.admit(number, Arc::new(stream)),
                    Err(_) => thread::sleep(Duration::from_millis(10)),
                }
            }
        })
    }

    /// Gives the replies that are on their way a moment to leave.
    pub fn drain(&self) {
        drop(wait_until(
            &self.crowd,
            &self.left,
            Instant::now() + LINGER,
            |crowd| crowd.connections <= crowd.unproven.len(),
        ));
    }

    fn admit(self: &Arc<Self>, number: u64, stream: Arc<TcpStream>) {
        let has_room = |crowd: &Crowd| crowd.connections < self.capacity;
        let oldest = lock(&self.crowd)
            .unproven
            .first_key_value()
            .map(|(_, &(since, _))| since);
        let mut crowd = wait_until(
            &self.crowd,
            &self.left,
            oldest.unwrap_or_else(Instant::now) + DAWDLE,
            has_room,
        );
        if !has_room(&crowd)
            && let Some((_, (_, dawdler))) = crowd
                .unproven
                .first_key_value()
                .filter(|(_, (since, _))| since.elapsed() >= DAWDLE)
        {
            let _ = dawdler.shutdown(Shutdown::Both);
            drop(crowd);
            crowd = wait_until(&self.crowd, &self.left, Instant::now() + DAWDLE, has_room);
        }
        if !has_room(&crowd) {
            drop(crowd);
            let why = format!(
                "the daemon is at its limit of {} connections; try again",
                self.capacity
            );
            return refuse(&stream, &Refusal::new(503, Code::Unavailable, &why));
        }
        crowd.connections += 1;
        crowd
            .unproven
            .insert(number, (Instant::now(), Arc::clone(&stream)));
        drop(crowd);
        let ticket = Ticket {
            gate: Arc::clone(self),
            number,
            stream,
        };
        // If no thread can be had, the ticket is dropped and the connection closed.
        let _ = threads::spawn(move || ticket.attend());
    }
}

impl Ticket {
    fn attend(self) {
        let stream = &*self.stream;
        let _ = stream.set_nodelay(true);
        let whole = read_request(stream, &self.gate.token).and_then(|(request, whole)| {
            if whole {
                lock(&self.gate.crowd).unproven.remove(&self.number);
            }
            relay(request, stream).map(|()| whole)
        });
        if !whole
            .inspect_err(|refusal| refuse(stream, refusal))
            .is_ok_and(|whole| whole)
        {
            // Closing with unread input resets the connection, and the client might never see why.
            let _ = stream.shutdown(Shutdown::Write);
            let _ = io::copy(
                &mut DeadlineStream(stream, Instant::now() + LINGER),
                &mut io::sink(),
            );
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let mut crowd = lock(&self.gate.crowd);
        crowd.connections -= 1;
        crowd.unproven.remove(&self.number);
        self.gate.left.notify_all();
    }
}

/// The request to hand on, and whether all of it was read. A stranger's body is not: no open route takes one.
fn read_request(stream: &TcpStream, token: &str) -> std::result::Result<(Vec<u8>, bool), Refusal> {
    let mut timed = DeadlineStream(stream, Instant::now() + DEADLINE);
    let cut_short = |error: io::Error| match error.kind() {
        ErrorKind::TimedOut => Refusal::new(
            408,
            Code::Timeout,
            &format!("not whole within the limit of {DEADLINE:?}"),
        ),
        _ => Refusal::malformed("it ended before it was whole"),
    };
    let (mut bytes, mut piece) = (Vec::new(), [0; 2048]);
    let end = loop {
        let searched = bytes.len();
        let length = timed.read(&mut piece).and_then(|length| {
            if length > 0 {
                Ok(length)
            } else {
                Err(ErrorKind::UnexpectedEof.into())
            }
        });
        bytes.extend_from_slice(&piece[..length.map_err(cut_short)?]);
        match Head::end(&bytes, searched) {
            Some(end) if end <= HEAD_LIMIT => break end,
            None if bytes.len() < HEAD_LIMIT => {}
            _ => {
                let why = format!(
                    "the head is larger than the limit of {}",
                    files::size(HEAD_LIMIT)
                );
                return Err(Refusal::new(431, Code::TooLarge, &why));
            }
        }
    };
    let head = Head::parse(&bytes[..end], token)?;
    if !head.has_token {
        return Ok((head.with_body(&[]), head.length == 0));
    }
    if head.expects_continue {
        timed
            .write_all(b"HTTP/1.1 100 Continue\r\n\r\n")
            .map_err(cut_short)?;
    }
    let mut body = Vec::new();
    (&bytes[end..])
        .chain(timed)
        .take(head.length as u64)
        .read_to_end(&mut body)
        .map_err(cut_short)?;
    if body.len() < head.length {
        return Err(cut_short(ErrorKind::UnexpectedEof.into()));
    }
    Ok((head.with_body(&body), true))
}

/// Hands `request` to tiny_http and copies its reply to `client`. Once that has begun, a failure can only hang up.
fn relay(request: Vec<u8>, client: &TcpStream) -> std::result::Result<(), Refusal> {
    let inner = UnixStream::connect(socket_path())
        .and_then(|mut inner| inner.write_all(&request).map(|()| inner));
    let inner = inner.map_err(|error| {
        Refusal::new(
            503,
            Code::Unavailable,
            &format!("state/socket: {}", cause(&error)),
        )
    })?;
    drop(request);
    // tiny_http does not say that it will close, and a client that is not told would try to use the connection again.
    let (mut inner, mut piece) = (BufReader::new(inner), Vec::new());
    if !inner
        .read_until(b'\n', &mut piece)
        .is_ok_and(|length| length > 0)
    {
        return Err(Refusal::new(
            503,
            Code::Unavailable,
            "it was dropped; try again",
        ));
    }
    piece.extend(b"Connection: close\r\n");
    while let Ok(more @ [_, ..]) = inner.fill_buf() {
        piece.extend(more);
        let length = more.len();
        inner.consume(length);
        if DeadlineStream(client, Instant::now() + DEADLINE)
            .write_all(&piece)
            .is_err()
        {
            break;
        }
        piece.clear();
    }
    Ok(())
}

fn refuse(stream: &TcpStream, Refusal { status, error }: &Refusal) {
    let (body, reason) = (
        serde_json::json!(error).to_string(),
        tiny_http::StatusCode(*status).default_reason_phrase(),
    );
    let reply = format!(
        "HTTP/1.1 {status} {reason}\r\nContent-Type: application/json\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}",
        body.len()
    );
    let _ = DeadlineStream(stream, Instant::now() + LINGER).write_all(reply.as_bytes());
}
