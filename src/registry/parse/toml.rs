//! Reads TOML into a tree. This is the only user of the `toml` crate.

use toml::de::{DeTable, DeValue};

use super::limits::{Budget, Size, too_deep};
use super::node::{Content, Node};
use super::text::LineIndex;
use crate::registry::spec::Problem;

pub fn load(text: &str) -> Result<Node<'static>, Problem> {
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
    let mut converter = Converter {
        lines,
        budget: Budget::default(),
    };
    converter.convert(&DeValue::Table(table.into_inner()), 0, 1)
}

struct Converter {
    lines: LineIndex,
    budget: Budget,
}

impl Converter {
    fn convert(
        &mut self,
        value: &DeValue<'_>,
        depth: usize,
        line: usize,
    ) -> Result<Node<'static>, Problem> {
        let size = match value {
            DeValue::Array(_) | DeValue::Table(_) => Size::COLLECTION,
            scalar => Size::of_scalar(scalar.as_str().unwrap_or_default()),
        };
        self.budget.spend(size, depth, line)?;
        let content = match value {
            DeValue::String(text) => Content::Quoted(text.to_string().into()),
            DeValue::Integer(number) => Content::Plain(number.to_string().into()),
            DeValue::Float(number) => Content::Plain(number.as_str().to_owned().into()),
            DeValue::Boolean(flag) => Content::Plain(flag.to_string().into()),
            DeValue::Datetime(time) => Content::Quoted(time.to_string().into()),
            DeValue::Array(array) => {
                let mut items = Vec::new();
                for item in array.iter() {
                    let line = self.lines.line_at(item.span().start);
                    items.push(self.convert(item.get_ref(), depth + 1, line)?);
                }
                Content::List(items)
            }
            DeValue::Table(table) => {
                let mut pairs = Vec::new();
                for (key, value) in table {
                    let line = self.lines.line_at(key.span().start);
                    let value = self.convert(value.get_ref(), depth + 1, line)?;
                    pairs.push((key.get_ref().to_string().into(), value));
                }
                Content::Map(pairs)
            }
        };
        Ok(Node { line, content })
    }
}
