//! `tala registry list` and `search`.

use super::{PATH, Workspace, warn_of_no_specs};
use crate::cli::commands::filters;
use crate::cli::output::columns::{Cell, Table, cell, one_line, or_dash, styled};
use crate::cli::output::console::{Console, Style};
use crate::cli::parse::{Answer, Command, CommandLine, Count, JSON, Operand};
use crate::error::Result;
use crate::health::{Listing, Roster, State};
use crate::registry::{Entry, Scope, Selection, Status};
use crate::text::plural;
use crate::tools::specs::Kind;

pub static LIST: Command = Command {
    name: "registry list",
    summary: "List the specs, with status and health",
    page: "tala-registry",
    flags: &[
        &filters::AUTHORITY,
        &filters::CAPABILITY,
        &filters::DIALECT,
        &filters::DOMAIN,
        &filters::HEALTH,
        &JSON,
        &filters::KIND,
        &PATH,
        &filters::SCOPE,
        &filters::STATUS,
        &filters::TOOL,
    ],
    ..Command::new(run)
};

pub static SEARCH: Command = Command {
    name: "registry search",
    summary: "Find the specs that have all these words, best first",
    operands: &[Operand::new::<filters::Filter>("WORDS", Count::AtLeastOne)],
    ..LIST
};

fn run(line: &CommandLine, console: &mut Console) -> Result<Answer> {
    let mut query = filters::query(line)?;
    for word in line.operands::<String>()? {
        query.add("search", &word)?;
    }
    let selection = query.selection();
    let workspace = Workspace::new(line, selection, console)?;
    let registry = workspace.numbered_registry(console)?;
    let signals = workspace.signals(console)?;
    let roster = Roster::new(&registry, &signals);
    let listings = roster.select(&query);
    let entries = registry.entries().iter();
    let total = entries.filter(|it| selection.admits(&it.spec)).count();
    let skills = Selection {
        kind: Some(Kind::Skill),
        ..selection
    };
    let is_skill = |entry: &Entry| skills.admits(&entry.spec);
    if console.json {
        console.document(&listings)?;
    } else if !listings.is_empty() {
        print(&listings, selection.needs_user(), console)?;
    } else if total == 0 && registry.entries().iter().any(is_skill) {
        let root = workspace.root.display();
        console.warn(format_args!(
            "{root}: no agent specs here, only skills; `tala registry list --kind skill` lists them"
        ));
    } else if total == 0 {
        warn_of_no_specs(&workspace.root, selection, console);
    } else {
        let specs = plural(total, "spec");
        let hint = filters::hint(&query);
        console.warn(format_args!("registry: no match among {specs}{hint}"));
    }
    Ok((!listings.is_empty() || !query.is_narrowed()).into())
}

fn print(listings: &[&Listing<'_>], with_scope: bool, console: &mut Console) -> Result<()> {
    let titles = ["ID", "DIALECT", "SCOPE", "STATUS", "HEALTH", "DESCRIPTION"];
    let mut table = Table::with_prose(&titles);
    for listing in listings {
        let health = match listing.health.state {
            State::Offline => styled(State::Offline, Style::Dim),
            state => styled(state, Style::Green),
        };
        let description = match listing.problems.fault() {
            Some(fault) if !listing.status.is_indexed() => &fault.message,
            _ => listing.fields.description.as_deref().unwrap_or_default(),
        };
        table.row(vec![
            cell(listing.id),
            or_dash(listing.dialect),
            cell(listing.scope),
            status_cell(listing, console.is_terminal),
            health,
            cell(one_line(description)),
        ]);
    }
    // On a terminal, a column with only usual values gives way to the description. In a pipe,
    // the columns never change, because programs count on them.
    let gives_way = |is_usual: &dyn Fn(&&Listing<'_>) -> bool| {
        console.is_terminal && listings.iter().all(is_usual)
    };
    if gives_way(&|it| it.dialect == listings[0].dialect) {
        table.remove_column("DIALECT");
    }
    if !with_scope || gives_way(&|it| it.scope == Scope::Project) {
        table.remove_column("SCOPE");
    }
    if gives_way(&|it| it.status == Status::Registered && it.loads != Some(false)) {
        table.remove_column("STATUS");
    }
    if gives_way(&|it| it.health.state == State::Offline) {
        table.remove_column("HEALTH");
    }
    table.print(console)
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
