//! Reads names from the many shapes that a list takes in real specs.

use std::collections::HashSet;

use super::keys::Keys;
use super::node::Node;
use crate::registry::spec::Mention;

/// The values of those of `keys` that `map` has.
pub fn present(map: &Node, keys: Keys) -> impl Iterator<Item = &Node> {
    keys.iter().filter_map(|key| map.get(key))
}

/// The text under the first of `keys` that has any.
pub fn first_text(map: &Node, keys: Keys) -> Option<Mention> {
    present(map, keys).find_map(text_of)
}

fn text_of(node: &Node) -> Option<Mention> {
    Some(Mention::new(node.text()?, node.line))
}

/// The names in a list, a comma string, a list of maps with `name`, or a map of booleans.
pub fn names(node: &Node) -> Vec<String> {
    let mentions = mentions(node, &["name", "id"], enabled_keys);
    distinct(mentions.iter().map(|mention| mention.name.as_str()))
}

fn enabled_keys(map: &Node) -> Vec<Mention> {
    let pairs = map.pairs().iter();
    let enabled = pairs.filter(|(_, value)| value.flag() != Some(false));
    enabled
        .map(|(key, it)| Mention::new(key, it.line))
        .collect()
}

/// The names in `node`. A map in a list is named by one of `keys`. Any other map is left to
/// `read_map`.
pub fn mentions(node: &Node, keys: Keys, read_map: fn(&Node) -> Vec<Mention>) -> Vec<Mention> {
    if node.is_map() {
        return read_map(node);
    }
    let mut found = Vec::new();
    for item in node.items() {
        match text_of(item).or_else(|| first_text(item, keys)) {
            Some(mention) => found.push(mention),
            None => found.extend(mentions(item, keys, read_map)),
        }
    }
    for name in split(node.text().unwrap_or_default(), &[',']) {
        found.push(Mention::new(name, node.line));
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

/// Each of `names` once, in their order.
pub fn distinct<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let mut seen = HashSet::new();
    let firsts = names.into_iter().filter(|name| seen.insert(*name));
    firsts.map(String::from).collect()
}

/// The first mention of each name.
pub fn first_mentions(mut mentions: Vec<Mention>) -> Vec<Mention> {
    let mut seen = HashSet::new();
    mentions.retain(|mention| seen.insert(mention.name.clone()));
    mentions
}
