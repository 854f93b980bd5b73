//! The path of this program.

use std::path::{Path, PathBuf};
use std::{env, io};

/// Linux adds ` (deleted)` to the path of a program that an upgrade has replaced, and a waiter can
/// outlive that.
pub fn real_path() -> io::Result<PathBuf> {
    let program = env::current_exe()?;
    let replaced = program
        .to_str()
        .and_then(|path| path.strip_suffix(" (deleted)"));
    Ok(replaced.map(PathBuf::from).unwrap_or(program))
}

/// The full path by which it was run, which may be a link that outlasts an upgrade.
///
/// Hooks, grants and the commands that an agent is shown all have this path. A tool compares it
/// letter by letter, and each of the three hands it on to the next.
pub fn full_path() -> io::Result<PathBuf> {
    let real = real_path()?.canonicalize()?;
    let as_called = env::args_os().next().map(PathBuf::from);
    let leads_here =
        |path: &PathBuf| path.is_absolute() && path.canonicalize().is_ok_and(|it| it == real);
    let link = as_called.filter(leads_here);
    let link = link.or_else(|| on_path("tala").filter(leads_here));
    Ok(link.as_deref().unwrap_or(&real).components().collect())
}

/// The first program called `name` in a folder of the `PATH`.
pub fn on_path(name: impl AsRef<Path>) -> Option<PathBuf> {
    let path = env::var_os("PATH")?;
    let mut programs = env::split_paths(&path).map(|folder| folder.join(&name));
    programs.find(|program| program.is_absolute() && program.is_file())
}
