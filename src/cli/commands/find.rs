//! `tala find`.

use std::path::PathBuf;

use super::{real_paths, with_book};
use crate::address::AddressBook;
use crate::cli::output::columns::{Table, cell, one_line, or_dash, styled};
use crate::cli::output::console::{Console, Style};
use crate::cli::parse::{
    Answer, Command, CommandLine, Count, Flag, HOST, HOST_TIMEOUT, JSON, Operand,
};
use crate::discover::find::{self, Row};
use crate::discover::{REACH, Scope};
use crate::error::{Error, Result};
use crate::health::Choice;
use crate::registry::Task;
use crate::text::plural;
use crate::tools::specs::Kind;

pub const DEFAULT_LIMIT: usize = 5;

static LIMIT: Flag = Flag::new("limit", "Print at most N results (default 5).")
    .short('n')
    .takes::<usize>("N");
static RUNNING: Flag = Flag::new(
    "running",
    "Rank only the running agents, with a spec or without.",
);
static KIND: Flag = Flag::new("kind", "Search only this kind of spec (default all).")
    .one_of::<Choice<Kind>>(Choice::<Kind>::words);
static ROOT: Flag = Flag::new("root", "Search only the projects at DIR and below it.")
    .takes_folder()
    .more("It may be repeated. Their worktrees count, and your own specs do not.");

pub static FIND: Command = Command {
    name: "find",
    summary: "Find the agents and skills that fit a task, best first",
    page: "tala-find",
    flags: &[&HOST, &HOST_TIMEOUT, &JSON, &KIND, &LIMIT, &ROOT, &RUNNING],
    operands: &[Operand::new::<String>("WORDS", Count::AtLeastOne)],
    ..Command::new(|line, console| {
        with_book(line, console, |book, console| run(line, book, console))
    })
};

fn run(line: &CommandLine, book: &AddressBook, console: &mut Console) -> Result<Answer> {
    let request = line.operands::<String>()?.join(" ");
    if request.trim().is_empty() {
        return Err(Error::usage("WORDS: must not be empty"));
    }
    let limit = line.last(&LIMIT)?.unwrap_or(DEFAULT_LIMIT);
    if limit == 0 {
        return Err(Error::usage("--limit: must be more than 0"));
    }
    let search = find::Options {
        task: Task::new(&request),
        scope: scope(&line.all(&ROOT)?)?,
        kind: line.last::<Choice<Kind>>(&KIND)?.and_then(|kind| kind.0),
        only_running: line.has(&RUNNING),
        limit,
    };
    let address = |project: &_, agent: Option<&str>| book.address(project, agent);
    let ranking = find::find(&book.here, &search, &address)?;
    for warning in &ranking.warnings {
        console.warn(warning);
    }
    if console.json {
        console.document(&ranking.rows)?;
    } else if !ranking.rows.is_empty() {
        print(&ranking.rows, console)?;
    } else if search.task.is_empty() {
        console.warn("find: these words are too common; say what the task is about");
    } else if search.only_running {
        console.warn("find: no running agent fits");
    } else {
        let specs = plural(ranking.total, "spec");
        console.warn(format_args!("find: nothing fits, among {specs}"));
    }
    Ok((!ranking.rows.is_empty()).into())
}

fn scope(roots: &[PathBuf]) -> Result<Scope> {
    if roots.is_empty() {
        return Ok(Scope::Upward {
            levels: REACH,
            with_self: true,
        });
    }
    Ok(Scope::Below {
        roots: real_paths(roots)?,
        depth: REACH,
    })
}

pub fn print(rows: &[Row], console: &mut Console) -> Result<()> {
    let mut table = Table::with_prose(&["ID", "KIND", "STATE", "ADDRESS", "DESCRIPTION"]);
    for row in rows {
        let state = match row.state.as_deref() {
            None => cell("-"),
            Some("offline") => styled("offline", Style::Dim),
            Some(state) => styled(state, Style::Green),
        };
        table.row(vec![
            cell(&row.id),
            cell(row.kind),
            state,
            or_dash(row.address.as_ref()),
            cell(one_line(row.description.as_deref().unwrap_or_default())),
        ]);
    }
    table.print(console)
}
