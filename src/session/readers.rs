//! The agents that are running, whose unread messages a prune spares.

use super::{Identity, Prune, UnreadQuery};
use crate::agent::{self, Me, Record};
use crate::error::Result;
use crate::project::{Repository, Store};

pub struct RunningReaders(Vec<Me>);

impl RunningReaders {
    /// Those on this machine, if `prune` goes by age. Records show the ones that a container hides
    /// from the process table.
    pub fn for_prune(prune: &Prune, near: &Store) -> Result<Self> {
        if prune.older_than.is_none() {
            return Ok(Self(Vec::new()));
        }
        let running = agent::scan(Some(near))?.agents;
        let mut readers = Vec::from_iter(running.iter().filter(|it| it.is_own).map(Me::of));
        for repository in Repository::known().iter().chain([&near.repository]) {
            for record in Record::all(repository) {
                if !record.has_ended()?
                    && let Some(home) = repository.store(&record.seat.store)
                {
                    readers.push(Me::recorded(home, record));
                }
            }
        }
        Ok(Self(readers))
    }

    /// What each of them is waiting for in `store`.
    pub(super) fn queries(&self, store: &Store) -> Vec<UnreadQuery> {
        let query = |me: &Me| {
            let home = me.home.as_ref()?;
            let mut reader = Identity::of(home, me.name.as_deref()).ok()?;
            reader.conversation = me.conversation();
            Some(UnreadQuery {
                started_at: me.connection().map(|connection| connection.started_at),
                only_replies: me.is_one_shot(),
                ..UnreadQuery::of(reader.known_in(home, store).ok()?)
            })
        };
        self.0.iter().filter_map(query).collect()
    }

    /// Whether one of them is or has been in the checkout of `store`, where its answers still come.
    pub fn have_been_in(&self, store: &Store) -> bool {
        let has_been = |me: &Me| {
            me.home.as_ref() == Some(store) || me.former_seats().iter().any(|it| it.0 == *store)
        };
        self.0.iter().any(has_been)
    }
}
