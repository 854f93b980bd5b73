//! A hook's word on a shell command that the agent is about to run.

use serde_json::{Value, json};

use super::call::Call;
use crate::tools::hooks::Moment;

/// The JSON that allows or denies the command, if tala has a word on it.
pub fn verdict(call: &Call<'_>) -> Option<Value> {
    if call.moment != Moment::Call || !call.is_in_subagent() {
        return None;
    }
    // A subagent's shell looks like its parent's, so only this hook can tell them apart.
    let command = call.shell_command()?;
    let words: Vec<&str> = command.split_whitespace().collect();
    let takes_mail = words.windows(2).any(|pair| pair == ["tala", "wait"])
        && !words.iter().any(|word| word.starts_with("--as"));
    takes_mail.then(|| {
        json!({"hookSpecificOutput": {
            "hookEventName": call.event.name,
            "permissionDecision": "deny",
            "permissionDecisionReason": "In a subagent, `tala wait` would take its parent's messages. \
                Ask with `tala send --wait`, or give both commands `--as NAME`.",
        }})
    })
}
