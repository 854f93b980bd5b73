//! Cursor's command-line agent. Its shapes come from public reports, not from running it.

use super::folder::UserFolder;
use super::specs::{Dialect, Layout, Plugins, Source};
use super::tool::{Processes, Tool};

pub static TOOL: Tool = Tool {
    name: "cursor",
    folder: UserFolder {
        variables: &[],
        default: ".cursor",
    },
    processes: Processes {
        interpreters: &["agent"],
        // `cursor` itself is the editor.
        ..Processes::named(&[
            "cursor-agent",
            "cursor-agent/versions/*/agent",
            "cursor-agent/versions/*/index.js",
        ])
    },
    state_files: None,
    session_variable: None,
    shell_variables: &["CURSOR_AGENT"],
    wrapper_tags: &[],
    sandbox: None,
    find_opener: None,
    hooks: None,
    dialect: Some(&DIALECT),
};

/// Which of them it loads is not known.
static DIALECT: Dialect = Dialect {
    name: "cursor",
    order: 5,
    sources: &[
        Source::new(".cursor/agents", Layout::Tree),
        Source::new(".cursor/skills", Layout::Skills),
    ],
    user_folder: Some(&TOOL.folder),
    plugins: Some(Plugins {
        manifest: ".cursor-plugin/plugin.json",
        marketplace: ".cursor-plugin/marketplace.json",
        installed: None,
    }),
    ..Dialect::DEFAULT
};
