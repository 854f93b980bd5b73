//! GitHub Copilot CLI.

use std::collections::HashMap;
use std::env;
use std::path::{Path, PathBuf};
use std::time::Duration;

use granit_parser::{Event as Token, Parser};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::ending::{EndFile, Ending, TurnEnd};
use super::folder::UserFolder;
use super::hooks::{Event, Hooks, Moment, Output, Permission, Prolong, SetupFile};
use super::settings::{self, DISABLE_ALL_HOOKS, Layer, Settings};
use super::specs::loader::{Key, Loader, Shape, is_list_of, is_map_of};
use super::specs::{Dialect, FileId, Layout, Source, Yaml};
use super::state::{self, Instance, Labels, Report, State, StateFiles};
use super::tool::{Processes, Sandbox, Tool};
use crate::time::{self, Timestamp};

pub static TOOL: Tool = Tool {
    name: "copilot",
    folder: UserFolder {
        variables: &[("COPILOT_HOME", "")],
        default: ".copilot",
    },
    processes: Processes {
        valued_flags: &[
            "--model",
            "--log-level",
            "--log-dir",
            "--config-dir",
            "-p",
            "--prompt",
            "-i",
            "--agent",
            "-C",
            "-n",
            "--name",
            "--add-dir",
        ],
        helpers: &[
            "app",
            "login",
            "help",
            "config",
            "update",
            "version",
            "sessions",
            "plugin",
            "mcp",
            "skill",
            "completion",
            "workflow",
            "sandbox",
            "memories",
            // These are of another program that is named copilot, which deploys to AWS.
            "deploy",
            "env",
            "init",
            "job",
            "pipeline",
            "run",
            "secret",
            "storage",
            "svc",
            "task",
        ],
        headless: &["-p", "--prompt"],
        agent_flag: Some("--agent"),
        ..Processes::named(&[
            "copilot",
            "copilot.js",
            "copilot-cli",
            "github-copilot-cli",
            "@github/copilot/npm-loader.js",
        ])
    },
    state_files: Some(StateFiles {
        read: read_state,
        labels,
        sources,
    }),
    session_variable: Some("COPILOT_AGENT_SESSION_ID"),
    shell_variables: &["COPILOT_CLI", "COPILOT_AGENT_SESSION_ID"],
    wrapper_tags: &["system_reminder"],
    sandbox: Some(Sandbox::Closed("switch its sandbox off with `/sandbox`")),
    find_opener: None,
    hooks: Some(HOOKS),
    dialect: Some(&DIALECT),
};

/// The rules for loading are those of its command line.
static DIALECT: Dialect = Dialect {
    name: "copilot",
    order: 2,
    sources: &[
        Source::new(".github/agents", Layout::Tree),
        Source::new(".github/skills", Layout::Skills),
    ],
    user_folder: Some(&TOOL.folder),
    user_wins: true,
    built_in: &["agent", "ask", "edit", "Explore", "plan"],
    id_keys: &[],
    file_id: FileId::DistinctFileName,
    metadata_is_optional: true,
    yaml: Yaml::Refuses,
    loader: Some(Loader {
        skipped_prefix: Some('.'),
        needs_valid_utf8: true,
        keys: KEYS,
        ..Loader::DEFAULT
    }),
    ..Dialect::DEFAULT
};

const KEYS: &[Key] = &[
    Key::required("description", Shape::WORDS),
    Key::optional("name", Shape::TEXT),
    Key::optional("model", NAMES),
    Key::optional("tools", NAMES),
    Key::optional("hooks", HOOK_MAP),
    Key::optional("mcp-servers", SERVERS),
];

const NAMES: Shape = Shape::new("text or a list of text", |value| {
    value.is_string() || is_list_of(value, Value::is_string)
});

const HOOK_MAP: Shape = Shape::new("a map of lists", |value| is_map_of(value, Value::is_array));

const SERVERS: Shape = Shape::new("a map of servers that each have `tools`", |value| {
    is_map_of(value, |server| server.get("tools").is_some())
});

