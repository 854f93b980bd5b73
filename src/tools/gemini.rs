//! Gemini CLI.

use std::env;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::ending::{EndFile, Ending, TurnEnd};
use super::folder::UserFolder;
use super::hooks::{Event, Hooks, Moment, Permission, Prolong, SetupFile};
use super::settings::{self, Hindrance, Layer, Off, Settings, Switch, by_system};
use super::specs::loader::{Key, Loader, OtherKeys, Remote, Shape, is_list_of};
use super::specs::{Dialect, Layout, Source, Unnamed, Yaml};
use super::state::{self, Instance, Labels, Report, State, StateFiles};
use super::tool::{Processes, Sandbox, Tool};
use crate::time::Timestamp;

pub static TOOL: Tool = Tool {
    name: "gemini",
    folder: UserFolder {
        variables: &[("GEMINI_CLI_HOME", ".gemini")],
        default: ".gemini",
    },
    processes: Processes {
        valued_flags: &[
            "-m",
            "--model",
            "--approval-mode",
            "--include-directories",
            "-r",
            "--resume",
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
            "models",
        ],
        headless: &["-p", "--prompt"],
        ..Processes::named(&[
            "gemini",
            "gemini.js",
            "gemini-cli",
            "gemini-cli/dist/index.js",
        ])
    },
    state_files: Some(StateFiles {
        read: read_state,
        labels: |_, _| Labels::default(),
        sources: |_, agent| Vec::from_iter(agent.transcript.clone()),
    }),
    session_variable: None,
    shell_variables: &["GEMINI_CLI"],
    wrapper_tags: &["hook_context", "untrusted_context"],
    sandbox: Some(Sandbox::Closed(
        "start gemini without `--sandbox`, since it lets no command out",
    )),
    find_opener: None,
    hooks: Some(HOOKS),
    dialect: Some(&DIALECT),
};

static DIALECT: Dialect = Dialect {
    name: "gemini",
    order: 4,
    sources: &[
        Source::new(".gemini/agents", Layout::Flat),
        Source::new(".gemini/skills", Layout::Skills),
    ],
    user_folder: Some(&TOOL.folder),
    user_wins: true,
    built_in: &["cli_help", "codebase_investigator", "generalist"],
    unnamed: Unnamed::IsAnError,
    yaml: Yaml::Refuses,
    loader: Some(Loader {
        skipped_prefix: Some('_'),
        follows_links: false,
        needs_exact_start: true,
        keys: LOCAL_KEYS,
        other_keys: OtherKeys::Refused,
        remote: Some(REMOTE),
        ..Loader::DEFAULT
    }),
    ..Dialect::DEFAULT
};

const REMOTE: Remote = Remote {
    marks: &["agent_card_url", "agent_card_json"],
    keys: &[
        Key::required("name", NAME),
        Key::optional("kind", Shape::new("`remote`", |kind| kind == "remote")),
        Key::optional("description", Shape::TEXT),
        Key::optional("display_name", Shape::TEXT),
        Key::optional("auth", Shape::MAP),
        Key::optional("agent_card_url", Shape::WORDS),
        Key::optional("agent_card_json", Shape::WORDS),
    ],
};

const LOCAL_KEYS: &[Key] = &[
    Key::required("name", NAME),
    Key::required("description", Shape::WORDS),
    Key::optional("kind", LOCAL),
    Key::optional("display_name", Shape::TEXT),
    Key::optional("tools", TOOLS),
    Key::optional("mcp_servers", Shape::MAP),
    Key::optional("model", Shape::TEXT),
    Key::optional("temperature", Shape::NUMBER),
    Key::optional("max_turns", Shape::COUNT),
    Key::optional("timeout_mins", Shape::COUNT),
];

const LOCAL: Shape = Shape::new("`local` unless there is an `agent_card_url`", |kind| {
    kind == "local"
});

const NAME: Shape = Shape::new("made of a to z, digits, `-` and `_`", |value| {
    let is_allowed = |c| matches!(c, 'a'..='z' | '0'..='9' | '-' | '_');
    value.as_str().is_some_and(|it| it.chars().all(is_allowed))
});

const TOOLS: Shape = Shape::new(
    "a list of gemini's own tool names, such as [read_file, run_shell_command]",
    |value| is_list_of(value, is_tool),
);

const TOOL_NAMES: &str = "* activate_skill ask_user complete_task enter_plan_mode exit_plan_mode \
    get_internal_docs glob google_web_search grep_search invoke_agent list_directory \
    list_mcp_resources read_file read_many_files read_mcp_resource replace run_shell_command \
    search_file_content update_topic web_fetch write_file write_todos";

const TOOL_PREFIXES: [&str; 3] = ["discovered_tool_", "mcp_", "tracker_"];

fn is_tool(value: &Value) -> bool {
    let Some(name) = value.as_str() else {
        return false;
    };
    TOOL_NAMES.split(' ').any(|known| known == name)
        || TOOL_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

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
    reinterpret,
    prolong: Some(Prolong::Decision("deny")),
    final_text: |input| response(input)?.ok(),
    error: |input| response(input)?.err(),
    end_file: Some(EndFile {
        path: |own| own.transcript.map(Into::into),
        read: read_end,
    }),
    is_one_shot: |launch| launch.is_headless || launch.has_read_all_input,
    subagent_call: Some("invoke_agent"),
    edit_calls: &["replace", "write_file"],
    directory_variable: Some("GEMINI_PROJECT_DIR"),
    files: &[SetupFile::Settings("settings.json")],
    // Without a name, its status line shows the whole command.
    entry_keys: |_, _| &[("name", "tala")],
    settings: SETTINGS,
    hindrance: |folder, directory| distrust(folder, directory?),
    permission: Permission::File("policies/tala.toml", POLICY),
    ..Hooks::DEFAULT
};

