//! Reads `config.json`. The errors of a [`ConfigFile`] give the cause, but not the path.

use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use serde_json::{Map, Value};

use super::{NAME_LIMIT, Project, git, parse_object, whole_number};
use crate::error::{self, Code, Error, cause};
use crate::os::files;
use crate::{text, time};

/// For a daemon with no config, which nobody has asked for.
pub const SHORT_IDLE_TIMEOUT: Duration = Duration::from_secs(600);
const DEFAULT_IDLE_TIMEOUT: Duration = Duration::from_secs(86_400);

const MILLIS: &str = "a whole number of milliseconds above 0";

/// A config may come with a clone, and must not keep a core busy.
const SHORTEST_SCAN_INTERVAL: Duration = Duration::from_secs(1);

const KEYS: [&str; 5] = ["name", "idle_timeout", "wake_limit", "accept", "registry"];
const REGISTRY_KEYS: [&str; 5] = [
    "scan_interval_ms",
    "specification_path",
    "validate_cross_references",
    "emit_change_telemetry",
    "telemetry_prefix",
];

/// How specs are found, checked and reported.
#[derive(Clone, Debug, PartialEq)]
pub struct RegistrySettings {
    /// The time between the daemon's periodic scans.
    pub scan_interval: Duration,
    /// The spec folders to read. If it is empty, the usual ones are read.
    pub paths: Vec<PathBuf>,
    /// Whether to report references that lead nowhere, or to deprecated specs.
    pub validate_cross_references: bool,
    /// Whether the daemon emits `scan_complete`.
    pub emit_change_telemetry: bool,
    /// What the metric's name begins with.
    pub telemetry_prefix: String,
}

impl Default for RegistrySettings {
    fn default() -> Self {
        Self {
            scan_interval: Duration::from_secs(30),
            paths: Vec::new(),
            validate_cross_references: true,
            emit_change_telemetry: true,
            telemetry_prefix: "tala.discovery".into(),
        }
    }
}

/// A config that is valid JSON, and whose values are yet to be checked.
pub struct ConfigFile(Map<String, Value>);

impl ConfigFile {
    /// The most bytes in a config.
    pub const LIMIT: usize = 1 << 20;

    /// The config at `path`, unless there is none. Asking first would not do: git can remove the file
    /// at any moment.
    pub(super) fn read(path: &Path) -> Option<Result<Self, String>> {
        match files::read(path, Self::LIMIT) {
            Ok(bytes) => Some(Self::parse(&bytes)),
            Err(error) if files::is_absent(&error) => None,
            Err(error) => Some(Err(cause(&error))),
        }
    }

    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        parse_object(bytes).map(Self)
    }

    /// What holds for a checkout that has no config.
    fn implied(root: &Path) -> Self {
        let checkout = git::Checkout::around(root);
        let name = checkout.map(|it| it.repository_name()).unwrap_or_default();
        Self(Map::from_iter([
            ("name".into(), text::escape(&name).into()),
            ("idle_timeout".into(), SHORT_IDLE_TIMEOUT.as_secs().into()),
        ]))
    }

    /// Whether `key` is there at all.
    pub fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    pub fn name(&self) -> Result<String, String> {
        match self.0.get("name") {
            None | Some(Value::Null) => Err(r#"no "name"; add one, as in {"name": "web"}"#.into()),
            Some(Value::String(name)) if name.len() > NAME_LIMIT => {
                Err(format!("name: longer than the limit of {NAME_LIMIT} bytes"))
            }
            Some(value) => {
                trimmed_text(value).ok_or_else(|| "name: must be a string that is not empty".into())
            }
        }
    }

    /// What is under `registry`, with `TALA_SCAN_INTERVAL_MS` applied, for the project at `root`.
    fn registry_settings(&self, root: &Path) -> Result<RegistrySettings, String> {
        const FOLDERS: &str = "a folder or a list of folders";
        const TEXT: &str = "a string that is not empty";
        self.get("registry", "an object", |value| value.as_object().map(drop))?;
        let interval = self
            .scan_interval()?
            .map(|it| it.max(SHORTEST_SCAN_INTERVAL));
        let interval = overriding_interval()?.or(interval);
        let paths = self.get("registry.specification_path", FOLDERS, folders)?;
        if let Some(path) = paths.iter().flatten().find(|it| !stays_inside(it, root)) {
            return Err(format!(
                "registry.specification_path: must be relative, and stay in the checkout, unlike {}",
                path.display()
            ));
        }
        let flag = |key| self.get(key, "true or false", Value::as_bool);
        let validate = flag("registry.validate_cross_references")?;
        let emit = flag("registry.emit_change_telemetry")?;
        let prefix = self.get("registry.telemetry_prefix", TEXT, trimmed_text)?;
        let default = RegistrySettings::default();
        Ok(RegistrySettings {
            scan_interval: interval.unwrap_or(default.scan_interval),
            paths: paths.unwrap_or(default.paths),
            validate_cross_references: validate.unwrap_or(default.validate_cross_references),
            emit_change_telemetry: emit.unwrap_or(default.emit_change_telemetry),
            telemetry_prefix: prefix.unwrap_or(default.telemetry_prefix),
        })
    }

    fn scan_interval(&self) -> Result<Option<Duration>, String> {
        self.get("registry.scan_interval_ms", MILLIS, |value| {
            interval(whole_number(value)?)
        })
    }

    /// What it has that does not count as written, and that no error will name.
    pub(super) fn slips(&self) -> Vec<String> {
        let mut slips = Vec::new();
        let registry = self.0.get("registry").and_then(Value::as_object);
        for (object, known) in [(Some(&self.0), KEYS), (registry, REGISTRY_KEYS)] {
            for key in object.into_iter().flat_map(Map::keys) {
                if !known.contains(&key.as_str())
                    && let Some(meant) = known.iter().find(|it| text::is_typo_of(key, it))
                {
                    slips.push(format!(
                        "{key}: no such setting, so it is ignored; did you mean {meant}?"
                    ));
                }
            }
        }
        if self
            .scan_interval()
            .is_ok_and(|it| it.is_some_and(|it| it < SHORTEST_SCAN_INTERVAL))
        {
            let least = SHORTEST_SCAN_INTERVAL.as_millis();
            slips.push(format!(
                "registry.scan_interval_ms: too short, so it counts as {least}"
            ));
        }
        slips
    }

    /// Reads the value of `key`, such as `a` or `a.b`, if it is set. If `read` rejects it, the error
    /// says that it must be `expected`.
    pub(super) fn get<T>(
        &self,
        key: &str,
        expected: &str,
        read: impl Fn(&Value) -> Option<T>,
    ) -> Result<Option<T>, String> {
        let value = match key.split_once('.') {
            Some((outer, inner)) => self.0.get(outer).and_then(|object| object.get(inner)),
            None => self.0.get(key),
        };
        match value {
            None | Some(Value::Null) => Ok(None),
            Some(value) => read(value)
                .map(Some)
                .ok_or_else(|| format!("{key}: must be {expected}")),
        }
    }
}

