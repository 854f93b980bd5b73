//! `tala connect` and `tala hook`.

use std::ffi::OsStr;
use std::io::{self, Write};

use super::cwd;
use crate::cli::output::console::Console;
use crate::cli::parse::{Answer, Argument, Command, CommandLine, Count, Flag, JSON, Operand};
use crate::connect::{self, Action, Found, Outcome, Report};
use crate::error::{Code, Error, Result};
use crate::hook;
use crate::os::{files, sys};
use crate::project::Project;
use crate::tools::Tool;

static ALLOW: Flag = Flag::new(
    "allow",
    "Let agents run tala's send, wait, history, questions, ps and find without asking you.",
)
.more("Later runs of `connect` keep this until `--undo`.");
static PRINT: Flag = Flag::new(
    "print",
    "Show what would change in each file, and change nothing.",
);
static UNDO: Flag = Flag::new(
    "undo",
    "Remove tala's hooks and grants from each tool's settings.",
);
static PROJECTS_ONLY: Flag = Flag::new(
    "projects-only",
    "Make the hooks act only in projects that have a config.",
)
.more(
    "By default they act in every git checkout of yours. Later runs of `connect` keep this \
         until `--undo`.",
);
static CHECK: Flag = Flag::new(
    "check",
    "Report whether each tool's hooks are installed and can run.",
)
.more("Exit 1 if not, or if a grant covers more than this program.");

pub static CONNECT: Command = Command {
    name: "connect",
    summary: "Set up the coding tools, so that their agents get messages",
    page: "tala-connect",
    flags: &[&ALLOW, &CHECK, &JSON, &PRINT, &PROJECTS_ONLY, &UNDO],
    operands: &[Operand::new::<&Tool>("TOOL", Count::Any).one_of(tool_names)],
    conflicts: &[[&CHECK, &PRINT], [&CHECK, &UNDO]],
    ..Command::new(connect)
};

fn tool_names() -> Vec<&'static str> {
    connect::connectable().map(|tool| tool.name).collect()
}

impl Argument for &'static Tool {
    fn parse(what: &str, value: &OsStr) -> Result<Self> {
        let tool = connect::connectable().find(|tool| value == tool.name);
        tool.ok_or_else(|| Error::not_one_of(what, value.display(), &tool_names()))
    }
}

fn connect(line: &CommandLine, console: &mut Console) -> Result<Answer> {
    let action = match (line.has(&CHECK), line.has(&UNDO)) {
        (true, _) => Action::Check,
        (_, true) => Action::Undo,
        _ => Action::Connect,
    };
    let mut tools: Vec<&Tool> = line.operands()?;
    if tools.is_empty() {
        tools.extend(connect::connectable().filter(|tool| connect::is_installed(tool)));
    }
    if tools.is_empty() && action != Action::Undo {
        let why = format!(
            "connect: found no coding tool; name one of {}",
            tool_names().join(", ")
        );
        return Err(Error::new(Code::NotFound, why));
    }
    let options = connect::Options {
        action,
        projects_only: line.has(&PROJECTS_ONLY),
        allow: line.has(&ALLOW),
        dry_run: line.has(&PRINT),
    };
    let directory = cwd().ok().filter(|_| action == Action::Check);
    let here = directory.as_deref().and_then(Project::nearest);
    let top = here.as_ref().map(|project| project.root.clone());
    let places = Vec::from_iter(directory.filter(|_| here.is_some()).into_iter().chain(top));
    let mut outcomes = Vec::new();
    let mut failure = None;
    for tool in tools {
        match connect::apply(tool, options, &places) {
            Ok(report) => {
                print_report(tool, &report, options, console)?;
                outcomes.extend(report.files);
                if action == Action::Check {
                    print_latest_problem(tool, here.as_ref(), console)?;
                }
            }
            // One tool's broken settings do not keep the others from being connected.
            Err(error) => {
                if let Some(earlier) = failure.replace(error) {
                    console.fail(&earlier);
                }
            }
        }
    }
    if console.json {
        console.document(&outcomes)?;
    }
    let works = |it: &Outcome| it.found == Found::InPlace && it.switched_off_by.is_none();
    let is_complete = outcomes.iter().all(works);
    match failure {
        Some(error) => Err(error),
        None => Ok(Answer::from(action != Action::Check || is_complete)),
    }
}

