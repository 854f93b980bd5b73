//! A project and the files in its `.tala` folder.

mod config;
mod contacts;
mod daemon_file;
mod layout;

use std::fs::{self, OpenOptions};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use config::{ConfigFile, RegistrySettings};
pub use contacts::Contacts;
pub use daemon_file::{DaemonFile, Writer};
pub use layout::StateFile;

use crate::error::{AtPath, Code, Error, Result};
use crate::os::files;
use crate::text;

/// The most bytes in the name of a project, a spec, a sender or a session.
pub const NAME_LIMIT: usize = 256;

const GITIGNORE: &str = "*\n!.gitignore\n!config.json\n";

/// A folder with `.tala/config.json`.
#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub struct Project {
    /// Its real path.
    pub root: PathBuf,
}

impl Project {
    /// The project in the folder with this real path, if it is one.
    pub fn at(root: &Path) -> Option<Self> {
        let project = Self {
            root: root.to_owned(),
        };
        let path = project.config_path();
        path.symlink_metadata().ok()?;
        let foreign =
            is_home(root) && ConfigFile::read(&path).is_ok_and(|config| !config.has_name());
        (!foreign).then_some(project)
    }

    /// The nearest project at or above the folder with this real path.
    pub fn nearest(folder: &Path) -> Option<Self> {
        folder.ancestors().find_map(Self::at)
    }

    /// Like [`Project::nearest`], for commands that cannot do without one.
    pub fn require(folder: &Path) -> Result<Self> {
        Self::nearest(folder).ok_or_else(|| {
            Error::at(
                Code::NoProject,
                folder,
                "not in a tala project; run `tala init` to make one",
            )
        })
    }

    /// Makes `root` a project named `name`. Returns whether it did: an existing config is left as it is.
    pub fn init(root: &Path, name: &str) -> Result<bool> {
        check_name("name", name)?;
        let folder = root.join(layout::FOLDER);
        match fs::create_dir(&folder) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                _ = files::require_folder(&folder)?
            }
            other => other.at(&folder)?,
        }
        let created = create(
            &folder.join("config.json"),
            &format!("{:#}\n", serde_json::json!({ "name": name })),
        )?;
        if Self::at(root).is_some() {
            create(&folder.join(".gitignore"), GITIGNORE)?;
        }
        Ok(created)
    }

    /// `.tala/state`, made private and safe to write in.
    pub fn prepare_state(&self) -> Result<PathBuf> {
        files::require_folder(&self.folder())?;
        let state = self.state_folder();
        files::private_folder(&state)?;
        // A config written by hand has no .gitignore beside it, and the token must stay out of commits.
        create(&state.join(".gitignore"), "*\n")?;
        Ok(state)
    }

    /// How long the daemon stays without being used.
    pub fn idle_timeout(&self) -> Result<Duration> {
        self.with_config(ConfigFile::idle_timeout)
    }

    /// The settings under `registry`, all of which must be valid.
    pub fn registry_settings(&self) -> Result<RegistrySettings> {
        self.with_config(ConfigFile::registry_settings)
    }

    /// The name, whatever state the other settings are in.
    pub fn name(&self) -> Result<String> {
        self.with_config(ConfigFile::name)
    }

    fn with_config<T>(&self, get: fn(&ConfigFile) -> std::result::Result<T, String>) -> Result<T> {
        let path = self.config_path();
        ConfigFile::read(&path)
            .and_then(|file| get(&file))
            .map_err(|why| Error::at(Code::Config, &path, why))
    }
}

/// Whether `folder` is the user's home, where another tool keeps a `.tala/config.json` without a name.
pub fn is_home(folder: &Path) -> bool {
    std::env::home_dir()
        .and_then(|home| home.canonicalize().ok())
        .is_some_and(|home| home == folder)
}

/// Refuses a name that is blank, too long, or not one plain line.
pub fn check_name(what: &str, name: &str) -> Result<()> {
    if name.len() > NAME_LIMIT {
        Err(Error::new(
            Code::TooLarge,
            format!("{what}: longer than the limit of {NAME_LIMIT} bytes"),
        ))
    } else if name.trim().is_empty() {
        Err(Error::usage(format!("{what}: must not be empty")))
    } else if name.contains(text::is_control) {
        Err(Error::usage(format!(
            "{what}: must not contain control characters"
        )))
    } else {
        Ok(())
    }
}

/// Writes a new file, and returns false if the name is taken, even by a link.
fn create(path: &Path, content: &str) -> Result<bool> {
    match OpenOptions::new().write(true).create_new(true).open(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        opened => {
            let written = opened.at(path)?.write_all(content.as_bytes());
            written
                .inspect_err(|_| drop(fs::remove_file(path)))
                .at(path)
                .map(|()| true)
        }
    }
}

/// `8080`, or `8080.0` as some programs write it.
fn whole_number(value: &serde_json::Value) -> Option<u64> {
    value
        .as_f64()
        .filter(|number| number.fract() == 0.0 && *number >= 0.0)
        .map(|number| number as u64)
}

/// The JSON object in a file that a person may have edited. The error is the cause alone.
fn parse_object(
    bytes: &[u8],
) -> std::result::Result<serde_json::Map<String, serde_json::Value>, String> {
    let text = text::decode(bytes).map_err(|lossy| {
        format!(
            "line {} is not UTF-8 or UTF-16 text",
            text::line_of(&lossy, char::REPLACEMENT_CHARACTER).unwrap_or(1)
        )
    })?;
    match serde_json::from_str(&text) {
        Ok(serde_json::Value::Object(object)) => Ok(object),
        Ok(_) => Err("not a JSON object".into()),
        Err(_) if text.trim().is_empty() => Err("the file is empty".into()),
        Err(error) => Err(format!("invalid JSON: {error}")),
    }
}
