//! Replies, all of them JSON. No header ever holds anything that a client sent.

use serde::Serialize;
use tiny_http::{Header, Request, Response};

use crate::error::{Code, Error, Result};

pub struct Reply {
    pub status: u16,
    pub last_modified: Option<String>,
    pub body: Vec<u8>,
}

pub fn to_json(value: &impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(value)
        .map_err(|error| Error::new(Code::Io, format!("writing JSON: {error}")))
}

impl Reply {
    fn new(status: u16, body: Vec<u8>) -> Self {
        Self {
            status,
            last_modified: None,
            body,
        }
    }

    pub fn ok(value: &impl Serialize) -> Result<Self> {
        Self::made(value, false)
    }

    /// A reply with status 201 if `value` is `new`, and 200 if it already existed.
    pub fn made(value: &impl Serialize, new: bool) -> Result<Self> {
        Ok(Self::new(if new { 201 } else { 200 }, to_json(value)?))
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
        Self::new(status, to_json(error).unwrap_or_default())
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
        let length = Some(self.body.len());
        let response = Response::new(self.status.into(), headers, &*self.body, length, None);
        // It fails only if the client has gone.
        let _ = request.respond(response.with_chunked_threshold(usize::MAX));
    }
}