/// Its own files say when it waits for its user, so no hook is needed for that.
const HOOKS: Hooks = Hooks {
    events: &[
        Event::installed("sessionStart", Moment::Start),
        Event::installed("userPromptSubmitted", Moment::Prompt),
        Event::installed("postToolUse", Moment::Step),
        Event::installed("postToolUseFailure", Moment::Step),
        Event::installed("agentStop", Moment::Stop),
        Event::understood("permissionRequest", Moment::Call),
        Event::understood("notification", Moment::Notification),
        Event::understood("sessionEnd", Moment::End),
    ],
    output: Output::Flat { shows_progress },
    prolong: Some(Prolong::Notice("block")),
    final_text,
    end_file: Some(EndFile {
        path: |own| Some(session_folder(own.folder, own.session).join(EVENTS)),
        read: read_end,
    }),
    is_one_shot: |launch| launch.is_headless || launch.has_read_all_input,
    edit_calls: &["apply_patch", "create", "edit"],
    directory_variable: Some("COPILOT_PROJECT_DIR"),
    files: &[SetupFile::CommandList("hooks/tala.json")],
    settings: Settings {
        layers: &[
            Layer::Project(".github/copilot/settings.local.json"),
            Layer::Project(".github/copilot/settings.json"),
            Layer::User("settings.json"),
        ],
        switches: &[DISABLE_ALL_HOOKS],
        ..Settings::NONE
    },
    permission: Permission::Hook("permissionRequest"),
    ..Hooks::DEFAULT
};

/// An older release may take a second line of output for broken JSON.
fn shows_progress() -> bool {
    let version = env::var("COPILOT_CLI_BINARY_VERSION").unwrap_or_default();
    let parts = version.split(['.', '-']);
    parts.map_while(|it| it.parse::<u32>().ok()).ge([1, 0, 102])
}

const OPEN_SESSIONS: &str = "open-sessions-state.json";
/// Two files in a session's folder.
const EVENTS: &str = "events.jsonl";
const WORKSPACE: &str = "workspace.yaml";

/// An Escape before the model's first word takes the turn out of the events again, and leaves only this.
/// The session may then still be listed as working.
const TAKEN_BACK: &str = "session.usage_checkpoint";

/// It writes its events about a third of this late.
const LOG_DELAY: Duration = Duration::from_millis(300);

/// Entries outlive a kill, so only the latest are looked at.
const MOST_SESSIONS: usize = 200;

/// A value in `open-sessions-state.json`, under the session's id.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct OpenSession {
    /// It is also true while the session asks for permission.
    working: bool,
    refreshed_at: Timestamp,
}

/// A line of a session's `events.jsonl`.
#[derive(Deserialize)]
struct LoggedEvent {
    #[serde(rename = "type")]
    kind: String,
    timestamp: Option<Timestamp>,
    /// It is set for a subagent's.
    #[serde(rename = "agentId")]
    agent_id: Option<IgnoredAny>,
    #[serde(default)]
    data: Request,
}

/// What an event about a permission says.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request {
    request_id: Option<Value>,
    #[serde(default)]
    permission_request: Value,
}

fn session_folder(folder: &Path, id: &str) -> PathBuf {
    folder.join("session-state").join(id)
}

fn read_state(folder: &Path, agents: &[Instance]) -> Vec<Option<Report>> {
    let open: Option<HashMap<String, OpenSession>> = state::read_json(&folder.join(OPEN_SESSIONS));
    let mut open = Vec::from_iter(open.unwrap_or_default());
    open.sort_by_key(|(_, session)| std::cmp::Reverse(session.refreshed_at));
    open.truncate(MOST_SESSIONS);
    let report = |agent: &Instance| {
        let mut reports = Vec::new();
        for (id, session) in &open {
            let folder = session_folder(folder, id);
            if holds(agent, &folder) {
                reports.push(session_report(id, session, &folder));
            }
        }
        // After `/new`, one process has several sessions. The one that needs its user most counts.
        let urgency = [State::Waiting, State::Working, State::Unknown, State::Idle];
        let rank = |report: &Report| urgency.iter().position(|&state| state == report.state);
        reports.into_iter().min_by_key(rank)
    };
    agents.iter().map(report).collect()
}

/// Whether `agent` has the session in `folder` open. An older lock is that of a reused pid.
fn holds(agent: &Instance, folder: &Path) -> bool {
    agent.processes.iter().any(|(pid, _)| {
        let locked = state::modified(&folder.join(format!("inuse.{pid}.lock")));
        locked.is_some_and(|locked| agent.was_running_at(locked))
    })
}

