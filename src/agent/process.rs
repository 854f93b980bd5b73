//! A running agent, as one look at the machine shows it.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::edits::Edits;
use super::record::{Connection, Record};
use super::system;
use super::table::{Row, Table};
use crate::os::sys;
use crate::project::{Project, trusted_command};
use crate::time::Timestamp;
use crate::tools::hooks::Launch;
use crate::tools::state::{Instance, Labels, State, StateFiles};
use crate::tools::{Tool, settings};

#[derive(Clone)]
pub struct Process {
    /// The outermost of its processes.
    pub pid: u32,
    /// All of them, the outermost first.
    pub pids: Vec<u32>,
    /// The outermost that is its tool's, and no wrapper's.
    pub tool_pid: u32,
    /// With the pid, it tells this process from any other.
    pub birth: String,
    /// Whether it runs as the same user as tala.
    pub is_own: bool,
    /// Whether it is a server that `tala ps` does not list, such as the one behind an editor.
    pub is_shared: bool,
    /// The id that `tala run` or its tool's `--agent` gave it, which may be that of a spec.
    pub agent: Option<String>,
    /// The name that it sends and receives under, unless that is its project's.
    pub(super) name: Option<String>,
    pub tool: Option<&'static Tool>,
    /// The value of its tool's `settings_flag`, which may hold secrets.
    pub(super) settings: Option<String>,
    pub is_headless: bool,
    /// Whether its command line has a word that is no flag, such as a prompt.
    pub(super) has_operand: bool,
    /// Whether it is given its prompts as a stream.
    pub(super) takes_stream: bool,
    pub started_at: Timestamp,
    /// The path of its terminal.
    pub tty: Option<String>,
    /// Where it works.
    pub directory: PathBuf,
    pub project: Option<Project>,
    pub state: State,
    pub since: Option<Timestamp>,
    /// Why it is `waiting` although its turn is over: that has failed, or it is braked.
    pub(super) trouble: Option<String>,
    /// Its tool's id for the conversation, if that is known.
    pub session: Option<String>,
    /// It has a connection only while the tool that made that runs.
    pub record: Option<Record>,
    /// What its tool's file needs to know of it.
    pub(super) instance: Option<Instance>,
}

/// What runs on this machine.
#[derive(Default)]
pub struct Running {
    /// By pid.
    pub agents: Vec<Process>,
    /// The projects in whose store a process works, as a daemon does.
    pub daemons: Vec<Project>,
    /// Whether a sandbox or a container keeps some out of sight.
    pub hides_agents: bool,
    /// It has this process and its ancestors too.
    pub(super) table: Table,
}

impl Running {
    /// The agent that the process `pid` is a part of.
    pub fn agent_of(&self, pid: u32) -> Option<&Process> {
        self.agents.iter().find(|agent| agent.pids.contains(&pid))
    }

    /// The nearest agent above this process.
    pub fn agent_above(&self) -> Option<&Process> {
        let mut above = self.table.ancestors(std::process::id());
        above.find_map(|pid| self.agent_of(pid))
    }

    /// The command that runs the tool of the process `pid` again, with no arguments yet.
    pub fn command_of(&self, pid: u32) -> Option<Command> {
        let Row {
            arguments, tool, ..
        } = self.table.rows.get(&pid)?;
        let script_end = arguments
            .len()
            .saturating_sub(tool.as_ref()?.arguments.len());
        let mut command = trusted_command(system::program(pid)?);
        // The program may be an interpreter.
        command.args(arguments.get(1..script_end).unwrap_or_default());
        Some(command)
    }
}

impl Process {
    /// What the process table alone says of the process `pid`.
    pub(super) fn new(pid: u32, row: &Row) -> Self {
        Self {
            pid,
            pids: vec![pid],
            tool_pid: pid,
            birth: row.birth.clone(),
            is_own: row.user == sys::user(),
            is_shared: false,
            agent: None,
            name: None,
            tool: None,
            settings: None,
            is_headless: false,
            has_operand: false,
            takes_stream: false,
            started_at: row.started_at,
            tty: row.tty.clone(),
            directory: PathBuf::new(),
            project: None,
            state: State::Unknown,
            since: None,
            trouble: None,
            session: None,
            record: None,
            instance: None,
        }
    }

    /// Whether `other` is the same agent, as another look shows it.
    pub fn is(&self, other: &Self) -> bool {
        self.pid == other.pid && self.birth == other.birth
    }

    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The name that it sends and receives under: its own, or else its project's.
    pub fn mail_name(&self) -> String {
        let of_project = || self.project.as_ref()?.name().ok();
        self.name.clone().or_else(of_project).unwrap_or_default()
    }

    pub fn connection(&self) -> Option<&Connection> {
        self.record.as_ref()?.connection.as_ref()
    }

    /// The setting on its command line by which its user takes no messages from other agents.
    pub(super) fn refusal_by_flag(&self) -> Option<String> {
        let settings = settings::from_argument(self.settings.as_ref()?, &self.directory);
        self.tool?.hooks.as_ref()?.settings.refusal?(&settings)
    }

    /// What its tool's files say, and else its hooks.
    pub fn labels(&self) -> Labels {
        let of_files = self.in_state_files(|files| files.labels);
        let of_hooks = self.connection().map(|it| it.labels.clone());
        let mut labels = of_files
            .unwrap_or_default()
            .or(of_hooks.unwrap_or_default());
        labels.waiting_for.take_if(|_| self.state != State::Waiting);
        labels.waiting_for = self.trouble.clone().or(labels.waiting_for);
        labels
    }

    /// Its state, but idle whenever its turn is over.
    pub fn turn_state(&self) -> State {
        self.trouble.as_ref().map_or(self.state, |_| State::Idle)
    }

    /// Whether it is a connected run that has taken no name.
    pub fn is_one_shot(&self) -> bool {
        self.record.as_ref().is_some_and(|it| it.name().is_none())
    }

    /// Whether it ends after one answer. Only one of its hooks can tell, by its variables.
    pub(super) fn ends_after_answer(&self) -> bool {
        let launch = Launch {
            is_headless: self.is_headless,
            has_operand: self.has_operand,
            has_read_all_input: system::has_read_all_input(self.tool_pid),
        };
        let hooks = self.tool.and_then(|tool| tool.hooks.as_ref());
        !self.takes_stream && hooks.is_some_and(|it| (it.is_one_shot)(&launch))
    }

    /// Runs the function of its tool's state files that `pick` gives.
    pub(super) fn in_state_files<T>(
        &self,
        pick: impl Fn(&StateFiles) -> fn(&Path, &Instance) -> T,
    ) -> Option<T> {
        let tool = self.tool?;
        let instance = Instance {
            session: self.session.clone(),
            ..self.instance.clone()?
        };
        let folder = instance.folder.clone().or_else(|| tool.folder.path())?;
        Some(pick(tool.state_files.as_ref()?)(&folder, &instance))
    }

    pub fn edits(&self) -> Option<Edits> {
        Edits::of(self.record.as_ref()?)
    }

    /// Whether it works at or below `root`, and in no other project with a config that lies there.
    pub fn is_in(&self, root: &Path) -> bool {
        match &self.project {
            Some(project) if project.root == root => true,
            Some(project) if project.root.starts_with(root) => !project.has_own_config(),
            _ => self.directory.starts_with(root),
        }
    }
}

/// `base`, else `base-2`, and so on.
pub fn free_name(base: &str, taken: &[String]) -> String {
    let mut name = base.to_owned();
    let mut number = 1;
    while taken.contains(&name) {
        number += 1;
        name = format!("{base}-{number}");
    }
    name
}
