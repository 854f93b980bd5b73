//! One look at every agent on the machine.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use super::classify::Role;
use super::merge::{self, Family};
use super::table::Table;
use super::{Process, Registration, Running, marks};
use crate::error::Result;
use crate::os::sys;
use crate::project::{Project, check_name, git};
use crate::tools::state::{Instance, Report, State};
use crate::tools::{TOOLS, Tool};

/// What tala's own files say of the processes in a table.
#[derive(Default)]
struct Records {
    /// The names that `tala run` gave, and the projects that it gave them in.
    names: HashMap<u32, String>,
    marked_in: HashMap<u32, Project>,
    registrations: Vec<(u32, Project, Registration)>,
}

/// Finds every agent. Records are read wherever any process works, in the repositories on the
/// user's list, and in `also`.
pub fn scan(also: Option<&crate::project::Store>) -> Result<Running> {
    let mut table = Table::of_tools()?;
    let listed = crate::project::Repository::listed()
        .into_iter()
        .flat_map(|it| it.stores());
    let mut projects = BTreeSet::from_iter(
        listed
            .chain(also.cloned())
            .filter_map(|store| store.project),
    );
    let mut daemons = Vec::new();
    for directory in table.directories.keys() {
        if let Some(store) = crate::project::Store::at(directory) {
            daemons.extend(store.project);
        }
        let Some(project) = Project::nearest(directory) else {
            continue;
        };
        // A tool that `tala run` started in the main checkout may have moved to a worktree.
        projects.extend(project.in_main_checkout());
        projects.insert(project);
    }
    let records = Records::read(&projects, &mut table)?;
    let families = merge::families(&table, &records.names, |outer, inner| {
        records.are_together(outer, inner, &table)
    });

    let instances: Vec<Option<Instance>> = families
        .iter()
        .map(|family| instance(family, &table, &records))
        .collect();
    let mut reports = HashMap::new();
    for tool in TOOLS {
        reports.extend(read_reports(tool, &families, &instances));
    }
    let mut agents = Vec::new();
    for (family, instance) in families.into_iter().zip(instances) {
        let report = reports.remove(&family.pids[0]);
        agents.extend(describe(family, instance, report, &table, &records));
    }
    Ok(Running { agents, daemons })
}

impl Records {
    fn read(projects: &BTreeSet<Project>, table: &mut Table) -> Result<Self> {
        let mut records = Self::default();
        for project in projects {
            for (_, mark) in marks::read(project) {
                if let Some(pid) = mark.owner.locate(project, table)? {
                    records.names.insert(pid, mark.agent);
                    records.marked_in.insert(pid, project.clone());
                }
            }
            for registration in Registration::all(project) {
                if let Some(pid) = registration.owner.locate(project, table)? {
                    records
                        .registrations
                        .push((pid, project.clone(), registration));
                }
            }
        }
        Ok(records)
    }

    /// The registrations of the processes `pids`, each with its project.
    fn registrations_of(&self, pids: &[u32]) -> impl Iterator<Item = (&Project, &Registration)> {
        let own = self
            .registrations
            .iter()
            .filter(|(pid, ..)| pids.contains(pid));
        own.map(|(_, project, registration)| (project, registration))
    }

    /// Whether `inner` works in the project of `outer`, in a worktree of it, or in none.
    fn are_together(&self, outer: u32, inner: u32, table: &Table) -> bool {
        let project_of = |pid: u32| match self.marked_in.get(&pid) {
            Some(project) => Some(project.root.clone()),
            None => table.rows[&pid].cwd.as_deref().and_then(checkout_of),
        };
        let Some(root) = project_of(inner) else {
            return true;
        };
        let main = Project { root: root.clone() }.in_main_checkout();
        let is_wrapped = self
            .marked_in
            .get(&outer)
            .is_some_and(|marked| Some(marked) == main.as_ref());
        is_wrapped || project_of(outer) == Some(root)
    }
}

fn checkout_of(directory: &Path) -> Option<PathBuf> {
    let project = Project::nearest(directory).map(|project| project.root);
    project.or_else(|| Some(git::Checkout::around(directory)?.top))
}

