//! What happens when a coding tool calls `tala hook`.
//!
//! A `call` finds its `agent`, and the state `machine` says what the event means for that. At a
//! moment when the model will see them, unread messages are handed over in a `frame`. They are
//! marked read only after they have been written, so a failure repeats a message and loses none.
//! `waiter` wakes an agent that is idle.

mod agent;
mod call;
mod frame;
mod machine;
mod waiter;

use std::time::Duration;

use serde_json::json;

pub use call::{Call, Options};
pub use waiter::wait_to_wake;

use crate::agent::Register;
use crate::error::Result;
use crate::tools::hooks::{Moment, Output};
use agent::Agent;
use call::Write;
use machine::{Duty, WokenBy};

/// A hook ends within this time, whatever happens.
pub const TIME_LIMIT: Duration = Duration::from_millis(850);

/// How long a daemon may take to answer it.
const PATIENCE: Duration = Duration::from_millis(400);

/// Does what the event calls for, and gives `write` the tool's JSON if there is any.
pub fn run(call: &Call<'_>, write: Write<'_>) -> Result<()> {
    let Some(mut agent) = call.agent()? else {
        return Ok(());
    };
    let event = call.happening();
    // A window's process ends with its conversation, and a server's does not.
    if event.moment == Moment::End
        && agent.connection.is_shared
        && call.tool.find_opener.is_some()
        && !event.is_restart
    {
        Register::open(&agent.home, &[])?.disconnect(&agent.record);
        return Ok(());
    }
    let (turn, duty) = machine::next(agent.connection.turn, event, call.hooks);
    // Most calls change nothing and have nothing to say. They take no lock and write no file.
    if turn != agent.connection.turn || has_work(duty, &agent) {
        let _lock = agent.lock()?;
        let (turn, duty) = machine::next(agent.connection.turn, event, call.hooks);
        agent.connection.turn = turn;
        let done = carry_out(duty, call, &mut agent, write);
        agent.store()?;
        done?;
    }
    if event.moment == Moment::Stop {
        waiter::start_if_needed(call, &agent)?;
    }
    Ok(())
}

fn has_work(duty: Duty, agent: &Agent) -> bool {
    match duty {
        Duty::Nothing => false,
        Duty::AddContext {
            introduction,
            messages,
        } => introduction || (messages && !agent.is_quiet()),
        Duty::Prolong => !agent.is_quiet(),
    }
}

fn carry_out(duty: Duty, call: &Call<'_>, agent: &mut Agent, write: Write<'_>) -> Result<()> {
    match duty {
        Duty::Nothing => {}
        Duty::AddContext {
            introduction,
            messages,
        } => {
            let mut add_context = |agent: &mut Agent, messages: &str| {
                let mut text = if introduction {
                    agent.introduction()
                } else {
                    String::new()
                };
                text += messages;
                let output = match call.hooks.output {
                    Output::Nested => {
                        json!({"hookSpecificOutput": {"hookEventName": call.event.name, "additionalContext": text}})
                    }
                    Output::Flat => json!({"additionalContext": text}),
                };
                write(&format!("{output}\n"))?;
                agent.connection.turn.is_introduced = true;
                Ok(())
            };
            let has_written = messages && agent.hand_over(PATIENCE, &mut add_context)?;
            if introduction && !has_written {
                add_context(agent, "")?;
            }
        }
        Duty::Prolong => {
            agent.hand_over(PATIENCE, |agent, messages| {
                let output = json!({"decision": call.hooks.continue_word, "reason": messages});
                write(&format!("{output}\n"))?;
                agent.count_wake(WokenBy::Messages);
                Ok(())
            })?;
        }
    }
    Ok(())
}
