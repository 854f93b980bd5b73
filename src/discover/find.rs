//! Who can do this? Ranks the specs of every project in reach against a task.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::specs;
use super::surroundings::Surroundings;
use super::survey::Survey;
use super::walk::Scope;
use crate::agent::Process;
use crate::error::Result;
use crate::health::entries_of;
use crate::keyword::Keyword;
use crate::os::threads;
use crate::project::{Project, RegistrySettings, git};
use crate::registry::{self, Entry, Evidence, Extent, Registry, Task, bases_above};
use crate::tools::specs::{Kind, Source};

/// What the score of a running agent is multiplied by, so that it leads among near equals.
const RUNNING_BONUS: f64 = 1.15;

/// The scope of a running agent that has no spec.
const RUNNING: &str = "running";

pub struct Options {
    pub task: Task,
    /// Where the projects are. The user's own specs count only in an upward search.
    pub scope: Scope,
    /// `None` is every kind.
    pub kind: Option<Kind>,
    pub only_running: bool,
    pub limit: usize,
}

/// A spec or an agent that fits the task. tala-find(1) defines the fields.
#[derive(Default, Deserialize, Serialize)]
pub struct Row {
    pub id: String,
    pub kind: Kind,
    pub scope: String,
    pub description: Option<String>,
    pub score: f64,
    pub project: Option<String>,
    pub path: String,
    pub address: Option<String>,
    pub state: Option<String>,
    pub start: Option<Vec<String>>,
}

pub struct Ranking {
    /// The best first.
    pub rows: Vec<Row>,
    /// How many specs were considered.
    pub total: usize,
    pub warnings: Vec<String>,
}

/// A spec that its tool loads, or may load, or a running agent that has none.
struct Candidate<'a> {
    /// It has no score and no address yet.
    row: Row,
    evidence: Evidence,
    hash: String,
    /// The project whose spec it is.
    project: Option<&'a Project>,
    /// An agent that runs as this spec.
    process: Option<&'a Process>,
}

/// Gives the address of a project, or of an agent of that name in it.
type AddressOf<'a> = &'a dyn Fn(&Project, Option<&str>) -> String;

pub fn find(here: &Surroundings, options: &Options, address: AddressOf<'_>) -> Result<Ranking> {
    let mut survey = Survey::with_every_checkout(here, &options.scope)?;
    let is_upward = matches!(options.scope, Scope::Upward { .. });
    if is_upward {
        survey.add_projects(here.home.clone());
    }
    let reader = Reader {
        task: &options.task,
        cwd: &here.cwd,
        home: here.home.as_ref(),
        agents: &here.running()?.agents,
    };
    let mut warnings = survey.warnings;
    let mut candidates = Vec::new();
    let projects: Vec<&Project> = survey.projects.iter().map(|it| &it.project).collect();
    for result in threads::map_large(&projects, |project| reader.read_project(project)) {
        let (found, problems) = result?;
        candidates.extend(found);
        warnings.extend(problems);
    }
    if is_upward {
        reader.add_user_specs(&mut candidates)?;
    }

    let total = candidates.len();
    // The work of whoever asks is likely to fit best, and it is not looking for itself.
    let asker = here.running()?.agent_above();
    for agent in reader
        .agents
        .iter()
        .filter(|it| it.is_own && asker.is_none_or(|own| !own.is(it)))
    {
        let project = agent.project.as_ref();
        if is_upward || project.is_some_and(|it| projects.contains(&it)) {
            reader.add_work_of(agent, &mut candidates);
        }
    }
    let evidence: Vec<&Evidence> = candidates.iter().map(|it| &it.evidence).collect();
    let scores = options.task.scores(&evidence);
    for (candidate, score) in candidates.iter_mut().zip(scores) {
        let bonus = candidate.process.map_or(1.0, |_| RUNNING_BONUS);
        candidate.row.score = (score * bonus * 1e3).ceil() / 1e3;
    }
    candidates.retain(|candidate| {
        candidate.row.score > 0.0
            && options.kind.is_none_or(|kind| kind == candidate.row.kind)
            && (candidate.process.is_some() || !options.only_running)
    });
    let mut best = without_copies(candidates, &here.cwd);
    best.sort_by(|a, b| b.row.score.total_cmp(&a.row.score));
    best.truncate(options.limit);
    Ok(Ranking {
        rows: best.into_iter().map(|it| it.into_row(address)).collect(),
        total,
        warnings,
    })
}

