//! `tala send`.

use std::io::{self, IsTerminal, Read};
use std::os::unix::ffi::OsStrExt;
use std::time::{Duration, Instant};

use super::aim::{self, TargetOptions};
use super::aim::{Aim, quote};
use super::transcript;
use super::wait::{DEFAULT_TIMEOUT, mark_read};
use crate::cli::output::console::Console;
use crate::cli::parse::{Answer, Command, Count, Flag, Handler, Name, Operand};
use crate::client::{PATIENCE, patience_within};
use crate::error::{Code, Error, Result};
use crate::os::files;
use crate::project::Contacts;
use crate::session::{Draft, Inbox, MESSAGE_LIMIT, Message, check_content};
use crate::time;

static KEY: Flag = Flag::new("key", "Make a retry with the same KEY harmless.")
    .takes("KEY")
    .more("A key belongs to one sender in one session, and never expires. Using it again for other text is an error.");
static WAIT: Flag = Flag::new("wait", "Wait for the reply, and print that.")
    .short('w')
    .more("The reply is the next message in the session from someone else.");
static REPLY_TIMEOUT: Flag = Flag::new("timeout", "Limit the wait for the reply (default 60s).")
    .takes("DURATION")
    .more("Without `--wait`, it limits the wait for the daemon (default 10s).");

pub static SEND: Command = Command {
    name: "send",
    summary: "Send a message, from TEXT or standard input",
    page: "tala-send",
    json: true,
    handler: &Handler::<Options> {
        flags: &[
            (&aim::AS, |o| &mut o.target.name),
            (&aim::PROJECT, |o| &mut o.target.to),
            (&aim::TO, |o| &mut o.target.to),
            (&aim::SESSION, |o| &mut o.session),
            (&KEY, |o| &mut o.key),
            (&WAIT, |o| &mut o.wait),
            (&REPLY_TIMEOUT, |o| &mut o.timeout),
        ],
        operands: &[(Operand::new("TEXT", Count::AtMostOne), |o| &mut o.text)],
        conflicts: &[[&aim::PROJECT, &aim::TO]],
        run: run,
    },
};

#[derive(Default)]
struct Options {
    target: TargetOptions,
    session: Option<Name>,
    key: Option<Name>,
    wait: bool,
    timeout: Option<Duration>,
    text: Option<std::ffi::OsString>,
}

fn run(options: Options, console: &mut Console) -> Result<Answer> {
    let (timeout, waits) = (options.timeout, options.wait);
    let patience = timeout.filter(|timeout| !waits && !timeout.is_zero());
    let aim = Aim::new(
        &options.target,
        patience.unwrap_or_else(|| timeout.map_or(PATIENCE, patience_within)),
    )?;
    let (sender, session) = (aim.agent()?, aim.session(options.session)?);
    let key = options
        .key
        .map_or_else(files::random_hex, |key| Ok(key.0))?;
    let draft = Draft {
        content: content(options.text, console)?,
        sender,
        idempotency_key: Some(key),
    };
    let message = store(&aim, &session, &draft, console)?;
    if !waits {
        let place = if aim.is_abroad() {
            format!(" of {}", aim.client.project.root.display())
        } else {
            String::new()
        };
        console.report(
            &message,
            format_args!("sent #{} to session {session}{place}", message.id),
        )?;
        return Ok(Answer::Yes);
    }
    let reply = reply_to(&message, &aim, timeout.unwrap_or(DEFAULT_TIMEOUT))?;
    if console.json {
        console.document(&reply)?;
    } else {
        transcript::print(&reply, console)?;
    }
    console.flush()?;
    mark_read(&aim.client, &draft.sender, &[reply]).unwrap_or_else(|error| console.warn(error));
    Ok(Answer::Yes)
}

fn content(text: Option<std::ffi::OsString>, console: &Console) -> Result<String> {
    let mut bytes = Vec::new();
    match text.filter(|text| text != "-") {
        Some(text) => bytes.extend(text.as_bytes()),
        None => {
            if io::stdin().is_terminal() {
                console.warn("send: reading the message from the terminal; end it with Ctrl-D");
            }
            let read = io::stdin()
                .take(MESSAGE_LIMIT as u64 + 1)
                .read_to_end(&mut bytes);
            read.map_err(|error| Error::io("standard input", &error))?;
        }
    }
    check_content(&bytes)?;
    String::from_utf8(bytes).map_err(|_| Error::usage("message: not valid UTF-8"))
}

fn store(aim: &Aim, session: &str, draft: &Draft, console: &Console) -> Result<Message> {
    let (target, sender) = (&aim.client.project, &draft.sender);
    if aim.is_abroad() && target.name().is_ok_and(|name| name == *sender) {
        console.warn(format_args!(
            "{sender}: that project has this name too, so its `tala wait` takes the message for its own; use --as"
        ));
    }
    let unsent = |Error { code, message }| Error::new(code, message + "; the message was not sent");
    let id = aim.client.create(session).map_err(unsent)?.session_id;
    // Noted before the send, so that no crash leaves a reply where `wait` does not look.
    let home = aim.home.as_ref().filter(|_| aim.is_abroad());
    let remember = |sent| {
        home.map_or(Ok(()), |home| {
            Contacts::remember(home, sender, target, sent)
        })
    };
    let forgotten = |error| {
        console.warn(format_args!(
            "{error}; only `{}` will get a reply",
            aim.command("wait", target)
        ))
    };
    let remembered = remember(None).map_err(forgotten).is_ok();
    let message = aim
        .client
        .send(id, draft)
        .map_err(|Error { code, message }| {
            let key = quote(draft.idempotency_key.as_deref().unwrap_or_default());
            let next = match code {
                Code::Closed => format!(": {} {}", aim.command("reopen", target), quote(session)),
                Code::Unresponsive | Code::Unavailable => {
                    format!("; it may yet store the message, so retry with --key {key}")
                }
                _ => String::new(),
            };
            Error::new(code, message + &next)
        })?;
    if remembered && let Err(error) = remember(Some(message.timestamp)) {
        console.warn(error);
    }
    Ok(message)
}

fn reply_to(message: &Message, aim: &Aim, timeout: Duration) -> Result<Message> {
    let (reader, session) = (message.sender.clone(), Some(message.session_name.clone()));
    let (inbox, deadline) = (
        Inbox {
            reader,
            session,
            after: Some(message.id),
            ..Inbox::default()
        },
        Instant::now() + timeout,
    );
    let stored = |error: Error| {
        let wait = aim.command("wait", aim.home.as_ref().unwrap_or(&aim.client.project));
        Error::new(
            error.code,
            format!(
                "{error}; the message was stored as #{}, and `{wait}` gets a later reply",
                message.id
            ),
        )
    };
    loop {
        if let Some(reply) = aim
            .client
            .inbox(&inbox, Some(deadline))
            .map_err(stored)?
            .pop()
        {
            return Ok(reply);
        }
        if time::left(deadline).is_none() {
            return Err(stored(Error::new(
                Code::Timeout,
                format!(
                    "send: no reply within {}",
                    humantime::format_duration(timeout)
                ),
            )));
        }
    }
}
