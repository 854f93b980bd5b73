//! The path of this program.

use std::path::PathBuf;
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
