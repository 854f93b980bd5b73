//! GitHub Copilot's specs. The rules for loading are those of its command line.

use serde_json::Value;

use super::loader::{Key, Loader, OtherKeys, Schema, Shape, is_list_of, is_map_of};
use super::{FileId, Layout, Rules, Source, UserSources, Yaml};
use crate::tools::copilot;

pub static SPECS: Rules = Rules {
    name: "copilot",
    sources: &[
        Source::new(".github/agents", Layout::Tree),
        Source::new(".github/skills", Layout::Skills),
    ],
    user: Some(UserSources {
        folder: &copilot::TOOL.folder,
        sources: &[
            Source::new("agents", Layout::Tree),
            Source::new("skills", Layout::Skills),
        ],
        wins: true,
    }),
    built_in: &["agent", "ask", "edit", "Explore", "plan"],
    id_keys: &[],
    file_id: FileId::DistinctFileName,
    metadata_is_optional: true,
    yaml: Yaml::Refuses,
    loader: Some(Loader {
        skipped_prefix: Some('.'),
        needs_valid_utf8: true,
        schemas: &[Schema::new(KEYS, OtherKeys::Ignored)],
        ..Loader::DEFAULT
    }),
    ..Rules::DEFAULT
};

const KEYS: &[Key] = &[
    Key::required("description", Shape::WORDS),
    Key::optional("name", Shape::TEXT),
    Key::optional("model", NAMES),
    Key::optional("tools", NAMES),
    Key::optional("hooks", HOOKS),
    Key::optional("mcp-servers", SERVERS),
];

const NAMES: Shape = Shape::new("text or a list of text", |value| {
    value.is_string() || is_list_of(value, Value::is_string)
});

const HOOKS: Shape = Shape::new("a map of lists", |value| is_map_of(value, Value::is_array));

const SERVERS: Shape = Shape::new("a map of servers that each have `tools`", |value| {
    is_map_of(value, |server| server.get("tools").is_some())
});
