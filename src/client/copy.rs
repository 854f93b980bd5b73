//! Carrying copies from one store to another.
//!
//! They are noted as made only once they are stored, and a store takes each only once. So anyone
//! may do it at any time, and a crash only leaves it to the next.

use std::time::Duration;

use serde::de::IgnoredAny;

use super::{Call, Client};
use crate::error::Result;
use crate::project::Store;
use crate::session::{Copied, Copies, Forward, SessionStore, Visitor};

/// How long a send waits for a store that is to get a copy.
pub const COPY_PATIENCE: Duration = Duration::from_secs(2);

impl Client {
    /// Stores here each batch that `next` gives of the messages of `origin`, and tells `confirm` how
    /// far that went.
    pub fn copy_in(
        &self,
        origin: &Store,
        next: impl Fn() -> Result<Copies>,
        confirm: impl Fn(u64) -> Result<()>,
    ) -> Result<()> {
        loop {
            let mut copies = next()?;
            if !copies.messages.is_empty() {
                copies.origin = Some(Visitor::of(origin));
                self.call::<IgnoredAny>(&Call::post("/api/copies", &copies)?)?;
                confirm(copies.last)?;
            }
            if !copies.has_more {
                return Ok(());
            }
        }
    }

    /// The same for all that the store of `origin` owes this one.
    pub fn fetch_copies(&self, origin: &Self) -> Result<()> {
        let checkout = self.store.id()?;
        let path = format!("/api/copies/due?checkout={checkout}");
        // It starts no daemon to learn that nothing is due.
        let next = || match origin.running()? {
            Some(_) => origin.look(&path, |sessions| sessions.copies_for(checkout)),
            None => SessionStore::read(&origin.store)?.copies_for(checkout),
        };
        let confirm = |last| {
            let call = Call::post("/api/copies/done", &Copied { checkout, last })?;
            origin.call::<IgnoredAny>(&call).map(drop)
        };
        self.copy_in(&origin.store, next, confirm)
    }

    pub fn forward(&self, forward: &Forward) -> Result<()> {
        self.call::<IgnoredAny>(&Call::post("/api/copies/forward", forward)?)
            .map(drop)
    }
}
