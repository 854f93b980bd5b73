//! Cursor's command-line agent. Its shapes come from public reports, not from running it.

use super::specs::{Dialect, Layout, Rules, Source, UserSources};
use super::{Processes, Tool, UserFolder};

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
    read_state: None,
    session_variable: None,
    find_opener: None,
    hooks: None,
    dialect: Some(Dialect::new(&SPECS)),
};

/// Which of them it loads is not known.
pub(super) static SPECS: Rules = Rules {
    name: "cursor",
    sources: &[
        Source::new(".cursor/agents", Layout::Tree),
        Source::new(".cursor/skills", Layout::Skills),
    ],
    user: Some(UserSources {
        folder: &TOOL.folder,
        sources: &[
            Source::new("agents", Layout::Tree),
            Source::new("skills", Layout::Skills),
        ],
        wins: false,
    }),
    ..Rules::DEFAULT
};
