//! Sending and receiving, as one agent: typed options in, messages and warnings out.
//!
//! A [`Messenger`] knows who is speaking, and how to word addresses from where it runs. `send`
//! stores messages, and tells of any `delay`. `ask` waits for their answers by the `status` of each,
//! gives way in a `ring`, and ends with `reasons` for those that are missing. The `inbox` has an
//! agent's unread messages, in a `tray` for its own store and for each of its `contacts`. The
//! `chronicle` has everyone's, and `sessions` has the rest. `privacy` limits what a coding agent
//! reads, and `prune` deletes. Nothing here prints.

mod ask;
mod chronicle;
mod commands;
mod contacts;
mod delay;
mod inbox;
mod messenger;
mod privacy;
mod prune;
mod reasons;
mod ring;
mod send;
mod sessions;
mod signals;
mod status;
mod tray;

pub use ask::{Asked, DEFAULT_TIMEOUT};
pub use chronicle::{Chronicle, Entry, Selection};
pub use inbox::{Inbox, Received, WaitOptions};
pub use messenger::Messenger;
pub use prune::{Tidied, prune, tidy};
pub use send::{REPLY_TO_SEVERAL, SendOptions, Sent, Target, partly_sent};
pub use signals::{Listener, signals};
pub use status::{Connected, Standing, Status};
