//! How a message is named on a command line: by its id, or by its `ref`.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::hash::Id;
use crate::project::{CheckoutId, Store};
use crate::time::Timestamp;

/// How many hex digits of a ref stand for the checkout, and how many for the message's time.
const CHECKOUT_DIGITS: usize = 6;
const TIME_DIGITS: usize = 4;

/// `7`, which is the message with that id in some project; or `7-4f2a9ce1b7`, which is only ever
/// one message. The time tells it from a later one that gets its id after the journal was erased.
#[derive(Clone, Deserialize, PartialEq, Serialize)]
#[serde(into = "String", try_from = "String")]
pub struct Reference {
    pub id: u64,
    /// What follows the id in a ref.
    tag: Option<String>,
}

impl Reference {
    pub(super) fn new(id: u64, checkout: CheckoutId, at: Timestamp) -> Self {
        let (checkout, time) = (checkout.to_string(), Id::of(&at.to_string()).to_string());
        let tag = format!("{checkout:.CHECKOUT_DIGITS$}{time:.TIME_DIGITS$}");
        Self { id, tag: Some(tag) }
    }

    pub fn is_bare(&self) -> bool {
        self.tag.is_none()
    }

    /// What the refs of one store have in common.
    pub fn store_tag(self) -> Option<String> {
        Some(self.tag?[..CHECKOUT_DIGITS].into())
    }

    /// Whether it is a ref of a message of `checkout`.
    pub fn is_of(&self, checkout: CheckoutId) -> bool {
        let is_its = |tag: &String| checkout.to_string().starts_with(&tag[..CHECKOUT_DIGITS]);
        self.tag.as_ref().is_some_and(is_its)
    }

    /// Whether it is a ref of a message in `store`.
    pub fn is_in(&self, store: &Store) -> bool {
        store.id().is_ok_and(|id| self.is_of(id))
    }
}

impl FromStr for Reference {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (id, tag) = text
            .split_once('-')
            .map_or((text, None), |(id, tag)| (id, Some(tag)));
        let is_tag = |tag: &str| {
            tag.len() == CHECKOUT_DIGITS + TIME_DIGITS && tag.chars().all(|c| c.is_ascii_hexdigit())
        };
        if !tag.is_none_or(is_tag) {
            return Err(());
        }
        Ok(Self {
            id: id.parse().map_err(drop)?,
            tag: tag.map(str::to_ascii_lowercase),
        })
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.tag {
            Some(tag) => write!(f, "{}-{tag}", self.id),
            None => self.id.fmt(f),
        }
    }
}

impl From<Reference> for String {
    fn from(reference: Reference) -> Self {
        reference.to_string()
    }
}

impl TryFrom<String> for Reference {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse().map_err(|()| "not a ref")
    }
}
