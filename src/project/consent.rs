//! `accept` and `wake_limit`: who may prompt a project's agents, and how often.
//!
//! Both the user's config and the checkout's may have them, and the stricter counts. A branch can
//! change the checkout's, so that must not be able to loosen the user's.

use std::path::PathBuf;

use serde_json::Value;

use super::{ConfigFile, Project, user_config_folder, whole_number};
use crate::error::{Code, Error};
use crate::keyword::{Keyword, keyword_enum};

const DEFAULT_WAKE_LIMIT: u64 = 20;

keyword_enum! {
    /// Whose messages hooks hand over, from the loosest choice to the strictest. The reply to an
    /// open question always comes, if it is from whoever was asked.
    Accept {
        All = "all",
        /// Only those from the checkouts of its own repository.
        Repository = "repository",
        None = "none",
    }
}

/// A config that is there, as far as it can be read.
struct Source {
    path: PathBuf,
    config: Result<ConfigFile, String>,
    is_users: bool,
}

impl Source {
    fn of_user() -> Option<Self> {
        let path = user_config_folder()?.join("config.json");
        Some(Self {
            config: ConfigFile::read(&path)?,
            path,
            is_users: true,
        })
    }

    fn of_project(project: &Project) -> Option<Self> {
        let (config, path) = project.config_in_force()?;
        Some(Self {
            config,
            path,
            is_users: false,
        })
    }

    fn accept(&self) -> Result<Option<Accept>, String> {
        let read = |value: &Value| Accept::from_word(value.as_str()?);
        self.config
            .as_ref()?
            .get("accept", "all, repository or none", read)
    }

    fn wake_limit(&self) -> Result<Option<u64>, String> {
        let expected = "a whole number, or 0 for no limit";
        self.config
            .as_ref()?
            .get("wake_limit", expected, whole_number)
    }

    fn warnings(&self) -> Vec<String> {
        let mut causes = Vec::new();
        match &self.config {
            // Whatever needs the project's name reports that.
            Err(_) if !self.is_users => {}
            Err(why) => causes.push(format!(
                "{why}; until it is mended, `accept` counts as none"
            )),
            Ok(config) => {
                let counts_as = |why, value: &str| format!("{why}, so it counts as {value}");
                causes.extend(self.accept().err().map(|why| counts_as(why, "none")));
                let default = DEFAULT_WAKE_LIMIT.to_string();
                causes.extend(self.wake_limit().err().map(|why| counts_as(why, &default)));
                causes.extend(config.slips());
                if self.is_users {
                    let misplaced = ["name", "idle_timeout", "registry"].into_iter();
                    let misplaced = misplaced.filter(|key| config.has(key));
                    causes.extend(
                        misplaced.map(|key| format!("{key}: counts only in a project's config")),
                    );
                }
            }
        }
        causes.iter().map(|why| self.problem(why)).collect()
    }

    fn problem(&self, why: &str) -> String {
        Error::at(Code::Config, &self.path, why).message
    }
}

/// What the user's config and a project's say together.
pub struct Consent(Vec<Source>);

impl Consent {
    pub fn of(project: Option<&Project>) -> Self {
        let sources = [Source::of_user(), project.and_then(Source::of_project)];
        Self(sources.into_iter().flatten().collect())
    }

    /// Whose messages hooks hand over, and the setting that says so.
    pub fn accept(&self) -> (Accept, String) {
        let choices = self.0.iter().filter_map(|source| match source.accept() {
            Ok(accept) => {
                let owner = if source.is_users { "user" } else { "project" };
                accept.map(|it| (it, format!("its {owner}'s `accept` is {it}")))
            }
            // A user who mistypes it has meant to keep something out.
            Err(why) => Some((Accept::None, source.problem(&why))),
        });
        let strictest = choices.max_by_key(|(accept, _)| *accept);
        strictest.unwrap_or((Accept::All, String::new()))
    }

    /// How often an agent may be woken with no prompt from its user; 0 for no limit.
    pub fn wake_limit(&self) -> u64 {
        let limit_of = |source: &Source| source.wake_limit().unwrap_or(Some(DEFAULT_WAKE_LIMIT));
        let limits = self.0.iter().filter_map(limit_of);
        let strictest = limits.min_by_key(|&limit| (limit == 0, limit));
        strictest.unwrap_or(DEFAULT_WAKE_LIMIT)
    }

    /// Each setting in either config that does not count as it is written.
    pub fn warnings(&self) -> Vec<String> {
        self.0.iter().flat_map(Source::warnings).collect()
    }
}

impl Project {
    /// The same for its own config alone.
    pub fn config_warnings(&self) -> Vec<String> {
        Source::of_project(self).map_or_else(Vec::new, |source| source.warnings())
    }
}
