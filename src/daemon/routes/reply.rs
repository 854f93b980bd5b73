//! Replies, all of them JSON. No header ever holds anything that a client sent.

use std::io::{self, Cursor, Read};

use serde::Serialize;
use tiny_http::{Header, Request, Response};

use crate::daemon::freshness::Dated;
use crate::error::{Code, Error, Result};

pub struct Reply<'a> {
    status: u16,
    last_modified: Option<String>,
    body: Box<dyn Read + 'a>,
    length: Option<usize>,
}

pub fn to_json(value: &impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(value)
        .map_err(|error| Error::new(Code::Io, format!("writing JSON: {error}")))
}

impl<'a> Reply<'a> {
    fn whole(status: u16, body: Vec<u8>) -> Self {
        Self {
            status,
            last_modified: None,
            length: Some(body.len()),
            body: Box::new(Cursor::new(body)),
        }
    }

    pub fn ok(value: &impl Serialize) -> Result<Self> {
        Self::made(value, false)
    }

    /// 201 for what is `new`, 200 for what was there.
    pub fn made(value: &impl Serialize, new: bool) -> Result<Self> {
        Ok(Self::whole(if new { 201 } else { 200 }, to_json(value)?))
    }

    pub fn dated(dated: Dated) -> Self {
        Self {
            last_modified: Some(dated.last_modified),
            ..Self::whole(if dated.unchanged { 304 } else { 200 }, dated.body)
        }
    }

    /// An array. A long one is streamed, so it is never all in memory; an error then leaves it without its end.
    pub fn array<T: Serialize>(items: impl Iterator<Item = Result<T>> + 'a) -> Result<Self> {
        const SHORT: usize = 256 << 10;
        let pieces = items.enumerate().map(|(place, item)| {
            Ok([if place > 0 { &b","[..] } else { b"" }, &to_json(&item?)?].concat())
        });
        let (mut pieces, mut start) = (pieces.chain([Ok(b"]".to_vec())]), b"[".to_vec());
        while start.len() < SHORT {
            let Some(piece) = pieces.next() else {
                return Ok(Self::whole(200, start));
            };
            start.extend(piece?);
        }
        Ok(Self {
            status: 200,
            last_modified: None,
            body: Box::new(Pieces(Cursor::new(start), pieces)),
            length: None,
        })
    }

    pub fn error(error: &Error) -> Self {
        let status = match error.code {
            Code::Usage => 400,
            Code::Unauthorized => 401,
            Code::Forbidden => 403,
            Code::NotFound => 404,
            Code::Method => 405,
            Code::Ambiguous | Code::Closed | Code::Conflict => 409,
            Code::TooOld => 410,
            Code::TooLarge => 413,
            Code::Unavailable => 503,
            _ => 500,
        };
        Self::whole(status, to_json(error).unwrap_or_default())
    }

    pub fn send(self, request: Request) {
        let headers = [
            ("Content-Type", "application/json"),
            ("Server", "tala"),
            ("X-Content-Type-Options", "nosniff"),
        ];
        let dated = self
            .last_modified
            .as_deref()
            .map(|date| [("Last-Modified", date), ("Cache-Control", "no-cache")]);
        let challenge = (self.status == 401).then_some(("WWW-Authenticate", "Bearer"));
        let headers = headers
            .into_iter()
            .chain(dated.into_iter().flatten())
            .chain(challenge);
        let headers = headers
            .filter_map(|(name, value)| Header::from_bytes(name, value).ok())
            .collect();
        let response = Response::new(self.status.into(), headers, self.body, self.length, None);
        // It fails only if the client has gone.
        let _ = request.respond(response.with_chunked_threshold(usize::MAX));
    }
}

/// The piece being read, and those to come.
struct Pieces<I>(Cursor<Vec<u8>>, I);

impl<I: Iterator<Item = Result<Vec<u8>>>> Read for Pieces<I> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer)? {
            0 => {
                let Some(piece) = self.1.next() else {
                    return Ok(0);
                };
                self.0 = Cursor::new(piece.map_err(io::Error::other)?);
                self.0.read(buffer)
            }
            length => Ok(length),
        }
    }
}
