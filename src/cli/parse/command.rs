//! The description of a command: its words in the manual, its options, and the function that runs
//! it.

use std::ffi::OsString;

use super::field::Field;
use super::flag::{COMMON, Flag, HOST, HOST_TIMEOUT, JSON};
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

#[derive(Clone, Copy)]
pub struct Operand {
    pub name: &'static str,
    pub count: Count,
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
    pub const fn new(name: &'static str, count: Count) -> Self {
        Self {
            name,
            count,
            choices: Vec::new,
        }
    }

    pub const fn one_of(mut self, choices: fn() -> Vec<&'static str>) -> Self {
        self.choices = choices;
        self
    }
}

/// Picks a field of the options `O`.
type Pick<O> = fn(&mut O) -> &mut dyn Field;

/// A command's words in the manual, where its arguments go in its options `O`, and what runs with
/// those.
pub struct Command<O: 'static> {
    /// One word, or the group and a word.
    pub name: &'static str,
    pub summary: &'static str,
    /// Its page in section 1 of the manual.
    pub page: &'static str,
    /// Whether it takes `--json`.
    pub json: bool,
    /// Whether it takes `--host`, which `commands::hosts` carries out.
    pub hosts: bool,
    pub flags: &'static [(&'static Flag, Pick<O>)],
    pub operands: &'static [(Operand, Pick<O>)],
    /// Pairs of flags that do not go together.
    pub conflicts: &'static [[&'static Flag; 2]],
    pub run: fn(O, &mut Console) -> Result<Answer>,
}

impl<O> Command<O> {
    /// The defaults for a command: it takes `--json`, and no other argument.
    pub const fn new(run: fn(O, &mut Console) -> Result<Answer>) -> Self {
        Self {
            name: "",
            summary: "",
            page: "",
            json: true,
            hosts: false,
            flags: &[],
            operands: &[],
            conflicts: &[],
            run,
        }
    }
}

/// A command with its options filled in.
pub type Job = Box<dyn FnOnce(&mut Console) -> Result<Answer>>;

/// A [`Command`] with any type of options, so that all commands fit in one table.
pub trait AnyCommand: Sync {
    fn topic(&self) -> Topic;
    /// Its own flags, by name.
    fn flags(&self) -> Vec<&'static Flag>;
    fn operands(&self) -> Vec<Operand>;
    fn conflicts(&self) -> &'static [[&'static Flag; 2]];
    /// Fills the options. The parser has checked the number of `operands`.
    fn fill(&self, flags: &[(&'static Flag, OsString)], operands: &[OsString]) -> Result<Job>;

    /// Its own flags and the common ones, by name.
    fn all_flags(&self) -> Vec<&'static Flag> {
        let mut flags = self.flags();
        flags.extend(COMMON);
        flags.sort_by_key(|flag| flag.long);
        flags
    }
}

impl<O: Default> AnyCommand for Command<O> {
    fn topic(&self) -> Topic {
        Topic {
            name: self.name,
            summary: self.summary,
            page: self.page,
        }
    }

    fn flags(&self) -> Vec<&'static Flag> {
        let mut flags: Vec<_> = self.flags.iter().map(|&(flag, _)| flag).collect();
        if self.json {
            flags.push(&JSON);
        }
        if self.hosts {
            flags.extend([&HOST, &HOST_TIMEOUT]);
        }
        flags.sort_by_key(|flag| flag.long);
        // Its own `--timeout` stays.
        flags.dedup_by_key(|flag| flag.long);
        flags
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
    pub commands: &'static [&'static dyn AnyCommand],
}

/// Every command, in the order of the help.
pub struct Table {
    pub sections: &'static [Section],
    /// The commands that share their first word.
    pub group: Topic,
}

impl Table {
    pub fn commands(&self) -> impl Iterator<Item = &'static dyn AnyCommand> {
        self.sections.iter().flat_map(|it| it.commands).copied()
    }

    pub fn find(&self, name: &str) -> Option<&'static dyn AnyCommand> {
        self.commands().find(|command| command.topic().name == name)
    }

    /// What may follow `prefix`, which is nothing or the group's name. Each is named by one word.
    pub fn words_after(&self, prefix: &str) -> Vec<Topic> {
        let sections = self.sections.iter();
        sections.flat_map(|it| self.words_in(it, prefix)).collect()
    }

    /// Like `words_after`, for one section.
    pub fn words_in(&self, section: &Section, prefix: &str) -> Vec<Topic> {
        let mut words = Vec::new();
        for topic in section.commands.iter().map(|command| command.topic()) {
            let (group, name) = topic.name.split_once(' ').unwrap_or(("", topic.name));
            if group == prefix {
                words.push(Topic { name, ..topic });
            } else if prefix.is_empty() {
                words.push(self.group);
            }
        }
        words.dedup();
        words
    }
}
