//! Reads TOML into a tree. This is the only user of the `toml` crate.

use toml::de::{DeTable, DeValue};

use super::limits::{self, DEPTH_LIMIT, too_deep};
use super::node::{Content, Node};
use super::text::LineIndex;
use crate::registry::spec::Problem;

pub fn load(text: &str) -> Result<Node, Problem> {
    let lines = LineIndex::new(text);
    let table = DeTable::parse(text).map_err(|error| {
        let line = error.span().map_or(1, |span| lines.line_at(span.start));
        // The crate has a limit of its own on nesting, and only its message tells of it.
        if error.message().contains("recurs") {
            return too_deep(line);
        }
        let message = format!("invalid TOML: {}", error.message());
        Problem::error("invalid_toml", line, message)
    })?;
    let root = DeValue::Table(table.into_inner());
    limits::check(convert(&root, 1, 0, &lines))
}

fn convert(value: &DeValue<'_>, line: usize, depth: usize, lines: &LineIndex) -> Node {
    let content = match value {
        // Dotted keys can nest deep enough to overflow the stack. Such a tree is refused anyway.
        _ if depth > DEPTH_LIMIT => Content::Null,
        DeValue::String(text) => Content::Quoted(text.to_string()),
        DeValue::Integer(number) => Content::Plain(number.to_string()),
        DeValue::Float(number) => Content::Plain(number.as_str().into()),
        DeValue::Boolean(flag) => Content::Plain(flag.to_string()),
        DeValue::Datetime(time) => Content::Quoted(time.to_string()),
        DeValue::Array(array) => {
            let mut items = Vec::new();
            for item in array.iter() {
                let line = lines.line_at(item.span().start);
                items.push(convert(item.get_ref(), line, depth + 1, lines));
            }
            Content::List(items)
        }
        DeValue::Table(table) => {
            let mut pairs = Vec::new();
            for (key, value) in table {
                let line = lines.line_at(key.span().start);
                let value = convert(value.get_ref(), line, depth + 1, lines);
                pairs.push((key.get_ref().to_string(), value));
            }
            Content::Map(pairs)
        }
    };
    Node { line, content }
}
