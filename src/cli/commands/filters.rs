//! The flags that pick specs, which `discover` and `registry` share.

use std::ffi::OsStr;

use crate::cli::parse::{Argument, Flag};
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
pub static TOOL: Flag = Flag::new("tool", "Only specs that allow this tool.")
    .takes("NAME")
    .more("A spec that says nothing of tools allows none.");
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

#[derive(Default)]
pub struct Filters {
    pub capabilities: Vec<String>,
    pub domains: Vec<String>,
    pub authorities: Vec<String>,
    pub tools: Vec<String>,
    pub dialects: Vec<String>,
    pub statuses: Vec<String>,
    pub states: Vec<String>,
    pub words: Vec<String>,
}

impl Filters {
    pub fn query(&self) -> Result<Query> {
        let mut query = Query::default();
        for (parameter, values) in [
            ("authority", &self.authorities),
            ("capability", &self.capabilities),
            ("dialect", &self.dialects),
            ("domain", &self.domains),
            ("health", &self.states),
            ("search", &self.words),
            ("status", &self.statuses),
            ("tool", &self.tools),
        ] {
            for value in values {
                query.add(parameter, value)?;
            }
        }
        Ok(query)
    }
}
