//! The help, the man pages and the completions, all made from the table of commands.

pub mod help;
pub mod mdoc;
pub mod shells;
