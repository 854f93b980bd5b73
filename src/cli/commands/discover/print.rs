//! The forms in which `tala discover` prints what it has found.

use std::borrow::Cow;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::address::AddressBook;
use crate::cli::commands::target::on_host;
use crate::cli::output::columns::{Cell, Table, cell, or_dash, styled};
use crate::cli::output::console::{Console, Style};
use crate::discover::changes::Event;
use crate::discover::{Agent, Match, Neighbour, Probe, Relation};
use crate::error::Result;
use crate::overview::AgentRow;
use crate::project::git::Checkout;
use crate::text::plural;

/// An element of the JSON.
#[derive(Serialize)]
struct Element<'a> {
    project: Cow<'a, str>,
    agent_name: &'a str,
    daemon_running: bool,
    agents: &'a [Agent],
    #[serde(flatten)]
    long: Option<Long<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    specs: Option<&'a [Match]>,
}

#[derive(Serialize)]
struct Long<'a> {
    relation: Relation,
    probe: Probe,
    problems: Vec<&'a String>,
    processes: Vec<AgentRow>,
    address: String,
    branch: Option<String>,
    worktree_of: Option<String>,
}

impl<'a> Long<'a> {
    fn new(neighbour: &'a Neighbour, book: &AddressBook) -> Self {
        let answer = &neighbour.daemon.answer;
        let checkout = Checkout::around(&neighbour.project.root);
        let main = checkout.as_ref().and_then(Checkout::main);
        Self {
            relation: neighbour.relation,
            probe: answer.probe,
            problems: neighbour.problems.iter().chain(&answer.silence).collect(),
            processes: AgentRow::all(&neighbour.processes, book),
            address: book.address(&neighbour.project, None),
            branch: checkout.as_ref().and_then(Checkout::branch),
            worktree_of: main.map(|main| main.to_string_lossy().into()),
        }
    }
}

impl<'a> Element<'a> {
    fn new(neighbour: &'a Neighbour, long: bool, book: &AddressBook, console: &Console) -> Self {
        let project = neighbour.project.root.to_string_lossy();
        if matches!(project, Cow::Owned(_)) {
            console.warn(format_args!(
                "{project}: the path is not UTF-8; -0 prints it exactly"
            ));
        }
        Self {
            project,
            agent_name: neighbour.name.as_deref().unwrap_or("unknown"),
            daemon_running: neighbour.daemon.answer.probe.is_running(),
            agents: &neighbour.daemon.answer.agents,
            long: long.then(|| Long::new(neighbour, book)),
            specs: neighbour.specs.as_deref(),
        }
    }
}

pub fn json(
    neighbours: &[Neighbour],
    long: bool,
    book: &AddressBook,
    console: &mut Console,
) -> Result<()> {
    let elements = neighbours
        .iter()
        .map(|neighbour| Element::new(neighbour, long, book, console));
    console.document(&elements.collect::<Vec<_>>())
}

pub fn path(path: &Path, null: bool, console: &mut Console) -> Result<()> {
    let bytes = path.as_os_str().as_bytes();
    if !null && bytes.contains(&b'\n') {
        let path = path.display();
        console.warn(format_args!(
            "{path}: the path holds a newline; -0 prints it exactly"
        ));
    } else if null || !console.is_terminal {
        return console.bytes(&[bytes, if null { b"\0" } else { b"\n" }].concat());
    }
    console.say(path.display())
}

