//! Sending and receiving, as one agent: typed options in, messages and warnings out.
//!
//! A [`Messenger`] knows who is speaking and how to word addresses from where it runs. `send`
//! stores messages and waits for their answers, `mailbox` waits for unread ones here and in the
//! projects that the agent has written to, and `sessions` has the rest. Nothing here prints.

mod backlog;
mod contacts;
mod mailbox;
mod send;
mod sessions;
mod shell;
mod warning;

use std::collections::HashMap;
use std::env;
use std::ffi::OsStr;
use std::path::Path;
use std::time::Duration;

pub use backlog::{Backlog, Received};
pub use contacts::{listen, signals};
pub use mailbox::{Mailbox, WaitOptions};
pub use send::{SendOptions, Sent};
pub use shell::quote;
pub use warning::Warning;

use crate::address::AddressBook;
use crate::agent::Caller;
use crate::client::Client;
use crate::error::{Code, Error, Result};
use crate::project::{Project, check_name};
use crate::session::{Checkout, Identity, Message, Party, UnreadQuery};
use crate::time::Timestamp;

/// How long to wait for a message, unless the user says otherwise.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

/// The agent that a command acts as.
#[derive(Clone)]
pub struct Speaker {
    /// Its checkout. Outside a project it has none, and is a bare name.
    pub home: Option<Project>,
    /// As its own project knows it.
    pub identity: Identity,
    /// When it started, if it is an agent of a connected tool.
    pub born: Option<Timestamp>,
    /// Whether it is to get only messages that cannot have come with a clone.
    pub only_local: bool,
}

impl Speaker {
    /// The agent that runs this command in the project `here`: the one that `chosen` names, else a
    /// connected one, else by `$TALA_AGENT`, else by its tool's `--agent`, else the project's own.
    pub fn find(here: Option<&Project>, chosen: Option<&str>) -> Result<Self> {
        let mut home = here.cloned();
        let mut born = None;
        let name = match chosen {
            Some(name) => Some(name.into()),
            None => match Caller::find(here)? {
                Caller::Connected {
                    project,
                    name,
                    born: since,
                } => {
                    home = Some(project);
                    born = Some(since);
                    Some(name)
                }
                Caller::BehindServer(name) => name,
                Caller::Named(name) => name_from_environment()?.or(Some(name)),
                Caller::Unknown => name_from_environment()?,
            },
        };
        let identity = match (&home, name) {
            (Some(home), name) => Identity::of(&home.store(), name.as_deref())?,
            (None, Some(name)) => Identity::bare(name),
            (None, None) => {
                let why = "sender: unknown outside a project; give --as NAME, or run `tala init`";
                return Err(Error::new(Code::NoProject, why));
            }
        };
        check_name("the name in .tala/config.json", &identity.name)?;
        Ok(Self {
            home,
            identity,
            born,
            only_local: false,
        })
    }

    /// All its unread messages in `project`, whether or not it has a part in their sessions.
    pub fn inbox(&self, project: &Project) -> Result<UnreadQuery> {
        let reader = match &self.home {
            Some(home) if home != project => self.identity.visiting(home.store().id()?),
            _ => self.identity.clone(),
        };
        Ok(UnreadQuery {
            reader,
            started_at: self.born,
            only_local: self.only_local,
            ..UnreadQuery::default()
        })
    }
}

fn name_from_environment() -> Result<Option<String>> {
    let Some(value) = env::var_os("TALA_AGENT").filter(|value| !value.is_empty()) else {
        return Ok(None);
    };
    let name = value
        .into_string()
        .map_err(|_| Error::usage("TALA_AGENT: not valid UTF-8"))?;
    check_name("TALA_AGENT", &name)?;
    Ok(Some(name))
}

/// One command's dealings with the daemons.
pub struct Messenger {
    pub book: AddressBook,
    /// What has come up since the caller last took these.
    pub warnings: Vec<Warning>,
    /// From `--as`.
    chosen_name: Option<String>,
    speaker: Option<Speaker>,
    /// How long a daemon may take to answer.
    patience: Duration,
    /// The addresses that have been worded, by the project that holds the messages.
    addresses: HashMap<(std::path::PathBuf, Identity), Option<String>>,
}

