//! OpenAI's Codex CLI.

mod threads;

use super::ending::EndFile;
use super::folder::UserFolder;
use super::hooks::{Event, Hooks, Moment, Permission, Prolong, SetupFile, Wake};
use super::settings::{Layer, Off, Settings, Switch};
use super::specs::loader::{Key, Loader, Need, OtherKeys, Shape};
use super::specs::{Dialect, Layout, Plugins, Source, Tools};
use super::state::{State, StateFiles};
use super::tool::{Processes, Sandbox, Tool};

pub static TOOL: Tool = Tool {
    name: "codex",
    folder: UserFolder {
        variables: &[("CODEX_HOME", "")],
        default: ".codex",
    },
    processes: Processes {
        valued_flags: &[
            "-c",
            "--config",
            "-C",
            "--cd",
            "-m",
            "--model",
            "-p",
            "--profile",
            "-s",
            "--sandbox",
            "-a",
            "--ask-for-approval",
            "--enable",
            "--disable",
            "--add-dir",
        ],
        helpers: &[
            "app-server",
            "mcp-server",
            "exec-server",
            "agents",
            "sandbox",
            "queue",
            "login",
            "logout",
            "mcp",
            "plugin",
            "remote-control",
            "completion",
            "update",
            "doctor",
            "debug",
            "apply",
            "cloud",
            "features",
            "archive",
            "delete",
            "migrate-rollouts",
        ],
        shared_servers: &["app-server"],
        headless: &["exec", "e", "review"],
        directory_flags: &["-C", "--cd"],
        worktree_flag: Some("--worktree"),
        ..Processes::named(&["codex", "codex.js", "codex-cli", "openai-codex"])
    },
    state_files: Some(StateFiles {
        read: threads::read_state,
        labels: threads::labels,
        sources: threads::sources,
    }),
    session_variable: Some("CODEX_THREAD_ID"),
    shell_variables: &[
        "CODEX_THREAD_ID",
        "CODEX_SANDBOX",
        "CODEX_SANDBOX_NETWORK_DISABLED",
    ],
    wrapper_tags: &["hook_prompt"],
    sandbox: Some(Sandbox::LeftByGrant),
    find_opener: Some(threads::find_opener),
    hooks: Some(HOOKS),
    dialect: Some(&DIALECT),
};

const ROLES: Layout = Layout::Settings {
    key: "agents",
    file_key: Some("config_file"),
};

/// It calls them agent roles.
static DIALECT: Dialect = Dialect {
    name: "codex",
    order: 6,
    sources: &[
        Source::new(".codex/agents", Layout::Tree),
        Source::new(".codex/config.toml", ROLES),
        Source::new(".codex/skills", Layout::Skills),
    ],
    user_folder: Some(&TOOL.folder),
    plugins: Some(Plugins {
        manifest: ".codex-plugin/plugin.json",
        marketplace: ".agents/plugins/marketplace.json",
        installed: None,
    }),
    built_in: &["default", "explorer", "worker"],
    tools: Tools::Never,
    prose_key: Some("developer_instructions"),
    loader: Some(Loader {
        extension: ".toml",
        needs_valid_utf8: true,
        keys: KEYS,
        other_keys: OtherKeys::RefusedAmong(FOREIGN_KEYS),
        ..Loader::DEFAULT
    }),
    ..Dialect::DEFAULT
};

/// A role may also have any key of Codex's settings. These are the common ones.
const KEYS: &[Key] = &[
    Key::new("name", Need::RequiredAlone, Shape::WORDS),
    Key::required("description", Shape::WORDS),
    Key::new("developer_instructions", Need::RequiredAlone, Shape::WORDS),
    Key::optional("approval_policy", Shape::ANY),
    Key::optional("config_file", Shape::TEXT),
    Key::optional("mcp_servers", Shape::MAP),
    Key::optional("model", Shape::TEXT),
    Key::optional("model_reasoning_effort", Shape::TEXT),
    Key::optional("nickname_candidates", Shape::ANY),
    Key::optional("sandbox_mode", Shape::TEXT),
    Key::optional("skills", Shape::MAP),
    Key::optional("tools", Shape::MAP),
];

const FOREIGN_KEYS: &[&str] = &[
    "authority",
    "capabilities",
    "category",
    "dependencies",
    "domain",
    "handoffs",
];

const HOOKS: Hooks = Hooks {
    events: &[
        Event::installed("SessionStart", Moment::Start),
        Event::installed("UserPromptSubmit", Moment::Prompt),
        Event::installed("PostToolUse", Moment::Step),
        Event::installed("PermissionRequest", Moment::Becomes(State::Waiting)),
        Event::installed("Stop", Moment::Stop),
        Event::installed("Interrupt", Moment::Interrupt),
        Event::installed("SessionEnd", Moment::End),
    ],
    prolong: Some(Prolong::Decision("block")),
    end_file: Some(EndFile {
        path: |own| own.transcript.map(Into::into),
        read: threads::read_end,
    }),
    drops_late_output: true,
    wake: Some(Wake::ByCommand(&[
        "queue",
        "--thread",
        "{session}",
        "--message",
        "{notice}",
    ])),
    edit_calls: &["apply_patch"],
    files: &[SetupFile::Settings("hooks.json")],
    trusts_by_place: true,
    settings: SETTINGS,
    permission: Permission::File("rules/tala.rules", RULES),
    notes: &[
        "at its next start it asks you to review the new hooks, and runs them once you trust them",
    ],
    ..Hooks::DEFAULT
};

const SETTINGS: Settings = Settings {
    layers: &[
        Layer::Managed("requirements.toml"),
        Layer::Managed("managed_config.toml"),
        Layer::Project(".codex/config.toml"),
        Layer::User("config.toml"),
        Layer::Managed("config.toml"),
    ],
    managed_folder: "/etc/codex",
    switches: &[
        Switch::new("features.hooks", Off::Is(false)),
        Switch::managed("allow_managed_hooks_only", Off::Is(true)),
    ],
    refusal: None,
};

/// Its sandbox refuses sockets and hides other processes.
const RULES: &str = r#"# Written by `tala connect`; `tala connect --undo codex` removes it.
prefix_rule(pattern=["__PATH__", ["send", "wait", "history", "questions", "ps", "find"]], decision="allow")
"#;
