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

pub use program::Program;

use crate::error::{AtPath, Code, Error, Result};
use crate::keyword::keyword_enum;
use crate::time;
use crate::tools::hooks::{ALLOWED, Permission, SetupFile};
use crate::tools::{TOOLS, Tool};
use entries::Entries;
use settings::SettingsFile;

/// How long it tries again while a tool keeps saving a file.
const PATIENCE: Duration = Duration::from_secs(5);

const NOW_EVERYWHERE: &str =
    "its hooks now act in every git checkout; --projects-only keeps them to projects";

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Connect,
    Undo,
    Check,
}

#[derive(Clone, Copy)]
pub struct Options {
    pub action: Action,
    /// Whether hooks are to act also in a checkout that has no config.
    pub everywhere: bool,
    /// Whether agents may run tala with no prompt. Once they may, only an undo takes that back.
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

/// Whether `tool` has a folder for this user, or a program on the `PATH`.
pub fn is_installed(tool: &Tool) -> bool {
    tool.folder.path().is_some_and(|folder| folder.is_dir())
        || program::on_path(tool.name).is_some()
}

/// Does the action to each of `tool`'s files. If any is refused, none is changed.
pub fn apply(tool: &'static Tool, options: Options) -> Result<Report> {
    let Some(hooks) = &tool.hooks else {
        return Ok(Report::default());
    };
    let no_home = || Error::usage(format!("{tool}: its folder is unknown; set HOME"));
    let folder = tool.folder.path().ok_or_else(no_home)?;
    let (action, everywhere) = (options.action, options.everywhere);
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
            everywhere,
            allow: false,
        },
        folder,
        action,
        dry_run: true,
    };
    setup.entries.allow = setup.allows(options.allow)?;
    // A dry run comes first, to find any file that is refused.
    let mut report = setup.apply()?;
    // To keep to projects is a choice, and no fault for a check to report.
    if action == Action::Check {
        setup.entries.everywhere = false;
        for (file, narrow) in report.files.iter_mut().zip(setup.apply()?.files) {
            if file.found == Found::Outdated {
                *file = narrow;
            }
        }
    }
    let widens = action == Action::Connect
        && everywhere
        && setup.entries.was_projects_only(&setup.read_hooks_file()?);
    if writes {
        setup.dry_run = false;
        report = setup.apply()?;
        if widens {
            report.notes.push(NOW_EVERYWHERE.into());
        }
    }
    setup.add_notes(&mut report);
    Ok(report)
}

struct Setup {
    entries: Entries,
    folder: PathBuf,
    action: Action,
    dry_run: bool,
}

impl Setup {
    fn read(&self, name: &str) -> Result<String> {
        Ok(file::read(&self.folder.join(name))?.unwrap_or_default())
    }

    /// The text of the file with its hooks.
    fn read_hooks_file(&self) -> Result<String> {
        let (SetupFile::Settings(name) | SetupFile::CommandList(name) | SetupFile::Text(name, _)) =
            self.entries.hooks.files[0];
        self.read(name)
    }

    /// Whether the entries have permissions: the user has `asked` for them, now or before.
    fn allows(&self, asked: bool) -> Result<bool> {
        Ok(match self.entries.hooks.permission {
            Permission::Always => false,
            Permission::File(own, _) if Entries::is_own_file(&self.read(own)?) => true,
            _ => asked || self.entries.was_allowed(&self.read_hooks_file()?),
        })
    }

    fn apply(&self) -> Result<Report> {
        let (entries, mut report) = (&self.entries, Report::default());
        let policy = match entries.hooks.permission {
            Permission::File(name, text) if entries.allow => Some(SetupFile::Text(name, text)),
            _ => None,
        };
        for file in entries.hooks.files.iter().chain(&policy) {
            let outcome = time::poll(PATIENCE, || match *file {
                SetupFile::Settings(name) => self.edit_settings(name, &mut report.warnings),
                SetupFile::CommandList(name) => self.edit_own_file(name, entries.command_list()),
                SetupFile::Text(name, template) => {
                    self.edit_own_file(name, entries.fill_in(template))
                }
            })?;
            let why = "another program keeps saving a file here; try again";
            let outcome = outcome.ok_or_else(|| Error::at(Code::Conflict, &self.folder, why))?;
            report.files.push(outcome);
        }
        Ok(report)
    }

    fn add_notes(&self, report: &mut Report) {
        let Entries { hooks, allow, .. } = self.entries;
        if self.action != Action::Undo
            && let Some(switch) = (hooks.off_switch)(&self.folder)
        {
            let path = self.folder.join(switch.file);
            let warning = format!("{}: {}, so no hook runs", path.display(), switch.cause);
            report.warnings.push(warning);
            for file in &mut report.files {
                file.switched_off_by = Some(switch.setting);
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
        let commands = ALLOWED.join(", ");
        match hooks.permission {
            Permission::Always => {}
            _ if allow => note(&format!(
                "allowed with no prompt, and where the tool can, outside its sandbox: tala {commands}; nothing else"
            )),
            _ => note(
                "a woken agent may wait for your permission to answer; `tala connect --allow` gives that once and for all",
            ),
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
            switched_off_by: None,
        }
    }

    /// `None` if the file has been saved meanwhile.
    fn edit_settings(&self, name: &str, warnings: &mut Vec<String>) -> Result<Option<Outcome>> {
        let path = self.folder.join(name);
        let file = SettingsFile::read(&path, &self.entries)?;
        let outcome = self.outcome(&path, file.found(), file.content());
        if self.action == Action::Undo && file.has_orphaned_rules() {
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

    /// The same for a file that is all tala's, which it writes or removes.
    fn edit_own_file(&self, name: &str, content: String) -> Result<Option<Outcome>> {
        let path = self.folder.join(name);
        let old = file::read(&path)?;
        let found = match &old {
            Some(text) if *text == content => Found::InPlace,
            Some(text) if Entries::is_own_file(text) => Found::Outdated,
            Some(_) if self.action == Action::Connect => {
                let why = "not written by tala; move it away";
                return Err(Error::at(Code::Conflict, &path, why));
            }
            _ => Found::Missing,
        };
        let outcome = self.outcome(&path, found, content);
        let new = (self.action == Action::Connect).then_some(outcome.content.as_str());
        if !outcome.changed || self.dry_run {
            return Ok(Some(outcome));
        }
        let is_changed = file::change(&path, old.as_deref(), new)?;
        // The folder goes only if it is empty.
        let _ = path.parent().map(fs::remove_dir);
        Ok(is_changed.then_some(outcome))
    }
}
