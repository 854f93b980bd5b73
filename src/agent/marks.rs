//! `state/run/PID.json`: the name under which `tala run` started a process.

use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::owner::Owner;
use crate::error::{Code, Error, Result};
use crate::os::files;
use crate::project::{self, Project, StateFile};
use crate::versioned::VersionedFile;

#[derive(Deserialize, Serialize)]
pub struct Mark {
    #[serde(flatten)]
    pub owner: Owner,
    pub agent: String,
}

impl VersionedFile for Mark {
    const VERSION: u64 = 1;
    const LIMIT: usize = 4096;
}

/// The readable marks that were made in `project`, each with its file.
pub fn read(project: &Project) -> Vec<(PathBuf, Mark)> {
    let mut marks = Mark::load_all(&project.store().file(StateFile::Run));
    if !marks.is_empty() {
        let stamp = project::stamp(&project.root).unwrap_or_default();
        marks.retain(|(_, mark)| mark.owner.is_of(&stamp));
    }
    marks
}

/// Marks this process as `agent` of `project`, and removes the marks of processes that have ended.
pub fn mark_self(project: &Project, agent: &str) -> Result<()> {
    project.store().prepare()?;
    let folder = project.store().file(StateFile::Run);
    files::private_folder(&folder)?;
    for (path, mark) in Mark::load_all(&folder) {
        if mark.owner.has_ended()? {
            let _ = fs::remove_file(path);
        }
    }
    let pid = std::process::id();
    let Some(owner) = Owner::new(pid, project)? else {
        return Err(Error::new(
            Code::Io,
            "process table: this process is not in it",
        ));
    };
    let mut path = folder.join(format!("{pid}.json"));
    if Mark::load(&path)
        .is_ok_and(|mark| mark.is_some_and(|mark| !mark.owner.is_in_this_namespace()))
    {
        path = folder.join(format!("{pid}-{}.json", files::random_hex()?));
    }
    let agent = agent.into();
    Mark { owner, agent }.save_unsynced(&path)
}
