//! Messages, as people and agents read them.

use crate::cli::output::console::{Console, Style};
use crate::error::Result;
use crate::session::Message;
use crate::text;

/// A heading and the text.
pub fn print(message: &Message, console: &mut Console) -> Result<()> {
    let mut heading = format!(
        "#{} from {} in {} at {}",
        message.id, message.sender, message.session_name, message.timestamp
    );
    // These follow the words that the first release printed, which programs may read.
    let mut details = Vec::new();
    if message.from != message.sender || message.to.is_some() {
        let to = message.to.as_deref().unwrap_or("everyone");
        details.push(format!("{} to {to}", message.from));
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
