//! The JSON in which a tool takes text from a hook.

use serde_json::{Value, json};

use super::call::Call;
use super::frame::Parcel;
use crate::tools::hooks::Output;

/// What adds `parcel` to the model's context.
pub fn context(call: &Call<'_>, parcel: &Parcel) -> String {
    let text = &parcel.for_model;
    match call.hooks.output {
        _ if text.is_empty() => line(json!({}), parcel),
        Output::Nested => {
            let added = json!({"hookEventName": call.event.name, "additionalContext": text});
            line(json!({"hookSpecificOutput": added}), parcel)
        }
        Output::Flat { shows_progress } => {
            let output = line(json!({"additionalContext": text}), parcel);
            if parcel.for_user.is_empty() || !shows_progress() {
                return output;
            }
            let progress = json!({"type": "progress", "message": parcel.for_user.trim_end()});
            format!("{progress}\n{output}")
        }
    }
}

/// What has the turn go on, with `parcel` as its input.
pub fn decision(word: &str, parcel: &Parcel) -> String {
    line(
        json!({"decision": word, "reason": parcel.for_model}),
        parcel,
    )
}

fn line(mut output: Value, parcel: &Parcel) -> String {
    if !parcel.for_user.is_empty() {
        output["systemMessage"] = parcel.for_user.trim_end().into();
    }
    format!("{output}\n")
}
