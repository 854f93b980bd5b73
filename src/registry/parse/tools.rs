//! Reads which tools a spec allows and denies.

use super::keys;
use super::lists::{self, distinct, present};
use super::node::Node;
use crate::registry::spec::Spec;
use crate::tools::specs::Tools;

pub fn fill(spec: &mut Spec, metadata: &Node) {
    let style = spec.dialect().tools;
    let allowed = present(metadata, keys::TOOLS).next();
    let denied = present(metadata, keys::DENIED_TOOLS).next();
    let names = |node: &Node| match node.text() {
        Some(text) if style == Tools::Spaced => distinct(lists::split(text, &[',', ' ', '\n'])),
        _ => lists::names(node),
    };
    match style {
        Tools::Never => {}
        Tools::Switched if allowed.is_none_or(Node::is_map) => fill_from_switches(spec, metadata),
        _ => {
            spec.fields.tools = allowed.map(names);
            spec.fields.denied_tools = denied.map(names).unwrap_or_default();
            spec.overrides_default_tools = allowed.is_none() && denied.is_some();
        }
    }
}

/// Reads `tools: {write: false}` and `permission: {edit: deny}`.
fn fill_from_switches(spec: &mut Spec, metadata: &Node) {
    let mut allowed = Vec::new();
    let mut denied = Vec::new();
    for key in ["tools", "permission"] {
        for (tool, switch) in metadata.pairs_at(key) {
            if switch.flag() == Some(false) || switch.text() == Some("deny") {
                denied.push(tool.as_str());
            } else {
                allowed.push(tool.as_str());
            }
        }
    }
    if denied.contains(&"*") {
        // With `"*": false`, only what is turned on again is left.
        denied.retain(|&tool| tool != "*");
        spec.fields.tools = Some(distinct(allowed));
    } else {
        spec.overrides_default_tools = !allowed.is_empty() || !denied.is_empty();
    }
    spec.fields.denied_tools = distinct(denied);
}
