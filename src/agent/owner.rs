//! The process that a file in `.tala/state` is about.
//!
//! Nobody is left to remove such a file when its process ends, so it counts only while the process
//! is alive.

use serde::{Deserialize, Serialize};

use super::procfs;
use super::table::{self, Table};
use crate::error::Result;
use crate::project::{self, Project};

#[derive(Clone, Deserialize, PartialEq, Serialize)]
pub struct Owner {
    /// In its own pid namespace.
    pub pid: u32,
    birth: String,
    /// The first release wrote neither of these.
    namespace: Option<String>,
    /// The stamp of the project's folder, so that the file means nothing in a copy.
    checkout: Option<String>,
}

impl Owner {
    /// The process `pid` as one of `project`, if it is alive.
    pub fn new(pid: u32, project: &Project) -> Result<Option<Self>> {
        let Some(birth) = table::birth(pid)? else {
            return Ok(None);
        };
        Ok(Some(Self {
            pid,
            birth,
            namespace: procfs::namespace().map(Into::into),
            checkout: Some(project::stamp(&project.root)?),
        }))
    }

    /// Whether it was written in the checkout with this stamp, and not copied there.
    pub fn is_of(&self, stamp: &str) -> bool {
        self.checkout.as_ref().is_none_or(|own| own == stamp)
    }

    /// Whether its pid means the same process here.
    pub fn is_in_this_namespace(&self) -> bool {
        self.namespace.as_deref() == procfs::namespace()
    }

    /// Whether it is certain to have ended. That cannot be seen from another pid namespace.
    pub fn has_ended(&self) -> Result<bool> {
        let boot = self.birth.split_once('/').map(|(boot, _)| boot);
        if boot.is_some_and(|boot| boot != procfs::boot_id()) {
            return Ok(true);
        }
        Ok(self.is_in_this_namespace() && table::birth(self.pid)?.as_ref() != Some(&self.birth))
    }

    /// Whether it has been stopped, as by Ctrl-Z.
    pub fn is_suspended(&self) -> bool {
        self.is_in_this_namespace() && table::is_suspended(self.pid).unwrap_or(false)
    }

    /// Whether it is the process `pid` of `table`.
    pub fn is(&self, pid: u32, table: &Table) -> bool {
        pid == self.pid
            && table
                .rows
                .get(&pid)
                .is_some_and(|row| row.birth == self.birth)
    }

    /// Its pid in `table`, if it is alive. It is added to the table.
    pub fn locate(&self, project: &Project, table: &mut Table) -> Result<Option<u32>> {
        table.load(self.pid)?;
        if self.is(self.pid, table) {
            return Ok(Some(self.pid));
        }
        if self.is_in_this_namespace() {
            return Ok(None);
        }
        // A process in a sandbox has another pid out here, and the same birth.
        let inside = table
            .directories
            .iter()
            .filter(|(folder, _)| folder.starts_with(&project.root));
        let pids: Vec<u32> = inside.flat_map(|(_, pids)| pids).copied().collect();
        for pid in pids {
            if table::birth(pid)?.as_ref() == Some(&self.birth)
                && procfs::inner_pid(pid) == Some(self.pid)
            {
                table.load(pid)?;
                return Ok(table.rows.contains_key(&pid).then_some(pid));
            }
        }
        Ok(None)
    }
}