fn print_report(
    tool: &Tool,
    report: &Report,
    options: connect::Options,
    console: &mut Console,
) -> Result<()> {
    if !console.json {
        print_files(tool, &report.files, options, console)?;
    }
    for note in &report.notes {
        print_note(tool, note, console)?;
    }
    for warning in &report.warnings {
        console.warn(warning);
    }
    Ok(())
}

fn print_note(tool: &Tool, note: &str, console: &mut Console) -> Result<()> {
    if console.json {
        console.warn(format_args!("{tool}: {note}"));
        return Ok(());
    }
    console.say(format_args!("{tool}: {note}"))
}

fn print_files(
    tool: &Tool,
    files: &[Outcome],
    options: connect::Options,
    console: &mut Console,
) -> Result<()> {
    let connect::Options {
        action, dry_run, ..
    } = options;
    for outcome in files {
        let what = match (action, outcome.found, dry_run) {
            (Action::Check, Found::InPlace, _) if outcome.switched_off_by.is_some() => {
                "switched off in"
            }
            (Action::Check, Found::InPlace, _) => "in place in",
            (Action::Check, Found::Outdated, _) => "out of date in",
            (Action::Check, Found::Missing, _) => "missing from",
            (Action::Connect, Found::InPlace, _) => "already in",
            (Action::Connect, _, true) if outcome.content.is_empty() => "would remove",
            (Action::Connect, _, false) if outcome.content.is_empty() => "removed",
            (Action::Connect, _, true) => "would write to",
            (Action::Connect, _, false) => "wrote to",
            (Action::Undo, Found::Missing, _) => "nothing of tala's in",
            (Action::Undo, _, true) => "would remove from",
            (Action::Undo, _, false) => "removed from",
        };
        console.say(format_args!("{tool}: {what} {}", outcome.path))?;
        if dry_run && outcome.changed {
            let sign = if action == Action::Undo { '-' } else { '+' };
            for line in outcome.content.lines() {
                console.say(format_args!("{sign} {line}"))?;
            }
        }
    }
    Ok(())
}

fn print_latest_problem(tool: &Tool, here: Option<&Project>, console: &mut Console) -> Result<()> {
    let Some(problem) = hook::latest_problem(tool, here) else {
        return Ok(());
    };
    let (ago, log) = (problem.at.ago(), problem.log.display());
    print_note(
        tool,
        &format!("latest problem, {ago} in {log}: {}", problem.text),
        console,
    )
}

static GRANT: Flag = Flag::new(
    "allow",
    "Approve the commands that the grant covers, and refuse wrapped ones.",
);
static EVERYWHERE: Flag = Flag::new(
    "everywhere",
    "Act in every git checkout, also in one that has no config.",
);
static WAKE: Flag = Flag::new(
    "wake",
    "Wait until the agent is idle and has a message, and then wake it.",
);

pub static HOOK: Command = Command {
    name: "hook",
    summary: "Handle an event of a connected tool",
    page: "tala-connect",
    flags: &[&GRANT, &EVERYWHERE, &WAKE],
    operands: &[
        Operand::new::<String>("TOOL", Count::One),
        Operand::new::<String>("EVENT", Count::One),
    ],
    ..Command::new(hook)
};

/// The exit status with which a waiter tells its tool to wake the agent.
const WAKE_STATUS: u8 = 2;

/// The most bytes that a tool may give a hook. They include the result of a tool call.
const INPUT_LIMIT: usize = 64 << 20;

fn hook(line: &CommandLine, _: &mut Console) -> Result<Answer> {
    let options = hook::Options {
        tool: line.operand(0)?,
        event: line.operand(1)?,
        allow: line.has(&GRANT),
        everywhere: line.has(&EVERYWHERE),
        wake: line.has(&WAKE),
    };
    if !options.wake {
        sys::exit_after(hook::TIME_LIMIT).map_err(|error| Error::io("setting a timer", &error))?;
    }
    let input = files::read_within(io::stdin(), INPUT_LIMIT);
    let input = input.map_err(|error| Error::io("standard input", &error))?;
    let has_woken = hook::run(&options, &input, &mut |text| match options.wake {
        true => write_now(io::stderr(), text),
        false => write_now(io::stdout(), text),
    })?;
    Ok(Answer::Status(if has_woken { WAKE_STATUS } else { 0 }))
}

fn write_now(mut stream: impl Write, text: &str) -> Result<()> {
    let written = stream
        .write_all(text.as_bytes())
        .and_then(|()| stream.flush());
    written.map_err(|error| Error::io("writing to the tool", &error))
}
