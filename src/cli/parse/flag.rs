//! The description of a flag, and the flags that belong to no one command.

use std::ffi::OsString;

use super::argument::{Argument, Check, check};

/// A flag, for the parser, the help, the manual and the completions.
///
/// Flags are statics, and two are the same flag only if they are the same static. In `help` and
/// `more`, text between backticks is literal.
pub struct Flag {
    pub long: &'static str,
    pub short: Option<char>,
    /// What its value is called, if it takes one.
    pub value: Option<&'static str>,
    pub check: Check,
    pub completion: Completion,
    /// One short sentence.
    pub help: &'static str,
    /// Further sentences, for the manual alone.
    pub more: &'static str,
}

/// What a shell offers for a value.
#[derive(Clone, Copy)]
pub enum Completion {
    Nothing,
    Files,
    Folders,
    Choices(fn() -> Vec<&'static str>),
    /// The lines that `tala completions` prints for this word.
    Listed(&'static str),
}

impl Flag {
    pub const fn new(long: &'static str, help: &'static str) -> Self {
        Self {
            long,
            short: None,
            value: None,
            check: check::<OsString>,
            completion: Completion::Nothing,
            help,
            more: "",
        }
    }

    pub const fn short(mut self, short: char) -> Self {
        self.short = Some(short);
        self
    }

    pub const fn takes<T: Argument>(mut self, value: &'static str) -> Self {
        self.value = Some(value);
        self.check = check::<T>;
        self
    }

    pub const fn completes(mut self, completion: Completion) -> Self {
        self.completion = completion;
        self
    }

    pub const fn takes_folder(self) -> Self {
        self.takes::<OsString>("DIR").completes(Completion::Folders)
    }

    pub const fn one_of<T: Argument>(self, choices: fn() -> Vec<&'static str>) -> Self {
        self.takes::<T>("WORD")
            .completes(Completion::Choices(choices))
    }

    pub const fn more(mut self, more: &'static str) -> Self {
        self.more = more;
        self
    }

    /// `-s` if it has that form, then `--session`.
    pub fn spellings(&self) -> Vec<String> {
        let mut spellings = Vec::from_iter(self.short.map(|short| format!("-{short}")));
        spellings.push(format!("--{}", self.long));
        spellings
    }

    /// `help`, and the choices if there are any.
    pub fn described(&self) -> String {
        match self.completion {
            Completion::Choices(choices) => {
                format!("{} WORD is one of `{}`.", self.help, choices().join("`, `"))
            }
            _ => self.help.into(),
        }
    }
}

impl PartialEq for Flag {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

pub static DIRECTORY: Flag = Flag::new("directory", "Run as if started in DIR.")
    .short('C')
    .takes_folder();
pub static VERSION: Flag = Flag::new("version", "Print the version.").short('V');
pub static HELP: Flag = Flag::new("help", "Print a summary of usage.").short('h');
pub static QUIET: Flag = Flag::new("quiet", "Print no warnings.").short('q');
pub static JSON: Flag = Flag::new("json", "Print the result as JSON.");
pub static GUEST: Flag = Flag::new("guest", "Act for an agent of another machine.")
    .takes::<OsString>("JSON")
    .more("That machine's tala passes this option over ssh, and you need not.");
pub static CALLER: Flag = Flag::new("caller", "Act for another machine's coding agent.")
    .takes::<OsString>("JSON")
    .more(
        "That machine's tala passes this option in place of `--guest` when it runs in a coding \
         tool's shell.",
    );
pub static HOST: Flag = Flag::new(
    "host",
    "Look on the machine NAME, or with `all`, on every machine.",
)
.takes::<OsString>("NAME")
.completes(Completion::Listed("hosts"))
.more("It may be repeated.");
/// Only `--host` reads its value.
pub static HOST_TIMEOUT: Flag = Flag::new(
    "timeout",
    "Give each `--host` this long to answer (default 10s).",
)
.takes::<OsString>("DURATION");

/// Flags that come before the command, in the order of the help.
pub static GLOBAL: [&Flag; 6] = [&DIRECTORY, &HELP, &QUIET, &VERSION, &GUEST, &CALLER];
/// Flags that every command takes.
pub static COMMON: [&Flag; 2] = [&HELP, &QUIET];
