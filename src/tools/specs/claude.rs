//! Claude Code's specs.

use super::loader::{Key, Loader, OtherKeys, Schema, Shape};
use super::{Layout, Plugins, Rules, Source, Tools, Unnamed, UserSources, Yaml};
use crate::tools::claude;

pub static SPECS: Rules = Rules {
    name: "claude",
    sources: &[
        Source::new(".claude/agents", Layout::Tree),
        Source::new(".claude/skills", Layout::Skills),
    ],
    user: Some(UserSources {
        folder: &claude::TOOL.folder,
        sources: &[
            Source::new("agents", Layout::Tree),
            Source::new("skills", Layout::Skills),
        ],
        wins: false,
    }),
    plugins: Some(Plugins {
        manifest: ".claude-plugin/plugin.json",
        marketplace: ".claude-plugin/marketplace.json",
        installed: "plugins/installed_plugins.json",
        user_settings: "settings.json",
        project_settings: &[".claude/settings.json", ".claude/settings.local.json"],
    }),
    built_in: &[
        "claude",
        "Explore",
        "general-purpose",
        "Plan",
        "statusline-setup",
    ],
    unnamed: Unnamed::IsNotes,
    yaml: Yaml::QuotesLines,
    tools: Tools::Spaced,
    loader: Some(Loader {
        schemas: &[Schema::new(KEYS, OtherKeys::Ignored)],
        ..Loader::DEFAULT
    }),
    ..Rules::DEFAULT
};

const KEYS: &[Key] = &[
    Key::required("name", NAME),
    Key::required("description", Shape::WORDS),
    Key::optional("hooks", HOOKS),
];

const NAME: Shape = Shape::new("text with no `:` and no leading `-`", |value| {
    value
        .as_str()
        .is_some_and(|name| !name.contains(':') && !name.starts_with('-'))
});

const HOOKS: Shape = Shape::new("a map", |value| value.is_object() || value.is_null());
