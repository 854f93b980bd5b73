//! Turns text into terms, so that the forms of a word, and its usual short form, are one term.
//!
//! This is the only user of `rust_stemmers`.

use rust_stemmers::{Algorithm, Stemmer};

/// Words that say nothing about a task.
const STOP_WORDS: &str = "a about after again all also am an and any anybody anyone anything are \
    aren as at be because been before being between both but by can cannot could d did didn do \
    does doesn doing don each for from get gets got had has have having he her here him his how \
    i if in into is isn it its just keep keeps let lets like ll m me more most much my need \
    needs no nor not now of off on one only onto or other our ours out over please re s she \
    should so some somebody someone something such t than that the their them then there these \
    they this those through to too under until up us ve very want wants was we were what when \
    where whether which while who whom why will with without won would you your";

/// Short forms and other spellings, each with the word that it stands for.
const SPELLINGS: [(&str, &str); 49] = [
    ("a11y", "accessibility"),
    ("admin", "administrator"),
    ("analyse", "analyze"),
    ("analysis", "analyze"),
    ("app", "application"),
    ("apps", "application"),
    ("architect", "architecture"),
    ("auth", "authentication"),
    ("authn", "authentication"),
    ("authz", "authorization"),
    ("c#", "csharp"),
    ("c++", "cpp"),
    ("config", "configuration"),
    ("configs", "configuration"),
    ("db", "database"),
    ("dbs", "database"),
    ("deps", "dependency"),
    ("dev", "developer"),
    ("doc", "documentation"),
    ("docs", "documentation"),
    ("env", "environment"),
    ("f#", "fsharp"),
    ("golang", "go"),
    ("i18n", "internationalization"),
    ("infra", "infrastructure"),
    ("js", "javascript"),
    ("k8s", "kubernetes"),
    ("kube", "kubernetes"),
    ("l10n", "localization"),
    ("lib", "library"),
    ("mail", "email"),
    ("mails", "email"),
    ("mongo", "mongodb"),
    ("nodejs", "node"),
    ("o11y", "observability"),
    ("optimise", "optimize"),
    ("perf", "performance"),
    ("pg", "postgresql"),
    ("postgres", "postgresql"),
    ("prod", "production"),
    ("py", "python"),
    ("reactjs", "react"),
    ("repo", "repository"),
    ("repos", "repository"),
    ("tf", "terraform"),
    ("ts", "typescript"),
    ("vuejs", "vue"),
    ("vuln", "vulnerability"),
    ("vulns", "vulnerability"),
];

/// Initials, each with the words that it stands for.
pub const INITIALS: [(&str, &str); 17] = [
    ("aws", "amazon web services"),
    ("cd", "continuous delivery"),
    ("ci", "continuous integration"),
    ("cli", "command line"),
    ("dba", "database administrator"),
    ("dx", "developer experience"),
    ("gcp", "google cloud"),
    ("iac", "infrastructure as code"),
    ("llm", "language model"),
    ("ml", "machine learning"),
    ("nlp", "natural language processing"),
    ("pr", "pull request"),
    ("qa", "quality assurance"),
    ("sre", "site reliability"),
    ("tdd", "test driven development"),
    ("ui", "user interface"),
    ("ux", "user experience"),
];

/// A longer word is some hash or encoding, and is not worth stemming.
const LONGEST_STEMMED: usize = 40;

/// `key` as it is compared: case, and `-`, `_` or space, make no difference.
pub fn fold(key: &str) -> String {
    let mut folded = key.to_lowercase();
    folded.retain(|c| c != '-' && c != '_' && !c.is_whitespace());
    folded
}

/// The words of `text`, in their own letter case.
pub fn split(text: &str) -> impl Iterator<Item = &str> {
    let starts = text.char_indices();
    starts.filter_map(|(start, _)| word_at(text, start))
}

/// The word that begins at the byte `start` of `text`, if one does. `C++`, `C#` and `.NET` are
/// words, and so is a whole run of a script without spaces.
pub fn word_at(text: &str, start: usize) -> Option<&str> {
    let (before, rest) = text.split_at_checked(start)?;
    if let Some(after_dot) = rest.strip_prefix('.') {
        let is_dotnet = letters(after_dot).eq_ignore_ascii_case("net");
        return is_dotnet.then(|| &rest[..".net".len()]);
    }
    if rest.starts_with(is_unspaced) {
        if before.ends_with(is_unspaced) {
            return None;
        }
        return rest.split(|c| !is_unspaced(c)).next();
    }
    // Generated descriptions spell their newlines out.
    if before.ends_with(is_letter) && !before.ends_with("\\n") {
        return None;
    }
    let word = letters(rest);
    let length = match rest.as_bytes() {
        [b'n', ..] if before.ends_with('\\') => 0,
        _ if before.ends_with('.') && word.eq_ignore_ascii_case("net") => 0,
        [b'c' | b'C', b'+', b'+', ..] => 3,
        [b'c' | b'C' | b'f' | b'F', b'#', ..] => 2,
        _ => word.len(),
    };
    (length > 0).then(|| &rest[..length])
}

