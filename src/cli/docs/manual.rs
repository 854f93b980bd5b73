//! The parts of the man pages that come from the table. `make man` rewrites them, and a test fails if they drift.
//!
//! Such a part lies between `.\" generated: WHAT` and `.\" end`, where WHAT is `synopsis`, `commands` or `options`.

use crate::cli::output::columns::wrap;
use crate::cli::parse::flags::{self, Flag};
use crate::cli::parse::table::{self, COMMANDS, Command};

const BEGIN: &str = ".\\\" generated: ";
const END: &str = ".\\\" end";

/// Every command, and the page in section 1 that describes it.
pub fn pages() -> impl Iterator<Item = (&'static str, &'static str)> {
    COMMANDS.iter().map(|command| (command.name, command.page))
}

/// `source`, the mdoc of the page `name`, with its generated parts made anew.
pub fn refresh(name: &str, source: &str) -> String {
    let commands: Vec<&Command> = COMMANDS
        .iter()
        .filter(|command| command.page == name)
        .collect();
    let (mut page, mut lines) = (String::new(), source.lines());
    while let Some(line) = lines.next() {
        page.extend([line, "\n"]);
        let generated = match line.strip_prefix(BEGIN) {
            Some("synopsis") => commands.iter().map(|command| synopsis(command)).collect(),
            Some("commands") => command_list(),
            Some("options") if name == "tala" => options(&flags::GLOBAL, &[]),
            Some("options") => options(
                &commands
                    .iter()
                    .flat_map(|command| command.flags)
                    .copied()
                    .collect::<Vec<_>>(),
                &commands,
            ),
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

fn sorted<'a>(flags: &[&'a Flag]) -> Vec<&'a Flag> {
    let mut flags = flags.to_vec();
    flags.sort_by_key(|flag| (flag.long, flag.help));
    flags.dedup_by_key(|flag| (flag.long, flag.help));
    flags
}

fn synopsis(command: &Command) -> String {
    let mut text = format!(".Nm tala\n.Cm {}\n", command.name);
    for flag in sorted(command.flags) {
        let name = flag
            .short
            .map_or_else(|| format!("-{}", flag.long), String::from);
        text += &format!(".Op Fl {name}{}\n", argument(flag));
    }
    for operand in command.operands.split_whitespace() {
        text += &match operand.strip_prefix('[') {
            Some(optional) => format!(".Op Ar {}\n", optional.trim_end_matches(']')),
            None if operand == "--" => ".Fl -\n".into(),
            None => format!(".Ar {}\n", operand.replace("...", " ...")),
        };
    }
    text
}

fn command_list() -> String {
    let item = |(word, summary): (&str, &str)| {
        let page = COMMANDS
            .iter()
            .find(|command| command.name.split(' ').next() == Some(word))
            .map(|command| command.page);
        match page.filter(|&page| page != "tala") {
            Some(page) => format!(".It Cm {word}\n{summary};\nsee\n.Xr {page} 1 .\n"),
            None => format!(".It Cm {word}\n{summary}.\n"),
        }
    };
    format!(
        ".Bl -tag -width completions\n{}.El\n",
        table::choices("").into_iter().map(item).collect::<String>()
    )
}

/// A flag that only some of the page's `commands` take says which.
fn options(flags: &[&Flag], commands: &[&Command]) -> String {
    let mut text = String::from(".Bl -tag -width Ds\n");
    for flag in sorted(flags) {
        let short = flag
            .short
            .map_or_else(String::new, |short| format!("Fl {short} , "));
        text += &format!(".It {short}Fl -{}{}\n", flag.long, argument(flag));
        let takers = commands
            .iter()
            .filter(|command| command.flags.iter().any(|own| own.help == flag.help));
        let takers: Vec<&str> = takers
            .filter_map(|command| command.name.rsplit(' ').next())
            .collect();
        let scope = if takers.len() < commands.len() {
            format!("For `{}`.", takers.join("`, `"))
        } else {
            String::new()
        };
        text += &prose(&format!("{} {} {scope}", flag.described(), flag.more));
    }
    text + ".El\n"
}

/// A sentence to a line, and literal text in bold.
fn prose(text: &str) -> String {
    let literal = |(place, part): (usize, &str)| {
        if place % 2 == 1 {
            format!("\\fB{}\\fR", part.replace('-', "\\-"))
        } else {
            part.into()
        }
    };
    let text: String = text.split('`').enumerate().map(literal).collect();
    text.split_inclusive(". ")
        .flat_map(|sentence| wrap(sentence, 78))
        .map(|line| line + "\n")
        .collect()
}
