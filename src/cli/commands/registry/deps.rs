//! `tala registry deps`.

use super::Place;
use crate::cli::Answer;
use crate::cli::output::console::Console;
use crate::cli::parse::args::Args;
use crate::cli::parse::flags;
use crate::error::Result;
use crate::registry::{Direction, Status, Step};

/// Deeper than this, a line gives its depth as a number, so a long chain stays narrow.
const DEEPEST_INDENT: usize = 16;

pub fn run(args: &Args, console: &mut Console) -> Result<Answer> {
    let registry = Place::new(args, console)?.registry()?;
    let start = registry.find(args.operand()?)?;
    let direction = if args.has(&flags::REVERSE) {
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
