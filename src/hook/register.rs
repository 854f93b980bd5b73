//! Finding the agent that a hook runs for, and naming it when it is new.

use std::fs::File;
use std::path::Path;
use std::time::Duration;
use std::{env, thread};

use super::agent::{Agent, LOCK_PATIENCE};
use super::{Call, frame};
use crate::agent::{self, Host, Owner, Process, Registration};
use crate::error::Result;
use crate::os::files;
use crate::project::{Project, StateFile, git};
use crate::tools::hooks::Moment;

/// How long a waiter lets a deletion of the registrations go on, before it puts its own back.
pub const RESTORE_DELAY: Duration = Duration::from_millis(120);

/// The process that adopts those whose parent has ended.
const INIT: u32 = 1;

impl Call {
    /// The agent that it is about, registered if it is new. `None` if it is to get nothing.
    pub(super) fn find_agent(&self, project: Project, directory: &Path) -> Result<Option<Agent>> {
        let moment = self.event.moment;
        let session = &self.input.session_id;
        let mut known = Registration::all(&project);
        known.retain(|record| self.is_about(record));
        let was_known = !known.is_empty();
        known.retain(|record| record.owner.has_ended().is_ok_and(|ended| !ended));
        // At a start, the conversation may have been resumed by another process.
        if moment != Moment::Start && known.len() == 1 {
            return Ok(known.pop().map(|record| Agent { project, record }));
        }
        if moment == Moment::End {
            return Ok(None);
        }
        let is_prompted = matches!(moment, Moment::Start | Moment::Prompt);
        let agent = match Host::find(self.tool, session, directory, is_prompted)? {
            Host::Assistant => None,
            // Its shell may have gone to another project. The agent stays where its process is.
            Host::Agent(process) => {
                let project = process.project.clone().unwrap_or(project);
                self.register(project, process.tool_pid, Some(&process))?
            }
            // The tool may have ended meanwhile, and the parent that this one has now is no agent.
            Host::Other(_) if self.is_waiter => known.pop().map(|record| Agent { project, record }),
            Host::Other(pid) if pid == INIT || (was_known && !is_prompted) => None,
            Host::Other(pid) => self.register(project, pid, None)?,
        };
        // Only a start or a prompt changes the conversation. Any other is a subagent's.
        Ok(agent.filter(|agent| is_prompted || agent.record.session == *session))
    }

    fn is_about(&self, record: &Registration) -> bool {
        record.tool == self.tool.name && record.session == self.input.session_id
    }

    /// `process` is `None` if `pid` is a server, which may have several agents.
    fn register(
        &self,
        project: Project,
        pid: u32,
        process: Option<&Process>,
    ) -> Result<Option<Agent>> {
        let Some(owner) = Owner::new(pid, &project)? else {
            return Ok(None);
        };
        let has_started_earlier = self.event.moment != Moment::Start;
        if has_started_earlier && !project.store().file(StateFile::Agents).exists() {
            // The registrations may have been deleted, and the waiters remember the names.
            thread::sleep(2 * RESTORE_DELAY);
        }
        let _lock = prepare_folder(&project)?;
        let mut taken = Vec::new();
        let mut ended = Vec::new();
        for record in Registration::all(&project) {
            let is_its_own = process.is_some() || self.is_about(&record) || self.input.continues();
            if record.owner == owner && record.tool == self.tool.name && is_its_own {
                return Ok(Some(Agent { project, record }));
            }
            if record.owner.has_ended()? {
                ended.push(record);
            } else {
                taken.push(record.name);
            }
        }
        if let Some(process) = process.filter(|_| has_started_earlier) {
            reserve_for_elders(process, &project, &mut taken)?;
        }
        let spec = match process {
            Some(process) => process.agent.clone(),
            None => env::var("TALA_AGENT")
                .ok()
                .filter(|name| !name.is_empty() && frame::is_plain(name)),
        };
        let resumed = ended.iter().find(|record| {
            self.is_about(record) && record.spec == spec && !taken.contains(&record.name)
        });
        let name = match resumed {
            Some(record) => record.name.clone(),
            None => free_name(spec.as_deref().unwrap_or(self.tool.name), &taken),
        };
        // The others stay for the sake of a resume, unless that names them anyway.
        for record in ended {
            if record.name == name
                || self.is_about(&record)
                || record.spec.as_ref() == Some(&record.name)
            {
                record.remove();
            }
        }
        if process.is_some() {
            forget_in_other_checkouts(&project, pid)?;
        }
        let record = Registration {
            spec,
            is_shared: process.is_none(),
            ..Registration::new(&project, owner, self.tool, &self.input.session_id, name)?
        };
        record.store()?;
        Ok(Some(Agent { project, record }))
    }
}

impl Agent {
    /// Puts the record back after its folder has been deleted, as by `git clean`.
    pub fn restore(&mut self) -> Result<()> {
        let _lock = prepare_folder(&self.project)?;
        let mut taken = Vec::new();
        for record in Registration::all(&self.project) {
            if record.owner == self.record.owner {
                self.record = record;
                return Ok(());
            }
            taken.push(record.name);
        }
        if taken.contains(&self.record.name) {
            let base = self.record.spec.as_ref().unwrap_or(&self.record.tool);
            self.record.name = free_name(base, &taken);
            self.record.is_introduced = false;
        }
        self.record.store()
    }
}

/// Takes the names that the older agents beside `process` had, if their records are lost too.
fn reserve_for_elders(process: &Process, project: &Project, taken: &mut Vec<String>) -> Result<()> {
    for other in agent::processes_in(&project.root)? {
        let is_elder = (other.started_at, other.pid) < (process.started_at, process.pid);
        if let Some(tool) = other
            .tool
            .filter(|_| is_elder && other.registration.is_none())
        {
            taken.push(free_name(
                other.agent.as_deref().unwrap_or(tool.name),
                taken,
            ));
        }
    }
    Ok(())
}

/// Removes what an agent has left behind, if it has moved here from another worktree.
fn forget_in_other_checkouts(project: &Project, pid: u32) -> Result<()> {
    let Some(checkout) = git::Checkout::around(&project.root) else {
        return Ok(());
    };
    let worktrees = checkout.worktrees();
    let worktrees = worktrees.iter().filter_map(|top| Project::at(top));
    let checkouts = worktrees.chain(project.in_main_checkout());
    for other in checkouts.filter(|other| other != project) {
        let owner = Owner::new(pid, &other)?;
        for record in Registration::all(&other) {
            if Some(&record.owner) == owner.as_ref() {
                record.remove();
            }
        }
    }
    Ok(())
}

/// Makes the folder of registrations, and takes the lock under which names are given.
fn prepare_folder(project: &Project) -> Result<File> {
    project.store().prepare()?;
    files::private_folder(&project.store().file(StateFile::Agents))?;
    files::lock(&project.store().file(StateFile::AgentsLock), LOCK_PATIENCE)
}

/// `base`, else `base-2`, and so on.
fn free_name(base: &str, taken: &[String]) -> String {
    let mut name = base.to_owned();
    let mut number = 1;
    while taken.contains(&name) {
        number += 1;
        name = format!("{base}-{number}");
    }
    name
}
