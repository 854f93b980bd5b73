//! Gathers what is known of a project's agents apart from their specs.

use std::collections::HashMap;

use crate::error::Result;
use crate::presence::Process;
use crate::project::{Contacts, Project};
use crate::session;
use crate::time::Timestamp;

/// The processes and the activity in one project.
#[derive(Default)]
pub struct Signals {
    /// Who is running.
    pub processes: Vec<Process>,
    /// When each sender last wrote.
    pub last_sent: HashMap<String, Timestamp>,
}

impl Signals {
    /// Adds all of `project`'s activity from its files, whether or not its daemon runs.
    pub fn read_activity(&mut self, project: &Project) -> Result<()> {
        self.last_sent = session::last_sent(project)?;
        self.read_contacts(project)
    }

    /// Adds the messages that `project`'s agents sent to other projects.
    pub fn read_contacts(&mut self, project: &Project) -> Result<()> {
        for (agent, at) in Contacts::of(project)?.sent() {
            let last = self.last_sent.entry(agent).or_default();
            *last = at.max(*last);
        }
        Ok(())
    }
}
