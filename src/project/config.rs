//! Reads `config.json`. The errors of a [`ConfigFile`] give the cause, but not the path.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Map, Value};

use super::{NAME_LIMIT, Project, git, parse_object, whole_number};
use crate::error::{self, Code, Error, cause};
use crate::keyword::{Keyword, keyword_enum};
use crate::os::files;
use crate::{text, time};

pub const DEFAULT_WAKE_LIMIT: u64 = 20;
/// For a daemon with no config, which nobody has asked for.
pub const SHORT_IDLE_TIMEOUT: Duration = Duration::from_secs(600);
const DEFAULT_IDLE_TIMEOUT: Duration = Duration::from_secs(86_400);

const MILLIS: &str = "a whole number of milliseconds above 0";

keyword_enum! {
    /// Whose messages hooks hand over in a project. Answers always come.
    Accept {
        All = "all",
        /// Only those from the checkouts of its own repository.
        Repository = "repository",
        None = "none",
    }
}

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

    pub(super) fn read(path: &Path) -> Result<Self, String> {
        Self::parse(&files::read(path, Self::LIMIT).map_err(|error| cause(&error))?)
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

    /// Whether the `name` key is there at all.
    pub fn has_name(&self) -> bool {
        self.0.contains_key("name")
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

    /// What is under `registry`, with `TALA_SCAN_INTERVAL_MS` applied.
    fn registry_settings(&self) -> Result<RegistrySettings, String> {
        const FOLDERS: &str = "a folder or a list of folders";
        const TEXT: &str = "a string that is not empty";
        self.get("registry", "an object", |value| value.as_object().map(drop))?;
        let interval = self.get("registry.scan_interval_ms", MILLIS, |value| {
            interval(whole_number(value)?)
        })?;
        let interval = overriding_interval()?.or(interval);
        let paths = self.get("registry.specification_path", FOLDERS, folders)?;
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

    /// Reads the value of `key`, such as `a` or `a.b`, if it is set. If `read` rejects it, the error
    /// says that it must be `expected`.
    fn get<T>(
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

    /// How often an agent may be woken with no prompt from its user; 0 for no limit.
    pub fn wake_limit(&self) -> error::Result<u64> {
        let expected = "a whole number, or 0 for no limit";
        let limit = self.with_config(|config| config.get("wake_limit", expected, whole_number))?;
        Ok(limit.unwrap_or(DEFAULT_WAKE_LIMIT))
    }

    pub fn accept(&self) -> error::Result<Accept> {
        let read = |value: &Value| Accept::from_word(value.as_str()?);
        let accept = self.with_config(|it| it.get("accept", "all, repository or none", read))?;
        Ok(accept.unwrap_or(Accept::All))
    }

    /// The settings under `registry`, all of which must be valid.
    pub fn registry_settings(&self) -> error::Result<RegistrySettings> {
        self.with_config(ConfigFile::registry_settings)
    }

    fn with_config<T>(&self, get: impl Fn(&ConfigFile) -> Result<T, String>) -> error::Result<T> {
        let (config, path) = match self.config_in_force() {
            Some(path) => (ConfigFile::read(&path), path),
            None => (Ok(ConfigFile::implied(&self.root)), self.root.clone()),
        };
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

/// Reads a string that is not blank, and trims it.
fn trimmed_text(value: &Value) -> Option<String> {
    let text = value.as_str()?.trim();
    (!text.is_empty()).then(|| text.into())
}
