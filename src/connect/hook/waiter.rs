//! `tala hook --wake`: waits beside an idle agent, and wakes it when it has a message.
//!
//! It watches files and holds no connection, so it needs no daemon while nothing comes, and a
//! restart of one means nothing to it. An agent has one waiter, which ends when the agent does.

use std::env;
use std::io::Write as _;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use serde_json::json;

use super::agent::Agent;
use super::{Call, Write, frame};
use crate::client::{self, PATIENCE};
use crate::error::{Code, Error, Result};
use crate::messaging;
use crate::os::{files, sys};
use crate::presence;
use crate::tools::hooks::{Moment, Wake};
use crate::tools::state::State;

/// How often it looks whether its agent is still there, or has become idle.
const LOOK_PERIOD: Duration = Duration::from_millis(500);
/// How long it waits for the waiter of the last conversation to notice that it is over.
const HANDOVER: Duration = Duration::from_secs(3);
/// The same for one that has just woken the agent, and is ending.
const ENDING: Duration = Duration::from_millis(100);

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
    if let Wake::WithMessages {
        unattended: (name, value),
    } = wake
        && env::var_os(name).is_some_and(|own| own == *value)
    {
        return Ok(false);
    }
    let Some(mut agent) = call.agent()? else {
        return Ok(false);
    };
    if process_of(&agent)?.is_some_and(|process| process.is_headless) {
        return Ok(false);
    }
    let session = call.input.session_id.clone();
    if call.event.moment == Moment::Start {
        // The ordinary hook does the same, but may come second.
        let _lock = agent.lock()?;
        call.record_event(&mut agent);
        agent.record.store()?;
    }
    let patience = if call.event.moment == Moment::Start {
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
            None if !agent.record.is_shared => {
                // A deletion that is under way would fail on a new file.
                std::thread::sleep(LOOK_PERIOD);
                agent.restore()?;
                lock = files::lock(&agent.record.waiter_path(), ENDING)?;
                changes = listen(&agent);
            }
            _ => break,
        }
        // A failure leaves the message unread, for the next look.
        if let Ok(true) = try_to_wake(call, wake, &mut agent, write)
            && !matches!(wake, Wake::ByCommand(_))
        {
            drop(lock);
            return Ok(true);
        }
        if changes.recv_timeout(LOOK_PERIOD) == Err(mpsc::RecvTimeoutError::Disconnected) {
            std::thread::sleep(LOOK_PERIOD);
        }
    }
    Ok(false)
}

fn listen(agent: &Agent) -> Receiver<()> {
    let (sender, changes) = mpsc::sync_channel(1);
    messaging::listen(&agent.project, move || {
        sender.try_send(()) != Err(mpsc::TrySendError::Disconnected(()))
    });
    changes
}

fn process_of(agent: &Agent) -> Result<Option<presence::Process>> {
    let mut running = presence::scan(&[&agent.project.root])?.agents.into_iter();
    Ok(running.find(|process| process.pids.contains(&agent.record.owner.pid)))
}

fn try_to_wake(call: &Call, wake: &Wake, agent: &mut Agent, write: Write<'_>) -> Result<bool> {
    if agent.record.is_braked || agent.record.is_notified || agent.is_quiet() {
        return Ok(false);
    }
    // A working agent gets its messages from its next hook. But no hook reports an Escape.
    if agent.record.state != State::Idle
        && !(agent.has_unread()?
            && process_of(agent)?.is_some_and(|process| {
                process.state == State::Idle && process.since > Some(agent.record.since)
            }))
    {
        return Ok(false);
    }
    let state = (agent.record.state, agent.record.since);
    let lock = agent.lock()?;
    if state != (agent.record.state, agent.record.since) || agent.record.is_braked {
        return Ok(false);
    }
    if let Wake::WithMessages { .. } = wake {
        let delivery = agent.collect(PATIENCE)?;
        if let Some(delivery) = &delivery {
            write(&delivery.text)?;
            agent.count_wake();
            agent.set_state(State::Working);
        }
        agent.record.store()?;
        return Ok(delivery.map(super::Delivery::acknowledge).is_some());
    }
    let has_unread = agent.has_unread()?;
    if has_unread {
        agent.count_wake();
        agent.record.is_notified = true;
    }
    agent.record.store()?;
    // The prompt that the notice becomes runs a hook, which needs the lock.
    drop(lock);
    match wake {
        _ if !has_unread => Ok(false),
        Wake::ByCommand(arguments) => queue_notice(call, arguments, agent).map(|()| true),
        _ => write(frame::NOTICE).map(|()| true),
    }
}

/// If the tool refuses, the agent stays notified, and so is not tried again until its next prompt.
fn queue_notice(call: &Call, arguments: &[&str], agent: &mut Agent) -> Result<()> {
    let fill = |word: &&str| {
        word.replace("{notice}", frame::NOTICE)
            .replace("{session}", &agent.record.session)
    };
    let arguments: Vec<String> = arguments.iter().map(fill).collect();
    let run = |program: &std::ffi::OsStr| {
        Command::new(program)
            .args(&arguments)
            .stdin(Stdio::null())
            .status()
    };
    let own_program = format!("/proc/{}/exe", agent.record.owner.pid);
    let status =
        run(call.tool.name.as_ref()).or_else(|_| run(std::fs::read_link(own_program)?.as_os_str()));
    if status.is_ok_and(|status| status.success()) {
        return Ok(());
    }
    // With no waiter, senders are told that it gets their messages at its next turn.
    std::process::exit(0)
}
