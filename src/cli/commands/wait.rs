//! `tala wait`.

use std::borrow::Cow;
use std::time::{Duration, Instant};

use serde::Serialize;

use super::aim::Aim;
use super::aim::{self, TargetOptions};
use super::transcript;
use crate::cli::output::console::Console;
use crate::cli::parse::{Answer, Command, Flag, Handler, Name};
use crate::client::{Client, Delivery, Mailbox, Vigil, patience_within};
use crate::error::{Code, Error, Result};
use crate::session::{Inbox, Message};
use crate::time;

static WAIT_SESSION: Flag = Flag::new("session", "Only messages in sessions of this name.")
    .short('s')
    .takes("NAME");
static WAIT_TIMEOUT: Flag = Flag::new(
    "timeout",
    "Give up after so long (default 60s); 0 only checks.",
)
.takes("DURATION")
.more("With `--follow` there is no limit unless this is given.");
static FOLLOW: Flag = Flag::new("follow", "Go on printing messages as they come.")
    .short('f')
    .more("With `--json`, each is one line.");

pub static WAIT: Command = Command {
    name: "wait",
    summary: "Print unread messages, or wait for one",
    page: "tala-wait",
    json: true,
    handler: &Handler::<Options> {
        flags: &[
            (&aim::AS, |o| &mut o.target.name),
            (&aim::PROJECT, |o| &mut o.target.to),
            (&aim::TO, |o| &mut o.target.to),
            (&WAIT_SESSION, |o| &mut o.session),
            (&FOLLOW, |o| &mut o.follow),
            (&WAIT_TIMEOUT, |o| &mut o.timeout),
        ],
        conflicts: &[[&aim::PROJECT, &aim::TO]],
        ..Handler::new(run)
    },
};

#[derive(Default)]
struct Options {
    target: TargetOptions,
    session: Option<Name>,
    follow: bool,
    timeout: Option<Duration>,
}

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

/// A message, and the project to answer it in.
#[derive(Serialize)]
struct Received<'a> {
    #[serde(flatten)]
    message: &'a Message,
    project: Cow<'a, str>,
}

fn run(options: Options, console: &mut Console) -> Result<Answer> {
    let follows = options.follow;
    let timeout = options.timeout.unwrap_or(if follows {
        time::FOREVER
    } else {
        DEFAULT_TIMEOUT
    });
    let aim = Aim::new(&options.target, patience_within(timeout))?;
    let reader = aim.agent()?;
    let inbox = Inbox {
        reader: reader.clone(),
        session: options.session.map(|name| name.0),
        ..Inbox::default()
    };
    let vigil = Vigil {
        inbox,
        with_contacts: !aim.is_abroad(),
        follows,
        deadline: Instant::now() + timeout,
    };
    let (mut mailbox, mut any) = (Mailbox::open(aim.client.clone(), vigil)?, false);
    while follows || !any {
        let deliveries = mailbox.next(&mut |error| console.warn(error))?;
        if deliveries.is_empty() && any {
            break;
        }
        print(&deliveries, &aim, follows, console)?;
        if deliveries.is_empty() {
            let why = format!(
                "wait: no message for {reader} from anyone else within {}",
                humantime::format_duration(timeout)
            );
            return Err(Error::new(Code::Timeout, why));
        }
        console.flush()?;
        let marked = deliveries
            .iter()
            .map(|delivery| mark_read(&delivery.client, &reader, &delivery.messages));
        // Every one is tried. A follower cannot go on after a failure, because the same messages would come at once.
        for error in marked.filter_map(Result::err).collect::<Vec<_>>() {
            if follows {
                return Err(error);
            }
            console.warn(error);
        }
        any = true;
    }
    Ok(Answer::Yes)
}

/// Marks messages that have been printed.
pub fn mark_read(client: &Client, reader: &str, messages: &[Message]) -> Result<()> {
    let unmarked = |error: Error| {
        Error::new(
            error.code,
            format!("not marked read, so it will come again: {error}"),
        )
    };
    client.mark_read(reader, messages).map_err(unmarked)
}

fn print(deliveries: &[Delivery], aim: &Aim, follows: bool, console: &mut Console) -> Result<()> {
    let mut queues: Vec<_> = deliveries
        .iter()
        .map(|delivery| {
            (
                &delivery.client.project,
                delivery.messages.iter().peekable(),
            )
        })
        .collect();
    // Merged by time, not sorted, so that a clock that was set back cannot reorder one project's messages.
    let merged = std::iter::from_fn(|| {
        let heads = queues
            .iter_mut()
            .filter_map(|(project, queue)| Some((queue.peek()?.timestamp, *project, queue)));
        let (_, project, queue) = heads.min_by_key(|&(at, project, _)| (at, project))?;
        Some((project, queue.next()?))
    });
    if !console.json {
        return { merged }.try_for_each(|(project, message)| {
            transcript::print_with_reply(message, project, aim, console)
        });
    }
    let received: Vec<_> = merged
        .map(|(project, message)| Received {
            message,
            project: project.root.to_string_lossy(),
        })
        .collect();
    if follows {
        received.iter().try_for_each(|one| console.document(one))
    } else {
        console.document(&received)
    }
}
