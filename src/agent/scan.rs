//! One look at every agent on the machine.

use std::collections::{BTreeSet, HashMap};
use std::env;
use std::path::{Path, PathBuf};

use super::classify::Role;
use super::merge::{self, Family};
use super::process::{Process, Running, free_name};
use super::record::{Connection, Record};
use super::table::Table;
use super::turn::{BRAKED, Turn};
use super::{sandbox, system};
use crate::error::Result;
use crate::project::{Project, Repository, Store, check_name, git};
use crate::tools::state::{Instance, Report, State};
use crate::tools::{TOOLS, Tool};

/// The record of a process that is alive, and the project of its seat unless that is gone.
struct Recorded {
    pid: u32,
    record: Record,
    project: Option<Project>,
}

/// Whether a record may be that of a process which the scan is for.
type Wanted = fn(&Record, &Table) -> bool;

/// Finds every agent. Records are read wherever any process works, in the repositories on the
/// user's list, and around `also`.
pub fn scan(also: Option<&Store>) -> Result<Running> {
    agents_in(system::tools()?, also, |_, _| true)
}

/// Finds only the agents above this process and above the process `pid`. It lists no other process,
/// so it suits what runs often.
pub fn scan_above(pid: u32, also: &Store) -> Result<Running> {
    let table = Table::of(&[pid, std::process::id()], system::read_row)?;
    agents_in(table, Some(also), |record, table| {
        table.rows.contains_key(&record.owner.pid)
    })
}

/// The connected agent of `record`, whose seat is in `home`, by [`scan_above`]. `None` if it has
/// ended, or is in another pid namespace.
pub fn scan_one(record: &Record, home: &Store) -> Result<Option<Process>> {
    let process = record.connection.as_ref().map(|it| &it.process);
    let Some(process) = process.filter(|it| it.is_in_this_namespace()) else {
        return Ok(None);
    };
    let running = scan_above(process.pid, home)?;
    Ok(running.agent_of(process.pid).cloned())
}

fn agents_in(mut table: Table, also: Option<&Store>, is_wanted: Wanted) -> Result<Running> {
    let mut projects = BTreeSet::from_iter(also.and_then(|store| store.project.clone()));
    let mut daemons = Vec::new();
    let of_rows = table.rows.values().filter_map(|row| row.cwd.as_ref());
    for directory in BTreeSet::from_iter(table.directories.keys().chain(of_rows)) {
        daemons.extend(Store::at(directory).and_then(|store| store.project));
        projects.extend(Project::nearest(directory));
    }
    let (recorded, has_hidden) = read_records(&projects, &mut table, is_wanted)?;
    let mut named = HashMap::new();
    for Recorded { pid, record, .. } in recorded.iter().filter(|it| it.record.is_run) {
        named.extend(record.spec.clone().map(|spec| (*pid, spec)));
    }
    let families = merge::families(&table, &named, |outer, inner| {
        are_together(outer, inner, &table, &recorded)
    });

    let instance = |family| instance(family, record_of(family, &recorded), &table);
    let instances: Vec<Option<Instance>> = families.iter().map(instance).collect();
    let mut reports = HashMap::new();
    for tool in TOOLS {
        reports.extend(read_reports(tool, &families, &instances));
    }
    let mut agents = Vec::new();
    for (family, instance) in families.into_iter().zip(instances) {
        let report = reports.remove(&family.pids[0]);
        agents.extend(describe(family, instance, report, &recorded, &table));
    }
    name_the_unrecorded(&mut agents);
    Ok(Running {
        agents,
        daemons,
        hides_agents: sandbox::is_partial(&table, has_hidden),
        table,
    })
}

/// What runs, with only the agents in `root`.
pub fn scan_in(root: &Path) -> Result<Running> {
    let store = Project::nearest(root).map(|project| project.store());
    let mut running = scan(store.as_ref())?;
    running.agents.retain(|agent| agent.is_in(root));
    Ok(running)
}

/// The pids of the processes above this one.
pub fn ancestors() -> Result<Vec<u32>> {
    let own = std::process::id();
    Ok(Table::of(&[own], system::read_row)?
        .ancestors(own)
        .collect())
}

/// The stores that this user's daemons may be serving. One that was started with another `HOME`,
/// as by a test suite, counts as another user's.
pub fn own_daemons() -> Result<Vec<Store>> {
    let listed = Repository::known().into_iter();
    let mut stores: Vec<Store> = listed.flat_map(|repository| repository.stores()).collect();
    let home = env::var_os("HOME").unwrap_or_default();
    let is_own = |&pid: &u32| system::has_home(pid, &home);
    for (directory, pids) in system::tools()?.directories {
        if let Some(store) = Store::at(&directory)
            && !stores.contains(&store)
            && pids.iter().any(is_own)
        {
            stores.push(store);
        }
    }
    stores.retain(|store| store.require_own().is_ok());
    stores.sort_by(|a, b| a.root.cmp(&b.root));
    Ok(stores)
}

