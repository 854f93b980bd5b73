//! Parses a command line against the table of commands.

use std::ffi::OsString;

use lexopt::{Arg, Parser};

use super::command::{Command, Count, Table};
use super::flag::{Flag, GLOBAL, HELP, JSON};
use super::line::CommandLine;
use crate::error::{Error, Result};
use crate::text;

/// Reads `arguments` into `line`. After an error, that has what came before.
pub fn parse(table: &Table, arguments: Vec<OsString>, line: &mut CommandLine) -> Result<()> {
    let mut parser = Parser::from_args(arguments);
    while let Some(arg) = parser.next().map_err(|error| line.misuse(error))? {
        match (arg, table.find(&line.name)) {
            (Arg::Short(short), command) => {
                line.add_flag(command, &format!("-{short}"), &mut parser)?
            }
            (Arg::Long(long), command) => {
                line.add_flag(command, &format!("--{long}"), &mut parser)?
            }
            (Arg::Value(operand), Some(command)) => line.add_operand(command, operand, &mut parser),
            (Arg::Value(word), None) if word == "help" => line.flags.push((&HELP, OsString::new())),
            (Arg::Value(word), None) => line.add_word(table, &word.to_string_lossy())?,
        }
    }
    Ok(())
}

impl CommandLine {
    /// A usage error, with where to read more.
    fn misuse(&self, why: impl std::fmt::Display) -> Error {
        match self.name.as_str() {
            "" => Error::usage(format!("{why}; see `tala --help`")),
            name => Error::usage(format!("{name}: {why}; see `tala {name} --help`")),
        }
    }

    /// Takes `word` as the next part of the command's name.
    fn add_word(&mut self, table: &Table, word: &str) -> Result<()> {
        let known = table.words_after(&self.name);
        if known.iter().any(|next| next.name == word) {
            self.name = format!("{} {word}", self.name).trim_start().into();
            return Ok(());
        }
        if word == "agents" {
            let why = "agents: no such command; `tala discover` lists the agents nearby";
            return Err(Error::usage(why));
        }
        let in_group = format!("{} {word}", table.group.name);
        let near = match table.find(&in_group) {
            Some(command) => vec![command.name],
            None => text::nearest(word, known.iter().map(|next| next.name)),
        };
        let why = format!("{word}: no such command{}", text::did_you_mean(&near));
        if near.is_empty() {
            return Err(self.misuse(why));
        }
        Err(Error::usage(why))
    }

    fn add_operand(&mut self, command: &Command, operand: OsString, parser: &mut Parser) {
        let expected = command.operands.get(self.operands.len());
        self.operands.push(operand);
        if expected.is_some_and(|it| it.count == Count::CommandLine) {
            self.operands
                .extend(parser.raw_args().into_iter().flatten());
        }
    }

    fn add_flag(
        &mut self,
        command: Option<&Command>,
        spelled: &str,
        parser: &mut Parser,
    ) -> Result<()> {
        let known = match command {
            Some(command) => command.all_flags(),
            None => [&GLOBAL[..], &[&JSON]].concat(),
        };
        let Some(flag) = known.iter().find(|flag| is_spelled(flag, spelled)) else {
            return Err(self.unknown_flag(command, spelled, &known));
        };
        let value = match flag.value {
            Some(name) => parser
                .value()
                .map_err(|_| self.misuse(format!("--{} needs a value, {name}", flag.long)))?,
            None => OsString::new(),
        };
        self.flags.push((flag, value));
        Ok(())
    }

    fn unknown_flag(&self, command: Option<&Command>, spelled: &str, known: &[&Flag]) -> Error {
        let names = known.iter().map(|flag| flag.long);
        let near = text::nearest(spelled.trim_start_matches('-'), names);
        let hint = if GLOBAL.iter().any(|flag| is_spelled(flag, spelled)) {
            ", which goes before the command".into()
        } else if let Some(near) = near.first() {
            format!(", perhaps for --{near}")
        } else if command.is_some_and(|it| !it.operands.is_empty()) {
            "; text that begins with a dash goes after `--`".into()
        } else {
            String::new()
        };
        self.misuse(format!("unknown flag {spelled}{hint}"))
    }

    /// Checks the whole line, and returns its command.
    pub fn check(&self, table: &Table) -> Result<&'static Command> {
        let Some(command) = table.find(&self.name) else {
            return Err(self.misuse("no command given"));
        };
        self.check_operand_count(command)?;
        for [one, other] in command.conflicts {
            if self.has(one) && self.has(other) {
                let why = format!("--{} and --{} do not go together", one.long, other.long);
                return Err(self.misuse(why));
            }
        }
        for (flag, value) in &self.flags {
            (flag.check)(&format!("--{}", flag.long), value)?;
        }
        for (index, value) in self.operands.iter().enumerate() {
            // Only the last operand repeats.
            let operand = &command.operands[index.min(command.operands.len() - 1)];
            (operand.check)(operand.name, value)?;
        }
        Ok(command)
    }

    fn check_operand_count(&self, command: &Command) -> Result<()> {
        let expected = command.operands;
        if let Some(missing) = expected.get(self.operands.len())
            && missing.count.is_required()
        {
            return Err(self.misuse(format!("{} is missing", missing.name)));
        }
        let Some(extra) = self.operands.get(expected.len()) else {
            return Ok(());
        };
        let hint = match expected.last() {
            Some(last) if last.count.repeats() => return Ok(()),
            Some(_) => "; quote what has spaces",
            None => "",
        };
        Err(self.misuse(format!("unexpected operand {}{hint}", extra.display())))
    }
}

fn is_spelled(flag: &Flag, spelled: &str) -> bool {
    flag.spellings().iter().any(|spelling| spelling == spelled)
}
