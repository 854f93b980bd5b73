//! Which process of a tool a hook or a shell runs for. Where one server runs the conversations of
//! several windows, that is not among its ancestors.

use std::path::Path;
use std::{env, fs};

use super::classify::Role;
use super::process::{Process, Running};
use super::program::is_shell;
use crate::error::{Error, Result};
use crate::project::{Project, check_name, git};
use crate::text;
use crate::tools::Tool;

/// The conversation in whose shell this runs, if `tool` says.
pub(super) fn session_of(tool: &Tool) -> Option<String> {
    env::var(tool.session_variable?).ok()
}

pub(super) fn name_from_environment() -> Result<Option<String>> {
    let Some(value) = env::var_os("TALA_AGENT").filter(|value| !value.is_empty()) else {
        return Ok(None);
    };
    let name = value
        .into_string()
        .map_err(|_| Error::usage("TALA_AGENT: not valid UTF-8"))?;
    check_name("TALA_AGENT", &name)?;
    Ok(Some(name))
}

/// The `running` agent that has run this one as a hook of `tool`, for its conversation
/// `session` in `directory`; or else the server that has. `None` if it is to get no messages, as
/// one that an agent has started for its own ends.
///
/// With `is_prompted`, a user has just begun or prompted the conversation, so a window shows it.
pub fn hook_process(
    tool: &Tool,
    session: &str,
    directory: &Path,
    is_prompted: bool,
    running: &Running,
) -> Option<Process> {
    let table = &running.table;
    let above = || table.ancestors(std::process::id());
    let is_no_mere_shell = |pid: &u32| {
        let row = &table.rows[pid];
        !is_shell(&row.arguments) || row.tool.is_some()
    };
    let parent = above().find(is_no_mere_shell).or(above().next())?;
    let listed = running.agent_of(parent);
    let agent = match &table.rows[&parent].tool {
        // One tool may run the hooks in another's settings.
        Some(process) if process.tool != tool => return None,
        Some(process) if process.role == Role::Agent => return listed.cloned(),
        Some(process) if process.role == Role::Spare => listed,
        // A server goes on with the conversation of a window that has been closed.
        Some(_) if !is_prompted => return None,
        Some(_) => window_of(tool, session, directory, &running.agents),
        None => None,
    };
    let server = || Process {
        is_shared: true,
        agent: name_from_environment()
            .ok()
            .flatten()
            .filter(|it| text::is_plain(it)),
        ..Process::new(parent, &table.rows[&parent])
    };
    Some(agent.cloned().unwrap_or_else(server))
}

/// The agent for which a server of `tool` runs this shell.
pub(super) fn window_of_this_shell<'a>(tool: &Tool, running: &'a Running) -> Option<&'a Process> {
    let here = env::current_dir().unwrap_or_default();
    window_of(tool, &session_of(tool)?, &here, &running.agents)
}

/// The agent of `tool` that shows the conversation `session`, which a server runs in `directory`.
fn window_of<'a>(
    tool: &Tool,
    session: &str,
    directory: &Path,
    agents: &'a [Process],
) -> Option<&'a Process> {
    let is_window = |it: &&Process| it.tool == Some(tool) && it.is_own && it.instance.is_some();
    let mut windows: Vec<&Process> = agents.iter().filter(is_window).collect();
    if let Some(known) = windows
        .iter()
        .find(|it| it.session.as_deref() == Some(session))
    {
        return Some(known);
    }
    let instances: Vec<_> = windows.iter().flat_map(|it| it.instance.clone()).collect();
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
    let last_input = |agent: &&Process| fs::metadata(agent.tty.as_ref()?).ok()?.accessed().ok();
    windows.into_iter().max_by_key(last_input)
}
