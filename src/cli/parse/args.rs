//! Parses a command line against the table.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use lexopt::{Arg, Parser};

use crate::cli::parse::flags::{self, Flag};
use crate::cli::parse::table::{self, COMMANDS, Command, GROUP};
use crate::error::{AtPath, Error, Result};
use crate::health::Query;
use crate::{text, time};

/// What a command line asks for.
pub enum Invocation {
    /// With the command or group, if one was named.
    Help(String),
    Version,
    Run(Args),
}

/// A command and what it was given.
pub struct Args {
    pub command: &'static Command,
    pub operands: Vec<OsString>,
    /// In order. A flag that takes no value has an empty one.
    given: Vec<(&'static Flag, OsString)>,
}

pub fn parse(arguments: Vec<OsString>) -> Result<Invocation> {
    let mut parser = Parser::from_args(arguments);
    let (mut name, mut command) = (String::new(), None::<&'static Command>);
    let (mut given, mut operands, mut wants_help) = (Vec::new(), Vec::new(), false);
    while let Some(arg) = parser
        .next()
        .map_err(|error| misuse(&name, &error.to_string()))?
    {
        match (arg, command) {
            (Arg::Value(operand), Some(command)) => {
                operands.push(operand);
                if command.operands.contains(" -- ") && operands.len() == 2 {
                    operands.extend(parser.raw_args().into_iter().flatten());
                }
            }
            (Arg::Value(word), None) if word == "help" => wants_help = true,
            (Arg::Value(word), None) => {
                name = extend(&name, &word.to_string_lossy())?;
                command = COMMANDS.iter().find(|command| command.name == name);
            }
            (arg, command) => {
                let known = command.map_or_else(
                    || [&flags::GLOBAL[..], &[&flags::JSON]].concat(),
                    Command::all_flags,
                );
                let flag = find(&name, &arg, &known)?;
                let missing =
                    |value| misuse(&name, &format!("--{} needs a value, {value}", flag.long));
                let value = flag
                    .value
                    .map(|value| parser.value().map_err(|_| missing(value)))
                    .transpose()?;
                given.push((flag, value.unwrap_or_default()));
            }
        }
    }
    let has = |wanted: &Flag| given.iter().any(|(flag, _)| flag.long == wanted.long);
    match command {
        _ if wants_help || has(&flags::HELP) => Ok(Invocation::Help(name)),
        _ if has(&flags::VERSION) => Ok(Invocation::Version),
        None => Err(misuse(&name, "no command given")),
        Some(command) => {
            count(command, &operands)?;
            Ok(Invocation::Run(Args {
                command,
                operands,
                given,
            }))
        }
    }
}

/// A usage error in the command or group `name`, with where to read more.
fn misuse(name: &str, why: &str) -> Error {
    match name {
        "" => Error::usage(format!("{why}; see `tala --help`")),
        _ => Error::usage(format!("{name}: {why}; see `tala {name} --help`")),
    }
}

/// `group` and `word` as the name of a command or group.
fn extend(group: &str, word: &str) -> Result<String> {
    let words = || table::choices(group).into_iter().map(|(word, _)| word);
    if words().any(|known| known == word) {
        return Ok(format!("{group} {word}").trim_start().into());
    }
    let hint = match word {
        "agents" => {
            return Err(Error::usage(
                "agents: no such command; `tala discover` lists the agents nearby",
            ));
        }
        _ if table::choices(GROUP.0)
            .iter()
            .any(|&(known, _)| known == word) =>
        {
            format!("; did you mean {} {word}?", GROUP.0)
        }
        _ => text::did_you_mean(&text::nearest(word, words())),
    };
    let why = format!("{word}: no such command{hint}");
    Err(if hint.is_empty() {
        misuse(group, &why)
    } else {
        Error::usage(why)
    })
}

fn find(name: &str, arg: &Arg<'_>, known: &[&'static Flag]) -> Result<&'static Flag> {
    let spelled = match arg {
        Arg::Short(short) => format!("-{short}"),
        Arg::Long(long) => format!("--{long}"),
        Arg::Value(value) => value.to_string_lossy().into(),
    };
    let is_it = |flag: &Flag| flag.spellings().any(|spelling| spelling == spelled);
    known
        .iter()
        .copied()
        .find(|flag| is_it(flag))
        .ok_or_else(|| {
            let near = text::nearest(
                spelled.trim_start_matches('-'),
                known.iter().map(|flag| flag.long),
            );
            let hint = match near.first() {
                _ if flags::GLOBAL.into_iter().any(is_it) => {
                    ", which goes before the command".into()
                }
                Some(near) => format!(", perhaps for --{near}"),
                None if name == "send" => "; text that begins with a dash goes after `--`".into(),
                None => String::new(),
            };
            misuse(name, &format!("unknown flag {spelled}{hint}"))
        })
}

