//! Reads names from the many shapes that a list takes in real specs.

use std::collections::HashSet;

use super::keys::Keys;
use super::node::Node;

/// A name, and the line that it is on.
pub struct Mention {
    pub name: String,
    pub line: usize,
}

/// The values of those of `keys` that `map` has.
pub fn present<'a, 'b>(map: &'a Node<'b>, keys: Keys) -> impl Iterator<Item = &'a Node<'b>> {
    keys.iter().filter_map(|key| map.get(key))
}

/// The text under the first of `keys` that has any.
pub fn first_text(map: &Node<'_>, keys: Keys) -> Option<Mention> {
    present(map, keys).find_map(text_of)
}

fn text_of(node: &Node<'_>) -> Option<Mention> {
    Some(Mention {
        name: node.text()?.to_owned(),
        line: node.line,
    })
}

/// The names in a list, a comma string, a list of maps with `name`, or a map of booleans.
pub fn names(node: &Node<'_>) -> Vec<String> {
    distinct(mentions(node, &["name", "id"], enabled_keys)).0
}

fn enabled_keys(map: &Node<'_>) -> Vec<Mention> {
    let mut enabled = Vec::new();
    for (key, value) in map.pairs() {
        if value.flag() != Some(false) {
            enabled.push(Mention {
                name: key.to_string(),
                line: value.line,
            });
        }
    }
    enabled
}

/// The names in `node`. A map in a list is named by one of `keys`. Any other map is left to
/// `read_map`.
pub fn mentions(
    node: &Node<'_>,
    keys: Keys,
    read_map: fn(&Node<'_>) -> Vec<Mention>,
) -> Vec<Mention> {
    if node.is_map() {
        return read_map(node);
    }
    let mut found = Vec::with_capacity(node.items().len());
    for item in node.items() {
        match text_of(item).or_else(|| first_text(item, keys)) {
            Some(mention) => found.push(mention),
            None => found.extend(mentions(item, keys, read_map)),
        }
    }
    for name in split(node.text().unwrap_or_default(), &[',']) {
        found.push(Mention {
            name: name.to_owned(),
            line: node.line,
        });
    }
    found
}

/// Splits `text` at `separators`, except inside parentheses: `Bash(git add, git commit)` is one
/// name.
pub fn split<'a>(text: &'a str, separators: &'a [char]) -> impl Iterator<Item = &'a str> {
    let mut depth = 0_usize;
    let separates = move |c| {
        match c {
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth == 0 && separators.contains(&c)
    };
    let parts = text.split(separates).map(str::trim);
    parts.filter(|name| !name.is_empty())
}

/// The first mention of each name: the names, and their lines.
pub fn distinct(mentions: Vec<Mention>) -> (Vec<String>, Vec<usize>) {
    /// Up to this length, a search of the list is faster than a set.
    const SHORT: usize = 16;
    let is_short = mentions.len() <= SHORT;
    let mut seen = HashSet::new();
    let mut names = Vec::with_capacity(mentions.len());
    let mut lines = Vec::with_capacity(mentions.len());
    for mention in mentions {
        let is_new = if is_short {
            !names.contains(&mention.name)
        } else {
            seen.insert(mention.name.clone())
        };
        if is_new {
            names.push(mention.name);
            lines.push(mention.line);
        }
    }
    (names, lines)
}
