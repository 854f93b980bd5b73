//! The other projects that this project's agents have written to lately.
//!
//! What those have for them is copied here as it is sent. Where that fails, as from a container,
//! `contacts.json` says where to fetch it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{CheckoutId, ExactPath, GRACE, Repository, StateFile, Store};
use crate::error::{Code, Error, Result};
use crate::os::files;
use crate::time::Timestamp;
use crate::versioned::VersionedFile;

const LOCK_PATIENCE: Duration = Duration::from_secs(10);

/// How exact the time of a contact is.
const PRECISION: Duration = Duration::from_secs(60);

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
    pub last_sent: Option<Timestamp>,
    /// The fingerprint of that project's journal when all that was due had been fetched.
    pub seen: Option<String>,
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

    /// Whether the two are of one agent and one project.
    pub fn is_same(&self, other: &Self) -> bool {
        self.checkout == other.checkout
            && (self.checkout.is_some() || self.project == other.project)
            && self.is_of(&other.agent, other.unnamed)
    }

    /// How long ago its agent last wrote there.
    pub fn age(&self) -> Duration {
        self.last_sent.unwrap_or_default().age(Timestamp::now())
    }

    /// That project's journal, if it has not been moved.
    pub fn journal(&self) -> Option<PathBuf> {
        let (repository, name) = self.store.as_ref()?;
        let repository = match name.is_empty() {
            true => Repository::Plain(repository.to_path()),
            false => Repository::Git(repository.to_path()),
        };
        Some(repository.store_path(name).join(StateFile::Journal.name()))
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

    /// Adds `contact`, or brings it up to date.
    pub fn remember(path: &Path, mut contact: Contact) -> Result<()> {
        Self::change(path, |contacts| {
            let Some(known) = contacts.iter_mut().find(|it| it.is_same(&contact)) else {
                return contacts.push(contact);
            };
            contact.seen.clone_from(&known.seen);
            // Its time need not be exact, and most sends then write nothing.
            if known.age() < PRECISION {
                contact.last_sent = known.last_sent;
            }
            *known = contact;
        })
    }

    /// Applies `edit` under the file's lock. It also drops what nobody has come for in a long time.
    pub fn change(path: &Path, edit: impl FnOnce(&mut Vec<Contact>)) -> Result<()> {
        let _lock = files::lock(
            &path.with_file_name(StateFile::ContactsLock.name()),
            LOCK_PATIENCE,
        )?;
        let mut all = Self::read(path)?;
        let before = all.contacts.clone();
        edit(&mut all.contacts);
        all.contacts
            .retain(|it| it.seen.is_none() || it.age() < GRACE);
        if all.contacts == before {
            return Ok(());
        }
        all.save(path)
    }
}
