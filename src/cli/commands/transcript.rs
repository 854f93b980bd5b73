//! Messages, as people and agents read them.

use std::borrow::Cow;
use std::path::Path;

use serde::Serialize;

use crate::cli::output::console::{Console, Style};
use crate::error::Result;
use crate::mail::{GatherOptions, Messenger, Sent, Status};
use crate::session::Message;
use crate::text;
use crate::tools::Tool;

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
    pub fn new(message: &'a Message, project: &'a Path, status: Option<Status>) -> Self {
        Self {
            message,
            project: project.to_string_lossy(),
            status,
            copy: false,
        }
    }
}

/// Prints a heading and the text.
pub fn print(message: &Message, console: &mut Console) -> Result<()> {
    print_with(message, || "everyone".into(), None, console)
}

/// The same, with any status. `place` stands for the recipient of a message for
/// everyone.
pub fn print_with(
    message: &Message,
    place: impl FnOnce() -> String,
    status: Option<Status>,
    console: &mut Console,
) -> Result<()> {
    let message = &for_reader(message);
    let to = message
        .to
        .clone()
        .unwrap_or_else(|| match Tool::owns_this_shell() {
            true => text::agent_label(&place()),
            false => place(),
        });
    let mut details = Vec::from_iter(message.via.iter().map(|via| format!("via {via}")));
    details.extend(message.reply_to.map(|id| format!("reply to #{id}")));
    details.extend(message.question.then(|| "question".into()));
    details.extend(message.repeat.then(|| "may be a repeat".into()));
    details.extend(status.map(|status| status.to_string()));
    let Message {
        id,
        from,
        session_name,
        timestamp,
        ..
    } = &**message;
    let mut heading = format!("#{id} from {from} to {to} in {session_name} at {timestamp}");
    if !details.is_empty() {
        heading += &format!(" ({})", details.join(", "));
    }
    print_under(&heading, message, console)
}

/// `message`, and for a model, with only plain names for its heading.
fn for_reader(message: &Message) -> Cow<'_, Message> {
    if !Tool::owns_this_shell() {
        return Cow::Borrowed(message);
    }
    let mut shown = message.clone();
    let addresses = std::iter::once(&mut shown.from);
    for address in addresses.chain(&mut shown.via).chain(&mut shown.to) {
        *address = text::agent_label(address);
    }
    if !text::is_plain(&shown.session_name) {
        shown.session_name = shown.session_id.to_string();
    }
    Cow::Owned(shown)
}

fn print_under(heading: &str, message: &Message, console: &mut Console) -> Result<()> {
    let body = if Tool::owns_this_shell() {
        let tags = Tool::of_this_shell().flat_map(|tool| tool.wrapper_tags);
        text::quote_lines(&message.content, &Vec::from_iter(tags.copied())).into()
    } else {
        text::escape_body(&message.content)
    };
    let body = body.strip_suffix('\n').unwrap_or(&body);
    let heading = console.paint(heading, Style::Bold);
    console.line(format_args!("{heading}\n{body}"))
}

/// Waits for the replies to `sent`, and prints them. Unless they are streamed, that is as one array
/// of JSON with an element for each question.
pub fn gather(
    sent: &mut [Sent],
    options: &GatherOptions,
    messenger: &Messenger<'_>,
    console: &mut Console,
) -> Result<()> {
    messenger.gather(sent, options, |sent| {
        if !options.is_streamed {
            console.document(&sent)?;
            return console.flush();
        }
        for reply in sent.iter().flat_map(|it| &it.reply) {
            match console.json {
                true => console.document(reply)?,
                false => print(reply, console)?,
            }
        }
        console.flush()
    })
}
