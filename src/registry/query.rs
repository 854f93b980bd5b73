//! Questions to a registry: by name, by facet, and by words.

use std::cmp::Reverse;

use super::Registry;
use super::spec::{Dialect, Fields, Status};
use crate::error::{Code, Error, Result};
use crate::text;

/// `key` as it is compared: case, and `-`, `_` or space, make no difference.
pub fn fold(key: &str) -> String {
    let mut folded = key.to_lowercase();
    folded.retain(|c| c != '-' && c != '_' && !c.is_whitespace());
    folded
}

/// Conditions that an entry must all meet.
#[derive(Default)]
#[allow(
    missing_docs,
    reason = "each field holds the values of the flag of that name"
)]
pub struct Filter {
    pub capabilities: Vec<String>,
    pub domains: Vec<String>,
    pub authorities: Vec<String>,
    pub tools: Vec<String>,
    pub dialects: Vec<Dialect>,
    pub statuses: Vec<Status>,
}

impl Filter {
    /// Whether something that has this status and no spec meets it.
    pub fn admits_bare(&self, status: Status) -> bool {
        [
            &self.capabilities,
            &self.domains,
            &self.authorities,
            &self.tools,
        ]
        .iter()
        .all(|keys| keys.is_empty())
            && self.dialects.is_empty()
            && self.statuses.iter().all(|&wanted| wanted == status)
    }
}

impl Registry {
    /// The entries that `reference` may mean, those of the `preferred` dialect if it has any.
    pub fn candidates(&self, reference: &str, preferred: Option<Dialect>) -> Vec<usize> {
        self.names.candidates(reference, preferred)
    }

    /// The one entry that `reference` means: an id, a name, a file name, `dialect:id` or a path.
    pub fn find(&self, reference: &str) -> Result<usize> {
        if let Ok(place) = self
            .entries
            .binary_search_by(|entry| entry.file.provenance.path.as_str().cmp(reference))
        {
            return Ok(place);
        }
        match self.candidates(reference, None)[..] {
            [place] => Ok(place),
            [] => {
                let near = text::nearest(
                    reference,
                    self.entries.iter().map(|entry| entry.file.spec.id.as_str()),
                );
                Err(Error::new(
                    Code::NotFound,
                    format!("{reference}: no such spec{}", text::did_you_mean(&near)),
                ))
            }
            ref several => {
                let labels: Vec<String> = several.iter().map(|&place| self.label(place)).collect();
                Err(Error::new(
                    Code::Ambiguous,
                    format!("{reference}: ambiguous; pick one of {}", labels.join(", ")),
                ))
            }
        }
    }

    /// The shortest name that means this entry alone: its id, else `dialect:id`, else its path.
    pub fn label(&self, place: usize) -> String {
        let file = &self.entries[place].file;
        let (namesakes, holds) = (self.names.with_id(&file.spec.id), |place| {
            self.names.holders[place] == Some(place)
        });
        if namesakes.len() > 1 && !holds(place) {
            file.provenance.path.clone()
        } else if namesakes
            .iter()
            .any(|&other| other != place && holds(other))
        {
            format!("{}:{}", file.spec.dialect, file.spec.id)
        } else {
            file.spec.id.clone()
        }
    }

    /// The entries that meet `filter`, in order of path. Only indexed entries have capabilities and the like.
    pub fn filter(&self, filter: &Filter) -> Vec<usize> {
        let level = |key: &String| {
            if key.len() == 1 && key.as_bytes()[0].is_ascii_digit() {
                format!("l{key}")
            } else {
                fold(key)
            }
        };
        let mut lists: Vec<&[usize]> = Vec::new();
        lists.extend(
            filter
                .capabilities
                .iter()
                .map(|key| self.facets.capabilities.get(&fold(key))),
        );
        lists.extend(
            filter
                .domains
                .iter()
                .map(|key| self.facets.domains.get(&fold(key))),
        );
        lists.extend(
            filter
                .authorities
                .iter()
                .map(|key| self.facets.authorities.get(&level(key))),
        );
        lists.extend(
            filter
                .tools
                .iter()
                .map(|key| self.facets.tools.get(&fold(key))),
        );
        lists.sort_unstable_by_key(|list| Reverse(list.len()));
        let mut places = lists
            .pop()
            .map_or_else(|| (0..self.entries.len()).collect(), <[usize]>::to_vec);
        places.retain(|&place| {
            let entry = &self.entries[place];
            lists.iter().all(|list| list.binary_search(&place).is_ok())
                && filter
                    .dialects
                    .iter()
                    .all(|&dialect| dialect == entry.file.spec.dialect)
                && filter.statuses.iter().all(|&status| status == entry.status)
        });
        places
    }

    /// The indexed entries among `places` that have every word of `query`, the best first.
    pub fn search(&self, mut places: Vec<usize>, query: &str) -> Vec<usize> {
        let query = query.to_lowercase();
        let wanted: Vec<&str> = split(&query).collect();
        places.retain(|&place| self.entries[place].status.is_indexed() && !wanted.is_empty());
        let rank = |place: usize| {
            let spec = &self.entries[place].file.spec;
            Some((
                Reverse(score(&spec.id, &spec.fields, &wanted)?),
                spec.id.len(),
                &spec.id,
                place,
            ))
        };
        let mut ranked: Vec<_> = places.into_iter().filter_map(rank).collect();
        ranked.sort_unstable();
        ranked.into_iter().map(|(.., place)| place).collect()
    }
}

/// The words of lower-case text. `c++` and `c#` are not `c`.
fn split(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '+' && c != '#')
        .filter(|word| !word.is_empty())
}

/// `None` unless every word is somewhere. A word counts for most in the id, and for least in the description.
fn score(id: &str, fields: &Fields, wanted: &[&str]) -> Option<usize> {
    let name = if fields.name == id { "" } else { &fields.name };
    let description = fields.description.as_deref().unwrap_or_default();
    let texts = [
        (id, 8),
        (name, 6),
        (&fields.capabilities.join(" "), 5),
        (description, 1),
    ];
    // Generated descriptions spell their newlines out.
    let texts = texts.map(|(text, weight)| (text.replace("\\n", " ").to_lowercase(), weight));
    let exact = fold(id) == wanted.concat();
    let word_score = |word: &&str| {
        let in_text = |(text, weight): &(String, usize)| {
            weight
                * split(text)
                    .map(|has| likeness(word, has))
                    .max()
                    .unwrap_or(0)
        };
        Some(texts.iter().map(in_text).sum()).filter(|&sum: &usize| sum > 0)
    };
    let sum: Option<usize> = wanted.iter().map(word_score).sum();
    if exact { Some(usize::MAX) } else { sum }
}

/// 4 for the same word, 3 for another form of it, 2 for its beginning, else 0.
fn likeness(wanted: &str, has: &str) -> usize {
    fn root(word: &str) -> &str {
        let endings = [
            "ing", "ions", "ion", "ers", "er", "ors", "or", "ed", "es", "s", "e",
        ];
        endings
            .iter()
            .find_map(|ending| word.strip_suffix(ending).filter(|root| root.len() > 2))
            .unwrap_or(word)
    }
    let beginning = Some(root(wanted))
        .filter(|root| root.len() > 4)
        .unwrap_or(wanted);
    // Chinese and Japanese put no spaces between words.
    let is_part = (wanted.len() > 2 && has.starts_with(beginning))
        || (!wanted.is_ascii() && has.contains(wanted));
    if has == wanted {
        4
    } else if root(has) == root(wanted) {
        3
    } else {
        2 * usize::from(is_part)
    }
}
