//! Reading a tool's own settings.

use std::path::Path;

use jsonc_parser::{ParseOptions, parse_to_serde_value};
use serde_json::Value;

use super::hooks::OffSwitch;
use super::state::READ_LIMIT;
use crate::os::files;
use crate::text;

/// The text of the file at `path`. It is empty if that cannot be read.
pub fn read_text(path: &Path) -> String {
    let bytes = files::read(path, READ_LIMIT).unwrap_or_default();
    text::decode(&bytes).unwrap_or_default().into()
}

/// The JSON at `path`, which may have comments. It is null if that cannot be read.
pub fn read(path: &Path) -> Value {
    parse_to_serde_value(&read_text(path), &ParseOptions::default()).unwrap_or_default()
}

/// The settings in `argument`, which is JSON or a path from `directory`.
pub fn from_argument(argument: &str, directory: &Path) -> Value {
    serde_json::from_str(argument).unwrap_or_else(|_| read(&directory.join(argument)))
}

/// The switch that several tools have in the `settings.json` of their `folder`.
pub fn all_hooks_disabled(folder: &Path) -> Option<OffSwitch> {
    let switch = OffSwitch {
        file: "settings.json",
        setting: "disableAllHooks",
        cause: "`disableAllHooks` is true",
    };
    (read(&folder.join(switch.file))[switch.setting] == true).then_some(switch)
}
