//! Tells in a few system calls for each agent whether a scan might find something new.

use std::collections::BTreeSet;
use std::fs::File;
use std::mem;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::process::Process;
use super::{procfs, record};
use crate::os::{files, sys};
use crate::project::{Repository, StateFile};

/// How often the machine's pids are listed.
const CENSUS_PERIOD: Duration = Duration::from_secs(2);

/// Some changes leave no sign, as when a shell that has long been open runs `exec claude`.
const LONGEST_QUIET: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Pulse {
    sources: BTreeSet<PathBuf>,
    /// Each process, and on Linux its status, which costs half as much to read while it stays open.
    processes: Vec<(u32, Option<File>)>,
    /// How all those looked at the last beat.
    signs: Option<Signs>,
    /// The last two lists of pids. A new process is so looked at twice, in case it has yet to `exec`.
    censuses: [BTreeSet<u32>; 2],
    /// How the folders of records looked at the last census.
    registers: Vec<String>,
    last_census: Option<Instant>,
    last_beat: Option<Instant>,
}

/// The fingerprint of each source, and for each process that runs, whether it is suspended.
type Signs = (Vec<String>, Vec<Option<bool>>);

impl Pulse {
    /// From now on it is that of `agents`. If it was not, it beats once more, since they may have
    /// changed while they were scanned.
    pub fn attach(&mut self, agents: &[Process], with_edits: bool) {
        let open = |agent: &Process| (agent.tool_pid, procfs::open_status(agent.tool_pid));
        self.processes = agents.iter().map(open).collect();
        self.sources.clear();
        for agent in agents {
            let of_tool = agent.in_state_files(|files| files.sources);
            self.sources.extend(of_tool.unwrap_or_default());
            let edits = agent.edits().filter(|_| with_edits);
            self.sources.extend(edits.map(|it| it.path().into()));
            if let Some(store) = agent.project.as_ref().map(|project| project.store()) {
                // A record is replaced, and never written in place, so its folder changes too.
                self.sources.insert(record::folder(&store.repository));
                self.sources
                    .extend([StateFile::Journal, StateFile::Bell].map(|it| store.file(it)));
            }
        }
    }

    /// Whether anything may have changed since it last said so. The first time, it has.
    pub fn beats(&mut self) -> bool {
        let fingerprints = self.sources.iter().map(|path| files::fingerprint_at(path));
        let signs = (
            fingerprints.collect(),
            self.processes.iter().map(vital_sign).collect(),
        );
        let beats = self.may_have_newcomer()
            || self.signs.as_ref() != Some(&signs)
            || is_due(self.last_beat, LONGEST_QUIET);
        if beats {
            self.signs = Some(signs);
            self.last_beat = Some(Instant::now());
        }
        beats
    }

    /// Whether a coding tool has started, or `tala run` may have.
    fn may_have_newcomer(&mut self) -> bool {
        if !is_due(self.last_census, CENSUS_PERIOD) {
            return false;
        }
        self.last_census = Some(Instant::now());
        if !procfs::is_mounted() {
            return true;
        }
        let pids = BTreeSet::from_iter(procfs::pids().unwrap_or_default());
        let has_new_tool = pids
            .difference(&self.censuses[0])
            .any(|&pid| procfs::is_tool(pid));
        self.censuses = [mem::take(&mut self.censuses[1]), pids];
        let listed = Repository::listed().into_iter();
        let registers = listed
            .map(|it| files::fingerprint_at(&record::folder(&it)))
            .collect();
        mem::replace(&mut self.registers, registers) != self.registers || has_new_tool
    }
}

fn is_due(last: Option<Instant>, period: Duration) -> bool {
    last.is_none_or(|last| last.elapsed() >= period)
}

/// Without `/proc`, only a scan tells that a process is suspended.
fn vital_sign((pid, status): &(u32, Option<File>)) -> Option<bool> {
    match status {
        Some(file) => Some(procfs::reread_status(file)?.is_suspended),
        None => (!sys::is_unused_pid((*pid).into())).then_some(false),
    }
}
