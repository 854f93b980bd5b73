//! The parser.

pub mod args;
pub mod flags;
pub mod table;
