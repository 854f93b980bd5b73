//! The part of the process table that tala needs.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use super::classify::ToolProcess;
use crate::error::Result;
use crate::time::Timestamp;

/// A live process. Zombies have no row.
#[derive(Default)]
pub struct Row {
    pub parent: u32,
    pub user: u32,
    /// With the pid, it tells this process from any other, before or after. On Linux it is the
    /// boot's id, a slash, and the clock ticks from the boot to the start.
    pub birth: String,
    pub started_at: Timestamp,
    pub is_suspended: bool,
    /// The path of its terminal.
    pub tty: Option<String>,
    pub cwd: Option<PathBuf>,
    pub arguments: Vec<String>,
    /// `None` unless it belongs to a coding tool.
    pub tool: Option<ToolProcess>,
}

#[derive(Default)]
pub struct Table {
    pub rows: BTreeMap<u32, Row>,
    /// The processes that work in each directory, including those that have no row.
    pub directories: HashMap<PathBuf, Vec<u32>>,
}

/// Gives the row of a process, if that is alive.
type Reader = fn(u32) -> Result<Option<Row>>;

impl Table {
    /// The processes `pids` and their ancestors.
    pub fn of(pids: &[u32], read: Reader) -> Result<Self> {
        let mut table = Self::default();
        for &pid in pids {
            table.add_lineage(pid, read)?;
        }
        Ok(table)
    }

    /// Adds the process `pid` and its ancestors, if they are alive.
    pub fn add_lineage(&mut self, mut pid: u32, read: Reader) -> Result<()> {
        while !self.rows.contains_key(&pid)
            && let Some(row) = read(pid)?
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
