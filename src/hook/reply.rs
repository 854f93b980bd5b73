//! The JSON in which a tool takes text from a hook.

use serde_json::{Value, json};

use super::call::Call;
use super::frame::HookOutput;
use crate::tools::hooks::Output;

/// What adds `output` to the model's context.
pub fn context(call: &Call<'_>, output: &HookOutput) -> String {
    let text = &output.for_model;
    match call.hooks.output {
        _ if text.is_empty() => line(json!({}), output),
        Output::Nested => {
            let added = json!({"hookEventName": call.event.name, "additionalContext": text});
            line(json!({"hookSpecificOutput": added}), output)
        }
        Output::Flat { shows_progress } => {
            let context = line(json!({"additionalContext": text}), output);
            if output.for_user.is_empty() || !shows_progress() {
                return context;
            }
            let progress = json!({"type": "progress", "message": output.for_user.trim_end()});
            format!("{progress}\n{context}")
        }
    }
}

/// What has the turn go on, with `output` as its input.
pub fn decision(word: &str, output: &HookOutput) -> String {
    line(
        json!({"decision": word, "reason": output.for_model}),
        output,
    )
}

fn line(mut json: Value, output: &HookOutput) -> String {
    if !output.for_user.is_empty() {
        json["systemMessage"] = output.for_user.trim_end().into();
    }
    format!("{json}\n")
}
