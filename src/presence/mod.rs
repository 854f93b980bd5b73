//! Which agents are running: those started by `tala run`, and coding tools that never heard of tala.
//!
//! `procfs`, or `ps` where there is none, reads the process table once. `classify` and `merge` are pure functions of
//! that table. Arguments hold prompts, so they never leave this module.

mod classify;
mod marks;
mod merge;
mod procfs;
mod ps;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use serde::Serialize;

pub use classify::Tool;
pub use marks::mark_self;

use crate::error::Result;
use crate::project::Project;
use crate::time::Timestamp;

/// A running agent.
#[derive(Clone, Debug, Serialize)]
pub struct Process {
    /// The outermost of its processes.
    pub pid: u32,
    /// The id that it runs under, if it has one.
    pub agent: Option<String>,
    /// The coding tool, if tala knows it.
    pub tool: Option<Tool>,
    /// When it started.
    pub started_at: Timestamp,
}

/// A live process. Zombies have no row.
#[derive(Debug, Default)]
struct Row {
    parent: u32,
    /// With the pid, it tells this process from any other, before or after.
    birth: String,
    started_at: Timestamp,
    cwd: Option<PathBuf>,
    arguments: Vec<String>,
}

type Table = BTreeMap<u32, Row>;

/// At least `pids`, the processes whose working directory is `wanted`, and the ancestors of those.
fn table(pids: &[u32], wanted: Option<&dyn Fn(&Path) -> bool>) -> Result<Table> {
    if procfs::is_mounted() {
        procfs::read(pids, wanted)
    } else {
        ps::read(wanted.is_some())
    }
}

/// The agents running in each of `roots`, by pid. A process belongs to the nearest project above where it works.
pub fn processes(roots: &[&Path]) -> Result<Vec<Vec<Process>>> {
    let places: HashMap<&Path, usize> = roots
        .iter()
        .enumerate()
        .map(|(place, &root)| (root, place))
        .collect();
    let owner = |cwd: &Path| {
        let (depth, &place) = cwd
            .ancestors()
            .enumerate()
            .find_map(|(depth, folder)| Some((depth, places.get(folder)?)))?;
        cwd.ancestors()
            .take(depth)
            .all(|folder| Project::at(folder).is_none())
            .then_some(place)
    };
    let marks: Vec<_> = roots.iter().map(|root| marks::read(root)).collect();
    let pids: Vec<u32> = marks.iter().flatten().map(|mark| mark.pid).collect();
    let table = table(
        &pids,
        Some(&|cwd| cwd.ancestors().any(|folder| places.contains_key(folder))),
    )?;

    let (mut named, mut homes) = (HashMap::new(), HashMap::new());
    for (place, marks) in marks.into_iter().enumerate() {
        for mark in marks.into_iter().filter(|mark| mark.is_in(&table)) {
            homes.insert(mark.pid, place);
            named.insert(mark.pid, mark.agent);
        }
    }
    let mut found = vec![Vec::new(); roots.len()];
    let home = |pid: u32| match homes.get(&pid) {
        Some(&place) => Some(Project::at(roots[place])),
        None => table[&pid].cwd.as_deref().map(Project::nearest),
    };
    // Where the system does not say where a process works, it is taken to be with its parent.
    let together = |outer, inner| {
        home(outer)
            .zip(home(inner))
            .is_none_or(|(outer, inner)| outer == inner)
    };
    for process in merge::agents(&table, &named, together) {
        if let Some(place) = homes
            .get(&process.pid)
            .copied()
            .or_else(|| owner(table[&process.pid].cwd.as_ref()?))
        {
            found[place].push(process);
        }
    }
    Ok(found)
}

/// The agents running in `root`.
pub fn processes_in(root: &Path) -> Result<Vec<Process>> {
    Ok(processes(&[root])?.pop().unwrap_or_default())
}
