//! Who sends, receives and reads: a name in a checkout.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::agent::{ConversationId, Guest};
use crate::error::Result;
use crate::project::{CheckoutId, Store};
use crate::tools::Tool;

/// An agent's checkout, as seen from the project that holds a journal.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(into = "String", try_from = "String")]
pub enum Checkout {
    /// That project itself, written `.`.
    Here,
    Visitor(CheckoutId),
}

/// An agent. `N` is `&str` where it is borrowed from a line of the journal.
#[derive(
    Clone, Copy, Debug, Default, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize,
)]
pub struct Identity<N = String> {
    pub name: N,
    /// `None` for a bare name, which stands for every agent of that name.
    pub checkout: Option<Checkout>,
    /// Whether it has no name of its own and goes by its project's, whatever that is changed to.
    #[serde(default)]
    pub unnamed: bool,
    /// For a connected agent, the conversation that has the name. Answers go to that alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conversation: Option<ConversationId>,
}

impl Identity {
    /// The agent of `store` that has this name, or with none, the project's own.
    ///
    /// The project's name means the project's own, unless a connected tool's agent has it too.
    pub fn of(store: &Store, name: Option<&str>) -> Result<Self> {
        let own = store.project_name();
        let is_own =
            |name| own.as_ref().is_ok_and(|own| own == name) && Tool::named(name).is_none();
        Ok(Self {
            unnamed: name.is_none_or(is_own),
            name: name.map_or(own, |name| Ok(name.into()))?,
            checkout: Some(Checkout::Here),
            conversation: None,
        })
    }

    pub fn bare(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            ..Self::default()
        }
    }

    /// This agent of the checkout `home`, as other projects know it.
    pub fn visiting(&self, home: CheckoutId) -> Self {
        Self {
            checkout: Some(Checkout::Visitor(home)),
            ..self.clone()
        }
    }

    /// This agent of `home`, as `store` knows it.
    pub fn known_in(self, home: &Store, store: &Store) -> Result<Self> {
        match home == store {
            true => Ok(self),
            false => Ok(self.visiting(home.id()?)),
        }
    }

    pub fn borrowed(&self) -> Identity<&str> {
        Identity {
            name: &self.name,
            checkout: self.checkout,
            unnamed: self.unnamed,
            conversation: self.conversation,
        }
    }
}

impl From<&Guest> for Identity {
    fn from(guest: &Guest) -> Self {
        Self {
            name: guest.name.clone(),
            checkout: Some(Checkout::Visitor(guest.checkout)),
            unnamed: guest.unnamed,
            conversation: guest.conversation,
        }
    }
}

impl<N> Identity<N> {
    /// The id of its checkout, if that is another than the journal's.
    pub fn visitor(&self) -> Option<CheckoutId> {
        match self.checkout? {
            Checkout::Here => None,
            Checkout::Visitor(id) => Some(id),
        }
    }
}

impl Identity<&str> {
    /// This agent of the store `from`, as the store `to` knows it.
    pub(super) fn translated(&self, from: CheckoutId, to: CheckoutId) -> Identity {
        let checkout = self.checkout.map(|checkout| match checkout {
            Checkout::Here => Checkout::Visitor(from),
            Checkout::Visitor(id) if id == to => Checkout::Here,
            third => third,
        });
        Identity {
            checkout,
            ..self.owned()
        }
    }

    pub fn owned(&self) -> Identity {
        Identity {
            name: self.name.into(),
            checkout: self.checkout,
            unnamed: self.unnamed,
            conversation: self.conversation,
        }
    }

    /// Whether the two can be the same agent.
    pub fn matches(&self, other: Identity<&str>) -> bool {
        if self.conversation.is_some() && other.conversation.is_some() {
            return self.conversation == other.conversation;
        }
        if self.checkout.is_none() || other.checkout.is_none() {
            return self.name == other.name;
        }
        self.checkout == other.checkout
            && self.unnamed == other.unnamed
            && (self.unnamed || self.name == other.name)
    }
}

impl fmt::Display for Checkout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Here => f.write_str("."),
            Self::Visitor(id) => id.fmt(f),
        }
    }
}

impl FromStr for Checkout {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        match text {
            "." => Ok(Self::Here),
            _ => text.parse().map(Self::Visitor),
        }
    }
}

impl From<Checkout> for String {
    fn from(checkout: Checkout) -> Self {
        checkout.to_string()
    }
}

impl TryFrom<String> for Checkout {
    type Error = &'static str;

    fn try_from(text: String) -> std::result::Result<Self, Self::Error> {
        text.parse()
    }
}
