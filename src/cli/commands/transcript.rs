//! Messages, as people and agents read them.

use std::borrow::Cow;

use super::aim::Aim;
use crate::cli::console::{Console, Style};
use crate::error::Result;
use crate::project::Project;
use crate::session::Message;
use crate::text;

/// A heading and the text.
pub fn print(message: &Message, console: &mut Console) -> Result<()> {
    let heading =
        format!("#{} from {} in {} at {}", message.id, message.sender, message.session_name, message.timestamp);
    let body = text::escape_body(message.content.strip_suffix('\n').unwrap_or(&message.content));
    console.line(format_args!("{}\n{body}", console.paint(&heading, Style::Bold)))
}

/// The same, and the command that answers it. `project` is where it is stored.
pub fn print_with_reply(message: &Message, project: &Project, aim: &Aim, console: &mut Console) -> Result<()> {
    print(message, console)?;
    let to = (aim.home.as_ref() != Some(project)).then(|| format!(" --to {}", quote(&project.root.to_string_lossy())));
    let name = aim.chosen_name.as_ref().map(|name| format!(" --as {}", quote(name)));
    let (to, name, session) = (to.unwrap_or_default(), name.unwrap_or_default(), quote(&message.session_name));
    console
        .line(format_args!("{}", console.paint(&format!("Reply: tala send{to}{name} -s {session} 'TEXT'"), Style::Dim)))
}

/// `word` as a shell reads it back. Another agent chose it, and this one may run it.
pub fn quote(word: &str) -> Cow<'_, str> {
    if word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./:@".contains(&byte)) {
        word.into()
    } else {
        // Fish reads a backslash even between single quotes, so that goes outside them too.
        format!("'{}'", word.replace('\\', "\0").replace('\'', r"'\''").replace('\0', r"'\\'")).into()
    }
}
