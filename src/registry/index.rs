//! The second stage: tables that answer a look-up without a search, and references resolved into
//! edges.

use std::collections::HashMap;

use super::origin::{Scope, stem};
use super::parse::keys;
use super::query::fold;
use super::spec::{Mention, Spec, Status};
use super::{Entry, EntryId};
use crate::tools::specs::{Dialect, Kind, Layout};

/// From a key to the entries that have it, in order.
#[derive(Default)]
pub struct Postings(HashMap<String, Vec<EntryId>>);

impl Postings {
    fn add(&mut self, key: &str, id: EntryId) {
        match self.0.get_mut(key) {
            Some(ids) if ids.last() == Some(&id) => {}
            Some(ids) => ids.push(id),
            None => _ = self.0.insert(key.into(), vec![id]),
        }
    }

    pub fn get(&self, key: &str) -> &[EntryId] {
        self.0.get(key).map_or(&[], Vec::as_slice)
    }
}

/// Whether an entry has its id to itself within its dialect.
#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    Holder,
    /// An unreadable file holds no id.
    Unreadable,
    /// This earlier file in the same layer has the id.
    DuplicateOf(EntryId),
    /// The tool prefers this entry, which is in a nearer layer or is the only one that it loads.
    Behind(EntryId),
}

/// Every entry, sound or not, by what it can be called.
pub struct Names {
    ids: Postings,
    /// Ids, names, file names and the like, in lower case.
    aliases: Postings,
    pub standings: Vec<Standing>,
}

impl Names {
    pub fn new(entries: &[Entry]) -> Self {
        let mut ids = Postings(HashMap::with_capacity(entries.len()));
        let mut aliases = Postings(HashMap::with_capacity(2 * entries.len()));
        for (id, entry) in entries.iter().enumerate() {
            ids.add(&entry.spec.id, id);
            let mut names = other_names(&entry.spec);
            names.dedup();
            for name in names {
                aliases.add(&name.to_lowercase(), id);
            }
        }
        Self {
            ids,
            aliases,
            standings: standings(entries),
        }
    }

    /// The entries with this id, in every dialect.
    pub fn with_id(&self, id: &str) -> &[EntryId] {
        self.ids.get(id)
    }

    pub fn holds_its_id(&self, id: EntryId) -> bool {
        self.standings[id] == Standing::Holder
    }

