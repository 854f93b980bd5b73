//! `tala hook --wake`: waits beside an idle agent, and wakes it when it has a message.
//!
//! It watches files and holds no connection, so it needs no daemon while nothing comes, and a
//! restart of one means nothing to it. An agent has one waiter, which ends when the agent does.

use std::io::Write as _;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{fs, thread};

use serde_json::json;

use super::agent::Agent;
use super::register::RESTORE_DELAY;
use super::{Call, Write, frame};
use crate::agent::{self, Process};
use crate::client::{self, PATIENCE};
use crate::error::{Code, Error, Result};
use crate::mail;
use crate::os::{files, sys};
use crate::tools::hooks::{Moment, Wake};
use crate::tools::state::State;

/// How often it looks whether its agent is still there, or has become idle.
const LOOK_PERIOD: Duration = Duration::from_millis(500);
/// How long it waits for the waiter of the last conversation to notice that it is over.
const HANDOVER: Duration = Duration::from_secs(3);
/// The same for one that has just woken the agent, and is ending.
const ENDING: Duration = Duration::from_millis(100);

/// What a waiter does after a look.
enum Next {
    Wait,
    /// It has written the text that the tool is woken with when it exits.
    WakeByExit,
    /// The tool cannot be woken. With no waiter, senders are told so.
    GiveUp,
}

/// Starts a waiter in the background, for a tool that does not run one itself.
pub fn start_if_needed(call: &Call, agent: &Agent) -> Result<()> {
    if !matches!(call.hooks.wake, Some(Wake::ByCommand(_))) || agent.record.has_waiter() {
        return Ok(());
    }
    let input = json!({"session_id": agent.record.session, "cwd": agent.project.root.to_str()});
    let start = || {
        let mut command = Command::new(client::own_program()?);
        command
            .args(["hook", call.tool.name, call.event.name, "--wake"])
            .current_dir(&agent.project.root);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        sys::detach(&mut command);
        let mut child = command.spawn()?;
        child
            .stdin
            .take()
            .map(|mut stdin| write!(stdin, "{input}"))
            .transpose()?;
        child.wait().map(drop)
    };
    start().map_err(|error| Error::io("starting a waiter", &error))
}

/// Waits until the agent is idle and has a message. Says whether it gave `write` the text that the
/// tool is to be woken with, or has just ended.
pub fn wait_to_wake(call: &Call, write: Write<'_>) -> Result<bool> {
    let Some(wake) = &call.hooks.wake else {
        return Ok(false);
    };
    if matches!(wake, Wake::WithMessages { is_one_shot } if is_one_shot()) {
        return Ok(false);
    }
    let mut agent = call.agent()?;
    if agent.is_none() && call.event.moment == Moment::Start {
        // The ordinary hook, which runs beside this one, may have yet to register it.
        thread::sleep(LOOK_PERIOD);
        agent = call.agent()?;
    }
    let Some(mut agent) = agent else {
        return Ok(false);
    };
    if process_of(&agent)?.is_some_and(|process| process.is_headless) {
        return Ok(false);
    }
    let session = call.input.session_id.clone();
    let patience = if call.event.moment == Moment::Start {
        // The ordinary hook does the same, but may come second.
        let _lock = agent.lock()?;
        call.record_event(&mut agent);
        agent.record.store()?;
        HANDOVER
    } else {
        ENDING
    };
    let mut lock = match files::lock(&agent.record.waiter_path(), patience) {
        Err(error) if error.code == Code::Timeout => return Ok(false),
        lock => lock?,
    };
    let mut changes = listen(&agent);
    while !agent.record.owner.has_ended()? {
        match agent.record.reload()? {
            Some(record) if record.session == session => agent.record = record,
            None if !agent.record.is_shared && follow(&mut agent)? => {
                drop(lock);
                lock = files::lock(&agent.record.waiter_path(), ENDING)?;
                changes = listen(&agent);
            }
            _ => break,
        }
        match try_to_wake(call, wake, &mut agent, write) {
            Ok(Next::WakeByExit) => {
                drop(lock);
                return Ok(true);
            }
            Ok(Next::GiveUp) => {
                let _lock = agent.lock()?;
                agent.record.is_notified = false;
                agent.record.store()?;
                break;
            }
            // A failure leaves the message unread, for the next look.
            Ok(Next::Wait) | Err(_) => {}
        }
        if changes.recv_timeout(LOOK_PERIOD) == Err(mpsc::RecvTimeoutError::Disconnected) {
            thread::sleep(LOOK_PERIOD);
        }
    }
    Ok(false)
}

