//! The help, the man pages and the completions, all made from the table of commands.

pub mod completions;
pub mod help;
pub mod manual;
