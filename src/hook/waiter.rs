//! `tala hook --wake`: waits beside an agent, and wakes it when it is idle and has a message.
//!
//! It watches files and holds no connection, so it needs no daemon while nothing comes, and a
//! restart of one means nothing to it. A record has one waiter, which ends when the agent or its
//! conversation does.

use std::env;
use std::io::{self, Write as _};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use serde_json::json;

use super::TIME_LIMIT;
use super::agent::Agent;
use super::call::{Call, Write};
use super::frame::HookOutput;
use super::machine::{self, WokenBy};
use crate::agent::{self, WAKE_PATIENCE};
use crate::client::PATIENCE;
use crate::error::{AtPath, Code, Error, Result};
use crate::mail::Listener;
use crate::os::{files, program, sys};
use crate::project::{Repository, Store, trusted_command};
use crate::remote::courier;
use crate::time::{self, Timestamp};
use crate::tools::ending::{Ending, TurnEnd};
use crate::tools::hooks::{Moment, Wake};
use crate::tools::state::State;

/// How often it looks whether its agent is still there, or has become idle.
const LOOK_PERIOD: Duration = Duration::from_millis(500);
/// How long it waits for the lock, which one that has just woken the agent may still hold.
const LOCK_PATIENCE: Duration = Duration::from_millis(100);

/// For so long after a turn, a tool with an inbox may still report its end. That would seem to be the
/// end of the next one.
const AFTERMATH: Duration = Duration::from_millis(400);

/// What a waiter does after a look.
enum Next {
    Wait,
    /// It has written the text that the tool is woken with when it exits.
    WakeByExit,
    /// The tool cannot be woken. With no waiter, senders are told so.
    GiveUp(Error),
}

/// Starts a waiter in the background, for a tool that does not run one itself.
pub fn start_if_needed(call: &Call<'_>, agent: &Agent) -> Result<()> {
    let is_needed = match call.hooks.wake {
        // Such a tool starts a conversation only with its first prompt.
        Some(Wake::ByCommand(_)) => call.moment != Moment::Start,
        Some(Wake::ByInbox { is_open, .. }) => {
            call.tool.folder.path().is_some_and(|it| is_open(&it))
        }
        _ => false,
    };
    let stop = call
        .hooks
        .events
        .iter()
        .find(|it| it.moment == Moment::Stop);
    let Some(stop) = stop.filter(|_| is_needed && !agent.record.has_waiter()) else {
        return Ok(());
    };
    let input = json!({"session_id": agent.connection.session});
    let start = || {
        let mut command = Command::new(program::full_path()?);
        command.args(["hook", call.tool.name, stop.name, "--wake"]);
        command.current_dir(&agent.home.root).stdin(Stdio::piped());
        command.stdout(Stdio::null()).stderr(Stdio::null());
        sys::detach(&mut command);
        let mut child = command.spawn()?;
        if let Some(mut stdin) = child.stdin.take() {
            write!(stdin, "{input}")?;
        }
        child.wait().map(drop)
    };
    start().map_err(|error| Error::io("starting a waiter", &error))
}

