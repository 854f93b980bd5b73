//! Claude Code.

use std::env;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::ending::{EndFile, Ending, TurnEnd};
use super::folder::UserFolder;
use super::hooks::{self, Event, Hooks, Moment, Permission, Prolong, SetupFile, Wake};
use super::settings::{
    self, DISABLE_ALL_HOOKS, Hindrance, Layer, Off, Settings, Switch, by_system,
};
use super::specs::loader::{Key, Loader, Shape};
use super::specs::{Dialect, Layout, Plugins, Source, Tools, Unnamed, Yaml};
use super::state::{self, Instance, Labels, Report, State, StateFiles};
use super::tool::{Processes, Sandbox, Tool};
use crate::time::Timestamp;

pub static TOOL: Tool = Tool {
    name: "claude",
    folder: UserFolder {
        variables: &[("CLAUDE_CONFIG_DIR", "")],
        default: ".claude",
    },
    processes: Processes {
        valued_flags: &[
            "--model",
            "--fallback-model",
            "--effort",
            "--settings",
            "--setting-sources",
            "--mcp-config",
            "--permission-mode",
            "--plugin-dir",
            "--session-id",
            "--system-prompt",
            "--append-system-prompt",
            "--input-format",
            "--output-format",
            "-p",
            "--print",
            "--agent",
            "-n",
            "--name",
            "-w",
            "--worktree",
            "-r",
            "--resume",
            "--add-dir",
        ],
        helpers: &[
            "mcp",
            "agents",
            "attach",
            "logs",
            "daemon",
            "bg-pty-host",
            "--bg-pty-host",
            "--chrome-native-host",
            "auth",
            "doctor",
            "gateway",
            "install",
            "plugin",
            "plugins",
            "setup-token",
            "update",
            "upgrade",
            "ultrareview",
            "stop",
            "kill",
            "rm",
            "respawn",
            "purge",
            "import",
            "auto-mode",
            "accept-program",
        ],
        shared_servers: &["daemon", "bg-pty-host"],
        spare: Some("bg-spare"),
        headless: &["-p", "--print"],
        agent_flag: Some("--agent"),
        settings_flag: Some("--settings"),
        ..Processes::named(&[
            "claude",
            "claude.js",
            "claude-code",
            "claude/versions/*",
            "ccd-cli/*",
            "claude-code/cli.js",
        ])
    },
    state_files: Some(StateFiles {
        read: read_state,
        labels,
        sources: |folder, agent| {
            let pids = agent.processes.iter().map(|(pid, _)| *pid);
            pids.map(|pid| session_path(folder, pid)).collect()
        },
    }),
    session_variable: Some("CLAUDE_CODE_SESSION_ID"),
    // Not `CLAUDECODE`, which its editor extensions also set in the user's own terminal.
    shell_variables: &[
        "CLAUDE_CODE_CHILD_SESSION",
        "CLAUDE_CODE_SESSION_ID",
        "SANDBOX_RUNTIME",
    ],
    wrapper_tags: &["system-reminder"],
    sandbox: Some(Sandbox::LeftByGrant),
    find_opener: None,
    hooks: Some(HOOKS),
    dialect: Some(&DIALECT),
};

static DIALECT: Dialect = Dialect {
    name: "claude",
    order: 1,
    sources: &[
        Source::new(".claude/agents", Layout::Tree),
        Source::new(".claude/skills", Layout::Skills),
    ],
    user_folder: Some(&TOOL.folder),
    plugins: Some(Plugins {
        manifest: ".claude-plugin/plugin.json",
        marketplace: ".claude-plugin/marketplace.json",
        installed: Some("plugins/installed_plugins.json"),
    }),
    built_in: &[
        "claude",
        "Explore",
        "general-purpose",
        "Plan",
        "statusline-setup",
    ],
    unnamed: Unnamed::IsNotes,
    yaml: Yaml::QuotesLines,
    tools: Tools::Spaced,
    loader: Some(Loader {
        keys: KEYS,
        ..Loader::DEFAULT
    }),
    ..Dialect::DEFAULT
};

const KEYS: &[Key] = &[
    Key::required("name", NAME),
    Key::required("description", Shape::WORDS),
    Key::optional("hooks", HOOK_MAP),
];

const NAME: Shape = Shape::new("text with no `:` and no leading `-`", |value| {
    let is_name = |name: &str| !name.contains(':') && !name.starts_with('-');
    value.as_str().is_some_and(is_name)
});

const HOOK_MAP: Shape = Shape::new("a map", |value| value.is_object() || value.is_null());

/// Its own file says when it waits for its user, so no hook is needed for that.
const HOOKS: Hooks = Hooks {
    events: &[
        Event::installed("SessionStart", Moment::Start),
        Event::installed("UserPromptSubmit", Moment::Prompt),
        Event::installed("PreToolUse", Moment::Call),
        Event::installed("PostToolUse", Moment::Step),
        Event::installed("PostToolUseFailure", Moment::Step),
        Event::installed("Stop", Moment::Stop),
        Event::installed("StopFailure", Moment::Failure),
        Event::understood("PermissionRequest", Moment::Becomes(State::Waiting)),
        Event::understood("Notification", Moment::Notification),
        Event::understood("SessionEnd", Moment::End),
    ],
    reinterpret: hooks::escape_if_interrupted,
    prolong: Some(Prolong::Context),
    wake: Some(Wake::WithMessages {
        would_hang: is_unattended,
    }),
    end_file: Some(EndFile {
        path: |own| {
            let pid = env::var("CLAUDE_PID").ok().and_then(|it| it.parse().ok());
            Some(session_path(own.folder, pid.unwrap_or(own.pid)))
        },
        read: read_end,
    }),
    is_one_shot: |launch| launch.is_headless || is_unattended(),
    edit_calls: &["Edit", "MultiEdit", "NotebookEdit", "Write"],
    directory_variable: Some("CLAUDE_PROJECT_DIR"),
    foreign_variables: &["COPILOT_PROJECT_DIR"],
    is_borrowed: true,
    settings: SETTINGS,
    files: &[SetupFile::Settings("settings.json")],
    entry_keys,
    hindrance: |folder, _| fault(folder),
    permission: Permission::Rules,
    rule_lists: &[
        (&["permissions", "allow"], "Bash({} *)"),
        (&["sandbox", "excludedCommands"], "{} *"),
    ],
    ..Hooks::DEFAULT
};

