//! The address to print for an agent or a project.

use std::collections::BTreeSet;
use std::ffi::OsStr;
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
        let mut places = Vec::new();
        if let Ok(name) = project.name() {
            // A worktree's bare name would mean something else in most other places.
            if project.in_main_checkout().is_none() {
                places.push(name.clone());
            }
            let mut labels = project.labels();
            // `api:main` says more than `api:api`.
            labels.sort_by_key(|label| *label == *name);
            let labels = labels.iter().filter_map(|label| label.to_str());
            places.extend(labels.map(|label| format!("{name}:{label}")));
        }
        places.extend(
            project
                .root
                .file_name()
                .and_then(OsStr::to_str)
                .map(Into::into),
        );
        let mut addresses = places.iter().map(|place| with_agent(agent, place));
        if let Some(address) = addresses.find(|address| self.means(address, &meant)) {
            return address;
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
