//! The process table where there is no `/proc`, through `sysinfo`. It has the functions of `procfs.rs`.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::time::{Duration, UNIX_EPOCH};

use sysinfo::{
    Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind,
};

use super::classify::classify;
use super::table::{Row, Table};
use crate::error::Result;
use crate::os::sys;
use crate::time::Timestamp;

/// A process's parent, start and status.
fn basics() -> ProcessRefreshKind {
    ProcessRefreshKind::nothing().without_tasks()
}

/// All that a row needs.
fn details() -> ProcessRefreshKind {
    let always = UpdateKind::Always;
    basics()
        .with_cmd(always)
        .with_cwd(always)
        .with_exe(always)
        .with_user(always)
}

fn read(which: ProcessesToUpdate<'_>, what: ProcessRefreshKind) -> System {
    let mut system = System::new();
    system.refresh_processes_specifics(which, false, what);
    system
}

fn is_alive(process: &&Process) -> bool {
    !matches!(
        process.status(),
        ProcessStatus::Zombie | ProcessStatus::Dead
    )
}

/// What `look` finds in the process `pid`, if that is alive.
fn look_at<T>(pid: u32, what: ProcessRefreshKind, look: impl FnOnce(&Process) -> T) -> Option<T> {
    let pid = Pid::from_u32(pid);
    let system = read(ProcessesToUpdate::Some(&[pid]), what);
    system.process(pid).filter(is_alive).map(look)
}

/// The birth of the process `pid`, if it is alive.
pub fn birth(pid: u32) -> Result<Option<String>> {
    Ok(look_at(pid, basics(), birth_of))
}

/// Its start in the form of C's `asctime`, as `ps` prints that and claude records it.
fn birth_of(process: &Process) -> String {
    let date = httpdate::fmt_http_date(UNIX_EPOCH + Duration::from_secs(process.start_time()));
    match Vec::from_iter(date.split([' ', ',']))[..] {
        [weekday, _, day, month, year, clock, _] => {
            let day = day.trim_start_matches('0');
            format!("{weekday} {month} {day:>2} {clock} {year}")
        }
        _ => date,
    }
}

pub fn is_suspended(pid: u32) -> Result<bool> {
    Ok(Monitor(pid).is_suspended() == Some(true))
}

/// This process, those of the coding tools and of the daemons, and their ancestors. Where any other
/// works is left alone, since macOS may ask its user before a look at that folder.
pub fn tools() -> Result<Table> {
    let mut table = Table::of(&[std::process::id()], read_row)?;
    let system = read(ProcessesToUpdate::All, details());
    for process in system.processes().values().filter(is_alive) {
        let words = arguments(process);
        let is_daemon = words.first().is_some_and(|it| it.ends_with("tala"))
            && words.iter().any(|it| it == "daemon");
        if let Some(cwd) = process.cwd()
            && (is_daemon || classify(&words, || real_program(process)).is_some())
        {
            let pid = process.pid().as_u32();
            table.directories.entry(cwd.into()).or_default().push(pid);
            table.add_lineage(pid, read_row)?;
        }
    }
    Ok(table)
}

/// The row of the process `pid`, if it is alive.
pub fn read_row(pid: u32) -> Result<Option<Row>> {
    Ok(look_at(pid, details(), row))
}

fn row(process: &Process) -> Row {
    let arguments = arguments(process);
    Row {
        parent: process.parent().map_or(0, Pid::as_u32),
        user: process.effective_user_id().map_or(0, |user| **user),
        birth: birth_of(process),
        started_at: Timestamp::from_millis(process.start_time() * 1000),
        is_suspended: process.status() == ProcessStatus::Stop,
        tty: sys::terminal_of(process.pid().as_u32()),
        cwd: process.cwd().map(Into::into),
        tool: classify(&arguments, || real_program(process)),
        arguments,
    }
}

/// Where a program has set its title, macOS still counts its old arguments. `sysinfo` then makes up
/// that number from its environment.
fn arguments(process: &Process) -> Vec<String> {
    let words = process.cmd().iter().map(|it| it.to_string_lossy());
    let mut words = Vec::from_iter(words.map(String::from));
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let is_variable = |word: &String| word.split_once('=').is_some_and(|(name, _)| is_name(name));
    if words.iter().skip(1).all(is_variable) {
        words.truncate(1);
    }
    words
}

/// macOS gives the path that the program was started by, which may be a link or relative.
fn real_program(process: &Process) -> Option<PathBuf> {
    let path = process.exe()?;
    path.is_absolute().then(|| path.canonicalize().ok())?
}

/// Without `/proc` that cannot be told.
pub fn has_read_all_input(_: u32) -> bool {
    false
}

/// The file that the process `pid` runs.
pub fn program(pid: u32) -> Option<PathBuf> {
    look_at(pid, details(), real_program)?
}

/// Whether the process `pid` still runs, and was given this `HOME` or none.
pub fn has_home(pid: u32, home: &OsStr) -> bool {
    let is_own = |process: &Process| {
        let mut entries = process.environ().iter().map(|it| it.as_encoded_bytes());
        let own = entries.find_map(|entry| entry.strip_prefix(b"HOME="));
        own.is_none_or(|own| own == home.as_encoded_bytes())
    };
    look_at(pid, basics().with_environ(UpdateKind::Always), is_own) == Some(true)
}

/// Only a scan can tell whether a coding tool has started.
#[derive(Default)]
pub struct Census {}

impl Census {
    pub fn has_new_tool(&mut self) -> bool {
        true
    }
}

pub struct Monitor(u32);

impl Monitor {
    pub fn new(pid: u32) -> Self {
        Self(pid)
    }

    /// `None` once the process has ended.
    pub fn is_suspended(&self) -> Option<bool> {
        look_at(self.0, basics(), |it| it.status() == ProcessStatus::Stop)
    }
}

/// Only Linux has pid namespaces.
pub fn namespace() -> Option<&'static str> {
    None
}

pub fn inner_pid(_: u32) -> Option<u32> {
    None
}

/// A birth is a date here, which needs nothing to tell the boots apart.
pub fn boot_id() -> &'static str {
    ""
}

/// `sysinfo` gives a start only to the second.
pub fn exact_start(started_at: Timestamp) -> Timestamp {
    started_at
}
