//! Connecting the coding tools, so that their agents get messages without asking.
//!
//! `install` writes each tool's settings, and `hook` is what those settings run. Both follow the
//! data in the tool's file under `tools`, and have no rule for any one tool.

pub mod hook;
pub mod install;
