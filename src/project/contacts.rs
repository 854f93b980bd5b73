//! The other projects that this project's agents have written to.
//!
//! A reply is stored where the question was, so `contacts.json` says where to look.

use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{CheckoutId, ExactPath, Store};
use crate::error::{Code, Error, Result};
use crate::os::files;
use crate::time::Timestamp;
use crate::versioned::VersionedFile;

const LOCK_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Default, Deserialize, Serialize)]
pub struct Contacts {
    pub contacts: Vec<Contact>,
}

/// One agent's dealings with one project.
#[derive(Clone, Deserialize, PartialEq, Serialize)]
pub struct Contact {
    pub agent: String,
    /// Whether the agent goes by its project's name, whatever that is changed to.
    #[serde(default)]
    pub unnamed: bool,
    pub project: ExactPath,
    /// That project's repository and the name of its store there, which outlast it.
    pub store: Option<(ExactPath, String)>,
    /// That project's id, by which it is found after a move. Format 1 has none.
    pub checkout: Option<CheckoutId>,
    /// Where that project believes this one to be, and so rings its bell.
    pub known_at: Option<ExactPath>,
    pub last_sent: Option<Timestamp>,
}

impl VersionedFile for Contacts {
    const VERSION: u64 = 1;
    const LIMIT: usize = 4 << 20;
}

impl Contact {
    pub fn point_to(&mut self, store: &Store) {
        self.project = ExactPath::new(&store.root);
        self.store = Some((ExactPath::new(store.repository.path()), store.name().into()));
    }

    pub fn is_of(&self, agent: &str, unnamed: bool) -> bool {
        self.agent == agent || (self.unnamed && unnamed)
    }
}

impl Contacts {
    /// Another user's are private, and count as none.
    pub fn read(path: &Path) -> Result<Self> {
        if !path.exists() {
            return Ok(Self::default());
        }
        match Self::load(path) {
            Err(error) if error.code == Code::Corrupt => {
                Err(Error::new(Code::Corrupt, error.message + "; remove it"))
            }
            loaded => Ok(loaded?.unwrap_or_default()),
        }
    }

    /// Adds `contact`, or brings it up to date. Without a time, it keeps the one that is there.
    pub fn remember(path: &Path, mut contact: Contact) -> Result<()> {
        Self::change(path, |contacts| {
            let is_same = |known: &&mut Contact| {
                let is_same_project = match known.checkout {
                    Some(_) => known.checkout == contact.checkout,
                    None => known.project == contact.project,
                };
                is_same_project && known.is_of(&contact.agent, contact.unnamed)
            };
            match contacts.iter_mut().find(is_same) {
                Some(known) => {
                    contact.last_sent = contact.last_sent.or(known.last_sent);
                    *known = contact;
                }
                None => contacts.push(contact),
            }
        })
    }

    /// Notes that the checkout `id` has moved, and has `store` there.
    pub fn follow(path: &Path, id: CheckoutId, store: &Store) -> Result<()> {
        Self::change(path, |contacts| {
            for contact in contacts.iter_mut().filter(|it| it.checkout == Some(id)) {
                contact.point_to(store);
            }
        })
    }

    fn change(path: &Path, edit: impl FnOnce(&mut Vec<Contact>)) -> Result<()> {
        let _lock = files::lock(&path.with_extension("lock"), LOCK_PATIENCE)?;
        let mut all = Self::read(path)?;
        let before = all.contacts.clone();
        edit(&mut all.contacts);
        if all.contacts == before {
            return Ok(());
        }
        all.save(path)
    }
}
