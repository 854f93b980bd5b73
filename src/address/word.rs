//! The address to print for an agent or a project.

use std::collections::BTreeSet;
use std::fmt::Display;

use super::{AddressBook, Recipient};
use crate::error::Result;
use crate::project::Project;
use crate::text;

impl AddressBook {
    /// The shortest address that means `agent` of `project` here, or with no agent, the project.
    pub fn address(&self, project: &Project, agent: Option<&str>) -> String {
        let meant = Recipient {
            project: project.clone(),
            agent: agent.map(Into::into),
        };
        if let Ok(name) = project.name() {
            let address = with_agent(agent, &name);
            // A worktree's bare name would mean something else in most other places.
            if project.in_main_checkout().is_none() && self.means(&address, &meant) {
                return address;
            }
            let mut labels = project.labels();
            // `api:main` says more than `api:api`.
            labels.sort_by_key(|label| *label == *name);
            for label in labels.iter().filter_map(|label| label.to_str()) {
                let address = format!("{address}:{label}");
                if self.means(&address, &meant) {
                    return address;
                }
            }
        }
        with_agent(agent, project.root.display())
    }

    /// Whether `address` can be shown as it is, and then resolves to `meant`.
    fn means(&self, address: &str, meant: &Recipient) -> bool {
        let is_meant = |found: Vec<Recipient>| found == [meant.clone()];
        !address.contains(text::is_escaped) && self.candidates(address.as_ref()).is_ok_and(is_meant)
    }

    /// The address of every project that can be named, and of every agent that runs in one.
    pub fn addresses(&self) -> Result<Vec<String>> {
        let mut addresses = BTreeSet::new();
        for project in self.projects()? {
            addresses.insert(self.address(project, None));
        }
        for agent in &self.here.running()?.agents {
            if let Some(project) = &agent.project
                && agent.is_own
            {
                addresses.insert(self.address(project, agent.name()));
            }
        }
        Ok(Vec::from_iter(addresses))
    }
}

/// `agent@place`, or with no agent, `place`.
pub fn with_agent(agent: Option<&str>, place: impl Display) -> String {
    match agent {
        Some(agent) => format!("{agent}@{place}"),
        None => place.to_string(),
    }
}
