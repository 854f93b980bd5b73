//! What differs from an earlier discover, for cron.
//!
//! A run boils its projects down to a set of facts, such as "this agent runs here". A fact that is
//! new makes one event, and a fact that is gone makes its opposite.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::neighbours::Neighbour;
use super::specs;
use crate::error::{AtPath, Code, Error, Result};
use crate::keyword::keyword_enum;
use crate::os::files;
use crate::project::ExactPath;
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
#[derive(Clone, Default, Deserialize, Serialize)]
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
        let path = path
            .canonicalize()
            .or_else(|_| std::path::absolute(path))
            .at(path)?;
        // This first reading keeps a lock file from appearing beside a file that is refused.
        Self::read(&path)?;
        path.parent().map(Path::metadata).transpose().at(&path)?;
        let lock = files::lock(&files::with_suffix(&path, ".lock"), LOCK_PATIENCE)?;
        Ok(Self {
            before: Self::read(&path)?,
            path,
            _lock: lock,
        })
    }

    fn read(path: &Path) -> Result<Snapshot> {
        // Such as one from mktemp.
        if path
            .metadata()
            .is_ok_and(|metadata| metadata.is_file() && metadata.len() == 0)
        {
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
            add_facts(neighbour, &mut now.discovered)?;
        }
        print(&events(&self.before, &now))?;
        now.save(&self.path)
    }
}

fn add_facts(neighbour: &Neighbour, facts: &mut Vec<Fact>) -> Result<()> {
    let mut add = |kind, key, details| {
        let project = ExactPath::new(&neighbour.project.root);
        facts.push(Fact {
            project,
            kind,
            key,
            details,
        });
    };
    add(EventKind::ProjectAdded, String::new(), Details::default());
    if neighbour.daemon.answer.probe.is_running() {
        let pid = neighbour.daemon.pid;
        let key = pid.unwrap_or_default().to_string();
        add(
            EventKind::DaemonStarted,
            key,
            Details {
                pid,
                ..Details::default()
            },
        );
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
            let since = agent.since.unwrap_or_default();
            add(
                EventKind::AgentWaiting,
                format!("{key} {since}"),
                details.clone(),
            );
        }
        add(EventKind::AgentStarted, key, details);
    }
    for broken in specs::broken(&neighbour.project)? {
        let details = Details {
            id: Some(broken.id),
            message: Some(broken.message),
            ..Details::default()
        };
        add(EventKind::SpecBroken, broken.path, details);
    }
    Ok(())
}

fn events(before: &Snapshot, now: &Snapshot) -> Vec<Event> {
    fn index(snapshot: &Snapshot) -> BTreeMap<(&ExactPath, EventKind, &str), &Fact> {
        let mut facts = BTreeMap::new();
        for fact in &snapshot.discovered {
            facts.insert((&fact.project, fact.kind, &*fact.key), fact);
        }
        facts
    }
    let old = index(before);
    let new = index(now);
    let mut changes = Vec::new();
    for (_, fact) in old.iter().filter(|(key, _)| !new.contains_key(key)) {
        let project_remains = new.contains_key(&(&fact.project, EventKind::ProjectAdded, ""));
        let opposite = match fact.kind {
            EventKind::ProjectAdded => EventKind::ProjectRemoved,
            EventKind::DaemonStarted => EventKind::DaemonStopped,
            EventKind::AgentStarted => EventKind::AgentExited,
            EventKind::SpecBroken if project_remains => EventKind::SpecFixed,
            _ => continue,
        };
        changes.push((
            &fact.project,
            opposite,
            Details {
                message: None,
                ..fact.details.clone()
            },
        ));
    }
    for (_, fact) in new.iter().filter(|(key, _)| !old.contains_key(key)) {
        changes.push((&fact.project, fact.kind, fact.details.clone()));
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
