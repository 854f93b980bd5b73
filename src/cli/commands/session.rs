//! `tala history`, `list`, `close` and `reopen`.

use super::target::{self, TargetOptions, with_messenger};
use super::transcript;
use crate::cli::output::columns::{Table, cell, or_dash, styled};
use crate::cli::output::console::{Console, Style};
use crate::cli::parse::{Answer, Command, Count, Flag, Name, Operand};
use crate::client::PATIENCE;
use crate::error::Result;
use crate::session::{Page, Reference};
use crate::time::Timestamp;

static SINCE: Flag = Flag::new("since", "Only messages after the one with this id.").takes("ID");
static FROM: Flag = Flag::new("from", "Only messages from this sender.").takes("NAME");
static MESSAGE: Flag = Flag::new(
    "message",
    "Only the message with this id or ref, in any session.",
)
.takes("ID");
static LIMIT: Flag = Flag::new("limit", "Only the last N messages.")
    .short('n')
    .takes("N");

pub static HISTORY: Command<Options> = Command {
    name: "history",
    summary: "Print a session's transcript",
    page: "tala-session",
    flags: &[
        (&target::AS, |o| &mut o.target.name),
        (&target::PROJECT, |o| &mut o.target.to),
        (&target::TO, |o| &mut o.target.to),
        (&target::SESSION, |o| &mut o.session),
        (&FROM, |o| &mut o.from),
        (&LIMIT, |o| &mut o.limit),
        (&MESSAGE, |o| &mut o.message),
        (&SINCE, |o| &mut o.since),
    ],
    conflicts: &[
        [&target::PROJECT, &target::TO],
        [&MESSAGE, &target::SESSION],
        [&MESSAGE, &FROM],
        [&MESSAGE, &SINCE],
    ],
    ..Command::new(history)
};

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
    from: Option<String>,
    limit: Option<usize>,
    message: Option<Reference>,
    since: Option<u64>,
}

fn history(options: Options, console: &mut Console) -> Result<Answer> {
    let page = Page {
        since: options.since.unwrap_or(0),
        from: options.from,
        limit: options.limit,
    };
    let session = options.session.map(|name| name.0);
    let messages = with_messenger(options.target.name, PATIENCE, console, |messenger, _| {
        let to = options.target.to.as_deref();
        match &options.message {
            Some(wanted) => Ok(vec![
                messenger.message(&messenger.store_with(wanted, to)?, wanted)?,
            ]),
            None => messenger.history(&messenger.store(to)?, session.as_deref(), &page),
        }
    })?;
    if console.json {
        console.document(&messages)?;
    } else {
        for message in &messages {
            transcript::print(message, console)?;
        }
    }
    Ok((!messages.is_empty() || page.from.is_none()).into())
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
