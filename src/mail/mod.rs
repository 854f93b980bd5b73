//! Sending and receiving, as one agent: typed options in, messages and warnings out.
//!
//! A [`Messenger`] knows who is speaking, where other checkouts' `stores` are, and how to word
//! addresses from where it runs. `send` stores messages, and tells of any `delay`. What is for an
//! agent is copied to its `inbox` as it is sent, or else fetched from its `contacts`. `wait` and the
//! hooks read that, each in a `handover` of its own. `ask` waits for answers by the `status` of each
//! question, keeps them by a `claim`, gives way in a `ring`, and ends with `reasons` for those that
//! are missing. The `timeline` has everyone's messages, and `sessions` has the rest. `privacy` limits
//! what a coding agent reads, and `prune` deletes. Nothing here prints.

mod ask;
mod claim;
mod commands;
mod contacts;
mod delay;
mod handover;
mod inbox;
mod messenger;
mod privacy;
mod prune;
mod reasons;
mod ring;
mod send;
mod sent;
mod sessions;
mod signals;
mod status;
mod stores;
mod timeline;
mod wait;

pub use ask::{DEFAULT_TIMEOUT, GatherOptions};
pub use handover::{Handover, Mark};
pub use inbox::{Inbox, Received};
pub use messenger::Messenger;
pub use prune::{Tidied, tidy};
pub use send::{REPLY_TO_SEVERAL, SendOptions, partly_sent};
pub use sent::{Sent, Target};
pub use signals::{Listener, signals};
pub use status::{QuestionState, Status};
pub use timeline::{Entry, Selection, Timeline};
pub use wait::{Printer, WaitOptions};