/// The records of the processes in `table`, and whether one is of a process that cannot be seen.
fn read_records(
    projects: &BTreeSet<Project>,
    table: &mut Table,
    is_wanted: Wanted,
) -> Result<(Vec<Recorded>, bool)> {
    let stores: Vec<Store> = projects.iter().map(Project::store).collect();
    let mut repositories = BTreeSet::from_iter(Repository::listed());
    repositories.extend(stores.iter().map(|store| store.repository.clone()));
    let mut records = Vec::new();
    for repository in &repositories {
        let own = Record::all(repository).into_iter();
        records.extend(own.map(|record| (repository, record)));
    }
    for store in &stores {
        let left = Record::left_in(store).into_iter();
        records.extend(left.map(|record| (&store.repository, record)));
    }
    records.retain(|(_, record)| is_wanted(record, table));
    let mut recorded = Vec::new();
    let mut has_hidden = false;
    for (repository, mut record) in records {
        if record.has_ended()? {
            continue;
        }
        let Some(pid) = record.owner.locate(table)? else {
            has_hidden |= !record.owner.is_in_this_namespace();
            continue;
        };
        if record.is_run {
            record.connection = record.live_connection().cloned();
        }
        let is_seat = |it: &&Store| it.repository == *repository && it.name() == record.seat.store;
        let store = stores.iter().find(is_seat).cloned();
        let store = store.or_else(|| repository.store(&record.seat.store));
        recorded.push(Recorded {
            pid,
            record,
            project: store.and_then(|store| store.project),
        });
    }
    Ok((recorded, has_hidden))
}

/// Only a crash leaves an agent with several records.
fn record_of<'a>(family: &Family, recorded: &'a [Recorded]) -> Option<&'a Recorded> {
    let own = recorded.iter().filter(|it| family.pids.contains(&it.pid));
    own.max_by_key(|it| it.record.connection.as_ref().map(|own| own.turn.since))
}

/// Whether `inner` works in the project of `outer`, or in none. A worktree will do too, if `tala
/// run` started `outer`.
fn are_together(outer: u32, inner: u32, table: &Table, recorded: &[Recorded]) -> bool {
    let run_in = |pid: u32| {
        let run = recorded.iter().find(|it| it.pid == pid && it.record.is_run);
        run?.project.clone()
    };
    let root_of = |pid: u32| {
        let directory = table.rows[&pid].cwd.as_deref();
        match run_in(pid).or_else(|| Project::nearest(directory?)) {
            Some(project) => Some(project.root),
            None => Some(git::Checkout::around(directory?)?.top),
        }
    };
    let Some(root) = root_of(inner) else {
        return true;
    };
    let main = |project: Project| project.in_main_checkout().unwrap_or(project);
    root_of(outer).as_ref() == Some(&root)
        || run_in(outer).is_some_and(|outer| main(outer) == main(Project { root }))
}

/// What a reader of state files needs to know of `family`, if it has a tool that can be placed.
fn instance(family: &Family, recorded: Option<&Recorded>, table: &Table) -> Option<Instance> {
    let (pid, process) = family.tool.as_ref()?;
    let mut directory = table.rows[pid].cwd.clone()?;
    if let Some(chosen) = &process.directory {
        directory = directory.join(chosen).canonicalize().unwrap_or(directory);
    }
    let start = |pid: &u32| {
        let birth = &table.rows[pid].birth;
        (*pid, birth.rsplit('/').next().unwrap_or(birth).to_owned())
    };
    let connection = recorded.and_then(|it| it.record.connection.as_ref());
    Some(Instance {
        processes: family.pids.iter().map(start).collect(),
        started_at: table.rows[&family.tool_pid?].started_at,
        directory,
        is_headless: process.is_headless,
        in_new_worktree: process.in_new_worktree,
        session: connection.map(|connection| connection.session.clone()),
        folder: connection.and_then(|it| Some(it.paths.folder.as_ref()?.to_path())),
        transcript: connection.and_then(|it| Some(it.paths.transcript.as_ref()?.to_path())),
    })
}

/// What `tool`'s own files say of its agents, by their outermost pid.
fn read_reports(
    tool: &Tool,
    families: &[Family],
    instances: &[Option<Instance>],
) -> Vec<(u32, Report)> {
    let Some(files) = &tool.state_files else {
        return Vec::new();
    };
    let mut by_folder: HashMap<PathBuf, Vec<Instance>> = HashMap::new();
    for (family, instance) in families.iter().zip(instances) {
        if family.tool.as_ref().is_some_and(|(_, it)| it.tool == tool)
            && let Some(instance) = instance
            && let Some(folder) = instance.folder.clone().or_else(|| tool.folder.path())
        {
            by_folder.entry(folder).or_default().push(instance.clone());
        }
    }
    let mut reports = Vec::new();
    for (folder, own) in by_folder {
        for (instance, report) in own.iter().zip((files.read)(&folder, &own)) {
            reports.extend(report.map(|report| (instance.processes[0].0, report)));
        }
    }
    reports
}

