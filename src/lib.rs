//! tala finds the coding agents in neighbouring checkouts, and lets them talk.
//!
//! **This library is internal.** It exists for the `tala` binary, its tests and its benchmarks. The
//! public interface is the command line, the JSON, the routes and the stored files.
//!
//! # The map
//!
//! Imports point down this table, never up.
//!
//! | Module | Job |
//! |---|---|
//! | [`cli`] | The commands and their flags. Only it prints or picks an exit code. |
//! | `connect` | Writes the tools' settings. |
//! | `hook` | What those settings run: a state machine, and the waiter. |
//! | `remote` | Other machines: runs their tala through ssh, and copies their answers here. |
//! | `overview` | Agents with their addresses, unread counts and details, once or as they change. |
//! | `mail` | Sends, asks and gathers as one agent. It has its one inbox, and a question's status. |
//! | `address` | What an address means, by one list of rules, and which to print. |
//! | `daemon` | The gate, the routes, the live registry and the lifecycle. Only it uses tiny_http. |
//! | `discover` | Walks the neighbours, probes them, and ranks for `find`. |
//! | `health` | Joins spec, process and activity. |
//! | `client` | Calls a daemon, and starts it on demand. Only it uses ureq. |
//! | `api` | What those two ends agree on. |
//! | [`registry`] | Parses, indexes and validates specs, and compares scans. |
//! | `session` | Sessions and messages, their journal, and the rules of what is unread or answered. |
//! | `agent` | The process table, the record of each agent, and who is speaking. |
//! | `tools` | Each coding tool as data: processes, state files, hooks and specs. |
//! | `project` | A checkout, its config, its store, and git's files. |
//! | `versioned` | JSON files with a format version. |
//! | `os` | Bounded files, deadlines, threads, and all unsafe code. |
//! | `error`, `hash`, `keyword`, `shell`, `text`, `time` | Leaves, named for what they do. |
//!
//! Two ideas explain most of it. The repository keeps the messages, in a store for each checkout,
//! which may vanish at any time. And a connected agent is a conversation, whose name is a label
//! that a stranger may get next.
//!
//! # A discover
//!
//! `discover` lists the folders, reads each `config.json` and `daemon.json` through `project`, and
//! asks each distinct address for `/api/agents`, on a pool that grows only while probes are stuck.
//! With `--all` it adds the worktrees that git's files name, and the projects that have a store or
//! an agent. With a spec filter it also reads each project's `registry`.
//!
//! # A send
//!
//! `mail` has `address` resolve the address, and gives the message an idempotency key. `client`
//! reads `daemon.json`, starts a daemon unless a live one has that file locked, connects, checks
//! the lock again, and sends the token. In the `daemon`, the gate hands the request to tiny_http,
//! and a route calls `session`. That syncs the journal, updates its index and wakes the waiters. If
//! the connection breaks, `client` repeats it all with the same key.
//!
//! For another machine, `remote` has that machine's tala do all this, and keeps a copy here.
//!
//! # A hook
//!
//! `hook` finds the record of its conversation. If the agent's store looks as it did when it last
//! had nothing, and those it has asked still run, that is all. Otherwise `mail` fetches its unread
//! messages, `hook` writes them for the tool, and only then are they marked read.

#![warn(missing_docs)]

mod address;
mod agent;
mod api;
pub mod cli;
mod client;
mod connect;
mod daemon;
mod discover;
mod error;
mod hash;
mod health;
mod hook;
mod keyword;
mod mail;
mod os;
mod overview;
mod project;
pub mod registry;
mod remote;
mod session;
mod shell;
mod text;
mod time;
mod tools;
mod versioned;

pub use project::RegistrySettings;
