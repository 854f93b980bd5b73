//! Checks the head of a request, and rewrites it in a form that tiny_http handles safely.

use crate::daemon::access;
use crate::error::{Code, Error};
use crate::os::files;
use crate::session::{ESCAPED_LIMIT, MESSAGE_LIMIT};

pub const HEAD_LIMIT: usize = 16 << 10;

/// Large enough for the longest message, however it is escaped.
const BODY_LIMIT: usize = ESCAPED_LIMIT + HEAD_LIMIT;

/// The headers that the routes read. The rest are dropped, because some of them change how
/// tiny_http treats the connection.
const FORWARDED: [&str; 4] = ["Host", "Origin", "Authorization", "If-Modified-Since"];

/// An error that the gate sends to the client itself.
pub struct Refusal {
    pub status: u16,
    pub error: Error,
}

impl Refusal {
    pub fn new(status: u16, code: Code, why: &str) -> Self {
        Self {
            status,
            error: Error::new(code, format!("request: {why}")),
        }
    }

    pub fn malformed(why: &str) -> Self {
        Self::new(400, Code::Usage, why)
    }
}

/// A request that is safe to pass to tiny_http.
#[derive(Default)]
pub struct Request {
    /// The request line and the forwarded headers.
    head: String,
    pub body: Vec<u8>,
    pub declared_length: usize,
    pub expects_continue: bool,
    pub has_token: bool,
}

impl Request {
    /// The request that has this head, as yet without its body.
    pub fn parse_head(bytes: &[u8], token: &str) -> Result<Self, Refusal> {
        let text = match str::from_utf8(bytes) {
            Ok(text) if text.lines().all(is_printable) => text,
            _ => return Err(Refusal::malformed("the head must be printable ASCII")),
        };
        let mut lines = text.trim().lines();
        let request_line = lines.next().unwrap_or_default();
        check_request_line(request_line)?;
        let is_http_1_1 = request_line.ends_with("HTTP/1.1");
        let mut request = Self {
            head: format!("{request_line}\r\n"),
            ..Self::default()
        };
        let mut earlier_length = None;
        for line in lines {
            let (name, value) = split_header(line)?;
            let name_is = |other: &str| name.eq_ignore_ascii_case(other);
            if name_is("Transfer-Encoding") {
                let why = "Transfer-Encoding is refused; send a Content-Length";
                return Err(Refusal::new(411, Code::Usage, why));
            } else if name_is("Content-Length") {
                if earlier_length.is_some_and(|earlier| earlier != value) {
                    return Err(Refusal::malformed("two Content-Length headers disagree"));
                }
                earlier_length = Some(value);
                request.declared_length = parse_length(value)?;
            } else if name_is("Expect") {
                request.expects_continue =
                    is_http_1_1 && value.eq_ignore_ascii_case("100-continue");
            } else if FORWARDED.into_iter().any(name_is) {
                request.has_token |= access::bears_token(name, value, token);
                request.head += &format!("{name}: {value}\r\n");
            }
        }
        Ok(request)
    }

    /// False if the client declared a body that has not been read.
    pub fn is_whole(&self) -> bool {
        self.body.len() == self.declared_length
    }

    /// The whole request for tiny_http. It says `Connection: close`, because tiny_http can leave a
    /// keep-alive connection unserved.
    pub fn into_bytes(self) -> Vec<u8> {
        let length = self.body.len();
        let head = self.head + &format!("Content-Length: {length}\r\nConnection: close\r\n\r\n");
        [head.into_bytes(), self.body].concat()
    }
}

fn is_printable(line: &str) -> bool {
    line.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\t'))
}

fn check_request_line(line: &str) -> Result<(), Refusal> {
    let parts: Vec<&str> = line.split(' ').collect();
    match parts[..] {
        [method, target, "HTTP/1.0" | "HTTP/1.1"]
            if is_http_name(method) && target.starts_with('/') =>
        {
            Ok(())
        }
        [_, _, version] if version.starts_with("HTTP/") && !version.starts_with("HTTP/1.") => {
            let why = "only HTTP/1.0 and HTTP/1.1 are spoken";
            Err(Refusal::new(505, Code::Usage, why))
        }
        _ => Err(Refusal::malformed(
            "the first line must be `METHOD /PATH HTTP/1.1`",
        )),
    }
}

fn split_header(line: &str) -> Result<(&str, &str), Refusal> {
    match line.split_once(':') {
        Some((name, value)) if is_http_name(name) => Ok((name, value.trim())),
        _ => Err(Refusal::malformed("a header must be `Name: value`")),
    }
}

/// Whether HTTP allows `word` as a method or as the name of a header.
fn is_http_name(word: &str) -> bool {
    !word.is_empty()
        && word
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte))
}

fn parse_length(value: &str) -> Result<usize, Refusal> {
    if value.is_empty() || !value.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(Refusal::malformed("Content-Length must be a number"));
    }
    match value.parse() {
        Ok(length) if length <= BODY_LIMIT => Ok(length),
        _ => {
            let limit = files::size(MESSAGE_LIMIT);
            let why = format!("the body is too large; the limit of a message is {limit}");
            Err(Refusal::new(413, Code::TooLarge, &why))
        }
    }
}
