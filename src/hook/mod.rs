//! What happens when a coding tool calls `tala hook`.
//!
//! A hook finds its `agent`, records the agent's state, and at a moment when the model will see it,
//! hands over unread messages in a `frame`. They are marked read only after they have been written,
//! so a failure repeats a message and loses none. `waiter` wakes an agent that is idle.

mod agent;
mod frame;
mod register;
mod waiter;

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

pub use waiter::wait_to_wake;

use crate::error::{Error, Result};
use crate::project::Project;
use crate::tools::Tool;
use crate::tools::hooks::{Event, Hooks, Moment, Output};
use crate::tools::state::State;
use agent::{Agent, Delivery};

/// A hook ends within this time, whatever happens.
pub const TIME_LIMIT: Duration = Duration::from_millis(850);

/// How long a daemon may take to answer it.
const PATIENCE: Duration = Duration::from_millis(400);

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
    tool_name: Option<String>,
    /// Why a conversation starts.
    source: Option<String>,
    /// As JSON, because a tool may cut a prompt in the middle of a character.
    prompt: Option<Box<RawValue>>,
    /// Whether the turn that ends was itself begun by a hook at the end of another.
    stop_hook_active: bool,
    notification_type: Option<String>,
}

impl Input {
    /// Whether a start goes on with an agent that was there before.
    fn continues(&self) -> bool {
        matches!(self.source.as_deref(), Some("clear" | "compact" | "resume"))
    }
}

/// One call of a hook.
pub struct Call {
    tool: &'static Tool,
    hooks: &'static Hooks,
    event: &'static Event,
    input: Input,
    /// Whether it may act in a checkout that has no config.
    everywhere: bool,
    /// Whether it waits to wake the agent.
    is_waiter: bool,
}

/// Writes text where the tool reads it, and returns once that is done.
pub type Write<'a> = &'a mut dyn FnMut(&str) -> Result<()>;

impl Call {
    pub fn new(
        tool: &str,
        event: &str,
        input: &[u8],
        everywhere: bool,
        is_waiter: bool,
    ) -> Result<Self> {
        let found = Tool::named(tool).and_then(|tool| Some((tool, tool.hooks.as_ref()?)));
        let Some((tool, hooks)) = found else {
            return Err(Error::usage(format!(
                "hook: `{tool}` is no tool that can be connected"
            )));
        };
        let Some(event) = hooks.events.iter().find(|known| known.name == event) else {
            return Err(Error::usage(format!(
                "hook: tala uses no event `{event}` of {tool}"
            )));
        };
        let input = serde_json::from_slice(input)
            .map_err(|error| Error::usage(format!("hook: standard input: {error}")))?;
        Ok(Self {
            tool,
            hooks,
            event,
            input,
            everywhere,
            is_waiter,
        })
    }

    /// The agent that it is for, unless it is outside a project or for something else.
    fn agent(&self) -> Result<Option<Agent>> {
        let is_foreign = self
            .hooks
            .foreign_variables
            .iter()
            .any(|name| env::var_os(name).is_some());
        if is_foreign || self.input.agent_id.is_some() {
            return Ok(None);
        }
        let working = self.input.cwd.clone().or_else(|| env::current_dir().ok());
        let started = self
            .hooks
            .directory_variable
            .and_then(env::var_os)
            .map(PathBuf::from);
        for directory in working.into_iter().chain(started) {
            if let Ok(directory) = directory.canonicalize()
                && let Some(project) = Project::nearest(&directory)
                && (self.everywhere || Project::nearest_set_up(&directory).is_some())
            {
                return self.find_agent(project, &directory);
            }
        }
        Ok(None)
    }

    /// Does what the event calls for, and gives `write` the tool's JSON if there is any.
    pub fn run(&self, write: Write<'_>) -> Result<()> {
        let Some(mut agent) = self.agent()? else {
            return Ok(());
        };
        let moment = self.event.moment;
        if moment == Moment::End {
            // A window's process ends with it, and keeps its name through a clear.
            if agent.record.is_shared && !self.input.continues() && self.tool.find_opener.is_some()
            {
                agent.record.remove();
            }
            return Ok(());
        }
        if !self.has_nothing_to_do(&mut agent) {
            let _lock = agent.lock()?;
            let stored = agent.record.clone();
            self.record_event(&mut agent);
            let handed = self.hand_over(&mut agent, write);
            if agent.record != stored {
                agent.record.store()?;
            }
            if let Some(delivery) = handed? {
                delivery.acknowledge();
            }
        }
        if moment == Moment::Stop {
            waiter::start_if_needed(self, &agent)?;
        }
        Ok(())
    }

