//! The agent that a hook runs for: finding it, naming it when it is new, and its messages.

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use super::{Input, frame};
use crate::error::{Code, Error, Result};
use crate::hash;
use crate::messaging::{self, Backlog, Messenger, Speaker};
use crate::os::files;
use crate::presence::{Host, Owner, Process, Registration};
use crate::project::{DEFAULT_WAKE_LIMIT, Project, StateFile};
use crate::session::{Identity, Inbox};
use crate::time::Timestamp;
use crate::tools::Tool;
use crate::tools::hooks::Moment;
use crate::tools::state::State;

/// How long one hook waits for another.
const LOCK_PATIENCE: Duration = Duration::from_millis(700);

/// Other projects are looked at this often even if no bell has rung, in case a ring was lost.
const SWEEP_MILLIS: u64 = 60_000;

pub struct Agent {
    pub project: Project,
    pub record: Registration,
}

/// Messages that are ready to be shown. They stay unread until [`Delivery::acknowledge`].
pub struct Delivery {
    pub text: String,
    backlog: Backlog,
}

impl Delivery {
    /// If this fails, the messages come again.
    pub fn acknowledge(self) {
        self.backlog.acknowledge();
    }
}

impl Agent {
    /// The agent that `input` is about, registered if it is new. `None` if it is to get nothing.
    pub fn find(
        tool: &'static Tool,
        moment: Moment,
        input: &Input,
        project: Project,
        directory: &Path,
    ) -> Result<Option<Self>> {
        let mut known = Registration::all(&project);
        known.retain(|record| record.tool == tool.name && record.session == input.session_id);
        known.retain(|record| record.owner.has_ended().is_ok_and(|ended| !ended));
        // At a start, the conversation may have been resumed by another process.
        if moment != Moment::Start && known.len() == 1 {
            return Ok(known.pop().map(|record| Self { project, record }));
        }
        if moment == Moment::End {
            return Ok(None);
        }
        let is_prompted = matches!(moment, Moment::Start | Moment::Prompt);
        let (project, pid, process) =
            match Host::find(tool, &input.session_id, directory, is_prompted)? {
                Host::Assistant => return Ok(None),
                Host::Other(pid) => (project, pid, None),
                // Its shell may have gone to another project. The agent stays where its process is.
                Host::Agent(process) => (
                    process.project.clone().unwrap_or(project),
                    process.tool_pid,
                    Some(*process),
                ),
            };
        let agent = Self::register(tool, input, project, pid, process.as_ref())?;
        // Only a start or a prompt changes the conversation. Any other is a subagent's.
        Ok(agent.filter(|agent| is_prompted || agent.record.session == input.session_id))
    }

    fn register(
        tool: &Tool,
        input: &Input,
        project: Project,
        pid: u32,
        process: Option<&Process>,
    ) -> Result<Option<Self>> {
        let Some(owner) = Owner::new(pid, &project)? else {
            return Ok(None);
        };
        let _lock = prepare_folder(&project)?;
        let is_shared = process.is_none();
        let mut taken = Vec::new();
        let mut earlier_name = None;
        for record in Registration::all(&project) {
            let is_same_session = record.tool == tool.name && record.session == input.session_id;
            if record.owner == owner
                && record.tool == tool.name
                && (!is_shared || is_same_session || input.continues())
            {
                return Ok(Some(Self { project, record }));
            }
            if record.owner.has_ended()? {
                earlier_name = earlier_name.or(is_same_session.then(|| record.name.clone()));
                record.remove();
            } else {
                taken.push(record.name);
            }
        }
        let spec = match process {
            Some(process) => process.agent.clone(),
            None => std::env::var("TALA_AGENT")
                .ok()
                .filter(|name| frame::is_plain(name) && !name.is_empty()),
        };
        let name = match &spec {
            Some(name) if process.is_some_and(|process| process.is_named_by_run) => name.clone(),
            _ => {
                // The project's own name is that of every command outside an agent.
                taken.extend(project.name().ok().filter(|name| name != tool.name));
                free_name(
                    spec.as_deref()
                        .or(earlier_name.as_deref())
                        .unwrap_or(tool.name),
                    &taken,
                )
            }
        };
        let now = Timestamp::now();
        let record = Registration {
            path: project
                .state(StateFile::Agents)
                .join(files::random_hex()? + ".json"),
            owner,
            tool: tool.name.into(),
            session: input.session_id.clone(),
            name,
            spec,
            born: now,
            is_shared,
            state: State::Idle,
            since: now,
            is_introduced: false,
            wakes: 0,
            is_braked: false,
            is_notified: false,
            subagents: 0,
            quiet: None,
        };
        record.store()?;
        Ok(Some(Self { project, record }))
    }

