//! Finding the store of a checkout by its id, wherever that has been moved.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use super::Project;
use super::checkout_file::CheckoutId;
use super::repository::Repository;
use super::store::Store;

/// It lists the stores of the machine at most once, and only if a checkout is not where it was.
pub struct StoreFinder {
    near: Option<Repository>,
    present: OnceCell<HashMap<CheckoutId, Store>>,
    all: OnceCell<HashMap<CheckoutId, Store>>,
}

impl StoreFinder {
    /// It looks in the repositories on the user's list, and in that of `near`.
    pub fn new(near: Option<&Store>) -> Self {
        Self {
            near: near.map(|store| store.repository.clone()),
            present: OnceCell::new(),
            all: OnceCell::new(),
        }
    }

    /// The store of the checkout `id`, if that still exists.
    pub fn present(&self, id: CheckoutId, last_seen: Option<&Path>) -> Option<Store> {
        let there = last_seen.and_then(|path| Project::at(&path.canonicalize().ok()?));
        // A worktree that is half removed looks like a project of its own that has no store yet.
        let is_it = |it: &Store| it.has_id(id) && (it.exists() || !self.all().contains_key(&id));
        let there = there.map(|it| it.store()).filter(is_it);
        there.or_else(|| self.all_present().get(&id).cloned())
    }

    /// The same, even if the checkout has been removed. That reads every store.
    pub fn any(&self, id: CheckoutId, last_seen: Option<&Path>) -> Option<Store> {
        let present = self.present(id, last_seen);
        present.or_else(|| self.all().get(&id).cloned())
    }

    pub fn all_present(&self) -> &HashMap<CheckoutId, Store> {
        let list = || self.list(Repository::listed(), Repository::present_stores);
        self.present.get_or_init(list)
    }

    pub fn all(&self) -> &HashMap<CheckoutId, Store> {
        let list = || self.list(Repository::known(), Repository::stores);
        self.all.get_or_init(list)
    }

    fn list(
        &self,
        listed: Vec<Repository>,
        stores: fn(&Repository) -> Vec<Store>,
    ) -> HashMap<CheckoutId, Store> {
        let repositories = BTreeSet::from_iter(listed.iter().chain(&self.near));
        stores_by_id(repositories.into_iter().flat_map(stores))
    }
}

pub fn stores_by_id(stores: impl Iterator<Item = Store>) -> HashMap<CheckoutId, Store> {
    stores.filter_map(|it| Some((it.id().ok()?, it))).collect()
}
