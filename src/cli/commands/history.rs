//! `tala history`.

use std::ffi::OsStr;
use std::time::Duration;

use super::target::{self, with_messenger};
use super::transcript::{self, Element, Form};
use crate::cli::output::console::Console;
use crate::cli::parse::{
    Answer, Argument, Command, CommandLine, Flag, HOST, HOST_TIMEOUT, JSON, Name,
};
use crate::client::PATIENCE;
use crate::error::{Error, Result};
use crate::mail::{Entry, Messenger, Scope, Selection, Timeline};
use crate::session::{Page, Reference};
use crate::time::{self, Timestamp};

/// How often `--follow` looks at the journals.
const LOOK_PERIOD: Duration = Duration::from_millis(500);

pub static ALL: Flag = Flag::new(
    "all",
    "Print the messages of every project, not only of this one.",
)
.short('a');
static SESSION: Flag = Flag::new("session", "Print only the messages of the session NAME.")
    .short('s')
    .takes::<Name>("NAME")
    .completes(target::SESSIONS);
static SINCE: Flag = Flag::new(
    "since",
    "Print only the messages since WHEN, a duration or a ref.",
)
.takes::<Since>("WHEN")
.more(
    "A duration needs a unit, as in `10m`, since a bare number is a message's id. With \
         `--all`, WHEN must be a duration.",
);
static ONELINE: Flag = Flag::new(
    "oneline",
    "Print each message on one line, with the start of its text.",
);
pub static FROM: Flag = Flag::new("from", "Print only the messages that NAME has sent.")
    .takes::<String>("NAME")
    .more("With `--all`, NAME may be an address.");
pub static MESSAGE: Flag = Flag::new(
    "message",
    "Print only the message REF, in whichever project it is.",
)
.takes::<Reference>("REF");
pub static LIMIT: Flag = Flag::new("limit", "Print only the last N messages.")
    .short('n')
    .takes::<usize>("N");
static FOLLOW: Flag = Flag::new(
    "follow",
    "With `--all`, keep running, and print each message as it comes.",
)
.short('f');
static UNANSWERED: Flag = Flag::new(
    "unanswered",
    "With `--all`, print only the questions that have no answer.",
);

pub static HISTORY: Command = Command {
    name: "history",
    summary: "Print the messages of this project, or of all",
    page: "tala-session",
    flags: &[
        &ALL,
        &target::AS,
        &FOLLOW,
        &FROM,
        &HOST,
        &HOST_TIMEOUT,
        &JSON,
        &LIMIT,
        &MESSAGE,
        &ONELINE,
        &SESSION,
        &SINCE,
        &target::TO,
        &UNANSWERED,
    ],
    conflicts: &[
        [&MESSAGE, &SESSION],
        [&MESSAGE, &FROM],
        [&MESSAGE, &SINCE],
        [&ALL, &MESSAGE],
        [&JSON, &ONELINE],
    ],
    ..Command::new(run)
};

enum Since {
    Message(Reference),
    Time(Timestamp),
}

impl Argument for Since {
    fn parse(what: &str, value: &OsStr) -> Result<Self> {
        let text = String::parse(what, value)?;
        let has_unit = text.ends_with(char::is_alphabetic);
        match (text.parse(), time::parse_duration(&text)) {
            (Ok(message), _) => Ok(Self::Message(message)),
            (_, Some(duration)) if has_unit => Ok(Self::Time(Timestamp::now().minus(duration))),
            _ => {
                let expected = "a ref, an id, which is a whole number, or a duration such as 10m";
                Err(Error::usage(format!("{what}: `{text}` is not {expected}")))
            }
        }
    }
}

