//! How each project's daemon is: by its `daemon.json` where that settles it, else by a probe.

use std::collections::HashMap;
use std::io;
use std::path::Path;

use super::probe::{self, Answer, Target};
use super::survey::Surveyed;
use super::walk::trouble;
use super::{Options, Probe};
use crate::client;
use crate::error::Result;
use crate::os::threads;
use crate::project::{DaemonFile, Project, Writer};
use crate::time;

/// A daemon, and what is wrong with the way to it.
pub struct DaemonState {
    pub answer: Answer,
    /// As written in `daemon.json`.
    pub pid: Option<u64>,
    pub problem: Option<String>,
}

/// What a `daemon.json` says.
#[derive(Clone)]
enum Verdict {
    Settled(Probe, Option<String>),
    Ask {
        target: Target,
        pid: Option<u64>,
        is_ours: bool,
    },
}

/// The state of each project's daemon, in order. Each distinct address is asked once.
pub fn states(projects: &[Surveyed], options: &Options) -> Result<Vec<DaemonState>> {
    let verdicts = verdicts(projects, options)?;
    let mut targets = Vec::new();
    let mut indexes = HashMap::new();
    for verdict in &verdicts {
        if let Verdict::Ask { target, .. } = verdict {
            indexes.entry(target.clone()).or_insert_with(|| {
                targets.push(target.clone());
                targets.len() - 1
            });
        }
    }
    let answers = probe::probe_all(&targets, options.timeout)?;
    let mut states = Vec::with_capacity(projects.len());
    let mut refused = Vec::new();
    for (index, verdict) in verdicts.into_iter().enumerate() {
        states.push(match verdict {
            Verdict::Settled(probe, problem) => DaemonState {
                answer: Answer::failed(probe, None),
                pid: None,
                problem,
            },
            Verdict::Ask {
                target,
                pid,
                is_ours,
            } => {
                let answer = answers[indexes[&target]].clone();
                if is_ours && answer.probe == Probe::Refused {
                    refused.push(index);
                }
                DaemonState {
                    answer,
                    pid,
                    problem: None,
                }
            }
        });
    }
    // A daemon that holds its lock and takes no connection is either just ending, or out of reach.
    time::poll(client::ENDING, || {
        refused.retain(|&index| is_alive(&projects[index].project));
        Ok(refused.is_empty().then_some(()))
    })?;
    for index in refused {
        states[index].answer.probe = Probe::Unreachable;
        states[index].problem = Some(client::unreachable(&projects[index].project.store()).message);
    }
    Ok(states)
}

fn is_alive(project: &Project) -> bool {
    DaemonFile::of_live_daemon(&project.store()).is_ok_and(|file| file.is_some())
}

fn verdicts(projects: &[Surveyed], options: &Options) -> Result<Vec<Verdict>> {
    let mut without_file = Verdict::Settled(Probe::Absent, None);
    if let Some(path) = &options.shared
        && let Some(read) = DaemonFile::read(path).transpose()
    {
        without_file = judge(read, path, options)?;
    }
    let mut verdicts = vec![without_file; projects.len()];
    let mut indexes = Vec::from_iter(0..projects.len());
    indexes.retain(|&index| !projects[index].lacks_daemon_file);
    let judge_file = |&index: &usize| {
        let project = &projects[index].project;
        let path = if project.has_own_config() {
            project.daemon_file_path()
        } else {
            project.store().daemon_file_path()
        };
        let read = DaemonFile::read(&path).transpose()?;
        Some(judge(read, &path, options))
    };
    for (&index, verdict) in indexes.iter().zip(threads::map(&indexes, judge_file)) {
        if let Some(verdict) = verdict {
            verdicts[index] = verdict?;
        }
    }
    Ok(verdicts)
}

/// Judges what was `read` from the file at `path`.
fn judge(read: io::Result<DaemonFile>, path: &Path, options: &Options) -> Result<Verdict> {
    let file = match read {
        Ok(file) if file.writer == Writer::Dead => return Ok(Verdict::Settled(Probe::Stale, None)),
        Ok(file) => file,
        Err(error) => {
            let problem = trouble(path, &error)?;
            return Ok(Verdict::Settled(Probe::Invalid, Some(problem)));
        }
    };
    let Some(target) = Target::new(&file.host, file.port, options.remote) else {
        let problem = format!(
            "{}: host {} is not loopback; --remote probes it",
            path.display(),
            file.host
        );
        return Ok(Verdict::Settled(Probe::Remote, Some(problem)));
    };
    Ok(Verdict::Ask {
        target,
        pid: file.pid,
        is_ours: file.writer == Writer::Alive,
    })
}
