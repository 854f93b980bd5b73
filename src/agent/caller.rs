//! Which agent this process works for: the one in whose shell, or as whose hook, it runs.

use std::cmp::Reverse;
use std::env;
use std::path::Path;

use super::classify::{Role, classify, is_shell};
use super::table::Table;
use super::{Process, Registration, marks, procfs, scan};
use crate::error::Result;
use crate::project::{Project, git};
use crate::time::Timestamp;
use crate::tools::{TOOLS, Tool};

/// Who runs a tala command.
pub enum Caller {
    /// An agent of a connected tool.
    Connected {
        project: Project,
        name: String,
        born: Timestamp,
    },
    /// An agent that its tool's `--agent` names.
    Named(String),
    /// An agent behind a server that it shares, and so may have another's `TALA_AGENT`.
    BehindServer(Option<String>),
    Unknown,
}

impl Caller {
    /// Looks among this process's ancestors. `home` is the project that it runs in.
    pub fn find(home: Option<&Project>) -> Result<Self> {
        let table = Table::of_ancestors()?;
        let own = std::process::id();
        let marked = home.map(marks::read).unwrap_or_default();
        let mut registrations = home.map(registrations_in).unwrap_or_default();
        let mut found = Self::Unknown;
        let mut innermost = None;
        for pid in [own].into_iter().chain(table.ancestors(own)) {
            let Some(row) = table.rows.get(&pid) else {
                break;
            };
            let process = classify(&row.arguments);
            let workplace = process
                .as_ref()
                .and(row.cwd.as_deref())
                .and_then(Project::nearest);
            if let Some(project) = workplace.as_ref().filter(|&project| Some(project) != home) {
                registrations.extend(registrations_in(project));
            }
            if let Some(process) = process
                .as_ref()
                .filter(|process| process.role == Role::SharedServer)
            {
                return Self::behind_server(process.tool, innermost, home, &registrations);
            }
            if let Some(connected) = Self::connected(&registrations, |agent| {
                !agent.is_shared && agent.owner.is(pid, &table)
            }) {
                return Ok(connected);
            }
            if marked.iter().any(|(_, mark)| mark.owner.is(pid, &table)) {
                return Ok(Self::Unknown);
            }
            if let Some(process) = process.filter(|_| innermost.is_none()) {
                innermost = Some(pid);
                let agent = process.agent.filter(|_| workplace.as_ref() == home);
                found = agent.map_or(Self::Unknown, Self::Named);
            }
        }
        // A sandbox may hide the ancestors, but not the variable that names the conversation.
        let by_variable = TOOLS
            .iter()
            .find_map(|tool| Self::by_variable(tool, &registrations));
        Ok(by_variable.unwrap_or(found))
    }

    fn connected(
        registrations: &[(Project, Registration)],
        is_it: impl Fn(&Registration) -> bool,
    ) -> Option<Self> {
        let fitting = registrations.iter().filter(|(_, agent)| is_it(agent));
        let (project, agent) = fitting.min_by_key(|(_, agent)| Reverse(agent.since))?;
        Some(Self::Connected {
            project: project.clone(),
            name: agent.name.clone(),
            born: agent.born,
        })
    }

    fn by_variable(tool: &Tool, registrations: &[(Project, Registration)]) -> Option<Self> {
        let session = env::var(tool.session_variable?).ok()?;
        Self::connected(registrations, |agent| {
            agent.tool == tool.name && agent.session == session
        })
    }

