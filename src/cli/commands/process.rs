//! `tala run` and `tala ps`.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::process::CommandExt;

use super::cwd;
use crate::cli::output::columns::{Table, cell};
use crate::cli::output::console::Console;
use crate::cli::parse::{Answer, Command, Count, Handler, Name, Operand};
use crate::error::{Error, Result};
use crate::presence;
use crate::project::Project;

pub static RUN: Command = Command {
    name: "run",
    summary: "Run a command as an agent",
    page: "tala-run",
    json: false,
    handler: &Handler::<Options> {
        operands: &[
            (Operand::new("ID", Count::One), |o| &mut o.agent),
            (Operand::new("COMMAND", Count::CommandLine), |o| {
                &mut o.command
            }),
        ],
        ..Handler::new(run)
    },
};

pub static PS: Command = Command {
    name: "ps",
    summary: "List the agents that are running in this project",
    page: "tala-run",
    json: true,
    handler: &Handler::new(ps),
};

#[derive(Default)]
struct Options {
    agent: Name,
    command: Vec<OsString>,
}

/// The command replaces tala, so its terminal, its signals and its exit status are its own.
fn run(options: Options, console: &mut Console) -> Result<Answer> {
    let agent = &options.agent.0;
    let program = &options.command[0];
    presence::mark_self(&Project::require(&cwd()?)?, agent)?;
    let error = std::process::Command::new(program)
        .args(&options.command[1..])
        .env("TALA_AGENT", agent)
        .exec();
    console.fail(&Error::io(program.display(), &error));
    Ok(Answer::Status(if error.kind() == ErrorKind::NotFound {
        127
    } else {
        126
    }))
}

fn ps((): (), console: &mut Console) -> Result<Answer> {
    let cwd = cwd()?;
    let processes =
        presence::processes_in(&Project::nearest(&cwd).map_or(cwd, |project| project.root))?;
    if console.json {
        console.document(&processes)?;
        return Ok(Answer::Yes);
    }
    let mut table = Table::new(&[">PID", "AGENT", "TOOL", "STARTED"]);
    for process in processes {
        let (agent, tool) = (
            process.agent.map_or_else(|| cell("-"), cell),
            process.tool.map_or_else(|| cell("-"), cell),
        );
        table.row(vec![
            cell(process.pid),
            agent,
            tool,
            cell(process.started_at.ago()),
        ]);
    }
    table.print(console)?;
    Ok(Answer::Yes)
}
