//! The records of agents that were running when tala was upgraded.
//!
//! Earlier releases kept `run/PID.json` and `agents/KEY.json` in each checkout. They are read where
//! they are and never changed, so an idle agent's old waiter goes on and wakes it. The agent's next
//! hook replaces them with one record.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::owner::Owner;
use super::record::{Connection, Record, Seat, ToolPaths, Turn, conversation_id};
use crate::hash::Id;
use crate::project::{self, StateFile, Store};
use crate::time::Timestamp;
use crate::tools::state::Labels;
use crate::versioned::VersionedFile;

/// Either of the two files.
#[derive(Deserialize, Serialize)]
struct OldRecord {
    #[serde(flatten)]
    owner: Owner,
    /// The stamp of the project's folder.
    checkout: Option<Id>,
    #[serde(alias = "agent")]
    name: String,
    /// Only hooks wrote these.
    #[serde(flatten)]
    hooks: Option<OldConnection>,
}

#[derive(Deserialize, Serialize)]
struct OldConnection {
    tool: String,
    session: String,
    spec: Option<String>,
    #[serde(rename = "born")]
    started_at: Timestamp,
    is_shared: bool,
    #[serde(flatten)]
    turn: Turn,
}

impl VersionedFile for OldRecord {
    const VERSION: u64 = 1;
    const LIMIT: usize = 16 << 10;
}

impl Record {
    /// Every record that is of use from `store`: its repository's, and those left in itself.
    pub fn around(store: &Store) -> Vec<Self> {
        let mut records = Self::all(&store.repository);
        records.extend(left_in(store));
        records
    }

    /// This record of an earlier release, with what its waiter has noted since it was read.
    pub(super) fn with_stored_turn(&self) -> Self {
        let mut record = self.clone();
        if let Some(connection) = &mut record.connection
            && let Ok(Some(stored)) = OldRecord::load(&self.path)
            && let Some(hooks) = stored.hooks
        {
            connection.turn = hooks.turn;
        }
        record
    }
}

/// The records in `store` that are not its repository's.
pub fn left_in(store: &Store) -> Vec<Record> {
    if !store.exists() {
        return Vec::new();
    }
    let agents = store.file(StateFile::Agents);
    let mut records = Vec::new();
    for folder in [&agents, &store.file(StateFile::Run)] {
        let old = OldRecord::load_all(folder, "").into_iter();
        records.extend(old.map(|(path, old)| old.convert(path, store)));
    }
    // A project outside git has its own records, and may become a repository while they count.
    if agents != super::record::folder(&store.repository) {
        for (path, mut record) in Record::load_all(&agents, "") {
            record.path = path;
            record.is_copy = !project::has_stamp(&store.root, record.stamp);
            record.seat.store = store.name().into();
            records.push(record);
        }
    }
    records
}

impl OldRecord {
    fn convert(self, path: PathBuf, store: &Store) -> Record {
        let is_own = |stamp| project::has_stamp(&store.root, stamp);
        Record {
            path,
            is_legacy: true,
            is_copy: !self.checkout.is_none_or(is_own),
            stamp: Id::default(),
            former_seats: Vec::new(),
            kept_seats: Vec::new(),
            is_run: self.hooks.is_none(),
            spec: match &self.hooks {
                Some(hooks) => hooks.spec.clone(),
                None => Some(self.name.clone()),
            },
            seat: Seat {
                store: store.name().into(),
                name: self.name,
            },
            connection: self.hooks.map(|hooks| Connection {
                conversation: conversation_id(&hooks.tool, &hooks.session),
                tool: hooks.tool,
                process: self.owner.clone(),
                is_shared: hooks.is_shared,
                session: hooks.session,
                started_at: hooks.started_at,
                turn: hooks.turn,
                paths: ToolPaths::default(),
                refusal_by_flag: None,
                labels: Labels::default(),
                last_overlap: String::new(),
                woken_with: Vec::new(),
                reminded_of: Vec::new(),
                quiet: None,
            }),
            owner: self.owner,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    const WORKING: &str = include_str!(
        "../../tests/formats/v2/web/tala/state/agents/4f244f84fed8395ec16ce0ed25a4b964.json"
    );

    #[test]
    fn reloading_shows_a_wake_that_the_old_waiter_has_noted() {
        let project = tempfile::tempdir().unwrap();
        let state = project.path().join(".tala/state");
        let file = state.join("agents/key.json");
        fs::create_dir_all(state.join("agents")).unwrap();
        fs::write(project.path().join(".tala/config.json"), "{}").unwrap();
        fs::write(&file, WORKING).unwrap();
        let record = left_in(&Store::at(&state).unwrap()).remove(0);

        fs::write(&file, WORKING.replace(r#""wakes":0"#, r#""wakes":1"#)).unwrap();
        let reloaded = record.reload().unwrap().unwrap();
        assert_eq!(reloaded.connection.unwrap().turn.wakes, 1);
    }
}
