//! Reads a journal from its start: a version line, and then a record on each line.
//!
//! A last line that has neither its newline nor a true checksum was cut short before it was
//! acknowledged, and is dropped. Any other bad line is damage.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek};
use std::path::Path;

use super::ESCAPED_LIMIT;
use super::record::JournalRecord;
use crate::error::{AtPath, Code, Error, Result};

const MAGIC: &str = "tala-journal ";
pub const VERSION: u64 = 2;

/// Apart from a message's text, a line is short.
pub const LINE_LIMIT: usize = ESCAPED_LIMIT + (64 << 10);

/// Where a record is in the file, less its newline.
#[derive(Clone, Copy, Default)]
pub struct Span {
    pub offset: u64,
    pub length: u32,
}

pub struct Line<'a> {
    /// Counted from 1.
    pub number: u64,
    pub span: Span,
    /// Without the newline.
    pub bytes: &'a [u8],
    /// `None` for damage.
    pub record: Option<JournalRecord<'a>>,
}

/// How a journal turned out.
pub struct Ending {
    /// `None` if it has no whole version line.
    pub version: Option<u64>,
    /// Where the last whole line ends, with its newline even if the file lacks that.
    pub end: u64,
}

pub fn header(version: u64) -> String {
    format!("{MAGIC}{version}\n")
}

/// Gives each line after a sound version line to `visit`, and a damaged version line too.
pub fn read(
    mut file: &File,
    path: &Path,
    mut visit: impl FnMut(Line<'_>) -> Result<()>,
) -> Result<Ending> {
    file.rewind().at(path)?;
    let mut reader = BufReader::with_capacity(64 << 10, file);
    let mut ending = Ending {
        version: None,
        end: 0,
    };
    let mut buffer = Vec::new();
    for number in 1.. {
        buffer.clear();
        let mut limited = (&mut reader).take(LINE_LIMIT as u64);
        let length = limited.read_until(b'\n', &mut buffer).at(path)?;
        let bytes = buffer.strip_suffix(b"\n").unwrap_or(&buffer);
        let is_last = bytes.len() == length && length < LINE_LIMIT;
        let span = Span {
            offset: ending.end,
            length: bytes.len() as u32,
        };
        let record = JournalRecord::decode(bytes);
        if number == 1 {
            ending.version = (1..=VERSION).find(|&version| header(version).as_bytes() == buffer);
            if is_last && (1..=VERSION).any(|version| header(version).as_bytes().starts_with(bytes))
            {
                break;
            }
            refuse_newer(bytes, path)?;
        } else if is_last && record.is_none() && !has_lost_its_newline(bytes) {
            break;
        }
        if number > 1 || ending.version.is_none() {
            visit(Line {
                number,
                span,
                bytes,
                record,
            })?;
        }
        ending.end += (length + usize::from(is_last)) as u64;
        if is_last {
            break;
        }
    }
    Ok(ending)
}

/// A whole record and one more byte was not cut short: its newline was overwritten.
fn has_lost_its_newline(line: &[u8]) -> bool {
    line.split_last()
        .is_some_and(|(_, record)| JournalRecord::decode(record).is_some())
}

fn refuse_newer(first_line: &[u8], path: &Path) -> Result<()> {
    let text = str::from_utf8(first_line).unwrap_or_default();
    match text
        .strip_prefix(MAGIC)
        .and_then(|version| version.trim_end().parse().ok())
    {
        Some(version) if version > VERSION => Err(Error::newer_format(path, version, VERSION)),
        _ => Ok(()),
    }
}

/// The error for damage at `place` in the journal at `path`.
pub fn damaged(path: &Path, place: impl std::fmt::Display) -> Error {
    let why = format!(
        "damaged at {place}; the file is untouched: `tala prune --damaged` sets the bad lines aside and keeps the rest"
    );
    Error::at(Code::Corrupt, path, why)
}

impl Line<'_> {
    /// The error for this line, if it is damaged or cannot follow those before it.
    pub fn damaged(&self, path: &Path) -> Error {
        damaged(
            path,
            format_args!("line {} (byte {})", self.number, self.span.offset),
        )
    }
}
