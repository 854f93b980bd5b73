//! The flags that pick specs, which `discover` and `registry` share.

use std::ffi::OsStr;

use crate::cli::parse::{Argument, Field, Flag};
use crate::error::Result;
use crate::health::{Choice, Query, State};
use crate::keyword::Keyword;
use crate::registry::{Scope, Status};
use crate::tools::specs::{Dialect, Kind};

pub static CAPABILITY: Flag =
    Flag::new("capability", "Only specs with this capability.").takes("NAME");
pub static DOMAIN: Flag = Flag::new("domain", "Only specs in this domain.").takes("NAME");
pub static AUTHORITY: Flag =
    Flag::new("authority", "Only specs with this authority.").takes("LEVEL");
pub static TOOL: Flag =
    Flag::new("tool", "Only specs that list this tool as allowed.").takes("NAME");
pub static DIALECT: Flag =
    Flag::new("dialect", "Only specs in this dialect.").one_of(Dialect::names);
pub static STATUS: Flag =
    Flag::new("status", "Only entries with this status.").one_of(Status::words);
pub static HEALTH: Flag =
    Flag::new("health", "Only entries with this health.").one_of(State::words);
pub static SEARCH: Flag =
    Flag::new("search", "Only specs that have all these words.").takes("WORDS");
pub static KIND: Flag =
    Flag::new("kind", "Which kind of spec (default agent).").one_of(Choice::<Kind>::words);
pub static SCOPE: Flag =
    Flag::new("scope", "Whose specs (default project).").one_of(Choice::<Scope>::words);

impl<T: Keyword> Argument for Choice<T> {
    fn parse(what: &str, value: &OsStr) -> Result<Self> {
        Self::parse(what, &String::parse(what, value)?)
    }
}

/// The flags above, and the words of `registry search`, each add a condition.
impl Field for Query {
    fn set(&mut self, what: &str, value: &OsStr) -> Result<()> {
        match what.trim_start_matches("--") {
            "kind" => self.choose_kind(Argument::parse(what, value)?),
            "scope" => self.choose_scope(Argument::parse(what, value)?),
            "WORDS" => self.add("search", &String::parse(what, value)?)?,
            key => self.add(key, &String::parse(what, value)?)?,
        }
        Ok(())
    }
}

/// What to add to the warning that nothing meets `query`.
pub fn hint(query: &Query) -> &'static str {
    match query.words {
        Some(_) => "; `tala find` needs no word to match",
        None => "",
    }
}
