//! `--help`.

use crate::cli::output::columns::hanging;
use crate::cli::parse::{AnyCommand, COMMON, Count, Flag, GLOBAL, Table};

const WIDTH: usize = 79;
const SUMMARY: &str = "Find the coding agents in neighbouring checkouts, and reach them";

/// The help for a command, for the group, or with no `topic`, for tala.
pub fn page(table: &Table, topic: &str) -> String {
    if let Some(command) = table.find(topic) {
        return command_page(command);
    }
    let mut text = if topic.is_empty() {
        format!("{SUMMARY}.\n\nUsage: tala [-C DIR]")
    } else {
        format!("{}.\n\nUsage: tala {topic}", table.group.summary)
    };
    text += " COMMAND [FLAGS]\n\nCommands:\n";
    for next in table.words_after(topic) {
        text += &hanging(&format!("  {}", next.name), next.summary, 15, WIDTH);
    }
    let (flags, page) = match topic {
        "" => (flag_list(&GLOBAL), "tala"),
        _ => (flag_list(&COMMON), table.group.page),
    };
    format!("{text}\nFlags:\n{flags}\nEach command has --help. See `man {page}`.\n")
}

fn command_page(command: &dyn AnyCommand) -> String {
    let topic = command.topic();
    let mut usage = format!("tala {} [FLAGS]", topic.name);
    for operand in command.operands() {
        let name = operand.name;
        usage += &match operand.count {
            Count::One => format!(" {name}"),
            Count::AtMostOne => format!(" [{name}]"),
            Count::AtLeastOne => format!(" {name}..."),
            Count::Any => format!(" [{name}...]"),
            Count::CommandLine => format!(" -- {name}..."),
        };
    }
    let flags = flag_list(&command.all_flags());
    let (summary, page) = (topic.summary, topic.page);
    format!("{summary}.\n\nUsage: {usage}\n\nFlags:\n{flags}\nSee `man {page}`.\n")
}

fn flag_list(flags: &[&Flag]) -> String {
    let mut list = String::new();
    for flag in flags {
        let short = flag.short.map(|short| format!("-{short},"));
        let short = short.unwrap_or_default();
        let value = flag.value.unwrap_or_default();
        let label = format!("  {short:3} --{} {value}", flag.long);
        let description = flag.described().replace('`', "");
        list += &hanging(label.trim_end(), &description, 26, WIDTH);
    }
    list
}
