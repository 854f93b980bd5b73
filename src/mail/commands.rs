//! The commands that tala tells an agent to run. Others choose names, so those are quoted.

use super::messenger::Messenger;
use crate::agent::{granted_program, program_for_this_shell};
use crate::project::Store;
use crate::session::Message;
use crate::shell::quote;

/// What follows the command that answers a question. Without it, a model says "picked up" as its answer.
pub const OTHER_REPLIES: &str = "Add --note to acknowledge or report progress, --ask to ask back, or --fail if you cannot do it.";

impl Messenger<'_> {
    /// The first word of a command. An agent needs the full path, since its grant covers no other.
    pub(super) fn program(&self) -> String {
        match self.is_for_hook {
            true => granted_program(),
            false => program_for_this_shell(),
        }
    }

    /// `tala VERB`, with the flags that make it the speaker's and aim it at `store`.
    pub(super) fn command(&self, verb: &str, store: Option<&Store>) -> String {
        let mut command = format!("{} {verb}", self.program());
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

    /// The command that answers `message`, from any directory. `text` stands for the answer.
    pub fn reply_command(&self, message: &Message, text: &str) -> String {
        let send = self.command("send", None);
        format!("{send} --reply-to {} '{text}'", message.reference)
    }

    /// The command that prints all of `message`, from any directory.
    pub fn history_command(&self, message: &Message) -> String {
        let history = self.command("history", None);
        format!("{history} --message {}", message.reference)
    }
}