    /// Most calls change nothing and have nothing to say. They take no lock and write no file.
    fn has_nothing_to_do(&self, agent: &mut Agent) -> bool {
        let stored = agent.record.clone();
        self.record_event(agent);
        agent.record == stored
            && stored.is_introduced
            && !self.hooks.forgets_each_turn
            && !stored.is_notified
            && agent.is_quiet()
    }

    fn record_event(&self, agent: &mut Agent) {
        let input = &self.input;
        let is_new_session = agent.record.session != input.session_id;
        if is_new_session || (self.event.moment == Moment::Start && input.continues()) {
            agent.record.session.clone_from(&input.session_id);
            agent.record.is_introduced = false;
        }
        let is_subagent_call = input
            .tool_name
            .as_deref()
            .is_some_and(|name| Some(name) == self.hooks.subagent_call);
        match self.event.moment {
            // A compaction comes in the middle of a turn, and one tool starts after its prompt.
            Moment::Start if is_new_session && input.source.as_deref() != Some("compact") => {
                agent.set_state(State::Idle)
            }
            Moment::Prompt => {
                agent.set_state(State::Working);
                let prompt = input.prompt.as_deref().map_or("", RawValue::get);
                if !frame::is_from_tala(prompt) {
                    agent.record.wakes = 0;
                    agent.record.is_braked = false;
                }
            }
            Moment::Call if is_subagent_call => agent.record.subagents += 1,
            Moment::Step => {
                agent.set_state(State::Working);
                if is_subagent_call {
                    agent.record.subagents = agent.record.subagents.saturating_sub(1);
                }
            }
            Moment::Stop => agent.set_state(State::Idle),
            Moment::Notification => {
                let kind = input.notification_type.as_deref().unwrap_or_default();
                if kind.to_lowercase().contains("permission") {
                    agent.set_state(State::Waiting);
                }
            }
            Moment::Becomes(state) => agent.set_state(state),
            Moment::Start | Moment::Call | Moment::End => {}
        }
        // A call that is refused or escaped reports no result.
        if matches!(self.event.moment, Moment::Prompt | Moment::Stop) {
            agent.record.subagents = 0;
        }
    }

    /// Writes what the model is to see now, and returns the messages that were in it.
    fn hand_over(&self, agent: &mut Agent, write: Write<'_>) -> Result<Option<Delivery>> {
        match self.event.moment {
            Moment::Step if agent.record.subagents > 0 => Ok(None),
            Moment::Start | Moment::Prompt | Moment::Step => self.add_context(agent, write),
            Moment::Stop => self.continue_turn(agent, write),
            _ => Ok(None),
        }
    }

    fn add_context(&self, agent: &mut Agent, write: Write<'_>) -> Result<Option<Delivery>> {
        let moment = self.event.moment;
        // The wake that reached the limit still gets its messages.
        let was_woken = moment == Moment::Prompt && std::mem::take(&mut agent.record.is_notified);
        let delivery = match moment {
            Moment::Start => None,
            _ if agent.record.is_braked && !was_woken => None,
            _ => agent.collect(PATIENCE)?,
        };
        let needs_introduction = if self.hooks.forgets_each_turn {
            moment == Moment::Prompt
        } else {
            !agent.record.is_introduced
        };
        let mut text = if needs_introduction {
            agent.introduction()?
        } else {
            String::new()
        };
        text.extend(delivery.as_ref().map(|delivery| delivery.text.as_str()));
        if !text.is_empty() {
            let output = match self.hooks.output {
                Output::Nested => {
                    json!({"hookSpecificOutput": {"hookEventName": self.event.name, "additionalContext": text}})
                }
                Output::Flat => json!({"additionalContext": text}),
            };
            write(&format!("{output}\n"))?;
        }
        agent.record.is_introduced = true;
        Ok(delivery)
    }

    fn continue_turn(&self, agent: &mut Agent, write: Write<'_>) -> Result<Option<Delivery>> {
        let may_continue = !self.input.stop_hook_active && !agent.record.is_braked;
        let Some(word) = self.hooks.continue_word.filter(|_| may_continue) else {
            return Ok(None);
        };
        let Some(delivery) = agent.collect(PATIENCE)? else {
            return Ok(None);
        };
        write(&format!(
            "{}\n",
            json!({"decision": word, "reason": delivery.text})
        ))?;
        agent.count_wake();
        agent.set_state(State::Working);
        Ok(Some(delivery))
    }
}
