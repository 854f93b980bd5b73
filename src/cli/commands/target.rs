//! What the messaging commands share: which project they are aimed at, and who is speaking.

use std::ffi::{OsStr, OsString};
use std::time::Duration;

use super::cwd;
use crate::address::AddressBook;
use crate::cli::output::console::Console;
use crate::cli::parse::{Argument, Completion, Flag, Name};
use crate::error::{Error, Result};
use crate::mail::Messenger;
use crate::session::Reference;

pub const ADDRESSES: Completion = Completion::Listed("addresses");
pub const SESSIONS: Completion = Completion::Listed("sessions");

pub static TO: Flag = Flag::new("to", "Use the project at this address.")
    .takes("ADDRESS")
    .completes(ADDRESSES)
    .more("An agent's address stands for its project.");
pub static PROJECT: Flag = Flag::new("project", "The same as `--to`.")
    .takes("ADDRESS")
    .completes(ADDRESSES);
pub static AS: Flag = Flag::new("as", "Act as this agent.").takes("NAME");
pub static SESSION: Flag = Flag::new("session", "Use this session.")
    .short('s')
    .takes("NAME")
    .completes(SESSIONS)
    .more("The default is `general`, or in another project, this agent's name.");

#[derive(Default)]
pub struct TargetOptions {
    pub to: Option<OsString>,
    pub name: Option<Name>,
}

impl Argument for Reference {
    fn parse(what: &str, value: &OsStr) -> Result<Self> {
        let parsed = value.to_str().and_then(|text| text.parse().ok());
        let why = "is neither a message's id, which is a whole number, nor its ref";
        parsed.ok_or_else(|| Error::usage(format!("{what}: `{}` {why}", value.display())))
    }
}

/// Runs `work` with a messenger, and prints its warnings whether or not it fails.
pub fn with_messenger<T>(
    name: Option<Name>,
    patience: Duration,
    console: &mut Console,
    work: impl FnOnce(&Messenger<'_>, &mut Console) -> Result<T>,
) -> Result<T> {
    let book = AddressBook::new(&cwd()?);
    let messenger = Messenger::new(&book, name.map(|name| name.0), patience);
    let result = work(&messenger, console);
    print_warnings(&messenger, console);
    result
}

pub fn print_warnings(messenger: &Messenger<'_>, console: &Console) {
    for warning in messenger.take_warnings() {
        console.warn(warning);
    }
}
