//! `tala questions`.

use serde::Deserialize;

use super::target::with_messenger;
use super::transcript;
use crate::cli::output::columns::{Table, cell, one_line, or_dash, styled};
use crate::cli::output::console::{Console, Style};
use crate::cli::parse::{Answer, Command, CommandLine, Flag, HOST, HOST_TIMEOUT, JSON};
use crate::client::PATIENCE;
use crate::error::Result;
use crate::mail::{Messenger, Outcome, Sent};
use crate::session::{Message, Status};
use crate::text;
use crate::tools::Tool;

/// The most characters of a message in a cell.
const EXCERPT_LIMIT: usize = 100;

pub static ALL: Flag = Flag::new(
    "all",
    "List the questions of every project, not only of this one.",
)
.short('a');

pub static QUESTIONS: Command = Command {
    name: "questions",
    summary: "List what is owed and awaited",
    page: "tala-wait",
    flags: &[&ALL, &HOST, &HOST_TIMEOUT, &JSON],
    ..Command::new(run)
};

/// A question, as the JSON has it.
#[derive(Deserialize)]
pub struct Row {
    to: String,
    message: Message,
    #[serde(flatten)]
    outcome: Outcome,
}

fn run(line: &CommandLine, console: &mut Console) -> Result<Answer> {
    let list =
        |messenger: &Messenger<'_>, _: &mut Console| messenger.list_questions(line.has(&ALL));
    let listing = with_messenger(line, PATIENCE, console, list)?;
    if console.json {
        console.document(&listing.rows)?;
    } else {
        let row = |sent: Sent| Row {
            to: sent.to,
            message: sent.message,
            outcome: sent.outcome,
        };
        let rows = listing.rows.into_iter().map(|it| row(it.sent));
        print(&Vec::from_iter(rows), console)?;
    }
    Ok(if listing.has_gap {
        Answer::Status(2)
    } else {
        Answer::Yes
    })
}

/// It prints no empty table, because cron sends mail for any output.
pub fn print(rows: &[Row], console: &mut Console) -> Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    let titles = [
        "REF",
        "FROM",
        "TO",
        "STATUS",
        ">FOR",
        "~QUESTION",
        "+LATEST",
    ];
    let mut table = Table::new(&titles);
    let is_for_model = Tool::owns_this_shell();
    let address = |it: &str| {
        cell(if is_for_model {
            text::agent_label(it)
        } else {
            it.into()
        })
    };
    let words = |it: &str| match text::cut(&one_line(it), EXCERPT_LIMIT) {
        line if is_for_model => transcript::body(&line).trim_end().to_owned(),
        line => line,
    };
    for Row {
        to,
        message,
        outcome,
    } in rows
    {
        let style = match outcome.status {
            Some(Status::Answered) => Style::Green,
            Some(Status::Stalled) => Style::Yellow,
            Some(Status::Failed | Status::Ended) => Style::Red,
            _ => Style::Plain,
        };
        let said = |it: Option<&Message>| it.map(|it| it.content.clone());
        let latest = said(outcome.reply.as_ref())
            .or(outcome.reason.clone())
            .or(said(outcome.notes.last()));
        table.row(vec![
            cell(&message.reference),
            address(&message.from),
            address(to),
            styled(outcome.status.unwrap_or(Status::Unread), style),
            cell(message.timestamp.elapsed()),
            cell(words(&message.content)),
            or_dash(latest.as_deref().map(words)),
        ]);
    }
    table.print(console)
}
