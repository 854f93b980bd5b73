//! `tala wait`.

use std::borrow::Cow;
use std::time::{Duration, Instant};

use serde::Serialize;

use super::aim::Aim;
use super::transcript;
use crate::cli::Answer;
use crate::cli::output::console::Console;
use crate::cli::parse::args::Args;
use crate::cli::parse::flags::{FOLLOW, WAIT_SESSION, WAIT_TIMEOUT};
use crate::client::{Client, Delivery, Mailbox, Vigil, patience_within};
use crate::error::{Code, Error, Result};
use crate::session::{Inbox, Message};
use crate::time;

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

/// A message, and the project to answer it in.
#[derive(Serialize)]
struct Received<'a> {
    #[serde(flatten)]
    message: &'a Message,
    project: Cow<'a, str>,
}

pub fn run(args: &Args, console: &mut Console) -> Result<Answer> {
    let follows = args.has(&FOLLOW);
    let timeout = args.duration(&WAIT_TIMEOUT)?.unwrap_or(if follows {
        time::FOREVER
    } else {
        DEFAULT_TIMEOUT
    });
    let aim = Aim::new(args, patience_within(timeout))?;
    let reader = aim.agent()?;
    let inbox = Inbox {
        reader: reader.clone(),
        session: args.text(&WAIT_SESSION)?.map(Into::into),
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
