//! A TCP stream under a deadline. A timeout on each call would never end a peer that drips.

use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use crate::time;

/// Reads and writes fail with `TimedOut` once the instant has come.
pub struct DeadlineStream<'a>(pub &'a TcpStream, pub Instant);

impl DeadlineStream<'_> {
    fn attempt(
        &self,
        mut call: impl FnMut(&TcpStream, Duration) -> io::Result<usize>,
    ) -> io::Result<usize> {
        loop {
            // Linux rounds a socket's timeout up by as much as an eighth, so close in on the deadline in steps.
            let left = time::left(self.1).ok_or(ErrorKind::TimedOut)?;
            match call(self.0, left - left / 8) {
                Err(error)
                    if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
                result => return result,
            }
        }
    }
}

impl Read for DeadlineStream<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.attempt(|mut stream, left| {
            // macOS refuses a timeout on a socket whose peer has gone, and then there is no wait to limit.
            let _ = stream.set_read_timeout(Some(left));
            stream.read(buffer)
        })
    }
}

impl Write for DeadlineStream<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.attempt(|mut stream, left| {
            stream
                .set_write_timeout(Some(left))
                .and_then(|()| stream.write(bytes))
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
