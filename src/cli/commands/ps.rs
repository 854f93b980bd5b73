//! `tala ps`.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::target::on_host;
use super::with_book;
use crate::address::AddressBook;
use crate::agent::Process;
use crate::cli::output::columns::{Table, cell, one_line, or_dash, styled};
use crate::cli::output::console::{Console, Style};
use crate::cli::parse::{Answer, Argument, Command, CommandLine, Count, Flag, HOST, JSON, Operand};
use crate::error::{Error, Result};
use crate::keyword::Keyword;
use crate::overview::{self, AgentFilter, AgentRow, Details, Event, Follower, TICK, Tally};
use crate::text;
use crate::time::{self, Timestamp};
use crate::tools::state::State;

/// The most characters of a reason that the column of states shows.
const REASON_LIMIT: usize = 24;

pub static ALL: Flag = Flag::new(
    "all",
    "List all your agents on this machine, not only this project's.",
)
.short('a');
pub static STATE: Flag = Flag::new("state", "List only the agents in the state WORD.")
    .one_of::<State>(State::words)
    .more("It may be repeated, to list those in any of several states.");
pub static FOR: Flag = Flag::new(
    "for",
    "List only the agents that have been in their state at least this long.",
)
.takes::<Duration>("DURATION");
pub static SHORT: Flag = Flag::new(
    "short",
    "Print one line of counts, for a shell prompt or a status bar.",
)
.more(
    "The line is like `2 working, 1 waiting, 3 unread`, and leaves out each count that is \
         0. If all three are, nothing is printed.",
);

pub static LONG: Flag = Flag::new(
    "long",
    "Also show each agent's title, terminal, tmux pane and edited files.",
)
.short('l')
.more("It also shows why an agent waits, and who has edited the same files. On a terminal, all that goes under the agent's row.");
pub static FOLLOW: Flag = Flag::new(
    "follow",
    "Print a line for each agent, and keep running to print each change.",
);
pub static UNTIL: Flag = Flag::new(
    "until",
    "Wait until every listed agent is in the state WORD.",
)
.one_of::<State>(State::words)
.more("It may be repeated, to accept any of several states.");
static TIMEOUT: Flag = Flag::new(
    "timeout",
    "Give up on `--until` after this long (default never).",
)
.takes::<Duration>("DURATION")
.more("Without `--until`, this is how long each `--host` may take to answer (default 10s).");

pub static PS: Command = Command {
    name: "ps",
    summary: "List the running agents, and what they are doing",
    page: "tala-ps",
    flags: &[
        &ALL, &FOLLOW, &FOR, &HOST, &JSON, &LONG, &SHORT, &STATE, &TIMEOUT, &UNTIL,
    ],
    operands: &[Operand::new::<OsString>("ADDRESS", Count::Any)],
    conflicts: &[[&SHORT, &LONG], [&SHORT, &FOLLOW], [&FOLLOW, &UNTIL]],
    ..Command::new(|line, console| {
        with_book(line, console, |book, console| ps(line, book, console))
    })
};

impl Argument for State {
    fn parse(what: &str, value: &OsStr) -> Result<Self> {
        let word = String::parse(what, value)?;
        Self::from_word(&word).ok_or_else(|| Error::not_one_of(what, word, &Self::words()))
    }
}

fn ps(line: &CommandLine, book: &AddressBook, console: &mut Console) -> Result<Answer> {
    if line.has(&TIMEOUT) && !line.has(&UNTIL) {
        return Err(Error::usage("--timeout: needs --until or --host"));
    }
    let filter = &AgentFilter {
        all: line.has(&ALL),
        addresses: line.operands.clone(),
        states: line.all(&STATE)?,
        at_least: line.last(&FOR)?,
    };
    if line.has(&FOLLOW) {
        if let Some(hidden) = book.here.running()?.hidden_agents() {
            console.warn(hidden);
        }
        return follow(Follower::new(filter, book, line.has(&LONG)), console);
    }
    if line.has(&UNTIL) {
        let deadline = Instant::now() + line.last(&TIMEOUT)?.unwrap_or(time::FOREVER);
        let show = |agents: &_, book: &_| print(agents, book, filter, line, console);
        return overview::wait_until(&line.all(&UNTIL)?, filter, book, deadline, show);
    }
    let agents = filter.select(book)?;
    if agents.is_empty()
        && let Some(hidden) = book.here.hidden_agents()
    {
        return Err(hidden);
    }
    print(&agents, book, filter, line, console)
}

fn print(
    agents: &[Process],
    book: &AddressBook,
    filter: &AgentFilter,
    line: &CommandLine,
    console: &mut Console,
) -> Result<Answer> {
    let is_filtered = filter.is_about_state() || !filter.addresses.is_empty() || line.has(&UNTIL);
    let rows = || AgentRow::listed(agents, book, line.has(&LONG));
    if line.has(&SHORT) {
        print_tally(&Tally::of(agents, book), console)?;
    } else if console.json {
        console.document(&rows())?;
    } else if is_filtered && agents.is_empty() {
        // Print no empty table, because cron sends mail for any output.
    } else {
        print_table(rows(), line.has(&LONG), console)?;
    }
    Ok(Answer::from(!is_filtered || !agents.is_empty()))
}

