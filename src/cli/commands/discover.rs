//! `tala discover`.

use std::borrow::Cow;
use std::env;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;

use super::cwd;
use super::filters::{self, Filters};
use crate::cli::output::columns::{Table, cell, styled};
use crate::cli::output::console::{Console, Style};
use crate::cli::parse::{Answer, Command, Flag, Handler, JSON};
use crate::discover::{self, Agent, Match, Neighbour, Probe, REACH, Relation, Scope};
use crate::error::{AtPath, Error, Result};
use crate::presence::{self, Process};
use crate::text::plural;

static LONG: Flag = Flag::new("long", "Add relation, probe, problems and processes.")
    .short('l')
    .more("The table also shows each agent and how long ago it spoke.");
static SELF: Flag = Flag::new("self", "Include the project in the working directory.");
static LEVELS: Flag = Flag::new("levels", "Look N levels up (default 3).").takes("N");
static ROOT: Flag = Flag::new("root", "Look at DIR and below it, not upward.")
    .takes_folder()
    .more(
        "It may be repeated. Hidden folders, `node_modules` and `target` are skipped. \
     The working directory is not left out, so the result is the same from anywhere.",
    );
static DEPTH: Flag = Flag::new("depth", "Look N levels below each root (default 3).").takes("N");
static PROBE_TIMEOUT: Flag = Flag::new("timeout", "Limit each probe (default 1s).")
    .takes("DURATION")
    .more("Probes overlap, so many hung daemons cost about one timeout in all.");
static RUNNING: Flag = Flag::new("running", "Only projects whose daemon runs.");
static PATHS: Flag = Flag::new("paths", "Print only the paths, one to a line.")
    .more("In a pipe they are exact bytes, but for a path with a newline, which is escaped and warned of.");
static NULL: Flag = Flag::new("null", "Print only the paths, each ended by a NUL byte.").short('0');
static SHARED: Flag = Flag::new("shared", "Fall back on the daemon that tala-cli shares.").more(
    "A project with no `daemon.json` then uses `${TALA_HOME:-~/.tala}/daemon.json`. \
     That daemon lists the agents of all its projects, so each of their rows shows them all.",
);
static REMOTE: Flag = Flag::new("remote", "Also probe hosts that are not loopback.")
    .more("A `daemon.json` can come with a cloned repository, so this lets its author choose where a request goes.");

pub static DISCOVER: Command = Command {
    name: "discover",
    summary: "List the projects nearby, their daemons and their agents",
    page: "tala-discover",
    json: true,
    handler: &Handler::<Options> {
        flags: &[
            (&filters::CAPABILITY, |o| &mut o.filters.capabilities),
            (&filters::DOMAIN, |o| &mut o.filters.domains),
            (&filters::SEARCH, |o| &mut o.filters.words),
            (&DEPTH, |o| &mut o.depth),
            (&LEVELS, |o| &mut o.levels),
            (&LONG, |o| &mut o.long),
            (&NULL, |o| &mut o.null),
            (&PATHS, |o| &mut o.paths),
            (&PROBE_TIMEOUT, |o| &mut o.timeout),
            (&REMOTE, |o| &mut o.remote),
            (&ROOT, |o| &mut o.roots),
            (&RUNNING, |o| &mut o.running),
            (&SELF, |o| &mut o.with_self),
            (&SHARED, |o| &mut o.shared),
        ],
        conflicts: &[[&JSON, &PATHS], [&JSON, &NULL], [&ROOT, &LEVELS]],
        ..Handler::new(run)
    },
};

#[derive(Default)]
struct Options {
    filters: Filters,
    depth: Option<usize>,
    levels: Option<usize>,
    long: bool,
    null: bool,
    paths: bool,
    timeout: Option<Duration>,
    remote: bool,
    roots: Vec<PathBuf>,
    running: bool,
    with_self: bool,
    shared: bool,
}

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

fn run(options: Options, console: &mut Console) -> Result<Answer> {
    let (search, query, long) = (search(&options)?, options.filters.query()?, options.long);
    let discover::Discovery {
        mut neighbours,
        warnings,
    } = discover::discover(&cwd()?, &search)?;
    warnings.iter().for_each(|warning| console.warn(warning));
    neighbours
        .iter()
        .flat_map(|neighbour| &neighbour.problems)
        .for_each(|problem| console.warn(problem));
    let in_all = neighbours.len();
    neighbours.retain(|neighbour| neighbour.probe.is_running() || !options.running);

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

    if options.paths || options.null {
        found.iter().try_for_each(|found| {
            print_path(&found.neighbour.project.root, options.null, console)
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
    Ok((!found.is_empty() || !(options.running || query.is_narrowed())).into())
}

fn search(options: &Options) -> Result<discover::Options> {
    let roots: Vec<PathBuf> = options
        .roots
        .iter()
        .map(|root| root.canonicalize().at(root))
        .collect::<Result<_>>()?;
    let scope = match (roots.is_empty(), options.depth) {
        (true, Some(_)) => {
            return Err(Error::usage(
                "--depth: needs --root; upward, the flag is --levels",
            ));
        }
        (true, None) => Scope::Upward {
            levels: options.levels.unwrap_or(REACH),
            with_self: options.with_self,
        },
        (false, depth) => Scope::Below {
            roots,
            depth: depth.unwrap_or(REACH),
        },
    };
    let timeout = options.timeout.unwrap_or(Duration::from_secs(1));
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
    let shared = options
        .shared
        .then(shared_home)
        .transpose()?
        .map(|home| home.join("daemon.json"));
    Ok(discover::Options {
        scope,
        timeout,
        shared,
        remote: options.remote,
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
