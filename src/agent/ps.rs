//! The process table where there is no `/proc`: `ps` for the processes, and `lsof` for where they
//! work. It has the functions of `procfs.rs`.
//!
//! `ps` joins arguments with spaces, so a program whose path holds one is missed.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::classify::classify;
use super::sandbox_remedy;
use super::table::{Row, Table};
use crate::error::{Code, Error, Result};
use crate::os::{sys, threads};
use crate::time::Timestamp;

/// For so long after `ps` has listed a pid, it is taken for the same process if it is in use. A
/// waiter would otherwise run `ps` twice a second.
const MEMORY: Duration = Duration::from_secs(5);

/// When each pid was last listed, and its birth then.
static LISTED: Mutex<BTreeMap<u32, (Instant, String)>> = Mutex::new(BTreeMap::new());

/// The processes that `selection` picks, in the words of `ps`.
fn rows(selection: &str) -> Result<BTreeMap<u32, Row>> {
    let columns = "-ww -o pid= -o ppid= -o uid= -o stat= -o tty= -o lstart= -o args=";
    let listing = output("ps", &format!("{selection} {columns}"))?;
    let rows = BTreeMap::from_iter(listing.lines().filter_map(parse_row));
    let mut listed = threads::lock(&LISTED);
    listed.retain(|_, (at, _)| at.elapsed() < MEMORY);
    for (&pid, row) in &rows {
        listed.insert(pid, (Instant::now(), row.birth.clone()));
    }
    Ok(rows)
}

fn read_row(pid: u32) -> Result<Option<Row>> {
    Ok(rows(&format!("-p {pid}"))?.remove(&pid))
}

/// The birth of the process `pid`, if it is alive.
pub fn birth(pid: u32) -> Result<Option<String>> {
    if sys::is_unused_pid(pid.into()) {
        return Ok(None);
    }
    let listed = threads::lock(&LISTED).get(&pid).cloned();
    match listed {
        Some((at, birth)) if at.elapsed() < MEMORY => Ok(Some(birth)),
        _ => Ok(read_row(pid)?.map(|row| row.birth)),
    }
}

pub fn is_suspended(pid: u32) -> Result<bool> {
    Ok(read_row(pid)?.is_some_and(|row| row.is_suspended))
}

/// Every process.
pub fn tools() -> Result<Table> {
    Ok(with_directories(rows("-A")?))
}

/// The processes `pids` and their ancestors.
pub fn lineage(pids: &[u32]) -> Result<Table> {
    let mut found = BTreeMap::new();
    let mut wanted = pids.to_vec();
    while !wanted.is_empty() {
        let generation = rows(&format!("-p {}", list(&wanted)))?;
        wanted = generation.values().map(|row| row.parent).collect();
        found.extend(generation);
        wanted.retain(|pid| *pid != 0 && !found.contains_key(pid));
    }
    Ok(with_directories(found))
}

/// The table of `rows`, with where the coding tools and the daemons among them work.
fn with_directories(rows: BTreeMap<u32, Row>) -> Table {
    let mut pids = Vec::new();
    for (&pid, row) in &rows {
        let arguments: Vec<&str> = row.arguments.iter().map(String::as_str).collect();
        let is_daemon = matches!(arguments[..], [program, .., "daemon"] | [program, "daemon", ..] if program.ends_with("tala"));
        if is_daemon || classify(&arguments).is_some() {
            pids.push(pid);
        }
    }
    let mut table = Table {
        rows,
        ..Table::default()
    };
    if !pids.is_empty() {
        add_directories(&mut table, &lsof("cwd", &pids));
    }
    table
}

/// Without `/proc` that cannot be told.
pub fn has_read_all_input(_: u32) -> bool {
    false
}

/// The file that the process `pid` runs.
pub fn program(pid: u32) -> Option<PathBuf> {
    let listing = lsof("txt", &[pid]);
    listing
        .lines()
        .find_map(|line| line.strip_prefix('n'))
        .map(unescape)
}

/// Whether the daemon `pid` still runs, and was given this `HOME` or none.
pub fn has_home(pid: u32, home: &OsStr) -> bool {
    // With `e`, the variables follow the arguments. A process that is ending shows neither.
    let listing = output("ps", &format!("eww -o args= -p {pid}")).unwrap_or_default();
    let words = listing.replace('\n', " ");
    if words.contains(" HOME=") {
        return words.contains(&format!(" HOME={} ", home.display()));
    }
    words.contains(" daemon ")
}

/// Lists one file of each of `pids`, and looks at no mount and no host name, which can take seconds.
/// Without lsof no tool can be placed in a project, but those under `tala run` still can.
fn lsof(file: &str, pids: &[u32]) -> String {
    let arguments = format!("-b -n -P -w -a -d {file} -Fpn -p {}", list(pids));
    output("lsof", &arguments).unwrap_or_default()
}

