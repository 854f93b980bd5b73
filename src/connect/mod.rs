//! Setting a tool up for this user, seeing whether it is, and taking that out again.

mod settings;
mod splice;

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::client;
use crate::error::{AtPath, Code, Error, Result};
use crate::keyword::keyword_enum;
use crate::mail::quote;
use crate::os::files;
use crate::tools::hooks::{Hooks, Moment, SetupFile, Wake};
use crate::tools::{TOOLS, Tool};
use settings::SettingsFile;

const SIZE_LIMIT: usize = 16 << 20;

/// With it, a command succeeds in silence where tala has been moved or removed.
const COMMAND_END: &str = " 2>/dev/null || true";

/// With it, a hook acts also in a checkout that has no config.
const EVERYWHERE: &str = "--everywhere";

/// A waiter is ended at its timeout, and then nothing wakes. This is 23 days, which is about the
/// most that a JavaScript timer holds.
const WAITER_SECONDS: u64 = 2_000_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Connect,
    Undo,
    Check,
}

keyword_enum! {
    /// How a file was before the action.
    Found {
        InPlace = "in_place",
        /// It has entries of tala's, but not those that this program would write.
        Outdated = "outdated",
        Missing = "missing",
    }
}

/// One file of one tool.
#[derive(Serialize)]
pub struct Outcome {
    pub tool: &'static Tool,
    pub path: String,
    pub found: Found,
    /// Whether the action changed it, or in a dry run, would.
    pub changed: bool,
    /// What tala has in it once connected.
    pub content: String,
    /// The setting in it that keeps every hook from running.
    pub switched_off_by: Option<&'static str>,
}

/// The tools that can be connected.
pub fn connectable() -> impl Iterator<Item = &'static Tool> {
    TOOLS.into_iter().filter(|tool| tool.hooks.is_some())
}

/// Whether `tool` has a folder for this user, or a program on the `PATH`.
pub fn is_installed(tool: &Tool) -> bool {
    tool.folder.path().is_some_and(|folder| folder.is_dir()) || on_path(tool.name).is_some()
}

pub fn on_path(name: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH")?;
    let mut programs = env::split_paths(&path).map(|folder| folder.join(name));
    programs.find(|program| program.is_absolute() && program.is_file())
}

/// The path that the tools are to run tala by. A link on the `PATH` outlasts an upgrade.
pub fn own_path() -> Result<PathBuf> {
    let own =
        client::own_program().map_err(|error| Error::io("finding tala's own path", &error))?;
    let link = on_path("tala").filter(|link| link.canonicalize().is_ok_and(|real| real == own));
    Ok(link.unwrap_or(own))
}

/// Does `action` to each of `tool`'s files. If any is refused, none is changed.
pub fn apply(
    tool: &'static Tool,
    action: Action,
    everywhere: bool,
    dry_run: bool,
) -> Result<Vec<Outcome>> {
    let Some(hooks) = &tool.hooks else {
        return Ok(Vec::new());
    };
    let no_home = || Error::usage(format!("{tool}: its folder is unknown; set HOME"));
    let folder = tool.folder.path().ok_or_else(no_home)?;
    let mut setup = Setup {
        tool,
        hooks,
        folder,
        program: own_path()?,
        action,
        everywhere,
        dry_run: true,
    };
    let mut planned = setup.apply()?;
    // To keep to projects is a choice, and no fault for a check to report.
    if action == Action::Check && planned.iter().any(|file| file.found == Found::Outdated) {
        setup.everywhere = false;
        planned = setup.apply()?;
    }
    if dry_run || action == Action::Check {
        return Ok(planned);
    }
    setup.dry_run = false;
    setup.apply()
}

struct Setup {
    tool: &'static Tool,
    hooks: &'static Hooks,
    folder: PathBuf,
    program: PathBuf,
    action: Action,
    everywhere: bool,
    dry_run: bool,
}

impl Setup {
    fn apply(&self) -> Result<Vec<Outcome>> {
        let apply = |file: &SetupFile| match *file {
            SetupFile::Settings(name) => self.edit_settings(&self.folder.join(name)),
            SetupFile::CommandList(name) => self.keep_file(name, self.command_list()),
            SetupFile::Text(name, template) => self.keep_file(name, self.fill_in(template)),
        };
        self.hooks.files.iter().map(apply).collect()
    }

    fn outcome(&self, path: &Path, found: Found, content: String) -> Outcome {
        let changed = match self.action {
            Action::Connect => found != Found::InPlace,
            Action::Undo => found != Found::Missing,
            Action::Check => false,
        };
        Outcome {
            tool: self.tool,
            path: path.to_string_lossy().into(),
            found,
            changed,
            content,
            switched_off_by: None,
        }
    }

    fn edit_settings(&self, path: &Path) -> Result<Outcome> {
        let is_ours = |command: &str| self.is_own_command(command);
        let file = SettingsFile::read(path, &is_ours)?;
        let wanted = self.handlers();
        let present = file.handlers()?;
        let found = if present.is_empty() {
            Found::Missing
        } else if present.len() == wanted.len() && wanted.iter().all(|one| present.contains(one)) {
            Found::InPlace
        } else {
            Found::Outdated
        };
        let lines = wanted
            .iter()
            .map(|(event, handler)| format!("hooks.{event}: {handler}\n"));
        let outcome = Outcome {
            switched_off_by: self.hooks.off_switch.filter(|key| file.is_true(key)),
            ..self.outcome(path, found, lines.collect())
        };
        match self.action {
            Action::Connect if outcome.changed => file.install(&wanted, self.dry_run)?,
            Action::Undo if outcome.changed && !self.dry_run => file.uninstall()?,
            _ => {}
        }
        Ok(outcome)
    }

