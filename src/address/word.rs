//! The address to print for an agent or a project.

use std::collections::BTreeSet;

use super::{AddressBook, Recipient};
use crate::error::Result;
use crate::project::Project;
use crate::text;

impl AddressBook {
    /// The shortest address that means `agent` of `project` here, or with no agent, the project.
    pub fn address(&self, project: &Project, agent: Option<&str>) -> String {
        let prefix = agent.map_or_else(String::new, |agent| format!("{agent}@"));
        let meant = Recipient {
            project: project.clone(),
            agent: agent.map(Into::into),
        };
        let mut places = Vec::new();
        if let Ok(name) = project.name() {
            // The bare name would mean something else in most other places.
            let is_worktree = project.in_main_checkout().is_some();
            if !is_worktree && self.means(&format!("{prefix}{name}"), &meant) {
                return prefix + &name;
            }
            let labels = project.labels().into_iter();
            let mut labels: Vec<String> = labels
                .filter_map(|label| label.into_string().ok())
                .collect();
            // `api:main` says more than `api:api`.
            labels.sort_by_key(|label| *label == name);
            places.extend(labels.iter().map(|label| format!("{prefix}{name}:{label}")));
        }
        let fitting = places
            .into_iter()
            .find(|address| self.means(address, &meant));
        fitting.unwrap_or_else(|| format!("{prefix}{}", project.root.display()))
    }

    /// Whether `address` can be shown as it is, and then resolves to `meant`.
    fn means(&self, address: &str, meant: &Recipient) -> bool {
        !address.contains(text::is_escaped)
            && self
                .candidates(address.as_ref())
                .is_ok_and(|found| found == [meant.clone()])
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