fn follow(mut follower: Follower<'_>, console: &mut Console) -> Result<Answer> {
    loop {
        for event in &follower.events()? {
            console.report(event, describe(event))?;
        }
        if !console.pause(TICK)? {
            return Ok(Answer::Yes);
        }
    }
}

/// Such as `2026-01-02T03:04:05.678Z changed dba@api 4121 claude waiting (permission prompt)
/// Title`.
pub fn describe(Event { at, event, row }: &Event) -> String {
    let address = row.address.as_deref().unwrap_or("-");
    let tool = row.tool.as_deref().unwrap_or("-");
    let mut line = format!("{at} {event} {address} {} {tool} {}", row.pid, row.state);
    if let Some(details) = &row.details {
        if let Some(reason) = &row.waiting_for {
            line += &format!(" ({reason})");
        }
        if let Some(title) = &details.title {
            line += &format!(" {}", one_line(title));
        }
    }
    line
}

pub fn print_tally(tally: &Tally, console: &mut Console) -> Result<()> {
    let mut parts = Vec::new();
    for (count, word) in [
        (tally.working, "working"),
        (tally.waiting, "waiting"),
        (tally.unread, "unread"),
    ] {
        if count > 0 {
            parts.push(format!("{count} {word}"));
        }
    }
    if parts.is_empty() && !console.json {
        return Ok(());
    }
    console.report(tally, parts.join(", "))
}

/// On a terminal, those that wait come first and say why, and details go under their row.
pub fn print_table(mut rows: Vec<AgentRow>, is_long: bool, console: &mut Console) -> Result<()> {
    let is_terminal = console.is_terminal;
    if is_terminal {
        rows.sort_by_key(|row| row.state != State::Waiting);
    }
    let mut titles = vec![
        "ADDRESS",
        "TOOL",
        "STATE",
        ">FOR",
        ">UNREAD",
        "~BRANCH",
        ">PID",
        "/DIRECTORY",
    ];
    if is_long && !is_terminal {
        titles.extend(["TTY", "PANE", ">FILES", "OVERLAPS", "WAITING_FOR", "TITLE"]);
    }
    let mut table = Table::new(&titles);
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
    let home = home.filter(|home| home.parent().is_some());
    for row in &rows {
        let style = match row.state {
            State::Working => Style::Green,
            State::Waiting => Style::Yellow,
            State::Idle => Style::Plain,
            State::Suspended | State::Unknown => Style::Dim,
        };
        let mut directory = PathBuf::from(&row.directory);
        if let (Some(home), None) = (&home, &row.host)
            && let Ok(below) = directory.strip_prefix(&*home.to_string_lossy())
        {
            directory = Path::new("~").join(below).components().collect();
        }
        let state = match &row.waiting_for {
            Some(reason) if is_terminal => {
                format!("{}: {}", row.state, text::excerpt(reason, REASON_LIMIT))
            }
            _ => row.state.to_string(),
        };
        let mut cells = vec![
            or_dash(row.address.as_ref()),
            or_dash(row.tool.as_ref()),
            styled(state, style),
            or_dash(row.since.map(Timestamp::elapsed)),
            or_dash(row.unread),
            or_dash(row.branch.as_ref()),
            cell(row.pid),
            cell(on_host(row.host.as_deref(), directory.display())),
        ];
        let details = row.details.as_ref();
        if let Some(details) = details.filter(|_| !is_terminal) {
            cells.extend([
                or_dash(details.tty.as_ref()),
                or_dash(details.pane.as_ref()),
                cell(details.files.len()),
                or_dash(overlaps(details)),
                or_dash(row.waiting_for.as_ref()),
                or_dash(details.title.as_deref().map(one_line)),
            ]);
        }
        table.row(cells);
        if let Some(details) = details.filter(|_| is_terminal) {
            table.note(describe_details(details, row.waiting_for.as_deref()));
        }
    }
    table.print(console)
}

fn overlaps(details: &Details) -> Option<String> {
    let others = Vec::from_iter(details.overlaps.iter().map(|it| &*it.address));
    (!others.is_empty()).then(|| others.join(","))
}

/// Such as `Fix the login; /dev/pts/3; pane %4; 2 files edited; overlaps with codex@api`.
fn describe_details(details: &Details, reason: Option<&str>) -> String {
    let files = details.files.len();
    let parts = [
        details.title.clone(),
        reason
            .filter(|it| it.chars().count() > REASON_LIMIT)
            .map(|it| format!("waiting for {it}")),
        details.tty.clone(),
        details.pane.as_ref().map(|it| format!("pane {it}")),
        (files > 0).then(|| format!("{} edited", text::plural(files, "file"))),
        overlaps(details).map(|it| format!("overlaps with {it}")),
    ];
    Vec::from_iter(parts.into_iter().flatten()).join("; ")
}
