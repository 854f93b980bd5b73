//! Pi.

use std::env;

use super::folder::UserFolder;
use super::hooks::{self, Event, Hooks, Moment, Output, Permission, SetupFile, Wake};
use super::state::State;
use super::tool::{Processes, Tool};

pub static TOOL: Tool = Tool {
    name: "pi",
    folder: UserFolder {
        variables: &[("PI_CODING_AGENT_DIR", "")],
        default: ".pi/agent",
    },
    // It soon replaces all its arguments with its name, which a program that prints digits has too.
    processes: Processes {
        shared_name: Some("pi"),
        valued_flags: &[
            "-e",
            "--extension",
            "-p",
            "--print",
            "--mode",
            "--model",
            "--name",
            "--provider",
            "--session",
        ],
        helpers: &[
            "auth",
            "config",
            "install",
            "list",
            "mcp",
            "remove",
            "uninstall",
            "update",
        ],
        headless: &["-p", "--print"],
        ..Processes::named(&[
            "pi-coding-agent",
            "pi-rpc",
            "pi-coding-agent/dist/bundle/cli.js",
        ])
    },
    state_files: None,
    session_variable: Some("PI_SESSION_ID"),
    shell_variables: &["PI_CODING_AGENT", "PI_SESSION_ID"],
    wrapper_tags: &[],
    sandbox: None,
    find_opener: None,
    hooks: Some(HOOKS),
    dialect: None,
};

/// It has extensions and no hooks. The extension calls `tala hook` with these events.
const HOOKS: Hooks = Hooks {
    events: &[
        Event::installed("session_start", Moment::Start),
        Event::installed("session_info_changed", Moment::Notification),
        Event::installed("before_agent_start", Moment::Prompt),
        Event::installed("tool_result", Moment::Step),
        Event::installed("ui_prompt_start", Moment::Becomes(State::Waiting)),
        Event::installed("ui_prompt_end", Moment::Notification),
        Event::installed("agent_settled", Moment::Stop),
    ],
    reinterpret: hooks::by_reported_ending,
    output: Output::Flat {
        shows_progress: || false,
    },
    wake: Some(Wake::WithMessages {
        would_hang: has_no_user,
    }),
    is_one_shot: |_| has_no_user(),
    edit_calls: &["edit", "write"],
    files: &[SetupFile::Text("extensions/tala.js", include_str!("pi.js"))],
    permission: Permission::NeverAsked,
    ..Hooks::DEFAULT
};

/// Its command line does not show its mode, so the extension passes that on.
fn has_no_user() -> bool {
    env::var_os("TALA_PI_MODE").is_some_and(|mode| mode == "print" || mode == "json")
}
