//! The agent of another machine for which this process runs, if ssh has started it for one.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::record::ConversationId;
use crate::project::CheckoutId;

static CURRENT: OnceLock<Guest> = OnceLock::new();

/// The value of `--guest`. A command that speaks for nobody has all of it empty.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Guest {
    /// What its machine calls itself.
    pub host: String,
    /// The address of its checkout there, or outside any project, its name.
    pub place: String,
    pub checkout: CheckoutId,
    pub name: String,
    /// Whether it goes by `place`.
    pub unnamed: bool,
    pub conversation: Option<ConversationId>,
}

impl Guest {
    pub fn current() -> Option<&'static Self> {
        CURRENT.get()
    }

    pub fn make_current(self) {
        CURRENT.get_or_init(|| self);
    }
}
