//! One line of the journal: a checksum, a kind, a time, a session and the kind's own fields, parted by tabs.
//!
//! Names and keys hold no control characters, and a message's text is a JSON string at the end of its line.
//! So a replay never has to parse the text, which is most of the file.

use std::borrow::Cow;

use super::SessionId;
use crate::hash::{hash, hex};
use crate::time::Timestamp;

/// A change to one session.
pub struct JournalRecord<'a> {
    pub at: Timestamp,
    pub session: SessionId,
    pub change: Change<'a>,
}

pub enum Change<'a> {
    Create {
        name: &'a str,
    },
    /// `key` is empty when there is none, and `json` is the text as a JSON string.
    Message {
        id: u64,
        sender: &'a str,
        key: &'a str,
        json: &'a [u8],
    },
    Close,
    Reopen,
    Read {
        reader: &'a str,
        ids: Cow<'a, [u64]>,
    },
}

impl<'a> JournalRecord<'a> {
    /// The line, with its newline.
    pub fn encode(&self) -> Vec<u8> {
        let (kind, fields, tail): (_, _, &[u8]) = match &self.change {
            Change::Create { name } => ("create", format!("\t{name}"), b""),
            Change::Message {
                id,
                sender,
                key,
                json,
            } => ("message", format!("\t{id}\t{sender}\t{key}\t"), json),
            Change::Close => ("close", String::new(), b""),
            Change::Reopen => ("reopen", String::new(), b""),
            Change::Read { reader, ids } => {
                let ids: Vec<String> = ids.iter().map(u64::to_string).collect();
                ("read", format!("\t{reader}\t{}", ids.join(",")), b"")
            }
        };
        let body = [
            format!("{kind}\t{}\t{}{fields}", self.at.millis(), self.session.0).as_bytes(),
            tail,
        ]
        .concat();
        [hex(&body).as_bytes(), b"\t", &body, b"\n"].concat()
    }

    /// Reads a line without its newline. `None` means damage.
    pub fn decode(line: &'a [u8]) -> Option<Self> {
        let mut fields = Fields(line);
        if digits(fields.bytes(), 16, 16)? != hash(fields.0) {
            return None;
        }
        let kind = fields.bytes();
        let (at, session) = (
            Timestamp::from_millis(fields.number()?),
            SessionId(fields.number()?),
        );
        let change = match kind {
            b"create" => Change::Create {
                name: fields.text()?,
            },
            b"message" => Change::Message {
                id: fields.number()?,
                sender: fields.text()?,
                key: fields.text()?,
                json: fields.0,
            },
            b"close" => Change::Close,
            b"reopen" => Change::Reopen,
            b"read" => Change::Read {
                reader: fields.text()?,
                ids: fields
                    .text()?
                    .split(',')
                    .map(|id| id.parse().ok())
                    .collect::<Option<Vec<u64>>>()?
                    .into(),
            },
            _ => return None,
        };
        Some(Self {
            at,
            session,
            change,
        })
    }
}

/// What is left of a line.
struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    fn bytes(&mut self) -> &'a [u8] {
        let (field, rest) = self.0.split_at(
            self.0
                .iter()
                .position(|&byte| byte == b'\t')
                .unwrap_or(self.0.len()),
        );
        self.0 = rest.get(1..).unwrap_or_default();
        field
    }

    fn text(&mut self) -> Option<&'a str> {
        str::from_utf8(self.bytes()).ok()
    }

    /// Eighteen digits at most, so the next id after one that was read cannot overflow.
    fn number(&mut self) -> Option<u64> {
        digits(self.bytes(), 10, 18)
    }
}

/// `str::parse`, without first checking for UTF-8 what must be ASCII anyway.
fn digits(bytes: &[u8], radix: u32, most: usize) -> Option<u64> {
    let add = |sum: u64, &byte: &u8| {
        Some(sum * u64::from(radix) + u64::from(char::from(byte).to_digit(radix)?))
    };
    if (1..=most).contains(&bytes.len()) {
        bytes.iter().try_fold(0, add)
    } else {
        None
    }
}