/// Waits until the agent is idle and has a message. Says whether it gave `write` the text that the
/// tool is to be woken with, or has just ended.
pub fn wait_to_wake(call: &Call<'_>, write: Write<'_>) -> Result<bool> {
    let Some(wake) = &call.hooks.wake else {
        return Ok(false);
    };
    if call.is_in_subagent() || matches!(wake, Wake::WithMessages { would_hang } if would_hang()) {
        return Ok(false);
    }
    let began = Timestamp::now();
    // Only the ordinary hook, which runs beside this one, records a server's conversation.
    let is_start = call.moment == Moment::Start;
    let patience = if is_start {
        LOOK_PERIOD
    } else {
        Duration::ZERO
    };
    let Some(mut agent) = time::poll(patience, || call.agent())? else {
        return Ok(false);
    };
    // If its tool has died, this record is that of a resume, which only its own waiter can wake.
    if !sys::may_be_read(&io::stderr()) {
        return Ok(false);
    }
    // The working directory goes along if the repository is moved.
    env::set_current_dir(agent.record.folder()).at(agent.record.folder())?;
    let _lock = match files::lock(&agent.record.waiter_path(), LOCK_PATIENCE) {
        Err(error) if error.code == Code::Timeout => return Ok(false),
        lock => lock?,
    };
    if agent.record.name().is_none()
        || agent::scan_one(&agent.record, &agent.home)?.is_some_and(|it| it.is_headless)
    {
        return Ok(false);
    }
    follow_ordinary_hook(call, &mut agent, began)?;
    let (sender, changes) = mpsc::sync_channel(1);
    let ring = sender.clone();
    let listener = Listener::start(move || _ = ring.try_send(()));
    let mut resumed = Instant::now();
    while let Some(current) = find_again(&agent)? {
        agent = current;
        if resumed.elapsed() > courier::RESUME_PERIOD {
            resumed = Instant::now();
            agent.resume_couriers();
        }
        listener.watch(&agent.me());
        match try_to_wake(call, wake, &mut agent, write) {
            Ok(Next::WakeByExit) => return Ok(true),
            Ok(Next::GiveUp(error)) => {
                agent.log(error);
                forget_wake(&mut agent)?;
                break;
            }
            Ok(Next::Wait) => {}
            // The message stays unread, for the next look.
            Err(error) => agent.log(error),
        }
        let _ = changes.recv_timeout(LOOK_PERIOD);
    }
    Ok(false)
}

/// Lets the ordinary hook for the same event go first, or the agent would still seem idle at its
/// prompt. A wake that is still on its way after that was lost with the last waiter.
fn follow_ordinary_hook(call: &Call<'_>, agent: &mut Agent, began: Timestamp) -> Result<()> {
    let has_gone_first = time::poll_until(WAKE_PATIENCE, || {
        let Some(connection) = agent.record.reload()?.and_then(|it| it.connection) else {
            return Ok(true);
        };
        let turn = connection.turn;
        let may_still_run = began.age(Timestamp::now()) < TIME_LIMIT;
        let seems_idle = turn.state == State::Idle && turn.since < began && may_still_run;
        Ok(!(turn.is_notified || (call.moment == Moment::Prompt && seems_idle)))
    })?;
    if has_gone_first {
        return Ok(());
    }
    // On a busy machine the ordinary hook may have run out of time.
    if call.happening(&agent.record).is_from_tala {
        let _lock = agent.lock()?;
        agent.confirm_wake(call.prompt())?;
    }
    forget_wake(agent)
}

fn forget_wake(agent: &mut Agent) -> Result<()> {
    let _lock = agent.lock()?;
    agent.connection.turn.is_notified = false;
    agent.give_up_wake();
    Ok(())
}

/// `agent` as it is now, if it goes on. The working directory is the record's folder.
fn find_again(agent: &Agent) -> Result<Option<Agent>> {
    let record = &agent.record;
    let (Ok(folder), Some(name)) = (env::current_dir(), record.path.file_name()) else {
        return Ok(None);
    };
    let mut moved = record.clone();
    moved.path = folder.join(name);
    let (Some(mut record), Some(parent)) = (moved.reload()?, folder.parent()) else {
        return Ok(None);
    };
    // Records are in a store outside git, and beside the stores in a git directory.
    let in_git = || Repository::Git(parent.parent()?.into()).store(&record.seat.store);
    match Store::at(parent).or_else(in_git) {
        Some(home) if record.live_connection().is_some() => {
            record.seat.store = home.name().into();
            Ok(Agent::new(&home, record, &agent.log))
        }
        _ => Ok(None),
    }
}

