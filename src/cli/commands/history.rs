//! `tala history`.

use std::time::Duration;

use super::target::{self, TargetOptions, with_messenger};
use super::transcript::{self, Element};
use crate::cli::output::console::Console;
use crate::cli::parse::{Answer, Command, Flag, Name};
use crate::client::PATIENCE;
use crate::error::{Error, Result};
use crate::mail::{Chronicle, Entry, Messenger, Selection};
use crate::session::{Page, Reference};

/// How often `--follow` looks at the journals.
const LOOK_PERIOD: Duration = Duration::from_millis(500);

static ALL: Flag = Flag::new("all", "Print every session of every project, by time.").short('a');
static SINCE: Flag = Flag::new("since", "Only messages after this id.").takes("ID");
static FROM: Flag = Flag::new("from", "Only messages from this sender.")
    .takes("NAME")
    .more("With `--all` it may be an address.");
static MESSAGE: Flag = Flag::new(
    "message",
    "Only the message with this id or ref, in any session.",
)
.takes("ID");
static LIMIT: Flag = Flag::new("limit", "Only the last N messages.")
    .short('n')
    .takes("N");
static FOLLOW: Flag = Flag::new(
    "follow",
    "With `--all`, go on printing messages as they come.",
)
.short('f');
static UNANSWERED: Flag = Flag::new("unanswered", "With `--all`, only unanswered questions.");

pub static HISTORY: Command<Options> = Command {
    name: "history",
    summary: "Print a session's transcript, or everyone's",
    page: "tala-session",
    hosts: true,
    flags: &[
        (&target::AS, |o| &mut o.target.name),
        (&target::PROJECT, |o| &mut o.target.to),
        (&target::TO, |o| &mut o.target.to),
        (&target::SESSION, |o| &mut o.session),
        (&ALL, |o| &mut o.all),
        (&FOLLOW, |o| &mut o.follow),
        (&FROM, |o| &mut o.from),
        (&LIMIT, |o| &mut o.limit),
        (&MESSAGE, |o| &mut o.message),
        (&SINCE, |o| &mut o.since),
        (&UNANSWERED, |o| &mut o.unanswered),
    ],
    conflicts: &[
        [&target::PROJECT, &target::TO],
        [&MESSAGE, &target::SESSION],
        [&MESSAGE, &FROM],
        [&MESSAGE, &SINCE],
        [&ALL, &MESSAGE],
        [&ALL, &SINCE],
    ],
    ..Command::new(run)
};

#[derive(Default)]
pub struct Options {
    target: TargetOptions,
    session: Option<Name>,
    all: bool,
    follow: bool,
    unanswered: bool,
    from: Option<String>,
    limit: Option<usize>,
    message: Option<Reference>,
    since: Option<u64>,
}

fn run(mut options: Options, console: &mut Console) -> Result<Answer> {
    if !options.all && (options.follow || options.unanswered) {
        return Err(Error::usage(
            "history: --follow and --unanswered need --all",
        ));
    }
    let print = if options.all {
        print_all
    } else {
        print_session
    };
    let name = options.target.name.take();
    with_messenger(name, PATIENCE, console, |messenger, console| {
        print(options, messenger, console)
    })
}

fn print_session(
    options: Options,
    messenger: &Messenger<'_>,
    console: &mut Console,
) -> Result<Answer> {
    let page = Page {
        since: options.since.unwrap_or(0),
        from: options.from,
        limit: options.limit,
    };
    let session = options.session.map(|name| name.0);
    let to = options.target.to.as_deref();
    let messages = match &options.message {
        Some(wanted) => vec![messenger.message(&messenger.store_with(wanted, to)?, wanted)?],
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

fn print_all(options: Options, messenger: &Messenger<'_>, console: &mut Console) -> Result<Answer> {
    let must_match = options.from.is_some() || options.session.is_some();
    let selection = Selection {
        address: options.target.to,
        session: options.session.map(|name| name.0),
        from: options.from,
        unanswered: options.unanswered,
        limit: options.limit,
    };
    let mut chronicle = Chronicle::new(messenger.book, selection)?;
    if options.follow {
        return follow(chronicle, console);
    }
    let mut count = 0;
    chronicle.read_on(messenger, |entry| {
        count += 1;
        if !console.json {
            return print_entry(&entry, messenger, console);
        }
        console.text(if count == 1 { "[" } else { "," })?;
        console.value(&element(&entry))
    })?;
    if console.json {
        console.text(if count == 0 { "[]\n" } else { "]\n" })?;
    }
    Ok(match chronicle.has_gap {
        true => Answer::Status(2),
        false => Answer::from(count > 0 || !must_match),
    })
}

fn follow(mut chronicle: Chronicle, console: &mut Console) -> Result<Answer> {
    loop {
        // Worktrees come and go, so each look words its addresses afresh.
        with_messenger(None, PATIENCE, console, |messenger, console| {
            chronicle.read_on(messenger, |entry| match console.json {
                true => console.document(&element(&entry)),
                false => print_entry(&entry, messenger, console),
            })
        })?;
        if !console.pause(LOOK_PERIOD)? {
            return Ok(Answer::Yes);
        }
        chronicle.refresh();
    }
}

fn element<'a>(entry: &'a Entry<'_>) -> Element<'a> {
    let mut element = Element::new(&entry.message, entry.store, entry.status);
    element.copy = entry.is_copy;
    element
}

fn print_entry(entry: &Entry<'_>, messenger: &Messenger<'_>, console: &mut Console) -> Result<()> {
    let everyone = || messenger.address(entry.store, None);
    let to = entry.message.to.clone().unwrap_or_else(everyone);
    let heading = transcript::heading(&entry.message, &to, entry.status);
    transcript::print_under(&heading, &entry.message, console)
}