    /// Writes or removes a file that is all tala's.
    fn keep_file(&self, name: &str, content: String) -> Result<Outcome> {
        let path = self.folder.join(name);
        let is_ours =
            |text: &str| text.contains("Written by `tala connect`") || text.contains(COMMAND_END);
        let found = match read_text(&path)? {
            Some(text) if text == content => Found::InPlace,
            Some(text) if is_ours(&text) => Found::Outdated,
            Some(_) if self.action == Action::Connect => {
                let why = "not written by tala; move it away";
                return Err(Error::at(Code::Conflict, &path, why));
            }
            _ => Found::Missing,
        };
        let outcome = self.outcome(&path, found, content);
        if !outcome.changed || self.dry_run {
            return Ok(outcome);
        }
        if self.action == Action::Connect {
            write_text(&path, &outcome.content)?;
        } else {
            fs::remove_file(&path).at(&path)?;
            // It goes only if it is empty.
            let _ = path.parent().map(fs::remove_dir);
        }
        Ok(outcome)
    }

    /// The words that run the hook for `event`.
    fn hook(&self, event: &str) -> String {
        let mut words = format!("{} hook {} {event}", quote(&self.program), self.tool);
        if self.everywhere {
            words += &format!(" {EVERYWHERE}");
        }
        words
    }

    /// Whether `command` is one that a tala has written, wherever that was installed.
    fn is_own_command(&self, command: &str) -> bool {
        let Some((program, rest)) = command.rsplit_once(&format!(" hook {} ", self.tool)) else {
            return false;
        };
        let name = program.rsplit('/').next().unwrap_or(program);
        let is_tala =
            name.trim_end_matches('\'') == "tala" || program.ends_with(&quote(&self.program));
        let rest = rest.replace(&format!(" {EVERYWHERE}"), "");
        let event = rest
            .strip_suffix(COMMAND_END)
            .or(rest.strip_suffix(" --wake"));
        let mut events = self.hooks.events.iter();
        is_tala && events.any(|known| Some(known.name) == event)
    }

    /// The handlers for a settings file, each with its event.
    fn handlers(&self) -> Vec<(String, Value)> {
        let mut handlers = Vec::new();
        let tool_runs_waiter = matches!(self.hooks.wake, Some(Wake::WithMessages { .. }));
        for event in self.hooks.events.iter().filter(|event| event.is_installed) {
            let name = event.name;
            let mut add = |mut handler: Value, is_waiter| {
                for &(key, value) in (self.hooks.entry_keys)(name, is_waiter) {
                    handler[key] = value.into();
                }
                handlers.push((name.into(), handler));
            };
            add(
                json!({"type": "command", "command": self.hook(name) + COMMAND_END}),
                false,
            );
            // No event follows an Escape, so a turn needs a waiter from its prompt on.
            if tool_runs_waiter
                && matches!(event.moment, Moment::Start | Moment::Prompt | Moment::Stop)
            {
                let program = quote(&self.program);
                let command = format!("test ! -x {program} || exec {} --wake", self.hook(name));
                add(
                    json!({"type": "command", "command": command, "asyncRewake": true, "timeout": WAITER_SECONDS}),
                    true,
                );
            }
        }
        handlers
    }

    fn fill_in(&self, template: &str) -> String {
        let program = json!(self.program.to_string_lossy()).to_string();
        let text = template.replace("\"__TALA__\"", &program);
        if !self.everywhere {
            return text;
        }
        text.replace("...words]", &format!("...words, \"{EVERYWHERE}\"]"))
    }

    fn command_list(&self) -> String {
        let mut hooks = Map::new();
        for event in self.hooks.events.iter().filter(|event| event.is_installed) {
            let handler = json!({"type": "command", "bash": self.hook(event.name) + COMMAND_END});
            hooks.insert(event.name.into(), json!([handler]));
        }
        format!("{:#}\n", json!({"version": 1, "hooks": hooks}))
    }
}

/// `None` if there is no file.
fn read_text(path: &Path) -> Result<Option<String>> {
    match files::read(path, SIZE_LIMIT) {
        Err(error) if files::is_absent(&error) => Ok(None),
        read => String::from_utf8(read.at(path)?)
            .map(Some)
            .map_err(|_| Error::at(Code::Config, path, "not UTF-8; it is left as it is")),
    }
}

/// Replaces the file that `path` leads to, so that a link stays a link, and keeps its mode.
fn write_text(path: &Path, text: &str) -> Result<()> {
    let real = path.canonicalize().unwrap_or_else(|_| path.into());
    real.parent().map(fs::create_dir_all).transpose().at(path)?;
    let Ok(old) = real.metadata() else {
        return files::replace(&real, text.as_bytes(), 0o644).map(drop);
    };
    let file = files::replace(&real, text.as_bytes(), old.permissions().mode())?;
    // The umask has narrowed the mode of the new file.
    file.set_permissions(old.permissions()).at(path)
}
