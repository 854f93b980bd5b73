//! Standard output for data, and standard error for everything else.

use std::borrow::Cow;
use std::env;
use std::fmt::{Arguments, Display};
use std::io::{self, BufWriter, ErrorKind, IsTerminal, Stdout, Write};
use std::time::{Duration, Instant};

use serde::Serialize;

use crate::error::{Code, Error, Result};
use crate::os::sys;
use crate::remote::HEARTBEAT;
use crate::text;

/// How a piece of text looks on a terminal. The numbers are its SGR codes.
#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Plain = 0,
    Bold = 1,
    Dim = 2,
    Red = 31,
    Green = 32,
    Yellow = 33,
}

pub struct Console {
    out: BufWriter<Stdout>,
    pub json: bool,
    pub quiet: bool,
    pub is_terminal: bool,
    /// Whether another machine's tala reads the output.
    pub is_for_guest: bool,
    colour: bool,
    last_heartbeat: Option<Instant>,
}

/// Turns the result of a write to standard output into one of tala's.
fn written(result: io::Result<()>) -> Result<()> {
    result.map_err(|error| match error.kind() {
        ErrorKind::BrokenPipe => Error::new(Code::BrokenPipe, "standard output: closed"),
        _ => Error::io("standard output", &error),
    })
}

/// Writes to standard error. A failure is ignored, because there is nowhere to report it.
pub fn complain(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

/// The width that `COLUMNS` asks for.
pub fn chosen_width() -> Option<usize> {
    env::var("COLUMNS").ok()?.parse().ok()
}

impl Console {
    pub fn new(json: bool) -> Self {
        let is_terminal = io::stdout().is_terminal();
        let colour_is_off = env::var_os("NO_COLOR").is_some()
            || env::var_os("TERM").is_some_and(|term| term == "dumb");
        let out = BufWriter::with_capacity(64 << 10, io::stdout());
        Self {
            out,
            json,
            quiet: false,
            is_terminal,
            is_for_guest: false,
            colour: is_terminal && !colour_is_off,
            last_heartbeat: None,
        }
    }

    /// The columns that prose should fit in.
    pub fn width(&self) -> usize {
        let width = chosen_width().or_else(sys::terminal_width);
        width.unwrap_or(80).max(40)
    }

    /// One line of anyone's text, escaped and styled.
    pub fn paint<'a>(&self, text: &'a str, style: Style) -> Cow<'a, str> {
        let escaped = text::escape(text);
        if !self.colour || style == Style::Plain {
            return escaped;
        }
        format!("\x1b[{}m{escaped}\x1b[0m", style as u8).into()
    }

    pub fn bytes(&mut self, bytes: &[u8]) -> Result<()> {
        written(self.out.write_all(bytes))
    }

    pub fn text(&mut self, text: &str) -> Result<()> {
        self.bytes(text.as_bytes())
    }

    /// Prints a line as it is. The caller must have escaped any text that came from others.
    pub fn line(&mut self, line: Arguments<'_>) -> Result<()> {
        written(writeln!(self.out, "{line}"))
    }

    /// Prints a line, all of it escaped.
    pub fn say(&mut self, line: impl Display) -> Result<()> {
        self.line(format_args!("{}", text::escape(&line.to_string())))
    }

    /// Prints a JSON value, as a part of a document.
    pub fn value(&mut self, value: &impl Serialize) -> Result<()> {
        written(serde_json::to_writer(&mut self.out, value).map_err(Into::into))
    }

    /// Prints one JSON document on one line.
    pub fn document(&mut self, value: &impl Serialize) -> Result<()> {
        self.value(value)?;
        self.bytes(b"\n")
    }

    /// Prints `value` under `--json`, and else `line`.
    pub fn report(&mut self, value: &impl Serialize, line: impl Display) -> Result<()> {
        if self.json {
            self.document(value)
        } else {
            self.say(line)
        }
    }

    pub fn flush(&mut self) -> Result<()> {
        written(self.out.flush())
    }

    /// Flushes, sleeps for `period`, and says whether the output may still have a reader. For
    /// another machine's tala, it also prints an empty line as a heartbeat. The first one tells
    /// that tala that the initial rows are complete.
    pub fn pause(&mut self, period: Duration) -> Result<bool> {
        if self.is_for_guest
            && self
                .last_heartbeat
                .is_none_or(|last| last.elapsed() >= HEARTBEAT)
        {
            self.last_heartbeat = Some(Instant::now());
            self.text("\n")?;
        }
        self.flush()?;
        Ok(sys::sleep_while_read(period))
    }

    /// Prints a warning on standard error, unless `-q` was given.
    pub fn warn(&self, message: impl Display) {
        if !self.quiet {
            complain(&format!("tala: {}\n", text::escape(&message.to_string())));
        }
    }

    /// The same for a `heading`, with a `body` under it that the caller has escaped.
    pub fn aside(&self, heading: &str, body: &str) {
        if !self.quiet {
            complain(&format!("tala: {}:\n{body}\n", text::escape(heading)));
        }
    }

    /// Reports the error that ends the command.
    pub fn fail(&self, error: &Error) {
        match serde_json::to_string(error) {
            Ok(json) if self.json => complain(&format!("{json}\n")),
            _ => complain(&format!("tala: {}\n", text::escape(&error.message))),
        }
    }
}
