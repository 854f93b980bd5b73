//! Standard output and standard error, and the tables that are printed there.

pub mod columns;
pub mod console;