/// The letters and digits that `text` begins with.
fn letters(text: &str) -> &str {
    let end = text.find(|c| !is_letter(c));
    &text[..end.unwrap_or(text.len())]
}

fn is_letter(c: char) -> bool {
    c.is_alphanumeric() && !is_unspaced(c)
}

/// Whether `c` is a letter or a mark of a script that does not set its words apart. Korean counts,
/// since it joins particles to them.
fn is_unspaced(c: char) -> bool {
    matches!(u32::from(c),
        0x0E01..=0x0EFF // Thai and Lao
        | 0x0F40..=0x0FBC // Tibetan
        | 0x1000..=0x1049 | 0x1050..=0x109F // Myanmar
        | 0x1780..=0x17D3 // Khmer
        | 0x1950..=0x19DF | 0x1A20..=0x1A7F // Tai
        | 0x1B00..=0x1B4C | 0xA980..=0xA9C0 // Balinese and Javanese
        | 0x3005..=0x3007 | 0x3041..=0x30FA | 0x30FC..=0x312F | 0xFF66..=0xFF9F // kana and bopomofo
        | 0x3400..=0x9FFF | 0xF900..=0xFAFF | 0x20000..=0x323AF // Han
        | 0xA000..=0xA48F // Yi
        | 0xAC00..=0xD7A3 // Hangul
    )
}

/// What to look for in a text, for a `word` of a task. Only a dictionary could cut a run without
/// spaces into its words, so each pair of neighbouring characters stands for one.
pub fn pieces(word: &str) -> Vec<&str> {
    let mut bounds = Vec::from_iter(word.char_indices().map(|(start, _)| start));
    if !word.starts_with(is_unspaced) || bounds.len() == 1 {
        return vec![word];
    }
    bounds.push(word.len());
    let pairs = bounds.windows(3).map(|pair| &word[pair[0]..pair[2]]);
    // Among other letters, hiragana spell endings and particles, which say nothing.
    let is_hiragana = |text: &str| text.chars().all(|c| ('ぁ'..='ゟ').contains(&c));
    pairs
        .filter(|pair| is_hiragana(word) || !is_hiragana(pair))
        .collect()
}

/// `word` is in lower case.
pub fn is_stop_word(word: &str) -> bool {
    STOP_WORDS.split(' ').any(|stop| stop == word)
}

/// The term of a `word` in lower case.
pub fn term(word: &str) -> String {
    if word == ".net" {
        return "dotnet".into();
    }
    match SPELLINGS.binary_search_by_key(&word, |&(short, _)| short) {
        Ok(index) => stem(SPELLINGS[index].1),
        Err(_) => stem(word),
    }
}

/// The other spellings that have `term`.
pub fn spellings(term: &str) -> Vec<&'static str> {
    let mut found = Vec::new();
    if term == "dotnet" {
        found.push(".net");
    }
    for (short, long) in SPELLINGS {
        if stem(long) == term {
            found.push(short);
        }
    }
    found
}

/// Snowball's stem, less a final `er` or `or`. Agents are named for what they do, so `debugger`
/// must match `debug`, and `auditor` must match `audit`.
fn stem(word: &str) -> String {
    if word.len() > LONGEST_STEMMED || !word.is_ascii() {
        return word.into();
    }
    let mut stem = Stemmer::create(Algorithm::English).stem(word).into_owned();
    if stem.len() > 5 && (stem.ends_with("er") || stem.ends_with("or")) {
        stem.truncate(stem.len() - 2);
    } else if stem.len() > 4 && stem.ends_with('e') {
        stem.pop();
    }
    // `planner` and `debugger` have doubled a letter that `plan` and `debug` have once.
    if let [_, _, .., a, b] = *stem.as_bytes()
        && a == b
        && b"gmnpt".contains(&a)
    {
        stem.pop();
    }
    stem
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_spellings_are_sorted_for_their_binary_search() {
        assert!(SPELLINGS.is_sorted());
    }

    #[test]
    fn names_with_punctuation_are_words() {
        let words: Vec<_> = split("C++, c# and ASP.NET: é-x+y\\nNext").collect();
        let expected = ["C++", "c#", "and", "ASP", ".NET", "é", "x", "y", "Next"];
        assert_eq!(words, expected);
    }

    #[test]
    fn the_forms_of_a_word_have_one_term() {
        for forms in [
            ["debug", "debugging", "debugger"],
            ["query", "queries", "querying"],
            ["write", "writer", "writing"],
            ["audit", "auditor", "audits"],
            ["db", "database", "databases"],
        ] {
            assert_eq!(forms.map(term), [forms[0]; 3].map(term));
        }
        assert_ne!(term("c++"), term("c"));
    }
}
