//! `tala prune`.

use std::ffi::OsString;
use std::time::Duration;

use serde::Serialize;

use super::target::{self, with_messenger};
use crate::cli::output::console::Console;
use crate::cli::parse::{Answer, Command, Flag, Name};
use crate::client::PATIENCE;
use crate::error::{Error, Result};
use crate::project::StateFile;
use crate::session::{Prune, Pruned, Reference};
use crate::text::plural;

static TO: Flag = Flag::new("to", "Prune the project at this address.")
    .takes("ADDRESS")
    .completes(target::ADDRESSES)
    .more("An agent's address is refused.");
static OLDER_THAN: Flag = Flag::new("older-than", "Delete messages this old that have been read.")
    .takes("DURATION").more("A message stays until each agent that it names has read it, and one for everyone until anyone has. A question stays while it is open, or its answer unread.");
static SESSION: Flag = Flag::new("session", "Delete this session and its messages.")
    .short('s')
    .takes("NAME")
    .completes(target::SESSIONS)
    .more("With another filter, the session itself stays.");
static MESSAGE: Flag = Flag::new("message", "Delete the message with this id or ref.")
    .takes("ID")
    .more("It may be repeated, within one project.");
static DAMAGED: Flag = Flag::new(
    "damaged",
    "Move damaged lines from the journal to `journal.damaged`.",
);
static DRY_RUN: Flag = Flag::new("dry-run", "Only count what would be deleted.");

pub static PRUNE: Command<Options> = Command {
    name: "prune",
    summary: "Delete messages for good",
    page: "tala-prune",
    flags: &[
        (&target::PROJECT, |o| &mut o.to),
        (&TO, |o| &mut o.to),
        (&DAMAGED, |o| &mut o.damaged),
        (&DRY_RUN, |o| &mut o.dry_run),
        (&MESSAGE, |o| &mut o.messages),
        (&OLDER_THAN, |o| &mut o.older_than),
        (&SESSION, |o| &mut o.sessions),
    ],
    conflicts: &[
        [&target::PROJECT, &TO],
        [&DAMAGED, &MESSAGE],
        [&DAMAGED, &OLDER_THAN],
        [&DAMAGED, &SESSION],
    ],
    ..Command::new(run)
};

#[derive(Default)]
pub struct Options {
    to: Vec<OsString>,
    older_than: Option<Duration>,
    sessions: Vec<Name>,
    messages: Vec<Reference>,
    damaged: bool,
    dry_run: bool,
}

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    pruned: Pruned,
    dry_run: bool,
}

fn run(mut options: Options, console: &mut Console) -> Result<Answer> {
    if options.to.len() > 1 || options.sessions.len() > 1 {
        return Err(Error::usage(
            "prune: give --to and --session once at most, and prune one after the other",
        ));
    }
    let to = options.to.pop();
    let prune = Prune {
        older_than: options.older_than.map(|age| age.as_secs_f64()),
        session: options.sessions.pop().map(|name| name.0),
        messages: options.messages.iter().map(|message| message.id).collect(),
        damaged: options.damaged,
        dry_run: options.dry_run,
        key: None,
    };
    if prune.older_than.is_none()
        && prune.session.is_none()
        && prune.messages.is_empty()
        && !prune.damaged
    {
        return Err(Error::usage(
            "prune: say what to delete, with --older-than, --session, --message or --damaged",
        ));
    }
    with_messenger(None, PATIENCE, console, |messenger, console| {
        let recipient = to.map(|address| messenger.resolve(&address)).transpose()?;
        if recipient.as_ref().is_some_and(|it| it.agent.is_some()) {
            let why = "--to: prune deletes everyone's messages, so give a project and not an agent";
            return Err(Error::usage(why));
        }
        let mut store = recipient.map(|recipient| recipient.project.store());
        if store.is_none() && options.messages.iter().any(Reference::is_bare) {
            store = Some(messenger.store(None)?);
        }
        for message in options.messages.iter().filter(|it| !it.is_bare()) {
            store = Some(messenger.holder(message, store.as_ref())?);
        }
        let store = store.map_or_else(|| messenger.store(None), Ok)?;
        let pruned = messenger.prune(&store, &prune)?;
        let aside = store.file(StateFile::Damaged);
        let messages = plural(pruned.messages, "message");
        let damaged_lines = plural(pruned.damaged_lines, "damaged line");
        let dry_run = prune.dry_run;
        let mut line = match (prune.damaged, dry_run) {
            (true, true) => format!("would set {damaged_lines} aside"),
            (true, false) => format!("set {damaged_lines} aside"),
            (false, true) => format!("would delete {messages}"),
            (false, false) => format!("deleted {messages}"),
        };
        if pruned.sessions > 0 {
            line += " and the session";
        }
        if pruned.damaged_lines > 0 {
            line += &format!(" in {}", aside.display());
        } else if pruned.messages > 0 && aside.exists() {
            console.warn(format_args!(
                "{}: still holds the lines that were set aside; remove it if they must go too",
                aside.display()
            ));
        }
        console.report(&Report { pruned, dry_run }, line)?;
        Ok(Answer::Yes)
    })
}
