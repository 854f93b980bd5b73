//! Codex's specs, which it calls agent roles.

use super::loader::{Key, Loader, Need, OtherKeys, Schema, Shape};
use super::{Layout, Rules, Source, Tools, UserSources};
use crate::tools::codex;

const ROLES: Layout = Layout::Settings {
    key: "agents",
    file_key: Some("config_file"),
};

pub static SPECS: Rules = Rules {
    name: "codex",
    sources: &[
        Source::new(".codex/agents", Layout::Tree),
        Source::new(".codex/config.toml", ROLES),
        Source::new(".codex/skills", Layout::Skills),
    ],
    user: Some(UserSources {
        folder: &codex::TOOL.folder,
        sources: &[
            Source::new("agents", Layout::Tree),
            Source::new("config.toml", ROLES),
            Source::new("skills", Layout::Skills),
        ],
        wins: false,
    }),
    built_in: &["default", "explorer", "worker"],
    tools: Tools::Never,
    prose_key: Some("developer_instructions"),
    loader: Some(Loader {
        extension: ".toml",
        needs_valid_utf8: true,
        schemas: &[Schema::new(KEYS, OtherKeys::RefusedAmong(FOREIGN_KEYS))],
        ..Loader::DEFAULT
    }),
    ..Rules::DEFAULT
};

/// A role may also have any key of Codex's settings. These are the common ones.
const KEYS: &[Key] = &[
    Key::new("name", Need::RequiredAlone, Shape::WORDS),
    Key::required("description", Shape::WORDS),
    Key::new("developer_instructions", Need::RequiredAlone, Shape::WORDS),
    Key::optional("approval_policy", Shape::ANY),
    Key::optional("config_file", Shape::TEXT),
    Key::optional("mcp_servers", Shape::MAP),
    Key::optional("model", Shape::TEXT),
    Key::optional("model_reasoning_effort", Shape::TEXT),
    Key::optional("nickname_candidates", Shape::ANY),
    Key::optional("sandbox_mode", Shape::TEXT),
    Key::optional("skills", Shape::MAP),
    Key::optional("tools", Shape::MAP),
];

const FOREIGN_KEYS: &[&str] = &[
    "authority",
    "capabilities",
    "category",
    "dependencies",
    "domain",
    "handoffs",
];
