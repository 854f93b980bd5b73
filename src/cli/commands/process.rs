//! `tala run` and `tala ps`.

use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::cli::Answer;
use crate::cli::output::columns::{Table, cell};
use crate::cli::output::console::Console;
use crate::cli::parse::args::{Args, cwd};
use crate::error::{Error, Result};
use crate::presence;
use crate::project::{Project, check_name};

/// The command replaces tala, so its terminal, its signals and its exit status are its own.
pub fn run(args: &Args, console: &mut Console) -> Result<Answer> {
    let (agent, program) = (args.operand()?, &args.operands[1]);
    check_name("ID", agent)?;
    presence::mark_self(&Project::require(&cwd()?)?, agent)?;
    let error = Command::new(program)
        .args(&args.operands[2..])
        .env("TALA_AGENT", agent)
        .exec();
    console.fail(&Error::io(program.display(), &error));
    Ok(Answer::CannotRun(if error.kind() == ErrorKind::NotFound {
        127
    } else {
        126
    }))
}

pub fn ps(_: &Args, console: &mut Console) -> Result<Answer> {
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
