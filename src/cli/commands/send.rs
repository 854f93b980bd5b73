//! `tala send`.

use std::ffi::OsString;
use std::io::{self, IsTerminal, Read};
use std::os::unix::ffi::OsStringExt;
use std::time::{Duration, Instant};

use serde::Serialize;

use super::target::{self, print_warnings, with_messenger};
use super::transcript;
use crate::cli::output::console::Console;
use crate::cli::parse::{Answer, Command, Count, Flag, Handler, Name, Operand};
use crate::client::{PATIENCE, patience_within};
use crate::error::{Code, Error, Result};
use crate::mail::{DEFAULT_TIMEOUT, Messenger, SendOptions, Sent};
use crate::session::{MESSAGE_LIMIT, Message, check_content};

static TO: Flag = Flag::new("to", "Send to this address.")
    .takes("ADDRESS")
    .completes(target::ADDRESSES)
    .more("It may be repeated. Each recipient gets the message once, and if one address is wrong, nothing is sent.");
static REPLY_TO: Flag = Flag::new("reply-to", "Answer the message with this id.")
    .takes("ID")
    .more("The answer goes to that message's session, and to its sender alone. If another project holds that message, `--to` names it.");
static KEY: Flag = Flag::new("key", "Make a retry with the same KEY harmless.").takes("KEY").more(
    "A key belongs to one sender and recipient in one session, and lasts as long as its message. \
     Using it again for other text is an error.",
);
static WAIT: Flag = Flag::new("wait", "Wait for the reply, and print that.").short('w');
static TIMEOUT: Flag = Flag::new("timeout", "Limit the wait for the reply (default 60s).")
    .takes("DURATION")
    .more("Without `--wait`, it limits the wait for the daemon (default 10s).");

pub static SEND: Command = Command {
    name: "send",
    summary: "Send a message, from TEXT or standard input",
    page: "tala-send",
    json: true,
    handler: &Handler::<Options> {
        flags: &[
            (&target::AS, |o| &mut o.name),
            (&target::PROJECT, |o| &mut o.to),
            (&target::SESSION, |o| &mut o.session),
            (&KEY, |o| &mut o.key),
            (&REPLY_TO, |o| &mut o.reply_to),
            (&TIMEOUT, |o| &mut o.timeout),
            (&TO, |o| &mut o.to),
            (&WAIT, |o| &mut o.wait),
        ],
        operands: &[(Operand::new("TEXT", Count::AtMostOne), |o| &mut o.text)],
        conflicts: &[[&target::PROJECT, &TO]],
        run,
    },
};

#[derive(Default)]
struct Options {
    name: Option<Name>,
    to: Vec<OsString>,
    session: Option<Name>,
    key: Option<Name>,
    reply_to: Option<u64>,
    wait: bool,
    timeout: Option<Duration>,
    text: Option<OsString>,
}

/// An element of the JSON for several addresses.
#[derive(Serialize)]
struct Outcome<'a> {
    to: String,
    message: &'a Message,
    reply: Option<Message>,
}

fn run(options: Options, console: &mut Console) -> Result<Answer> {
    let patience = match options.timeout {
        Some(timeout) if options.wait || timeout.is_zero() => patience_within(timeout),
        timeout => timeout.unwrap_or(PATIENCE),
    };
    let timeout = options
        .wait
        .then(|| options.timeout.unwrap_or(DEFAULT_TIMEOUT));
    let addresses = options.to.clone();
    with_messenger(options.name, patience, console, |messenger, console| {
        let plan = messenger.plan(SendOptions {
            to: options.to,
            session: options.session.map(|name| name.0),
            key: options.key.map(|key| key.0),
            reply_to: options.reply_to,
            shows_sender: console.json,
        })?;
        let sent = messenger.send(&plan, content(options.text, console)?)?;
        print_warnings(messenger, console);
        match (&sent[..], timeout) {
            ([one], None) => console.report(&one.message, receipt(one, messenger))?,
            ([one], Some(timeout)) => wait_for_one(one, timeout, messenger, console)?,
            (several, _) => gather(several, &addresses, timeout, messenger, console)?,
        }
        Ok(Answer::Yes)
    })
}

