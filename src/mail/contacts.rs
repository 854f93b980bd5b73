//! Fetching what could not be copied to an agent's store as it was sent.
//!
//! The sender's daemon may be in a container that does not see this checkout, or may have been
//! killed in between. So for a day after writing to a project, an agent also looks there itself.

use std::path::PathBuf;
use std::time::Instant;

use super::messenger::Messenger;
use crate::agent::Dependency;
use crate::error::Result;
use crate::project::{
    self, CheckoutId, Contact, Contacts, ExactPath, Project, Repository, StateFile, Store,
};
use crate::session::{Forward, Identity, QUESTION_LIFE, Reference, Visitor};
use crate::time::Timestamp;

/// Every hook looks at the journals of so many of the latest contacts.
const MOST_WATCHED: usize = 4;

/// One agent's part of a file of contacts.
struct ContactList {
    /// The store that gets their copies.
    store: Store,
    path: PathBuf,
    agent: Identity,
}

impl ContactList {
    /// The oldest first.
    fn read(&self) -> Result<Vec<Contact>> {
        let mut contacts = Contacts::read(&self.path)?.contacts;
        contacts.retain(|it| it.is_of(&self.agent.name, self.agent.unnamed));
        contacts.sort_by_key(|it| it.last_sent);
        Ok(contacts)
    }

    /// Replaces each contact with what has become of it, unless it has been written to meanwhile.
    fn update(&self, changes: &[(Contact, Option<Contact>)]) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        self.store.require_own()?;
        Contacts::change(&self.path, |contacts| {
            contacts.retain_mut(|known| match changes.iter().find(|(old, _)| old == known) {
                Some((_, Some(new))) => {
                    *known = new.clone();
                    true
                }
                Some((_, None)) => false,
                None => true,
            })
        })
    }
}

impl Messenger<'_> {
    /// The speaker's lists, the present one first.
    fn contact_lists(&self) -> Result<Vec<ContactList>> {
        let (me, store) = (self.me()?, self.own_store()?);
        let path = match me.home {
            Some(_) => store.file(StateFile::Contacts),
            None => project::user_folder()?.join(StateFile::Contacts.name()),
        };
        let agent = self.identity()?;
        let mut lists = vec![ContactList { store, path, agent }];
        for (store, name, _) in me.former_seats() {
            let path = store.file(StateFile::Contacts);
            let agent = Identity::of(&store, Some(name))?;
            lists.push(ContactList { store, path, agent });
        }
        lists.retain(|it| me.home.is_none() || it.store.exists());
        Ok(lists)
    }

    /// Notes that the speaker is about to write in `store`.
    pub(super) fn remember(&self, store: &Store) -> Result<()> {
        self.prepare_own_store()?;
        let Some(list) = self.contact_lists()?.into_iter().next() else {
            return Ok(());
        };
        let mut contact = Contact {
            agent: list.agent.name.clone(),
            unnamed: list.agent.unnamed,
            project: ExactPath::new(&store.root),
            store: None,
            checkout: store.id().ok(),
            last_sent: Some(Timestamp::now()),
            seen: None,
        };
        contact.point_to(store);
        Contacts::remember(&list.path, contact)?;
        if self.me()?.home.is_none() {
            self.forward(store, list.agent, &list.store)?;
        }
        Ok(())
    }

    /// Has `store` give `own` the copies for `agent`, which has no checkout there.
    fn forward(&self, store: &Store, agent: Identity, own: &Store) -> Result<()> {
        let (checkout, visitor) = (own.id()?, Visitor::of(own));
        self.client(store).forward(&Forward {
            agent,
            checkout,
            visitor,
        })
    }

    /// Brings into `own` what is due to it from `origin`.
    pub(super) fn fetch(&self, own: &Store, origin: &Store) -> Result<()> {
        self.client(own)
            .fetch_copies(&self.impatient_client(origin))
    }

    /// Fetches from each contact whose journal has changed, and forgets those that are done with.
    /// Returns what to watch for more, unless it has had to leave some out.
    pub fn fetch_from_contacts(&self) -> Option<Vec<Dependency>> {
        let deadline = Instant::now() + self.patience / 2;
        let (mut watched, mut is_complete) = (Vec::new(), true);
        for list in self.contact_lists().into_iter().flatten().rev() {
            let contacts = list.read().inspect_err(|error| self.warn(error));
            let mut changes = Vec::new();
            for contact in contacts.unwrap_or_default() {
                if !is_due(&contact) {
                    watched.extend(dependency(&contact));
                    continue;
                }
                if Instant::now() > deadline {
                    is_complete = false;
                    continue;
                }
                match self.visit(&list, &contact) {
                    Ok(current) => {
                        watched.extend(current.as_ref().and_then(dependency));
                        changes.push((contact, current));
                    }
                    Err(error) => {
                        self.warn(error);
                        is_complete = false;
                    }
                }
            }
            if let Err(error) = list.update(&changes) {
                self.warn(error);
            }
        }
        watched.drain(..watched.len().saturating_sub(MOST_WATCHED));
        is_complete.then_some(watched)
    }

    /// Fetches from `contact`, and returns it as it is now, if it is worth another look.
    fn visit(&self, list: &ContactList, contact: &Contact) -> Result<Option<Contact>> {
        let Some(store) = self.find_contact(contact) else {
            return Ok(None);
        };
        // What it has written before there were copies may have no checkout that gets them.
        if contact.seen.is_none() && self.me()?.home.is_none() {
            self.forward(&store, list.agent.clone(), &self.prepare_own_store()?)?;
        } else if contact.checkout.is_none() {
            self.forward(&store, Identity::bare(&contact.agent), &list.store)?;
        }
        let mut current = Contact {
            checkout: store.id().ok(),
            seen: Some(store.journal_fingerprint()),
            ..contact.clone()
        };
        current.point_to(&store);
        self.fetch(&list.store, &store)?;
        Ok((store.project.is_some() && contact.age() < QUESTION_LIFE).then_some(current))
    }

    fn find_contact(&self, contact: &Contact) -> Option<Store> {
        let path = contact.project.to_path();
        let Some(id) = contact.checkout else {
            let present = path.canonicalize().ok().and_then(|it| Project::at(&it));
            let removed = || self.stores.all().into_iter().find(|it| it.root == path);
            return present.map(|it| it.store()).or_else(removed);
        };
        let in_place = |(repository, name): &(ExactPath, String)| {
            Repository::at(&repository.to_path()).store(name)
        };
        let in_place = contact.store.as_ref().and_then(in_place);
        in_place
            .filter(|it| it.has_id(id))
            .or_else(|| self.stores.any(id, Some(&path)))
    }

    /// The store with the original of `reference`, if that is a contact's.
    pub(super) fn contact_holding(&self, reference: &Reference) -> Option<Store> {
        let lists = self.contact_lists().ok()?;
        let mut contacts = lists.iter().flat_map(|it| it.read().unwrap_or_default());
        let is_it = |id: CheckoutId| reference.is_of(id);
        self.find_contact(&contacts.find(|it| it.checkout.is_some_and(is_it))?)
    }
}

/// Whether `contact` may have something new, or is to be looked at for the last time.
fn is_due(contact: &Contact) -> bool {
    contact.age() >= QUESTION_LIFE || !dependency(contact).is_some_and(|it| it.is_unchanged())
}

/// Its journal, as that was at the last fetch.
fn dependency(contact: &Contact) -> Option<Dependency> {
    Some(Dependency::File(
        ExactPath::new(&contact.journal()?),
        contact.seen.clone()?,
    ))
}
