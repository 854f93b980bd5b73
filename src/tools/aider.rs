//! Aider. Its shape comes from its documents, not from running it.

use super::folder::UserFolder;
use super::tool::{Processes, Tool};

pub static TOOL: Tool = Tool {
    name: "aider",
    folder: UserFolder {
        variables: &[],
        default: ".aider",
    },
    processes: Processes::named(&["aider"]),
    state_files: None,
    session_variable: None,
    shell_variables: &[],
    wrapper_tags: &[],
    sandbox: None,
    find_opener: None,
    hooks: None,
    dialect: None,
};