/// `family` as an agent, unless it is an idle spare or cannot be placed.
fn describe(
    family: Family,
    mut instance: Option<Instance>,
    report: Option<Report>,
    all_recorded: &[Recorded],
    table: &Table,
) -> Option<Process> {
    let recorded = record_of(&family, all_recorded);
    let pid = family.pids[0];
    let tool = family.tool.map(|(_, process)| process);
    if report.is_none() && tool.as_ref().is_some_and(|it| it.role == Role::Spare) {
        return None;
    }
    let report = report.unwrap_or(Report::new(State::Unknown, None));
    let record = recorded.map(|it| &it.record);
    let connection = record.and_then(|record| record.connection.as_ref());

    let own_directory = instance.as_ref().map(|it| it.directory.clone());
    let mut directory = report.directory.clone().or(own_directory);
    let mut project = directory.as_deref().and_then(Project::nearest);
    let seated_in = recorded.and_then(|it| it.project.clone());
    if project.is_none() && seated_in.is_some() {
        directory = seated_in.as_ref().map(|project| project.root.clone());
    }
    // A connected agent is where its mail goes, until a hook finds that it has moved. So is any
    // other whose name is taken where it works.
    let name = record.and_then(Record::name);
    let has_the_name =
        |it: &Recorded| name.is_some() && it.project == project && it.record.name() == name;
    if project.is_none() || connection.is_some() || all_recorded.iter().any(has_the_name) {
        project = seated_in;
    }

    let dialog_since = connection.and_then(Connection::dialog_since);
    let (state, since) = match connection {
        _ if family.pids.iter().any(|pid| table.rows[pid].is_suspended) => (State::Suspended, None),
        _ if dialog_since.is_some() => (State::Waiting, dialog_since),
        Some(connection) if knows_better(connection.turn, &report) => match connection.turn_end() {
            Some(end) => (State::Idle, Some(end.at)),
            None => (connection.turn.state, Some(connection.turn.since)),
        },
        _ => (report.state, report.since),
    };
    let trouble = connection
        .filter(|_| state == State::Idle)
        .and_then(trouble);
    if let Some(instance) = &mut instance {
        instance.transcript = report.transcript.or(instance.transcript.take());
    }
    let flagged = tool.as_ref().and_then(|process| process.agent.clone());
    let reported = report.agent.filter(|it| check_name("agent", it).is_ok());
    let spec = record.and_then(|record| record.spec.clone());
    Some(Process {
        pids: family.pids,
        tool_pid: family.tool_pid.unwrap_or(pid),
        agent: family.name.or(flagged).or(reported).or(spec),
        name: name.map(Into::into),
        tool: tool.as_ref().map(|process| process.tool),
        settings: tool.as_ref().and_then(|process| process.settings.clone()),
        is_headless: tool.as_ref().is_some_and(|process| process.is_headless),
        has_operand: tool.as_ref().is_some_and(|process| process.has_operand),
        takes_stream: tool.is_some_and(|process| process.takes_stream),
        directory: directory?,
        project,
        state: trouble.as_ref().map_or(state, |_| State::Waiting),
        since,
        trouble,
        session: connection.map(|it| it.session.clone()).or(report.session),
        record: record.cloned(),
        instance,
        ..Process::new(pid, &table.rows[&pid])
    })
}

/// Why an agent whose turn is over needs its user.
fn trouble(connection: &Connection) -> Option<String> {
    let turn = connection.turn;
    if turn.is_notified {
        return None;
    }
    let error = connection.turn_end().and_then(|end| end.error);
    error.or_else(|| turn.is_braked.then(|| BRAKED.into()))
}

/// Hooks miss an Escape and the answer to a prompt, so a tool's own files win where they can tell.
fn knows_better(turn: Turn, report: &Report) -> bool {
    report.state == State::Unknown || (report.may_be_waiting && turn.state == State::Waiting)
}

/// Gives each agent that has only its tool's `--agent` that name, or if it is taken, a number too.
fn name_the_unrecorded(agents: &mut [Process]) {
    let mut oldest_first = Vec::from_iter(0..agents.len());
    oldest_first.sort_by_key(|&index| agents[index].started_at);
    for index in oldest_first {
        let agent = &agents[index];
        if let (None, Some(spec)) = (&agent.name, &agent.agent) {
            let is_beside = |it: &&Process| it.project.is_some() && it.project == agent.project;
            let beside = agents.iter().filter(is_beside);
            let taken: Vec<String> = beside.filter_map(|other| other.name.clone()).collect();
            agents[index].name = Some(free_name(spec, &taken));
        }
    }
}
