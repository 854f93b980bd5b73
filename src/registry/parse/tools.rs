//! Reads which tools a spec allows and denies.

use super::keys;
use super::lists::{self, Mention, present};
use super::node::Node;
use crate::tools::specs::Tools;

#[derive(Default)]
pub struct ToolAccess {
    /// `None` where the spec has no list of them.
    pub allowed: Option<Vec<String>>,
    pub denied: Vec<String>,
    /// Whether the spec makes exceptions to a default of all tools.
    pub overrides_defaults: bool,
}

pub fn read(metadata: &Node<'_>, style: Tools) -> ToolAccess {
    let listed = present(metadata, keys::TOOLS).next();
    match style {
        Tools::Never => return ToolAccess::default(),
        Tools::Switched if listed.is_none_or(Node::is_map) => return read_switches(metadata),
        _ => {}
    }
    let names = |node| names(node, style);
    let denied = present(metadata, keys::DENIED_TOOLS).next();
    ToolAccess {
        allowed: listed.map(names),
        denied: denied.map(names).unwrap_or_default(),
        overrides_defaults: listed.is_none() && denied.is_some(),
    }
}

fn names(node: &Node<'_>, style: Tools) -> Vec<String> {
    let Some(text) = node.text().filter(|_| style == Tools::Spaced) else {
        return lists::names(node);
    };
    let mention = |name: &str| Mention {
        name: name.to_owned(),
        line: node.line,
    };
    let parts = lists::split(text, &[',', ' ', '\n']);
    lists::distinct(parts.map(mention).collect()).0
}

/// Reads `tools: {write: false}` and `permission: {edit: deny}`.
fn read_switches(metadata: &Node<'_>) -> ToolAccess {
    let pairs_of = |key| metadata.get(key).map_or(&[][..], Node::pairs);
    let mut allowed = Vec::new();
    let mut denied = Vec::new();
    for (tool, switch) in pairs_of("tools").iter().chain(pairs_of("permission")) {
        let mention = Mention {
            name: tool.to_string(),
            line: switch.line,
        };
        if switch.flag() == Some(false) || switch.text() == Some("deny") {
            denied.push(mention);
        } else {
            allowed.push(mention);
        }
    }
    let (allowed, _) = lists::distinct(allowed);
    let (mut denied, _) = lists::distinct(denied);
    // With `"*": false`, only what is turned on again is left.
    let denies_the_rest = denied.iter().any(|tool| tool == "*");
    denied.retain(|tool| tool != "*");
    ToolAccess {
        overrides_defaults: !denies_the_rest && allowed.len() + denied.len() > 0,
        allowed: denies_the_rest.then_some(allowed),
        denied,
    }
}
