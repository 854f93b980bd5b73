//! The journal file: a version line, then records that are only ever appended.
//!
//! A last line that has neither its newline nor a true checksum was cut short before it was acknowledged, and is dropped.
//! Any other bad line is damage: the journal is refused, and left exactly as it is.

use std::cmp::Ordering;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use super::ESCAPED_LIMIT;
use super::record::JournalRecord;
use crate::error::{AtPath, Code, Error, Result, cause};
use crate::os::{files, sys};

const MAGIC: &str = "tala-journal ";
const VERSION: u64 = 1;

/// But for the text, a line is short.
const LINE_LIMIT: usize = ESCAPED_LIMIT + 4096;

/// Where a record is in the file, less its newline.
#[derive(Clone, Copy)]
pub struct Span {
    pub offset: u64,
    pub length: u32,
}

/// The writing end of a journal.
pub struct Journal {
    file: File,
    path: PathBuf,
    /// Where the last acknowledged record ends.
    end: u64,
    /// Whether a failed write may have left bytes after `end`.
    torn: bool,
}

impl Journal {
    /// Opens or creates the journal and gives its records to `apply`. Also says what it had to mend, for the log.
    pub fn open(
        path: &Path,
        apply: impl FnMut(&JournalRecord<'_>, Span) -> bool,
    ) -> Result<(Self, Option<String>)> {
        let existed = path.exists();
        let file = files::open_private(path)?;
        let (end, length) = (replay(&file, path, apply)?, file.metadata().at(path)?.len());
        let mut journal = Self {
            file,
            path: path.to_owned(),
            end: end.min(length),
            torn: end < length,
        };
        if end == 0 {
            journal.write(header().as_bytes())?;
            files::sync_parent(path).at(path)?;
        } else {
            // Even an empty write syncs. A killed daemon may have left a record that it never synced, and a retry
            // will be told that it is stored.
            journal.write(if end > length { b"\n" } else { b"" })?;
        }
        let mended = match end.cmp(&length) {
            Ordering::Less => Some(format!(
                "dropped a torn last record of {} bytes",
                length - end
            )),
            Ordering::Greater => Some("added the newline that its last record lacked".into()),
            Ordering::Equal => {
                (existed && length == 0).then(|| "the file was there, and empty".into())
            }
        };
        Ok((journal, mended))
    }

    /// A second handle, for reading records while another is being synced.
    pub fn reader(&self) -> Result<File> {
        self.file.try_clone().at(&self.path)
    }

    /// Adds `record`, and returns once it is on the disk. After a failure the journal is as it was.
    pub fn append(&mut self, record: &JournalRecord<'_>) -> Result<Span> {
        let (line, offset) = (record.encode(), self.end);
        self.write(&line)?;
        Ok(Span {
            offset,
            length: line.len() as u32 - 1,
        })
    }

    fn write(&mut self, line: &[u8]) -> Result<()> {
        if !files::names(&self.path, &self.file) {
            return Err(Error::at(
                Code::Unavailable,
                &self.path,
                "moved or deleted while the daemon ran",
            ));
        }
        if let Err(error) = self
            .mend()
            .and_then(|()| self.file.write_all(line))
            .and_then(|()| self.file.sync_data())
        {
            self.torn = true;
            // If this fails too, the next write tries again first.
            let _ = self.mend();
            return Err(Error::at(
                Code::Io,
                &self.path,
                format!("{}; nothing was stored", cause(&error)),
            ));
        }
        self.end += line.len() as u64;
        Ok(())
    }

    fn mend(&mut self) -> io::Result<()> {
        if self.torn {
            self.file.set_len(self.end)?;
            self.torn = false;
        }
        Ok(())
    }
}

fn header() -> String {
    format!("{MAGIC}{VERSION}\n")
}

/// Gives each whole record to `apply`, which says whether it makes sense. Returns where the last one ends,
/// with its newline, even if the file lacks that.
pub fn replay(
    file: &File,
    path: &Path,
    mut apply: impl FnMut(&JournalRecord<'_>, Span) -> bool,
) -> Result<u64> {
    let mut reader = BufReader::with_capacity(64 << 10, file);
    let mut next_line = |line: &mut Vec<u8>| read_line(&mut reader, line).at(path);
    let mut line = Vec::new();
    let mut end = next_line(&mut line)? as u64;
    if line != header().as_bytes() {
        return if header().as_bytes().starts_with(&line) {
            Ok(0)
        } else {
            Err(bad_header(path, &line))
        };
    }
    let mut number = 1;
    loop {
        number += 1;
        let length = next_line(&mut line)?;
        let text = line.strip_suffix(b"\n").unwrap_or(&line);
        // A whole record before a byte that is no newline was not cut short: its newline was overwritten.
        let is_torn = || {
            text.len() == length
                && length < LINE_LIMIT
                && JournalRecord::decode(&text[..length.saturating_sub(1)]).is_none()
        };
        let span = Span {
            offset: end,
            length: text.len() as u32,
        };
        match JournalRecord::decode(text).map(|record| apply(&record, span)) {
            Some(true) if text.len() == length => return Ok(end + length as u64 + 1),
            Some(true) => end += length as u64,
            None if is_torn() => return Ok(end),
            _ => {
                let why = format!(
                    "damaged at line {number} (byte {end}); the file is untouched: restore it, or delete that line"
                );
                return Err(Error::at(Code::Corrupt, path, why));
            }
        }
    }
}

/// Replaces `line` with the next one, or with as much of an endless one as passes the limit. Returns its length.
fn read_line(reader: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<usize> {
    line.clear();
    while !line.ends_with(b"\n") && line.len() < LINE_LIMIT {
        let more @ [_, ..] = reader.fill_buf()? else {
            break;
        };
        let length = sys::find_byte(more, b'\n').map_or(more.len(), |at| at + 1);
        line.extend_from_slice(&more[..length]);
        reader.consume(length);
    }
    Ok(line.len())
}

fn bad_header(path: &Path, line: &[u8]) -> Error {
    let version = str::from_utf8(line)
        .ok()
        .and_then(|line| line.strip_prefix(MAGIC)?.trim_end().parse().ok());
    match version {
        Some(version) if version > VERSION => Error::newer_format(path, version, VERSION),
        _ => {
            let why = format!(
                "damaged at line 1, which should be `{MAGIC}{VERSION}`; the file is untouched: restore it, or move it away"
            );
            Error::at(Code::Corrupt, path, why)
        }
    }
}