impl Project {
    /// The name, whatever state the other settings are in.
    pub fn name(&self) -> error::Result<String> {
        self.with_config(ConfigFile::name)
    }

    /// How long the daemon stays without being used.
    pub fn idle_timeout(&self) -> error::Result<Duration> {
        let expected = "a number of seconds, or 0 for never";
        match self.with_config(|config| config.get("idle_timeout", expected, duration))? {
            None => Ok(DEFAULT_IDLE_TIMEOUT),
            Some(Duration::ZERO) => Ok(time::FOREVER),
            Some(timeout) => Ok(timeout),
        }
    }

    /// The settings under `registry`, all of which must be valid.
    pub fn registry_settings(&self) -> error::Result<RegistrySettings> {
        self.with_config(|config| config.registry_settings(&self.root))
    }

    /// The config that holds for it, and its path: its own, or else that of its main checkout.
    pub(super) fn config_in_force(&self) -> Option<(Result<ConfigFile, String>, PathBuf)> {
        let read = |path: PathBuf| Some((ConfigFile::read(&path)?, path));
        read(self.config_path()).or_else(|| read(self.in_main_checkout()?.config_path()))
    }

    fn with_config<T>(&self, get: impl Fn(&ConfigFile) -> Result<T, String>) -> error::Result<T> {
        let implied = || (Ok(ConfigFile::implied(&self.root)), self.root.clone());
        let (config, path) = self.config_in_force().unwrap_or_else(implied);
        let value = config.and_then(|config| get(&config));
        value.map_err(|why| Error::at(Code::Config, &path, why))
    }
}

/// The scan interval from `TALA_SCAN_INTERVAL_MS`, if that is set.
fn overriding_interval() -> Result<Option<Duration>, String> {
    let variable = std::env::var_os("TALA_SCAN_INTERVAL_MS").unwrap_or_default();
    if variable.is_empty() {
        return Ok(None);
    }
    let millis = variable.to_str().and_then(|text| text.parse().ok());
    match millis.and_then(interval) {
        Some(overridden) => Ok(Some(overridden)),
        None => Err(format!(
            "registry.scan_interval_ms: TALA_SCAN_INTERVAL_MS, which overrides it, must be {MILLIS}"
        )),
    }
}

fn interval(millis: u64) -> Option<Duration> {
    (millis > 0).then(|| Duration::from_millis(millis).min(time::FOREVER))
}

/// Reads a number of seconds, or a string such as `5m`.
fn duration(value: &Value) -> Option<Duration> {
    match value {
        Value::String(text) => time::parse_duration(text),
        number => time::parse_duration(&number.as_f64()?.to_string()),
    }
}

/// Reads one folder, or a list of at least one.
fn folders(value: &Value) -> Option<Vec<PathBuf>> {
    let folder = |value| trimmed_text(value).map(PathBuf::from);
    match value {
        Value::Array(list) if !list.is_empty() => list.iter().map(folder).collect(),
        one => Some(vec![folder(one)?]),
    }
}

/// Whether `path` is relative, and from the project at `root` never goes above the top of its
/// checkout. A repository of dotfiles does not open up the whole home directory.
fn stays_inside(path: &Path, root: &Path) -> bool {
    let checkout = git::Checkout::around(root).filter(|it| !files::is_home(&it.top));
    let depth = checkout.map_or(0, |it| it.below(root).iter().count());
    let step = |depth: usize, part| match part {
        Component::Normal(_) => Some(depth + 1),
        Component::CurDir => Some(depth),
        Component::ParentDir => depth.checked_sub(1),
        Component::RootDir | Component::Prefix(_) => None,
    };
    path.components().try_fold(depth, step).is_some()
}

/// Reads a string that is not blank, and trims it.
fn trimmed_text(value: &Value) -> Option<String> {
    let text = value.as_str()?.trim();
    (!text.is_empty()).then(|| text.into())
}
