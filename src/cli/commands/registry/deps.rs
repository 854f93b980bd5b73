//! `tala registry deps`.

use super::PATH;
use super::Place;
use crate::cli::output::console::Console;
use crate::cli::parse::{Answer, Command, Count, Flag, Handler, Operand};
use crate::error::Result;
use crate::registry::{Direction, Status, Step};
use std::path::PathBuf;

static REVERSE: Flag = Flag::new("reverse", "Show all that a change to it affects.").short('r');

pub static DEPS: Command = Command {
    name: "registry deps",
    summary: "Show all that a spec needs",
    page: "tala-registry",
    json: true,
    handler: &Handler::<Options> {
        flags: &[(&PATH, |o| &mut o.paths), (&REVERSE, |o| &mut o.reverse)],
        operands: &[(Operand::new("ID", Count::One), |o| &mut o.id)],
        ..Handler::new(run)
    },
};

#[derive(Default)]
struct Options {
    id: String,
    paths: Vec<PathBuf>,
    reverse: bool,
}

/// Deeper than this, a line gives its depth as a number, so a long chain stays narrow.
const DEEPEST_INDENT: usize = 16;

fn run(options: Options, console: &mut Console) -> Result<Answer> {
    let registry = Place::new(&options.paths, console)?.registry()?;
    let start = registry.find(&options.id)?;
    let direction = if options.reverse {
        Direction::NeededBy
    } else {
        Direction::Needs
    };
    let dangling = |place| {
        registry
            .dangling(place)
            .filter(|_| direction == Direction::Needs)
    };
    if console.json {
        let places = registry.closure(start, direction);
        for &place in places.iter().chain([&start]) {
            dangling(place).for_each(|name| {
                console.warn(format_args!(
                    "{}: depends on {name}, which is no spec here",
                    registry.label(place)
                ))
            });
        }
        console.document(
            &places
                .into_iter()
                .map(|place| registry.label(place))
                .collect::<Vec<_>>(),
        )?;
        return Ok(Answer::Yes);
    }
    for Step {
        place,
        depth,
        repeated,
    } in registry.tree(start, direction)
    {
        let note = match registry.entries()[place].status {
            _ if repeated => " (see above)".into(),
            Status::Registered => String::new(),
            status => format!(" ({status})"),
        };
        console.say(format_args!(
            "{}{}{note}",
            indent(depth),
            registry.label(place)
        ))?;
        for name in dangling(place).filter(|_| !repeated) {
            console.say(format_args!("{}{name} (missing)", indent(depth + 1)))?;
        }
    }
    Ok(Answer::Yes)
}

fn indent(depth: usize) -> String {
    let spaces = "  ".repeat(depth.min(DEEPEST_INDENT));
    if depth > DEEPEST_INDENT {
        format!("{spaces}[{depth}] ")
    } else {
        spaces
    }
}
