//! Sending and receiving, as one agent: typed options in, messages and warnings out.
//!
//! A [`Messenger`] knows who is speaking, and how to word addresses from where it runs. `send`
//! stores messages, and `ask` waits for their answers. The `inbox` has an agent's unread messages,
//! from its own store and from its `contacts`. `sessions` has the rest. Nothing here prints.

mod ask;
mod contacts;
mod delay;
mod inbox;
mod messenger;
mod send;
mod sessions;
mod shell;
mod signals;

pub use ask::DEFAULT_TIMEOUT;
pub use inbox::{Inbox, Received, WaitOptions};
pub use messenger::Messenger;
pub use send::{SendOptions, Sent};
pub use shell::quote;
pub use signals::{Listener, signals};
