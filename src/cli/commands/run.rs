//! `tala run`.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::process::CommandExt;

use super::current_store;
use crate::agent::{self, Register};
use crate::cli::output::console::Console;
use crate::cli::parse::{Answer, Command, Count, Name, Operand};
use crate::error::{Error, Result};

pub static RUN: Command<Options> = Command {
    name: "run",
    summary: "Run a command as an agent",
    page: "tala-run",
    json: false,
    operands: &[
        (Operand::new("ID", Count::One), |o| &mut o.agent),
        (Operand::new("COMMAND", Count::CommandLine), |o| {
            &mut o.command
        }),
    ],
    ..Command::new(run)
};

#[derive(Default)]
pub struct Options {
    agent: Name,
    command: Vec<OsString>,
}

/// The command replaces tala, so its terminal, its signals and its exit status are its own.
fn run(options: Options, console: &mut Console) -> Result<Answer> {
    let Name(spec) = options.agent;
    let program = &options.command[0];
    let store = current_store()?;
    let name = Register::open(&store, &agent::scan(Some(&store))?.agents)?.run(&spec)?;
    if name != spec {
        console.warn(format_args!(
            "{spec}: another agent here has that name, so this one is {name}"
        ));
    }
    let error = std::process::Command::new(program)
        .args(&options.command[1..])
        .env("TALA_AGENT", name)
        .exec();
    console.fail(&Error::io(program.display(), &error));
    let is_missing = error.kind() == ErrorKind::NotFound;
    Ok(Answer::Status(if is_missing { 127 } else { 126 }))
}