/// Without `modes` it would hold in plan mode too.
const POLICY: &str = r#"# Written by `tala connect`; `tala connect --undo gemini` removes it.
[[rule]]
toolName = "run_shell_command"
commandPrefix = ["__PATH__ send", "__PATH__ wait", "__PATH__ history", "__PATH__ questions", "__PATH__ ps", "__PATH__ find"]
decision = "allow"
priority = 100
modes = ["default", "autoEdit"]
"#;

const SETTINGS: Settings = Settings {
    layers: &[
        Layer::Chosen("GEMINI_CLI_SYSTEM_SETTINGS_PATH"),
        Layer::Managed("settings.json"),
        Layer::Project(".gemini/settings.json"),
        Layer::User("settings.json"),
        Layer::Managed("system-defaults.json"),
    ],
    managed_folder: by_system("/etc/gemini-cli", "/Library/Application Support/GeminiCli"),
    switches: &[
        Switch::new("hooksConfig.enabled", Off::Is(false)),
        Switch::new("hooksConfig.disabled", Off::Lists("tala")),
    ],
    refusal: None,
};

/// It runs hooks only in a directory that it trusts. The longest rule that covers that decides.
fn distrust(folder: &Path, directory: &Path) -> Option<Hindrance> {
    let checks = SETTINGS.values("security.folderTrust.enabled", false, folder, None);
    if checks.first().is_some_and(|it| it.1 == false)
        || env::var_os("GEMINI_CLI_TRUST_WORKSPACE").is_some_and(|it| it == "true")
    {
        return None;
    }
    let chosen = env::var_os("GEMINI_CLI_TRUSTED_FOLDERS_PATH");
    let path = chosen.map_or_else(|| folder.join("trustedFolders.json"), Into::into);
    let covers = |(place, trust): &(&String, &Value)| {
        let mut places = Path::new(place).ancestors();
        let place = places.nth(usize::from(*trust == "TRUST_PARENT"));
        let real = place.and_then(|it| it.canonicalize().ok());
        real.is_some_and(|it| directory.starts_with(it))
    };
    let rules = settings::read(&path);
    let covering = rules.as_object().into_iter().flatten().filter(covers);
    let rule = covering.max_by_key(|(place, _)| place.len());
    rule.is_none_or(|(_, trust)| trust == "DO_NOT_TRUST")
        .then(|| Hindrance {
            path,
            setting: "trustedFolders",
            cause: format!("gemini does not trust {}", directory.display()),
        })
}

/// The last words of a turn, or what has gone wrong in it.
///
/// `prompt_response` runs on through every prolonging, and so begins with what the model has told its
/// user. It shows an error only if there was no text at all. So the transcript is asked first.
fn response(input: &[u8]) -> Option<Result<String, String>> {
    #[derive(Deserialize)]
    struct AfterAgent {
        prompt_response: String,
        transcript_path: Option<PathBuf>,
    }
    let input: AfterAgent = serde_json::from_slice(input).ok()?;
    let last = input.transcript_path.as_deref().and_then(last_entry);
    let text = last
        .as_ref()
        .and_then(|it| it.content.as_str())
        .unwrap_or_default()
        .to_owned();
    match last.and_then(|it| it.kind).as_deref() {
        Some("gemini") => Some(Ok(text)),
        Some("error") => Some(Err(text)),
        _ if input.prompt_response == "[no response text]" => Some(Err(String::new())),
        Some(_) => None,
        None => Some(Ok(input.prompt_response)),
    }
}

/// It reports a turn that has failed like any other. So it does a call that its user has escaped, and
/// drops what is added to that.
fn reinterpret(moment: Moment, input: &[u8]) -> Moment {
    if moment == Moment::Stop && matches!(response(input), Some(Err(_))) {
        return Moment::Failure;
    }
    if moment != Moment::Step {
        return moment;
    }
    let input: Value = serde_json::from_slice(input).unwrap_or_default();
    let result = input["tool_response"]["llmContent"].as_str();
    let result = result.map(|it| it.trim_start_matches("<untrusted_context>\n"));
    if result.is_some_and(|it| it.starts_with("Command was cancelled by user")) {
        return Moment::Escape;
    }
    moment
}

/// A line of a transcript.
#[derive(Deserialize)]
struct Entry {
    #[serde(rename = "type")]
    kind: Option<String>,
    #[serde(default)]
    content: Value,
    timestamp: Option<Timestamp>,
}

fn last_entry(transcript: &Path) -> Option<Entry> {
    state::search_backward(transcript, |entry: Entry| {
        entry.kind.is_some().then_some(entry)
    })
}

/// No hook reports an Escape or a refused call, but the transcript does.
fn read_end(transcript: &Path) -> Option<TurnEnd> {
    let last = last_entry(transcript)?;
    let is_cancelled = last.kind? == "info" && last.content == "Request cancelled.";
    let at = last.timestamp.or_else(|| state::modified(transcript))?;
    is_cancelled.then(|| TurnEnd::new(at, Ending::Interrupted))
}

fn read_state(_: &Path, agents: &[Instance]) -> Vec<Option<Report>> {
    let report = |agent: &Instance| {
        let end = read_end(agent.transcript.as_ref()?)?;
        Some(Report::new(State::Idle, Some(end.at)))
    };
    agents.iter().map(report).collect()
}
