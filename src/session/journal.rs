//! The writing end of a journal. Records are only appended, and each is synced before it counts.

use std::cmp::Ordering;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::lines::{self, Ending, Span};
use super::record::JournalRecord;
use crate::error::{AtPath, Code, Error, Result, cause};
use crate::os::files::{self, fingerprint};

pub struct Journal {
    pub file: Arc<File>,
    path: PathBuf,
    /// Where the last acknowledged record ends.
    end: u64,
    /// Whether a failed write may have left bytes after `end`.
    torn: bool,
    /// The [`fingerprint`] of the file as this process last left it.
    expected: String,
}

impl Journal {
    /// Takes over `file`, which is whole and synced.
    pub fn adopt(file: File, path: &Path) -> Result<Self> {
        let metadata = file.metadata().at(path)?;
        Ok(Self {
            file: Arc::new(file),
            path: path.into(),
            end: metadata.len(),
            torn: false,
            expected: fingerprint(&metadata),
        })
    }

    /// Puts the end of the file right, after a replay that came to `ending`. Says what it had to
    /// mend, for the log.
    pub fn mend_ending(&mut self, ending: &Ending) -> Result<Option<String>> {
        let length = self.end;
        self.end = ending.end.min(length);
        self.torn = ending.end < length;
        if ending.version.is_none() {
            self.write(lines::header(lines::VERSION).as_bytes())?;
            files::sync_parent(&self.path).at(&self.path)?;
        } else {
            // Even an empty write syncs. A killed daemon may have left a record that it never
            // synced, and a retry will be told that it is stored.
            self.write(if ending.end > length { b"\n" } else { b"" })?;
        }
        Ok(match ending.end.cmp(&length) {
            Ordering::Less => Some(format!(
                "dropped a torn last record of {} bytes",
                length - ending.end
            )),
            Ordering::Greater => Some("added the newline that its last record lacked".into()),
            Ordering::Equal => None,
        })
    }

    /// Whether its path still leads to it, and nobody else has written it.
    pub fn is_intact(&self) -> bool {
        fs::symlink_metadata(&self.path)
            .is_ok_and(|metadata| fingerprint(&metadata) == self.expected)
    }

    /// Whether another path leads to the same file, as after `cp -al`.
    pub fn is_shared(&self) -> bool {
        self.file
            .metadata()
            .is_ok_and(|metadata| metadata.nlink() > 1)
    }

    pub fn fingerprint(&self) -> &str {
        &self.expected
    }

    /// Adds `records`, and returns once they are on the disk. After a failure none is stored.
    pub fn append(&mut self, records: &[JournalRecord<'_>]) -> Result<Vec<Span>> {
        let mut bytes = Vec::new();
        let mut spans = Vec::with_capacity(records.len());
        for record in records {
            let line = record.encode();
            if line.len() >= lines::LINE_LIMIT {
                return Err(Error::new(
                    Code::TooLarge,
                    "message: too long for the journal",
                ));
            }
            spans.push(Span {
                offset: self.end + bytes.len() as u64,
                length: line.len() as u32 - 1,
            });
            bytes.extend(line);
        }
        self.write(&bytes)?;
        Ok(spans)
    }

    pub fn require_intact(&self) -> Result<()> {
        if self.is_intact() {
            return Ok(());
        }
        Err(Error::at(
            Code::Unavailable,
            &self.path,
            "moved, deleted or changed while the daemon ran",
        ))
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.require_intact()?;
        let written = self
            .cut_torn_end()
            .and_then(|()| (&*self.file).write_all(bytes))
            .and_then(|()| files::sync(&self.file));
        if let Err(error) = written {
            self.torn = true;
            // If this fails too, the next write tries again first.
            let _ = self.cut_torn_end();
            self.expected = fingerprint(&self.file.metadata().at(&self.path)?);
            let why = format!("{}; nothing was stored", cause(&error));
            return Err(Error::at(Code::Io, &self.path, why));
        }
        let metadata = self.file.metadata().at(&self.path)?;
        if metadata.len() == self.end + bytes.len() as u64 {
            self.end = metadata.len();
            self.expected = fingerprint(&metadata);
        } else if metadata.len() == bytes.len() as u64 {
            // It was emptied just before the write, which so has no version line before it.
            self.file.set_len(0).at(&self.path)?;
        }
        self.require_intact()
    }

    fn cut_torn_end(&mut self) -> io::Result<()> {
        if self.torn {
            self.file.set_len(self.end)?;
            self.torn = false;
        }
        Ok(())
    }
}
