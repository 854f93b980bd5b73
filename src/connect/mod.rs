//! Setting a tool up for this user, seeing whether it is, and taking that out again.

mod entries;
mod file;
mod program;
mod settings;
mod splice;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;

use crate::error::{AtPath, Code, Error, Result};
use crate::keyword::keyword_enum;
use crate::os::program::on_path;
use crate::time;
use crate::tools::hooks::{ALLOWED, Permission, SetupFile};
use crate::tools::{TOOLS, Tool};
use entries::Entries;
use program::Program;
use settings::SettingsFile;

/// How long it tries again while a tool keeps saving a file.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Connect,
    Undo,
    Check,
}

#[derive(Clone, Copy)]
pub struct Options {
    pub action: Action,
    /// Whether hooks are to act only in folders with a config. Only an undo takes that back.
    pub projects_only: bool,
    /// Whether agents may run tala with no prompt. Only an undo takes that back.
    pub allow: bool,
    pub dry_run: bool,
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
    /// Whether it has a grant of tala's that covers another program, or more than one command.
    pub grants_too_much: bool,
    /// The setting that keeps every hook of its tool from running.
    pub switched_off_by: Option<&'static str>,
}

/// The result of the action for one tool.
#[derive(Default)]
pub struct Report {
    pub files: Vec<Outcome>,
    /// What its user should know.
    pub notes: Vec<String>,
    /// What its user should do something about.
    pub warnings: Vec<String>,
}

/// The tools that can be connected.
pub fn connectable() -> impl Iterator<Item = &'static Tool> {
    TOOLS.iter().copied().filter(|tool| tool.hooks.is_some())
}

/// Whether `tool` has a folder for this user, or a program on the `PATH` whose name no other has.
pub fn is_installed(tool: &Tool) -> bool {
    let is_on_path = tool.processes.shared_name.is_none() && on_path(tool.name).is_some();
    is_on_path || tool.folder.path().is_some_and(|folder| folder.is_dir())
}

/// Does the action to each of `tool`'s files. If any is refused, none is changed. `places`
/// are the directories whose own settings count, as if the tool started there, the working one first.
pub fn apply(tool: &'static Tool, options: Options, places: &[PathBuf]) -> Result<Report> {
    let Some(hooks) = &tool.hooks else {
        return Ok(Report::default());
    };
    let no_home = || Error::usage(format!("{tool}: its folder is unknown; set HOME"));
    let folder = tool.folder.path().ok_or_else(no_home)?;
    let action = options.action;
    let writes = !options.dry_run && action != Action::Check;
    if writes && action == Action::Connect {
        file::make_folder(&folder).at(&folder)?;
    }
    let _lock = (writes && folder.is_dir())
        .then(|| file::lock(&folder))
        .transpose()?;
    let mut setup = Setup {
        entries: Entries {
            tool,
            hooks,
            program: Program::find()?,
            everywhere: true,
            allow: false,
        },
        folder,
        action,
        dry_run: true,
    };
    let installed = setup.installed_hooks()?;
    setup.entries.allow = options.allow || setup.entries.was_allowed(&installed);
    setup.entries.everywhere = !options.projects_only && !Entries::was_projects_only(&installed);
    if action == Action::Connect {
        setup.entries.program.require_fit(setup.entries.allow)?;
    }
    // A dry run comes first, to find any file that is refused.
    let mut report = setup.apply()?;
    if writes {
        setup.dry_run = false;
        report = setup.apply()?;
    }
    setup.add_notes(&mut report, places);
    Ok(report)
}

struct Setup {
    entries: Entries,
    folder: PathBuf,
    action: Action,
    dry_run: bool,
}

impl Setup {
    /// The text of the hooks that a tala has written, which has the flags that it was given.
    fn installed_hooks(&self) -> Result<String> {
        match self.entries.hooks.files[0] {
            SetupFile::Settings(name) => {
                Ok(SettingsFile::read(&self.folder.join(name), &self.entries)?.own_hooks())
            }
            SetupFile::CommandList(name) | SetupFile::Text(name, _) => {
                let text = file::read(&self.folder.join(name))?;
                Ok(text
                    .filter(|it| Entries::is_own_file(it))
                    .unwrap_or_default())
            }
        }
    }

    fn apply(&self) -> Result<Report> {
        let (entries, mut report) = (&self.entries, Report::default());
        for file in entries.hooks.files {
            let outcome = self.insist(|| match *file {
                SetupFile::Settings(name) => self.edit_settings(name, &mut report.warnings),
                SetupFile::CommandList(name) => {
                    self.edit_own_file(name, Some(&entries.command_list()))
                }
                SetupFile::Text(name, template) => {
                    self.edit_own_file(name, Some(&entries.fill_in(template)))
                }
            })?;
            report.files.push(outcome);
        }
        if let Permission::File(name, template) = entries.hooks.permission {
            let grant = entries.allow.then(|| entries.fill_in(template));
            let is_there = file::read(&self.folder.join(name))?;
            if grant.is_some() || is_there.is_some_and(|text| Entries::is_own_file(&text)) {
                let mut outcome = self.insist(|| self.edit_own_file(name, grant.as_deref()))?;
                outcome.grants_too_much = outcome.found == Found::Outdated;
                report.files.push(outcome);
            }
        }
        Ok(report)
    }

