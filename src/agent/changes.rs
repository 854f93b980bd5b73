//! Tells in a few system calls for each agent whether a scan might find something new.

use std::collections::BTreeSet;
use std::mem;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::process::Process;
use super::record;
use super::system::{Census, Monitor};
use crate::os::files;
use crate::project::{Repository, StateFile};

/// How often the machine's pids are listed.
const CENSUS_PERIOD: Duration = Duration::from_secs(2);

/// Some changes leave no sign, as when a shell that has long been open runs `exec claude`.
const LONGEST_QUIET: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct ChangeDetector {
    sources: BTreeSet<PathBuf>,
    processes: Vec<Monitor>,
    /// How all those looked when it last said that they had changed.
    signs: Option<Signs>,
    census: Census,
    /// How the folders of records looked at the last census.
    registers: Vec<String>,
    last_census: Option<Instant>,
    last_change: Option<Instant>,
}

/// The fingerprint of each source, and for each process that runs, whether it is suspended.
type Signs = (Vec<String>, Vec<Option<bool>>);

impl ChangeDetector {
    /// From now on it watches `agents`. If they are new to it, it reports one more change, since they
    /// may have changed while they were scanned.
    pub fn attach(&mut self, agents: &[Process], with_edits: bool) {
        self.processes = agents.iter().map(|it| Monitor::new(it.tool_pid)).collect();
        self.sources.clear();
        for agent in agents {
            let of_tool = agent.in_state_files(|files| files.sources);
            self.sources.extend(of_tool.unwrap_or_default());
            let dialog = agent.connection().and_then(|it| it.dialog.as_ref());
            self.sources
                .extend(dialog.and_then(|it| Some(it.transcript.as_ref()?.to_path())));
            if with_edits && let Some(edits) = agent.edits() {
                self.sources.insert(edits.path().into());
            }
            if let Some(store) = agent.project.as_ref().map(|project| project.store()) {
                // A record is replaced, and never written in place, so its folder changes too.
                self.sources.insert(record::folder(&store.repository));
                self.sources.insert(store.file(StateFile::Journal));
            }
        }
    }

    /// Whether anything may have changed since it last said so. The first time, it has.
    pub fn has_changed(&mut self) -> bool {
        let fingerprints = self.sources.iter().map(|path| files::fingerprint_at(path));
        let signs = (
            fingerprints.collect(),
            self.processes.iter().map(Monitor::is_suspended).collect(),
        );
        let has_changed = self.may_have_newcomer()
            || self.signs.as_ref() != Some(&signs)
            || is_due(self.last_change, LONGEST_QUIET);
        if has_changed {
            self.signs = Some(signs);
            self.last_change = Some(Instant::now());
        }
        has_changed
    }

    /// Whether a coding tool has started, or `tala run` may have.
    fn may_have_newcomer(&mut self) -> bool {
        if !is_due(self.last_census, CENSUS_PERIOD) {
            return false;
        }
        self.last_census = Some(Instant::now());
        let has_new_tool = self.census.has_new_tool();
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
