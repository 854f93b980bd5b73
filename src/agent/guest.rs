//! The agent of another machine for which this process runs, if ssh has started it for one.

use serde::{Deserialize, Serialize};

use super::record::ConversationId;
use crate::project::CheckoutId;

/// The value of `--guest`. A command that speaks for nobody has all of it empty.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Guest {
    /// What its machine calls itself.
    pub host: String,
    /// The address of its checkout there, or outside any project, its name.
    pub place: String,
    pub checkout: CheckoutId,
    pub name: String,
    /// Whether it goes by `place`.
    pub unnamed: bool,
    pub conversation: Option<ConversationId>,
    /// The coding agent in whose shell the command was given. It is the value of `--caller`, so that
    /// a tala which would not hold the agent to its own messages refuses the command.
    #[serde(skip)]
    pub caller: Option<Box<Guest>>,
}

impl Guest {
    /// Whether its caller speaks under a name that is not its own.
    pub fn borrows_name(&self) -> bool {
        let is_other = |caller: &Self| (&caller.name, caller.unnamed) != (&self.name, self.unnamed);
        self.caller.as_deref().is_some_and(is_other)
    }
}
