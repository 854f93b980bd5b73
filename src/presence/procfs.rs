//! The process table, from Linux's `/proc`. A process costs one `readlink`, unless it works where we are looking.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use super::{Row, Table};
use crate::error::{AtPath, Result};
use crate::os::{files, sys};
use crate::time::Timestamp;

pub fn is_mounted() -> bool {
    Path::new("/proc/self/stat").exists()
}

pub fn read(pids: &[u32], wanted: Option<&dyn Fn(&Path) -> bool>) -> Result<Table> {
    let cwd = |pid: u32| fs::read_link(format!("/proc/{pid}/cwd")).ok();
    let mut queue = pids.to_vec();
    if let Some(wanted) = wanted {
        let entries = fs::read_dir("/proc").at(Path::new("/proc"))?.flatten();
        let all = entries.filter_map(|entry| entry.file_name().to_str()?.parse::<u32>().ok());
        queue.extend(all.filter(|&pid| cwd(pid).is_some_and(|cwd| wanted(&cwd))));
    }
    let boot = head("/proc/sys/kernel/random/boot_id")?;
    let booted = boot_time()?;
    let mut table = Table::new();
    while let Some(pid) = queue.pop() {
        if !table.contains_key(&pid)
            && let Some((parent, ticks)) = parse_stat(&head(&format!("/proc/{pid}/stat"))?)
        {
            let arguments = head(&format!("/proc/{pid}/cmdline"))?
                .split_terminator('\0')
                .map(str::to_owned)
                .collect();
            let started_at =
                Timestamp::from_millis(booted * 1000 + ticks * 1000 / sys::ticks_per_second());
            table.insert(
                pid,
                Row {
                    parent,
                    birth: format!("{}/{ticks}", boot.trim()),
                    started_at,
                    cwd: cwd(pid),
                    arguments,
                },
            );
            queue.push(parent);
        }
    }
    Ok(table)
}

/// The start of a file in `/proc`; nothing if its process has gone.
fn head(path: &str) -> Result<String> {
    let mut bytes = Vec::with_capacity(4096);
    match File::open(path).and_then(|file| file.take(1 << 20).read_to_end(&mut bytes)) {
        Err(error) if files::is_exhausted(&error) => Err(error).at(Path::new(path)),
        _ => Ok(String::from_utf8_lossy(&bytes).into_owned()),
    }
}

/// In seconds since 1970.
fn boot_time() -> Result<u64> {
    Ok(head("/proc/stat")?
        .lines()
        .find_map(|line| line.strip_prefix("btime ")?.parse().ok())
        .unwrap_or(0))
}

/// The parent, and the start in ticks since boot, of a process that is alive.
fn parse_stat(stat: &str) -> Option<(u32, u64)> {
    const SIGKILL_PENDING: u64 = 1 << (libc::SIGKILL - 1);
    const EXITING: u64 = 4;
    // The program's name comes first, and may hold spaces and parentheses.
    let fields: Vec<&str> = stat.rsplit_once(") ")?.1.split(' ').collect();
    let number = |at: usize| fields.get(at)?.parse::<u64>().ok();
    let dying = matches!(fields[0], "Z" | "X")
        || number(6)? & EXITING != 0
        || number(28)? & SIGKILL_PENDING != 0;
    (!dying).then_some((number(1)?.try_into().ok()?, number(19)?))
}
