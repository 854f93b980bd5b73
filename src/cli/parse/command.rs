//! The description of a command, and the table of them all.

use super::argument::{Argument, Check, check};
use super::flag::{COMMON, Flag};
use super::line::CommandLine;
use crate::cli::output::console::Console;
use crate::error::{Code, Result};

/// How a command came out.
#[derive(Clone, Copy)]
pub enum Answer {
    Yes,
    No,
    /// With the exit status that another program expects.
    Status(u8),
}

impl From<bool> for Answer {
    fn from(yes: bool) -> Self {
        if yes { Self::Yes } else { Self::No }
    }
}

/// That of a command which has reported an error with this code.
impl From<Code> for Answer {
    fn from(code: Code) -> Self {
        match code {
            Code::NotFound | Code::Failed => Self::No,
            Code::Timeout | Code::Unresponsive | Code::Asked => Self::Status(3),
            Code::Stalled | Code::Ended | Code::Cancelled => Self::Status(3),
            _ => Self::Status(2),
        }
    }
}

pub struct Operand {
    pub name: &'static str,
    pub count: Count,
    pub check: Check,
    /// The words that a shell offers for it. With none, it offers files.
    pub choices: fn() -> Vec<&'static str>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Count {
    One,
    AtMostOne,
    AtLeastOne,
    Any,
    /// Another program's command line, whose flags are its own.
    CommandLine,
}

impl Count {
    pub fn is_required(self) -> bool {
        !matches!(self, Self::AtMostOne | Self::Any)
    }

    pub fn repeats(self) -> bool {
        !matches!(self, Self::One | Self::AtMostOne)
    }
}

impl Operand {
    pub const fn new<T: Argument>(name: &'static str, count: Count) -> Self {
        Self {
            name,
            count,
            check: check::<T>,
            choices: Vec::new,
        }
    }

    pub const fn one_of(mut self, choices: fn() -> Vec<&'static str>) -> Self {
        self.choices = choices;
        self
    }
}

pub struct Command {
    /// One word, or the group and a word.
    pub name: &'static str,
    pub summary: &'static str,
    /// Its page in section 1 of the manual.
    pub page: &'static str,
    /// Its own flags, in any order. `commands::hosts` carries out `--host`.
    pub flags: &'static [&'static Flag],
    pub operands: &'static [Operand],
    /// Pairs of flags that do not go together.
    pub conflicts: &'static [[&'static Flag; 2]],
    pub run: fn(&CommandLine, &mut Console) -> Result<Answer>,
}

impl Command {
    /// A command that takes no argument, and has yet to be named.
    pub const fn new(run: fn(&CommandLine, &mut Console) -> Result<Answer>) -> Self {
        Self {
            name: "",
            summary: "",
            page: "",
            flags: &[],
            operands: &[],
            conflicts: &[],
            run,
        }
    }

    /// Its own flags and the common ones, by name.
    pub fn all_flags(&self) -> Vec<&'static Flag> {
        let mut flags = [self.flags, &COMMON].concat();
        flags.sort_by_key(|flag| flag.long);
        flags
    }
}

/// A command or the group, as the help lists it.
#[derive(Clone, Copy, PartialEq)]
pub struct Topic {
    pub name: &'static str,
    pub summary: &'static str,
    pub page: &'static str,
}

/// The commands for one job, under their heading in the help and in tala(1).
pub struct Section {
    pub heading: &'static str,
    pub commands: &'static [&'static Command],
}

/// Every command, in the order of the help.
pub struct Table {
    pub sections: &'static [Section],
    /// The commands that share their first word.
    pub group: Topic,
}

impl Table {
    pub fn commands(&self) -> impl Iterator<Item = &'static Command> {
        self.sections.iter().flat_map(|it| it.commands).copied()
    }

    pub fn find(&self, name: &str) -> Option<&'static Command> {
        self.commands().find(|command| command.name == name)
    }

    /// What may follow `prefix`, which is nothing or the group's name. Each is named by one word.
    pub fn words_after(&self, prefix: &str) -> Vec<Topic> {
        let sections = self.sections.iter();
        sections.flat_map(|it| self.words_in(it, prefix)).collect()
    }

    /// Like `words_after`, for one section.
    pub fn words_in(&self, section: &Section, prefix: &str) -> Vec<Topic> {
        let mut words = Vec::new();
        for &&Command {
            name,
            summary,
            page,
            ..
        } in section.commands
        {
            let (group, name) = name.split_once(' ').unwrap_or(("", name));
            if group == prefix {
                words.push(Topic {
                    name,
                    summary,
                    page,
                });
            } else if prefix.is_empty() {
                words.push(self.group);
            }
        }
        words.dedup();
        words
    }
}
