//! All that the files say of the projects in a scope. No packet is sent.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::surroundings::Surroundings;
use super::walk::{self, REACH, Scope, is_private, warning_for};
use crate::agent::Process;
use crate::error::Result;
use crate::os::{files, threads};
use crate::project::{ConfigFile, Project, Repository, git};

/// A project, and what its config says.
#[derive(Clone)]
pub struct Surveyed {
    pub project: Project,
    /// Its name, or why that cannot be read, as `path: cause`.
    pub name: std::result::Result<String, String>,
    /// Whether it has been seen to have no `daemon.json`.
    pub lacks_daemon_file: bool,
    pub has_config: bool,
}

#[derive(Clone, Default)]
pub struct Survey {
    /// Sorted by the bytes of their paths.
    pub projects: Vec<Surveyed>,
    /// The folders that have no config.
    plain: Vec<PathBuf>,
    /// Trouble with folders that may or may not be projects.
    pub warnings: Vec<String>,
    /// Whether to look for each `daemon.json` too. That is cheapest right after the config beside
    /// it has been read, while the way there is still in the processor's cache.
    looks_for_daemons: bool,
}

/// What a folder turned out to be.
enum Folder {
    Plain,
    /// Whether it is a project cannot be told, for this reason.
    Unreadable(String),
    Project(Surveyed),
}

impl Survey {
    /// The projects in `scope`, and with `all`, those that `--all` adds.
    pub fn of(here: &Surroundings, scope: &Scope, all: bool) -> Result<Self> {
        let mut survey = Self {
            looks_for_daemons: true,
            ..Self::default()
        };
        survey.add_scope(&here.cwd, scope)?;
        if !all {
            return Ok(survey);
        }
        let running = here.running()?;
        survey.add_all(here, scope)?;
        // A checkout with no config is only worth a row once it has been used.
        survey.projects.retain(|found| {
            let project = Some(&found.project);
            let works_in_it = |agent: &Process| agent.project.as_ref() == project;
            let is_used =
                || found.project.store().exists() || running.agents.iter().any(works_in_it);
            found.has_config || is_used()
        });
        Ok(survey)
    }

    /// The same with `all`, and also the checkouts that have no config and have not been used.
    pub fn with_every_checkout(here: &Surroundings, scope: &Scope) -> Result<Self> {
        let mut survey = Self::default();
        survey.add_scope(&here.cwd, scope)?;
        survey.add_all(here, scope)?;
        Ok(survey)
    }

    /// Adds to the walk of `scope` the checkouts that have no config, and what lies beyond it.
    fn add_all(&mut self, here: &Surroundings, scope: &Scope) -> Result<()> {
        if let Scope::Upward { levels, .. } = *scope {
            self.widen(here, levels)?;
            self.add_listed();
        } else {
            self.add_worktrees();
        }
        self.add_projects(self.checkouts());
        let outside = Project::outside().ok();
        self.projects
            .retain(|found| Some(&found.project) != outside.as_ref());
        Ok(())
    }

    /// Adds what is around the top of the current project, as plain `discover` would see it there.
    pub fn add_around(&mut self, top: &Path, levels: usize) -> Result<()> {
        let with_self = true;
        self.add_scope(top, &Scope::Upward { levels, with_self })
    }

    pub fn add_below(&mut self, top: &Path, depth: usize) -> Result<()> {
        let roots = vec![top.into()];
        self.add_scope(top, &Scope::Below { roots, depth })
    }

    /// Adds to an upward walk from `here`: nested projects, worktrees, and projects with a running
    /// agent or daemon.
    pub fn widen(&mut self, here: &Surroundings, levels: usize) -> Result<()> {
        let (cwd, running) = (&here.cwd, here.running()?);
        let mut others = BTreeSet::new();
        if let Some(home) = Project::nearest(cwd) {
            let mut walked = cwd.parent();
            let main = home.in_main_checkout();
            for top in [Some(&home), main.as_ref()].into_iter().flatten() {
                if top.root.parent() != walked {
                    self.add_around(&top.root, levels)?;
                    walked = top.root.parent();
                }
            }
            self.add_below(&home.root, REACH)?;
            others.extend(main);
            others.insert(home);
        }
        // ssh begins in the home directory, and the projects are below that.
        if here.guest.is_some() {
            self.add_below(cwd, REACH)?;
            others.extend(self.checkouts());
        }
        let agents = running.agents.iter().filter(|agent| agent.is_own);
        others.extend(agents.filter_map(|agent| agent.project.clone()));
        others.extend(running.daemons.iter().cloned());
        self.add_projects(others);
        self.add_worktrees();
        Ok(())
    }

    /// The checkouts among the folders that were seen to have no config, and their worktrees.
    pub fn checkouts(&self) -> Vec<Project> {
        let mut tops = BTreeSet::new();
        for checkout in self.plain.iter().filter_map(|it| git::Checkout::at(it)) {
            if !tops.contains(&checkout.top) {
                tops.extend(checkout.worktrees());
                tops.insert(checkout.top);
            }
        }
        tops.iter().filter_map(|top| Project::at(top)).collect()
    }

