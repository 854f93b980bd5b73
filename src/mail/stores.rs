//! The stores of other checkouts, as one command finds them.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use crate::address::AddressBook;
use crate::error::Result;
use crate::os::threads;
use crate::project::{CheckoutId, Project, Repository, Store, StoreFinder, stores_by_id};
use crate::session::Reference;

/// A repository that has been moved is not on the user's list until it is used again. So this also
/// looks wherever an address can reach.
pub struct Stores<'a> {
    book: &'a AddressBook,
    finder: OnceCell<StoreFinder>,
    found: RefCell<HashMap<CheckoutId, Store>>,
    nearby: OnceCell<HashMap<CheckoutId, Store>>,
    addressable: OnceCell<HashMap<CheckoutId, Store>>,
}

impl<'a> Stores<'a> {
    pub fn new(book: &'a AddressBook) -> Self {
        Self {
            book,
            finder: OnceCell::new(),
            found: RefCell::default(),
            nearby: OnceCell::new(),
            addressable: OnceCell::new(),
        }
    }

    fn finder(&self) -> &StoreFinder {
        let here = || self.book.here.home.as_ref().map(Project::store);
        self.finder
            .get_or_init(|| StoreFinder::new(here().as_ref()))
    }

    /// The store of the checkout `id`, if that still exists and is listed or nearby.
    pub fn present(&self, id: CheckoutId, last_seen: Option<&Path>) -> Option<Store> {
        if let Some(known) = self.found.borrow().get(&id) {
            return Some(known.clone());
        }
        let neighbours = || {
            let projects = self.book.neighbours().into_iter().flatten();
            stores_by_id(projects.map(Project::store).filter(Store::exists))
        };
        let store = self.finder().present(id, last_seen);
        let store = store.or_else(|| self.nearby.get_or_init(neighbours).get(&id).cloned())?;
        self.found.borrow_mut().insert(id, store.clone());
        Some(store)
    }

    /// The same wherever it is, and even if the checkout has been removed.
    pub fn any(&self, id: CheckoutId, last_seen: Option<&Path>) -> Option<Store> {
        self.present(id, last_seen)
            .or_else(|| self.finder().all().get(&id).cloned())
            .or_else(|| self.addressable().get(&id).cloned())
    }

    /// `store` of the checkout `id`, which may have been moved or removed since it was found.
    pub fn again(&self, store: &Store, id: CheckoutId) -> Store {
        if store.present_project().is_some() {
            return store.clone();
        }
        let beside = store
            .repository
            .store(store.name())
            .filter(|it| it.has_id(id));
        let found = beside.or_else(|| self.any(id, None));
        found.unwrap_or_else(|| store.clone())
    }

    /// The store that holds the original of the message with this ref.
    pub fn holding(&self, reference: &Reference) -> Option<Store> {
        let among = |stores: &HashMap<CheckoutId, Store>| {
            let mut stores = stores.iter();
            Some(stores.find(|(id, _)| reference.is_of(**id))?.1.clone())
        };
        let here = self.book.here.home.as_ref().map(Project::store);
        here.filter(|store| reference.is_in(store))
            .or_else(|| among(self.finder().all_present()))
            .or_else(|| among(self.finder().all()))
            .or_else(|| among(self.addressable()))
    }

    /// The stores of the repositories on the user's list and nearby, in no order.
    pub fn in_reach(&self) -> Result<Vec<Store>> {
        let mut stores = listed();
        // The user's list may have been lost, and has no store that waits to be imported.
        for project in self.book.neighbours()? {
            if !stores.iter().any(|store| store.root == project.root) {
                let store = project.store();
                let siblings = store.repository.stores().into_iter();
                add_new(&mut stores, siblings.chain([store]).filter(Store::exists));
            }
        }
        Ok(stores)
    }

    /// Every store that can be found.
    pub fn all(&self) -> Vec<Store> {
        let mut all = self.addressable().clone();
        all.extend(self.finder().all().clone());
        all.into_values().collect()
    }

    fn addressable(&self) -> &HashMap<CheckoutId, Store> {
        self.addressable.get_or_init(|| {
            let projects = self.book.projects().into_iter().flatten();
            let own = Vec::from_iter(projects.map(Project::store));
            let repositories = BTreeSet::from_iter(own.iter().map(|it| &it.repository));
            let beside = repositories.into_iter().flat_map(Repository::stores);
            stores_by_id(beside.chain(own.iter().cloned()).filter(Store::exists))
        })
    }
}

/// The stores of the repositories on the user's list.
pub fn listed() -> Vec<Store> {
    let mut stores = Vec::new();
    let listed = threads::map_large(&Repository::known(), Repository::stores);
    add_new(&mut stores, listed.into_iter().flatten());
    stores
}

pub fn add_new(stores: &mut Vec<Store>, more: impl Iterator<Item = Store>) {
    for store in more {
        if !stores.contains(&store) {
            stores.push(store);
        }
    }
}