/// Finds the agent again after its record has gone, and says whether that worked. Its checkout may
/// have been cleaned or moved, or it may have left for another.
fn follow(agent: &mut Agent) -> Result<bool> {
    // A deletion that is under way would fail on a new file.
    thread::sleep(RESTORE_DELAY);
    let Some(Process {
        project: Some(project),
        registration,
        ..
    }) = process_of(agent)?
    else {
        return Ok(false);
    };
    match registration {
        Some(record) => *agent = Agent { project, record },
        None if project == agent.project => agent.restore()?,
        None => return Ok(false),
    }
    Ok(true)
}

fn listen(agent: &Agent) -> Receiver<()> {
    let (sender, changes) = mpsc::sync_channel(1);
    mail::listen(&agent.project, move || {
        sender.try_send(()) != Err(mpsc::TrySendError::Disconnected(()))
    });
    changes
}

fn process_of(agent: &Agent) -> Result<Option<Process>> {
    let mut running = agent::scan(Some(&agent.project.store()))?
        .agents
        .into_iter();
    Ok(running.find(|process| process.pids.contains(&agent.record.owner.pid)))
}

/// Whether its turn is over. No hook reports an Escape, so the tool's own file is asked too.
fn is_idle(agent: &mut Agent) -> Result<bool> {
    if agent.record.state == State::Idle {
        return Ok(true);
    }
    if !agent.has_unread()? {
        return Ok(false);
    }
    let Some(process) = process_of(agent)? else {
        return Ok(false);
    };
    Ok(process.state == State::Idle && process.since > Some(agent.record.since))
}

/// Wakes the agent if it is idle and has a message. One that works gets it from its next hook.
fn try_to_wake(call: &Call, wake: &Wake, agent: &mut Agent, write: Write<'_>) -> Result<Next> {
    let is_left_alone = agent.record.is_braked || agent.record.is_notified;
    if is_left_alone || agent.is_quiet() || !is_idle(agent)? || agent.record.owner.is_suspended() {
        return Ok(Next::Wait);
    }
    let idle_since = agent.record.since;
    let lock = agent.lock()?;
    if agent.record.since != idle_since || agent.record.is_braked {
        return Ok(Next::Wait);
    }
    if let Wake::WithMessages { .. } = wake {
        return write_messages(agent, write);
    }
    if !agent.has_unread()? {
        agent.record.store()?;
        return Ok(Next::Wait);
    }
    agent.count_wake();
    agent.record.is_notified = true;
    agent.record.store()?;
    // The prompt that the notice becomes runs a hook, which needs the lock.
    drop(lock);
    match wake {
        Wake::ByCommand(arguments) => Ok(queue_notice(call, arguments, agent)),
        _ => write(frame::NOTICE).map(|()| Next::WakeByExit),
    }
}

fn write_messages(agent: &mut Agent, write: Write<'_>) -> Result<Next> {
    let Some(delivery) = agent.collect(PATIENCE)? else {
        agent.record.store()?;
        return Ok(Next::Wait);
    };
    write(&delivery.text)?;
    agent.count_wake();
    agent.set_state(State::Working);
    agent.record.store()?;
    delivery.acknowledge();
    Ok(Next::WakeByExit)
}

/// Runs the tool's own command. If it is not on the `PATH`, the agent's program is used.
fn queue_notice(call: &Call, arguments: &[&str], agent: &Agent) -> Next {
    let fill = |word: &&str| {
        word.replace("{notice}", frame::NOTICE)
            .replace("{session}", &agent.record.session)
    };
    let arguments: Vec<String> = arguments.iter().map(fill).collect();
    let run = |program: &Path| {
        Command::new(program)
            .args(&arguments)
            .stdin(Stdio::null())
            .status()
    };
    let mut status = run(call.tool.name.as_ref());
    if status.is_err()
        && let Ok(Some(process)) = process_of(agent)
        && let Some(pid) = process.pids.last()
    {
        status = fs::read_link(format!("/proc/{pid}/exe")).and_then(|program| run(&program));
    }
    match status {
        Ok(status) if status.success() => Next::Wait,
        _ => Next::GiveUp,
    }
}
