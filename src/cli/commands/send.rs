//! `tala send`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::target::{self, print_warnings, with_messenger};
use super::{content, transcript};
use crate::cli::output::console::Console;
use crate::cli::parse::{Answer, Command, CommandLine, Count, Flag, JSON, Name, Operand};
use crate::client::{PATIENCE, patience_within};
use crate::error::{Code, Error, Result};
use crate::mail::{DEFAULT_TIMEOUT, GatherOptions, Messenger, SendOptions, Sent};
use crate::remote::{self, send::Receipt};
use crate::session::{Kind, Reference};

const MOST_ADDRESSES: usize = 1000;

static TO: Flag = Flag::new("to", "Send to the agent or the project at ADDRESS.")
    .takes::<OsString>("ADDRESS")
    .completes(target::ADDRESSES)
    .more(
        "The default is everyone in the current project. It may be given up to 1000 times. Each \
         recipient gets the message once, and if one address is wrong, nothing is sent.",
    );
static SESSION: Flag = Flag::new("session", "Store the message in the session NAME.")
    .short('s')
    .takes::<Name>("NAME")
    .completes(target::SESSIONS)
    .more("The default is `general`, or in another project, the sender's name.");
static REPLY_TO: Flag = Flag::new(
    "reply-to",
    "Reply to the message REF, which answers it if you were asked.",
)
.takes::<Reference>("REF")
.more(
    "The reply goes to that message's sender alone, or if you sent it, to its recipient. It \
         needs no `--to`.",
);
static NOTE: Flag = Flag::new(
    "note",
    "With `--reply-to`, acknowledge a question or report progress.",
)
.more("The question stays open, and nobody is woken.");
static FAIL: Flag = Flag::new(
    "fail",
    "With `--reply-to`, close a question by saying that you cannot do it.",
);
static CANCEL: Flag = Flag::new(
    "cancel",
    "With `--reply-to`, withdraw a question that you have asked.",
)
.more("TEXT is then optional, and standard input is read only if TEXT is `-`.");
static FILE: Flag = Flag::new("file", "Send the text of the file PATH, in place of TEXT.")
    .takes::<PathBuf>("PATH")
    .more(
        "In a coding tool's shell it must be a regular file in /tmp or /var/tmp, outside any \
         project and the home directory, and reached by no link.",
    );
static KEY: Flag = Flag::new(
    "key",
    "Store the message only once, however often it is sent with KEY.",
)
.takes::<Name>("KEY")
.more(
    "A key belongs to one sender and one recipient in one session. It is an error to use it \
         again for other text.",
);
static ASK: Flag = Flag::new(
    "ask",
    "Send a question, and return without waiting for the answer.",
)
.more("With `--reply-to`, this asks back and leaves the first question open.");
static WAIT: Flag = Flag::new(
    "wait",
    "Send a question, wait for the answer, and print that.",
)
.short('w');
static TIMEOUT: Flag = Flag::new(
    "timeout",
    "With `--wait`, give up after this long (default 60s).",
)
.takes::<Duration>("DURATION")
.more(
    "The question stays open. Without `--wait`, this is how long the recipient's daemon may \
         take to store the message (default 10s).",
);

pub static SEND: Command = Command {
    name: "send",
    summary: "Send a message, from TEXT or standard input",
    page: "tala-send",
    flags: &[
        &target::AS,
        &ASK,
        &CANCEL,
        &FAIL,
        &FILE,
        &JSON,
        &KEY,
        &NOTE,
        &REPLY_TO,
        &SESSION,
        &TIMEOUT,
        &TO,
        &WAIT,
    ],
    operands: &[Operand::new::<OsString>("TEXT", Count::AtMostOne)],
    ..Command::new(run)
};

/// The kind that a flag asks for.
fn kind(line: &CommandLine) -> Result<Option<Kind>> {
    let mut given = [
        (&ASK, Kind::Question),
        (&WAIT, Kind::Question),
        (&NOTE, Kind::Note),
        (&FAIL, Kind::Failure),
        (&CANCEL, Kind::Cancel),
    ]
    .into_iter()
    .filter(|(flag, _)| line.has(flag));
    match (given.next(), given.next()) {
        (Some((one, _)), Some((other, _))) => Err(Error::usage(format!(
            "send: --{} and --{} do not go together",
            one.long, other.long
        ))),
        (Some((flag, kind)), _) if kind.is_reply() && !line.has(&REPLY_TO) => {
            Err(Error::usage(format!(
                "--{}: needs --reply-to, with the ref of the question",
                flag.long
            )))
        }
        (first, _) => Ok(first.map(|(_, kind)| kind)),
    }
}

