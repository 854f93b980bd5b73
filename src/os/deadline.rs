//! A stream with one deadline for all of its reads and writes. A timeout on each call would let
//! a peer that sends a byte at a time hold the stream for ever.

use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use crate::time;

/// A stream and its deadline. Reads and writes fail with `TimedOut` once the deadline has passed.
pub struct DeadlineStream<'a>(pub &'a TcpStream, pub Instant);

impl DeadlineStream<'_> {
    /// Repeats `call`, which takes a timeout, until it has a result or the deadline passes.
    fn attempt(
        &self,
        mut call: impl FnMut(&TcpStream, Duration) -> io::Result<usize>,
    ) -> io::Result<usize> {
        let Self(stream, deadline) = *self;
        loop {
            let left = time::left(deadline).ok_or(ErrorKind::TimedOut)?;
            // Linux rounds a socket's timeout up by as much as an eighth, so ask for an eighth
            // less.
            match call(stream, left - left / 8) {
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
            // macOS refuses a timeout on a socket whose peer has gone. Such a read does not block.
            let _ = stream.set_read_timeout(Some(left));
            stream.read(buffer)
        })
    }
}

impl Write for DeadlineStream<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.attempt(|mut stream, left| {
            // As for a read. Such a write fails by itself, with the true cause.
            let _ = stream.set_write_timeout(Some(left));
            stream.write(bytes)
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
