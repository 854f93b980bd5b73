//! Reads JSON, with comments and trailing commas, into a tree.

use jsonc_parser::ast::Value;
use jsonc_parser::common::Ranged;
use jsonc_parser::errors::ParseErrorKind;
use jsonc_parser::{CollectOptions, ParseOptions, parse_to_ast};

use super::limits::{Budget, Size, too_deep};
use super::node::{Content, Node};
use super::text::LineIndex;
use crate::registry::spec::Problem;

pub fn load(text: &str) -> Result<Node<'static>, Problem> {
    let lines = LineIndex::new(text);
    let options = ParseOptions {
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        ..ParseOptions::default()
    };
    let parsed = parse_to_ast(text, &CollectOptions::default(), &options).map_err(|error| {
        let line = lines.line_at(error.range().start);
        match error.kind() {
            ParseErrorKind::NestingDepthExceeded => too_deep(line),
            cause => Problem::error("invalid_json", line, format!("invalid JSON: {cause}")),
        }
    })?;
    let Some(value) = parsed.value else {
        return Ok(Node::empty_map());
    };
    let mut converter = Converter {
        lines,
        budget: Budget::default(),
    };
    converter.convert(&value, 0, 1)
}

struct Converter {
    lines: LineIndex,
    budget: Budget,
}

impl Converter {
    fn convert(
        &mut self,
        value: &Value<'_>,
        depth: usize,
        line: usize,
    ) -> Result<Node<'static>, Problem> {
        let size = match value {
            Value::Array(_) | Value::Object(_) => Size::COLLECTION,
            Value::StringLit(text) => Size::of_scalar(&text.value),
            _ => Size::of_scalar(""),
        };
        self.budget.spend(size, depth, line)?;
        let content = match value {
            Value::NullKeyword(_) => Content::Null,
            Value::StringLit(text) => Content::Quoted(text.value.to_string().into()),
            Value::NumberLit(number) => Content::Plain(number.value.to_owned().into()),
            Value::BooleanLit(flag) => Content::Plain(flag.value.to_string().into()),
            Value::Array(array) => {
                let mut items = Vec::new();
                for item in &array.elements {
                    let line = self.lines.line_at(item.start());
                    items.push(self.convert(item, depth + 1, line)?);
                }
                Content::List(items)
            }
            Value::Object(object) => {
                let mut pairs = Vec::new();
                for property in &object.properties {
                    let line = self.lines.line_at(property.start());
                    let value = self.convert(&property.value, depth + 1, line)?;
                    pairs.push((property.name.as_str().to_owned().into(), value));
                }
                Content::Map(pairs)
            }
        };
        Ok(Node { line, content })
    }
}
