//! Maps the keys of six dialects, in all their shapes, to one set of fields.

use std::collections::HashSet;

use serde_json::Value;

use super::Origin;
use super::block::{self, Block};
use super::node::{Kind, Node};
use crate::keyword::Keyword;
use crate::project::{NAME_LIMIT, check_name};
use crate::registry::spec::{Dialect, Fields, Lines, Problem, Spec, Status};

type Paths = &'static [&'static str];

pub const AIAD_ID: Paths = &["id", "agent-id", "name"];
const NAME: Paths = &["display_name", "name"];
const DESCRIPTION: Paths = &["description", "metadata.description"];
const DOMAINS: Paths = &["domain", "metadata.domain", "category", "triggers.domains"];
const AUTHORITY: Paths = &[
    "authority_level",
    "authority",
    "level",
    "hierarchy.level",
    "authority.level",
    "classification",
    "tier",
];
const TOOLS: Paths = &["tools", "capabilities.allowed_tools"];
const DEPENDENCIES: Paths = &["dependencies", "depends_on", "requires.agents", "extends"];
const HANDOFFS: Paths = &["handoffs", "agents", "hierarchy.reports_to"];
const ENFORCEMENT: Paths = &["enforcement", "doctrine", "compliance"];

/// Each field, and the keys that it is taken from.
pub const SOURCES: [(&str, Paths); 12] = [
    ("id", AIAD_ID),
    ("name", NAME),
    ("description", DESCRIPTION),
    ("domains", DOMAINS),
    ("authority", AUTHORITY),
    ("capabilities", &["capabilities"]),
    ("tools", TOOLS),
    ("dependencies", DEPENDENCIES),
    ("external_dependencies", DEPENDENCIES),
    ("handoffs", HANDOFFS),
    ("enforcement", ENFORCEMENT),
    ("status", &["status", "deprecated"]),
];

/// A name, and the line that it is on.
type Mention = (String, usize);

/// The spec that `document` describes, less the hash of its prose. `text` is the whole file.
pub fn map(
    document: &Node<'_>,
    text: &str,
    origin: &Origin<'_>,
    mut problems: Vec<Problem>,
) -> Result<Spec, Problem> {
    let top = document
        .get(block::MARKER)
        .filter(|nested| !nested.entries().is_empty())
        .unwrap_or(document);
    if top.entries().is_empty() {
        return Err(Problem::error(
            "no_metadata",
            top.line,
            "no metadata; the YAML must have `key: value` lines",
        ));
    }
    let (id, id_line) = id(top, origin)?;
    let description = first_text(top, DESCRIPTION).map(|(text, _)| text);
    if description.is_none() {
        let (line, message) = match present(top, DESCRIPTION)
            .find(|node| matches!(node.kind, Kind::List(_) | Kind::Map(_)))
        {
            Some(node) => (
                node.line,
                "`description` is a list or a map, not text; quote it",
            ),
            None => (
                top.line,
                "no `description`; add one that says when to use this agent",
            ),
        };
        problems.push(Problem::warning("missing_description", line, message));
    }
    let (agents, external) = dependencies(top);
    let (dependencies, dependency_lines) = distinct(agents);
    let (handoffs, handoff_lines) = distinct(handoffs(top));
    let fields = Fields {
        name: first_text(top, NAME).map_or_else(|| id.clone(), |(name, _)| name),
        description,
        domains: domains(top, origin),
        authority: authority(top),
        capabilities: match top.get("capabilities") {
            Some(limits)
                if limits
                    .entries()
                    .iter()
                    .any(|(key, _)| key.eq_ignore_ascii_case("allowed_tools")) =>
            {
                None
            }
            declared => declared.map(names),
        }
        .unwrap_or_else(|| {
            if origin.dialect == Dialect::Aiad {
                block::capabilities(text)
            } else {
                Vec::new()
            }
        }),
        tools: present(top, TOOLS).next().map(names),
        dependencies,
        external_dependencies: distinct(external).0,
        handoffs,
        enforcement: enforcement(top),
        metadata: top.to_object(),
    };
    let deprecated = top
        .get("status")
        .and_then(Node::text)
        .is_some_and(|word| word.eq_ignore_ascii_case("deprecated"))
        || top.get("deprecated").and_then(Node::flag) == Some(true);
    let status = if deprecated {
        Status::Deprecated
    } else {
        Status::Registered
    };
    let lines = Lines {
        id: id_line,
        dependencies: dependency_lines,
        handoffs: handoff_lines,
    };
    Ok(Spec {
        id,
        dialect: origin.dialect,
        status,
        fields,
        body: String::new(),
        problems,
        lines,
    })
}

