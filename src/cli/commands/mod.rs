//! Each command: its flags, its options, and what it prints.

mod connect;
mod daemon;
mod discover;
mod filters;
mod find;
mod init;
mod process;
mod prune;
mod registry;
mod send;
mod session;
mod target;
mod transcript;
mod wait;

use std::env;
use std::ffi::OsStr;
use std::path::PathBuf;

use super::docs::shells;
use super::output::console::Console;
use super::parse::{Answer, Argument, Command, Completion, Count, Group, Handler, Operand, Table};
use crate::address::AddressBook;
use crate::client::peek;
use crate::error::{Error, Result};
use crate::project::Project;

pub static TABLE: Table = Table {
    commands: &[
        &discover::DISCOVER,
        &find::FIND,
        &init::INIT,
        &send::SEND,
        &wait::WAIT,
        &session::HISTORY,
        &session::LIST,
        &session::CLOSE,
        &session::REOPEN,
        &prune::PRUNE,
        &registry::list::LIST,
        &registry::show::SHOW,
        &registry::list::SEARCH,
        &registry::deps::DEPS,
        &registry::graph::GRAPH,
        &registry::check::CHECK,
        &registry::summary::SUMMARY,
        &registry::events::SCAN,
        &registry::events::WATCH,
        &process::RUN,
        &process::PS,
        &connect::CONNECT,
        &connect::HOOK,
        &daemon::START,
        &daemon::STOP,
        &daemon::STATUS,
        &daemon::DAEMON,
        &COMPLETIONS,
    ],
    group: Group {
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
    json: false,
    handler: &Handler::<CompletionsOf> {
        operands: &[(
            Operand::new("SHELL", Count::One)
                .completes(Completion::Choices(|| vec!["bash", "zsh", "fish"])),
            |options| options,
        )],
        ..Handler::new(completions)
    },
};

#[derive(Default)]
enum CompletionsOf {
    #[default]
    Bash,
    Zsh,
    Fish,
    /// The scripts ask for these two as they run, as `LIST=ADDRESS`, with any `--to` typed so far.
    Addresses,
    Sessions(Option<String>),
}

impl Argument for CompletionsOf {
    fn parse(what: &str, value: &OsStr) -> Result<Self> {
        let word = String::parse(what, value)?;
        let (list, address) = word.split_once('=').unwrap_or((&word, ""));
        match word.as_str() {
            "bash" => Ok(Self::Bash),
            "zsh" => Ok(Self::Zsh),
            "fish" => Ok(Self::Fish),
            _ if list == "addresses" => Ok(Self::Addresses),
            _ if list == "sessions" => {
                let address = (!address.is_empty()).then(|| address.into());
                Ok(Self::Sessions(address))
            }
            other => {
                let why = format!("completions: `{other}` is not bash, zsh or fish");
                Err(Error::usage(why))
            }
        }
    }
}

fn completions(wanted: CompletionsOf, console: &mut Console) -> Result<Answer> {
    let words = match wanted {
        CompletionsOf::Bash => return script(&shells::bash(&TABLE), console),
        CompletionsOf::Zsh => return script(&shells::zsh(&TABLE), console),
        CompletionsOf::Fish => return script(&shells::fish(&TABLE), console),
        CompletionsOf::Addresses => AddressBook::new(&cwd()?).addresses()?,
        CompletionsOf::Sessions(None) => peek::session_names(&Project::require(&cwd()?)?.store())?,
        CompletionsOf::Sessions(Some(address)) => {
            let recipient = AddressBook::new(&cwd()?).resolve(address.as_ref())?;
            peek::session_names(&recipient.project.store())?
        }
    };
    for word in words {
        console.say(word)?;
    }
    Ok(Answer::Yes)
}

fn script(text: &str, console: &mut Console) -> Result<Answer> {
    console.text(text)?;
    Ok(Answer::Yes)
}

/// The working directory, as a real path.
fn cwd() -> Result<PathBuf> {
    env::current_dir().map_err(|error| Error::io("working directory", &error))
}
