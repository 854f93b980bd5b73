//! OpenCode.

use super::hooks::{Event, Hooks, Moment, Output, SetupFile, Wake};
use super::specs::{self, Dialect};
use super::state::State;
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
    hooks: Some(HOOKS),
    dialect: Some(Dialect::new(&specs::opencode::SPECS)),
};

/// It has plugins and no hooks. The plugin calls `tala hook` with these events.
const HOOKS: Hooks = Hooks {
    events: &[
        Event::installed("init", Moment::Start),
        Event::installed("chat.message", Moment::Prompt),
        Event::installed("tool.execute.after", Moment::Step),
        Event::installed("permission.asked", Moment::Becomes(State::Waiting)),
        Event::installed("permission.replied", Moment::Becomes(State::Working)),
        Event::installed("question.asked", Moment::Becomes(State::Waiting)),
        Event::installed("question.replied", Moment::Becomes(State::Working)),
        Event::installed("question.rejected", Moment::Becomes(State::Working)),
        Event::installed("session.idle", Moment::Stop),
    ],
    output: Output::Flat,
    continue_word: None,
    wake: Some(Wake::WithNotice),
    forgets_each_turn: true,
    subagent_call: None,
    directory_variable: None,
    foreign_variables: &[],
    files: &[SetupFile::Text(
        "plugins/tala.js",
        include_str!("opencode.js"),
    )],
    notes: &[],
};
