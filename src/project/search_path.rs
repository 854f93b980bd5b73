//! Running another program, such as ssh, without running one that an agent has put in its way.
//!
//! Hooks and granted commands run outside the agent's sandbox, but with its `PATH`. That may have a
//! folder in which the agent can write, such as `.venv/bin`.

use std::env;
use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;

use super::Project;

/// A command for `program`, with no folder on its `PATH` in which agents work.
pub fn trusted_command(program: impl AsRef<OsStr>) -> Command {
    let current = env::current_dir().ok().and_then(|it| Project::nearest(&it));
    let is_worked_in = |folder: &Path| {
        let mut projects = folder.ancestors().filter_map(Project::at);
        projects.any(|it| Some(&it) == current.as_ref() || it.store().repository.has_state())
    };
    let is_trusted = |folder: &Path| {
        folder.is_absolute()
            && !is_worked_in(folder)
            && folder.canonicalize().is_ok_and(|real| !is_worked_in(&real))
    };
    let path = env::var_os("PATH").unwrap_or_default();
    let trusted = env::split_paths(&path).filter(|folder| is_trusted(folder));
    let mut command = Command::new(program);
    match env::join_paths(trusted) {
        Ok(path) if !path.is_empty() => command.env("PATH", path),
        // An empty one would mean the working directory.
        _ => command.env_remove("PATH"),
    };
    command
}
