//! The process that a record is about.
//!
//! Nobody is left to remove a record when its process ends, so it counts only while the process is
//! alive. The process table tells that, except across pid namespaces. So an agent in a container
//! also has a lock held for as long as it lives, which can be seen from anywhere.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use serde::{Deserialize, Serialize};

use super::system;
use super::table::Table;
use crate::error::{AtPath, Error, Result};
use crate::hash;
use crate::os::{files, sys};
use crate::project::trusted_command;

/// Linux gives the first pid namespace this number. Its processes need no lock, since containers
/// are the exception: from inside one, they are taken to be running.
const HOST_NAMESPACE: &str = "pid:[4026531836]";

/// Keeps its standard input open until the process `$0` has ended, or the file `$1` is deleted.
const HOLDER: &str = r#"while kill -0 "$0" && [ -e "$1" ]; do sleep 1 <&-; done"#;

#[derive(Clone, Deserialize, PartialEq, Serialize)]
pub struct Owner {
    /// In its own pid namespace.
    pub pid: u32,
    birth: String,
    /// `None` where there are no namespaces.
    namespace: Option<String>,
}

/// Whether this process is in the first pid namespace, from which every process can be seen.
pub fn is_on_host() -> bool {
    system::namespace() == Some(HOST_NAMESPACE)
}

impl Owner {
    /// The process `pid`, if it is alive.
    pub fn new(pid: u32) -> Result<Option<Self>> {
        Ok(system::birth(pid)?.map(|birth| Self {
            pid,
            birth,
            namespace: system::namespace().map(Into::into),
        }))
    }

    /// Whether its pid means the same process here.
    pub fn is_in_this_namespace(&self) -> bool {
        self.namespace.as_deref() == system::namespace()
    }

    fn is_in_container(&self) -> bool {
        self.namespace
            .as_ref()
            .is_some_and(|own| own != HOST_NAMESPACE)
    }

    /// What tells it from any other process, in the name of a file.
    pub fn key(&self) -> String {
        hash::hex(format!("{} {}", self.pid, self.birth).as_bytes())
    }

    fn lock_name(&self) -> String {
        self.key() + ".alive"
    }

    /// Its lock, in the `folder` of the records.
    pub fn lock_path(&self, folder: &Path) -> PathBuf {
        folder.join(self.lock_name())
    }

    /// If it is in a container, has its lock in `folder` held until it ends.
    pub fn hold_lock(&self, folder: &Path) -> Result<()> {
        if !self.is_in_container() {
            return Ok(());
        }
        let path = self.lock_path(folder);
        let lock = files::open_private(&path)?;
        if !files::try_lock(&lock).at(&path)? {
            return Ok(());
        }
        let mut holder = trusted_command("/bin/sh");
        holder.args(["-c", HOLDER, &self.pid.to_string(), &self.lock_name()]);
        // The working directory goes along if the repository is moved.
        holder.current_dir(folder).stdin(lock);
        holder.stdout(Stdio::null()).stderr(Stdio::null());
        sys::detach(&mut holder);
        let started = holder.status();
        started
            .map(drop)
            .map_err(|error| Error::io("/bin/sh", &error))
    }

    /// Whether it has ended. Its record is in `folder`.
    pub fn has_ended(&self, folder: &Path) -> Result<bool> {
        // A sandbox may hide the id of the boot, and a birth then has only its ticks.
        let boot = self.birth.split_once('/').map(|(boot, _)| boot);
        if boot.is_some_and(|boot| !boot.starts_with(system::boot_id())) {
            return Ok(true);
        }
        if self.is_in_this_namespace() {
            return Ok(system::birth(self.pid)?.is_none_or(|now| !self.birth.ends_with(&now)));
        }
        Ok(self.is_in_container() && !files::is_locked(&self.lock_path(folder)))
    }

    /// Whether it has been stopped, as by Ctrl-Z.
    pub fn is_suspended(&self) -> bool {
        self.is_in_this_namespace() && system::is_suspended(self.pid).unwrap_or(false)
    }

    /// Whether it is the process `pid` of `table`.
    pub fn is(&self, pid: u32, table: &Table) -> bool {
        let row = table.rows.get(&pid);
        pid == self.pid && row.is_some_and(|row| row.birth == self.birth)
    }

    /// Its pid in `table`, if it is alive and can be seen. It is added to the table.
    pub fn locate(&self, table: &mut Table) -> Result<Option<u32>> {
        if self.is_in_this_namespace() {
            table.add_lineage(self.pid, system::read_row)?;
            return Ok(self.is(self.pid, table).then_some(self.pid));
        }
        // A process in a sandbox has another pid out here, and the same birth.
        let pids: Vec<u32> = table.directories.values().flatten().copied().collect();
        for pid in pids {
            if system::birth(pid)?.as_ref() == Some(&self.birth)
                && system::inner_pid(pid) == Some(self.pid)
            {
                table.add_lineage(pid, system::read_row)?;
                return Ok(table.rows.contains_key(&pid).then_some(pid));
            }
        }
        Ok(None)
    }
}
