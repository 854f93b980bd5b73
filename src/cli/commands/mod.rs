//! What each command does and prints, a file to a command or to a few that share their words.

mod aim;
pub mod daemon;
pub mod discover;
pub mod init;
pub mod process;
pub mod registry;
pub mod send;
pub mod session;
mod transcript;
pub mod wait;
