//! What happens when a coding tool calls `tala hook`.
//!
//! `identify` finds the `agent` of a `call`, and the state `machine` says what the event means for
//! that. At a moment when the model will see it, the agent's `news` is put in a `frame`, and given
//! to the tool in a `reply`. Messages are marked read only after that, so a failure loses none.
//! `waiter` wakes an agent that is idle, and `permission` has a word on its shell
//! commands. `edits` notes the files that it changes, and tells it of those that others have
//! changed too.
//! No tool shows a hook's errors, so they go to the `log`.

mod agent;
mod call;
mod edits;
mod frame;
mod identify;
mod log;
mod machine;
mod news;
mod permission;
mod reply;
mod waiter;

use std::time::Duration;

pub use call::Options;
pub use log::latest_problem;

use crate::agent::Register;
use crate::error::Result;
use crate::tools::hooks::{Moment, Prolong};
use agent::Agent;
use call::{Call, Write};
use edits::Overlaps;
use frame::HookOutput;
use log::HookLog;
use machine::{Delivery, Duty, WokenBy};

/// A hook ends within this time, whatever happens.
pub const TIME_LIMIT: Duration = Duration::from_millis(850);

/// How long a daemon may take to answer it.
const PATIENCE: Duration = Duration::from_millis(400);

/// Handles the event whose JSON is `input`, and gives `write` what the tool is to read. Says
/// whether that wakes the agent, as only a waiter's does.
pub fn run(options: &Options, input: &[u8], write: Write<'_>) -> Result<bool> {
    let log = HookLog::new(&options.tool, &options.event, options.wake);
    let call = Call::new(options, input, &log).inspect_err(|error| log.failure(None, error))?;
    let done = match options.wake {
        true => waiter::wait_to_wake(&call, write),
        false => handle(&call, write).map(|()| false),
    };
    done.inspect_err(|error| log.failure(call.directory(), error))
}

fn handle(call: &Call<'_>, write: Write<'_>) -> Result<()> {
    if let Some(verdict) = permission::verdict(call) {
        return write(&format!("{verdict}\n"));
    }
    let Some(mut agent) = call.agent()? else {
        return Ok(());
    };
    let event = call.happening(&agent.record);
    // A window's process ends with its conversation, and a server's does not.
    if event.moment == Moment::End
        && agent.connection.is_shared
        && call.tool.find_opener.is_some()
        && !event.is_restart
    {
        Register::open(&agent.home, &[])?.disconnect(&agent.record);
        return Ok(());
    }
    edits::note(call, &agent);
    let (turn, duty) = machine::next(agent.connection.turn, event, call.hooks);
    // Most calls change nothing and have nothing to say. They take no lock and write no file.
    let has_work = duty.introduces
        || matches!(event.moment, Moment::Failure | Moment::Start)
        || (agent.connection.last_words.is_some()
            && (duty.is_users_turn || event.moment == Moment::Stop))
        || !agent.connection.woken_with.is_empty()
        || !agent.connection.unheard.is_empty()
        || (duty.reminds && agent.may_owe())
        || (duty.tells_of_edits && edits::may_overlap(&agent))
        || duty
            .messages
            .is_some_and(|it| !agent.is_known_empty(it == Delivery::Add));
    if turn != agent.connection.turn
        || call.labels(&agent.connection, turn.state) != agent.connection.labels
        || call.dialog(&agent.connection) != agent.connection.dialog
        || has_work
    {
        call.log.if_time_runs_out(&agent.home, TIME_LIMIT);
        let _lock = agent.lock()?;
        let (turn, duty) = machine::next(agent.connection.turn, event, call.hooks);
        agent.connection.turn = turn;
        agent.connection.labels = call.labels(&agent.connection, turn.state);
        agent.connection.dialog = call.dialog(&agent.connection);
        if !event.is_in_subagent {
            agent.connection.paths = call.paths(agent.connection.process.pid);
            agent.connection.last_words.take_if(|_| duty.is_users_turn);
            call.note_ending(&mut agent.connection);
        }
        // The state is stored first, in case the time runs out.
        agent.store();
        let done = carry_out(duty, call, &mut agent, write);
        agent.store();
        done?;
    }
    // A turn that fails has no stop, so a waiter has to be there from its start.
    if matches!(event.moment, Moment::Start | Moment::Prompt | Moment::Stop)
        && !event.is_in_subagent
        && !event.is_one_shot
    {
        waiter::start_if_needed(call, &agent)?;
    }
    Ok(())
}

fn carry_out(duty: Duty, call: &Call<'_>, agent: &mut Agent, write: Write<'_>) -> Result<()> {
    let mut opening = HookOutput::default();
    if duty.confirms_wake {
        opening.for_user = agent.confirm_wake(call.prompt())?;
    }
    if duty.gives_up_wake {
        agent.give_up_wake();
    }
    if duty.is_heard {
        agent.connection.unheard.clear();
    } else if call.moment == Moment::Prompt && !call.is_in_subagent() {
        opening.add(HookOutput::of_unheard(&agent.connection.unheard));
    }
    if duty.introduces {
        opening.add(agent.introduction(PATIENCE));
    }
    let mut overlaps = Overlaps::default();
    if duty.tells_of_edits && edits::may_overlap(agent) {
        overlaps = Overlaps::of(agent);
        opening.add(overlaps.output.clone());
    }
    let add_context = |agent: &mut Agent, messages: HookOutput, write: Write<'_>| {
        let mut output = opening.clone();
        output.add(messages);
        write(&reply::context(call, &output))?;
        agent.connection.turn.is_introduced |= duty.introduces;
        Ok(())
    };
    let has_written = match duty.messages {
        None => false,
        Some(Delivery::Add) => agent.hand_over(PATIENCE, false, |agent, news| {
            if call.moment == Moment::Prompt {
                agent.connection.unheard.extend(news.refs.clone());
            }
            add_context(agent, news, write)
        })?,
        Some(Delivery::Prolong) => prolong_for_messages(call, agent, write)?,
        Some(Delivery::Skip(reason)) => {
            if agent.has_unread(PATIENCE)? {
                agent.log_skipped(reason);
            }
            false
        }
    };
    if !has_written && !opening.is_empty() {
        add_context(agent, HookOutput::default(), write)?;
    } else if !has_written && duty.reminds {
        let reminders = agent.take_reminders(PATIENCE)?;
        if !reminders.is_empty() {
            prolong(call, agent, &reminders, write)?;
        }
    }
    overlaps.note_told(agent)
}

/// Keeps the turn from ending if there are messages, and says whether it did.
fn prolong_for_messages(call: &Call<'_>, agent: &mut Agent, write: Write<'_>) -> Result<bool> {
    if !matches!(call.hooks.prolong, Some(Prolong::Notice(_))) {
        return agent.hand_over(PATIENCE, true, |agent, news| {
            prolong(call, agent, &news, write)
        });
    }
    let has_unread = agent.has_unread(PATIENCE)?;
    if has_unread {
        agent.note_prolonging();
        prolong(call, agent, &HookOutput::notice(), write)?;
    }
    Ok(has_unread)
}

fn prolong(
    call: &Call<'_>,
    agent: &mut Agent,
    output: &HookOutput,
    write: Write<'_>,
) -> Result<()> {
    let (json, by) = match call.hooks.prolong {
        Some(Prolong::Notice(word)) => (reply::decision(word, output), WokenBy::Prompt),
        Some(Prolong::Decision(word)) => (reply::decision(word, output), WokenBy::Prolonging),
        _ => (reply::context(call, output), WokenBy::Prolonging),
    };
    write(&json)?;
    agent.count_wake(by);
    Ok(())
}
