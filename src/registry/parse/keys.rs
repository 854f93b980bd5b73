//! The keys that each field of an entry is taken from. A dot leads into a map.

pub type Keys = &'static [&'static str];

/// The key that marks a fenced block as AIAD's metadata.
pub const MARKER: &str = "agent-spec";

pub const ID: Keys = &["id", "agent-id", "name"];
pub const NAME: Keys = &["display_name", "name"];
pub const DESCRIPTION: Keys = &["description", "metadata.description"];
pub const DOMAINS: Keys = &["domain", "metadata.domain", "category", "triggers.domains"];
pub const AUTHORITY: Keys = &[
    "authority_level",
    "authority",
    "level",
    "hierarchy.level",
    "authority.level",
    "classification",
    "tier",
];
pub const TOOLS: Keys = &["tools", "capabilities.allowed_tools", "allowed-tools"];
pub const DENIED_TOOLS: Keys = &["disallowedTools", "disallowed-tools"];
pub const DEPENDENCIES: Keys = &["dependencies", "depends_on", "requires.agents", "extends"];
pub const HANDOFFS: Keys = &["handoffs", "agents", "hierarchy.reports_to"];
pub const ENFORCEMENT: Keys = &["enforcement", "doctrine", "compliance"];

/// Each field, and its keys.
pub const FIELDS: [(&str, Keys); 13] = [
    ("id", ID),
    ("name", NAME),
    ("description", DESCRIPTION),
    ("domains", DOMAINS),
    ("authority", AUTHORITY),
    ("capabilities", &["capabilities"]),
    ("tools", TOOLS),
    ("denied_tools", DENIED_TOOLS),
    ("dependencies", DEPENDENCIES),
    ("external_dependencies", DEPENDENCIES),
    ("handoffs", HANDOFFS),
    ("enforcement", ENFORCEMENT),
    ("status", &["status", "deprecated"]),
];

/// Whether `key` is one of `keys`, in any letter case.
pub fn contains(keys: &[&str], key: &str) -> bool {
    keys.iter().any(|known| known.eq_ignore_ascii_case(key))
}
