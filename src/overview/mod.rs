//! Agents as `ps` and `discover` show them: with their branch, address and unread messages.

use std::collections::HashMap;
use std::time::Duration;

use serde::Serialize;

use crate::address::AddressBook;
use crate::agent::{Me, Process, Reach};
use crate::discover::Surroundings;
use crate::error::Result;
use crate::mail::{Inbox, Messenger};
use crate::project::{Project, Repository, git};
use crate::time::Timestamp;
use crate::tools::Tool;
use crate::tools::state::State;

#[derive(Serialize)]
pub struct AgentRow {
    pub pid: u32,
    pub agent: Option<String>,
    pub tool: Option<&'static Tool>,
    pub started_at: Timestamp,
    /// Its project, else the top of its repository, else where it works.
    pub directory: String,
    /// The path of its project.
    pub project: Option<String>,
    pub branch: Option<String>,
    pub address: Option<String>,
    pub unread: Option<usize>,
    pub state: State,
    pub since: Option<Timestamp>,
    pub reach: Option<Reach>,
}

/// Which agents to list.
#[derive(Default)]
pub struct AgentFilter {
    /// Those of the whole machine, and not only of the current project.
    pub all: bool,
    /// Any of these, if there are any.
    pub states: Vec<State>,
    /// Those that have been in their state for at least so long.
    pub at_least: Option<Duration>,
}

/// The counts that fit in a prompt.
#[derive(Serialize)]
pub struct Tally {
    pub agents: usize,
    pub working: usize,
    pub waiting: usize,
    pub unread: usize,
}

impl AgentFilter {
    /// The running agents that meet it, by pid.
    pub fn select(&self, here: &Surroundings) -> Result<Vec<Process>> {
        let scope = Project::nearest_set_up(&here.cwd).or(here.home.clone());
        let root = scope.as_ref().map_or(&here.cwd, |project| &project.root);
        let now = Timestamp::now();
        let is_wanted = |agent: &Process| {
            let is_in_scope = if self.all {
                agent.is_own
            } else {
                agent.is_in(root)
            };
            let has_lasted = |least| agent.since.is_some_and(|since| since.age(now) >= least);
            is_in_scope
                && (self.states.is_empty() || self.states.contains(&agent.state))
                && self.at_least.is_none_or(has_lasted)
        };
        let mut agents = here.running()?.agents.clone();
        agents.retain(is_wanted);
        Ok(agents)
    }
}

impl AgentRow {
    pub fn all(agents: &[Process], book: &AddressBook) -> Vec<Self> {
        let sender = book.here.home.as_ref().map(|home| home.store().repository);
        agents
            .iter()
            .map(|agent| Self::new(agent, book, sender.as_ref()))
            .collect()
    }

    fn new(agent: &Process, book: &AddressBook, sender: Option<&Repository>) -> Self {
        let checkout = git::Checkout::around(&agent.directory);
        let project = agent.project.as_ref();
        let top = project
            .map(|project| &project.root)
            .or(checkout.as_ref().map(|checkout| &checkout.top));
        Self {
            pid: agent.pid,
            agent: agent.name().map(Into::into),
            tool: agent.tool,
            started_at: agent.started_at,
            directory: top.unwrap_or(&agent.directory).to_string_lossy().into(),
            project: project.map(|project| project.root.to_string_lossy().into()),
            branch: checkout.as_ref().and_then(git::Checkout::branch),
            address: project.map(|project| book.address(project, agent.name())),
            unread: unread(agent, book),
            state: agent.state,
            since: agent.since,
            reach: agent.reach(sender),
        }
    }
}

impl Tally {
    pub fn of(agents: &[Process], book: &AddressBook) -> Self {
        let count = |state| agents.iter().filter(|agent| agent.state == state).count();
        // Agents with no name of their own share their project's messages.
        let mut mailboxes = HashMap::new();
        for agent in agents {
            let root = agent.project.as_ref().map(|project| &project.root);
            mailboxes
                .entry((root, agent.name()))
                .or_insert_with(|| unread(agent, book));
        }
        Self {
            agents: agents.len(),
            working: count(State::Working),
            waiting: count(State::Waiting),
            unread: mailboxes.into_values().flatten().sum(),
        }
    }
}

/// `None` outside a project, and where its journal cannot be read.
fn unread(agent: &Process, book: &AddressBook) -> Option<usize> {
    agent.project.as_ref()?;
    let messenger = Messenger::of(Me::of(agent), book, Duration::ZERO);
    Inbox::of(&messenger).count().ok()
}
