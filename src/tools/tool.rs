//! What the file of a coding tool fills in.

use std::fmt;

use serde::{Serialize, Serializer};

use super::folder::UserFolder;
use super::specs::Dialect;
use super::{hooks, state};

pub struct Tool {
    /// How it is written in tables, in JSON and on the command line.
    pub name: &'static str,
    pub folder: UserFolder,
    pub processes: Processes,
    /// The files in which it records what it is doing, if it has any.
    pub state_files: Option<state::StateFiles>,
    /// The variable that names the conversation in its shell.
    pub session_variable: Option<&'static str>,
    /// Any of these is set in its shell.
    pub shell_variables: &'static [&'static str],
    /// The tags that it puts around what a hook or a command gives its model.
    pub wrapper_tags: &'static [&'static str],
    /// What it may confine the commands of that shell in.
    pub sandbox: Option<Sandbox>,
    /// For a tool whose server runs the conversations of all its windows.
    pub find_opener: Option<state::OpenerFinder>,
    /// `None` if it cannot be connected.
    pub hooks: Option<hooks::Hooks>,
    /// How its spec files are found and read, if it has any.
    pub dialect: Option<&'static Dialect>,
}

/// How tala gets out of a tool's sandbox.
pub enum Sandbox {
    /// `tala connect --allow` lets it out.
    LeftByGrant,
    /// No single command can leave it. This is what its user can do instead.
    Closed(&'static str),
}

/// How to tell a tool's agents from its other processes, by their command lines.
pub struct Processes {
    /// How the path of its program or script ends. A `*` stands for the rest of one name. What packagers
    /// add to a file's name, as in `.NAME-wrapped`, is left out.
    pub programs: &'static [&'static str],
    /// The name of its program, if other programs have that too. It counts only where node or bun runs
    /// it, where its real path is one of `programs`, or where the tool's folder exists and the
    /// arguments fit.
    pub shared_name: Option<&'static str>,
    /// Whether python runs it.
    pub is_python: bool,
    /// Names that it gives its own copy of an interpreter, whose script is one of `programs`.
    pub interpreters: &'static [&'static str],
    /// Flags whose value could be mistaken for a subcommand.
    pub valued_flags: &'static [&'static str],
    /// Subcommands and flags that make a process no agent.
    pub helpers: &'static [&'static str],
    /// For a tool that takes no prompt as an operand, the only subcommands that do not.
    pub subcommands: Option<&'static [&'static str]>,
    /// Helpers that start the shells of several agents, which so inherit the wrong environment.
    pub shared_servers: &'static [&'static str],
    /// The subcommand of a process that waits for work, and is an agent once it reports a state.
    pub spare: Option<&'static str>,
    /// Subcommands and flags that make it answer one prompt, with nobody at the terminal.
    pub headless: &'static [&'static str],
    /// The flag that names the spec to run as.
    pub agent_flag: Option<&'static str>,
    /// The flag that gives it more settings, as a file or as JSON.
    pub settings_flag: Option<&'static str>,
    /// Flags that name where it works, if the process itself stays where it was started.
    pub directory_flags: &'static [&'static str],
    /// The flag that has it work in a new worktree, if the process itself stays.
    pub worktree_flag: Option<&'static str>,
}

impl Processes {
    /// A tool with these programs, all of whose processes are agents.
    pub(super) const fn named(programs: &'static [&'static str]) -> Self {
        Self {
            programs,
            shared_name: None,
            is_python: false,
            interpreters: &[],
            valued_flags: &[],
            helpers: &[],
            subcommands: None,
            shared_servers: &[],
            spare: None,
            headless: &[],
            agent_flag: None,
            settings_flag: None,
            directory_flags: &[],
            worktree_flag: None,
        }
    }
}

impl Tool {
    /// A tool that is only listed.
    pub(super) const fn listed(
        name: &'static str,
        folder: UserFolder,
        processes: Processes,
    ) -> Self {
        Self {
            name,
            folder,
            processes,
            state_files: None,
            session_variable: None,
            shell_variables: &[],
            wrapper_tags: &[],
            sandbox: None,
            find_opener: None,
            hooks: None,
            dialect: None,
        }
    }
}

impl PartialEq for Tool {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl fmt::Display for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}

impl Serialize for Tool {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name)
    }
}
