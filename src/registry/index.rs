//! The second stage: tables that answer a look-up without a scan, and references resolved into edges.

use std::collections::HashMap;

use super::Entry;
use super::query::fold;
use super::scan::Scanned;
use super::spec::{Dialect, Fields, Status, stem};
use crate::keyword::Keyword;

/// From a key to the places of the entries that have it, in order.
#[derive(Default)]
pub struct Table(HashMap<String, Vec<usize>>);

impl Table {
    fn add(&mut self, key: String, place: usize) {
        let places = self.0.entry(key).or_default();
        if places.last() != Some(&place) {
            places.push(place);
        }
    }

    pub fn get(&self, key: &str) -> &[usize] {
        self.0.get(key).map_or(&[], Vec::as_slice)
    }
}

/// Every entry, sound or not, by what it can be called.
pub struct Names {
    ids: Table,
    /// Id, name, file name and declared id, in lower case.
    aliases: Table,
    dialects: Vec<Dialect>,
    /// For each entry, the one that has its id in its dialect: itself, or an earlier file. An unreadable file has none.
    pub holders: Vec<Option<usize>>,
}

impl Names {
    pub fn new(files: &[Scanned]) -> Self {
        let (mut ids, mut aliases) = (Table::default(), Table::default());
        let (mut taken, mut holders) = (
            HashMap::with_capacity(files.len()),
            Vec::with_capacity(files.len()),
        );
        for (place, Scanned { spec, provenance }) in files.iter().enumerate() {
            holders.push(
                (spec.status != Status::Unknown)
                    .then(|| *taken.entry((spec.dialect, &spec.id)).or_insert(place)),
            );
            ids.add(spec.id.clone(), place);
            let declares = |key: &str| {
                ["id", "agent-id", "name"]
                    .iter()
                    .any(|id| id.eq_ignore_ascii_case(key))
            };
            let declared = spec
                .fields
                .metadata
                .iter()
                .filter(|(key, _)| declares(key))
                .filter_map(|(_, id)| id.as_str());
            let file_name = provenance.path.rsplit('/').next().unwrap_or_default();
            for alias in [&spec.id, &spec.fields.name, stem(file_name), file_name]
                .into_iter()
                .chain(declared)
            {
                aliases.add(alias.to_lowercase(), place);
            }
        }
        Self {
            ids,
            aliases,
            dialects: files.iter().map(|file| file.spec.dialect).collect(),
            holders,
        }
    }

    /// The entries with this id, in every dialect.
    pub fn with_id(&self, id: &str) -> &[usize] {
        self.ids.get(id)
    }

    /// What `reference` may mean: the entries with that id, else those with that alias; `preferred` dialect first.
    ///
    /// Files that are unreadable or have a taken id only count where no other fits.
    pub fn candidates(&self, reference: &str, preferred: Option<Dialect>) -> Vec<usize> {
        self.candidates_but(reference, preferred, None)
    }

    /// What the entry at `place` means by `reference`. Short of its own id, it means itself only if nothing else fits.
    fn resolve(&self, reference: &str, place: usize) -> Option<usize> {
        let first = |but| {
            self.candidates_but(reference, Some(self.dialects[place]), but)
                .first()
                .copied()
        };
        first(Some(place).filter(|place| !self.ids.get(reference).contains(place)))
            .or_else(|| first(None))
    }

    fn candidates_but(
        &self,
        reference: &str,
        preferred: Option<Dialect>,
        but: Option<usize>,
    ) -> Vec<usize> {
        let prefixed = reference
            .split_once(':')
            .filter(|_| self.ids.get(reference).is_empty());
        let picked = prefixed.and_then(|(prefix, name)| Some((Dialect::from_word(prefix)?, name)));
        let name = picked.map_or(reference.trim_start_matches("./"), |(_, name)| name);
        let tiers = [self.ids.get(name), self.aliases.get(&name.to_lowercase())];
        let dialects = match picked {
            Some((dialect, _)) => [Some(dialect); 2],
            None => [preferred, None],
        };
        for dialect in dialects {
            for sound_only in [true, false] {
                let fits = |&place: &usize| {
                    but != Some(place)
                        && dialect.is_none_or(|dialect| dialect == self.dialects[place])
                        && (!sound_only || self.holders[place] == Some(place))
                };
                for tier in tiers {
                    let found: Vec<usize> = tier.iter().copied().filter(fits).collect();
                    if !found.is_empty() {
                        return found;
                    }
                }
            }
        }
        Vec::new()
    }
}

/// What each entry's references lead to.
pub struct Links {
    /// One for each dependency as written; `None` where it dangles.
    pub dependencies: Vec<Vec<Option<usize>>>,
    /// The same for handoffs.
    pub handoffs: Vec<Vec<Option<usize>>>,
    /// The entries that each one needs, once each.
    pub needs: Vec<Vec<usize>>,
    /// The same edges, reversed.
    pub needed_by: Vec<Vec<usize>>,
}

impl Links {
    pub fn new(files: &[Scanned], names: &Names) -> Self {
        let resolve = |references: fn(&Fields) -> &Vec<String>| -> Vec<Vec<Option<usize>>> {
            let of_file = |(place, file): (usize, &Scanned)| {
                references(&file.spec.fields)
                    .iter()
                    .map(|name| names.resolve(name, place))
                    .collect()
            };
            files.iter().enumerate().map(of_file).collect()
        };
        let (dependencies, handoffs) = (
            resolve(|fields| &fields.dependencies),
            resolve(|fields| &fields.handoffs),
        );
        let (mut needs, mut needed_by) =
            (vec![Vec::new(); files.len()], vec![Vec::new(); files.len()]);
        for (place, targets) in dependencies.iter().enumerate() {
            for &target in targets.iter().flatten() {
                if needed_by[target].last() != Some(&place) {
                    needed_by[target].push(place);
                    needs[place].push(target);
                }
            }
        }
        Self {
            dependencies,
            handoffs,
            needs,
            needed_by,
        }
    }
}

/// The registered and deprecated entries by what they offer, under [`fold`]ed keys.
#[derive(Default)]
pub struct Facets {
    pub capabilities: Table,
    pub domains: Table,
    pub authorities: Table,
    pub tools: Table,
}

impl Facets {
    pub fn new(entries: &[Entry]) -> Self {
        let mut facets = Self::default();
        for (place, entry) in entries
            .iter()
            .enumerate()
            .filter(|(_, entry)| entry.status.is_indexed())
        {
            let fields = &entry.file.spec.fields;
            let add = |table: &mut Table, keys: &[String]| {
                keys.iter().for_each(|key| table.add(fold(key), place))
            };
            add(&mut facets.capabilities, &fields.capabilities);
            add(&mut facets.domains, &fields.domains);
            add(&mut facets.authorities, fields.authority.as_slice());
            for tool in fields.tools.iter().flatten() {
                // `Bash(git diff)` is also found as `Bash`.
                [tool, tool.split('(').next().unwrap_or(tool)]
                    .into_iter()
                    .for_each(|key| facets.tools.add(fold(key), place));
            }
        }
        facets
    }
}
