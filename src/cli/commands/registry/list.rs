//! `tala registry list` and `search`.

use super::{Place, status_style};
use crate::cli::Answer;
use crate::cli::output::columns::{Table, cell, one_line, styled};
use crate::cli::output::console::{Console, Style};
use crate::cli::parse::args::{Args, utf8};
use crate::cli::parse::flags::SEARCH;
use crate::error::Result;
use crate::health::{Roster, State};
use crate::registry::Severity;
use crate::text::plural;

pub fn run(args: &Args, console: &mut Console) -> Result<Answer> {
    let mut query = args.query()?;
    args.operands
        .iter()
        .try_for_each(|words| query.add(SEARCH.long, utf8("WORDS", words)?))?;
    let place = Place::new(args, console)?;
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