struct Reader<'a> {
    task: &'a Task,
    cwd: &'a Path,
    home: Option<&'a Project>,
    agents: &'a [Process],
}

impl<'a> Reader<'a> {
    /// The candidates in `project`, and what is wrong with its settings.
    fn read_project(&self, project: &'a Project) -> Result<(Vec<Candidate<'a>>, Vec<String>)> {
        let mut problems = Vec::new();
        let settings = specs::settings(project, &mut problems);
        let is_here = |agent: &&Process| agent.project.as_ref() == Some(project);
        let agents: Vec<&Process> = self.agents.iter().filter(is_here).collect();
        let mut folders: Vec<&Path> = agents.iter().map(|agent| &*agent.directory).collect();
        if self.home == Some(project) {
            folders.insert(0, self.cwd);
        }
        let mut bases = Vec::new();
        for folder in folders {
            for base in bases_above(folder, Some(project)) {
                if base != project.root && !bases.contains(&base) {
                    bases.push(base);
                }
            }
        }
        bases.push(project.root.clone());
        let extent = Extent {
            bases: Some(bases),
            user: false,
            prose: true,
        };
        let registry = Registry::read_extent(&project.root, &settings, &extent)?;
        let mut candidates = self.candidates(&registry, Some(project), &agents);
        candidates.retain(|candidate| candidate.row.scope == registry::Scope::Project.word());
        Ok((candidates, problems))
    }

    /// Adds the user's specs, and those of a working directory that is in no project.
    fn add_user_specs(&self, candidates: &mut Vec<Candidate<'a>>) -> Result<()> {
        let registry = match self.home {
            Some(home) => Registry::read_user(&home.root, true)?,
            None => {
                let extent = Extent {
                    bases: Some(bases_above(self.cwd, None)),
                    user: true,
                    prose: true,
                };
                Registry::read_extent(self.cwd, &RegistrySettings::default(), &extent)?
            }
        };
        let mut agents: Vec<&Process> = self.agents.iter().collect();
        agents.retain(|agent| agent.is_own && !candidates.iter().any(|it| it.is_run_by(agent)));
        candidates.extend(self.candidates(&registry, None, &agents));
        Ok(())
    }

    /// Counts what `agent` is working on for its spec, or else for a row of its own.
    fn add_work_of(&self, agent: &'a Process, candidates: &mut Vec<Candidate<'a>>) {
        let title = agent.labels().title;
        let branch = git::Checkout::around(&agent.directory).and_then(|it| it.branch());
        // These say nothing of its work.
        let branch = branch.filter(|it| it != "main" && it != "master");
        let files = agent
            .edits()
            .map(|it| Vec::from_iter(it.own_paths(&it.files())).join(" "));
        let texts = [&title, &branch, &files, &None].map(|it| it.as_deref().unwrap_or_default());
        let evidence = self.task.examine_texts(texts);
        if let Some(spec) = candidates.iter_mut().find(|it| it.is_run_by(agent)) {
            return spec.evidence.add(&evidence);
        }
        let name = agent.name().or(agent.tool.map(|tool| tool.name));
        candidates.push(Candidate {
            row: Row {
                id: name.unwrap_or_default().into(),
                scope: RUNNING.into(),
                description: title,
                path: agent.directory.to_string_lossy().into(),
                ..Row::default()
            },
            evidence,
            hash: String::new(),
            project: None,
            process: Some(agent),
        });
    }

