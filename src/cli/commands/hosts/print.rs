//! Prints what several machines answer, as one answer.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use crate::cli::commands::target::{on_host, with_messenger};
use crate::cli::commands::{discover, find, history, ps, questions, transcript};
use crate::cli::output::console::Console;
use crate::cli::parse::{Answer, CommandLine};
use crate::client::PATIENCE;
use crate::error::{Code, Error, Result};
use crate::os::threads;
use crate::overview::{AgentRow, Event, TICK, Tally};
use crate::remote::{self, Call, Host, Item, Request, Stream};
use crate::session::{Message, Reference, Status};

/// Has one host carry out a command on its sessions.
pub fn forward(
    host: &Host,
    request: &Request,
    line: &CommandLine,
    console: &mut Console,
) -> Result<Answer> {
    let mut words = request.words.clone();
    let guest = with_messenger(line, PATIENCE, console, |messenger, _| {
        for message in line.all::<Reference>(&history::MESSAGE)? {
            let there = remote::send::on_host(&message, host, messenger)?;
            words.insert(1, format!("--message={there}").into());
        }
        remote::send::guest(host, messenger)
    })?;
    let output = Call::run(host, &guest, &words, Vec::new(), request.timeout)?;
    let status = output.status.clone()?;
    for warning in &output.warnings {
        match status {
            0 => console.warn(warning),
            _ => console.fail(&Error::usage(warning)),
        }
    }
    if line.name == "history" {
        let rows = qualified(output.json()?, Some(host));
        if console.json {
            console.document(&rows)?;
        } else {
            for message in typed::<Vec<Message>>(&rows.into())? {
                transcript::print(&message, history::form(line), console)?;
            }
        }
    } else if console.json {
        console.document(&output.json::<Value>()?)?;
    } else {
        for text in output.lines.iter().filter(|text| !text.is_empty()) {
            console.say(text)?;
        }
    }
    Ok(Answer::Status(status))
}

/// `rows` from `host`, with addresses that work on this machine.
fn qualified(mut rows: Vec<Value>, host: Option<&Host>) -> Vec<Value> {
    for row in &mut rows {
        remote::qualify(row, host);
    }
    rows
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
    fn print(&self, line: &CommandLine, console: &mut Console) -> Result<()> {
        let place = || on_host(self.host.as_deref(), &self.project);
        transcript::print_with(
            &self.message,
            place,
            self.status,
            history::form(line),
            console,
        )
    }
}

/// Whether `row` meets any `--from`. The copy of a message is never shown, because the machine that
/// has the original lists that.
fn is_shown(row: &Value, from: Option<&str>) -> bool {
    row["copy"] != true && from.is_none_or(|from| row["sender"] == from || row["from"] == from)
}

fn typed<'a, T: Deserialize<'a>>(json: &'a Value) -> Result<T> {
    T::deserialize(json).map_err(|error| {
        let host = json["host"].as_str().or(json[0]["host"].as_str());
        let host = host.unwrap_or("tala");
        let why = format!("{host}: its answer is not understood: {error}");
        Error::new(Code::Corrupt, why)
    })
}

/// Fails unless each of the `rows` of the command `name` can be shown.
fn check(name: &str, rows: &[Value]) -> Result<()> {
    rows.iter().try_for_each(|row| match name {
        "ps" => typed::<AgentRow>(row).map(drop),
        "find" => typed::<crate::discover::find::Row>(row).map(drop),
        "discover" => typed::<discover::print::Brief>(row).map(drop),
        "questions" => typed::<questions::Row>(row).map(drop),
        _ => typed::<Entry>(row).map(drop),
    })
}

