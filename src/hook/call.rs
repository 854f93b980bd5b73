//! One call of a hook: what the tool has said.

use std::env;
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::log::HookLog;
use super::{frame, machine};
use crate::agent::{Connection, Conversation, Dialog, Record, ToolPaths};
use crate::error::{Error, Result};
use crate::project::ExactPath;
use crate::session::LAST_WORDS_LIMIT;
use crate::text;
use crate::time::Timestamp;
use crate::tools::Tool;
use crate::tools::ending::{self, Whereabouts};
use crate::tools::hooks::{Event, Hooks, Moment};
use crate::tools::state::{Labels, State};

/// Writes text where the tool reads it, and returns once that is done.
pub type Write<'a> = &'a mut dyn FnMut(&str) -> Result<()>;

/// The command line of `tala hook`.
pub struct Options {
    pub tool: String,
    pub event: String,
    /// Whether it lets an agent's own tala commands run with no prompt.
    pub allow: bool,
    /// Whether it may act in a checkout that has no config.
    pub everywhere: bool,
    /// Whether it waits to wake the agent.
    pub wake: bool,
}

/// What the tools' JSON has in common.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Input {
    #[serde(alias = "sessionId", alias = "sessionID")]
    session_id: String,
    cwd: Option<PathBuf>,
    /// It is set in a subagent.
    #[serde(alias = "agentId")]
    agent_id: Option<Value>,
    #[serde(alias = "transcriptPath")]
    transcript_path: Option<PathBuf>,
    #[serde(alias = "toolName")]
    tool_name: Option<String>,
    #[serde(alias = "toolInput")]
    tool_input: Option<Box<RawValue>>,
    /// Why a conversation starts.
    source: Option<String>,
    /// As JSON, because a tool may cut a prompt in the middle of a character.
    prompt: Option<Box<RawValue>>,
    /// Whether the turn that ends was itself begun by a hook at the end of another.
    stop_hook_active: bool,
    notification_type: Option<String>,
}

pub struct Call<'a> {
    pub(super) tool: &'static Tool,
    pub(super) hooks: &'static Hooks,
    pub(super) event: &'static Event,
    /// What the event means this time.
    pub(super) moment: Moment,
    pub(super) options: &'a Options,
    pub(super) log: &'a HookLog,
    input: Input,
    /// All that the tool has said.
    json: &'a [u8],
}

impl<'a> Call<'a> {
    pub fn new(options: &'a Options, json: &'a [u8], log: &'a HookLog) -> Result<Self> {
        let Options { tool, event, .. } = options;
        let found = Tool::named(tool).and_then(|tool| Some((tool, tool.hooks.as_ref()?)));
        let Some((tool, hooks)) = found else {
            let why = format!("hook: `{tool}` is no tool that can be connected");
            return Err(Error::usage(why));
        };
        let Some(event) = hooks.events.iter().find(|known| known.name == event) else {
            let why = format!("hook: tala uses no event `{event}` of {tool}");
            return Err(Error::usage(why));
        };
        let moment = (hooks.reinterpret)(event.moment, json);
        let input = serde_json::from_slice(json)
            .map_err(|error| Error::usage(format!("hook: standard input: {error}")))?;
        Ok(Self {
            tool,
            hooks,
            event,
            moment,
            options,
            log,
            input,
            json,
        })
    }

    /// It as the state machine sees it, for the agent of `record`.
    pub(super) fn happening(&self, record: &Record) -> machine::Event {
        let input = &self.input;
        machine::Event {
            moment: self.moment,
            at: Timestamp::now(),
            is_restart: self.conversation().is_restarted,
            is_from_tala: frame::is_from_tala(self.prompt()),
            is_one_shot: record.name().is_none(),
            is_in_subagent: self.is_in_subagent(),
            is_subagent_call: input.tool_name.is_some()
                && input.tool_name.as_deref() == self.hooks.subagent_call,
            asks_permission: self.asks_permission(),
            is_prolonged: input.stop_hook_active,
        }
    }

    /// The prompt, as JSON.
    pub(super) fn prompt(&self) -> &str {
        self.input.prompt.as_deref().map_or("", RawValue::get)
    }

    fn asks_permission(&self) -> bool {
        let kind = self.input.notification_type.as_ref();
        kind.is_some_and(|kind| kind.to_lowercase().contains("permission"))
            || self.moment == Moment::Becomes(State::Waiting)
    }

    pub(super) fn is_in_subagent(&self) -> bool {
        self.input.agent_id.is_some()
    }

    /// The command line, if the event is about a call of the tool's shell.
    pub(super) fn shell_command(&self) -> Option<String> {
        let name = self.input.tool_name.as_deref()?;
        if !["Bash", "bash", "run_shell_command"].contains(&name) {
            return None;
        }
        let arguments: Value = serde_json::from_str(self.input.tool_input.as_ref()?.get()).ok()?;
        arguments["command"].as_str().map(Into::into)
    }

