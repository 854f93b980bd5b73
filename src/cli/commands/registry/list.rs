//! `tala registry list` and `search`.

use super::{PATH, Sources, Workspace, prose_table, warn_of_no_specs};
use crate::cli::commands::filters::{self, Filters};
use crate::cli::output::columns::{Cell, cell, one_line, styled};
use crate::cli::output::console::{Console, Style};
use crate::cli::parse::{Answer, Command, Count, Handler, Operand};
use crate::error::Result;
use crate::health::{Listing, Roster, State};
use crate::registry::{Scope, Status};
use crate::text::plural;

pub static LIST: Command = Command {
    name: "registry list",
    summary: "List the specs, with status and health",
    page: "tala-registry",
    json: true,
    handler: &HANDLER,
};

pub static SEARCH: Command = Command {
    name: "registry search",
    summary: "Find the specs that have all these words, best first",
    page: "tala-registry",
    json: true,
    handler: &Handler::<Options> {
        operands: &[(Operand::new("WORDS", Count::AtLeastOne), |o| {
            &mut o.filters.words
        })],
        ..HANDLER
    },
};

const HANDLER: Handler<Options> = Handler {
    flags: &[
        (&filters::AUTHORITY, |o| &mut o.filters.authorities),
        (&filters::CAPABILITY, |o| &mut o.filters.capabilities),
        (&filters::DIALECT, |o| &mut o.filters.dialects),
        (&filters::DOMAIN, |o| &mut o.filters.domains),
        (&filters::HEALTH, |o| &mut o.filters.states),
        (&filters::KIND, |o| &mut o.sources.kind),
        (&filters::SCOPE, |o| &mut o.sources.scope),
        (&filters::STATUS, |o| &mut o.filters.statuses),
        (&filters::TOOL, |o| &mut o.filters.tools),
        (&PATH, |o| &mut o.sources.paths),
    ],
    ..Handler::new(run)
};

#[derive(Default)]
struct Options {
    filters: Filters,
    sources: Sources,
}

fn run(options: Options, console: &mut Console) -> Result<Answer> {
    let query = options.sources.narrow(options.filters.query()?);
    let selection = query.selection();
    let workspace = Workspace::new(&options.sources.paths, selection, console)?;
    let registry = workspace.numbered_registry(console)?;
    let signals = workspace.signals(console)?;
    let roster = Roster::new(&registry, &signals);
    let listings = roster.select(&query);
    let entries = registry.entries().iter();
    let total = entries.filter(|it| selection.admits(&it.spec)).count();
    if console.json {
        console.document(&listings)?;
    } else if !listings.is_empty() {
        print(&listings, selection.needs_user(), console)?;
    } else if total == 0 {
        warn_of_no_specs(&workspace.root, selection, console);
    } else {
        let specs = plural(total, "spec");
        let hint = match options.filters.words[..] {
            [] => "",
            _ => "; `tala find` needs no word to match",
        };
        console.warn(format_args!("registry: no match among {specs}{hint}"));
    }
    Ok((!listings.is_empty() || !query.is_narrowed()).into())
}

#[derive(Clone, Copy, PartialEq)]
enum Column {
    Id,
    Dialect,
    Scope,
    Status,
    Health,
    Description,
}

fn print(listings: &[&Listing<'_>], with_scope: bool, console: &mut Console) -> Result<()> {
    // In a pipe, programs count on the columns that the first release had.
    let is_terminal = console.is_terminal;
    let mut titles = Vec::new();
    let mut columns = Vec::new();
    for (title, column) in [
        ("ID", Column::Id),
        ("DIALECT", Column::Dialect),
        ("SCOPE", Column::Scope),
        ("STATUS", Column::Status),
        ("HEALTH", Column::Health),
        ("DESCRIPTION", Column::Description),
    ] {
        // Where width is short, a column that says nothing gives way to the description.
        let is_usual = |listing: &&Listing<'_>| column.is_usual(listing, listings[0]);
        let gives_way = is_terminal && listings.iter().all(is_usual);
        if !gives_way && (column != Column::Scope || with_scope) {
            titles.push(title);
            columns.push(column);
        }
    }
    let mut table = prose_table(&titles, console);
    for listing in listings {
        let cell = |column: &Column| column.cell(listing, is_terminal);
        table.row(columns.iter().map(cell).collect());
    }
    table.print(console)
}

impl Column {
    /// Whether `listing` has the usual value here. For the dialect, that is the `first` row's.
    fn is_usual(self, listing: &Listing<'_>, first: &Listing<'_>) -> bool {
        match self {
            Self::Id | Self::Description => false,
            Self::Dialect => listing.dialect == first.dialect,
            Self::Scope => listing.scope == Scope::Project,
            Self::Status => listing.status == Status::Registered && listing.loads != Some(false),
            Self::Health => listing.health.state == State::Offline,
        }
    }

    fn cell(self, listing: &Listing<'_>, is_terminal: bool) -> Cell {
        let state = listing.health.state;
        match self {
            Self::Id => cell(listing.id),
            Self::Dialect => listing.dialect.map_or_else(|| cell("-"), cell),
            Self::Scope => cell(listing.scope),
            Self::Status => status_cell(listing, is_terminal),
            Self::Health if state == State::Offline => styled(state, Style::Dim),
            Self::Health => styled(state, Style::Green),
            Self::Description => {
                let text = match listing.problems.fault() {
                    Some(fault) if !listing.status.is_indexed() => &fault.message,
                    _ => listing.fields.description.as_deref().unwrap_or_default(),
                };
                cell(one_line(text))
            }
        }
    }
}

/// Only a terminal shows `not loaded`, because programs that read a pipe expect a status.
fn status_cell(listing: &Listing<'_>, is_terminal: bool) -> Cell {
    let status = listing.status;
    match status {
        Status::Unknown | Status::Blocked => styled(status, Style::Red),
        _ if is_terminal && listing.loads == Some(false) => styled("not loaded", Style::Yellow),
        Status::Deprecated | Status::Orphaned => styled(status, Style::Yellow),
        Status::Registered => cell(status),
    }
}
