//! What a name in a spec or on a command line means.

use std::collections::HashMap;

use super::entry::{Entry, EntryId};
use super::origin::{Scope, stem};
use super::parse::keys;
use super::spec::Spec;
use crate::tools::specs::{Dialect, Kind, Layout};

/// Every entry, sound or not, by what it can be called.
#[derive(Default)]
pub struct Names {
    ids: HashMap<String, Vec<EntryId>>,
    /// Ids, names, file names and the like, in lower case.
    aliases: HashMap<String, Vec<EntryId>>,
}

impl Names {
    pub fn new(entries: &[Entry]) -> Self {
        let mut names = Self::default();
        for (id, entry) in entries.iter().enumerate() {
            names.ids.entry(entry.spec.id.clone()).or_default().push(id);
            for alias in aliases(&entry.spec) {
                let ids = names.aliases.entry(alias.to_lowercase()).or_default();
                if ids.last() != Some(&id) {
                    ids.push(id);
                }
            }
        }
        names
    }

    /// The entries with this id, in every dialect.
    pub fn with_id(&self, id: &str) -> &[EntryId] {
        self.ids.get(id).map_or(&[], Vec::as_slice)
    }

    /// The `admitted` entries that `reference` may mean: those with that id, else those with that
    /// alias. The `preferred` dialect is tried first.
    ///
    /// An entry that does not hold its id counts only where no other fits.
    pub fn candidates(
        &self,
        entries: &[Entry],
        reference: &str,
        preferred: Option<&Dialect>,
        admitted: impl Fn(EntryId) -> bool,
    ) -> Vec<EntryId> {
        let mut name = reference.trim_start_matches("./");
        let mut dialects = [preferred, None];
        if let Some((prefix, rest)) = reference.split_once(':')
            && let Some(dialect) = Dialect::named(prefix)
            && self.with_id(reference).is_empty()
        {
            name = rest;
            dialects = [Some(dialect); 2];
        }
        for dialect in dialects {
            for must_hold in [true, false] {
                let fits = |id: &&EntryId| {
                    dialect.is_none_or(|dialect| dialect == entries[**id].spec.dialect())
                        && (!must_hold || entries[**id].holds_id)
                        && admitted(**id)
                };
                let mut found: Vec<_> = self.with_id(name).iter().filter(fits).copied().collect();
                if found.is_empty() {
                    let with_alias = self.aliases.get(&name.to_lowercase());
                    found.extend(with_alias.into_iter().flatten().filter(fits));
                }
                if !found.is_empty() {
                    return found;
                }
            }
        }
        Vec::new()
    }

    /// What the entry `from` means by `reference`. Unless that is its own id, it means itself only
    /// if nothing else fits.
    pub fn resolve(&self, entries: &[Entry], reference: &str, from: EntryId) -> Option<EntryId> {
        let spec = &entries[from].spec;
        let first = |may_be_itself: bool| {
            let admitted =
                |id: EntryId| (may_be_itself || id != from) && sees(spec, &entries[id].spec);
            let found = self.candidates(entries, reference, Some(spec.dialect()), admitted);
            found.first().copied()
        };
        first(spec.id == reference).or_else(|| first(true))
    }
}

/// Whether names in `spec` can mean `other`. Those of a project's agent mean only the project's
/// agents, so that they resolve the same for every user.
pub fn sees(spec: &Spec, other: &Spec) -> bool {
    (other.kind() == Kind::Agent || spec.kind() == Kind::Skill)
        && (other.scope() == Scope::Project || spec.scope() != Scope::Project)
}

fn aliases(spec: &Spec) -> Vec<&str> {
    let mut names = vec![spec.id.as_str(), &spec.fields.name];
    for (key, value) in &spec.fields.metadata {
        if keys::contains(keys::ID, key) {
            names.extend(value.as_str());
        }
    }
    if matches!(spec.origin.layout, Layout::Tree | Layout::Flat) {
        let file_name = spec.origin.file_name();
        names.extend([stem(file_name), file_name]);
    }
    names.extend(spec.aliases.iter().map(String::as_str));
    names
}
