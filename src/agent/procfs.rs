//! The process table, from Linux's `/proc`.
//!
//! Most processes cost one `readlink` and one short read. Only those of the coding tools, and their
//! ancestors, are read in full.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read};
use std::mem;
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::SystemTime;

use super::classify::classify;
use super::table::{Row, Table};
use crate::error::{AtPath, Result};
use crate::os::{files, sys, threads};
use crate::time::Timestamp;

/// Enough of a command line to hold an interpreter, its flags and the path of its script.
const GLANCE: usize = 2048;
const READ_LIMIT: u64 = 1 << 20;

/// What tells this process's pid namespace from the others.
pub fn namespace() -> Option<&'static str> {
    static NAMESPACE: OnceLock<Option<PathBuf>> = OnceLock::new();
    let link = NAMESPACE.get_or_init(|| fs::read_link("/proc/self/ns/pid").ok());
    link.as_ref()?.to_str()
}

/// What tells this boot from the others.
pub fn boot_id() -> &'static str {
    static BOOT_ID: OnceLock<String> = OnceLock::new();
    let read = || read_text("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    BOOT_ID.get_or_init(read).trim()
}

/// The pid that the process `pid` has in its own namespace.
pub fn inner_pid(pid: u32) -> Option<u32> {
    let status = read_text(&format!("/proc/{pid}/status")).ok()?;
    let pids = status
        .lines()
        .find_map(|line| line.strip_prefix("NSpid:"))?;
    pids.split_whitespace().last()?.parse().ok()
}

fn pids() -> Result<Vec<u32>> {
    let entries = fs::read_dir("/proc").at(Path::new("/proc"))?.flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    Ok(pids.collect())
}

/// This process, those of the coding tools, and their ancestors; and where every process works.
pub fn tools() -> Result<Table> {
    let pids = pids()?;
    let mut table = Table::of(&[std::process::id()], read_row)?;
    for (&pid, glanced) in pids.iter().zip(threads::map(&pids, |&pid| glance(pid))) {
        let Some((cwd, is_tool)) = glanced? else {
            continue;
        };
        table.directories.entry(cwd).or_default().push(pid);
        if is_tool {
            table.add_lineage(pid, read_row)?;
        }
    }
    Ok(table)
}

/// The birth of the process `pid`, if it is alive.
pub fn birth(pid: u32) -> Result<Option<String>> {
    Ok(read_status(pid)?.map(|status| status.birth()))
}

pub fn is_suspended(pid: u32) -> Result<bool> {
    Ok(read_status(pid)?.is_some_and(|status| status.is_suspended))
}

/// Where a process works, and whether it belongs to a coding tool. Another user's does not say.
fn glance(pid: u32) -> Result<Option<(PathBuf, bool)>> {
    let Some(cwd) = cwd(pid) else { return Ok(None) };
    let path = format!("/proc/{pid}/cmdline");
    let mut start = [0; GLANCE];
    let read = File::open(&path).and_then(|mut file| file.read(&mut start));
    let length = unless_gone(read, &path)?;
    let text = String::from_utf8_lossy(&start[..length]);
    let arguments: Vec<&str> = text.split_terminator('\0').collect();
    Ok(Some((cwd, classify(&arguments, || program(pid)).is_some())))
}

/// The last two lists of pids. A new process is so looked at twice, in case it has yet to `exec`.
#[derive(Default)]
pub struct Census([BTreeSet<u32>; 2]);

impl Census {
    /// Whether a coding tool may have started since the last call.
    pub fn has_new_tool(&mut self) -> bool {
        let pids = BTreeSet::from_iter(pids().unwrap_or_default());
        let is_tool = |&pid| matches!(glance(pid), Ok(Some((_, true))));
        let has_new_tool = pids.difference(&self.0[0]).any(is_tool);
        self.0 = [mem::take(&mut self.0[1]), pids];
        has_new_tool
    }
}

fn cwd(pid: u32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/cwd")).ok()
}

/// The row of the process `pid`, if it is alive.
pub fn read_row(pid: u32) -> Result<Option<Row>> {
    let Some(status) = read_status(pid)? else {
        return Ok(None);
    };
    let Ok(metadata) = fs::metadata(format!("/proc/{pid}")) else {
        return Ok(None);
    };
    let arguments = read_text(&format!("/proc/{pid}/cmdline"))?;
    let arguments: Vec<String> = arguments.split_terminator('\0').map(Into::into).collect();
    let since_boot = status.ticks * 1000 / sys::ticks_per_second();
    Ok(Some(Row {
        parent: status.parent,
        user: metadata.uid(),
        birth: status.birth(),
        started_at: Timestamp::from_millis(boot_time() * 1000 + since_boot),
        is_suspended: status.is_suspended,
        tty: status.tty(),
        cwd: cwd(pid),
        tool: classify(&arguments, || program(pid)),
        arguments,
    }))
}

