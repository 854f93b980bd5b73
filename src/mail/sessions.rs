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

    /// The message with this ref, unless there is none.
    pub fn message(&self, reference: &Reference) -> Result<Option<Message>> {
        let found = match self {
            Self::Daemon(client) => client.message(reference.id),
            Self::Journal(sessions) => sessions.message(reference.id),
        };
        match found {
            Err(error) if error.code == Code::NotFound => Ok(None),
            found => Ok(
                Some(found?).filter(|it| it.reference == reference.to_string() && !it.is_stub())
            ),
        }
    }
}

impl Messenger<'_> {
    /// Starting a daemon imports a store, or makes one. A command that only reads does neither.
    fn reader(&self, store: &Store) -> Result<Reader> {
        let client = self.client(store);
        let needs_no_store = store.project.as_ref().is_none_or(|it| !it.has_config());
        let would_write = needs_no_store || store.former_folder().is_some();
        if !would_write || client.running()?.is_some_and(|it| !it.is_outdated) {
            return Ok(Reader::Daemon(client));
        }
        store.require_own()?;
        Ok(Reader::Journal(SessionStore::read(store)?.into()))
    }

    /// The message that `wanted` names, where `--to` gave `address`. If its own store has lost it
    /// or does not show it, a copy will do.
    pub fn message(&self, wanted: &Reference, address: Option<&OsStr>) -> Result<Message> {
        let expected = address
            .map(|address| self.store(Some(address)))
            .transpose()?;
        let wanted = &self.resolve(wanted, expected.as_ref())?;
        let holder = self.holder(wanted, expected.as_ref());
        match holder.and_then(|it| self.message_in(&it, wanted)) {
            Err(error) if matches!(error.code, Code::NotFound | Code::Forbidden) => {
                self.copy_of(wanted)?.ok_or(error)
            }
            message => message,
        }
    }

    fn copy_of(&self, wanted: &Reference) -> Result<Option<Message>> {
        let everywhere = std::iter::once_with(|| self.stores.all()).flatten();
        for store in self.own_store().into_iter().chain(everywhere) {
            let sessions = SessionStore::read(&store).ok();
            if let Some((id, sessions)) = sessions.and_then(|it| Some((it.find(wanted)?, it)))
                && self.require_visible(&store, id, wanted).is_ok()
                && let message = sessions.message(id)?
                && !message.is_stub()
            {
                return Ok(Some(self.localize(message, &store)));
            }
        }
        Ok(None)
    }

    /// The store of the session of the message with this ref.
    pub fn find_holder(&self, reference: &Reference) -> Option<Store> {
        let own = self.own_store().ok().filter(|it| reference.is_in(it));
        own.or_else(|| self.contact_holding(reference))
            .or_else(|| self.stores.holding(reference))
    }

    /// The same, which must still have it, and has to be `expected`, if that is given.
    pub fn holder(&self, reference: &Reference, expected: Option<&Store>) -> Result<Store> {
        let found = expected.filter(|it| reference.is_in(it)).cloned();
        let Some(store) = found.or_else(|| self.find_holder(reference)) else {
            return Err(self.no_such(reference, None));
        };
        if expected.is_some_and(|expected| *expected != store) {
            let holder = self.address(&store, None);
            let why = format!(
                "message {reference}: held by {holder}, and not by the project that is meant here; give it alone, with no --to"
            );
            return Err(Error::new(Code::Conflict, why));
        }
        self.stored(&store, reference)?;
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
                let history = self.command("history", None);
                let list = self.command("list", Some(store));
                self.warn(format_args!(
                    "no message yet in the session {wanted} of {}; `{list}` shows the sessions there, and `{history} --all` every message",
                    self.address(store, None)
                ));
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

    fn message_in(&self, store: &Store, reference: &Reference) -> Result<Message> {
        self.require_visible(store, reference.id, reference)?;
        Ok(self.localize(self.stored(store, reference)?, store))
    }

    pub(super) fn stored(&self, store: &Store, reference: &Reference) -> Result<Message> {
        let found = self.reader(store)?.message(reference)?;
        found.ok_or_else(|| self.no_such(reference, Some(store)))
    }

    fn require_visible(&self, store: &Store, id: u64, reference: &Reference) -> Result<()> {
        match self.only_visible(store)? {
            Some((_, own)) if !own.contains(&id) => Err(forbidden(&format!("message {reference}"))),
            _ => Ok(()),
        }
    }

    /// Every session, with the speaker's unread counts if there is a speaker.
    pub fn sessions(&self, store: &Store) -> Result<Vec<Session>> {
        let mut query = match self.query(store) {
            Err(error) if error.code == Code::NoProject => {
                return self.reader(store)?.sessions(None);
            }
            query => query?,
        };
        // What is for the speaker in another project is unread in its own store, once it is copied.
        let own = self.own_store().ok().filter(|own| own != store);
        query.skips_due = own.is_none();
        let mut sessions = self.reader(store)?.sessions(Some(&query))?;
        if let Some(own) = own.filter(Store::exists) {
            let (copies, mut query) = (SessionStore::read(&own)?, self.query(&own)?);
            query.origin = store.id().ok();
            for session in &mut sessions {
                query.session = Some(session.name.clone());
                *session.unread_count.get_or_insert(0) += copies.glance(&query).count;
            }
        }
        Ok(sessions)
    }

    pub fn set_closed(&self, store: &Store, name: &str, closed: bool) -> Result<Session> {
        let client = self.client(store);
        let session = Reader::Daemon(client.clone()).session(name)?;
        client.set_closed(session.session_id, closed)
    }
}
