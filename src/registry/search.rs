//! Finds the entries that have every one of some words.

use std::cmp::Reverse;

use super::entry::EntryId;
use super::index::Registry;
use super::spec::Spec;
use super::words::{self, fold};

const SAME_WORD: usize = 4;
const OTHER_FORM: usize = 3;
const LONGER_WORD: usize = 2;

/// A word of the query.
struct Wanted {
    word: String,
    term: String,
    /// The other spellings of the term, such as `db` for `database`.
    spellings: Vec<&'static str>,
}

impl Registry {
    /// The indexed entries among `ids` that have every word of `query`, the best first.
    pub fn search(&self, ids: Vec<EntryId>, query: &str) -> Vec<EntryId> {
        // Reading the query takes a stemmer, and `discover` asks in many projects with no specs.
        if ids.is_empty() {
            return ids;
        }
        let query = query.to_lowercase();
        let wanted: Vec<Wanted> = words::split(&query).map(Wanted::new).collect();
        let joined: String = wanted.iter().map(|wanted| wanted.word.as_str()).collect();
        let mut ranked = Vec::new();
        for id in ids {
            let entry = &self.entries[id];
            if wanted.is_empty() || !entry.status.is_indexed() {
                continue;
            }
            let spec = &entry.spec;
            let score = if fold(&spec.id) == joined {
                usize::MAX
            } else {
                score(spec, &wanted)
            };
            if score > 0 {
                ranked.push((Reverse(score), spec.id.len(), &spec.id, id));
            }
        }
        ranked.sort();
        ranked.into_iter().map(|(.., id)| id).collect()
    }
}

/// 0 unless every word is somewhere. A word counts for most in the id, and for least in the
/// description.
fn score(spec: &Spec, wanted: &[Wanted]) -> usize {
    let fields = &spec.fields;
    let name_weight = if fields.name == spec.id { 0 } else { 6 };
    let description = fields.description.as_deref().unwrap_or_default();
    let texts = [
        (spec.id.to_lowercase(), 8),
        (fields.name.to_lowercase(), name_weight),
        (fields.capabilities.join(" ").to_lowercase(), 5),
        (description.to_lowercase(), 1),
    ];
    let mut total = 0;
    for wanted in wanted {
        let mut sum = 0;
        for (text, weight) in &texts {
            let best = words::split(text).map(|word| wanted.likeness(word)).max();
            sum += weight * best.unwrap_or(0);
        }
        if sum == 0 {
            return 0;
        }
        total += sum;
    }
    total
}

impl Wanted {
    fn new(word: &str) -> Self {
        let term = words::term(word);
        Self {
            word: word.into(),
            spellings: words::spellings(&term),
            term,
        }
    }

    fn likeness(&self, word: &str) -> usize {
        if word == self.word {
            return SAME_WORD;
        }
        // Comparing first letters saves stemming nearly every word.
        let may_have_term = word.as_bytes().first() == self.term.as_bytes().first();
        if (may_have_term && words::term(word) == self.term)
            || self.spellings.contains(&word)
            || word.strip_prefix('.') == Some(&self.word)
            || root(word) == root(&self.word)
        {
            return OTHER_FORM;
        }
        // A short root would begin too many words that have nothing to do with it.
        let beginning = match root(&self.word) {
            root if root.len() > 4 => root,
            _ => &self.word,
        };
        let is_longer = self.word.len() > 2 && word.starts_with(beginning);
        // Chinese and Japanese put no spaces between words.
        if is_longer || (!self.word.is_ascii() && word.contains(&self.word)) {
            return LONGER_WORD;
        }
        0
    }
}

/// What the longer words of a family begin with. Unlike a term, it is always a prefix of `word`.
fn root(word: &str) -> &str {
    let endings = [
        "ing", "ions", "ion", "ers", "er", "ors", "or", "ed", "es", "s", "e",
    ];
    let mut roots = endings.iter().filter_map(|end| word.strip_suffix(end));
    roots.find(|root| root.len() > 2).unwrap_or(word)
}
