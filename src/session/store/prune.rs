//! Deleting messages for good.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use super::{SessionStore, no_message, no_session};
use crate::error::{AtPath, Code, Error, Result};
use crate::os::files::{self, Regular};
use crate::os::threads::lock;
use crate::project::{StateFile, Store, check_name};
use crate::session::index::{Expiry, Index};
use crate::session::journal::Journal;
use crate::session::rewrite::{self, Edit};
use crate::session::{Prune, Pruned, RunningReaders, SessionId, UnreadQuery};
use crate::time::Timestamp;

impl SessionStore {
    pub fn prune(&self, prune: &Prune) -> Result<Pruned> {
        let readers = RunningReaders::for_prune(prune, &self.store)?;
        let mut journal = self.writer()?;
        if let Some((key, pruned)) = &lock(&self.view).index.last_prune
            && prune.key.as_ref() == Some(key)
        {
            return Ok(*pruned);
        }
        let (edit, planned) = self.plan_prune(prune, &readers)?;
        if prune.dry_run || planned.messages + planned.sessions + planned.damaged_lines == 0 {
            return Ok(planned);
        }
        self.rewrite(&mut journal, &edit)
    }

    /// What `prune` would delete in `store`. It needs no daemon, and writes nothing.
    pub fn count_pruned(store: &Store, prune: &Prune) -> Result<Pruned> {
        match Self::read(store) {
            Err(error) if error.code == Code::Corrupt && prune.damaged => {
                let path = store.file(StateFile::Journal);
                let damaged_lines =
                    rewrite::count_damage(store, &Regular::open(&path).at(&path)?.file)?;
                Ok(Pruned {
                    damaged_lines,
                    ..Pruned::default()
                })
            }
            sessions => sessions?.would_prune(prune, &RunningReaders::for_prune(prune, store)?),
        }
    }

    pub fn would_prune(&self, prune: &Prune, readers: &RunningReaders) -> Result<Pruned> {
        Ok(self.plan_prune(prune, readers)?.1)
    }

    fn plan_prune(&self, prune: &Prune, readers: &RunningReaders) -> Result<(Edit, Pruned)> {
        let (readers, is_gone) = (readers.queries(&self.store), self.store.is_gone());
        let view = lock(&self.view);
        let edit = plan(prune, &view.index, readers, is_gone)?;
        let session = edit.drop_session.and_then(|id| view.index.session(id));
        let file = Arc::clone(&view.file);
        drop(view);
        let mut planned = Pruned {
            messages: edit.drop_messages.len(),
            ..Pruned::default()
        };
        if let Some(session) = session {
            planned.messages = session.message_count;
            planned.sessions = 1;
        }
        if prune.damaged {
            planned.damaged_lines = rewrite::count_damage(&self.store, &file)?;
        }
        Ok((edit, planned))
    }

    /// Sets aside the damage that keeps `store` from being opened. The caller holds its lock.
    pub fn repair(store: &Store) -> Result<Pruned> {
        let path = store.file(StateFile::Journal);
        let mut journal = Journal::adopt(files::open_private(&path)?, &path)?;
        let edit = Edit {
            set_damage_aside: true,
            ..Edit::default()
        };
        let (_, pruned) = rewrite::rewrite(store, &mut journal, &edit)?;
        Ok(pruned)
    }
}

fn plan(
    prune: &Prune,
    index: &Index,
    readers: Vec<UnreadQuery>,
    is_checkout_gone: bool,
) -> Result<Edit> {
    if let Some(key) = &prune.key {
        check_name("key", key)?;
    }
    let mut edit = Edit {
        set_damage_aside: prune.damaged,
        key: prune.key.clone(),
        ..Edit::default()
    };
    let find_session = |name: &String| index.named(name).ok_or_else(|| no_session(name));
    let session = prune.session.as_ref().map(find_session).transpose()?;
    let mut named = HashSet::new();
    for &id in &prune.messages {
        match index.message(id) {
            Some((_, SessionId::NONE)) => return Err(no_message(id)),
            Some((_, own)) if session.is_none_or(|only| only == own) => named.insert(id),
            _ => return Err(no_message(id)),
        };
    }
    let copies = prune.copies.iter().copied();
    named.extend(copies.filter(|&id| index.original_of(id).is_some()));
    let names_none = prune.messages.is_empty() && prune.copies.is_empty();
    match prune.older_than {
        Some(seconds) => {
            let age = Duration::try_from_secs_f64(seconds)
                .map_err(|_| Error::usage("older_than: must be a number of seconds"))?;
            let before = Timestamp::now().minus(age);
            let expiry = Expiry {
                before,
                session,
                readers,
                is_checkout_gone,
            };
            let old = index.expired(&expiry).into_iter();
            let is_named = |id: &u64| names_none || named.contains(id);
            edit.drop_messages = old.filter(is_named).collect();
        }
        None if !names_none => edit.drop_messages = named,
        None if session.is_some() || prune.damaged => edit.drop_session = session,
        None => {
            let why = "prune: give older_than, session, messages or damaged";
            return Err(Error::usage(why));
        }
    }
    if prune.older_than.is_none() {
        let is_dropped = |id: &u64| {
            edit.drop_messages.contains(id)
                || index
                    .message(*id)
                    .is_some_and(|it| Some(it.1) == edit.drop_session)
        };
        let awaited = index.unsettled_parts().into_iter().filter(|it| it.is_own);
        edit.stubs = awaited
            .map(|it| it.question.id)
            .filter(is_dropped)
            .collect();
    }
    Ok(edit)
}
