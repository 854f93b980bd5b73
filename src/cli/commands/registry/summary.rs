//! `tala registry summary`.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use super::{PATH, Workspace};
use crate::cli::commands::filters::{self, KIND, SCOPE};
use crate::cli::output::console::Console;
use crate::cli::parse::{Answer, Command, CommandLine, JSON};
use crate::error::Result;
use crate::health::{Roster, State};
use crate::keyword::Keyword;
use crate::registry::{Status, fold};
use crate::text::plural;
use crate::tools::specs::Kind;

pub static SUMMARY: Command = Command {
    name: "registry summary",
    summary: "Count specs by status, health, domain and authority",
    page: "tala-registry",
    flags: &[&JSON, &KIND, &PATH, &SCOPE],
    ..Command::new(run)
};

type Counts<'a> = BTreeMap<&'a str, usize>;

#[derive(Serialize)]
struct Summary<'a> {
    total: usize,
    status: Counts<'a>,
    health: Counts<'a>,
    domain: Counts<'a>,
    authority: Counts<'a>,
}

fn run(line: &CommandLine, console: &mut Console) -> Result<Answer> {
    let query = filters::query(line)?;
    let workspace = Workspace::new(line, query.selection(), console)?;
    let registry = workspace.registry()?;
    let signals = workspace.signals(console)?;
    let roster = Roster::new(&registry, &signals);
    let listings = roster.select(&query);
    let mut status = Tally::starting_with(Status::words());
    let mut health = Tally::starting_with(State::words());
    let mut domain = Tally::default();
    let mut authority = Tally::default();
    for listing in &listings {
        status.add(listing.status.word());
        health.add(listing.health.state.word());
        if !listing.status.is_indexed() {
            continue;
        }
        for name in &listing.fields.domains {
            domain.add(name);
        }
        if let Some(level) = &listing.fields.authority {
            authority.add(level);
        }
    }
    let summary = Summary {
        total: listings.len(),
        status: status.counts,
        health: health.counts,
        domain: domain.counts,
        authority: authority.counts,
    };
    if console.json {
        console.document(&summary)?;
    } else {
        let noun = query.selection().kind.map_or("spec", Kind::word);
        print(summary, noun, console)?;
    }
    Ok(Answer::Yes)
}

fn print(summary: Summary<'_>, noun: &str, console: &mut Console) -> Result<()> {
    console.say(plural(summary.total, noun))?;
    for (title, counts) in [
        ("status", summary.status),
        ("health", summary.health),
        ("domain", summary.domain),
        ("authority", summary.authority),
    ] {
        let mut counts: Vec<_> = counts.into_iter().filter(|&(_, count)| count > 0).collect();
        counts.sort_by_key(|&(_, count)| Reverse(count));
        for (key, count) in counts {
            console.say(format_args!("{title:9} {count:5}  {key}"))?;
        }
    }
    Ok(())
}

/// Counts words. Spellings that filters take for the same are counted together, under the first.
#[derive(Default)]
struct Tally<'a> {
    counts: Counts<'a>,
    spellings: HashMap<String, &'a str>,
}

impl<'a> Tally<'a> {
    /// These words are in the counts even if they never come.
    fn starting_with(words: Vec<&'a str>) -> Self {
        let mut tally = Self::default();
        for word in words {
            tally.counts.insert(word, 0);
        }
        tally
    }

    fn add(&mut self, word: &'a str) {
        let first = self.spellings.entry(fold(word)).or_insert(word);
        *self.counts.entry(first).or_default() += 1;
    }
}
