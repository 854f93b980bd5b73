//! Words for a shell.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::text;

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
