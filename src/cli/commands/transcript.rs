//! Messages, as people and agents read them.

use crate::cli::output::console::{Console, Style};
use crate::error::Result;
use crate::session::Message;
use crate::text;

/// A heading and the text.
pub fn print(message: &Message, console: &mut Console) -> Result<()> {
    let Message {
        id,
        sender,
        from,
        session_name,
        timestamp,
        ..
    } = message;
    let mut heading = format!("#{id} from {sender} in {session_name} at {timestamp}");
    // These follow the words that the first release printed, which programs may read.
    let mut details = Vec::new();
    if from != sender || message.to.is_some() {
        details.push(format!(
            "{from} to {}",
            message.to.as_deref().unwrap_or("everyone")
        ));
    }
    details.extend(message.reply_to.map(|id| format!("reply to #{id}")));
    if !details.is_empty() {
        heading += &format!(" ({})", details.join(", "));
    }
    let content = &message.content;
    let body = text::escape_body(content.strip_suffix('\n').unwrap_or(content));
    let heading = console.paint(&heading, Style::Bold);
    console.line(format_args!("{heading}\n{body}"))
}