/// What a reader of state files needs to know of `family`, if it has a tool that can be placed.
fn instance(family: &Family, table: &Table, records: &Records) -> Option<Instance> {
    let (pid, process) = family.tool.as_ref()?;
    let row = &table.rows[pid];
    let mut directory = row.cwd.clone()?;
    if let Some(chosen) = &process.directory {
        directory = directory.join(chosen).canonicalize().unwrap_or(directory);
    }
    let start = |pid: &u32| {
        let birth = &table.rows[pid].birth;
        (*pid, birth.rsplit('/').next().unwrap_or(birth).to_owned())
    };
    let registrations = records
        .registrations_of(&family.pids)
        .map(|(_, agent)| agent);
    let latest = registrations.max_by_key(|agent| agent.since);
    Some(Instance {
        processes: family.pids.iter().map(start).collect(),
        started_at: table.rows[&family.tool_pid?].started_at,
        directory,
        is_headless: process.is_headless,
        in_new_worktree: process.in_new_worktree,
        session: latest.map(|agent| agent.session.clone()),
    })
}

/// What `tool`'s own files say of its agents, by their outermost pid.
fn read_reports(
    tool: &Tool,
    families: &[Family],
    instances: &[Option<Instance>],
) -> Vec<(u32, Report)> {
    let is_own = |family: &Family| {
        family
            .tool
            .as_ref()
            .is_some_and(|(_, process)| process.tool == tool)
    };
    let own = families
        .iter()
        .zip(instances)
        .filter(|(family, _)| is_own(family));
    let own: Vec<Instance> = own.filter_map(|(_, instance)| instance.clone()).collect();
    let (Some(read), Some(folder), false) = (tool.read_state, tool.folder.path(), own.is_empty())
    else {
        return Vec::new();
    };
    let reports = own.iter().zip(read(&folder, &own));
    reports
        .filter_map(|(instance, report)| Some((instance.processes[0].0, report?)))
        .collect()
}

/// `family` as an agent, unless it is an idle spare or cannot be placed.
fn describe(
    family: Family,
    instance: Option<Instance>,
    report: Option<Report>,
    table: &Table,
    records: &Records,
) -> Option<Process> {
    let pid = family.pids[0];
    let tool = family.tool.map(|(_, process)| process);
    if report.is_none()
        && tool
            .as_ref()
            .is_some_and(|process| process.role == Role::Spare)
    {
        return None;
    }
    let report = report.unwrap_or(Report::new(State::Unknown, None));
    let tool_directory = report
        .directory
        .clone()
        .or(instance.as_ref().map(|instance| instance.directory.clone()));
    let marked_in = records.marked_in.get(&pid);
    let project = tool_directory
        .as_deref()
        .and_then(Project::nearest)
        .or(marked_in.cloned());
    let in_project = |directory: &PathBuf| {
        project
            .as_ref()
            .is_none_or(|project| directory.starts_with(&project.root))
    };
    let directory = tool_directory
        .filter(in_project)
        .or(marked_in.map(|project| project.root.clone()))?;
    let registration = records
        .registrations_of(&family.pids)
        .find(|(own, _)| Some(*own) == project.as_ref());
    let registration = registration.map(|(_, registration)| registration.clone());

    let is_suspended = family.pids.iter().any(|pid| table.rows[pid].is_suspended);
    let (state, since) = match &registration {
        _ if is_suspended => (State::Suspended, None),
        Some(hooked) if knows_better(hooked, &report) => (hooked.state, Some(hooked.since)),
        _ => (report.state, report.since),
    };
    let reported_agent = report
        .agent
        .filter(|name| check_name("agent", name).is_ok());
    let flagged_agent = tool.as_ref().and_then(|process| process.agent.clone());
    let hooked_agent = registration.as_ref().and_then(|hooked| hooked.spec.clone());
    Some(Process {
        pid,
        is_own: table.rows[&pid].user == sys::user(),

        agent: family
            .name
            .or(flagged_agent)
            .or(reported_agent)
            .or(hooked_agent),
        tool: tool.as_ref().map(|process| process.tool),
        is_headless: tool.is_some_and(|process| process.is_headless),
        started_at: table.rows[&pid].started_at,
        birth: table.rows[&pid].birth.clone(),
        pids: family.pids,
        tool_pid: family.tool_pid.unwrap_or(pid),
        directory,
        project,
        state,
        since,
        session: registration
            .as_ref()
            .map(|hooked| hooked.session.clone())
            .or(report.session),
        registration,
        instance,
    })
}

/// Hooks miss an Escape and the answer to a prompt, so a tool's own files win where they can tell.
fn knows_better(hooked: &Registration, report: &Report) -> bool {
    report.state == State::Unknown || (report.may_be_waiting && hooked.state == State::Waiting)
}