    /// Adds every project that has a store, as far as the user's list knows.
    pub fn add_listed(&mut self) {
        let stores = Repository::listed()
            .into_iter()
            .flat_map(|it| it.present_stores());
        self.add_projects(stores.filter_map(|store| store.project));
    }

    /// Adds every worktree of each project, and the main checkout of each worktree.
    pub fn add_worktrees(&mut self) {
        let hint = |found: &Surveyed| git::worktree_hint(&found.project.root);
        let hints = threads::map(&self.projects, hint);
        let mut above: HashMap<&Path, Option<git::Checkout>> = HashMap::new();
        let mut seen = HashSet::new();
        let mut others = BTreeSet::new();
        for (found, hint) in self.projects.iter().zip(hints) {
            let root = &found.project.root;
            let checkout = match (hint, root.parent()) {
                (git::Hint::MayHaveWorktrees, _) => git::Checkout::at(root),
                (git::Hint::NoCheckout, Some(parent)) => above
                    .entry(parent)
                    .or_insert_with(|| git::Checkout::around(parent))
                    .clone(),
                _ => None,
            };
            let Some(checkout) = checkout else { continue };
            // The project may be a subfolder of its repository.
            let below = checkout.below(root);
            if seen.insert((checkout.repository().map(Path::to_owned), below)) {
                for top in checkout.worktrees() {
                    others.extend(Project::at(&PathBuf::from_iter(&top.join(below))));
                }
            }
        }
        self.add_projects(others);
    }

    pub fn has(&self, project: &Project) -> bool {
        self.position(&project.root).is_ok()
    }

    fn position(&self, root: &Path) -> std::result::Result<usize, usize> {
        let projects = &self.projects;
        projects.binary_search_by(|found| found.project.root.as_os_str().cmp(root.as_os_str()))
    }

    /// Adds the projects with a config of their own in `scope`, seen from the real path `from`.
    fn add_scope(&mut self, from: &Path, scope: &Scope) -> Result<()> {
        let mut folders = walk::folders(from, scope, &mut self.warnings)?;
        let is_first = self.projects.is_empty();
        folders.retain(|folder| self.position(folder).is_err());
        let inspect = |folder: &PathBuf| inspect(folder, self.looks_for_daemons);
        let inspected = threads::map(&folders, inspect);
        for (path, folder) in folders.into_iter().zip(inspected) {
            match folder? {
                Folder::Project(found) => self.projects.push(found),
                Folder::Unreadable(warning) => self.warnings.push(warning),
                Folder::Plain => self.plain.push(path),
            }
        }
        if !is_first {
            self.projects
                .sort_by(|a, b| a.project.root.as_os_str().cmp(b.project.root.as_os_str()));
            self.warnings.sort();
            self.warnings.dedup();
        }
        Ok(())
    }

    pub fn add_projects(&mut self, projects: impl IntoIterator<Item = Project>) {
        for project in projects {
            if let Err(index) = self.position(&project.root) {
                let name = project.name().map_err(|error| error.message);
                let found = Surveyed {
                    has_config: project.has_config(),
                    project,
                    name,
                    lacks_daemon_file: false,
                };
                self.projects.insert(index, found);
            }
        }
    }
}

/// How many projects `--all` would add to `scope`, other than the current one.
pub fn count_beyond(here: &Surroundings, scope: &Scope) -> Result<usize> {
    let count = |all: bool| -> Result<usize> {
        let mut projects = Survey::of(here, scope, all)?.projects;
        projects.retain(|found| Some(&found.project) != here.home.as_ref());
        Ok(projects.len())
    };
    Ok(count(true)?.saturating_sub(count(false)?))
}

fn inspect(folder: &Path, looks_for_daemon: bool) -> Result<Folder> {
    let project = Project {
        root: folder.into(),
    };
    let read = files::read(&project.config_path(), ConfigFile::LIMIT);
    if read.as_ref().is_err_and(files::is_absent) {
        return Ok(Folder::Plain);
    }
    let name = match read.map(|bytes| ConfigFile::parse(&bytes)) {
        Ok(Ok(config)) if !config.has("name") && files::is_home(folder) => {
            return Ok(Folder::Plain);
        }
        Ok(parsed) => parsed
            .and_then(|config| config.name())
            .map_err(|why| format!("{}: {why}", project.config_path().display())),
        Err(error) if !project.folder().is_dir() => return unreadable(&project, &error),
        Err(error) => Err(warning_for(&project.config_path(), &error)?),
    };
    let daemon_file = || project.daemon_file_path().symlink_metadata();
    let lacks_daemon_file = looks_for_daemon && daemon_file().as_ref().is_err_and(files::is_absent);
    Ok(Folder::Project(Surveyed {
        project,
        name,
        lacks_daemon_file,
        has_config: true,
    }))
}

/// A folder whose `.tala` cannot even be looked for.
fn unreadable(project: &Project, error: &io::Error) -> Result<Folder> {
    if is_private(&project.root, error) {
        return Ok(Folder::Plain);
    }
    let culprit = match error.kind() {
        ErrorKind::PermissionDenied => project.root.clone(),
        _ => project.folder(),
    };
    warning_for(&culprit, error).map(Folder::Unreadable)
}
