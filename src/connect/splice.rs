//! Adds hooks to a tool's JSON settings and takes them out, and leaves every other byte alone.
//!
//! The settings have `"hooks": {EVENT: [{"hooks": [HANDLER, ...]}, ...]}`. An edit is a splice of
//! the text at places that the parser gives. Errors are causes alone; the caller adds the path.

use std::ops::Range;

use jsonc_parser::ast::{Object, Value as Node};
use jsonc_parser::common::Ranged;
use jsonc_parser::tokens::Token;
use jsonc_parser::{CollectOptions, ParseOptions, parse_to_ast};
use serde::Serialize;
use serde_json::{Value, json};

/// Says whether a handler's command is one of tala's.
pub type IsOurs<'a> = &'a dyn Fn(&str) -> bool;

/// The containers around a value, the innermost first, each with the index that leads to it.
type Way = Vec<(Container, usize)>;

/// JSON with comments and trailing commas, which is the most that any of the tools reads.
const SYNTAX: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// A parsed text.
struct Settings<'a> {
    root: Object<'a>,
    /// Where the commas between members are.
    commas: Vec<usize>,
}

/// An object or an array, and where each of its members is.
struct Container {
    range: Range<usize>,
    members: Vec<Range<usize>>,
}

fn range(node: &impl Ranged) -> Range<usize> {
    node.start()..node.end()
}

impl Container {
    fn of(node: &Node<'_>) -> Self {
        let members = match node {
            Node::Object(object) => object.properties.iter().map(range).collect(),
            Node::Array(array) => array.elements.iter().map(range).collect(),
            _ => Vec::new(),
        };
        Self {
            range: range(node),
            members,
        }
    }

    fn of_object(object: &Object<'_>) -> Self {
        Self {
            range: range(object),
            members: object.properties.iter().map(range).collect(),
        }
    }
}

impl<'a> Settings<'a> {
    fn parse(text: &'a str) -> Result<Self, String> {
        let collect = CollectOptions {
            tokens: true,
            ..CollectOptions::default()
        };
        let parsed = parse_to_ast(text, &collect, &SYNTAX)
            .map_err(|error| format!("invalid JSON: {error}"))?;
        let Some(Node::Object(root)) = parsed.value else {
            return Err("not a JSON object".into());
        };
        let tokens = parsed.tokens.unwrap_or_default().into_iter();
        let commas = tokens
            .filter(|token| token.token == Token::Comma)
            .map(|token| token.range.start);
        Ok(Self {
            root,
            commas: commas.collect(),
        })
    }

    fn hooks(&self) -> Result<Option<&Object<'a>>, String> {
        match member(&self.root, "hooks")? {
            None => Ok(None),
            Some(Node::Object(hooks)) => Ok(Some(hooks)),
            Some(_) => Err("`hooks` is not an object".into()),
        }
    }

    /// Each handler of tala's, with its event.
    fn own_handlers(&self, is_ours: IsOurs<'_>) -> Result<Vec<(&str, Way)>, String> {
        let mut found = Vec::new();
        let Some(hooks) = self.hooks()? else {
            return Ok(found);
        };
        let hooks_index = self
            .root
            .properties
            .iter()
            .position(|own| own.name.as_str() == "hooks");
        for (event_index, event) in hooks.properties.iter().enumerate() {
            for (group_index, group) in elements(&event.value).iter().enumerate() {
                let Some(handlers) = group.as_object().and_then(|group| group.get("hooks")) else {
                    continue;
                };
                for (index, handler) in elements(&handlers.value).iter().enumerate() {
                    let command = handler
                        .as_object()
                        .and_then(|handler| handler.get_string("command"));
                    if command.is_some_and(|command| is_ours(&command.value)) {
                        let way = vec![
                            (Container::of(&handlers.value), index),
                            (Container::of(&event.value), group_index),
                            (Container::of_object(hooks), event_index),
                            (Container::of_object(&self.root), hooks_index.unwrap_or(0)),
                        ];
                        found.push((event.name.as_str(), way));
                    }
                }
            }
        }
        Ok(found)
    }
}

fn elements<'a, 'b>(node: &'a Node<'b>) -> &'a [Node<'b>] {
    node.as_array().map_or(&[], |array| &array.elements)
}

/// The value under `key`. If there are two, parsers differ on which one counts.
fn member<'a, 'b>(object: &'a Object<'b>, key: &str) -> Result<Option<&'a Node<'b>>, String> {
    let mut members = object
        .properties
        .iter()
        .filter(|member| member.name.as_str() == key);
    match (members.next(), members.next()) {
        (first, None) => Ok(first.map(|member| &member.value)),
        _ => Err(format!("`{key}` is given twice")),
    }
}

