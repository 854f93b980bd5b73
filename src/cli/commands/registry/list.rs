//! `tala registry list` and `search`.

use super::PATH;
use super::{Place, status_style};
use crate::cli::commands::filters::{self, Filters};
use crate::cli::output::columns::{Table, cell, one_line, styled};
use crate::cli::output::console::{Console, Style};
use crate::cli::parse::{Answer, Command, Count, Handler, Operand};
use crate::error::Result;
use crate::health::{Roster, State};
use crate::registry::Severity;
use crate::text::plural;
use std::path::PathBuf;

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
        (&filters::STATUS, |o| &mut o.filters.statuses),
        (&filters::TOOL, |o| &mut o.filters.tools),
        (&PATH, |o| &mut o.paths),
    ],
    ..Handler::new(run)
};

#[derive(Default)]
struct Options {
    filters: Filters,
    paths: Vec<PathBuf>,
}

fn run(options: Options, console: &mut Console) -> Result<Answer> {
    let query = options.filters.query()?;
    let place = Place::new(&options.paths, console)?;
    let (registry, signals) = (place.numbered_registry(console)?, place.signals(console)?);
    let roster = Roster::new(&registry, &signals);
    let listings = roster.select(&query);
    if console.json {
        console.document(&listings)?;
    } else if listings.is_empty() && registry.entries().is_empty() {
        console.warn(format_args!(
            "{}: no agent specs here; `man tala-spec` says where they go",
            place.root.display()
        ));
    } else if listings.is_empty() {
        console.warn(format_args!(
            "registry: no match among {}",
            plural(registry.entries().len(), "spec")
        ));
    } else {
        let mut table = Table::new(&["ID", "DIALECT", "STATUS", "HEALTH", "DESCRIPTION"]).fitted();
        for listing in &listings {
            let cause = listing
                .problems
                .iter()
                .min_by_key(|problem| problem.severity != Severity::Error);
            let cause = cause
                .filter(|_| !listing.status.is_indexed())
                .map(|problem| &problem.message);
            let summary = cause
                .or(listing.fields.description.as_ref())
                .map_or_else(String::new, |text| one_line(text));
            let health = styled(
                listing.health.state,
                if listing.health.state == State::Offline {
                    Style::Dim
                } else {
                    Style::Green
                },
            );
            let dialect = listing.dialect.map_or_else(|| cell("-"), cell);
            table.row(vec![
                cell(listing.id),
                dialect,
                styled(listing.status, status_style(listing.status)),
                health,
                cell(summary),
            ]);
        }
        table.print(console)?;
    }
    Ok((!listings.is_empty() || !query.is_narrowed()).into())
}
