//! The flags that pick specs, which `discover` and `registry` share.

use std::ffi::OsStr;

use crate::cli::parse::{Argument, CommandLine, Flag};
use crate::error::Result;
use crate::health::{Choice, Query, State};
use crate::keyword::Keyword;
use crate::registry::{Scope, Status};
use crate::tools::specs::{Dialect, Kind};

pub static CAPABILITY: Flag =
    Flag::new("capability", "Keep only the specs with this capability.").takes::<Filter>("NAME");
pub static DOMAIN: Flag =
    Flag::new("domain", "Keep only the specs in this domain.").takes::<Filter>("NAME");
pub static AUTHORITY: Flag =
    Flag::new("authority", "Keep only the specs with this authority.").takes::<Filter>("LEVEL");
pub static TOOL: Flag = Flag::new(
    "tool",
    "Keep only the specs that list this tool as allowed.",
)
.takes::<Filter>("NAME");
pub static DIALECT: Flag =
    Flag::new("dialect", "Keep only the specs in this dialect.").one_of::<Filter>(Dialect::names);
pub static STATUS: Flag =
    Flag::new("status", "Keep only the entries with this status.").one_of::<Filter>(Status::words);
pub static HEALTH: Flag =
    Flag::new("health", "Keep only the entries with this health.").one_of::<Filter>(State::words);
pub static SEARCH: Flag =
    Flag::new("search", "Keep only the specs that have all these words.").takes::<Filter>("WORDS");
pub static KIND: Flag = Flag::new("kind", "Read this kind of spec (default agent).")
    .one_of::<Choice<Kind>>(Choice::<Kind>::words);
pub static SCOPE: Flag = Flag::new("scope", "Read the specs of this scope (default project).")
    .one_of::<Choice<Scope>>(Choice::<Scope>::words);

static FILTERS: [&Flag; 10] = [
    &AUTHORITY,
    &CAPABILITY,
    &DIALECT,
    &DOMAIN,
    &HEALTH,
    &KIND,
    &SCOPE,
    &SEARCH,
    &STATUS,
    &TOOL,
];

impl<T: Keyword> Argument for Choice<T> {
    fn parse(what: &str, value: &OsStr) -> Result<Self> {
        Self::parse(what, &String::parse(what, value)?)
    }
}

/// A condition for a [`Query`]: the value of a flag, or as an operand, a word to search for.
pub struct Filter;

impl Argument for Filter {
    fn parse(what: &str, value: &OsStr) -> Result<Self> {
        let key = what.strip_prefix("--").unwrap_or("search");
        Query::default().add(key, &String::parse(what, value)?)?;
        Ok(Self)
    }
}

/// The conditions of the flags above.
pub fn query(line: &CommandLine) -> Result<Query> {
    let mut query = Query::default();
    for (flag, value) in &line.flags {
        if FILTERS.contains(flag) {
            query.add(flag.long, &value.to_string_lossy())?;
        }
    }
    Ok(query)
}

/// What to add to the warning that nothing meets `query`.
pub fn hint(query: &Query) -> &'static str {
    match query.words {
        Some(_) => "; `tala find` does not need every word to match",
        None => "",
    }
}
