//! A settings file that is the user's own, and in which tala has entries.
//!
//! Taking the entries out gives the old bytes back, except where they went into an empty object or
//! list, or the user had one of the rules already. Only then is the old text kept in a file beside
//! it, until `--undo`.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::entries::{Entries, Rule};
use super::{Found, file, program, splice};
use crate::error::{AtPath, Code, Error, Result};
use crate::hash;
use crate::os::files;
use crate::tools::hooks::ALLOWED;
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
    entries: &'a Entries,
    /// `None` if there is no file.
    text: Option<String>,
    /// The handlers of tala's that it has, each with its event.
    handlers: Vec<(String, Value)>,
    undo: Option<Undo>,
}

/// The new content of a settings file and of its undo file. `None` is no file.
pub struct Edit {
    text: Option<String>,
    undo: Option<Undo>,
}

impl<'a> SettingsFile<'a> {
    pub fn read(path: &'a Path, entries: &'a Entries) -> Result<Self> {
        let text = file::read(path)?;
        let mut handlers = Vec::new();
        if let Some(json) = text.as_deref().map(json)
            && !json.trim().is_empty()
        {
            handlers = splice::own_handlers(json, entries).map_err(|why| refusal(path, &why))?;
        }
        Ok(Self {
            path,
            entries,
            text,
            handlers,
            undo: Undo::load(&undo_path(path)).unwrap_or(None),
        })
    }

    fn text(&self) -> &str {
        self.text.as_deref().unwrap_or_default()
    }

    pub fn found(&self) -> Found {
        if self.handlers.is_empty() {
            return Found::Missing;
        }
        let normalized = |(event, handler): &(String, Value)| {
            let command = program::normalized(handler["command"].as_str().unwrap_or_default());
            let mut handler = handler.clone();
            handler["command"] = command.into();
            (event.clone(), handler)
        };
        let present: Vec<_> = self.handlers.iter().map(normalized).collect();
        let (wanted, rules) = (self.entries.handlers(), self.entries.rules());
        let has_all = present.len() == wanted.len()
            && wanted.iter().all(|it| present.contains(&normalized(it)))
            && rules.iter().all(|rule| has_rule(self.text(), rule))
            && self.unwanted_rules().is_empty();
        if has_all {
            Found::InPlace
        } else {
            Found::Outdated
        }
    }

    /// The commands of tala's handlers, a line each.
    pub fn own_hooks(&self) -> String {
        let commands = self
            .handlers
            .iter()
            .filter_map(|(_, it)| it["command"].as_str());
        Vec::from_iter(commands).join("\n")
    }

    /// The rules in `text` that a tala could have written.
    fn rules_in(&self, text: &str) -> Vec<Rule> {
        let mut rules = Vec::new();
        for &(keys, form) in self.entries.hooks.rule_lists {
            let mut entries = splice::strings(json(text), keys);
            entries.retain(|entry| self.entries.is_rule_for_tala(entry, form));
            rules.extend(entries.into_iter().map(|entry| (keys, entry)));
        }
        rules
    }

    /// Those that tala has written, and not the user.
    fn own_rules(&self) -> Vec<Rule> {
        if !self.entries.was_allowed(&self.own_hooks()) {
            return Vec::new();
        }
        let before = self.undo.as_ref().map_or("", |undo| &undo.before);
        let mut rules = self.rules_in(self.text());
        rules.retain(|rule| !has_rule(before, rule));
        rules
    }

    /// Those of them that grant something else than this program would.
    pub fn unwanted_rules(&self) -> Vec<Rule> {
        let (mut rules, wanted) = (self.own_rules(), self.entries.rules());
        rules.retain(|rule| !wanted.contains(rule));
        rules
    }

    /// Whether it has as many rules as `--allow` writes, and not the hooks that mark those as tala's.
    pub fn has_orphaned_rules(&self) -> bool {
        // There was none for `questions` at first.
        !self.entries.was_allowed(&self.own_hooks())
            && self.rules_in(self.text()).len() >= ALLOWED.len() - 1
    }

    /// What tala has in it once connected.
    pub fn content(&self) -> String {
        let mut lines = String::new();
        for (event, handler) in self.entries.handlers() {
            lines += &format!("hooks.{event}: {handler}\n");
        }
        for (keys, entry) in self.entries.rules() {
            lines += &format!("{}: {}\n", keys.join("."), Value::from(entry));
        }
        lines
    }

