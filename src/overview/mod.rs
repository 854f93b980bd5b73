//! Agents as `ps` and `discover` show them: with their branch, address and unread messages.
//!
//! A `filter` picks them, `details` adds what `--long` shows, and a `watch` looks again and again.

mod details;
mod filter;
mod watch;

use std::collections::HashMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use details::Details;
pub use filter::AgentFilter;
pub use watch::{Event, Follower, TICK, has_changed, wait_until};

use crate::address::AddressBook;
use crate::agent::{Me, Process, Reach};
use crate::mail::{Counts, Inbox, Messenger};
use crate::project::{Repository, git};
use crate::time::Timestamp;
use crate::tools::state::State;

#[derive(Clone, Deserialize, Serialize)]
pub struct AgentRow {
    /// Only another machine's rows have one.
    #[serde(skip_serializing)]
    pub host: Option<String>,
    pub pid: u32,
    pub agent: Option<String>,
    pub tool: Option<String>,
    pub started_at: Timestamp,
    /// Its project, else the top of its repository, else where it works.
    pub directory: String,
    /// The path of its project.
    pub project: Option<String>,
    pub branch: Option<String>,
    pub address: Option<String>,
    pub unread: Option<usize>,
    /// How many questions it has yet to answer, and how many answers it waits for.
    pub owes: Option<usize>,
    pub awaits: Option<usize>,
    pub state: State,
    pub since: Option<Timestamp>,
    pub waiting_for: Option<String>,
    pub reach: Option<Reach>,
    #[serde(flatten)]
    pub details: Option<Details>,
}

/// The counts that fit in a prompt.
#[derive(Serialize)]
pub struct Tally {
    pub agents: usize,
    pub working: usize,
    pub waiting: usize,
    pub unread: usize,
}

impl AgentRow {
    pub fn all(agents: &[Process], book: &AddressBook) -> Vec<Self> {
        let sender = book.here.home.as_ref().map(|home| home.store().repository);
        let row = |agent| Self::new(agent, book, sender.as_ref());
        agents.iter().map(row).collect()
    }

    /// The same, and if `is_long`, with their details.
    pub fn listed(agents: &[Process], book: &AddressBook, is_long: bool) -> Vec<Self> {
        let mut rows = Self::all(agents, book);
        if is_long {
            for (row, details) in rows.iter_mut().zip(Details::all(agents, book)) {
                row.details = Some(details);
            }
        }
        rows
    }

    fn new(agent: &Process, book: &AddressBook, sender: Option<&Repository>) -> Self {
        let checkout = git::Checkout::around(&agent.directory);
        let project = agent.project.as_ref();
        let top = project
            .map(|project| &project.root)
            .or(checkout.as_ref().map(|checkout| &checkout.top));
        let counts = counts(agent, book);
        let is_waiting = agent.state == State::Waiting;
        Self {
            host: None,
            pid: agent.pid,
            agent: agent.name().map(Into::into),
            tool: agent.tool.map(ToString::to_string),
            started_at: agent.started_at,
            directory: top.unwrap_or(&agent.directory).to_string_lossy().into(),
            project: project.map(|project| project.root.to_string_lossy().into()),
            branch: checkout.as_ref().and_then(git::Checkout::branch),
            address: project.map(|project| book.address(project, agent.name())),
            unread: counts.map(|it| it.unread),
            owes: counts.map(|it| it.owes),
            awaits: counts.map(|it| it.awaits),
            waiting_for: is_waiting.then(|| agent.labels().waiting_for).flatten(),
            state: agent.state,
            since: agent.since,
            reach: agent.reach(sender),
            details: None,
        }
    }
}

impl Tally {
    pub fn of_rows(rows: &[AgentRow]) -> Self {
        let mailboxes: HashMap<_, _> = rows.iter().map(|row| (&row.address, row.unread)).collect();
        Self::new(rows.iter().map(|row| row.state).collect(), mailboxes)
    }

    /// The same without the work of finding addresses.
    pub fn of(agents: &[Process], book: &AddressBook) -> Self {
        // Agents with no name of their own share their project's messages.
        let mut mailboxes = HashMap::new();
        for agent in agents {
            let mailbox = mailboxes.entry((&agent.project, agent.name()));
            mailbox.or_insert_with(|| counts(agent, book).map(|it| it.unread));
        }
        Self::new(agents.iter().map(|agent| agent.state).collect(), mailboxes)
    }

    fn new<K>(states: Vec<State>, unread: HashMap<K, Option<usize>>) -> Self {
        let count = |state| states.iter().filter(|&&it| it == state).count();
        Self {
            agents: states.len(),
            working: count(State::Working),
            waiting: count(State::Waiting),
            unread: unread.into_values().flatten().sum(),
        }
    }
}

/// `None` outside a project, and where its journal cannot be read.
fn counts(agent: &Process, book: &AddressBook) -> Option<Counts> {
    agent.project.as_ref()?;
    let messenger = Messenger::of(Me::of(agent), book, Duration::ZERO);
    Inbox::of(&messenger).ok()?.counts().ok()
}
