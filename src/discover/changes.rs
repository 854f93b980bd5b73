//! What differs from an earlier discover, for cron.
//!
//! A run boils its projects down to a set of facts, such as "this agent runs here". A fact that is
//! new makes one event, and a fact that is gone makes its opposite.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::neighbours::Neighbour;
use crate::error::{AtPath, Code, Error, Result};
use crate::keyword::keyword_enum;
use crate::os::files;
use crate::project::{ExactPath, Project};
use crate::registry::{Filter, Registry, Severity};
use crate::time::Timestamp;
use crate::tools::state::State;
use crate::versioned::VersionedFile;

/// How long one run waits for another.
const LOCK_PATIENCE: Duration = Duration::from_secs(600);

keyword_enum! {
    /// In the order that one project's events are printed.
    EventKind {
        ProjectAdded = "project_added",
        AgentExited = "agent_exited",
        DaemonStopped = "daemon_stopped",
        DaemonStarted = "daemon_started",
        AgentStarted = "agent_started",
        AgentWaiting = "agent_waiting",
        SpecFixed = "spec_fixed",
        SpecBroken = "spec_broken",
        ProjectRemoved = "project_removed",
    }
}

/// What an event is about, beyond its project.
#[derive(Clone, Default, Deserialize, PartialEq, Serialize)]
pub struct Details {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pid: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

#[derive(Serialize)]
pub struct Event {
    pub event: EventKind,
    pub project: String,
    pub at: Timestamp,
    #[serde(flatten)]
    pub details: Details,
}

#[derive(Deserialize, Serialize)]
struct Fact {
    project: ExactPath,
    /// The event that it makes when it is new.
    kind: EventKind,
    /// What tells it from the other facts of that kind in the project.
    key: String,
    details: Details,
}

/// The content of the file.
#[derive(Default, Deserialize, Serialize)]
struct Snapshot {
    discovered: Vec<Fact>,
}

impl VersionedFile for Snapshot {
    const VERSION: u64 = 1;
    const LIMIT: usize = 256 << 20;
}

/// The file of `--changes`. Other runs wait until this is dropped.
pub struct ChangeFile {
    path: PathBuf,
    before: Snapshot,
    _lock: File,
}

impl ChangeFile {
    /// Waits for its turn at `path`, and reads what the last run found.
    pub fn open(path: &Path) -> Result<Self> {
        let real = path.canonicalize().or_else(|_| std::path::absolute(path));
        let path = real.at(path)?;
        // This first reading keeps a lock file from appearing beside a file that is refused.
        Self::read(&path)?;
        // A missing folder is reported with the name that the user gave, not that of the lock.
        fs::metadata(path.parent().unwrap_or(&path)).at(&path)?;
        let lock = files::lock(&files::with_suffix(&path, ".lock"), LOCK_PATIENCE)?;
        Ok(Self {
            before: Self::read(&path)?,
            path,
            _lock: lock,
        })
    }

    fn read(path: &Path) -> Result<Snapshot> {
        // An empty file, such as one from mktemp, is a first run.
        if fs::metadata(path).is_ok_and(|it| it.is_file() && it.len() == 0) {
            return Ok(Snapshot::default());
        }
        match Snapshot::load(path) {
            Err(error) if error.code == Code::Corrupt => {
                let why = "holds something other than what `tala discover --changes` writes; name another file, or remove it";
                Err(Error::at(Code::Corrupt, path, why))
            }
            loaded => Ok(loaded?.unwrap_or_default()),
        }
    }

    /// Gives the events since the last run to `print`, and only if that succeeds, saves this run.
    pub fn advance(
        self,
        neighbours: &[Neighbour],
        print: impl FnOnce(&[Event]) -> Result<()>,
    ) -> Result<()> {
        let mut now = Snapshot::default();
        for neighbour in neighbours {
            now.add_running(neighbour);
            now.add_broken_specs(&neighbour.project)?;
        }
        print(&events(&self.before, &now))?;
        now.save(&self.path)
    }
}

impl Snapshot {
    fn add(&mut self, project: &Project, kind: EventKind, key: String, details: Details) {
        self.discovered.push(Fact {
            project: ExactPath::new(&project.root),
            kind,
            key,
            details,
        });
    }

