//! `config.json`. Errors here are causes alone; the caller adds the file's path.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Map, Value};

use super::{NAME_LIMIT, parse_object, whole_number};
use crate::error::cause;
use crate::os::files;
use crate::time;

/// How specs are found, checked and reported.
#[derive(Clone, Debug, PartialEq)]
pub struct RegistrySettings {
    /// The time between the daemon's periodic scans.
    pub scan_interval: Duration,
    /// Folders to read in place of the usual ones; empty for those.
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

    /// Reads a config from its bytes.
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        parse_object(bytes).map(Self)
    }

    /// Whether the `name` key is there at all.
    pub fn has_name(&self) -> bool {
        self.0.contains_key("name")
    }

    /// The project's name.
    pub fn name(&self) -> Result<String, String> {
        match self.0.get("name") {
            None | Some(Value::Null) => Err(r#"no "name"; add one, as in {"name": "web"}"#.into()),
            Some(Value::String(name)) if name.len() > NAME_LIMIT => {
                Err(format!("name: longer than the limit of {NAME_LIMIT} bytes"))
            }
            Some(value) => {
                word(value).ok_or_else(|| "name: must be a string that is not empty".into())
            }
        }
    }

    /// How long the daemon stays without being used.
    pub(super) fn idle_timeout(&self) -> Result<Duration, String> {
        let idle = |value: &Value| match value {
            Value::String(text) => time::parse_duration(text),
            number => time::parse_duration(&number.as_f64()?.to_string()),
        };
        let top = Keys {
            prefix: "",
            object: Some(&self.0),
        };
        Ok(
            match top.get("idle_timeout", "a number of seconds, or 0 for never", idle)? {
                None => Duration::from_secs(86_400),
                Some(Duration::ZERO) => time::FOREVER,
                Some(timeout) => timeout,
            },
        )
    }

    /// What is under `registry`, with `TALA_SCAN_INTERVAL_MS` applied.
    pub(super) fn registry_settings(&self) -> Result<RegistrySettings, String> {
        let top = Keys {
            prefix: "",
            object: Some(&self.0),
        };
        let keys = Keys {
            prefix: "registry.",
            object: top.get("registry", "an object", Value::as_object)?,
        };
        registry(&keys)
    }
}

fn registry(keys: &Keys<'_>) -> Result<RegistrySettings, String> {
    const MILLIS: &str = "a whole number of milliseconds above 0";
    let interval =
        |millis: u64| (millis > 0).then(|| Duration::from_millis(millis).min(time::FOREVER));
    let mut scan_interval = keys.get("scan_interval_ms", MILLIS, |value| {
        interval(whole_number(value)?)
    })?;
    if let Some(text) = std::env::var_os("TALA_SCAN_INTERVAL_MS").filter(|text| !text.is_empty()) {
        let parsed = text.to_str().and_then(|text| interval(text.parse().ok()?));
        let why = || {
            format!(
                "registry.scan_interval_ms: TALA_SCAN_INTERVAL_MS, which overrides it, must be {MILLIS}"
            )
        };
        scan_interval = Some(parsed.ok_or_else(why)?);
    }
    let folders = |value: &Value| match value {
        Value::Array(list) if !list.is_empty() => list
            .iter()
            .map(|item| word(item).map(PathBuf::from))
            .collect(),
        one => word(one).map(|folder| vec![folder.into()]),
    };
    let switch = |key| keys.get(key, "true or false", Value::as_bool);
    let default = RegistrySettings::default();
    Ok(RegistrySettings {
        scan_interval: scan_interval.unwrap_or(default.scan_interval),
        paths: keys
            .get(
                "specification_path",
                "a folder or a list of folders",
                folders,
            )?
            .unwrap_or(default.paths),
        validate_cross_references: switch("validate_cross_references")?
            .unwrap_or(default.validate_cross_references),
        emit_change_telemetry: switch("emit_change_telemetry")?
            .unwrap_or(default.emit_change_telemetry),
        telemetry_prefix: keys
            .get("telemetry_prefix", "a string that is not empty", word)?
            .unwrap_or(default.telemetry_prefix),
    })
}

fn word(value: &Value) -> Option<String> {
    value
        .as_str()
        .map(str::trim)
        .filter(|text| !text.is_empty())
        .map(str::to_owned)
}

/// One object of the config, and what its keys are called in errors.
struct Keys<'a> {
    prefix: &'static str,
    object: Option<&'a Map<String, Value>>,
}

impl<'a> Keys<'a> {
    fn get<T>(
        &self,
        key: &str,
        expected: &str,
        read: impl Fn(&'a Value) -> Option<T>,
    ) -> Result<Option<T>, String> {
        match self.object.and_then(|object| object.get(key)) {
            None | Some(Value::Null) => Ok(None),
            Some(value) => read(value)
                .map(Some)
                .ok_or_else(|| format!("{}{key}: must be {expected}", self.prefix)),
        }
    }
}