fn present<'a, 'b>(top: &'a Node<'b>, paths: Paths) -> impl Iterator<Item = &'a Node<'b>> {
    paths.iter().filter_map(|path| top.get(path))
}

fn first_text(top: &Node<'_>, paths: Paths) -> Option<Mention> {
    present(top, paths).find_map(|node| Some((node.text()?.to_owned(), node.line)))
}

fn id_keys(dialect: Dialect) -> Paths {
    match dialect {
        Dialect::Aiad => AIAD_ID,
        Dialect::Claude | Dialect::Gemini | Dialect::Cursor => &["name"],
        Dialect::Copilot | Dialect::Opencode => &[],
    }
}

/// The id of a spec whose YAML is invalid, if it is plain to see. A slip elsewhere then does not orphan its agent.
pub fn guess_id(block: &Block<'_>, dialect: Dialect) -> Option<String> {
    let value = |id: &&str| {
        block::lines(block.yaml)
            .filter_map(|line| line.entry())
            .find(|(key, _)| key.eq_ignore_ascii_case(id))
    };
    let id = id_keys(dialect)
        .iter()
        .find_map(value)?
        .1
        .trim_matches(['"', '\'']);
    let is_plain = id
        .chars()
        .all(|c| c.is_alphanumeric() || " -_./".contains(c));
    (is_plain && check_name("id", id).is_ok()).then(|| id.into())
}

fn id(top: &Node<'_>, origin: &Origin<'_>) -> Result<(String, Option<usize>), Problem> {
    match (first_text(top, id_keys(origin.dialect)), origin.dialect) {
        (Some((id, line)), _) if id.len() > NAME_LIMIT => Err(Problem::error(
            "limit",
            line,
            format!("the id is longer than the limit of {NAME_LIMIT} bytes"),
        )),
        (Some((id, line)), _) => Ok((id, Some(line))),
        (None, dialect @ (Dialect::Claude | Dialect::Gemini)) => {
            let message = format!(
                "no `name`, which {dialect} specs require; add `name: {}`",
                origin.file_id()
            );
            Err(Problem::error(
                "missing_name",
                top.get("name").unwrap_or(top).line,
                message,
            ))
        }
        (None, _) => Ok((origin.file_id(), None)),
    }
}

fn domains(top: &Node<'_>, origin: &Origin<'_>) -> Vec<String> {
    let declared = present(top, DOMAINS).map(|node| {
        node.text()
            .map_or_else(|| names(node), |one| vec![one.into()])
    });
    let subfolder = origin
        .below
        .split_once('/')
        .map(|(folder, _)| vec![folder.to_owned()]);
    declared
        .chain(subfolder)
        .find(|domains| !domains.is_empty())
        .unwrap_or_default()
}

fn authority(top: &Node<'_>) -> Option<String> {
    let words = || present(top, AUTHORITY).filter_map(Node::text);
    let level = words().find_map(|word| match word.as_bytes() {
        [b'L' | b'l', _, b'0'..=b'9', ..] => None,
        [digit @ b'0'..=b'5'] | [b'L' | b'l', digit @ b'0'..=b'5', ..] => {
            Some(format!("L{}", char::from(*digit)))
        }
        _ => None,
    });
    level.or_else(|| words().next().map(str::to_owned))
}

fn enforcement(top: &Node<'_>) -> Option<Value> {
    let (whole, flat) = ENFORCEMENT.split_first()?;
    top.get(whole).map(Node::to_json).or_else(|| {
        let parts: serde_json::Map<_, _> = flat
            .iter()
            .filter_map(|&key| Some((key.into(), top.get(key)?.to_json())))
            .collect();
        (!parts.is_empty()).then(|| parts.into())
    })
}

