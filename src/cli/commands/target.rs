//! What the messaging commands share: which project they are aimed at, and who is speaking.

use std::ffi::{OsStr, OsString};
use std::fmt::Display;
use std::time::Duration;

use super::with_book;
use crate::cli::output::console::Console;
use crate::cli::parse::{Argument, CommandLine, Completion, Flag, Name};
use crate::error::{Error, Result};
use crate::mail::Messenger;
use crate::session::Reference;

pub const ADDRESSES: Completion = Completion::Listed("addresses");
pub const SESSIONS: Completion = Completion::Listed("sessions");

pub static TO: Flag = Flag::new("to", "Work on the project at ADDRESS, not the current one.")
    .takes::<OsString>("ADDRESS")
    .completes(ADDRESSES)
    .more("An agent's address stands for its project.");
pub static AS: Flag =
    Flag::new("as", "Act as the agent NAME of the current checkout.").takes::<Name>("NAME");

/// The address that `--to` gives.
pub fn address(line: &CommandLine) -> Result<Option<OsString>> {
    line.last(&TO)
}

impl Argument for Reference {
    fn parse(what: &str, value: &OsStr) -> Result<Self> {
        let parsed = value.to_str().and_then(|text| text.parse().ok());
        let why = "is neither a message's id, which is a whole number, nor its ref";
        parsed.ok_or_else(|| Error::usage(format!("{what}: `{}` {why}", value.display())))
    }
}

/// How long another machine may take to answer. A timeout of 0 means not to wait for messages, but
/// the machine must still be asked.
pub fn host_timeout(timeout: Duration, patience: Duration) -> Duration {
    if timeout.is_zero() {
        patience
    } else {
        timeout.min(patience)
    }
}

/// Runs `work` with a messenger for any `--as`, and prints its warnings whether or not it fails.
pub fn with_messenger<T>(
    line: &CommandLine,
    patience: Duration,
    console: &mut Console,
    work: impl FnOnce(&Messenger<'_>, &mut Console) -> Result<T>,
) -> Result<T> {
    with_book(line, console, |book, console| {
        let messenger = Messenger::new(book, line.last(&AS)?, patience);
        let result = work(&messenger, console);
        print_warnings(&messenger, console);
        result
    })
}

pub fn print_warnings(messenger: &Messenger<'_>, console: &Console) {
    for warning in messenger.take_warnings() {
        console.warn(warning);
    }
}

/// `path`, as an address if it is on another machine.
pub fn on_host(host: Option<&str>, path: impl Display) -> String {
    host.map_or_else(|| path.to_string(), |host| format!("{host}::{path}"))
}
