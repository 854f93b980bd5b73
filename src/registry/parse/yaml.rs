//! Reads YAML into a tree.

use std::collections::{HashMap, HashSet};

use granit_parser::{ErrorKind, Event, Parser, ScalarStyle};

use super::limits::{Budget, Size, too_deep};
use super::node::{Content, Node, Pair};
use crate::registry::spec::Problem;
use crate::text::line_of;

const MOST_DUPLICATE_WARNINGS: usize = 10;

/// A list or map that has begun and not ended. A map's keys and values alternate in `items`.
struct OpenCollection {
    line: usize,
    anchor: usize,
    items: Vec<Node>,
    size: Size,
}

#[derive(Default)]
struct Builder {
    open: Vec<OpenCollection>,
    anchors: HashMap<usize, (Node, Size)>,
    budget: Budget,
    root: Option<Node>,
    warnings: Vec<Problem>,
}

/// The first document in `text`, which begins on `first_line` of its file, and the warnings about
/// it.
pub fn load(text: &str, first_line: usize) -> Result<(Node, Vec<Problem>), Problem> {
    if let Some(line) = line_of(text, '\0') {
        let message = "a NUL byte in the metadata; remove it";
        return Err(Problem::error("encoding", first_line + line - 1, message));
    }
    let mut builder = Builder::default();
    for parsed in Parser::new_from_str(text) {
        let (event, span) = parsed.map_err(|error| {
            let line_in_text = error.marker().line().min(text.lines().count());
            let line = first_line + line_in_text.saturating_sub(1);
            if matches!(error.kind(), ErrorKind::RecursionLimitExceeded) {
                return too_deep(line);
            }
            let cause = error.info();
            let message = format!("invalid YAML: {cause}; a value that is text may need quotes");
            Problem::error("invalid_yaml", line, message)
        })?;
        builder.take(event, first_line + span.start.line().saturating_sub(1))?;
        if let Some(root) = builder.root {
            return Ok((root, builder.warnings));
        }
    }
    let nothing = Node {
        line: first_line,
        content: Content::Null,
    };
    Ok((nothing, Vec::new()))
}

impl Builder {
    fn take(&mut self, event: Event<'_>, line: usize) -> Result<(), Problem> {
        match event {
            Event::Scalar {
                value,
                style,
                anchor_id,
                tag,
                ..
            } => {
                let size = Size::of_scalar(&value);
                self.spend(size, line)?;
                let is_plain = matches!(style, ScalarStyle::Plain { .. }) && tag.is_none();
                let content = match value.as_ref() {
                    _ if !is_plain => Content::Quoted(value.into()),
                    "" | "~" | "null" | "Null" | "NULL" => Content::Null,
                    _ => Content::Plain(value.into()),
                };
                self.add(Node { line, content }, size, anchor_id)
            }
            Event::Alias { anchor_id, .. } => {
                let Some(&(_, size)) = self.anchors.get(&anchor_id) else {
                    let message = "invalid YAML: an alias inside its own anchor";
                    return Err(Problem::error("invalid_yaml", line, message));
                };
                self.spend(size, line)?;
                let content = self.anchors[&anchor_id].0.content.clone();
                self.add(Node { line, content }, size, 0)
            }
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                self.spend(Size::COLLECTION, line)?;
                self.open.push(OpenCollection {
                    line,
                    anchor: anchor_id,
                    items: Vec::new(),
                    size: Size::COLLECTION,
                });
                Ok(())
            }
            Event::SequenceEnd { .. } => self.close(false),
            Event::MappingEnd { .. } => self.close(true),
            _ => Ok(()),
        }
    }

    fn spend(&mut self, size: Size, line: usize) -> Result<(), Problem> {
        self.budget.spend(size, self.open.len(), line)
    }

    fn close(&mut self, is_map: bool) -> Result<(), Problem> {
        let Some(collection) = self.open.pop() else {
            return Ok(());
        };
        let content = if is_map {
            self.make_map(collection.items)
        } else {
            Content::List(collection.items)
        };
        let node = Node {
            line: collection.line,
            content,
        };
        self.add(node, collection.size, collection.anchor)
    }

    /// Puts a finished node in its collection. An `anchor` of 0 is none.
    fn add(&mut self, node: Node, size: Size, anchor: usize) -> Result<(), Problem> {
        if anchor != 0 {
            self.spend(size, node.line)?;
            self.anchors.insert(anchor, (node.clone(), size));
        }
        match self.open.last_mut() {
            None => self.root = Some(node),
            Some(parent) => {
                parent.items.push(node);
                parent.size.add_item(size);
            }
        }
        Ok(())
    }

    /// Makes a map of alternating keys and values. The last value of a key counts, so merged (`<<`)
    /// pairs go first.
    fn make_map(&mut self, items: Vec<Node>) -> Content {
        let mut merged = Vec::new();
        let mut pairs = Vec::with_capacity(items.len() / 2);
        let mut items = items.into_iter();
        while let Some(key) = items.next()
            && let Some(mut value) = items.next()
        {
            value.line = key.line;
            match key.content {
                Content::Plain(key) if key == "<<" => {
                    for map in value.items().iter().rev().chain([&value]) {
                        merged.extend_from_slice(map.pairs());
                    }
                }
                Content::Plain(key) | Content::Quoted(key) => pairs.push((key, value)),
                Content::Null => pairs.push(("null".into(), value)),
                // Spelling such a key out would double its escapes at every level of nesting.
                Content::List(_) | Content::Map(_) => pairs.push(("?".into(), value)),
            }
        }
        self.warn_of_duplicates(&pairs);
        pairs.splice(..0, merged);
        Content::Map(pairs)
    }

    fn warn_of_duplicates(&mut self, pairs: &[Pair]) {
        // The keys at the top are looked up in any letter case.
        let is_top = self.open.is_empty();
        let mut seen = HashSet::with_capacity(pairs.len());
        for (key, value) in pairs {
            let mut compared = key.clone();
            if is_top {
                compared.make_ascii_lowercase();
            }
            if !seen.insert(compared) && self.warnings.len() < MOST_DUPLICATE_WARNINGS {
                let message =
                    format!("`{key}` is given twice, and the last one counts; remove the other");
                let warning = Problem::warning("duplicate_key", value.line, message);
                self.warnings.push(warning);
            }
        }
    }
}
