//! Which agent a call of a hook is for.
//!
//! Each step costs more than the last: the record of the conversation, then the processes above the
//! hook, and only for an agent that needs a name, every process.

use std::env;
use std::path::Path;

use super::agent::Agent;
use super::call::Call;
use crate::agent::{self, Process, Record, Register, Running};
use crate::error::Result;
use crate::project::{Project, Store};
use crate::tools::hooks::Moment;

/// The process that adopts those whose parent has ended.
const INIT: u32 = 1;

/// What the process table says of a call.
#[allow(clippy::large_enum_variant, reason = "there is only ever one")]
enum Finding {
    /// No record has to change, and the call is for this agent, if for any.
    Known(Option<Agent>),
    /// The process is to be recorded in this store.
    New(Process, Store),
}

impl Call<'_> {
    /// The agent that it is for, which is recorded if it is new or has moved. `None` if it is
    /// outside a project, or for something else.
    pub(super) fn agent(&self) -> Result<Option<Agent>> {
        let is_set = |name| env::var_os(name).is_some();
        if self.hooks.foreign_variables.iter().any(is_set) || self.is_vouched_for() == Some(false) {
            return Ok(None);
        }
        let directories = self.directory().into_iter().chain(self.started_in());
        for directory in directories.flat_map(|directory| directory.canonicalize()) {
            let Some(store) = Project::nearest(&directory).map(|project| project.store()) else {
                continue;
            };
            let living = self.living(&store);
            // An agent keeps its hooks when its checkout goes to a branch without the config.
            if living.is_empty() && !self.may_act_in(&directory) {
                continue;
            }
            if self.is_settled(&living, &store)
                || self.moment == Moment::End
                || self.is_in_subagent()
            {
                return Ok(self.last_agent(living, &store));
            }
            return self.agent_by_process(&store, &directory);
        }
        Ok(None)
    }

    fn agent_by_process(&self, near: &Store, directory: &Path) -> Result<Option<Agent>> {
        if self.moment != Moment::Start {
            let above = agent::scan_above(std::process::id(), near)?;
            if let Finding::Known(agent) = self.find(&above, near, directory) {
                return Ok(agent);
            }
        }
        let running = agent::scan(Some(near))?;
        match self.find(&running, near, directory) {
            Finding::Known(agent) => Ok(agent),
            Finding::New(process, store) => {
                let register = Register::open(&store, &running.agents)?;
                let record = register.connect(&process, &self.conversation())?;
                Ok(record.and_then(|record| Agent::new(&store, record, self.log)))
            }
        }
    }

    /// `near` is the store of `directory`.
    fn find(&self, running: &Running, near: &Store, directory: &Path) -> Finding {
        let (session, is_prompted) = (self.session(), self.conversation().is_prompted);
        let Some(process) =
            agent::hook_process(self.tool, session, directory, is_prompted, running)
        else {
            return Finding::Known(None);
        };
        let mut recorded = self.last_agent(self.living(near), near);
        let mut store = near.clone();
        if process.is_shared {
            // If the tool has ended meanwhile, the parent that this process has now is no agent.
            let was_known = !self.records(near).is_empty();
            if self.options.wake || process.pid == INIT || (was_known && !is_prompted) {
                return Finding::Known(recorded);
            }
            // A server has no agent before it has a conversation, and a borrower never has one.
            if session.is_empty() || self.is_vouched_for().is_none() {
                return Finding::Known(None);
            }
        } else if let Some(project) = Project::nearest(&process.directory)
            && (process.connection().is_some() || self.may_act_in(&project.root))
        {
            // Its shell may have gone to another project. The agent stays where its process is.
            store = project.store();
        }
        let living = self.living(&store);
        if self.is_settled(&living, &store) {
            return Finding::Known(self.last_agent(living, &store));
        }
        // A second conversation that no user has begun is a subagent's.
        if !is_prompted && process.connection().is_some_and(|it| it.session != session) {
            return Finding::Known(None);
        }
        // It moves only once it has been given what came for it at its old address.
        if self.moment != Moment::Start
            && let Some(agent) = &mut recorded
            && agent.home != store
            && agent.has_unread(super::PATIENCE).unwrap_or(false)
        {
            return Finding::Known(recorded);
        }
        Finding::New(process, store)
    }

    fn last_agent(&self, mut records: Vec<Record>, near: &Store) -> Option<Agent> {
        Agent::new(near, records.pop()?, self.log)
    }

    fn session(&self) -> &str {
        self.conversation().session
    }

    /// The records of its conversation in the repository of `store`.
    fn records(&self, store: &Store) -> Vec<Record> {
        Record::of_session(&store.repository, self.tool.name, self.session())
    }

    /// Those whose tool runs.
    fn living(&self, store: &Store) -> Vec<Record> {
        let mut records = self.records(store);
        records.retain(|record| record.live_connection().is_some());
        records
    }

    /// Whether the `living` records are one, in `store`, that needs no check. At a start, the
    /// conversation may have been resumed by another process.
    fn is_settled(&self, living: &[Record], store: &Store) -> bool {
        self.moment != Moment::Start && matches!(living, [only] if only.seat.store == store.name())
    }

    fn may_act_in(&self, directory: &Path) -> bool {
        self.options.everywhere || Project::nearest_set_up(directory).is_some()
    }

    /// Where others borrow the tool's hooks: whether its own variable names this conversation, if
    /// that is set. A borrower has none, or that of the agent which has started it.
    fn is_vouched_for(&self) -> Option<bool> {
        if !self.hooks.is_borrowed {
            return Some(true);
        }
        Some(env::var_os(self.tool.session_variable?)? == self.session())
    }
}
