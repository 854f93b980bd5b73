//! Another program, whose output is read with deadlines and limits, and which never outlives its
//! owner.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::process::{self, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::thread::{self, Builder};
use std::time::{Duration, Instant};

use super::threads::lock;
use super::{files, sys};

/// The most bytes in a line of its standard output, and of its standard error.
const LINE_LIMIT: usize = 64 << 20;
const COMPLAINT_LIMIT: usize = 16 << 10;
/// So many of the last lines of its standard error are kept.
const MOST_COMPLAINTS: usize = 100;
/// A process that it has started may hold its standard error open after it has ended.
const COMPLAINT_PATIENCE: Duration = Duration::from_millis(200);

/// It must stay with the thread that has started it.
pub struct Child {
    process: process::Child,
    lines: Receiver<io::Result<String>>,
    /// The thread that fills this shares it until the stream ends.
    complaints: Arc<Mutex<Vec<String>>>,
}

impl Child {
    /// Starts `command`, with `input` on its standard input.
    pub fn start(command: &mut Command, input: Vec<u8>) -> io::Result<Self> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        sys::tether(command.stderr(Stdio::piped()));
        let (sender, lines) = mpsc::sync_channel(64);
        let mut child = Self {
            process: command.spawn()?,
            lines,
            complaints: Arc::default(),
        };
        let (process, complaints) = (&mut child.process, Arc::clone(&child.complaints));
        if let (Some(mut stdin), Some(stdout), Some(stderr)) = (
            process.stdin.take(),
            process.stdout.take(),
            process.stderr.take(),
        ) {
            Builder::new().spawn(move || stdin.write_all(&input))?;
            Builder::new()
                .spawn(move || lines_of(stdout, LINE_LIMIT).try_for_each(|it| sender.send(it)))?;
            Builder::new().spawn(move || {
                for line in lines_of(stderr, COMPLAINT_LIMIT).flatten() {
                    let mut complaints = lock(&complaints);
                    if complaints.len() == MOST_COMPLAINTS {
                        complaints.remove(0);
                    }
                    complaints.push(line);
                }
            })?;
        }
        Ok(child)
    }

    /// The next line of its standard output, or `None` at the end of that.
    pub fn line(&mut self, deadline: Instant) -> io::Result<Option<String>> {
        let left = deadline.checked_duration_since(Instant::now());
        match self.lines.recv_timeout(left.ok_or(ErrorKind::TimedOut)?) {
            Ok(line) => line.map(Some),
            Err(RecvTimeoutError::Disconnected) => Ok(None),
            Err(RecvTimeoutError::Timeout) => Err(ErrorKind::TimedOut.into()),
        }
    }

    /// Waits until it has ended, and its complaints are all there.
    pub fn wait(&mut self, deadline: Instant) -> io::Result<ExitStatus> {
        let pause = || thread::sleep(Duration::from_millis(1));
        let status = loop {
            match self.process.try_wait()? {
                Some(status) => break status,
                None if Instant::now() > deadline => return Err(ErrorKind::TimedOut.into()),
                None => pause(),
            }
        };
        let ended = Instant::now();
        while Arc::strong_count(&self.complaints) > 1 && ended.elapsed() < COMPLAINT_PATIENCE {
            pause();
        }
        Ok(status)
    }

    /// The lines of its standard error that have come since the last call.
    pub fn take_complaints(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.complaints))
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

fn lines_of(stream: impl Read, limit: usize) -> impl Iterator<Item = io::Result<String>> {
    let mut reader = BufReader::new(stream);
    std::iter::from_fn(move || {
        let mut line = Vec::new();
        let mut limited = reader.by_ref().take(limit as u64);
        match limited.read_until(b'\n', &mut line) {
            Ok(0) | Err(_) => None,
            Ok(length) if length == limit => {
                let why = format!("a line of more than {}", files::size(limit));
                Some(Err(io::Error::other(why)))
            }
            Ok(_) => Some(Ok(String::from_utf8_lossy(line.trim_ascii_end()).into())),
        }
    })
}
