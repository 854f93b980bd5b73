//! The filters of `registry list`, which are also the query parameters of its route.

use super::state::State;
use crate::error::{Error, Result};
use crate::keyword::Keyword;
use crate::registry::{Filter, Scope, Selection, fold};
use crate::tools::specs::{Dialect, Kind};

/// Conditions that a listing must all meet.
#[derive(Clone, Default)]
pub struct Query {
    pub(super) filter: Filter,
    pub(super) states: Vec<State>,
    pub words: Option<String>,
    /// Whether a kind was chosen. If not, a dialect brings its own.
    pub has_kind: bool,
}

/// The value of `--kind` or `--scope`: one of the words of `T`, or `all`.
#[derive(Clone, Copy)]
pub struct Choice<T>(pub Option<T>);

impl<T: Keyword> Choice<T> {
    /// Reads `value`, which was given for `key`.
    pub fn parse(key: &str, value: &str) -> Result<Self> {
        match T::from_word(value) {
            Some(word) => Ok(Self(Some(word))),
            None if value.eq_ignore_ascii_case("all") => Ok(Self(None)),
            None => Err(Error::not_one_of(key, value, &Self::words())),
        }
    }

    pub fn words() -> Vec<&'static str> {
        [T::words(), vec!["all"]].concat()
    }
}

impl Query {
    /// Adds the condition that the flag or parameter `key` stands for.
    pub fn add(&mut self, key: &str, value: &str) -> Result<()> {
        if fold(value).is_empty() {
            return Err(Error::usage(format!("{key}: must not be empty")));
        }
        match key {
            "kind" => self.choose_kind(Choice::parse(key, value)?),
            "scope" => self.choose_scope(Choice::parse(key, value)?),
            "capability" => self.filter.capabilities.push(value.into()),
            "domain" => self.filter.domains.push(value.into()),
            "authority" => self.filter.authorities.push(value.into()),
            "tool" => self.filter.tools.push(value.into()),
            "dialect" => {
                let unknown = || Error::not_one_of(key, value, &Dialect::names());
                let dialect = Dialect::named(&fold(value)).ok_or_else(unknown)?;
                self.filter.dialects.push(dialect);
                if !self.has_kind {
                    self.filter.selection.kind = Some(dialect.kind);
                }
            }
            "status" => self.filter.statuses.push(word(key, value)?),
            "health" => self.states.push(word(key, value)?),
            "search" => self.words.get_or_insert_default().extend([" ", value]),
            _ => return Err(Error::usage(format!("{key}: no such filter"))),
        }
        Ok(())
    }

    /// Makes it about this kind of spec, in place of agents.
    fn choose_kind(&mut self, kind: Choice<Kind>) {
        self.filter.selection.kind = kind.0;
        self.has_kind = true;
    }

    /// Makes it about the specs of this scope, in place of the project's.
    fn choose_scope(&mut self, scope: Choice<Scope>) {
        self.filter.selection.scope = scope.0;
    }

    /// The entries that it is about.
    pub fn selection(&self) -> Selection {
        self.filter.selection
    }

    /// Whether it has any condition. Kind and scope are none: they only say what is listed.
    pub fn is_narrowed(&self) -> bool {
        self.filter.is_narrowed() || !self.states.is_empty() || self.words.is_some()
    }
}

fn word<T: Keyword>(key: &str, value: &str) -> Result<T> {
    T::from_word(&fold(value)).ok_or_else(|| Error::not_one_of(key, value, &T::words()))
}
