//! `tala discover`.

pub mod print;

use std::env;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::filters;
use super::{cwd, real_paths};
use crate::address::AddressBook;
use crate::cli::output::console::Console;
use crate::cli::parse::{Answer, Command, Completion, Flag, HOST, JSON};
use crate::discover::changes::ChangeFile;
use crate::discover::{self, REACH, Scope, Surroundings, survey};
use crate::error::{Error, Result};
use crate::health::Query;
use crate::project::Project;
use crate::text::plural;

pub const NOTHING_FOUND: &str = "No other tala projects discovered in parent directories.";

static ALL: Flag = Flag::new(
    "all",
    "Also list worktrees, nested projects, and projects in use anywhere.",
)
.short('a');
static CHANGES: Flag = Flag::new(
    "changes",
    "Print only what differs from the run that wrote FILE.",
)
.takes("FILE")
.completes(Completion::Files);
static LONG: Flag = Flag::new(
    "long",
    "Add the address, branch, probe, problems and processes.",
)
.short('l')
.more("In a pipe, the table omits the address and the branch.");
static SELF: Flag = Flag::new("self", "Include the project in the working directory.");
static LEVELS: Flag = Flag::new("levels", "Look N levels up (default 3).").takes("N");
static ROOT: Flag = Flag::new("root", "Look at DIR and below it, not upward.")
    .takes_folder().more("It may be repeated. Hidden folders, `node_modules` and `target` are skipped, but not the working directory.");
static DEPTH: Flag = Flag::new("depth", "Look N levels below each root (default 3).").takes("N");
static PROBE_TIMEOUT: Flag = Flag::new("timeout", "Limit each probe (default 1s).")
    .takes("DURATION")
    .more("Probes run side by side. With `--host`, it limits each host (default 10s).");
static RUNNING: Flag = Flag::new("running", "Only projects whose daemon runs.");
static PATHS: Flag = Flag::new("paths", "Print only the paths, one to a line.")
    .more("In a pipe they are exact, except that one with a newline is escaped, with a warning.");
static NULL: Flag = Flag::new("null", "Print only the paths, each ended by a NUL byte.").short('0');
static SHARED: Flag = Flag::new("shared", "Fall back on the daemon that tala-cli shares.").more("A project with no `daemon.json` then uses `${TALA_HOME:-~/.tala}/daemon.json`, and shows all of that daemon's agents.");
static REMOTE: Flag = Flag::new("remote", "Also probe hosts that are not loopback.")
    .more("This lets a cloned `daemon.json` choose where a request goes.");

pub static DISCOVER: Command<Options> = Command {
    name: "discover",
    summary: "List the projects nearby, their daemons and their agents",
    page: "tala-discover",
    hosts: true,
    flags: &[
        (&filters::CAPABILITY, |o| &mut o.query),
        (&filters::DOMAIN, |o| &mut o.query),
        (&filters::SEARCH, |o| &mut o.query),
        (&ALL, |o| &mut o.all),
        (&CHANGES, |o| &mut o.changes),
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
    conflicts: &[
        [&JSON, &PATHS],
        [&JSON, &NULL],
        [&ROOT, &LEVELS],
        [&HOST, &CHANGES],
        [&HOST, &PATHS],
        [&HOST, &NULL],
        [&CHANGES, &PATHS],
        [&CHANGES, &NULL],
        [&CHANGES, &RUNNING],
        [&CHANGES, &filters::CAPABILITY],
        [&CHANGES, &filters::DOMAIN],
        [&CHANGES, &filters::SEARCH],
    ],
    ..Command::new(run)
};

#[derive(Default)]
pub struct Options {
    query: Query,
    all: bool,
    changes: Option<PathBuf>,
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

fn run(options: Options, console: &mut Console) -> Result<Answer> {
    let search = search(&options, console)?;
    let book = AddressBook::new(&cwd()?);
    // The turn comes first, so that two runs report in the order in which they looked.
    let changes = options.changes.as_deref().map(ChangeFile::open);
    let changes = changes.transpose()?;
    let discovery = discover::discover(&book.here, &search)?;
    let neighbours = discovery.neighbours;
    for warning in discovery.warnings {
        console.warn(warning);
    }
    if let Some(changes) = changes {
        changes.advance(&neighbours, |events| print::events(events, console))?;
    } else if options.paths || options.null {
        for neighbour in &neighbours {
            print::path(&neighbour.project.root, options.null, console)?;
        }
    } else if console.json {
        print::json(&neighbours, options.long, &book, console)?;
    } else {
        if discovery.total == 0 {
            console.say(NOTHING_FOUND)?;
        } else if neighbours.is_empty() {
            let projects = plural(discovery.total, "project");
            let hint = filters::hint(&search.query);
            console.warn(format_args!("discover: no match among {projects}{hint}"));
        } else {
            print::table(&neighbours, options.long, &book, console)?;
        }
        if console.is_terminal && !options.all {
            mention_all(&book.here, &search.scope, console)?;
        }
    }
    let is_filtered = search.only_running || search.query.is_narrowed();
    Ok((!neighbours.is_empty() || !is_filtered).into())
}

fn mention_all(here: &Surroundings, scope: &Scope, console: &mut Console) -> Result<()> {
    let more = survey::count_beyond(here, scope)?;
    if more == 0 {
        return Ok(());
    }
    let more = plural(more, "more project");
    console.say(format_args!("`tala discover --all` finds {more}."))
}

fn search(options: &Options, console: &Console) -> Result<discover::Options> {
    let timeout = options.timeout.unwrap_or(Duration::from_secs(1));
    if timeout.is_zero() {
        return Err(Error::usage("--timeout: must be more than 0"));
    }
    let prints_paths = options.paths || options.null;
    let shows_agents = options.long || (console.is_terminal && !console.json);
    Ok(discover::Options {
        scope: scope(options)?,
        all: options.all,
        timeout,
        shared: options.shared.then(shared_daemon_file).transpose()?,
        remote: options.remote,
        only_running: options.running,
        query: options.query.clone(),
        with_processes: options.changes.is_some() || (shows_agents && !prints_paths),
    })
}

fn scope(options: &Options) -> Result<Scope> {
    if !options.roots.is_empty() {
        let roots = real_paths(&options.roots)?;
        let depth = options.depth.unwrap_or(REACH);
        return Ok(Scope::Below { roots, depth });
    }
    if options.depth.is_some() {
        return Err(Error::usage(
            "--depth: needs --root; upward, the flag is --levels",
        ));
    }
    Ok(Scope::Upward {
        levels: options.levels.unwrap_or(REACH),
        with_self: options.with_self || options.all,
    })
}

/// Where tala-cli keeps the `daemon.json` of the daemon that all its projects share.
fn shared_daemon_file() -> Result<PathBuf> {
    if let Some(home) = env::var_os("TALA_HOME").filter(|home| !home.is_empty()) {
        return Ok(Path::new(&home).join("daemon.json"));
    }
    let root = env::home_dir().ok_or_else(|| Error::usage("--shared: set HOME or TALA_HOME"))?;
    Ok(Project { root }.daemon_file_path())
}
