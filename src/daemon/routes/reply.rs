//! Replies, all of them JSON. No header ever holds anything that a client sent.

use std::io::{self, Cursor, Read};

use serde::Serialize;
use tiny_http::{Header, Request, Response};

use crate::daemon::freshness::Dated;
use crate::error::{Code, Error, Result};

/// An array longer than this is streamed, so that it is never all in memory.
const LONGEST_UNSTREAMED: usize = 256 << 10;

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

    /// A reply with status 201 if `value` is `new`, and 200 if it already existed.
    pub fn made(value: &impl Serialize, new: bool) -> Result<Self> {
        Ok(Self::whole(if new { 201 } else { 200 }, to_json(value)?))
    }

    pub fn dated(dated: Dated) -> Self {
        Self {
            last_modified: Some(dated.last_modified),
            ..Self::whole(if dated.unchanged { 304 } else { 200 }, dated.body)
        }
    }

    /// A JSON array. If an item fails after streaming has begun, the array is left without its end.
    pub fn array<T: Serialize>(items: impl Iterator<Item = Result<T>> + 'a) -> Result<Self> {
        let elements = items.enumerate().map(|(index, item)| {
            let separator: &[u8] = if index == 0 { b"" } else { b"," };
            let json = to_json(&item?)?;
            Ok([separator, &json].concat())
        });
        let mut pieces = elements.chain([Ok(b"]".to_vec())]);
        let mut start = b"[".to_vec();
        while start.len() < LONGEST_UNSTREAMED {
            let Some(piece) = pieces.next() else {
                return Ok(Self::whole(200, start));
            };
            start.extend(piece?);
        }
        Ok(Self {
            status: 200,
            last_modified: None,
            body: Box::new(Pieces {
                current: Cursor::new(start),
                rest: pieces,
            }),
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
        let mut headers = vec![
            ("Content-Type", "application/json"),
            ("Server", "tala"),
            ("X-Content-Type-Options", "nosniff"),
        ];
        if let Some(date) = &self.last_modified {
            headers.push(("Last-Modified", date));
            headers.push(("Cache-Control", "no-cache"));
        }
        if self.status == 401 {
            headers.push(("WWW-Authenticate", "Bearer"));
        }
        let headers = headers
            .into_iter()
            .filter_map(|(name, value)| Header::from_bytes(name, value).ok())
            .collect();
        let response = Response::new(self.status.into(), headers, self.body, self.length, None);
        // It fails only if the client has gone.
        let _ = request.respond(response.with_chunked_threshold(usize::MAX));
    }
}

/// Reads a sequence of byte strings as one stream.
struct Pieces<I> {
    current: Cursor<Vec<u8>>,
    rest: I,
}

impl<I: Iterator<Item = Result<Vec<u8>>>> Read for Pieces<I> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.current.read(buffer)?;
        if length > 0 {
            return Ok(length);
        }
        let Some(piece) = self.rest.next() else {
            return Ok(0);
        };
        self.current = Cursor::new(piece.map_err(io::Error::other)?);
        self.current.read(buffer)
    }
}
