//! `tala ps`.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::cwd;
use crate::address::AddressBook;
use crate::agent::{self, Process};
use crate::cli::output::columns::{Table, cell, or_dash, styled};
use crate::cli::output::console::{Console, Style};
use crate::cli::parse::{Answer, Argument, Command, Flag};
use crate::error::{Error, Result};
use crate::keyword::Keyword;
use crate::overview::{AgentFilter, AgentRow, Tally};
use crate::time::Timestamp;
use crate::tools::state::State;

static ALL: Flag = Flag::new("all", "List this user's agents on the whole machine.").short('a');
static STATE: Flag = Flag::new("state", "Only agents in this state.")
    .one_of(State::words)
    .more("It may be repeated, and then any of the states will do.");
static FOR: Flag = Flag::new(
    "for",
    "Only agents that have been in their state this long.",
)
.takes("DURATION");
static SHORT: Flag = Flag::new("short", "Print one line of counts, for a prompt.").more(
    "It counts the working agents, the waiting ones, and the unread messages of all. \
     It prints nothing if all three are zero.",
);

pub static PS: Command<Options> = Command {
    name: "ps",
    summary: "List the running agents, and what they are doing",
    page: "tala-ps",
    flags: &[
        (&ALL, |o| &mut o.filter.all),
        (&FOR, |o| &mut o.filter.at_least),
        (&SHORT, |o| &mut o.short),
        (&STATE, |o| &mut o.filter.states),
    ],
    ..Command::new(ps)
};

#[derive(Default)]
pub struct Options {
    filter: AgentFilter,
    short: bool,
}

impl Argument for State {
    fn parse(what: &str, value: &OsStr) -> Result<Self> {
        let word = String::parse(what, value)?;
        Self::from_word(&word).ok_or_else(|| Error::not_one_of(what, word, &Self::words()))
    }
}

fn ps(options: Options, console: &mut Console) -> Result<Answer> {
    let filter = options.filter;
    let is_filtered = !filter.states.is_empty() || filter.at_least.is_some();
    // The whole machine looks the same from a directory that has been deleted.
    let here = match cwd() {
        Err(_) if filter.all => "/".into(),
        here => here?,
    };
    let book = AddressBook::new(&here);
    let agents = filter.select(&book.here)?;
    if agents.is_empty()
        && let Some(blindness) = agent::take_blindness()
    {
        return Err(blindness);
    }
    let answer = Answer::from(!is_filtered || !agents.is_empty());
    if options.short {
        print_tally(&Tally::of(&agents, &book), console)?;
    } else if console.json {
        console.document(&AgentRow::all(&agents, &book))?;
    } else if is_filtered && agents.is_empty() {
        // Cron sends mail for any output.
    } else if filter.all || is_filtered || console.is_terminal {
        full_table(&AgentRow::all(&agents, &book)).print(console)?;
    } else {
        released_table(&agents).print(console)?;
    }
    Ok(answer)
}

fn print_tally(tally: &Tally, console: &mut Console) -> Result<()> {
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

fn full_table(rows: &[AgentRow]) -> Table {
    let mut table = Table::new(&[
        "ADDRESS",
        "TOOL",
        "STATE",
        ">FOR",
        ">UNREAD",
        "BRANCH",
        ">PID",
        "DIRECTORY",
    ]);
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
    let home = home.filter(|home| home.parent().is_some());
    for row in rows {
        let style = match row.state {
            State::Working => Style::Green,
            State::Waiting => Style::Yellow,
            State::Idle => Style::Plain,
            State::Suspended | State::Unknown => Style::Dim,
        };
        let mut directory = PathBuf::from(&row.directory);
        if let Some(home) = &home
            && let Ok(below) = directory.strip_prefix(&*home.to_string_lossy())
        {
            directory = Path::new("~").join(below).components().collect();
        }
        table.row(vec![
            or_dash(row.address.as_ref()),
            or_dash(row.tool),
            styled(row.state, style),
            or_dash(row.since.map(Timestamp::elapsed)),
            or_dash(row.unread),
            or_dash(row.branch.as_ref()),
            cell(row.pid),
            cell(directory.display()),
        ]);
    }
    table
}

/// The table that programs read from plain `tala ps` in a pipe.
fn released_table(agents: &[Process]) -> Table {
    let mut table = Table::new(&[">PID", "AGENT", "TOOL", "STARTED"]);
    for agent in agents {
        table.row(vec![
            cell(agent.pid),
            or_dash(agent.name()),
            or_dash(agent.tool),
            cell(agent.started_at.ago()),
        ]);
    }
    table
}
