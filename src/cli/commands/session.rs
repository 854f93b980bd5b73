//! `tala list`, `close` and `reopen`.

use super::target::{self, with_messenger};
use crate::cli::output::columns::{Table, cell, or_dash, styled};
use crate::cli::output::console::{Console, Style};
use crate::cli::parse::{Answer, Command, CommandLine, Count, JSON, Name, Operand};
use crate::client::PATIENCE;
use crate::error::Result;
use crate::time::Timestamp;

pub static LIST: Command = Command {
    name: "list",
    summary: "List the sessions",
    page: "tala-session",
    flags: &[&target::AS, &JSON, &target::TO],
    ..Command::new(list)
};

pub static CLOSE: Command = Command {
    name: "close",
    summary: "Close a session",
    operands: &[Operand::new::<Name>("NAME", Count::One)],
    run: |line, console| set_closed(line, true, console),
    ..LIST
};

pub static REOPEN: Command = Command {
    name: "reopen",
    summary: "Reopen a closed session",
    run: |line, console| set_closed(line, false, console),
    ..CLOSE
};

fn list(line: &CommandLine, console: &mut Console) -> Result<Answer> {
    let sessions = with_messenger(line, PATIENCE, console, |messenger, _| {
        let store = messenger.store(target::address(line)?.as_deref())?;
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

fn set_closed(line: &CommandLine, closed: bool, console: &mut Console) -> Result<Answer> {
    let name: String = line.operand(0)?;
    let session = with_messenger(line, PATIENCE, console, |messenger, _| {
        let store = messenger.store(target::address(line)?.as_deref())?;
        messenger.set_closed(&store, &name, closed)
    })?;
    let state = if closed { "closed" } else { "open" };
    console.report(
        &session,
        format_args!("session {} is {state}", session.name),
    )?;
    Ok(Answer::Yes)
}
