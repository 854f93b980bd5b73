//! Joins the three signals: a spec, a process, and recent activity.
//!
//! The command line and the daemon both come through here, so they cannot disagree.

mod query;
mod signals;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;

pub use query::Query;
pub use signals::Signals;

use crate::error::{Code, Result};
use crate::keyword::{Keyword, keyword_enum};
use crate::registry::{Dialect, Fields, Problem, Provenance, Registry, Severity, Status};
use crate::time::Timestamp;

const RECENT: Duration = Duration::from_secs(5 * 60);

keyword_enum! {
    /// What the three signals come to.
    State {
        Active = "active",
        Idle = "idle",
        Recent = "recent",
        Offline = "offline",
        Orphaned = "orphaned",
    }
}

/// The signals for one agent.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Health {
    /// Their sum.
    pub state: State,
    /// Whether it has a spec file.
    pub spec: bool,
    /// Whether a process runs under its id.
    pub process: bool,
    /// When it last sent a message.
    pub last_activity: Option<Timestamp>,
}

impl Health {
    fn new(spec: bool, process: bool, last_activity: Option<Timestamp>, now: Timestamp) -> Self {
        let state = match (
            spec,
            process,
            last_activity.is_some_and(|at| at.age(now) <= RECENT),
        ) {
            (false, ..) => State::Orphaned,
            (true, true, true) => State::Active,
            (true, true, false) => State::Idle,
            (true, false, true) => State::Recent,
            (true, false, false) => State::Offline,
        };
        Self {
            state,
            spec,
            process,
            last_activity,
        }
    }
}

/// An entry as users see it. An orphan has no file, and so neither dialect nor provenance.
#[derive(Serialize)]
pub struct Listing<'a> {
    pub id: &'a str,
    pub dialect: Option<Dialect>,
    pub status: Status,
    pub health: Health,
    #[serde(flatten)]
    pub fields: Cow<'a, Fields>,
    pub problems: Cow<'a, [Problem]>,
    pub provenance: Option<&'a Provenance>,
}

/// A problem, and whose it is.
#[derive(Serialize)]
pub struct Finding<'a> {
    /// The spec file, or `.` for an orphan.
    pub path: &'a str,
    /// The entry's id.
    pub id: &'a str,
    /// What is wrong.
    #[serde(flatten)]
    pub problem: Problem,
}

/// A registry's entries with their health, in the same places, and then the orphans.
pub struct Roster<'a> {
    registry: &'a Registry,
    listings: Vec<Listing<'a>>,
}

impl<'a> Roster<'a> {
    /// Joins `registry` and `signals`.
    pub fn new(registry: &'a Registry, signals: &'a Signals) -> Self {
        let (entries, now) = (registry.entries(), Timestamp::now());
        let mut last_activity = vec![None; entries.len()];
        for (sender, &at) in &signals.last_sent {
            for place in registry.candidates(sender, None) {
                last_activity[place] = last_activity[place].max(Some(at));
            }
        }
        let (mut running, mut orphans) = (
            vec![false; entries.len()],
            BTreeMap::<&str, Vec<String>>::new(),
        );
        for process in &signals.processes {
            let Some(agent) = &process.agent else {
                continue;
            };
            let places = registry.candidates(
                agent,
                process.tool.and_then(|tool| Dialect::from_word(tool.name)),
            );
            if places.is_empty() {
                orphans
                    .entry(agent)
                    .or_default()
                    .push(process.pid.to_string());
            }
            places.into_iter().for_each(|place| running[place] = true);
        }

        let specs = entries.iter().enumerate().map(|(place, entry)| Listing {
            id: &entry.file.spec.id,
            dialect: Some(entry.file.spec.dialect),
            status: entry.status,
            health: Health::new(true, running[place], last_activity[place], now),
            fields: Cow::Borrowed(&entry.file.spec.fields),
            problems: Cow::Borrowed(&entry.problems),
            provenance: Some(&entry.file.provenance),
        });
        let orphans = orphans.into_iter().map(|(id, pids)| {
            let message = format!(
                "`{id}` is running (pid {}) and has no spec; add one, or end it",
                pids.join(", ")
            );
            Listing {
                id,
                dialect: None,
                status: Status::Orphaned,
                health: Health::new(false, true, signals.last_sent.get(id).copied(), now),
                fields: Cow::Owned(Fields {
                    name: id.into(),
                    ..Fields::default()
                }),
                problems: vec![Problem::warning("orphaned", 1, message)].into(),
                provenance: None,
            }
        });
        Self {
            registry,
            listings: specs.chain(orphans).collect(),
        }
    }

    fn orphans(&self) -> &[Listing<'a>] {
        &self.listings[self.registry.entries().len()..]
    }

    /// The listings that meet `query`: by rank if it has words, else by id.
    pub fn select(&self, query: &Query) -> Vec<&Listing<'a>> {
        let mut places = self.registry.filter(&query.filter);
        if let Some(words) = &query.words {
            places = self.registry.search(places, words);
        }
        let mut listings: Vec<_> = places
            .into_iter()
            .map(|place| &self.listings[place])
            .collect();
        if query.words.is_none() {
            listings.extend(
                self.orphans()
                    .iter()
                    .filter(|_| query.filter.admits_bare(Status::Orphaned)),
            );
            listings.sort_by_key(|listing| listing.id);
        }
        listings.retain(|listing| {
            query
                .states
                .iter()
                .all(|&state| state == listing.health.state)
        });
        listings
    }

    /// The one listing that `reference` means.
    pub fn find(&self, reference: &str) -> Result<&Listing<'a>> {
        match self.registry.find(reference) {
            Err(error) if error.code == Code::NotFound => self
                .orphans()
                .iter()
                .find(|orphan| orphan.id == reference)
                .ok_or(error),
            found => Ok(&self.listings[found?]),
        }
    }

    /// Every problem, by path and line. `strict` adds those that only `check --strict` minds.
    pub fn findings(&self, strict: bool) -> Vec<Finding<'a>> {
        let mut findings = Vec::new();
        for (place, listing) in self.listings.iter().enumerate() {
            let entry = self.registry.entries().get(place).filter(|_| strict);
            let problems = entry
                .and_then(|entry| entry.file.spec.strict_problem())
                .into_iter()
                .chain(listing.problems.to_vec());
            let path = listing
                .provenance
                .map_or(".", |provenance| &provenance.path);
            findings.extend(problems.map(|problem| Finding {
                path,
                id: listing.id,
                problem,
            }));
        }
        findings
    }
}

impl Finding<'_> {
    /// Whether it is an error.
    pub fn is_error(&self) -> bool {
        self.problem.severity == Severity::Error
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn activity_is_recent_for_five_minutes() {
        let state = |process, age: u64| {
            Health::new(
                true,
                process,
                Some(Timestamp::from_millis(1000)),
                Timestamp::from_millis(1000 + age),
            )
            .state
        };
        assert_eq!(
            [state(true, 300_000), state(true, 300_001)],
            [State::Active, State::Idle]
        );
        assert_eq!(
            [state(false, 300_000), state(false, 300_001)],
            [State::Recent, State::Offline]
        );
    }
}
