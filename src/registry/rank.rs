//! Ranks specs against a task in plain words, with BM25F. There is no index: each spec is read once
//! for the few terms of the task.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::iter::zip;

use super::spec::Spec;
use super::words::{self, fold};

/// How much a word counts in each field: the id and name, the capabilities, the description, and
/// the prose.
const WEIGHTS: [f64; FIELDS] = [3.0, 1.5, 1.0, 0.2];
const FIELDS: usize = 4;
const PROSE: usize = 3;

/// BM25's constants: how soon repeats stop counting, and how much a long field is discounted.
const K1: f64 = 2.0;
const B: [f64; FIELDS] = [0.4, 0.75, 0.75, 0.75];

/// Prose mentions many things in passing. In judging how rare a term is, a spec that has it only
/// there counts for this much.
const PASSING_MENTION: f64 = 0.3;

/// How much the words of a short form count, when the task has only the short form.
const SPELLED_OUT_WEIGHT: f64 = 0.4;

/// A spec that has a task's words only in its prose must have half of them, or have them this
/// often.
const ENOUGH_MENTIONS: u32 = 3;

/// The words of a request.
pub struct Task {
    terms: Vec<Term>,
    /// For each first byte, a bit for each second byte that may follow it in a word that has one of
    /// the terms. Nearly all of a text is dismissed by this alone.
    beginnings: [u32; 256],
}

struct Term {
    text: String,
    weight: f64,
    /// What the words that have this term begin with.
    prefixes: Vec<String>,
}

/// How often one spec has each term of a task.
pub struct Evidence {
    /// For each term, the count in each field.
    counts: Vec<[u32; FIELDS]>,
    /// The bytes in each field.
    lengths: [usize; FIELDS],
}

impl Task {
    pub fn new(request: &str) -> Self {
        let mut task = Self {
            terms: Vec::new(),
            beginnings: [0; 256],
        };
        let request = request.to_lowercase();
        let all: Vec<&str> = words::split(&request).flat_map(words::pieces).collect();
        for word in &all {
            task.add(word, 1.0);
        }
        let terms: Vec<String> = all.iter().map(|word| words::term(word)).collect();
        for (initials, phrase) in words::INITIALS {
            let phrase_terms: Vec<String> = phrase.split(' ').map(words::term).collect();
            let mut runs = terms.windows(phrase_terms.len());
            if runs.any(|run| run == phrase_terms) {
                task.add(initials, 1.0);
            } else if terms.contains(&words::term(initials)) {
                for word in phrase.split(' ') {
                    task.add(word, SPELLED_OUT_WEIGHT);
                }
            }
        }
        task
    }

    /// Whether it has no word but those that say nothing, such as "the".
    pub fn is_empty(&self) -> bool {
        self.terms.is_empty()
    }

    fn add(&mut self, word: &str, weight: f64) {
        let text = words::term(word);
        if words::is_stop_word(word) || self.terms.iter().any(|term| term.text == text) {
            return;
        }
        // A stem's last letters may differ from those of its words: `queri` is the stem of `query`.
        let length = text.chars().count();
        let kept = length.saturating_sub(2).max(2);
        let mut prefixes = vec![text.chars().take(kept).collect()];
        prefixes.extend(words::spellings(&text).into_iter().map(String::from));
        for prefix in &prefixes {
            let (first, seconds) = match *prefix.as_bytes() {
                [first] => (first, u32::MAX),
                [first, second, ..] if first.is_ascii() => (first, bit(second)),
                _ => continue,
            };
            self.beginnings[usize::from(first)] |= seconds;
            self.beginnings[usize::from(first.to_ascii_uppercase())] |= seconds;
        }
        self.terms.push(Term {
            text,
            weight,
            prefixes,
        });
    }

    /// Counts the task's terms in `spec`, which must have been read with its prose.
    pub fn examine(&self, spec: &Spec) -> Evidence {
        let fields = &spec.fields;
        let mut names = with_capitals_split(&spec.id);
        if !fold(&spec.id).ends_with(&fold(&fields.name)) {
            names = format!("{names} {}", with_capitals_split(&fields.name));
        }
        let capabilities = fields.capabilities.join(" ");
        let description = fields.description.as_deref().unwrap_or_default();
        self.examine_texts([&names, &capabilities, description, &spec.prose])
    }

    /// The same for any texts, of which the first counts for most.
    pub fn examine_texts(&self, texts: [&str; FIELDS]) -> Evidence {
        let mut evidence = Evidence {
            counts: vec![[0; FIELDS]; self.terms.len()],
            lengths: texts.map(str::len),
        };
        // Stemming is slow, and a spec repeats its words.
        let mut stemmed = HashMap::new();
        for (field, text) in texts.into_iter().enumerate() {
            let mut position = 0;
            while let Some(start) = self.next_beginning(text.as_bytes(), position) {
                position = start + 1;
                if let Some(word) = words::word_at(text, start)
                    && self.may_have_term(word)
                    && let Some(index) = *stemmed.entry(word).or_insert_with(|| self.term_of(word))
                {
                    evidence.counts[index][field] += 1;
                }
            }
            // Other scripts are not stemmed, and some put no spaces between their words.
            let lower_case = LazyCell::new(|| text.to_lowercase());
            for (term, counts) in zip(&self.terms, &mut evidence.counts) {
                if !term.text.is_ascii() && !text.is_ascii() {
                    counts[field] = lower_case.matches(&term.text).count() as u32;
                }
            }
        }
        evidence
    }

