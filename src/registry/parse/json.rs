//! Reads JSON, with comments and trailing commas, into a tree.

use jsonc_parser::ast::Value;
use jsonc_parser::common::Ranged;
use jsonc_parser::errors::ParseErrorKind;
use jsonc_parser::{CollectOptions, ParseOptions, parse_to_ast};

use super::limits::{self, too_deep};
use super::node::{Content, Node};
use super::text::LineIndex;
use crate::registry::spec::Problem;

pub fn load(text: &str) -> Result<Node, Problem> {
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
    limits::check(convert(&value, 1, &lines))
}

fn convert(value: &Value<'_>, line: usize, lines: &LineIndex) -> Node {
    let content = match value {
        Value::NullKeyword(_) => Content::Null,
        Value::StringLit(text) => Content::Quoted(text.value.to_string()),
        Value::NumberLit(number) => Content::Plain(number.value.into()),
        Value::BooleanLit(flag) => Content::Plain(flag.value.to_string()),
        Value::Array(array) => {
            let mut items = Vec::new();
            for item in &array.elements {
                items.push(convert(item, lines.line_at(item.start()), lines));
            }
            Content::List(items)
        }
        Value::Object(object) => {
            let mut pairs = Vec::new();
            for property in &object.properties {
                let value = convert(&property.value, lines.line_at(property.start()), lines);
                pairs.push((property.name.as_str().into(), value));
            }
            Content::Map(pairs)
        }
    };
    Node { line, content }
}
