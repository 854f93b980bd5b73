//! The part of the process table that tala needs, from `/proc`, or from `ps` where there is none.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use super::{procfs, ps};
use crate::error::Result;
use crate::time::Timestamp;

/// A live process. Zombies have no row.
#[derive(Debug, Default)]
pub struct Row {
    pub parent: u32,
    pub user: u32,
    /// With the pid, it tells this process from any other, before or after. On Linux it is the
    /// boot's id, a slash, and the clock ticks from the boot to the start.
    pub birth: String,
    pub started_at: Timestamp,
    pub is_suspended: bool,
    pub cwd: Option<PathBuf>,
    pub arguments: Vec<String>,
}

#[derive(Default)]
pub struct Table {
    pub rows: BTreeMap<u32, Row>,
    /// The processes that work in each directory, including those that have no row.
    pub directories: HashMap<PathBuf, Vec<u32>>,
}

impl Table {
    /// At least the processes of the coding tools, and their ancestors.
    pub fn of_tools() -> Result<Self> {
        if procfs::is_mounted() {
            procfs::read_tools()
        } else {
            ps::read(true)
        }
    }

    /// At least this process and its ancestors.
    pub fn of_ancestors() -> Result<Self> {
        let mut table = if procfs::is_mounted() {
            Self::default()
        } else {
            ps::read(true)?
        };
        table.load(std::process::id())?;
        Ok(table)
    }

    /// Adds the process `pid` and its ancestors, if they are alive.
    pub fn load(&mut self, mut pid: u32) -> Result<()> {
        while !self.rows.contains_key(&pid)
            && let Some(row) = procfs::read_row(pid)?
        {
            let parent = row.parent;
            self.rows.insert(pid, row);
            pid = parent;
        }
        Ok(())
    }

    /// The parent of `pid`, its parent, and so on.
    pub fn ancestors(&self, pid: u32) -> impl Iterator<Item = u32> {
        let parent = |pid: &u32| Some(self.rows.get(pid)?.parent);
        // The table is read over time, so reused pids can make a loop of parents.
        let line = std::iter::successors(Some(pid), parent).take(self.rows.len());
        line.skip(1).filter(|pid| self.rows.contains_key(pid))
    }
}

/// The birth of the process `pid`, if it is alive.
pub fn birth(pid: u32) -> Result<Option<String>> {
    if procfs::is_mounted() {
        return Ok(procfs::read_status(pid)?.map(|status| status.birth()));
    }
    Ok(ps::read(false)?.rows.remove(&pid).map(|row| row.birth))
}

pub fn is_suspended(pid: u32) -> Result<bool> {
    if procfs::is_mounted() {
        return Ok(procfs::read_status(pid)?.is_some_and(|status| status.is_suspended));
    }
    Ok(ps::read(false)?
        .rows
        .get(&pid)
        .is_some_and(|row| row.is_suspended))
}
