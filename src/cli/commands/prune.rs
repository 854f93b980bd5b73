//! `tala prune`.

use std::ffi::OsString;
use std::time::Duration;

use serde::Serialize;

use super::target::{self, with_messenger};
use crate::cli::output::console::Console;
use crate::cli::parse::{Answer, Command, CommandLine, Flag, JSON, Name};
use crate::client::PATIENCE;
use crate::daemon;
use crate::error::{Code, Error, Result};
use crate::mail::{self, Tidied};
use crate::project::{Project, StateFile};
use crate::session::{Prune, Pruned, Reference};
use crate::text::plural;

static TO: Flag = Flag::new("to", "Prune the project at this address.")
    .takes::<OsString>("ADDRESS")
    .completes(target::ADDRESSES)
    .more("An agent's address is refused.");
static OLDER_THAN: Flag = Flag::new(
    "older-than",
    "Delete messages this old that have been read.",
)
.takes::<Duration>("DURATION")
.more(
    "A message stays until each agent that it names has read it or has its copy, and one for \
         everyone until anyone in its project has read it. It also stays while a running agent has \
         yet to read it. A question stays while it is open, or its answer unread.",
);
static SESSION: Flag = Flag::new("session", "Delete this session and its messages.")
    .short('s')
    .takes::<Name>("NAME")
    .completes(target::SESSIONS)
    .more("Their copies on this machine go too. With another filter, the session itself stays.");
static MESSAGE: Flag = Flag::new("message", "Delete the message with this ref or id.")
    .takes::<Reference>("REF")
    .more("Its copies on this machine go too. It may be repeated, within one project.");
static DAMAGED: Flag = Flag::new(
    "damaged",
    "Move damaged lines from the journal to `journal.damaged`.",
);
static DRY_RUN: Flag = Flag::new("dry-run", "Only count what would be deleted.");

pub static PRUNE: Command = Command {
    name: "prune",
    summary: "Delete messages for good",
    page: "tala-prune",
    flags: &[
        &DAMAGED,
        &DRY_RUN,
        &JSON,
        &MESSAGE,
        &OLDER_THAN,
        &SESSION,
        &TO,
    ],
    conflicts: &[
        [&DAMAGED, &MESSAGE],
        [&DAMAGED, &OLDER_THAN],
        [&DAMAGED, &SESSION],
    ],
    ..Command::new(run)
};

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    pruned: Pruned,
    copies: usize,
    stores: usize,
    dry_run: bool,
}

fn run(line: &CommandLine, console: &mut Console) -> Result<Answer> {
    let mut to: Vec<OsString> = line.all(&TO)?;
    let mut sessions = line.all(&SESSION)?;
    if to.len() > 1 || sessions.len() > 1 {
        return Err(Error::usage(
            "prune: give --to and --session once at most, and prune one after the other",
        ));
    }
    let to = to.pop();
    let messages: Vec<Reference> = line.all(&MESSAGE)?;
    let prune = Prune {
        older_than: line.last(&OLDER_THAN)?.as_ref().map(Duration::as_secs_f64),
        session: sessions.pop(),
        damaged: line.has(&DAMAGED),
        dry_run: line.has(&DRY_RUN),
        ..Prune::default()
    };
    if ![&OLDER_THAN, &SESSION, &MESSAGE, &DAMAGED]
        .iter()
        .any(|it| line.has(it))
    {
        return Err(Error::usage(
            "prune: say what to delete, with --older-than, --session, --message or --damaged",
        ));
    }
    with_messenger(line, PATIENCE, console, |messenger, console| {
        let is_aimed = to.is_some();
        let recipient = to
            .map(|address| messenger.book.resolve(&address))
            .transpose()?;
        if recipient.as_ref().is_some_and(|it| it.agent.is_some()) {
            let why = "--to: prune deletes everyone's messages, so give a project and not an agent";
            return Err(Error::usage(why));
        }
        let store = recipient.map(|recipient| recipient.project.store());
        let attempt = || messenger.prune(store.clone(), &messages, prune.clone());
        let (store, mut pruned, copies) = match attempt() {
            // No daemon starts on a damaged journal, so this process mends it.
            Err(error) if error.code == Code::Corrupt && prune.damaged && !prune.dry_run => {
                let store = store.clone().map_or_else(|| messenger.store(None), Ok)?;
                match daemon::repair(&store) {
                    Err(error) if error.code == Code::Running => attempt()?,
                    repaired => (store, repaired?, 0),
                }
            }
            pruned => pruned?,
        };
        // To name one worktree is to mean that alone.
        let is_worktree = |it: &Project| it.in_main_checkout().is_some();
        let is_narrowed = prune.session.is_some()
            || !messages.is_empty()
            || (is_aimed && store.project.as_ref().is_some_and(is_worktree));
        let mut tidied = Tidied::default();
        if prune.older_than.is_some() && !is_narrowed {
            tidied = mail::tidy(&store, &prune)?;
        }
        pruned.messages += tidied.messages;
        let aside = store.file(StateFile::Damaged);
        let messages = plural(pruned.messages, "message");
        let damaged_lines = plural(pruned.damaged_lines, "damaged line");
        let dry_run = prune.dry_run;
        let mut text = match (prune.damaged, dry_run) {
            (true, true) => format!("would set {damaged_lines} aside"),
            (true, false) => format!("set {damaged_lines} aside"),
            (false, true) => format!("would delete {messages}"),
            (false, false) => format!("deleted {messages}"),
        };
        match copies {
            0 => {}
            1 => text += " and 1 copy",
            _ => text += &format!(" and {copies} copies"),
        }
        if pruned.sessions > 0 {
            text += " and the session";
        }
        if tidied.stores > 0 {
            text += &format!(
                " and {} of removed checkouts",
                plural(tidied.stores, "store")
            );
        }
        if pruned.damaged_lines > 0 {
            text += &format!(" in {}", aside.display());
        } else if pruned.messages > 0 && aside.exists() {
            console.warn(format_args!(
                "{}: still holds the lines that were set aside; remove it if they must go too",
                aside.display()
            ));
        }
        console.report(
            &Report {
                pruned,
                copies,
                stores: tidied.stores,
                dry_run,
            },
            text,
        )?;
        Ok(Answer::Yes)
    })
}
