//! The user's list of other machines. Nothing else can name one.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use crate::error::{AtPath, Code, Error, Result};
use crate::os::{files, sys};
use crate::shell::needs_no_quotes;
use crate::{project, text};

const FILE_LIMIT: usize = 1 << 20;

#[derive(Clone, PartialEq)]
pub struct Host {
    /// Its ssh destination.
    pub name: String,
    pub(super) program: Program,
}

/// Where a host has its tala.
#[derive(Clone, PartialEq)]
pub(super) struct Program {
    /// The user from whose home `path` goes, which is empty for the one who logs in.
    pub home_of: Option<String>,
    pub path: String,
}

pub struct Hosts {
    path: PathBuf,
    pub all: Vec<Host>,
}

impl Hosts {
    /// Reads `${XDG_CONFIG_HOME:-~/.config}/tala/hosts`. Without that file there are none.
    pub fn read() -> Result<Self> {
        let path = project::user_config_folder()
            .unwrap_or("/tala".into())
            .join("hosts");
        let bytes = match files::read(&path, FILE_LIMIT) {
            Err(error) if files::is_absent(&error) => Vec::new(),
            read => read.at(&path)?,
        };
        let mut all: Vec<Host> = Vec::new();
        // A comment may be in any encoding.
        let text = text::decode(&bytes).unwrap_or_else(Into::into);
        for (number, line) in (1..).zip(text.lines().flat_map(|line| line.split('\r'))) {
            let wrong =
                |why| Error::new(Code::Config, format!("{}:{number}: {why}", path.display()));
            if let Some(host) = Host::parse(line).map_err(wrong)?
                && all.iter().all(|known| known.name != host.name)
            {
                all.push(host);
            }
        }
        Ok(Self { path, all })
    }

    pub fn named(&self, name: &str) -> Result<&Host> {
        let host = self.all.iter().find(|host| host.name == name);
        host.ok_or_else(|| Error::usage(self.not_listed(name)))
    }

    /// For `HOST::ADDRESS`, the host and the address there. `None` if it is of this machine.
    pub fn split(address: &OsStr) -> Result<Option<(Host, OsString)>> {
        let text = address.to_string_lossy();
        let Some((name, _)) = text.split_once("::") else {
            return Ok(None);
        };
        let hosts = Self::read()?;
        // A host may have a `::` of its own, as in `me@[::1]`.
        let listed = hosts.all.iter().find_map(|host| {
            let rest = address.as_bytes().strip_prefix(host.name.as_bytes())?;
            Some((
                host.clone(),
                OsStr::from_bytes(rest.strip_prefix(b"::")?).into(),
            ))
        });
        let is_in_path = name.contains('/');
        if listed.is_none() && !is_in_path {
            return Err(Error::new(Code::NoProject, hosts.not_listed(name)));
        }
        Ok(listed)
    }

    fn not_listed(&self, name: &str) -> String {
        let near = text::nearest(name, self.all.iter().map(|host| &*host.name));
        let (path, hint) = (self.path.display(), text::did_you_mean(&near));
        format!("{name}: not listed in {path}{hint}")
    }
}

impl Host {
    fn parse(line: &str) -> std::result::Result<Option<Self>, &'static str> {
        let line = line.split('#').next().unwrap_or_default().trim();
        let (name, program) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let program = program.trim().trim_matches(['"', '\'']);
        let is_plain = |c: char| c.is_alphanumeric() || "-_.@:/[]%+".contains(c);
        match name {
            "" => Ok(None),
            "all" => {
                Err("`all` stands for every host; give this one another name in ~/.ssh/config")
            }
            _ if name.starts_with('-') || !name.chars().all(is_plain) => {
                Err("not an ssh destination")
            }
            _ if program.contains(text::is_escaped) => Err("a control character in the path"),
            _ if program.starts_with('-') => {
                Err("only the path of tala may follow the host; options belong in ~/.ssh/config")
            }
            _ => Ok(Some(Self {
                name: name.into(),
                program: Program::parse(program)?,
            })),
        }
    }

    /// An `address` that it has printed, as one that works here.
    pub fn qualify(&self, address: &str) -> String {
        match address.strip_prefix(&format!("{}::", sys::host_name())) {
            Some(own) => own.into(),
            None => format!("{}::{address}", self.name),
        }
    }
}

impl Program {
    fn parse(written: &str) -> std::result::Result<Self, &'static str> {
        let (first, rest) = written.split_once('/').unwrap_or_default();
        let home_of = match first.trim_end_matches('"') {
            "$HOME" | "${HOME}" => Some(""),
            first => first.strip_prefix('~'),
        };
        let path = if home_of.is_some() { rest } else { written };
        if path.contains('$') || home_of.is_some_and(|it| !it.is_empty() && !needs_no_quotes(it)) {
            return Err("in the path, only `~` or `$HOME` at the start is expanded");
        }
        Ok(Self {
            home_of: home_of.map(Into::into),
            path: if path.is_empty() { "tala" } else { path }.into(),
        })
    }
}