fn entry_keys(event: &str, is_waiter: bool) -> &'static [(&'static str, &'static str)] {
    match event {
        // Without these, the user and the model are told of an error in a hook.
        _ if is_waiter => &[
            ("rewakeSummary", "Word from another agent"),
            ("rewakeMessage", "From tala:"),
        ],
        // That hook only has a word on tala's own commands.
        "PreToolUse" => &[("if", "Bash(*__NAME__*)")],
        _ => &[],
    }
}

/// One fault in the file makes it pass over every hook there.
fn fault(folder: &Path) -> Option<Hindrance> {
    let path = folder.join("settings.json");
    let text = settings::read_text(&path);
    let strict = serde_json::from_str::<Value>(&text);
    let events = strict.iter().filter_map(|it| it["hooks"].as_object());
    let lists = events.flat_map(|it| it.values());
    let entries: Vec<&Value> = lists.filter_map(Value::as_array).flatten().collect();
    let (setting, cause) = if strict.is_err() && !text.trim().is_empty() {
        let cause = "it has a comment or a trailing comma, which claude does not read";
        ("syntax", cause)
    } else if entries.iter().any(|it| it["matcher"].is_object()) {
        ("matcher", "one entry's `matcher` is an object")
    } else if entries.iter().any(|it| !it["hooks"].is_array()) {
        ("hooks", "one entry has no `hooks` list")
    } else {
        return None;
    };
    Some(Hindrance {
        path,
        setting,
        cause: cause.into(),
    })
}

const SETTINGS: Settings = Settings {
    layers: &[
        Layer::Managed("managed-settings.d"),
        Layer::Managed("managed-settings.json"),
        Layer::Project(".claude/settings.local.json"),
        Layer::Project(".claude/settings.json"),
        Layer::User("settings.json"),
    ],
    managed_folder: by_system(
        "/etc/claude-code",
        "/Library/Application Support/ClaudeCode",
    ),
    switches: &[
        DISABLE_ALL_HOOKS,
        Switch::managed("allowManagedHooksOnly", Off::Is(true)),
        Switch::managed("strictPluginOnlyCustomization", Off::Is(true)),
        Switch::managed("strictPluginOnlyCustomization", Off::Lists("hooks")),
    ],
    refusal: Some(refusal),
};

fn refusal(settings: &Value) -> Option<String> {
    let value = settings["crossSessionInbound"].as_str()?;
    let refuses = ["hold", "refuse"].contains(&value);
    refuses.then(|| format!("its `crossSessionInbound` is {value}"))
}

/// `claude -p` is unattended. So is a job of `claude --bg`, but that waits for further prompts.
fn is_unattended() -> bool {
    env::var_os("CLAUDE_CODE_SESSION_ATTENDED").is_some_and(|value| value == "0")
        && env::var_os("CLAUDE_JOB_DIR").is_none()
}

/// `sessions/PID.json`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SessionFile {
    /// The start of the process, which guards against a reused pid.
    proc_start: String,
    status: Option<String>,
    status_updated_at: Option<u64>,
    agent: Option<String>,
    session_id: Option<String>,
    name: Option<Box<RawValue>>,
    waiting_for: Option<Box<RawValue>>,
    tmux: Option<Box<RawValue>>,
}

fn session_path(folder: &Path, pid: u32) -> PathBuf {
    folder.join(format!("sessions/{pid}.json"))
}

fn session_file(folder: &Path, agent: &Instance) -> Option<SessionFile> {
    agent.processes.iter().find_map(|(pid, start)| {
        let file: SessionFile = state::read_json(&session_path(folder, *pid))?;
        (file.proc_start == *start).then_some(file)
    })
}

fn read_state(folder: &Path, agents: &[Instance]) -> Vec<Option<Report>> {
    let report = |agent| {
        let file = session_file(folder, agent)?;
        let state = match file.status.as_deref() {
            Some("busy") => State::Working,
            // With `shell`, the turn is over and a command that it started still runs.
            Some("idle" | "shell") => State::Idle,
            Some("waiting") => State::Waiting,
            _ => State::Unknown,
        };
        Some(Report {
            agent: file.agent,
            session: file.session_id,
            ..Report::new(state, file.status_updated_at.map(Timestamp::from_millis))
        })
    };
    agents.iter().map(report).collect()
}

/// Every other end of a turn has a hook.
fn read_end(path: &Path) -> Option<TurnEnd> {
    let file: SessionFile = state::read_json(path)?;
    let at = Timestamp::from_millis(file.status_updated_at?);
    matches!(&*file.status?, "idle" | "shell").then(|| TurnEnd::new(at, Ending::Interrupted))
}

fn labels(folder: &Path, agent: &Instance) -> Labels {
    // A name may be cut in the middle of a character, which must not cost the state.
    let text = |raw: Option<Box<RawValue>>| serde_json::from_str(raw?.get()).ok();
    session_file(folder, agent).map_or_else(Labels::default, |file| Labels {
        title: text(file.name),
        waiting_for: text(file.waiting_for),
        pane: text(file.tmux),
    })
}
