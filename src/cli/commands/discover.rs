//! `tala discover`.

use std::borrow::Cow;
use std::env;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;

use crate::cli::Answer;
use crate::cli::output::columns::{Table, cell, styled};
use crate::cli::output::console::{Console, Style};
use crate::cli::parse::args::{Args, cwd};
use crate::cli::parse::flags::*;
use crate::discover::{self, Agent, Match, Neighbour, Options, Probe, REACH, Relation, Scope};
use crate::error::{AtPath, Error, Result};
use crate::presence::{self, Process};
use crate::text::plural;

const NOTHING_FOUND: &str = "No other tala projects discovered in parent directories.";

/// An element of the JSON, and a row of the table.
#[derive(Serialize)]
struct Row<'a> {
    project: Cow<'a, str>,
    agent_name: &'a str,
    daemon_running: bool,
    agents: &'a [Agent],
    #[serde(flatten)]
    long: Option<Long<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    specs: Option<&'a [Match]>,
}

#[derive(Serialize)]
struct Long<'a> {
    relation: Relation,
    probe: Probe,
    problems: Vec<&'a String>,
    processes: &'a [Process],
}

/// A neighbour, and what the flags asked to know of it.
struct Found {
    neighbour: Neighbour,
    processes: Vec<Process>,
    specs: Option<Vec<Match>>,
}

pub fn run(args: &Args, console: &mut Console) -> Result<Answer> {
    let (options, query, long) = (options(args)?, args.query()?, args.has(&LONG));
    let discover::Discovery {
        mut neighbours,
        warnings,
    } = discover::discover(&cwd()?, &options)?;
    warnings.iter().for_each(|warning| console.warn(warning));
    neighbours
        .iter()
        .flat_map(|neighbour| &neighbour.problems)
        .for_each(|problem| console.warn(problem));
    let in_all = neighbours.len();
    neighbours.retain(|neighbour| neighbour.probe.is_running() || !args.has(&RUNNING));

    let roots: Vec<&Path> = neighbours
        .iter()
        .map(|neighbour| neighbour.project.root.as_path())
        .collect();
    let mut processes = if long || query.is_narrowed() {
        presence::processes(&roots)?
    } else {
        Vec::new()
    }
    .into_iter();
    let mut found = Vec::with_capacity(neighbours.len());
    for mut neighbour in neighbours {
        let (processes, warned) = (
            processes.next().unwrap_or_default(),
            neighbour.problems.len(),
        );
        let specs = query
            .is_narrowed()
            .then(|| discover::matches(&mut neighbour, &query, &processes))
            .transpose()?;
        neighbour.problems[warned..]
            .iter()
            .for_each(|problem| console.warn(problem));
        if !specs.as_ref().is_some_and(Vec::is_empty) {
            found.push(Found {
                neighbour,
                processes,
                specs,
            });
        }
    }

    if args.has(&PATHS) || args.has(&NULL) {
        found.iter().try_for_each(|found| {
            print_path(&found.neighbour.project.root, args.has(&NULL), console)
        })?;
    } else if console.json {
        console.document(
            &found
                .iter()
                .map(|found| found.row(long, console))
                .collect::<Vec<_>>(),
        )?;
    } else if in_all == 0 {
        console.say(NOTHING_FOUND)?;
    } else if found.is_empty() {
        console.warn(format_args!(
            "discover: no match among {}",
            plural(in_all, "project")
        ));
    } else {
        table(found.iter().map(|found| found.row(long, console)), long).print(console)?;
    }
    Ok((!found.is_empty() || !(args.has(&RUNNING) || query.is_narrowed())).into())
}

