//! `tala registry summary`.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use super::PATH;
use super::Place;
use crate::cli::output::console::Console;
use crate::cli::parse::{Answer, Command, Handler};
use crate::error::Result;
use crate::health::{Query, Roster, State};
use crate::keyword::Keyword;
use crate::registry::{Status, fold};
use crate::text::plural;
use std::path::PathBuf;

pub static SUMMARY: Command = Command {
    name: "registry summary",
    summary: "Count specs by status, health, domain and authority",
    page: "tala-registry",
    json: true,
    handler: &Handler::<Options> {
        flags: &[(&PATH, |o| &mut o.paths)],
        ..Handler::new(run)
    },
};

#[derive(Default)]
struct Options {
    paths: Vec<PathBuf>,
}

type Counts<'a> = BTreeMap<&'a str, usize>;

#[derive(Serialize)]
struct Summary<'a> {
    total: usize,
    status: Counts<'a>,
    health: Counts<'a>,
    domain: Counts<'a>,
    authority: Counts<'a>,
}

fn run(options: Options, console: &mut Console) -> Result<Answer> {
    let place = Place::new(&options.paths, console)?;
    let (registry, signals) = (place.registry()?, place.signals(console)?);
    let roster = Roster::new(&registry, &signals);
    let all = roster.select(&Query::default());
    let indexed = || {
        all.iter()
            .filter(|listing| listing.status.is_indexed())
            .map(|listing| &listing.fields)
    };
    let summary = Summary {
        total: all.len(),
        status: count(
            Status::words(),
            all.iter().map(|listing| listing.status.word()),
        ),
        health: count(
            State::words(),
            all.iter().map(|listing| listing.health.state.word()),
        ),
        domain: count(
            Vec::new(),
            indexed()
                .flat_map(|fields| &fields.domains)
                .map(String::as_str),
        ),
        authority: count(
            Vec::new(),
            indexed().filter_map(|fields| fields.authority.as_deref()),
        ),
    };
    if console.json {
        console.document(&summary)?;
        return Ok(Answer::Yes);
    }
    console.say(plural(summary.total, "agent"))?;
    for (title, counts) in [
        ("status", summary.status),
        ("health", summary.health),
        ("domain", summary.domain),
        ("authority", summary.authority),
    ] {
        let mut counts: Vec<_> = counts.into_iter().filter(|&(_, count)| count > 0).collect();
        counts.sort_by_key(|&(_, count)| Reverse(count));
        counts
            .into_iter()
            .try_for_each(|(key, count)| console.say(format_args!("{title:9} {count:5}  {key}")))?;
    }
    Ok(Answer::Yes)
}

/// Spellings that filters take for the same are counted together, under the first. The `expected` ones start at 0.
fn count<'a>(expected: Vec<&'a str>, keys: impl Iterator<Item = &'a str>) -> Counts<'a> {
    let (mut counts, mut spellings): (Counts<'a>, _) = (
        expected.into_iter().map(|key| (key, 0)).collect(),
        HashMap::new(),
    );
    keys.for_each(|key| {
        *counts
            .entry(spellings.entry(fold(key)).or_insert(key))
            .or_default() += 1
    });
    counts
}