    /// `below` is the process of the tool between this one and the server, if there is one.
    fn behind_server(
        tool: &'static Tool,
        below: Option<u32>,
        home: Option<&Project>,
        registrations: &[(Project, Registration)],
    ) -> Result<Self> {
        if let Some(connected) = Self::by_variable(tool, registrations) {
            return Ok(connected);
        }
        let session = tool.session_variable.and_then(|name| env::var(name).ok());
        let here = env::current_dir().unwrap_or_default();
        let agents = scan(home.map(Project::store).as_ref())?.agents;
        let agent = match below {
            Some(pid) => agents.iter().find(|agent| agent.pids.contains(&pid)),
            None => session.and_then(|session| window_of(tool, &session, &here, &agents)),
        };
        Ok(match agent {
            Some(Process {
                registration: Some(own),
                project: Some(project),
                ..
            }) => Self::Connected {
                project: project.clone(),
                name: own.name.clone(),
                born: own.born,
            },
            Some(agent) => Self::BehindServer(agent.agent.clone()),
            None => Self::Unknown,
        })
    }
}

fn registrations_in(project: &Project) -> Vec<(Project, Registration)> {
    let all = Registration::all(project).into_iter();
    all.map(|agent| (project.clone(), agent)).collect()
}

/// The process that has run this one as a hook.
pub enum Host {
    Agent(Box<Process>),
    /// A process that `tala ps` does not list, such as the server behind an editor.
    Other(u32),
    /// One that gets no messages, such as one that an agent has started for its own ends.
    Assistant,
}

impl Host {
    /// The host of a hook of `tool`, for its conversation `session` in `directory`.
    ///
    /// With `is_prompted`, a user has just begun or prompted it, so that a window shows it.
    pub fn find(
        tool: &'static Tool,
        session: &str,
        directory: &Path,
        is_prompted: bool,
    ) -> Result<Self> {
        let table = Table::of_ancestors()?;
        let mut ancestors = table.ancestors(std::process::id());
        let Some(parent) = ancestors.find(|pid| {
            let arguments = &table.rows[pid].arguments;
            !is_shell(arguments) || classify(arguments).is_some()
        }) else {
            return Ok(Self::Other(std::os::unix::process::parent_id()));
        };
        let process = classify(&table.rows[&parent].arguments);
        let agents = scan(None)?.agents;
        let agent = match process {
            // One tool may run the hooks in another's settings.
            Some(process) if process.tool != tool => return Ok(Self::Assistant),
            Some(process) if matches!(process.role, Role::Agent | Role::Spare) => {
                let agent = agents.iter().find(|agent| agent.pids.contains(&parent));
                if agent.is_none() && process.role == Role::Agent {
                    return Ok(Self::Assistant);
                }
                agent
            }
            // A server goes on with the conversation of a window that has been closed.
            Some(_) if !is_prompted => return Ok(Self::Assistant),
            Some(_) => window_of(tool, session, directory, &agents),
            None => None,
        };
        Ok(agent.map_or(Self::Other(parent), |agent| {
            Self::Agent(agent.clone().into())
        }))
    }
}

/// The agent of `tool` that shows the conversation `session`, which a server runs in `directory`.
fn window_of<'a>(
    tool: &Tool,
    session: &str,
    directory: &Path,
    agents: &'a [Process],
) -> Option<&'a Process> {
    let own = agents
        .iter()
        .filter(|agent| agent.tool == Some(tool) && agent.is_own);
    let mut windows: Vec<&Process> = own.filter(|agent| agent.instance.is_some()).collect();
    if let Some(known) = windows
        .iter()
        .find(|agent| agent.session.as_deref() == Some(session))
    {
        return Some(known);
    }
    let instances: Vec<_> = windows
        .iter()
        .filter_map(|agent| agent.instance.clone())
        .collect();
    let opener = tool.find_opener?(&tool.folder.path()?, session, directory, &instances);
    if let Some(index) = opener {
        return Some(windows[index]);
    }
    // It was begun or resumed later, by the user who has just typed in one of the windows.
    let top = |directory| git::Checkout::around(directory).map(|checkout| checkout.top);
    let project = Project::nearest(directory);
    windows.retain(|agent| {
        !agent.is_headless && agent.project == project && top(&agent.directory) == top(directory)
    });
    windows
        .into_iter()
        .max_by_key(|agent| procfs::last_input(agent.pid))
}
