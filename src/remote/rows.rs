//! Asks several machines for a list, side by side.

use std::ffi::OsString;
use std::panic::resume_unwind;
use std::thread::{self, Builder};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::hosts::Host;
use super::ssh::{Call, Output};
use crate::agent::Guest;
use crate::error::{Error, Result};
use crate::tools::state::LABEL_LIMIT;

/// A command for one machine.
#[derive(Clone)]
pub struct Request {
    /// `None` is this machine.
    pub host: Option<Host>,
    /// For whom it runs there.
    pub guest: Guest,
    pub words: Vec<OsString>,
    pub timeout: Duration,
    /// How long the command itself may wait, beyond that.
    pub wait: Duration,
}

impl Request {
    pub(super) fn start(&self) -> Result<Call> {
        Call::start(
            self.host.as_ref(),
            &self.guest,
            &self.words,
            Vec::new(),
            self.timeout,
        )
    }
}

/// What each of `requests` has printed, in their order.
pub fn ask_all(requests: &[Request]) -> Vec<Result<Output>> {
    let ask = |request: &Request| {
        let deadline = Instant::now() + request.timeout + request.wait;
        request.start()?.finish(deadline)
    };
    thread::scope(|scope| {
        let start = |request| Builder::new().spawn_scoped(scope, move || ask(request));
        let threads: Vec<_> = requests.iter().map(start).collect();
        let outputs = threads.into_iter().map(|thread| match thread {
            Ok(thread) => thread.join().unwrap_or_else(|panic| resume_unwind(panic)),
            Err(error) => Err(Error::io("starting a thread", &error)),
        });
        outputs.collect()
    })
}

/// Gives a `row` that `host` has printed its `host`, and addresses that work here.
pub fn qualify(row: &mut Value, host: Option<&Host>) {
    let Some(row) = row.as_object_mut() else {
        return;
    };
    for (key, value) in row.iter_mut() {
        match (key.as_str(), value, host) {
            ("address" | "from" | "to" | "via", Value::String(address), Some(host)) => {
                *address = host.qualify(address)
            }
            ("title" | "waiting_for", Value::String(text), _) => {
                *text = text.chars().take(LABEL_LIMIT).collect()
            }
            ("message" | "reply", inner, _) => qualify(inner, host),
            ("overlaps" | "processes" | "notes", Value::Array(inner), _) => {
                for row in inner {
                    qualify(row, host);
                }
            }
            _ => {}
        }
    }
    row.insert("host".into(), host.map(|host| host.name.clone()).into());
}
