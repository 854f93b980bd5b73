//! Gemini CLI.

use super::hooks::{Event, Hooks, Moment, Output, SetupFile};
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
    hooks: Some(HOOKS),
    dialect: Some(Dialect::new(&specs::gemini::SPECS)),
};

const HOOKS: Hooks = Hooks {
    events: &[
        Event::installed("SessionStart", Moment::Start),
        Event::installed("BeforeAgent", Moment::Prompt),
        Event::installed("BeforeTool", Moment::Call),
        Event::installed("AfterTool", Moment::Step),
        Event::installed("Notification", Moment::Notification),
        Event::installed("AfterAgent", Moment::Stop),
        Event::understood("SessionEnd", Moment::End),
    ],
    output: Output::Nested,
    continue_word: Some("deny"),
    wake: None,
    forgets_each_turn: false,
    subagent_call: Some("invoke_agent"),
    directory_variable: Some("GEMINI_PROJECT_DIR"),
    foreign_variables: &[],
    files: &[SetupFile::Settings("settings.json")],
    notes: &["it cannot be woken, so it gets a message at its next turn"],
};
