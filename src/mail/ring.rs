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

use super::delay::is_recipient;
use super::messenger::Messenger;
use super::sent::Sent;
use super::status::{Connected, QuestionState, Status};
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
    /// The folder of each one's store, its ref, and the agent that it names.
    questions: Vec<(ExactPath, (String, Option<String>))>,
}

impl VersionedFile for Asking {
    const VERSION: u64 = 1;
    const LIMIT: usize = 1 << 20;
}

/// The speaker's wait, as others can see it.
pub struct Waiting<'a> {
    record: &'a Record,
    since: Timestamp,
    _lock: File,
}

/// One search for a ring.
struct Search<'a> {
    messenger: &'a Messenger<'a>,
    connected: Connected,
    visited: Vec<PathBuf>,
    /// A question for which another agent waits on the speaker.
    owed: Option<QuestionState>,
}

impl<'a> Waiting<'a> {
    /// `None` unless the speaker is connected, and this is its only wait.
    pub fn begin(messenger: &'a Messenger<'a>, questions: &[Sent]) -> Option<Self> {
        let me = messenger.me().ok()?;
        let record = me.record.as_ref().filter(|it| it.connection.is_some())?;
        let path = record.asking_path();
        let mut lock = files::lock(&path, LOCK_PATIENCE).ok()?;
        let locate = |it: &Sent| (ExactPath::new(&it.target.store.folder()), it.key());
        let asking = Asking {
            since: Timestamp::now(),
            questions: questions.iter().map(locate).collect(),
        };
        lock.set_len(0).ok()?;
        lock.write_all(&asking.encode(&path).ok()?).ok()?;
        Some(Self {
            record,
            since: asking.since,
            _lock: lock,
        })
    }

    /// If the answer to `own` can come only after this wait has ended, a question that it holds up.
    pub fn ring_through(
        &self,
        own: &QuestionState,
        messenger: &Messenger<'_>,
    ) -> Option<QuestionState> {
        if has_gone_on(&self.record.reload().ok()??, self.since) {
            return None;
        }
        let mut search = Search {
            messenger,
            connected: Connected::default(),
            visited: Vec::new(),
            owed: None,
        };
        if !self.is_held_up(own, self.record, &mut search) {
            return None;
        }
        search.owed
    }

    /// Whether all who could answer the question of `asker` wait, in the end, for the speaker.
    fn is_held_up(&self, state: &QuestionState, asker: &Record, search: &mut Search<'_>) -> bool {
        let mut answerers = answerers(state, &mut search.connected);
        answerers.retain(|record| record.path != asker.path);
        if answerers.is_empty()
            || !answerers
                .iter()
                .all(|it| self.waits_for_speaker(it, search))
        {
            return false;
        }
        // An agent with no hooks may answer at any time, for all that can be seen.
        let (question, to) = (&state.question, state.question.recipient());
        let has_no_other = |store| search.messenger.unconnected(store, to.as_ref()).is_empty();
        question
            .readers
            .iter()
            .all(|it| it.identity.conversation.is_some())
            && state.checkout.iter().all(has_no_other)
    }

    fn waits_for_speaker(&self, agent: &Record, search: &mut Search<'_>) -> bool {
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
        for (folder, (reference, named)) in asking.questions {
            let store = Store::at(&folder.to_path());
            let look = |it| {
                search
                    .messenger
                    .question_state(&it, &reference, named.as_deref())
                    .ok()
            };
            let state = store.and_then(look);
            if let Some(state) = state
                && self.is_held_up(&state, agent, search)
            {
                let is_for_speaker = |it: &Record| it.path == self.record.path;
                if answerers(&state, &mut search.connected)
                    .iter()
                    .any(is_for_speaker)
                {
                    search.owed = Some(state);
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
fn answerers(state: &QuestionState, connected: &mut Connected) -> Vec<Record> {
    let (Some(store), Status::Unread | Status::Read) = (&state.checkout, state.status) else {
        return Vec::new();
    };
    let to = state.question.recipient();
    let is_answerer = |record: &&Record| {
        is_recipient(record, store, to.as_ref())
            || state.holders.iter().any(|it| it.path == record.path)
    };
    connected
        .around(store)
        .iter()
        .filter(is_answerer)
        .cloned()
        .collect()
}