    pub fn install(&self) -> Result<Edit> {
        let before = self.original()?;
        let mut after = self.text().to_owned();
        if json(&after).trim().is_empty() {
            after += NEW_FILE;
        }
        after = self.with_handlers(&after, self.entries.handlers())?;
        for rule in self.entries.rules() {
            if !has_rule(&after, &rule) {
                after = self.edit(&after, |json| splice::add(json, rule.0, rule.1.into()))?;
            }
        }
        after = self.without_rules(&after, self.unwanted_rules())?;
        let restored = self.without(&after, self.rules_in(&after))?;
        let undo = before.filter(|before| restored.as_ref() != Some(before));
        Ok(Edit {
            undo: undo.map(|before| Undo {
                before,
                after: hash::hex(after.as_bytes()),
            }),
            text: Some(after),
        })
    }

    pub fn uninstall(&self) -> Result<Edit> {
        let text = self.original()?;
        Ok(Edit { text, undo: None })
    }

    /// Says whether it has made `edit`. It has not if the file has been saved since it was read.
    pub fn save(&self, edit: &Edit) -> Result<bool> {
        let undo_path = undo_path(self.path);
        if let Some(undo) = &edit.undo {
            undo.save(&undo_path)?;
            file::give_to_folder_owner(&undo_path).at(&undo_path)?;
        }
        let change = |new| file::change(self.path, self.text.as_deref(), new);
        let is_saved = match &edit.text {
            Some(text) => change(Some(text))?,
            // tala makes no links and mounts nothing, so there the user wants a file to stay.
            None if file::is_linked(self.path) => change(Some(NEW_FILE))?,
            None => change(None).or_else(|_| change(Some(NEW_FILE)))?,
        };
        if is_saved && edit.undo.is_none() {
            let _ = fs::remove_file(undo_path);
        }
        Ok(is_saved)
    }

    /// Whether `edit` changes the place of a handler that is not tala's.
    pub fn moves_other_hooks(&self, edit: &Edit) -> bool {
        let places = |text| splice::other_places(json(text), self.entries);
        places(self.text()) != places(edit.text.as_deref().unwrap_or_default())
    }

    /// What it would be had tala never been connected.
    fn original(&self) -> Result<Option<String>> {
        if self.handlers.is_empty() {
            return Ok(self.text.clone());
        }
        let text = self.text();
        if let Some(undo) = &self.undo
            && undo.after == hash::hex(text.as_bytes())
        {
            return Ok(Some(undo.before.clone()));
        }
        self.without(text, self.own_rules())
    }

    fn without_rules(&self, text: &str, rules: Vec<Rule>) -> Result<String> {
        let mut rest = text.to_owned();
        for (keys, entry) in rules.into_iter().rev() {
            rest = self.edit(&rest, |json| splice::remove(json, keys, &entry))?;
        }
        Ok(rest)
    }

    /// `text` without tala's handlers and without `rules`. `None` if nothing else is in it.
    fn without(&self, text: &str, rules: Vec<Rule>) -> Result<Option<String>> {
        let rest = self.with_handlers(&self.without_rules(text, rules)?, Vec::new())?;
        let is_empty = rest.split_whitespace().collect::<String>() == NEW_FILE.trim();
        Ok(if is_empty { None } else { Some(rest) })
    }

    fn with_handlers(&self, text: &str, new: Vec<(String, Value)>) -> Result<String> {
        self.edit(text, |json| splice::set_handlers(json, self.entries, new))
    }

    /// Applies `change` to the JSON after any byte order mark.
    fn edit(
        &self,
        text: &str,
        change: impl FnOnce(&str) -> std::result::Result<String, String>,
    ) -> Result<String> {
        let json = json(text);
        let changed = change(json).map_err(|why| refusal(self.path, &why))?;
        Ok(format!("{}{changed}", &text[..text.len() - json.len()]))
    }
}

fn refusal(path: &Path, why: &str) -> Error {
    Error::at(Code::Config, path, format!("{why}; it is left as it is"))
}

/// The text of a file after any byte order mark.
fn json(text: &str) -> &str {
    text.trim_start_matches(BOM)
}

fn has_rule(text: &str, (keys, entry): &Rule) -> bool {
    splice::strings(json(text), keys).contains(entry)
}

fn undo_path(settings: &Path) -> PathBuf {
    files::with_suffix(settings, ".tala-undo")
}
