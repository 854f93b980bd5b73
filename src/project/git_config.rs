//! The two settings by which a git directory says where its main checkout is.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use crate::os::files;

const LIMIT: usize = 1 << 20;

pub fn is_bare(git_dir: &Path) -> bool {
    is_true(core_setting(git_dir, "bare"))
}

fn is_true(value: Option<Vec<u8>>) -> bool {
    let words = ["true", "yes", "on", "1"].map(str::as_bytes);
    value.is_some_and(|it| words.contains(&&*it.to_ascii_lowercase()))
}

/// `core.worktree`: the way from `git_dir` to its main checkout.
pub fn worktree(git_dir: &Path) -> Option<PathBuf> {
    Some(OsString::from_vec(core_setting(git_dir, "worktree")?).into())
}

/// The value of `key` in the section `core`. `git sparse-checkout` moves it to a second file.
fn core_setting(git_dir: &Path, key: &str) -> Option<Vec<u8>> {
    let read = |name| files::read(&git_dir.join(name), LIMIT).unwrap_or_default();
    let config = read("config");
    let has_second = is_true(last_value(&config, "extensions", "worktreeConfig"));
    let moved = has_second.then(|| last_value(&read("config.worktree"), "core", key));
    moved.flatten().or_else(|| last_value(&config, "core", key))
}

fn last_value(config: &[u8], section: &str, key: &str) -> Option<Vec<u8>> {
    let (mut found, mut is_in_section) = (None, false);
    for mut line in config.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii) {
        if let Some(header) = line.strip_prefix(b"[") {
            let (name, rest) = split_at(header, b']').unwrap_or_default();
            is_in_section = name.eq_ignore_ascii_case(section.as_bytes());
            line = rest;
        }
        let (name, value) = split_at(line, b'=').unwrap_or((line, b"true"));
        if is_in_section && name.trim_ascii().eq_ignore_ascii_case(key.as_bytes()) {
            found = Some(unquote(value));
        }
    }
    found
}

fn split_at(bytes: &[u8], mark: u8) -> Option<(&[u8], &[u8])> {
    let index = bytes.iter().position(|&byte| byte == mark)?;
    Some((&bytes[..index], &bytes[index + 1..]))
}

/// A value without its quotes, its backslashes and its comment.
fn unquote(written: &[u8]) -> Vec<u8> {
    let (mut value, mut is_quoted) = (Vec::new(), false);
    let mut bytes = written.iter().copied();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => is_quoted = !is_quoted,
            b'\\' => value.extend(bytes.next()),
            b'#' | b';' if !is_quoted => break,
            _ => value.push(byte),
        }
    }
    value.trim_ascii().into()
}
