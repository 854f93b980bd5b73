//! OpenCode.

use serde_json::Value;

use super::folder::UserFolder;
use super::hooks::{self, Event, Hooks, Moment, Output, Permission, SetupFile, Wake};
use super::specs::loader::{Key, Loader, Shape, is_map_of, is_one_of};
use super::specs::{Dialect, FileId, Layout, Source, Tools, Yaml};
use super::state::State;
use super::tool::{Processes, Tool};

pub static TOOL: Tool = Tool {
    name: "opencode",
    folder: UserFolder {
        variables: &[("OPENCODE_CONFIG_DIR", ""), ("XDG_CONFIG_HOME", "opencode")],
        default: ".config/opencode",
    },
    processes: Processes {
        valued_flags: &[
            "-m",
            "--model",
            "-s",
            "--session",
            "--port",
            "--hostname",
            "--log-level",
            "--agent",
            "--prompt",
        ],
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
        ..Processes::named(&["opencode", "opencode.js"])
    },
    state_files: None,
    session_variable: None,
    shell_variables: &["OPENCODE", "OPENCODE_PID"],
    wrapper_tags: &[],
    sandbox: None,
    find_opener: None,
    hooks: Some(HOOKS),
    dialect: Some(&DIALECT),
};

const AGENT_MAP: Layout = Layout::Settings {
    key: "agent",
    file_key: None,
};

static DIALECT: Dialect = Dialect {
    name: "opencode",
    order: 3,
    sources: &[
        Source::new(".opencode/agent", Layout::Tree),
        Source::new(".opencode/agents", Layout::Tree),
        Source::new(".opencode/mode", Layout::Flat),
        Source::new(".opencode/modes", Layout::Flat),
        Source::new("opencode.json", AGENT_MAP),
        Source::new("opencode.jsonc", AGENT_MAP),
        Source::new(".opencode/opencode.json", AGENT_MAP),
        Source::new(".opencode/opencode.jsonc", AGENT_MAP),
        Source::new(".opencode/skills", Layout::Skills),
    ],
    user_folder: Some(&TOOL.folder),
    built_in: &["build", "explore", "general", "plan"],
    file_id: FileId::Path,
    metadata_is_optional: true,
    yaml: Yaml::QuotesColons,
    tools: Tools::Switched,
    prose_key: Some("prompt"),
    loader: Some(Loader {
        bad_value_is_fatal: true,
        off_switch: Some("disable"),
        keys: KEYS,
        ..Loader::DEFAULT
    }),
    ..Dialect::DEFAULT
};

const KEYS: &[Key] = &[
    Key::optional("color", COLOR),
    Key::optional("description", Shape::TEXT),
    Key::optional("disable", Shape::SWITCH),
    Key::optional("mode", MODE),
    Key::optional("model", Shape::TEXT),
    Key::optional("permission", PERMISSION),
    Key::optional("steps", Shape::COUNT),
    Key::optional("temperature", Shape::NUMBER),
    Key::optional("tools", TOOLS),
];

const COLOR: Shape = Shape::new(
    "\"#rrggbb\" in quotes, primary, secondary, accent, success, warning, error or info",
    is_color,
);

const MODE: Shape = Shape::new("primary, subagent or all", |value| {
    is_one_of(value, &["primary", "subagent", "all"])
});

const TOOLS: Shape = Shape::new("a map such as {write: false}", |value| {
    is_map_of(value, Value::is_boolean)
});

const PERMISSION: Shape = Shape::new("ask, allow or deny, or a map of those", is_permission);

fn is_color(value: &Value) -> bool {
    let theme = [
        "primary",
        "secondary",
        "accent",
        "success",
        "warning",
        "error",
        "info",
    ];
    match value.as_str().and_then(|color| color.strip_prefix('#')) {
        Some(digits) => digits.len() == 6 && digits.bytes().all(|byte| byte.is_ascii_hexdigit()),
        None => is_one_of(value, &theme),
    }
}

fn is_permission(value: &Value) -> bool {
    is_one_of(value, &["ask", "allow", "deny"]) || is_map_of(value, is_permission)
}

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
        Event::installed("session.updated", Moment::Notification),
        Event::installed("session.idle", Moment::Stop),
    ],
    reinterpret: hooks::by_reported_ending,
    output: Output::Flat {
        shows_progress: || false,
    },
    wake: Some(Wake::WithNotice),
    edit_calls: &["apply_patch", "edit", "multiedit", "patch", "write"],
    files: &[SetupFile::Text(
        "plugins/tala.js",
        include_str!("opencode.js"),
    )],
    permission: Permission::Hook("permission.asked"),
    notes: &["by default it asks for no permission, so a woken agent may run any command"],
    ..Hooks::DEFAULT
};
