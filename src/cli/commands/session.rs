//! `tala history`, `list`, `close` and `reopen`.

use super::aim::Aim;
use super::transcript;
use crate::cli::Answer;
use crate::cli::output::columns::{Table, cell, styled};
use crate::cli::output::console::{Console, Style};
use crate::cli::parse::args::Args;
use crate::cli::parse::flags::{FROM, LIMIT, SESSION, SINCE};
use crate::client::PATIENCE;
use crate::error::{Code, Result};
use crate::session::Page;
use crate::time::Timestamp;

pub fn history(args: &Args, console: &mut Console) -> Result<Answer> {
    let page = Page {
        since: args.number(&SINCE)?.unwrap_or(0),
        from: args.text(&FROM)?.map(Into::into),
        limit: args.number(&LIMIT)?,
    };
    let aim = Aim::new(args, PATIENCE)?;
    let messages = match aim.client.session(&aim.session(args)?) {
        // The default session is only made by its first message.
        Err(error) if error.code == Code::NotFound && !args.has(&SESSION) => {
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
    Ok((!messages.is_empty() || !args.has(&FROM)).into())
}

pub fn list(args: &Args, console: &mut Console) -> Result<Answer> {
    let aim = Aim::new(args, PATIENCE)?;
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

pub fn close(args: &Args, console: &mut Console) -> Result<Answer> {
    set_closed(args, true, console)
}

pub fn reopen(args: &Args, console: &mut Console) -> Result<Answer> {
    set_closed(args, false, console)
}

fn set_closed(args: &Args, closed: bool, console: &mut Console) -> Result<Answer> {
    let client = Aim::new(args, PATIENCE)?.client;
    let session = client.set_closed(client.session(args.operand()?)?.session_id, closed)?;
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