fn content(operand: Option<OsString>, console: &Console) -> Result<String> {
    let mut bytes = Vec::new();
    if let Some(text) = operand.filter(|text| text != "-") {
        bytes = text.into_vec();
    } else {
        if io::stdin().is_terminal() {
            console.warn("send: reading the message from the terminal; end it with Ctrl-D");
        }
        let read = io::stdin()
            .take(MESSAGE_LIMIT as u64 + 1)
            .read_to_end(&mut bytes);
        read.map_err(|error| Error::io("standard input", &error))?;
    }
    check_content(&bytes)?;
    String::from_utf8(bytes).map_err(|_| Error::usage("message: not valid UTF-8"))
}

fn receipt(Sent { recipient, message }: &Sent, messenger: &Messenger) -> String {
    let mut line = format!("sent #{} to session {}", message.id, message.session_name);
    if messenger.book.here.home.as_ref() != Some(&recipient.project) {
        line += &format!(" of {}", recipient.project.root.display());
    }
    if let Some(to) = &message.to {
        line += &format!(", for {to}");
    }
    line
}

fn no_reply(from: &str, timeout: Duration) -> Error {
    let timeout = humantime::format_duration(timeout);
    Error::new(
        Code::Timeout,
        format!("send: no reply{from} within {timeout}"),
    )
}

fn wait_for_one(
    sent: &Sent,
    timeout: Duration,
    messenger: &mut Messenger,
    console: &mut Console,
) -> Result<()> {
    let answered = messenger.answer(sent, Instant::now() + timeout);
    let reply = match answered.and_then(|reply| reply.ok_or_else(|| no_reply("", timeout))) {
        Ok(reply) => reply,
        Err(error) if error.code == Code::Conflict => return Err(error),
        Err(error) => return Err(error.and(messenger.later_reply_hint(sent))),
    };
    if console.json {
        console.document(&reply)?;
    } else {
        transcript::print(&reply, console)?;
    }
    console.flush()?;
    messenger.acknowledge(&reply, &sent.recipient.project);
    Ok(())
}

/// Reports a message to several addresses, and with a `timeout`, their replies.
///
/// A reply stays in its journal, so asking for one after another costs no more than the slowest.
fn gather(
    sent: &[Sent],
    addresses: &[OsString],
    timeout: Option<Duration>,
    messenger: &mut Messenger,
    console: &mut Console,
) -> Result<()> {
    let deadline = timeout.map(|timeout| Instant::now() + timeout);
    let mut outcomes = Vec::new();
    for (sent, address) in sent.iter().zip(addresses) {
        let answered = deadline.map_or(Ok(None), |deadline| messenger.answer(sent, deadline));
        let reply = answered
            .inspect_err(|error| console.warn(error))
            .unwrap_or(None);
        match &reply {
            _ if console.json => {}
            Some(reply) => transcript::print(reply, console)?,
            None if deadline.is_none() => console.say(receipt(sent, messenger))?,
            None => {}
        }
        console.flush()?;
        outcomes.push(Outcome {
            to: address.to_string_lossy().into(),
            message: &sent.message,
            reply,
        });
    }
    if console.json {
        console.document(&outcomes)?;
        console.flush()?;
    }
    let mut silent = Vec::new();
    for (sent, outcome) in sent.iter().zip(&outcomes) {
        match &outcome.reply {
            Some(reply) => messenger.acknowledge(reply, &sent.recipient.project),
            None => silent.push(outcome.to.as_str()),
        }
    }
    match timeout.filter(|_| !silent.is_empty()) {
        Some(timeout) => {
            let error = no_reply(&format!(" from {}", silent.join(", ")), timeout);
            Err(error.and("; the message was stored, and `tala wait` gets later replies"))
        }
        None => Ok(()),
    }
}