    /// The next position from `from` on where a word that has one of the terms may begin.
    fn next_beginning(&self, text: &[u8], from: usize) -> Option<usize> {
        for position in from..text.len().saturating_sub(1) {
            if self.beginnings[usize::from(text[position])] & bit(text[position + 1]) != 0 {
                return Some(position);
            }
        }
        // The last byte may be a word of one letter.
        let last = text.len().checked_sub(1)?;
        (from <= last).then_some(last)
    }

    fn may_have_term(&self, word: &str) -> bool {
        let begins = |prefix: &String| {
            let start = word.get(..prefix.len());
            start.is_some_and(|start| start.eq_ignore_ascii_case(prefix))
        };
        let mut prefixes = self.terms.iter().flat_map(|term| &term.prefixes);
        prefixes.any(begins)
    }

    /// The index of the term that `word` has.
    fn term_of(&self, word: &str) -> Option<usize> {
        let text = words::term(&word.to_ascii_lowercase());
        self.terms.iter().position(|term| term.text == text)
    }

    /// The score of each of `specs` among them all. One that does not fit has 0.
    pub fn scores(&self, specs: &[&Evidence]) -> Vec<f64> {
        let mut average_lengths = [1.0; FIELDS];
        for (field, average) in average_lengths.iter_mut().enumerate() {
            let lengths = specs.iter().map(|spec| spec.lengths[field] as f64);
            let filled = lengths.clone().filter(|&length| length > 0.0).count();
            *average = (lengths.sum::<f64>() / filled.max(1) as f64).max(1.0);
        }
        let mut weights = Vec::new();
        for (index, term) in self.terms.iter().enumerate() {
            let having: f64 = specs.iter().map(|spec| spec.presence(index)).sum();
            let rarity = (1.0 + (specs.len() as f64 - having + 0.5) / (having + 0.5)).ln();
            weights.push(term.weight * rarity);
        }
        let mut scores = vec![0.0; specs.len()];
        for (score, spec) in zip(&mut scores, specs).filter(|(_, spec)| self.is_fit(spec)) {
            for (index, weight) in weights.iter().enumerate() {
                let frequency = spec.frequency(index, &average_lengths);
                *score += weight * frequency * (K1 + 1.0) / (frequency + K1);
            }
        }
        scores
    }

    /// Whether a spec has more of the task than a stray word in its prose.
    fn is_fit(&self, spec: &Evidence) -> bool {
        let mut weight_found = 0.0;
        let mut weight_in_all = 0.0;
        let mut mentions = 0;
        for (term, counts) in zip(&self.terms, &spec.counts) {
            if counts[..PROSE] != [0; PROSE] {
                return true;
            }
            weight_in_all += term.weight;
            if counts[PROSE] > 0 {
                weight_found += term.weight;
                mentions += counts[PROSE];
            }
        }
        2.0 * weight_found >= weight_in_all || mentions >= ENOUGH_MENTIONS
    }
}

impl Evidence {
    /// Takes in the texts of `more`, field by field.
    pub fn add(&mut self, more: &Self) {
        for field in 0..FIELDS {
            self.lengths[field] += more.lengths[field];
            for (own, theirs) in zip(&mut self.counts, &more.counts) {
                own[field] += theirs[field];
            }
        }
    }

    fn presence(&self, term: usize) -> f64 {
        match self.counts[term] {
            [0, 0, 0, 0] => 0.0,
            [0, 0, 0, _] => PASSING_MENTION,
            _ => 1.0,
        }
    }

    /// The count of a term over all the fields, each weighted and discounted for its length.
    fn frequency(&self, term: usize, average_lengths: &[f64; FIELDS]) -> f64 {
        let mut frequency = 0.0;
        for (field, &count) in self.counts[term].iter().enumerate() {
            let relative_length = self.lengths[field] as f64 / average_lengths[field];
            let discount = 1.0 - B[field] + B[field] * relative_length;
            frequency += WEIGHTS[field] * f64::from(count) / discount;
        }
        frequency
    }
}

/// A bit for `byte`. The low five bits of a letter are the same in either case.
fn bit(byte: u8) -> u32 {
    1 << (byte & 31)
}

/// `name`, and if it is like `CodeReviewer`, also `Code Reviewer`.
fn with_capitals_split(name: &str) -> String {
    let mut text = name.to_owned();
    for word in words::split(name) {
        let mut parts = String::new();
        for c in word.chars() {
            if c.is_uppercase() && parts.ends_with(char::is_lowercase) {
                parts.push(' ');
            }
            parts.push(c);
        }
        if parts != word {
            text = format!("{text} {parts}");
        }
    }
    text
}
