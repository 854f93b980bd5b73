//! A store's log, which its daemon and its hooks write. A full log is renamed to `log.1`, so the
//! two files together never take more than twice the limit.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::error::Result;
use crate::os::{files, threads};
use crate::text;
use crate::time::Timestamp;

const LIMIT: u64 = 256 << 10;

pub struct Log {
    file: Mutex<File>,
    path: PathBuf,
    echo: fn(&str),
}

impl Log {
    pub fn open(path: PathBuf, echo: fn(&str)) -> Result<Self> {
        Ok(Self {
            file: Mutex::new(files::open_private(&path)?),
            path,
            echo,
        })
    }

    /// The time and the text of the last line in the log at `path` whose text has this `start`.
    pub fn latest(path: &Path, start: &str) -> Option<(Timestamp, String)> {
        let search = |path: &Path| {
            let bytes = files::read(path, 2 * LIMIT as usize).ok()?;
            let text = String::from_utf8_lossy(&bytes);
            let mut lines = text.lines().filter_map(|line| line.split_once(' '));
            let (time, text) = lines.rfind(|(_, text)| text.starts_with(start))?;
            Some((time.parse().ok()?, text.into()))
        };
        search(path).or_else(|| search(&path.with_extension("1")))
    }

    /// Adds a line. Errors are ignored: there is nowhere to report them, and the daemon can serve
    /// without its log.
    pub fn line(&self, message: impl Display) {
        let message = message.to_string();
        let line = format!("{} {}\n", Timestamp::now(), text::escape(&message));
        (self.echo)(&line);
        let mut file = threads::lock(&self.file);
        let size = fs::metadata(&self.path).map(|metadata| metadata.len());
        if size.is_ok_and(|size| size + line.len() as u64 > LIMIT) {
            let _ = fs::rename(&self.path, self.path.with_extension("1"));
        }
        // Another process may have renamed it.
        if files::names(&self.path.with_extension("1"), &file) {
            let Ok(fresh) = files::open_private(&self.path) else {
                return;
            };
            *file = fresh;
        }
        let _ = file.write_all(line.as_bytes());
    }
}
