//! Finding connected agents that wait for each other's answers.
//!
//! While a command of an agent waits, it holds a file beside the agent's record, which says for
//! which questions. How those stand is read from their journals. Of a ring, the agent that began to
//! wait last gives way.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::ask::Asked;
use super::delay::is_recipient;
use super::messenger::Messenger;
use super::send::Sent;
use super::status::{Connected, Standing, Status};
use crate::agent::Record;
use crate::os::files;
use crate::project::{ExactPath, Store};
use crate::time::Timestamp;
use crate::tools::state::State;
use crate::versioned::VersionedFile;

/// Another agent that looks at the file holds it for a moment.
const LOCK_PATIENCE: Duration = Duration::from_millis(20);

/// `KEY.asking`. It counts only while it is locked.
#[derive(Deserialize, Serialize)]
struct Asking {
    since: Timestamp,
    /// Each with the folder of its store.
    questions: Vec<(ExactPath, Asked)>,
}

impl VersionedFile for Asking {
    const VERSION: u64 = 1;
    const LIMIT: usize = 1 << 20;
}

/// The speaker's wait, as others can see it.
pub struct Waiting<'a> {
    messenger: &'a Messenger<'a>,
    record: &'a Record,
    since: Timestamp,
    _lock: File,
}

/// One search for a ring.
#[derive(Default)]
struct Search {
    connected: Connected,
    visited: Vec<PathBuf>,
    /// A question for which another agent waits on the speaker.
    owed: Option<Standing>,
}

impl<'a> Waiting<'a> {
    /// `None` unless the speaker is connected, and this is its only wait.
    pub fn begin(messenger: &'a Messenger<'a>, questions: &[Sent]) -> Option<Self> {
        let me = messenger.me().ok()?;
        let record = me.record.as_ref().filter(|it| it.connection.is_some())?;
        let path = record.asking_path();
        let mut lock = files::lock(&path, LOCK_PATIENCE).ok()?;
        let locate = |it: &Sent| (ExactPath::new(&it.target.store.folder()), Asked::of(it));
        let asking = Asking {
            since: Timestamp::now(),
            questions: questions.iter().map(locate).collect(),
        };
        lock.set_len(0).ok()?;
        lock.write_all(&asking.encode(&path).ok()?).ok()?;
        Some(Self {
            messenger,
            record,
            since: asking.since,
            _lock: lock,
        })
    }

    /// If the answer to `own` can come only after this wait has ended, a question that it holds up.
    pub fn ring_through(&self, own: &Standing) -> Option<Standing> {
        if has_gone_on(&self.record.reload().ok()??, self.since) {
            return None;
        }
        let mut search = Search::default();
        if !self.is_held_up(own, self.record, &mut search) {
            return None;
        }
        search.owed
    }

    /// Whether all who could answer the question of `asker` wait, in the end, for the speaker.
    fn is_held_up(&self, standing: &Standing, asker: &Record, search: &mut Search) -> bool {
        let mut answerers = answerers(standing, &mut search.connected);
        answerers.retain(|record| record.path != asker.path);
        if answerers.is_empty()
            || !answerers
                .iter()
                .all(|it| self.waits_for_speaker(it, search))
        {
            return false;
        }
        // An agent with no hooks may answer at any time, for all that can be seen.
        let (question, to) = (&standing.question, standing.question.recipient());
        let has_no_other = |store| self.messenger.unconnected(store, to.as_ref()).is_empty();
        question
            .readers
            .iter()
            .all(|it| it.identity.conversation.is_some())
            && standing.checkout.iter().all(has_no_other)
    }

    fn waits_for_speaker(&self, agent: &Record, search: &mut Search) -> bool {
        if agent.path == self.record.path || search.visited.contains(&agent.path) {
            return true;
        }
        let Some(asking) = read(&agent.asking_path()) else {
            return false;
        };
        if has_gone_on(agent, asking.since)
            || (asking.since, &agent.path) > (self.since, &self.record.path)
        {
            return false;
        }
        search.visited.push(agent.path.clone());
        for (folder, asked) in asking.questions {
            let store = Store::at(&folder.to_path());
            let standing = store.and_then(|it| {
                self.messenger
                    .standing(&it, &asked, &mut search.connected)
                    .ok()
            });
            if let Some(standing) = standing
                && self.is_held_up(&standing, agent, search)
            {
                let is_for_speaker = |it: &Record| it.path == self.record.path;
                if answerers(&standing, &mut search.connected)
                    .iter()
                    .any(is_for_speaker)
                {
                    search.owed = Some(standing);
                }
                return true;
            }
        }
        search.visited.retain(|path| *path != agent.path);
        false
    }
}

/// Whether `agent` has ended its turn since it began to wait, which so runs in the background.
fn has_gone_on(agent: &Record, since: Timestamp) -> bool {
    agent
        .connection
        .as_ref()
        .is_some_and(|it| it.turn.since > since && it.turn.state == State::Idle)
}

fn read(path: &Path) -> Option<Asking> {
    if !files::is_locked(path) {
        return None;
    }
    Asking::load(path).ok()?
}

/// The connected agents that have got an open question, or that it is for.
fn answerers(standing: &Standing, connected: &mut Connected) -> Vec<Record> {
    let (Some(store), Status::Unread | Status::Read) = (&standing.checkout, standing.status) else {
        return Vec::new();
    };
    let to = standing.question.recipient();
    let is_answerer = |record: &&Record| {
        is_recipient(record, store, to.as_ref())
            || standing.holders.iter().any(|it| it.path == record.path)
    };
    connected
        .around(store)
        .iter()
        .filter(is_answerer)
        .cloned()
        .collect()
}