/// Prints the rows of all machines as one list. A machine that fails leaves a gap, and the status
/// 2.
pub fn list(requests: &[Request], line: &CommandLine, console: &mut Console) -> Result<Answer> {
    let (mut rows, mut has_gap, mut has_match) = (Vec::new(), false, false);
    for (request, output) in requests.iter().zip(remote::ask_all(requests)) {
        let answer = output.and_then(|output| {
            output.warnings.iter().for_each(|it| console.warn(it));
            let more = qualified(output.json()?, request.host.as_ref());
            check(&line.name, &more)?;
            Ok((more, output.status?))
        });
        match answer {
            Ok((more, status)) => {
                rows.extend(more);
                has_match |= status == 0;
                has_gap |= status == 2;
            }
            Err(error) if line.has(&ps::UNTIL) => return Err(error),
            Err(error) => {
                console.warn(error);
                has_gap = true;
            }
        }
    }
    let limit = line.last::<usize>(&history::LIMIT)?;
    if line.name == "find" {
        let score = |row: &Value| row["score"].as_f64().unwrap_or_default();
        rows.sort_by(|a, b| score(b).total_cmp(&score(a)));
        rows.truncate(limit.unwrap_or(find::DEFAULT_LIMIT));
    } else if line.name == "questions" {
        // The machine that has an open question lists that. Only the asker's knows what it was told.
        let is_open = |row: &Value| typed::<Status>(&row["status"]).is_ok_and(Status::is_open);
        rows.retain(|row| row["copy"] != true || !is_open(row));
        rows.sort_by_key(|row| row["message"]["timestamp"].to_string());
    } else if line.name == "history" {
        let from: Option<String> = line.last(&history::FROM)?;
        rows.retain(|row| is_shown(row, from.as_deref()));
        has_match &= !rows.is_empty() || from.is_none();
        rows.sort_by(|a, b| a["timestamp"].as_str().cmp(&b["timestamp"].as_str()));
        rows.drain(..rows.len().saturating_sub(limit.unwrap_or(usize::MAX)));
    }
    let is_empty = rows.is_empty();
    let rows = Value::from(rows);
    match &*line.name {
        "ps" if line.has(&ps::SHORT) => {
            ps::print_tally(&Tally::of_rows(&typed::<Vec<_>>(&rows)?), console)?
        }
        _ if console.json => console.document(&rows)?,
        "find" if is_empty && !has_gap => console.warn("find: nothing fits"),
        _ if is_empty && (has_gap || !has_match) => {}
        "ps" => ps::print_table(typed(&rows)?, line.has(&ps::LONG), console)?,
        "questions" => questions::print(&typed::<Vec<_>>(&rows)?, console)?,
        "find" => find::print(&typed::<Vec<_>>(&rows)?, console)?,
        "discover" if is_empty => console.say(discover::NOTHING_FOUND)?,
        "discover" => discover::print::brief_table(&typed::<Vec<_>>(&rows)?, console)?,
        _ => typed::<Vec<Entry>>(&rows)?
            .iter()
            .try_for_each(|it| it.print(line, console))?,
    }
    Ok(if has_gap {
        Answer::Status(2)
    } else {
        has_match.into()
    })
}

pub fn follow(requests: Vec<Request>, line: &CommandLine, console: &mut Console) -> Result<Answer> {
    let stream = match &*line.name {
        "ps" => Stream::Agents {
            is_complete: !line.has(&ps::STATE) && !line.has(&ps::FOR),
        },
        _ => Stream::Messages,
    };
    let from: Option<String> = line.last(&history::FROM)?;
    let (sender, items) = mpsc::sync_channel(64);
    for request in requests {
        let sender = sender.clone();
        threads::spawn(move || remote::follow(request, stream, &sender))?;
    }
    drop(sender);
    while console.pause(Duration::ZERO)? {
        match items.recv_timeout(TICK) {
            Ok(Item::Row(row)) if !is_shown(&row, from.as_deref()) => {}
            Ok(Item::Row(row)) if console.json => console.document(&row)?,
            Ok(Item::Row(row)) => match stream {
                Stream::Agents { .. } => console.say(ps::describe(&typed::<Event>(&row)?))?,
                Stream::Messages => typed::<Entry>(&row)?.print(line, console)?,
            },
            Ok(Item::Warning(warning)) => console.warn(warning),
            Ok(Item::Failure(error)) => console.fail(&error),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return Ok(Answer::Status(2)),
        }
    }
    Ok(Answer::Yes)
}
