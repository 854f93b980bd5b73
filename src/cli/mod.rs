//! The command line. One table of commands and flags feeds the parser, the help, the completions and the man pages.

mod commands;
mod docs;
mod output;
mod parse;

use std::ffi::OsString;
use std::process::ExitCode;

use crate::error::{Code, Result};
use docs::help;
pub use docs::manual;
use output::console::Console;
use parse::args::{self, Invocation};
use parse::flags;

/// How a command that did not fail came out.
#[derive(Clone, Copy)]
enum Answer {
    Yes,
    No,
    /// With the exit status of a shell that could not run a command.
    CannotRun(u8),
}

impl From<bool> for Answer {
    fn from(yes: bool) -> Self {
        if yes { Self::Yes } else { Self::No }
    }
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    // Until they are parsed this is a guess, so that a usage error comes in the form that was asked for.
    let mut console = Console::new(
        arguments
            .iter()
            .take_while(|&word| word != "--")
            .any(|word| word == "--json"),
    );
    let answered = run(arguments, &mut console);
    let flushed = console.flush();
    ExitCode::from(match answered.and_then(|answer| flushed.map(|()| answer)) {
        Ok(Answer::Yes) => 0,
        Ok(Answer::No) => 1,
        Ok(Answer::CannotRun(status)) => status,
        Err(error) if error.code == Code::BrokenPipe => 0,
        Err(error) => {
            console.fail(&error);
            match error.code {
                Code::NotFound => 1,
                Code::Timeout | Code::Unresponsive => 3,
                _ => 2,
            }
        }
    })
}

fn run(arguments: Vec<OsString>, console: &mut Console) -> Result<Answer> {
    match args::parse(arguments)? {
        Invocation::Help(topic) => console.text(&help::page(&topic))?,
        Invocation::Version => console.line(format_args!("tala {}", env!("CARGO_PKG_VERSION")))?,
        Invocation::Run(args) => {
            (console.json, console.quiet) = (args.has(&flags::JSON), args.has(&flags::QUIET));
            args.enter_directory()?;
            return (args.command.run)(&args, console);
        }
    }
    Ok(Answer::Yes)
}
