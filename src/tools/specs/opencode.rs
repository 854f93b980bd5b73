//! OpenCode's specs.

use serde_json::Value;

use super::loader::{Key, Loader, OtherKeys, Schema, Shape, is_map_of, is_one_of};
use super::{FileId, Layout, Rules, Source, Tools, UserSources, Yaml};
use crate::tools::opencode;

const AGENT_MAP: Layout = Layout::Settings {
    key: "agent",
    file_key: None,
};

pub static SPECS: Rules = Rules {
    name: "opencode",
    sources: &[
        Source::new(".opencode/agent", Layout::Tree),
        Source::new(".opencode/agents", Layout::Tree),
        Source::new(".opencode/mode", Layout::Flat),
        Source::new(".opencode/modes", Layout::Flat),
        Source::new("opencode.json", AGENT_MAP),
        Source::new("opencode.jsonc", AGENT_MAP),
        Source::new(".opencode/opencode.json", AGENT_MAP),
        Source::new(".opencode/opencode.jsonc", AGENT_MAP),
        Source::new(".opencode/skills", Layout::Skills),
    ],
    user: Some(UserSources {
        folder: &opencode::TOOL.folder,
        sources: &[
            Source::new("agent", Layout::Tree),
            Source::new("agents", Layout::Tree),
            Source::new("mode", Layout::Flat),
            Source::new("modes", Layout::Flat),
            Source::new("opencode.json", AGENT_MAP),
            Source::new("opencode.jsonc", AGENT_MAP),
            Source::new("skills", Layout::Skills),
        ],
        wins: false,
    }),
    built_in: &["build", "explore", "general", "plan"],
    file_id: FileId::Path,
    metadata_is_optional: true,
    yaml: Yaml::QuotesColons,
    tools: Tools::Switched,
    prose_key: Some("prompt"),
    loader: Some(Loader {
        bad_value_is_fatal: true,
        off_switch: Some("disable"),
        schemas: &[Schema::new(KEYS, OtherKeys::Ignored)],
        ..Loader::DEFAULT
    }),
    ..Rules::DEFAULT
};

const KEYS: &[Key] = &[
    Key::optional("color", COLOR),
    Key::optional("description", Shape::TEXT),
    Key::optional("disable", Shape::SWITCH),
    Key::optional("mode", MODE),
    Key::optional("model", Shape::TEXT),
    Key::optional("permission", PERMISSION),
    Key::optional("steps", Shape::COUNT),
    Key::optional("temperature", Shape::NUMBER),
    Key::optional("tools", TOOLS),
];

const COLOR: Shape = Shape::new(
    "\"#rrggbb\" in quotes, primary, secondary, accent, success, warning, error or info",
    is_color,
);

const MODE: Shape = Shape::new("primary, subagent or all", |value| {
    is_one_of(value, &["primary", "subagent", "all"])
});

const TOOLS: Shape = Shape::new("a map such as {write: false}", |value| {
    is_map_of(value, Value::is_boolean)
});

const PERMISSION: Shape = Shape::new("ask, allow or deny, or a map of those", is_permission);

fn is_color(value: &Value) -> bool {
    let theme = [
        "primary",
        "secondary",
        "accent",
        "success",
        "warning",
        "error",
        "info",
    ];
    match value.as_str().and_then(|color| color.strip_prefix('#')) {
        Some(digits) => digits.len() == 6 && digits.bytes().all(|byte| byte.is_ascii_hexdigit()),
        None => is_one_of(value, &theme),
    }
}

fn is_permission(value: &Value) -> bool {
    is_one_of(value, &["ask", "allow", "deny"]) || is_map_of(value, is_permission)
}
