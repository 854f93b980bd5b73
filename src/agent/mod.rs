//! Which agents are running, where, under which names, and what they are doing.
//!
//! `system` reads the process `table`: it is `procfs.rs` on Linux, and `portable.rs` elsewhere.
//! `program`, `classify` and `merge` turn the table into agents, and `scan` adds what
//! each one's `record` and its tool's own files say. `register` writes the records and gives the
//! names, and `me` says which agent this process works for, unless that is a `guest`. In a tool's
//! shell, `caller` says who really runs it, and `window` for which window of a server. `reach` says
//! what a message to one will do, `edits` which files it has changed, and `tmux` where it is.
//! `changes` tells when another scan would find something new.
//! Arguments hold prompts, so they never leave this module.

mod caller;
mod changes;
mod classify;
mod dependency;
mod edits;
mod guest;
mod last_words;
mod me;
mod merge;
mod owner;
mod process;
mod program;
mod reach;
mod record;
mod register;
mod sandbox;
mod scan;
#[cfg_attr(
    all(target_os = "linux", not(feature = "portable")),
    path = "procfs.rs"
)]
#[cfg_attr(
    not(all(target_os = "linux", not(feature = "portable"))),
    path = "portable.rs"
)]
mod system;
mod table;
pub mod tmux;
mod turn;
mod window;

pub use changes::ChangeDetector;
pub use dependency::Dependency;
pub use edits::{EditedFile, Edits, SharedFile, shared};
pub use guest::Guest;
pub use last_words::LastWords;
pub use me::Me;
pub use process::{Process, Running};
pub use reach::{Obstacle, Reach, WAKE_PATIENCE};
pub use record::{Connection, ConversationId, EmptyInboxCache, Record, ToolPaths};
pub use register::{Conversation, Register};
pub use sandbox::{granted_program, program_for_this_shell, sandbox_remedy};
pub use scan::{ancestors, own_daemons, scan, scan_above, scan_in, scan_one};
pub use turn::{BRAKED, Dialog, Reminder, Turn};
pub use window::hook_process;
