//! What a command reads its flags and operands from.

use std::ffi::OsString;

use super::argument::Argument;
use super::flag::{Flag, GLOBAL};
use crate::error::Result;

/// A command line, as far as it has been read.
#[derive(Default)]
pub struct CommandLine {
    /// The words that name the command.
    pub name: String,
    /// In order. A flag that takes no value has an empty one.
    pub flags: Vec<(&'static Flag, OsString)>,
    pub operands: Vec<OsString>,
}

impl CommandLine {
    /// Flags are looked up by their long names, so `wanted` may be another command's of that name.
    pub fn has(&self, wanted: &Flag) -> bool {
        self.flags.iter().any(|(flag, _)| flag.long == wanted.long)
    }

    /// Each value that `wanted` was given, in order.
    pub fn all<T: Argument>(&self, wanted: &Flag) -> Result<Vec<T>> {
        let what = format!("--{}", wanted.long);
        let given = self.flags.iter().filter(|it| it.0.long == wanted.long);
        given.map(|(_, value)| T::parse(&what, value)).collect()
    }

    /// The value of a flag for which only the last counts.
    pub fn last<T: Argument>(&self, wanted: &Flag) -> Result<Option<T>> {
        let given = self.flags.iter().rfind(|it| it.0.long == wanted.long);
        let parse = |(_, value): &(_, OsString)| T::parse(&format!("--{}", wanted.long), value);
        given.map(parse).transpose()
    }

    pub fn operands<T: Argument>(&self) -> Result<Vec<T>> {
        let parse = |value: &OsString| T::parse(&self.name, value);
        self.operands.iter().map(parse).collect()
    }

    /// An operand that the command requires.
    pub fn operand<T: Argument>(&self, index: usize) -> Result<T> {
        T::parse(&self.name, &self.operands[index])
    }

    /// The command and its own flags, as arguments for another tala, less the flags named in
    /// `except`.
    pub fn words(&self, except: &[&str]) -> Vec<OsString> {
        let mut words: Vec<OsString> = self.name.split(' ').map(Into::into).collect();
        for (flag, value) in &self.flags {
            if !GLOBAL.contains(flag) && !except.contains(&flag.long) {
                let mut word = OsString::from(format!("--{}", flag.long));
                if flag.value.is_some() {
                    word.push("=");
                    word.push(value);
                }
                words.push(word);
            }
        }
        words
    }
}
