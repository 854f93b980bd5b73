//! `tala run`.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::process::CommandExt;

use super::current_store;
use crate::agent::{self, Register};
use crate::cli::output::console::Console;
use crate::cli::parse::{Answer, Command, CommandLine, Count, Name, Operand};
use crate::error::{Error, Result};

pub static RUN: Command = Command {
    name: "run",
    summary: "Run a command as an agent",
    page: "tala-run",
    operands: &[
        Operand::new::<Name>("ID", Count::One),
        Operand::new::<OsString>("COMMAND", Count::CommandLine),
    ],
    ..Command::new(run)
};

/// The command replaces tala, so its terminal, its signals and its exit status are its own.
fn run(line: &CommandLine, console: &mut Console) -> Result<Answer> {
    let spec: String = line.operand(0)?;
    let program = &line.operands[1];
    let store = current_store()?;
    let name = Register::open(&store, &agent::scan(Some(&store))?.agents)?.run(&spec)?;
    if name != spec {
        console.warn(format_args!(
            "{spec}: another agent here has that name, so this one is {name}"
        ));
    }
    let error = std::process::Command::new(program)
        .args(&line.operands[2..])
        .env("TALA_AGENT", name)
        .exec();
    console.fail(&Error::io(program.display(), &error));
    let is_missing = error.kind() == ErrorKind::NotFound;
    Ok(Answer::Status(if is_missing { 127 } else { 126 }))
}
