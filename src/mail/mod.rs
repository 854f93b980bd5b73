//! Sending and receiving, as one agent: typed options in, messages and warnings out.
//!
//! A [`Messenger`] knows who is speaking, where other checkouts' `stores` are, and how to word
//! addresses from where it runs. `send` stores messages, and tells of any `delay`. What is for an
//! agent is copied to its `inbox` as it is sent, or else fetched from its `contacts`. `wait` and the
//! hooks read that, each in a `handover` of its own.
//!
//! `progress` is the rule of how a question stands. `status` gathers the facts for that, some from its
//! `holders` and their `outlook`, into a `state`. `ask` waits for answers, keeps them by a `claim`, and ends with `reasons`
//! for those that are missing. The `listing` has all that is owed and awaited.
//!
//! The `timeline` has everyone's messages, `refs` says which an id means, and `sessions` has the rest.
//! `privacy` limits what a coding agent reads, and `prune` deletes. Nothing here prints.

mod ask;
mod claim;
mod commands;
mod contacts;
mod delay;
mod handover;
mod holders;
mod inbox;
mod listing;
mod messenger;
mod outlook;
mod privacy;
mod progress;
mod prune;
mod reasons;
mod refs;
mod send;
mod sent;
mod sessions;
mod signals;
mod state;
mod status;
mod stores;
mod timeline;
mod wait;

pub use ask::{AnswerPrinter, DEFAULT_TIMEOUT, GatherOptions};
pub use commands::OTHER_REPLIES;
pub use handover::{Handover, Mark};
pub use inbox::{Caveat, Counts, Inbox, Received};
pub use messenger::Messenger;
pub use progress::progress_of_deleted;
pub use prune::{Tidied, tidy};
pub use send::{REPLY_TO_SEVERAL, SendOptions, partly_sent};
pub use sent::{Outcome, Sent, Target};
pub use signals::{Listener, signals};
pub use state::QuestionState;
pub use status::Assessor;
pub use timeline::{Entry, Scope, Selection, Timeline};
pub use wait::{Printer, WaitOptions};
