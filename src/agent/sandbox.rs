//! Whether this process is kept from seeing the agents of the machine, and how it gets out.

use std::env;

use super::owner;
use super::process::Running;
use super::table::Table;
use crate::error::{Code, Error};
use crate::os::program;
use crate::shell::quote;
use crate::tools::hooks::ALLOWED;
use crate::tools::{Sandbox, Tool};

/// The most bytes of a command's arguments that an error repeats.
const COMMAND_LIMIT: usize = 300;

/// This program, as the first word of a command that a grant covers.
pub fn granted_program() -> String {
    program::full_path().map_or_else(|_| "tala".into(), quote)
}

/// The same in a coding tool's shell. A person needs no path.
pub fn program_for_this_shell() -> String {
    match Tool::owns_this_shell() {
        true => granted_program(),
        false => "tala".into(),
    }
}

/// The tools in whose shells this runs, if they may have a sandbox.
fn shell_owners() -> impl Iterator<Item = (&'static Tool, &'static Sandbox)> {
    Tool::of_this_shell().filter_map(|tool| Some((tool, tool.sandbox.as_ref()?)))
}

/// The next step for a command that a sandbox or a container has stopped.
pub fn sandbox_remedy() -> String {
    match shell_owners().next() {
        Some((tool, Sandbox::Closed(remedy))) => format!("under {tool}, {remedy}"),
        Some((tool, Sandbox::LeftByGrant)) => format!(
            "under {tool}, once its user has run `tala connect --allow {tool}`, {}",
            way_out()
        ),
        None => "run it outside; `tala connect --allow` lets it out of claude's and codex's".into(),
    }
}

/// How this command has to be written, for a grant to cover it.
fn way_out() -> String {
    let (program, alone) = (
        granted_program(),
        "by itself, with no pipe, `<` or `$(...)`",
    );
    let arguments = Vec::from_iter(env::args_os().skip(1).map(quote));
    let is_allowed = arguments.first().is_some_and(|it| ALLOWED.contains(&&**it));
    match arguments.join(" ") {
        _ if !is_allowed => format!("only these get out: {program} {}", ALLOWED.join(", ")),
        words if words.len() > COMMAND_LIMIT => {
            format!("run it {alone}, and write tala as `{program}`")
        }
        words => format!("run this {alone}: `{program} {words}`"),
    }
}

/// Whether `table` is the view from a sandbox. With `has_hidden_record`, an agent that seems
/// to be alive is not in it.
pub(super) fn is_partial(table: &Table, has_hidden_record: bool) -> bool {
    let is_hidden = |(tool, _)| {
        let mut tools = table.rows.values().filter_map(|row| row.tool.as_ref());
        // A tool that confines itself as a whole can be seen, and sets this variable.
        !tools.any(|process| process.tool == tool) || env::var_os("SANDBOX").is_some()
    };
    !owner::is_on_host() && (has_hidden_record || shell_owners().any(is_hidden))
}

impl Running {
    /// The error for a look that could not see every agent, if this is one.
    pub fn hidden_agents(&self) -> Option<Error> {
        self.hides_agents.then(|| {
            let why = "process table: this command runs in a sandbox or container, and cannot see the agents outside";
            Error::new(Code::Unreachable, format!("{why}; {}", sandbox_remedy()))
        })
    }
}
