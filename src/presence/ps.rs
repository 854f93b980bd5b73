//! The process table where there is no `/proc`: `ps` for the processes, and `lsof` for where they work.
//!
//! `ps` joins arguments with spaces, so a program whose path holds one is missed.

use std::process::{Command, Stdio};

use super::classify::classify;
use super::{Row, Table};
use crate::error::{Error, Result};

pub fn read(with_cwd: bool) -> Result<Table> {
    let listing = output("ps", "-A -ww -o pid= -o ppid= -o stat= -o lstart= -o args=")?;
    let mut table: Table = listing.lines().filter_map(parse_row).collect();
    let tools = table
        .iter()
        .filter(|(_, row)| with_cwd && classify(&row.arguments).is_some());
    let pids: Vec<String> = tools.map(|(pid, _)| pid.to_string()).collect();
    if !pids.is_empty() {
        // Without lsof no tool can be placed in a project, but those under `tala run` still can.
        place(
            &mut table,
            &output("lsof", &format!("-w -a -d cwd -Fpn -p {}", pids.join(",")))
                .unwrap_or_default(),
        );
    }
    Ok(table)
}

fn output(program: &str, arguments: &str) -> Result<String> {
    let mut command = Command::new(program);
    command
        .args(arguments.split(' '))
        .stdin(Stdio::null())
        .env_clear();
    command.envs([
        (
            "PATH",
            "/bin:/usr/bin:/usr/sbin:/usr/local/bin:/usr/local/sbin",
        ),
        ("LC_ALL", "C"),
        ("TZ", "UTC0"),
    ]);
    let output = command
        .output()
        .map_err(|error| Error::io(program, &error))?;
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn parse_row(line: &str) -> Option<(u32, Row)> {
    let words: Vec<&str> = line.split_whitespace().collect();
    let [
        pid,
        parent,
        state,
        weekday,
        month,
        day,
        clock,
        year,
        ref arguments @ ..,
    ] = words[..]
    else {
        return None;
    };
    // This is C's asctime, one of the three forms of an HTTP date.
    let birth = format!("{weekday} {month} {day:>2} {clock} {year}");
    let started_at = httpdate::parse_http_date(&birth).ok()?.into();
    let arguments = arguments.iter().map(|&word| word.to_owned()).collect();
    let row = Row {
        parent: parent.parse().ok()?,
        birth,
        started_at,
        cwd: None,
        arguments,
    };
    (!state.starts_with('Z')).then_some((pid.parse().ok()?, row))
}

/// Reads lsof's `pPID` and `nPATH` lines.
fn place(table: &mut Table, listing: &str) {
    let mut pid = None;
    for line in listing.lines() {
        if let Some(number) = line.strip_prefix('p') {
            pid = number.parse().ok();
        } else if let (Some(path), Some(row)) = (
            line.strip_prefix('n'),
            pid.and_then(|pid| table.get_mut(&pid)),
        ) {
            row.cwd = Some(path.into());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn listings_become_rows() {
        let listing = "  41     1 S+   Sat Dec  5 08:00:01 2026 claude --agent rev\n  42    41 Z    Sat Dec  5 08:00:02 2026 (sh)";
        let mut table: Table = listing.lines().filter_map(parse_row).collect();
        place(&mut table, "p41\nfcwd\nn/src/my web\np7\nn/elsewhere\n");
        assert_eq!(table.keys().collect::<Vec<_>>(), [&41]);
        assert_eq!(
            table[&41].started_at.to_string(),
            "2026-12-05T08:00:01.000Z"
        );
        assert_eq!(table[&41].arguments, ["claude", "--agent", "rev"]);
        assert_eq!(table[&41].cwd, Some("/src/my web".into()));
    }

    #[test]
    fn the_real_ps_lists_this_process_and_its_parent() {
        let table = read(false).unwrap();
        assert_eq!(
            table[&std::process::id()].parent,
            std::os::unix::process::parent_id()
        );
    }
}