fn run(line: &CommandLine, console: &mut Console) -> Result<Answer> {
    let timeout: Option<Duration> = line.last(&TIMEOUT)?;
    let waits = line.has(&WAIT);
    let patience = match timeout {
        Some(timeout) if waits || timeout.is_zero() => patience_within(timeout),
        timeout => timeout.unwrap_or(PATIENCE),
    };
    let to = line.all(&TO)?;
    if to.len() > MOST_ADDRESSES {
        let why = format!("--to: given more often than the limit of {MOST_ADDRESSES} times");
        return Err(Error::new(Code::TooLarge, why));
    }
    let mut wanted = SendOptions {
        to: to.clone(),
        session: line.last(&SESSION)?,
        key: line.last(&KEY)?,
        reply_to: line.last(&REPLY_TO)?,
        kind: kind(line)?,
        shows_sender: console.json,
    };
    let (text, file) = (line.operands.first().cloned(), line.last::<PathBuf>(&FILE)?);
    if text.is_some() && file.is_some() {
        return Err(Error::usage("send: give TEXT or --file, and not both"));
    }
    with_messenger(line, patience, console, |messenger, console| {
        let host_parts = remote::send::take_host_parts(&mut wanted, messenger)?;
        let mut claim = None;
        // An answer may come before the send has returned.
        let content = || {
            let content = match &file {
                Some(path) => content::of_file(path)?,
                None => content::of_operand(text, line.has(&CANCEL), console)?,
            };
            claim = waits.then(|| messenger.claim_answers()).flatten();
            Ok(content)
        };
        let (mut sent, is_array) = if host_parts.is_empty() {
            let plan = messenger.plan(wanted)?;
            let sent = messenger.send(&plan, content()?)?;
            (sent, plan.is_for_several())
        } else {
            let limit = target::host_timeout(timeout.unwrap_or_default(), patience);
            let mut sent = remote::send::send(&host_parts, wanted, content, limit, messenger)?;
            sent.sort_by_key(|it| to.iter().position(|to| *to == *it.to).unwrap_or(to.len()));
            let is_pattern = |to: &OsString| to.as_encoded_bytes().ends_with(b":*");
            (sent, to.len() > 1 || to.iter().any(is_pattern))
        };
        print_warnings(messenger, console);
        if waits {
            if !host_parts.is_empty() {
                remote::courier::keep_running(messenger.me()?)?;
            }
            let timeout = timeout.unwrap_or(DEFAULT_TIMEOUT);
            let options = GatherOptions {
                command: "send",
                timeout,
                deadline: Instant::now() + timeout,
                claim,
                is_streamed: !(console.json && is_array),
                shows_again: line.has(&KEY),
            };
            return transcript::gather(&mut sent, &options, messenger, console);
        } else if messenger.guest().is_some() {
            let receipts = sent.iter().map(|it| Receipt::new(it, messenger));
            console.document(&Vec::from_iter(receipts))?;
        } else if console.json && is_array {
            console.document(&sent)?;
        } else {
            for sent in &sent {
                console.report(&sent.message, receipt(sent, messenger))?;
            }
        }
        Ok(Answer::Yes)
    })
}

fn receipt(sent: &Sent, messenger: &Messenger<'_>) -> String {
    let (target, message) = (&sent.target, &sent.message);
    let mut line = format!(
        "sent {} to session {}",
        message.reference, message.session_name
    );
    if !messenger.is_here(&target.store) {
        line += &format!(" of {}", target.store.root.display());
    }
    if let Some(to) = &message.to {
        line += &format!(", for {to}");
    }
    if let Some(other) = &message.reply_to_ref {
        line += &match message.kind {
            Kind::Message => format!(", as a message that closes nothing, in reply to {other}"),
            Kind::Question => format!(", as a question back, which does not answer {other}"),
            Kind::Note => format!(", as a note, which does not answer {other}"),
            Kind::Answer => format!(", as an answer to {other}"),
            Kind::Failure => format!(", as the failure of {other}"),
            Kind::Cancel => format!(", which cancels {other}"),
        };
    }
    line
}
