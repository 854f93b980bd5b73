//! Follows a machine's stream of lines. After a lost link, it shows what was missed.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::sync::mpsc::SyncSender;
use std::time::Instant;

use serde_json::Value;

use super::backoff::Backoff;
use super::rows::{Request, qualify};
use super::ssh::Output;
use crate::discover::changes::{Change, compare};
use crate::error::{Code, Error, Result};
use crate::overview::has_changed;
use crate::time::{FOREVER, Timestamp};

pub enum Item {
    Row(Value),
    Warning(String),
    /// The command itself is wrong or a key is refused, so that no other try would help.
    Failure(Error),
}

#[derive(Clone, Copy)]
pub enum Stream {
    /// Of `ps`. Under a filter on the state, an agent that is no longer listed may still run.
    Agents { is_complete: bool },
    /// Of `history`.
    Messages,
}

struct Follower<'a> {
    request: Request,
    stream: Stream,
    out: &'a SyncSender<Item>,
    /// The time of the last message, or else of the first call that was answered, by the host's clock.
    shown_until: Option<String>,
    /// The last line of each agent that runs.
    agents: BTreeMap<String, Value>,
    is_lost: bool,
}

/// Sends `out` each line of `request`, for as long as this process runs.
pub fn follow(request: Request, stream: Stream, out: &SyncSender<Item>) {
    let mut follower = Follower {
        request,
        stream,
        out,
        shown_until: None,
        agents: BTreeMap::new(),
        is_lost: false,
    };
    let mut backoff = Backoff::default();
    loop {
        let began = Instant::now();
        let why = match follower.connect().map(|ended| ended.status) {
            Ok(Err(refusal)) if follower.shown_until.is_none() => {
                return follower.send(Item::Failure(refusal));
            }
            Err(error) if error.code == Code::Forbidden => {
                return follower.send(Item::Failure(error));
            }
            Ok(Err(error)) | Err(error) => error.message,
            Ok(Ok(_)) => format!("{}: its tala has ended", follower.name()),
        };
        if !std::mem::replace(&mut follower.is_lost, true) {
            let warning = format!("{why}; it is lost, and will be tried again");
            follower.send(Item::Warning(warning));
        }
        backoff.pause(began, || false);
    }
}

impl Follower<'_> {
    fn send(&self, item: Item) {
        let _ = self.out.send(item);
    }

    fn name(&self) -> &str {
        let host = self.request.host.as_ref();
        host.map_or("this machine", |host| &host.name)
    }

    /// Follows until the link breaks or the command ends.
    fn connect(&mut self) -> Result<Output> {
        let mut request = self.request.clone();
        let missed_after = self.shown_until.clone();
        if missed_after.is_some() {
            let is_limit = |word: &OsString| word.as_encoded_bytes().starts_with(b"--limit=");
            request.words.retain(|word| !is_limit(word));
        }
        // Only a guest prints heartbeats.
        if request.host.is_none() {
            request.timeout = FOREVER;
        }
        let mut call = request.start()?;
        // After a break, the agents gather here until a heartbeat shows that the list is whole.
        let is_resumed = missed_after.is_some() || !self.agents.is_empty();
        let mut present = is_resumed.then(BTreeMap::new);
        while let Some(line) = call.line()? {
            if std::mem::take(&mut self.is_lost) {
                self.send(Item::Warning(format!("{}: connected again", self.name())));
            }
            for warning in call.take_warnings() {
                self.send(Item::Warning(warning));
            }
            if line.is_empty() {
                self.shown_until.get_or_insert(call.began.to_string());
                if let Some(now) = present.take() {
                    self.catch_up(now);
                }
            }
            // A break may leave half a line.
            let Ok(mut row @ Value::Object(_)) = serde_json::from_str(&line) else {
                continue;
            };
            qualify(&mut row, request.host.as_ref());
            match (self.stream, &mut present) {
                (Stream::Messages, _) => self.show_message(row, missed_after.as_deref()),
                (_, Some(present)) => _ = present.insert(key(&row), row),
                (_, None) => self.show_agent(row),
            }
        }
        call.finish(Instant::now() + self.request.timeout)
    }

    fn show_message(&mut self, row: Value, missed_after: Option<&str>) {
        let at = row["timestamp"].as_str();
        if at > missed_after {
            self.shown_until = self.shown_until.take().max(at.map(Into::into));
            self.send(Item::Row(row));
        }
    }

    fn show_agent(&mut self, row: Value) {
        if row["event"] == "exited" {
            self.agents.remove(&key(&row));
        } else {
            self.agents.insert(key(&row), row.clone());
        }
        self.send(Item::Row(row));
    }

    /// Shows what has changed while the link was down.
    fn catch_up(&mut self, now: BTreeMap<String, Value>) {
        let is_complete = matches!(self.stream, Stream::Agents { is_complete: true });
        for (key, change) in compare(&self.agents, &now) {
            let is_news = |new| has_changed(&self.agents[key], new, !is_complete);
            let (event, row) = match change {
                Change::Came(new) if is_complete => ("started", new),
                Change::Came(new) => ("changed", new),
                Change::Differs(new) if is_news(new) => ("changed", new),
                Change::Gone(old) if is_complete => ("exited", old),
                _ => continue,
            };
            let mut row = row.clone();
            row["event"] = event.into();
            row["at"] = Timestamp::now().to_string().into();
            self.send(Item::Row(row));
        }
        self.agents = now;
    }
}

fn key(agent: &Value) -> String {
    format!("{} {}", agent["pid"], agent["started_at"])
}