fn run(line: &CommandLine, console: &mut Console) -> Result<Answer> {
    if !line.has(&ALL) && (line.has(&FOLLOW) || line.has(&UNANSWERED)) {
        return Err(Error::usage(
            "history: --follow and --unanswered need --all",
        ));
    }
    let (after, not_before) = match line.last(&SINCE)? {
        Some(Since::Message(_)) if line.has(&ALL) => {
            return Err(Error::usage(
                "history: with --all, --since takes a duration such as 10m",
            ));
        }
        Some(Since::Message(message)) => (Some(message), None),
        Some(Since::Time(time)) => (None, Some(time)),
        None => (None, None),
    };
    let is_one_session = [&MESSAGE, &SESSION, &target::TO]
        .iter()
        .any(|it| line.has(it));
    with_messenger(line, PATIENCE, console, |messenger, console| {
        let scope = match target::address(line)? {
            address if line.has(&ALL) => address.map_or(Scope::All, Scope::Sessions),
            _ if is_one_session => {
                return print_session(after, not_before, line, messenger, console);
            }
            _ => Scope::Project(after),
        };
        print_timeline(scope, not_before, line, messenger, console)
    })
}

pub fn form(line: &CommandLine) -> Form {
    if line.has(&ONELINE) {
        Form::Line
    } else {
        Form::Whole
    }
}

fn print_session(
    after: Option<Reference>,
    not_before: Option<Timestamp>,
    line: &CommandLine,
    messenger: &Messenger<'_>,
    console: &mut Console,
) -> Result<Answer> {
    let page = Page {
        since: after.as_ref().map_or(0, |it| it.id),
        from: line.last(&FROM)?,
        limit: line.last(&LIMIT)?,
    };
    let session: Option<String> = line.last(&SESSION)?;
    let to = target::address(line)?;
    let to = to.as_deref();
    let mut messages = match &line.last(&MESSAGE)? {
        Some(wanted) => vec![messenger.message(wanted, to)?],
        None => {
            let store = messenger.store(to)?;
            if let Some(after) = after.filter(|it| !it.is_bare()) {
                messenger.holder(&after, Some(&store))?;
            }
            messenger.history(&store, session.as_deref(), &page)?
        }
    };
    messages.retain(|it| not_before.is_none_or(|time| it.timestamp >= time));
    if console.json {
        console.document(&messages)?;
    } else {
        for message in &messages {
            transcript::print(message, form(line), console)?;
        }
    }
    Ok((!messages.is_empty() || page.from.is_none()).into())
}

fn print_timeline(
    scope: Scope,
    not_before: Option<Timestamp>,
    line: &CommandLine,
    messenger: &Messenger<'_>,
    console: &mut Console,
) -> Result<Answer> {
    let selection = Selection {
        scope,
        not_before,
        session: line.last(&SESSION)?,
        from: line.last(&FROM)?,
        unanswered: line.has(&UNANSWERED),
        limit: line.last(&LIMIT)?,
        shows_addresses: !console.json,
    };
    let must_match = line.has(&FROM) || line.has(&SESSION);
    let mut timeline = Timeline::new(messenger, selection)?;
    if line.has(&FOLLOW) {
        return follow(timeline, line, console);
    }
    let mut count = 0;
    timeline.read_on(messenger, |entry| {
        count += 1;
        if !console.json {
            return print_entry(&entry, form(line), console);
        }
        console.text(if count == 1 { "[" } else { "," })?;
        console.value(&element(&entry))
    })?;
    if console.json {
        console.text(if count == 0 { "[]\n" } else { "]\n" })?;
    }
    Ok(match timeline.has_gap {
        true => Answer::Status(2),
        false => Answer::from(count > 0 || !must_match),
    })
}

fn follow(mut timeline: Timeline, line: &CommandLine, console: &mut Console) -> Result<Answer> {
    loop {
        // Worktrees come and go, so each look gets a new messenger, with current addresses.
        with_messenger(line, PATIENCE, console, |messenger, console| {
            timeline.read_on(messenger, |entry| match console.json {
                true => console.document(&element(&entry)),
                false => print_entry(&entry, form(line), console),
            })
        })?;
        if !console.pause(LOOK_PERIOD)? {
            return Ok(Answer::Yes);
        }
        timeline.refresh();
    }
}

fn element(entry: &Entry) -> Element<'_> {
    let mut element = Element::new(&entry.message, &entry.project, entry.status);
    element.copy = entry.is_on_host;
    element
}

fn print_entry(entry: &Entry, form: Form, console: &mut Console) -> Result<()> {
    let place = || entry.address.clone().unwrap_or_default();
    transcript::print_with(&entry.message, place, entry.status, form, console)
}
