//! Another program, whose output is read with deadlines and limits, and which never outlives its
//! owner.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::process::{self, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread::Builder;
use std::time::Instant;

use super::{files, sys};

const LINE_LIMIT: usize = 64 << 20;

/// It must stay with the thread that has started it.
pub struct Child {
    process: process::Child,
    lines: Receiver<io::Result<String>>,
}

impl Child {
    /// Starts `command`, with `input` on its standard input.
    pub fn start(command: &mut Command, input: Vec<u8>) -> io::Result<Self> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        sys::tether(command.stderr(Stdio::null()));
        let (sender, lines) = mpsc::sync_channel(0);
        let process = command.spawn()?;
        let mut child = Self { process, lines };
        if let (Some(mut stdin), Some(stdout)) =
            (child.process.stdin.take(), child.process.stdout.take())
        {
            Builder::new().spawn(move || stdin.write_all(&input))?;
            Builder::new()
                .spawn(move || lines_of(stdout).try_for_each(|line| sender.send(line)))?;
        }
        Ok(child)
    }

    /// The next line of its standard output, or `None` at the end of that.
    pub fn line(&mut self, deadline: Instant) -> io::Result<Option<String>> {
        match self
            .lines
            .recv_timeout(deadline.saturating_duration_since(Instant::now()))
        {
            Ok(line) => line.map(Some),
            Err(RecvTimeoutError::Disconnected) => Ok(None),
            Err(RecvTimeoutError::Timeout) => Err(ErrorKind::TimedOut.into()),
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if let Ok(None) = self.process.try_wait() {
            sys::kill_group(self.process.id());
            let _ = self.process.kill();
            let _ = self.process.wait();
        }
    }
}

fn lines_of(stream: impl Read) -> impl Iterator<Item = io::Result<String>> {
    let mut reader = BufReader::new(stream);
    std::iter::from_fn(move || {
        let mut line = Vec::new();
        let mut limited = reader.by_ref().take(LINE_LIMIT as u64);
        match limited.read_until(b'\n', &mut line) {
            Ok(0) | Err(_) => None,
            Ok(LINE_LIMIT) => {
                let why = format!("a line of more than {}", files::size(LINE_LIMIT));
                Some(Err(io::Error::other(why)))
            }
            Ok(_) => Some(Ok(String::from_utf8_lossy(line.trim_ascii_end()).into())),
        }
    })
}
