//! The command line. It checks the arguments, calls the module that does the work,
//! and prints the result. One table of commands feeds the parser, the help, the completions and
//! the man pages.

mod commands;
mod docs;
pub mod manual;
mod output;
mod parse;

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use crate::error::{AtPath, Code, Result};
use crate::project::{Consent, Project};
use crate::remote;
use commands::TABLE;
use output::console::Console;
use parse::{Answer, CommandLine, DIRECTORY, HELP, JSON, QUIET, VERSION};

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let arguments: Vec<OsString> = env::args_os().skip(1).collect();
    // Until they are parsed this is a guess, so that a usage error is JSON if that was asked for.
    let mut flags = arguments.iter().take_while(|&word| word != "--");
    let mut console = Console::new(flags.any(|word| word == "--json"));
    let mut line = CommandLine::default();
    let parsed = parse::parse(&TABLE, arguments, &mut line);
    let answered = parsed.and_then(|()| run(&line, &mut console));
    let flushed = console.flush();
    let answer = match answered.and_then(|answer| flushed.map(|()| answer)) {
        Ok(answer) => answer,
        Err(error) if error.code == Code::BrokenPipe => Answer::Yes,
        // A tool takes a hook's failure as the order to block its user's prompt, or to wake.
        Err(error) if line.name == "hook" => {
            console.warn(error);
            Answer::Yes
        }
        Err(error) => {
            console.fail(&error);
            error.code.into()
        }
    };
    ExitCode::from(match answer {
        Answer::Yes => 0,
        Answer::No => 1,
        Answer::Status(status) => status,
    })
}

fn run(line: &CommandLine, console: &mut Console) -> Result<Answer> {
    if line.has(&HELP) {
        console.text(&docs::help::page(&TABLE, &line.name))?;
        return Ok(Answer::Yes);
    }
    if line.has(&VERSION) {
        console.say(concat!("tala ", env!("CARGO_PKG_VERSION")))?;
        return Ok(Answer::Yes);
    }
    let command = line.check(&TABLE)?;
    console.is_for_guest = commands::guest(line)?.is_some();
    if console.is_for_guest {
        console.text(&remote::greeting())?;
        console.flush()?;
    }
    console.json = line.has(&JSON);
    console.quiet = line.has(&QUIET);
    for directory in line.all::<PathBuf>(&DIRECTORY)? {
        env::set_current_dir(&directory).at(&directory)?;
    }
    if !console.is_for_guest
        && let Some(answer) = commands::hosts::run(line, console)?
    {
        return Ok(answer);
    }
    warn_of_settings(&line.name, console);
    (command.run)(line, console)
}

/// Names each setting, the user's or the current project's, that does not count as it is written.
fn warn_of_settings(command: &str, console: &Console) {
    // Programs read what the first three print, and the last is about other projects.
    if ["hook", "daemon", "completions", "discover"].contains(&command) {
        return;
    }
    let here = env::current_dir()
        .ok()
        .and_then(|cwd| Project::nearest(&cwd));
    for warning in Consent::of(here.as_ref()).warnings() {
        console.warn(warning);
    }
}
