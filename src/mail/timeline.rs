//! `tala history`: the messages of this project or of every store in reach, by time. It reads the journals
//! themselves, so it starts no daemon and marks nothing.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::path::PathBuf;

use super::messenger::Messenger;
use super::privacy;
use super::progress::overall;
use super::status::Assessor;
use super::stores::{add_new, listed};
use crate::error::Result;
use crate::os::{sys, threads};
use crate::project::{CheckoutId, Store};
use crate::session::{Listed, Loader, Message, Page, Reference, SessionStore, Status};
use crate::time::Timestamp;

/// Every journal is open while its messages are printed.
const OPEN_FILES: u16 = 8192;

/// Whose messages to show.
#[derive(PartialEq)]
pub enum Scope {
    All,
    /// Those in the sessions of the checkout that has, or had, this address.
    Sessions(OsString),
    /// All that this project has sent and got, after the given message if there is one.
    Project(Option<Reference>),
}

/// Which messages to show.
pub struct Selection {
    pub scope: Scope,
    /// Only those that were sent then or later.
    pub not_before: Option<Timestamp>,
    /// Its name or id.
    pub session: Option<String>,
    /// A sender's name or address.
    pub from: Option<String>,
    /// Only questions that have no answer.
    pub unanswered: bool,
    /// Only the last so many of those that are there at first.
    pub limit: Option<usize>,
    /// Whether the addresses of projects are shown. Finding one takes a look at every neighbour.
    pub shows_addresses: bool,
}

impl Selection {
    fn is_filtered(&self) -> bool {
        self.session.is_some() || self.from.is_some() || self.unanswered
    }

    fn fits(&self, message: &Message) -> bool {
        let is_session = |it: &String| message.is_in_session(it);
        let is_sender = |it: &String| *it == message.sender || *it == message.from;
        self.session.as_ref().is_none_or(is_session) && self.from.as_ref().is_none_or(is_sender)
    }
}

pub struct Entry {
    pub message: Message,
    /// The path of the project whose session has it.
    pub project: PathBuf,
    /// The address of that, if it is for everyone there.
    pub address: Option<String>,
    /// `None` unless it is a question.
    pub status: Option<Status>,
    /// Whether the message itself is on another machine.
    pub is_on_host: bool,
}

pub struct Timeline {
    selection: Selection,
    stores: Vec<Store>,
    /// For the folder of each store, how its journal looked at the last read, and its last id then.
    seen: HashMap<PathBuf, (String, u64)>,
    /// The originals of the copies that have been shown.
    shown_as_copies: BTreeSet<(CheckoutId, u64, Timestamp)>,
    /// Whether a message has been kept from a coding agent.
    has_hidden_any: bool,
    /// Whether a store had to be left out.
    pub has_gap: bool,
}

impl Timeline {
    pub fn new(messenger: &Messenger<'_>, selection: Selection) -> Result<Self> {
        let book = messenger.book;
        sys::raise_file_limit(OPEN_FILES);
        let is_closed = |store: &Store| matches!(messenger.only_visible(store), Ok(Some((_, own))) if own.is_empty());
        let (mut stores, mut seen) = (Vec::new(), HashMap::new());
        if let Scope::Project(since) = &selection.scope {
            let store = messenger.store(None)?;
            if is_closed(&store) {
                return Err(privacy::forbidden(&messenger.address(&store, None)));
            }
            if let Some(since) = since {
                seen.insert(
                    store.folder(),
                    (String::new(), messenger.id_in(&store, since)?),
                );
            }
            stores.push(store);
        } else {
            stores = messenger.stores.in_reach()?;
        }
        if let Scope::Sessions(address) = &selection.scope {
            stores.retain(|store| store.project.is_none() && *store.usual_address() == **address);
            match book.resolve(address) {
                Ok(recipient) => stores.push(recipient.project.store()),
                Err(error) if stores.is_empty() => return Err(error),
                Err(_) => {}
            }
            if stores.iter().all(is_closed) {
                return Err(privacy::forbidden(&address.to_string_lossy()));
            }
        }
        Ok(Self {
            selection,
            stores,
            seen,
            shown_as_copies: BTreeSet::new(),
            has_hidden_any: false,
            has_gap: false,
        })
    }

    /// Adds the stores that are new, and notes which checkouts have gone or moved.
    pub fn refresh(&mut self) {
        if self.selection.scope == Scope::All {
            let earlier = std::mem::replace(&mut self.stores, listed());
            add_new(&mut self.stores, earlier.into_iter());
        }
    }

