//! Adds entries to a tool's JSON settings and takes them out, and leaves every other byte alone.
//!
//! The settings have `"hooks": {EVENT: [{"hooks": [HANDLER, ...]}, ...]}`. An edit is a splice of
//! the text at places that the parser gives. Errors are causes alone; the caller adds the path.
//!
//! The parser's own editor, `cst`, would be shorter. But it lays out an object that is on one line
//! anew, so taking an entry out would not give the user's bytes back.

use std::ops::Range;

use jsonc_parser::ast::{ObjectProp, Value as Node};
use jsonc_parser::common::Ranged;
use jsonc_parser::tokens::Token;
use jsonc_parser::{CollectOptions, ParseOptions, parse_to_ast};
use serde::Serialize;
use serde_json::{Value, json};

use super::entries::Entries;

/// The objects and arrays around a value, the outermost first, each with the index of the member
/// that leads to the value.
type Way<'a> = Vec<(&'a Node<'a>, usize)>;

/// One of the handlers under `hooks`.
struct Handler<'a> {
    event: &'a str,
    is_ours: bool,
    way: Way<'a>,
}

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
        let commas = tokens.filter(|it| it.token == Token::Comma);
        let commas = commas.map(|it| it.range.start).collect();
        Ok(Self { root, commas })
    }

    /// Follows `keys` as far as they lead. Returns the way there, and the value that it ends at.
    fn follow(&self, keys: &[&str]) -> Result<(Way<'_>, &Node<'a>), String> {
        let (mut way, mut node) = (Way::new(), &self.root);
        for key in keys {
            if node.as_object().is_none() {
                let path = keys[..way.len()].join(".");
                return Err(format!("`{path}` is not an object"));
            }
            let members = properties(node).iter().enumerate();
            let mut named = members.filter(|(_, it)| it.name.as_str() == *key);
            let Some((index, member)) = named.next() else {
                break;
            };
            // Parsers differ on which of two counts.
            if named.next().is_some() {
                return Err(format!("`{key}` is given twice"));
            }
            way.push((node, index));
            node = &member.value;
        }
        Ok((way, node))
    }

    /// The way to `entry` in the list at `keys`.
    fn find(&self, keys: &[&str], entry: &str) -> Option<Way<'_>> {
        let (mut way, list) = self.follow(keys).ok()?;
        let is_it = |it: &Node<'_>| it.as_string_lit().is_some_and(|it| it.value == entry);
        way.push((list, elements(list).iter().rposition(is_it)?));
        (way.len() > keys.len()).then_some(way)
    }

    fn handlers(&self, entries: &Entries) -> Result<Vec<Handler<'_>>, String> {
        let mut found = Vec::new();
        let (to_hooks, hooks) = self.follow(&["hooks"])?;
        if to_hooks.is_empty() {
            return Ok(found);
        }
        for (event_index, event) in properties(hooks).iter().enumerate() {
            for (group_index, group) in elements(&event.value).iter().enumerate() {
                let Some(handlers) = group.as_object().and_then(|group| group.get("hooks")) else {
                    continue;
                };
                for (index, handler) in elements(&handlers.value).iter().enumerate() {
                    let command = handler.as_object().and_then(|it| it.get_string("command"));
                    let rest = [
                        (hooks, event_index),
                        (&event.value, group_index),
                        (&handlers.value, index),
                    ];
                    found.push(Handler {
                        event: event.name.as_str(),
                        is_ours: command.is_some_and(|it| entries.is_own_command(&it.value)),
                        way: [&to_hooks[..], &rest].concat(),
                    });
                }
            }
        }
        Ok(found)
    }

    /// `text` without the value at the end of `way`, and without the containers that held nothing
    /// else.
    fn without(&self, text: &str, way: &Way<'_>) -> String {
        let shared = way.iter().rfind(|(it, _)| member_ranges(it).len() > 1);
        let (container, index) = shared.unwrap_or(&way[0]);
        cut(text, container, *index, &self.commas)
    }
}

