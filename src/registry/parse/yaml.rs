//! The only user of `granit_parser`: it builds a tree from events, under caps on depth, size and time.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use granit_parser::{Event, Parser, ScalarStyle};

use super::node::{Kind, Node};
use crate::registry::spec::Problem;

const DEPTH_LIMIT: usize = 64;
/// On values and on their text, with every alias expanded.
const VALUE_LIMIT: usize = 100_000;
const TEXT_LIMIT: usize = 4 << 20;
const TIME_LIMIT: Duration = Duration::from_secs(2);

/// What a subtree costs.
#[derive(Clone, Copy, Default)]
struct Size {
    values: usize,
    text: usize,
    depth: usize,
}

/// A list or map that has begun and not ended. A map's keys and values alternate in `items`.
struct Open<'a> {
    line: usize,
    anchor: usize,
    items: Vec<Node<'a>>,
    size: Size,
}

#[derive(Default)]
struct Builder<'a> {
    open: Vec<Open<'a>>,
    anchors: HashMap<usize, (Node<'a>, Size)>,
    spent: Size,
    root: Option<Node<'a>>,
}

/// The first document in `text`, which begins on `first_line` of its file.
pub fn load<'a>(
    text: &'a str,
    first_line: usize,
    warnings: &mut Vec<Problem>,
) -> Result<Node<'a>, Problem> {
    let last_line = || first_line + text.lines().count().saturating_sub(1);
    if let Some(line) = crate::text::line_of(text, '\0') {
        return Err(Problem::error(
            "encoding",
            first_line + line - 1,
            "a NUL byte in the metadata; remove it",
        ));
    }
    let (mut builder, began) = (Builder::default(), Instant::now());
    for (count, parsed) in Parser::new_from_str(text).enumerate() {
        let (event, span) = parsed.map_err(|error| {
            let line = (first_line + error.marker().line().saturating_sub(1)).min(last_line());
            match error.kind() {
                granit_parser::ErrorKind::RecursionLimitExceeded => too_deep(line),
                _ => Problem::error(
                    "invalid_yaml",
                    line,
                    format!(
                        "invalid YAML: {}; a value that is text may need quotes",
                        error.info()
                    ),
                ),
            }
        })?;
        let line = first_line + span.start.line().saturating_sub(1);
        if count % 256 == 255 && began.elapsed() > TIME_LIMIT {
            return Err(limit(
                line,
                format!("takes longer to read than the limit of {TIME_LIMIT:?}"),
            ));
        }
        builder.take(event, line, warnings)?;
        if let Some(root) = builder.root.take_if(|_| builder.open.is_empty()) {
            return Ok(root);
        }
    }
    Ok(Node {
        line: first_line,
        kind: Kind::Null,
    })
}

fn limit(line: usize, what: String) -> Problem {
    Problem::error("limit", line, format!("the metadata {what}"))
}

fn too_deep(line: usize) -> Problem {
    limit(
        line,
        format!("is nested deeper than the limit of {DEPTH_LIMIT}"),
    )
}

