//! The filters of `registry list`, which are also the query parameters of its route.

use super::State;
use crate::error::{Error, Result};
use crate::keyword::Keyword;
use crate::registry::{Filter, fold};

/// Conditions that a listing must all meet.
#[derive(Default)]
pub struct Query {
    pub(super) filter: Filter,
    pub(super) states: Vec<State>,
    pub(super) words: Option<String>,
    narrowed: bool,
}

impl Query {
    /// Adds the condition that the flag or parameter `key` stands for.
    pub fn add(&mut self, key: &str, value: &str) -> Result<()> {
        if fold(value).is_empty() {
            return Err(Error::usage(format!("{key}: must not be empty")));
        }
        match key {
            "capability" => self.filter.capabilities.push(value.into()),
            "domain" => self.filter.domains.push(value.into()),
            "authority" => self.filter.authorities.push(value.into()),
            "tool" => self.filter.tools.push(value.into()),
            "dialect" => self.filter.dialects.push(word(key, value)?),
            "status" => self.filter.statuses.push(word(key, value)?),
            "health" => self.states.push(word(key, value)?),
            "search" => self.words.get_or_insert_default().extend([" ", value]),
            _ => return Err(Error::usage(format!("{key}: no such filter"))),
        }
        self.narrowed = true;
        Ok(())
    }

    /// Whether it has any condition.
    pub fn is_narrowed(&self) -> bool {
        self.narrowed
    }
}

fn word<T: Keyword>(key: &str, value: &str) -> Result<T> {
    T::from_word(&fold(value)).ok_or_else(|| {
        Error::usage(format!(
            "{key}: `{value}` is not one of {}",
            T::words().join(", ")
        ))
    })
}
