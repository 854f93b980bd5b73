//! `--host`, and the address of another machine in any command but `send` and `wait`.
//!
//! The command line goes on to each machine's tala, and their JSON is printed as one.

use std::ffi::{OsStr, OsString};
use std::fmt::Display;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use super::target::with_messenger;
use super::{discover, find, ps, transcript};
use crate::cli::output::console::Console;
use crate::cli::parse::{Answer, Argument, CommandLine, Name};
use crate::client::PATIENCE;
use crate::error::{Code, Error, Result};
use crate::mail::Status;
use crate::os::threads;
use crate::overview::{AgentRow, Event, TICK, Tally};
use crate::remote::{self, Call, Host, Hosts, Item, Request, Stream};
use crate::session::Message;
use crate::time;

/// `path`, as an address if it is on another machine.
pub fn on_host(host: Option<&str>, path: impl Display) -> String {
    host.map_or_else(|| path.to_string(), |host| format!("{host}::{path}"))
}

/// Carries out `line`, unless it is for this machine alone.
pub fn run(line: &CommandLine, console: &mut Console) -> Result<Option<Answer>> {
    let is_list = match &*line.name {
        "ps" | "find" | "discover" => true,
        "history" if has(line, "all") => true,
        "history" if has(line, "host") => return Err(Error::usage("history: --host needs --all")),
        "history" | "list" | "close" | "reopen" | "prune" => false,
        _ => return Ok(None),
    };
    let machines = machines(line)?;
    if !has(line, "host") && machines.iter().all(|(host, _)| host.is_none()) {
        return Ok(None);
    }
    let timeout = last(line, "timeout")?;
    if timeout.is_some_and(|it: Duration| it.is_zero()) && !has(line, "until") {
        return Err(Error::usage("--timeout: must be more than 0"));
    }
    let request = |(host, addresses)| request(line, host, addresses, is_list, timeout);
    let requests: Vec<Request> = machines.into_iter().map(request).collect();
    match &requests[..] {
        [only] if !is_list => forward(only, line, console),
        [_, _, ..] if !is_list || has(line, "until") => Err(Error::usage(format!(
            "{}: this works on one machine at a time",
            line.name
        ))),
        _ if has(line, "follow") => follow(requests, line, console),
        _ => list(&requests, line, console),
    }
    .map(Some)
}

fn has(line: &CommandLine, flag: &str) -> bool {
    !line.values(flag).is_empty()
}

fn last<T: Argument>(line: &CommandLine, flag: &str) -> Result<Option<T>> {
    let value = line.values(flag).pop();
    value
        .map(|value| T::parse(&format!("--{flag}"), value))
        .transpose()
}

/// A machine, where `None` is this one, and the addresses that are meant there.
type Machine = (Option<Host>, Vec<OsString>);

/// An address that names no host is for each machine that `--host` names, or else for this one.
fn machines(line: &CommandLine) -> Result<Vec<Machine>> {
    let mut named = Vec::new();
    for name in line.values("host") {
        let hosts = Hosts::read()?;
        match &*name.to_string_lossy() {
            "all" => named.extend([None].into_iter().chain(hosts.all.into_iter().map(Some))),
            name => named.push(Some(hosts.named(name)?.clone())),
        }
    }
    if named.is_empty() {
        named.push(None);
    }
    let addresses: Vec<&OsStr> = match &*line.name {
        "ps" => line.operands.iter().map(AsRef::as_ref).collect(),
        _ => [line.values("to"), line.values("project")].concat(),
    };
    let mut machines: Vec<Machine> = Vec::new();
    let mut add = |host: Option<Host>, address: Option<OsString>| match machines
        .iter_mut()
        .find(|(known, _)| *known == host)
    {
        Some((_, there)) => there.extend(address),
        None => machines.push((host, Vec::from_iter(address))),
    };
    if addresses.is_empty() {
        named.iter().for_each(|host| add(host.clone(), None));
    }
    for address in addresses {
        match Hosts::split(address)? {
            Some((host, there)) => add(Some(host), Some(there)),
            None => named
                .iter()
                .for_each(|host| add(host.clone(), Some(address.into()))),
        }
    }
    Ok(machines)
}

