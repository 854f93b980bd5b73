//! A project's conversations: the store, its journal, and the index of that.
//!
//! The journal is the truth. The `index` is what replaying it gives, and the `summary` is a cache
//! of a few answers. The `store` checks a change against the index, syncs it to the journal, and
//! only then applies and acknowledges it. A prune or a migration goes through `rewrite`.

mod identity;
mod index;
mod journal;
mod lines;
mod model;
mod readers;
mod record;
mod reference;
mod rewrite;
mod store;
mod summary;
mod tail;

pub use identity::{Checkout, Identity};
pub use model::{
    Agent, Draft, ESCAPED_LIMIT, Glance, Location, MESSAGE_LIMIT, Message, Page, Party, Prune,
    Pruned, QUESTION_LIFE, Question, Session, SessionId, UnreadQuery, Visitor, check_content,
};
pub use readers::RunningReaders;
pub use reference::Reference;
pub use store::{BATCH, Loader, SessionStore};
pub use summary::Summary;
