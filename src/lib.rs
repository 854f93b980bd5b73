//! tala finds the coding agents in neighbouring checkouts, and lets them talk.
//!
//! **This library is internal.** It exists for the `tala` binary, its tests and its benchmarks, and any release may
//! change it. The public interface is the command line, the JSON, the routes and the stored files.
//!
//! # The map
//!
//! Imports point down this table, never up.
//!
//! | Module | Job |
//! |---|---|
//! | [`cli`] | The table of commands and flags. The only module that prints or picks an exit code. |
//! | `daemon` | The gate, the routes, the live registry and the lifecycle. The only user of tiny_http. |
//! | `discover` | Walks the neighbours and probes them. |
//! | `client` | Calls a daemon, and starts it on demand. The only user of ureq. |
//! | `api` | What those two ends agree on. |
//! | `health` | Joins spec, process and activity. |
//! | [`registry`] | Parses, indexes and validates specs; diffs scans. The only user of the YAML parser. |
//! | `session` | The store of conversations, and its journal. |
//! | `presence` | The process table, and a pure classifier of it. |
//! | `project` | `.tala`: `config.json`, `daemon.json` and contacts. |
//! | `stored`, `files` | Versioned JSON; bounded reads and atomic writes. |
//! | `threads`, `timed`, `time`, `text`, `hash`, `words`, `error` | Leaves, named for what they do. |
//! | `sys` | All unsafe code. |
//!
//! # A discover
//!
//! `cli` makes `discover::Options`. `discover` lists the folders, reads each `config.json` and `daemon.json` through
//! `project`, and asks each distinct address for `/api/agents` through `client::http`, on a pool that grows only
//! while probes are stuck. With a spec filter it also reads each project's `registry`, and `health` joins that with
//! one pass of `presence` and the activity in the `session` journal.
//!
//! # A send
//!
//! `cli` finds the project, by name through `discover`, and gives the message an idempotency key. `client` reads
//! `daemon.json`, starts a daemon unless the file is locked by a live one, connects, checks the lock again, and
//! sends the token. In the `daemon`, the gate hands the request to tiny_http and a route calls the `session` store,
//! which syncs the journal, updates its index and wakes the waiters. If the connection breaks, `client` repeats it
//! all with the same key.

#![warn(missing_docs)]

mod api;
pub mod cli;
mod client;
mod connect;
mod daemon;
mod discover;
mod error;
mod hash;
mod health;
mod keyword;
mod messaging;
mod os;
mod presence;
mod project;
pub mod registry;
mod session;
mod sort;
mod text;
mod time;
mod tools;
mod versioned;

pub use project::RegistrySettings;
