//! What tala needs from the operating system: bounded files, streams and child processes with
//! deadlines, threads, and the calls that std does not offer.

pub mod child;
pub mod deadline;
pub mod files;
#[cfg_attr(
    not(all(target_os = "linux", not(feature = "portable"))),
    path = "no_inotify.rs"
)]
pub mod inotify;
pub mod pool;
pub mod program;
pub mod socket;
pub mod sys;
pub mod threads;
