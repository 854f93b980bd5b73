//! Checks a request's head, and rewrites it into the one form that tiny_http is trusted with.

use std::fmt::Write;

use crate::daemon::access;
use crate::error::{Code, Error};
use crate::os::files;
use crate::session::{ESCAPED_LIMIT, MESSAGE_LIMIT};

pub const HEAD_LIMIT: usize = 16 << 10;

/// The longest message must fit.
const BODY_LIMIT: usize = ESCAPED_LIMIT + HEAD_LIMIT;

/// The headers that routes read. Others change how tiny_http treats the connection, or are of no use.
const FORWARDED: [&str; 4] = ["Host", "Origin", "Authorization", "If-Modified-Since"];

/// The gate's own answer.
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

pub struct Head {
    /// The request line and the forwarded headers.
    text: String,
    pub length: usize,
    pub expects_continue: bool,
    pub has_token: bool,
}

impl Head {
    /// Where the head in `bytes` ends, searching from `from`, if it has ended.
    pub fn end(bytes: &[u8], from: usize) -> Option<usize> {
        let ends = |&at: &usize| bytes[..at].ends_with(b"\n\r\n") || bytes[..at].ends_with(b"\n\n");
        (from..=bytes.len()).find(ends)
    }

    pub fn parse(bytes: &[u8], token: &str) -> Result<Self, Refusal> {
        let plain = |line: &str| line.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\t'));
        let text = str::from_utf8(bytes)
            .ok()
            .filter(|text| text.lines().all(plain));
        let mut lines = text
            .ok_or_else(|| Refusal::malformed("the head must be printable ASCII"))?
            .trim()
            .lines();
        let first = lines.next().unwrap_or_default();
        match first.split(' ').collect::<Vec<_>>()[..] {
            [method, target, "HTTP/1.0" | "HTTP/1.1"]
                if is_token(method) && target.starts_with('/') => {}
            [_, _, version] if version.starts_with("HTTP/") && !version.starts_with("HTTP/1.") => {
                return Err(Refusal::new(
                    505,
                    Code::Usage,
                    "only HTTP/1.0 and HTTP/1.1 are spoken",
                ));
            }
            _ => {
                return Err(Refusal::malformed(
                    "the first line must be `METHOD /PATH HTTP/1.1`",
                ));
            }
        }
        let mut head = Self {
            text: format!("{first}\r\n"),
            length: 0,
            expects_continue: false,
            has_token: false,
        };
        let mut declared = None;
        for line in lines {
            let header = line.split_once(':').filter(|(name, _)| is_token(name));
            let (name, value) =
                header.ok_or_else(|| Refusal::malformed("a header must be `Name: value`"))?;
            let (value, is) = (value.trim(), |other: &str| name.eq_ignore_ascii_case(other));
            if is("Transfer-Encoding") {
                return Err(Refusal::new(
                    411,
                    Code::Usage,
                    "Transfer-Encoding is refused; send a Content-Length",
                ));
            } else if is("Content-Length") {
                if declared
                    .replace(value)
                    .is_some_and(|earlier| earlier != value)
                {
                    return Err(Refusal::malformed("two Content-Length headers disagree"));
                }
                head.length = length(value)?;
            } else if is("Expect") {
                head.expects_continue =
                    value.eq_ignore_ascii_case("100-continue") && first.ends_with('1');
            } else if FORWARDED.into_iter().any(is) {
                head.has_token |= access::bears_token(name, value, token);
                let _ = write!(head.text, "{name}: {value}\r\n");
            }
        }
        Ok(head)
    }

    /// The request for tiny_http. With `Connection: close`, its pool cannot strand a connection.
    pub fn with_body(&self, body: &[u8]) -> Vec<u8> {
        [
            format!(
                "{}Content-Length: {}\r\nConnection: close\r\n\r\n",
                self.text,
                body.len()
            )
            .as_bytes(),
            body,
        ]
        .concat()
    }
}

fn is_token(word: &str) -> bool {
    !word.is_empty()
        && word
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte))
}

fn length(value: &str) -> Result<usize, Refusal> {
    if value.is_empty() || !value.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(Refusal::malformed("Content-Length must be a number"));
    }
    value
        .parse()
        .ok()
        .filter(|&length| length <= BODY_LIMIT)
        .ok_or_else(|| {
            let why = format!(
                "the body is too large; the limit of a message is {}",
                files::size(MESSAGE_LIMIT)
            );
            Refusal::new(413, Code::TooLarge, &why)
        })
}