pub fn table(
    neighbours: &[Neighbour],
    long: bool,
    book: &AddressBook,
    console: &mut Console,
) -> Result<()> {
    let titles = [
        "/PROJECT", "AGENT", "DAEMON", ">ACTIVE", "RELATION", "PROBE", "ADDRESS", "~BRANCH",
    ];
    // A pipe never gets the last two columns, because programs count on there being six.
    let columns = match (long, console.is_terminal) {
        (false, _) => 4,
        (true, false) => 6,
        (true, true) => titles.len(),
    };
    let mut table = Table::new(&titles[..columns]);
    for neighbour in neighbours {
        let element = Element::new(neighbour, long, book, console);
        let mut cells = vec![
            cell(&element.project),
            cell(element.agent_name),
            daemon_cell(element.daemon_running),
            cell(element.agents.len()),
        ];
        if let Some(long) = &element.long {
            cells.extend([
                cell(long.relation),
                cell(long.probe),
                cell(&long.address),
                or_dash(long.branch.as_ref()),
            ]);
        }
        cells.truncate(columns);
        table.row(cells);
        add_specs(element.specs.unwrap_or_default(), &mut table);
        if let Some(long) = &element.long {
            add_details(element.agents, long, &mut table);
        }
        if console.is_terminal {
            for agent in AgentRow::all(&neighbour.processes, book) {
                table.note(describe(&agent));
            }
        }
    }
    table.print(console)
}

/// What the table of several machines shows of an element.
#[derive(Deserialize)]
pub struct Brief {
    host: Option<String>,
    project: String,
    agent_name: String,
    daemon_running: bool,
    agents: Vec<IgnoredAny>,
    #[serde(default)]
    processes: Vec<AgentRow>,
}

pub fn brief_table(rows: &[Brief], console: &mut Console) -> Result<()> {
    let mut table = Table::new(&["/PROJECT", "AGENT", "DAEMON", ">ACTIVE"]);
    for row in rows {
        table.row(vec![
            cell(on_host(row.host.as_deref(), &row.project)),
            cell(&row.agent_name),
            daemon_cell(row.daemon_running),
            cell(row.agents.len()),
        ]);
        for agent in &row.processes {
            table.note(describe(agent));
        }
    }
    table.print(console)
}

fn daemon_cell(is_running: bool) -> Cell {
    match is_running {
        true => styled("running", Style::Green),
        false => styled("stopped", Style::Dim),
    }
}

fn add_specs(specs: &[Match], table: &mut Table) {
    let is_mixed = specs.iter().any(|spec| spec.dialect != specs[0].dialect);
    for spec in specs {
        let dialect = match spec.dialect {
            Some(dialect) if is_mixed => format!("{dialect}:"),
            _ => String::new(),
        };
        table.note(format!("spec {dialect}{}: {}", spec.id, spec.health.state));
    }
}

fn add_details(senders: &[Agent], long: &Long<'_>, table: &mut Table) {
    for agent in senders {
        let messages = plural(agent.message_count as usize, "message");
        table.note(format!(
            "agent {}: {messages}, the last {}",
            agent.sender,
            agent.at.ago()
        ));
    }
    for process in &long.processes {
        let mut parts = Vec::from_iter(process.agent.clone());
        parts.extend(process.tool.clone());
        parts.push(format!("started {}", process.started_at.ago()));
        table.note(format!("process {}: {}", process.pid, parts.join(", ")));
    }
    for problem in &long.problems {
        table.note(format!("problem: {problem}"));
    }
}

/// Such as `dba@api: claude, waiting for 12m, 1 unread`.
fn describe(agent: &AgentRow) -> String {
    let mut parts = Vec::from_iter(agent.tool.clone());
    parts.push(match agent.since {
        Some(since) => format!("{} for {}", agent.state, since.elapsed()),
        None => format!("state {}", agent.state),
    });
    if let Some(count @ 1..) = agent.unread {
        parts.push(format!("{count} unread"));
    }
    let address = agent.address.as_deref().unwrap_or("-");
    format!("{address}: {}", parts.join(", "))
}

/// Prints and flushes `events`, so that the caller may record them as reported.
pub fn events(events: &[Event], console: &mut Console) -> Result<()> {
    for event in events {
        let details = &event.details;
        let mut parts = Vec::from_iter(details.agent.clone().or(details.id.clone()));
        if let Some(tool) = &details.tool
            && !parts.contains(tool)
        {
            parts.push(tool.clone());
        }
        parts.extend(details.pid.map(|pid| format!("pid {pid}")));
        parts.extend(details.message.clone());
        let colon = if parts.is_empty() { "" } else { ": " };
        let heading = format!("{} {} {}", event.at, event.event, event.project);
        console.report(event, heading + colon + &parts.join(", "))?;
    }
    console.flush()
}
