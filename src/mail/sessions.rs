//! Reading, listing and closing sessions.

use std::ffi::OsStr;

use super::messenger::Messenger;
use super::privacy::forbidden;
use crate::client::Client;
use crate::error::{Code, Error, Result};
use crate::project::Store;
use crate::session::{Message, Page, Reference, Session, SessionStore, UnreadQuery};
use crate::text;

/// Where a command that only reads gets its answers.
pub enum Reader {
    Daemon(Client),
    Journal(Box<SessionStore>),
}

impl Reader {
    fn sessions(&self, query: Option<&UnreadQuery>) -> Result<Vec<Session>> {
        match self {
            Self::Daemon(client) => client.sessions(query),
            Self::Journal(sessions) => Ok(sessions.sessions(query)),
        }
    }

    /// The session with this name, or else this id.
    pub fn session(&self, name: &str) -> Result<Session> {
        let found = match self {
            Self::Daemon(client) => client.session(name)?,
            Self::Journal(sessions) => sessions.named(name),
        };
        if let Some(session) = found {
            return Ok(session);
        }
        let all = self.sessions(None)?;
        let near = text::nearest(name, all.iter().map(|session| session.name.as_str()));
        let next = if near.is_empty() {
            "; `tala list` shows them".into()
        } else {
            text::did_you_mean(&near)
        };
        let why = format!("{name}: no such session{next}");
        Err(Error::new(Code::NotFound, why))
    }

    pub fn message(&self, reference: &Reference) -> Result<Message> {
        let message = match self {
            Self::Daemon(client) => client.message(reference.id)?,
            Self::Journal(sessions) => sessions.message(reference.id)?,
        };
        if reference.is_bare() || message.reference == reference.to_string() {
            return Ok(message);
        }
        let why = "deleted with the project's journal, or mistyped; another message has its id";
        let why = format!("message {reference}: {why}");
        Err(Error::new(Code::NotFound, why))
    }
}

/// What to say where the default session `name` is not among `sessions`.
fn no_default(name: &str, mut sessions: Vec<Session>, tala: &str) -> String {
    const MOST_NAMES: usize = 10;
    sessions.sort_by_key(|session| std::cmp::Reverse(session.last_activity));
    let mut names = Vec::from_iter(sessions.iter().take(MOST_NAMES).map(|it| it.name.as_str()));
    if sessions.len() > MOST_NAMES {
        names.push("...");
    }
    let here = match &names[..] {
        [] => "a conversation begun with --to is in that project".into(),
        _ => format!("give -s one of {}", names.join(", ")),
    };
    format!(
        "{name}: no such session; {here}; `{tala} history --all` shows every session of every project"
    )
}

impl Messenger<'_> {
    /// Starting a daemon imports a store, or makes one. A command that only reads does neither.
    fn reader(&self, store: &Store) -> Result<Reader> {
        let client = self.client(store);
        let needs_no_store = store.project.as_ref().is_none_or(|it| !it.has_config());
        let would_write = needs_no_store || store.former_folder().is_some();
        if !would_write || client.running()?.is_some() {
            return Ok(Reader::Daemon(client));
        }
        store.require_own()?;
        Ok(Reader::Journal(SessionStore::read(store)?.into()))
    }

    /// The store that holds a message, where `--to` gave `address`.
    pub fn store_with(&self, message: &Reference, address: Option<&OsStr>) -> Result<Store> {
        if message.is_bare() {
            return self.store(address);
        }
        let expected = address.map(|address| self.store(Some(address)));
        self.holder(message, expected.transpose()?.as_ref())
    }

    /// The store that holds the message with this ref. It has to be `expected`, if that is given.
    pub fn holder(&self, reference: &Reference, expected: Option<&Store>) -> Result<Store> {
        let sources = self.sources().unwrap_or_default();
        let contacts = sources.iter().map(|it| &it.store);
        let is_it = |store: &Store| reference.is_in(store);
        let found = expected.into_iter().chain(contacts).find(|it| is_it(it));
        let Some(store) = found.cloned().or_else(|| self.find_store(is_it, None)) else {
            let why = format!("message {reference}: no store on this machine is known to hold it");
            return Err(Error::new(Code::NotFound, why));
        };
        if expected.is_some_and(|expected| *expected != store) {
            let holder = self.address(&store, None);
            let why = format!(
                "message {reference}: held by {holder}, and not by the project that is meant here; give it alone, with no --to"
            );
            return Err(Error::new(Code::Conflict, why));
        }
        self.reader(&store)?.message(reference)?;
        Ok(store)
    }

    /// Messages of the session `name`, or of the speaker's default one, oldest first.
    pub fn history(&self, store: &Store, name: Option<&str>, page: &Page) -> Result<Vec<Message>> {
        let wanted = name.map_or_else(|| self.default_session(store), |it| Ok(it.into()))?;
        let localize = |message| self.localize(message, store);
        if let Some((sessions, ids)) = self.only_visible(store)? {
            let own = ids.into_iter().map(|id| sessions.message(id));
            let mut own = own.collect::<Result<Vec<_>>>()?;
            own.retain(|message| message.is_in_session(&wanted));
            if own.is_empty() {
                return Err(forbidden(&format!(
                    "session {wanted} of {}",
                    self.address(store, None)
                )));
            }
            return Ok(page.select(own).into_iter().map(localize).collect());
        }
        let reader = self.reader(store)?;
        let id = match reader.session(&wanted) {
            // The default session is only made by its first message.
            Err(error) if error.code == Code::NotFound && name.is_none() => {
                self.warn(no_default(&wanted, reader.sessions(None)?, &self.program()));
                return Ok(Vec::new());
            }
            found => found?.session_id,
        };
        let messages = match &reader {
            Reader::Daemon(client) => client.history(id, page)?,
            Reader::Journal(sessions) => sessions.history(id, page)?,
        };
        Ok(messages.into_iter().map(localize).collect())
    }

    pub fn message(&self, store: &Store, reference: &Reference) -> Result<Message> {
        if let Some((_, own)) = self.only_visible(store)?
            && !own.contains(&reference.id)
        {
            return Err(forbidden(&format!("message {reference}")));
        }
        Ok(self.localize(self.reader(store)?.message(reference)?, store))
    }

    /// Every session, with the speaker's unread counts if there is a speaker.
    pub fn sessions(&self, store: &Store) -> Result<Vec<Session>> {
        let query = match self.query(store) {
            Err(error) if error.code == Code::NoProject => None,
            query => Some(query?),
        };
        self.reader(store)?.sessions(query.as_ref())
    }

    pub fn set_closed(&self, store: &Store, name: &str, closed: bool) -> Result<Session> {
        let client = self.client(store);
        let session = Reader::Daemon(client.clone()).session(name)?;
        client.set_closed(session.session_id, closed)
    }
}
