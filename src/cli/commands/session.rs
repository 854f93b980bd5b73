//! `tala list`, `close` and `reopen`.

use super::target::{self, TargetOptions, with_messenger};
use crate::cli::output::columns::{Table, cell, or_dash, styled};
use crate::cli::output::console::{Console, Style};
use crate::cli::parse::{Answer, Command, Count, Name, Operand};
use crate::client::PATIENCE;
use crate::error::Result;
use crate::time::Timestamp;

pub static LIST: Command<Options> = Command {
    name: "list",
    summary: "List the sessions",
    page: "tala-session",
    flags: &[
        (&target::AS, |o| &mut o.target.name),
        (&target::PROJECT, |o| &mut o.target.to),
        (&target::TO, |o| &mut o.target.to),
    ],
    conflicts: &[[&target::PROJECT, &target::TO]],
    ..Command::new(list)
};

pub static CLOSE: Command<Options> = Command {
    name: "close",
    summary: "Close a session",
    operands: &[(Operand::new("NAME", Count::One), |o| &mut o.session)],
    run: |options, console| set_closed(options, true, console),
    ..LIST
};

pub static REOPEN: Command<Options> = Command {
    name: "reopen",
    summary: "Reopen a closed session",
    run: |options, console| set_closed(options, false, console),
    ..CLOSE
};

#[derive(Default)]
pub struct Options {
    target: TargetOptions,
    session: Option<Name>,
}

fn list(options: Options, console: &mut Console) -> Result<Answer> {
    let sessions = with_messenger(options.target.name, PATIENCE, console, |messenger, _| {
        let store = messenger.store(options.target.to.as_deref())?;
        messenger.sessions(&store)
    })?;
    if console.json {
        console.document(&sessions)?;
        return Ok(Answer::Yes);
    }
    let mut table = Table::new(&["SESSION", "STATE", ">MESSAGES", ">UNREAD", "LAST"]);
    for session in &sessions {
        let state = if session.closed {
            styled("closed", Style::Dim)
        } else {
            cell("open")
        };
        table.row(vec![
            cell(&session.name),
            state,
            cell(session.message_count),
            or_dash(session.unread_count),
            or_dash(session.last_activity.map(Timestamp::ago)),
        ]);
    }
    table.print(console)?;
    Ok(Answer::Yes)
}

fn set_closed(options: Options, closed: bool, console: &mut Console) -> Result<Answer> {
    let Name(name) = options.session.unwrap_or_default();
    let session = with_messenger(options.target.name, PATIENCE, console, |messenger, _| {
        let store = messenger.store(options.target.to.as_deref())?;
        messenger.set_closed(&store, &name, closed)
    })?;
    let state = if closed { "closed" } else { "open" };
    console.report(
        &session,
        format_args!("session {} is {state}", session.name),
    )?;
    Ok(Answer::Yes)
}
