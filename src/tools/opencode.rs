//! OpenCode.

use super::specs::{self, Dialect};
use super::{Processes, Tool, UserFolder};

pub static TOOL: Tool = Tool {
    name: "opencode",
    folder: UserFolder {
        variables: &[("OPENCODE_CONFIG_DIR", ""), ("XDG_CONFIG_HOME", "opencode")],
        default: ".config/opencode",
    },
    processes: Processes {
        valued_flags: &["--port", "--hostname", "--log-level", "--agent", "--prompt"],
        helpers: &[
            "serve",
            "web",
            "mcp",
            "debug",
            "providers",
            "auth",
            "agent",
            "upgrade",
            "models",
            "stats",
            "export",
            "import",
            "session",
            "plugin",
            "db",
        ],
        headless: &["run"],
        agent_flag: Some("--agent"),
        ..Processes::named(&["opencode", "opencode.js", "opencode.exe", ".opencode"])
    },
    read_state: None,
    session_variable: None,
    find_opener: None,
    dialect: Some(Dialect::new(&specs::opencode::SPECS)),
};
