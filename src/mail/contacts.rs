//! The stores that may hold messages for an agent.
//!
//! An answer is stored where its question was. So each store notes which others its agents have
//! written to, and an agent looks in those of every seat that it has had.

use std::path::PathBuf;
use std::time::Duration;

use super::messenger::Messenger;
use crate::error::Result;
use crate::project::{self, Contact, Contacts, ExactPath, Project, Repository, StateFile, Store};
use crate::session::{Identity, UnreadQuery};
use crate::time::Timestamp;

/// For so long after a message, it is worth a warning that its store has gone.
const REPLY_EXPECTED: Duration = Duration::from_secs(24 * 3600);

/// A store, and what an agent looks for in it.
pub struct Source {
    pub store: Store,
    pub query: UnreadQuery,
    /// Whether a new message there changes the agent's signals.
    pub is_signalled: bool,
}

/// The file with the contacts of `home`, or of a sender outside any project.
fn contacts_path(home: Option<&Store>) -> Result<PathBuf> {
    match home {
        Some(home) => Ok(home.file(StateFile::Contacts)),
        None => Ok(project::user_folder()?.join(StateFile::Contacts.name())),
    }
}

impl Messenger<'_> {
    /// Every source of the speaker's messages, its own store first. Some may come twice.
    pub(super) fn sources(&self) -> Result<Vec<Source>> {
        let me = self.me()?;
        let identity = self.identity()?;
        let mut sources: Vec<Source> = Vec::new();
        let mut seats = vec![(me.home.clone(), identity.clone(), true)];
        for (store, name, is_held) in me.former_seats() {
            let mut seated = Identity::of(&store, Some(name))?;
            seated.conversation = identity.conversation;
            seats.push((Some(store), seated, is_held));
        }
        for (seat, seated, is_held) in &seats {
            // A former name may be another agent's by now, so it then reads under its present one.
            let (home, reader) = if *is_held {
                (seat, seated)
            } else {
                (&me.home, &identity)
            };
            let home_id = home.as_ref().map(Store::id).transpose()?;
            let own = seat.iter().map(|store| (store.clone(), true));
            for (store, is_signalled) in own.chain(self.contacts(seat.as_ref(), seated)) {
                let mut reader = match home_id {
                    Some(id) if home.as_ref() != Some(&store) => reader.visiting(id),
                    _ => reader.clone(),
                };
                // Only the first query of a store names the conversation, or its answers would come
                // twice.
                if sources.iter().any(|known| known.store == store) {
                    reader.conversation = None;
                }
                let query = UnreadQuery {
                    reader,
                    started_at: me.connection().map(|connection| connection.started_at),
                    joined: !sources.is_empty() || me.home.is_none(),
                    ..UnreadQuery::default()
                };
                sources.push(Source {
                    store,
                    query,
                    is_signalled,
                });
            }
        }
        Ok(sources)
    }

    /// The stores that `agent` of `home` has written to, each with whether it can ring the bell.
    fn contacts(&self, home: Option<&Store>, agent: &Identity) -> Vec<(Store, bool)> {
        if home.is_some_and(|home| !home.exists()) {
            return Vec::new();
        }
        let read = contacts_path(home).and_then(|path| Contacts::read(&path));
        let read = read.inspect_err(|error| self.warn(error));
        let bell = home.and_then(|home| Some(ExactPath::new(&home.project.as_ref()?.root)));
        let mut stores = Vec::new();
        for contact in read.unwrap_or_default().contacts {
            if contact.is_of(&agent.name, agent.unnamed)
                && let Some(store) = self.find_contact(&contact, home)
            {
                stores.push((store, bell.is_some() && contact.known_at == bell));
            }
        }
        stores
    }

    fn find_contact(&self, contact: &Contact, home: Option<&Store>) -> Option<Store> {
        let path = contact.project.to_path();
        let is_recent = |sent: Timestamp| sent.age(Timestamp::now()) < REPLY_EXPECTED;
        let is_recent = contact.last_sent.is_some_and(is_recent);
        if let Some((repository, name)) = &contact.store {
            let repository = Repository::at(&repository.to_path());
            match repository.store(name) {
                Some(store) if store.id().ok() == contact.checkout => return Some(store),
                // It was swept away, long after its checkout had gone.
                None if repository.has_state() && !is_recent && !path.exists() => return None,
                _ => {}
            }
        }
        // A contact of format 1 has only the path.
        let is_it = |store: &Store| match contact.checkout {
            Some(id) => store.has_id(id),
            None => store.root == path,
        };
        if let Some(store) = self.find_store(is_it, Some(&path)) {
            if let Some(id) = contact.checkout
                && store.root != path
                && home.is_none_or(|home| home.require_own().is_ok())
            {
                // If this fails, the next look searches again.
                let _ = contacts_path(home).and_then(|file| Contacts::follow(&file, id, &store));
            }
            return Some(store);
        }
        let found = path.canonicalize().ok().and_then(|real| Project::at(&real));
        if found.is_none() && is_recent {
            self.warn(format_args!(
                "{}: no longer a tala project; if it has moved out of sight, `{} wait --to PATH` gets its replies",
                path.display(),
                self.program()
            ));
        }
        found.map(|project| project.store())
    }

    /// Notes `store` as a contact of the speaker. Without a time, it keeps the one that is there.
    pub fn remember(&self, store: &Store, last_sent: Option<Timestamp>) -> Result<()> {
        let home = self.me()?.home.as_ref();
        home.map_or_else(project::prepare_user_folder, Store::prepare)?;
        let Identity { name, unnamed, .. } = self.identity()?;
        let mut contact = Contact {
            agent: name,
            unnamed,
            project: ExactPath::new(&store.root),
            store: None,
            checkout: store.id().ok(),
            known_at: home.map(|home| ExactPath::new(&home.root)),
            last_sent,
        };
        contact.point_to(store);
        Contacts::remember(&contacts_path(home)?, contact)
    }
}
