//! The text of `tala send`: its operand, standard input, or a file.

use std::env;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{self, Component, Path, PathBuf};

use crate::cli::output::console::Console;
use crate::error::{AtPath, Code, Error, Result};
use crate::os::{files, sys};
use crate::project::Project;
use crate::session::{MESSAGE_LIMIT, check_content};
use crate::text;
use crate::tools::Tool;

/// The text of `operand`, or with none or `-`, of standard input. If it `is_optional`, none means none.
pub fn of_operand(
    operand: Option<OsString>,
    is_optional: bool,
    console: &Console,
) -> Result<String> {
    let mut bytes = Vec::new();
    match operand {
        None if is_optional => {}
        Some(text) if text != "-" => bytes = text.into_vec(),
        _ => {
            if io::stdin().is_terminal() {
                console.warn("send: reading the message from the terminal; end it with Ctrl-D");
            }
            let read = io::stdin()
                .take(MESSAGE_LIMIT as u64 + 1)
                .read_to_end(&mut bytes);
            read.map_err(|error| Error::io("standard input", &error))?;
        }
    }
    if is_optional && bytes.trim_ascii().is_empty() {
        return Ok(String::new());
    }
    check_content(&bytes)?;
    String::from_utf8(bytes).map_err(|_| Error::usage("message: not valid UTF-8"))
}

pub fn of_file(path: &Path) -> Result<String> {
    if path.as_os_str().is_empty() || path == "-" {
        return Err(Error::usage(
            "--file: needs a path; to send standard input, leave it out",
        ));
    }
    let file = match Tool::owns_this_shell() {
        true => open_temporary(path)?,
        false => File::open(path).at(path)?,
    };
    let bytes = files::read_within(file, MESSAGE_LIMIT).map_err(|error| match error.kind() {
        io::ErrorKind::FileTooLarge => Error::at(Code::TooLarge, path, error),
        _ => Error::io(path.display(), &error),
    })?;
    let text = text::decode(&bytes).map_err(|_| Error::at(Code::Usage, path, "not valid UTF-8"))?;
    check_content(text.as_bytes()).map_err(|error| Error::at(error.code, path, error))?;
    Ok(text.into())
}

/// A grant lets tala out of the tool's sandbox and past its rules on what may be read. So this opens
/// only what the agent can have written for the purpose.
fn open_temporary(path: &Path) -> Result<File> {
    let refused = |why: &str| {
        let rule = "in a coding tool's shell, --file takes only a regular file in a temporary folder such as /tmp, reached by no link";
        Error::at(Code::Forbidden, path, format!("{why}; {rule}"))
    };
    let full = path::absolute(path).at(path)?;
    let (mut folder, below) =
        in_temporary_folder(&full).ok_or_else(|| refused("not in a temporary folder"))?;
    let mut file = File::open(&folder).at(&folder)?;
    let home = env::home_dir().and_then(|it| it.canonicalize().ok());
    for part in below.components() {
        let Component::Normal(name) = part else {
            return Err(refused("it leads out of a folder"));
        };
        if Some(&folder) == home.as_ref() || Project::at(&folder).is_some() {
            return Err(refused("in a project or in the home directory"));
        }
        folder.push(name);
        file = match sys::open_in(&file, name) {
            Err(_) if folder.is_symlink() => return Err(refused("a symbolic link leads to it")),
            opened => opened.at(path)?,
        };
    }
    match file.metadata().at(path)? {
        metadata if !metadata.is_file() => Err(refused("not a regular file")),
        metadata if metadata.nlink() > 1 => Err(refused("it has a hard link")),
        _ => Ok(file),
    }
}

/// The real path of the temporary folder that holds `path`, and the way from there.
fn in_temporary_folder(path: &Path) -> Option<(PathBuf, &Path)> {
    // An agent may set TMPDIR to anything, so it counts only as the folder that macOS gives each user.
    let is_users_own = |folder: &PathBuf| {
        let real = folder.canonicalize().unwrap_or_default();
        real.starts_with("/private/var/folders") && real.ends_with("T")
    };
    let folders = ["/tmp".into(), "/var/tmp".into()].into_iter();
    folders
        .chain(Some(env::temp_dir()).filter(is_users_own))
        .find_map(|folder| {
            // On macOS each is behind a link.
            let real = folder.canonicalize().ok()?;
            let below = path
                .strip_prefix(&real)
                .or_else(|_| path.strip_prefix(&folder));
            Some((real, below.ok()?))
        })
}
