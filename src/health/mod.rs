//! Joins the three signals: a spec, a process, and recent activity.
//!
//! The command line and the daemon both come through here, so they cannot disagree.

mod query;
mod roster;
mod signals;
mod state;

pub use query::{Choice, Query};
pub use roster::{Finding, Listing, Roster, entries_of};
pub use signals::Signals;
pub use state::{Health, State};