fn list(pids: &[u32]) -> String {
    Vec::from_iter(pids.iter().map(u32::to_string)).join(",")
}

/// A table that `ps` has listed already has every process that is wanted.
pub fn load(_: &mut Table, _: u32) -> Result<()> {
    Ok(())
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

    /// `None` once the process has ended. Only a scan tells that it is suspended.
    pub fn is_suspended(&self) -> Option<bool> {
        (!sys::is_unused_pid(self.0.into())).then_some(false)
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

/// `ps` gives a start only to the second.
pub fn exact_start(started_at: Timestamp) -> Timestamp {
    started_at
}

fn output(program: &str, arguments: &str) -> Result<String> {
    let output = Command::new(program)
        .args(arguments.split(' '))
        .stdin(Stdio::null())
        .env_clear()
        .env(
            "PATH",
            "/bin:/usr/bin:/usr/sbin:/usr/local/bin:/usr/local/sbin",
        )
        .env("LC_ALL", "C")
        .env("TZ", "UTC0")
        .output()
        .map_err(|error| match error.kind() {
            ErrorKind::PermissionDenied => {
                let why = format!(
                    "{program}: a sandbox keeps it from running; {}",
                    sandbox_remedy()
                );
                Error::new(Code::Unreachable, why)
            }
            _ => Error::io(program, &error),
        })?;
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn parse_row(line: &str) -> Option<(u32, Row)> {
    let words: Vec<&str> = line.split_whitespace().collect();
    let (head, arguments) = words.split_first_chunk()?;
    let [
        pid,
        parent,
        user,
        state,
        tty,
        weekday,
        month,
        day,
        clock,
        year,
    ] = head;
    if state.starts_with('Z') {
        return None;
    }
    // This is C's asctime, one of the three forms of an HTTP date.
    let birth = format!("{weekday} {month} {day:>2} {clock} {year}");
    let row = Row {
        parent: parent.parse().ok()?,
        user: user.parse().ok()?,
        started_at: httpdate::parse_http_date(&birth).ok()?.into(),
        birth,
        is_suspended: state.starts_with('T'),
        tty: (!tty.starts_with(['?', '-'])).then(|| format!("/dev/{tty}")),
        cwd: None,
        tool: classify(arguments),
        arguments: arguments.iter().map(|&word| word.into()).collect(),
    };
    Some((pid.parse().ok()?, row))
}

/// Reads lsof's `pPID` and `nPATH` lines.
fn add_directories(table: &mut Table, listing: &str) {
    let mut current = None;
    for line in listing.lines() {
        if let Some(number) = line.strip_prefix('p') {
            current = number.parse().ok();
        } else if let Some(path) = line.strip_prefix('n').map(unescape)
            && let Some(pid) = current
            && let Some(row) = table.rows.get_mut(&pid)
        {
            row.cwd = Some(path.clone());
            table.directories.entry(path).or_default().push(pid);
        }
    }
}

/// In the C locale, lsof writes a byte that is not ASCII as `\xc3`, and doubles a backslash.
fn unescape(mut text: &str) -> PathBuf {
    let mut bytes = Vec::new();
    while let Some((before, after)) = text.split_once('\\') {
        bytes.extend(before.as_bytes());
        let digits = after.strip_prefix('x').and_then(|rest| rest.get(..2));
        if let Some(byte) = digits.and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            bytes.push(byte);
            text = &after[3..];
        } else {
            bytes.push(b'\\');
            text = after.strip_prefix('\\').unwrap_or(after);
        }
    }
    bytes.extend(text.as_bytes());
    OsString::from_vec(bytes).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn listings_become_rows() {
        let listing = [
            "  41     1   501 T+   ttys003 Sat Dec  5 08:00:01 2026 claude --agent rev",
            "  42    41   501 Z    ??      Sat Dec  5 08:00:02 2026 (sh)",
        ];
        let mut table = Table {
            rows: listing.into_iter().filter_map(parse_row).collect(),
            ..Table::default()
        };
        add_directories(
            &mut table,
            "p41\nfcwd\nn/src/my caf\\xc3\\xa9\np7\nn/elsewhere\n",
        );
        assert_eq!(table.rows.keys().collect::<Vec<_>>(), [&41]);
        let row = &table.rows[&41];
        assert_eq!(row.started_at.to_string(), "2026-12-05T08:00:01.000Z");
        assert_eq!(row.arguments, ["claude", "--agent", "rev"]);
        assert_eq!(row.cwd, Some("/src/my café".into()));
        assert_eq!(row.tty.as_deref(), Some("/dev/ttys003"));
        assert!(row.is_suspended && row.user == 501);
    }

    #[test]
    fn the_real_ps_lists_this_process_and_its_parent() {
        let (pid, parent) = (std::process::id(), std::os::unix::process::parent_id());
        assert_eq!(rows("-A").unwrap()[&pid].parent, parent);
        assert_eq!(read_row(pid).unwrap().unwrap().parent, parent);
    }
}