fn session_report(id: &str, session: &OpenSession, folder: &Path) -> Report {
    let events = folder.join(EVENTS);
    let at_work = Report::new(State::Working, Some(session.refreshed_at));
    let decide = |event: LoggedEvent| match event.kind.split_once('.')? {
        _ if event.kind == TAKEN_BACK && event.timestamp >= Some(session.refreshed_at) => {
            Some(Report::new(State::Idle, event.timestamp))
        }
        ("permission" | "assistant" | "user", _) | ("tool", "execution_complete") => {
            Some(at_work.clone())
        }
        _ => None,
    };
    let report = if !session.working {
        Report::new(State::Idle, Some(session.refreshed_at))
    } else if let Some(request) = open_request(&events) {
        Report::new(State::Waiting, request.timestamp)
    } else if events.exists() {
        state::search_backward(&events, decide).unwrap_or(Report::new(State::Unknown, None))
    } else {
        at_work
    };
    Report {
        session: Some(id.into()),
        ..report
    }
}

/// The latest request for a permission that has no answer. Others go on working meanwhile, and a
/// subagent's own events may follow its request, so only its user's next move ends the search.
fn open_request(events: &Path) -> Option<LoggedEvent> {
    let mut answered = Vec::new();
    state::search_backward(events, |event: LoggedEvent| match event.kind.as_str() {
        "permission.completed" => {
            answered.push(event.data.request_id);
            None
        }
        "permission.requested" if !answered.contains(&event.data.request_id) => Some(Some(event)),
        "user.message" | "abort" | "session.resume" if event.agent_id.is_none() => Some(None),
        _ => None,
    })?
}

/// The last of the `events` that is of one of these `types`, unless a turn has begun since. A
/// subagent's do not count.
fn last_of_turn(events: &Path, types: &[&str]) -> Option<Value> {
    let find = |event: Value| match event["type"].as_str()? {
        _ if !event["agentId"].is_null() => None,
        "user.message" | "assistant.turn_start" => Some(None),
        other => types.contains(&other).then_some(Some(event)),
    };
    state::search_backward(events, find)?
}

/// No hook reports an error or an Escape.
fn read_end(events: &Path) -> Option<TurnEnd> {
    let event = last_of_turn(events, &["session.error", "abort", TAKEN_BACK])?;
    let at = Timestamp::deserialize(&event["timestamp"]).ok()?;
    Some(match event["type"] == "session.error" {
        true => TurnEnd::failed(at, event["data"]["message"].as_str()),
        false => TurnEnd::new(at, Ending::Interrupted),
    })
}

fn last_event_time(events: &Path) -> Option<Timestamp> {
    state::search_backward(events, |it: LoggedEvent| it.timestamp)
}

fn final_text(input: &[u8]) -> Option<String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct AgentStop {
        timestamp: u64,
        transcript_path: PathBuf,
    }
    let stop: AgentStop = serde_json::from_slice(input).ok()?;
    let events = &stop.transcript_path;
    let now = Timestamp::from_millis(stop.timestamp);
    let _ = time::poll_until(LOG_DELAY, || Ok(last_event_time(events) >= Some(now)));
    let event = last_of_turn(events, &["assistant.message"])?;
    // If the file still lags, this is from an earlier turn.
    let at = Timestamp::deserialize(&event["timestamp"]).ok()?;
    let text = event["data"]["content"].as_str()?;
    (at.age(now) <= 10 * LOG_DELAY).then(|| text.into())
}

fn labels(folder: &Path, agent: &Instance) -> Labels {
    let Some(id) = &agent.session else {
        return Labels::default();
    };
    let folder = session_folder(folder, id);
    let reason = |event: LoggedEvent| match event.data.permission_request["kind"].as_str() {
        Some(kind) => format!("{}: {kind}", event.kind),
        None => event.kind,
    };
    Labels {
        title: name_in(&settings::read_text(&folder.join(WORKSPACE))),
        waiting_for: open_request(&folder.join(EVENTS)).map(reason),
        pane: None,
    }
}

/// The value of `name` in a flat map.
fn name_in(yaml: &str) -> Option<String> {
    let tokens = Parser::new_from_str(yaml).map_while(Result::ok);
    let mut scalars = tokens.filter_map(|(token, _)| match token {
        Token::Scalar { value, .. } => Some(value),
        _ => None,
    });
    while scalars.next()? != "name" {
        scalars.next();
    }
    scalars.next().map(Into::into)
}

fn sources(folder: &Path, agent: &Instance) -> Vec<PathBuf> {
    let mut sources = vec![folder.join(OPEN_SESSIONS)];
    if let Some(id) = &agent.session {
        sources.extend([EVENTS, WORKSPACE].map(|name| session_folder(folder, id).join(name)));
    }
    sources
}
