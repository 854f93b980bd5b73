//! Gathers what is known of a project's agents apart from their specs.

use std::collections::HashMap;
use std::time::Duration;

use crate::agent::Process;
use crate::client::peek;
use crate::error::Result;
use crate::project::{Contacts, Project, StateFile, Store};
use crate::time::Timestamp;

/// A time further ahead than this is from a clock that was wrong, and says nothing.
const CLOCK_ERROR: Duration = Duration::from_secs(60);

/// The processes and the activity in one project.
#[derive(Default)]
pub struct Signals {
    pub processes: Vec<Process>,
    /// When each sender last wrote.
    pub last_sent: HashMap<String, Timestamp>,
}

impl Signals {
    /// Adds all of `project`'s activity from its files, whether or not its daemon runs.
    pub fn read_activity(&mut self, project: &Project) -> Result<()> {
        let store = project.store();
        self.last_sent = peek::last_sent(&store)?;
        self.read_contacts(&store)
    }

    /// Adds the messages that `store`'s agents sent to other projects.
    pub fn read_contacts(&mut self, store: &Store) -> Result<()> {
        let now = Timestamp::now();
        let is_past = |at: &Timestamp| now.age(*at) <= CLOCK_ERROR;
        self.last_sent.retain(|_, at| is_past(at));
        for contact in Contacts::read(&store.file(StateFile::Contacts))?.contacts {
            if let Some(at) = contact.last_sent.filter(is_past) {
                let last = self.last_sent.entry(contact.agent).or_default();
                *last = at.max(*last);
            }
        }
        Ok(())
    }
}