    fn candidates(
        &self,
        registry: &Registry,
        project: Option<&'a Project>,
        agents: &[&'a Process],
    ) -> Vec<Candidate<'a>> {
        let mut processes = HashMap::new();
        for &agent in agents {
            for id in entries_of(agent, registry) {
                processes.entry(id).or_insert(agent);
            }
        }
        let mut entries: Vec<(usize, &Entry)> = registry.entries().iter().enumerate().collect();
        entries.retain(|(_, entry)| entry.status.is_indexed() && entry.loads != Some(false));
        threads::map(&entries, |(id, entry)| Candidate {
            row: Row {
                id: entry.spec.id.clone(),
                kind: entry.spec.kind(),
                scope: entry.spec.scope().to_string(),
                description: entry.spec.fields.description.clone(),
                path: entry.provenance.path.clone(),
                start: start_at_top(entry),
                ..Row::default()
            },
            evidence: self.task.examine(&entry.spec),
            hash: entry.provenance.hash.clone(),
            project,
            process: processes.get(id).copied(),
        })
    }
}

/// The arguments that start `entry`, if a tool that is started at the top of the project loads it.
fn start_at_top(entry: &Entry) -> Option<Vec<String>> {
    let is_source = |source: &Source| entry.provenance.path.starts_with(source.path);
    let spec = &entry.spec;
    if spec.scope() == registry::Scope::Project && !spec.dialect().sources.iter().any(is_source) {
        return None;
    }
    spec.start()
}

impl Candidate<'_> {
    fn is_run_by(&self, agent: &Process) -> bool {
        self.process.is_some_and(|process| process.is(agent))
    }

    fn into_row(self, address: AddressOf<'_>) -> Row {
        let mut row = self.row;
        let workplace = self.process.and_then(|process| process.project.as_ref());
        if let Some(project) = self.project.or(workplace) {
            row.project = Some(project.root.to_string_lossy().into());
            row.address = Some(address(project, self.process.and_then(Process::name)));
        }
        if let Some(process) = self.process {
            row.state = Some(process.state.to_string());
            row.start = None;
        } else if row.kind == Kind::Agent {
            row.state = Some("offline".into());
        }
        row
    }
}

/// What the checkouts of one project have in common.
#[derive(Default)]
struct Family {
    /// For worktrees: the place of the project in its repository.
    repository: PathBuf,
    /// For clones: the project's name.
    name: Option<String>,
    /// The steps from the working directory, and whether it is a linked worktree.
    distance: (usize, bool),
}

impl Family {
    fn of(project: &Project, cwd: &Path) -> Self {
        let root = &project.root;
        let checkout = git::Checkout::around(root);
        let mut repository = root.clone();
        if let Some(checkout) = &checkout
            && let Some(shared) = checkout.repository()
        {
            repository = shared.join(checkout.below(root));
        }
        let pairs = root.components().zip(cwd.components());
        let shared = pairs.take_while(|(a, b)| a == b).count();
        let steps = root.components().count() + cwd.components().count() - 2 * shared;
        let is_linked = checkout.is_some_and(|checkout| checkout.linked_git_dir().is_some());
        Self {
            repository,
            name: project.name().ok(),
            distance: (steps, is_linked),
        }
    }
}

/// Keeps one of each spec that is in several checkouts, or is written for several tools: the one
/// that runs, else the nearest. The result is in that order.
fn without_copies<'a>(mut candidates: Vec<Candidate<'a>>, cwd: &Path) -> Vec<Candidate<'a>> {
    let mut families = HashMap::from([(None, Family::default())]);
    for project in candidates.iter().filter_map(|candidate| candidate.project) {
        let family = || Family::of(project, cwd);
        families.entry(Some(project)).or_insert_with(family);
    }
    candidates.sort_by(|a, b| b.row.score.total_cmp(&a.row.score));
    candidates.sort_by_cached_key(|it| (it.process.is_none(), families[&it.project].distance));
    let mut in_repositories = HashSet::new();
    let mut in_clones = HashSet::new();
    candidates.retain(|candidate| {
        if candidate.row.scope == RUNNING {
            return true;
        }
        let family = &families[&candidate.project];
        let spec = (candidate.row.kind, candidate.row.id.clone());
        let is_new_to_clones =
            in_clones.insert((&family.name, spec.clone(), candidate.hash.clone()));
        in_repositories.insert((family.repository.as_os_str(), spec)) && is_new_to_clones
    });
    candidates
}