/// Each handler of tala's in `text`, with its event.
pub fn own_handlers(text: &str, is_ours: IsOurs<'_>) -> Result<Vec<(String, Value)>, String> {
    let mut handlers = Vec::new();
    for (event, way) in Settings::parse(text)?.own_handlers(is_ours)? {
        let (container, index) = &way[0];
        let handler = serde_json::from_slice(&text.as_bytes()[container.members[*index].clone()]);
        handlers.push((event.into(), handler.unwrap_or_default()));
    }
    Ok(handlers)
}

pub fn is_true(text: &str, key: &str) -> bool {
    Settings::parse(text)
        .is_ok_and(|settings| settings.root.get_boolean(key).is_some_and(|it| it.value))
}

/// `text` with `handler` in a group of its own, after all that `event` has.
pub fn add(text: &str, event: &str, handler: &Value) -> Result<String, String> {
    let settings = Settings::parse(text)?;
    let group = json!({"hooks": [handler]});
    let Some(hooks) = settings.hooks()? else {
        return Ok(append(
            text,
            &Container::of_object(&settings.root),
            Some("hooks"),
            &json!({event: [group]}),
        ));
    };
    match member(hooks, event)? {
        None => Ok(append(
            text,
            &Container::of_object(hooks),
            Some(event),
            &json!([group]),
        )),
        Some(groups @ Node::Array(_)) => Ok(append(text, &Container::of(groups), None, &group)),
        Some(_) => Err(format!("`hooks.{event}` is not a list")),
    }
}

/// `text` without tala's handlers, and without the containers that held nothing else.
pub fn remove(text: &str, is_ours: IsOurs<'_>) -> Result<String, String> {
    let mut text = text.to_owned();
    loop {
        let settings = Settings::parse(&text)?;
        let Some((_, way)) = settings.own_handlers(is_ours)?.pop() else {
            break;
        };
        let shared = way
            .iter()
            .find(|(container, _)| container.members.len() > 1);
        let (container, index) = shared.unwrap_or(&way[way.len() - 1]);
        text = cut(&text, container, *index, &settings.commas);
    }
    Ok(text)
}

/// The spaces and tabs that begin the line of `position`.
fn indentation(text: &str, position: usize) -> &str {
    let line = &text[text[..position].rfind('\n').map_or(0, |end| end + 1)..];
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// Adds a last member, laid out as the text around it is.
fn append(text: &str, container: &Container, key: Option<&str>, value: &Value) -> String {
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let indented = text
        .lines()
        .map(|line| indentation(line, 0))
        .find(|own| !own.is_empty());
    let unit = indented.unwrap_or("  ");
    let outer = indentation(text, container.range.start);
    let is_on_one_line = !text[container.range.clone()].contains('\n');
    let key = key
        .map(|key| format!("{}: ", json!(key)))
        .unwrap_or_default();
    let line_start = format!("{newline}{outer}{unit}");
    let laid_out = format!(
        "{line_start}{key}{}",
        pretty(value, unit).replace('\n', &line_start)
    );
    let (position, addition) = match container.members.last() {
        Some(last) if is_on_one_line => (last.end, format!(", {key}{value}")),
        Some(last) => (last.end, format!(",{laid_out}")),
        None if is_on_one_line => (
            container.range.start + 1,
            format!("{laid_out}{newline}{outer}"),
        ),
        None => (container.range.start + 1, laid_out),
    };
    format!("{}{addition}{}", &text[..position], &text[position..])
}

fn pretty(value: &Value, unit: &str) -> String {
    let formatter = serde_json::ser::PrettyFormatter::with_indent(unit.as_bytes());
    let mut serializer = serde_json::Serializer::with_formatter(Vec::new(), formatter);
    // Writing a value to memory cannot fail.
    let _ = value.serialize(&mut serializer);
    String::from_utf8_lossy(&serializer.into_inner()).into()
}

/// Takes a member out, with the space before it and one comma.
fn cut(text: &str, container: &Container, index: usize, commas: &[usize]) -> String {
    let member = &container.members[index];
    let before = &text[..member.start];
    let mut start = before.trim_end().len();
    let gap = match index.checked_sub(1) {
        Some(previous) => container.members[previous].end..member.start,
        None => {
            member.end
                ..container
                    .members
                    .get(1)
                    .map_or(container.range.end, |next| next.start)
        }
    };
    // The line end before it may be the one that ends a comment.
    let opening = if index == 0 {
        container.range.start
    } else {
        gap.start
    };
    if text[opening..start].contains("//") {
        start = member.start;
    }
    let mut text = text.to_owned();
    // The later of the two goes first, so that the other's position holds.
    match commas.iter().find(|comma| gap.contains(comma)) {
        Some(&comma) if comma >= member.end => {
            text.remove(comma);
            text.replace_range(start..member.end, "");
        }
        comma => {
            text.replace_range(start..member.end, "");
            if let Some(&comma) = comma {
                text.remove(comma);
            }
        }
    }
    text
}
