//! A settings file that is the user's own, and in which tala has entries.
//!
//! Taking the entries out gives the old bytes back, except where they went into an empty object or
//! list. Only then is the old text kept in a file beside it, until `--undo`.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::splice::{self, IsOurs};
use super::{read_text, write_text};
use crate::error::{AtPath, Code, Error, Result};
use crate::hash;
use crate::os::files;
use crate::versioned::VersionedFile;

const BOM: &str = "\u{FEFF}";
const NEW_FILE: &str = "{}\n";

/// `FILE.tala-undo`.
#[derive(Deserialize, Serialize)]
struct Undo {
    before: String,
    /// The hash of the text that tala made of it.
    after: String,
}

impl VersionedFile for Undo {
    const VERSION: u64 = 1;
    const LIMIT: usize = 64 << 20;
}

pub struct SettingsFile<'a> {
    path: &'a Path,
    is_ours: IsOurs<'a>,
    /// `None` if there is no file.
    text: Option<String>,
}

impl<'a> SettingsFile<'a> {
    pub fn read(path: &'a Path, is_ours: IsOurs<'a>) -> Result<Self> {
        Ok(Self {
            path,
            is_ours,
            text: read_text(path)?,
        })
    }

    /// Its text after any byte order mark.
    fn json(&self) -> &str {
        let text = self.text.as_deref().unwrap_or_default();
        text.trim_start_matches(BOM)
    }

    /// The handlers of tala's that it has, each with its event.
    pub fn handlers(&self) -> Result<Vec<(String, Value)>> {
        let json = self.json();
        if json.trim().is_empty() {
            return Ok(Vec::new());
        }
        splice::own_handlers(json, self.is_ours).map_err(|why| self.refusal(&why))
    }

    /// Whether it sets `key` to true at its top.
    pub fn is_true(&self, key: &str) -> bool {
        splice::is_true(self.json(), key)
    }

    /// Makes `handlers` the only ones of tala's, or with `dry_run` only sees that it could.
    pub fn install(&self, handlers: &[(String, Value)], dry_run: bool) -> Result<()> {
        let before = self.original()?;
        let mut after = before.clone().unwrap_or_default();
        if after.trim_start_matches(BOM).trim().is_empty() {
            after += NEW_FILE;
        }
        for (event, handler) in handlers {
            after = self.edit(&after, |json| splice::add(json, event, handler))?;
        }
        if dry_run {
            return Ok(());
        }
        match before {
            Some(before) if self.without_handlers(&after)?.as_ref() != Some(&before) => {
                let after = hash::hex(after.as_bytes());
                Undo { before, after }.save(&self.undo_path())?;
            }
            _ => _ = std::fs::remove_file(self.undo_path()),
        }
        write_text(self.path, &after)
    }

    pub fn uninstall(&self) -> Result<()> {
        match self.original()? {
            Some(text) => write_text(self.path, &text)?,
            // tala makes no links, so the user made this one, and it must not be left dangling.
            None if self.path.is_symlink() => write_text(self.path, NEW_FILE)?,
            None => std::fs::remove_file(self.path).at(self.path)?,
        }
        let _ = std::fs::remove_file(self.undo_path());
        Ok(())
    }

    /// What it would be had tala never been connected.
    fn original(&self) -> Result<Option<String>> {
        let Some(text) = &self.text else {
            return Ok(None);
        };
        if self.handlers()?.is_empty() {
            return Ok(Some(text.clone()));
        }
        match Undo::load(&self.undo_path()) {
            Ok(Some(undo)) if undo.after == hash::hex(text.as_bytes()) => Ok(Some(undo.before)),
            _ => self.without_handlers(text),
        }
    }

    /// `None` if nothing else is in it.
    fn without_handlers(&self, text: &str) -> Result<Option<String>> {
        let rest = self.edit(text, |json| splice::remove(json, self.is_ours))?;
        let is_empty = rest.split_whitespace().collect::<String>() == NEW_FILE.trim();
        Ok(if is_empty { None } else { Some(rest) })
    }

    /// Applies `change` to the JSON after any byte order mark.
    fn edit(
        &self,
        text: &str,
        change: impl FnOnce(&str) -> std::result::Result<String, String>,
    ) -> Result<String> {
        let json = text.trim_start_matches(BOM);
        let changed = change(json).map_err(|why| self.refusal(&why))?;
        Ok(format!("{}{changed}", &text[..text.len() - json.len()]))
    }

    fn refusal(&self, why: &str) -> Error {
        let message = format!("{why}; it is left as it is");
        Error::at(Code::Config, self.path, message)
    }

    fn undo_path(&self) -> PathBuf {
        files::with_suffix(self.path, ".tala-undo")
    }
}