    /// Adds the project itself, its daemon and its agents.
    fn add_running(&mut self, neighbour: &Neighbour) {
        let mut add = |kind, key, details| self.add(&neighbour.project, kind, key, details);
        add(EventKind::ProjectAdded, String::new(), Details::default());
        if neighbour.daemon.answer.probe.is_running() {
            let details = Details {
                pid: neighbour.daemon.pid,
                ..Details::default()
            };
            let key = details.pid.unwrap_or_default().to_string();
            add(EventKind::DaemonStarted, key, details);
        }
        for agent in &neighbour.processes {
            let details = Details {
                pid: Some(agent.pid.into()),
                agent: agent.name().map(Into::into),
                tool: agent.tool.map(|tool| tool.name.into()),
                ..Details::default()
            };
            let key = format!("{} {}", agent.pid, agent.birth);
            if agent.state == State::Waiting {
                let key = format!("{key} {}", agent.since.unwrap_or_default());
                add(EventKind::AgentWaiting, key, details.clone());
            }
            add(EventKind::AgentStarted, key, details);
        }
    }

    /// Adds each file with an agent that has an error, cannot be read, or is refused by its tool.
    fn add_broken_specs(&mut self, project: &Project) -> Result<()> {
        let settings = project.registry_settings().unwrap_or_default();
        let registry = Registry::read(&project.root, &settings)?;
        let mut paths = HashSet::new();
        for id in registry.filter(&Filter::default()) {
            let entry = &registry.entries()[id];
            let path = &entry.provenance.path;
            let problems = registry.problems(id);
            let error = problems.iter().find(|it| it.severity == Severity::Error);
            if let Some(problem) = error.or(entry.fault())
                && paths.insert(path)
            {
                let details = Details {
                    id: Some(entry.spec.id.clone()),
                    message: Some(format!("{path}:{}: {}", problem.line, problem.message)),
                    ..Details::default()
                };
                self.add(project, EventKind::SpecBroken, path.clone(), details);
            }
        }
        Ok(())
    }

    fn index(&self) -> BTreeMap<(&ExactPath, EventKind, &str), &Details> {
        let mut facts = BTreeMap::new();
        for fact in &self.discovered {
            facts.insert((&fact.project, fact.kind, &*fact.key), &fact.details);
        }
        facts
    }
}

/// How the value under one key differs between two maps.
pub enum Change<'a, V> {
    Gone(&'a V),
    Came(&'a V),
    /// It holds the new value.
    Differs(&'a V),
}

/// The differences between two maps. The keys that are gone come first.
pub fn compare<'a, K: Ord, V: PartialEq>(
    before: &'a BTreeMap<K, V>,
    now: &'a BTreeMap<K, V>,
) -> Vec<(&'a K, Change<'a, V>)> {
    let mut changes = Vec::new();
    for (key, old) in before {
        if !now.contains_key(key) {
            changes.push((key, Change::Gone(old)));
        }
    }
    for (key, new) in now {
        match before.get(key) {
            None => changes.push((key, Change::Came(new))),
            Some(old) if old != new => changes.push((key, Change::Differs(new))),
            Some(_) => {}
        }
    }
    changes
}

fn events(before: &Snapshot, now: &Snapshot) -> Vec<Event> {
    let (old, new) = (before.index(), now.index());
    let mut changes = Vec::new();
    for (&(project, kind, _), change) in compare(&old, &new) {
        match change {
            Change::Came(&details) => changes.push((project, kind, details.clone())),
            Change::Gone(&details) => {
                let project_remains = new.contains_key(&(project, EventKind::ProjectAdded, ""));
                let opposite = match kind {
                    EventKind::ProjectAdded => EventKind::ProjectRemoved,
                    EventKind::DaemonStarted => EventKind::DaemonStopped,
                    EventKind::AgentStarted => EventKind::AgentExited,
                    EventKind::SpecBroken if project_remains => EventKind::SpecFixed,
                    _ => continue,
                };
                let mut details = details.clone();
                details.message = None;
                changes.push((project, opposite, details));
            }
            Change::Differs(_) => {}
        }
    }
    changes.sort_by_key(|&(project, kind, _)| (project, kind));
    let at = Timestamp::now();
    let event = |(project, event, details): (&ExactPath, _, _)| Event {
        event,
        project: project.to_path().to_string_lossy().into(),
        at,
        details,
    };
    changes.into_iter().map(event).collect()
}