impl<'a> Builder<'a> {
    fn take(
        &mut self,
        event: Event<'a>,
        line: usize,
        warnings: &mut Vec<Problem>,
    ) -> Result<(), Problem> {
        match event {
            Event::Scalar {
                value,
                style,
                anchor_id,
                tag,
                ..
            } => {
                // A comma string is a list too.
                let size = Size {
                    values: value.split(',').count(),
                    text: value.len(),
                    depth: 0,
                };
                let kind = match style {
                    ScalarStyle::Plain { .. } if tag.is_some() => Kind::Quoted(value),
                    ScalarStyle::Plain { .. }
                        if matches!(&*value, "" | "~" | "null" | "Null" | "NULL") =>
                    {
                        Kind::Null
                    }
                    ScalarStyle::Plain { .. } => Kind::Plain(value),
                    _ => Kind::Quoted(value),
                };
                self.spend(size, line)?;
                self.place(Node { line, kind }, size, anchor_id)
            }
            Event::Alias { anchor_id, .. } => {
                let Some(&(_, size)) = self.anchors.get(&anchor_id) else {
                    return Err(Problem::error(
                        "invalid_yaml",
                        line,
                        "invalid YAML: an alias inside its own anchor",
                    ));
                };
                self.spend(size, line)?;
                let kind = self.anchors[&anchor_id].0.kind.clone();
                self.place(Node { line, kind }, size, 0)
            }
            Event::SequenceStart {
                anchor_id: anchor, ..
            }
            | Event::MappingStart {
                anchor_id: anchor, ..
            } => {
                let size = Size {
                    values: 1,
                    text: 0,
                    depth: 1,
                };
                self.spend(size, line)?;
                self.open.push(Open {
                    line,
                    anchor,
                    items: Vec::new(),
                    size,
                });
                Ok(())
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(Open {
                    line,
                    anchor,
                    items,
                    size,
                }) = self.open.pop()
                else {
                    return Ok(());
                };
                let kind = if matches!(event, Event::SequenceEnd { .. }) {
                    Kind::List(items)
                } else {
                    pair(items, self.open.is_empty(), warnings)
                };
                self.place(Node { line, kind }, size, anchor)
            }
            _ => Ok(()),
        }
    }

    fn spend(&mut self, size: Size, line: usize) -> Result<(), Problem> {
        self.spent.values += size.values;
        self.spent.text += size.text;
        if self.open.len() + size.depth > DEPTH_LIMIT {
            Err(too_deep(line))
        } else if self.spent.values > VALUE_LIMIT || self.spent.text > TEXT_LIMIT {
            let text = crate::os::files::size(TEXT_LIMIT);
            Err(limit(
                line,
                format!(
                    "passes the limit of {VALUE_LIMIT} values or {text}, with its aliases expanded"
                ),
            ))
        } else {
            Ok(())
        }
    }

    fn place(&mut self, node: Node<'a>, size: Size, anchor: usize) -> Result<(), Problem> {
        if anchor != 0 {
            self.spend(size, node.line)?;
            self.anchors.insert(anchor, (node.clone(), size));
        }
        match self.open.last_mut() {
            None => self.root = Some(node),
            Some(parent) => {
                parent.items.push(node);
                parent.size.values += size.values;
                parent.size.text += size.text;
                parent.size.depth = parent.size.depth.max(size.depth + 1);
            }
        }
        Ok(())
    }
}

/// Makes a map of alternating keys and values. The last of a key counts, so merged (`<<`) entries go first.
fn pair<'a>(items: Vec<Node<'a>>, is_top: bool, warnings: &mut Vec<Problem>) -> Kind<'a> {
    let (mut merged, mut entries) = (Vec::new(), Vec::with_capacity(items.len() / 2));
    let mut items = items.into_iter();
    while let (Some(key), Some(value)) = (items.next(), items.next()) {
        let value = Node {
            line: key.line,
            ..value
        };
        match key.kind {
            Kind::Plain(key) if key == "<<" => match &value.kind {
                Kind::List(maps) => {
                    merged.extend(maps.iter().rev().flat_map(Node::entries).cloned())
                }
                _ => merged.extend_from_slice(value.entries()),
            },
            Kind::Plain(key) | Kind::Quoted(key) => entries.push((key, value)),
            Kind::Null => entries.push((Cow::from("null"), value)),
            // Spelling such a key out would double its escapes at every level of nesting.
            Kind::List(_) | Kind::Map(_) => entries.push((Cow::from("?"), value)),
        }
    }
    let mut seen = HashSet::with_capacity(entries.len());
    // Fields are looked up in any letter case.
    let folds = |key: &str| is_top && key.bytes().any(|byte| byte.is_ascii_uppercase());
    let mut is_new = |key: &Cow<'a, str>| {
        seen.insert(if folds(key) {
            key.to_ascii_lowercase().into()
        } else {
            key.clone()
        })
    };
    for (key, value) in entries.iter().filter(|(key, _)| !is_new(key)).take(10) {
        let message = format!("`{key}` is given twice, and the last one counts; remove the other");
        warnings.push(Problem::warning("duplicate_key", value.line, message));
    }
    entries.splice(..0, merged);
    Kind::Map(entries)
}
