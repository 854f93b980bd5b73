//! `tala history`, `list`, `close` and `reopen`.

use super::aim::Aim;
use super::aim::{self, TargetOptions};
use super::transcript;
use crate::cli::output::columns::{Table, cell, styled};
use crate::cli::output::console::{Console, Style};
use crate::cli::parse::{Answer, Command, Count, Flag, Handler, Name, Operand};
use crate::client::PATIENCE;
use crate::error::{Code, Result};
use crate::session::Page;
use crate::time::Timestamp;

static SINCE: Flag = Flag::new("since", "Only messages after the one with this id.").takes("ID");
static FROM: Flag = Flag::new("from", "Only messages from this sender.").takes("NAME");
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
            (&aim::AS, |o| &mut o.target.name),
            (&aim::PROJECT, |o| &mut o.target.to),
            (&aim::TO, |o| &mut o.target.to),
            (&aim::SESSION, |o| &mut o.session),
            (&FROM, |o| &mut o.from),
            (&LIMIT, |o| &mut o.limit),
            (&SINCE, |o| &mut o.since),
        ],
        conflicts: &[[&aim::PROJECT, &aim::TO]],
        ..Handler::new(history)
    },
};

pub static LIST: Command = Command {
    name: "list",
    summary: "List the sessions",
    page: "tala-session",
    json: true,
    handler: &Handler::<Options> {
        flags: &[
            (&aim::AS, |o| &mut o.target.name),
            (&aim::PROJECT, |o| &mut o.target.to),
            (&aim::TO, |o| &mut o.target.to),
        ],
        conflicts: &[[&aim::PROJECT, &aim::TO]],
        ..Handler::new(list)
    },
};

pub static CLOSE: Command = Command {
    name: "close",
    summary: "Close a session",
    page: "tala-session",
    json: true,
    handler: &Handler::<Options> {
        flags: &[
            (&aim::AS, |o| &mut o.target.name),
            (&aim::PROJECT, |o| &mut o.target.to),
            (&aim::TO, |o| &mut o.target.to),
        ],
        operands: &[(Operand::new("NAME", Count::One), |o| &mut o.session)],
        conflicts: &[[&aim::PROJECT, &aim::TO]],
        run: close,
    },
};

pub static REOPEN: Command = Command {
    name: "reopen",
    summary: "Reopen a closed session",
    page: "tala-session",
    json: true,
    handler: &Handler::<Options> {
        flags: &[
            (&aim::AS, |o| &mut o.target.name),
            (&aim::PROJECT, |o| &mut o.target.to),
            (&aim::TO, |o| &mut o.target.to),
        ],
        operands: &[(Operand::new("NAME", Count::One), |o| &mut o.session)],
        conflicts: &[[&aim::PROJECT, &aim::TO]],
        run: reopen,
    },
};

#[derive(Default)]
struct Options {
    target: TargetOptions,
    session: Option<Name>,
    from: Option<String>,
    limit: Option<usize>,
    since: Option<u64>,
}

fn history(options: Options, console: &mut Console) -> Result<Answer> {
    let page = Page {
        since: options.since.unwrap_or(0),
        from: options.from.clone(),
        limit: options.limit,
    };
    let aim = Aim::new(&options.target, PATIENCE)?;
    let messages = match aim.client.session(&aim.session(options.session.clone())?) {
        // The default session is only made by its first message.
        Err(error) if error.code == Code::NotFound && options.session.is_none() => {
            console.warn(format_args!(
                "{error}; a conversation begun with --to is in that project"
            ));
            Vec::new()
        }
        session => aim.client.history(session?.session_id, &page)?,
    };
    if console.json {
        console.document(&messages)?;
    } else {
        messages
            .iter()
            .try_for_each(|message| transcript::print(message, console))?;
    }
    Ok((!messages.is_empty() || options.from.is_none()).into())
}

fn list(options: Options, console: &mut Console) -> Result<Answer> {
    let aim = Aim::new(&options.target, PATIENCE)?;
    let reader = match aim.agent() {
        Err(error) if error.code == Code::NoProject => None,
        agent => Some(agent?),
    };
    let sessions = aim.client.sessions(reader.as_deref())?;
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
    let client = Aim::new(&options.target, PATIENCE)?.client;
    let session = client.set_closed(
        client
            .session(&options.session.unwrap_or_default().0)?
            .session_id,
        closed,
    )?;
    console.report(
        &session,
        format_args!(
            "session {} is {}",
            session.name,
            if closed { "closed" } else { "open" }
        ),
    )?;
    Ok(Answer::Yes)
}
