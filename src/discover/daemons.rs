//! How each project's daemon is: by its `daemon.json` where that settles it, else by a probe.

use std::path::Path;
use std::time::Duration;

use super::probe::{self, Answer, Probe, Target};
use super::survey::Surveyed;
use super::walk::warning_for;
use crate::client;
use crate::error::Result;
use crate::os::threads;
use crate::project::{DaemonFile, Project, Store, Writer};
use crate::time;

/// What is known of one project's daemon.
#[derive(Clone, Default)]
pub struct Daemon {
    pub answer: Answer,
    /// As written in `daemon.json`.
    pub pid: Option<u64>,
    /// Why its `daemon.json` cannot be used, or why it cannot be reached.
    pub problem: Option<String>,
    /// Where to ask, unless its file settles the answer.
    target: Option<Target>,
    /// Whether a daemon of ours had that file locked.
    is_ours: bool,
}

/// The daemon of each project, in order. `shared` is the `daemon.json` of those that have none.
pub fn look_for(
    projects: &[Surveyed],
    shared: Option<&Path>,
    remote: bool,
    timeout: Duration,
) -> Result<Vec<Daemon>> {
    let mut without_file = Daemon::default();
    if let Some(path) = shared {
        without_file = read(path, remote)?.unwrap_or_default();
    }
    let mut daemons = vec![without_file; projects.len()];
    let mut indexes = Vec::from_iter(0..projects.len());
    indexes.retain(|&index| !projects[index].lacks_daemon_file);
    let read_own = |&index: &usize| read_own(&projects[index].project, remote);
    for (&index, own) in indexes.iter().zip(threads::map(&indexes, read_own)) {
        if let Some(own) = own? {
            daemons[index] = own;
        }
    }

    let targets = daemons.iter().filter_map(|daemon| daemon.target.clone());
    let answers = probe::probe_all(targets.collect(), timeout)?;
    let mut refused = Vec::new();
    for (daemon, found) in daemons.iter_mut().zip(projects) {
        if let Some(target) = &daemon.target {
            daemon.answer = answers[target].clone();
        }
        if daemon.is_ours && daemon.answer.probe == Probe::Refused {
            refused.push((daemon, found.project.store()));
        }
    }

    let socket = |store: &Store| Target::Socket(store.folder());
    let answers = probe::probe_all(refused.iter().map(|it| socket(&it.1)).collect(), timeout)?;
    refused.retain_mut(|(daemon, store)| {
        daemon.answer = answers.get(&socket(store)).cloned().unwrap_or_default();
        daemon.answer.probe == Probe::Refused
    });

    // A daemon that holds its lock and takes no connection is either just ending, or out of reach.
    time::poll(client::ENDING, || {
        refused.retain(|(_, store)| matches!(DaemonFile::of_live_daemon(store), Ok(Some(_))));
        Ok(refused.is_empty().then_some(()))
    })?;
    for (daemon, store) in refused {
        daemon.answer.probe = Probe::Unreachable;
        daemon.problem = Some(client::unreachable(&store).message);
    }
    Ok(daemons)
}

fn read_own(project: &Project, remote: bool) -> Result<Option<Daemon>> {
    if project.has_own_config() {
        return read(&project.daemon_file_path(), remote);
    }
    read(&project.store().daemon_file_path(), remote)
}

/// What the `daemon.json` at `path` says, if there is one.
fn read(path: &Path, remote: bool) -> Result<Option<Daemon>> {
    let mut daemon = Daemon::default();
    match DaemonFile::read(path) {
        Ok(None) => return Ok(None),
        Ok(Some(file)) if file.writer == Writer::Dead => daemon.answer.probe = Probe::Stale,
        Ok(Some(file)) => {
            daemon.pid = file.pid;
            daemon.is_ours = file.writer == Writer::Alive;
            daemon.target = Target::new(&file.host, file.port, remote);
            if daemon.target.is_none() {
                let why = format!("host {} is not loopback; --remote probes it", file.host);
                daemon.answer.probe = Probe::Remote;
                daemon.problem = Some(format!("{}: {why}", path.display()));
            }
        }
        Err(error) => {
            daemon.answer.probe = Probe::Invalid;
            daemon.problem = Some(warning_for(path, &error)?);
        }
    }
    Ok(Some(daemon))
}
