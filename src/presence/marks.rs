//! `state/run/PID.json`: the id under which `tala run` started a process.
//!
//! The command replaces tala, so nobody is left to remove a mark. It counts only while its process is in the table.

use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Table, table};
use crate::error::{Code, Error, Result};
use crate::os::files;
use crate::project::{Project, StateFile};
use crate::versioned::VersionedFile;

#[derive(Deserialize, Serialize)]
pub struct Mark {
    pub pid: u32,
    birth: String,
    pub agent: String,
}

impl VersionedFile for Mark {
    const VERSION: u64 = 1;
    const LIMIT: usize = 4096;
}

impl Mark {
    pub fn is_in(&self, table: &Table) -> bool {
        table
            .get(&self.pid)
            .is_some_and(|row| row.birth == self.birth)
    }
}

/// The readable marks in the project at `root`.
pub fn read(root: &Path) -> Vec<Mark> {
    let folder = Project {
        root: root.to_owned(),
    }
    .state(StateFile::Run);
    let paths = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    paths.filter_map(|path| Mark::load(&path).ok()?).collect()
}

/// Marks this process as `agent` of `project`, and removes the marks of processes that have ended.
pub fn mark_self(project: &Project, agent: &str) -> Result<()> {
    project.prepare_state()?;
    let folder = project.state(StateFile::Run);
    files::private_folder(&folder)?;
    let path = |pid: u32| folder.join(format!("{pid}.json"));
    let (pid, marks) = (std::process::id(), read(&project.root));
    let pids: Vec<u32> = marks.iter().map(|mark| mark.pid).chain([pid]).collect();
    let mut table = table(&pids, None)?;
    for ended in marks.iter().filter(|mark| !mark.is_in(&table)) {
        let _ = fs::remove_file(path(ended.pid));
    }
    let own = table
        .remove(&pid)
        .ok_or_else(|| Error::new(Code::Io, "process table: this process is not in it"))?;
    Mark {
        pid,
        birth: own.birth,
        agent: agent.into(),
    }
    .save(&path(pid))
}
