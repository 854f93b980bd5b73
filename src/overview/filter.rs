//! Which agents `ps` lists.

use std::ffi::{OsStr, OsString};
use std::time::Duration;

use crate::address::{AddressBook, Recipient};
use crate::agent::Process;
use crate::error::{Error, Result};
use crate::project::Project;
use crate::time::Timestamp;
use crate::tools::state::State;

#[derive(Default)]
pub struct AgentFilter {
    /// Those of the whole machine, and not only of the current project.
    pub all: bool,
    /// Those at any of these, wherever that is, if there are any.
    pub addresses: Vec<OsString>,
    /// Any of these, if there are any.
    pub states: Vec<State>,
    /// Those that have been in their state for at least so long.
    pub at_least: Option<Duration>,
}

impl AgentFilter {
    /// The running agents that meet it, by pid.
    pub fn select(&self, book: &AddressBook) -> Result<Vec<Process>> {
        let mut agents = self.in_scope(book, Err)?;
        agents.retain(|agent| self.admits_state_of(agent));
        Ok(agents)
    }

    pub fn is_about_state(&self) -> bool {
        !self.states.is_empty() || self.at_least.is_some()
    }

    pub(super) fn admits_state_of(&self, agent: &Process) -> bool {
        let lasted = agent.since.map(|since| since.age(Timestamp::now()));
        (self.states.is_empty() || self.states.contains(&agent.state))
            && self.at_least.is_none_or(|least| lasted >= Some(least))
    }

    /// Those that meet it, whatever their state. `on_error` decides about an address that means nothing.
    pub(super) fn in_scope(
        &self,
        book: &AddressBook,
        on_error: impl Fn(Error) -> Result<Vec<Process>>,
    ) -> Result<Vec<Process>> {
        let mut addressed = Vec::new();
        for address in &self.addresses {
            addressed.extend(agents_at(address, book).or_else(&on_error)?);
        }
        let here = &book.here;
        let scope = Project::nearest_set_up(&here.cwd).or(here.home.clone());
        let root = scope.as_ref().map_or(&here.cwd, |project| &project.root);
        let mut agents = here.running()?.agents.clone();
        agents.retain(|agent| match self.addresses[..] {
            [] if self.all => agent.is_own,
            [] => agent.is_in(root),
            _ => addressed.iter().any(|it| it.is(agent)),
        });
        Ok(agents)
    }
}

pub(super) fn agents_at(address: &OsStr, book: &AddressBook) -> Result<Vec<Process>> {
    let meant = match book.every_checkout(address, |_| false)? {
        Some(all) => all,
        None => vec![book.resolve(address)?],
    };
    let is_at = |agent: &Process, at: &Recipient| {
        agent.project.as_ref() == Some(&at.project)
            && at.agent.as_ref().is_none_or(|it| *it == agent.mail_name())
    };
    let is_meant = |agent: &&Process| meant.iter().any(|at| is_at(agent, at));
    let running = &book.here.running()?.agents;
    Ok(running.iter().filter(is_meant).cloned().collect())
}
