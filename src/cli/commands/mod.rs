//! Each command: its flags, and what it prints.

mod connect;
mod content;
mod daemon;
mod discover;
mod filters;
mod find;
mod history;
pub mod hosts;
mod init;
mod prune;
mod ps;
mod questions;
mod registry;
mod run;
mod send;
mod session;
mod target;
mod transcript;
mod wait;

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use super::docs::shells;
use super::output::console::Console;
use super::parse::{
    Answer, CALLER, Command, CommandLine, Count, Flag, GUEST, Operand, Section, Table, Topic,
};
use crate::address::AddressBook;
use crate::agent::Guest;
use crate::client::peek;
use crate::error::{AtPath, Error, Result};
use crate::project::{Project, Store};
use crate::remote::Hosts;

pub static TABLE: Table = Table {
    sections: &[
        Section {
            heading: "Everyday",
            commands: &[
                &ps::PS,
                &discover::DISCOVER,
                &find::FIND,
                &send::SEND,
                &history::HISTORY,
                &connect::CONNECT,
            ],
        },
        Section {
            heading: "Messages",
            commands: &[&wait::WAIT, &questions::QUESTIONS, &prune::PRUNE],
        },
        Section {
            heading: "Names and specs",
            commands: &[
                &init::INIT,
                &run::RUN,
                &registry::list::LIST,
                &registry::show::SHOW,
                &registry::list::SEARCH,
                &registry::deps::DEPS,
                &registry::graph::GRAPH,
                &registry::check::CHECK,
                &registry::summary::SUMMARY,
                &registry::events::SCAN,
                &registry::events::WATCH,
            ],
        },
        Section {
            heading: "Sessions and daemons",
            commands: &[
                &session::LIST,
                &session::CLOSE,
                &session::REOPEN,
                &daemon::START,
                &daemon::STOP,
                &daemon::STATUS,
            ],
        },
        Section {
            heading: "Plumbing",
            commands: &[&connect::HOOK, &daemon::DAEMON, &COMPLETIONS],
        },
    ],
    group: Topic {
        name: "registry",
        summary: "Index, search, graph and check agent specs",
        page: "tala-registry",
    },
};

/// This command prints the table itself, so it is defined beside it.
static COMPLETIONS: Command = Command {
    name: "completions",
    summary: "Print completions for bash, zsh or fish",
    page: "tala",
    operands: &[Operand::new::<String>("SHELL", Count::One).one_of(|| vec!["bash", "zsh", "fish"])],
    ..Command::new(completions)
};

fn completions(line: &CommandLine, console: &mut Console) -> Result<Answer> {
    let word: String = line.operand(0)?;
    let script = match word.as_str() {
        "bash" => shells::bash(&TABLE),
        "zsh" => shells::zsh(&TABLE),
        "fish" => shells::fish(&TABLE),
        _ => return print_listed(&word, console),
    };
    console.text(&script)?;
    Ok(Answer::Yes)
}

/// The scripts ask for these lists as they run, as `LIST=ADDRESS`, with any `--to` typed so far.
fn print_listed(word: &str, console: &mut Console) -> Result<Answer> {
    let listed = match word.split_once('=').unwrap_or((word, "")) {
        ("addresses", _) => AddressBook::new(&cwd()?).addresses()?,
        ("hosts", _) => Vec::from_iter(
            Hosts::read()?
                .all
                .into_iter()
                .map(|it| it.name)
                .chain(["all".into()]),
        ),
        ("sessions", "") => peek::session_names(&current_store()?)?,
        ("sessions", address) => {
            let recipient = AddressBook::new(&cwd()?).resolve(address.as_ref())?;
            peek::session_names(&recipient.project.store())?
        }
        _ => {
            let why = format!("completions: `{word}` is not bash, zsh or fish");
            return Err(Error::usage(why));
        }
    };
    for line in listed {
        console.say(line)?;
    }
    Ok(Answer::Yes)
}

/// The agent of another machine for which the command runs.
pub fn guest(line: &CommandLine) -> Result<Option<Guest>> {
    let given = |flag: &Flag| {
        let parse = |json: OsString| serde_json::from_slice(json.as_encoded_bytes());
        let guest = line.last(flag)?.map(parse).transpose();
        guest.map_err(|error| Error::usage(format!("--{}: {error}", flag.long)))
    };
    let caller = given(&CALLER)?.map(Box::new);
    Ok(given(&GUEST)?.map(|guest| Guest { caller, ..guest }))
}

/// Runs `work` with the address book of the working directory, and warns if that has looked for
/// agents and could not see them all.
fn with_book<T>(
    line: &CommandLine,
    console: &mut Console,
    work: impl FnOnce(&AddressBook, &mut Console) -> Result<T>,
) -> Result<T> {
    // `ps --all` does not depend on the working directory, so it works in one that has been deleted.
    let mut book = match cwd() {
        Err(_) if line.name == "ps" && line.has(&ps::ALL) => AddressBook::new("/".as_ref()),
        cwd => AddressBook::new(&cwd?),
    };
    book.here.guest = guest(line)?;
    let result = work(&book, console);
    // A message that has been sent needed no agent that is hidden.
    let matters = |hidden: &Error| match &result {
        Ok(_) => line.name != "send",
        Err(error) => error.message != hidden.message,
    };
    if let Some(hidden) = book.here.hidden_agents().filter(matters) {
        console.warn(hidden);
    }
    result
}

/// The store of the project that the working directory is in.
fn current_store() -> Result<Store> {
    Ok(Project::require(&cwd()?)?.store())
}

fn real_paths(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let real = |path: &PathBuf| path.canonicalize().at(path);
    paths.iter().map(real).collect()
}

/// The working directory, as a real path.
fn cwd() -> Result<PathBuf> {
    env::current_dir().map_err(|error| Error::io("working directory", &error))
}
