//! The commands that tala tells an agent to run. Others choose names, so those are quoted.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::messenger::Messenger;
use crate::project::Store;
use crate::session::Message;
use crate::text;

impl Messenger<'_> {
    /// `tala VERB`, with the flags that make it the speaker's and aim it at `store`.
    pub(super) fn command(&self, verb: &str, store: Option<&Store>) -> String {
        let mut command = format!("tala {verb}");
        if let Some(store) = store
            && !(self.is_here(store) && self.home() == Some(store))
        {
            command += &format!(" --to {}", quote(&store.root));
        }
        if let Some(name) = &self.chosen_name {
            command += &format!(" --as {}", quote(name));
        }
        command
    }

    /// The command that answers `message`, from any directory.
    pub fn reply_command(&self, message: &Message) -> String {
        let send = self.command("send", None);
        format!("{send} --reply-to {} 'TEXT'", message.reference)
    }

    /// The command that prints all of `message`, from any directory.
    pub fn history_command(&self, message: &Message) -> String {
        let history = self.command("history", None);
        format!("{history} --message {}", message.reference)
    }
}

/// `word` as a shell reads it back, in characters that a terminal shows as they are.
pub fn quote(word: impl AsRef<OsStr>) -> String {
    let bytes = word.as_ref().as_bytes();
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_./:@".contains(byte);
    if !bytes.is_empty() && bytes.iter().all(is_plain) {
        return String::from_utf8_lossy(bytes).into();
    }
    let text = str::from_utf8(bytes).ok();
    let Some(text) = text.filter(|text| !text.contains(text::is_escaped)) else {
        let octal: String = bytes.iter().map(|byte| format!("\\{byte:03o}")).collect();
        return format!("\"$(printf '{octal}')\"");
    };
    let mut quoted = String::from("'");
    for c in text.chars() {
        match c {
            // Fish reads a backslash even between single quotes, so that goes outside them too.
            '\'' | '\\' => quoted += &format!("'\\{c}'"),
            _ => quoted.push(c),
        }
    }
    quoted + "'"
}
