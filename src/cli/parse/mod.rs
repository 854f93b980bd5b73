//! How a command is described, and the parser that checks a command line against that.
//!
//! A command lists its flags and operands, each with the type of its value. The parser checks every
//! value before anything runs, here or on another machine. The command then reads those it needs.

mod argument;
mod command;
mod flag;
mod line;
mod parser;

pub use argument::{Argument, Name};
pub use command::{Answer, Command, Count, Operand, Section, Table, Topic};
pub use flag::{
    CALLER, COMMON, Completion, DIRECTORY, Flag, GLOBAL, GUEST, HELP, HOST, HOST_TIMEOUT, JSON,
    QUIET, VERSION,
};
pub use line::CommandLine;
pub use parser::parse;
