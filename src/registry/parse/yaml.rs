//! Reads YAML into a tree.

use std::collections::{HashMap, HashSet};

use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError, StrInput};

use super::limits::{Budget, Size, too_deep};
use super::node::{Content, Node, Pair};
use crate::registry::spec::Problem;
use crate::text::line_of;

const MOST_DUPLICATE_WARNINGS: usize = 10;
const NO_ANCHOR: usize = 0;

struct Builder<'a> {
    text: &'a str,
    first_line: usize,
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, (Node, Size)>,
    budget: Budget,
    warnings: Vec<Problem>,
}

/// The first document in `text`, which begins on `first_line` of its file, and the warnings about
/// it.
pub fn load(text: &str, first_line: usize) -> Result<(Node, Vec<Problem>), Problem> {
    if let Some(line) = line_of(text, '\0') {
        let message = "a NUL byte in the metadata; remove it";
        return Err(Problem::error("encoding", first_line + line - 1, message));
    }
    let mut builder = Builder {
        text,
        first_line,
        parser: Parser::new_from_str(text),
        anchors: HashMap::new(),
        budget: Budget::default(),
        warnings: Vec::new(),
    };
    let root = match builder.next_node(0)? {
        Some((root, _)) => root,
        None => Node::new(first_line, Content::Null),
    };
    Ok((root, builder.warnings))
}

impl Builder<'_> {
    /// The next value inside `depth` collections, or `None` where the innermost of those ends.
    /// The budget limits the depth, and so this recursion.
    fn next_node(&mut self, depth: usize) -> Result<Option<(Node, Size)>, Problem> {
        while let Some(parsed) = self.parser.next() {
            let (event, span) = parsed.map_err(|error| self.problem(&error))?;
            let line = self.first_line + span.start.line().saturating_sub(1);
            let (content, size, anchor_id) = match event {
                Event::Scalar {
                    value,
                    style,
                    anchor_id,
                    tag,
                    ..
                } => {
                    let size = Size::of_scalar(&value);
                    self.budget.spend(size, depth, line)?;
                    let is_plain = matches!(style, ScalarStyle::Plain { .. }) && tag.is_none();
                    let content = match value.as_ref() {
                        _ if !is_plain => Content::Quoted(value.into()),
                        "" | "~" | "null" | "Null" | "NULL" => Content::Null,
                        _ => Content::Plain(value.into()),
                    };
                    (content, size, anchor_id)
                }
                Event::Alias { anchor_id, .. } => {
                    let Some((original, size)) = self.anchors.get(&anchor_id) else {
                        let message = "invalid YAML: an alias inside its own anchor";
                        return Err(Problem::error("invalid_yaml", line, message));
                    };
                    self.budget.spend(*size, depth, line)?;
                    (original.content.clone(), *size, NO_ANCHOR)
                }
                Event::SequenceStart { anchor_id, .. } => {
                    let (items, size) = self.items(depth, line)?;
                    (Content::List(items), size, anchor_id)
                }
                Event::MappingStart { anchor_id, .. } => {
                    let (items, size) = self.items(depth, line)?;
                    (self.make_map(items, depth == 0), size, anchor_id)
                }
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => break,
                _ => continue,
            };
            let node = Node::new(line, content);
            if anchor_id != NO_ANCHOR {
                self.budget.spend(size, depth, line)?;
                self.anchors.insert(anchor_id, (node.clone(), size));
            }
            return Ok(Some((node, size)));
        }
        Ok(None)
    }

    /// The values in the collection that has just begun on `line`.
    fn items(&mut self, depth: usize, line: usize) -> Result<(Vec<Node>, Size), Problem> {
        let (mut items, mut size) = (Vec::new(), Size::COLLECTION);
        self.budget.spend(size, depth, line)?;
        while let Some((item, item_size)) = self.next_node(depth + 1)? {
            items.push(item);
            size.add_item(item_size);
        }
        Ok((items, size))
    }

    fn problem(&self, error: &ScanError) -> Problem {
        let line_in_text = error.marker().line().min(self.text.lines().count());
        let line = self.first_line + line_in_text.saturating_sub(1);
        if matches!(error.kind(), ErrorKind::RecursionLimitExceeded) {
            return too_deep(line);
        }
        let cause = error.info();
        let message = format!("invalid YAML: {cause}; a value that is text may need quotes");
        Problem::error("invalid_yaml", line, message)
    }

    /// Makes a map of alternating keys and values. The last value of a key counts, so merged (`<<`)
    /// pairs go first.
    fn make_map(&mut self, items: Vec<Node>, is_top: bool) -> Content {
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
        self.warn_of_duplicates(&pairs, is_top);
        pairs.splice(..0, merged);
        Content::Map(pairs)
    }

    /// The keys at the top are looked up in any letter case, so they are compared that way.
    fn warn_of_duplicates(&mut self, pairs: &[Pair], is_top: bool) {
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
