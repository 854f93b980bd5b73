//! `tala registry scan` and `watch`. Each has its own snapshot, so the daemon takes no event away
//! from a cron job.

use std::time::{Duration, Instant};

use super::{PATH, Workspace};
use crate::cli::commands::{current_store, cwd};
use crate::cli::output::console::Console;
use crate::cli::parse::{Answer, Command, CommandLine, Flag, JSON};
use crate::client::{Client, PATIENCE};
use crate::error::Result;
use crate::os::files;
use crate::project::{Project, StateFile};
use crate::registry::{self, Condition, Event, EventKind, Extent, Selection, Snapshot, Subject};
use crate::time;
use crate::versioned::VersionedFile;

static SINCE: Flag =
    Flag::new("since", "Begin after the event with this number, not now.").takes::<u64>("SEQ");

pub static SCAN: Command = Command {
    name: "registry scan",
    summary: "Print what has changed since the last scan",
    page: "tala-registry",
    flags: &[&JSON, &PATH],
    ..Command::new(scan)
};

pub static WATCH: Command = Command {
    name: "registry watch",
    summary: "Print changes as they happen",
    page: "tala-registry",
    flags: &[&JSON, &SINCE],
    ..Command::new(watch)
};

/// How long one scan waits for another.
const LOCK_PATIENCE: Duration = Duration::from_secs(60);

/// It prints before it saves, and holds the lock over both, so a scan that is cut short repeats
/// events, and loses none.
fn scan(line: &CommandLine, console: &mut Console) -> Result<Answer> {
    let project = Project::require(&cwd()?)?;
    let settings = Workspace::new(line, Selection::default(), console)?.settings;
    project.store().prepare()?;
    let _lock = files::lock(&project.store().file(StateFile::ScanLock), LOCK_PATIENCE)?;
    let path = project.store().file(StateFile::Scan);
    let (mut snapshot, corruption) = Snapshot::open(&path)?;
    if let Some(error) = &corruption {
        console.warn(format_args!("{error}; rescanning"));
    }
    // There is one snapshot for the project, so what is read must not depend on the subfolder.
    let mut specs = registry::scan(&project.root, &settings, &Extent::default(), &[], None)?;
    let events = snapshot.advance(&mut specs);
    for event in &events {
        print(event, console)?;
    }
    console.flush()?;
    if !events.is_empty() || snapshot.has_new_readings || corruption.is_some() {
        snapshot.save(&path)?;
    }
    Ok(Answer::Yes)
}

fn watch(line: &CommandLine, console: &mut Console) -> Result<Answer> {
    let client = Client::new(current_store()?, PATIENCE);
    let mut since = line.last(&SINCE)?.map_or_else(|| client.last_event(), Ok)?;
    // Its `scan_complete` tells a script that the watch has begun.
    client.scan()?;
    loop {
        let feed = client.events(since, Instant::now() + time::FOREVER)?;
        for event in &feed.events {
            print(event, console)?;
        }
        console.flush()?;
        since = feed.seq;
    }
}

fn print(event: &Event, console: &mut Console) -> Result<()> {
    let line = match &event.what {
        EventKind::Added(subject) => describe("added", subject, &[]),
        EventKind::Removed(subject) => describe("removed", subject, &[]),
        EventKind::Modified {
            subject, fields, ..
        } => describe("modified", subject, fields),
        EventKind::ScanComplete {
            added,
            modified,
            removed,
            duration_ms,
            ..
        } => {
            let counts = format!("{added} added, {modified} modified, {removed} removed");
            format!("scan_complete {counts} in {duration_ms:.1}ms")
        }
    };
    console.report(event, format_args!("{} {line}", event.at))
}

fn describe(verb: &str, subject: &Subject, fields: &[String]) -> String {
    let mut line = format!("{verb} {} {}", subject.id, subject.path);
    if !fields.is_empty() {
        line += &format!(": {}", fields.join(", "));
    }
    let cause = subject.message.as_deref().unwrap_or_default();
    match subject.condition {
        Some(Condition::Broken) => format!("{line} (broken: {cause})"),
        Some(Condition::Mended) => format!("{line} (mended)"),
        None => line,
    }
}
