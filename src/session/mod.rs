//! A project's sessions: the store, its journal, and the index of that.
//!
//! The journal is the truth. The `index` is what replaying it gives, and the `summary` is a cache
//! of a few answers. The `store` checks a change against the index, syncs it to the journal, and
//! only then applies and acknowledges it. A prune or a migration goes through `rewrite`.
//!
//! A message that concerns an agent of another checkout also goes to its store, as a `copy`.

mod copy;
mod identity;
mod index;
mod journal;
mod kind;
mod lines;
mod model;
mod query;
mod question;
mod readers;
mod record;
mod reference;
mod rewrite;
mod store;
mod summary;
mod tail;

pub use copy::{Copied, Copies, Forward};
pub use identity::{Checkout, Identity};
pub use kind::Kind;
#[cfg(test)]
pub use kind::Role;
pub use model::{
    Agent, Draft, ESCAPED_LIMIT, Location, MESSAGE_LIMIT, Message, Original, Party, Prune, Pruned,
    Session, SessionId, Visitor, check_content,
};
pub use query::{Glance, Page, UnreadQuery};
pub use question::{LAST_WORDS_LIMIT, Progress, QUESTION_LIFE, Question, Status, StatusUpdate};
pub use readers::RunningReaders;
pub use reference::Reference;
pub use store::{BATCH, Listed, Loader, SessionStore};
pub use summary::Summary;
