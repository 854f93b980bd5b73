//! How a command is described, and the parser that fills its options from a command line.
//!
//! A command lists its flags and operands, each beside the field of its options that takes the
//! value. The type of that field checks the value, so a command that runs has only valid options.

mod command;
mod field;
mod flag;
mod parser;

pub use command::{Answer, AnyCommand, Command, Count, Operand, Section, Table, Topic};
pub use field::{Argument, Field, Name};
pub use flag::{COMMON, Completion, Flag, GLOBAL, HELP, HOST, JSON, QUIET, VERSION};
pub use parser::{CommandLine, parse};
