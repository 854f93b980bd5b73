//! Which message an id means, and which a ref that means none is nearest to.

use super::messenger::Messenger;
use crate::error::{Code, Error, Result};
use crate::project::Store;
use crate::session::{Reference, SessionStore};
use crate::text;

/// A ref that does not exist is compared with so many of each store's latest.
const MOST_COMPARED: usize = 5000;

impl Messenger<'_> {
    /// The ref of the one message that `wanted` can mean. An id is of the store that `--to` has
    /// `given`, or else of this project, or of what the speaker has sent or got in the last day.
    pub fn resolve(&self, wanted: &Reference, given: Option<&Store>) -> Result<Reference> {
        if !wanted.is_bare() {
            return Ok(wanted.clone());
        }
        let here = given.cloned().or_else(|| self.store(None).ok());
        let mut stores = Vec::from_iter(here.clone());
        if given.is_none() {
            stores.extend(
                self.me()?
                    .stores()
                    .into_iter()
                    .filter(|it| Some(it) != here.as_ref()),
            );
        }
        let mut fits: Vec<Reference> = Vec::new();
        for store in &stores {
            let is_mine = given.is_none() && self.me()?.stores().contains(store);
            let is_project = Some(store) == here.as_ref() || Some(store) == self.home();
            let agent = self
                .query(store)
                .map_or_else(|_| Default::default(), |it| it.reader);
            for reference in self.client(store).refs_with_id(wanted.id, &agent)? {
                let counts = if reference.is_in(store) {
                    is_project
                } else {
                    is_mine
                };
                if counts && !fits.contains(&reference) {
                    fits.push(reference);
                }
            }
        }
        match &fits[..] {
            [] if here.is_none() => self.store(None).map(|_| wanted.clone()),
            [] => Err(self.no_such(wanted, here.as_ref())),
            [only] => Ok(only.clone()),
            several => {
                let describe = |it: &Reference| match self.stores.holding(it) {
                    Some(store) => format!("{it} in {}", self.address(&store, None)),
                    None => it.to_string(),
                };
                let all = Vec::from_iter(several.iter().map(describe)).join(" and ");
                let why = format!(
                    "message {wanted}: ambiguous, since it fits {all}; give the ref, or --to"
                );
                Err(Error::new(Code::Ambiguous, why))
            }
        }
    }

    /// The id that the message `wanted` or its copy has in `store`. An id that fits none, such as
    /// that of a pruned message, is taken as it is, unless a copy has it there.
    pub(super) fn id_in(&self, store: &Store, wanted: &Reference) -> Result<u64> {
        match self.resolve(wanted, None) {
            Err(error) if error.code == Code::NotFound => {
                let copy = SessionStore::read(store)?.reference(wanted.id);
                copy.map_or(Ok(wanted.id), |_| Err(error))
            }
            Ok(reference) if reference.is_in(store) => Ok(reference.id),
            reference => {
                let id = SessionStore::read(store)?.find(&reference?);
                id.ok_or_else(|| self.no_such(wanted, Some(store)))
            }
        }
    }

    /// The error for a message that is not in `store`, or with none, in any store.
    pub(super) fn no_such(&self, wanted: &Reference, store: Option<&Store>) -> Error {
        let why = match store {
            _ if wanted.is_bare() => "there is none with this id in the project",
            Some(_) => {
                "no such message; it was pruned, deleted with the project's journal, or mistyped"
            }
            None => "no such message; no store on this machine is known to hold it",
        };
        let nearest = self
            .nearest(wanted, store)
            .map(|it| format!("; the nearest is {it}"));
        let why = format!("message {wanted}: {why}{}", nearest.unwrap_or_default());
        Error::new(Code::NotFound, why)
    }

    /// Of the refs that the speaker may see, the one that is a typo away, or else has the nearest id.
    fn nearest(&self, wanted: &Reference, holder: Option<&Store>) -> Option<String> {
        let own = self.me().map(|me| me.stores()).unwrap_or_default();
        let mut refs = Vec::new();
        for store in holder.into_iter().chain(&own) {
            let Ok(sessions) = SessionStore::read(store) else {
                continue;
            };
            let ids = match self.outsider(store).ok()? {
                Some(outsider) => sessions.ids_concerning(&outsider),
                None => sessions.timeline(0).0.iter().map(|it| it.id).collect(),
            };
            refs.extend(
                ids.iter()
                    .rev()
                    .take(MOST_COMPARED)
                    .filter_map(|&id| sessions.reference(id)),
            );
            refs.retain(|it| it != wanted);
        }
        let words = Vec::from_iter(refs.iter().map(Reference::to_string));
        let typos = text::nearest(&wanted.to_string(), words.iter().map(String::as_str));
        match typos.first() {
            Some(&typo) if !wanted.is_bare() => Some(typo.into()),
            _ => Some(
                refs.iter()
                    .min_by_key(|it| it.id.abs_diff(wanted.id))?
                    .to_string(),
            ),
        }
    }
}