fn count(command: &Command, operands: &[OsString]) -> Result<()> {
    let wanted: Vec<&str> = command
        .operands
        .split_whitespace()
        .filter(|&word| word != "--")
        .collect();
    if let Some(missing) = wanted
        .get(operands.len())
        .filter(|word| !word.starts_with('['))
    {
        return Err(misuse(
            command.name,
            &format!("{} is missing", missing.trim_end_matches('.')),
        ));
    }
    match operands
        .get(wanted.len())
        .filter(|_| !command.operands.ends_with("..."))
    {
        Some(extra) if wanted.is_empty() => Err(misuse(
            command.name,
            &format!("unexpected operand {}", extra.display()),
        )),
        Some(extra) => Err(misuse(
            command.name,
            &format!(
                "unexpected operand {}; quote what has spaces",
                extra.display()
            ),
        )),
        None => Ok(()),
    }
}

/// `value`, which must be UTF-8.
pub fn utf8<'a>(what: &str, value: &'a OsStr) -> Result<&'a str> {
    value
        .to_str()
        .ok_or_else(|| Error::usage(format!("{what}: not valid UTF-8")))
}

/// The working directory, as a real path.
pub fn cwd() -> Result<PathBuf> {
    env::current_dir().map_err(|error| Error::io("working directory", &error))
}

impl Args {
    /// Every value of `flag`.
    pub fn values(&self, flag: &Flag) -> impl Iterator<Item = &OsStr> {
        self.given
            .iter()
            .filter(|(given, _)| given.long == flag.long)
            .map(|(_, value)| value.as_os_str())
    }

    pub fn has(&self, flag: &Flag) -> bool {
        self.values(flag).next().is_some()
    }

    /// The last value of `flag`.
    pub fn text(&self, flag: &Flag) -> Result<Option<&str>> {
        self.values(flag)
            .last()
            .map(|value| utf8(&format!("--{}", flag.long), value))
            .transpose()
    }

    pub fn number<T: FromStr>(&self, flag: &Flag) -> Result<Option<T>> {
        self.parsed(flag, "a whole number", |text| text.parse().ok())
    }

    pub fn duration(&self, flag: &Flag) -> Result<Option<Duration>> {
        self.parsed(
            flag,
            "a duration such as 500ms, 30s or 5m",
            time::parse_duration,
        )
    }

    fn parsed<T>(
        &self,
        flag: &Flag,
        expected: &str,
        parse: fn(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let bad = |text| Error::usage(format!("--{}: `{text}` is not {expected}", flag.long));
        self.text(flag)?
            .map(|text| parse(text).ok_or_else(|| bad(text)))
            .transpose()
    }

    /// The first operand, of a command that requires one.
    pub fn operand(&self) -> Result<&str> {
        utf8(
            self.command.operands,
            self.operands
                .first()
                .map_or(OsStr::new(""), |operand| operand),
        )
    }

    /// Fails if two of `flags` were given.
    pub fn at_most_one(&self, flags: &[&Flag]) -> Result<()> {
        match flags
            .iter()
            .filter(|flag| self.has(flag))
            .collect::<Vec<_>>()[..]
        {
            [a, b, ..] => Err(misuse(
                self.command.name,
                &format!("--{} and --{} do not go together", a.long, b.long),
            )),
            _ => Ok(()),
        }
    }

    /// The conditions in the filter flags.
    pub fn query(&self) -> Result<Query> {
        let mut query = Query::default();
        for flag in flags::FILTERS {
            self.values(flag)
                .try_for_each(|value| query.add(flag.long, utf8(flag.long, value)?))?;
        }
        Ok(query)
    }

    /// Obeys `-C`.
    pub fn enter_directory(&self) -> Result<()> {
        self.values(&flags::DIRECTORY)
            .try_for_each(|folder| env::set_current_dir(folder).at(Path::new(folder)))
    }
}
