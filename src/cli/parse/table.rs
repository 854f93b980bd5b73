//! Every command: its operands, its flags, its page in the manual, and the function that runs it.

use crate::cli::Answer;
use crate::cli::commands::{daemon, discover, init, process, registry, send, session, wait};
use crate::cli::docs::completions;
use crate::cli::output::console::Console;
use crate::cli::parse::args::Args;
use crate::cli::parse::flags::*;
use crate::error::Result;

pub struct Command {
    /// One word, or a group and a word.
    pub name: &'static str,
    /// `NAME` is required, `[NAME]` is optional, and `NAME...` is one or more. After `--` comes another command line.
    pub operands: &'static str,
    pub summary: &'static str,
    pub page: &'static str,
    pub flags: &'static [&'static Flag],
    pub run: fn(&Args, &mut Console) -> Result<Answer>,
}

impl Command {
    /// Its own flags and the common ones, by name.
    pub fn all_flags(&self) -> Vec<&'static Flag> {
        let mut flags: Vec<_> = self.flags.iter().copied().chain(COMMON).collect();
        flags.sort_by_key(|flag| flag.long);
        flags
    }
}

/// The one group of commands, and what it is for.
pub const GROUP: (&str, &str) = ("registry", "Index, search, graph and check agent specs");

/// The words that may follow `tala`, or `tala registry` if `group` is that, and what each does.
pub fn choices(group: &str) -> Vec<(&'static str, &'static str)> {
    let choice = |command: &Command| match command.name.split_once(' ') {
        Some((own, word)) if own == group => Some((word, command.summary)),
        Some(_) => group.is_empty().then_some(GROUP),
        None => group.is_empty().then_some((command.name, command.summary)),
    };
    let mut choices: Vec<_> = COMMANDS.iter().filter_map(choice).collect();
    choices.dedup();
    choices
}

pub const COMMANDS: &[Command] = &[
    Command {
        name: "discover",
        operands: "",
        summary: "List the projects nearby, their daemons and their agents",
        page: "tala-discover",
        flags: &[
            &CAPABILITY,
            &DEPTH,
            &DOMAIN,
            &JSON,
            &LEVELS,
            &LONG,
            &NULL,
            &PATHS,
            &PROBE_TIMEOUT,
            &REMOTE,
            &ROOT,
            &RUNNING,
            &SEARCH,
            &SELF,
            &SHARED,
        ],
        run: discover::run,
    },
    Command {
        name: "init",
        operands: "[NAME]",
        summary: "Make the working directory a project",
        page: "tala-init",
        flags: &[&JSON],
        run: init::run,
    },
    Command {
        name: "send",
        operands: "[TEXT]",
        summary: "Send a message, from TEXT or standard input",
        page: "tala-send",
        flags: &[
            &AS,
            &JSON,
            &KEY,
            &PROJECT,
            &REPLY_TIMEOUT,
            &SESSION,
            &TO,
            &WAIT,
        ],
        run: send::run,
    },
    Command {
        name: "wait",
        operands: "",
        summary: "Print unread messages, or wait for one",
        page: "tala-wait",
        flags: &[
            &AS,
            &FOLLOW,
            &JSON,
            &PROJECT,
            &WAIT_SESSION,
            &WAIT_TIMEOUT,
            &TO,
        ],
        run: wait::run,
    },
    Command {
        name: "history",
        operands: "",
        summary: "Print a session's transcript",
        page: "tala-session",
        flags: &[&AS, &FROM, &JSON, &LIMIT, &PROJECT, &SESSION, &SINCE, &TO],
        run: session::history,
    },
    Command {
        name: "list",
        operands: "",
        summary: "List the sessions",
        page: "tala-session",
        flags: &[&AS, &JSON, &PROJECT, &TO],
        run: session::list,
    },
    Command {
        name: "close",
        operands: "NAME",
        summary: "Close a session",
        page: "tala-session",
        flags: &[&AS, &JSON, &PROJECT, &TO],
        run: session::close,
    },
    Command {
        name: "reopen",
        operands: "NAME",
        summary: "Reopen a closed session",
        page: "tala-session",
        flags: &[&AS, &JSON, &PROJECT, &TO],
        run: session::reopen,
    },
    Command {
        name: "registry list",
        operands: "",
        summary: "List the specs, with status and health",
        page: "tala-registry",
        flags: registry::LIST_FLAGS,
        run: registry::list::run,
    },
    Command {
        name: "registry show",
        operands: "ID",
        summary: "Print one entry, whole",
        page: "tala-registry",
        flags: &[&JSON, &PATH],
        run: registry::show::run,
    },
    Command {
        name: "registry search",
        operands: "WORDS...",
        summary: "Find the specs that have all these words, best first",
        page: "tala-registry",
        flags: registry::LIST_FLAGS,
        run: registry::list::run,
    },
    Command {
        name: "registry deps",
        operands: "ID",
        summary: "Show all that a spec needs",
        page: "tala-registry",
        flags: &[&JSON, &PATH, &REVERSE],
        run: registry::deps::run,
    },
    Command {
        name: "registry graph",
        operands: "",
        summary: "Draw dependencies and handoffs, for Graphviz or Mermaid",
        page: "tala-registry",
        flags: &[&JSON, &MERMAID, &PATH, &RANKED],
        run: registry::graph::run,
    },
    Command {
        name: "registry check",
        operands: "",
        summary: "Report what is wrong with the specs",
        page: "tala-registry",
        flags: &[&JSON, &PATH, &STRICT],
        run: registry::check::run,
    },
    Command {
        name: "registry summary",
        operands: "",
        summary: "Count specs by status, health, domain and authority",
        page: "tala-registry",
        flags: &[&JSON, &PATH],
        run: registry::summary::run,
    },
    Command {
        name: "registry scan",
        operands: "",
        summary: "Print what has changed since the last scan",
        page: "tala-registry",
        flags: &[&JSON, &PATH],
        run: registry::events::scan,
    },
    Command {
        name: "registry watch",
        operands: "",
        summary: "Print changes as they happen",
        page: "tala-registry",
        flags: &[&JSON, &SINCE_EVENT],
        run: registry::events::watch,
    },
    Command {
        name: "run",
        operands: "ID -- COMMAND...",
        summary: "Run a command as an agent",
        page: "tala-run",
        flags: &[],
        run: process::run,
    },
    Command {
        name: "ps",
        operands: "",
        summary: "List the agents that are running in this project",
        page: "tala-run",
        flags: &[&JSON],
        run: process::ps,
    },
    Command {
        name: "start",
        operands: "",
        summary: "Start the daemon in the background",
        page: "tala-daemon",
        flags: &[&JSON],
        run: daemon::start,
    },
    Command {
        name: "stop",
        operands: "",
        summary: "Stop the daemon",
        page: "tala-daemon",
        flags: &[&JSON],
        run: daemon::stop,
    },
    Command {
        name: "status",
        operands: "",
        summary: "Report on the daemon and its agents",
        page: "tala-daemon",
        flags: &[&JSON],
        run: daemon::status,
    },
    Command {
        name: "daemon",
        operands: "",
        summary: "Run the daemon in the foreground",
        page: "tala-daemon",
        flags: &[&DETACHED, &JSON],
        run: daemon::serve,
    },
    Command {
        name: "completions",
        operands: "SHELL",
        summary: "Print completions for bash, zsh or fish",
        page: "tala",
        flags: &[],
        run: completions::run,
    },
];
