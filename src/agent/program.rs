//! Which coding tool a command line runs.
//!
//! It looks at the program or the script, never for a word among the arguments.

use std::path::PathBuf;

use crate::tools::{Processes, TOOLS, Tool};

const SHELLS: [&str; 4] = ["sh", "bash", "dash", "zsh"];

/// What packagers add to the end of a program's name.
const ENDINGS: [&str; 7] = [
    "_",
    "-wrapped",
    "-unwrapped",
    ".real",
    "-bin",
    ".bin",
    ".exe",
];
/// What begins the name of a platform there.
const PLATFORMS: [&str; 7] = [
    "-linux-x64",
    "-linux-arm64",
    "-linux-amd64",
    "-linuxmusl-",
    "-darwin-",
    "-x86_64-",
    "-aarch64-",
];

#[derive(Clone, Copy, PartialEq)]
enum Interpreter {
    JavaScript,
    Python,
    Shell,
}

pub fn is_shell(arguments: &[String]) -> bool {
    let program = arguments.first().map(|program| file_name(program));
    program.is_some_and(|name| SHELLS.contains(&name.trim_start_matches('-')))
}

/// The tool that `words` run, and its arguments. `real_program` finds the file that the process runs.
pub fn identify<'a>(
    words: &'a [&'a str],
    real_program: impl Fn() -> Option<PathBuf>,
) -> Option<(&'static Tool, &'a [&'a str])> {
    let interpreter = Interpreter::at(words.first()?);
    let script = interpreter.map_or(Some(words), |it| it.script(&words[1..]))?;
    let (program, arguments) = script.split_first()?;
    let name = plain_name(program);
    for tool in TOOLS {
        let rules = &tool.processes;
        if interpreter == Some(Interpreter::Python) && !rules.is_python {
            continue;
        }
        if is_program(rules, program, name)
            || (rules.shared_name == Some(name)
                && is_no_namesake(tool, interpreter, arguments, &real_program))
        {
            return Some((tool, arguments));
        }
        if rules.interpreters.contains(&name)
            && let Some((script, arguments)) = operands(arguments, &[]).split_first()
            && is_program(rules, script, plain_name(script))
        {
            return Some((tool, arguments));
        }
    }
    None
}

/// Whether a program with the shared name of `tool` is that tool.
fn is_no_namesake(
    tool: &Tool,
    interpreter: Option<Interpreter>,
    arguments: &[&str],
    real_program: impl Fn() -> Option<PathBuf>,
) -> bool {
    let is_telling = |path: PathBuf| {
        let path = path.to_string_lossy();
        Interpreter::at(&path) == Some(Interpreter::JavaScript)
            || is_program(&tool.processes, &path, plain_name(&path))
    };
    interpreter == Some(Interpreter::JavaScript)
        || (is_agents_line(&tool.processes, arguments)
            && tool.folder.path().is_some_and(|it| it.is_dir()))
        || real_program().is_some_and(is_telling)
}

/// Whether the first operand, if there is one, is a prompt or a subcommand. A namesake's is a file, a
/// number, or the value of a flag that the tool lacks.
fn is_agents_line(rules: &Processes, arguments: &[&str]) -> bool {
    let subcommands = rules
        .headless
        .iter()
        .chain(rules.subcommands.unwrap_or_default());
    let is_fit = |word: &&str| word.contains(' ') || subcommands.clone().any(|it| it == word);
    operands(arguments, rules.valued_flags)
        .first()
        .is_none_or(is_fit)
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The file name of `path`, without what a packager has added.
fn plain_name(path: &str) -> &str {
    let mut name = file_name(path).trim_start_matches('.');
    while let Some(rest) = ENDINGS.iter().find_map(|it| name.strip_suffix(it)) {
        name = rest;
    }
    let mut dashes = name
        .match_indices('-')
        .map(|(index, _)| name.split_at(index));
    let platform = dashes.find(|(_, rest)| PLATFORMS.iter().any(|it| rest.starts_with(it)));
    platform.map_or(name, |(plain, _)| plain)
}

/// Whether the file at `path`, which has this plain `name`, is one of a tool's programs.
fn is_program(rules: &Processes, path: &str, name: &str) -> bool {
    let fits = |pattern: &str, name: &str| match pattern.strip_suffix('*') {
        Some(prefix) => name.starts_with(prefix),
        None => name == pattern,
    };
    rules.programs.iter().any(|&pattern| {
        let mut names = path.rsplit('/');
        let mut parts = pattern.rsplit('/');
        pattern == name || parts.all(|part| names.next().is_some_and(|name| fits(part, name)))
    })
}

impl Interpreter {
    /// The one that is at `path`, if that is one.
    fn at(path: &str) -> Option<Self> {
        match plain_name(path).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
            "node" | "nodejs" | "bun" => Some(Self::JavaScript),
            "python" | "Python" => Some(Self::Python),
            name => SHELLS.contains(&name).then_some(Self::Shell),
        }
    }

    /// Its `arguments` from the script on. `None` if it is given code instead.
    fn script<'a>(self, arguments: &'a [&'a str]) -> Option<&'a [&'a str]> {
        let valued: &[&str] = match self {
            Self::JavaScript => &["-r", "--require", "--import", "--loader"],
            Self::Python => &["-W", "-X"],
            Self::Shell => &["-o"],
        };
        let gives_code = |flag: &&str| match self {
            Self::JavaScript => ["-e", "-p", "--eval", "--print"].contains(flag),
            Self::Python => *flag == "-c",
            Self::Shell => {
                flag.starts_with('-') && !flag.starts_with("--") && flag.contains(['c', 's'])
            }
        };
        let script = operands(arguments, valued);
        let flags = &arguments[..arguments.len() - script.len()];
        (!flags.iter().any(gives_code)).then_some(script)
    }
}

/// `words` from the first that is neither a flag nor the value of one of the `valued` flags.
pub fn operands<'a>(mut words: &'a [&'a str], valued: &[&str]) -> &'a [&'a str] {
    while let Some(flag) = words.first().filter(|word| word.starts_with('-')) {
        let length = if valued.contains(flag) { 2 } else { 1 };
        words = words.get(length..).unwrap_or_default();
    }
    words
}