impl Handler<'_> {
    fn range(&self) -> Range<usize> {
        let (list, index) = self.way[self.way.len() - 1];
        member_ranges(list)[index].clone()
    }

    fn value(&self, text: &str) -> Value {
        serde_json::from_str(&text[self.range()]).unwrap_or_else(|_| json!({}))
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

/// Each handler of tala's in `text`, with its event.
pub fn own_handlers(text: &str, entries: &Entries) -> Result<Vec<(String, Value)>, String> {
    let settings = Settings::parse(text)?;
    let handlers = settings.handlers(entries)?;
    let own = handlers.iter().filter(|it| it.is_ours);
    Ok(own.map(|it| (it.event.into(), it.value(text))).collect())
}

/// For each other handler, the index of its group and its index in that.
pub fn other_places(text: &str, entries: &Entries) -> Vec<(usize, usize)> {
    let Ok(settings) = Settings::parse(text) else {
        return Vec::new();
    };
    let handlers = settings.handlers(entries).unwrap_or_default();
    let others = handlers.iter().filter(|it| !it.is_ours);
    others.map(|it| (it.way[2].1, it.way[3].1)).collect()
}

/// `text` with `wanted` as tala's handlers. Each takes the place of an old one for its event, so
/// that no other moves, or else gets a group of its own after all that the event has.
pub fn set_handlers(
    text: &str,
    entries: &Entries,
    mut wanted: Vec<(String, Value)>,
) -> Result<String, String> {
    let mut text = text.to_owned();
    let mut replaced = 0;
    loop {
        let settings = Settings::parse(&text)?;
        let handlers = settings.handlers(entries)?;
        let Some(old) = handlers.iter().filter(|it| it.is_ours).nth(replaced) else {
            break;
        };
        let Some(index) = wanted.iter().position(|(event, _)| event == old.event) else {
            text = settings.without(&text, &old.way);
            continue;
        };
        let ((_, new), range) = (wanted.remove(index), old.range());
        if new != old.value(&text) {
            let laid_out = lay_out(&text, &new, indentation(&text, range.start));
            text.replace_range(range, &laid_out);
        }
        replaced += 1;
    }
    for (event, handler) in wanted {
        text = add(&text, &["hooks", &event], json!({"hooks": [handler]}))?;
    }
    Ok(text)
}

/// The strings in the list at `keys`.
pub fn strings(text: &str, keys: &[&str]) -> Vec<String> {
    let Ok(settings) = Settings::parse(text) else {
        return Vec::new();
    };
    match settings.follow(keys) {
        Ok((way, list)) if way.len() == keys.len() => {
            let strings = elements(list).iter().filter_map(Node::as_string_lit);
            strings.map(|it| it.value.to_string()).collect()
        }
        _ => Vec::new(),
    }
}

/// `text` with `value` at the end of the list at `keys`, which is made if need be.
pub fn add(text: &str, keys: &[&str], value: Value) -> Result<String, String> {
    let settings = Settings::parse(text)?;
    let (way, node) = settings.follow(keys)?;
    match &keys[way.len()..] {
        [] if node.as_array().is_some() => Ok(append(text, node, None, &value)),
        [] => Err(format!("`{}` is not a list", keys.join("."))),
        [key, inner @ ..] => {
            let wrap = |value, key: &&str| json!({*key: value});
            let nested = inner.iter().rfold(json!([value]), wrap);
            Ok(append(text, node, Some(key), &nested))
        }
    }
}

/// `text` without `entry` in the list at `keys`.
pub fn remove(text: &str, keys: &[&str], entry: &str) -> Result<String, String> {
    let settings = Settings::parse(text)?;
    let way = settings.find(keys, entry);
    Ok(way.map_or(text.into(), |way| settings.without(text, &way)))
}

/// The spaces and tabs that begin the line of `position`.
fn indentation(text: &str, position: usize) -> &str {
    let line = &text[text[..position].rfind('\n').map_or(0, |end| end + 1)..];
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// Adds a last member, laid out as the text around it is.
fn append(text: &str, container: &Node<'_>, key: Option<&str>, value: &Value) -> String {
    let (newline, unit) = style(text);
    let outer = indentation(text, container.start());
    let is_on_one_line = !text[container.start()..container.end()].contains('\n');
    let key = key.map_or(String::new(), |key| format!("{}: ", json!(key)));
    let inner = format!("{outer}{unit}");
    let laid_out = format!("{newline}{inner}{key}{}", lay_out(text, value, &inner));
    let (position, addition) = match member_ranges(container).last() {
        Some(last) if is_on_one_line => (last.end, format!(", {key}{value}")),
        Some(last) => (last.end, format!(",{laid_out}")),
        None if is_on_one_line => (container.start() + 1, format!("{laid_out}{newline}{outer}")),
        None => (container.start() + 1, laid_out),
    };
    format!("{}{addition}{}", &text[..position], &text[position..])
}

/// How `text` ends its lines, and its step of indentation.
fn style(text: &str) -> (&'static str, &str) {
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let mut indentations = text.lines().map(|line| indentation(line, 0));
    let unit = indentations.find(|it| !it.is_empty());
    (newline, unit.unwrap_or("  "))
}

/// `value` in the style of `text`, with `indentation` before each line but the first.
fn lay_out(text: &str, value: &Value, indentation: &str) -> String {
    let (newline, unit) = style(text);
    let formatter = serde_json::ser::PrettyFormatter::with_indent(unit.as_bytes());
    let mut serializer = serde_json::Serializer::with_formatter(Vec::new(), formatter);
    // Writing a value to memory cannot fail.
    let _ = value.serialize(&mut serializer);
    String::from_utf8_lossy(&serializer.into_inner())
        .replace('\n', &format!("{newline}{indentation}"))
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
