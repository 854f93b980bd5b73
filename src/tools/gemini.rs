//! Gemini CLI.

use super::specs::{self, Dialect};
use super::{Processes, Tool, UserFolder};

pub static TOOL: Tool = Tool {
    name: "gemini",
    folder: UserFolder {
        variables: &[("GEMINI_CLI_HOME", ".gemini")],
        default: ".gemini",
    },
    processes: Processes {
        valued_flags: &[
            "-p",
            "--prompt",
            "-i",
            "--prompt-interactive",
            "-w",
            "--worktree",
            "-e",
        ],
        helpers: &[
            "mcp",
            "extensions",
            "extension",
            "skills",
            "skill",
            "hooks",
            "hook",
            "gemma",
        ],
        headless: &["-p", "--prompt"],
        ..Processes::named(&["gemini", "gemini.js", "gemini-cli/dist/index.js"])
    },
    read_state: None,
    session_variable: None,
    find_opener: None,
    dialect: Some(Dialect::new(&specs::gemini::SPECS)),
};
