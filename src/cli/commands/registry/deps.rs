//! `tala registry deps`.

use super::{PATH, Workspace};
use crate::cli::commands::filters::{self, KIND, SCOPE};
use crate::cli::output::console::Console;
use crate::cli::parse::{Answer, Command, CommandLine, Count, Flag, JSON, Operand};
use crate::error::Result;
use crate::registry::{Direction, EntryId, Registry, Status};

static REVERSE: Flag = Flag::new(
    "reverse",
    "Show the specs that need ID, not those that it needs.",
)
.short('r');

pub static DEPS: Command = Command {
    name: "registry deps",
    summary: "Show all that a spec needs",
    page: "tala-registry",
    flags: &[&JSON, &KIND, &PATH, &REVERSE, &SCOPE],
    operands: &[Operand::new::<String>("ID", Count::One)],
    ..Command::new(run)
};

/// Deeper than this, a line gives its depth as a number, so a long chain stays narrow.
const DEEPEST_INDENT: usize = 16;

fn run(line: &CommandLine, console: &mut Console) -> Result<Answer> {
    let selection = filters::query(line)?.selection();
    let registry = Workspace::new(line, selection, console)?.registry()?;
    let start = registry.find_in(&line.operand::<String>(0)?, selection)?;
    let direction = if line.has(&REVERSE) {
        Direction::NeededBy
    } else {
        Direction::Needs
    };
    if console.json {
        print_order(&registry, start, direction, console)?;
    } else {
        print_tree(&registry, start, direction, console)?;
    }
    Ok(Answer::Yes)
}

fn print_order(
    registry: &Registry,
    start: EntryId,
    direction: Direction,
    console: &mut Console,
) -> Result<()> {
    let ids = registry.closure(start, direction);
    if direction == Direction::Needs {
        for &id in ids.iter().chain([&start]) {
            for name in registry.dangling(id) {
                let label = registry.label(id);
                console.warn(format_args!(
                    "{label}: depends on {name}, which is no spec here"
                ));
            }
        }
    }
    let labels: Vec<String> = ids.into_iter().map(|id| registry.label(id)).collect();
    console.document(&labels)
}

fn print_tree(
    registry: &Registry,
    start: EntryId,
    direction: Direction,
    console: &mut Console,
) -> Result<()> {
    for step in registry.tree(start, direction) {
        let note = match registry.entries()[step.entry].status {
            _ if step.repeated => " (see above)".into(),
            Status::Registered => String::new(),
            status => format!(" ({status})"),
        };
        let label = registry.label(step.entry);
        console.say(format_args!("{}{label}{note}", indent(step.depth)))?;
        if direction == Direction::Needs && !step.repeated {
            for name in registry.dangling(step.entry) {
                console.say(format_args!("{}{name} (missing)", indent(step.depth + 1)))?;
            }
        }
    }
    Ok(())
}

fn indent(depth: usize) -> String {
    let spaces = "  ".repeat(depth.min(DEEPEST_INDENT));
    if depth > DEEPEST_INDENT {
        format!("{spaces}[{depth}] ")
    } else {
        spaces
    }
}
