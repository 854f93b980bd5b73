//! One call of a hook: what the tool has said, and which agent that is about.

use std::env;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::agent::Agent;
use super::{frame, machine};
use crate::agent::{self, Conversation, Record, Register, ToolPaths};
use crate::error::{Error, Result};
use crate::project::{ExactPath, Project, Store};
use crate::time::Timestamp;
use crate::tools::Tool;
use crate::tools::hooks::{Event, Hooks, Moment};
use crate::tools::state::{Labels, State};

/// The process that adopts those whose parent has ended.
const INIT: u32 = 1;

/// Writes text where the tool reads it, and returns once that is done.
pub type Write<'a> = &'a mut dyn FnMut(&str) -> Result<()>;

/// The command line of `tala hook`.
#[derive(Default)]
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
    input: Input,
    /// All that the tool has said.
    json: &'a [u8],
}

impl<'a> Call<'a> {
    pub fn new(options: &'a Options, json: &'a [u8]) -> Result<Self> {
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
            input,
            json,
        })
    }

    /// It as the state machine sees it.
    pub(super) fn happening(&self) -> machine::Event {
        let input = &self.input;
        machine::Event {
            moment: self.moment,
            at: Timestamp::now(),
            is_restart: self.conversation().is_restarted,
            is_from_tala: frame::is_from_tala(input.prompt.as_deref().map_or("", RawValue::get)),
            is_in_subagent: self.is_in_subagent(),
            is_subagent_call: input.tool_name.is_some()
                && input.tool_name.as_deref() == self.hooks.subagent_call,
            asks_permission: self.asks_permission(),
            is_prolonged: input.stop_hook_active,
        }
    }

    fn asks_permission(&self) -> bool {
        let kind = self.input.notification_type.as_ref();
        kind.is_some_and(|kind| kind.to_lowercase().contains("permission"))
    }

    pub(super) fn is_in_subagent(&self) -> bool {
        self.input.agent_id.is_some()
    }

    /// The command line, if the event is about a call of the tool's shell.
    pub(super) fn shell_command(&self) -> Option<String> {
        if !self.input.tool_name.as_ref()?.eq_ignore_ascii_case("bash") {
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

    /// The labels that `agent` has after it, when it is in `state`.
    pub(super) fn labels(&self, agent: &Agent, state: State) -> Labels {
        let asks = self.asks_permission() || self.moment == Moment::Becomes(State::Waiting);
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
        if self.tool.find_opener.is_none() && !agent.connection.is_shared {
            labels.pane = env::var("TMUX_PANE").ok();
        }
        labels = labels.or(agent.connection.labels.clone());
        labels.waiting_for.take_if(|_| state != State::Waiting);
        labels
    }

    /// Where the agent works.
    pub(super) fn directory(&self) -> Option<PathBuf> {
        self.input.cwd.clone().or_else(|| env::current_dir().ok())
    }

    fn started_in(&self) -> Option<PathBuf> {
        env::var_os(self.hooks.directory_variable?).map(Into::into)
    }

    pub(super) fn paths(&self) -> ToolPaths {
        ToolPaths {
            folder: self.tool.folder.path().as_deref().map(ExactPath::new),
            started_in: self.started_in().as_deref().map(ExactPath::new),
            transcript: self.input.transcript_path.as_deref().map(ExactPath::new),
        }
    }

    /// Where others borrow the tool's hooks: whether its own variable names this conversation, if
    /// that is set. A borrower has none, or that of the agent which has started it.
    fn is_vouched_for(&self) -> Option<bool> {
        if !self.hooks.is_borrowed {
            return Some(true);
        }
        Some(env::var_os(self.tool.session_variable?)? == *self.input.session_id)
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

    /// The agent that it is for, which is recorded if it is new or has moved. `None` if it is
    /// outside a project, or for something else.
    pub(super) fn agent(&self) -> Result<Option<Agent>> {
        let is_set = |name| env::var_os(name).is_some();
        if self.hooks.foreign_variables.iter().any(is_set) || self.is_vouched_for() == Some(false) {
            return Ok(None);
        }
        let directories = self.directory().into_iter().chain(self.started_in());
        for directory in directories.flat_map(|directory| directory.canonicalize()) {
            let Some(store) = Project::nearest(&directory).map(|project| project.store()) else {
                continue;
            };
            let known =
                Record::of_session(&store.repository, self.tool.name, &self.input.session_id);
            let was_known = !known.is_empty();
            let is_live = |record: &Record| record.live_connection().is_some();
            let living: Vec<Record> = known.into_iter().filter(is_live).collect();
            // An agent keeps its hooks when its checkout goes to a branch without the config.
            if !living.is_empty() || self.may_act_in(&directory) {
                return self.agent_near(&store, &directory, living, was_known);
            }
        }
        Ok(None)
    }

    fn may_act_in(&self, directory: &Path) -> bool {
        self.options.everywhere || Project::nearest_set_up(directory).is_some()
    }

    /// `living` are the records of its conversation whose tool runs.
    fn agent_near(
        &self,
        store: &Store,
        directory: &Path,
        mut living: Vec<Record>,
        was_known: bool,
    ) -> Result<Option<Agent>> {
        let moment = self.moment;
        let is_in_place = matches!(&living[..], [only] if only.seat.store == store.name());
        let mut recorded = living.pop().and_then(|record| Agent::new(store, record));
        // At a start, the conversation may have been resumed by another process.
        if (is_in_place && moment != Moment::Start)
            || moment == Moment::End
            || self.is_in_subagent()
        {
            return Ok(recorded);
        }
        let conversation = self.conversation();
        let Conversation {
            session,
            is_prompted,
            ..
        } = conversation;
        let agents = agent::scan(Some(store))?.agents;
        let Some(process) =
            agent::hook_process(self.tool, session, directory, is_prompted, &agents)?
        else {
            return Ok(None);
        };
        // If the tool has ended meanwhile, the parent that this process has now is no agent.
        let may_be_orphan = self.options.wake || process.pid == INIT || (was_known && !is_prompted);
        if process.is_shared && may_be_orphan {
            return Ok(recorded);
        }
        // A server has no agent before it has a conversation, and a borrower never has one.
        if process.is_shared && (session.is_empty() || self.is_vouched_for().is_none()) {
            return Ok(None);
        }
        // Its shell may have gone to another project. The agent stays where its process is.
        let mut store = store.clone();
        if !process.is_shared
            && let Some(project) = Project::nearest(&process.directory)
            && (process.connection().is_some() || self.may_act_in(&project.root))
        {
            store = project.store();
        }
        // It moves only once it has been given what came for it at its old address.
        if moment != Moment::Start
            && let Some(agent) = &mut recorded
            && agent.home != store
            && agent.has_unread(super::PATIENCE).unwrap_or(false)
        {
            return Ok(recorded);
        }
        let record = Register::open(&store, &agents)?.connect(&process, &conversation)?;
        Ok(record.and_then(|record| Agent::new(&store, record)))
    }
}
