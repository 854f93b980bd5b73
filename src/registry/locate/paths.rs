//! Paths as entries show them.

use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

/// `file` as the project at `root` names it: relative to the project if it is inside.
pub fn display_path(root: &Path, file: &Path) -> String {
    as_text(file.strip_prefix(root).unwrap_or(file))
}

/// Bytes that are not UTF-8 are spelled out, so two files never share a path.
pub fn as_text(path: &Path) -> String {
    if let Some(text) = path.to_str() {
        return text.into();
    }
    let mut text = String::new();
    for chunk in path.as_os_str().as_bytes().utf8_chunks() {
        let _ = write!(text, "{}{}", chunk.valid(), chunk.invalid().escape_ascii());
    }
    text
}

pub fn first_name(path: &str) -> &str {
    path.split('/').next().unwrap_or(path)
}

/// `relative` from `folder`, with `.` and `..` worked out.
pub fn resolve(folder: &Path, relative: &str) -> PathBuf {
    let mut path = PathBuf::new();
    for component in folder.join(relative).components() {
        match component {
            Component::ParentDir => _ = path.pop(),
            other => path.push(other),
        }
    }
    path
}
