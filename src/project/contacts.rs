//! `state/contacts.json`: the other projects that this project's agents have written to.
//!
//! A reply is stored where the question was, so `tala wait` has to know where to look.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{ExactPath, Project, StateFile};
use crate::error::{Code, Error, Result};
use crate::os::files;
use crate::time::Timestamp;
use crate::versioned::VersionedFile;

/// Who wrote to which project, and when last.
#[derive(Default, Deserialize, Serialize)]
pub struct Contacts {
    contacts: Vec<Contact>,
}

#[derive(Deserialize, Serialize)]
struct Contact {
    agent: String,
    project: ExactPath,
    last_sent: Option<Timestamp>,
}

impl VersionedFile for Contacts {
    const VERSION: u64 = 1;
    const LIMIT: usize = 4 << 20;
}

impl Contacts {
    /// The contacts of `home`'s agents. Another user's are private, and count as none.
    pub fn of(home: &Project) -> Result<Self> {
        let path = home.state(StateFile::Contacts);
        match path.exists().then(|| Self::load(&path)).transpose() {
            Err(Error {
                code: Code::Corrupt,
                message,
            }) => Err(Error::new(Code::Corrupt, message + "; remove it")),
            loaded => Ok(loaded?.flatten().unwrap_or_default()),
        }
    }

    /// Notes that `agent` is about to write to `target`, or with `sent`, that it has.
    pub fn remember(
        home: &Project,
        agent: &str,
        target: &Project,
        sent: Option<Timestamp>,
    ) -> Result<()> {
        home.prepare_state()?;
        let _lock = files::lock(
            &home.state(StateFile::ContactsLock),
            Duration::from_secs(10),
        )?;
        let (mut all, project) = (Self::of(home)?, ExactPath::new(&target.root));
        match all
            .contacts
            .iter_mut()
            .find(|contact| contact.agent == agent && contact.project == project)
        {
            Some(contact) if contact.last_sent >= sent => return Ok(()),
            Some(contact) => contact.last_sent = sent,
            None => all.contacts.push(Contact {
                agent: agent.into(),
                project,
                last_sent: sent,
            }),
        }
        all.save(&home.state(StateFile::Contacts))
    }

    /// Where the projects that `agent` wrote to were, and when it last did.
    pub fn roots(&self, agent: &str) -> Vec<(PathBuf, Option<Timestamp>)> {
        let own = self
            .contacts
            .iter()
            .filter(|contact| contact.agent == agent);
        own.map(|contact| (contact.project.to_path(), contact.last_sent))
            .collect()
    }

    /// Each agent and the time of a last message that it sent to another project.
    pub fn sent(self) -> impl Iterator<Item = (String, Timestamp)> {
        self.contacts
            .into_iter()
            .filter_map(|contact| Some((contact.agent, contact.last_sent?)))
    }
}
