//! The commands that tala tells an agent to run. Others chose the words in them.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::Messenger;
use crate::project::Project;
use crate::session::Message;
use crate::text;

impl Messenger {
    /// `tala VERB`, with the flags that make it the speaker's and aim it at `project`.
    pub fn command(&self, verb: &str, project: &Project) -> String {
        let home = self
            .speaker
            .as_ref()
            .map_or(self.book.here.home.as_ref(), |speaker| {
                speaker.home.as_ref()
            });
        let mut command = format!("tala {verb}");
        if home != Some(project) || self.book.here.home.as_ref() != home {
            command += &format!(" --to {}", quote(&project.root));
        }
        if let Some(name) = &self.chosen_name {
            command += &format!(" --as {}", quote(name));
        }
        command
    }

    /// The command that answers `message`, which `project` holds.
    pub fn reply_command(&self, message: &Message, project: &Project) -> String {
        format!(
            "{} --reply-to {} 'TEXT'",
            self.command("send", project),
            message.id
        )
    }
}

/// `word` as a shell reads it back, in characters that a terminal shows as they are.
pub fn quote(word: impl AsRef<OsStr>) -> String {
    let bytes = word.as_ref().as_bytes();
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_./:@".contains(byte);
    if !bytes.is_empty() && bytes.iter().all(is_plain) {
        return String::from_utf8_lossy(bytes).into();
    }
    let Some(text) = str::from_utf8(bytes)
        .ok()
        .filter(|text| !text.contains(text::is_escaped))
    else {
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
