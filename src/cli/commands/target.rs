//! What the messaging commands share: which project they are aimed at, and who is speaking.

use std::ffi::OsString;
use std::time::Duration;

use super::cwd;
use crate::cli::output::console::Console;
use crate::cli::parse::{Completion, Flag, Name};
use crate::error::Result;
use crate::mail::Messenger;

pub const ADDRESSES: Completion = Completion::Listed("addresses");
pub const SESSIONS: Completion = Completion::Listed("sessions");

pub static TO: Flag = Flag::new("to", "Use the project at this address.")
    .takes("ADDRESS")
    .completes(ADDRESSES)
    .more("An agent's address stands for its project.");
pub static PROJECT: Flag = Flag::new("project", "The same as `--to`.")
    .takes("ADDRESS")
    .completes(ADDRESSES);
pub static AS: Flag = Flag::new("as", "Act as this agent.")
    .takes("NAME")
    .more("The default is the agent in whose shell it runs, else the current project's name.");
pub static SESSION: Flag = Flag::new("session", "Use this session.")
    .short('s')
    .takes("NAME")
    .completes(SESSIONS)
    .more("The default is `general`, or in another project, the name of the agent.");

#[derive(Default)]
pub struct TargetOptions {
    pub to: Option<OsString>,
    pub name: Option<Name>,
}

/// Runs `work` with a messenger, and prints its warnings whether or not it fails.
pub fn with_messenger<T>(
    name: Option<Name>,
    patience: Duration,
    console: &mut Console,
    work: impl FnOnce(&mut Messenger, &mut Console) -> Result<T>,
) -> Result<T> {
    let mut messenger = Messenger::new(&cwd()?, name.map(|name| name.0), patience);
    let result = work(&mut messenger, console);
    print_warnings(&mut messenger, console);
    result
}

pub fn print_warnings(messenger: &mut Messenger, console: &Console) {
    for warning in messenger.warnings.drain(..) {
        console.warn(warning);
    }
}
