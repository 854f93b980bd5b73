//! Maps the keys of every dialect, in all their shapes, to one set of fields.

use serde_json::{Map, Value};

use super::keys::{self, Keys};
use super::lists::{distinct, first_mentions, first_text, mentions, names, present};
use super::node::{Node, Pair};
use super::{block, tools};
use crate::registry::origin::Origin;
use crate::registry::spec::{Mention, Problem, Spec, Status};
use crate::tools::specs::{AIAD, Dialect, Kind};

/// The keys that name an agent in a map that is a dependency.
const DEPENDENCY_NAME: Keys = &["agent", "id", "name"];
const AGENT_PREFIXES: Keys = &["agent", "agents", "subagent", "subagents"];

/// Fills in the fields and the status of `spec`. `text` is the whole file.
pub fn fill(spec: &mut Spec, metadata: &Node, text: &str) {
    tools::fill(spec, metadata);
    let origin = &spec.origin;
    let fields = &mut spec.fields;
    if let Some(name) = first_text(metadata, keys::NAME) {
        fields.name = name.name;
    }
    fields.description = first_text(metadata, keys::DESCRIPTION).map(|found| found.name);
    fields.domains = domains(metadata, origin);
    fields.authority = authority(metadata);
    fields.capabilities = capabilities(metadata, text, origin.dialect);
    fields.enforcement = enforcement(metadata);
    if let Value::Object(map) = metadata.to_json() {
        fields.metadata = map;
    }

    // What a skill depends on is packages, and it hands off to nobody.
    let is_agent = origin.dialect.kind == Kind::Agent;
    let mut agents = Vec::new();
    let mut external = Vec::new();
    for node in present(metadata, keys::DEPENDENCIES) {
        for mention in mentions(node, DEPENDENCY_NAME, prefixed_names) {
            match agent_name(&mention.name) {
                Some(name) if is_agent => agents.push(Mention::new(name, mention.line)),
                _ => external.push(mention.name),
            }
        }
    }
    fields.dependencies = first_mentions(agents);
    fields.external_dependencies = distinct(external.iter().map(String::as_str));
    if is_agent {
        fields.handoffs = first_mentions(handoffs(metadata));
    }
    if is_deprecated(metadata) {
        spec.status = Status::Deprecated;
    }
}

pub fn missing_description(metadata: &Node) -> Problem {
    let code = "missing_description";
    let mut written = present(metadata, keys::DESCRIPTION);
    if let Some(node) = written.find(|node| node.is_list() || node.is_map()) {
        let message = "`description` is a list or a map, not text; quote it";
        return Problem::warning(code, node.line, message);
    }
    let message = "no `description`; add one that says when to use this agent";
    Problem::warning(code, metadata.line, message)
}

fn is_deprecated(metadata: &Node) -> bool {
    let status = metadata.text_at("status");
    status.is_some_and(|word| word.eq_ignore_ascii_case("deprecated"))
        || metadata.get("deprecated").and_then(Node::flag) == Some(true)
}

fn domains(metadata: &Node, origin: &Origin) -> Vec<String> {
    for node in present(metadata, keys::DOMAINS) {
        let domains = match node.text() {
            Some(domain) => vec![domain.to_owned()],
            None => names(node),
        };
        if !domains.is_empty() {
            return domains;
        }
    }
    Vec::from_iter(origin.subfolder().map(str::to_owned))
}

/// The first level from `L0` to `L5` among the keys, else the first word.
fn authority(metadata: &Node) -> Option<String> {
    let words = || present(metadata, keys::AUTHORITY).filter_map(Node::text);
    let level = |word: &str| match word.as_bytes() {
        [b'L' | b'l', _, b'0'..=b'9', ..] => None,
        [digit @ b'0'..=b'5'] | [b'L' | b'l', digit @ b'0'..=b'5', ..] => {
            Some(format!("L{}", char::from(*digit)))
        }
        _ => None,
    };
    words().find_map(level).or(words().next().map(String::from))
}

fn capabilities(metadata: &Node, text: &str, dialect: &Dialect) -> Vec<String> {
    // A map with `allowed_tools` holds limits, not capabilities.
    let is_limit = |(key, _): &Pair| key.eq_ignore_ascii_case("allowed_tools");
    match metadata.get("capabilities") {
        Some(declared) if !declared.pairs().iter().any(is_limit) => names(declared),
        _ if dialect == &AIAD => block::capabilities(text),
        _ => Vec::new(),
    }
}

fn enforcement(metadata: &Node) -> Option<Value> {
    let (whole_key, part_keys) = keys::ENFORCEMENT.split_first()?;
    if let Some(whole) = metadata.get(whole_key) {
        return Some(whole.to_json());
    }
    let mut parts = Map::new();
    for &key in part_keys {
        if let Some(part) = metadata.get(key) {
            parts.insert(key.into(), part.to_json());
        }
    }
    (!parts.is_empty()).then(|| parts.into())
}

/// Reads `context: [a, b]` as `context:a` and `context:b`.
fn prefixed_names(map: &Node) -> Vec<Mention> {
    let mut found = Vec::new();
    for (prefix, names) in map.pairs() {
        for mut mention in mentions(names, DEPENDENCY_NAME, |_| Vec::new()) {
            // Each name gets a copy of the prefix, so a huge one is cut.
            mention.name = format!("{prefix:.64}:{}", mention.name);
            found.push(mention);
        }
    }
    found
}

/// The agent that `dependency` names, unless its prefix says that it is something else.
fn agent_name(dependency: &str) -> Option<&str> {
    let Some((prefix, name)) = dependency.split_once(':') else {
        return Some(dependency);
    };
    if keys::contains(AGENT_PREFIXES, prefix) {
        return Some(name.trim());
    }
    (Dialect::named(prefix)?.kind == Kind::Agent).then_some(dependency)
}

fn handoffs(metadata: &Node) -> Vec<Mention> {
    let lone_handoff = |map: &Node| Vec::from_iter(first_text(map, &["agent"]));
    let mut found = Vec::new();
    for node in present(metadata, keys::HANDOFFS) {
        found.extend(mentions(node, &["agent", "name"], lone_handoff));
    }
    // `agents: "*"` allows any agent, and names none.
    found.retain(|mention| mention.name != "*");
    found
}
