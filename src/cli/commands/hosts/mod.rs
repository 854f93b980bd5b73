//! `--host`, and the address of another machine in any command but `send` and `wait`.
//!
//! The command line goes on to each machine's tala, and their JSON is printed as one. Flags are
//! looked up by name, so `ps::FOLLOW` also finds the `--follow` of `history`, and so on.

mod print;

use std::ffi::OsString;
use std::time::Duration;

use super::{discover, history, ps, target};
use crate::agent::Guest;
use crate::cli::output::console::Console;
use crate::cli::parse::{Answer, CommandLine, HOST, HOST_TIMEOUT};
use crate::client::PATIENCE;
use crate::error::{Error, Result};
use crate::remote::{self, Host, Hosts, Request};
use crate::time;
use crate::tools::Tool;

/// Carries out `line`, unless it is for this machine alone.
pub fn run(line: &CommandLine, console: &mut Console) -> Result<Option<Answer>> {
    let is_list = match &*line.name {
        "ps" | "find" | "discover" | "questions" => true,
        "history" if line.has(&history::ALL) => true,
        "history" if line.has(&HOST) => return Err(Error::usage("history: --host needs --all")),
        "history" | "list" | "close" | "reopen" | "prune" => false,
        _ => return Ok(None),
    };
    let machines = machines(line)?;
    if !line.has(&HOST) && machines.iter().all(|(host, _)| host.is_none()) {
        return Ok(None);
    }
    let timeout = line.last(&HOST_TIMEOUT)?;
    if timeout.is_some_and(|it: Duration| it.is_zero()) && !line.has(&ps::UNTIL) {
        return Err(Error::usage("--timeout: must be more than 0"));
    }
    let request = |(host, addresses)| request(line, host, addresses, is_list, timeout);
    let mut requests: Vec<Request> = machines.into_iter().map(request).collect();
    // A coding agent may see only its own messages there.
    if ["history", "questions"].contains(&&*line.name) && Tool::owns_this_shell() {
        target::with_messenger(line, PATIENCE, console, |messenger, _| {
            for request in &mut requests {
                if let Some(host) = &request.host {
                    request.guest = remote::send::guest(host, messenger)?;
                }
            }
            Ok(())
        })?;
    }
    let answer = if let [only] = &requests[..]
        && let Some(host) = &only.host
        && !is_list
    {
        print::forward(host, only, line, console)?
    } else if requests.len() > 1 && (!is_list || line.has(&ps::UNTIL)) {
        let why = format!("{}: this works on one machine at a time", line.name);
        return Err(Error::usage(why));
    } else if line.has(&ps::FOLLOW) {
        print::follow(requests, line, console)?
    } else {
        print::list(&requests, line, console)?
    };
    Ok(Some(answer))
}

/// A machine, where `None` is this one, and the addresses that are meant there.
type Machine = (Option<Host>, Vec<OsString>);

/// An address that names no host is for each machine that `--host` names, or else for this one.
fn machines(line: &CommandLine) -> Result<Vec<Machine>> {
    let mut named = Vec::new();
    for name in line.all::<OsString>(&HOST)? {
        let hosts = Hosts::read()?;
        match &*name.to_string_lossy() {
            "all" => named.extend([None].into_iter().chain(hosts.all.into_iter().map(Some))),
            name => named.push(Some(hosts.named(name)?.clone())),
        }
    }
    if named.is_empty() {
        named.push(None);
    }
    let addresses = match &*line.name {
        "ps" => line.operands.clone(),
        _ => line.all(&target::TO)?,
    };
    let mut machines: Vec<Machine> = Vec::new();
    let mut add = |hosts: &[Option<Host>], address: Option<OsString>| {
        for host in hosts {
            match machines.iter_mut().find(|(known, _)| known == host) {
                Some((_, there)) => there.extend(address.clone()),
                None => machines.push((host.clone(), Vec::from_iter(address.clone()))),
            }
        }
    };
    if addresses.is_empty() {
        add(&named, None);
    }
    for address in addresses {
        match Hosts::split(&address)? {
            Some((host, there)) => add(&[Some(host)], Some(there)),
            None => add(&named, Some(address)),
        }
    }
    Ok(machines)
}

/// What `host` is to run for `line`. With `is_list`, its rows are merged with those of the others.
fn request(
    line: &CommandLine,
    host: Option<Host>,
    addresses: Vec<OsString>,
    is_list: bool,
    timeout: Option<Duration>,
) -> Request {
    let mut kept_here = vec!["as", "host", "message", "oneline", "short", "timeout", "to"];
    // A sender's address differs from one machine to the next, so only this one can apply `--from`,
    // and `--limit` must come after that.
    if is_list && line.has(&history::FROM) {
        kept_here.extend(["from", "limit"]);
    }
    let mut words = line.words(&kept_here);
    let mut limit = timeout.filter(|it| !it.is_zero()).unwrap_or(PATIENCE);
    let mut wait = Duration::ZERO;
    if is_list || line.name == "history" {
        words.push("--json".into());
    }
    let mut operands = line.operands.clone();
    match &*line.name {
        "ps" => {
            words.push("--all".into());
            operands = addresses;
            if line.has(&ps::UNTIL) {
                words.extend(timeout.map(|it| format!("--timeout={}ms", it.as_millis()).into()));
                wait = timeout.unwrap_or(time::FOREVER);
                limit = limit.min(PATIENCE);
            }
        }
        "questions" => words.push("--all".into()),
        "discover" => {
            // A host's tala starts in the home directory, which has no projects as neighbours.
            if host.is_some() && !line.has(&discover::ROOT) {
                words.push("--all".into());
            }
            let probe = Duration::from_secs(1).min(limit / 2);
            words.push(format!("--timeout={}us", probe.as_micros().max(1)).into());
        }
        _ => words.extend(addresses.into_iter().flat_map(|it| ["--to".into(), it])),
    }
    words.push("--".into());
    words.extend(operands);
    Request {
        host,
        guest: Guest::default(),
        words,
        timeout: limit,
        wait,
    }
}
