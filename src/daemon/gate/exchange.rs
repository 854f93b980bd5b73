//! One client's request and its reply: reading the request under limits, and relaying it.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::{Duration, Instant};

use super::head::{HEAD_LIMIT, Refusal, Request};
use crate::error::{Code, cause};
use crate::os::deadline::DeadlineStream;
use crate::os::files;
use crate::project::StateFile;

/// How long a client has to send its whole request, and to take each piece of the reply.
const DEADLINE: Duration = Duration::from_secs(5);
/// How long the gate waits for the rest of a refused request, and for replies to go out before the
/// daemon exits.
pub const LINGER: Duration = Duration::from_secs(1);

/// tiny_http's socket, from the daemon's working directory, which is the state folder. A socket's path may
/// have only about 100 bytes, and a project's may be longer.
pub fn inner_socket() -> &'static Path {
    Path::new(StateFile::InnerSocket.name())
}

/// Reads one request. The body is read only if the client has the token, since no open route takes
/// a body.
pub fn read_request(stream: &TcpStream, token: &str) -> Result<Request, Refusal> {
    let mut client = BufReader::new(DeadlineStream(stream, Instant::now() + DEADLINE));
    let mut request = Request::parse_head(&read_head(&mut client)?, token)?;
    if !request.has_token {
        return Ok(request);
    }
    if request.expects_continue {
        let interim = b"HTTP/1.1 100 Continue\r\n\r\n";
        client.get_mut().write_all(interim).map_err(cut_short)?;
    }
    let mut body = client.take(request.declared_length as u64);
    body.read_to_end(&mut request.body).map_err(cut_short)?;
    if !request.is_whole() {
        return Err(ended_early());
    }
    Ok(request)
}

/// Reads as far as the blank line that ends the head.
fn read_head(client: impl BufRead) -> Result<Vec<u8>, Refusal> {
    let mut client = client.take(HEAD_LIMIT as u64);
    let mut head = Vec::new();
    while client.read_until(b'\n', &mut head).map_err(cut_short)? > 0 {
        if head.ends_with(b"\n\r\n") || head.ends_with(b"\n\n") {
            return Ok(head);
        }
    }
    if head.len() < HEAD_LIMIT {
        return Err(ended_early());
    }
    let limit = files::size(HEAD_LIMIT);
    let why = format!("the head is larger than the limit of {limit}");
    Err(Refusal::new(431, Code::TooLarge, &why))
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
pub fn relay(request: Request, client: &TcpStream) -> Result<(), Refusal> {
    let unreachable = |error: io::Error| {
        let why = format!("{}: {}", inner_socket().display(), cause(&error));
        Refusal::new(503, Code::Unavailable, &why)
    };
    let mut server = UnixStream::connect(inner_socket()).map_err(unreachable)?;
    server
        .write_all(&request.into_bytes())
        .map_err(unreachable)?;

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
