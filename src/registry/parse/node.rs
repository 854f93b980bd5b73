//! A YAML tree that remembers lines, and keeps scalars as they were written.

use std::borrow::Cow;

use serde_json::{Map, Number, Value};

#[derive(Clone)]
pub struct Node<'a> {
    /// In the file. For the value of a key, the key's line.
    pub line: usize,
    pub kind: Kind<'a>,
}

#[derive(Clone)]
pub enum Kind<'a> {
    Null,
    /// Unquoted, so it may also be a boolean or a number.
    Plain(Cow<'a, str>),
    Quoted(Cow<'a, str>),
    List(Vec<Node<'a>>),
    Map(Vec<(Cow<'a, str>, Node<'a>)>),
}

impl<'a> Node<'a> {
    /// The value under a dotted path of keys in any letter case, unless it is null.
    pub fn get(&self, path: &str) -> Option<&Self> {
        let node = path.split('.').try_fold(self, |node, key| {
            node.entries()
                .iter()
                .rev()
                .find(|(written, _)| written.eq_ignore_ascii_case(key))
                .map(|(_, value)| value)
        })?;
        (!matches!(node.kind, Kind::Null)).then_some(node)
    }

    /// The keys and values of a map; none for anything else.
    pub fn entries(&self) -> &[(Cow<'a, str>, Self)] {
        if let Kind::Map(entries) = &self.kind {
            entries
        } else {
            &[]
        }
    }

    /// A scalar's text, trimmed, unless nothing is left.
    pub fn text(&self) -> Option<&str> {
        match &self.kind {
            Kind::Plain(text) | Kind::Quoted(text) => {
                Some(text.trim()).filter(|text| !text.is_empty())
            }
            _ => None,
        }
    }

    /// A boolean, in the spellings of YAML 1.1 and 1.2.
    pub fn flag(&self) -> Option<bool> {
        let is = |words: [&str; 3]| {
            self.text()
                .is_some_and(|text| words.iter().any(|word| word.eq_ignore_ascii_case(text)))
        };
        if is(["true", "yes", "on"]) {
            Some(true)
        } else {
            is(["false", "no", "off"]).then_some(false)
        }
    }

    /// As JSON. A number that JSON would spell differently, such as `1.10`, stays a string.
    pub fn to_json(&self) -> Value {
        match &self.kind {
            Kind::Null => Value::Null,
            Kind::Plain(text) => match &**text {
                "true" | "True" | "TRUE" => true.into(),
                "false" | "False" | "FALSE" => false.into(),
                text => number(text).map_or_else(|| text.into(), Value::Number),
            },
            Kind::Quoted(text) => (**text).into(),
            Kind::List(items) => items.iter().map(Self::to_json).collect(),
            Kind::Map(_) => self.to_object().into(),
        }
    }

    pub fn to_object(&self) -> Map<String, Value> {
        self.entries()
            .iter()
            .map(|(key, value)| (key.to_string(), value.to_json()))
            .collect()
    }
}

fn number(text: &str) -> Option<Number> {
    let numeric = text.starts_with(|c: char| c.is_ascii_digit() || c == '-');
    numeric
        .then(|| text.parse::<Number>().ok())
        .flatten()
        .filter(|number| number.to_string() == text)
}
