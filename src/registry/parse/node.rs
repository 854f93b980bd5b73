//! The tree that YAML, TOML and JSON are all read into. It remembers lines, and keeps scalars as
//! they were written.

use std::collections::HashMap;

use serde_json::{Number, Value};

#[derive(Clone)]
pub struct Node {
    /// The line in the file. For the value of a key, it is the key's line.
    pub line: usize,
    pub content: Content,
}

#[derive(Clone)]
pub enum Content {
    Null,
    /// An unquoted scalar, which may be a boolean or a number.
    Plain(String),
    Quoted(String),
    List(Vec<Node>),
    Map(Vec<Pair>),
}

pub type Pair = (String, Node);

impl Node {
    pub fn new(line: usize, content: Content) -> Self {
        Self { line, content }
    }

    pub fn empty_map() -> Self {
        Self::new(1, Content::Map(Vec::new()))
    }

    /// The value under a dotted path of keys in any letter case, unless it is null.
    pub fn get(&self, path: &str) -> Option<&Self> {
        let mut node = self;
        for key in path.split('.') {
            let mut pairs = node.pairs().iter();
            node = &pairs.rfind(|(name, _)| name.eq_ignore_ascii_case(key))?.1;
        }
        (!node.is_null()).then_some(node)
    }

    /// The value under exactly this key, even if it is null.
    pub fn get_exact(&self, key: &str) -> Option<&Self> {
        let (_, value) = self.pairs().iter().rfind(|(name, _)| name == key)?;
        Some(value)
    }

    /// The text under `path`.
    pub fn text_at(&self, path: &str) -> Option<&str> {
        self.get(path)?.text()
    }

    /// The keys and values of the map under `path`.
    pub fn pairs_at(&self, path: &str) -> &[Pair] {
        self.get(path).map_or(&[], Self::pairs)
    }

    /// The keys and values of a map. Anything else has none.
    pub fn pairs(&self) -> &[Pair] {
        match &self.content {
            Content::Map(pairs) => pairs,
            _ => &[],
        }
    }

    /// The items of a list. Anything else has none.
    pub fn items(&self) -> &[Self] {
        match &self.content {
            Content::List(items) => items,
            _ => &[],
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.content, Content::Null)
    }

    pub fn is_map(&self) -> bool {
        matches!(self.content, Content::Map(_))
    }

    pub fn is_list(&self) -> bool {
        matches!(self.content, Content::List(_))
    }

    /// A scalar's text, trimmed, unless nothing is left.
    pub fn text(&self) -> Option<&str> {
        match &self.content {
            Content::Plain(text) | Content::Quoted(text) => {
                Some(text.trim()).filter(|text| !text.is_empty())
            }
            _ => None,
        }
    }

    /// A boolean, in the spellings of YAML 1.1 and 1.2.
    pub fn flag(&self) -> Option<bool> {
        let text = self.text()?;
        let is = |word: &str| word.eq_ignore_ascii_case(text);
        if is("true") || is("yes") || is("on") {
            return Some(true);
        }
        (is("false") || is("no") || is("off")).then_some(false)
    }

    /// The value as it was written: a number that JSON would spell differently, such as `1.10`,
    /// stays a string.
    pub fn to_json(&self) -> Value {
        self.to_json_with(|text| {
            let number = text.parse::<Number>().ok()?;
            (number.to_string() == text).then_some(number)
        })
    }

    /// The value as a coding tool sees it: `1.10` is a number.
    pub fn to_typed_json(&self) -> Value {
        self.to_json_with(|text| Number::from_f64(text.parse().ok()?))
    }

    fn to_json_with(&self, number: fn(&str) -> Option<Number>) -> Value {
        match &self.content {
            Content::Null => Value::Null,
            Content::Plain(text) => match text.as_str() {
                "true" | "True" | "TRUE" => true.into(),
                "false" | "False" | "FALSE" => false.into(),
                text if text.starts_with(|c| matches!(c, '0'..='9' | '-' | '.')) => {
                    number(text).map_or_else(|| text.into(), Value::Number)
                }
                text => text.into(),
            },
            Content::Quoted(text) => text.as_str().into(),
            Content::List(items) => items.iter().map(|item| item.to_json_with(number)).collect(),
            Content::Map(pairs) => {
                let pair = |(key, value): &Pair| (key.clone(), value.to_json_with(number));
                pairs.iter().map(pair).collect()
            }
        }
    }

    /// Adds what this map lacks from the map `defaults`, at every depth. What is added comes from
    /// another file, so it is put on this map's own line.
    pub fn fill_from(&mut self, defaults: &Node) {
        let Content::Map(pairs) = &mut self.content else {
            return;
        };
        let mut indexes = HashMap::new();
        for (index, (key, _)) in pairs.iter().enumerate() {
            indexes.insert(key.clone(), index);
        }
        for (key, default) in defaults.pairs() {
            match indexes.get(key) {
                Some(&index) => pairs[index].1.fill_from(default),
                None => pairs.push((key.clone(), default.on_line(self.line))),
            }
        }
    }

    /// A copy with all of it on `line`.
    fn on_line(&self, line: usize) -> Self {
        let content = match &self.content {
            Content::List(items) => {
                Content::List(items.iter().map(|item| item.on_line(line)).collect())
            }
            Content::Map(pairs) => {
                let pair = |(key, value): &Pair| (key.clone(), value.on_line(line));
                Content::Map(pairs.iter().map(pair).collect())
            }
            scalar => scalar.clone(),
        };
        Self { line, content }
    }
}
