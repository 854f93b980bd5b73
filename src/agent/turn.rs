//! What a connected agent is doing, and how its last turn has ended.

use serde::{Deserialize, Serialize};

use crate::project::ExactPath;
use crate::time::Timestamp;
use crate::tools::ending::Ending;
use crate::tools::state::State;

/// Why a braked agent has stopped.
pub const BRAKED: &str = "reached its wake_limit";

/// What a connected agent is doing. The hook's state machine changes it.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub struct Turn {
    pub state: State,
    pub since: Timestamp,
    /// When its last turn ended.
    #[serde(default)]
    pub ended_at: Timestamp,
    /// How that ended.
    #[serde(default)]
    pub ending: Ending,
    /// Whether it has been told its address.
    pub is_introduced: bool,
    /// How often it has been woken since its user's last prompt.
    pub wakes: u64,
    /// Whether that was too often, so that it is left alone.
    pub is_braked: bool,
    /// Whether a wake is on its way to it.
    pub is_notified: bool,
    /// Whether its user has ended its turn, in a tool that then waits for their next prompt.
    #[serde(default)]
    pub is_interrupted: bool,
    /// How many subagents it runs whose hooks cannot be told from its own.
    #[serde(default)]
    pub subagents: u64,
}

impl Turn {
    /// That of a conversation which begins at `now`.
    pub fn new(now: Timestamp) -> Self {
        Self {
            state: State::Idle,
            since: now,
            ended_at: Timestamp::default(),
            ending: Ending::Finished,
            is_introduced: false,
            wakes: 0,
            is_braked: false,
            is_notified: false,
            is_interrupted: false,
            subagents: 0,
        }
    }
}

/// A reminder of a question that an agent has been given.
#[derive(Clone, Deserialize, PartialEq, Serialize)]
pub struct Reminder {
    /// The ref of the question.
    pub question: String,
    /// The address of its sender.
    pub asker: String,
    pub at: Timestamp,
}

/// A dialog that one of an agent's subagents has opened in its window. The agent's own turn may go on
/// meanwhile, or be over.
#[derive(Clone, Deserialize, PartialEq, Serialize)]
pub struct Dialog {
    /// The tool's id for that subagent.
    pub asker: String,
    pub since: Timestamp,
    /// The subagent's own, which may be all that shows a refusal.
    pub transcript: Option<ExactPath>,
}
