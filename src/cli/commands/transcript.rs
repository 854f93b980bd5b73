//! Messages, as people and agents read them.

use std::borrow::Cow;
use std::path::Path;

use serde::Serialize;

use super::target::print_warnings;
use crate::cli::output::columns;
use crate::cli::output::console::{Console, Style};
use crate::cli::parse::Answer;
use crate::error::{Error, Result};
use crate::mail::{AnswerPrinter, Caveat, GatherOptions, Messenger, OTHER_REPLIES, Sent};
use crate::session::{Kind, Message, Status};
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

/// The most characters of a message's text that `--oneline` shows.
const LINE_LIMIT: usize = 200;

/// How a command shows a message.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// A heading, and the text under it.
    Whole,
    Line,
}

/// Prints a message for everyone or for one agent, with no status.
pub fn print(message: &Message, form: Form, console: &mut Console) -> Result<()> {
    print_with(message, || "everyone".into(), None, form, console)
}

/// The same, with any status. `place` stands for the recipient of a message for everyone.
pub fn print_with(
    message: &Message,
    place: impl FnOnce() -> String,
    status: Option<Status>,
    form: Form,
    console: &mut Console,
) -> Result<()> {
    let message = &for_reader(message);
    if form == Form::Whole {
        let heading = heading(message, place, status);
        let heading = console.paint(&heading, Style::Bold);
        return console.line(format_args!("{heading}\n{}", body(&message.content)));
    }
    let Message {
        reference,
        from,
        kind,
        timestamp,
        ..
    } = &**message;
    let kind = status.map_or_else(|| kind.to_string(), |status| status.to_string());
    let to = recipient(message, place);
    let text = body(&text::excerpt(&message.content, LINE_LIMIT));
    let rest = format!("{from} to {to} ({kind}) {text}");
    let line = if console.is_terminal {
        let line = format!("{reference} {:>3} {rest}", timestamp.elapsed());
        columns::cut(&text::escape(&line), console.width())
    } else {
        format!("{reference} {timestamp} {rest}")
    };
    console.say(line.trim_end())
}

/// Prints a message that the reader has got, and how to reply.
pub fn print_received(
    message: &Message,
    caveat: Option<Caveat>,
    messenger: &Messenger<'_>,
    console: &mut Console,
) -> Result<()> {
    print(message, Form::Whole, console)?;
    let mut hints = Vec::from_iter(caveat.map(|it| it.sentence().to_owned()));
    if message.question && caveat != Some(Caveat::Closed) && Tool::owns_this_shell() {
        hints.push(format!(
            "Your reply closes it, so reply when you have finished. {OTHER_REPLIES}"
        ));
    }
    if message.kind != Kind::Cancel {
        hints.push(format!(
            "Reply: {}",
            messenger.reply_command(message, "TEXT")
        ));
    }
    for hint in &hints {
        let hint = console.paint(hint, Style::Dim);
        console.line(format_args!("{hint}"))?;
    }
    Ok(())
}

/// A note goes to standard error, since it is not what was waited for.
pub fn print_note(note: &Message, console: &Console) {
    let note = for_reader(note);
    console.aside(
        &heading(&note, || "everyone".into(), None),
        &body(&note.content),
    );
}

fn recipient(message: &Message, place: impl FnOnce() -> String) -> String {
    message
        .to
        .clone()
        .unwrap_or_else(|| match Tool::owns_this_shell() {
            true => text::agent_label(&place()),
            false => place(),
        })
}

fn heading(message: &Message, place: impl FnOnce() -> String, status: Option<Status>) -> String {
    let Message {
        reference,
        from,
        session_name,
        timestamp,
        kind,
        ..
    } = message;
    let mut details = Vec::from_iter(message.via.iter().map(|via| format!("via {via}")));
    details.extend((*kind != Kind::Message).then(|| kind.to_string()));
    details.extend(
        message
            .reply_to_ref
            .iter()
            .map(|it| format!("reply to {it}")),
    );
    details.extend(message.repeat.then(|| "may be a repeat".into()));
    details.extend(status.map(|status| status.to_string()));
    let to = recipient(message, place);
    let mut heading = format!("{reference} from {from} to {to} in {session_name} at {timestamp}");
    if !details.is_empty() {
        heading += &format!(" ({})", details.join(", "));
    }
    heading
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

/// Someone's `text`, made safe for whoever reads this command's output, with no last newline.
pub fn body(text: &str) -> String {
    let body = if Tool::owns_this_shell() {
        let tags = Tool::of_this_shell().flat_map(|tool| tool.wrapper_tags);
        text::quote_lines(text, &Vec::from_iter(tags.copied())).into()
    } else {
        text::escape_body(text)
    };
    body.strip_suffix('\n').unwrap_or(&body).into()
}

/// Waits for the replies to `sent`, and prints them. Unless they are streamed, that is as one array
/// of JSON with an element for each question.
pub fn gather(
    sent: &mut [Sent],
    options: &GatherOptions,
    messenger: &Messenger<'_>,
    console: &mut Console,
) -> Result<Answer> {
    let mut printer = Answers {
        console,
        is_streamed: options.is_streamed,
        messenger,
    };
    let failure = messenger.gather(sent, options, &mut printer)?;
    Ok(failure.map_or(Answer::Yes, Answer::from))
}

struct Answers<'a, 'b> {
    console: &'a mut Console,
    is_streamed: bool,
    /// The command's, which has the warnings of the earlier looks.
    messenger: &'a Messenger<'b>,
}

impl AnswerPrinter for Answers<'_, '_> {
    fn fail(&mut self, error: &Error, look: &Messenger<'_>) {
        self.messenger.adopt_warnings(look);
        print_warnings(self.messenger, self.console);
        self.console.fail(error);
    }

    fn note(&mut self, note: &Message) {
        print_note(note, self.console);
    }

    fn print(&mut self, sent: &[Sent], messenger: &Messenger<'_>) -> Result<()> {
        let console = &mut *self.console;
        if !self.is_streamed {
            console.document(&sent)?;
            return console.flush();
        }
        for Sent {
            message, outcome, ..
        } in sent
        {
            if let Some(words) = &outcome.last_words {
                let heading = format!("{} has stalled, with these last words", message.reference);
                console.aside(&heading, &body(words));
            }
            for message in outcome.reply.iter().chain(&outcome.asked) {
                match console.json {
                    true => console.document(message)?,
                    false if message.question => print_received(message, None, messenger, console)?,
                    false => print(message, Form::Whole, console)?,
                }
            }
        }
        console.flush()
    }
}
