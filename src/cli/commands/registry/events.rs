//! `tala registry scan` and `watch`. Each has its own ledger, so the daemon takes no event away from a cron job.

use std::time::{Duration, Instant};

use super::PATH;
use super::Place;
use crate::cli::commands::cwd;
use crate::cli::output::console::Console;
use crate::cli::parse::{Answer, Command, Flag, Handler};
use crate::client::{Client, PATIENCE};
use crate::error::Result;
use crate::os::files;
use crate::project::{Project, StateFile};
use crate::registry::{self, Event, Happening, Ledger, Subject};
use crate::time;
use crate::versioned::VersionedFile;
use std::path::PathBuf;

static SINCE: Flag =
    Flag::new("since", "Begin after the event with this number, not now.").takes("SEQ");

pub static SCAN: Command = Command {
    name: "registry scan",
    summary: "Print what has changed since the last scan",
    page: "tala-registry",
    json: true,
    handler: &Handler::<Vec<PathBuf>> {
        flags: &[(&PATH, |paths| paths)],
        ..Handler::new(scan)
    },
};

pub static WATCH: Command = Command {
    name: "registry watch",
    summary: "Print changes as they happen",
    page: "tala-registry",
    json: true,
    handler: &Handler::<Option<u64>> {
        flags: &[(&SINCE, |since| since)],
        ..Handler::new(watch)
    },
};

/// How long one scan waits for another.
const LOCK_PATIENCE: Duration = Duration::from_secs(60);

/// It prints before it saves, and holds the lock over both: a scan that is cut short repeats events, and loses none.
fn scan(paths: Vec<PathBuf>, console: &mut Console) -> Result<Answer> {
    let (project, place) = (Project::require(&cwd()?)?, Place::new(&paths, console)?);
    project.prepare_state()?;
    let _lock = files::lock(&project.state(StateFile::ScanLock), LOCK_PATIENCE)?;
    let path = project.state(StateFile::Scan);
    let (mut ledger, corruption) = Ledger::open(&path)?;
    corruption
        .as_ref()
        .inspect(|error| console.warn(format_args!("{error}; rescanning")));
    let events = ledger.advance(registry::scan(
        &place.root,
        &place.settings,
        &ledger.entries,
        &mut |_, _| {},
    )?);
    events.iter().try_for_each(|event| print(event, console))?;
    console.flush()?;
    if !events.is_empty() || corruption.is_some() {
        ledger.save(&path)?;
    }
    Ok(Answer::Yes)
}

fn watch(since: Option<u64>, console: &mut Console) -> Result<Answer> {
    let client = Client::new(Project::require(&cwd()?)?, PATIENCE);
    let mut since = since.map_or_else(|| client.last_event(), Ok)?;
    // Its `scan_complete` tells a script that the watch has begun.
    client.scan()?;
    loop {
        let feed = client.events(since, Instant::now() + time::FOREVER)?;
        feed.events
            .iter()
            .try_for_each(|event| print(event, console))?;
        console.flush()?;
        since = feed.seq;
    }
}

fn print(event: &Event, console: &mut Console) -> Result<()> {
    let about = |verb: &str, subject: &Subject| format!("{verb} {} {}", subject.id, subject.path);
    let line = match &event.what {
        Happening::Added(subject) => about("added", subject),
        Happening::Removed(subject) => about("removed", subject),
        Happening::Modified {
            subject, fields, ..
        } if fields.is_empty() => about("modified", subject),
        Happening::Modified {
            subject, fields, ..
        } => format!("{}: {}", about("modified", subject), fields.join(", ")),
        Happening::ScanComplete {
            added,
            modified,
            removed,
            duration_ms,
            ..
        } => {
            format!(
                "scan_complete {added} added, {modified} modified, {removed} removed in {duration_ms:.1}ms"
            )
        }
    };
    console.report(event, format_args!("{} {line}", event.at))
}