/// What `/proc/PID/stat` says of a process that is alive.
struct Status {
    parent: u32,
    /// From the boot to its start.
    ticks: u64,
    /// The device number of its terminal.
    terminal: u64,
    is_suspended: bool,
}

impl Status {
    fn birth(&self) -> String {
        format!("{}/{}", boot_id(), self.ticks)
    }

    fn tty(&self) -> Option<String> {
        const CONSOLES: u64 = 4;
        const PSEUDO_TERMINALS: u64 = 136;
        let major = (self.terminal >> 8) & 0xFFF;
        let minor = (self.terminal & 0xFF) | ((self.terminal >> 20) << 8);
        match major {
            PSEUDO_TERMINALS => Some(format!("/dev/pts/{minor}")),
            CONSOLES if minor < 64 => Some(format!("/dev/tty{minor}")),
            _ => None,
        }
    }
}

fn read_status(pid: u32) -> Result<Option<Status>> {
    Ok(parse_status(&read_text(&format!("/proc/{pid}/stat"))?))
}

/// The status of a process, which costs half as much to read while its file stays open.
pub struct Monitor(Option<File>);

impl Monitor {
    pub fn new(pid: u32) -> Self {
        Self(File::open(format!("/proc/{pid}/stat")).ok())
    }

    /// `None` once the process has ended.
    pub fn is_suspended(&self) -> Option<bool> {
        let mut bytes = [0; 2048];
        let length = self.0.as_ref()?.read_at(&mut bytes, 0).ok()?;
        Some(parse_status(&String::from_utf8_lossy(&bytes[..length]))?.is_suspended)
    }
}

fn parse_status(stat: &str) -> Option<Status> {
    const SIGKILL_PENDING: u64 = 1 << (libc::SIGKILL - 1);
    const EXITING: u64 = 4;
    // The program's name comes first, and may hold spaces and parentheses.
    let fields: Vec<&str> = stat.rsplit_once(") ")?.1.split(' ').collect();
    let number = |index: usize| fields.get(index)?.parse::<u64>().ok();
    let state = fields[0];
    let flags = number(6)?;
    let pending_signals = number(28)?;
    if matches!(state, "Z" | "X") || flags & EXITING != 0 || pending_signals & SIGKILL_PENDING != 0
    {
        return None;
    }
    Some(Status {
        parent: number(1)?.try_into().ok()?,
        ticks: number(19)?,
        terminal: number(4).unwrap_or(0),
        is_suspended: state == "T",
    })
}

/// In seconds since 1970.
fn boot_time() -> u64 {
    static BOOT_TIME: OnceLock<Option<u64>> = OnceLock::new();
    let read = || {
        let stat = read_text("/proc/stat").ok()?;
        stat.lines()
            .find_map(|line| line.strip_prefix("btime ")?.parse().ok())
    };
    BOOT_TIME.get_or_init(read).unwrap_or(0)
}

/// A row's `started_at`, at most 10 ms before the true start. `/proc` gives the time of the
/// boot only to the second, which is steady enough to print and too early to compare with messages.
pub fn exact_start(started_at: Timestamp) -> Timestamp {
    let Some(uptime) = sys::uptime() else {
        return started_at;
    };
    let boot = Timestamp::from(SystemTime::now() - uptime).millis();
    Timestamp::from_millis(started_at.millis() + boot.saturating_sub(boot_time() * 1000))
}

/// Whether the daemon `pid` still runs, and was given this `HOME` or none.
pub fn has_home(pid: u32, home: &OsStr) -> bool {
    let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
    let mut entries = environment.split(|&byte| byte == 0);
    match entries.find_map(|entry| entry.strip_prefix(b"HOME=")) {
        Some(own) => own == home.as_encoded_bytes(),
        None => matches!(read_status(pid), Ok(Some(_))),
    }
}

/// Whether the standard input of the process `pid` is a file, or a pipe that nobody writes any more.
pub fn has_read_all_input(pid: u32) -> bool {
    let path = PathBuf::from(format!("/proc/{pid}/fd/0"));
    match path.metadata().map(|it| it.file_type()) {
        Ok(kind) if kind.is_fifo() => sys::has_no_writer(&path),
        kind => kind.is_ok_and(|it| it.is_file()),
    }
}

/// The file that the process `pid` runs.
pub fn program(pid: u32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/exe")).ok()
}

/// A file in `/proc`; nothing if its process has gone.
fn read_text(path: &str) -> Result<String> {
    let mut bytes = Vec::with_capacity(4096);
    let read = File::open(path).and_then(|file| file.take(READ_LIMIT).read_to_end(&mut bytes));
    unless_gone(read, path)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Only running out of descriptors is an error. Any other failure means that nothing was read.
fn unless_gone(read: io::Result<usize>, path: &str) -> Result<usize> {
    match read {
        Err(error) if files::is_exhausted(&error) => Err(error).at(Path::new(path)),
        read => Ok(read.unwrap_or(0)),
    }
}
