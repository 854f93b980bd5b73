//! Other machines. tala runs the user's `ssh`, and there `tala --guest` with an ordinary command.
//!
//! Only the listed `hosts` are called, each by `ssh`, with a `command` that suits any shell.
//! `rows` asks several for a list, and `follow` for a stream.
//!
//! `send` stores a message on its host, and a copy in the sender's own store. The `ledger` pairs the
//! two. While a question is open, a `courier` has the host keep a `lookout`, and their `link` copies
//! each answer beside its question. So `wait`, the hooks and the waiter find it as they would any
//! other, and only have to see to it that the courier runs.

mod backoff;
mod command;
pub mod courier;
mod follow;
mod hosts;
mod ledger;
mod link;
pub mod lookout;
mod rows;
pub mod send;
mod ssh;

pub use follow::{Item, Stream, follow};
pub use hosts::{Host, Hosts};
pub use rows::{Request, ask_all, qualify};
pub use ssh::{Call, HEARTBEAT, greeting};