    /// Takes the agent's lock, and reads its record as it is now.
    pub fn lock(&mut self) -> Result<File> {
        let lock = files::lock(&self.record.lock_path(), LOCK_PATIENCE)?;
        let gone = || Error::at(Code::NotFound, &self.record.path, "the agent has ended");
        self.record = self.record.reload()?.ok_or_else(gone)?;
        Ok(lock)
    }

    /// Puts the record back after its folder has been deleted, as by `git clean`.
    pub fn restore(&self) -> Result<()> {
        let _lock = prepare_folder(&self.project)?;
        self.record.store()
    }

    pub fn set_state(&mut self, state: State) {
        if self.record.state != state {
            self.record.state = state;
            self.record.since = Timestamp::now();
        }
    }

    /// Counts a turn that its user did not ask for.
    pub fn count_wake(&mut self) {
        let limit = self.project.wake_limit().unwrap_or(DEFAULT_WAKE_LIMIT);
        self.record.wakes += 1;
        self.record.since = Timestamp::now();
        self.record.is_braked = limit > 0 && self.record.wakes >= limit;
    }

    /// What changes when it may have a new message.
    fn signals(&self) -> String {
        let sweep = Timestamp::now().millis() / SWEEP_MILLIS;
        let root = self.project.root.display();
        hash::hex(format!("{} {root} {sweep}", messaging::signals(&self.project)).as_bytes())
    }

    /// Whether nothing has happened since it last had no message.
    pub fn is_quiet(&self) -> bool {
        self.record
            .quiet
            .as_ref()
            .is_some_and(|quiet| *quiet == self.signals())
    }

    fn messenger(&self, patience: Duration) -> Result<Messenger> {
        let speaker = Speaker {
            home: Some(self.project.clone()),
            identity: Identity::of(&self.project, Some(&self.record.name))?,
            born: Some(self.record.born),
            native: true,
        };
        Ok(Messenger::of(speaker, &self.project.root, patience))
    }

    pub fn introduction(&self) -> Result<String> {
        let name = self.record.name.as_str();
        let address = self
            .messenger(Duration::ZERO)?
            .book
            .address(&self.project, Some(name));
        let choices = [address, format!("{name}@.")];
        let shown = choices.iter().find(|address| frame::is_plain(address));
        Ok(frame::introduction(
            shown.map_or("an agent of this checkout", String::as_str),
        ))
    }

    /// The projects that hold unread messages for it. It starts no daemon.
    fn holders(&mut self, messenger: &mut Messenger) -> Result<Vec<(Project, Inbox)>> {
        let signals = self.signals();
        if self.record.quiet.as_ref() == Some(&signals) {
            return Ok(Vec::new());
        }
        let holders = messenger.holders_of_unread()?;
        let is_sure = holders.is_empty() && messenger.speaker()?.is_rung_by_all();
        self.record.quiet = is_sure.then_some(signals);
        Ok(holders)
    }

    pub fn has_unread(&mut self) -> Result<bool> {
        let mut messenger = self.messenger(Duration::ZERO)?;
        Ok(!self.holders(&mut messenger)?.is_empty())
    }

    /// As many of its unread messages as fit, if it has any.
    pub fn collect(&mut self, patience: Duration) -> Result<Option<Delivery>> {
        let mut messenger = self.messenger(patience)?;
        let holders = self.holders(&mut messenger)?;
        let mut backlog = messenger.fetch(holders);
        let mut text = String::new();
        while text.len() < frame::ROOM
            && let Some(received) = backlog.take(&mut messenger)
        {
            text += &frame::message(&received, &messenger);
        }
        Ok((!text.is_empty()).then_some(Delivery { text, backlog }))
    }
}

/// Makes the folder of registrations, and takes the lock under which names are given.
fn prepare_folder(project: &Project) -> Result<File> {
    project.prepare_state()?;
    files::private_folder(&project.state(StateFile::Agents))?;
    files::lock(&project.state(StateFile::AgentsLock), LOCK_PATIENCE)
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
