//! What a coding agent may read: its own repository's messages, and those that it has sent or got.
//!
//! This holds an agent that can run only what it is granted. One that may run anything can read the
//! journals.

use super::messenger::{Messenger, identity_of};
use crate::error::{Code, Error, Result};
use crate::project::Store;
use crate::session::{Identity, SessionStore, UnreadQuery};
use crate::tools::Tool;

impl Messenger<'_> {
    /// The coding agent in whose shell the command was given, as its own store knows it. It always
    /// has a conversation.
    pub fn caller(&self) -> Result<Option<Identity>> {
        if let Some(guest) = self.guest() {
            return Ok(guest.caller.as_deref().map(Into::into));
        }
        let me = self.me()?;
        let Some(caller) = &me.caller else {
            return Ok(None);
        };
        Ok(Some(Identity {
            conversation: Some(caller.conversation),
            ..identity_of(caller.real.as_deref().unwrap_or(me))?
        }))
    }

    /// The same as `store` knows it, if it speaks under another name.
    pub fn via(&self, store: &Store) -> Result<Option<Identity>> {
        let is_borrowed = match self.guest() {
            Some(guest) => guest.borrows_name(),
            None => self.me()?.borrows_name(),
        };
        let via = self.caller()?.filter(|_| is_borrowed);
        via.map(|via| self.known_in(via, store)).transpose()
    }

    /// Narrows `query` of `store`, so that a coding agent gets only its own messages.
    pub(super) fn keep_to_own(&self, query: &mut UnreadQuery, store: &Store) -> Result<()> {
        if self.me()?.caller.is_some() {
            query.joined |= self.home() != Some(store);
            query.only_local = true;
            query.via = self.via(store)?.and_then(|via| via.conversation);
        }
        Ok(())
    }

    /// The agent to whose own messages a look into `store` is limited, if it is.
    pub(super) fn outsider(&self, store: &Store) -> Result<Option<Identity>> {
        // A person's command needs no speaker, and finding one takes time.
        if self.guest().is_none() && !Tool::owns_this_shell() {
            return Ok(None);
        }
        if self
            .home()
            .is_some_and(|home| home.repository == store.repository)
        {
            return Ok(None);
        }
        let caller = self.caller()?;
        caller.map(|it| self.known_in(it, store)).transpose()
    }

    /// If a look into `store` is limited, its journal and the ids that it may show, oldest first.
    pub(super) fn only_visible(&self, store: &Store) -> Result<Option<(SessionStore, Vec<u64>)>> {
        let Some(outsider) = self.outsider(store)? else {
            return Ok(None);
        };
        let sessions = SessionStore::read(store)?;
        let ids = sessions.ids_concerning(&outsider);
        Ok(Some((sessions, ids)))
    }
}

/// The refusal of `what`, which is none of those.
pub(super) fn forbidden(what: &str) -> Error {
    Error::new(Code::Forbidden, format!("{what}: {}", rule()))
}

/// The limit, for someone who has met it. A person may have inherited a tool's variable.
pub(super) fn rule() -> String {
    let mut rule =
        "a coding agent sees only its own repository's messages, and those that it sent or got"
            .to_owned();
    if let Some(variable) = Tool::of_this_shell().find_map(Tool::set_variable) {
        rule += &format!(" (this shell has {variable})");
    }
    rule
}