    /// Gives `show` each message that has come since the last call, oldest first.
    pub fn read_on(
        &mut self,
        messenger: &Messenger<'_>,
        mut show: impl FnMut(Entry) -> Result<()>,
    ) -> Result<()> {
        let limit = self.selection.limit.take();
        let is_first = self.seen.is_empty();
        let journals = self.changed_journals(messenger, limit)?;
        let (mut timeline, mut loaders) = (Vec::new(), Vec::new());
        let by_id = HashMap::from_iter(journals.iter().map(|(_, it, _)| (it.checkout(), it)));
        for (index, (store, sessions, since)) in journals.iter().enumerate() {
            let (mut messages, loader) = sessions.timeline(*since);
            self.seen.entry(store.folder()).or_default().1 =
                messages.last().map_or(*since, |it| it.id);
            if let Some(outsider) = messenger.outsider(store)? {
                let (own, all) = (sessions.ids_concerning(&outsider), messages.len());
                messages.retain(|it| own.binary_search(&it.id).is_ok());
                if messages.len() < all && !std::mem::replace(&mut self.has_hidden_any, true) {
                    messenger.warn(format_args!("history: {}", privacy::rule()));
                }
            }
            messages.retain(|it| self.selection.not_before.is_none_or(|time| it.at >= time));
            messages.retain(|it| self.is_new(it, sessions.checkout(), &by_id, is_first));
            // A store's own order holds, even where the clock has been set back.
            let mut latest = Timestamp::from_millis(u64::MAX);
            for Listed { id, at, .. } in messages.into_iter().rev() {
                latest = latest.min(at);
                timeline.push((latest, index, id));
            }
            loaders.push(loader);
        }
        timeline.sort_unstable();
        let mut assessor = Assessor::new(messenger);
        let mut entries = timeline.into_iter().filter_map(|(_, index, id)| {
            let (store, loader) = (&journals[index].0, &loaders[index]);
            self.entry(store, loader, id, &mut assessor).transpose()
        });
        let Some(limit) = limit else {
            return entries.try_for_each(|entry| show(entry?));
        };
        let last: Result<Vec<_>> = entries.rev().take(limit).collect();
        last?.into_iter().rev().try_for_each(show)
    }

    /// Whether `message` of the checkout `own` is to be shown. Among all, a copy is only where its
    /// original is not, as when that has gone with its clone. `journals` are those that have just been read.
    fn is_new(
        &mut self,
        message: &Listed,
        own: CheckoutId,
        journals: &HashMap<CheckoutId, &SessionStore>,
        is_first: bool,
    ) -> bool {
        let Some((origin, id)) = message.original else {
            return !self
                .shown_as_copies
                .contains(&(own, message.id, message.at));
        };
        if self.selection.scope != Scope::All {
            return matches!(self.selection.scope, Scope::Project(_));
        }
        let has_original = match is_first {
            true => journals
                .get(&origin)
                .is_some_and(|it| it.may_have(id, message.at)),
            false => self.stores.iter().any(|it| it.has_id(origin)),
        };
        !has_original && self.shown_as_copies.insert((origin, id, message.at))
    }

    /// Each store whose journal has changed, what that holds, and the last id that has been seen.
    fn changed_journals(
        &mut self,
        messenger: &Messenger<'_>,
        limit: Option<usize>,
    ) -> Result<Vec<(Store, SessionStore, u64)>> {
        // Where some are left out, the last few may lie anywhere in a journal.
        let limit = if self.selection.is_filtered() {
            None
        } else {
            limit
        };
        let mut changed = Vec::new();
        for store in self.stores.iter().filter(|it| it.require_own().is_ok()) {
            let now = store.journal_fingerprint();
            let (before, since) = self.seen.entry(store.folder()).or_default();
            if *before != now {
                let is_known = !std::mem::replace(before, now).is_empty();
                // Only the whole journal shows what an outsider has a part in.
                let page = match messenger.outsider(store)? {
                    Some(_) => Page::default(),
                    None => Page {
                        since: *since,
                        limit,
                        from: None,
                    },
                };
                changed.push((store.clone(), (*since, is_known), page));
            }
        }
        let read = threads::map_large(&changed, |(store, _, page)| {
            SessionStore::read_end(store, page)
        });
        let mut journals = Vec::new();
        for (sessions, (store, (since, is_known), _)) in read.into_iter().zip(changed) {
            match sessions {
                // A journal that was erased begins its ids again.
                Ok(sessions) if is_known && sessions.last_message() < since => {
                    journals.push((store, sessions, 0))
                }
                Ok(sessions) => journals.push((store, sessions, since)),
                Err(error) => {
                    self.has_gap = true;
                    messenger.warn(error);
                }
            }
        }
        Ok(journals)
    }

    /// The message with this id, if it is selected.
    fn entry(
        &self,
        store: &Store,
        loader: &Loader<'_>,
        id: u64,
        assessor: &mut Assessor<'_>,
    ) -> Result<Option<Entry>> {
        let messenger = assessor.messenger;
        let message = loader.message(id)?;
        let is_on_host = message.is_on_host();
        let project = messenger.project_of(&message, store);
        let is_for_everyone = message.to.is_none() && self.selection.shows_addresses;
        let address = is_for_everyone.then(|| messenger.project_address(&message, store, None));
        let message = messenger.localize(message, store);
        if message.is_stub() || !self.selection.fits(&message) {
            return Ok(None);
        }
        let mut status = None;
        if message.question {
            let parts = assessor.assess(loader.questions(id)?, store);
            status = (!parts.is_empty()).then(|| overall(parts.iter().map(|it| it.status())));
        }
        if self.selection.unanswered && matches!(status, None | Some(Status::Answered)) {
            return Ok(None);
        }
        Ok(Some(Entry {
            message,
            project,
            address,
            status,
            is_on_host,
        }))
    }
}
