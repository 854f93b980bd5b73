//! Who runs a command in a coding tool's shell.
//!
//! A grant lets an agent run tala with any flags, and from any folder. So there neither `--as` nor
//! the working directory says which agent it is.

use std::env;

use super::classify::Role;
use super::me::{Caller, Me};
use super::process::Process;
use super::record::{ConversationId, conversation_id};
use super::scan::scan;
use super::system;
use super::table::Table;
use super::window::{session_of, window_of_this_shell};
use crate::error::Result;
use crate::project::{Project, Store};
use crate::tools::Tool;

impl Me {
    /// The agent that runs this command in the project `here`: the one that `chosen` names, else a
    /// connected one, else by `$TALA_AGENT`, else by its tool's `--agent`, else the project's own,
    /// else the user.
    pub fn find(here: Option<&Project>, chosen: Option<&str>) -> Result<Self> {
        let home = here.map(Project::store);
        match (Tool::of_this_shell().next(), chosen) {
            (Some(tool), _) => speaker(tool, home, chosen),
            (None, Some(name)) => Ok(Self::named(home, Some(name.into()))),
            (None, None) => Self::among_ancestors(home),
        }
    }
}

/// The agent that a command in the shell of `tool` acts as, in the store `here` and with the name
/// `chosen`.
fn speaker(tool: &'static Tool, here: Option<Store>, chosen: Option<&str>) -> Result<Me> {
    let (agent, conversation) = real_agent(tool, here)?;
    let alias = chosen.filter(|name| !is_own_name(&agent, name));
    // Outside any project it would pass for its user, and get their messages.
    let is_nameless = agent.home.is_none() && agent.name.is_none();
    let real = match is_nameless {
        true => Some(Me::named(None, Some(tool.name.into()))),
        false => alias.map(|_| agent.clone()),
    };
    let mut speaker = match alias {
        Some(name) => Me::named(agent.home, Some(name.into())),
        None => agent,
    };
    speaker.caller = Some(Caller {
        conversation,
        real: real.map(Box::new),
    });
    Ok(speaker)
}

/// The agent whose shell this is, wherever that has gone, and its conversation.
fn real_agent(tool: &Tool, here: Option<Store>) -> Result<(Me, ConversationId)> {
    let mut agent = Me::among_ancestors(here.clone())?;
    let process = match agent.connection() {
        Some(_) => None,
        None => tool_process(here.as_ref())?,
    };
    if let Some(process) = &process
        && !here.is_some_and(|here| works_in(process, &here))
    {
        agent = Me::among_ancestors(process.project.as_ref().map(Project::store))?;
    }
    let conversation = agent.conversation().unwrap_or_else(|| {
        let of_process = process.map(|it| format!("{} {}", it.pid, it.birth));
        let session = session_of(tool).or(of_process).unwrap_or_default();
        conversation_id(tool.name, &session)
    });
    Ok((agent, conversation))
}

fn is_own_name(agent: &Me, name: &str) -> bool {
    match (&agent.name, &agent.home) {
        (Some(own), _) => own == name,
        (None, Some(home)) => home.project_name().is_ok_and(|own| own == name),
        (None, None) => false,
    }
}

/// Whether the project of `store` is that of `agent`, or lies in the folder where that works.
fn works_in(agent: &Process, store: &Store) -> bool {
    agent.project == store.project || store.root.starts_with(&agent.directory)
}

/// The nearest agent above this process, if it can be seen. One with another `HOME`, as around a
/// test suite, counts as another user's.
fn tool_process(here: Option<&Store>) -> Result<Option<Process>> {
    let own = std::process::id();
    let table = Table::of(&[own], system::read_row)?;
    let as_tool = |pid| Some((pid, table.rows.get(&pid)?.tool.as_ref()?));
    let home = env::var_os("HOME").unwrap_or_default();
    let nearest = table.ancestors(own).find_map(as_tool);
    let Some((pid, process)) = nearest.filter(|(pid, _)| system::has_home(*pid, &home)) else {
        return Ok(None);
    };
    let running = scan(here)?;
    let agent = match process.role {
        Role::SharedServer => window_of_this_shell(process.tool, &running),
        _ => running.agent_of(pid),
    };
    Ok(agent.cloned())
}
