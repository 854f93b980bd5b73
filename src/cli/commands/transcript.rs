//! Messages, as people and agents read them.

use super::aim::{Aim, quote};
use crate::cli::output::console::{Console, Style};
use crate::error::Result;
use crate::project::Project;
use crate::session::Message;
use crate::text;

/// A heading and the text.
pub fn print(message: &Message, console: &mut Console) -> Result<()> {
    let heading = format!(
        "#{} from {} in {} at {}",
        message.id, message.sender, message.session_name, message.timestamp
    );
    let body = text::escape_body(
        message
            .content
            .strip_suffix('\n')
            .unwrap_or(&message.content),
    );
    console.line(format_args!(
        "{}\n{body}",
        console.paint(&heading, Style::Bold)
    ))
}

/// The same, and the command that answers it. `project` is where it is stored.
pub fn print_with_reply(
    message: &Message,
    project: &Project,
    aim: &Aim,
    console: &mut Console,
) -> Result<()> {
    print(message, console)?;
    let hint = format!(
        "Reply: {} -s {} 'TEXT'",
        aim.command("send", project),
        quote(&message.session_name)
    );
    console.line(format_args!("{}", console.paint(&hint, Style::Dim)))
}
