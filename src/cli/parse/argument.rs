//! The types that the value of a flag or an operand can have, and how each is read from the command
//! line.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::time::Duration;

use crate::error::{Error, Result};
use crate::project::check_name;
use crate::time;

/// A value on the command line.
pub trait Argument: Sized {
    /// Reads `value`. An error begins with `what`, the flag or operand that it was given for.
    fn parse(what: &str, value: &OsStr) -> Result<Self>;
}

/// Fails as [`Argument::parse`] does for some type, and drops the value.
pub type Check = fn(what: &str, value: &OsStr) -> Result<()>;

pub fn check<T: Argument>(what: &str, value: &OsStr) -> Result<()> {
    T::parse(what, value).map(drop)
}

impl Argument for OsString {
    fn parse(_: &str, value: &OsStr) -> Result<Self> {
        Ok(value.into())
    }
}

impl Argument for PathBuf {
    fn parse(_: &str, value: &OsStr) -> Result<Self> {
        Ok(value.into())
    }
}

impl Argument for String {
    fn parse(what: &str, value: &OsStr) -> Result<Self> {
        match value.to_str() {
            Some(text) => Ok(text.into()),
            None => Err(Error::usage(format!("{what}: not valid UTF-8"))),
        }
    }
}

/// The name of an agent, a session or a key: one short line that is not blank. Once it is checked,
/// a command reads it as a `String`.
pub struct Name;

impl Argument for Name {
    fn parse(what: &str, value: &OsStr) -> Result<Self> {
        check_name(what, &String::parse(what, value)?)?;
        Ok(Self)
    }
}

impl Argument for u64 {
    fn parse(what: &str, value: &OsStr) -> Result<Self> {
        parse_with(what, value, "a whole number", |text| text.parse().ok())
    }
}

impl Argument for usize {
    fn parse(what: &str, value: &OsStr) -> Result<Self> {
        parse_with(what, value, "a whole number", |text| text.parse().ok())
    }
}

impl Argument for Duration {
    fn parse(what: &str, value: &OsStr) -> Result<Self> {
        let expected = "a duration such as 500ms, 30s or 5m";
        parse_with(what, value, expected, time::parse_duration)
    }
}

fn parse_with<T>(
    what: &str,
    value: &OsStr,
    expected: &str,
    parse: fn(&str) -> Option<T>,
) -> Result<T> {
    let text = String::parse(what, value)?;
    parse(&text).ok_or_else(|| Error::usage(format!("{what}: `{text}` is not {expected}")))
}
