//! Whether this process is kept from seeing the agents of the machine, and what its user can do.

use std::env;
use std::sync::atomic::{AtomicBool, Ordering};

use super::classify::classify;
use super::owner;
use super::table::Table;
use crate::error::{Code, Error};
use crate::tools::{TOOLS, Tool};

/// Any command may come to look at the agents, and each has to say if it could not see them all.
static HAS_LOOKED_BLINDLY: AtomicBool = AtomicBool::new(false);

/// The tools in whose shells this runs, each with its remedy for a sandbox.
fn shell_owners() -> impl Iterator<Item = (&'static Tool, &'static str)> {
    TOOLS.iter().filter_map(|&tool| {
        let sandbox = tool.sandbox.as_ref()?;
        let is_set = sandbox.variables.iter().any(|it| env::var_os(it).is_some());
        is_set.then_some((tool, sandbox.remedy))
    })
}

/// The next step for a command that a sandbox or a container has stopped.
pub fn sandbox_remedy() -> String {
    match shell_owners().next() {
        Some((tool, remedy)) => format!("under {tool}, {remedy}"),
        None => "run it outside; `tala connect codex` and `tala connect --allow claude` let it out of theirs".into(),
    }
}

/// Notes whether `table` is the view from a sandbox. With `has_hidden_record`, an agent that seems
/// to be alive is not in it.
pub(super) fn note_view(table: &Table, has_hidden_record: bool) {
    let is_hidden = |(tool, _)| {
        let mut tools = table
            .rows
            .values()
            .filter_map(|row| classify(&row.arguments));
        // A tool that confines itself as a whole can be seen, and sets this variable.
        !tools.any(|process| process.tool == tool) || env::var_os("SANDBOX").is_some()
    };
    if !owner::is_on_host() && (has_hidden_record || shell_owners().any(is_hidden)) {
        HAS_LOOKED_BLINDLY.store(true, Ordering::Relaxed);
    }
}

/// The error for a look that could not see every agent, if there has been one since the last call.
pub fn take_blindness() -> Option<Error> {
    HAS_LOOKED_BLINDLY.swap(false, Ordering::Relaxed).then(|| {
        let why = "process table: this command runs in a sandbox or container, and cannot see the agents outside";
        Error::new(Code::Unreachable, format!("{why}; {}", sandbox_remedy()))
    })
}
