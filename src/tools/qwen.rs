//! Qwen Code.

mod inbox;

use std::env;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::folder::UserFolder;
use super::hooks::{self, Event, Hooks, Moment, Permission, Prolong, SetupFile, Wake};
use super::settings::{DISABLE_ALL_HOOKS, Layer, Settings, by_system};
use super::tool::{Processes, Sandbox, Tool};

pub static TOOL: Tool = Tool {
    name: "qwen",
    folder: UserFolder {
        variables: &[("QWEN_HOME", "")],
        default: ".qwen",
    },
    processes: Processes {
        valued_flags: &[
            "-m",
            "--model",
            "--approval-mode",
            "-p",
            "--prompt",
            "-i",
            "--prompt-interactive",
            "-r",
            "--resume",
        ],
        helpers: &[
            "auth",
            "board",
            "channel",
            "extensions",
            "hooks",
            "mcp",
            "review",
            "sandbox",
            "serve",
            "sessions",
            "update",
        ],
        headless: &["-p", "--prompt"],
        ..Processes::named(&[
            "qwen",
            "qwen-code",
            "qwen-code/cli.js",
            "qwen-code/cli-entry.js",
        ])
    },
    state_files: None,
    session_variable: Some("QWEN_CODE_SESSION_ID"),
    shell_variables: &["QWEN_CODE", "QWEN_CODE_SESSION_ID"],
    wrapper_tags: &["qwen:user-prompt-submit-context", "cross_session_message"],
    sandbox: Some(Sandbox::Closed(
        "start qwen without `--sandbox`, since it lets no command out",
    )),
    find_opener: None,
    hooks: Some(HOOKS),
    dialect: None,
};

const HOOKS: Hooks = Hooks {
    events: &[
        Event::installed("SessionStart", Moment::Start),
        Event::installed("UserPromptSubmit", Moment::Prompt),
        Event::installed("PostToolUse", Moment::Step),
        Event::installed("Notification", Moment::Notification),
        Event::installed("Stop", Moment::Stop),
        Event::installed("StopFailure", Moment::Failure),
        Event::installed("PostToolUseFailure", Moment::Step),
        // It is all that follows when its user has refused a subagent.
        Event::installed("SubagentStop", Moment::Notification),
        Event::understood("PermissionRequest", Moment::Call),
        Event::understood("SessionEnd", Moment::End),
    ],
    reinterpret,
    prolong: Some(Prolong::Decision("block")),
    wake: Some(Wake::ByInbox {
        is_open: inbox::is_open,
        deliver: inbox::deliver,
    }),
    // The socket tells a prompt from the value of a flag that tala does not know.
    is_one_shot: |launch| {
        let is_prompted = launch.has_operand || launch.has_read_all_input;
        launch.is_headless || (is_prompted && env::var_os(inbox::SOCKET).is_none())
    },
    edit_calls: &["edit", "write_file"],
    directory_variable: Some("QWEN_PROJECT_DIR"),
    files: &[SetupFile::Settings("settings.json")],
    settings: SETTINGS,
    // A rule would also cover a substitution, a redirection and a variable in front.
    permission: Permission::Hook("PermissionRequest"),
    rule_lists: &[(&["permissions", "allow"], "Bash({} *)")],
    ..Hooks::DEFAULT
};

const SETTINGS: Settings = Settings {
    layers: &[
        Layer::Chosen("QWEN_CODE_SYSTEM_SETTINGS_PATH"),
        Layer::Managed("settings.json"),
        Layer::Project(".qwen/settings.json"),
        Layer::User("settings.json"),
        Layer::Managed("system-defaults.json"),
    ],
    managed_folder: by_system("/etc/qwen-code", "/Library/Application Support/QwenCode"),
    switches: &[DISABLE_ALL_HOOKS],
    refusal: Some(refusal),
};

/// It holds every message under a value that it does not know.
fn refusal(settings: &Value) -> Option<String> {
    let agents = &settings["agents"];
    match &agents["crossSessionInbound"] {
        _ if agents["crossSessionMessaging"] == false => {
            Some("its `agents.crossSessionMessaging` is false".into())
        }
        value if value.is_null() || value == "accept" => None,
        value if value == "refuse" => Some("its `agents.crossSessionInbound` is refuse".into()),
        _ => Some("its `agents.crossSessionInbound` is hold".into()),
    }
}

#[derive(Default, Deserialize)]
struct Input {
    submitted_prompt: Option<IgnoredAny>,
    notification_type: Option<String>,
}

fn reinterpret(moment: Moment, json: &[u8]) -> Moment {
    let input: Input = serde_json::from_slice(json).unwrap_or_default();
    match (moment, input.notification_type.as_deref()) {
        // It reports a prompt after each tool result too. Only its user's may release the brake.
        (Moment::Prompt, _) if input.submitted_prompt.is_none() => Moment::Step,
        // This is all that follows an Escape.
        (_, Some("idle_prompt")) => Moment::Escape,
        _ => hooks::escape_if_interrupted(moment, json),
    }
}
