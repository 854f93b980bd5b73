//! tala finds the coding agents in neighbouring checkouts, and lets them talk.
//!
//! **This library is internal.** It exists for the `tala` binary, its tests and its benchmarks. The
//! public interface is the command line, the JSON, the routes and the stored files.
//!
//! # The map
//!
//! Imports point down this table, never up, and within a folder they form no cycle.
//!
//! | Module | Job |
//! |---|---|
//! | [`cli`] | The commands and their flags. Only it prints or picks an exit code. |
//! | `connect` | Writes the tools' settings. |
//! | `hook` | What those settings run: a state machine, and the waiter. |
//! | `remote` | Other machines: runs their tala through ssh, and copies their answers here. |
//! | `overview` | Agents with their addresses, unread counts and details, once or as they change. |
//! | `daemon` | The gate, the routes, the live registry and the lifecycle. Only it uses tiny_http. |
//! | `mail` | Sends, asks and gathers as one agent. It has the inbox, and a question's status. |
//! | `address` | What an address means, by one list of rules, and which to print. |
//! | `discover` | Walks the neighbours, probes them, and ranks for `find`. |
//! | `health` | Joins spec, process and activity. |
//! | `client` | Calls a daemon, and starts it on demand. Only it uses ureq. |
//! | `api` | What those two ends agree on. |
//! | [`registry`] | Parses, indexes and validates specs, and compares scans. |
//! | `session` | Sessions and messages, their journal, and the rules of what is unread or closed. |
//! | `agent` | The process table, the record of each agent, and who is speaking. |
//! | `tools` | Each coding tool as data: processes, settings, state files, hooks and specs. |
//! | `project` | A checkout, its config, its store, and git's files. |
//! | `versioned` | JSON files with a format version. |
//! | `os` | Bounded files, deadlines, threads, and all unsafe code. |
//! | `error`, `hash`, `keyword`, `shell`, `text`, `time` | Leaves, named for what they do. |
//!
//! # Words
//!
//! | Word | Meaning |
//! |---|---|
//! | project, checkout | A git working tree, or a folder with a config. Its id outlives a move. |
//! | store | The folder in which a checkout's messages are kept. In git it outlives the checkout. |
//! | journal | The store's one file of messages and read marks, to which its daemon appends. |
//! | session | A named thread of messages in one store. But in `tools`, `agent` and `hook` it is a tool's own id for a conversation, as the tools call that. |
//! | conversation | One chat in a coding tool. A connected agent is a conversation. |
//! | agent | Whoever sends and reads: a name in a checkout, and perhaps a conversation. In code, an `Identity`. |
//! | record | The file that gives a running agent its name, and has its hooks' state. |
//! | seat | A store and a name there, which a record has or has had. |
//! | speaker | The agent that a command or a hook acts as. In code, `Me`. |
//! | caller | The coding agent in whose shell a command runs. Under `--as` it is not the speaker. |
//! | party | The sender, the recipient or a reader of a message, with where its checkout is. |
//! | visitor | Another checkout, as a store knows it. It is a *member* of each session that it wrote in. |
//! | guest, peer | An agent of another machine: a guest has come here by ssh, and a peer is one that we wrote to. |
//! | ref | What names a message for good. An id only counts within one store. |
//! | copy | A message in another store than its session's, for the agents there. |
//! | contact | A checkout that an agent wrote to in the last day, from which it fetches missing copies. |
//! | holder | A connected agent whose question it is: it was put to that, or that has got it. |
//! | outcome | A stall or an end. No message brings it, so the asker's journal notes that it was told. |
//! | glance | The counts of what an agent has in one store, found without reading a message. |
//! | handover | One reader's turn at giving an agent its messages. A *mark* then says that one was read. |
//! | claim | A waiting command's hold on the answers to its questions, which other readers leave alone. |
//! | waiter | The `hook --wake` process beside an agent. A *courier* does its like for a host. |
//!
//! # Invariants
//!
//! - The journal is the truth. A change is synced to it before it is applied or acknowledged, and
//!   only the holder of the store's lock writes it. The index and every cache can be thrown away.
//! - What is for an agent is read from its own store. The daemon of the session makes the copy before
//!   the send returns, and notes that only afterwards. A store takes each copy once, so anyone may
//!   repeat the work after a crash.
//! - A copy keeps the ref of its original, and is never counted, listed in a session, or copied on.
//! - A message is marked read only after it has been written to its reader, and is written only in a
//!   handover. What may have been written before is marked as a repeat. An outcome, too, counts as
//!   told only once it has been written.
//! - An answer goes to the conversation that asked. A name is a label that a stranger may get next.
//! - Only a message of a closing kind closes a question, and the daemon checks who may send one.
//! - A question's status is never stored, except as its host reports it. It follows from the journals
//!   and from who runs, by the one rule in `mail::progress`.
//! - An agent's final text is kept only for a turn that tala began and its user had no part in.
//! - A process is alive if its lock is held, or its pid still has the same start. A pid alone proves
//!   nothing, and tala signals no process that it has not started.
//! - Any checkout may be moved or vanish between two system calls. A long wait keeps nothing from one
//!   look to the next.
//! - A hook's work never grows with the checkouts that are gone, and a silent one asks no daemon.
//! - A hook that fails exits 0, since 2 would wake the agent or block it.
//! - Nothing in a working tree is trusted, and other people's text reaches a model only quoted.
//! - Only `prune` and `stop --all --erase` delete messages.
//! - No state is process-wide. A `static` is a constant, or caches a fact of the machine.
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
//! reads `daemon.json`, starts a daemon unless a live one has that file locked, and connects to the
//! socket in the store. In the `daemon`, the gate hands the request to tiny_http, and a route calls
//! `session`. That syncs the journal, updates its index and wakes the waiters. The route then makes
//! the copies, through the daemons of their stores. If the connection breaks, `client` repeats it all
//! with the same key.
//!
//! For another machine, `remote` has that machine's tala do all this, and keeps a copy here.
//!
//! # A hook
//!
//! `hook` finds the record of its conversation. If the agent's store looks as it did when it last
//! had nothing, and those it has asked have not stopped, that is all. Otherwise `mail` begins a handover,
//! `hook` writes the unread messages for the tool, and only then are they marked read.
//!
//! What is unread is decided by the index alone. A short journal is replayed for that. For a long one
//! the daemon is asked, or if it has stopped, the summary that it has left.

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
