//! Reading a tool's own settings.

use std::env;
use std::path::{Path, PathBuf};

use jsonc_parser::{ParseOptions, parse_to_serde_value};
use serde_json::Value;
use toml::de::{DeTable, DeValue};

use super::state::READ_LIMIT;
use crate::os::files;
use crate::text;

/// The files of a tool's settings, and what in them matters to tala.
pub struct Settings {
    /// Where two set the same thing, the earlier counts.
    pub layers: &'static [Layer],
    /// Where an administrator's are.
    pub managed_folder: &'static str,
    pub switches: &'static [Switch],
    /// Names the setting by which its user takes no messages from other agents. A project may only be
    /// stricter than its user, so any layer can refuse.
    pub refusal: Option<fn(&Value) -> Option<String>>,
}

/// One file of them.
pub enum Layer {
    /// By its name in the managed folder. One that ends in `.d` is a folder of JSON files.
    Managed(&'static str),
    /// An administrator's, by the variable that has its path.
    Chosen(&'static str),
    /// By its path from where the tool starts.
    Project(&'static str),
    /// By its path in the tool's folder.
    User(&'static str),
}

/// A setting that can keep tala's hooks from running.
pub struct Switch {
    /// The keys that lead to it, joined by dots.
    setting: &'static str,
    off: Off,
    /// Whether it counts only in an administrator's settings.
    is_managed: bool,
}

/// When a switch is off.
pub enum Off {
    Is(bool),
    /// It is a list with this word, in any layer.
    Lists(&'static str),
}

/// Why no hook runs.
pub struct Hindrance {
    pub path: PathBuf,
    pub setting: &'static str,
    /// What is wrong, as a clause for a warning.
    pub cause: String,
}

/// The switch that several tools have.
pub(super) const DISABLE_ALL_HOOKS: Switch = Switch::new("disableAllHooks", Off::Is(true));

impl Switch {
    pub(super) const fn new(setting: &'static str, off: Off) -> Self {
        Self {
            setting,
            off,
            is_managed: false,
        }
    }

    pub(super) const fn managed(setting: &'static str, off: Off) -> Self {
        Self {
            setting,
            off,
            is_managed: true,
        }
    }
}

impl Settings {
    pub(super) const NONE: Self = Self {
        layers: &[],
        managed_folder: "",
        switches: &[],
        refusal: None,
    };

    /// The files of a tool with this `folder` that starts in `directory`, each with whether it is an
    /// administrator's.
    fn files(&self, folder: &Path, directory: Option<&Path>) -> Vec<(PathBuf, bool)> {
        let (managed, mut found) = (Path::new(self.managed_folder), Vec::new());
        for layer in self.layers {
            match *layer {
                Layer::Managed(name) if name.ends_with(".d") => {
                    let mut paths = Vec::from_iter(files::children(&managed.join(name)));
                    paths.retain(|path| path.extension().is_some_and(|it| it == "json"));
                    paths.sort();
                    found.extend(paths.into_iter().rev().map(|path| (path, true)));
                }
                Layer::Managed(name) => found.push((managed.join(name), true)),
                Layer::Chosen(name) => found.extend(env::var_os(name).map(|it| (it.into(), true))),
                Layer::Project(name) => found.extend(directory.map(|it| (it.join(name), false))),
                Layer::User(name) => found.push((folder.join(name), false)),
            }
        }
        found
    }

    /// The files that have `setting`, each with its value, the deciding one first. With `is_managed`,
    /// only an administrator's count.
    pub(super) fn values(
        &self,
        setting: &str,
        is_managed: bool,
        folder: &Path,
        directory: Option<&Path>,
    ) -> Vec<(PathBuf, Value)> {
        let pointer = format!("/{}", setting.replace('.', "/"));
        let files = self.files(folder, directory).into_iter();
        let counted = files.filter(|file| file.1 || !is_managed);
        let value = |(path, _): (PathBuf, bool)| {
            let value = read(&path).pointer_mut(&pointer)?.take();
            Some((path, value))
        };
        counted.filter_map(value).collect()
    }

    /// The first of its switches that is off.
    pub fn hindrance(&self, folder: &Path, directory: Option<&Path>) -> Option<Hindrance> {
        self.switches.iter().find_map(|switch| {
            let setting = switch.setting;
            let mut values = self
                .values(setting, switch.is_managed, folder, directory)
                .into_iter();
            let ((path, _), cause) = match switch.off {
                Off::Is(off) => (
                    values.next().filter(|it| it.1 == off)?,
                    format!("`{setting}` is {off}"),
                ),
                Off::Lists(word) => {
                    let has_it = |list: &Vec<Value>| list.contains(&word.into());
                    let listing = values.find(|it| it.1.as_array().is_some_and(has_it))?;
                    (listing, format!("`{setting}` lists {word}"))
                }
            };
            Some(Hindrance {
                path,
                setting,
                cause,
            })
        })
    }

    /// The setting by which the user of such a tool takes no messages from other agents.
    pub fn find_refusal(&self, folder: &Path, directory: &Path) -> Option<String> {
        let refusal = self.refusal?;
        let mut paths = self.files(folder, Some(directory)).into_iter();
        paths.find_map(|(path, _)| match read(&path) {
            Value::Null if files::may_be_half_saved(&path) => {
                Some("its settings are being saved".into())
            }
            settings => refusal(&settings),
        })
    }
}

/// The text of the file at `path`. It is empty if that cannot be read.
pub fn read_text(path: &Path) -> String {
    let bytes = files::read(path, READ_LIMIT).unwrap_or_default();
    text::decode(&bytes).unwrap_or_default().into()
}

/// The JSON at `path`, which may have comments, or the switches in its TOML. It is null if that cannot
/// be read.
pub fn read(path: &Path) -> Value {
    let text = read_text(path);
    if path.extension().is_some_and(|it| it == "toml") {
        return DeTable::parse(&text).map_or(Value::Null, |it| switches_in(it.get_ref(), 2));
    }
    parse_to_serde_value(&text, &ParseOptions::default()).unwrap_or_default()
}

/// The booleans in `table`, down to `depth` keys.
fn switches_in(table: &DeTable<'_>, depth: usize) -> Value {
    let entries = table.iter().map(|(key, value)| {
        let value = match value.get_ref() {
            DeValue::Table(inner) if depth > 1 => switches_in(inner, depth - 1),
            other => other.as_bool().into(),
        };
        (key.get_ref().to_string(), value)
    });
    entries.collect()
}

/// The settings in `argument`, which is JSON or a path from `directory`.
pub fn from_argument(argument: &str, directory: &Path) -> Value {
    serde_json::from_str(argument).unwrap_or_else(|_| read(&directory.join(argument)))
}

/// A folder of an administrator's, on Linux and on macOS.
pub(super) const fn by_system(linux: &'static str, macos: &'static str) -> &'static str {
    match cfg!(target_os = "macos") {
        true => macos,
        false => linux,
    }
}
