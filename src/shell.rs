//! Words for a shell.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::text;

/// Whether a shell reads `word` as it is.
pub fn needs_no_quotes(word: &str) -> bool {
    let is_plain = |c: char| c.is_alphanumeric() || "-_./:@+".contains(c);
    !word.is_empty() && word.chars().all(is_plain)
}

/// `word` as a shell reads it back, in characters that a terminal shows as they are.
pub fn quote(word: impl AsRef<OsStr>) -> String {
    let bytes = word.as_ref().as_bytes();
    let text = str::from_utf8(bytes).ok();
    let Some(text) = text.filter(|text| !text.contains(text::is_escaped)) else {
        let octal: String = bytes.iter().map(|byte| format!("\\{byte:03o}")).collect();
        return format!("\"$(printf '{octal}')\"");
    };
    if needs_no_quotes(text) {
        return text.into();
    }
    let mut quoted = String::from("'");
    for c in text.chars() {
        match c {
            // Codex's grant does not cover a command with `\'`.
            '\'' => quoted += r#"'"'"'"#,
            // Fish reads a backslash even between single quotes, so that goes outside them.
            '\\' => quoted += r"'\\'",
            _ => quoted.push(c),
        }
    }
    quoted + "'"
}