    /// Runs `edit` again for as long as the tool saves the file meanwhile.
    fn insist(&self, edit: impl FnMut() -> Result<Option<Outcome>>) -> Result<Outcome> {
        let why = "another program keeps saving a file here; try again";
        time::poll(PATIENCE, edit)?.ok_or_else(|| Error::at(Code::Conflict, &self.folder, why))
    }

    fn add_notes(&self, report: &mut Report, places: &[PathBuf]) {
        let Entries {
            tool,
            hooks,
            allow,
            everywhere,
            ..
        } = self.entries;
        let switch_in =
            |directory: Option<&Path>| hooks.settings.hindrance(&self.folder, directory);
        let switch = || match places {
            [] => switch_in(None),
            _ => places.iter().find_map(|it| switch_in(Some(it))),
        };
        let here = places.first().map(PathBuf::as_path);
        let hindrance = (hooks.hindrance)(&self.folder, here).or_else(switch);
        if let Some(hindrance) = hindrance.filter(|_| self.action != Action::Undo) {
            let (path, cause) = (hindrance.path.display(), &hindrance.cause);
            report
                .warnings
                .push(format!("{path}: {cause}, so no hook runs"));
            for file in &mut report.files {
                file.switched_off_by = Some(hindrance.setting);
            }
        }
        if self.action == Action::Check {
            for file in report.files.iter().filter(|file| file.grants_too_much) {
                report.warnings.push(format!(
                    "{}: its grant covers a program other than this one, or any that is named tala; \
                     `tala connect {tool}` replaces it",
                    file.path
                ));
            }
        }
        if self.action != Action::Connect || self.dry_run {
            return;
        }
        let mut note = |text: &str| report.notes.push(text.into());
        hooks.notes.iter().copied().for_each(&mut note);
        if hooks.wake.is_none() {
            note("it cannot be woken, so it gets a message at its next turn");
        }
        if !everywhere {
            note("its hooks act only in folders with a config, until `tala connect --undo`");
        }
        if matches!(hooks.permission, Permission::NeverAsked) {
            note("it asks for no permission, so a woken agent may run any command");
        } else if allow {
            let (tala, commands) = (self.entries.program.for_grant(), ALLOWED.join(", "));
            note(&format!(
                "allowed with no prompt, and where the tool can, outside its sandbox: {tala} {commands}; nothing else"
            ));
        } else {
            note(
                "a woken agent may wait for your permission to answer; `tala connect --allow` gives that once and for all",
            );
        }
    }

    fn outcome(&self, path: &Path, found: Found, content: String) -> Outcome {
        let changed = match self.action {
            Action::Connect => found != Found::InPlace,
            Action::Undo => found != Found::Missing,
            Action::Check => false,
        };
        Outcome {
            tool: self.entries.tool,
            path: path.to_string_lossy().into(),
            found,
            changed,
            content,
            grants_too_much: false,
            switched_off_by: None,
        }
    }

    /// `None` if the file has been saved meanwhile.
    fn edit_settings(&self, name: &str, warnings: &mut Vec<String>) -> Result<Option<Outcome>> {
        let path = self.folder.join(name);
        let file = SettingsFile::read(&path, &self.entries)?;
        let mut outcome = self.outcome(&path, file.found(), file.content());
        outcome.grants_too_much = !file.unwanted_rules().is_empty();
        if file.has_orphaned_rules() {
            warnings.push(format!(
                "{}: it still lets tala run with no prompt, by rules that may be your own; remove them by hand if they are not",
                outcome.path
            ));
        }
        if !outcome.changed {
            return Ok(Some(outcome));
        }
        let edit = match self.action {
            Action::Connect => file.install()?,
            _ => file.uninstall()?,
        };
        if !self.dry_run && !file.save(&edit)? {
            return Ok(None);
        }
        if self.entries.hooks.trusts_by_place && file.moves_other_hooks(&edit) {
            warnings.push(format!(
                "{}: a hook of yours moves up in it, and needs review at {}'s next start before it runs again",
                outcome.path, outcome.tool
            ));
        }
        Ok(Some(outcome))
    }

    /// The same for a file that is all tala's, which it writes or removes. Without `content`, a
    /// connected tool has no such file.
    fn edit_own_file(&self, name: &str, content: Option<&str>) -> Result<Option<Outcome>> {
        let path = self.folder.join(name);
        let old = file::read(&path)?;
        let found = match &old {
            Some(text) if Some(&**text) == content => Found::InPlace,
            Some(text) if Entries::is_own_file(text) => Found::Outdated,
            Some(_) if self.action == Action::Connect => {
                let why = "not written by tala; move it away";
                return Err(Error::at(Code::Conflict, &path, why));
            }
            _ => Found::Missing,
        };
        let outcome = self.outcome(&path, found, content.unwrap_or_default().into());
        let new = content.filter(|_| self.action == Action::Connect);
        if !outcome.changed || self.dry_run {
            return Ok(Some(outcome));
        }
        let is_changed = file::change(&path, old.as_deref(), new)?;
        // The folder goes only if it is empty.
        let _ = path.parent().map(fs::remove_dir);
        Ok(is_changed.then_some(outcome))
    }
}
