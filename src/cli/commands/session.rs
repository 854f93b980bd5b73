//! `tala history`, `list`, `close` and `reopen`.

use super::target::{self, TargetOptions, with_messenger};
use super::transcript;
use crate::cli::output::columns::{Table, cell, styled};
use crate::cli::output::console::{Console, Style};
use crate::cli::parse::{Answer, Command, Count, Flag, Handler, Name, Operand};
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

pub static HISTORY: Command = Command {
    name: "history",
    summary: "Print a session's transcript",
    page: "tala-session",
    json: true,
    handler: &Handler::<Options> {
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
        ..Handler::new(history)
    },
};

pub static LIST: Command = Command {
    name: "list",
    summary: "List the sessions",
    page: "tala-session",
    json: true,
    handler: &LIST_HANDLER,
};

pub static CLOSE: Command = Command {
    name: "close",
    summary: "Close a session",
    page: "tala-session",
    json: true,
    handler: &CLOSE_HANDLER,
};

pub static REOPEN: Command = Command {
    name: "reopen",
    summary: "Reopen a closed session",
    page: "tala-session",
    json: true,
    handler: &Handler {
        run: reopen,
        ..CLOSE_HANDLER
    },
};

/// `close` and `reopen` have the flags of `list`, and an operand.
const LIST_HANDLER: Handler<Options> = Handler {
    flags: &[
        (&target::AS, |o| &mut o.target.name),
        (&target::PROJECT, |o| &mut o.target.to),
        (&target::TO, |o| &mut o.target.to),
    ],
    conflicts: &[[&target::PROJECT, &target::TO]],
    ..Handler::new(list)
};

const CLOSE_HANDLER: Handler<Options> = Handler {
    operands: &[(Operand::new("NAME", Count::One), |o| &mut o.session)],
    run: close,
    ..LIST_HANDLER
};

#[derive(Default)]
struct Options {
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
        let unread = session.unread_count.map_or_else(|| cell("-"), cell);
        let last = session
            .last_activity
            .map_or_else(|| "-".into(), Timestamp::ago);
        table.row(vec![
            cell(&session.name),
            state,
            cell(session.message_count),
            unread,
            cell(last),
        ]);
    }
    table.print(console)?;
    Ok(Answer::Yes)
}

fn close(options: Options, console: &mut Console) -> Result<Answer> {
    set_closed(options, true, console)
}

fn reopen(options: Options, console: &mut Console) -> Result<Answer> {
    set_closed(options, false, console)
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