fn request(
    line: &CommandLine,
    host: Option<Host>,
    addresses: Vec<OsString>,
    is_list: bool,
    timeout: Option<Duration>,
) -> Request {
    let mut words = line.words(&["as", "host", "project", "short", "timeout", "to"]);
    let mut limit = timeout.unwrap_or(PATIENCE);
    if is_list || line.name == "history" {
        words.push("--json".into());
    }
    let mut operands = line.operands.clone();
    match &*line.name {
        "ps" => {
            words.push("--all".into());
            operands = addresses;
            if has(line, "until") {
                words.extend(timeout.map(|it| format!("--timeout={}ms", it.as_millis()).into()));
                limit = timeout.map_or(time::FOREVER, |it| it + PATIENCE);
            }
        }
        "discover" => {
            // Nothing lies beside a home directory.
            words.extend((host.is_some() && !has(line, "root")).then(|| "--all".into()));
            let probe = Duration::from_secs(1).min(limit / 2);
            words.push(format!("--timeout={}us", probe.as_micros().max(1)).into());
        }
        _ => words.extend(addresses.into_iter().flat_map(|it| ["--to".into(), it])),
    }
    words.push("--".into());
    words.extend(operands);
    Request {
        host,
        words,
        timeout: limit,
    }
}

/// Has one host carry out a command on its sessions.
fn forward(request: &Request, line: &CommandLine, console: &mut Console) -> Result<Answer> {
    let name = last::<Name>(line, "as")?;
    let guest = with_messenger(name, PATIENCE, console, |messenger, _| {
        remote::send::guest(messenger)
    })?;
    let host = request.host.as_ref();
    let output = Call::run(host, &guest, &request.words, Vec::new(), request.timeout)?;
    let status = output.status.clone()?;
    for warning in &output.warnings {
        match status {
            0 => console.warn(warning),
            _ => console.fail(&Error::usage(warning)),
        }
    }
    if line.name == "history" {
        let mut rows: Vec<Value> = output.json()?;
        rows.iter_mut().for_each(|row| remote::qualify(row, host));
        if console.json {
            console.document(&rows)?;
        } else {
            let mut messages = typed::<Vec<Message>>(&rows.into())?.into_iter();
            messages.try_for_each(|message| transcript::print(&message, console))?;
        }
    } else if console.json {
        console.document(&output.json::<Value>()?)?;
    } else {
        let mut lines = output.lines.iter().filter(|line| !line.is_empty());
        lines.try_for_each(|line| console.say(line))?;
    }
    Ok(Answer::Status(status))
}

/// An element of `history --all`.
#[derive(Deserialize)]
struct Entry {
    #[serde(flatten)]
    message: Message,
    host: Option<String>,
    project: String,
    status: Option<Status>,
}

impl Entry {
    fn print(&self, console: &mut Console) -> Result<()> {
        let everyone = || on_host(self.host.as_deref(), &self.project);
        let to = self.message.to.clone().unwrap_or_else(everyone);
        let heading = transcript::heading(&self.message, &to, self.status);
        transcript::print_under(&heading, &self.message, console)
    }
}

fn typed<'a, T: Deserialize<'a>>(json: &'a Value) -> Result<T> {
    T::deserialize(json).map_err(|error| {
        let host = json["host"].as_str().or(json[0]["host"].as_str());
        Error::new(
            Code::Corrupt,
            format!(
                "{}: its answer is not understood: {error}",
                host.unwrap_or("tala")
            ),
        )
    })
}

/// Fails unless each of the `rows` of the command `name` can be shown.
fn check(name: &str, rows: &[Value]) -> Result<()> {
    rows.iter().try_for_each(|row| match name {
        "ps" => typed::<AgentRow>(row).map(drop),
        "find" => typed::<crate::discover::find::Row>(row).map(drop),
        "discover" => typed::<discover::print::Brief>(row).map(drop),
        _ => typed::<Entry>(row).map(drop),
    })
}