    /// All that the tool has said, if the event is the result of a call that edits files.
    pub(super) fn edit(&self) -> Option<&[u8]> {
        let name = self.input.tool_name.as_deref()?;
        let has_run = self.moment == Moment::Step && !self.event.name.ends_with("Failure");
        (has_run && self.hooks.edit_calls.contains(&name)).then_some(self.json)
    }

    /// The dialog of a subagent that `connection` has after it. Dialogs are answered in turn, so only
    /// the latest matters.
    pub(super) fn dialog(&self, connection: &Connection) -> Option<Dialog> {
        let open = connection.dialog.clone();
        let Some(asker) = self.input.agent_id.as_ref().map(Value::to_string) else {
            let is_by_user = match self.moment {
                Moment::Prompt => !frame::is_from_tala(self.prompt()),
                moment => matches!(moment, Moment::Escape | Moment::Interrupt),
            };
            return open.filter(|_| !is_by_user);
        };
        if !self.asks_permission() {
            return open.filter(|it| it.asker != asker);
        }
        Some(Dialog {
            asker,
            since: Timestamp::now(),
            transcript: self.input.transcript_path.as_deref().map(ExactPath::new),
        })
    }

    /// The labels that `connection` has after it, when it is in `state`.
    pub(super) fn labels(&self, connection: &Connection, state: State) -> Labels {
        let asks = self.asks_permission();
        let mut labels = Labels::default();
        if asks || self.moment == Moment::Notification {
            let json: Value = serde_json::from_slice(self.json).unwrap_or_default();
            labels.title = json["info"]["title"].as_str().map(Into::into);
            // A notification's message may quote the command, and its title does not.
            let headings = ["/title", "/details/title", "/notification_type"];
            let event = match &self.input.tool_name {
                Some(call) => format!("{}: {call}", self.event.name),
                None => self.event.name.into(),
            };
            let heading = headings.iter().find_map(|it| json.pointer(it)?.as_str());
            labels.waiting_for = asks.then(|| heading.map_or(event, Into::into));
        }
        // A server's variables are those of the window that has started it.
        if self.tool.find_opener.is_none() && !connection.is_shared {
            labels.pane = env::var("TMUX_PANE").ok();
        }
        labels = labels.or(connection.labels.clone());
        labels
            .waiting_for
            .take_if(|_| state != State::Waiting && self.dialog(connection).is_none());
        labels
    }

    /// Where the agent works.
    pub(super) fn directory(&self) -> Option<PathBuf> {
        self.input.cwd.clone().or_else(|| env::current_dir().ok())
    }

    pub(super) fn started_in(&self) -> Option<PathBuf> {
        env::var_os(self.hooks.directory_variable?).map(Into::into)
    }

    /// Notes in `connection` what it says of the end of its turn.
    pub(super) fn note_ending(&self, connection: &mut Connection) {
        match self.moment {
            Moment::Failure => {
                let error = (self.hooks.error)(self.json);
                connection.error = Some(ending::error_line(error.as_deref()));
            }
            Moment::Stop | Moment::Prompt | Moment::Step => connection.error = None,
            _ => {}
        }
        if self.moment == Moment::Stop
            && let Some(words) = connection
                .last_words
                .as_mut()
                .filter(|it| it.has_audience())
            && let Some(text) = (self.hooks.final_text)(self.json)
            && !text.trim().is_empty()
        {
            words.text = Some(text::cut(text.trim(), LAST_WORDS_LIMIT));
        }
    }

    /// Where the tool whose process is `pid` keeps things.
    pub(super) fn paths(&self, pid: u32) -> ToolPaths {
        let folder = self.tool.folder.path();
        let end_file = self
            .hooks
            .end_file
            .as_ref()
            .zip(folder.as_deref())
            .and_then(|(file, folder)| {
                (file.path)(&Whereabouts {
                    folder,
                    pid,
                    session: &self.input.session_id,
                    transcript: self.input.transcript_path.as_deref(),
                })
            });
        ToolPaths {
            end_file: end_file.as_deref().map(ExactPath::new),
            folder: folder.as_deref().map(ExactPath::new),
            started_in: self.started_in().as_deref().map(ExactPath::new),
            transcript: self.input.transcript_path.as_deref().map(ExactPath::new),
        }
    }

    pub(super) fn conversation(&self) -> Conversation<'_> {
        let source = self.input.source.as_deref();
        Conversation {
            tool: self.tool.name,
            session: &self.input.session_id,
            is_prompted: matches!(self.moment, Moment::Start | Moment::Prompt),
            is_restarted: matches!(source, Some("clear" | "compact" | "resume")),
            is_compacted: source == Some("compact"),
        }
    }
}
