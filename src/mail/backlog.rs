//! The messages that have come, one after another, and marking them read afterwards.
//!
//! Only a batch from each daemon is in memory at a time, however many are unread.

use std::collections::VecDeque;

use super::{Messenger, Warning};
use crate::client::{Client, peek};
use crate::error::Result;
use crate::project::Project;
use crate::session::{Message, UnreadQuery};
use crate::time::Timestamp;

/// A message, and the project that holds it.
pub struct Received {
    pub message: Message,
    pub project: Project,
}

#[derive(Default)]
pub struct Backlog {
    queues: Vec<Queue>,
}

/// One daemon's part of a backlog.
struct Queue {
    client: Client,
    inbox: UnreadQuery,
    batch: VecDeque<Message>,
    /// Whether to ask for another batch when this one is used up.
    drains: bool,
    /// The id and the time of each message that has been taken.
    taken: Vec<(u64, Timestamp)>,
}

impl Queue {
    /// Where its next message comes among those of the others.
    fn rank(&self) -> (Timestamp, &std::path::Path) {
        (self.batch[0].timestamp, &self.client.store.root)
    }
}

impl Backlog {
    /// Adds a first `batch` of `inbox`. With `drains`, the rest follows it.
    pub(super) fn add(
        &mut self,
        client: Client,
        inbox: UnreadQuery,
        batch: Vec<Message>,
        drains: bool,
    ) {
        if !batch.is_empty() {
            self.queues.push(Queue {
                client,
                inbox,
                batch: batch.into(),
                drains,
                taken: Vec::new(),
            });
        }
    }

    pub fn is_empty(&self) -> bool {
        self.queues.iter().all(|queue| queue.batch.is_empty())
    }

    /// The next message, which [`Backlog::acknowledge`] will mark read.
    pub fn take(&mut self, messenger: &mut Messenger) -> Option<Received> {
        // The queues are merged by time and not sorted, so that a clock that was set back cannot
        // reorder one project's messages.
        let waiting = self
            .queues
            .iter_mut()
            .filter(|queue| !queue.batch.is_empty());
        let queue = waiting.min_by(|a, b| a.rank().cmp(&b.rank()))?;
        let message = queue.batch.pop_front()?;
        queue.taken.push((message.id, message.timestamp));
        if queue.batch.is_empty() && queue.drains {
            queue.inbox.since = message.id;
            match queue.client.inbox(&queue.inbox, None) {
                Ok(batch) => queue.batch = batch.into(),
                Err(error) => messenger.warnings.push(error.into()),
            }
        }
        let project = Project {
            root: queue.client.store.root.clone(),
        };
        Some(Received {
            message: messenger.localize(message, &project),
            project,
        })
    }

    /// Marks all that was taken as read. Every daemon is tried, and the failures are returned.
    pub fn acknowledge(self) -> Vec<crate::error::Error> {
        let marked = self
            .queues
            .iter()
            .map(|queue| queue.client.mark_read(&queue.inbox.reader, &queue.taken));
        marked.filter_map(Result::err).collect()
    }
}

impl Messenger {
    /// The projects that hold unread messages for the speaker now. It starts no daemon.
    pub fn holders_of_unread(&mut self) -> Result<Vec<(Project, UnreadQuery)>> {
        let speaker = self.speaker()?;
        let mut holders = Vec::new();
        for project in speaker.home.iter().cloned().chain(self.contacts(&speaker)) {
            let mut inbox = speaker.inbox(&project)?;
            inbox.joined = speaker.home.as_ref() != Some(&project);
            match peek::has_unread(&project, &inbox) {
                Ok(false) => {}
                Ok(true) => holders.push((project, inbox)),
                Err(error) => self.warnings.push(error.into()),
            }
        }
        Ok(holders)
    }

    /// A first batch from each of `holders`. One that fails is a warning.
    pub fn fetch(&mut self, holders: Vec<(Project, UnreadQuery)>) -> Backlog {
        let mut backlog = Backlog::default();
        for (project, inbox) in holders {
            let client = self.client(&project);
            match client.inbox(&inbox, None) {
                Ok(batch) => backlog.add(client, inbox, batch, false),
                Err(error) => self.warnings.push(Warning::from(error)),
            }
        }
        backlog
    }
}