/// The names in a list, a comma string, a list of maps with `name`, or a map of booleans.
fn names(node: &Node<'_>) -> Vec<String> {
    let enabled = |map: &Node<'_>| -> Vec<Mention> {
        let on = map
            .entries()
            .iter()
            .filter(|(_, value)| value.flag() != Some(false));
        on.map(|(key, value)| (key.to_string(), value.line))
            .collect()
    };
    distinct(mentions(node, &["name", "id"], &enabled)).0
}

/// The names in `node`. A map in a list is named by one of `keys`; any other map is left to `other`.
fn mentions(
    node: &Node<'_>,
    keys: Paths,
    other: &dyn Fn(&Node<'_>) -> Vec<Mention>,
) -> Vec<Mention> {
    match &node.kind {
        Kind::Map(_) => other(node),
        Kind::List(items) => {
            let mut found = Vec::with_capacity(items.len());
            for item in items {
                match item
                    .text()
                    .map(|text| (text.to_owned(), item.line))
                    .or_else(|| first_text(item, keys))
                {
                    Some(mention) => found.push(mention),
                    None => found.extend(mentions(item, keys, other)),
                }
            }
            found
        }
        _ => split_commas(node.text().unwrap_or_default())
            .map(|name| (name.to_owned(), node.line))
            .collect(),
    }
}

/// `Bash(git add, git commit)` is one tool.
fn split_commas(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0_usize;
    let separates = move |c| {
        depth = if c == '(' {
            depth + 1
        } else {
            depth.saturating_sub(usize::from(c == ')'))
        };
        c == ',' && depth == 0
    };
    text.split(separates)
        .map(str::trim)
        .filter(|name| !name.is_empty())
}

/// The agents that a spec needs, and the other things.
fn dependencies(top: &Node<'_>) -> (Vec<Mention>, Vec<Mention>) {
    const KEYS: Paths = &["agent", "id", "name"];
    /// `context: [a, b]` is `context:a` and `context:b`.
    fn grouped(map: &Node<'_>) -> Vec<Mention> {
        let group = |(kind, names): &(_, Node<'_>)| {
            // Each name gets a copy of the key, so a huge one is cut.
            let prefix = format!("{kind:.64}:");
            mentions(names, KEYS, &|_| Vec::new())
                .into_iter()
                .map(move |(name, line)| (prefix.clone() + &name, line))
        };
        map.entries().iter().flat_map(group).collect()
    }
    let (mut agents, mut external) = (Vec::new(), Vec::new());
    for (name, line) in present(top, DEPENDENCIES).flat_map(|node| mentions(node, KEYS, &grouped)) {
        let is_agent = |prefix: &str| {
            ["agent", "agents", "subagent", "subagents"].contains(&&*prefix.to_lowercase())
        };
        match name.split_once(':') {
            Some((prefix, agent)) if is_agent(prefix) => {
                agents.push((agent.trim().to_owned(), line))
            }
            Some((prefix, _)) if Dialect::from_word(prefix).is_none() => {
                external.push((name, line))
            }
            _ => agents.push((name, line)),
        }
    }
    (agents, external)
}

fn handoffs(top: &Node<'_>) -> Vec<Mention> {
    let lone = |map: &Node<'_>| first_text(map, &["agent"]).into_iter().collect();
    let all = present(top, HANDOFFS).flat_map(|node| mentions(node, &["agent", "name"], &lone));
    // Copilot's `agents: "*"` allows any agent, and names none.
    all.filter(|(name, _)| name != "*").collect()
}

/// The first mention of each name, as names and their lines.
fn distinct(mut mentions: Vec<Mention>) -> (Vec<String>, Vec<usize>) {
    if mentions.len() > 1 {
        let mut seen = HashSet::with_capacity(mentions.len());
        let mut first = mentions
            .iter()
            .map(|(name, _)| seen.insert(name))
            .collect::<Vec<bool>>()
            .into_iter();
        mentions.retain(|_| first.next().unwrap_or(true));
    }
    mentions.into_iter().unzip()
}
