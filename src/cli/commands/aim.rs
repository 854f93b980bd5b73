//! What the session commands share: which project they are aimed at, who is speaking, and in which session.

use std::borrow::Cow;
use std::env;
use std::time::Duration;

use super::cwd;
use crate::cli::parse::{Argument, Flag, Name};
use crate::client::Client;
use crate::discover;
use crate::error::{Code, Error, Result};
use crate::project::{Project, check_name};
use std::ffi::OsString;

pub static PROJECT: Flag = Flag::new("project", "Aim at another project, by name or by path.")
    .takes("PROJECT")
    .more(
        "A name is one that `tala discover` shows, from here or from the top of this project. \
     An ambiguous one is refused, with the candidates.",
    );
pub static TO: Flag = Flag::new("to", "The same as `--project`.").takes("PROJECT");
pub static AS: Flag = Flag::new("as", "Act as this agent.")
    .takes("NAME")
    .more("The default is `$TALA_AGENT`, else the name of the current project.");
pub static SESSION: Flag = Flag::new("session", "Use this session.")
    .short('s')
    .takes("NAME")
    .more("The default is `general`, or in another project, the name of the agent.");

#[derive(Default)]
pub struct TargetOptions {
    pub to: Option<OsString>,
    pub name: Option<Name>,
}

pub struct Aim {
    /// The current project, if there is one.
    pub home: Option<Project>,
    /// The way to the project that is aimed at.
    pub client: Client,
    /// From `--as`.
    chosen_name: Option<String>,
}

impl Aim {
    pub fn new(options: &TargetOptions, patience: Duration) -> Result<Self> {
        let cwd = cwd()?;
        let home = Project::nearest(&cwd);
        let target = match &options.to {
            Some(wanted) => discover::AddressBook::new(&cwd).resolve(wanted)?.project,
            None => Project::require(&cwd)?,
        };
        Ok(Self {
            home,
            client: Client::new(target, patience),
            chosen_name: options.name.clone().map(|name| name.0),
        })
    }

    /// Whether the target is not the current project.
    pub fn is_abroad(&self) -> bool {
        self.home.as_ref() != Some(&self.client.project)
    }

    /// The agent's name: `--as`, else `$TALA_AGENT`, else the current project's.
    pub fn agent(&self) -> Result<String> {
        let (source, name) = match (
            &self.chosen_name,
            env::var_os("TALA_AGENT").filter(|name| !name.is_empty()),
            &self.home,
        ) {
            (Some(name), ..) => ("--as", name.clone()),
            (_, Some(name), _) => ("TALA_AGENT", String::parse("TALA_AGENT", &name)?),
            (.., Some(home)) => ("the name in .tala/config.json", home.name()?),
            _ => {
                return Err(Error::new(
                    Code::NoProject,
                    "sender: unknown outside a project; give --as NAME, or run `tala init`",
                ));
            }
        };
        check_name(source, &name).map(|()| name)
    }

    /// The session's name: `-s`, else `general` at home and the agent's name abroad.
    pub fn session(&self, chosen: Option<Name>) -> Result<String> {
        match chosen {
            Some(name) => Ok(name.0),
            None if self.is_abroad() => self.agent(),
            None => Ok("general".into()),
        }
    }

    /// `tala VERB`, with the flags that make it this agent's and aim it at `project`.
    pub fn command(&self, verb: &str, project: &Project) -> String {
        let to = (self.home.as_ref() != Some(project))
            .then(|| format!(" --to {}", quote(&project.root.to_string_lossy())));
        let name = self
            .chosen_name
            .as_ref()
            .map(|name| format!(" --as {}", quote(name)));
        format!(
            "tala {verb}{}{}",
            to.unwrap_or_default(),
            name.unwrap_or_default()
        )
    }
}

/// `word` as a shell reads it back. Another agent chose it, and this one may run it.
pub fn quote(word: &str) -> Cow<'_, str> {
    if word
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"-_./:@".contains(&byte))
    {
        word.into()
    } else {
        // Fish reads a backslash even between single quotes, so that goes outside them too.
        format!(
            "'{}'",
            word.replace('\\', "\0")
                .replace('\'', r"'\''")
                .replace('\0', r"'\\'")
        )
        .into()
    }
}
