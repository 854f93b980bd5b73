//! Reading, listing, closing and pruning sessions.

use std::time::Duration;

use super::{Messenger, Warning};
use crate::client::Client;
use crate::daemon;
use crate::error::{Code, Result};
use crate::project::Project;
use crate::session::{Message, Page, Prune, Pruned, Session};

/// A prune rewrites the whole journal.
const PRUNE_PATIENCE: Duration = Duration::from_secs(600);

impl Messenger {
    /// Messages of the session `name`, or of the speaker's default one, oldest first.
    pub fn history(
        &mut self,
        project: &Project,
        name: Option<&str>,
        page: &Page,
    ) -> Result<Vec<Message>> {
        let client = self.client(project);
        let session = match name {
            Some(name) => client.session(name)?,
            None => match client.session(&self.default_session(project)?) {
                // The default session is only made by its first message.
                Err(error) if error.code == Code::NotFound => {
                    let hint = "; a conversation begun with --to is in that project";
                    self.warnings.push(Warning::from(error.and(hint)));
                    return Ok(Vec::new());
                }
                found => found?,
            },
        };
        let messages = client.history(session.session_id, page)?.into_iter();
        Ok(messages
            .map(|message| self.localize(message, project))
            .collect())
    }

    pub fn message(&mut self, project: &Project, id: u64) -> Result<Message> {
        let message = self.client(project).message(id)?;
        Ok(self.localize(message, project))
    }

    /// Every session, with the speaker's unread counts if there is a speaker.
    pub fn sessions(&mut self, project: &Project) -> Result<Vec<Session>> {
        let inbox = match self.speaker() {
            Err(error) if error.code == Code::NoProject => None,
            speaker => Some(speaker?.inbox(project)?),
        };
        self.client(project).sessions(inbox.as_ref())
    }

    pub fn set_closed(&self, project: &Project, name: &str, closed: bool) -> Result<Session> {
        let client = self.client(project);
        client.set_closed(client.session(name)?.session_id, closed)
    }

    pub fn prune(&self, project: &Project, prune: &Prune) -> Result<Pruned> {
        let client = Client::new(project.store(), PRUNE_PATIENCE);
        match client.prune(prune) {
            // No daemon starts on a damaged journal, so this process mends it.
            Err(error) if error.code == Code::Corrupt && prune.damaged => {
                match daemon::repair(&project.store(), prune.dry_run) {
                    Err(error) if error.code == Code::Running => client.prune(prune),
                    repaired => repaired,
                }
            }
            pruned => pruned,
        }
    }
}