fn options(args: &Args) -> Result<Options> {
    args.at_most_one(&[&JSON, &PATHS])?;
    args.at_most_one(&[&JSON, &NULL])?;
    args.at_most_one(&[&ROOT, &LEVELS])?;
    let roots: Vec<PathBuf> = args
        .values(&ROOT)
        .map(Path::new)
        .map(|root| root.canonicalize().at(root))
        .collect::<Result<_>>()?;
    let scope = match (roots.is_empty(), args.number(&DEPTH)?) {
        (true, Some(_)) => {
            return Err(Error::usage(
                "--depth: needs --root; upward, the flag is --levels",
            ));
        }
        (true, None) => Scope::Upward {
            levels: args.number(&LEVELS)?.unwrap_or(REACH),
            with_self: args.has(&SELF),
        },
        (false, depth) => Scope::Below {
            roots,
            depth: depth.unwrap_or(REACH),
        },
    };
    let timeout = args
        .duration(&PROBE_TIMEOUT)?
        .unwrap_or(Duration::from_secs(1));
    if timeout.is_zero() {
        return Err(Error::usage("--timeout: must be more than 0"));
    }
    let shared_home = || {
        let chosen = env::var_os("TALA_HOME")
            .filter(|home| !home.is_empty())
            .map(PathBuf::from);
        chosen
            .or_else(|| Some(env::home_dir()?.join(".tala")))
            .ok_or_else(|| Error::usage("--shared: set HOME or TALA_HOME"))
    };
    let shared = args
        .has(&SHARED)
        .then(shared_home)
        .transpose()?
        .map(|home| home.join("daemon.json"));
    Ok(Options {
        scope,
        timeout,
        shared,
        remote: args.has(&REMOTE),
    })
}

impl Found {
    fn row(&self, long: bool, console: &Console) -> Row<'_> {
        let Neighbour {
            project,
            name,
            relation,
            probe,
            agents,
            problems,
            silence,
        } = &self.neighbour;
        let project = project.root.to_string_lossy();
        if matches!(project, Cow::Owned(_)) {
            console.warn(format_args!(
                "{project}: the path is not UTF-8; -0 prints it exactly"
            ));
        }
        let problems = || problems.iter().chain(silence).collect();
        let long = long.then(|| Long {
            relation: *relation,
            probe: *probe,
            problems: problems(),
            processes: &self.processes,
        });
        let agent_name = name.as_deref().unwrap_or("unknown");
        Row {
            project,
            agent_name,
            daemon_running: probe.is_running(),
            agents,
            long,
            specs: self.specs.as_deref(),
        }
    }
}

fn print_path(path: &Path, null: bool, console: &mut Console) -> Result<()> {
    let bytes = path.as_os_str().as_bytes();
    if !null && bytes.contains(&b'\n') {
        console.warn(format_args!(
            "{}: the path holds a newline; -0 prints it exactly",
            path.display()
        ));
    } else if null || !console.is_terminal {
        return console.bytes(&[bytes, if null { b"\0" } else { b"\n" }].concat());
    }
    console.say(path.display())
}

fn table<'a>(rows: impl Iterator<Item = Row<'a>>, long: bool) -> Table {
    let titles = ["PROJECT", "AGENT", "DAEMON", ">ACTIVE", "RELATION", "PROBE"];
    let mut table = Table::new(if long { &titles } else { &titles[..4] });
    for row in rows {
        let daemon = if row.daemon_running {
            styled("running", Style::Green)
        } else {
            styled("stopped", Style::Dim)
        };
        let mut cells = vec![
            cell(&row.project),
            cell(row.agent_name),
            daemon,
            cell(row.agents.len()),
        ];
        cells.extend(
            row.long
                .iter()
                .flat_map(|long| [cell(long.relation), cell(long.probe)]),
        );
        table.row(cells);
        let specs = row.specs.unwrap_or_default();
        let mixed = specs.iter().any(|spec| spec.dialect != specs[0].dialect);
        for spec in specs {
            let dialect = spec
                .dialect
                .filter(|_| mixed)
                .map_or_else(String::new, |dialect| format!("{dialect}:"));
            table.note(format!("spec {dialect}{}: {}", spec.id, spec.health.state));
        }
        let Some(long) = row.long else { continue };
        for agent in row.agents {
            let messages = plural(agent.message_count as usize, "message");
            table.note(format!(
                "agent {}: {messages}, the last {}",
                agent.sender,
                agent.at.ago()
            ));
        }
        for Process {
            pid,
            agent,
            tool,
            started_at,
        } in long.processes
        {
            let what = [
                agent.clone(),
                tool.map(|tool| tool.to_string()),
                Some(format!("started {}", started_at.ago())),
            ];
            table.note(format!(
                "process {pid}: {}",
                what.into_iter().flatten().collect::<Vec<_>>().join(", ")
            ));
        }
        long.problems
            .iter()
            .for_each(|problem| table.note(format!("problem: {problem}")));
    }
    table
}