/// Wakes the agent if it is idle and has a message. One that works gets it from its next hook.
fn try_to_wake(call: &Call<'_>, wake: &Wake, agent: &mut Agent, write: Write<'_>) -> Result<Next> {
    let turn = agent.connection.turn;
    // Where no hook can keep a turn from ending, a reminder has to begin a new one.
    let may_remind =
        call.hooks.prolong.is_none() && turn.ending == Ending::Finished && agent.may_owe();
    if !machine::may_wake(turn) || (agent.is_known_empty(false) && !may_remind) {
        return Ok(Next::Wait);
    }
    let end = agent.connection.turn_end();
    let Some(TurnEnd { at: since, .. }) = end.filter(|_| !agent.connection.process.is_suspended())
    else {
        return Ok(Next::Wait);
    };
    if matches!(wake, Wake::ByInbox { .. }) && since.age(Timestamp::now()) < AFTERMATH {
        return Ok(Next::Wait);
    }
    let lock = agent.lock()?;
    let is_waking =
        !agent.connection.woken_with.is_empty() && since.age(Timestamp::now()) < WAKE_PATIENCE;
    if agent.connection.turn != turn || is_waking {
        return Ok(Next::Wait);
    }
    agent.give_up_wake();
    let mut output = match wake {
        Wake::WithMessages { .. } | Wake::ByInbox { .. } => agent.take_for_wake(PATIENCE)?,
        _ if agent.has_unread(PATIENCE)? => {
            agent.begin_turn();
            HookOutput::notice()
        }
        _ => HookOutput::default(),
    };
    if output.is_empty() && may_remind {
        output = agent.take_reminders(PATIENCE)?;
    }
    if output.is_empty() {
        agent.store();
        return Ok(Next::Wait);
    }
    if !agent.connection.turn.is_notified {
        agent.count_wake(WokenBy::Prompt);
    }
    let is_noted = agent.store();
    if let Wake::ByInbox { deliver, .. } = wake {
        // The lock keeps the hooks of the new turn from running before its beginning is noted.
        return match deliver(&agent.connection.session, &output.for_model) {
            Ok(()) => agent
                .note_unreported_prompt(&output.for_model, PATIENCE)
                .map(|()| Next::Wait),
            Err(error) => Ok(Next::GiveUp(error)),
        };
    }
    // The prompt that the wake becomes runs a hook, which needs the lock.
    drop(lock);
    match wake {
        Wake::ByCommand(arguments) => Ok(match queue_notice(call, arguments, agent) {
            // The next look would not know of this wake, and would queue another.
            Next::Wait if !is_noted => {
                Next::GiveUp(Error::new(Code::Io, "its wake could not be noted"))
            }
            next => next,
        }),
        _ => write(&output.for_model).map(|()| Next::WakeByExit),
    }
}

/// Runs the tool's own command. If it is not on the `PATH`, the agent's program is used.
fn queue_notice(call: &Call<'_>, arguments: &[&str], agent: &Agent) -> Next {
    let notice = HookOutput::notice().for_model;
    let fill = |word: &&str| {
        word.replace("{notice}", &notice)
            .replace("{session}", &agent.connection.session)
    };
    let arguments: Vec<String> = arguments.iter().map(fill).collect();
    let run = |mut command: Command| {
        if let Some(project) = &agent.home.project {
            command.current_dir(&project.root);
        }
        command.args(&arguments).stdin(Stdio::null()).status()
    };
    let mut status = run(trusted_command(call.tool.name));
    let pid = agent.connection.process.pid;
    if status.is_err()
        && let Ok(running) = agent::scan_above(pid, &agent.home)
        && let Some(command) = running.command_of(pid)
    {
        status = run(command);
    }
    let what = format!("waking it with `{} {}`", call.tool, arguments[0]);
    match status {
        Ok(status) if status.success() => Next::Wait,
        Ok(status) => Next::GiveUp(Error::new(Code::Io, format!("{what}: {status}"))),
        Err(error) => Next::GiveUp(Error::io(what, &error)),
    }
}