fn list(requests: &[Request], line: &CommandLine, console: &mut Console) -> Result<Answer> {
    let (mut rows, mut has_gap, mut has_match) = (Vec::new(), false, false);
    for (request, output) in requests.iter().zip(remote::ask_all(requests)) {
        let answer = output.and_then(|output| {
            output.warnings.iter().for_each(|it| console.warn(it));
            let mut more: Vec<Value> = output.json()?;
            more.iter_mut()
                .for_each(|row| remote::qualify(row, request.host.as_ref()));
            check(&line.name, &more)?;
            Ok((more, output.status?))
        });
        match answer {
            Ok((more, status)) => {
                rows.extend(more);
                has_match |= status == 0;
                has_gap |= status == 2;
            }
            Err(error) if has(line, "until") => return Err(error),
            Err(error) => {
                console.warn(error);
                has_gap = true;
            }
        }
    }
    let limit = last::<usize>(line, "limit")?;
    if line.name == "find" {
        let score = |row: &Value| row["score"].as_f64().unwrap_or_default();
        rows.sort_by(|a, b| score(b).total_cmp(&score(a)));
        rows.truncate(limit.unwrap_or(find::DEFAULT_LIMIT));
    } else if line.name == "history" {
        rows.retain(|row| row["copy"] != true);
        rows.sort_by(|a, b| a["timestamp"].as_str().cmp(&b["timestamp"].as_str()));
        rows.drain(..rows.len().saturating_sub(limit.unwrap_or(usize::MAX)));
    }
    let is_empty = rows.is_empty();
    let rows = Value::from(rows);
    match &*line.name {
        "ps" if has(line, "short") => {
            ps::print_tally(&Tally::of_rows(&typed::<Vec<_>>(&rows)?), console)?
        }
        _ if console.json => console.document(&rows)?,
        "find" if is_empty && !has_gap => console.warn("find: nothing fits"),
        _ if is_empty && (has_gap || !has_match) => {}
        "ps" => ps::full_table(&typed::<Vec<_>>(&rows)?, has(line, "long")).print(console)?,
        "find" => find::print(&typed::<Vec<_>>(&rows)?, console)?,
        "discover" if is_empty => console.say(discover::NOTHING_FOUND)?,
        "discover" => discover::print::brief_table(&typed::<Vec<_>>(&rows)?, console)?,
        _ => typed::<Vec<Entry>>(&rows)?
            .iter()
            .try_for_each(|it| it.print(console))?,
    }
    Ok(if has_gap {
        Answer::Status(2)
    } else {
        has_match.into()
    })
}

fn follow(requests: Vec<Request>, line: &CommandLine, console: &mut Console) -> Result<Answer> {
    let stream = match &*line.name {
        "ps" => Stream::Agents {
            is_complete: !has(line, "state") && !has(line, "for"),
        },
        _ => Stream::Messages,
    };
    let (sender, items) = mpsc::sync_channel(64);
    for request in requests {
        let sender = sender.clone();
        threads::spawn(move || remote::follow(request, stream, &sender))?;
    }
    drop(sender);
    while console.pause(Duration::ZERO)? {
        match items.recv_timeout(TICK) {
            Ok(Item::Row(row)) if row["copy"] == true => {}
            Ok(Item::Row(row)) if console.json => console.document(&row)?,
            Ok(Item::Row(row)) => match stream {
                Stream::Agents { .. } => console.say(ps::describe(&typed::<Event>(&row)?))?,
                Stream::Messages => typed::<Entry>(&row)?.print(console)?,
            },
            Ok(Item::Warning(warning)) => console.warn(warning),
            Ok(Item::Failure(error)) => console.fail(&error),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return Ok(Answer::Status(2)),
        }
    }
    Ok(Answer::Yes)
}
