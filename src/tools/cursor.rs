//! Cursor's command-line agent. Its shapes come from public reports, not from running it.

use super::specs::{self, Dialect};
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
    dialect: Some(Dialect::new(&specs::cursor::SPECS)),
};
