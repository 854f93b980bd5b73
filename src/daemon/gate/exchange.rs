//! One client's request and its reply: reading the request under limits, and relaying it.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use super::head::{HEAD_LIMIT, Head, Refusal};
use crate::daemon::socket_path;
use crate::error::{Code, cause};
use crate::os::deadline::DeadlineStream;
use crate::os::files;

/// How long a client has to send its whole request, and to take each piece of the reply.
const DEADLINE: Duration = Duration::from_secs(5);
/// How long the gate waits for the rest of a refused request, and for replies to go out before the
/// daemon exits.
pub const LINGER: Duration = Duration::from_secs(1);

/// A request that is safe to pass to tiny_http.
pub struct CheckedRequest {
    pub bytes: Vec<u8>,
    /// False if the client declared a body that was not read.
    pub is_whole: bool,
}

/// Reads one request. The body is read only if the client has the token, since no open route takes
/// a body.
pub fn read_request(stream: &TcpStream, token: &str) -> Result<CheckedRequest, Refusal> {
    let mut client = DeadlineStream(stream, Instant::now() + DEADLINE);
    let mut received = Vec::new();
    let head_length = read_head(&mut client, &mut received)?;
    let (head, body_start) = received.split_at(head_length);
    let head = Head::parse(head, token)?;
    if !head.has_token {
        return Ok(CheckedRequest {
            bytes: head.with_body(&[]),
            is_whole: head.body_length == 0,
        });
    }
    if head.expects_continue {
        client
            .write_all(b"HTTP/1.1 100 Continue\r\n\r\n")
            .map_err(cut_short)?;
    }
    let mut body = Vec::new();
    body_start
        .chain(client)
        .take(head.body_length as u64)
        .read_to_end(&mut body)
        .map_err(cut_short)?;
    if body.len() < head.body_length {
        return Err(ended_early());
    }
    Ok(CheckedRequest {
        bytes: head.with_body(&body),
        is_whole: true,
    })
}

/// Reads into `received` until that holds a whole head, and returns the length of the head. The
/// start of the body may follow it.
fn read_head(client: &mut impl Read, received: &mut Vec<u8>) -> Result<usize, Refusal> {
    let mut piece = [0; 2048];
    loop {
        let searched = received.len();
        let length = client.read(&mut piece).map_err(cut_short)?;
        if length == 0 {
            return Err(ended_early());
        }
        received.extend_from_slice(&piece[..length]);
        match Head::end(received, searched) {
            Some(end) if end <= HEAD_LIMIT => return Ok(end),
            None if received.len() < HEAD_LIMIT => {}
            _ => {
                let limit = files::size(HEAD_LIMIT);
                let why = format!("the head is larger than the limit of {limit}");
                return Err(Refusal::new(431, Code::TooLarge, &why));
            }
        }
    }
}

/// The refusal for a request that `error` kept from arriving whole.
fn cut_short(error: io::Error) -> Refusal {
    if error.kind() != ErrorKind::TimedOut {
        return ended_early();
    }
    let why = format!("not whole within the limit of {DEADLINE:?}");
    Refusal::new(408, Code::Timeout, &why)
}

fn ended_early() -> Refusal {
    Refusal::malformed("it ended before it was whole")
}

/// Passes `request` to tiny_http, and copies the reply to `client`. Once the reply has begun, a
/// failure can no longer be reported, and only ends the copy.
pub fn relay(request: Vec<u8>, client: &TcpStream) -> Result<(), Refusal> {
    let unreachable = |error: io::Error| {
        let why = format!("state/socket: {}", cause(&error));
        Refusal::new(503, Code::Unavailable, &why)
    };
    let mut server = UnixStream::connect(socket_path()).map_err(unreachable)?;
    server.write_all(&request).map_err(unreachable)?;
    // The request may be large, and the reply to a long poll may be far off.
    drop(request);

    let mut server = BufReader::new(server);
    let mut piece = Vec::new();
    let status_line_length = server.read_until(b'\n', &mut piece).unwrap_or(0);
    if status_line_length == 0 {
        let why = "it was dropped; try again";
        return Err(Refusal::new(503, Code::Unavailable, why));
    }
    // tiny_http omits this header, and without it a client would try to reuse the connection.
    piece.extend(b"Connection: close\r\n");
    while let Ok(more) = server.fill_buf()
        && !more.is_empty()
    {
        piece.extend(more);
        let length = more.len();
        server.consume(length);
        let mut client = DeadlineStream(client, Instant::now() + DEADLINE);
        if client.write_all(&piece).is_err() {
            break;
        }
        piece.clear();
    }
    Ok(())
}

/// Sends `refusal` as the reply.
pub fn refuse(stream: &TcpStream, refusal: &Refusal) {
    let status = refusal.status;
    let reason = tiny_http::StatusCode(status).default_reason_phrase();
    let body = serde_json::json!(refusal.error).to_string();
    let length = body.len();
    let reply = format!(
        "HTTP/1.1 {status} {reason}\r\n\
         Content-Type: application/json\r\n\
         Content-Length: {length}\r\n\
         Connection: close\r\n\
         \r\n\
         {body}"
    );
    let _ = DeadlineStream(stream, Instant::now() + LINGER).write_all(reply.as_bytes());
}

/// Ends the reply, and briefly reads whatever the client still sends. Closing with unread input
/// would reset the connection, and the client might never see the reply.
pub fn discard_input(stream: &TcpStream) {
    let _ = stream.shutdown(Shutdown::Write);
    let mut client = DeadlineStream(stream, Instant::now() + LINGER);
    let _ = io::copy(&mut client, &mut io::sink());
}