    /// The `admitted` entries that `reference` may mean: those with that id, else those with that
    /// alias. The `preferred` dialect is tried first.
    ///
    /// An entry that does not hold its id counts only where no other fits.
    pub fn candidates(
        &self,
        entries: &[Entry],
        reference: &str,
        mut preferred: Option<&'static Dialect>,
        admitted: &dyn Fn(EntryId) -> bool,
    ) -> Vec<EntryId> {
        let mut name = reference.trim_start_matches("./");
        let mut fallback = None;
        if let Some((prefix, rest)) = reference.split_once(':')
            && let Some(dialect) = Dialect::named(prefix)
            && self.ids.get(reference).is_empty()
        {
            name = rest;
            preferred = Some(dialect);
            fallback = preferred;
        }
        for dialect in [preferred, fallback] {
            for must_hold in [true, false] {
                let fits = |id: &&EntryId| {
                    dialect.is_none_or(|dialect| dialect == entries[**id].spec.dialect())
                        && (!must_hold || self.holds_its_id(**id))
                        && admitted(**id)
                };
                let mut found: Vec<_> = self.ids.get(name).iter().filter(fits).copied().collect();
                if found.is_empty() {
                    found.extend(self.aliases.get(&name.to_lowercase()).iter().filter(fits));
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
    fn resolve(&self, entries: &[Entry], reference: &str, from: EntryId) -> Option<EntryId> {
        let spec = &entries[from].spec;
        let first = |may_be_itself: bool| {
            let admitted =
                |id: EntryId| (may_be_itself || id != from) && sees(spec, &entries[id].spec);
            let found = self.candidates(entries, reference, Some(spec.dialect()), &admitted);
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

fn other_names(spec: &Spec) -> Vec<&str> {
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

fn standings(entries: &[Entry]) -> Vec<Standing> {
    let precedence = |id: EntryId| {
        (
            entries[id].loads == Some(false),
            entries[id].spec.origin.layer,
        )
    };
    let mut standings = Vec::with_capacity(entries.len());
    let mut firsts = HashMap::with_capacity(entries.len());
    let mut holders = HashMap::with_capacity(entries.len());
    for (id, entry) in entries.iter().enumerate() {
        if entry.status == Status::Unknown {
            standings.push(Standing::Unreadable);
            continue;
        }
        let name = (entry.spec.dialect().name, &entry.spec.id);
        let first = *firsts.entry((name, precedence(id))).or_insert(id);
        if first != id {
            standings.push(Standing::DuplicateOf(first));
            continue;
        }
        standings.push(Standing::Holder);
        let holder = holders.entry(name).or_insert(id);
        if precedence(id) < precedence(*holder) {
            *holder = id;
        }
    }
    if holders.len() == firsts.len() {
        return standings;
    }
    for ((name, _), id) in firsts {
        if holders[&name] != id {
            standings[id] = Standing::Behind(holders[&name]);
        }
    }
    standings
}

/// What each entry's references lead to.
pub struct Links {
    /// One for each dependency as written; `None` where it dangles.
    pub dependencies: Vec<Vec<Option<EntryId>>>,
    /// The same for handoffs.
    pub handoffs: Vec<Vec<Option<EntryId>>>,
    /// The entries that each one needs, once each.
    pub needs: Vec<Vec<EntryId>>,
    /// The same edges, reversed.
    pub needed_by: Vec<Vec<EntryId>>,
    /// For each entry, how many references dangle in the entries before it.
    pub dangling_before: Vec<usize>,
}

impl Links {
    pub fn new(entries: &[Entry], names: &Names) -> Self {
        let mut links = Self {
            dependencies: Vec::with_capacity(entries.len()),
            handoffs: Vec::with_capacity(entries.len()),
            needs: vec![Vec::new(); entries.len()],
            needed_by: vec![Vec::new(); entries.len()],
            dangling_before: Vec::with_capacity(entries.len()),
        };
        let mut dangling = 0;
        for (id, entry) in entries.iter().enumerate() {
            let fields = &entry.spec.fields;
            let resolve = |mention: &Mention| names.resolve(entries, &mention.name, id);
            let dependencies: Vec<_> = fields.dependencies.iter().map(resolve).collect();
            let handoffs: Vec<_> = fields.handoffs.iter().map(resolve).collect();
            for &target in dependencies.iter().flatten() {
                if links.needed_by[target].last() != Some(&id) {
                    links.needed_by[target].push(id);
                    links.needs[id].push(target);
                }
            }
            links.dangling_before.push(dangling);
            let targets = dependencies.iter().chain(&handoffs);
            dangling += targets.filter(|target| target.is_none()).count();
            links.dependencies.push(dependencies);
            links.handoffs.push(handoffs);
        }
        links
    }
}

/// The registered and deprecated entries by what they offer, under [`fold`]ed keys.
#[derive(Default)]
pub struct Facets {
    pub capabilities: Postings,
    pub domains: Postings,
    pub authorities: Postings,
}

impl Facets {
    pub fn new(entries: &[Entry]) -> Self {
        let mut facets = Self::default();
        for (id, entry) in entries.iter().enumerate() {
            if !entry.status.is_indexed() {
                continue;
            }
            let fields = &entry.spec.fields;
            for capability in &fields.capabilities {
                facets.capabilities.add(&fold(capability), id);
            }
            for domain in &fields.domains {
                facets.domains.add(&fold(domain), id);
            }
            if let Some(authority) = &fields.authority {
                facets.authorities.add(&fold(authority), id);
            }
        }
        facets
    }
}