impl Messenger {
    /// A messenger for a command that runs in the real path `cwd`.
    pub fn new(cwd: &Path, chosen_name: Option<String>, patience: Duration) -> Self {
        Self {
            book: AddressBook::new(cwd),
            warnings: Vec::new(),
            chosen_name,
            speaker: None,
            patience,
            addresses: HashMap::new(),
        }
    }

    /// A messenger for an agent that is already known.
    pub fn of(speaker: Speaker, cwd: &Path, patience: Duration) -> Self {
        Self {
            speaker: Some(speaker),
            ..Self::new(cwd, None, patience)
        }
    }

    /// Who is speaking. Commands that need nobody never ask, and so work outside a project.
    pub fn speaker(&mut self) -> Result<Speaker> {
        if let Some(speaker) = &self.speaker {
            return Ok(speaker.clone());
        }
        let speaker = Speaker::find(self.book.here.home.as_ref(), self.chosen_name.as_deref())?;
        Ok(self.speaker.insert(speaker).clone())
    }

    pub fn resolve(&mut self, address: &OsStr) -> Result<crate::address::Recipient> {
        let recipient = self.book.resolve(address)?;
        if let Some(main) = AddressBook::passed_over(address, &recipient) {
            let agent = recipient.agent.as_deref();
            self.warnings.push(Warning::MeansWorktree {
                address: address.to_string_lossy().into(),
                worktree: self.book.address(&recipient.project, agent),
                main: self.book.address(&main, agent),
            });
        }
        Ok(recipient)
    }

    /// The project that `address` means, or with none, the current one.
    pub fn project(&mut self, address: Option<&OsStr>) -> Result<Project> {
        match address {
            Some(address) => Ok(self.resolve(address)?.project),
            None => Project::require(&self.book.here.cwd),
        }
    }

    /// The project that `address` means, or with none, the speaker's own.
    fn project_or_home(&mut self, address: Option<&OsStr>) -> Result<Project> {
        let home = address
            .is_none()
            .then(|| self.speaker().ok()?.home)
            .flatten();
        home.map_or_else(|| self.project(address), Ok)
    }

    fn client(&self, project: &Project) -> Client {
        Client::new(project.store(), self.patience)
    }

    /// The session that the speaker uses in `project` unless told otherwise.
    fn default_session(&mut self, project: &Project) -> Result<String> {
        if self.book.here.home.as_ref() == Some(project) {
            return Ok("general".into());
        }
        Ok(self.speaker()?.identity.name)
    }

    /// Words the addresses of `message`, which `project` holds, so that they work from here.
    fn localize(&mut self, mut message: Message, project: &Project) -> Message {
        let from = message
            .from_agent
            .take()
            .and_then(|party| self.address_of(party, project));
        let to = message
            .to_agent
            .take()
            .and_then(|party| self.address_of(party, project));
        message.from = from.unwrap_or(message.from);
        message.to = to.or(message.to);
        // A daemon of the first release gives no address.
        if message.from.is_empty() {
            message.from.clone_from(&message.sender);
        }
        message
    }

    /// `None` if its checkout is gone.
    fn address_of(&mut self, party: Party, holder: &Project) -> Option<String> {
        let key = (holder.root.clone(), party.identity.clone());
        if let Some(known) = self.addresses.get(&key) {
            return known.clone();
        }
        let Identity { name, unnamed, .. } = &party.identity;
        let checkout = self.checkout_of(&party, holder);
        let address =
            checkout.map(|project| self.book.address(&project, (!unnamed).then_some(name)));
        self.addresses.insert(key, address.clone());
        address
    }

    fn checkout_of(&mut self, party: &Party, holder: &Project) -> Option<Project> {
        match party.identity.checkout? {
            Checkout::Here => Some(holder.clone()),
            Checkout::Visitor(id) => self.book.locate(id, &party.path.as_ref()?.to_path()).ok()?,
        }
    }
}
