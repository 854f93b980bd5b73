//! The limits on metadata, which are the same in YAML, TOML and JSON.

use super::node::{Content, Node};
use crate::os::files;
use crate::registry::spec::Problem;

pub const DEPTH_LIMIT: usize = 64;
const VALUE_LIMIT: usize = 100_000;
const TEXT_LIMIT: usize = 4 << 20;

/// What a value costs, with all that is in it.
#[derive(Clone, Copy, Default)]
pub struct Size {
    values: usize,
    text: usize,
    depth: usize,
}

impl Size {
    /// A list or a map that is still empty.
    pub const COLLECTION: Self = Self {
        values: 1,
        text: 0,
        depth: 1,
    };

    /// Text with commas may be read as a list, so each part counts as a value.
    pub fn of_scalar(text: &str) -> Self {
        Self {
            values: text.split(',').count(),
            text: text.len(),
            depth: 0,
        }
    }

    /// Adds the cost of an item to that of its collection.
    pub fn add_item(&mut self, item: Self) {
        self.values += item.values;
        self.text += item.text;
        self.depth = self.depth.max(item.depth + 1);
    }
}

/// What one file's metadata has cost so far.
#[derive(Default)]
pub struct Budget(Size);

impl Budget {
    /// Counts a value that is inside `depth` collections, and fails once a limit is passed.
    pub fn spend(&mut self, size: Size, depth: usize, line: usize) -> Result<(), Problem> {
        self.0.add_item(size);
        if depth + size.depth > DEPTH_LIMIT {
            return Err(too_deep(line));
        }
        if self.0.values > VALUE_LIMIT || self.0.text > TEXT_LIMIT {
            let message = format!(
                "the metadata passes the limit of {VALUE_LIMIT} values or {}, with its aliases \
                 expanded",
                files::size(TEXT_LIMIT)
            );
            return Err(Problem::error("limit", line, message));
        }
        Ok(())
    }

    fn spend_on_tree(&mut self, node: &Node, depth: usize) -> Result<(), Problem> {
        let size = match &node.content {
            Content::Null => Size::of_scalar(""),
            Content::Plain(text) | Content::Quoted(text) => Size::of_scalar(text),
            Content::List(_) | Content::Map(_) => Size::COLLECTION,
        };
        self.spend(size, depth, node.line)?;
        let values = node.pairs().iter().map(|(_, value)| value);
        for child in values.chain(node.items()) {
            self.spend_on_tree(child, depth + 1)?;
        }
        Ok(())
    }
}

/// `root`, if it is within the limits. YAML cannot wait for this, because its aliases multiply.
pub fn check(root: Node) -> Result<Node, Problem> {
    Budget::default().spend_on_tree(&root, 0)?;
    Ok(root)
}

pub fn too_deep(line: usize) -> Problem {
    let message = format!("the metadata is nested deeper than the limit of {DEPTH_LIMIT}");
    Problem::error("limit", line, message)
}
