//! Running another program, such as ssh, without running one that an agent has put in its way.
//!
//! Hooks and granted commands run outside the agent's sandbox, but with its `PATH`. That may have a
//! folder in which the agent can write, such as `.venv/bin`.

use std::env;
use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;

use super::Project;
use crate::os::files::is_home;

/// Whether agents work in the folder at this full path: it is in the current project, or in one
/// that tala has been used in.
///
/// The home directory does not count as a project here. An agent that can write there has no need
/// of the `PATH`.
pub fn is_worked_in(folder: &Path) -> bool {
    let current = || env::current_dir().ok().and_then(|it| Project::nearest(&it));
    let real = folder.canonicalize().ok().filter(|real| real != folder);
    let above = folder
        .ancestors()
        .chain(real.iter().flat_map(|it| it.ancestors()));
    let mut projects = above.filter(|it| !is_home(it)).filter_map(Project::at);
    projects.any(|it| it.store().repository.has_state() || Some(it) == current())
}

/// A command for `program`, with no folder on its `PATH` in which agents work.
pub fn trusted_command(program: impl AsRef<OsStr>) -> Command {
    // A link to a folder that is not there may lead into a project once that is made.
    let is_trusted =
        |folder: &Path| folder.is_absolute() && folder.exists() && !is_worked_in(folder);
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
