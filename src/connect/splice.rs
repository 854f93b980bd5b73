//! Adds hooks to a tool's JSON settings and takes them out, and leaves every other byte alone.
//!
//! The settings have `"hooks": {EVENT: [{"hooks": [HANDLER, ...]}, ...]}`. An edit is a splice of
//! the text at places that the parser gives. Errors are causes alone; the caller adds the path.

use std::ops::Range;

use jsonc_parser::ast::{ObjectProp, Value as Node};
use jsonc_parser::common::Ranged;
use jsonc_parser::tokens::Token;
use jsonc_parser::{CollectOptions, ParseOptions, parse_to_ast};
use serde::Serialize;
use serde_json::{Value, json};

/// Says whether a handler's command is one of tala's.
pub type IsOurs<'a> = &'a dyn Fn(&str) -> bool;

/// The objects and arrays around a handler, the innermost first, each with the index of the member
/// that leads to the handler.
type Way<'a> = [(&'a Node<'a>, usize); 4];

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
    /// An object.
    root: Node<'a>,
    /// Where the commas between members are.
    commas: Vec<usize>,
}

impl<'a> Settings<'a> {
    fn parse(text: &'a str) -> Result<Self, String> {
        let collect = CollectOptions {
            tokens: true,
            ..CollectOptions::default()
        };
        let parsed = parse_to_ast(text, &collect, &SYNTAX)
            .map_err(|error| format!("invalid JSON: {error}"))?;
        let Some(root @ Node::Object(_)) = parsed.value else {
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

    fn hooks(&self) -> Result<Option<&Node<'a>>, String> {
        match member(&self.root, "hooks")? {
            hooks @ (None | Some(Node::Object(_))) => Ok(hooks),
            Some(_) => Err("`hooks` is not an object".into()),
        }
    }

    /// Each handler of tala's, with its event.
    fn own_handlers(&self, is_ours: IsOurs<'_>) -> Result<Vec<(&str, Way<'_>)>, String> {
        let mut found = Vec::new();
        let Some(hooks) = self.hooks()? else {
            return Ok(found);
        };
        let mut keys = properties(&self.root).iter().map(|it| it.name.as_str());
        let hooks_index = keys.position(|key| key == "hooks").unwrap_or(0);
        for (event_index, event) in properties(hooks).iter().enumerate() {
            for (group_index, group) in elements(&event.value).iter().enumerate() {
                let Some(handlers) = group.as_object().and_then(|group| group.get("hooks")) else {
                    continue;
                };
                for (index, handler) in elements(&handlers.value).iter().enumerate() {
                    let command = handler.as_object().and_then(|it| it.get_string("command"));
                    if command.is_some_and(|command| is_ours(&command.value)) {
                        let way = [
                            (&handlers.value, index),
                            (&event.value, group_index),
                            (hooks, event_index),
                            (&self.root, hooks_index),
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

fn properties<'a, 'b>(node: &'a Node<'b>) -> &'a [ObjectProp<'b>] {
    node.as_object().map_or(&[], |object| &object.properties)
}

/// Where each member of an object or an array is.
fn member_ranges(container: &Node<'_>) -> Vec<Range<usize>> {
    let of_object = properties(container).iter().map(|it| it.start()..it.end());
    let of_array = elements(container).iter().map(|it| it.start()..it.end());
    of_object.chain(of_array).collect()
}

/// The value under `key`. Two are an error, because parsers differ on which one counts.
fn member<'a, 'b>(object: &'a Node<'b>, key: &str) -> Result<Option<&'a Node<'b>>, String> {
    let mut members = properties(object)
        .iter()
        .filter(|it| it.name.as_str() == key);
    match (members.next(), members.next()) {
        (first, None) => Ok(first.map(|member| &member.value)),
        _ => Err(format!("`{key}` is given twice")),
    }
}

/// Each handler of tala's in `text`, with its event.
pub fn own_handlers(text: &str, is_ours: IsOurs<'_>) -> Result<Vec<(String, Value)>, String> {
    let mut handlers = Vec::new();
    for (event, way) in Settings::parse(text)?.own_handlers(is_ours)? {
        let (list, index) = way[0];
        let handler = serde_json::from_str(&text[member_ranges(list)[index].clone()]);
        handlers.push((event.into(), handler.unwrap_or_default()));
    }
    Ok(handlers)
}

pub fn is_true(text: &str, key: &str) -> bool {
    let root = Settings::parse(text).map(|settings| settings.root);
    matches!(root, Ok(Node::Object(root)) if root.get_boolean(key).is_some_and(|it| it.value))
}

/// `text` with `handler` in a group of its own, after all that `event` has.
pub fn add(text: &str, event: &str, handler: &Value) -> Result<String, String> {
    let settings = Settings::parse(text)?;
    let group = json!({"hooks": [handler]});
    let Some(hooks) = settings.hooks()? else {
        let hooks = json!({event: [group]});
        return Ok(append(text, &settings.root, Some("hooks"), &hooks));
    };
    match member(hooks, event)? {
        None => Ok(append(text, hooks, Some(event), &json!([group]))),
        Some(groups @ Node::Array(_)) => Ok(append(text, groups, None, &group)),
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
        let [.., root] = way;
        let shared = way.into_iter().find(|(it, _)| member_ranges(it).len() > 1);
        let (container, index) = shared.unwrap_or(root);
        text = cut(&text, container, index, &settings.commas);
    }
    Ok(text)
}

/// The spaces and tabs that begin the line of `position`.
fn indentation(text: &str, position: usize) -> &str {
    let line = &text[text[..position].rfind('\n').map_or(0, |end| end + 1)..];
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// Adds a last member, laid out as the text around it is.
fn append(text: &str, container: &Node<'_>, key: Option<&str>, value: &Value) -> String {
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let indented = text
        .lines()
        .map(|line| indentation(line, 0))
        .find(|own| !own.is_empty());
    let unit = indented.unwrap_or("  ");
    let outer = indentation(text, container.start());
    let is_on_one_line = !text[container.start()..container.end()].contains('\n');
    let key = key
        .map(|key| format!("{}: ", json!(key)))
        .unwrap_or_default();
    let line_start = format!("{newline}{outer}{unit}");
    let laid_out = format!(
        "{line_start}{key}{}",
        pretty(value, unit).replace('\n', &line_start)
    );
    let (position, addition) = match member_ranges(container).last() {
        Some(last) if is_on_one_line => (last.end, format!(", {key}{value}")),
        Some(last) => (last.end, format!(",{laid_out}")),
        None if is_on_one_line => (container.start() + 1, format!("{laid_out}{newline}{outer}")),
        None => (container.start() + 1, laid_out),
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
fn cut(text: &str, container: &Node<'_>, index: usize, commas: &[usize]) -> String {
    let members = member_ranges(container);
    let member = &members[index];
    let (previous_end, comma_gap) = if index > 0 {
        let end = members[index - 1].end;
        (end, end..member.start)
    } else {
        let next_start = members.get(1).map_or(container.end(), |next| next.start);
        (container.start(), member.end..next_start)
    };
    let comma = commas.iter().find(|comma| comma_gap.contains(comma));
    let mut start = text[..member.start].trim_end().len();
    // The space before it stays after a comment, or the comment would swallow what follows.
    if text[previous_end..start].contains("//") {
        start = member.start;
    }
    let is_cut = |offset: &usize| (start..member.end).contains(offset) || comma == Some(offset);
    let kept = text.char_indices().filter(|(offset, _)| !is_cut(offset));
    kept.map(|(_, c)| c).collect()
}
