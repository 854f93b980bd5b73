//! Reads the process table from `/proc`, or from `ps` where there is none.

use super::table::Table;
use super::{procfs, ps};
use crate::error::Result;

/// At least the processes of the coding tools, and their ancestors.
pub fn tools() -> Result<Table> {
    if procfs::is_mounted() {
        procfs::read_tools()
    } else {
        ps::read_all()
    }
}

/// At least this process and its ancestors.
pub fn ancestors() -> Result<Table> {
    if !procfs::is_mounted() {
        return ps::read_all();
    }
    let mut table = Table::default();
    procfs::load(&mut table, std::process::id())?;
    Ok(table)
}

/// The birth of the process `pid`, if it is alive.
pub fn birth(pid: u32) -> Result<Option<String>> {
    if procfs::is_mounted() {
        return Ok(procfs::read_status(pid)?.map(|status| status.birth()));
    }
    Ok(ps::read_one(pid)?.map(|row| row.birth))
}

pub fn is_suspended(pid: u32) -> Result<bool> {
    if procfs::is_mounted() {
        return Ok(procfs::read_status(pid)?.is_some_and(|status| status.is_suspended));
    }
    Ok(ps::read_one(pid)?.is_some_and(|row| row.is_suspended))
}
