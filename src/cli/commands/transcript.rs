//! Messages, as people and agents read them.

use std::borrow::Cow;
use std::time::Duration;

use serde::Serialize;

use crate::cli::output::console::{Console, Style};
use crate::error::Result;
use crate::mail::{Messenger, Sent, Status};
use crate::project::Store;
use crate::session::Message;
use crate::text;

/// An element of the JSON of a command that reads several stores.
#[derive(Serialize)]
pub struct Element<'a> {
    #[serde(flatten)]
    message: &'a Message,
    project: Cow<'a, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Status>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub copy: bool,
}

impl<'a> Element<'a> {
    pub fn new(message: &'a Message, store: &'a Store, status: Option<Status>) -> Self {
        Self {
            message,
            project: store.root.to_string_lossy(),
            status,
            copy: false,
        }
    }
}

/// A heading and the text.
pub fn print(message: &Message, console: &mut Console) -> Result<()> {
    let heading = match console.is_terminal {
        true => heading(message, message.to.as_deref().unwrap_or("everyone"), None),
        false => released_heading(message),
    };
    print_under(&heading, message, console)
}

pub fn print_under(heading: &str, message: &Message, console: &mut Console) -> Result<()> {
    let content = &message.content;
    let body = text::escape_body(content.strip_suffix('\n').unwrap_or(content));
    let heading = console.paint(heading, Style::Bold);
    console.line(format_args!("{heading}\n{body}"))
}

pub fn heading(message: &Message, to: &str, status: Option<Status>) -> String {
    let Message {
        id,
        from,
        session_name,
        timestamp,
        ..
    } = message;
    let mut details = Vec::from_iter(message.reply_to.map(|id| format!("reply to #{id}")));
    details.extend(message.question.then(|| "question".into()));
    details.extend(status.map(|status| status.to_string()));
    format!(
        "#{id} from {from} to {to} in {session_name} at {timestamp}{}",
        in_brackets(&details)
    )
}

/// The heading that programs read in a pipe.
fn released_heading(message: &Message) -> String {
    let Message {
        id,
        sender,
        session_name,
        timestamp,
        ..
    } = message;
    let mut details = Vec::new();
    if message.from != message.sender || message.to.is_some() {
        let to = message.to.as_deref().unwrap_or("everyone");
        details.push(format!("{} to {to}", message.from));
    }
    details.extend(message.reply_to.map(|id| format!("reply to #{id}")));
    format!(
        "#{id} from {sender} in {session_name} at {timestamp}{}",
        in_brackets(&details)
    )
}

fn in_brackets(details: &[String]) -> String {
    match details {
        [] => String::new(),
        _ => format!(" ({})", details.join(", ")),
    }
}

/// Waits for the replies to `sent`, and prints them. They are marked read once they have left the
/// process. With `is_array`, the JSON has an element for each question.
pub fn gather(
    command: &str,
    sent: &mut [Sent],
    timeout: Duration,
    is_array: bool,
    messenger: &Messenger<'_>,
    console: &mut Console,
) -> Result<()> {
    let gathered = messenger.gather(sent, timeout, |reply| {
        if !console.json {
            print(reply, console)?;
        } else if !is_array {
            console.document(reply)?;
        }
        console.flush()
    })?;
    if console.json && is_array {
        console.document(&sent)?;
        console.flush()?;
    }
    messenger.conclude(command, sent, gathered)
}
