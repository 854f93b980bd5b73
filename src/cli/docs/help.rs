//! `--help`.

use crate::cli::output::columns::hanging;
use crate::cli::parse::{COMMON, Command, Count, Flag, GLOBAL, Table, Topic};

const WIDTH: usize = 79;
const SUMMARY: &str = "Find the coding agents in neighbouring checkouts, and reach them";

/// Tells apart the commands that look alike.
const GUIDE: &str = "\
To search, use find for a task in plain words, discover --search for the
projects that have a matching spec, and registry search for this project's
specs. The state in ps says what a running agent is doing; the health in
registry says whether a spec's agent runs and has written lately.
";

/// The help for a command, for the group, or with no `topic`, for tala.
pub fn page(table: &Table, topic: &str) -> String {
    match table.find(topic) {
        Some(command) => command_page(command),
        None if topic.is_empty() => front_page(table),
        None => group_page(table),
    }
}

fn front_page(table: &Table) -> String {
    let mut text = format!("{SUMMARY}.\n\nUsage: tala [-C DIR] COMMAND [FLAGS]\n\n");
    for section in table.sections {
        let commands = command_list(&table.words_in(section, ""));
        text += &format!("{}:\n{commands}\n", section.heading);
    }
    let flags = flag_list(&GLOBAL);
    format!("{text}Flags:\n{flags}\n{GUIDE}\nEach command has --help. See `man tala`.\n")
}

fn group_page(table: &Table) -> String {
    let group = table.group;
    let commands = command_list(&table.words_after(group.name));
    let flags = flag_list(&COMMON);
    format!(
        "{}.\n\nUsage: tala {} COMMAND [FLAGS]\n\nCommands:\n{commands}\nFlags:\n{flags}\n\
         Each command has --help. See `man {}`.\n",
        group.summary, group.name, group.page
    )
}

fn command_list(topics: &[Topic]) -> String {
    let line = |it: &Topic| hanging(&format!("  {}", it.name), it.summary, 15, WIDTH);
    topics.iter().map(line).collect()
}

fn command_page(command: &Command) -> String {
    let mut usage = format!("tala {} [FLAGS]", command.name);
    for operand in command.operands {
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
    let (summary, page) = (command.summary, command.page);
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
