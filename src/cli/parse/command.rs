//! The description of a command: its words in the manual, its options, and the function that runs
//! it.

use std::ffi::OsString;

use super::field::Field;
use super::flag::{COMMON, Completion, Flag, JSON};
use crate::cli::output::console::Console;
use crate::error::Result;

/// How a command that did not fail came out.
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

pub struct Command {
    /// One word, or the group and a word.
    pub name: &'static str,
    pub summary: &'static str,
    /// Its page in section 1 of the manual.
    pub page: &'static str,
    /// Whether it takes `--json`.
    pub json: bool,
    pub handler: &'static dyn AnyHandler,
}

impl Command {
    /// Its own flags, by name.
    pub fn flags(&self) -> Vec<&'static Flag> {
        let mut flags = self.handler.flags();
        if self.json {
            flags.push(&JSON);
        }
        flags.sort_by_key(|flag| flag.long);
        flags
    }

    /// Its own flags and the common ones, by name.
    pub fn all_flags(&self) -> Vec<&'static Flag> {
        let mut flags = self.flags();
        flags.extend(COMMON);
        flags.sort_by_key(|flag| flag.long);
        flags
    }
}

#[derive(Clone, Copy)]
pub struct Operand {
    pub name: &'static str,
    pub count: Count,
    pub completion: Completion,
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
    pub const fn new(name: &'static str, count: Count) -> Self {
        Self {
            name,
            count,
            completion: Completion::Nothing,
        }
    }

    pub const fn completes(mut self, completion: Completion) -> Self {
        self.completion = completion;
        self
    }
}

/// Picks a field of the options `O`.
type Pick<O> = fn(&mut O) -> &mut dyn Field;

/// Where a command's arguments go in its options `O`, and what runs with those.
pub struct Handler<O: 'static> {
    pub flags: &'static [(&'static Flag, Pick<O>)],
    pub operands: &'static [(Operand, Pick<O>)],
    /// Pairs of flags that do not go together.
    pub conflicts: &'static [[&'static Flag; 2]],
    pub run: fn(O, &mut Console) -> Result<Answer>,
}

impl<O> Handler<O> {
    /// The handler of a command that takes no arguments.
    pub const fn new(run: fn(O, &mut Console) -> Result<Answer>) -> Self {
        Self {
            flags: &[],
            operands: &[],
            conflicts: &[],
            run,
        }
    }
}

/// A command with its options filled in.
pub type Job = Box<dyn FnOnce(&mut Console) -> Result<Answer>>;

/// A [`Handler`] of any type of options, so that all commands fit in one table.
pub trait AnyHandler: Sync {
    fn flags(&self) -> Vec<&'static Flag>;
    fn operands(&self) -> Vec<Operand>;
    fn conflicts(&self) -> &'static [[&'static Flag; 2]];
    /// Fills the options. The parser has checked the number of `operands`.
    fn fill(&self, flags: &[(&'static Flag, OsString)], operands: &[OsString]) -> Result<Job>;
}

impl<O: Default> AnyHandler for Handler<O> {
    fn flags(&self) -> Vec<&'static Flag> {
        self.flags.iter().map(|&(flag, _)| flag).collect()
    }

    fn operands(&self) -> Vec<Operand> {
        self.operands.iter().map(|&(operand, _)| operand).collect()
    }

    fn conflicts(&self) -> &'static [[&'static Flag; 2]] {
        self.conflicts
    }

    fn fill(&self, flags: &[(&'static Flag, OsString)], operands: &[OsString]) -> Result<Job> {
        let mut options = O::default();
        for (given, value) in flags {
            if let Some((flag, pick)) = self.flags.iter().find(|(flag, _)| flag == given) {
                pick(&mut options).set(&format!("--{}", flag.long), value)?;
            }
        }
        for (index, value) in operands.iter().enumerate() {
            let (operand, pick) = self.operands[index.min(self.operands.len() - 1)];
            pick(&mut options).set(operand.name, value)?;
        }
        let run = self.run;
        Ok(Box::new(move |console| run(options, console)))
    }
}

/// Commands that share their first word.
pub struct Group {
    pub name: &'static str,
    pub summary: &'static str,
    pub page: &'static str,
}

/// Every command, in the order of the help.
pub struct Table {
    pub commands: &'static [&'static Command],
    pub group: Group,
}

/// A word that may come next on a command line.
#[derive(PartialEq)]
pub struct NextWord {
    pub word: &'static str,
    pub summary: &'static str,
    pub page: &'static str,
}

impl Table {
    pub fn find(&self, name: &str) -> Option<&'static Command> {
        self.commands
            .iter()
            .find(|command| command.name == name)
            .copied()
    }

    /// The words that may follow `prefix`, which is nothing or the group's name.
    pub fn words_after(&self, prefix: &str) -> Vec<NextWord> {
        let mut words = Vec::new();
        for command in self.commands {
            let (group, word) = command.name.split_once(' ').unwrap_or(("", command.name));
            if group == prefix {
                words.push(NextWord {
                    word,
                    summary: command.summary,
                    page: command.page,
                });
            } else if prefix.is_empty() {
                words.push(NextWord {
                    word: self.group.name,
                    summary: self.group.summary,
                    page: self.group.page,
                });
            }
        }
        words.dedup();
        words
    }
}
