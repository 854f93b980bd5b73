//! The parts of the man pages that come from the table of commands.
//!
//! Such a part lies between `.\" generated: WHAT` and `.\" end`, where WHAT is `synopsis`,
//! `commands` or `options`. The names of commands may follow `options`, to list only theirs.

use crate::cli::output::columns::wrap;
use crate::cli::parse::{Command, Count, Flag, GLOBAL, Table};

const BEGIN: &str = ".\\\" generated: ";
const END: &str = ".\\\" end";

/// `source`, the mdoc of the page `name`, with its generated parts made anew.
pub fn refresh(table: &Table, name: &str, source: &str) -> String {
    let commands: Vec<&Command> = table.commands().filter(|it| it.page == name).collect();
    let mut page = String::new();
    let mut lines = source.lines();
    while let Some(line) = lines.next() {
        page.extend([line, "\n"]);
        let words = Vec::from_iter(line.strip_prefix(BEGIN).unwrap_or_default().split(' '));
        let generated = match &words[..] {
            ["synopsis"] => commands.iter().copied().map(synopsis).collect(),
            ["commands"] => command_list(table),
            ["options"] if name == "tala" => option_list(GLOBAL.to_vec(), &[]),
            ["options", names @ ..] => {
                let mut named = commands.clone();
                named.retain(|it| names.is_empty() || names.contains(&it.name));
                option_list(distinct_flags(&named), &named)
            }
            _ => continue,
        };
        page.extend([&generated, END, "\n"]);
        lines.find(|&line| line == END);
    }
    page
}

fn argument(flag: &Flag) -> String {
    flag.value
        .map_or_else(String::new, |value| format!(" Ar {value}"))
}

fn synopsis(command: &Command) -> String {
    let mut text = format!(".Nm tala\n.Cm {}\n", command.name);
    for flag in distinct_flags(&[command]) {
        let name = match flag.short {
            Some(short) => short.to_string(),
            None => format!("-{}", flag.long),
        };
        text += &format!(".Op Fl {name}{}\n", argument(flag));
    }
    for operand in command.operands {
        let name = operand.name;
        text += &match operand.count {
            Count::One => format!(".Ar {name}\n"),
            Count::AtMostOne => format!(".Op Ar {name}\n"),
            Count::AtLeastOne => format!(".Ar {name} ...\n"),
            Count::Any => format!(".Op Ar {name} ...\n"),
            Count::CommandLine => format!(".Fl -\n.Ar {name} ...\n"),
        };
    }
    text
}

fn command_list(table: &Table) -> String {
    let mut text = String::new();
    for section in table.sections {
        text += &format!(".Ss {}\n", section.heading);
        text += ".Bl -tag -width completions -compact\n";
        for next in table.words_in(section, "") {
            text += &format!(".It Cm {}\n{}", next.name, next.summary);
            text += &match next.page {
                "tala" => ".\n".into(),
                page => format!(";\nsee\n.Xr {page} 1 .\n"),
            };
        }
        text += ".El\n";
    }
    text
}

/// The flags of `commands`, by name.
fn distinct_flags(commands: &[&Command]) -> Vec<&'static Flag> {
    let mut flags = Vec::new();
    for &flag in commands.iter().flat_map(|command| command.flags) {
        if !flags.contains(&flag) {
            flags.push(flag);
        }
    }
    flags.sort_by_key(|flag| flag.long);
    flags
}

/// The list of `flags`. One that not all of the `commands` take says which do, or which do not.
fn option_list(flags: Vec<&Flag>, commands: &[&Command]) -> String {
    if flags.is_empty() {
        return String::new();
    }
    let mut text = String::from(".Pp\nThe options are:\n.Bl -tag -width Ds\n");
    for flag in flags {
        let short = flag.short.map(|short| format!("Fl {short} , "));
        let short = short.unwrap_or_default();
        text += &format!(".It {short}Fl -{}{}\n", flag.long, argument(flag));
        let mut sentences = format!("{} {}", flag.described(), flag.more);
        let (takers, others): (Vec<&Command>, Vec<_>) =
            commands.iter().partition(|it| it.flags.contains(&flag));
        let names = |commands: Vec<&Command>| {
            Vec::from_iter(commands.iter().filter_map(|it| it.name.rsplit(' ').next()))
                .join("` or `")
        };
        if takers.len() > others.len() && !others.is_empty() {
            sentences += &format!(" This option is not for `{}`.", names(others));
        } else if !others.is_empty() {
            sentences += &format!(" This option is only for `{}`.", names(takers));
        }
        text += &prose(&sentences);
    }
    text + ".El\n"
}

/// `text` with a sentence to a line, and what is between backticks in bold.
fn prose(text: &str) -> String {
    let mut marked = String::new();
    for (index, part) in text.split('`').enumerate() {
        if index % 2 == 1 {
            marked += &format!("\\fB{}\\fR", part.replace('-', "\\-"));
        } else {
            marked += part;
        }
    }
    let sentences = marked.split_inclusive(". ");
    let lines = sentences.flat_map(|sentence| wrap(sentence, 78));
    lines.map(|line| line + "\n").collect()
}
