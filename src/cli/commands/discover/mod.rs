//! `tala discover`.

pub mod print;

use std::env;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::filters;
use super::{real_paths, with_book};
use crate::address::AddressBook;
use crate::cli::output::console::Console;
use crate::cli::parse::{Answer, Command, CommandLine, Completion, Flag, HOST, JSON};
use crate::discover::changes::ChangeFile;
use crate::discover::{self, REACH, Scope, Surroundings, survey};
use crate::error::{Error, Result};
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
.takes::<PathBuf>("FILE")
.completes(Completion::Files);
static LONG: Flag = Flag::new(
    "long",
    "Add the address, branch, probe, problems and processes.",
)
.short('l')
.more("In a pipe, the table omits the address and the branch.");
static SELF: Flag = Flag::new("self", "Include the project in the working directory.");
static LEVELS: Flag = Flag::new("levels", "Look N levels up (default 3).").takes::<usize>("N");
pub static ROOT: Flag = Flag::new("root", "Look at DIR and below it, not upward.")
    .takes_folder()
    .more(
        "It may be repeated. Hidden folders, `node_modules` and `target` are skipped, but not \
         the working directory.",
    );
static DEPTH: Flag =
    Flag::new("depth", "Look N levels below each root (default 3).").takes::<usize>("N");
static PROBE_TIMEOUT: Flag = Flag::new("timeout", "Limit each probe (default 1s).")
    .takes::<Duration>("DURATION")
    .more("Probes run side by side. With `--host`, it limits each host (default 10s).");
static RUNNING: Flag = Flag::new("running", "Keep only the projects whose daemon runs.");
static PATHS: Flag = Flag::new("paths", "Print only the paths, one to a line.")
    .more("In a pipe they are exact, except that one with a newline is escaped, with a warning.");
static NULL: Flag = Flag::new("null", "Print only the paths, each ended by a NUL byte.").short('0');
static SHARED: Flag = Flag::new("shared", "Fall back on the daemon that tala-cli shares.").more(
    "A project with no `daemon.json` then uses `${TALA_HOME:-~/.tala}/daemon.json`, and \
         shows all of that daemon's agents.",
);
static REMOTE: Flag = Flag::new("remote", "Also probe hosts that are not loopback.")
    .more("This lets a cloned `daemon.json` choose where a request goes.");

pub static DISCOVER: Command = Command {
    name: "discover",
    summary: "List the projects nearby, their daemons and their agents",
    page: "tala-discover",
    flags: &[
        &ALL,
        &filters::CAPABILITY,
        &CHANGES,
        &DEPTH,
        &filters::DOMAIN,
        &HOST,
        &JSON,
        &LEVELS,
        &LONG,
        &NULL,
        &PATHS,
        &PROBE_TIMEOUT,
        &REMOTE,
        &ROOT,
        &RUNNING,
        &filters::SEARCH,
        &SELF,
        &SHARED,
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
    ..Command::new(|line, console| {
        with_book(line, console, |book, console| run(line, book, console))
    })
};

fn run(line: &CommandLine, book: &AddressBook, console: &mut Console) -> Result<Answer> {
    let search = search(line, console)?;
    // Lock the file before looking, so that two runs report in the order in which they looked.
    let changes = line.last::<PathBuf>(&CHANGES)?;
    let changes = changes.as_deref().map(ChangeFile::open).transpose()?;
    let discovery = discover::discover(&book.here, &search)?;
    let neighbours = discovery.neighbours;
    for warning in discovery.warnings {
        console.warn(warning);
    }
    if let Some(changes) = changes {
        changes.advance(&neighbours, |events| print::events(events, console))?;
    } else if line.has(&PATHS) || line.has(&NULL) {
        for neighbour in &neighbours {
            print::path(&neighbour.project.root, line.has(&NULL), console)?;
        }
    } else if console.json {
        print::json(&neighbours, line.has(&LONG), book, console)?;
    } else {
        if discovery.total == 0 {
            console.say(NOTHING_FOUND)?;
        } else if neighbours.is_empty() {
            let projects = plural(discovery.total, "project");
            let hint = filters::hint(&search.query);
            console.warn(format_args!("discover: no match among {projects}{hint}"));
        } else {
            print::table(&neighbours, line.has(&LONG), book, console)?;
        }
        if console.is_terminal && !line.has(&ALL) {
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

fn search(line: &CommandLine, console: &Console) -> Result<discover::Options> {
    let timeout = line.last(&PROBE_TIMEOUT)?.unwrap_or(Duration::from_secs(1));
    if timeout.is_zero() {
        return Err(Error::usage("--timeout: must be more than 0"));
    }
    let prints_paths = line.has(&PATHS) || line.has(&NULL);
    let shows_agents = line.has(&LONG) || (console.is_terminal && !console.json);
    Ok(discover::Options {
        scope: scope(line)?,
        all: line.has(&ALL),
        timeout,
        shared: line.has(&SHARED).then(shared_daemon_file).transpose()?,
        remote: line.has(&REMOTE),
        only_running: line.has(&RUNNING),
        query: filters::query(line)?,
        with_processes: line.has(&CHANGES) || (shows_agents && !prints_paths),
    })
}

fn scope(line: &CommandLine) -> Result<Scope> {
    if line.has(&ROOT) {
        let roots = real_paths(&line.all(&ROOT)?)?;
        let depth = line.last(&DEPTH)?.unwrap_or(REACH);
        return Ok(Scope::Below { roots, depth });
    }
    if line.has(&DEPTH) {
        return Err(Error::usage(
            "--depth: needs --root; upward, the flag is --levels",
        ));
    }
    Ok(Scope::Upward {
        levels: line.last(&LEVELS)?.unwrap_or(REACH),
        with_self: line.has(&SELF) || line.has(&ALL),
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
