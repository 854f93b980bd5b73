//! `--help`, from the table.

use crate::cli::output::columns::hanging;
use crate::cli::parse::flags::{self, Flag};
use crate::cli::parse::table::{self, COMMANDS, GROUP};

const WIDTH: usize = 79;

/// The help for a command, for the group, or with no `topic`, for tala.
pub fn page(topic: &str) -> String {
    if let Some(command) = COMMANDS.iter().find(|command| command.name == topic) {
        let usage = format!("tala {topic} [FLAGS] {}", command.operands);
        let flags = flag_list(&command.all_flags());
        return format!(
            "{}.\n\nUsage: {}\n\nFlags:\n{flags}\nSee `man {}`.\n",
            command.summary,
            usage.trim_end(),
            command.page
        );
    }
    let commands: String = table::choices(topic)
        .iter()
        .map(|(word, summary)| hanging(&format!("  {word}"), summary, 15, WIDTH))
        .collect();
    let (summary, usage, page) = match topic {
        "" => (
            "Find the coding agents in neighbouring checkouts, and reach them",
            "tala [-C DIR]",
            "tala",
        ),
        _ => (GROUP.1, "tala registry", "tala-registry"),
    };
    let flags = flag_list(if topic.is_empty() {
        &flags::GLOBAL
    } else {
        &flags::COMMON
    });
    format!(
        "{summary}.\n\nUsage: {usage} COMMAND [FLAGS]\n\nCommands:\n{commands}\nFlags:\n{flags}\nEach command has --help. See `man {page}`.\n"
    )
}

fn flag_list(flags: &[&Flag]) -> String {
    let line = |flag: &&Flag| {
        let short = flag
            .short
            .map_or_else(String::new, |short| format!("-{short},"));
        let label = format!(
            "  {short:3} --{} {}",
            flag.long,
            flag.value.unwrap_or_default()
        );
        hanging(
            label.trim_end(),
            &flag.described().replace('`', ""),
            26,
            WIDTH,
        )
    };
    flags.iter().map(line).collect()
}
