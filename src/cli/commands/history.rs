//! `tala history`.

use std::time::Duration;

use super::target::{self, with_messenger};
use super::transcript::{self, Element};
use crate::cli::output::console::Console;
use crate::cli::parse::{Answer, Command, CommandLine, Flag, HOST, HOST_TIMEOUT, JSON};
use crate::client::PATIENCE;
use crate::error::{Error, Result};
use crate::mail::{Entry, Messenger, Selection, Timeline};
use crate::session::{Page, Reference};

/// How often `--follow` looks at the journals.
const LOOK_PERIOD: Duration = Duration::from_millis(500);

pub static ALL: Flag =
    Flag::new("all", "Print every session of every project, by time.").short('a');
static SINCE: Flag = Flag::new("since", "Only messages after this id.").takes::<u64>("ID");
pub static FROM: Flag = Flag::new("from", "Only messages from this sender.")
    .takes::<String>("NAME")
    .more("With `--all` it may be an address.");
pub static MESSAGE: Flag = Flag::new(
    "message",
    "Only the message with this id or ref, in any session.",
)
.takes::<Reference>("ID");
pub static LIMIT: Flag = Flag::new("limit", "Only the last N messages.")
    .short('n')
    .takes::<usize>("N");
static FOLLOW: Flag = Flag::new(
    "follow",
    "With `--all`, go on printing messages as they come.",
)
.short('f');
static UNANSWERED: Flag = Flag::new("unanswered", "With `--all`, only unanswered questions.");

pub static HISTORY: Command = Command {
    name: "history",
    summary: "Print a session's transcript, or everyone's",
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
        &target::SESSION,
        &SINCE,
        &target::TO,
        &UNANSWERED,
    ],
    conflicts: &[
        [&MESSAGE, &target::SESSION],
        [&MESSAGE, &FROM],
        [&MESSAGE, &SINCE],
        [&ALL, &MESSAGE],
        [&ALL, &SINCE],
    ],
    ..Command::new(run)
};

fn run(line: &CommandLine, console: &mut Console) -> Result<Answer> {
    if !line.has(&ALL) && (line.has(&FOLLOW) || line.has(&UNANSWERED)) {
        return Err(Error::usage(
            "history: --follow and --unanswered need --all",
        ));
    }
    with_messenger(line, PATIENCE, console, |messenger, console| {
        if line.has(&ALL) {
            print_all(line, messenger, console)
        } else {
            print_session(line, messenger, console)
        }
    })
}

fn print_session(
    line: &CommandLine,
    messenger: &Messenger<'_>,
    console: &mut Console,
) -> Result<Answer> {
    let page = Page {
        since: line.last(&SINCE)?.unwrap_or(0),
        from: line.last(&FROM)?,
        limit: line.last(&LIMIT)?,
    };
    let session: Option<String> = line.last(&target::SESSION)?;
    let to = target::address(line)?;
    let to = to.as_deref();
    let messages = match &line.last(&MESSAGE)? {
        Some(wanted) => vec![messenger.message(wanted, to)?],
        None => messenger.history(&messenger.store(to)?, session.as_deref(), &page)?,
    };
    if console.json {
        console.document(&messages)?;
    } else {
        for message in &messages {
            transcript::print(message, console)?;
        }
    }
    Ok((!messages.is_empty() || page.from.is_none()).into())
}

fn print_all(
    line: &CommandLine,
    messenger: &Messenger<'_>,
    console: &mut Console,
) -> Result<Answer> {
    let selection = Selection {
        address: target::address(line)?,
        session: line.last(&target::SESSION)?,
        from: line.last(&FROM)?,
        unanswered: line.has(&UNANSWERED),
        limit: line.last(&LIMIT)?,
        shows_addresses: !console.json,
    };
    let must_match = line.has(&FROM) || line.has(&target::SESSION);
    let mut timeline = Timeline::new(messenger, selection)?;
    if line.has(&FOLLOW) {
        return follow(timeline, line, console);
    }
    let mut count = 0;
    timeline.read_on(messenger, |entry| {
        count += 1;
        if !console.json {
            return print_entry(&entry, console);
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
                false => print_entry(&entry, console),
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

fn print_entry(entry: &Entry, console: &mut Console) -> Result<()> {
    let place = || entry.address.clone().unwrap_or_default();
    transcript::print_with(&entry.message, place, entry.status, console)
}
